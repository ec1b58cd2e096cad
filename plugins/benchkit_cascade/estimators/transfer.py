"""Algorithms 3 and 4: one new binary task, learnt with what a cascade found in the old tasks."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from benchkit import BadInput, check_ranges
from benchkit._utils.numeric import Array
from benchkit_cascade import parameters
from benchkit_cascade.estimators import inputs
from benchkit_cascade.estimators.cascade import Cascade
from benchkit_cascade.estimators.inputs import MatrixLike
from benchkit_cascade.solvers.batch import make_solver
from benchkit_cascade.solvers.online import Scale, learn_new_task, schedule_rows
from benchkit_cascade.solvers.problem import Penalty, TrainingSet, densify


@dataclass(frozen=True, eq=False)
class Subspaces:
    """All that Algorithm 3 needs of the old tasks."""

    features: int
    bases: list[Array]  # (features, rank) orthonormal, for each level that is not zero

    @classmethod
    def of(cls, source: Cascade, variance: float, project: str) -> "Subspaces":
        check_is_fitted(source)
        levels = source.level_coefs_.astype(np.float64)
        bases = []
        for weights in levels if project == "increments" else levels.cumsum(axis=0):
            used = weights.any(axis=0)
            if used.any():
                vectors, values, _ = np.linalg.svd(weights[:, used].T, full_matrices=False)
                explained = np.cumsum(values**2)
                rank = 1 + np.searchsorted(explained, variance * explained[-1] * (1 - 1e-12))
                bases.append(np.zeros((len(used), rank), np.float32))
                bases[-1][used] = vectors[:, :rank]
        return cls(levels.shape[2], bases)


@dataclass(frozen=True, eq=False)
class Subgradients:
    """All that Algorithm 4 needs of the old tasks: they enter its step only through one norm per feature."""

    penalties: Array  # (levels, 2) entry and group
    squares: Array  # (levels, features) squared norms of the old tasks' softened mean subgradients
    weights: Array  # (levels, features) the mean of the old tasks' weights
    biases: Array  # (levels,) likewise
    steps: int
    scale: Scale

    @property
    def features(self) -> int:
        return self.squares.shape[1]

    @classmethod
    def of(cls, source: Cascade) -> "Subgradients":
        check_is_fitted(source)
        online = source.online_
        if online is None:
            raise BadInput("the source must be a Cascade that has been trained with solver='online'")
        counts, squares, weights = np.maximum(online.counts, 1)[:, None], [], []
        for level, (entry, _) in enumerate(online.penalties):
            squares.append(np.sum(np.maximum(np.abs(online.sums[level]) / counts - entry, 0) ** 2, axis=0))
            weights.append(online.weights(level).mean(axis=0, dtype=np.float64))
        arrays = (
            np.array(online.penalties),
            np.array(squares),
            np.array(weights),
            online.biases().mean(axis=1),
        )
        return cls(*arrays, max(int(online.counts.max()), 1), online.scale)

    @classmethod
    def none(cls, features: int, scale: Scale) -> "Subgradients":
        """Return one level with no penalty and no old task, on which Algorithm 4 is Algorithm 2."""
        nothing = np.zeros((1, features))
        return cls(np.zeros((1, 2)), nothing, nothing, np.zeros(1), 1, scale)


class _NewTask(ClassifierMixin, BaseEstimator):
    """A linear model of one binary task."""

    coef_: Array  # (1, features)
    intercept_: Array  # (1,)

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the new task.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            Their labels, of which there must be two.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight, 0 or more.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_ranges(self)
        train, classes, _ = inputs.make_training_set(self, X, y, None, sample_weight)
        task = np.zeros(len(train.labels), np.intp)
        self.classes_ = inputs.validate_classes(classes, task)
        self._fit(TrainingSet(train.X, train.labels, task, train.weight, 1))
        return self

    def decision_function(self, X: MatrixLike) -> Array:
        """Score each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            In favour of the greater label.
        """
        check_is_fitted(self, "coef_")
        return inputs.validate_features(self, X) @ self.coef_[0] + self.intercept_[0]

    def predict(self, X: MatrixLike) -> Array:
        """Label each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            A label of `classes_` for each row.
        """
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # a plain clone would forget what the source learnt

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.classifier_tags.multi_class = True, False
        return tags

    def _fit(self, train: TrainingSet) -> None:
        raise NotImplementedError

    def _check_width(self, features: int) -> None:
        if features != self.n_features_in_:
            raise BadInput(f"X has {self.n_features_in_} features, but the source was fitted on {features}")


@dataclass(eq=False, repr=False)
class ProjectionTransfer(parameters.Projection, _NewTask):
    """Algorithm 3: level by level, an unpenalised fit inside the span of the old tasks' weights.

    Parameters
    ----------
    source : Cascade, default=None
        Fitted on the old tasks. With None, the task is learnt alone (NoKT-Batch).
    variance : float, default=0.999
        The share of a level's variance that its subspace keeps.
    project : {"increments", "sums"}, default="increments"
        Whether a level's matrix is its increment, or the sum of the levels so far.
    smoothing : float, default=1.0
        The width of the hinge's rounded corner, in the batch solver.
    tol : float, default=0.01
        The batch solver stops when the gradient is within tol * phi of an optimal one.
    max_iter : int, default=100000
        The batch solver's most steps for a level.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels.
    coef_ : ndarray of shape (1, n_features)
        The new task's weights.
    intercept_ : ndarray of shape (1,)
        Its intercept.
    ranks_ : list of int
        The dimension of each subspace.
    n_iter_ : int
        The steps of all levels together.
    converged_ : bool
        Whether every level met `tol`.
    """

    source: Cascade | Subspaces | None = None

    def _fit(self, train: TrainingSet) -> None:
        known = self.source
        bases: list[Array] = []
        if known is not None:
            known = (
                known if isinstance(known, Subspaces) else Subspaces.of(known, self.variance, self.project)
            )
            self._check_width(known.features)
            bases = known.bases
        self.ranks_ = [basis.shape[1] for basis in bases]
        self.n_iter_, self.converged_ = 0, True
        # A source with no weights has nothing to teach, so then too the task is learnt alone.
        coef, bias = (np.zeros(train.X.shape[1]), 0.0) if bases else self._fit_increment(train, 0.0)
        for basis in bases:
            projected = (train.X @ basis).astype(train.X.dtype)
            inside = TrainingSet(projected, train.labels, train.task, train.weight, 1)
            # A level sees only the part of the weights so far that lies in its subspace. The rest stays in
            # the model all the same, so its mean score counts as part of the bias.
            seen = projected @ (basis.T @ coef)
            offset = seen + bias + np.average(train.X @ coef - seen, weights=train.weight)
            step, shift = self._fit_increment(inside, offset.astype(projected.dtype))
            coef, bias = coef + basis @ step, bias + shift
        self.coef_, self.intercept_ = coef[None], np.array([bias])
        if not self.converged_:
            inputs.warn_unconverged(self.tol, self.max_iter)

    def _fit_increment(self, train: TrainingSet, offset: Array | float) -> tuple[Array, float]:
        solver = make_solver(train, self.smoothing, self.tol, self.max_iter)
        level = solver.solve(Penalty(0.0, 0.0), offset)
        self.n_iter_ += level.steps
        self.converged_ &= level.converged
        weights = solver.design.uncentre(level.weights)[:, 0]
        return weights[:-1], float(weights[-1])


@dataclass(eq=False, repr=False)
class OnlineTransfer(parameters.OnlineTransfer, _NewTask):
    """Algorithm 4: the online cascade goes on with one more task, the old tasks' subgradients held fixed.

    Parameters
    ----------
    source : Cascade, default=None
        Fitted on the old tasks with `solver="online"`. Its lambdas, phis and gamma are reused. With
        None, the task is learnt alone (NoKT-On-NoReg).
    gamma : float, default=None
        In place of the source's, or of one that follows the scale of the rows.
    epochs : int, default=100
        Passes over the rows.
    random_state : int, RandomState or None, default=0
        The seed of the rows' order.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels.
    coef_ : ndarray of shape (1, n_features)
        The new task's weights.
    intercept_ : ndarray of shape (1,)
        Its intercept.
    level_coefs_ : ndarray of shape (n_levels, n_features)
        Each level's part of the weights.
    """

    source: Cascade | Subgradients | None = None
    _: KW_ONLY
    random_state: int | np.random.RandomState | None = 0

    def _fit(self, train: TrainingSet) -> None:
        order = schedule_rows(train, self.epochs, check_random_state(self.random_state))
        used, order = np.unique(order, return_inverse=True)
        rows, signs = densify(train.X[used]).astype(np.float64), train.signs[used].astype(np.float64)
        known = self.source
        if known is None:
            known = Subgradients.none(
                rows.shape[1], Scale.of(rows) if self.gamma is None else Scale(self.gamma)
            )
        elif not isinstance(known, Subgradients):
            known = Subgradients.of(known)
        self._check_width(known.features)
        scale, weights, biases = known.scale, known.weights.copy(), known.biases.copy()
        old = (known.penalties.copy(), known.squares.copy(), scale.gamma / np.sqrt(known.steps))
        gamma = float(scale.gamma if self.gamma is None else self.gamma)
        learn_new_task(scale.centre(rows), signs, order, weights, biases, *old, gamma, scale.bias_rate)
        self.level_coefs_, self.coef_ = weights, weights.sum(axis=0, keepdims=True)
        self.intercept_ = scale.intercepts(self.coef_, biases.sum(keepdims=True))
