"""The least-squares SVM, which is most methods' source model, and the baselines that leave it as it is."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_incremental import parameters
from benchkit_incremental.estimators.base import (
    EITHER_PRECISION,
    Correction,
    ScoringClassifier,
    Transfer,
    encode_one_vs_all,
    make_mix,
)
from benchkit_incremental.solvers.blocks import widen
from benchkit_incremental.solvers.kernels import Scorer, Views, fit_kernel
from benchkit_incremental.solvers.least_squares import choose_C, fit_targets, prefers_primal
from benchkit_incremental.solvers.moments import Summary, solve_ridge

NEVER = float(np.finfo(np.float32).min)  # finite, since metrics refuse infinite scores


@dataclass(eq=False, repr=False)
class KernelMachine(parameters.Kernel, parameters.Loss, ScoringClassifier):
    """A one-versus-all classifier with a kernel and a free bias. Subclasses bring the loss."""

    views: Views = None

    def _fit(self, X: Array, labels: Array) -> None:
        self.kernel_ = fit_kernel(self.kernel, X, self.views)
        self.C_ = self.C or self._record("C", *self._choose_C(X, labels))
        self.scorer_ = self._fit_classes(X, labels)

    def _choose_C(self, X: Array, labels: Array) -> tuple[float, Array]:
        raise NotImplementedError

    def _fit_classes(self, X: Array, labels: Array) -> Scorer:
        return self._solve(widen(X), encode_one_vs_all(labels, len(self.classes_)), self.C_)

    def _solve(self, X: Array, Y: Array, C: float) -> Scorer:
        raise NotImplementedError


class LSSVM(KernelMachine):
    """One-versus-all least-squares SVM.

    It minimises |W|^2 / 2 + C / 2 * (the sum of squared errors).

    Parameters
    ----------
    C : float, default=None
        The weight of the loss, above 0. None chooses it by 5-fold cross-validation.
    kernel : {"linear", "rbf"}, default="linear"
        "linear" keeps only hyperplanes. "rbf" is the average over the views and 14 widths, and keeps
        the rows.
    views : dict of str to slice, default=None
        The columns of each descriptor type. None makes all columns one view.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    C_ : float
        The C that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    _precisions = EITHER_PRECISION

    def _choose_C(self, X: Array, labels: Array) -> tuple[float, Array]:
        return choose_C(self.kernel_, X, labels)

    def _fit_classes(self, X: Array, labels: Array) -> Scorer:
        if prefers_primal(self.kernel_, *X.shape):
            return solve_ridge(Summary.of(X, labels), self.C_, balanced=False)
        return super()._fit_classes(X, labels)

    def _solve(self, X: Array, Y: Array, C: float) -> Scorer:
        return fit_targets(self.kernel_, X, Y, 1 / C)


class SourceOnly(Transfer):
    """The source model alone: it knows of the new class, and never predicts it."""

    _source_type = LSSVM

    def _fit(self, X: Array, labels: Array) -> None:
        self._reuse_C(None)

    def _compute_scores(self, X: Array) -> Array:
        return np.insert(self.source._compute_scores(X), self.new_, NEVER, axis=1)


@dataclass(eq=False, repr=False)
class SourcePlusOne(parameters.Loss, Correction):
    """The source model, unchanged, and beside it one binary LS-SVM for the new class.

    Parameters
    ----------
    source : LSSVM
        Fitted on the old classes. Its kernel is used.
    C : float, default=None
        The weight of the loss, above 0. None reuses the source's.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    C_ : float
        The C that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    _source_type: ClassVar[type] = LSSVM

    def _fit(self, X: Array, labels: Array) -> None:
        self.C_ = self._reuse_C(self.C)
        new = self.source._solve(X, np.where(labels == self.new_, 1.0, -1.0)[:, None], self.C_)
        only_new = np.arange(len(self.classes_)) == self.new_
        self.mix_ = make_mix(self.old_, self.new_, 0)
        self.scorer_ = replace(new, weights=new.weights * only_new, bias=new.bias * only_new)
