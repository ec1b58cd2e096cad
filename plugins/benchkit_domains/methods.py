"""The estimators as benchkit methods. An estimator is imported only when its method first runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

import benchkit
import benchkit_domains as estimators
from benchkit import Cost, Rows, Size
from benchkit._utils.wrapping import Wrapper
from benchkit_domains import citations, parameters
from benchkit_domains.parameters import make_classifier, validate_classifier
from benchkit_incremental.costs import FEWER_FEATURES, bound_memory
from benchkit_incremental.parameters import Space, list_powers

if TYPE_CHECKING:
    from benchkit_domains import DomainClassifier


def _bound_memory(size: Size, features: int, adapting: float = 0, advice: str = FEWER_FEATURES) -> Cost:
    """Estimate a trial that holds `adapting` numbers, and then a classifier's rows of so many features."""
    return bound_memory(size, adapting, 2 * (size.train + size.test) * features, advice=advice)


def _count_axes(size: Size) -> float:
    """Count the numbers that finding the principal axes holds."""
    rows = size.train + size.unlabelled
    return 5 * min(rows, size.features) ** 2 + 4 * rows * size.features


class _Labelled(parameters.Classifier, Wrapper):
    """Base of the methods, which leaves the unlabelled rows unread."""

    scenarios: ClassVar[tuple[str, ...]] = ("domains",)
    family: ClassVar[str] = "domain adaptation"
    package: ClassVar = estimators

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)
        validate_classifier(self.classifier)

    def fit(self, train: Rows, memory: None, seed: int) -> DomainClassifier:
        return self._make(random_state=seed).fit(train.X, train.y, is_target=train.is_target)

    def warm_up(self) -> None:
        make_classifier(self._make().classifier, 0)


class _Supervised(_Labelled):
    """Base of the methods that need labelled target rows."""

    def validate_rows(self, train: Rows) -> None:
        if train.is_target is None or not train.is_target.any():
            raise ValueError(
                "it needs labelled target rows, and 0 shots give none. Use --shots 1 or more, "
                "as in --shots 3; for a saved model, give them as --dataset beside --source."
            )


class _Unsupervised(_Labelled):
    """Base of the methods that also read the unlabelled target rows."""

    def fit(self, train: Rows, memory: None, seed: int) -> DomainClassifier:
        model = self._make(random_state=seed)
        return model.fit(train.X, train.y, is_target=train.is_target, unlabelled=train.unlabelled)


@dataclass
class SourceOnly(_Labelled):
    """The classifier on the source rows alone: what adaptation must beat."""

    name = "source-only"
    reference_for = ("domains",)

    def estimate_cost(self, size: Size) -> Cost:
        return _bound_memory(size, size.features)


@dataclass
class TargetOnly(_Supervised):
    """The classifier on the labelled target rows alone."""

    name = "target-only"


@dataclass
class Pooled(_Labelled):
    """The classifier on the source rows and the labelled target rows together."""

    name = "pooled"

    def estimate_cost(self, size: Size) -> Cost:
        return _bound_memory(size, size.features)


@dataclass
class FeatureAugmentation(_Supervised):
    """Feature augmentation: a shared copy of the features, and one for each domain."""

    name = "feature-augmentation"
    citation = citations.DAUME

    def estimate_cost(self, size: Size) -> Cost:
        return _bound_memory(size, 3 * size.features, advice="pooled needs a third of the memory.")


@dataclass
class CORAL(parameters.CORAL, _Unsupervised):
    """CORAL: the source rows are given the target's covariance."""

    name = "coral"
    citation = citations.SUN
    space: ClassVar[Space] = {"ridge": list_powers(-2, 2)}

    def estimate_cost(self, size: Size) -> Cost:
        return _bound_memory(size, size.features, _count_axes(size))


@dataclass
class SubspaceAlignment(parameters.SubspaceAlignment, _Unsupervised):
    """Subspace alignment: the source's principal subspace is turned onto the target's."""

    name = "subspace-alignment"
    citation = citations.FERNANDO
    space: ClassVar[Space] = {"dimensions": [10, 20, 40, 80, 160]}

    def estimate_cost(self, size: Size) -> Cost:
        return _bound_memory(size, min(self.dimensions, size.features), _count_axes(size))


@dataclass
class TCA(parameters.TCA, _Unsupervised):
    """Transfer component analysis: directions of high variance in which the domains' means agree."""

    name = "tca"
    citation = citations.PAN
    fixed: ClassVar[dict[str, str]] = {"kernel": "linear"}
    space: ClassVar[Space] = {"dimensions": [30, 100], "ridge": list_powers(-1, 1)}

    def estimate_cost(self, size: Size) -> Cost:
        return _bound_memory(size, min(self.dimensions, size.features), _count_axes(size))


@dataclass
class JDA(parameters.JDA, TCA):
    """Joint distribution adaptation: TCA that also matches each class's means, by predicted labels."""

    name = "jda"
    citation = citations.LONG

    def estimate_cost(self, size: Size) -> Cost:
        contrasts = 3 * (size.train + size.unlabelled) * size.classes if self.rounds > 1 else 0
        return _bound_memory(size, min(self.dimensions, size.features), _count_axes(size) + contrasts)


@dataclass
class Transport(parameters.Transport, _Unsupervised):
    """Entropic optimal transport: each source row moves to the mean of the target rows that it is sent to."""

    name = "transport"
    citation = citations.COURTY
    space: ClassVar[Space] = {"epsilon": [0.01, 0.03, 0.1, 0.3, 1.0]}

    def validate_rows(self, train: Rows) -> None:
        shots = 0 if train.is_target is None else int(np.count_nonzero(train.is_target))
        targets = shots + (0 if train.unlabelled is None else len(train.unlabelled))
        estimators.Transport.validate_size(len(train.X) - shots, targets)

    def estimate_cost(self, size: Size) -> Cost:
        plan = 2 * size.train * max(size.unlabelled, 1) + 3 * (size.train + size.unlabelled) * size.features
        advice = "Its plan has an entry for every pair of rows. Use coral or subspace-alignment."
        return _bound_memory(size, size.features, plan, advice)
