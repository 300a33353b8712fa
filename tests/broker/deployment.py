"""Real `reid serve` processes on a broker, and what they published. The benchmarks use this too."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import uuid
from collections import defaultdict
from pathlib import Path
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from reid.model import Model
from reid_services.kafka.clients import confirm, new_admin, new_producer
from reid_services.kafka.inbox import read_to_end
from reid_services.kafka.models import ModelReader
from reid_services.kafka.operations import lagging
from reid_services.kafka.parcels import read_event, read_parcel
from reid_services.kafka.sending import send_messages
from reid_services.kafka.topics import STATEFUL, ensure_topics, full_name, partitions_of
from reid_services.settings import load_settings
from tests.broker.tools import eventually
from tests.broker.traffic import as_raw

REID = Path(sys.executable).with_name("reid")
# Short, so that failover is quick, and yet long enough for a busy machine.
TEST_SETTINGS = {"session_timeout": 4, "partitions": 4, "site_partitions": 2, "metrics_port": 0, "console_port": 0}


class Server:
    """One `reid serve`, in a process group of its own."""

    def __init__(self, stages, environment, log):
        self.stages, self.log = stages, log
        with log.open("w") as output:
            command = [REID, "serve", *stages]
            self.process = subprocess.Popen(command, env=environment, stderr=output, start_new_session=True)

    def said(self, pattern):
        return re.findall(pattern, self.log.read_text())

    def port(self):
        return int(eventually(lambda: self.said(r"metrics at http://[\d.]+:(\d+)"), f"a port in {self.log}")[0])

    def get(self, path):
        """None for anything but success."""
        with contextlib.suppress(OSError), urlopen(f"http://127.0.0.1:{self.port()}{path}") as response:
            return response.read().decode()
        return None

    def metric(self, name, **labels):
        samples = (each for family in text_string_to_metric_families(self.get("/metrics")) for each in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def has_failed(self):
        return self.process.poll() is not None or self.said('"traceback"')

    def ready(self):
        eventually(lambda: self.has_failed() or self.get("/readyz"), f"readiness in {self.log}")
        assert not self.has_failed(), self.log.read_text()
        return self

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def signal_stage(self, stage, number):
        """Nothing happens if it is between processes."""
        with contextlib.suppress(ProcessLookupError):
            process = int(self.said(rf"started the {stage} as process (\d+)")[-1])
            if os.getpgid(process) == self.process.pid:
                os.kill(process, number)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()


class Deployment(contextlib.AbstractContextManager):
    """Topics and groups under a prefix of their own."""

    def __init__(self, bootstrap, folder, **settings):
        self.folder, self.servers = Path(folder), []
        self._values = TEST_SETTINGS | {"bootstrap": bootstrap, "prefix": f"t{uuid.uuid4().hex[:8]}"} | settings
        self._values.setdefault("console_state", self.folder / f"{self._values['prefix']}-console")
        self.settings = load_settings(**self._values)

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()
        with new_admin(self.settings) as admin:  # The broker starts sooner, and idles better, with few topics.
            if ours := [topic for topic in admin.list_topics() if topic.startswith(self.name(""))]:
                admin.delete_topics(ours)

    def environment(self, **settings):
        values = self._values | settings
        return os.environ | {f"REID_{key.upper()}": str(value) for key, value in values.items() if value is not None}

    def serve(self, *stages, prelude=None, **settings):
        """`prelude` is Python that each of its processes runs first."""
        log = self.folder / f"{self.settings.prefix}-{len(self.servers)}-{'-'.join(stages) or 'all'}.log"
        environment = self.environment(**settings)
        if prelude:
            (folder := log.with_suffix("")).mkdir()
            (folder / "sitecustomize.py").write_text(prelude)
            environment["PYTHONPATH"] = os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])])
        self.servers.append(Server(stages, environment, log))
        return self.servers[-1]

    def command(self, *arguments, **settings):
        return subprocess.run([REID, *arguments], env=self.environment(**settings), capture_output=True, text=True)

    def send(self, messages):
        send_messages(self.settings, ["detections", "labels"], map(as_raw, messages))

    def produce(self, records, **options):
        """Records exactly as given, apart from the topics' prefix."""
        ensure_topics(self.settings, {record.topic for record in records})
        with new_producer(self.settings, **options) as producer:
            confirm(producer, [producer.send(self.name(record.topic), *record[1:]) for record in records])

    def name(self, topic):
        return full_name(self.settings, topic)

    def partitions(self, topic):
        return partitions_of(self.settings, topic)

    def records(self, topic):
        return list(read_to_end(self.settings, self.partitions(topic)))

    def messages(self, topic):
        return [json.loads(record.value) for record in self.records(topic)]

    def events(self):
        return [
            read_event(entry.event) for record in self.records("sightings") for entry in read_parcel(record).entries
        ]

    def models(self):
        readers = defaultdict(ModelReader)
        wholes = (readers[record.partition].add(record) for record in self.records("models"))
        return [whole for whole in wholes if isinstance(whole, Model)]

    def settle(self, stages=STATEFUL, seconds=240):
        """Wait until the stages have committed all that has been sent so far."""
        first, later = [each for each in stages if each == "embedder"], [each for each in stages if each != "embedder"]
        behind = lagging(self.settings, first, ["detections", "labels", "commands"], seconds)
        behind = behind or lagging(self.settings, later, ["sightings"], seconds)
        assert not behind, f"the {behind} has not caught up; its log is in {self.folder}"
