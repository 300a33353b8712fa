"""Which pairs are worth an operator's time, and what the answers say about our probabilities."""

import numpy as np
from scipy.special import expit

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


class Questions:
    def __init__(self, site: str, settings: Settings, store: Store, name: str, linker: Linker) -> None:
        self._site, self._linker = site, linker
        self._asked = store.table(f"{name}/asked", float, settings.keep_sightings)
        self._table = store.table(f"{name}/answers", dict[str, tuple[float, bool]], settings.keep_links, renew=True)
        self._answers = self._table.get("") or {}
        self._recalibrate()

    def ask(self, doubts: list[Doubt], now: float) -> list[Question]:
        """A question's worth is the number of sightings that its answer is expected to move."""
        register, labels, questions = self._linker.register, self._linker.labels, []
        for a, b, log_odds, stake in doubts:
            key, probability = pair_key(a, b), float(expit(log_odds))
            doubt = min(probability, 1 - probability)
            settled = b in labels.group(a) or b in labels.apart_from([a])
            if doubt >= LEAST_DOUBT and not settled and self._asked.get(key) is None:
                self._asked.put(key, log_odds - self._linker.evidence.offset)
                pair = register.mention(a), register.mention(b)
                figures = round(probability, 4), round(doubt * stake, 4)
                questions.append(Question(self._site, *pair, *figures, write_time(now)))
        return questions

    def answer(self, a: str, b: str, same: bool | None) -> None:
        """Only answers to our own questions count: pairs that operators pick out are no fair sample."""
        key = pair_key(a, b)
        log_odds = self._asked.get(key)
        if self._answers.pop(key, None) or log_odds is not None:
            if log_odds is not None and same is not None:
                self._answers[key] = log_odds, same
            self._answers = dict(list(self._answers.items())[-KEPT_ANSWERS:])
            self._table.put("", self._answers)
            self._recalibrate()

    def _recalibrate(self) -> None:
        """The likeliest shift of the log odds, by Newton's method."""
        log_odds, same = np.array(list(self._answers.values()), float).reshape(-1, 2).T
        offset, precision = 0.0, SELF_TRUST / 4
        for _ in range(20):
            stated = expit(log_odds + offset)
            offset += ((same - stated).sum() - precision * offset) / (len(same) / 4 + precision)
        self._linker.evidence.offset = float(offset)
