"""What `reid check` asks of the broker. It changes no topic, and disturbs no running stage."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, MemberToRemove
from kafka.errors import (
    AuthorizationError,
    GroupIdNotFoundError,
    KafkaError,
    NoError,
    RetriableError,
    TopicAuthorizationFailedError,
    UnknownMemberIdError,
    for_code,
)

from reid.errors import ReidError
from reid_services.kafka import topics
from reid_services.kafka.clients import explained, new_admin, new_producer
from reid_services.kafka.topics import ACCESS, full_name
from reid_services.settings import ServiceSettings

COORDINATOR_S = 45  # A new cluster makes its topics of offsets and of transactions when it is first asked.
FEW_BROKERS = (
    "With fewer than three brokers, set offsets.topic.replication.factor, transaction.state.log.replication.factor "
    "and transaction.state.log.min.isr to 1 on the broker"
)


class Finding(NamedTuple):
    verdict: Literal["ok", "warning", "failed"]
    text: str


def check_kafka(settings: ServiceSettings, stages: list[str]) -> Iterator[Finding]:
    needs: dict[str, set[str]] = {}
    for stage in stages:
        for operation, names in zip(("READ", "WRITE"), ACCESS[stage], strict=True):
            for topic in names:
                needs.setdefault(topic, set()).add(operation)
    with explained(), new_admin(settings) as admin:
        yield Finding("ok", f"broker at {settings.bootstrap}")
        found = topics.describe(admin, settings, needs)
        counts = topics.partition_counts(settings, found)
        for topic, operations in needs.items():
            yield _check_topic(admin, settings, topic, found[topic], operations, counts[topic])
        for problem in topics.mismatches(settings, counts):
            yield Finding("failed", problem)
        for stage in (stage for stage in stages if stage in topics.STATEFUL):
            yield _check_group(admin, full_name(settings, stage))
            yield _check_transactions(settings, full_name(settings, stage))


def _check_topic(
    admin: KafkaAdminClient, settings: ServiceSettings, topic: str, found: dict[str, Any], needs: set[str], count: int
) -> Finding:
    name = full_name(settings, topic)
    if found["partitions"]:
        needs = needs - set(found["authorized_operations"])
        if not needs:
            return _check_config(admin, name, topics.wanted_config(settings, topic))
    if found["partitions"] or for_code(found["error_code"]) is TopicAuthorizationFailedError:
        operations = " ".join(f"--operation {need.title()}" for need in sorted(needs))
        return _denied(f"topic {name}", f"--topic {name} {operations}")

    wanted = topics.specifications(settings, {topic: count})
    (result,) = admin.create_topics(wanted, validate_only=True, raise_errors=False)["topics"]
    if for_code(result["error_code"]) is NoError:
        return Finding("ok", f"topic {name} will be created")
    configs = " ".join(f"--config {key}={value}" for key, value in wanted[name]["configs"].items())
    return Finding(
        "failed",
        f"topic {name} is missing and cannot be created ({result['error_message']}). Mend that, or run: "
        f"kafka-topics.sh --create --topic {name} --partitions {count} {configs}",
    )


def _check_config(admin: KafkaAdminClient, name: str, wanted: dict[str, str]) -> Finding:
    described = admin.describe_configs([ConfigResource("TOPIC", name)], config_filter="all")["topic"][name]
    if not described:
        return Finding("warning", f"topic {name}: its retention cannot be checked without DescribeConfigs on it")
    actual = {key: described[key]["value"] for key in wanted}
    policy = set(actual["cleanup.policy"].split(","))
    differing = {
        key: value
        for key, value in wanted.items()
        if (policy != set(value.split(",")) if key == "cleanup.policy" else value != actual[key])
        if key != "retention.ms" or "delete" in policy | set(wanted["cleanup.policy"].split(","))
    }
    if not differing.keys() & {"cleanup.policy", "retention.ms", "max.compaction.lag.ms"}:
        return Finding("ok", f"topic {name}")
    # Deletion loses rows that should last, and compaction keeps only each camera's last detection.
    harmful = not policy <= set(wanted["cleanup.policy"].split(","))
    has = ", ".join(f"{key}={actual[key]}" for key in differing)
    mend = ",".join(f"{key}=[{value}]" if "," in value else f"{key}={value}" for key, value in differing.items())
    return Finding(
        "failed" if harmful else "warning",
        f"topic {name} has {has}{', which loses data' if harmful else ', and is used as it is'}. "
        f"To follow the settings, run: kafka-configs.sh --alter --topic {name} --add-config '{mend}'",
    )


def _check_group(admin: KafkaAdminClient, group: str) -> Finding:
    """Leaving a group takes the same permission as joining it, and a member that never was disturbs nobody."""
    deadline = time.monotonic() + COORDINATOR_S
    while True:
        try:
            with suppress(UnknownMemberIdError, GroupIdNotFoundError):
                admin.remove_group_members(group, [MemberToRemove("reid-check")])
            return Finding("ok", f"group {group}")
        except AuthorizationError:
            return _denied(f"group {group}", f"--group {group} --operation Read")
        except RetriableError as error:
            if time.monotonic() > deadline:
                raise ReidError(f"group {group} has no coordinator ({error}). {FEW_BROKERS}") from None
            time.sleep(0.5)


def _check_transactions(settings: ServiceSettings, group: str) -> Finding:
    producer = new_producer(settings, transactional_id=f"{group}-check", max_block_ms=1000 * COORDINATOR_S)
    try:
        producer.init_transactions()
    except AuthorizationError:
        rule = f"--transactional-id {group}- --resource-pattern-type prefixed --operation Write"
        return _denied(f"transactions of {group}", rule)
    except KafkaError as error:
        raise ReidError(f"transactions of {group} do not start ({error}). {FEW_BROKERS}") from None
    finally:
        producer.close(timeout=1)
    return Finding("ok", f"transactions of {group}")


def _denied(what: str, rule: str) -> Finding:
    return Finding("failed", f"{what}: access is denied. Run: kafka-acls.sh --add --allow-principal User:NAME {rule}")
