"""The rest of the simulated day, played at the speed of life behind the console."""

import os
import sys
import time
import webbrowser
from collections.abc import Iterator
from pathlib import Path

from msgspec import json

from reid.events import Raw
from reid.simulation.stream import simulate
from reid_services.console.desk import sign_in_link
from reid_services.console.embedded import open_console
from reid_services.demo.play import SCORED_S, SITE, seconds_in
from reid_services.embedded.batches import live_batches
from reid_services.embedded.folder import own
from reid_services.embedded.outbox import Outbox
from reid_services.embedded.worker import Worker
from reid_services.settings import ServiceSettings
from reid_services.signals import stop_signals


def play_live(settings: ServiceSettings, state: Path) -> None:
    sys.stderr.write("\nThe simulated site now goes on live. Press Ctrl+C to stop.\n")
    with stop_signals() as stopping, open_console(settings, state) as (console, _, url), own(state) as connection:
        worker = Worker(settings, connection, Outbox(connection, None))
        # With no desktop, a text browser would take over the terminal.
        if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
            webbrowser.open(sign_in_link(console.desk, url, "admin", "admin"))
        for batch in live_batches(_paced()):
            worker.step(*batch)
            if stopping.is_set():
                break


def _paced() -> Iterator[Raw]:
    origin = time.monotonic() - SCORED_S
    for known in simulate(SITE):
        if (due := seconds_in(known)) >= SCORED_S:
            time.sleep(max(origin + due - time.monotonic(), 0))
            yield Raw("detection", json.encode(known[0]), "the simulated site")
