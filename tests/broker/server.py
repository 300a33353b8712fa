"""A real Apache Kafka broker on loopback. `python -m tests.broker.server [PORT]` runs one until interrupted."""

import contextlib
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.broker.tools import UnavailableError, eventually, free_ports, kafka_jars, run

PASSWORD = "correct-horse-battery"
# PROXIED tells its clients to come back through `proxy_port`.
PLAIN_LISTENERS = {"OPEN": "PLAINTEXT", "PROXIED": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
SECURE_LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=INFO"]
PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
inter.broker.listener.name=OPEN
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.cleaner.dedupe.buffer.size=16777216
log.cleaner.backoff.ms=500
log.retention.check.interval.ms=1000
log.initial.task.delay.ms=1000
log.index.size.max.bytes=262144
num.network.threads=2
num.io.threads=4
"""
SECURE_PROPERTIES = """
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.both
ssl.truststore.type=PEM
ssl.truststore.location={folder}/ca.pem
listener.name.mutual.ssl.client.auth=required
sasl.enabled.mechanisms=SCRAM-SHA-512,SCRAM-SHA-256,PLAIN
listener.name.sasl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
listener.name.sasl.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
listener.name.sasl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required {users};
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:admin;User:CN=client
"""


class Broker:
    """With `secure` it also speaks TLS, mutual TLS and SASL, and holds all but `admin` to their ACLs."""

    def __init__(self, folder, *, secure=False, port=None):
        self.folder = Path(folder)
        self._listeners = PLAIN_LISTENERS | (SECURE_LISTENERS if secure else {})
        self.proxy_port, *ports = free_ports(len(self._listeners) + 1)
        self.ports = dict(zip(self._listeners, ports, strict=True)) | ({"OPEN": port} if port else {})
        self.bootstrap = self.address("OPEN")
        self._java = [*JAVA, "-cp", f"{kafka_jars()}/*"]
        self._config = self.folder / "server.properties"
        self._config.write_text(self._addresses() + PROPERTIES + (self._security() if secure else ""))
        scram = [f"--add-scram=SCRAM-SHA-{bits}=[name=admin,password={PASSWORD}]" for bits in (256, 512)]
        storage = ["kafka.tools.StorageTool", "format", "--standalone", "-t", "reid-worker-tests-0000", *scram]
        run(*self._java, *storage, "-c", self._config)

    def address(self, listener):
        return f"127.0.0.1:{self.ports[listener]}"

    def start(self):
        log = self.folder / "broker.log"
        with log.open("w") as output:
            self._process = subprocess.Popen([*self._java, "kafka.Kafka", self._config], stdout=output, stderr=output)
        eventually(lambda: "Kafka Server started" in log.read_text() or self._process.poll(), "the broker", 180)
        if self._process.poll():
            raise UnavailableError(f"the broker did not start: {log.read_text()[-1000:]}")
        return self

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _addresses(self):
        def listed(ports):
            return ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())

        protocols = ",".join(f"{name}:{protocol}" for name, protocol in self._listeners.items())
        return (
            f"log.dirs={self.folder}/data\nlisteners={listed(self.ports)}\n"
            f"advertised.listeners={listed(self.ports | {'PROXIED': self.proxy_port})}\n"
            f"listener.security.protocol.map={protocols}\n"
            f"controller.quorum.bootstrap.servers={self.address('CONTROLLER')}\n"
        )

    def _security(self):
        self._certify("ca", "-addext", "keyUsage=keyCertSign")
        self._certify("stranger")
        for name in ("broker", "client"):
            signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
            self._certify(name, *signed, "-addext", "subjectAltName=IP:127.0.0.1")
        both = [(self.folder / f"broker.{part}").read_text() for part in ("key", "pem")]
        (self.folder / "broker.both").write_text("".join(both))
        users = " ".join(f'user_{name}="{PASSWORD}"' for name in ("admin", "embedder", "trainer", "matcher", "console"))
        return SECURE_PROPERTIES.format(folder=self.folder, security="org.apache.kafka.common.security", users=users)

    def _certify(self, name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        run("openssl", "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *options, cwd=self.folder)


@contextlib.contextmanager
def temporary_broker(**options):
    with tempfile.TemporaryDirectory() as folder, Broker(folder, **options) as broker:
        yield broker


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    port = int(sys.argv[1]) if sys.argv[1:] else 9092
    with contextlib.suppress(KeyboardInterrupt), temporary_broker(port=port) as running:
        sys.stderr.write(f"Kafka is at {running.bootstrap}. Its data go when it stops.\n")
        signal.pause()
