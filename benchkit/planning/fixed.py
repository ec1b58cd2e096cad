"""The units of the tests: blocks of rows, and in a design with one training set, parts of its test rows."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchkit import sampling
from benchkit.planning.digests import get_learning_digest
from benchkit.planning.study import DatasetPlan, Fixed, SplitPlan
from benchkit.protocols import BadInput, Data, Selection, Split, Trial

_BLOCKS = 40  # of the crossed test
_PARTS = 10  # of the test rows, in Wilcoxon's test with one training set


def deal_blocks(data: Data, split: Split) -> NDArray:
    """Return each row's block. It is the same in every split, and for all the rows of a subject."""
    units = np.unique(data.columns.get("subject", np.arange(len(data.y))), return_inverse=True)[1]
    random = sampling.make_rng(replace(split, number=0), "crossed blocks")
    return (random.permutation(units.max() + 1) % _BLOCKS)[units]


def fix_design(study: DatasetPlan, first: SplitPlan, splits: int) -> DatasetPlan:
    """The study as it is, unless all its splits learn from the same rows."""

    def name_learning(draw: SplitPlan) -> list[str]:
        # Generated test rows cannot be pooled over splits, so there they must be the same too.
        names = map(draw.digest, draw.trials)
        return sorted(names if study.provider.generated else map(get_learning_digest, names))

    learning, copies = name_learning(first), 0
    tests: dict[str, Trial] = {}
    with contextlib.suppress(
        *[BadInput] if splits == 1 else []
    ):  # a split that was not asked for may not exist
        for draw in study.draw_splits(range(1, max(splits, 2))):
            if name_learning(draw) != learning:
                return study
            for one in (draw,) if copies else (first, draw):
                tests |= {one.digest(trial): trial for trial in one.trials}
            copies += 1
    if not copies:
        return study
    trials = [
        _pool_tests(
            trial,
            [
                other
                for name, other in tests.items()
                if get_learning_digest(name) == get_learning_digest(first.digest(trial))
            ],
            first.split,
        )
        for trial in first.trials
    ]
    if "subject" in first.data.columns:
        return replace(study, fixed=Fixed(trials, "subject", first.data.columns["subject"]))
    return replace(study, fixed=Fixed(trials, "block", _deal_parts(first.data, trials, first.split)))


def _pool_tests(trial: Trial, alike: Sequence[Trial], split: Split) -> Trial:
    """One fit is tested on the test rows of all its copies."""
    tests = [other.test for other in alike if (other.target, other.shots) == (trial.target, trial.shots)]
    if len(tests) < 2:
        return trial
    rows, y = (np.concatenate([vars(test)[name] for test in tests]) for name in ("rows", "y"))
    task = None if trial.test.task is None else np.concatenate([vars(test)["task"] for test in tests])
    kept = np.unique(rows if task is None else np.column_stack([rows, task]), axis=0, return_index=True)[1]
    pooled = Selection(rows[kept], y[kept], None if task is None else task[kept])
    return replace(trial, test=sampling.shuffle_test(pooled, split))


def _deal_parts(data: Data, trials: Sequence[Trial], split: Split) -> NDArray:
    """Each test row's block. Rows are dealt class by class, so that the blocks are alike."""
    tested = np.unique(np.concatenate([trial.test.rows for trial in trials]))
    rows = sampling.make_rng(split, "blocks").permutation(tested)
    strata = (data.y, data.task, data.columns.get("domain"))
    rows = rows[np.lexsort([labels[rows] for labels in strata if labels is not None])]
    blocks = np.zeros(len(data.y), int)
    blocks[rows] = np.arange(len(rows)) % _PARTS
    return blocks
