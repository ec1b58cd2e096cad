"""Migrations from what earlier releases stored to today's format."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from benchkit.results.analysis import Analysis
from benchkit.results.measurements import ALL_SPLITS, Cell, Series, make_measurements

FORMAT = 3
Json = dict[str, Any]
# Format 1 knew these metrics by their names.
_ROLES = {"fit_seconds": "time", "memory_bytes": "memory", "old_accuracy": "old", "new_accuracy": "new"}


def migrate_summary(summary: Json) -> Json:
    """Return `summary.json` in today's format, with the question that it answered."""
    for migrate in (_migrate_format_1, _migrate_format_2)[summary["format"] - 1 :]:
        summary = migrate(summary)
    return summary


def _migrate_format_1(summary: Json) -> Json:
    options, metrics = summary["options"], summary["metrics"]
    question = {key: options[key] for key in ("alpha", "pairs")} | {
        "reference": options["methods"][0],
        "metric": None,
        "family": "shots",
        "margin": 1.0 if metrics[options["metrics"][0]]["percent"] else None,
    }
    splits = {
        dataset["label"]: [options["splits"]] * len(dataset["shots"]) for dataset in summary["datasets"]
    }
    return summary | {
        "format": 2,
        "question": question,
        "metrics": {name: facts | {"role": _ROLES.get(name, "")} for name, facts in metrics.items()},
        "input_warnings": summary["warnings"],
        "units": [
            {"dataset": label, "kind": "split", "counts": n, "splits": n} for label, n in splits.items()
        ],
        "overall": [],
        "tests": [test | {"p_adjusted": test["p_holm"]} for test in summary["tests"]],
        "doubt": None,
    }


def _migrate_format_2(summary: Json) -> Json:
    episodic = {score["dataset"] for score in summary.get("episodes", ())}

    def describe_setting(dataset: Json) -> str:
        ways = dataset["label"] in episodic and dataset["scenario"].get("ways")
        return f"{ways}-way" if ways else ""

    def describe_resampling(dataset: Json) -> list[Json]:
        if dataset["label"] in episodic or dataset.get("unit", "split") != "split" or not dataset["rows"]:
            return []
        # A split tests at most this share of the data, so --test crossed errs on the safe side.
        scope = "target_rows" if dataset.get("adapts") else "new_rows"
        shares = zip(dataset["shots"], dataset["test_shares"], strict=True)
        return [{"shots": shots, "scope": scope, "share": ratio / (1 + ratio)} for shots, ratio in shares]

    return summary | {
        "format": 3,
        "question": summary["question"] | {"test": "wilcoxon", "rank_every_set": True},
        "datasets": [
            dataset | {"resampling": describe_resampling(dataset), "setting": describe_setting(dataset)}
            for dataset in summary["datasets"]
        ],
    }


def migrate_tallies(lines: Iterable[bytes]) -> pd.DataFrame:
    """Return the measurements that format 2 kept in `tallies.jsonl`."""
    cells: dict[Cell, Iterable[Series]] = {}
    for tally in map(json.loads, lines):
        split = ALL_SPLITS if tally["split"] is None else tally["split"]
        cells[tally["dataset"], tally["method"], split, tally["shots"]] = _read_tally(tally)
    return make_measurements(cells)


def _read_tally(tally: Json) -> Iterator[Series]:
    for name, (total, trials) in tally["recalls"].items():
        yield Series("class", "recall", [name], [total / trials], trials)
    for choice in tally["choices"]:
        key = json.dumps(choice["value"])
        yield Series("choice", choice["parameter"], [key], [choice["at_edge"]], choice["trials"])
    for text, trials in tally["warnings"].items():
        yield Series("warning", "", [text], [1], trials)
    if tally["unscored"]:
        yield Series("trial", "unscored", [""], [1])
    for name in ("skill", "constant") if (trials := tally["trials"]) else ():
        yield Series("trial", name, [""], [tally[name] / trials], trials)
    for unit, scores in tally["parts"].items():
        yield from (Series("unit", metric, [unit], [value]) for metric, value in scores.items())
    for metric, (count, total, squares) in tally["episodes"].items():
        if count:
            yield Series("episode", metric, ["mean", "square"], [total / count, squares / count], count)
    for chain in tally["chains"]:
        for step, accuracy in enumerate(chain["accuracy"]):
            found: list[tuple] = [
                ("step", name, "", chain[name][step]) for name in ("classes", "memory_bytes")
            ]
            found += [
                ("step", "accuracy", *pair) for pair in [("", accuracy), *enumerate(chain["matrix"][step])]
            ]
            found += [("unit", "accuracy", unit, values[step]) for unit, values in enumerate(chain["parts"])]
            for by, metric, key, value in found:
                if value is not None:
                    yield Series(by, metric, [str(key)], [value], step=step)


def recover_measurements(stored: Analysis, first_shots: dict[str, Any]) -> pd.DataFrame:
    """Return the totals that a summary holds, for a folder that has no other measurements."""
    cells: dict[Cell, list[Series]] = defaultdict(list)
    for hard in stored.hardest:
        for method, recall in hard.recall.items():
            cells[hard.dataset, method, ALL_SPLITS, hard.shots].append(
                Series("class", "recall", [hard.name], [recall])
            )
    for chosen in stored.chosen:
        cells[chosen.dataset, chosen.method, ALL_SPLITS, first_shots[chosen.dataset]] += [
            Series("choice", chosen.parameter, [json.dumps(value.value)], [value.at_edge], value.trials)
            for value in chosen.values
        ]
    return make_measurements(cells)
