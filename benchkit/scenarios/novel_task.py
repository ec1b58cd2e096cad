"""Transfer from many known binary tasks to a new one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray

from benchkit import BadInput, Data, Pool, Split, Trial, sampling
from benchkit.protocols import Label
from benchkit.scenarios import common
from benchkit.scenarios.common import Pair, draw_negatives

_TARGETS = 5
_MOST_TEST_ROWS = 100
_MOST_SOURCE_ROWS = 50


@dataclass(frozen=True)
class NovelTask:
    """Many known binary tasks, then one new task from a few positive rows."""

    # For a set of classes: each task's negatives are the known classes, or classes that are no task at all.
    negatives: Literal["rest", "common"] = "rest"
    # Rows per label and task; by default a third of the smallest class.
    source: Annotated[int, Ge(1)] | None = None
    test: Annotated[int, Ge(1)] | None = None

    name = "novel-task"
    shots = (1, 2, 5, 10, 20)
    metrics = ("accuracy", "balanced_accuracy", "auc")

    def describe(self) -> str:
        negatives = "the known classes" if self.negatives == "rest" else "classes that are no task"
        source, test = self.source or f"up to {_MOST_SOURCE_ROWS}", self.test or f"up to {_MOST_TEST_ROWS}"
        return (
            f"Each known task gave {source} source rows per label, "
            f"and the new task {test} test rows per label. "
            "A shot is a positive training row of the new task, with one negative in generated data and "
            "otherwise a whole negative set, weighted by size; "
            f"in a set of classes, it comes from {negatives}."
        )

    def rows_needed(self, shots: tuple[int, ...]) -> int:
        return (self.test or _MOST_TEST_ROWS) + max(self.source or _MOST_SOURCE_ROWS, *shots)

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        if data.task is None:
            return self._draw_classes(data, split)
        if self.negatives == "common":
            raise BadInput(
                "negatives=common needs classes, and this set's tasks have their own negatives. Leave it out."
            )
        return self._draw_tasks(data, split)

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        common.reject_extras(pool)
        common.require_source(pool, "the known tasks or classes", "the two labels of the new task")
        labels = np.unique(data.y[pool.rows])
        tasks = [""] if data.task is None else np.unique(data.task[pool.rows])
        if len(labels) != 2 or len(tasks) > 1:
            kind, names = ("tasks", tasks) if len(tasks) > 1 else ("labels", labels)
            raise BadInput(
                f"--dataset must be one task with two labels, and has the {kind} "
                f"{common.quote_names(names)}. Choose with --classes."
            )
        is_positive = data.y[pool.rows] == labels[1]
        train = sampling.select_binary([(pool.rows[is_positive], pool.rows[~is_positive])], tasks=False)
        if pool.source is None:
            return common.make_final(train)
        if data.task is not None and data.task[pool.source[0]] != "":
            known = list(common.list_tasks(data, pool.source, split).values())
        else:
            places = sampling.shuffle_classes(replace(data.take(pool.source), task=None), split, copies=True)
            classes = {label: pool.source[rows] for label, rows in places.items()}
            known = [
                (rows, draw_negatives(classes, label, len(rows), split, "source"))
                for label, rows in classes.items()
            ]
        return common.make_final(train, sampling.select_binary(known, tasks=True))

    def _choose_size(self, given: int | None, most: int, rows: int, split: Split) -> int:
        return given or (most if split.generated else max(1, min(most, rows // 3)))

    def _draw_tasks(self, data: Data, split: Split) -> Iterator[Trial]:
        tasks = sampling.shuffle_tasks(data, split)
        if len(tasks) < 2:
            raise BadInput(f"{self.name} needs at least 2 tasks, and has one. Choose more with --classes.")
        sizes = {
            task: self._choose_size(self.test, _MOST_TEST_ROWS, min(map(len, pair)), split)
            for task, pair in tasks.items()
        }
        smallest = min(tasks, key=lambda task: min(map(len, tasks[task])))
        held = sampling.hold_out(data, split, tasks, self.name, test=sizes[smallest])
        cuts = {
            task: [sampling.cut_rows(rows, held, sizes[task]) for rows in pair]
            for task, pair in tasks.items()
        }
        left = {task: (positives[0], negatives[0]) for task, (positives, negatives) in cuts.items()}
        size = self.source or _MOST_SOURCE_ROWS  # a small task gives what it has
        for target in sampling.choose_targets(tasks, split, _TARGETS):
            source = [(pair[0][:size], pair[1][:size]) for task, pair in left.items() if task != target]
            test = (cuts[target][0][1], cuts[target][1][1])
            yield from _make_trials(
                target, source, left[target], test, split, whole_negatives=not split.generated
            )

    def _draw_classes(self, data: Data, split: Split) -> Iterator[Trial]:
        classes = sampling.shuffle_classes(data, split, least=3)
        smallest = min(map(len, classes.values()))
        tested = self._choose_size(self.test, _MOST_TEST_ROWS, smallest, split)
        size = self._choose_size(self.source, _MOST_SOURCE_ROWS, smallest, split)
        spelling = common.spell_scenario(self, "source", "test")
        held = sampling.hold_out(data, split, classes, spelling, source=size, test=tested)
        cuts = {label: sampling.cut_rows(rows, held, tested) for label, rows in classes.items()}
        test = {label: rows for label, (_, rows) in cuts.items()}
        source = {label: rows[:size] for label, (rows, _) in cuts.items()}
        train = {label: rows[size:] for label, (rows, _) in cuts.items()}
        clutter = []
        if self.negatives == "common":
            order = sorted(classes, key=lambda label: sampling.derive_seed(split.seed, "clutter", label))
            clutter = order[: len(classes) // 3]
        tasks = [label for label in classes if label not in clutter]
        for target in sampling.choose_targets(tasks, split, _TARGETS):
            known = [label for label in tasks if label != target]
            negative = clutter or known
            pools = {label: source[label] for label in negative}
            # With common negatives the draw is named alike for all tasks, so they get the very same rows.
            pairs = [
                (source[label], draw_negatives(pools, None if clutter else label, size, split, "source"))
                for label in known
            ]
            # Not the source rows themselves, which must reach a method through `pretrain` alone.
            negatives = sampling.interleave([train[label][:size] for label in negative])
            unseen = draw_negatives({label: test[label] for label in negative}, target, tested, split, "test")
            yield from _make_trials(
                target, pairs, (train[target], negatives), (test[target], unseen), split, whole_negatives=True
            )


def _make_trials(
    target: Label, known: list[Pair], train: Pair, test: Pair, split: Split, *, whole_negatives: bool
) -> Iterator[Trial]:
    source = sampling.select_binary(known, tasks=True)
    held_out = sampling.shuffle_test(sampling.select_binary([test], tasks=False), split)
    for shots in map(int, split.shots):
        negatives: NDArray = train[1] if whole_negatives else train[1][:shots]
        yield Trial(
            str(target),
            shots,
            sampling.select_binary([(train[0][:shots], negatives)], tasks=False),
            held_out,
            source,
        )
