"""The estimators as benchkit methods. Each is imported only when it is first used."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

import benchkit
import benchkit_incremental as estimators
from benchkit import Rows
from benchkit_incremental import citations
from benchkit_incremental.parameters import check_ranges


@benchkit.shared
def _fitted(estimator: str, X: Any, y: Any, **parameters: Any) -> Any:
    return getattr(estimators, estimator)(**parameters).fit(X, y)


class _Incremental:
    scenarios: ClassVar[tuple[str, ...]] = ("incremental",)
    citation: ClassVar[str] = citations.KUZBORSKIJ

    def __post_init__(self) -> None:
        check_ranges(self)

    def warm_up(self: Any) -> None:
        """One tiny trial, which imports and compiles all that a real one needs."""
        X, y, views = np.random.default_rng(0).normal(size=(6, 2)), np.arange(6) // 2, {"all": slice(0, 2)}
        memory = self.pretrain(Rows(X[:4], y[:4], views), 0) if hasattr(self, "pretrain") else None
        self.fit(Rows(X, y, views), memory, 0).predict(X)


@dataclass
class _WithKernel(_Incremental):
    kernel: Literal["linear", "rbf"] = "linear"
    C: float | None = None

    def _machine(self, rows: Rows, estimator: str = "LSSVM") -> Any:
        return _fitted(estimator, rows.X, rows.y, C=self.C, kernel=self.kernel, views=dict(rows.views))


class _FromLSSVM(_WithKernel):
    def pretrain(self, source: Rows, seed: int) -> Any:
        return self._machine(source)


@dataclass
class Multiple(_FromLSSVM):
    """MULTIpLE: old classes stay near their source models, the new one near a mix of them."""

    name = "multiple"
    reference_for = ("incremental",)

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        return estimators.Multiple(memory).fit(train.X, train.y)


@dataclass
class MultiKT(_FromLSSVM):
    """MultiKT-OVA: every class is learnt near its own mix of the source models."""

    name = "multikt"
    aliases = ("MultiKT-OVA", "Multi-KT")
    citation = citations.TOMMASI + citations.KUZBORSKIJ
    balanced: bool = True

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        return estimators.MultiKT(memory, balanced=self.balanced).fit(train.X, train.y)


@dataclass
class Source(_FromLSSVM):
    """The source LS-SVM alone, which never predicts the new class."""

    name = "source"

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        from benchkit_incremental.source import SourceOnly

        return SourceOnly(memory).fit(train.X, train.y)


@dataclass
class SourcePlusOne(_FromLSSVM):
    """The source LS-SVM, unchanged, plus a binary LS-SVM for the new class."""

    name = "source+1"

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        return estimators.SourcePlusOne(memory).fit(train.X, train.y)


@dataclass
class NoTransfer(_WithKernel):
    """An LS-SVM on the few training rows alone."""

    name = "no-transfer"
    aliases = ("No transfer",)
    citation = citations.SUYKENS

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        return self._machine(train)


@dataclass
class Batch(_WithKernel):
    """An LS-SVM trained afresh on the source and the training rows together."""

    name = "batch"
    citation = citations.SUYKENS

    def pretrain(self, source: Rows, seed: int) -> Any:
        return source.X, source.y

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        X, y = memory
        model = estimators.LSSVM(self.C, self.kernel, train.views)
        return model.fit(np.vstack([X, train.X]), np.concatenate([y, train.y]))
