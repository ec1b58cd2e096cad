"""One metric against another."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from benchkit.reports.findings import COST_FORMATS, Findings
from benchkit.reports.plots.style import MOST_CURVES, clip_limits, fold, get_look, get_series, make_figure
from benchkit.results.run import DatasetRecord


def draw_old_against_new(findings: Findings, dataset: DatasetRecord, metrics: tuple[str, str]) -> Figure:
    figure = make_figure(findings, 3.1 if len(findings.methods) <= MOST_CURVES else 3.9)
    axes = figure.subplots()
    for method in findings.methods:
        old, new = (get_series(findings, dataset, metric, method) for metric in metrics)
        look = get_look(findings, method)
        axes.plot(old, new, color=look["color"], linestyle=look["linestyle"], linewidth=0.9)
        areas = np.linspace(70, 16, len(old))[::-1]
        axes.scatter(
            old,
            new,
            areas,
            color=look["markerfacecolor"] or look["color"],
            marker=look["marker"],
            edgecolors=look["color"],
            zorder=3,
        )
    axes.set(
        xlabel=findings.format_metric(metrics[0]),
        ylabel=findings.format_metric(metrics[1]),
        title=fold(dataset.label, 46),
    )
    return figure


def _list_ticks(low: float, high: float) -> list[float]:
    """Powers of ten from the lowest on; a panel has room for three labels."""
    decades = round(math.log10(high / low))
    return [low * 10.0**power for power in range(0, decades + 1, math.ceil((decades + 1) / 3))]


def draw_cost(findings: Findings, dataset: DatasetRecord) -> Figure:
    metric = dataset.tested[0]
    figure = make_figure(findings, 2.5 if len(findings.methods) <= MOST_CURVES else 3.2, lines=False)
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (role, title) in zip(panels, (("memory", "memory kept"), ("time", "fit time")), strict=True):
        cost, unit = findings.get_metric(dataset, role), COST_FORMATS[role]
        points = {
            method: (x, findings.get_factor(metric) * y)
            for method in findings.methods
            if (x := findings.average_shots(dataset, cost, method)) is not None
            and (y := findings.average_shots(dataset, metric, method)) is not None
        }
        positive = [x for x, _ in points.values() if x > 0] or [1000.0]
        low, high = (
            10.0 ** math.floor(math.log10(min(positive))),
            10.0 ** math.ceil(math.log10(max(positive))),
        )
        # A logarithmic axis has no zero, so keeping nothing gets a place of its own at the left.
        nothing = low / 10 if any(x <= 0 for x, _ in points.values()) else 0
        for method, (x, y) in points.items():
            # With the curves' intervals, lest an axis that spans a tenth of a point make it look like a gap.
            means, highs = (get_series(findings, dataset, metric, method, key) for key in ("mean", "ci_high"))
            margin, look = np.nan_to_num(highs - means).mean(), get_look(findings, method)
            axes.errorbar(max(x, nothing), y, margin, elinewidth=0.7, markersize=6, **look)
        axes.set(xscale="log", xlim=((nothing or low) / 1.6, high * 1.6), xlabel=title)
        axes.xaxis.set_major_locator(FixedLocator(_list_ticks(nothing or low, high)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _, unit=unit, low=low: unit(x) if x > low / 2 else "none")
        )
        axes.tick_params(axis="x", labelsize=8)
        axes.margins(y=0.1)
    panels[0].set_ylim(clip_limits(findings, metric, panels[0].get_ylim()))
    panels[0].set_ylabel(fold(findings.format_metric(metric), 30))
    return figure
