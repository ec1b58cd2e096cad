"""What the estimators have in common: labels, input checks, and a fitted source that survives `clone`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import benchkit
from benchkit._utils.numeric import Array
from benchkit_incremental.solvers.blocks import map_blocks
from benchkit_incremental.solvers.kernels import Scorer

EITHER_PRECISION = (np.float64, np.float32)


def encode_one_vs_all(labels: Array, classes: int) -> Array:
    """Return a matrix (rows, classes) with +1 in the column of each row's class, and -1 elsewhere."""
    return np.where(labels[:, None] == np.arange(classes), 1.0, -1.0)


def make_mix(old: Array, new: int, beta: Array | float) -> Array:
    """Return the matrix that gives each old class its source score, and the new one a mix of them all."""
    mix = np.zeros((len(old), len(old) + 1))
    mix[np.arange(len(old)), old] = 1
    mix[:, new] = beta
    return mix


class Learner(BaseEstimator):
    """Base of the estimators. `chosen_` and `grids_` hold the hyperparameters that `fit` tuned."""

    _precisions: ClassVar[tuple[type, ...]] = (np.float64,)  # both, if `fit` widens its rows block by block

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            Their labels.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(*self._start_fit(X, y))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _start_fit(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """Validate the input, set `classes_`, and return the rows and their class numbers."""
        rows, names = self._validate(X, y, reset=True)
        self.classes_, labels = np.unique(names, return_inverse=True)
        self.chosen_: dict[str, float] = {}
        self.grids_: dict[str, tuple[float, ...]] = {}
        return rows, labels

    def _fit(self, X: Array, labels: Array) -> None:
        """Learn from validated rows and their class numbers."""
        raise NotImplementedError

    def _validate(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Array, Array]:
        benchkit.check_ranges(self)
        rows, names = validate_data(self, X, y, reset=reset, dtype=self._precisions, order="C")
        if names.dtype.kind not in "iubU":  # these are always labels, and one row per class needs no warning
            check_classification_targets(names)
        return rows, names

    def _record(self, name: str, value: float, grid: Array) -> float:
        """Record a tuned value and its grid for the report, and return the value."""
        self.chosen_[name], self.grids_[name] = float(value), tuple(map(float, grid))
        return float(value)


class ScoringClassifier(ClassifierMixin, Learner):
    """Base of the classifiers, which predict the class with the highest score.

    A subclass learns from class numbers in `_fit(X, labels)`, and scores rows in `_compute_scores(X)`.
    """

    scorer_: Scorer

    def decision_function(self, X: ArrayLike) -> Array:
        """Score each row for each class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. With two classes, of shape (n_rows,), in favour of the second.
        """
        scores = self._map_rows(self._compute_scores, X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        """Give each row the class with the highest score.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            A label of `classes_` for each row.
        """
        best = self._map_rows(lambda rows: self._compute_scores(rows).argmax(axis=1), X)
        return self.classes_[best]

    def _map_rows(self, function: Callable[[Array], Array], X: ArrayLike) -> Array:
        """Validate new rows, and apply a function to them block by block."""
        check_is_fitted(self)
        return map_blocks(function, validate_data(self, X, reset=False, dtype=EITHER_PRECISION, order="C"))

    def _compute_scores(self, X: Array) -> Array:
        return self.scorer_(X)


@dataclass(eq=False, repr=False)
class Transfer(ScoringClassifier):
    """Base of the classifiers that add one class to a fitted `source`, from a few rows of every class."""

    source: Any
    _source_type: ClassVar[type]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Add the new class, from rows of each of the source's classes and of exactly one more.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            Their labels: each of the source's classes, and exactly one more.

        Returns
        -------
        self
            The fitted estimator.
        """
        return super().fit(X, y)

    def __sklearn_clone__(self) -> Self:
        # The source is given knowledge, not something to be learnt again.
        return type(self)(**self.get_params())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        # A search over the source's parameters would change nothing, so they are not offered.
        return super().get_params(deep=False)

    def _start_fit(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """Also validate the source, and set `old_` and `new_`, the columns of its classes and the new one."""
        source = self.source
        inside = getattr(source, "estimator", source)  # sees through a FrozenEstimator
        if not isinstance(inside, self._source_type) or not hasattr(source, "classes_"):
            wanted = self._source_type.__name__
            raise benchkit.BadInput(
                f"{type(self).__name__} needs a fitted source: pass {wanted}().fit(X_old, y_old)."
            )
        if len(source.classes_) < 2:
            raise benchkit.BadInput("The source knows only one class; fit it on two or more.")
        X, labels = super()._start_fit(X, y)
        if X.shape[1] != source.n_features_in_:
            raise benchkit.BadInput(
                f"X has {X.shape[1]} features, but the source was fitted on {source.n_features_in_}; "
                "give both the same columns."
            )
        columns = {label: column for column, label in enumerate(self.classes_.tolist())}
        if missing := [label for label in source.classes_.tolist() if label not in columns]:
            raise benchkit.BadInput(
                f"y has no row of the source's classes {missing}; give at least one of each."
            )
        self.old_ = np.array([columns.pop(label) for label in source.classes_.tolist()])
        if len(columns) != 1:
            raise benchkit.BadInput(
                f"y must have exactly one class that the source lacks, but has {list(columns) or 'none'}; "
                "add one new class at a time."
            )
        (self.new_,) = columns.values()
        return X, labels

    def _reuse_C(self, C: float | None) -> float:
        """Return the given C, or else the source's."""
        if C is not None:
            return C
        self.chosen_.update(self.source.chosen_)
        self.grids_.update(self.source.grids_)
        return self.source.C_


class Correction(Transfer):
    """A transfer whose scores are a mix of the source's, plus a correction learnt from the new rows."""

    mix_: Array  # (source classes, classes)

    def _compute_scores(self, X: Array) -> Array:
        source, change = self.source.scorer_, self.scorer_
        if source.kernel is None and len(X) > X.shape[1]:  # the weights are fewer to mix than the scores
            weights = source.weights @ self.mix_ + change.weights
            return Scorer(weights, source.bias @ self.mix_ + change.bias)(X)
        return source(X) @ self.mix_ + change(X)
