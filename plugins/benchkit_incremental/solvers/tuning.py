"""Cross-validation: the folds, the grids, and the rule that picks a winner."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchkit._utils.numeric import Array

FOLDS = 5
LEAST_GAIN = 1e-3  # the part by which a loss must fall, for a search to go on past its grid


def list_Cs(spread: float = 1.0) -> Array:
    """Return the paper's powers of ten, and more where the rows' spread is far from the 1 that it presumes.

    A search past the edge would not do: out there the score is flat for decades.
    """
    power = np.clip(np.log10(spread or 1.0), -20, 20)
    lowest, highest = min(-5, int(np.ceil(-3 - power))), max(8, int(np.floor(4 - power)))
    return np.array([float(f"1e{power}") for power in range(lowest, highest + 1)])


def make_folds(labels: Array) -> Array:
    """Return stratified folds as masks (folds, rows). Each class's rows go to the folds in turn.

    A class's only row is never held out, so with one row per class there are no folds.
    """
    counts = np.bincount(labels)
    rank = np.empty(len(labels), dtype=int)
    rank[np.argsort(labels, kind="stable")] = np.arange(len(labels)) - np.repeat(
        counts.cumsum() - counts, counts
    )
    masks = (rank % FOLDS == np.arange(FOLDS)[:, None]) & (counts[labels] > 1)
    return masks[masks.any(axis=1)]


# Losses of scores (candidates, rows, classes), given which entries (rows, classes) are a row's own class.


def hinge(scores: Array, is_true: Array) -> Array:
    return np.maximum(1 - scores * np.where(is_true, 1, -1), 0).sum(axis=(1, 2))


def multiclass_hinge(scores: Array, is_true: Array) -> Array:
    return ((scores + ~is_true).max(axis=2) - scores[:, is_true]).sum(axis=1)


def rate_candidates(scores: Array, labels: Array, loss: Callable[[Array, Array], Array]) -> Array:
    """Return the errors and the loss (candidates, 2) of held-out scores (candidates, rows, classes)."""
    is_true = labels[:, None] == np.arange(scores.shape[2])
    return np.column_stack([(scores.argmax(axis=2) != labels).sum(axis=1), loss(scores, is_true)])


def pick_rated(ratings: Array) -> int:
    """Return the first candidate with the fewest errors. The loss breaks ties."""
    return int(np.lexsort(ratings.T[::-1])[0])


class Choice(NamedTuple):
    value: float
    grid: Array  # all that were tried, rising


def search(rate: Callable[[Array], Array], grid: Array, limits: tuple[float, float]) -> Choice:
    """Search a rising geometric grid, which grows at an edge while the rating there still improves.

    `rate` gives the wrong rows and the loss of each of some rising values. A lone value stays as it is.
    """
    ratings = rate(grid)
    best = pick_rated(ratings)
    value, rating, tried = grid[best], ratings[best], list(grid)
    if len(grid) > 1 and best in (0, len(grid) - 1):
        ratio = grid[1] / grid[0] if best else grid[0] / grid[1]
        while limits[0] <= (beyond := float(f"{value * ratio:.12g}")) <= limits[1]:
            tried.append(beyond)
            wrong, loss = found = rate(np.array([beyond]))[0]
            if (wrong, loss) >= (rating[0], rating[1] * (1 - LEAST_GAIN)):
                break
            value, rating = beyond, found
    return Choice(float(value), np.sort(tried))
