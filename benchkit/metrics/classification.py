"""Metrics of classification, in NumPy: scikit-learn's input checks would cost more than a cheap trial."""

import numpy as np
from numpy.typing import NDArray

from benchkit import Outcome


def _count_without(is_counted: NDArray, block: NDArray, count: int) -> NDArray:
    """Return the sum over all rows but each block's."""
    sums = np.bincount(block, is_counted, count)
    return sums.sum() - sums


def divide(numerator: NDArray, denominator: NDArray) -> NDArray:
    """Return the shares, with NaN where there was nothing to count."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


class Accuracy:
    """Share of the test rows that are right."""

    name = "accuracy"
    role = "accuracy"
    aliases: tuple[str, ...] = ("acc", "test_acc", "test_accuracy", "top1", "top_1", "top1_accuracy")
    percent = True

    def _select(self, outcome: Outcome) -> NDArray | slice:
        return slice(None)

    def score(self, outcome: Outcome) -> float:
        hits = (outcome.y == outcome.predicted)[self._select(outcome)]
        return np.count_nonzero(hits) / len(hits) if len(hits) else np.nan

    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        rows = self._select(outcome)
        hits, block = (outcome.y == outcome.predicted)[rows], block[rows]
        return divide(_count_without(hits, block, count), len(block) - np.bincount(block, minlength=count))


class OldAccuracy(Accuracy):
    """Accuracy on the classes that the source knew."""

    name, aliases = "old_accuracy", ()
    role = "old"
    scenarios = ("incremental",)

    def _select(self, outcome: Outcome) -> NDArray:
        return outcome.y != outcome.new_label


class NewAccuracy(Accuracy):
    """Accuracy on the new class."""

    name, aliases = "new_accuracy", ()
    role = "new"
    scenarios = ("incremental",)

    def _select(self, outcome: Outcome) -> NDArray:
        return outcome.y == outcome.new_label


class _MacroAverage:
    """A mean over the classes of a ratio of their counts."""

    percent = True

    def _make_ratio(self, rows: NDArray, predicted: NDArray, hits: NDArray) -> tuple[NDArray, NDArray]:
        raise NotImplementedError

    def score(self, outcome: Outcome) -> float:
        numerator, denominator = self._make_ratio(*self._count(outcome, 0, 1)[:, 0])
        return float(np.mean(numerator[denominator > 0] / denominator[denominator > 0]))

    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        counts = self._count(outcome, block, count)
        numerator, denominator = self._make_ratio(*(counts.sum(axis=1, keepdims=True) - counts))
        return divide(
            (numerator / np.maximum(denominator, 1)).sum(axis=1), np.count_nonzero(denominator, axis=1)
        )

    def _count(self, outcome: Outcome, block: NDArray | int, count: int) -> NDArray:
        """Return by block and class its rows, the rows predicted as it, and the rows that are both."""
        classes = len(outcome.classes)
        true, predicted = (
            block * classes + np.searchsorted(outcome.classes, y) for y in (outcome.y, outcome.predicted)
        )
        counts = [
            np.bincount(cells, minlength=count * classes)
            for cells in (true, predicted, true[true == predicted])
        ]
        return np.reshape(counts, (3, count, classes))


class BalancedAccuracy(_MacroAverage):
    """Mean of the classes' recalls."""

    name = "balanced_accuracy"
    role = "balanced"
    aliases = ("balanced_acc", "bacc")

    def _make_ratio(self, rows: NDArray, predicted: NDArray, hits: NDArray) -> tuple[NDArray, NDArray]:
        return hits, rows


class MacroF1(_MacroAverage):
    """Mean of the classes' F1 scores."""

    name = "macro_f1"
    aliases = ("f1_macro",)

    def _make_ratio(self, rows: NDArray, predicted: NDArray, hits: NDArray) -> tuple[NDArray, NDArray]:
        return 2 * hits, rows + predicted


def _count_below(values: NDArray, others: NDArray) -> NDArray:
    """Return how many of the others lie below each value. A tie counts half."""
    others = np.sort(others)
    return (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / 2


class AUC:
    """Area under the ROC curve; with several classes, the mean of one-vs-rest."""

    name = "auc"
    aliases: tuple[str, ...] = ("roc_auc", "auroc")
    percent = True
    needs_scores = True

    def _list_problems(self, outcome: Outcome) -> list[tuple[NDArray, NDArray]]:
        assert outcome.scores is not None
        columns = [1] if len(outcome.classes) == 2 else range(len(outcome.classes))
        true = np.searchsorted(outcome.classes, outcome.y)
        return [(true == column, outcome.scores[:, column]) for column in columns]

    def score(self, outcome: Outcome) -> float:
        areas = [
            _count_below(scores[is_positive], scores[~is_positive]).sum() / pairs
            for is_positive, scores in self._list_problems(outcome)
            if (pairs := np.count_nonzero(is_positive) * np.count_nonzero(~is_positive))
        ]
        return float(np.mean(areas)) if areas else np.nan

    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        areas = []
        for is_positive, scores in self._list_problems(outcome):
            ranks, is_negative = np.unique(scores, return_inverse=True)[1], ~is_positive
            # A block takes with it the ordered pairs of its positives and of its negatives. Those that
            # lie wholly within it are then taken twice.
            wins = _count_below(ranks[is_positive], ranks[is_negative])
            losses = _count_below(-ranks[is_negative], -ranks[is_positive])
            starts = block * len(ranks)
            within = _count_below((starts + ranks)[is_positive], (starts + ranks)[is_negative])
            within -= _count_below(starts[is_positive] - 0.5, starts[is_negative])
            ordered = wins.sum() - np.bincount(block[is_positive], wins - within, count)
            ordered -= np.bincount(block[is_negative], losses, count)
            pairs = _count_without(is_positive, block, count) * _count_without(is_negative, block, count)
            areas.append(divide(ordered, pairs))
        return divide(np.nansum(areas, axis=0), np.isfinite(areas).sum(axis=0))
