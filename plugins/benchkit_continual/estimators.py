"""The class-incremental classifiers, each a subclass of `benchkit_incremental.StagedClassifier`."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

import benchkit
from benchkit import NonNegativeInt
from benchkit._utils.numeric import Array
from benchkit_continual import parameters
from benchkit_incremental import (
    LSSVM,
    ReplayClassifier,
    Stage,
    StagedClassifier,
    add_outer_products,
    compute_softmax_errors,
    fit_softmax,
    solve_with_ridge,
)
from benchkit_incremental.costs import BLOCK_ROWS

NEGLIGIBLE = 1e-12  # a scatter of unit rows that is only rounding
RELATIVE_C = 10.0  # the logistic regression's default C, times the rows' total variance


class SimpleCIL(StagedClassifier):
    """Predicts the class whose mean has the largest cosine with the row (Zhou and others, 2023).

    Attributes
    ----------
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean of the rows as they are.
    prototypes_ : ndarray of shape (n_classes, n_features)
        Those means at unit length.
    """

    _precisions = (np.float64, np.float32)
    _derived = ("prototypes_",)

    def _start(self, stage: Stage) -> None:
        self.means_ = np.empty((0, self.n_features_in_))

    def _learn(self, stage: Stage) -> None:
        self.means_ = stage.merge_means(self.means_, stage.X)
        self.prototypes_ = normalize(self.means_)

    def _compute_scores(self, X: Array) -> Array:
        return normalize(X) @ self.prototypes_.T


class TEEN(parameters.TEEN, SimpleCIL):
    """`SimpleCIL`, with each later class pulled toward similar base classes (Wang and others, 2023).

    Parameters
    ----------
    alpha : float, default=0.5
        The base classes' part in a later class's prototype, from 0 to 1.
    sharpness : float, default=16
        Multiplies the cosines in the softmax that weighs the base classes.

    Attributes
    ----------
    is_base_ : ndarray of shape (n_classes,)
        Whether a class came in the first stage.
    prototypes_ : ndarray of shape (n_classes, n_features)
        The calibrated means, at unit length.
    """

    def _learn(self, stage: Stage) -> None:
        super()._learn(stage)
        self.is_base_: Array = stage.counts > 0 if stage.is_base else stage.widen(self.is_base_)
        means, base = self.prototypes_, self.prototypes_[self.is_base_]
        borrowed = normalize(softmax(self.sharpness * means @ base.T, axis=1) @ base)
        alpha = np.where(self.is_base_, 0, self.alpha)[:, None]
        self.prototypes_ = normalize((1 - alpha) * means + alpha * borrowed)


class StreamingLDA(parameters.StreamingLDA, StagedClassifier):
    """Streaming LDA (Hayes and Kanan, 2020): each later row updates the covariance, so their order matters.

    Parameters
    ----------
    shrinkage : float, default=1e-4
        s in (1 - s) * covariance + s * I, above 0 and at most 1.

    Attributes
    ----------
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean.
    covariance_ : ndarray of shape (n_features, n_features)
        The shared covariance, before shrinking.
    coef_ : ndarray of shape (n_classes, n_features)
    intercept_ : ndarray of shape (n_classes,)
        The discriminants.
    """

    _derived = ("coef_", "intercept_")

    def _start(self, stage: Stage) -> None:
        self.means_ = np.empty((0, self.n_features_in_))

    def _learn(self, stage: Stage) -> None:
        from sklearn.covariance import OAS  # slow to import, and no other method needs it

        means = stage.merge_means(self.means_, stage.X)
        if not stage.is_base:
            self.covariance_: Array = self._stream(stage)
        elif len(stage.X) > 1:
            estimate = OAS(store_precision=False, assume_centered=True)
            self.covariance_ = estimate.fit(stage.X - means[stage.labels]).covariance_
        else:
            self.covariance_ = np.zeros((self.n_features_in_, self.n_features_in_))
        self.means_ = means
        self.coef_ = solve_with_ridge((1 - self.shrinkage) * self.covariance_, self.shrinkage, means.T).T
        self.intercept_ = -np.vecdot(self.coef_, means) / 2

    def _stream(self, stage: Stage) -> Array:
        """Return the covariance after the row-by-row updates, which are unrolled into one product."""
        residuals, means = np.empty_like(stage.X), stage.widen(self.means_)
        for number in np.flatnonzero(stage.counts):
            members = stage.labels == number
            steps = stage.X[members] - means[number]
            seen = np.maximum(stage.earlier[number] + np.arange(len(steps)), 1)
            residuals[members] = steps - (steps.cumsum(axis=0) - steps) / seen[:, None]
        before = stage.earlier.sum() + np.arange(len(residuals))
        residuals *= np.sqrt(before / (before + 1))[:, None]
        return (before[0] * self.covariance_ + residuals.T @ residuals) / (before[-1] + 1)

    def _compute_scores(self, X: Array) -> Array:
        return X @ self.coef_.T + self.intercept_


class FeCAM(parameters.FeCAM, StagedClassifier):
    """FeCAM (Goswami and others, 2023): the nearest mean, in each class's shrunken correlation metric.

    This is the authors' form for pretrained transformers, on rows of unit length.

    A class without two distinct rows borrows the pooled covariance of the others. If no class has two, the
    distance is Euclidean.

    Parameters
    ----------
    alpha : float, default=1
        So many times a covariance's mean variance is added to its diagonal. Above 0.

    Attributes
    ----------
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean of the unit rows.
    axes_ : list of ndarray of shape (rank, n_features)
        For each class, orthogonal rows A such that A'A is its scatter about the mean.
    """

    _derived = ("pooled_axes_",)

    def _start(self, stage: Stage) -> None:
        self.means_ = np.empty((0, self.n_features_in_))
        self.axes_: list[Array] = []

    def _learn(self, stage: Stage) -> None:
        X, before, none = normalize(stage.X), stage.widen(self.means_), np.empty((0, self.n_features_in_))
        self.means_ = stage.merge_means(self.means_, X)
        earlier = dict(zip(stage.old.tolist(), self.axes_, strict=True))
        self.axes_ = [earlier.get(number, none) for number in range(len(before))]
        for number in np.flatnonzero(stage.counts):
            mean = self.means_[number]
            shift = np.sqrt(stage.earlier[number]) * (before[number] - mean)
            residuals = np.vstack([self.axes_[number], shift, X[stage.labels == number] - mean])
            self.axes_[number] = _find_axes(residuals)
        is_needed = not all(map(len, self.axes_))
        self.pooled_axes_ = _find_axes(np.vstack(self.axes_)) if is_needed else none

    def _compute_scores(self, X: Array) -> Array:
        X, scales, distances = normalize(X), [], np.empty((len(self.means_), len(X)))
        for number, (mean, axes) in enumerate(zip(self.means_, self.axes_, strict=True)):
            scale, discount = self._invert_correlation(axes if len(axes) else self.pooled_axes_)
            along = X @ discount.T
            along -= discount @ mean
            distances[number] = -np.vecdot(along, along)
            scales.append(scale)
        weighted = np.array(scales) * self.means_
        distances += scales @ (X * X).T - 2 * weighted @ X.T + np.vecdot(weighted, self.means_)[:, None]
        return -distances.T

    def _invert_correlation(self, axes: Array) -> tuple[Array, Array]:
        """Return s and D such that the inverse is diag(s) - D'D (Woodbury). The scale cancels."""
        if not len(axes):
            return np.ones(self.n_features_in_), axes
        squares = axes**2
        ridge = self.alpha * squares.sum() / self.n_features_in_
        scale = 1 + squares.sum(axis=0) / ridge
        return scale, axes * np.sqrt(scale) / np.sqrt(squares.sum(axis=1, keepdims=True) + ridge)


def _find_axes(residuals: Array) -> Array:
    """Return the fewest orthogonal rows that give the same scatter, from the smaller Gram matrix."""
    if len(residuals) < residuals.shape[1]:
        values, vectors = np.linalg.eigh(residuals @ residuals.T)
        axes = vectors.T @ residuals
    else:
        values, vectors = np.linalg.eigh(residuals.T @ residuals)
        axes = (vectors * np.sqrt(np.abs(values))).T
    return axes[values > NEGLIGIBLE * values.max(initial=1)]


@dataclass(eq=False, repr=False)
class ACIL(parameters.ACIL, StagedClassifier):
    """ACIL (Zhuang and others, 2022): ridge regression on random ReLU features.

    It keeps sums that give the same model as the paper's recursion.

    Parameters
    ----------
    width : int or None, default=8192
        The number of random features; the sums take up to 8 * width^2 bytes. None uses the rows as they are.
    gamma : float, default=0.1
        The penalty, above 0.
    random_state : int, default=0
        The seed of the layer, which every stage draws again.

    Attributes
    ----------
    layer_ : ndarray of shape (n_features, width), or None
        The random weights.
    gram_ : ndarray of shape (width, width)
        The sum of the features' outer products. With under width / 2 rows, it holds their features instead.
    means_ : ndarray of shape (n_classes, width)
        Each class's mean of the features.
    coef_ : ndarray of shape (n_classes, width)
        The fitted weights.
    """

    _precisions = (np.float64, np.float32)
    _derived = ("layer_", "coef_")

    random_state: NonNegativeInt = 0

    def _start(self, stage: Stage) -> None:
        width = self.width or self.n_features_in_
        self.gram_: Array = np.empty((0, width))
        self.means_: Array = np.empty((0, width))

    def _learn(self, stage: Stage) -> None:
        self.layer_ = self._draw_layer(self.width) if self.width else None
        sums = stage.widen(self.means_) * stage.earlier[:, None]
        for start in range(0, len(stage.X), BLOCK_ROWS):
            features = self._project(stage.X[start : start + BLOCK_ROWS].astype(np.float64))
            self.gram_ = add_outer_products(self.gram_, features)
            sums += (np.arange(len(sums))[:, None] == stage.labels[start : start + BLOCK_ROWS]) @ features
        self.means_ = sums / self.counts_[:, None]
        self.coef_ = solve_with_ridge(self.gram_, self.gamma, sums.T).T

    def _draw_layer(self, width: int) -> Array:
        bound = self.n_features_in_**-0.5
        return np.random.default_rng(self.random_state).uniform(-bound, bound, (self.n_features_in_, width))

    def _project(self, X: Array) -> Array:
        return X if self.layer_ is None else np.maximum(X @ self.layer_, 0)

    def _compute_scores(self, X: Array) -> Array:
        return self._project(X) @ self.coef_.T


class Herding(parameters.Herding, ReplayClassifier):
    """The nearest mean direction of a few rows of each class, as in iCaRL (Rebuffi and others, 2017).

    Parameters
    ----------
    budget : int, default=2000
        The rows kept in all. Classes share it equally, and give up their last picks as others arrive.
    per_class : int, default=None
        The rows kept of each class, in place of `budget`.

    Attributes
    ----------
    rows_, labels_ : ndarray
        As in `benchkit_incremental.ReplayClassifier`.
    prototypes_ : ndarray of shape (n_classes, n_features)
        Each class's mean of its kept unit rows, at unit length.
    """

    _derived = ("prototypes_",)

    def _learn(self, stage: Stage) -> None:
        classes = len(self.classes_)
        per_class = self.per_class or self.budget // classes
        if not per_class:
            raise benchkit.BadInput(
                f"A budget of {self.budget} cannot keep a row of each of {classes} classes; "
                "raise budget, or set per_class."
            )
        self._keep(stage, per_class)
        starts = np.searchsorted(self.labels_, np.arange(classes))
        self.prototypes_ = normalize(np.add.reduceat(normalize(self.rows_.astype(float)), starts))

    def _compute_scores(self, X: Array) -> Array:
        return normalize(X) @ self.prototypes_.T


class ReplayLSSVM(parameters.ReplayLSSVM, ReplayClassifier):
    """A linear `LSSVM` on the very rows that `ChainedMultiple` keeps, without any transfer.

    Parameters
    ----------
    C : float, default=None
        The weight of the loss, above 0. None chooses it at every stage, by 5-fold cross-validation.
    per_class : int, default=5
        The rows that are kept of each class, picked by herding.

    Attributes
    ----------
    rows_, labels_ : ndarray
        As in `benchkit_incremental.ReplayClassifier`.
    C_ : float
        The C that was used.
    """

    _derived = ("scorer_",)

    def _learn(self, stage: Stage) -> None:
        self._keep(stage, self.per_class)
        model = LSSVM(self.C).fit(self.rows_, self.labels_)
        self.scorer_, self.C_ = model.scorer_, model.C_
        self.chosen_, self.grids_ = model.chosen_, model.grids_


class Joint(parameters.Joint, ReplayClassifier):
    """Logistic regression, refitted on every row so far.

    Parameters
    ----------
    C : float, default=None
        The weight of the loss, above 0. None takes 10 over the rows' total variance.
    balanced : bool, default=True
        Whether every class has the same total weight. Without it, classes with few rows are seldom predicted.

    Attributes
    ----------
    rows_, labels_ : ndarray
        As in `benchkit_incremental.ReplayClassifier`.
    coef_ : ndarray of shape (n_classes, n_features)
    intercept_ : ndarray of shape (n_classes,)
        The classes' logits.
    """

    _derived = ("coef_", "intercept_")

    def _learn(self, stage: Stage) -> None:
        self._keep(stage, None)
        C = self.C or RELATIVE_C / (self.rows_.var(axis=0, dtype=float).sum() or 1)
        if len(self.classes_) == 2:  # so that C means what it does in scikit-learn, which fits one vector
            C /= 2
        weights = (self.counts_.mean() / self.counts_)[self.labels_] if self.balanced else None
        self.coef_, self.intercept_ = fit_softmax(self.rows_, self.labels_, C, weights)

    def _compute_scores(self, X: Array) -> Array:
        return X @ self.coef_.T + self.intercept_


class FineTune(parameters.FineTune, StagedClassifier):
    """A softmax layer on unit rows, trained by gradient descent on each stage's mean cross-entropy.

    Parameters
    ----------
    masked : bool, default=False
        Whether the softmax covers only the stage's own classes, so that the others' weights stay as they are.
    steps : int, default=500
        The number of full gradient steps in a stage.
    rate : float, default=1
        Their size, above 0.

    Attributes
    ----------
    weights_ : ndarray of shape (n_classes, n_features + 1)
        In single precision, with the bias last. A new class's start at 0.
    """

    def _start(self, stage: Stage) -> None:
        self.weights_: Array = np.empty((0, self.n_features_in_ + 1), np.float32)

    def _learn(self, stage: Stage) -> None:
        weights = stage.widen(self.weights_)
        trained = np.flatnonzero(stage.counts) if self.masked else np.arange(len(weights))
        X, labels = _append_bias(stage.X).astype(np.float32), np.searchsorted(trained, stage.labels)
        weights[trained] = self._descend(weights[trained], X, labels)
        self.weights_ = weights

    def _descend(self, weights: Array, X: Array, labels: Array) -> Array:
        scaled, columns = X * np.float32(self.rate / len(X)), np.ascontiguousarray(X.T)
        if len(X) > 2 * X.shape[1]:
            for _ in range(self.steps):
                weights -= compute_softmax_errors(weights @ columns, labels) @ scaled
            return weights
        # With few rows, the same steps cost less as sums of the rows.
        start, gram = weights @ columns, scaled @ columns
        total = np.zeros_like(start)
        for _ in range(self.steps):
            total += compute_softmax_errors(start - total @ gram, labels)
        return weights - total @ scaled

    def _compute_scores(self, X: Array) -> Array:
        return _append_bias(X) @ self.weights_.T


def _append_bias(X: Array) -> Array:
    """Return the rows at unit length, with a column of ones."""
    return np.column_stack([normalize(X), np.ones(len(X))])
