"""The inner folds for `--tune` and for calibration. They are made of the rows that a trial learns from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import sampling
from benchkit._utils.notices import describe_error, format_shots
from benchkit.fitting.confidence import FEWEST_ROWS
from benchkit.fitting.problems import Problem
from benchkit.planning.design import DatasetPlan, SplitPlan
from benchkit.planning.steps import PlannedTrial, pose_problem, replan_trial
from benchkit.planning.trials import validate_trials
from benchkit.protocols import BadInput, Data, Selection, Split

FOLDS = 3
_CALIBRATION_FOLDS, _MOST_HELD_OUT = 5, 1000  # rows of each


@dataclass(frozen=True, eq=False, kw_only=True)
class Fold(PlannedTrial):
    """An inner trial."""

    kind: str  # as the report tells it
    outer: str = ""  # the target of the trial that it serves
    number: int = 0  # among that trial's folds
    is_stand_in: bool = True  # it poses another problem than that trial's, such as one of other classes
    # In reverse validation this trial only labels the target's rows, and these source rows test the reverse.
    reverse_test: Selection | None = None


def list_folds(dataset: DatasetPlan, plan: SplitPlan, trial: PlannedTrial) -> list[Fold]:
    """Return the folds of the first strategy that the trial's rows allow. They are the same for all methods.

    Nothing here reads the trial's test rows.
    """
    strategies = (
        partial(_rehearse, dataset),
        partial(_cross_validate, least=2),
        _validate_in_reverse,
        _play_classes,
        _play_tasks,
        partial(_cross_validate, least=1),
    )
    folds = next(filter(None, (list(make(plan.data, plan.split, trial)) for make in strategies)), [])
    return [
        replace(fold, target=f"{trial.target}, fold {number}", outer=trial.target, number=number)
        for number, fold in enumerate(folds)
    ]


def count_folds(dataset: DatasetPlan) -> Counter[str]:
    """Count the first split's folds by their kind. Raise `BadInput` if a trial has none."""
    kinds: Counter[str] = Counter()
    for trial in dataset.first_split.trials:
        if not (folds := list_folds(dataset, dataset.first_split, trial)):
            raise BadInput(f"{dataset.label}: {explain_no_folds(dataset.data, trial)}")
        kinds.update(fold.kind for fold in folds)
    return kinds


def explain_no_folds(data: Data, trial: PlannedTrial) -> str:
    """Say what the trial would need to have folds."""
    if trial.steps.are_independent:
        need = "at least 3 base classes, with rows enough for an episode"
    elif "subject" in data.columns:
        need = "classes with training rows of 2 subjects or more: raise --shots"
    else:
        need = "2 training rows of a class, or a source of at least 3 classes: raise --shots"
    return (
        f"--tune has no rows to try its candidates on at {format_shots(trial.shots)}. "
        f"It needs {need}. Or run without --tune."
    )


def add_calibration_folds(problem: Problem, data: Data, split: Split, trial: PlannedTrial) -> Problem:
    """Return a trial's problem with the folds that its confidence is fitted on, if its rows are enough."""
    folds = []
    for fold in _cross_validate(data, split, trial, least=2, count=_CALIBRATION_FOLDS):
        posed, test = pose_problem(fold, split), take(fold.test, np.arange(len(fold.test.y))[:_MOST_HELD_OUT])
        rows = {name: getattr(posed, name) for name in ("source", "train", "steps", "unlabelled", "unknown")}
        folds.append((replace(problem, **rows, test_rows=test.rows, test_task=test.task), test.y))
    held_out = len({row for fold, _ in folds for row in fold.test_rows.tolist()})
    return replace(problem, folds=folds) if held_out >= FEWEST_ROWS else problem


# The strategies. Each yields nothing for a trial that lacks what it needs.


def _rehearse(dataset: DatasetPlan, data: Data, split: Split, trial: PlannedTrial) -> Iterator[Fold]:
    """Run the scenario of a trial with steps on nothing but the rows that a method learns from first."""
    if trial.carries_memory:
        rows, kind = trial.train.rows[trial.steps.train_step == 0], "stages of the base stage's classes"
    elif trial.steps.are_independent and trial.source is not None:
        rows, kind = trial.source.rows, "episodes of the base classes"
    else:
        return
    rows = np.unique(rows)
    columns = {name: values for name, values in data.columns.items() if name != "part"}
    small = replace(data, columns=columns).take(rows)
    seed = sampling.derive_seed(split.seed, split.number, "rehearsal")
    splits = [Split(seed, number, (trial.shots,), targets=1) for number in range(FOLDS)]
    try:
        scenario = dataset.info.rehearse(small) if dataset.info.rehearse else dataset.scenario
        trials = [inner for part in splits for inner in validate_trials(scenario.trials(small, part), small)]
    except BadInput:  # too few classes or rows
        return
    except Exception as error:
        raise BadInput(
            f"The scenario {dataset.info.name} failed on the rows that --tune gave it: "
            f"{describe_error(error)}. Raise BadInput for data that does not fit, or add a `rehearse`."
        ) from error
    if trial.carries_memory and any(len(inner.steps) < 2 for inner in trials):
        return  # these rows make no second stage
    for inner in trials:
        parts: dict[str, Any] = {
            name: replace(part, rows=rows[part.rows])
            for name, part in vars(inner).items()
            if isinstance(part, Selection)
        }
        parts["unlabelled"] = None if inner.unlabelled is None else rows[inner.unlabelled]
        yield Fold(**vars(inner) | parts, kind=kind)


def _cross_validate(
    data: Data, split: Split, trial: PlannedTrial, least: int, count: int = FOLDS
) -> Iterator[Fold]:
    """Hold out training rows, if a typical class has `least`: those of the first step, and of the target."""
    if trial.steps.are_independent:
        return
    step = trial.steps.train_step
    train = trial.train if step is None else take(trial.train, step == 0)
    eligible = np.ones(len(train.rows), bool) if train.is_target is None else train.is_target
    is_original = _locate_originals(train, data) == np.arange(len(train.rows))
    if count_typical(train, eligible & is_original) < least:
        return
    rows = "training rows" if eligible.all() else "labelled target rows"
    kind = f"folds of the {'base stage' if trial.carries_memory else rows}"
    for held in assign_folds(train, eligible, data, split, [trial.source] if trial.source else [], count):
        test = select_test(train, held, split)
        fold = _make_fold(trial, keep_apart(take(train, ~held), test, data), test, data, kind)
        yield replace(fold, is_stand_in=trial.carries_memory)


def _validate_in_reverse(data: Data, split: Split, trial: PlannedTrial) -> Iterator[Fold]:
    """Yield the forward pass of reverse validation (Zhong et al., 2010).

    It learns from most of the source's rows, and labels the target's unlabelled ones.
    """
    train = trial.train
    if train.is_target is None or trial.steps.train_step is not None:
        return
    for held in assign_folds(train, ~train.is_target, data, split):
        test = select_test(train, held, split)
        fold = _make_fold(trial, keep_apart(take(train, ~held), test, data), test, data, "reverse validation")
        if fold.unlabelled is not None and len(fold.unlabelled):
            unknown = np.full(len(fold.unlabelled), fold.train.y[0])  # their labels are never looked up
            forward = replan_trial(fold, test=Selection(fold.unlabelled, unknown))
            yield Fold(**vars(forward), kind=fold.kind, reverse_test=test)


def reverse_fold(fold: Fold, predicted: NDArray, split: Split) -> Fold:
    """Return the backward pass, which learns from the target's predicted labels and tests the source."""
    train = fold.train
    assert train.is_target is not None and fold.reverse_test is not None
    source, target = take(train, ~train.is_target), take(train, train.is_target)
    # As many of the source's rows keep their labels as the target had shots.
    is_shown = np.zeros(len(source.rows), bool)
    order = sampling.make_rng(split, "way back").permutation(len(source.rows))
    for label, count in zip(*np.unique(target.y, return_counts=True), strict=True):
        is_shown[order[source.y[order] == label][:count]] = True
    rows = np.concatenate([fold.test.rows, target.rows, source.rows[is_shown]])
    labels = np.concatenate([predicted, target.y, source.y[is_shown]])
    swapped = Selection(rows, labels, is_target=np.arange(len(rows)) >= len(rows) - is_shown.sum())
    unlabelled = source.rows[order[~is_shown[order]]]
    backward = replan_trial(fold, train=swapped, test=fold.reverse_test, unlabelled=unlabelled)
    return Fold(**vars(backward), kind=fold.kind, outer=fold.outer)


def _play_classes(data: Data, split: Split, trial: PlannedTrial) -> Iterator[Fold]:
    """Let source classes play the new ones, which sit out. Source rows are tested."""
    if (source := trial.source) is None or source.task is not None or trial.steps.train_step is not None:
        return
    known, is_old = np.unique(source.y), np.isin(trial.train.y, source.y)
    new = len(np.unique(trial.train.y[~is_old]))
    actors = sampling.make_rng(split, "actors", trial.target).permutation(
        np.intersect1d(known, trial.train.y)
    )
    if len(actors) < 2 or len(known) < new + 2:
        return
    train = take(trial.train, is_old)
    for number, held in enumerate(
        assign_folds(source, np.ones(len(source.rows), bool), data, split, [train])
    ):
        playing, test = np.roll(actors, -number * new)[:new], select_test(source, held, split)
        cast = replace(
            trial,
            source=take(source, ~np.isin(source.y, playing)),
            new_label=playing[0].item() if new and trial.new_label is not None else None,
        )
        yield _make_fold(
            cast, keep_apart(train, test, data), test, data, "source classes in the role of new ones"
        )


def _play_tasks(data: Data, split: Split, trial: PlannedTrial) -> Iterator[Fold]:
    """Let a known binary task play the new one, with at most as many rows of each label."""
    source, train = trial.source, trial.train
    if source is None or source.task is None or train.task is not None or len(np.unique(source.y)) != 2:
        return
    if trial.steps.train_step is not None:
        return
    tasks = sampling.make_rng(split, "actors", trial.target).permutation(np.unique(source.task))
    for number, task in enumerate(tasks[:FOLDS] if len(tasks) > 1 else ()):
        task_rows = replace(take(source, source.task == task), task=None)
        if not (masks := assign_folds(task_rows, np.ones(len(task_rows.rows), bool), data, split)):
            continue
        test = select_test(task_rows, masks[number % len(masks)], split)
        positives, negatives = _split_by_label(keep_apart(task_rows, test, data))
        sizes = [len(side) for side in _split_by_label(train)]
        rest = keep_apart(source, test, data)
        known = [_split_by_label(take(rest, rest.task == other)) for other in np.sort(tasks[tasks != task])]
        if known := [pair for pair in known if all(map(len, pair))]:
            cast = replace(trial, source=sampling.select_binary(known, tasks=True))
            shots = sampling.select_binary([(positives[: sizes[0]], negatives[: sizes[1]])], tasks=False)
            yield _make_fold(cast, shots, test, data, "known tasks in the role of the new one")


def _split_by_label(part: Selection) -> tuple[NDArray, NDArray]:
    return part.rows[part.y == 1], part.rows[part.y == -1]


def _make_fold(trial: PlannedTrial, train: Selection, test: Selection, data: Data, kind: str) -> Fold:
    """Return a fold with these rows, and with what else the trial has apart from the tested rows."""
    unlabelled = trial.unlabelled
    inner = replan_trial(
        trial,
        train=train,
        test=test,
        source=trial.source and keep_apart(trial.source, test, data),
        unlabelled=None if unlabelled is None else unlabelled[sampling.is_apart(data, unlabelled, test.rows)],
        base=trial.pretraining,  # so that folds share one `pretrain`
    )
    return Fold(**vars(inner), kind=kind)


# Stratified k-fold, with subjects and copies kept whole


def take(part: Selection, places: NDArray) -> Selection:
    """Return some of a selection's rows. Their weights have mean 1 again."""
    arrays = {name: values[places] for name, values in vars(part).items() if values is not None}
    if part.weight is not None and len(arrays["rows"]):
        arrays["weight"] = arrays["weight"] / arrays["weight"].mean()
    return Selection(**arrays)


def select_test(part: Selection, held: NDArray, split: Split) -> Selection:
    """Return the held rows as a test. Metrics know no weights, so a row is repeated by its weight."""
    places = np.flatnonzero(held)
    if part.weight is not None and (places := places[part.weight[places] > 0]).size:
        weight = part.weight[places]
        places = np.repeat(places, np.minimum(np.round(weight / weight.min()), len(places)).astype(int))
    return sampling.shuffle_test(take(replace(part, weight=None), places), split)


def keep_apart(part: Selection, test: Selection, data: Data) -> Selection:
    """Return the selection without the rows that would leak into the test."""
    kept = sampling.is_apart(data, part.rows, test.rows)
    return part if kept.all() else take(part, kept)


def count_typical(part: Selection, eligible: NDArray) -> int:
    """Return the median number of rows that a class has, in a task or a domain."""
    counts = np.unique(_code_strata(part)[eligible], return_counts=True)[1]
    return int(np.quantile(counts, 0.5, method="lower")) if counts.size else 0


def assign_folds(
    part: Selection,
    eligible: NDArray,
    data: Data,
    split: Split,
    others: Sequence[Selection] = (),
    count: int = FOLDS,
) -> list[NDArray]:
    """Return masks of the rows that each fold tests. Every class keeps a row, in the `others` too."""
    if "subject" in data.columns:
        masks = _assign_subjects([part, *others], eligible, data.columns["subject"], split, count)
    else:
        # By place and not at random: where tasks share rows, a row has the same place in each.
        firsts, original = np.unique(_locate_originals(part, data), return_inverse=True)
        distinct = take(replace(part, weight=None), firsts)
        strata = _code_strata(distinct)
        order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
        place = np.empty(len(strata), int)
        place[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        folds = min(max(count_typical(distinct, eligible[firsts]), 2), count)
        numbers = np.where(sizes[strata] > 1, place % folds, -1)[original]
        masks = [eligible & (numbers == fold) for fold in range(folds)]
    return [mask for mask in masks if mask.any()]


def _locate_originals(part: Selection, data: Data) -> NDArray:
    """Return, for each row of a selection, the place of its first copy in the same task."""
    if "copy" not in data.columns:
        return np.arange(len(part.rows))
    items = data.columns["copy"][part.rows]
    keys = items if part.task is None else items * (int(part.task.max()) + 1) + part.task
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[codes]


def _code_strata(part: Selection) -> NDArray:
    codes = np.unique(part.y, return_inverse=True)[1]
    for column in (part.task, part.is_target):
        if column is not None:
            codes = np.unique(codes * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return codes


def _assign_subjects(
    parts: Sequence[Selection], eligible: NDArray, subject: NDArray, split: Split, count: int
) -> list[NDArray]:
    names = np.unique(subject[np.concatenate([part.rows for part in parts])])
    codes = [np.searchsorted(names, subject[part.rows]) for part in parts]
    tables = []
    for part_codes, strata in zip(codes, map(_code_strata, parts), strict=True):
        width = int(strata.max()) + 1
        tables.append(
            np.bincount(part_codes * width + strata, minlength=len(names) * width).reshape(-1, width)
        )
    counts = np.hstack(tables)
    waiting = sampling.make_rng(split, "inner subjects").permutation(np.unique(codes[0][eligible])).tolist()
    masks = []
    for left in range(count, 0, -1):
        held, spare, wanted = np.zeros(len(names), bool), counts.sum(axis=0) - 1, len(waiting) / left
        for code in waiting:
            if wanted > 0 and (counts[code] <= spare).all():
                held[code], spare, wanted = True, spare - counts[code], wanted - 1
        waiting = [code for code in waiting if not held[code]]
        masks.append(eligible & held[codes[0]])
    return masks
