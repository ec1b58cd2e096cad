"""From a run and a question to their analysis."""

from collections.abc import Iterator

import numpy as np

from benchkit.results.analysis import Analysis, Headline, Score, ShotsTest, Units
from benchkit.results.question import Question, arrange_run
from benchkit.results.run import DatasetRecord, Run
from benchkit.stats import breakdowns, doubts, paired, tallies
from benchkit.stats.family import judge_metric
from benchkit.stats.ranks import rank_methods
from benchkit.stats.units import Samples, average_splits, collect_parts


def analyse(run: Run, question: Question) -> Analysis:
    """A pure function: it reads nothing else, and changes neither."""
    run = arrange_run(run, question)
    splits = average_splits(run)
    samples = dict(splits)
    for dataset in run.datasets:
        if dataset.unit != "split":
            samples |= collect_parts(run, dataset)
    scores = [score for one in run.datasets for score in _list_scores(one, splits, samples, question.alpha)]
    tests: list[ShotsTest] = []
    overall: list[Headline] = []
    for metric in run.tested:
        by_shots, headlines = judge_metric(run, question, metric, samples)
        tests += by_shots
        overall += headlines
    place = {dataset.label: index for index, dataset in enumerate(run.datasets)}
    cells = [(dataset.label, metric) for dataset in run.datasets for metric in dataset.metrics]
    doubt = doubts.describe_doubts(run)
    return Analysis(
        units=[_count_units(run, dataset, samples) for dataset in run.datasets],
        scores=scores,
        overall=sorted(overall, key=lambda test: place[test.dataset]),
        tests=sorted(tests, key=lambda test: cells.index((test.dataset, test.metric))),
        across=rank_methods(run, splits, question.alpha, question.level),
        chosen=tallies.count_choices(run),
        hardest=tallies.find_hardest(run),
        failures=tallies.count_failures(run),
        warnings=list(dict.fromkeys(filter(None, [doubt, *tallies.list_warnings(run)]))),
        doubt=doubt,
        stages=breakdowns.list_stages(run, splits, question.alpha),
        targets=breakdowns.list_target_scores(run),
        episodes=breakdowns.list_episode_scores(run, splits, question.alpha),
    )


def _list_scores(dataset: DatasetRecord, splits: Samples, samples: Samples, alpha: float) -> Iterator[Score]:
    for metric in dataset.metrics:
        for shots in dataset.shots:
            cell = (dataset.label, shots, metric)
            for method, values in samples[cell].values.items():
                units, whole = (part[~np.isnan(part)] for part in (values, splits[cell].values[method]))
                # With one training set the score is over all test rows, and their parts give only its spread.
                mean = paired.compute_mean(whole)
                yield Score(
                    *cell, method, mean, *paired.compute_interval(units, alpha, centre=mean), len(units)
                )


def _count_units(run: Run, dataset: DatasetRecord, samples: Samples) -> Units:
    counts = [len(samples[dataset.label, shots, dataset.metrics[0]].ids) for shots in dataset.shots]
    own = run.table[["shots", "split"]].to_numpy()[run.table["dataset"].to_numpy() == dataset.label]
    ran = set(map(tuple, own.tolist()))
    return Units(
        dataset.label, dataset.unit, counts, [sum(one == shots for one, _ in ran) for shots in dataset.shots]
    )
