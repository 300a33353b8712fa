"""Following a site through its events. The trainer and the matcher each do it, in step, and add their own part."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from reid.arrays import Floats
from reid.errors import UnusableError
from reid.events import End, Event, Observation, Order, Target, Tick, Verdict, unpack_vector
from reid.messages import Command, Rejected
from reid.model import Model
from reid.settings import Settings
from reid.site.front import Front
from reid.site.handover import changed_hands
from reid.site.labels import Labels
from reid.site.parking import Parking
from reid.site.sightings import Sighting, Sightings
from reid.store import Store

Output = TypeVar("Output")
Timer = Callable[[str], None]

# A label about a moment this far behind its camera's latest message is not early: its track is gone.
LATE_LABEL_S = 300.0
SWEEP_S = 60.0


class SiteFollower(ABC, Generic[Output]):
    def __init__(self, site: str, settings: Settings, store: Store, name: str) -> None:
        self.site, self.settings = site, settings
        self.outputs: list[Output | Rejected] = []
        self.sightings = Sightings(settings, store, name)
        self.labels = Labels(settings, store, name)
        self.parking = Parking(settings, store, name)
        self._fronts = store.table(f"{name}/front", Front)
        self._models = store.table(f"{name}/models", Model)
        self.front = self._fronts.get("") or Front()
        self.model = self._models.get("in use")
        self.now = self.front.clock.now
        self._offered = [model for _, model in self._models.items("offered")]
        self._timers: list[tuple[float, str, str, Timer]] = []
        for sighting in self.sightings.all_open():
            self.call_at(sighting.heard + settings.track_gap, self._close_if_quiet, sighting.id)

    @abstractmethod
    def on_crop(self, sighting: Sighting, look: Floats, vector: Floats, earlier: Floats | None) -> None:
        """A crop's `vector` has moved the sighting's look from `earlier` to `look`."""

    @abstractmethod
    def on_extent(self, sighting: Sighting) -> None: ...

    @abstractmethod
    def on_close(self, sighting: Sighting) -> None: ...

    @abstractmethod
    def on_label(self, a: str, b: str, verdict: Verdict) -> None: ...

    @abstractmethod
    def on_command(self, command: Command) -> None: ...

    @abstractmethod
    def on_model(self) -> None: ...

    @abstractmethod
    def after_event(self, event: Event) -> None: ...

    def handle(self, event: Event | Model) -> None:
        if isinstance(event, Model):
            # Of those that take effect at one moment, the last is all that matters.
            self._offered = [model for model in self._offered if model.effective_at != event.effective_at] + [event]
            self._models.put(_offer_key(event), event)
            return
        match event:
            case Observation():
                self._admit(self.front.vote(event))
            case Tick():
                self._admit(self.front.close_vote(event.arrival))
                self._observe_all(self.front.clock.tick(event.arrival))
                self._move_to(self.front.clock.now)
            case End():
                self._release_held()
                for sighting in self.sightings.all_open():
                    self._close(sighting)
            case Verdict():
                self._guard(event, lambda: self._rule(event, self.now))
            case Order():
                self._release_held()
                self._guard(event, lambda: self.on_command(event.command))
        self._fronts.put("", self.front)
        if not isinstance(event, Observation):  # One that is held back has its turn later.
            self.after_event(event)
        if isinstance(event, End):
            self.take_up_models(self.front.latest + 1)
            while self._timers:  # Nothing more will come for them to wait for.
                _, id, _, timer = heapq.heappop(self._timers)
                timer(id)

    def call_at(self, time: float, timer: Timer, id: str) -> None:
        heapq.heappush(self._timers, (time, id, timer.__name__, timer))

    def take_up_models(self, before: float) -> None:
        """Live, several may be due at once, and only the last is worth the work."""
        due = None
        while self._offered and self._offered[0].effective_at < before:
            model = self._offered.pop(0)
            self._models.delete(_offer_key(model))
            if model.space == self.front.space:
                due = model
        if due:
            self.model = due
            self._models.put("in use", due)
            self.on_model()

    def forget_space(self) -> None:
        """The next detections may come from another network. Links and labels stay."""
        for sighting in self.sightings.all_open():
            self._close(sighting)
        self.take_up_models(self.front.latest + 1)
        self.front.space = self.model = None
        self._models.delete("in use")
        self.sightings.drop_looks()

    def _release_held(self) -> None:
        self._admit(self.front.close_vote())
        self._observe_all(self.front.clock.flush())

    def _admit(self, observations: list[Observation]) -> None:
        for observation in observations:
            try:
                admitted = self.front.admit(observation, self.settings.max_cameras)
            except UnusableError as error:
                self.outputs.append(Rejected(observation.origin, error.reason, str(error)))
            else:
                self._observe_all(admitted)

    def _observe_all(self, admitted: Iterable[tuple[Observation, float]]) -> None:
        for observation, time in admitted:
            self._move_to(self.front.clock.now)
            self._observe(observation, time)
            for since, verdict in self.parking.woken_by(observation):
                self._guard(verdict, lambda: self._rule(verdict, since))  # noqa: B023
            self.after_event(observation)

    def _move_to(self, now: float) -> None:
        if now // SWEEP_S > self.now // SWEEP_S:
            for verdict in self.parking.overdue(now):
                detail = "a sighting that the label names has expired, or never came"
                self.outputs.append(Rejected(verdict.origin, "expired", detail))
        while self._timers and self._timers[0][0] < now:
            time, id, _, timer = heapq.heappop(self._timers)
            self._set_time(max(self.now, time))
            timer(id)
        self._set_time(now)

    def _set_time(self, now: float) -> None:
        self.now, self.front.latest = now, max(self.front.latest, now)
        self.take_up_models(self.front.latest)

    def _observe(self, observation: Observation, time: float) -> None:
        sighting = self.sightings.current(observation.camera, observation.sighting)
        vector = None if observation.vector is None else unpack_vector(observation.vector)
        earlier = self.sightings.look(sighting.id) if sighting and vector is not None else None
        if sighting is None:
            if vector is None or self.sightings.is_erased(observation.sighting):
                return
            sighting = self._begin(observation, time)
        elif vector is not None and (earlier is None or self._changed_hands(sighting, observation, vector, earlier)):
            previous, earlier = sighting, None
            sighting = self._begin(observation, time, previous)
            self._close(previous)
        elif not sighting.open:
            self.sightings.reopen(sighting)
            self.call_at(self.now + self.settings.track_gap, self._close_if_quiet, sighting.id)

        self.sightings.extend(sighting, observation, time, self.now)
        if vector is None:
            self.on_extent(sighting)
        else:
            self.on_crop(sighting, self.sightings.add_crop(sighting, observation.id, vector, earlier), vector, earlier)
        if observation.end:
            self._close(sighting)

    def _begin(self, observation: Observation, time: float, after: Sighting | None = None) -> Sighting:
        sighting = self.sightings.begin(observation, time, after)
        self.call_at(self.now + self.settings.track_gap, self._close_if_quiet, sighting.id)
        return sighting

    def _changed_hands(self, sighting: Sighting, observation: Observation, vector: Floats, earlier: Floats) -> bool:
        if self.model is None or observation.time <= sighting.last_seen:
            return False
        return changed_hands(self.model, sighting.camera, vector, earlier, lambda: self.sightings.neighbours(sighting))

    def _close_if_quiet(self, id: str) -> None:
        sighting = self.sightings.get(id)
        if sighting and sighting.open:
            due = sighting.heard + self.settings.track_gap
            if due <= self.now:
                self._close(sighting)
            else:
                self.call_at(due, self._close_if_quiet, id)

    def _close(self, sighting: Sighting) -> None:
        self.sightings.close(sighting)
        self.on_close(sighting)

    def _rule(self, verdict: Verdict, since: float) -> None:
        ids = []
        for target in (verdict.a, verdict.b):
            if not (id := self._identify(target)):
                self.parking.park(verdict, target, since)
                return
            ids.append(id)
        if self.labels.record(ids[0], ids[1], verdict):
            self.on_label(ids[0], ids[1], verdict)

    def _identify(self, target: Target) -> str | None:
        """None if the sighting may yet come."""
        if target.space:
            self.front.check_space(target.space)
            return target.sighting if self.front.space else None
        if sighting := self.sightings.find(target):
            return sighting.id
        if target.sighting and self.sightings.is_erased(target.sighting):
            raise UnusableError("expired", f"sighting {target.sighting} has been forgotten")
        if target.sighting and self.has_expired(target.sighting):
            raise UnusableError("expired", f"sighting {target.sighting} has expired")
        camera = self.front.clock.cameras.get(target.camera or "")
        if camera and target.time is not None and target.time + camera.offset < camera.heard - LATE_LABEL_S:
            raise UnusableError(
                "expired", f"{target.camera!r} has no track {target.track!r} at that time: it has expired, or never was"
            )
        return None

    def has_expired(self, id: str) -> bool:
        return False

    def _guard(self, event: Verdict | Order, action: Callable[[], None]) -> None:
        try:
            action()
        except UnusableError as error:
            self.outputs.append(Rejected(event.origin, error.reason, str(error)))


def _offer_key(model: Model) -> str:
    return f"offered {model.effective_at:020.3f}"
