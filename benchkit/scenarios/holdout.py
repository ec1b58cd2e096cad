"""Plain classification: one fit and one test in each split."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput, Data, Pool, Split, Trial, sampling
from benchkit._utils.notices import count_noun
from benchkit.protocols import Label
from benchkit.scenarios import common


@dataclass(frozen=True)
class Holdout:
    """Train, then test on the official part, else on held-out subjects, else on a fifth of each class."""

    leave_out: Literal["fifth", "subject"] = "fifth"  # subject: each in turn is tested, in a trial of its own

    name = "holdout"
    shots = ("all",)
    other_shots = (0,)
    metrics = ("accuracy", "balanced_accuracy")

    def describe(self) -> str:
        return "A shot is one training row of every class."

    def describe_data(self, data: Data, split: Split) -> list[str]:
        if self.leave_out == "subject":
            unused = " The official parts are not used." if "part" in data.columns else ""
            return [f"Each subject in turn is tested, after learning from all the others.{unused}"]
        return [sampling.describe_division(data)]

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        classes = sampling.shuffle_classes(data, split, copies=True)
        if self.leave_out == "subject":
            yield from _leave_subjects_out(data, split, classes)
            return
        learning, testing = sampling.divide_classes(data, split, classes, self.name)
        test = sampling.shuffle_test(sampling.select_rows(data, testing.values()), split)
        for shots in split.shots:
            yield Trial("all", shots, common.select_shots(data, learning, shots), test)

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        common.require_classes(data)
        common.reject_extras(pool, source=True)
        return common.make_final(common.select(data, pool.rows))


def _leave_subjects_out(data: Data, split: Split, classes: Mapping[Label, NDArray]) -> Iterator[Trial]:
    subject = data.columns.get("subject")
    if subject is None or len(names := np.unique(subject).tolist()) < 2:
        raise BadInput("leave_out=subject needs 2 subjects or more. Name their column with subject=.")
    for name in sampling.choose_targets(names, split):
        tested = np.flatnonzero(subject == name)
        is_learnt = sampling.is_apart(data, np.arange(len(data.y)), tested)
        learning = {label: rows[is_learnt[rows]] for label, rows in classes.items()}
        distinct, test = sampling.drop_copies(data, learning), common.select(data, tested)
        label = min(distinct, key=lambda label: len(distinct[label]))
        for shots in split.shots:
            if (size := len(distinct[label])) < (1 if shots == "all" else shots):
                raise BadInput(
                    f"without subject '{name}', class '{label}' has {count_noun(size, 'row')} to learn from. "
                    f"{'Lower --shots, or leave' if size else 'Leave'} it out with --classes."
                )
            train = common.select_shots(data, learning if shots == "all" else distinct, shots)
            yield Trial(str(name), shots, train, sampling.shuffle_test(test, split))
