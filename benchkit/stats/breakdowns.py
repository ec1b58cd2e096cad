"""Scores with their confidence intervals: whole, and by stage, target and episode. Nothing here is tested."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from benchkit.protocols import Shots
from benchkit.results.analysis import EpisodeScore, Score, Stage, TargetScore
from benchkit.results.measurements import pool_measurements
from benchkit.results.question import Question
from benchkit.results.run import Run
from benchkit.stats.paired import compute_interval
from benchkit.stats.samples import Samples, Scores, infer


def estimate_score(run: Run, question: Question, cell: Scores, method: str) -> Score:
    """Return a method's mean, with the interval of the question's test."""
    values, units = cell.values[method], cell.by_unit.values[method]
    mean, units = cell.compute_mean(values), units[~np.isnan(units)]
    rule, _, estimate = infer(run, question, [cell], [method])
    # With one training set the mean is over all test rows, and their parts give only its spread.
    interval = (
        estimate.compute_interval(question.alpha)
        if estimate
        else compute_interval(units, question.alpha, 0, mean)
    )
    sd = float(np.nanstd(values, ddof=1)) if np.count_nonzero(~np.isnan(values)) > 1 else None
    return Score(cell.dataset.label, cell.shots, cell.metric, method, mean, *interval, len(units), sd, rule)


def _list_scored(run: Run, samples: Samples) -> Iterator[tuple[Scores, str, list[int]]]:
    """Yield each method at each number of shots, with the splits in which none of its trials failed."""
    for dataset in run.datasets:
        for shots in dataset.shots:
            cell = samples[dataset.label, shots, dataset.tested[0]]
            yield from (
                (cell, name, cell.splits[~np.isnan(cell.values[name])].tolist()) for name in run.labels
            )


def list_stages(run: Run, question: Question, samples: Samples) -> list[Stage]:
    """Return the accuracy after each step of trials that carry their memory."""
    table = run.measurements[run.measurements["by"] == "step"]
    groups = table.groupby(["dataset", "shots", "method"], sort=False).indices if len(table) else {}
    stages = []
    for cell, method, splits in _list_scored(run, samples):
        where = (cell.dataset.label, cell.shots, method)
        rows = table.iloc[groups.get(where, [])]
        rows = rows[rows["split"].isin(splits)]
        means = {key: mean for key, (mean, _) in pool_measurements(rows, ["step", "metric", "key"]).items()}
        whole = rows[(rows["metric"] == "accuracy") & (rows["key"] == "")]
        accuracies = np.full((len(set(rows["step"])), len(cell.splits)), np.nan)
        accuracies[whole["step"], np.searchsorted(cell.splits, whole["split"])] = whole["value"]
        for step, values in enumerate(accuracies):
            score = estimate_score(
                run, question, replace(cell, metric="accuracy", step=step, values={method: values}), method
            )
            stages.append(
                Stage(
                    *(*where, step, round(means[step, "classes", ""])),
                    *(score.mean, score.ci_low, score.ci_high, score.n),
                    memory_bytes=means[step, "memory_bytes", ""],
                    by_stage=[means.get((step, "accuracy", str(earlier))) for earlier in range(step + 1)],
                )
            )
    return stages


def list_episode_scores(run: Run, question: Question, samples: Samples) -> list[EpisodeScore]:
    """Return the mean over episodes with the interval that papers give, which takes them as independent."""
    found = []
    for cell, method, splits in _list_scored(run, samples):
        for metric in cell.dataset.tested:
            grid, kept = cell.get_grid("episode", method, metric), np.isin(cell.splits, splits)
            kept &= cell.copies == cell.splits
            if grid is not None and (count := int(grid.n[kept, 0].sum())) > 1:
                mean, square = ((grid.n * grid.values)[kept].sum(axis=0) / count).tolist()
                half = float(ndtri(1 - question.alpha / 2)) * math.sqrt(max(square - mean**2, 0) / count)
                found.append(EpisodeScore(cell.dataset.label, cell.shots, metric, method, mean, half, count))
    return found


def list_target_scores(run: Run) -> list[TargetScore]:
    """Return the verdict's metric for each pair of domains."""
    found, table = [], run.table
    for dataset in (dataset for dataset in run.datasets if dataset.adapts):
        metric = dataset.tested[0]
        rows = table[
            (table["dataset"] == dataset.label) & (table["metric"] == metric) & (table["target"] != "")
        ]
        # By their rows, so that copies of a trial count once.
        values: dict[tuple[Shots, str, str], dict[object, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for row in rows[rows["status"] == "ok"].dropna(subset="value").itertuples():
            values[row.shots, row.method, row.target][row.rows_sha or row.split].append(row.value)
        targets = rows["target"].unique().tolist()
        for shots in dataset.shots:
            for method in run.labels:
                for target in targets:
                    scores = [
                        math.fsum(seeds) / len(seeds) for seeds in values[shots, method, target].values()
                    ]
                    mean = math.fsum(scores) / len(scores) if scores else None
                    found.append(TargetScore(dataset.label, shots, metric, method, target, mean, len(scores)))
    return found
