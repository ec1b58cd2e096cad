"""The methods. All work on rows of unit length, and those that need names get them at unit length too."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import benchkit
import benchkit_incremental
from benchkit import ClassNames, Cost, Count, NonNegative, Positive, Rows, Size
from benchkit._utils.numeric import Array, normalise
from benchkit_incremental import costs
from benchkit_incremental.parameters import Space, list_powers
from benchkit_probes import citations
from benchkit_probes.models import Cache, Gated, Linear, Model, Neighbours, sum_classes

Examples = tuple[Array, Array]  # rows and their labels

_SAME_COSINE = 1 - 1e-5
_LEAST_SCATTER = 1e-9  # of unit rows; any less is rounding
_FIRST_BLEND, _MOMENTUM, _BLEND_PERIOD = 250, 0.9, 10  # of LP++


class _Method:
    """Base of the methods. Each stage refits them on all rows so far, which are their memory."""

    scenarios: ClassVar[tuple[str, ...]] = ("holdout", "classes")
    family: ClassVar[str] = "probes"

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)

    def carry(self, model: Model | None, train: Rows, memory: Examples | None) -> Examples:
        if memory is None:
            return train.X, train.y
        return np.vstack([memory[0], train.X]), np.concatenate([memory[1], train.y])

    def estimate_cost(self, size: Size) -> Cost:
        return costs.bound_memory(size, costs.count_softmax(size, size.train), advice="Take fewer shots.")


@dataclass
class _Logistic:
    space: ClassVar[Space] = {"C": [1.0, 10.0, 30.0, 100.0, 1000.0]}

    C: Positive = 30.0

    def warm_up(self) -> None:
        self._fit_linear(np.eye(2), np.arange(2))

    def _fit_linear(self, X: Array, y: Array) -> Linear:
        classes, labels = np.unique(y, return_inverse=True)
        return Linear(classes, *benchkit_incremental.fit_softmax(normalise(X), labels, self.C))


@dataclass
class Probe(_Logistic, _Method):
    """The linear probe: multinomial logistic regression on rows of unit length."""

    name = "probe"
    aliases = ("linear-probe",)
    citation = citations.RADFORD

    def fit(self, train: Rows, memory: Examples | None, seed: int) -> Model:
        return self._fit_linear(*self.carry(None, train, memory))


@dataclass
class KNN(_Method):
    """The k rows of largest cosine vote, each with weight exp(cosine / temperature), as in DINO."""

    name = "knn"
    aliases = ("k-nn",)
    citation = citations.CARON
    space: ClassVar[Space] = {"k": [1, 5, 20, 100], "temperature": [0.02, 0.07, 0.2]}

    k: Count = 20
    temperature: Positive = 0.07

    def fit(self, train: Rows, memory: Examples | None, seed: int) -> Model:
        X, y = self.carry(None, train, memory)
        classes, labels = np.unique(y, return_inverse=True)
        return Neighbours(classes, normalise(X), labels, min(self.k, len(X)), self.temperature)


class _Named(_Method):
    """Base of the methods that use class names. A subclass learns the classes that also have rows."""

    family = "with class names"
    needs_names = True
    needs_rows: ClassVar[bool] = False

    def fit(self, train: Rows, memory: Examples | None, seed: int) -> Model:
        if (names := train.class_names) is None:
            raise benchkit.BadInput("This method needs class names. Give Rows(..., class_names=...).")
        X, y = self.carry(None, train, memory)
        # A model that was made from names alone has those as its rows.
        is_example = np.vecdot(normalise(X), names.vectors[np.searchsorted(names.classes, y)]) < _SAME_COSINE
        if not is_example.any():
            return Linear(names.classes, names.vectors)
        taught = names.take(y[is_example])
        kept = np.isin(y, taught.classes)
        model = self._learn(X[kept], np.searchsorted(taught.classes, y[kept]), taught)
        return (
            model if len(taught.classes) == len(names.classes) else Gated(names.classes, names.vectors, model)
        )

    def _learn(self, X: Array, labels: Array, names: ClassNames) -> Model:
        """Learn from rows and their classes' places among the names. Each class has a row."""
        raise NotImplementedError


@dataclass
class ZeroShot(_Named):
    """The class whose name has the largest cosine with the row. It ignores the training rows."""

    name = "zero-shot"
    citation = citations.RADFORD

    def carry(self, model: Model | None, train: Rows, memory: Examples | None) -> Examples:
        return train.X[:0].copy(), train.y[:0].copy()


@dataclass
class NamedMean(_Named):
    """The class whose mean has the largest cosine with the row, with its name as one more row."""

    name = "named-mean"
    citation = citations.LIN

    def carry(self, model: Model | None, train: Rows, memory: Examples | None) -> Examples:
        """Keep one row for each class: the sum of its rows so far."""
        X, y = super().carry(model, train, memory)
        classes, labels = np.unique(y, return_inverse=True)
        return sum_classes(X, labels, len(classes)), classes

    def _learn(self, X: Array, labels: Array, names: ClassNames) -> Model:
        return Linear(names.classes, normalise(X + names.vectors))


@dataclass
class NamedProbe(_Logistic, _Named):
    """The linear probe, with each class's name as one more row. Try it first."""

    name = "named-probe"
    citation = citations.LIN

    def _learn(self, X: Array, labels: Array, names: ClassNames) -> Model:
        return self._fit_linear(np.vstack([X, names.vectors]), np.r_[names.classes[labels], names.classes])


@dataclass
class TipAdapter(_Named):
    """Tip-Adapter: the zero-shot scores, plus each class's affinities to its training rows."""

    name = "tip-adapter"
    citation = citations.ZHANG
    space: ClassVar[Space] = {"alpha": list_powers(-1, 3), "beta": [1.0, 5.5, 20.0]}

    alpha: NonNegative = 1.0
    beta: Positive = 5.5
    scale: NonNegative = 100.0  # of the cosines to the names, as in CLIP

    def _learn(self, X: Array, labels: Array, names: ClassNames) -> Model:
        return Cache(names.classes, self.scale * names.vectors, X, labels, self.alpha, self.beta)


@dataclass
class GDA(_Named):
    """The zero-shot scores, plus Gaussian discriminant analysis of the rows. Needs 2 shots."""

    name = "gda"
    citation = citations.WANG
    needs_rows = True
    space: ClassVar[Space] = {"alpha": list_powers(-2, 2)}

    alpha: NonNegative = 1.0
    scale: NonNegative = 100.0  # as in Tip-Adapter

    def validate_rows(self, train: Rows) -> None:
        if len(np.unique(train.y)) == len(train.y):
            raise ValueError("with one row of each class there is no covariance. Take 2 shots or more.")

    def estimate_cost(self, size: Size) -> Cost:
        advice = f"It holds matrices of features by features. {costs.FEWER_FEATURES}"
        return costs.bound_memory(size, size.features * (3 * size.features + 3 * size.train), advice=advice)

    def _learn(self, X: Array, labels: Array, names: ClassNames) -> Model:
        means = sum_classes(X, labels, len(names.classes)) / np.bincount(labels)[:, None]
        deviations = X - means[labels]
        scatter, coef = deviations.T @ deviations, np.zeros_like(means)
        if (total := np.trace(scatter)) > _LEAST_SCATTER:  # an inner fold of 2 shots has none
            scatter += total / (len(X) - 1) * np.eye(X.shape[1])
            coef = self.alpha * X.shape[1] * np.linalg.solve(scatter, means.T).T
        return Linear(names.classes, self.scale * names.vectors + coef, -np.vecdot(coef, means) / 2)


@dataclass
class LPPlusPlus(_Named):
    """LP++: a probe that blends each class's hyperplane with its name, by a few gradient steps."""

    name = "lp++"
    citation = citations.HUANG
    needs_rows = True
    space: ClassVar[Space] = {"steps": [10, 30, 100, 300, 1000]}

    steps: Count = 300

    def _learn(self, X: Array, labels: Array, names: ClassNames) -> Model:
        cosines, places = names.vectors @ X.T, np.arange(len(X))
        rate = 4 * len(X) / float(np.linalg.norm(X, 2)) ** 2
        blend_rate = len(X) / (4 * float(np.vecdot(cosines, cosines).max()))
        blend = np.full(len(cosines), _FIRST_BLEND * cosines[labels, places].mean())
        sums = sum_classes(X, labels, len(cosines))
        weights = np.column_stack([sums, np.zeros(len(sums))]).astype(X.dtype)
        rows = np.column_stack([X, np.ones(len(X), X.dtype)])
        velocity, blend_gradients = np.zeros_like(weights), np.zeros_like(blend)
        for step in range(1, self.steps + 1):
            logits = weights @ rows.T + blend[:, None] * cosines
            errors = benchkit_incremental.compute_softmax_errors(logits, labels) / len(X)
            velocity = _MOMENTUM * velocity + errors @ rows
            weights -= rate * velocity
            blend_gradients += np.vecdot(errors, cosines)  # the authors' code never clears this sum
            if step % _BLEND_PERIOD == 0:
                blend -= blend_rate * blend_gradients
        return Linear(names.classes, weights[:, :-1] + blend[:, None] * names.vectors, weights[:, -1])
