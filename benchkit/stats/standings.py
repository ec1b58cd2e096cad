"""Means, ranks and standings of methods over the columns of a table.

A column maps each method that has a complete score there to that score. A mean over fewer splits is a
mean over other rows, so the caller leaves it out.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from benchkit.protocols import Shots
from benchkit.results.analysis import AgainstBest, Analysis
from benchkit.results.question import Question
from benchkit.results.run import Run
from benchkit.stats.paired import PairTest, compare_pairs
from benchkit.stats.ranks import compute_mean_ranks
from benchkit.stats.samples import MeasurementIndex, Samples, Scores
from benchkit.stats.wilcoxon import count_units_needed

Standing = Literal["best", "not behind", "behind", "untested", "left out"]


class Place(NamedTuple):
    """Which scores a column holds, as in `AgainstBest`."""

    dataset: str | None = None
    shots: Shots | None = None
    part: int | str | None = None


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


def list_blocks(run: Run) -> list[list[str]]:
    """Return the methods that compete with one another. Transductive ones have a best of their own."""
    blocks = ([row.label for row in run.methods if row.transductive == kind] for kind in (False, True))
    return [block for block in blocks if block]


def judge_standing(method: str, merits: Mapping[str, float], is_behind: bool | None) -> Standing:
    """Place a method in a column. `is_behind` is None if it has no test against the best."""
    if method not in merits or len(merits) < 2:
        return "left out"
    if method in find_leaders(merits):
        return "best"
    return "untested" if is_behind is None else "behind" if is_behind else "not behind"


def correct_for_best(p_values: Sequence[float]) -> list[float]:
    """Adjust the two-sided p-values of all other methods against the one that scored best.

    Any of the k methods could have come first, so the smallest p is multiplied by all k(k-1)/2 pairs. While r
    methods are left, a truly best one among them can lose by chance to any of k-1 others, which makes at most
    r(k-1) one-sided tests. Stepping down so, the chance to call any truly best method worse is at most alpha.
    """
    rivals, order = len(p_values), np.argsort(p_values, kind="stable")
    adjusted = np.empty(rivals)
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(rivals + 1, 1, -1) * rivals / 2)
    return list(np.minimum(adjusted, 1).tolist())


def compare_with_best(
    run: Run, question: Question, samples: Samples, analysis: Analysis
) -> list[AgainstBest]:
    """Test every complete score of the verdict's metric against the best of its column and block."""
    # The table must not show as level what the verdict calls worse.
    losses = {
        (Place(test.dataset, test.shots), test.metric, test.better, test.worse) for test in analysis.tests
    }
    for test in analysis.overall if len(run.datasets) == 1 else ():
        if pair := {"better": (test.a, test.b), "worse": (test.b, test.a)}.get(test.decision):
            losses.add((Place(), test.metric, *pair))
    found = []
    for place, sets in _list_columns(run, samples, analysis):
        for block in list_blocks(run):
            metric = sets[0][0].metric
            beaten = {loser for loser in block for rival in block if (place, metric, rival, loser) in losses}
            found += _test_column(run, question, place, sets, block, beaten)
    return found


def _list_columns(
    run: Run, samples: Samples, analysis: Analysis
) -> Iterator[tuple[Place, list[list[Scores]]]]:
    """Yield each column with the scores that it averages, by data set."""
    sets = [[samples[row.label, shots, row.tested[0]] for shots in row.shots] for row in run.datasets]
    cells = [cell for members in sets for cell in members]
    for cell in cells:
        where = (cell.dataset.label, cell.shots)
        yield Place(*where), [[cell]]
        for step in sorted(
            {stage.stage for stage in analysis.stages if (stage.dataset, stage.shots) == where}
        ):
            yield Place(*where, step), [[_select_stage(cell, step)]]
        if cell.dataset.adapts:
            yield from ((Place(*where, target), [[part]]) for target, part in _split_targets(run, cell))
    are_independent = not any(entry.copies or entry.datasets_left_out for entry in analysis.across)
    if len(cells) > 1 and len({cell.metric for cell in cells}) == 1 and are_independent:
        yield Place(), sets


def _select_stage(cell: Scores, step: int) -> Scores:
    stage, values = replace(cell, metric="accuracy", step=step), {}
    for method, whole in cell.values.items():
        grid = stage.get_grid("step", method)  # its first key is the accuracy on all classes so far
        known = ~np.isnan(whole) & (grid is not None and grid.n[:, 0] > 0)
        values[method] = np.where(known, np.nan if grid is None else grid.values[:, 0], np.nan)
    return replace(stage, values=values)


def _split_targets(run: Run, cell: Scores) -> Iterator[tuple[str, Scores]]:
    """Yield the scores on each target. Blocks of rows are kept only for their mean, so they get none."""
    rows, no_blocks = run.table, MeasurementIndex(run.measurements[:0])
    wanted = {"dataset": cell.dataset.label, "shots": cell.shots, "metric": cell.metric, "status": "ok"}
    for column, value in wanted.items():
        rows = rows[rows[column] == value]
    for target, members in rows[rows["target"] != ""].groupby("target", sort=False):
        wide = members.pivot(index="split", columns="method", values="value")
        wide = wide.reindex(index=pd.Index(cell.splits), columns=run.labels)
        values = {method: wide[method].to_numpy(float) for method in run.labels}
        yield str(target), replace(cell, values=values, index=no_blocks)


def _test_column(
    run: Run,
    question: Question,
    place: Place,
    sets: Sequence[Sequence[Scores]],
    block: Sequence[str],
    beaten: set[str],
) -> list[AgainstBest]:
    cells = [cell for members in sets for cell in members]
    higher = isinstance(place.part, int) or run.metrics[cells[0].metric].higher_is_better
    means = {
        method: math.fsum(cell.compute_mean(cell.values[method]) or 0 for cell in cells)
        for method in block
        if all(len(units := cell.by_unit.values[method]) and not np.isnan(units).any() for cell in cells)
    }
    if len(means) < 2:
        return []
    best = find_leaders(compute_merits(means, higher))[0]
    pairs = [(best, method) for method in means if method != best]
    by_pair = list(
        zip(*(compare_pairs(run, question, members, pairs, higher) for members in sets), strict=True)
    )
    raw = [_pool_tests(tests, [len(members) for members in sets]) for tests in by_pair]
    needed = count_units_needed(math.comb(len(means), 2), question.level)
    found = []
    adjusted = correct_for_best([1 if p is None else p for p in raw])
    for (test, *_), p, p_adjusted in zip(by_pair, raw, adjusted, strict=True):
        is_behind = p_adjusted < question.level or test.found.b in beaten
        # Where Wilcoxon's test could not have decided, a hopeless method must not pass for level.
        has_power = test.estimate or (test.found.n >= needed and test.found.wins < test.found.n)
        if p is not None and (is_behind or has_power):
            found.append(AgainstBest(*place, test.found.b, best, p_adjusted, is_behind))
    return found


def _pool_tests(tests: Sequence[PairTest], weights: Sequence[int]) -> float | None:
    """Return the p-value of a lead in the weighted mean over independent data sets, if it has a test."""
    if len(tests) == 1:
        test = tests[0]
        return test.p if test.p is None or test.favoured == test.found.a else 1.0
    estimates = [test.estimate for test in tests if test.estimate]
    if len(estimates) < len(tests):
        return None
    lead = np.dot(weights, [estimate.mean for estimate in estimates])
    error = np.linalg.norm(np.multiply(weights, [estimate.standard_error for estimate in estimates]))
    return float(2 * stdtr(min(estimate.df for estimate in estimates), -abs(lead) / error))
