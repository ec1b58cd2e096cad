"""The bases of class-incremental learning: labels that grow, a compact state, and replay of a few rows."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

import benchkit
from benchkit._utils.numeric import Array, normalise
from benchkit_incremental.estimators.base import ScoringClassifier
from benchkit_incremental.solvers.moments import average_classes

TIED = 1e-12  # herding takes the first of the rows whose costs are this close


@dataclass(frozen=True, eq=False)
class Stage:
    """The rows of one call to `partial_fit`. Classes are numbered by their place among all those so far.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
        The rows.
    labels : ndarray of shape (n_rows,)
        Their class numbers.
    old : ndarray of shape (n_earlier_classes,)
        The number that each earlier class has from this stage on.
    earlier, counts : ndarray of shape (n_classes,)
        Each class's rows before this stage, and in it.
    """

    X: Array
    labels: Array
    old: Array
    earlier: Array
    counts: Array

    @property
    def is_base(self) -> bool:
        """Whether this is the first stage."""
        return not len(self.old)

    def widen(self, values: Array) -> Array:
        """Copy an array with a row for each earlier class, and give each new class a row of zeros."""
        widened = np.zeros((len(self.counts), *values.shape[1:]), values.dtype)
        widened[self.old] = values
        return widened

    def merge_means(self, means: Array, X: Array, change: Callable[[Array], Array] = np.asarray) -> Array:
        """Return each class's mean over all stages, from the earlier `means` and this stage's rows.

        `change` is applied to the rows first, block by block.
        """
        means, share = self.widen(means), self.counts / (self.earlier + self.counts)
        return means + share[:, None] * (average_classes(X, self.labels, len(means), change) - means)


def make_stage(X: Array, labels: Array, old: Array, counts: Array) -> Stage:
    """Return the stage that follows `counts` rows of the earlier classes, whose numbers are now `old`."""
    earlier = np.zeros(max(labels.max(), old.max(initial=0)) + 1, int)
    earlier[old] = counts
    return Stage(X, labels, old, earlier, np.bincount(labels, minlength=len(earlier)))


class StagedClassifier(ScoringClassifier):
    """Base of the classifiers that learn in stages.

    A subclass sets up an empty state in `_start(stage)`, adds a `Stage` to it in `_learn(stage)`, and lists
    in `_derived` the attributes that every stage computes afresh. `_learn` replaces arrays, and never changes
    them in place, since a `compact` copy shares them.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels so far.
    counts_ : ndarray of shape (n_classes,)
        The number of rows seen of each.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    _derived: ClassVar[tuple[str, ...]] = ()

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, and learn the base stage.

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
        X, labels = self._start_fit(X, y)
        stage = make_stage(X, labels, np.arange(0), np.arange(0))
        self.counts_ = stage.counts
        self._start(stage)
        self._learn(stage)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn one more stage. The first call is `fit`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The stage's rows.
        y : array-like of shape (n_rows,)
            Their labels: new classes, earlier ones, or both.
        classes : array-like, default=None
            Ignored. A class is known from its first row on.

        Returns
        -------
        self
            The fitted estimator.
        """
        if not hasattr(self, "classes_"):
            return self.fit(X, y)
        X, names = self._validate(X, y, reset=False)
        if isinstance(names[0], str) != isinstance(self.classes_[0], str):
            raise benchkit.BadInput(
                f"The label {names.tolist()[0]!r} follows labels such as {self.classes_.tolist()[0]!r}; "
                "give text in every stage, or numbers in every stage."
            )
        known = np.union1d(self.classes_, names)
        labels, old = np.searchsorted(known, names), np.searchsorted(known, self.classes_)
        stage = make_stage(X, labels, old, self.counts_)
        # A stage that is refused halfway must not cost the earlier ones.
        after = self.compact()
        after.classes_, after.counts_ = known, stage.earlier + stage.counts
        after._learn(stage)
        self.__dict__.update(after.__dict__)
        return self

    def compact(self) -> Self:
        """Copy only what the next stage needs.

        Returns
        -------
        estimator
            Ready for `partial_fit`, but not to predict until then.
        """
        kept = copy.copy(self)
        kept.chosen_, kept.grids_ = dict(self.chosen_), dict(self.grids_)
        for name in self._derived:
            kept.__dict__.pop(name, None)
        return kept

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in ("classes_", *self._derived))

    def _start(self, stage: Stage) -> None:
        pass

    def _learn(self, stage: Stage) -> None:
        raise NotImplementedError


def herd(X: Array, weights: Array, picks: int) -> Array:
    """Pick rows as iCaRL does (Rebuffi and others, 2017), and return their numbers.

    Each pick is the row that brings the picks' mean direction nearest to that of all the rows.
    """
    unit = normalise(X)
    mean, halves = weights @ unit / weights.sum(), np.vecdot(unit, unit) / 2
    order, lacking = np.empty(min(picks, len(X)), int), np.zeros_like(mean)
    for pick in range(len(order)):
        lacking += mean
        costs = halves - unit @ lacking
        order[pick] = best = np.argmax(costs <= costs.min() + TIED)  # two rows always tie; take the first
        lacking -= unit[best]
        halves[best] = np.inf
    return order


class ReplayClassifier(StagedClassifier):
    """Base of the classifiers that keep rows. A subclass's `_learn` calls `_keep(stage, per_class)`.

    Attributes
    ----------
    rows_ : ndarray of shape (n_kept, n_features)
        The kept rows, by class and then in the order picked; in single precision where that loses nothing.
    labels_ : ndarray of shape (n_kept,)
        Their places in `classes_`.
    """

    def _start(self, stage: Stage) -> None:
        self.rows_: Array = np.empty((0, self.n_features_in_), np.float32)
        self.labels_: Array = np.arange(0, dtype=np.int32)

    def _keep(self, stage: Stage, per_class: int | None) -> None:
        """Keep so many rows of each class, or with None all of them."""
        owners, kept = stage.old[self.labels_], []
        for number, (earlier, count) in enumerate(zip(stage.earlier, stage.counts, strict=True)):
            rows = picks = self.rows_[owners == number]
            if count:
                rows = np.vstack([picks, stage.X[stage.labels == number]])
            if count and per_class is not None:
                weights = np.ones(len(rows))
                weights[: len(picks)] = earlier / max(len(picks), 1)  # picks stand for all earlier rows
                rows = rows[herd(rows, weights, per_class)]
            kept.append(_narrow(rows[:per_class]))
        self.rows_ = np.vstack(kept)
        self.labels_ = np.repeat(np.arange(len(kept), dtype=np.int32), [len(rows) for rows in kept])


def _narrow(rows: Array) -> Array:
    """Convert to single precision if that loses nothing, so that such rows do not count double in memory."""
    with np.errstate(over="ignore"):
        single = rows.astype(np.float32, copy=False)
    return single if np.array_equal(single, rows) else rows
