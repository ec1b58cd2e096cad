"""Over several data sets, where the unit is the data set."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from benchkit.results.analysis import Across, Contrast, Friedman
from benchkit.results.run import Run
from benchkit.stats.paired import compare_pairs, correct_by_holm, list_pairs
from benchkit.stats.units import Sample, Samples
from benchkit.stats.wilcoxon import count_units_needed, double_ranks, get_tolerance


def compute_friedman(ranks: NDArray) -> Friedman:
    """The statistic, corrected for ties, and its chi-squared p. `ranks` is (data sets, methods)."""
    methods = ranks.shape[1]
    centred = ranks - (methods + 1) / 2
    if not centred.any():
        return Friedman(0.0, 1.0)
    statistic = (methods - 1) * (centred.sum(axis=0) ** 2).sum() / (centred**2).sum()
    return Friedman(float(statistic), float(chdtrc(methods - 1, statistic)))


def find_groups(order: Sequence[str], tests: Sequence[Contrast]) -> list[list[str]]:
    """The largest sets of methods in which no pair differs significantly."""
    found = [frozenset(order)]
    for test in tests:
        if test.better is not None:
            pair = {test.a, test.b}
            split = {
                part
                for group in found
                for part in ([group - {one} for one in pair] if pair <= group else [group])
            }
            found = [group for group in split if not any(group < other for other in split)]
    places = sorted(sorted(map(order.index, group)) for group in found if len(group) > 1)
    return [[order[place] for place in group] for group in places]


def compute_mean_ranks(
    means: Mapping[str, NDArray], higher_is_better: bool
) -> tuple[dict[str, float], Friedman]:
    """The best first."""
    table = np.column_stack(list(means.values()))
    ranks = np.array(
        [double_ranks(-row if higher_is_better else row, get_tolerance(row)) / 2 for row in table]
    )
    ordered = sorted(zip(ranks.mean(axis=0).tolist(), means, strict=True))
    return {method: rank for rank, method in ordered}, compute_friedman(ranks)


def rank_methods(run: Run, splits: Samples, alpha: float, level: float) -> list[Across]:
    common = [name for name in run.datasets[0].tested if all(name in one.tested for one in run.datasets)]
    if len(run.datasets) < 2 or not common:
        return []
    metric, higher, found = common[0], run.metrics[common[0]].higher_is_better, []
    whole = {
        (label, method, shots): values.mean()
        for (label, shots, name), sample in splits.items()
        for method, values in sample.values.items()
        if name == metric and len(values) and not np.isnan(values).any()
    }
    for shots in run.shots:
        labels = [dataset.label for dataset in run.datasets if shots in dataset.shots]
        ranked = [method for method in run.labels if all((label, method, shots) in whole for label in labels)]
        if len(labels) > 1 and len(ranked) > 1:
            means = {method: np.array([whole[label, method, shots] for label in labels]) for method in ranked}
            ranks, friedman = compute_mean_ranks(means, higher)
            # All pairs, whatever the reference, so that no conclusion depends on the methods' order.
            sample = Sample(np.arange(len(labels)), means)
            tests = correct_by_holm(
                compare_pairs(sample, list_pairs(list(ranks), "all"), alpha, higher), level
            )
            left_out = [method for method in run.labels if method not in ranked]
            needed, groups = count_units_needed(len(tests), level), find_groups(list(ranks), tests)
            found.append(Across(shots, metric, labels, left_out, needed, ranks, friedman, tests, groups))
    return found
