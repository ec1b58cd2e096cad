"""Range checks that the estimators and their plugins share. Imports nothing heavy."""

import math
from numbers import Integral, Real
from typing import Any

import benchkit


def _number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _whole(value: Any) -> bool:
    return _number(value) and isinstance(value, Integral)


_TUNED = ", or None to have it chosen from the data"
_RULES = {
    "C": (lambda v: v is None or (_number(v) and v > 0), "a number above 0" + _TUNED),
    "gamma": (lambda v: v is None or (_number(v) and v >= 0), "a number from 0 up" + _TUNED),
    "p": (lambda v: v is None or (_number(v) and 1 < v <= 2), "a number above 1 and at most 2, or None"),
    "shrinkage": (
        lambda v: v is None or (_number(v) and 0 < v <= 1),
        "a number above 0 and at most 1" + _TUNED,
    ),
    "rounds": (lambda v: _whole(v) and v >= 1, "a whole number from 1 up"),
    "width": (lambda v: _whole(v) and v >= 1, "a whole number from 1 up"),
    "readout": (lambda v: v in ("centroid", "largest"), "'centroid' or 'largest'"),
    "votes": (lambda v: v in ("soft", "hard"), "'soft' or 'hard'"),
    "decay": (lambda v: v in ("hedge", "printed"), "'hedge' or 'printed'"),
}


def check_ranges(holder: Any) -> None:
    """Refuse an estimator or a plugin if one of its parameters is out of range."""
    for name, value in vars(holder).items():
        if name in _RULES and not _RULES[name][0](value):
            raise benchkit.BadInput(f"{name} is {value!r}; give {_RULES[name][1]}.")
