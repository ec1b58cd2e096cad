"""Scoring a model on labelled rows, alone or against the model that it was updated from."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit._utils.notices import count_noun, join_words, say
from benchkit.models.state import State, locate_labels, read_labelled, take_rows
from benchkit.models.updating import hash_rows
from benchkit.protocols import BadInput, NewRows, Outcome
from benchkit.registry.discovery import Registry
from benchkit.reports.blocks import Block, Table, Text
from benchkit.reports.terminal import render

_ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - _ALPHA / 2)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's scores on labelled rows. From `Model.evaluate`; printing it gives the command's text.

    Attributes
    ----------
    summary : dict
        What ``benchkit evaluate --json`` prints: `accuracy` with `ci_low` and `ci_high`, `metrics`,
        `classes`, and more.
    """

    summary: dict[str, Any]

    @property
    def classes(self) -> pd.DataFrame:
        """A row for each class in the data: its `rows`, `accuracy` with the interval, and `precision`."""
        return pd.DataFrame(self.summary["classes"]).set_index("label")

    def __repr__(self) -> str:
        return render(_list_blocks(self.summary))


def evaluate_state(state: State, data: Any, options: dict[str, Any], against: State | None) -> Evaluation:
    """Score a model, and compare it with an earlier one if that is given."""
    ours, theirs = _list_learnt(state), _list_learnt(against or state)
    if 0 < len(ours) < len(theirs) and theirs[: len(ours)] == ours:
        raise BadInput(
            "--against takes the earlier model, and its lineage shows the later one. Swap the two."
        )
    new, limits = _read_test(state, data, options)
    labels = state.summary["labels"]
    true, predicted = locate_labels(new.labels, labels), state.predict(new)
    if not (is_known := true >= 0).any():
        raise BadInput(
            f"No row has one of the model's labels, such as '{labels[0]}'. The first is '{new.labels[0]}'. "
            "Add rows of its classes, or name another column with label=."
        )
    subjects = new.columns.get("subject", np.arange(len(true)))
    units, hits = np.unique(subjects, return_inverse=True)[1], true == predicted
    summary: dict[str, Any] = {
        "method": state.summary["method"],
        **_estimate(hits[is_known], units[is_known]),
    }
    summary |= {"unit": "subject" if "subject" in new.columns else "row", "limits": limits}
    summary["unknown"] = {
        "rows": int((~is_known).sum()),
        "labels": sorted(set(np.array(new.labels)[~is_known].tolist())),
    }
    probabilities, novelty, summary["rejected"] = None, None, None
    if calibration := state.fitted.calibration:
        probabilities, novelty = state.assess(new)
        is_rejected = novelty > calibration.threshold
        summary["rejected"] = {
            "known": _average(is_rejected[is_known]),
            "unknown": _average(is_rejected[~is_known]),
        }
    summary["metrics"] = dict(_compute_metrics(true, predicted, len(labels), probabilities, novelty))
    summary["classes"] = [
        {
            "label": labels[place],
            **_estimate(hits[true == place], units[true == place]),
            "precision": _average(hits[is_known & (predicted == place)]),
        }
        for place in np.unique(true[is_known]).tolist()
    ]
    summary["against"] = None
    if against is not None:
        if against.reader != state.reader:
            new = _read_test(against, data, options)[0]
        earlier = locate_labels(new.labels, against.summary["labels"])
        summary["against"] = _compare(hits, earlier == against.predict(new), earlier >= 0, is_known, units)
    return Evaluation(json.loads(json.dumps(summary)))


def _list_learnt(state: State) -> list[str]:
    return [item["rows_sha256"] for item in state.summary.get("lineage", ())]


def _read_test(state: State, data: Any, options: dict[str, Any]) -> tuple[NewRows, list[str]]:
    """Return the rows to score, and what limits a score on them."""
    new, limits = read_labelled(state, data, options), []
    if hash_rows(state.prepare_rows(new)[0]) in _list_learnt(state):
        limits.append("the model has learnt from these very rows, so new ones will score lower")
    parts = set(new.columns.get("part", ()))
    if len(parts) > 1:
        say(f"Only the part {(part := 'test' if 'test' in parts else 'val')} is scored.")
        new = take_rows(new, new.columns["part"] == part)
    return new, limits


def _average(values: NDArray) -> float | None:
    return float(values.mean()) if len(values) else None


def _estimate(hits: NDArray, units: NDArray) -> dict[str, Any]:
    """Return the accuracy with Wilson's interval, for as many rows as the units' are worth."""
    rows, share = len(hits), float(hits.mean())
    count, size = len(np.unique(units)), float(len(hits))
    if count < rows:
        from scipy.stats import t

        # Korn and Graubard's effective size. Without any variation, a unit counts as one row.
        variance = (np.bincount(units, hits - share) ** 2).sum() / rows**2 * count / max(count - 1, 1)
        size = count
        if variance > 1e-12 and count > 1:
            size = min(rows, share * (1 - share) / variance * (_Z / t.ppf(1 - _ALPHA / 2, count - 1)) ** 2)
    centre = (share * size + _Z**2 / 2) / (size + _Z**2)
    half = _Z * np.sqrt(share * (1 - share) * size + _Z**2 / 4) / (size + _Z**2)
    return {
        "rows": rows,
        "accuracy": share,
        "ci_low": max(centre - half, 0),
        "ci_high": min(centre + half, 1),
    }


def _compute_metrics(
    true: NDArray, predicted: NDArray, classes: int, probabilities: NDArray | None, novelty: NDArray | None
) -> Iterator[tuple[str, float]]:
    """Yield the built-in metrics that weigh classes alike or judge confidence, where they have a value."""
    for plugin in Registry(()).metrics.entries():
        info = plugin.info
        if plugin.built_in and (info.role == "balanced" or (info.needs_confidence and novelty is not None)):
            rows = slice(None) if info.needs_unknown else true >= 0
            outcome = Outcome(
                *(true[rows], predicted[rows], np.arange(classes)),
                probabilities=None if probabilities is None else probabilities[rows],
                novelty=None if novelty is None else novelty[rows],
            )
            if np.isfinite(value := float(plugin.value().score(outcome))):
                yield plugin.name, value


def _compare(
    now: NDArray, before: NDArray, is_old: NDArray, is_known: NDArray, units: NDArray
) -> dict[str, Any]:
    """Compare two models' hits on the old classes by the sign test, which on rows is McNemar's exact test."""
    from scipy.stats import binomtest

    if not is_old.any():
        raise BadInput("No row has a class of the --against model. Add rows of the old classes.")
    changes = np.bincount(units[is_old], now[is_old] * 1.0 - before[is_old])
    gained, lost = int((changes > 0).sum()), int((changes < 0).sum())
    p = float(binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0
    is_new = is_known & ~is_old
    return {
        "before": _estimate(before[is_old], units[is_old]),
        "old": _estimate(now[is_old], units[is_old]),
        "new": _estimate(now[is_new], units[is_new]) if is_new.any() else None,
        "difference": float(now[is_old].mean() - before[is_old].mean()),
        "gained": gained,
        "lost": lost,
        "p": p,
        "decision": "undecided" if p >= _ALPHA else "better" if gained > lost else "worse",
    }


def _format(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _format_estimate(item: dict[str, Any]) -> Sequence[str]:
    interval = f"{_format(item['ci_low'])} to {_format(item['ci_high'])}"
    return f"{item['rows']:,}", _format(item["accuracy"]), interval


def _list_blocks(summary: dict[str, Any]) -> Iterator[Block]:
    header = ["rows", "accuracy", "95% interval"]
    yield Table(
        "By class (%)",
        ["class", *header, "precision"],
        [
            [str(item["label"]), *_format_estimate(item), _format(item["precision"])]
            for item in summary["classes"]
        ],
    )
    plugins = Registry(()).metrics
    scores = [
        f"{name} {_format(value) + '%' if plugins.find(name, True).info.percent else format(value, '.3f')}"
        for name, value in summary["metrics"].items()
    ]
    rows, accuracy, interval = _format_estimate(summary)
    over = ", over subjects" if summary["unit"] == "subject" else ""
    limits = "".join(f", but {limit}" for limit in summary["limits"])
    lines = [
        f"Accuracy {accuracy}% on {rows} rows (95% interval {interval}{over}){limits}.",
        f"Also: {', '.join(scores)}.",
    ]
    unknown, rejected = summary["unknown"], summary["rejected"]
    if unknown["rows"]:
        names = join_words((f"'{label}'" for label in unknown["labels"]), most=4)
        lines[0] += (
            f" That leaves out {count_noun(unknown['rows'], 'row')} of {names}, which it does not know."
        )
    if rejected:
        others = f", and {_format(rejected['unknown'])}% of the others" if unknown["rows"] else ""
        lines.append(f"--reject turns down {_format(rejected['known'])}% of the rows of its classes{others}.")
    yield Text("\n".join(lines))
    if against := summary["against"]:
        names_of = {"before": "old, before", "old": "old, now", "new": "new"}
        cells = [[name, *_format_estimate(against[key])] for key, name in names_of.items() if against[key]]
        yield Table("Against the earlier model (%)", ["classes", *header], cells)
        decision = against["decision"]
        verdict = "is not significant" if decision == "undecided" else f"makes them significantly {decision}"
        yield Text(
            f"The change on the old classes, {100 * against['difference']:+.1f} points, {verdict}: "
            f"{count_noun(against['lost'], summary['unit'])} got worse and {against['gained']:,} better "
            f"(exact sign test, p = {against['p']:.2g})."
        )
