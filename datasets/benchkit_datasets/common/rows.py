"""Duplicates, parts, classes and views, which mean the same for rows of numbers, images and texts."""

from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import count_noun

PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def find_first_copies(X: NDArray[np.floating]) -> NDArray[np.integer]:
    """Return, for each row, the number of the first row that equals it."""
    first = np.arange(len(X))
    seen: dict[int, int] = {}
    for number, row in enumerate(X):
        earlier = seen.setdefault(hash((row + 0.0).tobytes()), number)  # adding 0.0 turns -0.0 into 0.0
        if earlier != number and np.array_equal(X[earlier], row, equal_nan=True):
            first[number] = earlier
    return first


def check_duplicates(
    groups: NDArray[np.integer],
    y: NDArray[Any],
    task: NDArray[Any] | None,
    columns: Mapping[str, NDArray[Any]],
    *,
    noun: str,
    name: Callable[[int], str],
    drop: bool,
) -> tuple[NDArray[np.bool_] | None, list[str]]:
    """Return the rows to keep, which are the first copies with `drop` and else None for all, and notes.

    Copies share a number in `groups`, below the number of rows. `name` names a row in a message.
    """
    if task is not None:  # tasks may share their examples
        groups = groups * len(y) + np.unique(task, return_inverse=True)[1]
    _, starts, codes = np.unique(groups, return_index=True, return_inverse=True)
    first = starts[codes]
    is_copy = first != np.arange(len(y))
    if not is_copy.any():
        return None, []

    def give_example(among: NDArray[np.bool_]) -> str:
        row = int(among.argmax())
        return f"{name(row)} repeats {name(first[row])}"

    conflicts = {"with another label": y != y[first]}
    conflicts |= {f"in another {role}": values != values[first] for role, values in columns.items()}
    details = [
        f"{rows.sum():,} {kind}: {give_example(rows)}" for kind, rows in conflicts.items() if rows.any()
    ]
    count = count_noun(int(is_copy.sum()), f"duplicate {noun}")
    found = f"{count} ({'; '.join(details) or give_example(is_copy)})"
    if drop:
        return ~is_copy, [f"Dropped {found}."]
    return None, [f"Found {found}; duplicates=drop keeps only the first of each."]


def describe_classes(y: NDArray[Any]) -> str:
    """Return a phrase such as "10 classes of 174 to 183 rows"."""
    sizes = np.unique(y, return_counts=True)[1]
    span = f"{sizes.min():,} to {sizes.max():,}" if np.ptp(sizes) else f"{sizes.min():,}"
    return f"{count_noun(len(sizes), 'class')} of {span} rows"


def make_slices(widths: Mapping[str, int]) -> dict[str, slice]:
    """Return the columns of views that lie side by side."""
    edges = pairwise(accumulate(widths.values(), initial=0))
    return {name: slice(*edge) for name, edge in zip(widths, edges, strict=True)}
