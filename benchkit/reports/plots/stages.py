"""Accuracy and memory from stage to stage."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from benchkit._utils.notices import format_bytes
from benchkit.reports.findings import Findings
from benchkit.reports.plots.style import MOST_CURVES, WIDTH, fold, fold_apart, get_look, make_figure
from benchkit.results.analysis import Stage

Stages = Mapping[str, Sequence[Stage]]  # by method
_MOST_MARKERS = 12  # on a line
_MOST_NUMBERED = 13  # cells across the figure that have room for their numbers


def draw_stages(findings: Findings, stages: Stages, title: str) -> Figure:
    figure = make_figure(findings, 4.2 if len(stages) <= MOST_CURVES else 5.2)
    accuracy, memory = figure.subplots(2, 1, height_ratios=(3, 2), sharex=True)
    for method, own in stages.items():
        classes, look = [one.classes for one in own], get_look(findings, method)
        look |= {"markersize": 4.5, "linewidth": 1.2, "markevery": math.ceil(len(own) / _MOST_MARKERS)}
        mean, low, high = 100 * np.array([(one.accuracy, one.ci_low, one.ci_high) for one in own], float).T
        accuracy.plot(classes, mean, **look)
        accuracy.fill_between(classes, low.clip(0), high.clip(max=100), color=look["color"], alpha=0.13, lw=0)
        memory.plot(classes, [max(one.memory_bytes, 1) for one in own], **look)
    accuracy.set(ylabel="accuracy (%)")
    accuracy.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    memory.set(xlabel="classes so far", ylabel="memory kept", yscale="log")
    low, high = np.log10(memory.get_ylim())
    memory.set_ylim(10.0 ** math.floor(low), 10.0 ** math.ceil(high))
    memory.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_bytes(value)))
    memory.yaxis.set_minor_formatter(NullFormatter())
    figure.suptitle(fold(title, 52), size=9.5)
    return figure


def draw_matrices(stages: Stages, title: str) -> Figure:
    columns = min(len(stages), 2 if len(stages) <= 4 else 3)
    rows = math.ceil(len(stages) / columns)
    titles = fold_apart(list(stages), 51 // columns)
    lines = max(title.count("\n") + 1 for title in titles)
    figure = Figure(
        (WIDTH, 1.2 + rows * (min(3.4 / columns, 2.4) + 0.1 + 0.14 * lines)), layout="constrained"
    )
    panels = figure.subplots(rows, columns, squeeze=False, sharey=True).ravel()
    for axes, name, own in zip(panels, titles, stages.values(), strict=False):
        matrix = 100 * np.array(
            [[*one.by_stage, *[None] * (len(own) - len(one.by_stage))] for one in own], float
        )
        image = axes.imshow(matrix, vmin=0, vmax=100, cmap="viridis")
        for (row, column), value in np.ndenumerate(matrix) if columns * len(own) <= _MOST_NUMBERED else ():
            if not math.isnan(value):
                colour = "black" if value > 55 else "white"
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", size=8, color=colour)
        axes.grid(False)
        axes.set_title(name, size=8)
        axes.tick_params(labelsize=8)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True))
    for axes in panels[len(stages) :]:
        axes.remove()
    figure.colorbar(
        image,
        ax=panels[: len(stages)],
        label="accuracy (%)",
        shrink=0.7,
        aspect=30,
        location="top",
        pad=0.12 / rows,
    )
    figure.suptitle(fold(title, 52), size=9.5)
    figure.supxlabel("on the classes of stage", size=9)
    figure.supylabel("after stage", size=9)
    return figure
