"""Plots for the experiments whose x axis is not the number of shots."""

from __future__ import annotations

from collections import defaultdict
from importlib.metadata import entry_points
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from benchkit import Rows
from benchkit_cascade.methods import HCascade

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from benchkit import Results

COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")  # Okabe and Ito's
MARKERS = "osD^vPX"
WIDTH = 6.4


def along(parameter: str, title: str, results: Results, log: bool = False) -> Figure:
    """Draw the first metric against a parameter of the methods or of the data sets, at the most shots."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    summary, scores = results.summary, results.scores
    metric, shots = scores.metric.iloc[0], scores.shots.max()
    methods, datasets = (_group_families(summary[kind], parameter) for kind in ("methods", "datasets"))
    panels: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in scores[(scores.metric == metric) & (scores.shots == shots)].to_dict("records"):
        (curve, of_method), (panel, of_data) = methods[row["method"]], datasets[row["dataset"]]
        x = of_data if of_method is None else of_method
        panels[panel][curve].append([x, row["mean"], row["ci_low"], row["ci_high"]])

    figure = Figure(figsize=(WIDTH, 3.6), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (panel, curves) in zip(all_axes, panels.items(), strict=True):
        for (curve, points), colour, marker in zip(curves.items(), cycle(COLOURS), cycle(MARKERS)):
            table = np.array(points, dtype=float)
            x, mean, low, high = table[table[:, 0].argsort()].T
            axes.plot(x, mean, color=colour, marker=marker, markersize=4, label=curve)
            axes.fill_between(x, low.clip(0, 1), high.clip(0, 1), color=colour, alpha=0.15, linewidth=0)
        axes.set(xlabel=title, xscale="log" if log else "linear")
        axes.set_title(f"{panel}, {shots} shots", parse_math=False, wrap=True)
        if not log:
            axes.set_xticks(x[np.isfinite(x)])
    all_axes[0].set_ylabel(metric, parse_math=False)
    if summary["metrics"][metric]["percent"]:
        all_axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def level_weights(results: Results) -> Figure:
    """Draw the paper's Figure 5. Results hold no models, so this generates the tasks again and fits them."""
    from matplotlib.figure import Figure

    summary = results.summary
    generator = build_dataset(summary["datasets"][0])
    if not hasattr(generator, "draw"):
        raise ValueError(f"the figure needs a generated data set, and {generator.name} is none")
    data = generator.draw(summary["options"]["seed"], int(results.scores.shots.max()))
    method = HCascade(**summary["methods"][0]["parameters"])
    model = method.fit(Rows(data.X, data.y, data.views, data.task), None, 0)

    levels = model.level_coefs_
    figure = Figure(figsize=(WIDTH, 4.2), layout="constrained")
    all_axes = figure.subplots(1, len(levels), sharey=True, squeeze=False)[0]
    limit = np.quantile(np.abs(levels[levels != 0]), 0.9) if levels.any() else 1.0
    for number, (axes, weights) in enumerate(zip(all_axes, levels, strict=True)):
        image = axes.imshow(
            weights.T, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="none"
        )
        title = f"Level {number + 1}\nλ = {model.lambdas_[number]:.2g}\n{weights.any(axis=0).sum()} features"
        axes.set(title=title, xlabel="Task")
        axes.grid(False)
        axes.spines[["top", "right"]].set_visible(True)
    all_axes[0].set_ylabel("Feature, from the root to the leaves")
    figure.colorbar(image, ax=all_axes, label="Weight", extend="both", shrink=0.7)
    return figure


def _group_families(entries: list[dict[str, Any]], parameter: str) -> dict[str, tuple[str, Any]]:
    """Map each label to a name for the entries that differ in `parameter` alone, and to its value."""
    families = {}
    for entry in entries:
        siblings = [other["parameters"] for other in entries if other["name"] == entry["name"]]
        marks = [
            f"{key}={value}"
            for key, value in entry["parameters"].items()
            if key != parameter and any(other.get(key) != value for other in siblings)
        ]
        name = f"{entry['name']}[{','.join(marks)}]" if marks else entry["name"]
        families[entry["label"]] = name, entry["parameters"].get(parameter)
    return families


def build_dataset(entry: dict[str, Any]) -> Any:
    """Build the data set of that name, found through the plugins' hook as the harness finds it."""
    for plugin in entry_points(group="benchkit", name="datasets"):
        for dataset in plugin.load().benchkit_datasets():
            if dataset.name == entry["name"]:
                return dataset(**entry["parameters"])
    raise ValueError(f"the figure needs a built-in data set, and {entry['name']} is none")
