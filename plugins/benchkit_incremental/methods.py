"""The estimators as benchkit methods. An estimator is imported only when its method first runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

import benchkit
import benchkit_incremental as estimators
from benchkit import Cost, Rows, Size
from benchkit._utils.numeric import Array
from benchkit._utils.wrapping import Wrapper
from benchkit_incremental import citations, costs, parameters
from benchkit_incremental.parameters import Space, list_powers

if TYPE_CHECKING:
    from benchkit_incremental.estimators.base import ScoringClassifier
    from benchkit_incremental.estimators.staged import StagedClassifier

_FEWER_ROWS = "fewer source rows, as in --scenario 'incremental[source=10]'"


@benchkit.shared
def _fit_shared(estimator: Any, X: Array, y: Array) -> Any:
    """Fit an estimator once for all the methods that need it on these rows."""
    return estimator.fit(X, y)


class _Incremental(Wrapper):
    """Base of the methods that add one class to what `pretrain` kept of the source."""

    scenarios: ClassVar[tuple[str, ...]] = ("incremental",)
    family: ClassVar[str] = "one new class"
    citation: ClassVar[str] = citations.KUZBORSKIJ
    package: ClassVar = estimators

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)

    def fit(self, train: Rows, memory: Any, seed: int) -> ScoringClassifier:
        return self._make(source=memory).fit(train.X, train.y)

    def warm_up(self: Any) -> None:
        """Run one tiny trial, which imports and compiles all that a real one needs."""
        X, y, views = np.random.default_rng(0).normal(size=(6, 2)), np.arange(6) // 2, {"all": slice(0, 2)}
        method = type(self)()  # the user's parameters might not suit so few rows
        memory = method.pretrain(Rows(X[:4], y[:4], views), 0) if hasattr(self, "pretrain") else None
        method.fit(Rows(X, y, views), memory, 0).predict(X)


class _AlsoStaged(_Incremental):
    """Base of the methods that also run without a source, as a staged estimator that is its own memory."""

    scenarios: ClassVar[tuple[str, ...]] = ("incremental", "continual", "holdout")
    staged: ClassVar[str]

    def fit(self, train: Rows, memory: Any, seed: int) -> ScoringClassifier:
        if memory is None:
            return self._make(self.staged, random_state=seed).fit(train.X, train.y)
        if isinstance(memory, estimators.StagedClassifier):
            return memory.partial_fit(train.X, train.y)
        return super().fit(train, memory, seed)

    def carry(self, model: StagedClassifier, train: Rows, memory: object) -> StagedClassifier:
        return model.compact()


class _Linear(_Incremental):
    fixed: ClassVar[dict[str, str]] = {"kernel": "linear"}


class _WithKernel(parameters.Kernel, _Incremental):
    @property
    def space(self) -> Space:
        return {"C": [None, *(list_powers(-4, 2) if self.kernel == "linear" else list_powers(-1, 5))]}


class _FromLSSVM(_Incremental):
    """Base of the methods whose source model is an LS-SVM."""

    kernel: Literal["linear", "rbf"]
    C: Any

    @property
    def _source_C(self) -> float | None:
        return None if self.C == "loo" else self.C

    def pretrain(self, source: Rows, seed: int) -> estimators.LSSVM:
        model = self._make("LSSVM", C=self._source_C, views=dict(source.views))
        return _fit_shared(model, source.X, source.y)

    def estimate_cost(self, size: Size) -> Cost:
        source, fit = costs.count_lssvm(size, size.source, self._source_C, self.kernel), self._count_fit(size)
        advice = f"Take fewer shots. {costs.FEWER_CLASSES}"
        if source > fit or self.kernel != "linear":
            advice = costs.advise_kernel(self.kernel, self._source_C)
        scoring = costs.count_scoring(size, self.kernel, size.source + size.train)
        return costs.bound_memory(size, source, fit, scoring, advice=advice)

    def _count_fit(self, size: Size) -> float:
        """Count the numbers that `fit` holds."""
        return 3 * size.classes**2


@dataclass
class Multiple(parameters.Replay, parameters.LeaveOneOut, _WithKernel, _FromLSSVM, _AlsoStaged):
    """MULTIpLE: old classes stay near their source models, the new one near a mix of them."""

    name = "multiple"
    staged = "ChainedMultiple"
    scenarios = ("incremental", "continual")  # with nothing to add a class to, it is a plain LS-SVM
    reference_for = ("incremental",)

    @property
    def validate_rows(self) -> Callable[[Rows], None] | None:
        # None where there is nothing to refuse, which spares planning the scaling of every trial's rows.
        return self._refuse_stages if self._explain_unchainable() else None

    def fit(self, train: Rows, memory: Any, seed: int) -> ScoringClassifier:
        if memory is None and (reason := self._explain_unchainable()):
            raise benchkit.BadInput(reason)
        return super().fit(train, memory, seed)

    def estimate_cost(self, size: Size) -> Cost:
        if size.source:
            return super().estimate_cost(size)
        return costs.bound_memory(
            size,
            costs.count_lssvm(size, size.train, self._source_C),
            costs.count_transfer(size, min(size.train, self.per_class * size.classes)),
            costs.count_scoring(size),
            advice=f"Lower per_class. {costs.FEWER_FEATURES}",
        )

    def _count_fit(self, size: Size) -> float:
        return costs.count_transfer(size, size.train, self.kernel)

    def _refuse_stages(self, train: Rows) -> None:
        if train.all_classes is not None:
            raise benchkit.BadInput(self._explain_unchainable())

    def _explain_unchainable(self) -> str | None:
        """Say why these parameters cannot learn in stages, if they cannot."""
        if self.kernel != "linear":
            return "in stages, multiple keeps only hyperplanes; use kernel=linear."
        if self.C == "loo":
            return "in stages, multiple keeps one C; give a number, or leave C out."
        return None


@dataclass
class MultiKT(parameters.Balance, parameters.LeaveOneOut, _WithKernel, _FromLSSVM):
    """MultiKT-OVA: every class is learnt near its own mix of the source models."""

    name = "multikt"
    aliases = ("MultiKT-OVA", "Multi-KT")
    citation = citations.TOMMASI + citations.KUZBORSKIJ

    def _count_fit(self, size: Size) -> float:
        return costs.count_transfer(size, size.train, self.kernel)


@dataclass
class MKTL(parameters.MKTL, _WithKernel, _FromLSSVM):
    """MKTL: a multiclass SVM on the features and the source's scores, under a group norm."""

    name = "mktl"
    citation = citations.JIE
    _source_C = None  # C weighs another loss than the source's

    def _count_fit(self, size: Size) -> float:
        return size.train * (5 * size.train + 20 * size.classes)


@dataclass
class PMTSVM(parameters.PMTSVM, _Linear, _FromLSSVM):
    """PMT-SVM-OVA: each class's SVM keeps a small angle to one source hyperplane."""

    name = "pmt-svm"
    aliases = ("PMT-SVM-OVA",)
    citation = citations.AYTAR + citations.KUZBORSKIJ
    space: ClassVar[Space] = {"C": [None, 0.01, 1.0, 100.0], "gamma": [None, 0.1, 1.0, 10.0]}
    kernel = "linear"
    _source_C = None  # as in MKTL

    def _count_fit(self, size: Size) -> float:
        return size.train * (5 * size.train + 70 * size.classes)


@dataclass
class TrAdaBoost(parameters.TrAdaBoost, parameters.Loss, _Linear):
    """MultiSourceTrAdaBoost-OVA: boosted linear SVMs that borrow source rows. Keeps them all."""

    name = "tradaboost"
    aliases = ("MultiSourceTrAdaBoost-OVA", "MultiSourceTrAdaBoost")
    citation = citations.YAO + citations.KUZBORSKIJ
    space: ClassVar[Space] = {"C": [None, *list_powers(-3, 1)]}

    def pretrain(self, source: Rows, seed: int) -> estimators.SourceRows:
        return _fit_shared(self._make("SourceRows"), source.X, source.y)

    def estimate_cost(self, size: Size) -> Cost:
        rows, tuning = size.source + size.train, 0 if self.C else costs.count_hinge(size, size.source, None)
        advice = f"It holds a matrix of rows by rows. Take {_FEWER_ROWS}, or fewer classes with --classes."
        return costs.bound_memory(size, tuning, rows * (rows + 4 * size.features), advice=advice)


@dataclass
class Source(parameters.Loss, _WithKernel, _FromLSSVM):
    """The source LS-SVM alone, which never predicts the new class."""

    name = "source"

    def fit(self, train: Rows, memory: estimators.LSSVM, seed: int) -> ScoringClassifier:
        from benchkit_incremental.estimators.lssvm import SourceOnly

        return SourceOnly(memory).fit(train.X, train.y)


@dataclass
class SourcePlusOne(parameters.Loss, _WithKernel, _FromLSSVM):
    """The source LS-SVM, unchanged, plus a binary LS-SVM for the new class."""

    name = "source+1"


@dataclass
class SourcePlusOneHinge(parameters.Loss, _WithKernel):
    """Source+1 with ordinary SVMs, for the old classes and for the new one."""

    name = "source+1-hinge"
    aliases = ("Source+1 (hinge)",)

    def pretrain(self, source: Rows, seed: int) -> estimators.HingeSVM:
        return _fit_shared(self._make("HingeSVM", views=dict(source.views)), source.X, source.y)

    def estimate_cost(self, size: Size) -> Cost:
        return costs.bound_memory(
            size,
            costs.count_hinge(size, size.source, self.C),
            costs.count_scoring(size, self.kernel, size.source + size.train),
            advice=f"It holds a matrix of rows by rows. Use source+1 with kernel=linear, or {_FEWER_ROWS}.",
        )


class _FromScratch(parameters.Loss, _WithKernel):
    """Base of the methods that fit one LS-SVM, and transfer nothing."""

    citation = citations.SUYKENS

    def _estimate(self, size: Size, source: int) -> Cost:
        """Estimate a fit on the training rows and on so many source rows, which it copies twice."""
        rows = source + size.train
        return costs.bound_memory(
            size,
            costs.count_lssvm(size, rows, self.C, self.kernel) + 2 * source * size.features,
            costs.count_scoring(size, self.kernel, rows),
            advice=costs.advise_kernel(self.kernel, self.C),
        )


@dataclass
class NoTransfer(_FromScratch):
    """An LS-SVM on the few training rows alone."""

    name = "no-transfer"
    aliases = ("No transfer",)

    def fit(self, train: Rows, memory: None, seed: int) -> ScoringClassifier:
        return _fit_shared(self._make("LSSVM", views=dict(train.views)), train.X, train.y)

    def estimate_cost(self, size: Size) -> Cost:
        return self._estimate(size, 0)


@dataclass
class Batch(_FromScratch):
    """An LS-SVM trained afresh on the source and the training rows together."""

    name = "batch"

    def pretrain(self, source: Rows, seed: int) -> tuple[Array, Array]:
        return source.X, source.y

    def fit(self, train: Rows, memory: tuple[Array, Array], seed: int) -> ScoringClassifier:
        X, y = np.vstack([memory[0], train.X]), np.concatenate([memory[1], train.y])
        return self._make("LSSVM", views=train.views).fit(X, y)

    def estimate_cost(self, size: Size) -> Cost:
        return self._estimate(size, size.source)


@dataclass
class NCM(_Linear, _AlsoStaged):
    """Nearest class mean, on centred rows of unit length."""

    name: ClassVar[str] = "ncm"
    staged = "StagedNCM"
    scenarios = (*_AlsoStaged.scenarios, "episodes")
    citation = citations.WANG

    def pretrain(self, source: Rows, seed: int) -> Any:
        return estimators.ClassMeans().fit(source.X, source.y)

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        is_source = isinstance(memory, estimators.ClassMeans)
        if is_source and set(train.y.tolist()).isdisjoint(memory.classes_.tolist()):
            return self._fit_episode(train, memory.centre_)
        return super().fit(train, memory, seed)

    def _fit_episode(self, support: Rows, centre: Array) -> Any:
        """Fit an episode, in which the source's classes are never predicted and give only the centre."""
        return estimators.StagedNCM(centre).fit(support.X, support.y)


class _FromMoments(_Linear, _AlsoStaged):
    def pretrain(self, source: Rows, seed: int) -> estimators.Moments:
        return estimators.Moments().fit(source.X, source.y)

    def estimate_cost(self, size: Size) -> Cost:
        block = min(size.source + size.train, costs.BLOCK_ROWS)
        return costs.bound_memory(
            size,
            size.features * (7 * size.features + 8 * size.classes + 2 * block),
            costs.count_scoring(size),
            advice=f"It holds matrices of features by features. {costs.FEWER_FEATURES} Or use ncm.",
        )


@dataclass
class LDA(parameters.LDA, _FromMoments):
    """Linear discriminant analysis with a shrunken shared covariance, from stored moments."""

    name = "lda"
    scenarios = (*_AlsoStaged.scenarios, "domains")
    staged = "StagedLDA"
    citation = citations.HAYES
    space: ClassVar[Space] = {"shrinkage": [None, 0.001, 0.01, 0.1, 0.3, 0.6, 0.9, 1.0]}


@dataclass
class RanPAC(parameters.Balance, parameters.Width, parameters.Loss, _Linear, _AlsoStaged):
    """RanPAC's head: ridge regression on random ReLU features, updated from stored moments."""

    name = "ranpac"
    staged = "StagedRanPAC"
    citation = citations.MCDONNELL
    space: ClassVar[Space] = {"C": [None, *list_powers(-2, 4)]}

    def pretrain(self, source: Rows, seed: int) -> estimators.RandomFeatures:
        return self._make("RandomFeatures", random_state=seed).fit(source.X, source.y)

    def estimate_cost(self, size: Size) -> Cost:
        width, wide, rows = self.width, replace(size, features=self.width), size.source or size.train
        return costs.bound_memory(
            size,
            rows * width + (0 if self.C else costs.count_lssvm(wide, rows, None)),
            width * (rows + size.features + 6 * size.classes)
            + costs.count_gram(size.source + size.train, width),
            costs.count_scoring(wide),
            advice=costs.advise_width(width),
        )


@dataclass
class BalancedRidge(parameters.Ridge, _FromMoments):
    """Class-balanced ridge regression from stored moments, which weighs the new class itself."""

    name = "balanced-ridge"
    staged = "StagedRidge"
    citation = citations.HASTIE
    space: ClassVar[Space] = {"C": [None, *list_powers(-2, 4)]}
