"""The estimators as benchkit methods. Each is imported only when it is first used."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

import benchkit
import benchkit_episodes as estimators
from benchkit import Rows
from benchkit_episodes import citations, estimates, parameters
from benchkit_incremental.methods import NCM
from benchkit_incremental.parameters import Count, NonNegative, Positive, Share, Space, list_powers

if TYPE_CHECKING:
    from benchkit_episodes.estimators.base import EpisodeClassifier


@dataclass
class _FewShot:
    """A method's fields are its estimator's parameters. The harness has validated the rows already."""

    name: ClassVar[str]
    scenarios: ClassVar[tuple[str, ...]] = ("episodes",)
    estimator: ClassVar[str]

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)

    def fit(self, train: Rows, memory: Any, seed: int) -> EpisodeClassifier:
        return self._make(memory, seed).fit(train.X, train.y)

    def warm_up(self) -> None:
        """One tiny episode, which imports all that a real one needs."""
        self._make(None, 0).fit(np.eye(2), np.arange(2)).predict(np.eye(2))

    def _make(self, memory: Any, seed: int) -> EpisodeClassifier:
        return getattr(estimators, self.estimator)(**vars(self), validate=False)


class _Centred(_FewShot):
    def pretrain(self, source: Rows, seed: int) -> NDArray:
        return source.X.mean(axis=0, dtype=np.float64).astype(source.X.dtype)

    def _make(self, memory: NDArray | None, seed: int) -> EpisodeClassifier:
        return getattr(estimators, self.estimator)(memory, validate=False)


class _TakesRoots(_FewShot):
    unscaled = True

    def validate_rows(self, train: Rows) -> None:
        parameters.require_non_negative(train.X)


@dataclass
class ProtoNet(_FewShot):
    """ProtoNet's rule: the nearest mean of the support rows."""

    name = "protonet"
    estimator = "ProtoNet"
    citation = citations.SNELL
    reference_for = ("episodes",)


@dataclass
class SimpleShot(NCM):
    """SimpleShot: the nearest class mean, on centred rows of unit length. Outside episodes it is ncm."""

    name = "simpleshot"
    # The order picks the default scenario, and what `benchkit fit` makes of a source of other classes.
    scenarios = ("incremental", "episodes", "continual", "holdout")

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        if hasattr(memory, "centre_") and not hasattr(memory, "partial_fit"):  # noqa: SIM102
            if set(train.y.tolist()).isdisjoint(memory.classes_.tolist()):
                centre = memory.centre_.astype(train.X.dtype)
                return estimators.SimpleShot(centre, validate=False).fit(train.X, train.y)
        return super().fit(train, memory, seed)


@dataclass
class Logistic(_FewShot):
    """Multinomial logistic regression on support rows of unit length."""

    name = "logistic"
    estimate_cost = estimates.estimate_logistic
    estimator = "Logistic"
    citation = citations.TIAN
    C: Positive = parameters.LOGISTIC_C
    space: ClassVar[Space] = {"C": list_powers(-1, 3)}


@dataclass
class Calibration(_TakesRoots):
    """Distribution Calibration: logistic regression on rows drawn as the nearest base classes vary."""

    name = "calibration"
    estimate_cost = estimates.estimate_calibration
    citation = citations.YANG
    neighbours: Count = parameters.CALIBRATION_NEIGHBOURS
    alpha: NonNegative = parameters.CALIBRATION_ALPHA
    draws: Count = parameters.CALIBRATION_DRAWS
    C: Positive = parameters.LOGISTIC_C
    space: ClassVar[Space] = {"neighbours": [1, 2], "alpha": [0.0, 0.21]}

    def pretrain(self, source: Rows, seed: int) -> estimators.BaseClasses:
        return estimators.BaseClasses.of(source.X, source.y)

    def _make(self, memory: estimators.BaseClasses | None, seed: int) -> EpisodeClassifier:
        return estimators.Calibration(memory, **vars(self), random_state=seed, validate=False)


@dataclass
class BDCSPN(_Centred):
    """BD-CSPN, transductive: prototypes rectified by the queries that lie nearest to them."""

    name = "bd-cspn"
    estimator = "BDCSPN"
    citation = citations.LIU
    transductive = True


@dataclass
class PTMAP(_TakesRoots):
    """PT-MAP, transductive: shares the queries equally among the classes, by optimal transport."""

    name = "pt-map"
    estimate_cost = estimates.estimate_ptmap
    estimator = "PTMAP"
    citation = citations.HU
    transductive = True
    sharpness: Positive = parameters.PTMAP_SHARPNESS
    rate: Share = parameters.PTMAP_RATE
    steps: Count = parameters.PTMAP_STEPS
    space: ClassVar[Space] = {"sharpness": [3.0, 10.0, 30.0], "rate": [0.1, 0.2]}
