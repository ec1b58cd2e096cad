"""From what earlier releases stored to today's format."""

from typing import Any

from benchkit.results.analysis import Analysis
from benchkit.results.run import Choice, Run, Tally

FORMAT = 2
# Format 1 knew these metrics by their names.
_ROLES = {"fit_seconds": "time", "memory_bytes": "memory", "old_accuracy": "old", "new_accuracy": "new"}


def migrate_summary(summary: dict[str, Any]) -> dict[str, Any]:
    if summary["format"] == FORMAT:
        return summary
    options, metrics = summary["options"], summary["metrics"]
    question = {key: options[key] for key in ("alpha", "pairs")} | {
        "reference": options["methods"][0],
        "metric": None,
        "family": "shots",
        "margin": 1.0 if metrics[options["metrics"][0]]["percent"] else None,
    }
    splits = {one["label"]: [options["splits"]] * len(one["shots"]) for one in summary["datasets"]}
    return summary | {
        "format": FORMAT,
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


def recover_tallies(run: Run, stored: Analysis) -> list[Tally]:
    """For a folder without tallies, the totals that its summary has."""
    return [
        Tally(
            dataset.label,
            method,
            None,
            dataset.shots[0],
            {
                entry.name: (entry.recall[method], 1)
                for entry in stored.hardest
                if entry.dataset == dataset.label and method in entry.recall
            },
            [
                Choice(entry.parameter, one.value, one.at_edge, one.trials)
                for entry in stored.chosen
                if (entry.dataset, entry.method) == (dataset.label, method)
                for one in entry.values
            ],
        )
        for dataset in run.datasets
        for method in run.labels
    ]
