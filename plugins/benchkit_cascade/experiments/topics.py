"""Whether the cascade's levels find the groups of a data set's classes, which it is never told."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

import benchkit
from benchkit_cascade.experiments.plots import COLOURS, WIDTH, build_dataset
from benchkit_cascade.methods import HCascade, NoReg

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from benchkit._utils.numeric import Array


def draw_agreement(results: benchkit.Results) -> Figure:
    """Draw each level's agreement with the topics. Results hold no models, so the first split is refitted."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    summary, shots = results.summary, int(results.scores.shots.max())
    rows, names = _load_tasks(summary, shots)
    topics = _find_topics(summary["datasets"][0], names)
    levels = HCascade(**summary["methods"][0]["parameters"]).fit(rows, None, 0).level_coefs_
    fits = {f"Level {number}": weights for number, weights in enumerate(levels, start=1)}
    fits |= {"All levels": levels.sum(axis=0), "No penalty": NoReg(centre=True).fit(rows, None, 0).coef_}

    figure = Figure(figsize=(WIDTH, 3.8), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(fits))
    measures = {"by its weights": np.positive, "by their sizes alone": np.abs}
    for (name, view), shift, colour in zip(measures.items(), (-0.2, 0.2), COLOURS[1:], strict=False):
        shares = [measure_agreement(view(weights), topics) for weights in fits.values()]
        bars = axes.bar(places + shift, shares, 0.4, color=colour, label=name)
        axes.bar_label(bars, [f"{100 * share:.0f}" for share in shares], size=8)
    chance = ((topics[:, None] == topics).sum() / len(topics) - 1) / (len(topics) - 1)
    axes.axhline(chance, color=COLOURS[0], linestyle="--", linewidth=1, label="chance")
    labels = [f"{name}\n{weights.any(axis=0).sum()} features" for name, weights in fits.items()]
    axes.set_xticks(places, labels, size=8)
    axes.set(ylim=(0, 1.08), title=f"Tasks whose most alike task has their topic, {shots} shots")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(False, axis="x")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def measure_agreement(weights: Array, topics: Array) -> float:
    """Return the share of the tasks whose weights correlate best with those of a task of their topic.

    `weights` is (tasks, features). What all tasks have in common is taken off. A tie counts in proportion,
    so weights that are all alike, or all zero, score as chance does.
    """
    unit = weights - weights.mean(axis=0, dtype=np.float64)
    unit /= np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-300)
    likeness = unit @ unit.T
    np.fill_diagonal(likeness, -np.inf)
    nearest = likeness >= likeness.max(axis=1, keepdims=True) - 1e-9
    return float(np.mean((nearest & (topics[:, None] == topics)).sum(axis=1) / nearest.sum(axis=1)))


def _load_tasks(summary: dict[str, Any], shots: int) -> tuple[benchkit.Rows, Array]:
    """Return the first split's training rows, and the class that each task stands for."""
    from sklearn.preprocessing import normalize, scale

    design = {"seed": summary["options"]["seed"], "classes": summary["options"]["classes"] or None}
    with TemporaryDirectory() as folder:
        label = summary["datasets"][0]["label"]
        table = benchkit.splits(label, data=folder, scenario="multitask", shots=[shots], splits=1, **design)
        with np.load(Path(folder, table.data.iloc[0])) as saved:
            X, classes, scaling = saved["X"], saved["y"], str(saved["scaling"])
    train = table[table.role == "train"]
    X = {"unit": normalize, "standard": scale}.get(scaling, np.asarray)(X[train.row])
    rows = benchkit.Rows(
        X, train.label.to_numpy(int), {"all": slice(0, X.shape[1])}, train.task.to_numpy(int)
    )
    return rows, classes[train[train.label == 1].groupby("task").row.first()]


def _find_topics(entry: dict[str, Any], names: Array) -> Array:
    dataset = build_dataset(entry)
    groups = (dataset.survey() if hasattr(dataset, "survey") else dataset.load()).groups
    topics = [[topic for topic, members in groups.items() if name in members] for name in names]
    if any(len(found) != 1 for found in topics):
        raise ValueError(f"the figure needs each class in just one group, and {entry['name']} is not so")
    return np.ravel(topics)
