"""Serving the console on threads of its own."""

import logging
import socket
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from reid.errors import ReidError
from reid_services.console.app import make_app
from reid_services.console.core import PRUNE_S, Console
from reid_services.console.desk import USUAL_PORT, address, sign_in_link
from reid_services.console.guard import LOOPBACK_NAMES

log = logging.getLogger(__name__)


@contextmanager
def serving(console: Console) -> Iterator[str]:
    """Gives the console's address."""
    settings = console.settings
    config = uvicorn.Config(
        make_app(console),
        log_config=None,
        access_log=False,  # It would hold sign-in codes.
        proxy_headers=False,  # The guard must see who really connected.
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server, stopping = uvicorn.Server(config), threading.Event()
    with closing(console.desk), _listen(settings.console_host, settings.console_port) as listener:
        url = address(settings, listener.getsockname()[1])
        console.desk.note_address(url)
        web = threading.Thread(target=server.run, args=([listener],), daemon=True)
        web.start()
        threading.Thread(target=_keep_house, args=(console, stopping), daemon=True).start()
        try:
            yield url
        finally:
            stopping.set()
            server.should_exit = True
            web.join(3)


def way_in(console: Console, url: str) -> str:
    """For whoever started the console. Where others can reach it, no link is printed unasked."""
    settings = console.settings
    if settings.console_proxy:
        return f"The console is at {url}, behind its sign-on proxy."
    if settings.console_host not in LOOPBACK_NAMES:
        return f"The console is at {url}. `reid access link NAME` makes a link to sign in with."
    return (
        f"Sign in to the console with this link, which works once: {sign_in_link(console.desk, url, 'admin', 'admin')}"
    )


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        raise ReidError(f"cannot serve the console on {host}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _keep_house(console: Console, stopping: threading.Event) -> None:
    while not stopping.wait(PRUNE_S):
        try:
            console.keep_house()
        except (sqlite3.Error, OSError, ReidError) as error:
            log.error("the console cannot expire what is due, and will try again: %s", error)
