"""Paired tests of one metric, corrected as one family, and the decisions that follow."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from benchkit.protocols import Shots
from benchkit.results.analysis import Decision, Difference, Headline, ShotsTest
from benchkit.results.question import Question, get_margin
from benchkit.results.run import Run
from benchkit.stats import crossed, wilcoxon
from benchkit.stats.samples import Sample, Samples, Scores, average_shots, infer
from benchkit.stats.wilcoxon import correct_holm

Interval = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class PairTest:
    """A test before its correction. The arrays are over Wilcoxon's units that both methods have."""

    found: Difference
    ids: NDArray
    differences: NDArray
    signed_ranks: NDArray
    favoured: str | None
    estimate: crossed.Estimate | None = None  # if there is one, it decides
    dataset: str = ""
    shots: Sequence[Shots] = ()

    @property
    def p(self) -> float | None:
        """The p-value that decides."""
        return self.estimate.p if self.estimate else self.found.p

    def name_winner(self, p: float | None, level: float) -> str | None:
        """Return the method that is significantly better at this adjusted p-value, if any."""
        return self.favoured if p is not None and p < level else None


def list_pairs(methods: Sequence[str], which: str) -> list[tuple[str, str]]:
    """Return all pairs of methods, or those of the first with each other one."""
    pairs = list(itertools.combinations(methods, 2))
    return pairs if which == "all" else pairs[: len(methods) - 1]


def compute_interval(
    values: NDArray, alpha: float, overlap: float = 0.0, centre: float | None = None
) -> Interval:
    """Return Student's interval. `overlap`, the test rows per training row, makes it Nadeau and Bengio's."""
    if len(values) < 2:
        return None, None
    half = stdtrit(len(values) - 1, 1 - alpha / 2) * values.std(ddof=1) * math.sqrt(1 / len(values) + overlap)
    centre = values.mean() if centre is None else centre
    return float(centre - half), float(centre + half)


def compare_units(sample: Sample, a: str, b: str, alpha: float, higher_is_better: bool) -> PairTest:
    """Test a pair by Wilcoxon's test over the units that both have."""
    both = ~np.isnan(sample.values[a] - sample.values[b])
    first, second = sample.values[a][both], sample.values[b][both]
    ranks = wilcoxon.signed_rank_test(first, second)
    differences = np.where(ranks.signed, first - second, 0.0)  # rounding errors are ties
    wins, losses = (ranks.above, ranks.below) if higher_is_better else (ranks.below, ranks.above)
    found = Difference(
        *(a, b, float(differences.mean()) if len(first) else None, *compute_interval(differences, alpha)),
        *(wins, ranks.ties, losses, len(first), len(both) - len(first)),
        p=ranks.p if len(first) else None,
    )
    favoured = a if (ranks.lean > 0) == higher_is_better else b
    return PairTest(found, sample.ids[both], differences, ranks.signed, favoured)


def compare_pairs(
    run: Run, question: Question, cells: Sequence[Scores], pairs: Sequence[tuple[str, str]], higher: bool
) -> list[PairTest]:
    """Test pairs on the mean over some numbers of shots. `higher` says that higher scores are better."""
    sample, shots = average_shots(cells)
    tests = []
    for a, b in pairs:
        test = compare_units(sample, a, b, question.alpha, higher)
        rule, scope, estimate = infer(run, question, cells, (a, b))
        found = replace(test.found, test=rule, scope=scope)
        test = replace(test, found=found, dataset=cells[0].dataset.label, shots=shots)
        if estimate:
            low, high = estimate.compute_interval(question.alpha)
            found = replace(found, difference=estimate.mean, ci_low=low, ci_high=high, p_crossed=estimate.p)
            favoured = a if (estimate.mean > 0) == higher else b
            test = replace(
                test, found=found, favoured=favoured, estimate=estimate, shots=[c.shots for c in cells]
            )
        elif question.test == "crossed" and found.n:
            # Uneven subjects, or a few outliers, can set the ranks against the scores that are shown.
            shown = [cell for cell in cells if cell.shots in shots]
            gap = sum(cell.compute_mean(cell.subtract(a, b)) or 0 for cell in shown)
            test = (
                test if test.favoured == (a if (gap > 0) == higher else b) else replace(test, favoured=None)
            )
        tests.append(test)
    return tests


def decide_metric(
    run: Run, question: Question, metric: str, samples: Samples
) -> tuple[list[ShotsTest], list[Headline]]:
    """Return a metric's tests at each number of shots, and its headline tests over all of them."""
    columns: list[tuple[Scores, list[PairTest]]] = []
    headlines: list[PairTest] = []
    pairs, higher = list_pairs(run.labels, question.pairs), run.metrics[metric].higher_is_better
    for dataset in (dataset for dataset in run.datasets if metric in dataset.tested):
        cells = [samples[dataset.label, shots, metric] for shots in dataset.shots]
        columns += [(cell, compare_pairs(run, question, [cell], pairs, higher)) for cell in cells]
        if question.family == "overall":
            headlines += (
                columns[-1][1] if len(cells) == 1 else compare_pairs(run, question, cells, pairs, higher)
            )

    adjusted: dict[PairTest, float | None] = {}
    if question.family == "shots":
        for _, column in columns:
            adjusted |= zip(column, correct_holm([test.p for test in column]), strict=True)
    else:
        adjusted = _correct_together(
            [*(test for _, column in columns for test in column), *headlines], question.level
        )
        if question.test == "crossed":  # the headlines are the verdict, so they are a family of their own
            adjusted |= _correct_together(headlines, question.level)

    by_shots = []
    for cell, column in columns:
        dataset = cell.dataset
        # Fresh draws and parts of one test set share no rows, and imported scores do not say how many.
        is_resampled = not dataset.generated and dataset.unit == "split"
        overlap = dataset.test_shares[dataset.shots.index(cell.shots)] if is_resampled else 0
        for test, p_holm in zip(column, correct_holm([test.found.p for test in column]), strict=True):
            low, high = (
                compute_interval(test.differences, question.alpha, overlap) if dataset.rows else (None, None)
            )
            by_shots.append(
                ShotsTest(
                    **vars(test.found),
                    p_holm=p_holm,
                    better=test.name_winner(adjusted[test], question.level),
                    dataset=dataset.label,
                    shots=cell.shots,
                    metric=metric,
                    corrected_low=low,
                    corrected_high=high,
                    p_adjusted=adjusted[test],
                )
            )
    # Splits add no units to Wilcoxon's test where they repeat one another's rows.
    growing = {cell.dataset.label for cell, _ in columns if cell.has_distinct_splits}
    return by_shots, _decide(
        headlines, adjusted, metric, get_margin(question, run, metric), question, growing
    )


def _correct_together(tests: Sequence[PairTest], level: float) -> dict[PairTest, float | None]:
    """Adjust by max-T. Where a family mixes both kinds of test, each kind gets its share of the level."""
    tested = [test for test in dict.fromkeys(tests) if test.p is not None]
    adjusted: dict[PairTest, float | None] = dict.fromkeys(tests)
    for correct, members in (
        (_correct_estimates, [test for test in tested if test.estimate]),
        (_correct_ranks, [test for test in tested if not test.estimate]),
    ):
        if members:
            p_values = (
                correct(members, np.array([test.p for test in members]), level) * len(tested) / len(members)
            )
            adjusted |= zip(members, np.minimum(p_values, 1).tolist(), strict=True)
    return adjusted


def _correct_estimates(tests: Sequence[PairTest], raw: NDArray, level: float) -> NDArray:
    by_dataset: dict[str, dict[int, NDArray]] = defaultdict(dict)
    for place, test in enumerate(tests):
        assert test.estimate
        by_dataset[test.dataset][place] = test.estimate.influence
    groups = []
    for influences in by_dataset.values():
        matrix = np.zeros((len(influences), max(map(len, influences.values()))))
        for row, influence in zip(matrix, influences.values(), strict=True):
            row[: len(influence)] = influence  # the fallback has splits, and no blocks
        groups.append((list(influences), matrix))
    return crossed.correct_max_t(raw, groups, level)


def _correct_ranks(tests: Sequence[PairTest], raw: NDArray, level: float) -> NDArray:
    ids = np.unique(np.concatenate([test.ids for test in tests]))
    signed_ranks = np.zeros((len(tests), len(ids)))
    for row, test in zip(signed_ranks, tests, strict=True):
        row[np.searchsorted(ids, test.ids)] = test.signed_ranks
    return wilcoxon.correct_by_sign_flips(signed_ranks, raw, level)


def _decide(
    tests: Sequence[PairTest],
    adjusted: Mapping[PairTest, float | None],
    metric: str,
    margin: float | None,
    question: Question,
    growing: set[str],
) -> list[Headline]:
    def test_equivalence(test: PairTest) -> float | None:
        if not margin or test.p is None:
            return None
        if test.estimate:
            return test.estimate.compute_equivalence_p(margin)
        return wilcoxon.compute_equivalence_p(test.differences, margin)

    headlines = []
    for test, p_equivalence in zip(tests, correct_holm(list(map(test_equivalence, tests))), strict=True):
        decision: Decision = "undecided"
        if winner := test.name_winner(adjusted[test], question.level):
            decision = "better" if winner == test.found.a else "worse"
        elif p_equivalence is not None and p_equivalence < question.level:
            decision = "equivalent"
        headline = Headline(
            **vars(test.found),
            dataset=test.dataset,
            metric=metric,
            p_adjusted=adjusted[test],
            decision=decision,
            margin=margin,
            p_equivalence=p_equivalence,
            shots=test.shots,
        )
        if decision == "undecided":
            splits_help = not test.estimate.has_enough_splits if test.estimate else test.dataset in growing
            best = test.estimate.compute_best_half_width(question.alpha) if test.estimate else None
            headline = replace(headline, limit="splits" if splits_help else "data", best_half_width=best)
        headlines.append(headline)
    return headlines
