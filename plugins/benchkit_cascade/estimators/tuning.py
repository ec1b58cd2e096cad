"""Cross-validation of phi and of the threshold: one procedure, for every method and both solvers."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_cascade.solvers.problem import TrainingSet, score_rows

UNTUNED_SHARE = 1 / 16  # where there are too few rows for folds, and 0 is not allowed
HALVINGS = 8  # how far the grid goes below the phi that lets a typical feature in
PATIENCE = 2  # the search ends after this many halvings in a row that are clearly behind the best

# Given training rows, returns what fits them for one share of the anchor: (coef, intercept).
Trainer = Callable[[TrainingSet], Callable[[float], tuple[Array, Array]]]


class Grid(NamedTuple):
    values: Sequence[float]  # in the order of trial
    required: int  # the search does not end before this many


class Score(NamedTuple):
    """The out-of-fold score of one candidate."""

    accuracy: float
    soft_accuracy: float  # breaks ties
    hits: Array  # (rows,) 1 for a row that is right, else 0
    threshold: float  # from these scores, if that was asked for


class CrossValidation:
    """Scores shares of the anchor on the same folds, with the threshold set as it will be in the end."""

    def __init__(self, train: TrainingSet, fold: Array, trainer: Trainer, threshold: str) -> None:
        training = [train.subset(np.flatnonzero(fold != f)) for f in range(fold.max() + 1)]
        held = [np.flatnonzero(fold == f) for f in range(len(training))]
        self._folds = [
            (trainer(seen), seen, train.subset(out)) for seen, out in zip(training, held, strict=True)
        ]
        rows = np.concatenate(held)
        self._labels, self._weights = train.labels[rows], train.shares[rows] / train.shares[rows].sum()
        self._threshold = threshold
        self.scores: dict[float, Score] = {}

    def evaluate(self, share: float) -> Score:
        parts = []
        for fit, seen, unseen in self._folds:
            model = fit(share)
            cut = fit_threshold(seen, *model) if self._threshold == "training" else 0.0
            parts.append(score_rows(unseen.X, unseen.task, *model) - cut)
        scores, signs, weights = np.concatenate(parts, dtype=np.float64), 2 * self._labels - 1, self._weights
        cut = _search_threshold(scores, signs, weights) if self._threshold == "folds" else 0.0
        margins = _class_margins(scores, self._labels) if scores.ndim == 2 else signs * (scores - cut)
        hits = (margins > 0).astype(np.int8)
        soft = float(_soft_accuracy(margins, weights, _bandwidth(scores)))
        self.scores[share] = Score(round(float(weights @ hits), 9), soft, hits, cut)
        return self.scores[share]

    def find_best(self, shares: Sequence[float]) -> float:
        return max(shares, key=lambda share: self.scores[share][:2])

    def leads(self, share: float, other: float) -> bool:
        """Tell whether a share's accuracy is higher by more than the standard error of the difference."""
        gains = self.scores[share].hits - self.scores[other].hits
        mean = self._weights @ gains
        return bool(mean > np.linalg.norm(self._weights * (gains - mean)))


def choose_share(validation: CrossValidation, gradient: Array, allow_zero: bool) -> tuple[float, list[float]]:
    """Return the best share of the anchor, and the candidates that it was chosen from."""
    share = search_share(validation, make_share_grid(gradient))
    if allow_zero:
        # Halving never gets there: where the rows can be separated, the least penalty still picks a sparse
        # perfect fit, and no penalty picks a dense one. As the best of many, the share must lead clearly.
        validation.evaluate(0.0)
        if not validation.leads(share, 0.0):
            return 0.0, [0.0, share]  # a choice between two, which has no edge to warn of
    return share, sorted(validation.scores)


def search_share(validation: CrossValidation, grid: Grid) -> float:
    """Find the most accurate share above 0. The search passes the grid's lower end while accuracy rises.

    It stays below 1. That would leave all weights at zero, however well it does on the folds' fewer rows.
    """
    for count, share in enumerate(grid.values, start=1):
        validation.evaluate(share)
        best, latest = validation.find_best(grid.values[:count]), grid.values[:count][-PATIENCE:]
        # Few rows give a noisy curve with long flat stretches, so a mere lack of gain ends nothing.
        if count >= grid.required and all(validation.leads(best, other) for other in latest):
            break
    while (beyond := best / 2) not in validation.scores:
        if validation.evaluate(beyond).accuracy > validation.scores[best].accuracy:
            best = beyond
    nearby = [best, best * math.sqrt(2), best / math.sqrt(2)]  # the peak can be narrower than a halving
    for share in nearby[1:]:
        validation.evaluate(share)
    return validation.find_best(nearby)


def make_share_grid(gradient: Array) -> Grid:
    """List shares of the anchor, by halving. `gradient` is (features, outputs), at zero weights.

    A few huge features raise the anchor, so the grid is as much longer as they are larger than the rest.
    """
    sizes = np.linalg.norm(gradient.astype(np.float64), axis=1)
    sizes = sizes[sizes > 1e-7 * sizes.max()]
    spread = math.ceil(math.log2(sizes.max() / np.median(sizes))) if len(sizes) else 0
    return Grid([2.0**-halvings for halvings in range(1, spread + HALVINGS + 1)], spread + 1)


def assign_folds(train: TrainingSet, folds: int, rng: np.random.RandomState) -> Array:
    """Return each row's fold, stratified by task and label. A row alone of its kind gets -1, and trains."""
    _, stratum, sizes = np.unique(2 * train.blocks + train.labels, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random_sample(len(stratum)), stratum))
    order = order[sizes[stratum[order]] > 1]
    fold = np.full(len(stratum), -1)
    fold[order] = np.arange(len(order)) % min(folds, sizes.max())
    return fold


def fit_threshold(train: TrainingSet, coef: Array, intercept: Array) -> float:
    """Fit the threshold. For weights that a penalty has shrunk, the hinge's bias is not the best."""
    scores = score_rows(train.X, train.task, coef, intercept).astype(np.float64)
    return _search_threshold(scores, 2 * train.labels - 1, train.shares)


def _search_threshold(scores: Array, signs: Array, shares: Array) -> float:
    """Find one threshold for all tasks, by coarse steps and then fine. It is 0 unless it removes errors."""
    width, best = _bandwidth(scores), 0.0
    for step in (scores.std() / 5, scores.std() / 50):
        candidates = best + step * np.array([0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5])  # ties go to the nearest
        merits = _soft_accuracy(signs * (scores - candidates[:, None]), shares, width)
        best = float(candidates[merits.round(9).argmax()])
    gain = np.sum(shares * (signs * (scores - best) > 0)) - np.sum(shares * (signs * scores > 0))
    return best if gain > 0 else 0.0


def _class_margins(scores: Array, labels: Array) -> Array:
    is_true = np.arange(scores.shape[1]) == labels[:, None]
    return scores[is_true] - np.where(is_true, -np.inf, scores).max(axis=1)


def _bandwidth(scores: Array) -> float:
    return float(scores.std()) * len(scores) ** -0.2 or 1.0


def _soft_accuracy(margins: Array, shares: Array, width: float) -> Array:
    """Return the accuracy with its step smoothed, which is less noisy and has no ties."""
    return np.sum(shares * np.tanh(margins / width), axis=-1)
