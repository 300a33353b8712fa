"""Seeded faults against two replicas of every stage, under load, and an audit of what they published."""

import random
import signal
import time
from collections import Counter
from typing import NamedTuple

from reid.evaluation.links import score_links
from reid.events import Observation, Verdict
from reid.learning.statistics import Row, SiteSums
from reid.stages.embedder import Embedder
from reid.stages.sites import table_prefix
from reid.store import Store
from reid_services.kafka.clients import end_offsets, new_consumer
from reid_services.kafka.operations import read_state
from reid_services.kafka.topics import STATEFUL
from tests.broker import traffic
from tests.broker.deployment import Deployment
from tests.broker.proxy import Proxy
from tests.broker.tools import eventually

FAULTS = ("kill_stage", "freeze_stage", "cut_network", "replace_replica", "kill_replica", "restart_broker")
LONGEST_FAULT_S = 40  # With the recovery, on a busy machine. This only sizes the simulated stream.


class Saboteur:
    def __init__(self, deployment, broker, proxy, rng):
        self._deployment, self._broker, self._proxy, self._rng = deployment, broker, proxy, rng
        self._replicas = [self._serve(), self._serve()]

    def strike(self, fault):
        """Mostly at workers that are at work, and sometimes while they recover from the last fault."""
        if self._rng.random() < 0.8:
            self.await_recovery()
        time.sleep(self._rng.uniform(0.5, 2))
        self._rng.shuffle(self._replicas)
        getattr(self, fault)(self._replicas[0], self._rng.choice(STATEFUL))

    def await_recovery(self):
        for replica in self._replicas:
            eventually(lambda: replica.get("/readyz"), f"recovery in {replica.log}", 400)  # noqa: B023

    def kill_stage(self, replica, stage):
        replica.signal_stage(stage, signal.SIGKILL)

    def freeze_stage(self, replica, stage):
        """Until its group has dropped it. Then it goes on from wherever it was, perhaps within a transaction."""
        replica.signal_stage(stage, signal.SIGSTOP)
        time.sleep(self._deployment.settings.session_timeout + self._rng.uniform(1, 3))
        replica.signal_stage(stage, signal.SIGCONT)

    def cut_network(self, *_):
        with self._proxy.cut():
            time.sleep(self._rng.uniform(0.3, 1.5) * self._deployment.settings.session_timeout)
            if self._rng.random() < 0.5:
                self._proxy.reset()

    def replace_replica(self, replica, _):
        """Two rebalances."""
        replica.stop()
        self._replicas[0] = self._serve()

    def kill_replica(self, replica, _):
        replica.kill()
        self._replicas[0] = self._serve()

    def restart_broker(self, *_):
        self._broker.kill()
        self._broker.start()

    def _serve(self):
        server = self._deployment.serve(*STATEFUL, bootstrap=f"127.0.0.1:{self._broker.proxy_port}")
        eventually(lambda: server.said("started the matcher"), "a replica to start")
        return server


class Audit(NamedTuple):
    detections: int
    labels: int
    links: int
    aborted_records: int  # Written, and then taken back: faults that struck within a transaction.
    idf1: float
    undisturbed_idf1: float
    same_identity: float  # The share of sightings that end with the undisturbed run's identity.
    problems: list[str]


def run_faults(broker, folder, faults, seed, rate=25, report=lambda _: None):
    """`faults` are names from FAULTS."""
    duration_s = (len(faults) + 2) * LONGEST_FAULT_S * rate / 4
    known, messages = traffic.sites(2, labels=round(duration_s / 30), duration_s=duration_s, seed=seed)
    with Proxy(broker.proxy_port, broker.ports["PROXIED"]) as proxy, Deployment(broker.bootstrap, folder) as deployment:
        saboteur = Saboteur(deployment, broker, proxy, random.Random(seed))
        saboteur.await_recovery()
        sender = traffic.Sender(deployment.settings, messages, rate)
        for fault in faults:
            saboteur.strike(fault)
            report(fault)
        saboteur.await_recovery()
        sent = sender.finish()
        deployment.settle(seconds=600)
        for server in deployment.servers:
            server.stop()
        return audit(deployment, known, sent)


def audit(deployment, known, sent):
    settings, events, links = deployment.settings, deployment.events(), deployment.messages("links")
    undisturbed = traffic.embedded(settings, sent)
    expected_links = traffic.links_in(undisturbed)
    expected_events = Embedder(settings, Store(), NotImplementedError).handle(
        [traffic.as_raw(message) for message in sent]
    )
    ours, theirs = (_last_links(each) for each in (links, expected_links))
    versions = Counter((model.site, model.version) for model in deployment.models())
    labels = Counter(message["site"] for message in sent if "same" in message)
    checks = {
        "a revision is missing, repeated or out of order": not traffic.miscounted(links),
        "a detection or label was lost, repeated or put in another track": _tally(events) == _tally(expected_events),
        "the sightings differ": _extents(ours) == _extents(theirs),
        "a model's number was used twice": max(versions.values()) == 1,
        "the trainer did not count each label once": all(_counted_once(settings, *each) for each in labels.items()),
        "something was rejected": not deployment.messages("rejected"),
    }
    detections = sum(isinstance(event, Observation) for event in events)
    return Audit(
        detections,
        len(events) - detections,
        len(links),
        sum(_aborted(deployment, topic) for topic in ("sightings", "models", "links")),
        *(score_links(each, known[:detections]).idf1 for each in (links, expected_links)),
        sum(link["identity"] == theirs.get(id, {}).get("identity") for id, link in ours.items()) / len(ours),
        [problem for problem, passed in checks.items() if not passed],
    )


def _counted_once(settings, site, labels):
    """The ledger has a row for each label, and the sums hold just what the ledger says."""
    store, name = read_state(settings, "trainer", site), table_prefix("trainer", site)
    ledger = [row for _, row in store.table(f"{name}/ledger", Row).items()]
    weight = SiteSums(settings, store, name).weights()["labelled"]
    return len(ledger) == labels and abs(weight - sum(row.weight for row in ledger if row.kind == "labelled")) < 0.01


def _last_links(links):
    return {link["sighting"]: link for link in links}


def _extents(last_links):
    """Of the tracks that had ended well before the input did."""
    ends = sorted(link["first_seen"] for link in last_links.values())
    return {
        id: (link["first_seen"], link["last_seen"]) for id, link in last_links.items() if link["first_seen"] < ends[-30]
    }


def _tally(events):
    return Counter(
        (event.site, event.time, repr(event.a), repr(event.b))
        if isinstance(event, Verdict)
        else (event.id, event.sighting)
        for event in events
    )


def _aborted(deployment, topic):
    partitions, committed, written = deployment.partitions(topic), deployment.records(topic), 0
    last = {record.partition: record.offset for record in committed}
    with new_consumer(deployment.settings, isolation_level="read_uncommitted") as consumer:
        consumer.assign(partitions)
        ends = end_offsets(consumer, partitions)
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            records = (record for records in consumer.poll(200).values() for record in records)
            written += sum(record.offset <= last.get(record.partition, -1) for record in records)
    return written - len(committed)
