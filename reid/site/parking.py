"""Labels that came before their sightings."""

from reid.errors import UnusableError
from reid.events import Observation, Target, Verdict
from reid.settings import Settings
from reid.store import Store

PARK_S = 3600.0
MAX_PARKED = 10_000


class Parking:
    def __init__(self, settings: Settings, store: Store, name: str) -> None:
        self._table = store.table(f"{name}/parked", list[tuple[float, Verdict]], settings.keep_sightings, renew=True)
        self._waiting = dict(self._table.items())  # By what they wait for.
        self.count = sum(map(len, self._waiting.values()))

    def park(self, verdict: Verdict, missing: Target, since: float) -> None:
        if self.count >= MAX_PARKED:
            raise UnusableError("label", f"{MAX_PARKED} labels are waiting for their sightings already")
        key = missing.sighting or _key(missing.camera, missing.track)
        self._table.put(key, self._waiting.setdefault(key, []))
        self._waiting[key].append((since, verdict))
        self.count += 1

    def woken_by(self, observation: Observation) -> list[tuple[float, Verdict]]:
        if not self._waiting:
            return []
        return self._take(observation.id) + self._take(_key(observation.camera, observation.track))

    def overdue(self, now: float) -> list[Verdict]:
        keys = [key for key, waiting in self._waiting.items() if 0 < waiting[-1][0] < now - PARK_S]
        return [verdict for key in sorted(keys) for _, verdict in self._take(key)]

    def _take(self, key: str) -> list[tuple[float, Verdict]]:
        taken = self._waiting.pop(key, [])
        if taken:
            self._table.delete(key)
            self.count -= len(taken)
        return taken


def _key(camera: str | None, track: str | None) -> str:
    return f"{camera!r} {track!r}"
