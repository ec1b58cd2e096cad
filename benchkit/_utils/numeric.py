"""Numerical helpers that the built-in methods share. Importing this module loads only NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def normalise(X: Array) -> Array:
    """Scale each row to unit length, and leave a zero row as it is.

    scikit-learn's `normalize` validates its input, which takes longer than a few-shot episode.
    """
    lengths = np.sqrt(np.vecdot(X, X))[:, None]
    return X / np.where(lengths > 0, lengths, 1)


def compile_loop(function: Callable[..., Any], fastmath: set[str]) -> Any:
    """Compile a function with Numba, and cache the machine code if any folder can hold it."""
    import numba

    options: dict[str, Any] = {"fastmath": fastmath, "error_model": "numpy", "nogil": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache is writable
        return numba.njit(**options)(function)
