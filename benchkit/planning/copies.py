"""Finding the rows that are copies of one item, and telling them from rows that are equal by chance."""

import itertools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import count_noun
from benchkit.protocols import Data

_BANDS = 12  # of adjacent columns, so that the time does not grow with their number
_VALUES_AT_ONCE = 2**16
_SLACK = 2  # dependent columns give more equal rows than is estimated
_LEVEL = 0.01


def mark_copies(data: Data) -> Data:
    """Return the data with the column "copy" if it has copies, and with a note on its equal rows.

    Copies have equal features, or one value in that column as it was given. Tasks may share their examples,
    so copies are sought within each task.
    """
    columns = {name: values for name, values in data.columns.items() if name != "copy"}
    if data.copies == "independent":
        return replace(data, columns=columns)
    rows, notes, keys = len(data.y), list(data.notes), []
    task = np.zeros(rows, int) if data.task is None else _encode(data.task)
    bands = _hash_bands(data.X)
    patterns = _encode(bands.sum(axis=0) + task.astype(np.uint64))
    if repeats := rows - patterns.max() - 1:
        if data.copies == "together" or not _coincide(bands, patterns, task):
            keys.append(patterns)
        else:
            notes.append(
                f"Chance explains {count_noun(int(repeats), 'repeated row')} in such columns, so all rows "
                "count as independent. If they are copies, give the data set copies=together."
            )
    if "copy" in data.columns:
        keys.append(_encode(_encode(data.columns["copy"].astype(str)) * rows + task))
    if keys and (items := _join(keys)).max() + 1 < rows:
        columns["copy"] = items
        notes.append(
            f"The {rows:,} rows are {count_noun(int(items.max()) + 1, 'item')} and their copies. An item "
            "counts once, and stays on one side of each drawn split; copies=independent turns that off."
        )
    return replace(data, columns=columns, notes=notes)


def _encode(values: NDArray) -> NDArray:
    return np.unique(values, return_inverse=True)[1]


def _count_equal(values: NDArray) -> NDArray:
    codes = _encode(values)
    return np.bincount(codes)[codes]


def _join(keys: list[NDArray]) -> NDArray:
    """Number the groups of rows that are linked by a common value in any of the keys."""
    from scipy.sparse import coo_array  # most data needs none of SciPy here, and it loads slowly
    from scipy.sparse.csgraph import connected_components

    rows = len(keys[0])
    links = np.concatenate([key + rows * place for place, key in enumerate(keys, start=1)])
    size = rows * (len(keys) + 1)
    graph = coo_array((np.ones(len(links), bool), (np.tile(np.arange(rows), len(keys)), links)), (size, size))
    return _encode(connected_components(graph, directed=False)[1][:rows])


def _hash_bands(X: NDArray) -> NDArray:
    """Return a 64-bit hash of each band of columns and each row. A row's hash is their sum."""
    width = X.shape[1]
    starts = np.unique(np.arange(_BANDS) * width // _BANDS)
    salts, factors = np.random.default_rng(0).integers(2**64, size=(2, width), dtype=np.uint64) | np.uint64(1)
    bands, step = np.empty((len(starts), len(X)), np.uint64), max(_VALUES_AT_ONCE // width, 1)
    for start in range(0, len(X), step):
        values = np.add(X[start : start + step], 0.0, dtype=np.float64)  # which turns -0.0 into 0.0
        values[np.isnan(values)] = np.nan  # gaps may differ in their bits
        bits = values.view(np.uint64)
        for factor in (salts, factors):  # round numbers differ in their high bits alone
            bits ^= bits >> np.uint64(32)
            bits *= factor
        bits ^= bits >> np.uint64(32)
        bands[:, start : start + step] = np.add.reduceat(bits, starts, axis=1).T
    return bands


def _coincide(bands: NDArray, patterns: NDArray, task: NDArray) -> bool:
    """Return whether about as many distinct rows recur as chance would have it.

    How many equal rows a row can expect is estimated in two ways, and the larger counts. One multiplies the
    frequencies of its values. The other allows for dependent columns: it counts the distinct rows that differ
    from it in one or two bands alone, and multiplies them by the odds of its own values there. Two are needed
    since another category changes two one-hot columns.
    """
    from scipy.special import gammainc

    _, firsts, sizes = np.unique(patterns, return_index=True, return_counts=True)
    whole = bands[:, firsts].sum(axis=0) + task[firsts].astype(np.uint64)
    independent, dependent = np.bincount(task)[task[firsts]] - 1.0, np.zeros(len(firsts))
    discrete = [np.zeros(len(firsts), np.uint64)]
    for band in bands[:, firsts]:
        values = _encode(band)
        independent *= (np.bincount(values, sizes)[values] - 1) / (len(patterns) - 1)
        if values.max() + 1 < len(values):  # else all its odds are 0
            discrete.append(band)
    for first, second in itertools.combinations(discrete, 2):
        sharing, near = _count_equal(first + second), _count_equal(whole - first - second)
        dependent = np.maximum(dependent, (near - 1) * (sharing - 1) / np.maximum(len(firsts) - sharing, 1))
    # The chance that a row with Poisson's law recurs, given that it occurs.
    rates = np.clip(np.maximum(independent, dependent), 1e-9, 50)
    expected = np.sum(1 - rates / np.expm1(rates))
    return bool(gammainc(np.count_nonzero(sizes > 1), _SLACK * expected) > _LEVEL)
