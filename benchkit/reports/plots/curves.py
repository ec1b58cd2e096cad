"""Scores against the number of shots. Many methods get a panel each."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchkit._utils.notices import escape_controls, format_shots
from benchkit.reports.findings import Findings
from benchkit.reports.plots.style import (
    COLOURS,
    MOST_CURVES,
    WIDTH,
    clip_limits,
    fold,
    fold_apart,
    get_look,
    get_series,
    make_figure,
)
from benchkit.results.run import DatasetRecord


def _draw_curve(
    axes: Axes, findings: Findings, dataset: DatasetRecord, method: str, shift: float = 0, **look: Any
) -> None:
    metric = dataset.tested[0]
    mean, high = (get_series(findings, dataset, metric, method, key) for key in ("mean", "ci_high"))
    margin, look = np.nan_to_num(high - mean), get_look(findings, method) | look
    # Evenly spaced, since shots such as 1, 2, 5, 50 would crowd at the left.
    x = np.arange(len(mean)) + shift
    axes.errorbar(x, mean, margin, markersize=4.5, linewidth=1.4, elinewidth=0.8, capsize=2, **look)
    tops = mean + margin
    if len(findings.methods) > MOST_CURVES:  # in a small panel, the reference's curve would hide the star
        tops = np.fmax(tops, get_series(findings, dataset, metric, findings.reference, "ci_high"))
    for shots, at, top in zip(dataset.shots, x, tops, strict=True):
        if findings.is_starred(dataset, metric, shots, method):
            axes.annotate(
                "*",
                (at, _place_star(findings, metric, top)),
                xytext=(0, -1),
                textcoords="offset points",
                ha="center",
                size=13,
                color=look["color"],
            )
    axes.set_xticks(range(len(mean)), list(map(str, dataset.shots)))
    axes.set_xlim(-0.4, len(mean) - 0.6)
    axes.margins(y=0.12)


def _place_star(findings: Findings, metric: str, end: float) -> float:
    """At the interval's end, unless that is past 100% and so off the axis."""
    return min(end, 100) if findings.is_percent(metric) else end


def _draw_one_size(findings: Findings, dataset: DatasetRecord) -> Figure:
    """One number of shots makes no curve, so each method gets a row."""
    methods, metric, shots = findings.methods, dataset.tested[0], dataset.shots[0]
    labels = fold_apart(list(map(findings.format_method, methods)), 26)
    lines = max(label.count("\n") + 1 for label in labels)
    figure = Figure((WIDTH, 0.9 + (0.1 + 0.14 * lines) * len(methods)), layout="constrained")
    axes = figure.subplots()
    for row, method in enumerate(methods):
        (mean,), (high,) = (get_series(findings, dataset, metric, method, key) for key in ("mean", "ci_high"))
        margin = np.nan_to_num(high - mean)
        axes.errorbar(mean, row, xerr=margin, markersize=5, capsize=2, **get_look(findings, method))
        if findings.is_starred(dataset, metric, shots, method):
            right = _place_star(findings, metric, mean + margin)
            axes.annotate("*", (right, row), xytext=(4, -6), textcoords="offset points", size=13)
    axes.set_yticks(range(len(methods)), labels, size=8)
    axes.set(ylim=(len(methods) - 0.5, -0.5), xlabel=fold(findings.format_metric(metric), 32))
    figure.suptitle(fold(f"{dataset.label}, {format_shots(shots)}", 52), size=9.5)
    axes.margins(x=0.08)
    axes.set_xlim(clip_limits(findings, metric, axes.get_xlim()))
    return figure


def draw_curves(findings: Findings, dataset: DatasetRecord) -> Figure:
    methods, metric = findings.methods, dataset.tested[0]
    if len(dataset.shots) == 1:
        return _draw_one_size(findings, dataset)
    if len(methods) <= MOST_CURVES:
        figure = make_figure(findings, 2.9)
        axes = figure.subplots()
        for index, method in enumerate(methods):
            _draw_curve(axes, findings, dataset, method, shift=0.05 * (index - (len(methods) - 1) / 2))
        axes.set_ylim(clip_limits(findings, metric, axes.get_ylim()))
        axes.set(
            xlabel="shots", ylabel=fold(findings.format_metric(metric), 36), title=fold(dataset.label, 46)
        )
        return figure
    columns, titles = 3, fold_apart(list(map(findings.format_method, methods[1:])), 19)
    lines = max(title.count("\n") + 1 for title in titles)
    rows = math.ceil((len(methods) - 1) / columns)
    figure = Figure((WIDTH, 0.8 + (1.05 + 0.14 * lines) * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, method, title in zip(panels, methods[1:], titles, strict=False):
        _draw_curve(
            axes,
            findings,
            dataset,
            findings.reference,
            -0.06,
            color="#777777",
            linestyle=":",
            markerfacecolor="white",
        )
        _draw_curve(
            axes,
            findings,
            dataset,
            method,
            0.06,
            color=COLOURS[1],
            marker="s",
            linestyle="-",
            markerfacecolor=None,
        )
        axes.set_title(title, size=8)
        axes.tick_params(labelsize=8)
    panels[0].set_ylim(clip_limits(findings, metric, panels[0].get_ylim()))
    for axes in panels[len(methods) - 1 :]:
        axes.remove()
    figure.suptitle(
        fold(f"{dataset.label}: each method (squares) against {findings.reference} (circles)", 52), size=9.5
    )
    figure.supxlabel("shots", x=0.5, ha="center", size=9)
    figure.supylabel(escape_controls(findings.format_metric(metric)), size=9)
    return figure
