"""Same or different: thresholds, accuracy and the ROC curve."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_curve

from reid.arrays import Flags, Floats
from reid.errors import ReidError

FALSE_RATES = np.linspace(0, 1, 1001)


class Verification(NamedTuple):
    """In per cent."""

    accuracies: Floats  # For each fold.
    roc: Floats  # The folds' mean true positive rate at each of `FALSE_RATES`.

    def figures(self) -> dict[str, float]:
        return {
            "accuracy": float(self.accuracies.mean()),
            "standard_error": float(self.accuracies.std(ddof=1) / np.sqrt(len(self.accuracies))),
            "auc": float(np.trapezoid(self.roc, FALSE_RATES)),
            "tpr_at_1pc_fpr": float(np.interp(0.01, FALSE_RATES, self.roc)),
        }


def best_threshold(distances: Floats, same: Flags) -> float:
    """The distance up to which calling pairs the same gives the least `balanced_error`."""
    false, true, scores = _roc(distances, same)
    best = int(np.argmax((true - false)[1:])) + 1
    return -float(scores[best : best + 2].mean())  # Halfway to the next pair.


def balanced_error(distances: Floats, same: Flags, threshold: float) -> float:
    """The mean of the error rates on positive and on negative pairs, in per cent."""
    return 50 * float(np.mean(distances[same] > threshold) + np.mean(distances[~same] <= threshold))


def true_rates(distances: Floats, same: Flags) -> Floats:
    """The best true positive rate within each of `FALSE_RATES`, in per cent."""
    false, true, _ = _roc(distances, same)
    return 100 * true[np.searchsorted(false, FALSE_RATES + 1e-12) - 1]


def _roc(distances: Floats, same: Flags) -> tuple[Floats, Floats, Floats]:
    if same.all() or not same.any():
        raise ReidError("scoring needs both positive and negative pairs")
    false, true, scores = roc_curve(same, -distances.astype(np.float64), drop_intermediate=False)
    return false, true, scores
