"""The tests of one metric, corrected together, and the decisions that follow."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchkit.protocols import Shots
from benchkit.results.analysis import Decision, Headline, ShotsTest
from benchkit.results.question import Question, get_margin
from benchkit.results.run import Run
from benchkit.stats import paired
from benchkit.stats.equivalence import compute_equivalence_p, estimate_units
from benchkit.stats.max_t import adjust_max_t
from benchkit.stats.paired import Paired
from benchkit.stats.units import Samples, average_shots
from benchkit.stats.wilcoxon import correct_holm


def judge_metric(
    run: Run, question: Question, metric: str, samples: Samples
) -> tuple[list[ShotsTest], list[Headline]]:
    pairs, higher = paired.list_pairs(run.labels, question.pairs), run.metrics[metric].higher_is_better
    by_shots: dict[tuple[str, Shots], list[Paired]] = {}
    headlines: dict[str, list[Paired]] = {}
    overlaps, imported = {}, {dataset.label for dataset in run.datasets if not dataset.rows}
    for dataset in (dataset for dataset in run.datasets if metric in dataset.tested):
        own = [samples[dataset.label, shots, metric] for shots in dataset.shots]
        for shots, sample, share in zip(dataset.shots, own, dataset.test_shares, strict=True):
            by_shots[dataset.label, shots] = paired.compare_pairs(sample, pairs, question.alpha, higher)
            # Fresh draws and parts of one test set share no rows.
            overlaps[dataset.label, shots] = 0 if dataset.generated or dataset.unit != "split" else share
        if question.family == "overall" and len(own) == 1:
            headlines[dataset.label] = by_shots[dataset.label, dataset.shots[0]]
        elif question.family == "overall":
            headlines[dataset.label] = paired.compare_pairs(average_shots(own), pairs, question.alpha, higher)

    holm = {
        test: p
        for column in by_shots.values()
        for test, p in zip(column, correct_holm([test.found.p for test in column]), strict=True)
    }
    adjusted = holm
    if question.family == "overall":
        adjusted = _adjust_together(
            [*holm, *(test for tests in headlines.values() for test in tests)], question.level
        )
    tests = []
    for (label, shots), column in by_shots.items():
        for test in column:
            low, high = paired.compute_interval(test.differences, question.alpha, overlaps[label, shots])
            if label in imported:  # how many rows their splits share is not known
                low = high = None
            tests.append(
                ShotsTest(
                    **vars(test.found),
                    p_holm=holm[test],
                    better=test.name_winner(adjusted[test], question.level),
                    dataset=label,
                    shots=shots,
                    metric=metric,
                    corrected_low=low,
                    corrected_high=high,
                    p_adjusted=adjusted[test],
                )
            )
    return tests, _decide(headlines, adjusted, metric, get_margin(question, run, metric), question.level)


def _adjust_together(tests: Sequence[Paired], level: float) -> dict[Paired, float | None]:
    tested = [test for test in dict.fromkeys(tests) if test.found.p is not None]
    ids = np.unique(np.concatenate([np.empty(0), *(test.ids for test in tested)]))
    signed_ranks = np.zeros((len(tested), len(ids)))
    for row, test in zip(signed_ranks, tested, strict=True):
        row[np.searchsorted(ids, test.ids)] = test.signed_ranks
    adjusted = adjust_max_t(signed_ranks, np.array([test.found.p for test in tested]), level)
    return dict.fromkeys(tests) | dict(zip(tested, adjusted.tolist(), strict=True))


def _decide(
    headlines: Mapping[str, Sequence[Paired]],
    adjusted: Mapping[Paired, float | None],
    metric: str,
    margin: float | None,
    level: float,
) -> list[Headline]:
    entries = [(label, test) for label, tests in headlines.items() for test in tests]
    equivalence = correct_holm(
        [
            compute_equivalence_p(test.differences, margin) if margin and test.found.n else None
            for _, test in entries
        ]
    )
    found = []
    for (label, test), p_equivalence in zip(entries, equivalence, strict=True):
        decision: Decision = (
            "equivalent" if p_equivalence is not None and p_equivalence < level else "undecided"
        )
        if winner := test.name_winner(adjusted[test], level):
            decision = "better" if winner == test.found.a else "worse"
        needed = estimate_units(test.differences, margin, level, len(adjusted), len(entries))
        found.append(
            Headline(
                **vars(test.found),
                dataset=label,
                metric=metric,
                p_adjusted=adjusted[test],
                decision=decision,
                margin=margin,
                p_equivalence=p_equivalence,
                splits_needed=needed if decision == "undecided" else None,
            )
        )
    return found
