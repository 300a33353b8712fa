"""Frigate's events as detections. An event is a track, and its crops are the best frames that Frigate keeps of it."""

import logging
import queue
import ssl
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from msgspec import Struct, structs

from reid.errors import ReidError, UnusableError
from reid.messages import Box, Detection, Name, parse
from reid.times import read_time, write_time
from reid_services.feeds.crops import as_base64, clip, cut
from reid_services.feeds.frigate_api import FrigateApi
from reid_services.feeds.mqtt import subscription
from reid_services.settings import ServiceSettings
from reid_services.signals import stop_signals

log = logging.getLogger(__name__)

POLL_S = 0.25
PROMPT_S = 1.0
# Frigate reports someone who stands still only once a minute, and the worker would end their track meanwhile.
LONGEST_SILENCE_S = 75.0


class _Snapshot(Struct):
    frame_time: float
    box: Box
    score: float | None = None


class _Tracked(Struct):
    id: Name
    camera: Name
    label: str
    frame_time: float
    box: Box
    score: float | None = None
    false_positive: bool = False
    snapshot: _Snapshot | None = None


class _Event(Struct):
    after: _Tracked
    type: str = "update"


@dataclass
class _Open:
    """An event that has had a picture, and has not ended."""

    taken: float  # The picture's time.
    latest: Detection  # As of the last report, with that picture.
    reported: float  # That report's time, by Frigate's clock.
    heard_at: float  # These two are by ours.
    sent_at: float


class FrigateEvents:
    def __init__(self, api: FrigateApi, settings: ServiceSettings, site: str | None, counts: Counter[str]) -> None:
        self._api, self._site, self._counts = api, site, counts
        self._people = {name.casefold() for name in settings.person_classes}
        self._heartbeat_s = settings.track_gap * 2 / 3
        self._open: dict[str, _Open] = {}

    def take(self, data: bytes, heard_at: float, now: float) -> Iterator[Detection]:
        event = parse(data, _Event)
        tracked, ended = event.after, event.type == "end"
        if tracked.false_positive or tracked.label.casefold() not in self._people:
            self._counts["events of other objects"] += 1
            return
        # The picture is of the snapshot's moment, when the person was somewhere else than in `box`.
        snapshot = tracked.snapshot or _Snapshot(tracked.frame_time, tracked.box, tracked.score)
        reported = read_time(tracked.frame_time, None)
        known = self._open.pop(tracked.id, None) if ended else self._open.get(tracked.id)
        if known is None or known.taken != snapshot.frame_time:
            if detection := self._picture(tracked, snapshot, ended=ended, prompt=now - heard_at < PROMPT_S):
                known = _Open(snapshot.frame_time, detection, reported, heard_at, heard_at)
                self._open |= {} if ended else {tracked.id: known}
                if not (ended and snapshot.frame_time == tracked.frame_time):
                    yield detection
            else:
                self._counts["events whose picture was gone"] += 1
        if known:
            known.latest = structs.replace(known.latest, time=write_time(reported), box=tracked.box)
            known.reported, known.heard_at = reported, heard_at
            if ended:
                yield structs.replace(known.latest, end=True)

    def heartbeats(self, now: float) -> Iterator[Detection]:
        for name, known in list(self._open.items()):
            if now - known.heard_at > LONGEST_SILENCE_S:  # Its end was lost.
                del self._open[name]
            elif now - known.sent_at >= self._heartbeat_s:
                known.sent_at = now
                yield structs.replace(known.latest, time=write_time(known.reported + now - known.heard_at))

    def _picture(self, tracked: _Tracked, snapshot: _Snapshot, *, ended: bool, prompt: bool) -> Detection | None:
        taken = write_time(read_time(snapshot.frame_time, None))
        try:
            if ended:
                frame = self._api.saved_snapshot(tracked.id)
            else:
                frame = self._api.current_snapshot(tracked.id, snapshot.frame_time, prompt=prompt)
        except UnusableError as error:
            log.warning("no picture from camera %r: %s", tracked.camera, error)
            return None
        if frame is None or not (box := clip(snapshot.box, frame)):
            return None
        crop = as_base64(cut(frame, box))
        return Detection(tracked.camera, taken, self._site, tracked.id, crop, None, box, snapshot.score)


def follow_frigate(
    source: str, url: str, settings: ServiceSettings, site: str | None, counts: Counter[str]
) -> Iterator[Detection]:
    """`source` is mqtt://HOST:PORT/PREFIX, where the prefix is Frigate's `topic_prefix`. A signal ends it."""
    tls = ssl.create_default_context()
    try:
        address = urlsplit(source)
        if settings.frigate_ca:
            tls.load_verify_locations(settings.frigate_ca)
    except ValueError:
        raise ReidError("give the MQTT broker as mqtt://HOST:PORT") from None
    except OSError as error:
        raise ReidError(f"cannot use frigate_ca {settings.frigate_ca} as PEM certificates: {error}") from None
    events = FrigateEvents(FrigateApi(url, settings, tls), settings, site, counts)
    topic = (unquote(address.path).strip("/") or "frigate").removesuffix("/events") + "/events"
    with subscription(address, topic, settings, tls) as waiting, stop_signals() as stopping:
        swept_at = time.monotonic()
        while not stopping.is_set():
            try:
                yield from events.take(*waiting.get(timeout=POLL_S), time.monotonic())
            except queue.Empty:
                pass
            except UnusableError as error:
                counts["unusable events"] += 1
                log.warning("an event on %s cannot be used: %s", topic, error)
            if time.monotonic() - swept_at >= POLL_S:
                swept_at = time.monotonic()
                yield from events.heartbeats(swept_at)
