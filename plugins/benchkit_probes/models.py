"""The fitted models. Each scores rows at unit length, and predicts the class with the highest score."""

from dataclasses import dataclass

import numpy as np

from benchkit._utils.numeric import Array, normalise

_BLOCK_ROWS = 512  # scored at a time, since some models hold a cosine for each training row


def sum_classes(X: Array, labels: Array, classes: int) -> Array:
    """Return the sum of each class's rows, in double precision. `labels` are class numbers."""
    sums = np.zeros((classes, X.shape[1]))
    np.add.at(sums, labels, X.astype(np.float64, copy=False))
    return sums


@dataclass(frozen=True, eq=False)
class Model:
    """Base of the models."""

    classes_: Array

    def decision_function(self, X: Array) -> Array:
        """Return a column of scores for each of `classes_`."""
        blocks = (X[start : start + _BLOCK_ROWS] for start in range(0, len(X), _BLOCK_ROWS))
        return np.vstack([self._compute_scores(normalise(block)) for block in blocks])

    def predict(self, X: Array) -> Array:
        """Return a label for each row."""
        return self.classes_[self.decision_function(X).argmax(axis=1)]

    def _compute_scores(self, X: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Linear(Model):
    """A hyperplane for each class."""

    coef_: Array
    intercept_: Array | float = 0.0

    def _compute_scores(self, X: Array) -> Array:
        return X @ self.coef_.T + self.intercept_


@dataclass(frozen=True, eq=False)
class Neighbours(Model):
    """The nearest rows vote with weight exp(cosine / temperature).

    A class's score is the temperature times the logarithm of its votes, which is about its best cosine.
    """

    rows: Array
    labels: Array  # class numbers
    k: int
    temperature: float

    def _compute_scores(self, X: Array) -> Array:
        cosines = X @ self.rows.T
        nearest = np.argpartition(cosines, -self.k, axis=1)[:, -self.k :]
        logits = np.take_along_axis(cosines, nearest, axis=1).astype(np.float64) / self.temperature
        votes = np.full((len(X), len(self.classes_)), -np.inf)
        np.logaddexp.at(votes, (np.arange(len(X))[:, None], self.labels[nearest]), logits)
        # A class without a vote ranks below the last voter's.
        return self.temperature * np.maximum(votes, logits.min(axis=1, keepdims=True) - 1)


@dataclass(frozen=True, eq=False)
class Cache(Model):
    """Hyperplanes, plus alpha * exp(-beta * (1 - cosine)) for each of a class's rows."""

    coef_: Array
    rows: Array
    labels: Array  # class numbers
    alpha: float
    beta: float

    def _compute_scores(self, X: Array) -> Array:
        affinities = np.exp(self.beta * (self.rows @ X.T - 1))
        return X @ self.coef_.T + self.alpha * sum_classes(affinities, self.labels, len(self.classes_)).T


@dataclass(frozen=True, eq=False)
class Gated(Model):
    """A model of the classes that have rows, beside classes that have only a name.

    Such a class wins where zero-shot would choose it. Set against the others' rows it would seldom win, since
    a row is much nearer to rows than to any name, and a picture most of all.
    """

    names: Array
    model: Model

    def _compute_scores(self, X: Array) -> Array:
        taught = np.isin(self.classes_, self.model.classes_)
        cosines, learnt = (X @ self.names.T).astype(np.float64), self.model._compute_scores(X)
        scores = cosines + (learnt.max(axis=1) - cosines[:, taught].max(axis=1))[:, None]
        scores[:, taught] = learnt
        return scores
