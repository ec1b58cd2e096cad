"""The baselines that keep only statistics of the rows: NCM, LDA, balanced ridge regression and RanPAC.

Each rule is written once, and has two entry points. One adds a single class to a fitted source; the other
learns any number of stages. NCM follows SimpleShot (Wang and others, 2019), and RanPAC is the head of
McDonnell and others (2023).
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from benchkit import NonNegativeInt
from benchkit._utils.numeric import Array, normalise
from benchkit_incremental import parameters
from benchkit_incremental.estimators.base import EITHER_PRECISION, Learner, ScoringClassifier, Transfer
from benchkit_incremental.estimators.staged import Stage, StagedClassifier, make_stage
from benchkit_incremental.solvers.blocks import map_blocks, measure_variance, sum_classes
from benchkit_incremental.solvers.kernels import Linear, Scorer
from benchkit_incremental.solvers.least_squares import choose_C
from benchkit_incremental.solvers.moments import PooledRidge, Summary, solve_ridge


class _Centred(Learner):
    centre_: Array

    def _normalise(self, X: Array) -> Array:
        return normalise(X - self.centre_)


class _NearestMean(_Centred, ScoringClassifier):
    """The rule of NCM: the nearest class mean of the centred rows of unit length."""

    _precisions = EITHER_PRECISION

    def _update_means(self, means: Array, stage: Stage) -> None:
        self.means_ = stage.merge_means(means, stage.X, self._normalise)
        self.scorer_ = Scorer(self.means_.T, -np.vecdot(self.means_, self.means_) / 2)

    def _compute_scores(self, X: Array) -> Array:
        return self.scorer_(self._normalise(X))


class ClassMeans(_Centred):
    """The source of `NCM`: the rows' centre, and each class's count and mean direction from it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    centre_ : ndarray of shape (n_features,)
        The mean of the rows.
    counts_ : ndarray of shape (n_classes,)
        The number of rows in each class.
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean of the centred rows of unit length.
    """

    _precisions = EITHER_PRECISION

    def _fit(self, X: Array, labels: Array) -> None:
        self.centre_ = X.mean(axis=0, dtype=np.float64)
        self.counts_ = np.bincount(labels)
        self.means_ = sum_classes(X, labels, len(self.counts_), self._normalise) / self.counts_[:, None]


class NCM(_NearestMean, Transfer):
    """Predicts the class with the nearest mean, over the source's rows and the new ones.

    Parameters
    ----------
    source : ClassMeans
        Fitted on the old classes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean of the centred rows of unit length.
    """

    _source_type = ClassMeans

    def _fit(self, X: Array, labels: Array) -> None:
        self._update_means(self.source.means_, make_stage(X, labels, self.old_, self.source.counts_))

    def _normalise(self, X: Array) -> Array:
        return self.source._normalise(X)


@dataclass(eq=False, repr=False)
class StagedNCM(_NearestMean, StagedClassifier):
    """`NCM` in stages. Rows are centred on the base stage's mean.

    Parameters
    ----------
    centre : array-like of shape (n_features,), default=None
        In place of that mean: that of other classes' rows, which are not to be predicted.

    Attributes
    ----------
    centre_ : ndarray of shape (n_features,)
        `centre`, else the mean of the base stage's rows.
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean of the centred rows of unit length.
    """

    centre: ArrayLike | None = None

    _derived = ("scorer_",)

    def _start(self, stage: Stage) -> None:
        self.centre_ = (
            stage.X.mean(axis=0, dtype=np.float64) if self.centre is None else np.asarray(self.centre)
        )
        self.means_ = np.empty((0, self.n_features_in_))

    def _learn(self, stage: Stage) -> None:
        self._update_means(self.means_, stage)


class Moments(Learner):
    """The source of `BalancedRidge` and `LDA`. Its size does not depend on the number of rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    summary_ : Summary
        The classes' `counts` (n_classes,) and `means` (n_classes, n_features), and the `scatter`
        (n_features, n_features) of the rows about those means.
    """

    _precisions = EITHER_PRECISION

    def _fit(self, X: Array, labels: Array) -> None:
        self.summary_ = Summary.of(X, labels)


class _MomentRule(ScoringClassifier):
    """A classifier that needs only the moments of the rows, however they were gathered."""

    def _solve(self, summary: Summary) -> None:
        raise NotImplementedError


class _TransferFromMoments(_MomentRule, Transfer):
    _source_type: ClassVar[type] = Moments

    def _fit(self, X: Array, labels: Array) -> None:
        self._solve(self.source.summary_.extend(X, labels, self.old_))


class _StagedFromMoments(_MomentRule, StagedClassifier):
    summary_: Summary
    _precisions = EITHER_PRECISION
    _derived: ClassVar[tuple[str, ...]] = ("scorer_",)

    def _learn(self, stage: Stage) -> None:
        X, labels = stage.X, stage.labels
        self.summary_ = Summary.of(X, labels) if stage.is_base else self.summary_.extend(X, labels, stage.old)
        self._solve(self.summary_)


class _Discriminants(parameters.LDA, _MomentRule):
    """The rule of LDA."""

    def _solve(self, summary: Summary) -> None:
        problem = PooledRidge(summary, balanced=True)
        self.shrinkage_ = self.shrinkage
        if self.shrinkage_ is None:
            best, grid = problem.choose_relative_penalty()
            self.shrinkage_ = self._record("shrinkage", best / (1 + best), grid / (1 + grid))
        problem.variances *= 1 - self.shrinkage_
        self.scorer_ = problem.fit_centroids(self.shrinkage_ * problem.unit)


@dataclass(eq=False, repr=False)
class LDA(_Discriminants, _TransferFromMoments):
    """Linear discriminant analysis with equal priors, from stored moments.

    Parameters
    ----------
    source : Moments
        Fitted on the old classes.
    shrinkage : float, default=None
        s in (1 - s) * covariance + s * mean variance * I, above 0 and at most 1. None chooses it as
        `BalancedRidge` does.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    shrinkage_ : float
        The shrinkage that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """


class StagedLDA(_Discriminants, _StagedFromMoments):
    """`LDA` in stages.

    Parameters
    ----------
    shrinkage : float, default=None
        As in `LDA`. None chooses it at every stage, from the moments of all the rows so far.

    Attributes
    ----------
    summary_ : Summary
        As in `Moments`.
    shrinkage_ : float
        The shrinkage that was used.
    """


class _Ridge(parameters.Ridge, _MomentRule):
    """The rule of balanced ridge regression."""

    def _shrinks_means(self) -> bool:
        return self.balanced and self.readout == "centroid"

    def _solve(self, summary: Summary) -> None:
        problem = PooledRidge(summary, self.balanced)
        if self.C is None:
            penalty = problem.unit * self._record("relative penalty", *problem.choose_relative_penalty())
        else:
            penalty = max(1 / (self.C * problem.rows), 1e-12 * problem.unit)
        self.C_ = 1 / (penalty * problem.rows)
        if self._shrinks_means():
            self.weights_ = problem.estimate_trust(penalty)
            self.scorer_ = problem.fit_centroids(penalty, self.weights_)
        else:
            self.weights_, self.scorer_ = np.ones(len(self.classes_)), problem.fit_regression(penalty)


@dataclass(eq=False, repr=False)
class BalancedRidge(_Ridge, _TransferFromMoments):
    """Ridge regression from stored moments, in which a class counts the same however few its rows.

    Parameters
    ----------
    source : Moments
        Fitted on the old classes.
    C : float, default=None
        As in `LSSVM`. None chooses it by generalised cross-validation, whatever the features' scale.
    balanced : bool, default=True
        False is plain ridge regression, which equals a linear `LSSVM` on all the rows.
    readout : {"centroid", "largest"}, default="centroid"
        How a balanced fit predicts. "largest" takes the largest fitted score. "centroid" takes the
        class whose fitted scores are nearest (optimal scoring, or penalised discriminant analysis),
        after shrinking each class by `weights_`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    weights_ : ndarray of shape (n_classes,)
        Near 1 for a well-known class, and less for one with few rows. All 1 without that shrinking.
    C_ : float
        The C that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    def _fit(self, X: Array, labels: Array) -> None:
        super()._fit(X, labels)
        if self._shrinks_means():
            self.chosen_["new class weight"] = round(float(self.weights_[self.new_]), 2)


class StagedRidge(_Ridge, _StagedFromMoments):
    """`BalancedRidge` in stages.

    Parameters
    ----------
    C : float, default=None
        As in `BalancedRidge`. None chooses it at every stage, from the moments of all the rows so far.
    balanced : bool, default=True
        False is plain ridge regression.
    readout : {"centroid", "largest"}, default="centroid"
        As in `BalancedRidge`.

    Attributes
    ----------
    summary_ : Summary
        As in `Moments`.
    weights_ : ndarray of shape (n_classes,)
        Near 1 for a well-known class, and less for one with few rows.
    C_ : float
        The C that was used.
    """

    _derived = ("scorer_", "weights_")


@dataclass(eq=False, repr=False)
class _RandomLayer(parameters.Loss, parameters.Width, Learner):
    """The features of RanPAC: a Gaussian layer with ReLU, scaled so that they have about unit length."""

    _precisions = EITHER_PRECISION

    def _fit_layer(self, X: Array, labels: Array, seed: int | np.random.Generator | None) -> Array:
        """Set the centre, the scale and C from the first rows, and return their features."""
        self.centre_ = X.mean(axis=0, dtype=np.float64)
        self.variance_ = measure_variance(X, self.centre_)
        self._draw_layer(seed)
        features = self._project(X)
        self.C_ = self.C or self._record("C", *choose_C(Linear(), features, labels))
        return features

    def _draw_layer(self, seed: int | np.random.Generator | None) -> None:
        scale = np.sqrt(self.variance_ * self.width / 2) or 1.0
        self.layer_ = np.random.default_rng(seed).normal(size=(self.n_features_in_, self.width)) / scale

    def _project(self, X: Array) -> Array:
        return map_blocks(lambda rows: np.maximum((rows - self.centre_) @ self.layer_, 0), X)


@dataclass(eq=False, repr=False)
class RandomFeatures(_RandomLayer):
    """The source of `RanPAC`: a random layer with ReLU, and the moments of the rows' features.

    Parameters
    ----------
    width : int, default=4000
        The number of random features. The moments take up to 8 * width^2 bytes.
    C : float, default=None
        As in `LSSVM`, for features of about unit length. None chooses it by 5-fold cross-validation.
    random_state : int, Generator or None, default=0
        The seed of the layer.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    centre_ : ndarray of shape (n_features,)
        The mean of the rows.
    layer_ : ndarray of shape (n_features, width)
        The random weights.
    summary_ : Summary
        The classes' `counts` (n_classes,) and `means` (n_classes, width), and the `scatter` (width,
        width) of the rows about those means. With under width / 2 rows, `scatter` is a factor F of F'F.
    C_ : float
        The C that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    random_state: int | np.random.Generator | None = 0

    def _fit(self, X: Array, labels: Array) -> None:
        self.summary_ = Summary.of(self._fit_layer(X, labels, self.random_state), labels, allow_factor=True)


@dataclass(eq=False, repr=False)
class RanPAC(parameters.Balance, _TransferFromMoments):
    """Ridge regression on the random features of all the rows, without keeping the source's.

    Parameters
    ----------
    source : RandomFeatures
        Fitted on the old classes. Its C is used.
    balanced : bool, default=True
        Whether every class's mean has the same weight in the loss. False is RanPAC as published.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    _source_type = RandomFeatures

    def _fit(self, X: Array, labels: Array) -> None:
        super()._fit(self.source._project(X), labels)

    def _solve(self, summary: Summary) -> None:
        self.scorer_ = solve_ridge(summary, self._reuse_C(None), self.balanced)

    def _compute_scores(self, X: Array) -> Array:
        return self.scorer_(self.source._project(X))


@dataclass(eq=False, repr=False)
class StagedRanPAC(parameters.Balance, _RandomLayer, StagedClassifier):
    """`RanPAC` in stages. The base stage sets the rows' centre and scale, and C.

    Parameters
    ----------
    width : int, default=4000
        The number of random features. The moments take up to 8 * width^2 bytes.
    C : float, default=None
        As in `RandomFeatures`. None chooses it by 5-fold cross-validation on the base stage.
    balanced : bool, default=True
        Whether every class's mean has the same weight in the loss.
    random_state : int, default=0
        The seed of the layer, which every stage draws again.

    Attributes
    ----------
    layer_ : ndarray of shape (n_features, width)
        The random weights.
    summary_ : Summary
        As in `RandomFeatures`.
    C_ : float
        The C that was used.
    """

    random_state: NonNegativeInt = 0

    _derived = ("scorer_", "layer_")

    def _learn(self, stage: Stage) -> None:
        if stage.is_base:
            features = self._fit_layer(stage.X, stage.labels, self.random_state)
            self.summary_ = Summary.of(features, stage.labels, allow_factor=True)
        else:
            self._draw_layer(self.random_state)
            self.summary_ = self.summary_.extend(self._project(stage.X), stage.labels, stage.old)
        self.scorer_ = solve_ridge(self.summary_, self.C_, self.balanced)

    def _compute_scores(self, X: Array) -> Array:
        return self.scorer_(self._project(X))
