"""Plain classification: one fit and one test in each split."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray

from benchkit import BadInput, Data, Pool, Split, Trial, sampling
from benchkit.protocols import Label
from benchkit.scenarios import common


@dataclass(frozen=True)
class Holdout:
    """Train, then test on the official part, else on held-out subjects, else on a fifth of each class."""

    leave_out: Literal["fifth", "subject"] = "fifth"  # subject: each in turn is tested, in a trial of its own
    unknown: Annotated[int, Ge(0)] = 0  # classes that are only tested, drawn for each split

    name = "holdout"
    shots = ("all",)
    other_shots = (0,)
    metrics = ("accuracy", "balanced_accuracy")

    def __post_init__(self) -> None:
        if self.unknown:
            object.__setattr__(self, "metrics", (*self.metrics, "log_loss", "ece", "unknown_auc"))

    def describe(self) -> str:
        unknown = (
            f" Each split kept {self.unknown} of the classes for the test alone, where only unknown_auc "
            "counts their rows."
        )
        return f"A shot is one training row of every class.{unknown if self.unknown else ''}"

    def describe_data(self, data: Data, split: Split) -> list[str]:
        if self.leave_out == "subject":
            unused = " The official parts are not used." if "part" in data.columns else ""
            return [f"Each subject in turn is tested, after learning from all the others.{unused}"]
        return [sampling.describe_division(data)]

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        classes = sampling.shuffle_classes(data, split, copies=True)
        if self.unknown > len(classes) - 2:
            raise BadInput(
                f"unknown={self.unknown} leaves fewer than 2 of the {len(classes)} classes to learn. "
                f"Give at most unknown={len(classes) - 2}."
            )
        known = np.array(common.shuffle_labels(classes, split, "unknown")[self.unknown :])
        divide = _leave_subjects_out if self.leave_out == "subject" else self._divide
        for trial in divide(data, split, classes):
            kept = _keep_classes(data, trial, known) if self.unknown else trial
            if len(kept.test.rows):  # a subject may have unknown classes alone
                # Without training rows, the test labels would tell which classes to choose among.
                yield replace(kept, classes=known) if trial.shots == 0 else kept

    def _divide(self, data: Data, split: Split, classes: Mapping[Label, NDArray]) -> Iterator[Trial]:
        learning, testing = sampling.divide_classes(data, split, classes, common.spell_scenario(self))
        test = sampling.shuffle_test(sampling.select_rows(data, testing.values()), split)
        for shots in split.shots:
            yield Trial("all", shots, common.select_shots(data, learning, shots), test)

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        common.require_classes(data)
        common.reject_extras(pool, source=True)
        return common.make_final(common.select(data, pool.rows))


def _keep_classes(data: Data, trial: Trial, known: NDArray) -> Trial:
    """Return the trial with these classes alone. The other test rows become its unknown ones."""
    train, test = (
        common.select(data, part.rows[np.isin(part.y, known)]) for part in (trial.train, trial.test)
    )
    unknown = common.select(data, trial.test.rows[~np.isin(trial.test.y, known)])
    return replace(trial, train=train, test=test, unknown=unknown if len(unknown.y) else None)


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
                    f"without subject '{name}', class '{label}' has too few rows to learn from ({size}). "
                    f"{'Lower --shots, or leave' if size else 'Leave'} it out with --classes."
                )
            train = common.select_shots(data, learning if shots == "all" else distinct, shots)
            yield Trial(str(name), shots, train, sampling.shuffle_test(test, split))
