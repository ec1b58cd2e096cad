"""The plots that the ordinary report does not have."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from benchkit import Results

COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")  # Okabe and Ito's
MARKERS = "osD^vPX"
WIDTH = 6.4


def old_and_new(results: Results) -> Figure:
    """Draw the paper's Figure 4: learning curves for the old classes and for the new one."""
    scores = results.scores[results.scores.dataset == results.scores.dataset.iloc[0]]
    titles = {"old_accuracy": "The N old classes", "new_accuracy": "The new class"}
    panels = {title: clip_intervals(scores[scores.metric == metric]) for metric, title in titles.items()}
    return draw_curves(panels, "shots", "Training rows per class", "Accuracy (%)")


def growth(results: Results) -> Figure:
    """Draw each method's accuracy less the reference's, split by split, against the number of classes."""
    from scipy.stats import t

    trials = results.trials[results.trials.metric == "accuracy"]
    reference, *others = (method["label"] for method in results.summary["methods"])
    by_split = trials.pivot_table("value", ["dataset", "shots", "split"], "method", observed=True)
    gaps = (
        by_split.reindex(columns=[reference, *others])
        .sub(by_split[reference], axis=0)
        .stack()
        .groupby(["dataset", "shots", "method"], observed=True, sort=False)
    )
    table = gaps.agg(["mean", "sem", "count"]).reset_index()
    margin = table["sem"] * t.ppf(0.975, table["count"] - 1)
    sizes = {dataset["label"]: dataset["classes"] for dataset in results.summary["datasets"]}
    table = table.assign(
        classes=table.dataset.map(sizes).astype(int),
        ci_low=table["mean"] - margin,
        ci_high=table["mean"] + margin,
    )
    panels = {f"{shots} shots": rows for shots, rows in table.groupby("shots")}
    return draw_curves(panels, "classes", "Classes (N + 1)", f"Accuracy less {reference}'s (points)")


def clip_intervals(scores: Any) -> Any:
    """Keep the confidence intervals of a table of scores between 0 and 1."""
    return scores.assign(**{end: scores[end].astype(float).clip(0, 1) for end in ("ci_low", "ci_high")})


def draw_curves(
    panels: Mapping[str, Any], x: str, x_title: str, y_title: str, percent: bool = True, log: bool = False
) -> Figure:
    """Draw a panel for each table of scores, with a curve and its confidence interval for each method."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(WIDTH, 3.6), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, table) in zip(row, panels.items(), strict=True):
        curves = table.groupby("method", sort=False, observed=True)
        for (label, points), colour, marker in zip(curves, cycle(COLOURS), cycle(MARKERS)):
            places, *scores = points.sort_values(x)[[x, "mean", "ci_low", "ci_high"]].to_numpy(float).T
            mean, low, high = np.multiply(scores, 100 if percent else 1)
            axes.plot(places, mean, color=colour, marker=marker, markersize=4, label=label)
            axes.fill_between(places, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(xlabel=x_title, xscale="log" if log else "linear")
        axes.set_title(title, parse_math=False, wrap=True)
        if not log:
            axes.set_xticks(table[x].dropna().unique().astype(float))
    row[0].set_ylabel(y_title, parse_math=False)
    figure.legend(handles=row[0].get_lines(), loc="outside lower center", ncols=3)
    return figure
