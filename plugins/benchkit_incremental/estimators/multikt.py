"""MultiKT (Tommasi, Orabona and Caputo, 2010), one versus all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_incremental import parameters
from benchkit_incremental.estimators.base import encode_one_vs_all
from benchkit_incremental.estimators.leave_one_out import LeaveOneOut
from benchkit_incremental.solvers.beta import RELATIVE_GAP, ascend, solve_beta
from benchkit_incremental.solvers.least_squares import System, make_system

BATCH_ENTRIES = 2**21  # classes are solved together, in arrays of about this size
MANY_SOURCES = 24  # with fewer, the interior-point method alone is quicker


@dataclass(eq=False, repr=False)
class MultiKT(parameters.Balance, LeaveOneOut):
    """One binary LS-SVM per class, each near its own weighted sum of the source hyperplanes.

    Parameters
    ----------
    source : LSSVM
        Fitted on the old classes. Its kernel is used.
    C : float or "loo", default=None
        The weight of the loss, above 0. None reuses the source's. "loo" chooses it by the leave-one-out
        scores, in which the new class weighs as much as all the old ones.
    balanced : bool, default=True
        Whether a class's positive and negative rows get the same total weight.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    beta_ : ndarray of shape (n_classes, n_classes - 1)
        The weight of each of `source.classes_` in each class.
    gap_ : float
        A proven bound on the relative excess of beta's objective over its minimum.
    loo_scores_ : ndarray of shape (n_rows, n_classes)
        The leave-one-out scores at that beta.
    C_ : float
        The C that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    def _solve(self, X: Array, labels: Array, prior: Array, C: float) -> None:
        Y = encode_one_vs_all(labels, len(self.classes_))
        self.beta_, self.gap_ = np.empty((Y.shape[1], prior.shape[1])), 0.0
        self.loo_scores_, corrections = np.empty_like(Y), []
        order: list[int] = []
        for columns, positive, negative in self._group_classes(labels):
            system = make_system(self.source.kernel_, X, 1 / (C * negative))
            of_prior = system.compute_residuals(prior)
            for batch in _cut_batches(columns, len(X) * int(np.sum(labels == columns[0]))):
                members = np.array([np.flatnonzero(labels == column) for column in batch])
                signs, reweighting = Y[:, batch].T, _Reweighting.of(system, members, negative / positive)
                of_signs = system.compute_residuals(signs.T).T
                weights = np.where(signs > 0, positive, negative)
                offsets = weights * signs * reweighting.apply(of_signs) / reweighting.diagonal
                slopes = _Slopes(of_prior, reweighting, -weights * signs / reweighting.diagonal)
                beta, gaps = _choose_beta(offsets, slopes)
                self.beta_[batch], self.gap_ = beta, max(self.gap_, float(gaps.max()))
                residuals = of_signs - beta @ of_prior.T
                self.loo_scores_[:, batch] = (signs - reweighting.apply(residuals) / reweighting.diagonal).T
                # Reweighting a class's members is the same as moving their targets.
                targets = signs - beta @ prior.T
                targets[np.arange(len(batch))[:, None], members] -= reweighting.compute_pull(residuals)
                corrections.append(system.fit(targets.T))
                order.extend(batch)
        self.mix_, places = self.beta_.T, np.argsort(order)
        self.scorer_ = replace(
            corrections[0],
            weights=np.hstack([part.weights for part in corrections])[:, places],
            bias=np.hstack([part.bias for part in corrections])[places],
        )

    def _rate(self, labels: Array, weights: Array) -> tuple[float, float]:
        # Not the squared error, which balanced fits do not aim at.
        scores, is_true = self.loo_scores_, labels[:, None] == np.arange(len(self.classes_))
        wrong = round(weights @ (scores.argmax(axis=1) != labels), 12)  # equal counts must tie
        return wrong, weights @ ((scores + ~is_true).max(axis=1) - scores[is_true])

    def _group_classes(self, labels: Array) -> Iterator[tuple[Array, float, float]]:
        """Yield the classes of each size, and the weights of their positive and their negative rows."""
        rows, counts = len(labels), np.bincount(labels)
        for count in np.unique(counts).tolist():
            positive, negative = (
                (rows / (2 * count), rows / (2 * (rows - count))) if self.balanced else (1, 1)
            )
            yield np.flatnonzero(counts == count), positive, negative


def _cut_batches(items: Array, entries: int) -> Iterator[Array]:
    """Cut items that each take so many entries into batches that bound the memory."""
    size = max(1, BATCH_ENTRIES // entries)
    return (items[start : start + size] for start in range(0, len(items), size))


@dataclass(frozen=True, eq=False)
class _Reweighting:
    """The update from the system in which all rows are negatives to each class's, by Woodbury's identity.

    They differ only in the ridge of the class's members.
    """

    members: Array  # (classes, count)
    strips: Array  # (classes, count, rows): the members' rows of the shared R
    core: Array  # (classes, count, count), symmetric
    diagonal: Array  # (classes, rows), of each class's R

    @classmethod
    def of(cls, system: System, members: Array, ratio: float) -> Self:
        strips, change = system.take_rows(members), ratio - 1
        corner = np.take_along_axis(strips, members[:, None], axis=2)
        core = change * np.linalg.inv(np.eye(members.shape[1]) + change * corner)
        return cls(members, strips, core, system.diagonal - (strips * (core @ strips)).sum(axis=1))

    def compute_pull(self, residuals: Array) -> Array:
        return np.vecdot(self.core, np.take_along_axis(residuals, self.members, axis=1)[:, None])

    def apply(self, residuals: Array) -> Array:
        """Turn residuals (classes, rows) in the shared system into those in each class's."""
        return residuals - (self.compute_pull(residuals)[:, None] @ self.strips)[:, 0]


@dataclass(frozen=True, eq=False)
class _Slopes:
    """How beta moves each class's losses: one shared matrix, changed in low rank and scaled by row."""

    shared: Array  # (rows, sources): the residuals of the source's scores
    reweighting: _Reweighting
    scales: Array  # (classes, rows)

    @property
    def lengths(self) -> Array:
        lengths = np.abs(self.scales) * np.linalg.norm(self.shared, axis=1)
        return np.maximum(lengths, 1e-6 * lengths.mean() + 1e-100)

    def apply(self, beta: Array) -> Array:
        return self.scales * self.reweighting.apply(beta @ self.shared.T)

    def gather(self, u: Array) -> Array:
        u, change = u * self.scales, self.reweighting
        pull = change.core.mT @ (change.strips @ u[:, :, None])
        u[np.arange(len(u))[:, None], change.members] -= pull[:, :, 0]
        return u @ self.shared

    def select(self, problems: Array) -> "_Slopes":
        parts = (part[problems] for part in vars(self.reweighting).values())
        return _Slopes(self.shared, _Reweighting(*parts), self.scales[problems])

    def write_out(self) -> Array:
        """Return the slopes as a dense array (classes, sources, rows)."""
        change = self.reweighting
        return self.scales[:, None] * (
            self.shared.T - (change.core @ self.shared[change.members]).mT @ change.strips
        )


def _choose_beta(offsets: Array, slopes: _Slopes) -> tuple[Array, Array]:
    """Solve by ascent where that is quicker, and the rest by the interior-point method."""
    sources = slopes.shared.shape[1]
    beta, gaps = np.empty((len(offsets), sources)), np.ones(len(offsets))
    if sources >= MANY_SOURCES:
        beta, gaps = ascend(offsets, slopes)
    for batch in _cut_batches(np.flatnonzero(~(gaps <= RELATIVE_GAP)), slopes.shared.size):
        beta[batch], gaps[batch] = solve_beta(offsets[batch], slopes.select(batch).write_out())
    return beta, gaps
