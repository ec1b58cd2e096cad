"""Ranks and tests over several data sets, where the unit is the data set."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from benchkit.results.analysis import Across, Contrast, Friedman
from benchkit.results.question import Question
from benchkit.results.run import DatasetRecord, Run
from benchkit.stats.paired import compare_units, list_pairs
from benchkit.stats.samples import Sample, Samples
from benchkit.stats.wilcoxon import correct_holm, count_units_needed, double_ranks, get_tolerance

_LEAST_OVERLAP = 0.25  # of the smaller set's rows, for two data sets to count as one


def compute_friedman(ranks: NDArray) -> Friedman:
    """Return Friedman's test, corrected for ties, of ranks of shape (data sets, methods)."""
    methods = ranks.shape[1]
    centred = ranks - (methods + 1) / 2
    if not centred.any():
        return Friedman(0.0, 1.0)
    statistic = (methods - 1) * (centred.sum(axis=0) ** 2).sum() / (centred**2).sum()
    return Friedman(float(statistic), float(chdtrc(methods - 1, statistic)))


def find_groups(order: Sequence[str], tests: Sequence[Contrast]) -> list[list[str]]:
    """Return the largest sets of methods in which no pair differs significantly."""
    found = [frozenset(order)]
    for test in tests:
        if test.better is not None:
            pair = {test.a, test.b}
            split = {
                part
                for group in found
                for part in ([group - {method} for method in pair] if pair <= group else [group])
            }
            found = [group for group in split if not any(group < other for other in split)]
    places = sorted(sorted(map(order.index, group)) for group in found if len(group) > 1)
    return [[order[place] for place in group] for group in places]


def compute_mean_ranks(
    means: Mapping[str, NDArray], higher_is_better: bool
) -> tuple[dict[str, float], Friedman]:
    """Return the mean ranks, the best first, and Friedman's test of them."""
    table = np.column_stack(list(means.values()))
    ranks = np.array(
        [double_ranks(-row if higher_is_better else row, get_tolerance(row)) / 2 for row in table]
    )
    ordered = sorted(zip(ranks.mean(axis=0).tolist(), means, strict=True))
    return {method: rank for rank, method in ordered}, compute_friedman(ranks)


def rank_methods(run: Run, question: Question, samples: Samples) -> list[Across]:
    """Rank and test the methods over the data sets, at each number of shots that several share."""
    common = [name for name in run.datasets[0].tested if all(name in other.tested for other in run.datasets)]
    if len(run.datasets) < 2 or not common:
        return []
    metric, higher, found = common[0], run.metrics[common[0]].higher_is_better, []
    originals = {} if question.rank_every_set else _find_originals(run.datasets)
    for shots in run.shots:
        labels = [dataset.label for dataset in run.datasets if shots in dataset.shots]
        splits = [samples[label, shots, metric].by_split for label in labels]
        # A method with a failed split has no mean here, since the rest might flatter it.
        table = np.array(
            [
                [np.mean(sample.values[name]) if len(sample.ids) else np.nan for name in run.labels]
                for sample in splits
            ]
        )
        is_ranked = _choose_methods(np.isnan(table), question.rank_every_set)
        is_whole = ~np.isnan(table[:, is_ranked]).any(axis=1)
        ranked, kept = (
            list(itertools.compress(run.labels, is_ranked)),
            list(itertools.compress(labels, is_whole)),
        )
        if len(kept) < 2 or len(ranked) < 2:
            continue
        units: dict[str, list[str]] = {}
        for label in kept:
            units.setdefault(originals.get(label, label), []).append(label)
        rows = np.array([table[np.isin(labels, unit)][:, is_ranked].mean(axis=0) for unit in units.values()])
        sample = Sample(np.arange(len(units)), dict(zip(ranked, rows.T, strict=True)))
        ranks, friedman = compute_mean_ranks(sample.values, higher)
        # All pairs, whatever the reference, so that no conclusion depends on the methods' order.
        pairs = [
            compare_units(sample, *pair, question.alpha, higher) for pair in list_pairs(list(ranks), "all")
        ]
        tests = [
            Contrast(**vars(test.found), p_holm=p, better=test.name_winner(p, question.level))
            for test, p in zip(pairs, correct_holm([test.p for test in pairs]), strict=True)
        ]
        found.append(
            Across(
                *(shots, metric, kept, [method for method in run.labels if method not in ranked]),
                *(count_units_needed(len(tests), question.level), ranks, friedman, tests),
                groups=find_groups(list(ranks), tests),
                copies=[unit for unit in units.values() if len(unit) > 1],
                datasets_left_out=[label for label in labels if label not in kept],
            )
        )
    return found


def _choose_methods(gaps: NDArray, keep_every_set: bool) -> NDArray:
    """Return which methods to rank. A gap drops its data set, as long as at least half of them stay."""
    if keep_every_set:
        return gaps.sum(axis=0) == 0
    gaps, is_ranked = gaps[~gaps.all(axis=1)], np.ones(gaps.shape[1], bool)
    while is_ranked.any() and np.count_nonzero(~gaps[:, is_ranked].any(axis=1)) < max(len(gaps) / 2, 2):
        counts = np.where(is_ranked, gaps.sum(axis=0), -1)
        is_ranked &= counts < counts.max()
    return is_ranked


def _find_originals(datasets: Sequence[DatasetRecord]) -> dict[str, str]:
    """Return, by label, one label for all the data sets that are linked by shared rows."""
    originals = {dataset.label: dataset.label for dataset in datasets}
    hashes = {dataset.label: set(dataset.minhash.split()) for dataset in datasets}
    for first, second in itertools.combinations(datasets, 2):
        # The entries of a sweep may have other features, but they are the same items.
        is_variant = first.label.partition("[")[0] == second.label.partition("[")[0] and (
            first.generated or first.rows == second.rows
        )
        is_copy = first.rows and first.sha256[0] == second.sha256[0]
        if (
            is_variant
            or is_copy
            or _estimate_overlap(hashes[first.label], hashes[second.label]) >= _LEAST_OVERLAP
        ):
            old, new = originals[second.label], originals[first.label]
            originals = {label: new if original == old else original for label, original in originals.items()}
    return originals


def _estimate_overlap(first: set[str], second: set[str]) -> float:
    """Return the share of the smaller set's rows that the other has, judged on the hashes that both cover."""
    limit = min(max(first, default=""), max(second, default=""))
    covered = min(sum(digest <= limit for digest in hashes) for hashes in (first, second))
    return len(first & second) / covered if covered else 0.0
