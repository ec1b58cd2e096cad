"""The problem that both solvers take: validated training rows, and each level's penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from benchkit._utils.numeric import Array
from benchkit_cascade.solvers import compiled

Matrix: TypeAlias = Array | sparse.csr_array | sparse.csr_matrix


@dataclass(frozen=True, eq=False)
class TrainingSet:
    X: Matrix  # (rows, features)
    labels: Array  # (rows,) class numbers; with tasks, 0 for a negative row and 1 for a positive
    task: Array | None  # (rows,) task numbers; None for the multi-class loss
    weight: Array  # (rows,) above 0
    outputs: int  # the number of tasks, or of classes

    def subset(self, rows: Array) -> "TrainingSet":
        task = None if self.task is None else self.task[rows]
        return replace(self, X=self.X[rows], labels=self.labels[rows], task=task, weight=self.weight[rows])

    @property
    def signs(self) -> Array:
        return (2 * self.labels - 1).astype(self.X.dtype)

    @property
    def blocks(self) -> Array:
        """The mean loss that each row belongs to: its task's, or the only one."""
        return np.zeros(len(self.labels), np.intp) if self.task is None else self.task

    @property
    def shares(self) -> Array:
        """Each row's weight in its mean loss."""
        return self.weight / np.bincount(self.blocks, self.weight)[self.blocks]


def score_rows(X: Matrix, task: Array | None, coef: Array, intercept: Array) -> Array:
    """Return scores (rows, classes), or with tasks (rows,). `coef` is (outputs, features)."""
    if task is None:
        return X @ coef.T + intercept
    scores = intercept[task].astype(np.result_type(X.dtype, coef.dtype))
    order = np.argsort(task, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(task[order])) + 1):
        scores[rows] += X[rows] @ coef[task[rows[0]]]
    return scores


def densify(X: Matrix) -> Array:
    return np.ascontiguousarray(X if isinstance(X, np.ndarray) else X.toarray())


class Penalty(NamedTuple):
    """One level's penalty: phi * ((1 - lambda) * the sum of the features' norms + lambda * the l1 norm)."""

    entry: float  # phi * lambda: the price of one weight
    group: float  # phi * (1 - lambda): the price of the norm of one feature's weights over all tasks

    @property
    def phi(self) -> float:
        return self.entry + self.group


def make_penalties(lambdas: Sequence[float], phis: Sequence[float]) -> list[Penalty]:
    return [Penalty(float(phi * mix), float(phi * (1 - mix))) for mix, phi in zip(lambdas, phis, strict=True)]


def halve_phi(phi: float, levels: int) -> list[float]:
    return [phi / 2**level for level in range(levels)]


def find_anchors(gradient: Array, lambdas: Sequence[float]) -> list[float]:
    """Return each level's phi where the search starts: the first weight is just about to leave zero.

    The group norm takes in all tasks, so it needs a larger phi than the l1 norm, by a factor that depends on
    the data. So each level is measured by the phi that zeroes it, and the first is held back twice as hard as
    the last. `gradient` is (features, tasks), taken at zero weights.
    """
    sizes = np.abs(gradient, dtype=np.float64)
    slack = np.geomspace(1, 2, len(lambdas))[::-1]
    return [
        float(more * _find_zeroing_phi(sizes, float(mix))) for more, mix in zip(slack, lambdas, strict=True)
    ]


@compiled
def _find_zeroing_phi(sizes: Array, mix: float) -> float:
    phi = 0.0
    for row in sizes:
        if _survives(row, phi, mix):
            low, phi = phi, _norm_above(row, 0.0)
            for _ in range(40):
                middle = (low + phi) / 2
                low, phi = (middle, phi) if _survives(row, middle, mix) else (low, middle)
    return phi


@compiled
def _survives(sizes: Array, phi: float, mix: float) -> bool:
    return _norm_above(sizes, phi * mix) > phi * (1 - mix)


@compiled
def _norm_above(sizes: Array, cut: float) -> float:
    total = 0.0
    for i in range(len(sizes)):
        total += max(sizes[i] - cut, 0.0) ** 2
    return np.sqrt(total)
