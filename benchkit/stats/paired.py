"""Intervals and paired tests over units: splits within a data set, or data sets."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from benchkit.stats.wilcoxon import holm, signed_rank_test, tolerance

Units = Mapping[str, NDArray[Any]]  # by method, a value per unit; NaN where it has none


def interval(values: NDArray[Any], alpha: float, overlap: float = 0.0) -> tuple[float | None, float | None]:
    """Student's interval. `overlap`, the test rows per training row, makes it Nadeau and Bengio's."""
    if len(values) < 2:
        return None, None
    half = stdtrit(len(values) - 1, 1 - alpha / 2) * values.std(ddof=1) * math.sqrt(1 / len(values) + overlap)
    return float(values.mean() - half), float(values.mean() + half)


def score(values: NDArray[Any], alpha: float) -> dict[str, Any]:
    values = values[~np.isnan(values)]
    low, high = interval(values, alpha)
    return {
        "mean": float(values.mean()) if len(values) else None,
        "ci_low": low,
        "ci_high": high,
        "n": len(values),
    }


def pairs_of(methods: Sequence[str], which: str) -> list[tuple[str, str]]:
    return (
        list(itertools.combinations(methods, 2)) if which == "all" else [(methods[0], b) for b in methods[1:]]
    )


def family(
    units: Units, pairs: Sequence[tuple[str, str]], alpha: float, higher_is_better: bool, overlap: float = 0.0
) -> list[dict[str, Any]]:
    """The tests that are corrected together. A difference is a minus b; a win is a unit where a is better."""
    tests = []
    for a, b in pairs:
        both = ~np.isnan(units[a]) & ~np.isnan(units[b])
        first, second = units[a][both], units[b][both]
        differences = np.where(np.abs(first - second) > tolerance(first, second), first - second, 0.0)
        ranks = signed_rank_test(first, second)
        (low, high), (wide_low, wide_high) = (
            interval(differences, alpha),
            interval(differences, alpha, overlap),
        )
        tests.append(
            {
                "a": a,
                "b": b,
                "difference": float(differences.mean()) if both.any() else None,
                "ci_low": low,
                "ci_high": high,
                "corrected_low": wide_low,
                "corrected_high": wide_high,
                "wins": ranks.above if higher_is_better else ranks.below,
                "ties": ranks.ties,
                "losses": ranks.below if higher_is_better else ranks.above,
                "n": len(first),
                "dropped": len(both) - len(first),
                "p": ranks.p if both.any() else None,
                "p_holm": None,
                "better": a if (ranks.lean > 0) == higher_is_better else b,
            }
        )
    tested: list[dict[str, Any]] = [test for test in tests if test["p"] is not None]
    for test, corrected in zip(tested, holm([test["p"] for test in tested]), strict=True):
        test["p_holm"] = corrected
    return [test if _below(test["p_holm"], alpha) else test | {"better": None} for test in tests]


def _below(p: Any, alpha: float) -> bool:
    return p is not None and p < alpha
