"""Means, ranks and standings of methods over the columns of a table.

A column maps each method that has a complete score there to that score. A mean over fewer splits is a
mean over other rows, so the caller leaves it out.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from benchkit.results.analysis import Difference
from benchkit.stats.ranks import compute_mean_ranks
from benchkit.stats.wilcoxon import count_units_needed

Standing = Literal["best", "not behind", "behind", "untested", "left out"]
Winners = Mapping[frozenset[str], str | None]  # the significant winner of each tested pair, if it has one


def average_known(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def average_complete(values: Iterable[float | None]) -> float | None:
    """Return the mean, or None if a value is missing: failing at the hardest must not lift a method."""
    values = list(values)
    return None if None in values else average_known(values)


def compute_merits(column: Mapping[str, float], higher_is_better: bool) -> dict[str, float]:
    """Orient the scores so that higher is better, and round them so that rounding errors are ties."""
    sign = 1 if higher_is_better else -1
    return {method: float(f"{sign * score:.12g}") for method, score in column.items()}


def find_leaders(merits: Mapping[str, float]) -> list[str]:
    """Return the methods that share the highest merit."""
    best = max(merits.values(), default=None)
    return [method for method, merit in merits.items() if merit == best]


def average_ranks(columns: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the mean rank, by merit, of the methods that are in every column, if they are two or more."""
    complete = {
        method: np.array([merits[method] for merits in columns])
        for method in columns[0]
        if all(method in merits for merits in columns)
    }
    return compute_mean_ranks(complete, True)[0] if len(complete) > 1 else {}


def judge_standing(method: str, merits: Mapping[str, float], winners: Winners) -> Standing:
    """Place a method against the best of a column, by the tests that were made there."""
    if method not in merits or len(merits) < 2:
        return "left out"
    leaders = find_leaders(merits)
    if method in leaders:
        return "best"
    pairs = [frozenset((method, leader)) for leader in leaders]
    outcomes = {winners[pair] for pair in pairs if pair in winners}
    if not outcomes:
        return "untested"
    return "behind" if outcomes & set(leaders) else "not behind"


def could_decide(test: Difference, family_size: int, level: float) -> bool:
    """Tell whether a test that found no winner had the power to find one.

    Otherwise a hopeless method would pass for level with the best. What max-T needs depends on the scores,
    and shows where even a win in every unit was not enough.
    """
    if test.ci_low is None or test.n in (test.wins, test.losses):
        return False
    return test.test != "wilcoxon" or test.n >= count_units_needed(family_size, level)
