"""Over several data sets, where the unit is the data set."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from benchkit.stats.paired import Units, family, pairs_of
from benchkit.stats.wilcoxon import doubled_ranks, tolerance


def friedman(ranks: NDArray[Any]) -> tuple[float, float]:
    """The statistic, corrected for ties, and its chi-squared p. `ranks` is (data sets, methods)."""
    methods = ranks.shape[1]
    centred = ranks - (methods + 1) / 2
    if not centred.any():
        return 0.0, 1.0
    statistic = (methods - 1) * (centred.sum(axis=0) ** 2).sum() / (centred**2).sum()
    return float(statistic), float(chdtrc(methods - 1, statistic))


def groups(order: Sequence[str], tests: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """The largest sets of methods in which no pair differs significantly."""
    found = [frozenset(order)]
    for test in tests:
        if test["better"] is not None:
            pair = {test["a"], test["b"]}
            split = {
                part
                for group in found
                for part in ([group - {one} for one in pair] if pair <= group else [group])
            }
            found = [group for group in split if not any(group < other for other in split)]
    places = sorted(sorted(map(order.index, group)) for group in found if len(group) > 1)
    return [[order[place] for place in group] for group in places]


def across(means: Units, alpha: float, higher_is_better: bool) -> dict[str, Any]:
    """All pairs are tested, whatever the reference, so that no conclusion depends on the methods' order."""
    methods, table = list(means), np.column_stack(list(means.values()))
    ranks = np.array([doubled_ranks(-row if higher_is_better else row, tolerance(row)) / 2 for row in table])
    mean_ranks = dict(
        sorted(zip(methods, ranks.mean(axis=0).tolist(), strict=True), key=lambda item: item[::-1])
    )
    tests = family(means, pairs_of(list(mean_ranks), "all"), alpha, higher_is_better)
    statistic, p = friedman(ranks)
    return {
        "mean_ranks": mean_ranks,
        "friedman": {"statistic": statistic, "p": p},
        "tests": [
            {key: value for key, value in test.items() if not key.startswith("corrected")} for test in tests
        ],
        "groups": groups(list(mean_ranks), tests),
    }
