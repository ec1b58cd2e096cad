"""Trying a method on small made-up problems, in each of its scenarios."""

import itertools
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import HARNESS_FOLDER, locate_error
from benchkit.fitting.lifecycle import (
    Fitted,
    ProtocolError,
    UnpicklableError,
    fit_trial,
    keep_memory,
    prepare_learner,
    restore_random_state,
    validate_rows,
)
from benchkit.fitting.problems import Features, Problem
from benchkit.fitting.workspace import Workspace
from benchkit.planning.design import resolve_scenario
from benchkit.planning.entry import Entry
from benchkit.planning.methods import MethodList, is_all
from benchkit.planning.options import Options
from benchkit.planning.plan import load_registry
from benchkit.planning.steps import pose_problem
from benchkit.protocols import ClassNames, Data, Label, Scenario, Selection, Shots, Split, Trial
from benchkit.registry.discovery import Registry, has_plain_classes
from benchkit.registry.info import ANYWHERE, CLASSES, MethodInfo, ScenarioInfo

_CLASSES, _FEATURES, _ROWS, _SHOTS = 8, 5, 120, 10
_ODD_LABELS = ([3, 10, 42, -7, 100, 8, 77, 5], ["cat", "NA", "1", "a b", "Zebra", "é", "none", "-"])
_EPISODES, _LONE_ROWS = 3, 8
_MARGIN = 0.15  # above chance; the problems are easy, so a method that learns clears it by far


@dataclass(frozen=True)
class Finding:
    check: str
    error: str | None  # what went wrong, and how to fix it


@dataclass(frozen=True)
class _Attempt:
    fitted: Fitted
    X: NDArray  # the rows that it predicted, and then points between the classes
    task: NDArray | None
    balanced_accuracy: float


def _make_data(labels: Iterable[Label]) -> Data:
    """Return data in which each class raises two features. All values are positive, to suit any method."""
    centres = np.array(
        [np.isin(range(_FEATURES), pair) for pair in itertools.combinations(range(_FEATURES), 2)]
    )
    codes = np.repeat(np.arange(_CLASSES), _ROWS)
    X = np.abs(centres[codes] + np.random.default_rng(0).normal(0, 0.2, (len(codes), _FEATURES)))
    views, domain = {"first": slice(0, 2), "second": slice(2, _FEATURES)}, np.arange(len(codes)) % 2
    classes = np.array(list(labels))
    order = np.argsort(classes)
    names = ClassNames(
        classes[order], centres[order] + 0.1, [f"the class {label}" for label in classes[order]]
    )
    return Data(X, classes[codes], views, columns={"domain": domain}, class_names=names)


def gives_plain_classes(scenario: Scenario) -> bool:
    """Return whether a scenario's trials, on made-up data, have no tasks and no weights."""
    try:
        split = Split(0, 0, tuple(scenario.shots[:1]), 1)
        return has_plain_classes(scenario.trials(_make_data(range(_CLASSES)), split))
    except Exception:
        return False


def _keep_first_episodes(part: Selection) -> Selection:
    if part.episode is None:
        return part
    kept = part.episode < _EPISODES
    return replace(part, **{name: values[kept] for name, values in vars(part).items() if values is not None})


class _Checks:
    """The checks of one method in one scenario. Each public method raises if its check fails."""

    def __init__(self, method: object, scenario: Scenario) -> None:
        self._method, self._scenario = method, scenario

    def _pose(self, labels: Iterable[Label], shots: Shots) -> tuple[Trial, Problem, Workspace]:
        data, split = _make_data(labels), Split(0, 0, (shots,))
        trials = list(self._scenario.trials(data, split))
        trial = trials[len(trials) // 2]  # a new class that sorts neither first nor last
        trial = replace(trial, train=_keep_first_episodes(trial.train), test=_keep_first_episodes(trial.test))
        assert isinstance(data.class_names, ClassNames)
        problem = pose_problem(trial, split, data.class_names)
        return trial, problem, Workspace(Features("", data.X, data.views, data.scaling))

    def _attempt(self, labels: Iterable[Label] = range(_CLASSES), shots: Shots = _SHOTS) -> _Attempt:
        trial, problem, space = self._pose(labels, shots)
        with restore_random_state():
            fitted = fit_trial(prepare_learner(self._method), problem, space, wants_scores=True)
        prediction, test = fitted.prediction, trial.test
        # In stages, a class counts when it is new: a method that forgets has still learnt.
        first = (
            prediction.predicted
            if prediction.history is None
            else prediction.history[problem.steps.test_step, range(len(test.y))]
        )
        right = problem.classes[first] == test.y
        # Points between the classes follow the test rows: there, the least change in a model shows.
        X = np.vstack(
            [space.features.X[test.rows], np.random.default_rng(1).uniform(size=(len(test.y), _FEATURES))]
        )
        task = None if test.task is None else np.tile(test.task, 2)
        return _Attempt(fitted, X, task, np.mean([right[test.y == y].mean() for y in np.unique(test.y)]))

    def _accepts(self, shots: Shots) -> bool:
        info = MethodInfo.of(self._method)
        _, problem, space = self._pose(range(_CLASSES), shots)
        if info.needs_rows and not len(problem.train.rows):
            return False
        try:
            validate_rows(info, problem, space)
        except ValueError:
            return False
        return True

    def runs(self) -> None:
        self._attempt()
        for shots in (*self._scenario.shots, *ScenarioInfo.of(self._scenario).other_shots):
            if shots in (0, "all") and self._accepts(shots):
                self._attempt(shots=shots)

    def repeats(self) -> None:
        first, *others = (
            [np.asarray(attempt.fitted.prediction.scores), attempt.fitted.predict(attempt.X, attempt.task)]
            for attempt in (self._attempt() for _ in range(3))
        )
        if not all(np.array_equal(a, b) for other in others for a, b in zip(first, other, strict=True)):
            raise ProtocolError("Two runs with one seed gave different predictions.")

    def predicts_rows_alone(self) -> None:
        if MethodInfo.of(self._method).transductive:
            return
        attempt = self._attempt()
        fitted, X, task = attempt.fitted, attempt.X, attempt.task
        together, places = fitted.predict(X, task), np.arange(len(X))
        # One class at a time, and one end of a feature: either moves the statistics of the rows.
        groups = [places[together == label] for label in np.unique(together)]
        for rows in (*groups, places[X[:, 0] > 0.5], places[::-1], *places[-_LONE_ROWS:, None]):
            if not np.array_equal(
                fitted.predict(X[rows], None if task is None else task[rows]), together[rows]
            ):
                raise ProtocolError("A row's prediction changed with the other test rows.")

    def odd_labels(self) -> None:
        for labels in _ODD_LABELS:
            self._attempt(labels)

    def one_shot(self) -> None:
        if self._accepts(1):
            self._attempt(shots=1)

    def pickles(self) -> None:
        keep_memory(self._method, "the constructor")
        attempt = self._attempt()
        fitted = attempt.fitted
        twin = replace(fitted, model=keep_memory(fitted.model, "fit").copy_value())
        if not np.array_equal(twin.predict(attempt.X, attempt.task), fitted.predict(attempt.X, attempt.task)):
            raise ProtocolError("The model predicts otherwise after pickling.")

    def learns(self) -> None:
        attempt = self._attempt()
        if attempt.balanced_accuracy < (chance := 1 / len(attempt.fitted.classes)) + _MARGIN:
            raise ProtocolError(
                f"On well-separated classes it got {attempt.balanced_accuracy:.0%} right, "
                f"and chance is {chance:.0%}."
            )


_RUNS, _READ_ONLY, _PICKLING = "fits and predicts", "inputs left unchanged", "pickling"
_CHECKS: dict[str, tuple[Callable[[_Checks], None], str]] = {
    _RUNS: (
        _Checks.runs,
        "fit(train, memory, seed) must return a model with predict(X), or predict(X, "
        "task) for rows with tasks.",
    ),
    "same seed, same result": (
        _Checks.repeats,
        "Draw all randomness from the seed: np.random.default_rng(seed), or random_state=seed.",
    ),
    _READ_ONLY: (
        _Checks.runs,
        "Arrays arrive read-only: work on a copy, as in X = X - mean in place of X -= mean.",
    ),
    "odd labels": (
        _Checks.odd_labels,
        "Labels can be text or any integers: map them with np.unique(y, return_inverse=True), "
        "and back in predict.",
    ),
    "1 shot": (
        _Checks.one_shot,
        "With one row per class there are no folds and no variances: fall back on a default.",
    ),
    _PICKLING: (_Checks.pickles, "The method, its memory and its model must all survive pickling."),
    "each row by itself": (
        _Checks.predicts_rows_alone,
        "If it is meant to use the test rows jointly, say so with transductive = True. "
        "Else take every statistic from the training rows, in fit.",
    ),
    "better than chance": (
        _Checks.learns,
        "Check the sign of the scores, and that predict maps each column back to its own label.",
    ),
}


def _list_findings(entry: Entry, scenario: Scenario, failed: set[str]) -> Iterator[Finding]:
    """Run the checks in one scenario. A check in `failed` was reported for another, and is not repeated."""
    for name, (check, _) in _CHECKS.items():
        try:
            check(_Checks(entry.method, scenario))
        except (Exception, SystemExit) as error:
            # As in a run, these two errors stop every fit; each is reported under its own name.
            blamed = _PICKLING if isinstance(error, UnpicklableError) else name
            blamed = _READ_ONLY if "read-only" in str(error) else blamed
            cause = str(error) if isinstance(error, ProtocolError) else f"{locate_error(error)}."
            fix = _CHECKS[blamed][1]
            if blamed == _RUNS and not isinstance(error, ProtocolError) and _arose_in_method(error):
                fix = ""  # the calls were right, so advice on their signatures would mislead
            if isinstance(error, AttributeError) and entry.info.pretrain:
                fix += " What pretrain stores on self is thrown away: return it, and fit gets it as memory."
            if blamed not in failed:
                failed.add(blamed)
                yield Finding(blamed, f"{cause} {fix.strip()}".strip())
            if name == _RUNS:  # every other check would fail for the same reason
                return
        else:
            yield Finding(name, None)


def _arose_in_method(error: BaseException) -> bool:
    frames = traceback.extract_tb(error.__traceback__)
    return not all(frame.filename.startswith(HARNESS_FOLDER) for frame in frames)


def _list_scenarios(entry: Entry, registry: Registry) -> Sequence[str]:
    """Return the scenarios that a method names, or the built-in ones that its wildcard stands for."""
    built_in = [plugin for plugin in registry.scenarios.entries() if plugin.built_in]
    if ANYWHERE in entry.scenarios:
        return [plugin.name for plugin in built_in]
    named = [name for name in entry.scenarios if name != CLASSES]
    return named or [plugin.name for plugin in built_in if CLASSES in plugin.info.like]


def run_checks(method: object, plugins: Iterable[str | Path]) -> Iterator[tuple[str, Iterator[Finding]]]:
    """Yield a title and the findings for each method and scenario."""
    registry = load_registry(Options(plugin=tuple(map(Path, plugins))))
    items = [plugin.name for plugin in registry.methods.entries()] if is_all(method) else [method]
    for entry in MethodList(items, {}, registry).named:
        failed: set[str] = set()
        for name in _list_scenarios(entry, registry):
            scenario = resolve_scenario(name, registry).build({})
            yield f"{entry.label} in {name}", _list_findings(entry, scenario, failed)
