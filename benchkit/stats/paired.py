"""Intervals and paired tests over units: splits within a data set, or data sets."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from benchkit.results.analysis import Contrast, Difference
from benchkit.stats.units import Sample
from benchkit.stats.wilcoxon import correct_holm, signed_rank_test

Interval = tuple[float | None, float | None]


def compute_interval(
    values: NDArray, alpha: float, overlap: float = 0.0, centre: float | None = None
) -> Interval:
    """Student's interval. `overlap`, the test rows per training row, makes it Nadeau and Bengio's."""
    if len(values) < 2:
        return None, None
    half = stdtrit(len(values) - 1, 1 - alpha / 2) * values.std(ddof=1) * math.sqrt(1 / len(values) + overlap)
    centre = values.mean() if centre is None else centre
    return float(centre - half), float(centre + half)


def compute_mean(values: NDArray) -> float | None:
    return float(values.mean()) if len(values) else None


def list_pairs(methods: Sequence[str], which: str) -> list[tuple[str, str]]:
    pairs = list(itertools.combinations(methods, 2))
    return pairs if which == "all" else pairs[: len(methods) - 1]


@dataclass(frozen=True, eq=False)
class Paired:
    """A test before its correction. The arrays are over the units that both methods have."""

    found: Difference
    ids: NDArray
    differences: NDArray
    signed_ranks: NDArray
    favoured: str  # by the ranks

    def name_winner(self, p: float | None, level: float) -> str | None:
        return self.favoured if p is not None and p < level else None


def compare_pairs(
    sample: Sample, pairs: Sequence[tuple[str, str]], alpha: float, higher_is_better: bool
) -> list[Paired]:
    tests = []
    for a, b in pairs:
        both = ~np.isnan(sample.values[a] - sample.values[b])
        first, second = sample.values[a][both], sample.values[b][both]
        ranks = signed_rank_test(first, second)
        differences = np.where(ranks.signed, first - second, 0.0)  # rounding errors are ties
        wins, losses = (ranks.above, ranks.below) if higher_is_better else (ranks.below, ranks.above)
        found = Difference(
            *(a, b, compute_mean(differences), *compute_interval(differences, alpha)),
            *(wins, ranks.ties, losses, len(first), len(both) - len(first)),
            p=ranks.p if len(first) else None,
        )
        favoured = a if (ranks.lean > 0) == higher_is_better else b
        tests.append(Paired(found, sample.ids[both], differences, ranks.signed, favoured))
    return tests


def correct_by_holm(tests: Sequence[Paired], level: float) -> list[Contrast]:
    return [
        Contrast(**vars(test.found), p_holm=p, better=test.name_winner(p, level))
        for test, p in zip(tests, correct_holm([test.found.p for test in tests]), strict=True)
    ]
