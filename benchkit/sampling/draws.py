"""Seeded draws of rows.

Each class is shuffled by itself, so no draw depends on the shots or on the other classes.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import count_noun, join_words
from benchkit.protocols import BadInput, Data, Label, Selection, Split


def derive_seed(*parts: object) -> int:
    """Make a seed that depends on its purpose and on nothing else.

    Parameters
    ----------
    *parts : object
        Taken as text.

    Returns
    -------
    int
        Below 2**31, which every library accepts.
    """
    digest = hashlib.sha256(repr(tuple(map(str, parts))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


def make_rng(split: Split, *purpose: object) -> np.random.Generator:
    """Make the random generator for one purpose in one split.

    Parameters
    ----------
    split : Split
    *purpose : object
        Names the draw, as in ``make_rng(split, "negatives", label)``.

    Returns
    -------
    numpy.random.Generator
    """
    return np.random.default_rng(derive_seed(split.seed, split.number, *purpose))


def _group_rows(labels: NDArray) -> dict[Label, NDArray]:
    names, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    return dict(zip(names.tolist(), parts, strict=True))


def _shuffle(rows: NDArray, split: Split, *name: object) -> NDArray:
    return rows if split.generated else make_rng(split, "rows", *name).permutation(rows)


def number_items(data: Data) -> NDArray:
    """Return a number for each row, which its copies share."""
    return data.columns["copy"] if "copy" in data.columns else np.arange(len(data.y))


def find_originals(data: Data, pools: Iterable[NDArray]) -> NDArray:
    """Return a mask over the data of the rows in these pools that copy no earlier row in them."""
    is_original = np.zeros(len(data.y), bool)
    for rows in pools:
        is_original[rows] = True
    if "copy" in data.columns:
        rows = np.flatnonzero(is_original)
        is_original[rows] = False
        is_original[rows[np.unique(data.columns["copy"][rows], return_index=True)[1]]] = True
    return is_original


def drop_copies(data: Data, classes: Mapping[Label, NDArray]) -> dict[Label, NDArray]:
    """Keep the first row of each item that these classes have.

    Parameters
    ----------
    data : Data
    classes : dict of label to ndarray
        Row numbers, whose order stays.

    Returns
    -------
    dict of label to ndarray
    """
    is_original = find_originals(data, classes.values())
    return {label: rows[is_original[rows]] for label, rows in classes.items()}


def shuffle_classes(
    data: Data, split: Split, least: int = 2, *, copies: bool = False
) -> dict[Label, NDArray]:
    """Put each class's rows in this split's order.

    Parameters
    ----------
    data : Data
    split : Split
    least : int, default=2
        Data with fewer classes is rejected, as is data with tasks.
    copies : bool, default=False
        By default only the first of an item's copies is given, so that the rows may be cut anywhere.
        With True, all are: for `divide_classes`, which keeps them together.

    Returns
    -------
    dict of label to ndarray
        Row numbers, by sorted label.
    """
    if data.task is not None:
        raise BadInput(
            "the scenario needs classes, and this set has tasks. Use --scenario multitask or novel-task."
        )
    classes = _group_rows(data.y)
    if len(classes) < least:
        raise BadInput(
            f"the scenario needs at least {least} classes, and has only {join_words(classes)}. "
            "Choose more with --classes, or another data set or --scenario."
        )
    classes = {label: _shuffle(rows, split, label) for label, rows in classes.items()}
    return classes if copies else drop_copies(data, classes)


def shuffle_tasks(data: Data, split: Split, *, copies: bool = False) -> dict[Label, tuple[NDArray, NDArray]]:
    """Put each binary task's rows in this split's order.

    Parameters
    ----------
    data : Data
        With tasks.
    split : Split
    copies : bool, default=False
        As for `shuffle_classes`.

    Returns
    -------
    dict of task to (ndarray, ndarray)
        The numbers of the positive and of the negative rows.
    """
    labels = np.unique(data.y)
    if data.task is None:
        raise BadInput("the scenario needs tasks, and this set has none. Name their column with task=.")
    if len(labels) != 2:
        raise BadInput(
            f"tasks must be binary, and there are {count_noun(len(labels), 'label')}. "
            "Use the same two labels in every task, or leave the task column out."
        )
    positive = data.y == labels[1]
    is_kept = find_originals(data, [np.arange(len(data.y))]) | copies

    def shuffle(rows: NDArray, *name: object) -> NDArray:
        rows = _shuffle(rows, split, *name)
        return rows[is_kept[rows]]

    return {
        task: (shuffle(rows[positive[rows]], task, 1), shuffle(rows[~positive[rows]], task, -1))
        for task, rows in _group_rows(data.task).items()
    }


def choose_targets(names: Iterable[Label], split: Split, default: int | None = None) -> list[Label]:
    """Choose who takes a turn as the new one: the same in every split, and more only add to fewer.

    Parameters
    ----------
    names : iterable of label
    split : Split
    default : int, optional
        How many, where ``--targets`` is not given. All, unless set.

    Returns
    -------
    list of label
        In their given order.
    """
    names = list(names)
    if split.targets is not None and split.targets > len(names):
        raise BadInput(
            f"--targets {split.targets} is more than the {len(names)} there are. Lower it or leave it out."
        )
    order = sorted(names, key=lambda name: derive_seed(split.seed, "target", name))
    kept = set(order[: split.targets or default])
    return [name for name in names if name in kept]


def interleave(parts: Iterable[NDArray]) -> NDArray:
    """Take one row of each part in turn, so that a smaller training set is the start of a larger one.

    Parameters
    ----------
    parts : iterable of ndarray

    Returns
    -------
    ndarray
    """
    parts = list(parts)
    turn = np.concatenate([np.arange(len(part)) for part in parts])
    return np.concatenate(parts)[np.argsort(turn, kind="stable")]


def select_rows(data: Data, parts: Iterable[NDArray]) -> Selection:
    """Interleave rows, and give them the data set's own labels.

    Parameters
    ----------
    data : Data
    parts : iterable of ndarray
        Row numbers, such as those of each class.

    Returns
    -------
    Selection
    """
    rows = interleave(parts)
    return Selection(rows, data.y[rows])


def select_binary(pairs: Sequence[tuple[NDArray, NDArray]], *, tasks: bool) -> Selection:
    """Label rows +1 and -1. Where a task's sides differ in size, weights give each side half.

    Parameters
    ----------
    pairs : sequence of (ndarray, ndarray)
        The positive and the negative rows of each task.
    tasks : bool
        Whether the rows carry their task's number.

    Returns
    -------
    Selection
    """
    rows, labels, weights = [], [], []
    for positives, negatives in pairs:
        both = np.concatenate([positives, negatives])
        order = interleave([np.arange(len(positives)), np.arange(len(positives), len(both))])
        is_positive = order < len(positives)
        rows.append(both[order])
        labels.append(np.where(is_positive, 1, -1))
        weights.append(len(both) / (2 * np.where(is_positive, len(positives), len(negatives))))
    task = np.repeat(np.arange(len(pairs)), [len(part) for part in rows]) if tasks else None
    balanced = all(len(positives) == len(negatives) for positives, negatives in pairs)
    return Selection(
        np.concatenate(rows), np.concatenate(labels), task, None if balanced else np.concatenate(weights)
    )


def shuffle_test(selection: Selection, split: Split) -> Selection:
    """Shuffle test rows, so that a row's place says nothing of its label.

    Parameters
    ----------
    selection : Selection
    split : Split

    Returns
    -------
    Selection
        Without weights.
    """
    order = make_rng(split, "test order").permutation(len(selection.rows))
    task = None if selection.task is None else selection.task[order]
    return Selection(selection.rows[order], selection.y[order], task)
