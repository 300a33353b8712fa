"""Deciding who a sighting is: joining an identity, leaving one, and merging two."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import expit, logit

from reid.linking.evidence import WITNESSES, Evidence, Weight
from reid.linking.gallery import Gallery
from reid.linking.register import Register, Support
from reid.messages import Reason
from reid.site.labels import Labels

# In log odds.
LOYALTY = 0.5  # What another identity must offer beyond the present one, lest a sighting go back and forth.
RIVAL_MARGIN = 3.0
MERGE_FROM, MERGE_BIAS = -6.0, 0.3
# The weights of the identity's odds, the pair's, the likeness, and a constant. Likeness is partly taken back, since the
# likest of all are often strangers in the same clothes.
STATED = (0.65, 0.15, -0.95, 1.5)
# In probability.
REAL_CHANGE = 0.1
WEAK, SPLIT_AT = 0.95, 0.7  # A link below the first is tested again, and cut at this share of `min_probability`.
NEARLY_SURE = 0.9999  # Only an operator is sure.


class Doubt(NamedTuple):
    """A decision about a sighting that could have gone the other way."""

    partner: str
    log_odds: float
    stake: int  # How many sightings the answer could move.


class Linker:
    def __init__(
        self, gallery: Gallery, evidence: Evidence, register: Register, labels: Labels, min_probability: float
    ) -> None:
        self.gallery, self.evidence, self.register, self.labels = gallery, evidence, register, labels
        self.min_probability = min_probability

    def review(self, id: str, *, closing: bool = False, merging: bool = False) -> list[Doubt]:
        """Take a sighting out of its identity, and put it back where it fits best."""
        gallery, own = self.gallery, self.gallery.identity[id]
        candidates = self.evidence.candidates(id)
        options = self._options([id], candidates)
        doubts = [Doubt(weight.best, weight.log_odds, 1) for weight in list(options.values())[:1]]
        if not self._is_held([id]):
            identity, probability = self._choose(options, own)
            if identity is None and len(gallery.members[own]) > 1:
                self.move([id], self.register.new_identity(id), "split")
            elif identity is not None:
                self._join(id, identity, options[identity], probability, closing)
        if merging:
            pieces = gallery.pieces(id)
            if len(pieces) > 1 and not self._is_held(pieces):
                self._review_pass(pieces, [own, *candidates])
            self._test_weakest(gallery.identity[id])
            if len(gallery.members[gallery.identity[id]]) > len(pieces):
                doubts += self._merge_around(id, [other for other in options if options[other].log_odds > MERGE_FROM])
        return doubts

    def move(self, ids: Sequence[str], identity: str, reason: Reason, sureness: float = 0.0) -> None:
        """`sureness` is the probability of the move as a whole."""
        register = self.register
        sources = sorted({register[id].identity for id in ids} - {identity})
        for id in ids:
            register.move(id, identity, reason)
        whole = reason in ("merge", "operator")
        self.restate(identity, whole=whole, sureness=sureness)
        for source in sources:
            self.restate(source, whole=whole)

    def restate(self, identity: str, *, whole: bool = False, sureness: float = 0.0, also: Sequence[str] = ()) -> None:
        """Give a new `previous` to each member that lacks a valid one, and let go of any that nothing supports."""
        register = self.register
        members = list(self.gallery.members.get(identity, ()))
        first = register[members[0]].support if members else None
        if whole or not first or register.identity(first.previous) != identity:
            members = register.members(identity)
        for place, id in enumerate(members):
            support = register[id].support
            valid = register.identity(support.previous) in (identity, None) if support else not place
            if valid and id not in also:
                continue
            earlier = [other for other in members[:place] if register.identity(other) == identity]
            new = self._support(id, earlier, sureness) if earlier else None
            if new and new.probability < self.min_probability:
                if not (id in self.gallery and self._split(self._cut_at(id)[0])):
                    self.move([id], register.new_identity(id), "split")
                return
            if new != support:
                register.touch(id, "operator" if id in also else None).support = new

    def may_join(self, ids: Sequence[str], identity: str) -> bool:
        apart = any(self.register.identity(other) == identity for other in self.labels.apart_from(ids))
        others = [other for other in self.gallery.members.get(identity, ()) if other not in ids]
        return not apart and not self.gallery.any_together(self.present(ids), others)

    def present(self, ids: Sequence[str]) -> list[str]:
        """Those that can be compared."""
        return [id for id in ids if id in self.gallery] if self.gallery.lens else []

    def _is_held(self, ids: list[str]) -> bool:
        """By labels, or by sightings that have left the gallery and can no longer be compared with them."""
        alone = len(self.gallery.members[self.gallery.identity[ids[0]]]) == len(ids)
        return any(len(self.labels.group(id)) > 1 for id in ids) or bool(alone and self.register[ids[0]].support)

    def _review_pass(self, pieces: list[str], candidates: list[str]) -> None:
        """A broken track's pieces hold each other in place, so they are taken out and put back together."""
        own = self.gallery.identity[pieces[0]]
        identity, probability = self._choose(self._options(pieces, candidates), own)
        if identity is None and len(self.gallery.members[own]) > len(pieces):
            self.move(pieces, self.register.new_identity(pieces[0]), "split")
        elif identity and identity != own and self.may_join(pieces, identity):
            self.move(pieces, identity, "match", probability)

    def _options(self, ids: list[str], candidates: list[str]) -> dict[str, Weight]:
        """The identities that some sightings of one identity could belong to, best first."""
        members = self.gallery.members
        barred = {self.register.identity(other) for other in self.labels.apart_from(ids)}
        groups = {
            identity: others
            for identity in dict.fromkeys([self.gallery.identity[ids[0]], *candidates])
            if identity not in barred and (others := [id for id in members.get(identity, ()) if id not in ids])
        }
        weights = zip(groups, self.evidence.weigh(ids, list(groups.values())), strict=True)
        return dict(sorted((each for each in weights if each[1].log_odds > -math.inf), key=lambda e: -e[1].log_odds))

    def _choose(self, options: dict[str, Weight], own: str) -> tuple[str | None, float]:
        if not options:
            return None, 0.0
        best = max(options, key=lambda identity: options[identity].log_odds + LOYALTY * (identity == own))
        log_odds = options[best].log_odds
        if expit(log_odds) < self.min_probability:
            return None, 0.0
        rivals = [other for other in options if other != best and options[other].log_odds > log_odds - RIVAL_MARGIN]
        members = self.gallery.members
        # A rival that may well be the same person as the best takes nothing from it.
        kinships = self.evidence.weigh(members[best], [members[rival] for rival in rivals])
        against = math.exp(-log_odds) + sum(
            math.exp(options[rival].log_odds - log_odds) * expit(-kinship.log_odds - RIVAL_MARGIN)
            for rival, kinship in zip(rivals, kinships, strict=True)
        )
        probability = _rounded(1 / (1 + against))
        return (best, probability) if probability >= self.min_probability else (None, 0.0)

    def _join(self, id: str, identity: str, weight: Weight, probability: float, closing: bool) -> None:
        register, old = self.register, self.register[id].support
        is_first = self.gallery.order(weight.best) > self.gallery.order(id)
        if identity != self.gallery.identity[id]:
            register.touch(id).support = None if is_first else self._stated(weight, probability)
            self.move([id], identity, "match", probability)
        elif old and not is_first:
            branch, trunk = self._cut_at(id)
            if len(branch) > 1:  # Those who followed it into the identity cannot vouch for it.
                probability = self._probability(branch, trunk)
            support = self._stated(weight, probability)
            if probability < self.min_probability:
                self._split(branch)
            elif closing or _really_differ(support.probability, old.probability):
                register.touch(id).support = support

    def _stated(self, weight: Weight, probability: float) -> Support:
        """A link names one sighting, and an identity may hold a stranger, so the pair's own odds have a say too."""
        if probability >= self.min_probability and weight.depth:
            signs = logit(probability), weight.pair_log_odds, min(weight.likeness, 3.0), 1.0
            log_odds = sum(sign * share for sign, share in zip(signs, STATED, strict=True))
            probability = max(_rounded(expit(log_odds)), self.min_probability)
        return Support(weight.best, probability, weight.distance)

    def _cut_at(self, id: str) -> tuple[list[str], list[str]]:
        """The sighting and those whose links lead to it, and the rest of its identity."""
        branch, trunk = [id], list[str]()
        for other in self.gallery.members[self.gallery.identity[id]]:
            if other != id:
                support = self.register[other].support
                (branch if support and support.previous in branch else trunk).append(other)
        return branch, trunk

    def _probability(self, ours: list[str], theirs: list[str]) -> float:
        return _rounded(expit(self.evidence.weigh(ours, [theirs])[0].log_odds + MERGE_BIAS * (len(ours) > 1)))

    def _split(self, branch: list[str]) -> bool:
        """Unless a label ties it to the rest."""
        free = all(set(self.labels.group(id)) <= set(branch) for id in branch)
        if free:
            self.move(branch, self.register.new_identity(branch[0]), "split")
        return free

    def _test_weakest(self, identity: str) -> None:
        """Two people who were merged on little evidence come apart as more gathers."""
        members = self.gallery.members[identity][-WITNESSES:]
        supports = [(support.probability, id) for id in members if (support := self.register[id].support)]
        if len(supports) > 2 and min(supports)[0] < WEAK:
            branch, trunk = self._cut_at(min(supports)[1])
            if trunk and self._probability(branch, trunk) < self.min_probability * SPLIT_AT:
                self._split(branch)

    def _merge_around(self, id: str, identities: list[str]) -> list[Doubt]:
        members = self.gallery.members
        while True:
            own = self.gallery.identity[id]
            identities = [other for other in identities if other != own and other in members]
            if len(members[own]) < 2 or not identities:
                return []
            ours = [*(other for other in members[own] if other != id), id]
            weights = self.evidence.weigh(ours, [members[other] for other in identities])
            weight, other = max(zip(weights, identities, strict=True))
            identities.remove(other)
            probability = _rounded(expit(weight.log_odds + MERGE_BIAS))
            if probability < self.min_probability:
                return [Doubt(weight.best, weight.log_odds, min(len(ours), len(members[other])))]
            small, large = sorted((own, other), key=lambda identity: (len(members[identity]), identity))
            if self.may_join(moving := self.register.members(small), large):
                self.move(moving, large, "merge", probability)

    def _support(self, id: str, earlier: list[str], sureness: float) -> Support:
        group = self.labels.group(id)
        vouched = [other for other in earlier if other in group]
        known = self.present(vouched or earlier)
        if known and id in self.gallery:
            weight = self.evidence.weigh([id], [known])[0]
            branch, trunk = self._cut_at(id)
            probability = self._probability(branch, trunk) if len(branch) > 1 else _rounded(expit(weight.log_odds))
            support = self._stated(weight, max(probability, sureness))
        else:
            old = self.register[id].support
            stated = min(old.probability, NEARLY_SURE) if old else self.min_probability
            support = Support((vouched or earlier)[-1], sureness or stated, None)
        if len(group) > 1:  # It cannot be let go alone.
            support.probability = 1.0 if vouched else max(support.probability, self.min_probability)
        return support


def _really_differ(a: float, b: float) -> bool:
    """By a tenth or, near certainty, by a good multiple of the chance of being wrong."""
    return abs(a - b) >= REAL_CHANGE or (abs(a - b) >= REAL_CHANGE / 20 and abs(logit(a) - logit(b)) >= 1)


def _rounded(probability: float) -> float:
    return min(round(float(probability), 4), NEARLY_SURE)
