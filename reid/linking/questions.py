"""Which pairs are worth an operator's time, and what the answers say about our probabilities."""

import math

import numpy as np
from scipy.special import expit

from reid.linking.evidence import WITNESSES
from reid.linking.linker import Doubt, Linker
from reid.messages import Question
from reid.settings import Settings
from reid.site.labels import pair_key
from reid.store import Store
from reid.times import write_time

LEAST_DOUBT = 0.05
KEPT_ANSWERS = 500
# The probabilities that the site learned by itself count as much as this many answers.
SELF_TRUST = 40
# While the distance has had few pairs, a match that looks unlike one is worth asking about for what it teaches.
ENOUGH_PAIRS, LESSON_WORTH, EASY_MARGIN = 1000, 1.3, 0.5


class Questions:
    def __init__(self, site: str, settings: Settings, store: Store, name: str, linker: Linker) -> None:
        self._site, self._linker = site, linker
        self._asked = store.table(f"{name}/asked", float, settings.keep_sightings)
        self._table = store.table(f"{name}/answers", dict[str, tuple[float, bool]], settings.keep_links, renew=True)
        self._answers = self._table.get("") or {}
        self._recalibrate()

    def ask(self, id: str, doubts: list[Doubt], now: float) -> list[Question]:
        """After a sighting's last review. Worth is the number of sightings that an answer is expected to move."""
        found = []
        for partner, log_odds, stake in doubts:
            probability = float(expit(log_odds))
            doubt = min(probability, 1 - probability)
            if doubt >= LEAST_DOUBT and self._is_open(id, partner):
                self._asked.put(pair_key(id, partner), log_odds - self._linker.evidence.offset)
                found.append((partner, probability, doubt * stake))
        if (lesson := self._lesson(id)) and self._is_open(id, lesson[0]):
            found.append(lesson)
        mention = self._linker.register.mention
        return [
            Question(self._site, mention(id), mention(partner), round(probability, 4), round(worth, 4), write_time(now))
            for partner, probability, worth in found
        ]

    def answer(self, a: str, b: str, same: bool | None) -> None:
        """Only answers to our doubts count: lessons, and pairs that operators pick out, are no fair sample."""
        key = pair_key(a, b)
        log_odds = self._asked.get(key)
        if self._answers.pop(key, None) or log_odds is not None:
            if log_odds is not None and same is not None:
                self._answers[key] = log_odds, same
            self._answers = dict(list(self._answers.items())[-KEPT_ANSWERS:])
            self._table.put("", self._answers)
            self._recalibrate()

    def _is_open(self, a: str, b: str) -> bool:
        labels = self._linker.labels
        return b not in labels.group(a) and b not in labels.apart_from([a]) and self._asked.get(pair_key(a, b)) is None

    def _lesson(self, id: str) -> tuple[str, float, float] | None:
        """The least alike of those that its link has joined the sighting to, its probability and its worth."""
        gallery, register, model = self._linker.gallery, self._linker.register, self._linker.evidence.model
        need = 1 - (model.taught_pairs + model.labelled_pairs) / ENOUGH_PAIRS
        if need <= 0 or not (support := register[id].support):
            return None
        members = gallery.members[gallery.identity[id]]
        earlier = members[: members.index(id)][-WITNESSES:]
        if len(earlier) < 2:
            return None
        rows, others = gallery.rows_of([id]), gallery.rows_of(earlier)
        likeness = gallery.likeness(rows, others, gallery.distances(rows, others), gallery.passages(rows, others))[0]
        hardness = model.calibration.usual_match + EASY_MARGIN - likeness
        place = int(hardness.argmax())
        between = [link.probability for other in earlier[place + 1 :] if (link := register[other].support)]
        probability = support.probability * math.prod(between)
        worth = LESSON_WORTH * need * probability * float(hardness[place])
        return (earlier[place], probability, worth) if worth > 0 else None

    def _recalibrate(self) -> None:
        """The likeliest shift of the log odds, by Newton's method."""
        log_odds, same = np.array(list(self._answers.values()), float).reshape(-1, 2).T
        offset, precision = 0.0, SELF_TRUST / 4
        for _ in range(20):
            stated = expit(log_odds + offset)
            offset += ((same - stated).sum() - precision * offset) / (len(same) / 4 + precision)
        self._linker.evidence.offset = float(offset)
