"""The estimators as benchkit methods. An estimator is imported only when its method first runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

import benchkit
import benchkit_continual as estimators
from benchkit import Cost, Rows, Size
from benchkit._utils.wrapping import Wrapper
from benchkit_continual import citations, parameters
from benchkit_incremental import costs
from benchkit_incremental.citations import HAYES, SUYKENS
from benchkit_incremental.parameters import Space, list_powers

if TYPE_CHECKING:
    from benchkit_incremental import StagedClassifier


def _bound_memory(size: Size, fit: float, advice: str) -> Cost:
    return costs.bound_memory(size, fit, costs.count_scoring(size), advice=advice)


class _Continual(Wrapper):
    """Base of the methods, whose estimator is its own memory."""

    scenarios: ClassVar[tuple[str, ...]] = ("continual", "holdout")
    family: ClassVar[str] = "class-incremental"
    package: ClassVar = estimators

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)

    def fit(self, train: Rows, memory: StagedClassifier | None, seed: int) -> StagedClassifier:
        return (self._make(random_state=seed) if memory is None else memory).partial_fit(train.X, train.y)

    def carry(self, model: StagedClassifier, train: Rows, memory: object) -> StagedClassifier:
        return model.compact()

    def warm_up(self) -> None:
        """Run two tiny stages, which import all that real ones need."""
        X, y = np.random.default_rng(0).normal(size=(6, 2)), np.arange(6) // 2
        model = type(self)()._make()  # the user's parameters might not suit so few rows
        model.fit(X[:4], y[:4]).partial_fit(X[4:], y[4:]).predict(X)


@dataclass
class SimpleCIL(_Continual):
    """SimpleCIL: the class whose mean has the largest cosine with the row."""

    name = "simplecil"
    citation = citations.ZHOU
    reference_for = ("continual",)


@dataclass
class TEEN(parameters.TEEN, _Continual):
    """TEEN: SimpleCIL, with each later class's mean pulled toward similar base classes."""

    name = "teen"
    citation = citations.WANG
    space: ClassVar[Space] = {"alpha": [0.1, 0.3, 0.5, 0.7, 0.9]}


@dataclass
class StreamingLDA(parameters.StreamingLDA, _Continual):
    """Streaming linear discriminant analysis, whose shared covariance is updated row by row."""

    name = "slda"
    citation = HAYES
    space: ClassVar[Space] = {"shrinkage": [1e-4, 0.01, 0.1, 0.5, 0.9]}

    def estimate_cost(self, size: Size) -> Cost:
        advice = f"It holds matrices of features by features. {costs.FEWER_FEATURES}"
        return _bound_memory(size, size.features * (5 * size.features + 2 * size.train), advice)


@dataclass
class FeCAM(parameters.FeCAM, _Continual):
    """FeCAM: the nearest class mean, each in the metric of its own shrunken correlation matrix."""

    name = "fecam"
    citation = citations.GOSWAMI
    # With less, classes of few rows are never predicted.
    space: ClassVar[Space] = {"alpha": [1.0, 10.0, 100.0]}

    def estimate_cost(self, size: Size) -> Cost:
        advice = "It keeps a covariance for every class. lda shares one among them."
        return _bound_memory(size, 3 * size.train * size.features, advice)


@dataclass
class ACIL(parameters.ACIL, _Continual):
    """ACIL: ridge regression on random ReLU features, exactly as if on all the rows so far."""

    name = "acil"
    citation = citations.ZHUANG
    space: ClassVar[Space] = {"gamma": list_powers(-2, 4)}

    def estimate_cost(self, size: Size) -> Cost:
        width = self.width or size.features
        block = min(max(size.train, size.test), costs.BLOCK_ROWS)
        fit = width * (2 * block + size.features + 4 * size.classes) + costs.count_gram(size.train, width)
        return _bound_memory(size, fit, costs.advise_width(width))


@dataclass
class Herding(parameters.Herding, _Continual):
    """iCaRL's replay: the nearest mean of a budget of rows, picked by herding."""

    name = "herding"
    citation = citations.REBUFFI


@dataclass
class ReplayLSSVM(parameters.ReplayLSSVM, _Continual):
    """A plain LS-SVM, refitted at every stage on the rows that chained MULTIpLE keeps."""

    name = "replay-lssvm"
    citation = SUYKENS + citations.REBUFFI
    fixed: ClassVar[dict[str, str]] = {"kernel": "linear"}
    space: ClassVar[Space] = {"C": [None, *list_powers(-4, 2)]}

    def estimate_cost(self, size: Size) -> Cost:
        fit = costs.count_lssvm(size, min(size.train, self.per_class * size.classes), self.C)
        return _bound_memory(size, fit, "Lower per_class, or set C, as in [C=1].")


@dataclass
class FineTune(parameters.FineTune, _Continual):
    """A softmax layer trained on each stage's rows alone: the lower bound."""

    name = "finetune"
    space: ClassVar[Space] = {"rate": list_powers(-3, 1)}

    def estimate_cost(self, size: Size) -> Cost:
        return _bound_memory(size, size.train * (size.classes + 3 * size.features), costs.FEWER_CLASSES)


@dataclass
class Joint(parameters.Joint, _Continual):
    """Logistic regression, refitted on all the rows so far. Keeps them all."""

    name = "joint"
    space: ClassVar[Space] = {"C": [None, *list_powers(-2, 3)]}

    def estimate_cost(self, size: Size) -> Cost:
        fit = costs.count_softmax(size, size.train)
        return _bound_memory(size, fit, "It refits on all the rows at every stage. lda does not.")
