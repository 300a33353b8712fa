"""The topics: their names, what they keep, and who reads and writes them."""

import logging
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import NoError, TopicAlreadyExistsError, TopicAuthorizationFailedError, for_code
from kafka.partitioner.default import murmur2

from reid.errors import ReidError
from reid.settings import HOUR
from reid_services.kafka.clients import MAX_INPUT_BYTES, new_admin
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)

COMPACTED_WITHIN_S = HOUR


class Access(NamedTuple):
    """A stage's topics. Its group shares out the partitions of the first that it reads."""

    reads: tuple[str, ...]
    writes: tuple[str, ...]


def state_topics(stage: str) -> tuple[str, str]:
    """For short-lived rows, which the broker deletes even if no worker runs, and for those that last longer."""
    return f"{stage}-state", f"{stage}-lasting"


def _stateful(stage: str, reads: tuple[str, ...], writes: tuple[str, ...]) -> Access:
    return Access((*reads, *state_topics(stage)), (*writes, "rejected", *state_topics(stage)))


ACCESS = {
    "embedder": _stateful("embedder", ("detections", "labels", "commands"), ("sightings",)),
    "trainer": _stateful("trainer", ("sightings",), ("models",)),
    "matcher": _stateful("matcher", ("sightings", "models"), ("links", "questions", "commands")),
    "console": Access(("commands", "links", "sightings", "models", "questions", "rejected"), ("labels", "commands")),
}
STATEFUL = ("embedder", "trainer", "matcher")  # These have a group and transactions.
# Topics whose partition n belongs with partition n of another.
FOLLOWS = {"models": "sightings"} | {
    topic: ACCESS[stage].reads[0] for stage in STATEFUL for topic in state_topics(stage)
}


def full_name(settings: ServiceSettings, name: str) -> str:
    """Of a topic or a group."""
    if name == "detections" and settings.detections_topic:
        return settings.detections_topic
    return f"{settings.prefix}.{name}"


@lru_cache(1024)
def site_partition(site: str, partitions: int) -> int:
    """Where Kafka's usual partitioner would put a record with the site as its key."""
    return int(murmur2(site.encode()) & 0x7FFFFFFF) % partitions


def retention(settings: ServiceSettings, topic: str) -> float:
    return {
        "detections": settings.keep_detections,
        "sightings": settings.keep_sightings,
        "questions": settings.keep_sightings,
        "embedder-state": max(settings.keep_detections, settings.keep_sightings),
        "trainer-state": settings.keep_sightings,
        "matcher-state": max(settings.keep_sightings, settings.gallery_window),
    }.get(topic, settings.keep_links)


def wanted_config(settings: ServiceSettings, topic: str) -> dict[str, str]:
    keep = retention(settings, topic)
    # The broker deletes and compacts whole segments, so their length adds to the time for which a record stays.
    config: dict[str, Any] = {"cleanup.policy": "delete", "retention.ms": keep * 1000}
    config["segment.ms"] = max(min(keep / 6, HOUR), 1) * 1000
    if topic in ("detections", "labels"):
        config["max.message.bytes"] = MAX_INPUT_BYTES
    if topic in FOLLOWS:
        config["cleanup.policy"] = "compact,delete"
        config["segment.ms"] = min(config["segment.ms"], 600_000)
        config["segment.bytes"] = 2**27
        config["max.compaction.lag.ms"] = COMPACTED_WITHIN_S * 1000
        if not topic.endswith("-state"):
            config |= {"cleanup.policy": "compact", "retention.ms": -1}
    return {key: value if isinstance(value, str) else str(round(value)) for key, value in config.items()}


def describe(admin: KafkaAdminClient, settings: ServiceSettings, topics: Iterable[str]) -> dict[str, dict[str, Any]]:
    names = {full_name(settings, topic): topic for topic in topics}
    return {names[found["name"]]: found for found in admin.describe_topics(list(names))}


def partition_counts(settings: ServiceSettings, found: dict[str, dict[str, Any]]) -> dict[str, int]:
    """What each topic has or, if it is missing, should have."""
    wanted = {"detections": settings.partitions, "sightings": settings.site_partitions}
    existing = {topic: len(each["partitions"]) for topic, each in found.items() if each["partitions"]}
    return {topic: (wanted | existing).get(FOLLOWS.get(topic, topic), 1) for topic in found} | existing


def ensure_topics(settings: ServiceSettings, topics: Iterable[str]) -> dict[str, int]:
    """Create those that are missing, leave the others as they are, and give each one's number of partitions."""
    with new_admin(settings) as admin:
        found = describe(admin, settings, topics)
        for each in found.values():
            if for_code(each["error_code"]) is TopicAuthorizationFailedError:
                raise TopicAuthorizationFailedError(each["name"])
        counts = partition_counts(settings, found)
        if missing := {topic: count for topic, count in counts.items() if not found[topic]["partitions"]}:
            _create(admin, specifications(settings, missing))
            # Another worker may have been first, with other settings.
            counts = partition_counts(settings, describe(admin, settings, found))
    if problems := mismatches(settings, counts):
        raise ReidError(problems[0])
    return counts


def partitions_of(settings: ServiceSettings, *topics: str) -> list[TopicPartition]:
    counts = ensure_topics(settings, topics)
    return [TopicPartition(full_name(settings, topic), number) for topic in topics for number in range(counts[topic])]


def mismatches(settings: ServiceSettings, counts: dict[str, int]) -> list[str]:
    return [
        f"{full_name(settings, topic)} has {counts[topic]} partitions and {full_name(settings, leader)} has "
        f"{counts[leader]}; they must be equal (docs/kafka.md, Partitions)"
        for topic, leader in FOLLOWS.items()
        if counts.get(topic) and counts.get(leader) and counts[topic] != counts[leader]
    ]


def specifications(settings: ServiceSettings, partitions: dict[str, int]) -> dict[str, dict[str, Any]]:
    return {
        full_name(settings, topic): {
            "num_partitions": count,
            "replication_factor": settings.replication or -1,
            "configs": wanted_config(settings, topic),
        }
        for topic, count in partitions.items()
    }


def _create(admin: KafkaAdminClient, wanted: dict[str, dict[str, Any]]) -> None:
    for result in admin.create_topics(wanted, raise_errors=False)["topics"]:
        error = for_code(result["error_code"])
        if error is NoError:
            log.info("created the topic %s", result["name"])
        elif error is not TopicAlreadyExistsError:
            raise ReidError(
                f"cannot create the topic {result['name']}: {result['error_message'] or error.message} "
                "Mend that, or have an administrator create it: `reid check` prints the command."
            )
    admin.wait_for_topics(list(wanted), timeout_ms=30_000)
