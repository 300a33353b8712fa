"""Kafka clients with this product's security settings, and with the client's unsafe defaults overridden."""

import logging
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.cluster import collect_hosts
from kafka.errors import (
    AuthorizationError,
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    KafkaError,
    KafkaTimeoutError,
    NotCoordinatorError,
    RequestTimedOutError,
    SaslAuthenticationFailedError,
)

from reid.errors import ReidError
from reid.messages import MAX_MESSAGE_BYTES
from reid_services.settings import ServiceSettings

TIMEOUT_MS, FIRST_CONTACT_MS = 15_000, 5000
MAX_INPUT_BYTES = MAX_MESSAGE_BYTES + 2**16  # With a record's own overhead.


class Record(NamedTuple):
    """In the order of KafkaProducer.send's arguments."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: list[tuple[str, bytes]] | None = None
    partition: int | None = None
    timestamp_ms: int | None = None


def new_consumer(settings: ServiceSettings, **options: Any) -> KafkaConsumer:
    defaults = {
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "auto_offset_reset": "earliest",
        "allow_auto_create_topics": False,
        "max_poll_records": 10_000,
        "fetch_max_bytes": 16 * 2**20,
        "metrics_enabled": False,
    }
    return KafkaConsumer(**_connection(settings) | defaults | options)


def new_producer(settings: ServiceSettings, **options: Any) -> KafkaProducer:
    defaults = {
        "enable_idempotence": True,
        "allow_auto_create_topics": False,
        "max_request_size": MAX_INPUT_BYTES,
        "batch_size": 2**18,
        "linger_ms": 1000,  # `confirm` flushes.
        "max_block_ms": 2 * TIMEOUT_MS,
        "delivery_timeout_ms": 3 * TIMEOUT_MS,
        # The client sleeps this long whenever the broker is still closing the previous transaction.
        "retry_backoff_ms": 10,
        "metrics_enabled": False,
    }
    return KafkaProducer(**_connection(settings) | defaults | options)


def new_admin(settings: ServiceSettings) -> KafkaAdminClient:
    """The first client that any command makes, so this is where a failure to connect is explained."""
    for patience in (FIRST_CONTACT_MS, 2 * TIMEOUT_MS):  # Only a broker that is slow, not one that refuses, gets more.
        with _connection_failures() as failures, suppress(KafkaTimeoutError):
            return KafkaAdminClient(**_connection(settings) | {"bootstrap_timeout_ms": patience})
        if not all(isinstance(failure, KafkaTimeoutError | RequestTimedOutError) for failure in failures):
            break
    cause = failures[0] if failures else "no answer"
    login = "check sasl_username, sasl_mechanism and the password"
    if refusals := [failure for failure in failures if isinstance(failure, SaslAuthenticationFailedError)]:
        raise ReidError(f"the broker refused the login ({refusals[0]}); {login}")
    # The client loses a refusal when it reads it together with the end of the connection.
    raise UnreachableError(
        f"cannot talk to a broker at {settings.bootstrap} ({cause}); "
        "check --bootstrap, and that the tls and sasl settings suit that port"
        + (f". A broker also hangs up on a wrong login: {login}" if settings.sasl_username else "")
    )


class UnreachableError(ReidError):
    """This may pass by itself, so a service tries again."""


def confirm(producer: KafkaProducer, sends: list[Any]) -> None:
    """A send that failed would not stop a transaction's commit, so each one is checked."""
    producer.flush()
    for send in sends:
        send.get()


def end_offsets(consumer: KafkaConsumer, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """The client's own call fails with a KeyError while it knows the leaders of only some of the partitions."""
    for _ in range(TIMEOUT_MS // 50):
        with suppress(KeyError):
            return dict(consumer.end_offsets(partitions))
        time.sleep(0.05)
    raise KafkaTimeoutError("some partitions have no leader")


def describe_group(admin: KafkaAdminClient, group: str) -> Any:
    """A new cluster has no coordinator of groups until a moment after the first question about one."""
    for _ in range(TIMEOUT_MS // 100):
        with suppress(CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
            return admin.describe_groups([group])[group]
        time.sleep(0.1)
    raise KafkaTimeoutError(f"the group {group} has no coordinator")


def is_listening(settings: ServiceSettings) -> bool:
    for host, port in _hosts(settings):
        try:
            socket.create_connection((host, port), timeout=2).close()
        except OSError:
            continue
        return True
    return False


@contextmanager
def explained() -> Iterator[None]:
    """Turn the client's errors into ones for users."""
    try:
        yield
    except AuthorizationError as error:
        raise ReidError(f"the broker denied access ({error}); `reid check` lists the missing permissions") from None
    except KafkaError as error:
        raise UnreachableError(f"Kafka failed: {error}") from None


def _hosts(settings: ServiceSettings) -> list[tuple[str, int]]:
    try:
        hosts = [(host, port) for host, port, _ in collect_hosts(settings.bootstrap)]
    except ValueError:
        hosts = []
    if not hosts or not all(host and 0 < port < 2**16 for host, port in hosts):
        raise ReidError(f"bad setting: bootstrap is {settings.bootstrap!r}; give HOST:PORT, or several with commas")
    return hosts


def _connection(settings: ServiceSettings) -> dict[str, Any]:
    _hosts(settings)
    tls = _tls_context(settings)
    options = {
        "bootstrap_servers": settings.bootstrap,
        "client_id": settings.prefix,
        "request_timeout_ms": TIMEOUT_MS,
        "bootstrap_timeout_ms": TIMEOUT_MS,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": "SSL" if tls else "PLAINTEXT",
        "ssl_context": tls,
    }
    if settings.sasl_username is None:
        return options
    if settings.sasl_mechanism == "PLAIN" and not tls:
        raise ReidError("SASL PLAIN would send the password in the clear; set tls, or use SCRAM")
    return options | {
        "security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT",
        "sasl_mechanism": settings.sasl_mechanism,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": _password(settings),
    }


def _tls_context(settings: ServiceSettings) -> ssl.SSLContext | None:
    if not (settings.tls or settings.tls_ca or settings.tls_cert):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        raise ReidError(f"cannot use tls_ca {settings.tls_ca} as PEM certificates: {error}") from None
    try:
        if settings.tls_cert:
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")  # Never prompt.
    except OSError as error:
        raise ReidError(f"cannot use tls_cert and tls_key as a PEM certificate and its plain key: {error}") from None
    return context


def _password(settings: ServiceSettings) -> str:
    if path := settings.sasl_password_file:
        try:
            return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise ReidError(f"cannot read sasl_password_file {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ReidError(f"sasl_password_file {path} is not UTF-8 text") from None
    if settings.sasl_password is None:
        raise ReidError("sasl_username needs sasl_password_file, or REID_SASL_PASSWORD")
    return settings.sasl_password


@contextmanager
def _connection_failures() -> Iterator[list[object]]:
    """The client raises a bare time-out whatever went wrong. Only its log has the cause."""
    failures: list[object] = []

    def note(record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple):
            failures.extend(argument for argument in record.args if isinstance(argument, Exception))
        return False

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(note)
    try:
        yield failures
    finally:
        logger.removeFilter(note)
