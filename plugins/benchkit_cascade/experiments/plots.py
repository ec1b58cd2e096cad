"""Plots for the experiments whose x axis is not the number of shots."""

from __future__ import annotations

from collections import defaultdict
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import numpy as np

from benchkit import Rows
from benchkit_cascade.methods import HCascade
from benchkit_incremental.experiments.plots import WIDTH, clip_intervals, draw_curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from benchkit import Results


def along(parameter: str, title: str, results: Results, log: bool = False) -> Figure:
    """Draw the first metric against a parameter of the methods or of the data sets, at the most shots."""
    import pandas as pd

    summary, scores = results.summary, results.scores
    metric, shots = scores.metric.iloc[0], scores.shots.max()
    methods, datasets = (_group_families(summary[kind], parameter) for kind in ("methods", "datasets"))
    points = defaultdict(list)
    for row in scores[(scores.metric == metric) & (scores.shots == shots)].to_dict("records"):
        (curve, of_method), (panel, of_data) = methods[row["method"]], datasets[row["dataset"]]
        x = of_data if of_method is None else of_method
        points[f"{panel}, {shots} shots"].append(row | {"method": curve, "x": x})
    panels = {panel: clip_intervals(pd.DataFrame(rows)) for panel, rows in points.items()}
    percent = summary["metrics"][metric]["percent"]
    return draw_curves(panels, "x", title, f"{metric} (%)" if percent else metric, percent, log)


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
