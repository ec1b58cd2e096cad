"""Designs with one training set, such as an official split with all its rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchkit import sampling
from benchkit.planning.design import DatasetPlan, Fixed, SplitPlan
from benchkit.planning.steps import PlannedTrial, replan_trial
from benchkit.planning.trials import get_learning_digest
from benchkit.protocols import BadInput, Data, Selection, Shots, Split
from benchkit.sampling.draws import find_originals, number_items

_PARTS = 10  # of the test rows, in Wilcoxon's test


def fix_design(dataset: DatasetPlan, splits: int) -> DatasetPlan:
    """Return the plan with one set of trials if all its splits learn from the same rows, and else unchanged.

    Each trial is then tested on the test rows of all the splits.
    """

    def name_learning(plan: SplitPlan) -> list[tuple[str, str]]:
        # Generated test rows cannot be pooled over splits, so there they must be the same too.
        digests = map(plan.digest, plan.trials)
        learnt = digests if dataset.provider.generated else map(get_learning_digest, digests)
        # Trials without training rows may still differ in their classes.
        classes = (
            "" if trial.classes is None else repr(trial.steps.classes.tolist()) for trial in plan.trials
        )
        return sorted(zip(learnt, classes, strict=True))

    first, data = dataset.first_split, dataset.data
    learning = name_learning(first)
    copies: dict[tuple[str, Shots, str], dict[str, PlannedTrial]] = defaultdict(dict)
    for number in range(1, max(splits, 2)):
        try:
            other = dataset.draw_split(number)
        except BadInput:
            if splits == 1:  # a split that was not asked for may not exist
                return dataset
            raise
        if name_learning(other) != learning:
            return dataset
        for plan in (first, other) if number == 1 else (other,):
            for trial in plan.trials:
                copies[_name_fit(plan, trial)].setdefault(plan.digest(trial), trial)
    trials = [
        _pool_tests(list(copies[_name_fit(first, trial)].values()), first.split) for trial in first.trials
    ]
    if "subject" in data.columns:
        return replace(dataset, trials=trials, fixed=Fixed("subject", data.columns["subject"], splits))
    return replace(
        dataset, trials=trials, fixed=Fixed("block", _assign_parts(data, trials, first.split), splits)
    )


def _name_fit(plan: SplitPlan, trial: PlannedTrial) -> tuple[str, Shots, str]:
    return trial.target, trial.shots, get_learning_digest(plan.digest(trial))


def _pool_tests(copies: Sequence[PlannedTrial], split: Split) -> PlannedTrial:
    """Return the first trial with the test rows of all those that learn from the same rows."""
    trial, steps = copies[0], copies[0].steps
    columns = [(other.test.rows, other.test.y, other.test.task, other.steps.test_step) for other in copies]
    if len(columns) < 2:
        return trial
    rows, y, task, step = (
        None if part[0] is None else np.concatenate(part) for part in zip(*columns, strict=True)
    )
    keys = [key for key in (rows, task, step if steps.are_independent else None) if key is not None]
    kept = np.unique(np.column_stack(keys), axis=0, return_index=True)[1]
    kept = sampling.shuffle_test(Selection(kept, kept), split).rows
    test = Selection(np.asarray(rows)[kept], np.asarray(y)[kept], None if task is None else task[kept])
    if step is None:
        return replan_trial(trial, test=test, classes=trial.classes, unknown=trial.unknown)
    return replace(trial, test=test, steps=replace(steps, test_step=step[kept]))


def _assign_parts(data: Data, trials: Sequence[PlannedTrial], split: Split) -> NDArray:
    """Return each test row's part. The parts keep copies whole, and are stratified so as to be alike."""
    tested = np.unique(np.concatenate([trial.test.rows for trial in trials]))
    firsts = np.flatnonzero(find_originals(data, [tested]))
    rows = sampling.make_rng(split, "blocks").permutation(firsts)
    strata = (data.y, data.task, data.columns.get("domain"))
    rows = rows[np.lexsort([labels[rows] for labels in strata if labels is not None])]
    items, parts = number_items(data), np.zeros(len(data.y), int)
    parts[items[rows]] = np.arange(len(rows)) % _PARTS
    return parts[items]
