"""The table of trials, as scores and tests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from benchkit.stats import paired, ranks
from benchkit.stats.wilcoxon import units_needed


def split_means(trials: pd.DataFrame) -> dict[tuple[Any, ...], dict[int, float]]:
    """By data set, metric, shots and method. A split's trials share rows, so the split is the unit."""
    values = trials["value"].where(trials["status"] == "ok")
    keys = [trials[name] for name in ("dataset", "metric", "shots", "method", "split")]
    grouped = values.groupby(keys, observed=True, sort=False).agg(["mean", "count", "size"])
    # A mean over the targets that happened to work would flatter the method.
    targets = grouped["size"].groupby(level=["dataset", "shots"], observed=True).transform("max")
    complete = grouped["mean"].where(grouped["count"] == targets)
    means: dict[tuple[Any, ...], dict[int, float]] = {}
    for key, mean in complete.items():
        means.setdefault(key[:-1], {})[key[-1]] = mean
    return means


def analyse(trials: pd.DataFrame, summary: Mapping[str, Any]) -> dict[str, Any]:
    """The `scores`, `tests` and `across` of a summary."""
    options, methods = summary["options"], [method["label"] for method in summary["methods"]]
    means, alpha = split_means(trials), options["alpha"]
    scores, tests = [], []
    for dataset in summary["datasets"]:
        for metric in dataset["metrics"]:
            for shots, overlap in zip(dataset["shots"], dataset["test_shares"], strict=True):
                where = {"dataset": dataset["label"], "shots": shots, "metric": metric}
                by_split = {
                    method: means.get((dataset["label"], metric, shots, method), {}) for method in methods
                }
                units = {
                    method: np.array([values.get(split, np.nan) for split in range(options["splits"])])
                    for method, values in by_split.items()
                }
                scores += [
                    where | {"method": method} | paired.score(units[method], alpha) for method in methods
                ]
                if metric in dataset["tested"]:
                    higher = summary["metrics"][metric]["higher_is_better"]
                    overlap = 0 if dataset["generated"] else overlap  # fresh draws share no rows
                    family = paired.family(
                        units, paired.pairs_of(methods, options["pairs"]), alpha, higher, overlap
                    )
                    tests += [where | test for test in family]
    return {"scores": scores, "tests": tests, "across": _across(scores, methods, summary)}


def _across(
    scores: list[dict[str, Any]], methods: list[str], summary: Mapping[str, Any]
) -> list[dict[str, Any]]:
    datasets, options = summary["datasets"], summary["options"]
    common = [
        metric for metric in datasets[0]["tested"] if all(metric in other["tested"] for other in datasets)
    ]
    if len(datasets) < 2 or not common:
        return []
    metric, found = common[0], []
    whole = {
        (score["dataset"], score["method"], score["shots"]): score["mean"]
        for score in scores
        if score["metric"] == metric and score["n"] == options["splits"]
    }
    for shots in sorted({shots for dataset in datasets for shots in dataset["shots"]}):
        labels = [dataset["label"] for dataset in datasets if shots in dataset["shots"]]
        ranked = [method for method in methods if all((label, method, shots) in whole for label in labels)]
        if len(labels) > 1 and len(ranked) > 1:
            means = {method: np.array([whole[label, method, shots] for label in labels]) for method in ranked}
            found.append(
                {"shots": shots, "metric": metric, "datasets": labels}
                | {"left_out": [method for method in methods if method not in ranked]}
                | {"datasets_needed": units_needed(len(paired.pairs_of(ranked, "all")), options["alpha"])}
                | ranks.across(means, options["alpha"], summary["metrics"][metric]["higher_is_better"])
            )
    return found
