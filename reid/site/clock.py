"""Stream time: one clock for a site, estimated from its cameras' clocks as their messages arrive."""

import math
from collections.abc import Iterator

from msgspec import Struct

from reid.events import Observation

JITTER_S = 2.0
# A leap of this much is either a quiet spell or a wild clock. Only another camera can say which.
LEAP_S = 60.0
# A camera is slow, not just delayed, once it has trailed for this long and this many messages.
TRAIL_S, TRAIL_MESSAGES = 10.0, 5
QUIET_S = 1.0
MAX_HELD = 1000


class CameraClock(Struct, array_like=True, gc=False):
    offset: float  # Added to the camera's time, it gives the site's.
    heard: float = 0.0
    trailing_since: float = 0.0
    trailing_count: int = 0
    least_lag: float = math.inf


class SiteClock(Struct):
    now: float = 0.0  # `observed`, plus however long a live stream has been quiet.
    observed: float = 0.0
    moved_at: float = 0.0  # The arrival of the message that last moved `observed`.
    vouched: float = 0.0  # Where a camera with the usual offset last left `observed`, and that message's arrival.
    vouched_at: float = 0.0
    usual_offset: float = 0.0
    cameras: dict[str, CameraClock] = {}
    held: list[Observation] = []

    def admit(self, observation: Observation) -> Iterator[tuple[Observation, float]]:
        """Observations in their order, each with its stream time. The clock moves as they are taken."""
        self.held.append(observation)
        if len(self.held) == 1 or observation.camera != self.held[0].camera or len(self.held) > MAX_HELD:
            yield from self._release(patient=len(self.held) <= MAX_HELD)

    def tick(self, arrival: float) -> Iterator[tuple[Observation, float]]:
        if self.held and arrival - self.held[0].arrival >= QUIET_S:
            yield from self.flush()
        if self.cameras and self.moved_at and not self.held and arrival - self.moved_at >= QUIET_S:
            self.now = self.observed + arrival - self.moved_at

    def flush(self) -> Iterator[tuple[Observation, float]]:
        return self._release(patient=False)

    def _release(self, patient: bool) -> Iterator[tuple[Observation, float]]:
        while self.held:
            head = self.held[0]
            time = self._corrected(head)
            waited = self._since(self.moved_at, head)
            if not self.cameras or time > self.observed + waited + LEAP_S:
                witness = self._witness(head)
                if witness is None and patient:
                    return
                contradicted = waited >= QUIET_S if witness is None else witness < time - LEAP_S / 2
                if not self.cameras:
                    self.observed = self.vouched = witness if witness and contradicted else time
                    waited = 0.0
                    for other in self.held:  # Lest the first camera be a majority of one.
                        self._camera(other)
                if contradicted:
                    self._set_offset(head, self.observed + waited)
                else:
                    self.vouched = time
            elif time < self.observed - 5 * LEAP_S:
                self._set_offset(head, self.observed)
            yield self.held.pop(0), self._advance(head)

    def _witness(self, head: Observation) -> float | None:
        """The time by the next camera that is not itself far behind."""
        times = (self._corrected(other) for other in self.held if other.camera != head.camera)
        return next((time for time in times if time >= self.observed - 5 * LEAP_S), None)

    def _advance(self, observation: Observation) -> float:
        camera = self._camera(observation)
        trusted = abs(camera.offset - self.usual_offset) <= 5 * LEAP_S
        # A camera that empties a long buffer looks like a slow clock that races. It must not drag the site along.
        limit = self.vouched + self._since(self.vouched_at, observation) + LEAP_S
        if not trusted and self._corrected(observation) > limit:
            self._set_offset(observation, limit)
        self._follow_lag(camera, self.now - self._corrected(observation))

        time = self._corrected(observation)
        if time >= self.observed:
            self.now = self.observed = time
            self.moved_at = observation.arrival
            if trusted:
                self.vouched, self.vouched_at = time, observation.arrival
        camera.heard = self.now
        return min(time, self.now)

    def _follow_lag(self, camera: CameraClock, lag: float) -> None:
        if lag <= JITTER_S or self.now - lag >= self.observed:
            camera.trailing_count = 0
            return
        if not camera.trailing_count:
            camera.trailing_since, camera.least_lag = self.now, lag
        camera.trailing_count += 1
        camera.least_lag = min(camera.least_lag, lag)
        if camera.trailing_count >= TRAIL_MESSAGES and self.now - camera.trailing_since >= TRAIL_S:
            camera.offset += camera.least_lag
            camera.trailing_count = 0
            self._side_with_majority()

    def _set_offset(self, observation: Observation, time: float) -> None:
        offset = time - observation.time
        self._camera(observation).offset = self.usual_offset if abs(offset - self.usual_offset) < LEAP_S / 2 else offset
        self._side_with_majority()

    def _side_with_majority(self) -> None:
        """Keep to the median camera's clock, unless that would mean going far back."""
        offsets = sorted(camera.offset for camera in self.cameras.values())
        self.usual_offset = min(offsets[(len(offsets) - 1) // 2], offsets[len(offsets) // 2], key=abs)
        if shift := self.usual_offset if self.usual_offset <= 5 * LEAP_S else 0.0:
            for camera in self.cameras.values():
                camera.offset -= shift
                camera.trailing_count = 0
            self.now -= shift
            self.observed -= shift
            self.vouched -= shift
            self.usual_offset = 0.0

    def _camera(self, observation: Observation) -> CameraClock:
        return self.cameras.get(observation.camera) or self.cameras.setdefault(
            observation.camera, CameraClock(self.usual_offset)
        )

    def _corrected(self, observation: Observation) -> float:
        camera = self.cameras.get(observation.camera)
        return observation.time + (camera.offset if camera else self.usual_offset)

    @staticmethod
    def _since(arrival: float, observation: Observation) -> float:
        return max(observation.arrival - arrival, 0.0) if arrival else 0.0
