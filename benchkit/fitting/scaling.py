"""Scaling and the filling of gaps, fitted on rows that the methods may see."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchkit.protocols import Scaling

_BLOCK_VALUES = 2**16  # at a time: scaling works in float64, and a block should stay in the CPU's cache
_BANDS = 16  # of columns, whose medians are found in turn
# How many steps of its precision a computed value may be off by.
_STEPS_64, _STEPS_32 = 16, 8
_EPS_64, _EPS_32 = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class Scaler:
    """A fitted scaling. Its fields are stored with a saved model."""

    mean: NDArray | None = None
    spread: NDArray | None = None
    idf: NDArray | None = None
    unit_rows: bool = False
    rounding: NDArray | None = None  # by column: this near to the mean, a value is the mean
    medians: NDArray | None = None  # for the gaps; NaN for a column of which nothing was seen

    @property
    def is_identity(self) -> bool:
        return self.mean is None and self.idf is None and self.medians is None and not self.unit_rows

    def transform(self, X: NDArray) -> NDArray:
        if self.medians is not None:
            X = _fill(X, self.medians)
        scaled = X if self.mean is None else (X - self.mean) / self.spread
        if self.rounding is not None:
            scaled = np.where(np.abs(X - self.mean) < self.rounding, 0, scaled)
        if self.idf is not None:
            scaled = scaled * self.idf
        if self.unit_rows:
            lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
            if np.isnan(lengths).any():  # gaps that are kept
                lengths = np.linalg.norm(np.nan_to_num(scaled), axis=1, keepdims=True)
            scaled = scaled / np.where(lengths > 0, lengths, 1)
        return scaled.astype(X.dtype, copy=False)


def cut_blocks(rows: NDArray, X: NDArray) -> Iterator[slice]:
    """Cut a list of X's rows into blocks, so that scaling needs no second copy of them all."""
    step = max(1, _BLOCK_VALUES // X.shape[1])
    return (slice(start, start + step) for start in range(0, len(rows), step))


def fit_scaler(kind: Scaling, X: NDArray, rows: NDArray, imputes: bool = False) -> Scaler:
    """Fit the scaling on these rows of X and, with `imputes`, the medians that fill the gaps.

    Without any rows, the columns stay as they are.
    """
    if not len(rows) or (not imputes and kind in ("none", "unit")):
        return Scaler(
            idf=np.ones(X.shape[1]) if kind == "tfidf" else None, unit_rows=kind in ("unit", "tfidf")
        )
    medians = None

    def read() -> Iterator[NDArray]:
        blocks = (X[rows[block]] for block in cut_blocks(rows, X))
        return blocks if medians is None else (_fill(block, medians) for block in blocks)

    if imputes or any(np.isnan(block.min()) for block in read()):
        bands = np.array_split(np.arange(X.shape[1]), min(X.shape[1], _BANDS))
        medians = np.concatenate([_find_medians(X[rows, band[0] : band[-1] + 1]) for band in bands])
    return replace(_fit_scaling(kind, read, len(rows)), medians=medians if imputes else None)


def _find_medians(seen: NDArray) -> NDArray:
    ordered = np.sort(seen, axis=0)  # NaN comes last
    present, columns = (~np.isnan(seen)).sum(axis=0), np.arange(seen.shape[1])
    return (ordered[(present - 1) // 2, columns] + ordered[present // 2, columns]) / 2


def _fill(X: NDArray, medians: NDArray) -> NDArray:
    """Fill the gaps. A column without a median becomes 0 throughout, as nothing was learnt of its units."""
    return np.where(np.isnan(X) | np.isnan(medians), np.nan_to_num(medians).astype(X.dtype), X)


def _fit_scaling(kind: Scaling, read: Callable[[], Iterator[NDArray]], count: int) -> Scaler:
    if kind == "standard":
        mean = _sum_rows(block.astype(np.float64) for block in read()) / count
        spread = np.sqrt(_sum_rows(np.square(block - mean) for block in read()) / count)
        # A constant column's spread is rounding error, and dividing by it would blow up the other rows.
        span, rounding = _measure_rounding(read)
        spread[(span == 0) | (spread == 0) | (rounding > 0)] = 1
        return Scaler(mean, spread, rounding=rounding if rounding.any() else None)
    if kind == "tfidf":
        idf = 1 + np.log((1 + count) / (1 + sum(np.count_nonzero(block, axis=0) for block in read())))
        return Scaler(idf=idf, unit_rows=True)
    return Scaler(unit_rows=kind == "unit")


def _sum_rows(blocks: Iterable[NDArray]) -> NDArray:
    """Add the rows one after another, as NumPy does, so that the blocks' size changes no digit."""
    total = np.zeros(1)
    for block in blocks:
        block[0] += total
        total = block.sum(axis=0)
    return total


def _measure_rounding(read: Callable[[], Iterator[NDArray]]) -> tuple[NDArray, NDArray]:
    """Return each column's range and, if it varies by rounding alone, how far that can go; else 0."""
    low, high = functools.reduce(
        lambda a, b: (np.minimum(a[0], b[0]), np.maximum(a[1], b[1])),
        ((block.min(axis=0), block.max(axis=0)) for block in read()),
    )
    span, size, rounding = high - low, np.maximum(-low, high), np.zeros(len(low))
    narrow = np.flatnonzero((span > 0) & (span <= _STEPS_32 * _EPS_32 * np.maximum(size, 1)))
    columns = np.vstack([block[:, narrow] for block in read()]).T if len(narrow) else ()
    for column, seen in zip(narrow, columns, strict=True):
        values = np.unique(seen).astype(np.float64)
        rounding[column] = _find_error(values, _EPS_64, _STEPS_64) or (
            _find_error(values, _EPS_32, _STEPS_32) if _came_from_float32(values) else 0
        )
    return span, rounding


def _find_error(values: NDArray, eps: float, steps: int) -> float:
    """Return the rounding error that explains all the differences among the values, or 0 if none does."""
    size = np.abs(values).max()
    if size < 1 / eps and (values % 1 == 0).all():  # whole numbers are exact
        return 0
    # What is left of 1 - 1 is tiny too, but unlike a measurement in small units it comes in a few even steps.
    if size <= steps * eps and (values % (eps / steps) == 0).all():
        size = 1
    return steps * eps * size if np.ptp(values) <= steps * eps * size else 0


def _came_from_float32(values: NDArray) -> bool:
    """Whether these are float32 values that were widened, or written as text and read again."""
    if np.abs(values).max() > np.finfo(np.float32).max:
        return False
    narrow = values.astype(np.float32)
    return bool((narrow == values).all() or (narrow.astype(str).astype(np.float64) == values).all())
