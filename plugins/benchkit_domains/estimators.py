"""The domain adaptation classifiers. Each maps the rows of two domains, and trains one classifier on them.

An estimator names its parameter class last among its bases, so that `random_state` ends its signature.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import benchkit
from benchkit._utils.numeric import Array, normalise
from benchkit_domains import parameters
from benchkit_domains.parameters import make_classifier
from benchkit_domains.solvers import decompose, find_leading, find_principal_axes, solve_plan

MOST_PAIRS = 50_000_000  # of a source row and a target row, in a transport plan; each takes 16 bytes
_ROUNDING = 1e-10  # a deviation of this share of the mean


@dataclass(frozen=True, eq=False)
class Pair:
    """The rows of two domains. The target's labelled rows come first, so `target_y` may be shorter."""

    source: Array
    source_y: Array
    target: Array
    target_y: Array

    @property
    def labelled(self) -> Array:
        return self.target[: len(self.target_y)]

    @property
    def y(self) -> Array:
        return np.concatenate([self.source_y, self.target_y])


def _offers(name: str) -> Any:
    """Make a method available only if the classifier has it."""
    return available_if(lambda self: hasattr(make_classifier(self.classifier, None), name))


@dataclass(eq=False, repr=False)
class DomainClassifier(parameters.Classifier, ClassifierMixin, BaseEstimator):
    """The base of the estimators. Each learns from two domains, and predicts for rows of the target.

    Parameters
    ----------
    classifier : str or classifier, default="1nn"
        "1nn", "cosine-1nn", "logistic", "ridge", "linear-svm", "rbf-svm", an import path such as
        "sklearn.svm.SVC(C=10)", or a scikit-learn classifier, which is cloned.
    random_state : int or None, default=None
        The seed of a classifier that has none.

    Attributes
    ----------
    classifier_ : classifier
        Fitted on the adapted rows.
    classes_ : ndarray of shape (n_classes,)
        The labels that it was trained on.
    """

    _needs_target = True

    random_state: int | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        is_target: ArrayLike | None = None,
        unlabelled: ArrayLike | None = None,
    ) -> Self:
        """Adapt, and train the classifier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            The labelled rows.
        is_target : array-like of bool, shape (n_samples,), optional
            Which of them are the target's. By default all are the source's.
        unlabelled : array-like of shape (n_others, n_features), optional
            Further rows of the target.

        Returns
        -------
        self
        """
        benchkit.check_ranges(self)
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        in_target = np.zeros(len(rows), bool) if is_target is None else np.asarray(is_target)
        if in_target.dtype != bool or in_target.shape != labels.shape or in_target.all():
            raise ValueError("is_target must be True or False for each row, and False for at least one.")
        target = rows[in_target]
        if unlabelled is not None:
            others = validate_data(self, unlabelled, dtype=np.float64, reset=False, ensure_min_samples=0)
            target = np.vstack([target, others])
        if self._needs_target and not len(target):
            raise ValueError(
                f"{type(self).__name__} needs target rows. Pass is_target= or unlabelled= to fit."
            )
        self._learn(Pair(rows[~in_target], labels[~in_target], target, labels[in_target]))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Label rows of the target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._label(self._prepare(X))

    @_offers("decision_function")
    def decision_function(self, X: ArrayLike) -> Array:
        """Score rows of the target, if the classifier can. The shapes are the classifier's."""
        rows = self._prepare(X)
        return self.classifier_.decision_function(rows)

    @_offers("predict_proba")
    def predict_proba(self, X: ArrayLike) -> Array:
        """Give probabilities for rows of the target, if the classifier can. A column is a class."""
        rows = self._prepare(X)
        return self.classifier_.predict_proba(rows)

    def _learn(self, pair: Pair) -> None:
        """Train on the adapted source rows and the labelled target rows."""
        source = self._adapt(pair)
        self._train(np.vstack([source, self._map_target(pair.labelled)]), pair.y)

    def _adapt(self, pair: Pair) -> Array:
        """Fit the maps, and return the source rows as the classifier is to see them."""
        return pair.source

    def _map_target(self, X: Array) -> Array:
        return X

    def _prepare(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._map_target(validate_data(self, X, dtype=np.float64, reset=False, copy=True))

    def _train(self, X: Array, y: Array) -> None:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.classifier_ = make_classifier(self.classifier, self.random_state)
        # The labels themselves come first, since a parameter may name them. XGBoost takes only 0, 1, 2...
        try:
            self.classifier_.fit(X, y)
            self._is_coded = False
        except ValueError:
            if any(isinstance(value, dict) for value in self.classifier_.get_params().values()):
                raise  # its keys could pass for other labels' codes
            self.classifier_.fit(X, codes)
            self._is_coded = True

    def _label(self, mapped: Array) -> Array:
        predicted = self.classifier_.predict(mapped)
        return self.classes_[predicted] if self._is_coded else predicted


def _require_labels(estimator: DomainClassifier, pair: Pair) -> None:
    if not len(pair.target_y):
        raise ValueError(f"{type(estimator).__name__} needs labelled target rows. Mark them with is_target=.")


class SourceOnly(DomainClassifier):
    """The classifier on the source rows alone. Parameters and attributes are `DomainClassifier`'s."""

    _needs_target = False

    def _learn(self, pair: Pair) -> None:
        self._train(pair.source, pair.source_y)


class TargetOnly(DomainClassifier):
    """The classifier on the target's labelled rows. Parameters and attributes are `DomainClassifier`'s."""

    def _learn(self, pair: Pair) -> None:
        _require_labels(self, pair)
        self._train(pair.labelled, pair.target_y)


class Pooled(DomainClassifier):
    """The classifier on all labelled rows. Parameters and attributes are `DomainClassifier`'s."""

    _needs_target = False


class FeatureAugmentation(DomainClassifier):
    """A source row x becomes (x, x, 0), and a target row (x, 0, x) (Daumé, 2007).

    Parameters and attributes are `DomainClassifier`'s.
    """

    def _adapt(self, pair: Pair) -> Array:
        _require_labels(self, pair)
        return np.hstack([pair.source, pair.source, np.zeros_like(pair.source)])

    def _map_target(self, X: Array) -> Array:
        return np.hstack([X, np.zeros_like(X), X])


class _Alignment(DomainClassifier):
    """Base of the estimators that standardise each domain by itself, and then align the source."""

    centre: bool
    scale: bool
    _target_mean: Array | float = 0.0
    _target_deviation: Array | float = 1.0

    def _adapt(self, pair: Pair) -> Array:
        source, _, _ = self._standardise(pair.source)
        target, self._target_mean, self._target_deviation = self._standardise(pair.target)
        return self._align(source, target)

    def _standardise(self, X: Array) -> tuple[Array, Array | float, Array | float]:
        """Return the standardised rows, the mean that they lost, and what they were divided by."""
        if not self.centre:
            return X, 0.0, 1.0
        mean = X.mean(axis=0)
        rows = X - mean
        if not self.scale:
            return rows, mean, 1.0
        deviation = np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))
        deviation[deviation <= _ROUNDING * np.abs(mean)] = 1  # a constant column
        rows /= deviation
        return rows, mean, deviation

    def _align(self, source: Array, target: Array) -> Array:
        raise NotImplementedError

    def _map_target(self, X: Array) -> Array:
        return (X - self._target_mean) / self._target_deviation


@dataclass(eq=False, repr=False)
class CORAL(_Alignment, parameters.CORAL):
    """Correlation alignment (Sun, Feng and Saenko, 2016).

    Each domain is standardised. With sample covariances S, source rows are then multiplied by
    (S_source + ridge I)^(-1/2) and by (S_target + ridge I)^(1/2).

    Parameters
    ----------
    classifier, random_state
        As for `DomainClassifier`.
    ridge : float, default=1
        Above 0. The default presumes standardised columns.
    centre : bool, default=True
        Whether each domain is first centred on its own mean.
    scale : bool, default=True
        Whether its centred columns are also divided by their deviations, as in the paper's experiments.
    """

    def _align(self, source: Array, target: Array) -> Array:
        return self._colour(self._colour(source, source, -0.5), target, 0.5)

    def _colour(self, X: Array, domain: Array, power: float) -> Array:
        variances, axes = find_principal_axes(domain)
        elsewhere = float(self.ridge) ** power  # where the domain does not vary
        return elsewhere * X + X @ axes * ((variances + self.ridge) ** power - elsewhere) @ axes.T


@dataclass(eq=False, repr=False)
class SubspaceAlignment(_Alignment, parameters.SubspaceAlignment):
    """Subspace alignment (Fernando, Habrard, Sebban and Tuytelaars, 2013).

    Each domain is standardised. With its principal directions P, source rows are then multiplied by
    P_source P_source' P_target, and target rows by P_target.

    Parameters
    ----------
    classifier, random_state
        As for `DomainClassifier`.
    dimensions : int, default=80
        The directions of each domain, or all those in which it varies if they are fewer.
    centre : bool, default=True
        Whether each domain is first centred on its own mean.
    scale : bool, default=True
        Whether its centred columns are also divided by their deviations, as in the paper's experiments.

    Attributes
    ----------
    projection_ : ndarray of shape (n_features, dimensions)
        P_target.
    """

    def _align(self, source: Array, target: Array) -> Array:
        source_axes, target_axes = (find_principal_axes(X, self.dimensions)[1] for X in (source, target))
        if not (source_axes.size and target_axes.size):
            raise ValueError("A domain has 1 sample, or only equal ones, and so no subspace. Add rows.")
        self.projection_ = target_axes.copy()
        return source @ source_axes @ (source_axes.T @ target_axes)

    def _map_target(self, X: Array) -> Array:
        return super()._map_target(X) @ self.projection_


class _MeanMatching(DomainClassifier):
    """Base of TCA and JDA, with a linear kernel.

    The papers solve KHK a = w (KMK + ridge I) a, of the size of the rows. With the thin SVD X = USV' and
    F = US², F'HF a = w (F'MF + ridge I) a has the same solutions, of the size of X's rank. There, F'HF is S⁴
    less a matrix of rank one, and M has a rank of at most one more than the classes. So one decomposition
    serves all rounds.
    """

    dimensions: int
    ridge: float
    rounds: int

    def _learn(self, pair: Pair) -> None:
        X, y = normalise(np.vstack([pair.source, pair.target])), pair.y
        squares, axes = decompose(X)
        if not len(squares):
            raise ValueError("Every row is 0 after scaling. Check that the features vary.")
        basis = axes * np.sqrt(squares)  # F is X @ basis
        mean = basis.T @ X.sum(axis=0)[:, None] / np.sqrt(len(X))
        labels = None
        for remaining in reversed(range(self.rounds)):
            contrasts = _make_contrasts(pair, labels)
            scale = np.sqrt(self.ridge * np.linalg.norm(contrasts @ contrasts.T))
            gaps = (contrasts @ X @ basis).T / scale
            self.projection_ = basis @ find_leading(squares**2, mean, gaps, self.dimensions)
            embedded = normalise(X @ self.projection_)
            self._train(embedded[: len(y)], y)
            if remaining:
                guessed = self._label(embedded[len(y) :]) if len(X) > len(y) else y[:0]
                earlier, labels = labels, np.concatenate([pair.target_y, guessed])
                if earlier is not None and np.array_equal(earlier, labels):
                    break

    def _map_target(self, X: Array) -> Array:
        return normalise(X @ self.projection_)


@dataclass(eq=False, repr=False)
class JDA(_MeanMatching, parameters.JDA):
    """Joint distribution adaptation (Long, Wang, Ding, Sun and Yu, 2013).

    Rows are scaled to length 1, before the projection and after it. Labelled target rows count under their
    own labels, and the others under those that the last round's classifier gave them.

    Parameters
    ----------
    classifier, random_state
        As for `DomainClassifier`.
    dimensions : int, default=100
        Of the projection, or the rank of the rows if that is less.
    ridge : float, default=1
        The paper's lambda, above 0.
    rounds : int, default=10
        The first is TCA. They end early once the predicted labels stay the same.

    Attributes
    ----------
    projection_ : ndarray of shape (n_features, dimensions)
    """


@dataclass(eq=False, repr=False)
class TCA(_MeanMatching, parameters.TCA):
    """Transfer component analysis (Pan, Tsang, Kwok and Yang, 2011), as the first round of `JDA`.

    Parameters
    ----------
    classifier, ridge, random_state
        As for `JDA`.
    dimensions : int, default=30

    Attributes
    ----------
    projection_ : ndarray of shape (n_features, dimensions)
    """

    rounds = 1


def _make_contrasts(pair: Pair, labels: Array | None) -> Array:
    """Return E, with M proportional to E'E. A row contrasts the domains' means: overall, then by class."""
    classes = np.unique(pair.source_y)[:, None]
    overall = np.repeat([1 / len(pair.source), -1 / len(pair.target)], [len(pair.source), len(pair.target)])
    if labels is None:
        return overall[None]
    source, target = (
        members / np.maximum(members.sum(axis=1, keepdims=True), 1)
        for members in (classes == pair.source_y, classes == labels)
    )
    return np.vstack([np.sqrt(len(classes)) * overall, np.hstack([source, -target])])


@dataclass(eq=False, repr=False)
class Transport(DomainClassifier, parameters.Transport):
    """Each source row moves to the mean of the target rows to which Sinkhorn's plan sends it.

    The cost is the squared distance, divided by its median. All rows of a domain have one mass, which
    presumes that the classes have the same shares in both (Courty and others, 2017).

    Parameters
    ----------
    classifier, random_state
        As for `DomainClassifier`.
    epsilon : float, default=0.1
        The weight of the plan's entropy, above 0.
    steps : int, default=1000
        The most Sinkhorn steps.
    """

    @staticmethod
    def validate_size(sources: int, targets: int) -> None:
        """Raise `ValueError` if a plan between so many rows would be too large."""
        if sources * targets > MOST_PAIRS:
            raise ValueError(
                f"a plan from {sources:,} to {targets:,} rows is past the limit of {MOST_PAIRS:,} pairs. "
                "Use fewer rows, or another method."
            )

    def _adapt(self, pair: Pair) -> Array:
        self.validate_size(len(pair.source), len(pair.target))
        centre = pair.target.mean(axis=0)  # far from 0, squared distances would lose their digits
        cost = euclidean_distances(pair.source - centre, pair.target - centre, squared=True)
        cost /= self.epsilon * (np.median(cost) or 1)
        return solve_plan(cost, self.steps) @ pair.target
