"""The few-shot classifiers. `fit` takes an episode's support set, and a call of `predict` its queries."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_X_y
from sklearn.utils.validation import check_is_fitted, validate_data

from benchkit import BadInput, NonNegativeInt
from benchkit._utils.numeric import Array, normalise
from benchkit_episodes import parameters
from benchkit_episodes.parameters import require_non_negative
from benchkit_episodes.solvers import share_rows
from benchkit_incremental import ScoringClassifier, fit_softmax


def average_members(members: Array, X: Array) -> Array:
    """Return each class's mean. `members` is a mask of shape (classes, rows)."""
    weights = members.astype(X.dtype)
    return (weights / weights.sum(axis=1, keepdims=True)) @ X


@dataclass(eq=False, repr=False)
class EpisodeClassifier(ScoringClassifier):
    """Base of the few-shot classifiers, which see all the queries of a call together.

    A subclass learns in `_learn(X, members)`, where `members` is a mask of shape (classes, rows), and scores
    in `_compute_scores(X)`. Both get rows that have been through `_transform`.
    """

    validate: bool = field(default=True, kw_only=True)

    _precisions = (np.float64, np.float32)

    def _start_fit(self, X: Any, y: Any) -> tuple[Array, Array]:
        return self._validate(X, y, reset=True) if self.validate else (X, y)

    def _fit(self, X: Array, y: Array) -> None:
        rows = self._transform(X)
        self.classes_ = np.array(sorted(set(y.tolist())), y.dtype)  # for a few rows, quicker than np.unique
        self._learn(rows, self.classes_[:, None] == y)

    def _map_rows(self, function: Callable[[Array], Array], X: Any) -> Array:
        if self.validate:
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, dtype=self._precisions)
        return function(self._transform(X))

    def _transform(self, X: Array) -> Array:
        return X

    def _learn(self, X: Array, members: Array) -> None:
        raise NotImplementedError


class RootClassifier(EpisodeClassifier):
    """Base of the classifiers that take square roots. They refuse negative values, whatever `validate` is."""

    _offset = 0.0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _transform(self, X: Array) -> Array:
        require_non_negative(X)
        return np.sqrt(X + self._offset)


class ProtoNet(EpisodeClassifier):
    """Predicts the class whose support mean is nearest (Snell and others, 2017). No backbone is trained.

    Parameters
    ----------
    validate : bool, default=True
        Whether to check the input, which takes longer than an episode. Without it, X must be a finite array
        of floats, and y an array.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean.
    """

    def _learn(self, X: Array, members: Array) -> None:
        self.means_ = average_members(members, X)

    def _compute_scores(self, X: Array) -> Array:
        # Minus half the squared distance, but for a term per row. Measured from the middle of the means, an
        # offset in the features costs no digits, and every row's scores have the same sum.
        middle = self.means_.sum(axis=0) / len(self.means_)
        spokes = self.means_ - middle
        return X @ spokes.T - np.vecdot(spokes, self.means_ + middle) / 2


@dataclass(eq=False, repr=False)
class SimpleShot(ProtoNet):
    """`ProtoNet` on centred rows of unit length: the form called CL2N (Wang and others, 2019).

    Parameters
    ----------
    centre : array-like of shape (n_features,), default=None
        The mean of the base classes' rows. None centres nothing.
    validate : bool, default=True
        As in `ProtoNet`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean of the centred rows of unit length.
    """

    centre: ArrayLike | None = None

    def _transform(self, X: Array) -> Array:
        if self.centre is None:
            return normalise(X)
        centre = np.asarray(self.centre)
        if centre.shape != X.shape[1:] or (self.validate and not np.isfinite(centre).all()):
            raise BadInput(f"centre must be {X.shape[1]} finite numbers. Give the base rows' mean(axis=0).")
        return normalise(X - centre)


@dataclass(eq=False, repr=False)
class Logistic(parameters.Logistic, EpisodeClassifier):
    """Multinomial logistic regression on rows of unit length (Tian and others, 2020).

    Parameters
    ----------
    C : float, default=1
        The weight of the summed loss against half the weights' squared norm.
    validate : bool, default=True
        As in `ProtoNet`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_features)
        Each class's weights.
    intercept_ : ndarray of shape (n_classes,)
        Each class's bias.
    """

    def _transform(self, X: Array) -> Array:
        return normalise(X)

    def _learn(self, X: Array, members: Array) -> None:
        self.coef_, self.intercept_ = fit_softmax(X, members.argmax(axis=0), self.C)

    def _compute_scores(self, X: Array) -> Array:
        return X @ self.coef_.T + self.intercept_


@dataclass(frozen=True, eq=False)
class BaseClasses:
    """What `Calibration` keeps of the base classes.

    Attributes
    ----------
    means : ndarray of shape (n_classes, n_features)
        Each class's mean, in the order of the labels.
    factors : sequence of ndarray of shape (min(n_rows, n_features), n_features)
        For each class F, in single precision, such that F.T @ F is its sample covariance. That is never
        larger than the covariance, and drawing rows from it needs no decomposition.
    """

    means: Array
    factors: Sequence[Array]

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike) -> Self:
        """Summarise the base classes.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Their rows. As in the authors' code, no roots are taken of these.
        y : array-like of shape (n_rows,)
            Their labels.

        Returns
        -------
        BaseClasses
        """
        rows, labels = check_X_y(X, y)
        means, factors = [], []
        for label in np.unique(labels):
            members = rows[labels == label].astype(np.float64)
            means.append(members.mean(axis=0))
            deviations = (members - means[-1]) / math.sqrt(max(len(members) - 1, 1))
            factors.append(np.asarray(np.linalg.qr(deviations, mode="r"), dtype=np.float32))
        return cls(np.array(means), factors)


@dataclass(eq=False, repr=False)
class _WithBase(RootClassifier):
    base: BaseClasses | None = None  # declared apart, to come first in the signature


@dataclass(eq=False, repr=False)
class Calibration(parameters.Calibration, _WithBase):
    """Logistic regression on the support's roots and on Gaussian rows about them (Yang and others, 2021).

    Parameters
    ----------
    base : BaseClasses, default=None
        With None, the rows are drawn about the support rows themselves, and vary only by `alpha`.
    neighbours : int, default=2
        How many base classes lend their mean and covariance to a support row.
    alpha : float, default=0.21
        Added to every entry of the covariance.
    draws : int, default=750
        The rows drawn for each class, shared equally among its support rows and rounded down.
    C : float, default=1
        As in `Logistic`.
    random_state : int, default=None
        Seeds the draws.
    validate : bool, default=True
        As in `ProtoNet`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_features)
        Each class's weights, for the roots of a row.
    intercept_ : ndarray of shape (n_classes,)
        Each class's bias.
    """

    random_state: NonNegativeInt | None = None

    def _learn(self, X: Array, members: Array) -> None:
        base = BaseClasses(X[:0], []) if self.base is None else self.base
        if not isinstance(base, BaseClasses) or base.means.shape[1] != X.shape[1]:
            raise BadInput(f"base must be BaseClasses.of(X, y), for rows of the same {X.shape[1]} features.")
        random, labels = np.random.default_rng(self.random_state), members.argmax(axis=0)
        counts = self.draws // members.sum(axis=1)[labels]
        drawn = [self._draw(base, row, count, random) for row, count in zip(X, counts, strict=True)]
        rows, labels = np.vstack([X, *drawn]), np.concatenate([labels, labels.repeat(counts)])
        self.coef_, self.intercept_ = fit_softmax(rows, labels, self.C)

    def _draw(self, base: BaseClasses, row: Array, count: int, random: np.random.Generator) -> Array:
        nearest = np.argsort(np.linalg.norm(base.means - row, axis=1), kind="stable")[: self.neighbours]
        mean = (row + base.means[nearest].sum(axis=0)) / (len(nearest) + 1)
        # Stacked factors add their covariances, and a constant row adds its square to every entry.
        lent = [base.factors[number] / math.sqrt(len(nearest)) for number in nearest]
        factor = np.vstack([*lent, np.full(len(row), math.sqrt(self.alpha), np.float32)])
        return mean.astype(row.dtype) + random.standard_normal((count, len(factor)), np.float32) @ factor

    def _compute_scores(self, X: Array) -> Array:
        return X @ self.coef_.T + self.intercept_


class BDCSPN(SimpleShot):
    """Rectifies `SimpleShot`'s means with the queries, and predicts by cosine (Liu and others, 2020).

    Parameters
    ----------
    centre : array-like of shape (n_features,), default=None
        As in `SimpleShot`.
    validate : bool, default=True
        As in `ProtoNet`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    means_ : ndarray of shape (n_classes, n_features)
        As in `SimpleShot`.
    support_ : ndarray of shape (n_rows, n_features)
        The support rows, centred and of unit length.
    members_ : ndarray of shape (n_classes, n_rows)
        Whether each of them is in each class.
    """

    def _learn(self, X: Array, members: Array) -> None:
        super()._learn(X, members)
        self.support_, self.members_ = X, members

    def _compute_scores(self, X: Array) -> Array:
        rows = np.vstack([self.support_, X + (self.support_.mean(axis=0) - X.mean(axis=0))])
        cosines = normalise(self.means_) @ normalise(rows).T
        guesses = cosines[:, len(self.support_) :].argmax(axis=0)
        members = np.hstack([self.members_, np.arange(len(cosines))[:, None] == guesses])
        return X @ normalise((members * np.exp(cosines)) @ rows).T


@dataclass(eq=False, repr=False)
class PTMAP(parameters.PTMAP, RootClassifier):
    """Moves the support means toward equal shares of the queries (Hu and others, 2021).

    It presumes that the queries hold equally many rows of each class, and does badly where they do not.

    Parameters
    ----------
    sharpness : float, default=10
        Multiplies the squared distances in the transport's kernel.
    rate : float, default=0.2
        The share of the way that a mean moves in one step.
    steps : int, default=20
        The number of steps.
    validate : bool, default=True
        As in `ProtoNet`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    means_ : ndarray of shape (n_classes, n_features)
        Each class's mean of the transformed support rows.
    counts_ : ndarray of shape (n_classes,)
        The number of those rows.
    """

    _offset = 1e-6

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # of two features, normalising twice leaves little but a sign
        return tags

    def _transform(self, X: Array) -> Array:
        rows = normalise(super()._transform(X.astype(np.float64)))
        return normalise(rows - rows.mean(axis=0))

    def _learn(self, X: Array, members: Array) -> None:
        self.means_, self.counts_ = average_members(members, X), members.sum(axis=1)

    def _compute_scores(self, X: Array) -> Array:
        means, biases = self.means_, np.zeros(len(self.means_))
        sums, totals = self.counts_[:, None] * means, self.counts_[:, None] + len(X) / len(means)
        columns = np.multiply(2 * self.sharpness, X.T, order="C")
        for _ in range(self.steps + 1):
            # Minus the squared distances, but for terms of one row, which cancel.
            plan, biases = share_rows(
                means @ columns - self.sharpness * np.vecdot(means, means)[:, None], biases
            )
            means = means + self.rate * ((sums + plan @ X) / totals - means)
        return plan.T
