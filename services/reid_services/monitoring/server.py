"""/metrics, /healthz and /readyz over HTTP."""

import logging
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import generate_latest
from prometheus_client.registry import Collector

from reid.errors import ReidError
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)

USUAL_PORT = 9464
Check = Callable[[], list[str]]  # Gives what is wrong, in words.


def serve_monitoring(settings: ServiceSettings, metrics: Collector, unhealthy: Check, unready: Check) -> int:
    """Answer on a thread of its own until the process ends. Gives the port."""
    checks = {"/healthz": unhealthy, "/readyz": unready}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(HTTPStatus.OK, generate_latest(metrics))
            elif path not in checks:
                self._answer(HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n")
            elif problems := checks[path]():
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE, "\n".join([*problems, ""]).encode())
            else:
                self._answer(HTTPStatus.OK, b"ok\n")

        def _answer(self, status: HTTPStatus, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = _listen(settings.metrics_host, settings.metrics_port, Handler)
    threading.Thread(target=server.serve_forever, args=[60], daemon=True).start()
    log.info("metrics at http://%s:%d/metrics", settings.metrics_host, server.server_port)
    return server.server_port


def _listen(host: str, port: int | None, handler: type[BaseHTTPRequestHandler]) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer((host, USUAL_PORT if port is None else port), handler)
    except OSError as error:
        if port is None:  # Replicas on one machine need no settings.
            return _listen(host, 0, handler)
        raise ReidError(f"cannot serve metrics on {host}:{port}: {error.strerror}; set metrics_port") from None
