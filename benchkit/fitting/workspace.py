"""From row numbers to the scaled rows that a method sees."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit.fitting.problems import Features, Problem
from benchkit.fitting.scaling import Scaler, cut_blocks, fit_scaler
from benchkit.fitting.sharing import SharedWork, WatchedRows
from benchkit.protocols import ClassNames, Rows, Scaling, Selection
from benchkit.registry.info import MethodInfo

_MOST_KEPT_BYTES = 64 * 2**20  # more rows at once are scaled anew each time, so that they are held only once


class ScaledRows:
    """A data set under one scaler. A row is scaled when it is first asked for."""

    def __init__(self, X: NDArray, scaler: Scaler) -> None:
        self.scaler, self._raw = scaler, X
        # With NumPy's own dtype object, not an unpickled twin, which would add to a memory's pickled size.
        self._scaled, self._is_done = np.empty(X.shape, X.dtype.str), np.zeros(len(X), bool)

    def take(self, rows: NDArray) -> NDArray:
        if self.scaler.is_identity or len(rows) * self._scaled[:1].nbytes > _MOST_KEPT_BYTES:
            return _freeze(self._transform(rows))
        if len(missing := rows[~self._is_done[rows]]):
            self._scaled[missing], self._is_done[missing] = self._transform(missing), True
        return _freeze(self._scaled.take(rows, axis=0))

    def _transform(self, rows: NDArray) -> NDArray:
        scaled = np.empty((len(rows), self._raw.shape[1]), self._scaled.dtype)
        for block in cut_blocks(rows, self._raw):
            scaled[block] = self.scaler.transform(self._raw[rows[block]])
        return scaled


@dataclass(frozen=True, eq=False)
class TrialRows:
    """A problem's rows. `source` and `target` differ only if the target's rows are scaled apart."""

    features: Features
    problem: Problem
    source: ScaledRows
    target: ScaledRows
    all_classes: NDArray | None  # for a method that learns step by step
    class_names: ClassNames | None  # for a method that needs them
    watched: list[WatchedRows] = field(default_factory=list)

    @property
    def gave_unlabelled(self) -> bool:
        return any(rows.reads for rows in self.watched)

    def impute_from(self, places: NDArray | slice) -> "TrialRows":
        """Return the rows with their gaps filled from these training rows, if the trial has no medians.

        That is so in episodes without base classes, each of which then uses its own support.
        """
        if not self.features.imputes or self.source.scaler.medians is not None:
            return self
        medians = fit_scaler("none", self.features.X, self.problem.train.rows[places], imputes=True).medians
        filled = ScaledRows(self.features.X, replace(self.source.scaler, medians=medians))
        return replace(self, source=filled, target=filled)

    def gather_source(self, source: Selection) -> Rows:
        return self._gather(source, slice(None), class_names=self._gather_names(source.y))

    def gather_train(self, places: NDArray | slice, step: int = -1) -> Rows:
        """Return some training rows, with the names of one step's classes."""
        problem = self.problem
        return self._gather(
            problem.train,
            places,
            unlabelled=None if problem.unlabelled is None else self.target.take(problem.unlabelled),
            all_classes=None if self.all_classes is None else copy_readonly(self.all_classes),
            class_names=self._gather_names(problem.classes[problem.steps.positions[step]]),
        )

    def gather_test(self, places: NDArray | slice) -> tuple[NDArray, ...]:
        """Return the arguments of `predict`."""
        X, task = self.target.take(self.problem.test_rows[places]), self.problem.test_task
        return (X,) if task is None else (X, copy_readonly(task[places]))

    def _gather_names(self, labels: NDArray) -> ClassNames | None:
        if self.class_names is None:
            return None
        names = self.class_names.take(labels)
        vectors = self.target.scaler.transform(names.vectors.astype(self.features.X.dtype))
        return ClassNames(copy_readonly(names.classes), copy_readonly(vectors), names.texts)

    def _gather(
        self, part: Selection, places: NDArray | slice, unlabelled: NDArray | None = None, **more: Any
    ) -> Rows:
        task, weight, is_target = (
            None if array is None else copy_readonly(array[places])
            for array in (part.task, part.weight, part.is_target)
        )
        rows = part.rows[places]
        X = self.source.take(rows)
        if is_target is not None and self.target is not self.source:
            X = _freeze(np.where(is_target[:, None], self.target.take(rows), X))
        gathered = (Rows if unlabelled is None else WatchedRows)(
            *(X, copy_readonly(part.y[places]), dict(self.features.views), task, weight),
            feature_names=self.features.names,
            is_target=is_target,
            unlabelled=unlabelled,
            is_episode=self.problem.steps.are_independent,
            **more,
        )
        if isinstance(gathered, WatchedRows):
            self.watched.append(gathered)
        return gathered


@dataclass(eq=False)
class Workspace:
    """What the fits of one batch share: scaled rows and memories."""

    features: Features
    work: SharedWork = field(default_factory=SharedWork)
    announce: Callable[[str], None] = lambda phase: None  # called before a method's code is entered
    scaled: dict[tuple[Scaling, bytes], ScaledRows] = field(default_factory=dict)
    memories: dict[Hashable, Any] = field(default_factory=dict)  # from `pretrain`, or its error

    def list_lasting(self) -> dict[tuple[Scaling, bytes], ScaledRows]:
        """Return the scaled rows that the next batch can use, since their scaling has learnt nothing."""
        return {key: rows for key, rows in self.scaled.items() if not key[1]}

    def scale_trial(self, problem: Problem, method: MethodInfo) -> TrialRows:
        """Return the trial's rows as the method is to see them."""
        scaling = method.choose_scaling(self.features.scaling)
        source, target = (self._scale(scaling, basis) for basis in choose_scaling_rows(problem))
        is_carried = problem.steps.carries_memory and method.carry is not None
        all_classes = problem.classes if is_carried else None
        names = problem.class_names if method.needs_names else None
        return TrialRows(self.features, problem, source, target, all_classes, names)

    def _scale(self, scaling: Scaling, basis: NDArray) -> ScaledRows:
        X, imputes = self.features.X, self.features.imputes
        is_fitted = imputes or scaling not in ("none", "unit")
        if (key := (scaling, basis.astype(np.intp).tobytes() if is_fitted else b"")) not in self.scaled:
            self.scaled[key] = ScaledRows(X, fit_scaler(scaling, X, basis, imputes))
        return self.scaled[key]


def choose_scaling_rows(problem: Problem) -> tuple[NDArray, NDArray]:
    """Return the rows on which scaling is fitted, for the source's side and for the target's.

    They are the first that a method learns from. Independent steps without a source have no such rows in
    common, and one step's few rows would distort all the others, so there are none.
    """
    train, steps = problem.train, problem.steps
    if problem.source is not None:
        first = problem.source.rows
    elif train.is_target is not None:
        first = train.rows[~train.is_target]
    elif steps.are_independent and len(steps) > 1:
        first = train.rows[:0]
    else:
        first = train.rows[next(iter(steps)).train]
    if train.is_target is None or not problem.scale_apart:
        return first, first
    unlabelled = train.rows[:0] if problem.unlabelled is None else problem.unlabelled
    return first, np.sort(np.r_[train.rows[train.is_target], unlabelled])


def copy_readonly(array: NDArray) -> NDArray:
    """Return a read-only copy, so that no method can change what the next one sees."""
    return _freeze(array.view(array.dtype.str).copy())


def _freeze(array: NDArray) -> NDArray:
    array.flags.writeable = False
    return array
