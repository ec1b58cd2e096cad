"""A trial's folds. Which kind it gets follows from its shape, so any scenario's trials have them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import sampling
from benchkit._utils.notices import format_shots
from benchkit.planning.study import DatasetPlan, SplitPlan
from benchkit.planning.trials import validate_trials
from benchkit.planning.tuning.dealing import (
    FOLDS,
    count_typical,
    deal_folds,
    is_apart,
    keep_apart,
    select_test,
    take,
)
from benchkit.protocols import BadInput, Data, Selection, Split, Trial


@dataclass(frozen=True, eq=False, kw_only=True)
class Fold(Trial):
    owner: str = ""  # the target of the trial that it serves
    way: str = ""  # as the report tells it
    # For the circular score, this trial only labels the target's rows. These source rows test the way back.
    held: Selection | None = None


def list_folds(study: DatasetPlan, draw: SplitPlan, trial: Trial) -> list[Fold]:
    """The same for all methods. Nothing here reads the trial's test rows."""
    data, split, train = draw.data, draw.split, trial.train
    makers: list[Callable[[], Iterator[Fold]]]
    if train.episode is not None:
        makers = [lambda: _rehearse(study, data, split, trial, trial.source, "episodes of the base classes")]
    elif trial.stages:
        base = take(train, np.isin(train.y, trial.stages[0]))
        alone = replace(trial, train=base, stages=trial.stages[:1])
        makers = [
            lambda: _rehearse(study, data, split, trial, base, "stages of the base stage's classes"),
            lambda: _hold_training_rows(data, split, alone, least=1),
        ]
    elif train.is_target is not None:
        makers = [lambda: _hold_training_rows(data, split, trial), lambda: _go_round(data, split, trial)]
    else:
        play = _play_classes if trial.source is None or trial.source.task is None else _play_tasks
        makers = [
            lambda: _hold_training_rows(data, split, trial),
            lambda: play(data, split, trial),
            lambda: _hold_training_rows(data, split, trial, least=1),
        ]
    folds = next(filter(None, (list(make()) for make in makers)), [])
    return [
        replace(fold, target=f"{trial.target}, fold {number}", owner=trial.target)
        for number, fold in enumerate(folds)
    ]


def explain_no_folds(data: Data, trial: Trial) -> str:
    if trial.train.episode is not None:
        need = "at least 3 base classes, with rows enough for an episode"
    elif "subject" in data.columns:
        need = "classes with training rows of 2 subjects or more: raise --shots"
    else:
        need = "2 training rows of a class, or a source of at least 3 classes: raise --shots"
    return (
        f"--tune has no rows to try its candidates on at {format_shots(trial.shots)}. "
        f"It needs {need}. Or run without --tune."
    )


def _hold_training_rows(data: Data, split: Split, trial: Trial, least: int = 2) -> Iterator[Fold]:
    """With two domains, the target's labelled rows."""
    train, source = trial.train, trial.source
    eligible = np.ones(len(train.rows), bool) if train.is_target is None else train.is_target
    if count_typical(train, eligible) < least:
        return
    rows = "base stage" if trial.stages else "training rows" if eligible.all() else "labelled target rows"
    for held in deal_folds(train, eligible, data, split, [source] if source else []):
        test = select_test(train, held, split)
        yield _narrow(trial, keep_apart(take(train, ~held), test, data), test, data, f"folds of the {rows}")


def _narrow(trial: Trial, train: Selection, test: Selection, data: Data, way: str) -> Fold:
    unlabelled = trial.unlabelled
    changes: dict[str, Any] = {
        "train": train,
        "test": test,
        "source": trial.source and keep_apart(trial.source, test, data),
        "unlabelled": None if unlabelled is None else unlabelled[is_apart(unlabelled, test, data)],
        "base": trial.target if trial.base is None else trial.base,  # so that folds share one `pretrain`
        "classes": None,
    }
    return Fold(**vars(trial) | changes, way=way)


def _play_classes(data: Data, split: Split, trial: Trial) -> Iterator[Fold]:
    """Source classes play the new ones, which sit out. Source rows are tested."""
    if (source := trial.source) is None:
        return
    known, is_old = np.unique(source.y), np.isin(trial.train.y, source.y)
    new = len(np.unique(trial.train.y[~is_old]))
    actors = sampling.make_rng(split, "actors", trial.target).permutation(
        np.intersect1d(known, trial.train.y)
    )
    if len(actors) < 2 or len(known) < new + 2:
        return
    train = take(trial.train, is_old)
    for number, held in enumerate(deal_folds(source, np.ones(len(source.rows), bool), data, split, [train])):
        playing, test = np.roll(actors, -number * new)[:new], select_test(source, held, split)
        cast = replace(
            trial,
            source=take(source, ~np.isin(source.y, playing)),
            new_label=playing[0].item() if new and trial.new_label is not None else None,
        )
        yield _narrow(
            cast, keep_apart(train, test, data), test, data, "source classes in the role of new ones"
        )


def _play_tasks(data: Data, split: Split, trial: Trial) -> Iterator[Fold]:
    """A known binary task plays the new one, with at most as many rows of each label."""
    source, train = trial.source, trial.train
    if source is None or source.task is None or train.task is not None or len(np.unique(source.y)) != 2:
        return
    tasks = sampling.make_rng(split, "actors", trial.target).permutation(np.unique(source.task))
    for number, task in enumerate(tasks[:FOLDS] if len(tasks) > 1 else ()):
        own = replace(take(source, source.task == task), task=None)
        if not (masks := deal_folds(own, np.ones(len(own.rows), bool), data, split)):
            continue
        test = select_test(own, masks[number % len(masks)], split)
        positives, negatives = _split_sides(keep_apart(own, test, data))
        sizes = [len(side) for side in _split_sides(train)]
        rest = keep_apart(source, test, data)
        known = [_split_sides(take(rest, rest.task == other)) for other in np.sort(tasks[tasks != task])]
        if known := [pair for pair in known if all(map(len, pair))]:
            cast = replace(trial, source=sampling.select_binary(known, tasks=True))
            shots = sampling.select_binary([(positives[: sizes[0]], negatives[: sizes[1]])], tasks=False)
            yield _narrow(cast, shots, test, data, "known tasks in the role of the new one")


def _split_sides(part: Selection) -> tuple[NDArray, NDArray]:
    return part.rows[part.y == 1], part.rows[part.y == -1]


def _rehearse(
    study: DatasetPlan, data: Data, split: Split, trial: Trial, first: Selection | None, way: str
) -> Iterator[Fold]:
    """The scenario itself, on a data set of nothing but the rows that a method learns from first."""
    if first is None:
        return
    rows = np.unique(first.rows)
    columns = {name: values for name, values in data.columns.items() if name != "part"}
    small = replace(data, columns=columns).take(rows)

    def renumber(part: Selection) -> Selection:
        return replace(part, rows=rows[part.rows])

    seed = sampling.derive_seed(split.seed, split.number, "rehearsal")
    inner = [Split(seed, number, (trial.shots,), targets=1) for number in range(FOLDS)]
    try:
        scenario = study.info.rehearse(small) if study.info.rehearse else study.scenario
        trials = [one for own in inner for one in validate_trials(scenario.trials(small, own), small)]
    except BadInput:  # too few classes or rows
        return
    for one in trials:
        parts: dict[str, Any] = {
            name: renumber(part) for name, part in vars(one).items() if isinstance(part, Selection)
        }
        parts["unlabelled"] = None if one.unlabelled is None else rows[one.unlabelled]
        yield Fold(**vars(one) | parts, way=way)


def _go_round(data: Data, split: Split, trial: Trial) -> Iterator[Fold]:
    """The way out of the circular score: learn from most of the source, and label the target's rows."""
    train = trial.train
    assert train.is_target is not None
    for held in deal_folds(train, ~train.is_target, data, split):
        test = select_test(train, held, split)
        fold = _narrow(trial, keep_apart(take(train, ~held), test, data), test, data, "the circular score")
        if fold.unlabelled is not None and len(fold.unlabelled):
            unknown = np.full(len(fold.unlabelled), fold.train.y[0])  # their labels are never looked up
            yield replace(fold, test=Selection(fold.unlabelled, unknown), held=test)


def turn_back(fold: Fold, guesses: NDArray, split: Split) -> Fold:
    """The way back: the target, with a candidate's labels, is the source, and the source is the target."""
    train = fold.train
    assert train.is_target is not None and fold.held is not None
    own, other = take(train, ~train.is_target), take(train, train.is_target)
    is_shown = np.zeros(len(own.rows), bool)
    order = sampling.make_rng(split, "way back").permutation(len(own.rows))
    for label, count in zip(*np.unique(other.y, return_counts=True), strict=True):
        is_shown[order[own.y[order] == label][:count]] = True
    rows = np.concatenate([fold.test.rows, other.rows, own.rows[is_shown]])
    labels = np.concatenate([guesses, other.y, own.y[is_shown]])
    back = Selection(rows, labels, is_target=np.arange(len(rows)) >= len(rows) - is_shown.sum())
    unlabelled = own.rows[order[~is_shown[order]]]
    return replace(fold, train=back, test=fold.held, unlabelled=unlabelled, held=None)
