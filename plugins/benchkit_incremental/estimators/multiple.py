"""MULTIpLE (Kuzborskij, Orabona and Caputo, 2013), which adds one class, and our chain of such steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_incremental import parameters
from benchkit_incremental.estimators.base import encode_one_vs_all, make_mix
from benchkit_incremental.estimators.leave_one_out import LeaveOneOut
from benchkit_incremental.estimators.lssvm import LSSVM
from benchkit_incremental.estimators.staged import ReplayClassifier, Stage
from benchkit_incremental.solvers.beta import solve_beta
from benchkit_incremental.solvers.kernels import Linear, Scorer, centre
from benchkit_incremental.solvers.least_squares import (
    Dual,
    Primal,
    System,
    fit_targets,
    make_system,
    prefers_primal,
)


class Step(NamedTuple):
    """One step from N to N+1 classes. The new scores are the old ones times `mix`, plus a correction."""

    beta: Array  # (old classes,)
    gap: float
    loo: Array  # (rows, classes)
    mix: Array  # (old classes, classes)
    correction: Scorer


def solve_step(system: System, prior: Array, labels: Array, old: Array, new: int) -> Step:
    """Add one class. `prior` holds the rows' old scores; `old` and `new` are the classes' numbers."""
    Y, diagonal = encode_one_vs_all(labels, len(old) + 1), system.diagonal[:, None]
    misses = Y.copy()
    misses[:, old] -= prior

    # Leave-one-out scores at beta = 0. Beta moves only the new class's column, by `gain @ beta`.
    loo, gain = Y - system.compute_residuals(misses) / diagonal, system.compute_residuals(prior) / diagonal
    is_new = labels == new
    rival = loo[np.arange(len(labels)), labels]
    rival[is_new] = loo[is_new][:, old].max(axis=1)
    sign = np.where(is_new, -1.0, 1.0)
    (beta,), (gap,) = solve_beta((1 + sign * (loo[:, new] - rival))[None], (sign * gain.T)[None])

    loo[:, new] += gain @ beta
    misses[:, new] -= prior @ beta
    return Step(beta, float(gap), loo, make_mix(old, new, beta), system.fit(misses))


@dataclass(eq=False, repr=False)
class Multiple(LeaveOneOut):
    """Keeps each old class near its source hyperplane, and the new class near a weighted sum of them.

    Parameters
    ----------
    source : LSSVM
        Fitted on the old classes. Its kernel is used.
    C : float or "loo", default=None
        The weight of the loss, above 0. None reuses the source's. "loo" chooses it by the leave-one-out
        scores, in which the new class weighs as much as all the old ones.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    beta_ : ndarray of shape (n_classes - 1,)
        The weight of each of `source.classes_` in the new class.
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
        step = solve_step(make_system(self.source.kernel_, X, 1 / C), prior, labels, self.old_, self.new_)
        self.beta_, self.gap_, self.loo_scores_, self.mix_ = step.beta, step.gap, step.loo, step.mix
        self.scorer_ = step.correction

    def _rate(self, labels: Array, weights: Array) -> tuple[float, float]:
        # Not the error rate: it would hang on which of the new class's few rows happen to be right.
        misses = self.loo_scores_ - encode_one_vs_all(labels, len(self.classes_))
        return 0, weights @ np.vecdot(misses, misses)


@dataclass(eq=False, repr=False)
class ChainedMultiple(parameters.Replay, parameters.Loss, ReplayClassifier):
    """A linear `LSSVM` on the base stage, and then one `Multiple` step on the kept rows for each new class.

    A stage's classes are added in the order of their labels.

    Parameters
    ----------
    C : float, default=None
        The weight of the loss, above 0. None chooses it by 5-fold cross-validation on the base stage.
    per_class : int, default=5
        The rows that are kept of each class, picked by herding. A step sees no others, even of its own class.

    Attributes
    ----------
    rows_, labels_ : ndarray
        As in `ReplayClassifier`.
    C_ : float
        The C that was used.
    """

    def _learn(self, stage: Stage) -> None:
        self._keep(stage, self.per_class)
        if stage.is_base:
            base = LSSVM(self.C).fit(stage.X, stage.labels)
            self.scorer_, self.C_ = base.scorer_, base.C_
            self.chosen_, self.grids_ = base.chosen_, base.grids_
        elif stage.earlier.all():
            self.scorer_ = self._correct()
        else:
            self.scorer_ = self._add_classes(stage.old, np.flatnonzero(stage.earlier == 0))

    def _correct(self) -> Scorer:
        """Take a step without a new class: every hyperplane stays near its last, and fits the kept rows."""
        X = self.rows_.astype(float)
        misses = encode_one_vs_all(self.labels_, len(self.classes_)) - self.scorer_(X)
        change = fit_targets(Linear(), X, misses, 1 / self.C_)
        return Scorer(self.scorer_.weights + change.weights, self.scorer_.bias + change.bias)

    def _add_classes(self, old: Array, new: Array) -> Scorer:
        # With classes and rows in the order of their arrival, every step's kernel is a corner of the last.
        columns = np.argsort(np.concatenate([old, new]))
        order = np.argsort(columns[self.labels_], kind="stable")
        X, labels = self.rows_[order].astype(float), columns[self.labels_][order]
        origin = X.mean(axis=0)
        X -= origin
        corner = X[: X.shape[1] + 1]  # with more rows than these, a step takes the primal form
        gram, weights, bias = corner @ corner.T, self.scorer_.weights, self.scorer_(origin)
        for number in range(len(old), len(columns)):
            end = int(np.searchsorted(labels, number, side="right"))
            system = (
                Primal.of(X[:end], 1 / self.C_)
                if prefers_primal(Linear(), end, X.shape[1])
                else Dual.of(Linear(), X[:end], centre(gram[:end, :end]), 1 / self.C_)
            )
            step = solve_step(system, X[:end] @ weights + bias, labels[:end], np.arange(number), number)
            weights = np.column_stack([weights, weights @ step.beta]) + step.correction.weights
            bias = np.append(bias, bias @ step.beta) + step.correction.bias
        return Scorer(weights[:, columns], (bias - origin @ weights)[columns])
