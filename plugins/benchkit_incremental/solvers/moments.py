"""Class counts, means and scatter, and the ridge regression and discriminants that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_incremental.solvers import tuning
from benchkit_incremental.solvers.blocks import cut_blocks, sum_classes, widen
from benchkit_incremental.solvers.kernels import Scorer
from benchkit_incremental.solvers.least_squares import add_outer_products, solve_with_ridge

RELATIVE_PENALTIES = 10.0 ** np.linspace(-6, 3, 37)  # times the features' mean variance within a class
PENALTY_LIMITS = (1e-12, 1e3)  # less is lost in rounding, and more still gives the nearest mean


def average_classes(
    X: Array, labels: Array, classes: int = 0, change: Callable[[Array], Array] = widen
) -> Array:
    """Return the mean of each of at least so many classes, after a `change`. A class without rows gets 0."""
    counts = np.bincount(labels, minlength=classes)
    return sum_classes(X, labels, len(counts), change) / np.maximum(counts, 1)[:, None]


def _add_scatter(scatter: Array, X: Array, labels: Array, means: Array) -> Array:
    for block in cut_blocks(len(X)):
        scatter = add_outer_products(scatter, X[block] - means[labels[block]])
    return scatter


@dataclass(frozen=True, eq=False)
class Summary:
    counts: Array  # (classes,)
    means: Array  # (classes, features)
    scatter: Array  # (features, features), of every row about its own class's mean; or a factor of that

    @classmethod
    def of(cls, X: Array, labels: Array, allow_factor: bool = False) -> Self:
        """Summarise the rows. `solve_ridge` takes a factor of the scatter, but `PooledRidge` does not."""
        means, empty = average_classes(X, labels), np.zeros((0 if allow_factor else X.shape[1], X.shape[1]))
        return cls(np.bincount(labels), means, _add_scatter(empty, X, labels, means))

    def extend(self, X: Array, labels: Array, old: Array) -> "Summary":
        """Return the exact summary of the earlier rows and these. `old` renumbers the earlier classes."""
        counts = np.bincount(labels, minlength=old.max() + 1)
        means = average_classes(X, labels, len(counts))
        shift, share = self.means - means[old], (self.counts / (self.counts + counts[old]))[:, None]
        moves = shift * np.sqrt(share * counts[old, None])
        scatter = add_outer_products(_add_scatter(self.scatter, X, labels, means), moves[counts[old] > 0])
        means[old] += share * shift
        counts[old] += self.counts
        return Summary(counts, means, scatter)

    def shares(self, balanced: bool) -> Array:
        """Return each class's part of the loss."""
        return (
            np.full(len(self.counts), 1 / len(self.counts)) if balanced else self.counts / self.counts.sum()
        )


def solve_ridge(summary: Summary, C: float, balanced: bool) -> Scorer:
    """Fit ridge regression on -1 and +1 with a free bias. Unbalanced, it is the rows' linear LS-SVM."""
    shares = summary.shares(balanced)
    origin = shares @ summary.means
    roots = np.sqrt(shares * summary.counts.sum())
    between = (summary.means - origin) * roots[:, None]
    weights = solve_with_ridge(add_outer_products(summary.scatter, between), 1 / C, 2 * between.T * roots)
    return Scorer(weights, 2 * shares - 1 - origin @ weights)


class PooledRidge:
    """Regress the class indicators t on x, with the classes' pooled covariance S standing in for their own:

        minimise  sum_c share_c |W' mean_c + b - t_c|^2 + trace(W' S W) + penalty |W|^2

    With shares in proportion to the counts, that is ridge regression on the rows. Everything is held in the
    eigenbasis of S, about the weighted mean.

    With few classes, each penalty takes a system of classes by classes. With many, the eigenbasis of the
    total covariance serves them all.
    """

    def __init__(self, summary: Summary, balanced: bool) -> None:
        self.counts, self.rows, self.shares = summary.counts, summary.counts.sum(), summary.shares(balanced)
        variances, self.basis = np.linalg.eigh(summary.scatter / self.rows)
        self.variances, self.origin = np.maximum(variances, 0), self.shares @ summary.means
        self.means = (summary.means - self.origin) @ self.basis
        # The floor is for classes with no spread at all.
        self.unit = max(self.variances.mean(), 1e-8 * (self.means**2).mean()) or 1.0
        # With few rows the loss can be all but 0, which that second form could not tell from rounding.
        self.is_primal = 4 * len(self.counts) > len(variances) and self.rows > 2 * len(variances)

    @cached_property
    def _total(self) -> tuple[Array, Array, Array]:
        """Return the total covariance's eigenvalues and eigenvectors, and in that basis the one with t."""
        weighted = self.means.T * self.shares
        values, vectors = np.linalg.eigh(np.diag(self.variances) + weighted @ self.means)
        return np.maximum(values, 0), vectors, vectors.T @ weighted

    def _solve(self, penalty: float) -> tuple[Array, Array]:
        """Return the discriminants (S + penalty)^-1 mean_c, and the matrix that turns them into W."""
        discriminants = self.means.T / (self.variances + penalty)[:, None]
        return discriminants, np.linalg.inv(np.diag(1 / self.shares) + self.means @ discriminants)

    def _count_freedom(self, penalty: float) -> float:
        return (self.variances / (self.variances + penalty)).sum()

    def estimate_risk(self, penalty: float) -> float:
        """Return the generalised cross-validation score: leave-one-out, with equal leverages."""
        loss, freedom = self._rate_by_features(penalty) if self.is_primal else self._rate_by_classes(penalty)
        return loss / max(1 - freedom / self.rows, 1e-12) ** 2

    def _rate_by_features(self, penalty: float) -> tuple[float, float]:
        values, _, cross = self._total
        explained = np.vecdot(cross, cross) @ ((values + 2 * penalty) / (values + penalty) ** 2)
        return 1 - self.shares @ self.shares - explained, 1 + (values / (values + penalty)).sum()

    def _rate_by_classes(self, penalty: float) -> tuple[float, float]:
        discriminants, mixing = self._solve(penalty)
        weights = discriminants @ mixing
        fitted, spread = self.means @ weights, self.variances @ (weights * discriminants)
        misses = fitted + self.shares - np.eye(len(fitted))
        loss = self.shares @ (misses**2).sum(axis=1) + self.variances @ (weights**2).sum(axis=1)
        return loss, 1 + self._count_freedom(penalty) + fitted.trace() - spread.sum()

    def choose_relative_penalty(self) -> tuple[float, Array]:
        """Return the relative penalty of the least risk, and the grid."""

        def rate(penalties: Array) -> Array:
            return np.array([(0, self.estimate_risk(relative * self.unit)) for relative in penalties])

        return tuning.search(rate, RELATIVE_PENALTIES, PENALTY_LIMITS)

    def fit_regression(self, penalty: float) -> Scorer:
        """Fit the class indicators, coded -1 and +1 as in the LS-SVM."""
        if self.is_primal:
            values, vectors, cross = self._total
            weights = vectors / (values + penalty) @ cross
        else:
            weights = np.matmul(*self._solve(penalty))
        return self._make_scorer(2 * weights, 2 * self.shares - 1)

    def fit_centroids(self, penalty: float, trust: Array | float = 1.0) -> Scorer:
        """Fit scores by the distance to each class's mean, in the metric (S + penalty)^-1.

        Each mean is first moved toward that of all the rows, keeping the part `trust` of its distance.
        """
        centre = self.counts @ self.means / self.rows
        steps = (self.means - centre).T * trust
        weights = steps / (self.variances + penalty)[:, None]
        return self._make_scorer(weights, -centre @ weights - (steps * weights).sum(axis=0) / 2)

    def estimate_trust(self, penalty: float) -> Array:
        """Estimate the part of each class mean's squared length that is signal (empirical Bayes)."""
        steps = self.means - self.counts @ self.means / self.rows
        lengths = steps**2 @ (1 / (self.variances + penalty))
        # The rows look tight in their own metric. This is the squared length that a fresh row would have.
        freedom = self._count_freedom(penalty)
        fresh = freedom * self.rows / max(self.rows - len(self.counts) - freedom, 1e-12)
        noise = fresh * (1 / self.counts - 1 / self.rows)
        signal = self.counts @ np.maximum(lengths - noise, 1e-3 * lengths) / self.rows
        return signal / (signal + noise) if signal > 0 else np.ones(len(noise))

    def _make_scorer(self, weights: Array, bias: Array) -> Scorer:
        weights = self.basis @ weights
        return Scorer(weights, bias - self.origin @ weights)
