"""`reid serve`: a process for each stage, started again if it ends, behind one set of metrics and health checks.

Processes, so that a fit never holds the matcher's interpreter, and so that a stuck one can always be ended.
"""

import contextlib
import logging
import multiprocessing
import os
import pkgutil
import signal
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from typing import NamedTuple

from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from reid.errors import ReidError
from reid_services.kafka.clients import UnreachableError, explained
from reid_services.kafka.service import Service
from reid_services.monitoring.logs import log_as_json
from reid_services.monitoring.server import serve_monitoring
from reid_services.monitoring.totals import add_up
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)

# Each is made from a Service, and has a `run` that returns once the service is stopping.
STAGES = {
    "embedder": "reid_services.kafka.embedding:EmbedderWorker",
    "trainer": "reid_services.kafka.sites:TrainerWorker",
    "matcher": "reid_services.kafka.sites:MatcherWorker",
    "console": "reid_services.console.stage:ConsoleStage",
}
PROCESSES = multiprocessing.get_context("forkserver")  # Libraries are loaded once, so a restart is quick.
REPORT_S = 1.0
DRAIN_S = 8.0
UNHEALTHY_S, STALLED_S = 180.0, 600.0  # With no turn of its loop. The first start compiles the network.
MAX_RESTART_S = 10.0
USAGE = ("process_cpu_seconds", "process_resident_memory_bytes")  # Those that mean something as a sum.


def choose_stages(names: list[str] | None) -> list[str]:
    for name in names or ():
        if name not in STAGES:
            raise ReidError(f"no stage is called {name!r}; the stages are {', '.join(STAGES)}")
    return list(dict.fromkeys(names or STAGES))


class Report(NamedTuple):
    metrics: list[Metric]
    unready: str | None
    idle: float  # Since the stage's loop last turned.


class Child:
    def __init__(self, stage: str, settings: ServiceSettings) -> None:
        self.stage = stage
        self.restarts = 0
        self.earlier_counts: list[Metric] = []
        self._settings = settings
        self._pause = 0.25
        self._start()

    def _start(self) -> None:
        self.pipe, theirs = PROCESSES.Pipe()
        self.process = PROCESSES.Process(target=_run_stage, args=(self.stage, self._settings, theirs))
        self.process.start()
        theirs.close()
        self.report = Report([], "starting", 0.0)
        self._started_at = self._heard_at = time.monotonic()
        log.info("started the %s as process %d", self.stage, self.process.pid)

    def idle(self) -> float:
        return self.report.idle + time.monotonic() - self._heard_at

    def tend(self) -> None:
        if self.pipe.closed:
            if time.monotonic() - self._heard_at > self._pause:
                self._start()
            return
        if self.idle() > STALLED_S:
            log.error("the %s has stalled for %.0f s", self.stage, self.idle())
            self.process.kill()
            self.process.join()
        try:
            while self.pipe.poll():
                message = self.pipe.recv()
                if isinstance(message, str):
                    raise ReidError(f"{self.stage}: {message}")
                self.report, self._heard_at = message, time.monotonic()
        except (EOFError, OSError):
            self._bury()

    def _bury(self) -> None:
        self.pipe.close()
        self.process.join()
        self._heard_at = time.monotonic()
        self._pause = min(2 * self._pause, MAX_RESTART_S) if self._heard_at - self._started_at < 10 else 0.25
        log.warning("the %s ended with status %d, and will be started again", self.stage, self.process.exitcode)
        counts = [family for family in self.report.metrics if family.type != "gauge"]
        self.earlier_counts, self.report = add_up(self.earlier_counts + counts), Report([], "restarting", 0.0)
        self.restarts += 1


class Supervisor(Collector):
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._children: list[Child] = []

    def run(self, stages: list[str]) -> None:
        """Until SIGTERM or SIGINT, or until a stage meets something that only a person can mend."""
        signals: list[int] = []
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, _: signals.append(number))
        serve_monitoring(self._settings, self, self._unhealthy, self._unready)
        PROCESSES.set_forkserver_preload([__name__, *(STAGES[stage].partition(":")[0] for stage in stages)])
        try:
            self._children = [Child(stage, self._settings) for stage in stages]
            while not signals:
                for child in self._children:
                    child.tend()
                wait([child.pipe for child in self._children if not child.pipe.closed], 0.25)
        finally:
            self._stop()

    def collect(self) -> Iterator[Metric]:
        ready = GaugeMetricFamily("reid_stage_ready", "1 while a stage is at work.", labels=["stage"])
        idle = GaugeMetricFamily("reid_stage_idle_seconds", "Since a stage's loop last turned.", labels=["stage"])
        restarts = CounterMetricFamily("reid_stage_restarts", "Times that its process ended.", labels=["stage"])
        for child in self._children:
            ready.add_metric([child.stage], child.report.unready is None)
            idle.add_metric([child.stage], child.idle())
            restarts.add_metric([child.stage], child.restarts)
        yield from (ready, idle, restarts)
        yield from add_up(family for child in self._children for family in child.earlier_counts + child.report.metrics)

    def _unhealthy(self) -> list[str]:
        return [f"{child.stage}: stalled" for child in self._children if child.idle() > UNHEALTHY_S]

    def _unready(self) -> list[str]:
        waiting = [f"{child.stage}: {child.report.unready}" for child in self._children if child.report.unready]
        return waiting + self._unhealthy() if self._children else ["starting"]

    def _stop(self) -> None:
        log.info("stopping")
        deadline = time.monotonic() + DRAIN_S
        for child in self._children:
            child.pipe.close()
        for child in self._children:
            child.process.join(max(deadline - time.monotonic(), 0))
            child.process.kill()


def _run_stage(stage: str, settings: ServiceSettings, pipe: Connection) -> None:
    log_as_json(stage, settings.log_level)
    service, sending, status = Service(settings), threading.Lock(), 1
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stopping.set())
    threading.Thread(target=_report, args=(service, pipe, sending), daemon=True).start()
    try:
        with explained():
            if stage == "console" or service.wait_for_broker():  # Its pages say that the broker is down.
                pkgutil.resolve_name(STAGES[stage])(service).run()
        status = 0
    except UnreachableError as error:
        log.error("%s", error)
    except ReidError as error:
        with sending:
            pipe.send(str(error))
    except Exception:
        log.exception("the %s failed", stage)
    finally:
        os._exit(status)  # A client that has failed cannot be closed in bounded time.


def _report(service: Service, pipe: Connection, sending: threading.Lock) -> None:
    """The pipe closes when the supervisor wants the stage to stop, or has itself been killed."""
    usage = ProcessCollector(registry=None)
    with contextlib.suppress(OSError):
        while not pipe.poll(REPORT_S):
            metrics = [*service.metrics.registry.collect(), *(each for each in usage.collect() if each.name in USAGE)]
            with sending:
                pipe.send(Report(metrics, service.unready, time.monotonic() - service.advanced_at))
    service.stopping.set()
    time.sleep(DRAIN_S)
    os._exit(1)
