"""The plots that the ordinary report does not have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from benchkit import Results


def old_and_new(results: Results) -> Figure:
    """Draw the paper's Figure 4: learning curves for the old classes and for the new one."""
    scores = results.scores[results.scores.dataset == results.scores.dataset.iloc[0]]
    scores = scores.assign(**{end: scores[end].astype(float).clip(0, 1) for end in ("ci_low", "ci_high")})
    titles = {"old_accuracy": "The N old classes", "new_accuracy": "The new class"}
    panels = {title: scores[scores.metric == metric] for metric, title in titles.items()}
    return _draw_curves(panels, "shots", "Training rows per class", "Accuracy (%)", results)


def growth(results: Results) -> Figure:
    """Draw each method's accuracy less the reference's, split by split, against the number of classes."""
    from scipy.stats import t

    trials = results.trials[results.trials.metric == "accuracy"]
    reference = results.summary["methods"][0]["label"]
    by_split = trials.pivot_table("value", ["dataset", "shots", "split"], "method", observed=True)
    gaps = (
        by_split.sub(by_split[reference], axis=0)
        .stack()
        .groupby(["dataset", "shots", "method"], observed=True)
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
    return _draw_curves(
        panels, "classes", "Classes (N + 1)", f"Accuracy less {reference}'s (points)", results
    )


def _draw_curves(panels: Mapping[str, Any], x: str, x_title: str, y_title: str, results: Results) -> Figure:
    """Draw a panel for each table, with a curve and its confidence interval for each method."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, table) in zip(row, panels.items(), strict=True):
        axes.set_prop_cycle(color=["#000000", "#0072b2", "#d55e00", "#009e73"], marker=list("os^D"))
        for method in results.summary["methods"]:
            points = table[table.method == method["label"]].sort_values(x)
            mean, low, high = (100 * points[column].astype(float) for column in ("mean", "ci_low", "ci_high"))
            (line,) = axes.plot(points[x], mean, markersize=4, label=method["label"])
            axes.fill_between(points[x], low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.set(title=title, xlabel=x_title, xticks=table[x].unique())
    row[0].set_ylabel(y_title)
    figure.legend(handles=row[0].get_lines(), loc="outside lower center", ncols=4)
    return figure
