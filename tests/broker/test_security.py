"""Encryption, logins and permissions, on a broker that enforces them."""

import base64
import json

import cv2
import numpy as np
import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from reid.errors import ReidError
from reid_services.kafka.checks import check_kafka
from reid_services.kafka.clients import new_admin
from reid_services.kafka.topics import ACCESS, STATEFUL, ensure_topics
from reid_services.settings import load_settings
from tests.broker import traffic
from tests.broker.deployment import Deployment
from tests.broker.server import PASSWORD
from tests.broker.tools import eventually

LOGIN = {"tls_ca": "ca.pem", "sasl_username": "admin", "sasl_password": PASSWORD}
CERTIFICATE = {"tls_ca": "ca.pem", "tls_cert": "client.pem", "tls_key": "client.key"}
NOTE_SOCKETS = """
import sys
def note(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo"):
        address = arguments[:2] if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple):
            with open({path!r}, "a") as file:
                print(event.removeprefix("socket."), *address[:2], file=file)
sys.addaudithook(note)
"""


@pytest.fixture
def deployment(broker, tmp_path):
    with Deployment(broker.bootstrap, tmp_path) as each:
        yield each


def through(broker, listener, settings):
    files = {key: broker.folder / name for key, name in settings.items() if key.startswith("tls_")}
    return settings | files | {"bootstrap": broker.address(listener)}


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("TLS", {"tls_ca": "ca.pem"}),
        ("MUTUAL", CERTIFICATE),
        *(("SASL", LOGIN | {"sasl_mechanism": each}) for each in ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")),
    ],
)
def test_messages_pass_through_each_kind_of_listener(broker, deployment, listener, settings):
    secured = Deployment(
        folder=deployment.folder, prefix=deployment.settings.prefix, **through(broker, listener, settings)
    )
    secured.send([{"camera": "lobby"}])
    assert secured.messages("detections") == [{"camera": "lobby"}]


@pytest.mark.parametrize(
    ("listener", "settings", "cause"),
    [
        ("TLS", {"tls_ca": "stranger.pem"}, "certificate verify failed"),
        ("MUTUAL", {"tls_ca": "ca.pem"}, "tls and sasl settings"),
        ("SASL", LOGIN | {"sasl_password": "a wrong secret"}, "login.*the password"),
        ("OPEN", {"sasl_username": "admin", "sasl_password": "a wrong secret", "sasl_mechanism": "PLAIN"}, "the clear"),
        ("TLS", {"tls_ca": "missing.pem"}, "cannot use tls_ca"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(broker, caplog, listener, settings, cause):
    with pytest.raises(ReidError, match=cause) as refusal:
        new_admin(load_settings(**through(broker, listener, settings)))
    assert "secret" not in caplog.text + str(refusal.value)


def rules(deployment, stage):
    """As docs/security.md lists them."""
    literal, prefixed = ACLResourcePatternType.LITERAL, ACLResourcePatternType.PREFIXED
    wanted = [(ACLOperation.READ, ResourceType.TOPIC, topic, literal) for topic in ACCESS[stage].reads]
    wanted += [(ACLOperation.WRITE, ResourceType.TOPIC, topic, literal) for topic in ACCESS[stage].writes]
    if stage in STATEFUL:
        wanted += [(ACLOperation.READ, ResourceType.GROUP, stage, literal)]
        wanted += [(ACLOperation.WRITE, ResourceType.TRANSACTIONAL_ID, f"{stage}-", prefixed)]
    return [
        ACL(f"User:{stage}", "*", operation, ACLPermissionType.ALLOW, ResourcePattern(kind, deployment.name(name), how))
        for operation, kind, name, how in wanted
    ]


def test_each_stage_works_with_its_own_permissions_alone_and_no_secret_is_logged(broker, deployment, tmp_path):
    (secret := tmp_path / "password").write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")

    def login(stage):
        settings = {"tls_ca": "ca.pem", "sasl_mechanism": "PLAIN", "sasl_username": stage, "sasl_password_file": secret}
        return through(broker, "SASL", settings) | {"prefix": deployment.settings.prefix}

    def failures(stage):
        findings = check_kafka(load_settings(**login(stage)), [stage])
        return "\n".join(finding.text for finding in findings if finding.verdict == "failed")

    ensure_topics(deployment.settings, {topic for stage in ACCESS for names in ACCESS[stage] for topic in names})
    advice = failures("matcher")
    assert f"--topic {deployment.name('links')} --operation Write" in advice
    assert f"--group {deployment.name('matcher')} --operation Read" in advice
    assert f"--transactional-id {deployment.name('matcher')}-" in advice
    denied = deployment.command("serve", "matcher", **login("matcher"))
    assert (denied.returncode, "`reid check` lists the missing permissions" in denied.stderr) == (1, True)

    with new_admin(deployment.settings) as admin:
        admin.create_acls([rule for stage in ACCESS for rule in rules(deployment, stage)])
    eventually(lambda: not any(map(failures, ACCESS)), "the permissions")
    servers = [deployment.serve(stage, **login(stage), log_level="debug") for stage in ACCESS]
    deployment.send(traffic.sites(1, duration_s=200)[1])
    deployment.settle()
    assert any(link["reason"] == "match" for link in deployment.messages("links"))
    assert not any(server.ready().said(f"{PASSWORD}|AuthorizationFailed") for server in servers)


def test_serving_pictures_touches_nothing_but_the_broker_and_listens_on_loopback(broker, deployment, tmp_path):
    assert deployment.command("check", "--no-broker").returncode == 0  # The weights are now in the cache.
    noted = tmp_path / "sockets"
    server = deployment.serve(prelude=NOTE_SOCKETS.format(path=str(noted)), log_level="debug").ready()
    pictures = np.random.default_rng(0).integers(256, size=(4, 128, 64, 3), dtype=np.uint8)
    crops = [base64.b64encode(cv2.imencode(".jpg", picture)[1]).decode() for picture in pictures]
    deployment.send([{"camera": "lobby", "track": n, "time": 1.8e9, "crop": crop} for n, crop in enumerate(crops)])
    eventually(lambda: server.metric("reid_links_total") >= len(crops), "links")
    assert server.stop() == 0

    uses = {tuple(line.split()) for line in noted.read_text().splitlines()}
    assert {host for _, host, _ in uses} == {"127.0.0.1"}
    assert {port for use, _, port in uses if use in ("connect", "sendto")} == {str(broker.ports["OPEN"])}
    log = server.log.read_text()
    assert all(json.loads(line) for line in log.splitlines())
    assert not any(crop[1000:1040] in log for crop in crops)
