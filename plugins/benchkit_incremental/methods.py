"""The estimators as benchkit methods. Each is imported only when it is first used."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

import benchkit
import benchkit_incremental as estimators
from benchkit import Rows
from benchkit_incremental import citations, estimates
from benchkit_incremental.method_bases import (
    AlsoInStages,
    FromLSSVM,
    LinearOnly,
    MayChooseC,
    WithKernel,
    fit_shared,
)
from benchkit_incremental.parameters import (
    BALANCED,
    DECAY,
    PER_CLASS,
    READOUT,
    ROUNDS,
    VOTES,
    WIDTH,
    Count,
    Decay,
    NonNegative,
    NormOrder,
    Positive,
    Readout,
    Share,
    Space,
    Votes,
    list_powers,
)

if TYPE_CHECKING:
    from benchkit_incremental._solvers.kernels import Array
    from benchkit_incremental.base import ScoringClassifier
    from benchkit_incremental.stages.base import StagedClassifier


@dataclass
class Multiple(AlsoInStages, MayChooseC):
    """MULTIpLE: old classes stay near their source models, the new one near a mix of them."""

    name = "multiple"
    estimate_cost = estimates.estimate_multiple
    scenarios = ("incremental", "continual")  # with nothing to add a class to, it is a plain LS-SVM
    reference_for = ("incremental",)
    per_class: Count = PER_CLASS  # the rows kept between stages

    def _make_transfer(self, memory: estimators.LSSVM) -> ScoringClassifier:
        return estimators.Multiple(memory, self.C)

    def _make_staged(self, seed: int) -> StagedClassifier:
        if self.kernel != "linear":
            raise benchkit.BadInput("In stages, multiple keeps only hyperplanes; use kernel=linear.")
        if isinstance(self.C, str):
            raise benchkit.BadInput("In stages, multiple keeps one C; give a number, or leave C out.")
        return estimators.ChainedMultiple(self.C, self.per_class)


@dataclass
class MultiKT(MayChooseC):
    """MultiKT-OVA: every class is learnt near its own mix of the source models."""

    name = "multikt"
    estimate_cost = estimates.estimate_multikt
    aliases = ("MultiKT-OVA", "Multi-KT")
    citation = citations.TOMMASI + citations.KUZBORSKIJ
    balanced: bool = BALANCED

    def fit(self, train: Rows, memory: estimators.LSSVM, seed: int) -> ScoringClassifier:
        return estimators.MultiKT(memory, self.C, self.balanced).fit(train.X, train.y)


@dataclass
class Source(FromLSSVM):
    """The source LS-SVM alone, which never predicts the new class."""

    name = "source"
    estimate_cost = estimates.estimate_source

    def fit(self, train: Rows, memory: estimators.LSSVM, seed: int) -> ScoringClassifier:
        from benchkit_incremental.paper.source import SourceOnly

        return SourceOnly(memory).fit(train.X, train.y)


@dataclass
class SourcePlusOne(FromLSSVM):
    """The source LS-SVM, unchanged, plus a binary LS-SVM for the new class."""

    name = "source+1"
    estimate_cost = estimates.estimate_source

    def fit(self, train: Rows, memory: estimators.LSSVM, seed: int) -> ScoringClassifier:
        return estimators.SourcePlusOne(memory).fit(train.X, train.y)


@dataclass
class NoTransfer(WithKernel):
    """An LS-SVM on the few training rows alone."""

    name = "no-transfer"
    estimate_cost = estimates.estimate_no_transfer
    aliases = ("No transfer",)
    citation = citations.SUYKENS

    def fit(self, train: Rows, memory: None, seed: int) -> ScoringClassifier:
        return self._fit_machine(train)


@dataclass
class Batch(WithKernel):
    """An LS-SVM trained afresh on the source and the training rows together."""

    name = "batch"
    estimate_cost = estimates.estimate_batch
    citation = citations.SUYKENS

    def pretrain(self, source: Rows, seed: int) -> tuple[Array, Array]:
        return source.X, source.y

    def fit(self, train: Rows, memory: tuple[Array, Array], seed: int) -> ScoringClassifier:
        X, y = memory
        model = estimators.LSSVM(self.C, self.kernel, train.views)
        return model.fit(np.vstack([X, train.X]), np.concatenate([y, train.y]))


@dataclass
class SourcePlusOneHinge(WithKernel):
    """Source+1 with ordinary SVMs, for the old classes and for the new one."""

    name = "source+1-hinge"
    estimate_cost = estimates.estimate_hinge
    aliases = ("Source+1 (hinge)",)

    def pretrain(self, source: Rows, seed: int) -> estimators.HingeSVM:
        return self._fit_machine(source, "HingeSVM")

    def fit(self, train: Rows, memory: estimators.HingeSVM, seed: int) -> ScoringClassifier:
        return estimators.SourcePlusOneHinge(memory).fit(train.X, train.y)


@dataclass
class MKTL(WithKernel):
    """MKTL: a multiclass SVM on the features and the source's scores, under a group norm."""

    name = "mktl"
    estimate_cost = estimates.estimate_mktl
    citation = citations.JIE
    p: NormOrder | None = None

    def pretrain(self, source: Rows, seed: int) -> estimators.LSSVM:
        return FromLSSVM(self.kernel).pretrain(source, seed)  # C is MKTL's own, not its source's

    def fit(self, train: Rows, memory: estimators.LSSVM, seed: int) -> ScoringClassifier:
        return estimators.MKTL(memory, self.C, self.p).fit(train.X, train.y)


@dataclass
class PMTSVM(LinearOnly):
    """PMT-SVM-OVA: each class's SVM keeps a small angle to one source hyperplane."""

    name = "pmt-svm"
    estimate_cost = estimates.estimate_pmt
    aliases = ("PMT-SVM-OVA",)
    citation = citations.AYTAR + citations.KUZBORSKIJ
    C: Positive | None = None
    gamma: NonNegative | None = None
    space: ClassVar[Space] = {"C": [0.01, 1.0, 100.0], "gamma": [0.1, 1.0, 10.0]}

    def pretrain(self, source: Rows, seed: int) -> estimators.LSSVM:
        return FromLSSVM().pretrain(source, seed)

    def fit(self, train: Rows, memory: estimators.LSSVM, seed: int) -> ScoringClassifier:
        return estimators.PMTSVM(memory, self.C, self.gamma).fit(train.X, train.y)


@dataclass
class TrAdaBoost(LinearOnly):
    """MultiSourceTrAdaBoost-OVA: boosted linear SVMs that borrow source rows. Keeps them all."""

    name = "tradaboost"
    estimate_cost = estimates.estimate_tradaboost
    aliases = ("MultiSourceTrAdaBoost-OVA", "MultiSourceTrAdaBoost")
    citation = citations.YAO + citations.KUZBORSKIJ
    C: Positive | None = None
    rounds: Count = ROUNDS
    votes: Votes = VOTES
    decay: Decay = DECAY
    space: ClassVar[Space] = {"C": list_powers(-3, 1)}

    def pretrain(self, source: Rows, seed: int) -> estimators.SourceRows:
        return fit_shared("SourceRows", source.X, source.y, C=self.C)

    def fit(self, train: Rows, memory: estimators.SourceRows, seed: int) -> ScoringClassifier:
        return estimators.TrAdaBoost(memory, self.rounds, self.votes, self.decay).fit(train.X, train.y)


@dataclass
class NCM(AlsoInStages, LinearOnly):
    """Nearest class mean, on centred rows of unit length."""

    name = "ncm"
    scenarios = (*AlsoInStages.scenarios, "episodes")
    citation = citations.WANG

    def pretrain(self, source: Rows, seed: int) -> estimators.ClassMeans:
        return estimators.ClassMeans().fit(source.X, source.y)

    def fit(self, train: Rows, memory: Any, seed: int) -> ScoringClassifier:
        if isinstance(memory, estimators.ClassMeans) and not np.isin(train.y, memory.classes_).any():
            # An episode: the source's classes are no answers, and give only the centre.
            return estimators.StagedNCM(memory.centre_).fit(train.X, train.y)
        return super().fit(train, memory, seed)

    def _make_transfer(self, memory: estimators.ClassMeans) -> ScoringClassifier:
        return estimators.NCM(memory)

    def _make_staged(self, seed: int) -> StagedClassifier:
        return estimators.StagedNCM()


class _FromMoments(AlsoInStages, LinearOnly):
    def pretrain(self, source: Rows, seed: int) -> estimators.Moments:
        return estimators.Moments().fit(source.X, source.y)


@dataclass
class LDA(_FromMoments):
    """Linear discriminant analysis with a shrunken shared covariance, from stored moments."""

    name = "lda"
    estimate_cost = estimates.estimate_moments
    citation = citations.HAYES
    shrinkage: Share | None = None
    space: ClassVar[Space] = {"shrinkage": [0.001, 0.01, 0.1, 0.3, 0.6, 0.9, 1.0]}

    def _make_transfer(self, memory: estimators.Moments) -> ScoringClassifier:
        return estimators.LDA(memory, self.shrinkage)

    def _make_staged(self, seed: int) -> StagedClassifier:
        return estimators.StagedLDA(self.shrinkage)


@dataclass
class BalancedRidge(_FromMoments):
    """Class-balanced ridge regression from stored moments, which weighs the new class itself."""

    name = "balanced-ridge"
    estimate_cost = estimates.estimate_moments
    citation = citations.HASTIE
    C: Positive | None = None
    balanced: bool = BALANCED
    readout: Readout = READOUT
    space: ClassVar[Space] = {"C": list_powers(-2, 4)}

    def _make_transfer(self, memory: estimators.Moments) -> ScoringClassifier:
        return estimators.BalancedRidge(memory, self.C, self.balanced, self.readout)

    def _make_staged(self, seed: int) -> StagedClassifier:
        return estimators.StagedRidge(self.C, self.balanced, self.readout)


@dataclass
class RanPAC(AlsoInStages, LinearOnly):
    """RanPAC's head: ridge regression on random ReLU features, updated from stored moments."""

    name = "ranpac"
    estimate_cost = estimates.estimate_ranpac
    citation = citations.MCDONNELL
    C: Positive | None = None
    width: Count = WIDTH
    balanced: bool = BALANCED
    space: ClassVar[Space] = {"C": list_powers(-2, 4)}

    def pretrain(self, source: Rows, seed: int) -> estimators.RandomFeatures:
        return estimators.RandomFeatures(self.width, self.C, seed).fit(source.X, source.y)

    def _make_transfer(self, memory: estimators.RandomFeatures) -> ScoringClassifier:
        return estimators.RanPAC(memory, self.balanced)

    def _make_staged(self, seed: int) -> StagedClassifier:
        return estimators.StagedRanPAC(self.width, self.C, self.balanced, seed)
