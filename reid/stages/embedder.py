"""The first stage: users' messages in, checked events out, with a vector for each track's best few crops."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Protocol

from reid.arrays import Floats, Picture
from reid.embedding import pictures
from reid.errors import UnusableError
from reid.events import Observation, Order, Raw, SiteEvent, Target, Verdict, pack_vector
from reid.formats.translator import Translator
from reid.intake.checks import (
    Checked,
    Look,
    check_detection,
    check_fields,
    check_look,
    digest,
    is_wanted,
    plain_name,
    track_name,
)
from reid.intake.seen import Seen
from reid.intake.tracks import CameraTracks
from reid.messages import DEFAULT_SITE, Command, Label, Rejected, Side, parse
from reid.settings import Settings
from reid.store import Store
from reid.times import read_time

MAX_WAITING_BYTES = 64 * 2**20
Waiting = tuple[Observation | Target, Picture]


class Embeds(Protocol):
    @property
    def space(self) -> str: ...

    def embed(self, pictures: Sequence[Picture]) -> Floats: ...


class Embedder:
    """`network` is called when the first picture comes: senders of embeddings never need one."""

    def __init__(self, settings: Settings, store: Store, network: Callable[[], Embeds]) -> None:
        self.thrift = 1.0  # A driver under overload raises this, and each track gets fewer crops.
        self.counts: Counter[str] = Counter()  # Of detections, duplicates, ignored, crops and labels.
        self._settings = settings
        self._network = cache(network)
        self._translator = None if settings.format == "reid" else Translator(settings, store, self.counts)
        self._rules = {plain_name(camera): rules for camera, rules in settings.cameras.items()}
        self._seen = Seen(settings, store)
        self._cameras = store.table("cameras", CameraTracks, settings.keep_detections, renew=True)
        self._camera = lru_cache(settings.max_cameras)(lambda key: self._cameras.get(key) or CameraTracks())
        self._waiting: list[Waiting] = []
        self._waiting_bytes = 0

    def handle(self, messages: Sequence[Raw]) -> list[SiteEvent | Rejected]:
        """At most one output for each message, or for each person in another sender's frame, in the same order."""
        outputs, finish = self.begin(messages)
        finish()
        return outputs

    def begin(self, messages: Sequence[Raw]) -> tuple[list[SiteEvent | Rejected], Callable[[], None]]:
        """The outputs, and what gives them their vectors. That touches no state, so another thread may call it."""
        readers = {"detection": self._read_detection, "label": self._read_label, "command": self._read_command}
        outputs: list[SiteEvent | Rejected] = []
        for raw in messages:
            try:
                if self._translator and raw.kind == "detection":
                    outputs += self._read_frame(raw, self._translator)
                elif event := readers[raw.kind](raw):
                    outputs.append(event)
            except UnusableError as error:
                outputs.append(Rejected(raw.origin, error.reason, str(error)))
            if self._waiting_bytes > MAX_WAITING_BYTES:
                self._fill_in(self._take_waiting())
        return outputs, partial(self._fill_in, self._take_waiting())

    def _read_detection(self, raw: Raw) -> SiteEvent | None:
        return self._observe(check_detection(raw.data, self._settings.timezone), raw)

    def _read_frame(self, raw: Raw, translator: Translator) -> Iterator[SiteEvent | Rejected]:
        frame = translator.frame(raw)
        for found in frame.objects:
            try:
                detection = translator.detection(frame, found)
                if detection and (event := self._observe(check_fields(detection, self._settings.timezone), raw)):
                    yield event
            except UnusableError as error:
                yield Rejected(raw.origin, error.reason, str(error))

    def _observe(self, detection: Checked, raw: Raw) -> SiteEvent | None:
        settings = self._settings
        rules = self._rules.get(detection.camera) or self._rules.get("*")
        if rules and not is_wanted(detection, rules):
            self.counts["ignored"] += 1
            return None
        if detection in self._seen:
            self.counts["duplicates"] += 1
            return None

        key = f"{detection.site!r} {detection.camera!r}"
        camera, space = self._camera(key), self._space(detection.look)
        step = camera.plan(detection, space, settings.track_gap, self.thrift)
        observation = Observation(
            detection.digest.hex(),
            detection.site,
            detection.camera,
            detection.track,
            step.track.sighting,
            detection.time,
            space,
            raw.origin,
            raw.arrival,
            detection.box,
            detection.end,
            follows=step.follows,
        )
        if step.chosen:
            observation.crop = self._embed(detection.look, observation)
        camera.take(detection, step, settings.track_gap)
        self._cameras.put(key, camera)
        self._seen.add(detection)
        self.counts["detections"] += 1
        return observation

    def _read_label(self, raw: Raw) -> SiteEvent | None:
        label = parse(raw.data, Label)
        time = None if label.time is None else read_time(label.time, self._settings.timezone)
        a, b = self._read_side(label.a), self._read_side(label.b)
        self.counts["labels"] += 1
        site = plain_name(label.site or DEFAULT_SITE)
        return Verdict(site, a, b, label.same, time, label.operator, raw.origin, raw.arrival)

    def _read_side(self, side: Side) -> Target:
        if side.sighting:
            return Target(sighting=plain_name(side.sighting))
        side.camera = side.camera and plain_name(side.camera)
        if side.camera and (side.crop is not None or side.embedding is not None):
            look = check_look(side)
            target = Target(digest(look.content()).hex(), side.camera, space=self._space(look))
            self._embed(look, target)
            return target
        track = track_name(side.track)
        if side.camera and track is not None and side.time is not None:
            return Target(camera=side.camera, track=track, time=read_time(side.time, self._settings.timezone))
        raise UnusableError("field", "each side of a label is {sighting}, {camera, track, time} or {camera, crop}")

    def _read_command(self, raw: Raw) -> SiteEvent | None:
        command = parse(raw.data, Command)
        if command.action == "forget" and command.identity is None:
            raise UnusableError("field", "missing field: `forget` needs `identity`")
        command.site = plain_name(command.site)
        return Order(command.site, command, raw.origin, raw.arrival)

    def _space(self, look: Look) -> str:
        return self._network().space if look.embedding is None else f"external-{len(look.embedding)}"

    def _embed(self, look: Look, into: Observation | Target) -> bytes | None:
        """See that `into` has its vector by the end of the batch. Gives the crop to keep, if there is one."""
        if look.embedding is not None:
            into.vector = pack_vector(look.embedding)
            return None
        picture = pictures.decode(look.crop)
        self._waiting.append((into, picture))
        self._waiting_bytes += picture.nbytes
        return pictures.keepsake(look.crop, picture)

    def _take_waiting(self) -> list[Waiting]:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            self.counts["crops"] += len(waiting)
        return waiting

    def _fill_in(self, waiting: list[Waiting]) -> None:
        if waiting:
            vectors = self._network().embed([picture for _, picture in waiting])
            for (into, _), vector in zip(waiting, vectors, strict=True):
                into.vector = pack_vector(vector)
