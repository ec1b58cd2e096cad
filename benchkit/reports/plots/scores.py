"""The figures of scores: against shots, a parameter, one another and cost, and from stage to stage."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullFormatter, NullLocator
from numpy.typing import NDArray

from benchkit._utils.notices import escape_controls, format_bytes, format_shots, format_shots_list
from benchkit.reports.breakdowns import number_stages
from benchkit.reports.findings import COST_FORMATS, Findings, get_half_width
from benchkit.reports.plots.style import WIDTH, fold, fold_apart, get_look, make_figure, make_legend
from benchkit.reports.sweeps import Sweep
from benchkit.results.analysis import Stage
from benchkit.results.run import DatasetRecord

_MOST_CURVES = 6  # in one panel
Stages = Mapping[str, Sequence[Stage]]  # by method
Look = Mapping[str, Any]
_MOST_MARKERS = 12  # on a line
_MOST_NUMBERED = 13  # cells across the figure that have room for their numbers


def list_dataset_figures(
    findings: Findings, dataset: DatasetRecord
) -> Iterator[tuple[str, Callable[[], Figure]]]:
    """Yield the kind of each figure that a data set has the scores for, and the function that draws it."""
    yield "curves", partial(_draw_curves, findings, dataset)
    if (old := findings.get_metric(dataset, "old")) and (new := findings.get_metric(dataset, "new")):
        yield "old-new", partial(_draw_old_against_new, findings, dataset, (old, new))
    for shots in dataset.shots:
        every = findings.list_stages(dataset, shots)
        if stages := {method: every[method] for method in findings.methods if method in every}:
            title = f"{findings.name_dataset(dataset.label)}, {format_shots(shots)}"
            yield f"stages-{shots}", partial(_draw_stages, findings, stages, title)
            yield f"matrices-{shots}", partial(_draw_matrices, findings, stages, title)
    if any(findings.get_metric(dataset, role) for role in COST_FORMATS):
        yield "cost", partial(_draw_cost, findings, dataset)


def _get_series(
    findings: Findings, dataset: DatasetRecord, metric: str, method: str
) -> tuple[NDArray, NDArray]:
    """Return the means by shots and the half-widths of their intervals, in the units shown."""
    scores = [findings.get_score(dataset, metric, shots, method) for shots in dataset.shots]
    values = [(score.mean, get_half_width(score) or 0) for score in scores]
    means, margins = findings.scales[metric].factor * np.array(values, float).T
    return means, margins


def _clip_limits(findings: Findings, metric: str, limits: tuple[float, float]) -> tuple[float, float]:
    """Return an axis's limits, less what a wide interval adds below 0% or above 100%."""
    low, high = limits
    margin = 0.04 * (min(high, 100) - max(low, 0))
    is_share = findings.scales[metric].percent and margin > 0
    means = [row.mean for row in findings.analysis.scores if row.metric == metric and row.mean is not None]
    if not is_share or not all(0 <= mean <= 1 for mean in means):
        return limits
    return max(low, -margin), min(high, 100 + margin)


def _draw_curve(
    axes: Axes, ticks: Sequence[object], series: Sequence[NDArray], shift: float, look: Look
) -> None:
    """Draw means and their margins at evenly spaced ticks, since 1, 2, 5, 50 would crowd at the left."""
    x = np.arange(len(ticks)) + shift
    axes.errorbar(x, series[0], series[1], markersize=4.5, linewidth=1.4, elinewidth=0.8, capsize=2, **look)
    axes.set_xticks(range(len(ticks)), [fold(str(tick), 10) for tick in ticks])
    axes.set_xlim(-0.4, len(ticks) - 0.6)


def _shift(index: int, count: int) -> float:
    """Return how far to move one of some curves sideways, so that their intervals do not hide one another."""
    return min(0.05, 0.4 / count) * (index - (count - 1) / 2)


def _draw_one_size(findings: Findings, dataset: DatasetRecord) -> Figure:
    """Draw a row per method, since one number of shots makes no curve."""
    methods, metric, shots = findings.methods, dataset.tested[0], dataset.shots[0]
    labels = fold_apart(list(map(findings.format_method, methods)), 26)
    lines = max(label.count("\n") + 1 for label in labels)
    figure = Figure((WIDTH, 0.9 + (0.1 + 0.14 * lines) * len(methods)), layout="constrained")
    axes = figure.subplots()
    for row, method in enumerate(methods):
        (mean,), (margin,) = _get_series(findings, dataset, metric, method)
        axes.errorbar(mean, row, xerr=margin, markersize=5, capsize=2, **get_look(findings, method))
    axes.set_yticks(range(len(methods)), labels, size=8)
    axes.set(ylim=(len(methods) - 0.5, -0.5), xlabel=fold(findings.format_metric(metric), 32))
    figure.suptitle(fold(f"{findings.name_dataset(dataset.label)}, {format_shots(shots)}", 52), size=9.5)
    axes.margins(x=0.08)
    axes.set_xlim(_clip_limits(findings, metric, axes.get_xlim()))
    return figure


def _draw_curves(findings: Findings, dataset: DatasetRecord) -> Figure:
    """Draw the scores against the number of shots. Many methods get a panel each."""
    methods, metric = findings.methods, dataset.tested[0]
    if len(dataset.shots) == 1:
        return _draw_one_size(findings, dataset)
    if len(methods) <= _MOST_CURVES:
        figure = make_figure(findings, 2.9)
        axes = figure.subplots()
        for index, method in enumerate(methods):
            series = _get_series(findings, dataset, metric, method)
            _draw_curve(axes, dataset.shots, series, _shift(index, len(methods)), get_look(findings, method))
        axes.set_ylim(_clip_limits(findings, metric, axes.get_ylim()))
        axes.set(
            xlabel="shots",
            ylabel=fold(findings.format_metric(metric), 36),
            title=fold(findings.name_dataset(dataset.label), 46),
        )
        return figure
    rivals = [method for method in methods if method != findings.reference]
    columns, titles = 3, fold_apart(list(map(findings.format_method, rivals)), 19)
    lines = max(title.count("\n") + 1 for title in titles)
    rows = math.ceil(len(rivals) / columns)
    figure = Figure((WIDTH, 0.8 + (1.05 + 0.14 * lines) * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    grey = {"color": "#999999", "linestyle": ":"}
    for axes, method, title in zip(panels, rivals, titles, strict=False):
        _draw_curve(
            axes, dataset.shots, _get_series(findings, dataset, metric, findings.reference), -0.06, grey
        )
        series = _get_series(findings, dataset, metric, method)
        _draw_curve(axes, dataset.shots, series, 0.06, get_look(findings, method))
        axes.set_title(title, size=8)
        axes.tick_params(labelsize=8)
    panels[0].set_ylim(_clip_limits(findings, metric, panels[0].get_ylim()))
    for axes in panels[len(rivals) :]:
        axes.remove()
    where, reference = findings.name_dataset(dataset.label), findings.name_method(findings.reference)
    figure.suptitle(fold(f"{where}: each method against {reference} (grey)", 52), size=9.5)
    figure.supxlabel("shots", x=0.5, ha="center", size=9)
    figure.supylabel(escape_controls(findings.format_metric(metric)), size=9)
    return figure


def draw_sweep(findings: Findings, sweep: Sweep) -> Figure:
    """Draw the scores against a swept parameter, averaged over the shots."""
    looks = [get_look(findings, next(iter(points.values()))[1]) for points in sweep.lines.values()]
    figure = make_legend(list(sweep.lines), looks, 2.9)
    axes, metric = figure.subplots(), sweep.dataset.tested[0]
    for index, (points, look) in enumerate(zip(sweep.lines.values(), looks, strict=True)):
        series = np.full((2, len(sweep.values)), np.nan)
        for at, (dataset, method) in points.items():
            series[:, at] = np.mean(_get_series(findings, dataset, metric, method), axis=1)
        _draw_curve(axes, sweep.values, list(series), _shift(index, len(looks)), look)
    axes.set_ylim(_clip_limits(findings, metric, axes.get_ylim()))
    title = fold(f"{sweep.where} {format_shots_list(sweep.dataset.shots)}", 46)
    axes.set(xlabel=fold(sweep.parameter, 46), ylabel=fold(findings.format_metric(metric), 36), title=title)
    return figure


def _draw_old_against_new(findings: Findings, dataset: DatasetRecord, metrics: tuple[str, str]) -> Figure:
    """Draw the accuracy on the new class against that on the old ones."""
    figure = make_figure(findings, 3.1 if len(findings.methods) <= _MOST_CURVES else 3.9)
    axes = figure.subplots()
    for method in findings.methods:
        old, new = (_get_series(findings, dataset, metric, method)[0] for metric in metrics)
        look = get_look(findings, method)
        axes.plot(old, new, color=look["color"], linestyle=look["linestyle"], linewidth=0.9)
        for x, y, size in zip(old[::-1], new[::-1], np.linspace(8.5, 4, len(old)), strict=True):
            axes.plot(x, y, markersize=size, **look)
    axes.set(
        xlabel=findings.format_metric(metrics[0]),
        ylabel=findings.format_metric(metrics[1]),
        title=fold(findings.name_dataset(dataset.label), 46),
    )
    return figure


def _list_ticks(low: float, high: float) -> list[float]:
    """Return powers of ten from the lowest on; a panel has room for three labels."""
    decades = round(math.log10(high / low))
    return [low * 10.0**power for power in range(0, decades + 1, math.ceil((decades + 1) / 3))]


def _draw_cost(findings: Findings, dataset: DatasetRecord) -> Figure:
    """Draw the score against the memory kept, if any is, and against the time to fit."""
    metric = dataset.tested[0]
    figure = make_figure(findings, 2.5 if len(findings.methods) <= _MOST_CURVES else 3.2, linestyle="")
    titles, memory = {"memory": "memory kept", "time": "fit time"}, findings.get_metric(dataset, "memory")
    if not any(findings.average_shots(dataset, memory, method) for method in findings.methods):
        del titles["memory"]
    panels = figure.subplots(1, len(titles), sharey=True, squeeze=False)[0]
    for axes, (role, title) in zip(panels, titles.items(), strict=True):
        cost, unit = findings.get_metric(dataset, role), COST_FORMATS[role]
        points = {
            method: (x, findings.scales[metric].factor * y)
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
            margin, look = (
                _get_series(findings, dataset, metric, method)[1].mean(),
                get_look(findings, method),
            )
            axes.errorbar(max(x, nothing), y, margin, elinewidth=0.7, markersize=6, **look)
        axes.set(xscale="log", xlim=((nothing or low) / 1.6, high * 1.6), xlabel=title)
        axes.xaxis.set_major_locator(FixedLocator(_list_ticks(nothing or low, high)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _, unit=unit, low=low: unit(x) if x > low / 2 else "none")
        )
        axes.tick_params(axis="x", labelsize=8)
        axes.margins(y=0.1)
    panels[0].set_ylim(_clip_limits(findings, metric, panels[0].get_ylim()))
    panels[0].set_ylabel(fold(findings.format_metric(metric), 30))
    return figure


def _draw_stages(findings: Findings, stages: Stages, title: str) -> Figure:
    """Draw the accuracy and the memory after each stage."""
    axis, numbers = number_stages(stages.values())
    figure = make_figure(findings, 4.2 if len(stages) <= _MOST_CURVES else 5.2)
    accuracy, memory = figure.subplots(2, 1, height_ratios=(3, 2), sharex=True)
    for method, rows in stages.items():
        x, look = numbers[: len(rows)], get_look(findings, method)
        look |= {"markersize": 4.5, "linewidth": 1.2, "markevery": math.ceil(len(rows) / _MOST_MARKERS)}
        mean, low, high = 100 * np.array([(row.accuracy, row.ci_low, row.ci_high) for row in rows], float).T
        accuracy.plot(x, mean, **look)
        accuracy.fill_between(x, low.clip(0), high.clip(max=100), color=look["color"], alpha=0.13, lw=0)
        memory.plot(x, [max(row.memory_bytes, 1) for row in rows], **look)
    accuracy.set(ylabel="accuracy (%)")
    accuracy.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    memory.set(xlabel=axis, ylabel="memory kept", yscale="log")
    low, high = np.log10(memory.get_ylim())
    memory.set_ylim(10.0 ** math.floor(low), 10.0 ** math.ceil(high))
    memory.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_bytes(value)))
    memory.yaxis.set_minor_formatter(NullFormatter())
    figure.suptitle(fold(title, 52), size=9.5)
    return figure


def _draw_matrices(findings: Findings, stages: Stages, title: str) -> Figure:
    """Draw each method's accuracy on each stage, after each stage."""
    columns = min(len(stages), 2 if len(stages) <= 4 else 3)
    rows = math.ceil(len(stages) / columns)
    titles = fold_apart(list(map(findings.format_method, stages)), 51 // columns)
    lines = max(title.count("\n") + 1 for title in titles)
    figure = Figure(
        (WIDTH, 1.2 + rows * (min(3.4 / columns, 2.4) + 0.1 + 0.14 * lines)), layout="constrained"
    )
    panels = figure.subplots(rows, columns, squeeze=False, sharey=True).ravel()
    for axes, name, history in zip(panels, titles, stages.values(), strict=False):
        matrix = 100 * np.array(
            [[*stage.by_stage, *[None] * (len(history) - len(stage.by_stage))] for stage in history], float
        )
        image = axes.imshow(matrix, vmin=0, vmax=100, cmap="viridis")
        for (row, column), value in (
            np.ndenumerate(matrix) if columns * len(history) <= _MOST_NUMBERED else ()
        ):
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
    bar: dict[str, Any] = {"shrink": 0.7, "aspect": 30, "location": "top", "pad": 0.12 / rows}
    figure.colorbar(image, ax=panels[: len(stages)], label="accuracy (%)", **bar)
    figure.suptitle(fold(title, 52), size=9.5)
    figure.supxlabel("on the test rows of stage", size=9)
    figure.supylabel("after stage", size=9)
    return figure
