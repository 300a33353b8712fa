"""One MQTT topic's messages, through reconnections."""

import logging
import queue
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from reid.errors import ReidError
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)

PORTS = {"mqtt": 1883, "mqtts": 8883}
MAX_WAITING, MAX_BYTES = 1000, 2**18
SUBSCRIBING_S = 30


class Received(NamedTuple):
    data: bytes
    at: float  # By time.monotonic.


@contextmanager
def subscription(
    address: SplitResult, topic: str, settings: ServiceSettings, tls: ssl.SSLContext
) -> Iterator["queue.Queue[Received]"]:
    """A failure at the start is an error. After that, the client keeps reconnecting."""
    waiting: queue.Queue[Received] = queue.Queue(MAX_WAITING)
    answers: queue.Queue[ReasonCode] = queue.Queue(1)
    client = Client(CallbackAPIVersion.VERSION2)

    def answer(reason: ReasonCode) -> None:
        if answers.empty():
            answers.put(reason)

    def on_connect(client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            answer(reason)
        else:
            client.subscribe(topic, qos=1)

    def on_message(_: Client, __: Any, message: MQTTMessage) -> None:
        if waiting.full() or len(message.payload) > MAX_BYTES:
            log.warning("dropped an event: it is over %d KiB, or %d are waiting", MAX_BYTES // 1024, MAX_WAITING)
        else:
            waiting.put(Received(bytes(message.payload), time.monotonic()))

    client.on_connect, client.on_message = on_connect, on_message
    client.on_subscribe = lambda _, __, ___, reasons, ____: answer(reasons[0])
    client.reconnect_delay_set(1, 10)
    if username := unquote(address.username or "") or settings.mqtt_username:
        client.username_pw_set(username, unquote(address.password or "") or settings.mqtt_password)
    if address.scheme == "mqtts":
        client.tls_set_context(tls)

    broker = f"the MQTT broker at {address.netloc.rpartition('@')[2]}"
    try:
        try:
            client.connect(address.hostname or "", address.port or PORTS[address.scheme])
            client.loop_start()
            reason = answers.get(timeout=SUBSCRIBING_S)
        except (OSError, ValueError, queue.Empty) as error:
            raise ReidError(f"cannot talk to {broker} ({str(error) or 'no answer'})") from None
        if reason.is_failure:
            raise ReidError(f"{broker} refused us ({reason}); check mqtt_username and REID_MQTT_PASSWORD")
        client.on_disconnect = lambda *_: log.warning("lost %s; trying again", broker)
        log.info("listening to %s on %s", topic, broker)
        yield waiting
    finally:
        client.on_disconnect = None
        client.disconnect()
        client.loop_stop()
