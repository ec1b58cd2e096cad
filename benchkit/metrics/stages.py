"""The metrics of continual learning, for trials that carry a memory from stage to stage."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from benchkit import Outcome
from benchkit.metrics.classification import divide


def _read_stages(outcome: Outcome) -> tuple[NDArray, NDArray]:
    if outcome.hits is None or outcome.introduced is None:
        raise ValueError("the scenario's trials have no stages")
    return outcome.hits, outcome.introduced


def _count(cells: NDArray, size: int, block: NDArray, count: int, mask: NDArray | None = None) -> NDArray:
    """Return the number of rows in each cell, without each block in turn: an array of blocks by cells."""
    table = np.bincount(block * size + cells, mask, (count + 1) * size).reshape(-1, size)
    return table.sum(axis=0) - table[:count]


def _count_by_stage(outcome: Outcome, block: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Return the right rows and all rows, by left-out block, stage of the model and stage of the rows."""
    hits, introduced = _read_stages(outcome)
    right = [_count(introduced, len(hits), block, count, is_right) for is_right in hits]
    return np.stack(right, axis=1), _count(introduced, len(hits), block, count)[:, None]


def _average(values: NDArray) -> NDArray:
    """Return the mean of each row's known values, or NaN."""
    return divide(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1))


class _Staged(ABC):
    """Base of the metrics. They work on counts, so that leaving out each block costs one pass in all."""

    percent = True
    scenarios = ("continual",)

    def score(self, outcome: Outcome) -> float:
        return float(self.score_without_blocks(outcome, np.ones(len(outcome.y), int), 1)[0])

    @abstractmethod
    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray: ...


class AverageAccuracy(_Staged):
    """Mean over the stages, the base stage included, of the accuracy on all classes so far."""

    name = "average_accuracy"
    role = "accuracy"

    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        right, rows = _count_by_stage(outcome, block, count)
        return _average(divide(right.sum(axis=2), rows[:, 0].cumsum(axis=1)))


class LastAccuracy(_Staged):
    """Accuracy on all classes, after the last stage."""

    name = "last_accuracy"
    role = "accuracy"

    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        rows = _count((outcome.y == outcome.predicted).astype(int), 2, block, count)
        return divide(rows[:, 1], rows.sum(axis=1))


class Forgetting(_Staged):
    """How far an earlier stage's classes end below their best accuracy, on average."""

    name = "forgetting"
    higher_is_better = False

    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        accuracy = divide(*_count_by_stage(outcome, block, count))[..., :-1]
        return _average(accuracy.max(axis=1) - accuracy[:, -1])


class BackwardTransfer(_Staged):
    """How far an earlier stage's classes end above their first accuracy, on average."""

    name = "backward_transfer"

    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        accuracy = divide(*_count_by_stage(outcome, block, count))[..., :-1]
        return _average(accuracy[:, -1] - accuracy.diagonal(axis1=1, axis2=2))


class HarmonicAccuracy(_Staged):
    """Harmonic mean of the mean recall of the base classes and of the later ones, after the last stage."""

    name = "harmonic_accuracy"

    def score_without_blocks(self, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        hits, introduced = _read_stages(outcome)
        # A class that returns in later stages counts on each side with its rows there.
        cells, codes = np.unique(
            2 * np.unique(outcome.y, return_inverse=True)[1] + (introduced > 0), return_inverse=True
        )
        recalls = divide(*(_count(codes, len(cells), block, count, mask) for mask in (hits[-1], None)))
        base, later = (_average(recalls[:, cells % 2 == side]) for side in (0, 1))
        return np.where(base + later == 0, 0.0, divide(2 * base * later, base + later))
