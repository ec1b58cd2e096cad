"""The analysis of a run under a question."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchkit.results.analysis import Analysis, Headline, ShotsTest, Units
from benchkit.results.question import Question, arrange_run
from benchkit.results.run import DatasetRecord, Run
from benchkit.stats import breakdowns, diagnostics
from benchkit.stats.paired import decide_metric
from benchkit.stats.ranks import rank_methods
from benchkit.stats.samples import Samples, collect_samples
from benchkit.stats.standings import compare_with_best

_EARLY_SHARE = 1 / 20  # of alpha, for each look but the last


def analyse(run: Run, question: Question) -> Analysis:
    """Return all that follows from a run and a question. Nothing else is read, and neither is changed."""
    run = arrange_run(run, question)
    samples = collect_samples(run)
    tests: list[ShotsTest] = []
    overall: list[Headline] = []
    for metric in run.tested:
        by_shots, headlines = decide_metric(run, question, metric, samples)
        tests += by_shots
        overall += headlines
    labels = [dataset.label for dataset in run.datasets]
    order = [(dataset.label, metric) for dataset in run.datasets for metric in dataset.metrics]
    doubt = diagnostics.check_sanity(run)
    scores = [
        breakdowns.estimate_score(run, question, samples[dataset.label, shots, metric], method)
        for dataset in run.datasets
        for metric in dataset.metrics
        for shots in dataset.shots
        for method in run.labels
    ]
    analysis = Analysis(
        units=[_count_units(dataset, samples) for dataset in run.datasets],
        scores=scores,
        overall=sorted(overall, key=lambda test: labels.index(test.dataset)),
        tests=sorted(tests, key=lambda test: order.index((test.dataset, test.metric))),
        across=rank_methods(run, question, samples),
        chosen=diagnostics.count_choices(run),
        hardest=diagnostics.find_hardest(run),
        failures=diagnostics.count_failures(run),
        warnings=list(dict.fromkeys(filter(None, [doubt, *diagnostics.list_warnings(run)]))),
        doubt=doubt,
        stages=breakdowns.list_stages(run, question, samples),
        targets=breakdowns.list_target_scores(run),
        episodes=breakdowns.list_episode_scores(run, question, samples),
        reversals=diagnostics.find_reversals(run, question, samples, overall),
        majorities=diagnostics.find_majorities(run, scores),
    )
    return replace(analysis, against_best=compare_with_best(run, question, samples, analysis))


def _count_units(dataset: DatasetRecord, samples: Samples) -> Units:
    cells = [samples[dataset.label, shots, dataset.metrics[0]] for shots in dataset.shots]
    ran = [int(np.count_nonzero(cell.copies >= 0)) for cell in cells]
    return Units(dataset.label, dataset.unit, [len(cell.by_unit.ids) for cell in cells], ran)


def take_look(
    run: Run, question: Question, looks: Sequence[int], splits: int
) -> tuple[Question, list[Headline], bool]:
    """Make an interim analysis, and return its question, the verdict's tests and whether to stop.

    Under the crossed test, most of alpha is kept for the look after which splits can add no more.
    """
    is_crossed = question.test == "crossed"
    question = replace(question, looks=looks, alpha_share=_EARLY_SHARE if is_crossed else None)
    headlines = _list_verdict_tests(run, question)
    undecided = [test for test in headlines if test.decision == "undecided" and test.n]
    if splits < looks[-1] and any(test.limit == "splits" for test in undecided):
        return question, headlines, False
    # Whether a pair has enough splits depends on no mean, so the last look may be chosen by it.
    if is_crossed and undecided:
        question = replace(question, alpha_share=1 - (len(looks) - 1) * _EARLY_SHARE)
        headlines = _list_verdict_tests(run, question)
    return question, headlines, True


def _list_verdict_tests(run: Run, question: Question) -> list[Headline]:
    samples, first = collect_samples(run), {dataset.label: dataset.tested[0] for dataset in run.datasets}
    tests = [
        test for metric in set(first.values()) for test in decide_metric(run, question, metric, samples)[1]
    ]
    return [test for test in tests if test.metric == first[test.dataset]]
