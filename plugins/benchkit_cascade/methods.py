"""The estimators as benchkit methods. An estimator is imported only when its method first runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

import benchkit
import benchkit_cascade as estimators
from benchkit import Cost, Size
from benchkit._utils.wrapping import Wrapper
from benchkit_cascade import parameters

if TYPE_CHECKING:
    from benchkit._utils.numeric import Array
    from benchkit_cascade import Cascade, OnlineTransfer, ProjectionTransfer
    from benchkit_cascade.estimators.transfer import Subgradients, Subspaces

    NewTask = ProjectionTransfer | OnlineTransfer
    # What is kept of the old tasks, then their cascade's `chosen_` and `grids_`.
    Memory = tuple[Subspaces | Subgradients, dict[str, float], dict[str, list[float]]]

_PHIS = [None, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0]  # what --tune tries

CITATION = """@inproceedings{zweig2013hierarchical,
  title = {Hierarchical Regularization Cascade for Joint Learning},
  author = {Zweig, Alon and Weinshall, Daphna},
  booktitle = {International Conference on Machine Learning},
  year = {2013}
}"""


class _Method(Wrapper):
    """Base of the methods."""

    family: ClassVar[str] = "related binary tasks"
    package: ClassVar = estimators
    citation: ClassVar[str] = CITATION
    fixed: ClassVar[dict[str, str]] = {"kernel": "linear"}
    preset: ClassVar[dict[str, Any]] = {}  # the cascade's parameters that make this method what it is

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)

    def _make_cascade(self, seed: int, **more: object) -> Cascade:
        return self._make("Cascade", **self.preset, **more, random_state=seed % 2**32)

    def _bound_memory(self, size: Size, rows: int, scores: int) -> Cost:
        """Estimate the peak memory of a cascade on so many rows, each with so many scores, in float32."""
        values = vars(self) | self.preset
        levels = len(values.get("lambdas") or values.get("phis") or range(values["levels"]))
        is_searched = values.get("phi") is None and values.get("phis") is None
        copies = 3 + values.get("folds", parameters.Training.folds) if is_searched else 3
        inputs = (size.source + size.train + 2 * size.test + 2 * copies * rows) * size.features
        weights = 2 * copies * levels * max(size.tasks, scores) * size.features
        advice = "Take fewer classes or tasks with --classes."
        return Cost(
            memory=4.0 * (inputs + weights + 10 * (rows + size.test / 4) * scores),
            advice=f"Setting phi saves the folds of its cross-validation. {advice}"
            if is_searched
            else advice,
        )


class _Levels(parameters.Levels):
    @property
    def space(self) -> dict[str, list[float | None]]:
        return {} if self.phis else {"phi": _PHIS}

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)
        parameters.resolve_lambdas(self)  # refuses those that disagree


class _OneLevel(parameters.Strength):
    space: ClassVar[dict[str, list[float | None]]] = {"phi": _PHIS}


class _Joint(parameters.Training, _Method):
    scenarios: ClassVar[tuple[str, ...]] = ("multitask", "incremental")

    def warm_up(self) -> None:
        for rows in (_make_tiny_rows(tasks=True), _make_tiny_rows(tasks=False)):
            _fit_cascade(estimators.Cascade(solver=self.solver, epochs=1), rows)

    def fit(self, train: benchkit.Rows, memory: None, seed: int) -> Cascade:
        if train.task is not None:
            return _fit_cascade(self._make_cascade(seed), train)
        # In `incremental` every target has the same rows, so with one seed they can share one fit.
        return _fit_shared_cascade(self._make_cascade(0), train)

    def estimate_cost(self, size: Size) -> Cost:
        return self._bound_memory(size, size.train, size.classes if size.tasks == 1 else 1)


@dataclass
class HCascade(_Levels, _Joint):
    """The hierarchical cascade: levels that go from features shared by all tasks to those of one."""

    name = "h-cascade"
    aliases = ("H",)
    reference_for = ("multitask",)


@dataclass
class L1Reg(_OneLevel, _Joint):
    """One level with the l1 norm: sparse weights, and nothing shared."""

    name = "l1reg"
    aliases = ("L1", "L11")
    preset: ClassVar[dict[str, Any]] = {"lambdas": (1.0,)}


@dataclass
class L12Reg(_OneLevel, _Joint):
    """One level with the group norm: all tasks share one set of features."""

    name = "l12reg"
    aliases = ("L12",)
    preset: ClassVar[dict[str, Any]] = {"lambdas": (0.0,)}


@dataclass
class NoReg(parameters.Centring, _Joint):
    """The hinge loss with no penalty."""

    name = "noreg"
    preset: ClassVar[dict[str, Any]] = {"phis": (0.0,)}


class _NewTask(_Method):
    """Base of the methods that learn one new task, with or without what `pretrain` kept of the old ones."""

    scenarios: ClassVar[tuple[str, ...]] = ("novel-task",)
    estimator: ClassVar[str]
    source_solver: ClassVar[Literal["batch", "online"]]

    def warm_up(self) -> None:
        _fit_cascade(estimators.Cascade(solver=self.source_solver, epochs=1), _make_tiny_rows(tasks=True))
        self.fit(_make_tiny_rows(tasks=False), None, 0)

    def fit(self, train: benchkit.Rows, memory: Memory | None, seed: int) -> NewTask:
        model = self._make(self.estimator, random_state=seed % 2**32)
        model.source, model.chosen_, model.grids_ = memory or (None, {}, {})
        return model.fit(_narrow(train.X), train.y, train.weight)


class _BatchNewTask(parameters.BatchSolver, _NewTask):
    estimator, source_solver = "ProjectionTransfer", "batch"


class _OnlineNewTask(parameters.OnlineTransfer, _NewTask):
    estimator, source_solver = "OnlineTransfer", "online"


class _Transfer(_NewTask):
    def _fit_source(self, source: benchkit.Rows, seed: int, **more: object) -> Cascade:
        # Old tasks that were fitted with no penalty would have no levels to pass on.
        cascade = self._make_cascade(seed, solver=self.source_solver, allow_zero=False, **more)
        return _fit_shared_cascade(cascade, source)

    def estimate_cost(self, size: Size) -> Cost:
        return self._bound_memory(size, size.source, 1)  # the new task is small beside the old ones


class _BatchTransfer(parameters.Projection, _BatchNewTask, _Transfer):
    def pretrain(self, source: benchkit.Rows, seed: int) -> Memory:
        from benchkit_cascade.estimators.transfer import Subspaces

        cascade = self._fit_source(source, seed)
        return Subspaces.of(cascade, self.variance, self.project), cascade.chosen_, cascade.grids_


@dataclass
class _OnlineTransfer(_OnlineNewTask, _Transfer):
    source_epochs: benchkit.Count = parameters.Training.epochs

    def pretrain(self, source: benchkit.Rows, seed: int) -> Memory:
        from benchkit_cascade.estimators.transfer import Subgradients

        cascade = self._fit_source(source, seed, epochs=self.source_epochs)
        return Subgradients.of(cascade), cascade.chosen_, cascade.grids_


@dataclass
class KTBatchH(_Levels, _BatchTransfer):
    """The new task is learnt in the subspaces that the cascade's levels found for the old tasks."""

    name = "kt-batch-h"
    reference_for = ("novel-task",)


@dataclass
class KTBatchNoReg(_BatchTransfer):
    """The new task is learnt in the span of old tasks that were fitted with no penalty."""

    name = "kt-batch-noreg"
    preset: ClassVar[dict[str, Any]] = {"phis": (0.0,), "centre": True}


@dataclass
class KTOnH(_Levels, _OnlineTransfer):
    """The online cascade goes on with the new task, favouring the features that the old tasks use."""

    name = "kt-on-h"


@dataclass
class KTOnL12(_OneLevel, _OnlineTransfer):
    """Online transfer with one level, the group norm."""

    name = "kt-on-l12"
    aliases = ("KT-Online-L12",)
    preset: ClassVar[dict[str, Any]] = {"lambdas": (0.0,)}


@dataclass
class NoKTBatch(_BatchNewTask):
    """The new task alone, with no penalty."""

    name = "nokt-batch"


@dataclass
class NoKTOnNoReg(_OnlineNewTask):
    """The new task alone, online, with no penalty."""

    name = "nokt-on-noreg"


def _fit_cascade(cascade: Cascade, rows: benchkit.Rows) -> Cascade:
    return cascade.fit(_narrow(rows.X), rows.y, rows.task, rows.weight)


_fit_shared_cascade = benchkit.shared(_fit_cascade)


def _narrow(X: Array) -> Array:
    """Convert to float32, which is twice as fast, unless that would blur a feature or overflow its square."""
    size, spread = np.abs(X).max(axis=0), np.ptp(X, axis=0)
    safe = 1e-12 < size.max() < 1e12 and np.all((spread == 0) | (spread > 1e-3 * size))
    return X.astype(np.float32 if safe else np.float64, copy=False)


def _make_tiny_rows(tasks: bool) -> benchkit.Rows:
    """Make just enough rows to run, and so to compile, the loops that real rows will need."""
    X = np.random.default_rng(0).standard_normal((16, 6), dtype=np.float32)
    task = np.repeat([0, 1], 8) if tasks else None
    return benchkit.Rows(X, np.tile([-1, 1], 8), {"all": slice(0, 6)}, task)
