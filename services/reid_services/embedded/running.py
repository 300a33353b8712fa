"""One run of the embedded worker, from its input to its summary."""

import sqlite3
import sys
import time
from pathlib import Path

from reid.errors import ReidError
from reid_services.embedded.batches import Batch, file_batches, live_batches, looking_ahead
from reid_services.embedded.folder import own
from reid_services.embedded.outbox import open_outbox
from reid_services.embedded.report import Report
from reid_services.embedded.worker import Worker
from reid_services.files import STANDARD_INPUT, read_files
from reid_services.monitoring.metrics import Metrics
from reid_services.monitoring.server import serve_monitoring
from reid_services.settings import ServiceSettings
from reid_services.signals import stop_signals

# A command beside the worker holds the folder for a moment, while it empties the inbox.
PATIENCE_S = 3
STALLED_S = 300


def run_files(
    settings: ServiceSettings, detections: Path, labels: Path | None, out: Path | None, state: Path | None
) -> Report:
    for path in (detections, labels):
        if path and path != STANDARD_INPUT:
            path.stat()
            if out and out.is_file() and out.samefile(path):
                raise ReidError(f"--out would overwrite the input {path}")
    is_file = detections != STANDARD_INPUT and detections.is_file()
    batches = (file_batches if is_file else live_batches)(read_files(detections, labels, settings))
    sys.setswitchinterval(0.0005)  # The thread that feeds the network needs the interpreter often, and briefly.
    report, metrics, advanced_at = Report(), Metrics(), time.monotonic()
    with (
        own(state, create=True, patience_s=PATIENCE_S) as connection,
        open_outbox(connection, out, resume=_has_state(connection)) as outbox,
        stop_signals() as stopping,
        report.progress(detections.stat().st_size if is_file else None, wanted=bool(out) or not sys.stdout.isatty()),
    ):
        worker = Worker(settings, connection, outbox)
        if settings.metrics_port is not None:
            port = serve_monitoring(
                settings, metrics.registry, lambda: ["stalled"] * (time.monotonic() - advanced_at > STALLED_S), list
            )
            report.say(f"metrics at http://{settings.metrics_host}:{port}/metrics")

        def step(batch: Batch, *, end: bool = False) -> None:
            nonlocal advanced_at
            started = time.monotonic()
            outputs, counts = worker.step(*batch, end=end), worker.take_counts()
            advanced_at = time.monotonic()
            report.add(sum(len(raw.data) + 1 for raw in batch.messages), outputs, counts)
            if settings.metrics_port is not None:
                metrics.count(counts)
                metrics.published(outputs, advanced_at - started)
                metrics.sites(worker.matcher.status())

        for batch in looking_ahead(batches):
            step(batch)
            if stopping.is_set():
                break
        report.stopped = stopping.is_set()
        # With a state folder, a stopped run leaves its tracks open for the next one.
        if not (report.stopped and state):
            step(Batch([]), end=True)
        worker.finish()
    report.summarise(worker.matcher.status())
    return report


def _has_state(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_schema WHERE name = 'state'").fetchone() is not None
