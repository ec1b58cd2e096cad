"""Metrics of calibrated confidence, and of telling unknown classes from known ones."""

import numpy as np
from numpy.typing import NDArray

from benchkit import Outcome
from benchkit.metrics.classification import AUC

_BINS = 15


class LogLoss:
    """Mean negative logarithm of the right class's calibrated probability, in nats."""

    name = "log_loss"
    higher_is_better = False
    needs_confidence = True

    def score(self, outcome: Outcome) -> float:
        if outcome.probabilities is None:
            return np.nan
        true = np.searchsorted(outcome.classes, outcome.y)
        return float(-np.log(outcome.probabilities[np.arange(len(true)), true]).mean())


class ECE:
    """Expected calibration error: the gap between confidence and accuracy, in 15 equal bins of confidence."""

    name = "ece"
    higher_is_better = False
    percent = True
    needs_confidence = True

    def score(self, outcome: Outcome) -> float:
        if outcome.probabilities is None:
            return np.nan
        predicted = np.searchsorted(outcome.classes, outcome.predicted)
        confidence = outcome.probabilities[np.arange(len(predicted)), predicted]
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
        return float(
            np.abs(np.bincount(bins, confidence - (outcome.y == outcome.predicted))).sum() / len(bins)
        )


class UnknownAUC(AUC):
    """Area under the ROC curve of rejecting the rows of classes that were never learnt."""

    name, aliases = "unknown_auc", ()
    needs_scores = False
    needs_confidence = needs_unknown = True

    def _list_problems(self, outcome: Outcome) -> list[tuple[NDArray, NDArray]]:
        assert outcome.novelty is not None
        return [(~np.isin(outcome.y, outcome.classes), outcome.novelty)]
