"""Scaling and the filling of gaps, fitted on rows that the methods may see."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchkit.protocols import Scaling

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


def fit_scaler(kind: Scaling, X: NDArray, rows: NDArray, imputes: bool = False) -> Scaler:
    """Fit the scaling on these rows of X and, with `imputes`, the medians that fill the gaps.

    Without any rows, the columns stay as they are.
    """
    if not imputes and kind in ("none", "unit"):
        return Scaler(unit_rows=kind == "unit")
    seen, medians = X[rows], None
    if len(rows) and (imputes or np.isnan(seen.min())):
        medians = _find_medians(seen)
        seen = _fill(seen, medians)
    return replace(_fit_scaling(kind, seen), medians=medians if imputes else None)


def _find_medians(seen: NDArray) -> NDArray:
    ordered = np.sort(seen, axis=0)  # NaN comes last
    present, columns = (~np.isnan(seen)).sum(axis=0), np.arange(seen.shape[1])
    return (ordered[(present - 1) // 2, columns] + ordered[present // 2, columns]) / 2


def _fill(X: NDArray, medians: NDArray) -> NDArray:
    """Fill the gaps. A column without a median becomes 0 throughout, as nothing was learnt of its units."""
    return np.where(np.isnan(X) | np.isnan(medians), np.nan_to_num(medians).astype(X.dtype), X)


def _fit_scaling(kind: Scaling, seen: NDArray) -> Scaler:
    if kind == "standard" and len(seen):
        mean, spread = seen.mean(axis=0, dtype=np.float64), seen.std(axis=0, dtype=np.float64)
        # A constant column's spread is rounding error, and dividing by it would blow up the other rows.
        rounding = _measure_rounding(seen)
        spread[(np.ptp(seen, axis=0) == 0) | (spread == 0) | (rounding > 0)] = 1
        return Scaler(mean, spread, rounding=rounding if rounding.any() else None)
    if kind == "tfidf":
        idf = 1 + np.log((1 + len(seen)) / (1 + np.count_nonzero(seen, axis=0)))
        return Scaler(idf=idf, unit_rows=True)
    return Scaler(unit_rows=kind == "unit")


def _measure_rounding(seen: NDArray) -> NDArray:
    """Return, for each column that varies by rounding alone, how far that can go; 0 for the others."""
    span, size = np.ptp(seen, axis=0), np.abs(seen).max(axis=0)
    rounding = np.zeros(seen.shape[1])
    for column in np.flatnonzero((span > 0) & (span <= _STEPS_32 * _EPS_32 * np.maximum(size, 1))):
        values = np.unique(seen[:, column]).astype(np.float64)
        rounding[column] = _find_error(values, _EPS_64, _STEPS_64) or (
            _find_error(values, _EPS_32, _STEPS_32) if _came_from_float32(values) else 0
        )
    return rounding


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
