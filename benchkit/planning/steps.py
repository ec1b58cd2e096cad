"""Turning a scenario's trial into steps. Nothing after this reads `stages=` or `episode=`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from benchkit.fitting.problems import Problem, Steps
from benchkit.protocols import BadInput, ClassNames, Selection, Split, Step, Trial
from benchkit.sampling import derive_seed


@dataclass(frozen=True, eq=False, kw_only=True)
class PlannedTrial(Trial):
    """A trial whose steps are explicit and checked, however the scenario wrote them."""

    steps: Steps

    @property
    def pretraining(self) -> str:
        """The name under which neighbouring trials share one call of `pretrain`."""
        return self.target if self.base is None else self.base


def plan_trial(trial: Trial) -> PlannedTrial:
    """Work out a trial's steps and classes, and reject steps that are malformed."""
    if isinstance(trial, PlannedTrial):
        return trial
    if trial.classes is not None and not all(
        np.isin(encode_labels(part).labels, trial.classes).all() for part in (trial.train, trial.test)
    ):
        raise BadInput("the scenario gave a trial labels that are not among its classes. List them all.")
    steps = _make_steps(trial)
    return PlannedTrial(**_list_fields(trial, steps=steps, carries_memory=steps.carries_memory))


def replan_trial(trial: PlannedTrial, **changes: Any) -> PlannedTrial:
    """Return a trial of one step with other rows, whose classes follow from them unless they are given."""
    return plan_trial(Trial(**_list_fields(trial, classes=None, stages=(), steps=(), unknown=None) | changes))


def _list_fields(trial: Trial, **changes: Any) -> dict[str, Any]:
    return {field.name: getattr(trial, field.name) for field in fields(Trial)} | changes


def pose_problem(trial: Trial, split: Split, class_names: ClassNames | None = None) -> Problem:
    """Return what a worker needs of a trial: its seeds, and all but its test labels."""
    trial = plan_trial(trial)
    return Problem(
        trial.source,
        trial.train,
        trial.test.rows,
        trial.test.task,
        trial.steps,
        derive_seed(split.seed, "pretrain", split.number, trial.pretraining),
        derive_seed(split.seed, "fit", split.number, trial.target, trial.shots),
        trial.unlabelled,
        trial.scale_apart,
        class_names and _hide_unmet(class_names, trial),
        unknown=None if trial.unknown is None else trial.unknown.rows,
    )


def _hide_unmet(names: ClassNames, trial: Trial) -> ClassNames:
    """Drop the names of classes that only the test rows have, unless names are all that a trial teaches."""
    met = np.concatenate([encode_labels(part).labels for part in (trial.train, trial.source) if part])
    unmet = np.setdiff1d(encode_labels(trial.test).labels, met)
    return names.take(np.setdiff1d(names.classes, unmet)) if len(trial.train.rows) and len(unmet) else names


def _make_steps(trial: Trial) -> Steps:
    listed = list(trial.steps)
    has_episodes = trial.train.episode is not None or trial.test.episode is not None
    if has_episodes:
        steps = _read_episodes(trial, listed)
    elif trial.stages:
        steps = _read_steps(trial, _list_stages(trial, listed), carries_memory=True)
    elif listed or trial.carries_memory:
        steps = _read_steps(trial, listed or [Step(slice(None), slice(None))], trial.carries_memory)
    else:
        classes = _list_classes(trial)
        return Steps(classes, [np.arange(len(classes))])
    _check_classes(trial, steps)
    return steps


def _list_classes(trial: Trial) -> NDArray:
    if trial.classes is not None:
        return np.unique(trial.classes)
    parts = (trial.train, trial.test, trial.source)
    return np.unique(np.concatenate([encode_labels(part).labels for part in parts if part]))


def _read_episodes(trial: Trial, listed: Sequence[Step]) -> Steps:
    """Read `episode=`, without a loop over the episodes."""
    train, test = trial.train.episode, trial.test.episode
    if train is None or test is None or trial.stages or listed or trial.carries_memory:
        raise BadInput(
            "the scenario must give episodes to training and test rows alike, and no stages or steps."
        )
    for numbers, part in ((train, trial.train), (test, trial.test)):
        is_whole = isinstance(numbers, np.ndarray) and numbers.dtype.kind in "iu"
        if not is_whole or not numbers.shape == np.shape(part.rows) == np.shape(part.y):
            raise BadInput("the scenario must give episodes as an array with a whole number for each row.")
        is_rising = numbers.size and np.isin(np.diff(numbers.astype(np.int64)), (0, 1)).all()
        if not is_rising or numbers[0] != 0 or numbers[-1] != train[-1]:
            raise BadInput("the scenario must number its episodes from 0, rising, and give each rows.")
    classes = _list_classes(trial)
    step, positions = np.divmod(np.unique(_pair_up(train, trial.train, classes)), len(classes))
    if np.ptp(np.bincount(step)):
        raise BadInput(_UNEVEN)
    return Steps(classes, positions.reshape(int(train[-1]) + 1, -1), train, test)


def _list_stages(trial: Trial, listed: Sequence[Step]) -> list[Step]:
    """Read `stages=`: each step learns its own classes, and tests all classes so far."""
    if listed:
        raise BadInput("the scenario gave a trial both stages and steps. Give one of the two.")
    classes, first, counts = np.unique(np.concatenate(trial.stages), return_index=True, return_counts=True)
    is_whole = np.array_equal(classes, encode_labels(trial.train).labels) and (counts == 1).all()
    is_known = np.isin(encode_labels(trial.test).labels, classes).all()
    if not (is_whole and is_known and all(map(len, trial.stages))):
        raise BadInput(
            "the scenario must put each class in one stage, and give it training rows. "
            "For classes that return in later stages, use Trial(steps=..., carries_memory=True)."
        )
    stage = np.repeat(np.arange(len(trial.stages)), list(map(len, trial.stages)))[first]
    train, test = (stage[locate_labels(part, classes)] for part in (trial.train, trial.test))
    return [Step(train == number, test <= number) for number in range(len(trial.stages))]


def _read_steps(trial: Trial, listed: Sequence[Step], carries_memory: bool) -> Steps:
    """Read a list of `Step`s into one step number for each row."""
    train_step, test_step = np.full(len(trial.train.rows), -1), np.full(len(trial.test.rows), -1)
    train_places, test_places = np.arange(len(train_step)), np.arange(len(test_step))
    encoded, tested = encode_labels(trial.train), 0
    labels: list[NDArray] = []
    for number, step in enumerate(listed):
        train, test = _select_places(train_places, step.train), _select_places(test_places, step.test)
        fresh = test[test_step[test] < 0]
        if (not len(train) and step.classes is None) or (train_step[train] >= 0).any():
            raise BadInput(_TRAINED_ONCE)
        if len(test) - len(fresh) != (tested if carries_memory else 0) or not (carries_memory or len(test)):
            raise BadInput(_TESTED_ONCE)
        train_step[train], test_step[fresh], tested = number, number, tested + len(fresh)
        taught = encoded.labels[np.unique(encoded.codes[train])]
        if carries_memory and labels:
            taught = np.union1d(labels[-1], taught)
        labels.append(taught if step.classes is None else np.unique(step.classes))
    if (train_step < 0).any():
        raise BadInput(_TRAINED_ONCE)
    if (test_step < 0).any():
        raise BadInput(_TESTED_ONCE)
    classes = np.unique(np.concatenate(labels if carries_memory else [_list_classes(trial), *labels]))
    positions = [np.searchsorted(classes, step_labels) for step_labels in labels]
    return Steps(classes, positions, train_step, test_step, carries_memory)


def _select_places(places: NDArray, chosen: NDArray | slice) -> NDArray:
    try:
        return np.unique(places[chosen])
    except IndexError as error:
        raise BadInput(
            f"the scenario gave a step rows that its trial lacks ({error}). A step takes a mask, positions "
            "or a slice of the trial's train and test, not row numbers of the data."
        ) from error


_TRAINED_ONCE = "the scenario must put each training row in one step, and give each step some, or classes."
_TESTED_ONCE = (
    "the scenario must test each test row in one step, and give each step some; with carries_memory=True, "
    "each step must also test all the rows of the step before."
)
_UNEVEN = "the scenario must give its episodes equally many classes, and test only on those."


def _check_classes(trial: Trial, steps: Steps) -> None:
    """Reject steps whose rows have labels that they cannot predict, or whose scores could not be joined."""
    assert steps.train_step is not None and steps.test_step is not None
    sizes = np.array(list(map(len, steps.positions)))
    allowed = np.repeat(np.arange(len(steps)), sizes) * len(steps.classes) + np.concatenate(steps.positions)
    has_labels = all(
        np.isin(encode_labels(part).labels, steps.classes).all()
        and np.isin(_pair_up(numbers, part, steps.classes), allowed).all()
        for numbers, part in ((steps.train_step, trial.train), (steps.test_step, trial.test))
    )
    if steps.carries_memory:
        if not (has_labels and all(np.isin(a, b).all() for a, b in itertools.pairwise(steps.positions))):
            raise BadInput(
                "the scenario must give each step the classes of its rows and of the step before. "
                "List them with Step(classes=...)."
            )
    elif not has_labels or np.ptp(sizes):
        raise BadInput(_UNEVEN)
    elif trial.train.task is not None:
        raise BadInput("the scenario must give its episodes no tasks.")


def _pair_up(numbers: NDArray, part: Selection, classes: NDArray) -> NDArray:
    """Return a code for each row that stands for its step and its class."""
    return numbers.astype(np.int64) * len(classes) + locate_labels(part, classes)


class EncodedLabels(NamedTuple):
    labels: NDArray  # distinct and sorted
    codes: NDArray  # each row's position among them


_encoded: WeakKeyDictionary[Selection, EncodedLabels] = WeakKeyDictionary()


def encode_labels(part: Selection) -> EncodedLabels:
    """Return a selection's labels as numbers, computed once: there may be millions, and text sorts slowly."""
    if part not in _encoded:
        rows, y = np.asarray(part.rows), np.asarray(part.y)
        has_repeats = len(rows) > rows.max(initial=0) + 1
        _encoded[part] = _encode_repeated(rows, y) if has_repeats else _encode(y)
    return _encoded[part]


def locate_labels(part: Selection, classes: NDArray) -> NDArray:
    """Return the position of each row's label among `classes`, which are sorted."""
    labels, codes = encode_labels(part)
    return np.searchsorted(classes, labels)[codes]


def _encode(y: NDArray) -> EncodedLabels:
    labels, codes = np.unique(y, return_inverse=True)
    return EncodedLabels(labels, codes.astype(np.min_scalar_type(len(labels))))


def _encode_repeated(rows: NDArray, y: NDArray) -> EncodedLabels:
    """Sort one label for each distinct row, unless the scenario gives a row several."""
    place = np.full(rows.max() + 1, -1)
    place[rows] = np.arange(len(rows))
    is_used = place >= 0
    labels, codes = _encode(y[place[is_used]])
    codes = codes[np.cumsum(is_used) - 1][rows]
    return EncodedLabels(labels, codes) if np.array_equal(labels[codes], y) else _encode(y)
