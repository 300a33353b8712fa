"""The labels that stand at a site, and what follows from them."""

from collections.abc import Iterable

from msgspec import Struct

from reid.errors import UnusableError
from reid.events import Verdict
from reid.settings import Settings
from reid.store import Store


class Ruling(Struct):
    same: bool | None
    time: float | None


class Labels:
    def __init__(self, settings: Settings, store: Store, name: str) -> None:
        self._rulings = store.table(f"{name}/labels", dict[str, Ruling], settings.keep_links, renew=True)
        self._labelled = {id for id, _ in self._rulings.items()}

    def __bool__(self) -> bool:
        return bool(self._labelled)

    def record(self, a: str, b: str, verdict: Verdict) -> bool:
        """Whether the label changes anything. One that contradicts the others is refused."""
        if a == b:
            raise UnusableError("label", "both sides of the label are the same sighting")
        earlier = self._about(a).get(b)
        if earlier and earlier.time and verdict.time and verdict.time < earlier.time:
            return False
        changed = verdict.same != (earlier.same if earlier else None)
        if changed and verdict.same is not None:
            self._check(a, b, verdict.same)
        for one, other in ((a, b), (b, a)):
            self._rulings.put(one, self._about(one) | {other: Ruling(verdict.same, verdict.time)})
            self._labelled.add(one)
        return changed

    def group(self, id: str, without: tuple[str, str] | None = None) -> list[str]:
        """The sightings that labels join to this one, itself first."""
        group, found = [id], {id}
        for one in group:
            for other, ruling in self._about(one).items():
                if ruling.same and other not in found and not (without and {one, other} == set(without)):
                    group.append(other)
                    found.add(other)
        return group

    def apart_from(self, ids: Iterable[str]) -> set[str]:
        """The sightings that a label says are somebody else than one of these."""
        return {other for id in ids for other, ruling in self._about(id).items() if ruling.same is False}

    def erase(self, id: str) -> list[str]:
        """Gives the sightings that it was paired with."""
        others = list(self._about(id))
        for other in others:
            self._rulings.put(other, {key: ruling for key, ruling in self._about(other).items() if key != id})
        if others:
            self._rulings.delete(id)
        self._labelled.discard(id)
        return others

    def _about(self, id: str) -> dict[str, Ruling]:
        return self._rulings.get(id) or {} if id in self._labelled else {}

    def _check(self, a: str, b: str, same: bool) -> None:
        ours = self.group(a, without=(a, b))
        if same:
            theirs = set(self.group(b))
            others = {(one, other) for one in ours for other in self.apart_from([one]) & theirs} - {(a, b)}
            if others:
                one, other = min(others)
                raise UnusableError(
                    "contradiction", f"{a} and {b} cannot be the same: a label says that {one} and {other} differ"
                )
        elif b in ours:
            raise UnusableError("contradiction", f"{a} and {b} cannot differ: other labels join them; withdraw one")


def pair_key(a: str, b: str) -> str:
    return " ".join(sorted((a, b)))
