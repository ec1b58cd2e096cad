"""The estimators as benchkit methods. An estimator is imported only when its method first runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

import benchkit
import benchkit_episodes as estimators
from benchkit import Cost, Rows, Size
from benchkit._utils.numeric import Array
from benchkit._utils.wrapping import Wrapper
from benchkit_episodes import citations, parameters
from benchkit_incremental.costs import bound_memory, count_softmax
from benchkit_incremental.methods import NCM
from benchkit_incremental.parameters import Space, list_powers

if TYPE_CHECKING:
    from benchkit_episodes.estimators import EpisodeClassifier


_FEWER_WAYS = "Take fewer ways, as in --scenario 'episodes[ways=5]'."


class _FewShot(Wrapper):
    """Base of the methods. Their rows are validated already."""

    memory_parameter: ClassVar[str] = ""  # under which the estimator takes what `pretrain` returned
    scenarios: ClassVar[tuple[str, ...]] = ("episodes",)
    family: ClassVar[str] = "few-shot episodes"
    package: ClassVar = estimators

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)

    def fit(self, train: Rows, memory: Any, seed: int) -> EpisodeClassifier:
        model = self._make(**{self.memory_parameter: memory}, random_state=seed, validate=False)
        return model.fit(train.X, train.y)

    def warm_up(self) -> None:
        """Run one tiny episode, which imports all that a real one needs."""
        self.fit(Rows(np.eye(2), np.arange(2), {"all": slice(0, 2)}), None, 0).predict(np.eye(2))


class _TakesRoots(_FewShot):
    unscaled = True

    def validate_rows(self, train: Rows) -> None:
        parameters.require_non_negative(train.X)


@dataclass
class ProtoNet(_FewShot):
    """ProtoNet's rule: the nearest mean of the support rows."""

    name = "protonet"
    citation = citations.SNELL
    reference_for = ("episodes",)


@dataclass
class SimpleShot(NCM):
    """SimpleShot: the nearest class mean, on centred rows of unit length. Outside episodes it is ncm."""

    name: ClassVar[str] = "simpleshot"
    family = _FewShot.family
    listed_in = ("episodes",)  # elsewhere `--methods all` has ncm
    # The order picks the default scenario, and what `benchkit fit` makes of a source of other classes.
    scenarios: ClassVar[tuple[str, ...]] = ("incremental", "episodes", "continual", "holdout")

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        if train.is_episode and memory is None:  # there are no base classes
            return estimators.SimpleShot(validate=False).fit(train.X, train.y)
        return super().fit(train, memory, seed)

    def _fit_episode(self, support: Rows, centre: Array) -> EpisodeClassifier:
        return estimators.SimpleShot(centre.astype(support.X.dtype), validate=False).fit(support.X, support.y)


@dataclass
class Logistic(parameters.Logistic, _FewShot):
    """Multinomial logistic regression on support rows of unit length."""

    name = "logistic"
    scenarios = ("episodes", "classes")
    listed_in = ("episodes",)  # elsewhere `--methods all` has probe, which differs only in its C
    citation = citations.TIAN
    space: ClassVar[Space] = {"C": list_powers(-1, 3)}

    def estimate_cost(self, size: Size) -> Cost:
        return bound_memory(size, count_softmax(size, size.train), advice=_FEWER_WAYS)


@dataclass
class Calibration(parameters.Calibration, _TakesRoots):
    """Distribution Calibration: logistic regression on rows drawn as the nearest base classes vary."""

    name = "calibration"
    citation = citations.YANG
    memory_parameter = "base"
    space: ClassVar[Space] = {"neighbours": [1, 2], "alpha": [0.0, 0.21]}

    def pretrain(self, source: Rows, seed: int) -> estimators.BaseClasses:
        return estimators.BaseClasses.of(source.X, source.y)

    def estimate_cost(self, size: Size) -> Cost:
        advice = f"Lower draws, as in [draws={max(self.draws // 5, 1)}]. {_FEWER_WAYS}"
        return bound_memory(size, count_softmax(size, size.train + self.draws * size.classes), advice=advice)


@dataclass
class BDCSPN(_FewShot):
    """BD-CSPN, transductive: prototypes rectified by the queries that lie nearest to them."""

    name = "bd-cspn"
    citation = citations.LIU
    memory_parameter = "centre"
    transductive = True

    centre: bool = False  # whether rows are first centred on the base classes' mean, as in simpleshot

    def pretrain(self, source: Rows, seed: int) -> Array | None:
        return source.X.mean(axis=0, dtype=np.float64).astype(source.X.dtype) if self.centre else None


@dataclass
class PTMAP(parameters.PTMAP, _TakesRoots):
    """PT-MAP, transductive: shares the queries equally among the classes, by optimal transport."""

    name = "pt-map"
    citation = citations.HU
    transductive = True
    space: ClassVar[Space] = {"sharpness": [3.0, 10.0, 30.0], "rate": [0.1, 0.2]}

    def estimate_cost(self, size: Size) -> Cost:
        return bound_memory(size, size.test * (5 * size.classes + 3 * size.features), advice=_FEWER_WAYS)
