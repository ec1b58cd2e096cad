"""How benchkit is looked at, both when the fixtures were made and in the tests."""

import dataclasses
import inspect
import json
import os
import sqlite3
from contextlib import closing
from importlib import metadata
from pathlib import Path
from unittest import mock

import pluggy

import benchkit
import benchkit.protocols.hooks

DATASETS = {
    "incremental": ["words", "numbers"],
    "multitask": ["words", "numbers", "tasks", "drawn"],
    "novel-task": ["words", "numbers", "tasks", "drawn"],
}
TRAITS = {"higher_is_better": True, "percent": False, "needs_scores": False}


def describe_parameters(function):
    """Name, kind and, where there is one, the default."""
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    factories = {field.name: field.default_factory for field in fields}
    found = []
    for name, parameter in inspect.signature(function).parameters.items():
        factory = factories.get(name, dataclasses.MISSING)
        default = parameter.default if factory is dataclasses.MISSING else factory()
        found.append({"name": name, "kind": parameter.kind.name})
        if default is not parameter.empty:
            found[-1]["default"] = json.loads(json.dumps(default, default=repr))
    return found


def find_built_ins(kind):
    """What the distribution's entry points announce through one hook, by name."""
    manager = pluggy.PluginManager("benchkit")
    manager.add_hookspecs(benchkit.protocols.hooks.Hooks)
    for point in metadata.distribution("benchkit-transfer").entry_points.select(group="benchkit"):
        manager.register(point.load())
    return {item.name: item for items in getattr(manager.hook, f"benchkit_{kind}")() for item in items}


def record_trials(scenario, folder):
    """All that a method and a metric are given in a scenario, in an order that no schedule changes."""
    log = folder / f"{scenario}.log"
    with mock.patch.dict(os.environ, RECORDER_LOG=str(log)):
        results = benchkit.compare(
            ["recorder"],
            DATASETS[scenario],
            scenario=scenario,
            plugin=[str(Path(__file__).with_name("recorder.py"))],
            metrics=["test_labels"],
            shots=[1, 3],
            splits=2,
            seed=7,
            targets=2 if scenario != "multitask" else None,
            jobs=0,
            cache=False,
            track=False,
            out=folder / scenario,
        )
    assert results.ok, results.summary["failures"]
    entries = [json.loads(line) for line in sorted(set(log.read_text("utf-8").splitlines()))]
    scored = results.trials[results.trials["metric"] == "test_labels"]
    return {
        "fits": [entry for entry in entries if "train" in entry],
        "outcomes": [entry for entry in entries if "classes" in entry],
        "trials": sorted(
            f"{row.dataset}, split {row.split}, target {row.target}, {row.shots} shots: {row.value:.4f}"
            for row in scored.itertuples()
        ),
    }


def read_store(database):
    """What an MLflow store holds of each run, but for where its files are."""
    queries = {
        "runs": "SELECT run_uuid, name, status, lifecycle_stage, experiment_id FROM runs",
        "params": 'SELECT run_uuid, "key", value FROM params',
        "metrics": 'SELECT run_uuid, "key", value, step FROM metrics',
        "tags": 'SELECT run_uuid, "key", value FROM tags',
    }
    with closing(sqlite3.connect(database)) as connection:
        return {table: set(connection.execute(query)) for table, query in queries.items()}
