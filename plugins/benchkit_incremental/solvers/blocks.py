"""Passes over many rows that hold one block at a time, in double precision whatever the rows' own."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from benchkit._utils.numeric import Array
from benchkit_incremental.costs import BLOCK_ROWS

FEW_CLASSES = 20  # up to so many, plain products are quicker than the means of saving them


def cut_blocks(rows: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS))


def widen(X: Array) -> Array:
    return X.astype(np.float64, copy=False)


def map_blocks(function: Callable[[Array], Array], X: Array) -> Array:
    """Compute `function(X)` block by block, for a function that treats each row by itself."""
    blocks = cut_blocks(len(X))
    first = function(widen(X[next(blocks)]))
    if len(first) == len(X):
        return first
    whole = np.empty((len(X), *first.shape[1:]), first.dtype)
    whole[: len(first)] = first
    for block in blocks:
        whole[block] = function(widen(X[block]))
    return whole


def sum_classes(X: Array, labels: Array, classes: int, change: Callable[[Array], Array] = widen) -> Array:
    """Sum each class's rows (classes, features), after a `change` that keeps their shape."""
    sums = np.zeros((classes, X.shape[1]))
    for block in cut_blocks(len(X)):
        numbers = labels[block]
        if classes <= FEW_CLASSES:
            members = (np.arange(classes)[:, None] == numbers).astype(float)
        else:
            members = sparse.csc_array(
                (np.ones(len(numbers)), numbers, np.arange(len(numbers) + 1)), (classes, len(numbers))
            )
        sums += members @ change(widen(X[block]))
    return sums


def measure_variance(X: Array, centre: Array) -> float:
    """Return the rows' mean squared distance from the centre."""
    return float(map_blocks(lambda rows: ((rows - centre) ** 2).sum(axis=1), X).mean())
