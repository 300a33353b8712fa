"""Making the identities obey a label, and putting them back when it is withdrawn."""

from collections import defaultdict

from reid.linking.linker import NEARLY_SURE, Linker
from reid.settings import Settings
from reid.site.labels import pair_key
from reid.store import Store

CLEARLY = 5.0  # In log odds.


class Corrections:
    def __init__(self, settings: Settings, store: Store, name: str, linker: Linker) -> None:
        self._linker, self._register, self._labels = linker, linker.register, linker.labels
        # For each label, the sightings that it moved and the identities that they had.
        self._moves = store.table(f"{name}/moves", dict[str, str], settings.keep_sightings, renew=True)

    def apply(self, a: str, b: str, same: bool | None) -> None:
        register, key = self._register, pair_key(a, b)
        self._undo(self._moves.get(key) or {})
        identities = sorted({register[a].identity, register[b].identity})
        before = {id: identity for identity in identities for id in register.members(identity)}
        if same and register.identity(a) != register.identity(b):
            self._unite(a, b)
        elif same is False and register.identity(a) == register.identity(b):
            self._part(a, b)
        for identity in sorted({register[a].identity, register[b].identity}):
            stated = [id for id in (a, b) if same or ((support := register[id].support) and support.probability == 1)]
            self._linker.restate(identity, whole=True, also=stated, sureness=self._sureness(a, b) if same else 0.0)
        self._moves.put(key, {id: identity for id, identity in before.items() if register.identity(id) != identity})

    def erase(self, a: str, b: str) -> None:
        self._moves.delete(pair_key(a, b))

    def _unite(self, a: str, b: str) -> None:
        """Merge the two identities, unless it is likelier that one of the pair was in the wrong one."""
        register = self._register
        (ours, a), (theirs, b) = sorted(((register.members(register[id].identity), id) for id in (a, b)), key=_size)
        group = self._labels.group(a)
        our_group, their_group = [id for id in ours if id in group], [id for id in theirs if id in group]
        plans = [
            (self._log_odds(ours, theirs), ours, b),
            (self._log_odds(our_group, theirs) - self._attachment(our_group, ours), our_group, b),
            (self._log_odds(their_group, ours) - self._attachment(their_group, theirs), their_group, a),
        ]
        sureness = self._sureness(a, b)
        for _, ids, host in sorted(plans, key=lambda plan: -plan[0]):
            if self._linker.may_join(ids, register[host].identity):
                self._linker.move(ids, register[host].identity, "operator", sureness)
                return
        # Each identity holds somebody whom the pair cannot be, so the pair makes one of its own.
        self._linker.move(our_group + their_group, register.new_identity(a), "operator", sureness)

    def _part(self, a: str, b: str) -> None:
        """Each other sighting goes with the side that it was linked to, unless it is clearly more like the other."""
        register = self._register
        members = register.members(register[a].identity)
        seeds = [self._labels.group(a), self._labels.group(b)]
        sides = {id: side for side, seed in enumerate(seeds) for id in seed}
        for id in members:
            if id not in sides:
                group, support = self._labels.group(id), register[id].support
                likings = [self._log_odds(group, seed) for seed in seeds]
                if all(likings) and abs(likings[0] - likings[1]) > CLEARLY:
                    side = int(likings[1] > likings[0])
                else:
                    side = sides.get(support.previous, 0) if support else int(register[b].start < register[a].start)
                sides |= dict.fromkeys(group, side)
        parts = [[id for id in members if sides[id] == side] for side in (0, 1)]
        leaving = min(parts, key=lambda part: (len(part), part[0] == members[0]))
        self._linker.move(leaving, register.new_identity(leaving[0]), "operator")

    def _undo(self, moves: dict[str, str]) -> None:
        returning = defaultdict(list)
        for id, identity in moves.items():
            if self._register.get(id) and all(moves.get(other) == identity for other in self._labels.group(id)):
                returning[identity].append(id)
        for identity, ids in returning.items():
            if self._linker.may_join(ids, identity):
                self._linker.move(ids, identity, "operator", self._linker.min_probability)
            else:
                self._bequeath(ids, identity)

    def _bequeath(self, ids: list[str], identity: str) -> None:
        """Another label still keeps them out, so it is that one's withdrawal that must bring them back."""
        for id in ids:
            for other in sorted(self._labels.apart_from([id])):
                if self._register.identity(other) == identity:
                    key = pair_key(id, other)
                    self._moves.put(key, (self._moves.get(key) or {}) | dict.fromkeys(ids, identity))
                    return

    def _log_odds(self, ours: list[str], theirs: list[str]) -> float:
        """Even, if either side has left the gallery."""
        ours, theirs = self._linker.present(ours), self._linker.present(theirs)
        return max(self._linker.evidence.weigh(ours, [theirs])[0].log_odds, -100.0) if ours and theirs else 0.0

    def _attachment(self, ids: list[str], members: list[str]) -> float:
        return max(self._log_odds(ids, [id for id in members if id not in ids]), 0.0)

    def _sureness(self, a: str, b: str) -> float:
        """A label joins two identities as surely as each of the pair belongs to its own."""
        supports = (self._register[id].support for id in (a, b))
        return min([NEARLY_SURE, *(support.probability for support in supports if support)])


def _size(side: tuple[list[str], str]) -> int:
    return len(side[0])
