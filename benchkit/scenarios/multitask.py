"""Multi-task learning."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray

from benchkit import BadInput, Data, Pool, Split, Trial, sampling
from benchkit.protocols import Label
from benchkit.scenarios import common
from benchkit.scenarios.common import Pair, draw_negatives, spell_scenario

_GENERATED_TEST_ROWS = 100


@dataclass(frozen=True)
class Multitask:
    """All tasks learnt together; classes become one-vs-rest tasks, or stay one problem."""

    mode: Literal["tasks", "multiclass"] = "tasks"
    test: Annotated[int, Ge(1)] | None = None  # rows per label and task; by default all that are left

    name = "multitask"
    shots = (10, 20, 50)
    metrics = ("accuracy", "balanced_accuracy", "auc")

    def describe(self) -> str:
        shot = "one training row of every class"
        if self.mode == "tasks":
            shot = (
                "a positive and a negative training row of every binary task, classes being one-vs-rest tasks"
            )
        test = self.test or f"the remaining rows or, of generated data, {_GENERATED_TEST_ROWS}"
        return f"A shot is {shot}. The test took {test} rows per label."

    def rows_needed(self, shots: tuple[int, ...]) -> int:
        return (self.test or _GENERATED_TEST_ROWS) + max(shots)

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        if data.task is None:
            return self._draw_classes(data, split)
        if self.mode == "multiclass":
            raise BadInput("mode=multiclass needs classes, and this set has tasks. Leave the mode out.")
        return self._draw_tasks(data, split)

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        """Keep classes as one problem, since one-vs-rest tasks would not give a row one label."""
        common.reject_extras(pool, source=True)
        if data.task is None:
            return common.make_final(common.select(data, pool.rows))
        tasks = common.list_tasks(data, pool.rows, split)
        train = sampling.select_binary(list(tasks.values()), tasks=True)
        return common.make_final(train, task_names=[str(name) for name in tasks])

    def _cut(self, rows: NDArray, held: NDArray | None, shots: int, split: Split) -> tuple[NDArray, NDArray]:
        """Return training rows and test rows. Neither depends on the other values of --shots."""
        test = self.test or (_GENERATED_TEST_ROWS if split.generated else None)
        if test is None and held is None:
            return rows[:shots], rows[shots:]
        learning, testing = sampling.cut_rows(rows, held, test or len(rows))
        return learning[:shots], testing

    def _draw_tasks(self, data: Data, split: Split) -> Iterator[Trial]:
        tasks = sampling.shuffle_tasks(data, split)
        held = sampling.hold_out(data, split, tasks, self.name, test=self.test or 1)
        for shots in map(int, split.shots):
            cuts = [[self._cut(rows, held, shots, split) for rows in pair] for pair in tasks.values()]
            train = [(positives[0], negatives[0]) for positives, negatives in cuts]
            test = [(positives[1], negatives[1]) for positives, negatives in cuts]
            yield _make_trial(shots, train, test, list(tasks), split)

    def _draw_classes(self, data: Data, split: Split) -> Iterator[Trial]:
        classes = sampling.shuffle_classes(data, split, least=2)
        held = sampling.hold_out(data, split, classes, spell_scenario(self, "test"), test=self.test or 1)
        for shots in map(int, split.shots):
            train = {label: self._cut(rows, held, shots, split)[0] for label, rows in classes.items()}
            test = {label: self._cut(rows, held, shots, split)[1] for label, rows in classes.items()}
            if self.mode == "multiclass":
                parts = [sampling.select_rows(data, part.values()) for part in (train, test)]
                yield Trial("all", shots, parts[0], sampling.shuffle_test(parts[1], split))
                continue
            training = [(rows, _nest_negatives(train, label, split)) for label, rows in train.items()]
            testing = [
                (rows, draw_negatives(test, label, len(rows), split, "test")) for label, rows in test.items()
            ]
            yield _make_trial(shots, training, testing, list(classes), split)


def _nest_negatives(train: dict[Label, NDArray], positive: Label, split: Split) -> NDArray:
    """Return as the i-th negative the i-th training row of another class, so that shots only add rows."""
    others = [rows for label, rows in train.items() if label != positive]
    order = sampling.make_rng(split, "negatives", positive).permutation(len(others))
    return np.array([others[order[shot % len(others)]][shot] for shot in range(len(train[positive]))])


def _make_trial(shots: int, train: list[Pair], test: list[Pair], names: list[Label], split: Split) -> Trial:
    return Trial(
        "all",
        shots,
        sampling.select_binary(train, tasks=True),
        sampling.shuffle_test(sampling.select_binary(test, tasks=True), split),
        task_names=[str(name) for name in names],
    )
