"""What the built-in scenarios share: shots, negatives, messages, and the parts of their final trials."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput, Data, Pool, Selection, Split, Trial, sampling
from benchkit.protocols import Label, Shots

Pair = tuple[NDArray, NDArray]  # the positive and the negative rows of a binary task


def select(data: Data, rows: NDArray) -> Selection:
    """Return these rows in their order, with the data set's labels."""
    return Selection(rows, data.y[rows])


def select_shots(data: Data, classes: Mapping[Label, NDArray], shots: Shots) -> Selection:
    """Return the first rows of each class. "all" keeps the data's order, so one set gives one result."""
    if shots != "all":
        return sampling.select_rows(data, [rows[:shots] for rows in classes.values()])
    return select(data, np.sort(np.concatenate(list(classes.values()))))


def shuffle_labels(labels: Iterable[Label], split: Split, purpose: str) -> list[Label]:
    """Return the labels in this split's order, in which no two depend on a third."""
    return sorted(labels, key=lambda label: sampling.derive_seed(split.seed, split.number, purpose, label))


def draw_negatives(
    classes: Mapping[Label, NDArray], positive: Label | None, count: int, split: Split, purpose: str
) -> NDArray:
    """Return up to `count` negatives for a one-vs-rest task, spread evenly over the other classes."""
    others = [rows for label, rows in classes.items() if label != positive]
    random = sampling.make_rng(split, purpose, positive)
    shuffled = [random.permutation(others[index]) for index in random.permutation(len(others))]
    return sampling.interleave(shuffled)[:count]


def spell_scenario(scenario: Any, *left_out: str) -> str:
    """Return the scenario as the user would type it, for a message that offers another design."""
    given = []
    for field in fields(scenario):
        if (value := vars(scenario)[field.name]) != field.default and field.name not in left_out:
            text = f"[{','.join(value)}]" if isinstance(value, tuple) else value
            given.append(f"{field.name}={text}")
    return f"{scenario.name}[{','.join(given)}]" if given else scenario.name


def join_names(names: Iterable[object], most: int = 20) -> str:
    """Return the first names, with commas between them."""
    texts = list(map(str, names))
    return ", ".join(texts if len(texts) <= most else [*texts[:most], "and more"])


def quote_names(names: Iterable[object]) -> str:
    """Return the first few labels or tasks, in quotes."""
    return join_names((f"'{name}'" for name in names), most=8)


# Final trials, for `benchkit fit`. In their messages, "it" is the method.


def make_final(train: Selection, source: Selection | None = None, **more: Any) -> Trial:
    """Return a trial without test rows."""
    test = Selection(train.rows[:0], train.y[:0], None if train.task is None else train.task[:0])
    return Trial("all", "all", train, test, source, **more)


def list_tasks(data: Data, rows: NDArray, split: Split) -> dict[Label, Pair]:
    """Return the positives and negatives of each task among these rows."""
    tasks = {
        name: (rows[positives], rows[negatives])
        for name, (positives, negatives) in sampling.shuffle_tasks(
            data.take(rows), split, copies=True
        ).items()
    }
    if lopsided := [name for name, pair in tasks.items() if not all(map(len, pair))]:
        raise BadInput(
            f"a task needs rows of both labels, unlike {quote_names(lopsided)}. "
            "Add some, or leave the task out."
        )
    return tasks


def require_classes(data: Data) -> None:
    """Reject rows that have tasks."""
    if data.task is not None:
        raise BadInput("it learns classes, and the rows have tasks. Give ignore= in place of task=.")


def reject_extras(pool: Pool, source: bool = False) -> None:
    """Reject unlabelled rows and, if asked, a source."""
    if pool.unlabelled is not None:
        raise BadInput("it has no use for unlabelled rows. Leave out --unlabelled.")
    if source and pool.source is not None:
        raise BadInput("it learns from one set of rows. Leave out --source, or add its rows to --dataset.")


def require_source(pool: Pool, source: str, rows: str) -> None:
    """Reject a method that pretrains if there is no source. The texts say what each option should hold."""
    if pool.pretrains and pool.source is None:
        raise BadInput(f"it starts from a source. Give --source with {source}, and --dataset with {rows}.")
