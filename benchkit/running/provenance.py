"""Describing a finished comparison as a `Run`, with what it takes to repeat it."""

import contextlib
import json
import os
import platform
import shlex
import sys
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import metadata

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.files import Json, to_jsonable
from benchkit._utils.notices import sort_shots
from benchkit.planning.design import DatasetPlan
from benchkit.planning.entry import Entry
from benchkit.planning.options import Options
from benchkit.planning.plan import Plan
from benchkit.registry.discovery import DISTRIBUTION
from benchkit.registry.parameters import get_values
from benchkit.registry.specs import format_value, join_names
from benchkit.results import table
from benchkit.results.run import ONE_SEED, Counts, DatasetRecord, Design, MetricRecord, Origin, Run
from benchkit.running.dependencies import NUMERIC, list_distributions
from benchkit.running.fingerprints import digest_code
from benchkit.running.record import Record, make_tables

_SKETCH_SIZE = 48
# A method that warns in most trials may be running with a handicap. Deprecations are none.
_WARNING_LIMITS = {
    "ConvergenceWarning": "did not converge in most trials",
    "UserWarning": "gave a warning in most trials",
}


def describe_run(plan: Plan, record: Record) -> Run:
    """Return the run of all the trials that the record holds."""
    options, recorders = plan.options, [record.datasets[dataset.label] for dataset in plan.datasets]
    for recorder in recorders:
        recorder.sort([entry.label for entry in plan.entries])
    results = [result for recorder in recorders for result in recorder.results]
    trials, measurements, predictions = make_tables(recorders)
    settings = {key: format_value(value) for key, value in options.set.items()}
    config = _list_settings(plan)
    return Run(
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        trials=Counts(record.run, record.cached, sum(result.status != "ok" for result in results)),
        design=Design(
            plan.scenarios[0],
            settings,
            options.classes,
            len({result.split for result in results}),
            options.seed,
            options.targets,
            options.timeout,
        ),
        command=_write_command(config, options) if config else None,
        config=config,
        methods=[
            Origin(
                entry.label,
                entry.info.name,
                entry.package,
                _to_json(entry.parameters),
                str(entry.info.citation),
                remarks=[remark.text for remark in entry.remarks],
                limits=_list_limits(entry, record),
                is_swept=bool(entry.sweep),
                variant=entry.backbone,
                code=digest_code(entry.method, plan.files),
                candidates=len(entry.candidates),
                tuned_by=_list_fold_kinds(plan) if entry.candidates else (),
                transductive=bool(entry.info.transductive) or entry.label in record.transductive,
                uses_names=bool(entry.info.needs_names),
                is_baseline=any(
                    name.rpartition(":")[2] in entry.info.reference_for for name in plan.scenarios
                ),
            )
            for entry in plan.entries
        ],
        datasets=[_describe_dataset(dataset, record) for dataset in plan.datasets],
        metrics={
            label: MetricRecord(
                bool(measure.info.higher_is_better), bool(measure.info.percent), str(measure.info.role)
            )
            for dataset in plan.datasets
            for label, measure in dataset.metrics.items()
        },
        broken_metrics={name: why for recorder in recorders for name, why in recorder.scorer.errors.items()},
        notes=plan.notes,
        input_warnings=plan.warnings,
        versions=_list_versions(plan, record),
        table_sha256=table.compute_checksum(trials),
        table=trials,
        measurements=measurements,
        predictions=predictions,
    )


def _list_limits(entry: Entry, record: Record) -> list[str]:
    """Return what the verdict must say of a method, as clauses that follow its name."""
    limits = [remark.limit for remark in entry.remarks if remark.limit]
    for recorder in record.datasets.values():
        warned = [
            {series.keys[0].partition(":")[0] for series in result.series if series.by == "warning"}
            for result in recorder.results
            if result.method == entry.label
        ]
        limits += [
            limit
            for kind, limit in _WARNING_LIMITS.items()
            if 2 * sum(kind in kinds for kinds in warned) > len(warned)
        ]
    return list(dict.fromkeys(limits))


def _list_fold_kinds(plan: Plan) -> list[str]:
    return list(dict.fromkeys(kind for kinds in plan.folds for kind in kinds))


def _to_json(values: Mapping[str, object]) -> dict[str, Json]:
    return {name: to_jsonable(value) for name, value in values.items()}


def _describe_dataset(dataset: DatasetPlan, record: Record) -> DatasetRecord:
    provider, data = dataset.provider, dataset.features.get_data("")
    # A table given from Python is a parameter too, but its rows have no place in a report.
    parameters = {name: value for name, value in get_values(provider.dataset).items() if _is_setting(value)}
    recorder = record.datasets[dataset.label]
    shots, embedded = sort_shots(recorder.coverage), dataset.features.extracted.values()
    return DatasetRecord(
        *(
            dataset.label,
            provider.info.name,
            provider.package,
            _to_json(parameters),
            str(provider.info.citation),
        ),
        remarks=[note for rows in embedded for note in rows.notes],
        class_texts={
            backbone: dict(zip(map(str, names.classes.tolist()), names.texts, strict=False))
            for backbone, names in dataset.features.class_names.items()
        },
        sha256=list(record.data_hashes[dataset.label]),
        generated=provider.generated,
        rows=data.X.shape[0],
        features=data.X.shape[1],
        classes=len(np.unique(data.y)),
        tasks=None if data.task is None else len(np.unique(data.task)),
        scaling=data.scaling,
        scenario=_to_json(get_values(dataset.scenario)),
        design=" ".join(filter(None, [str(dataset.info.describe() or ""), *dataset.describe_data()])),
        targets=len(recorder.targets),
        shots=shots,
        test_shares=[recorder.coverage[value].test_ratio for value in shots],
        metrics=list(dataset.metrics),
        tested=dataset.tested,
        unit=dataset.fixed.unit if dataset.fixed else "split",
        adapts=dataset.label in record.adapting,
        setting=str(getattr(dataset.scenario, "setting", "")),
        resampling=recorder.describe_resampling(shots),
        limits=dataset.list_limits() + ([ONE_SEED] if dataset.fixed and dataset.fixed.seeds == 1 else []),
        minhash=_sketch_rows(data.X),
    )


def _sketch_rows(X: NDArray) -> str:
    """Return the smallest hashes of the rows. Two sets that share rows share some of these."""
    weights = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | np.uint64(1)
    step = max(1, 2**20 // X.shape[1])
    # Whole numbers wrap exactly, where a sum of floats would depend on the row's place.
    chunks = (np.array(X[start : start + step], np.float32, order="C") for start in range(0, len(X), step))
    hashes = np.concatenate([chunk.view(np.uint32) @ weights for chunk in chunks]) >> np.uint64(32)
    return " ".join(f"{value:08x}" for value in np.unique(hashes)[:_SKETCH_SIZE].tolist())


def _is_setting(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, str | int | float) for item in value)
    return isinstance(value, str | int | float | os.PathLike | None)


def _list_versions(plan: Plan, record: Record) -> dict[str, str]:
    """Return the versions of the plugins' packages and files, and of all that was imported where they ran."""
    packages = [entry.package for entry in plan.entries] + [
        dataset.provider.package for dataset in plan.datasets
    ]
    versions = {"python": platform.python_version()}
    for name in dict.fromkeys([DISTRIBUTION, *NUMERIC.values(), *packages]):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    # Fits in this process may use any module that it has loaded.
    modules = {*sys.modules} if plan.options.jobs == 0 and not plan.options.scheduler else set()
    modules |= {
        fact[1] for facts in record.imports for fact in json.loads(facts) if fact[0] == "module" and fact[-1]
    }
    versions |= list_distributions({module.partition(".")[0] for module in modules})
    return versions | {file.path.name: f"sha256:{file.sha256}" for file in plan.files}


def _list_settings(plan: Plan) -> dict[str, Json] | None:
    """Return the options that decide the fits, as a config has them, or None if Python objects took part."""
    options = plan.options
    typed = [entry.typed for entry in plan.entries] + [dataset.provider.typed for dataset in plan.datasets]
    if not all(typed + [isinstance(item, str | None) for item in (options.scenario, *options.metrics)]):
        return None
    settings = {
        "methods": options.methods,
        "dataset": [dataset.label for dataset in plan.datasets],
        "scenario": options.scenario or plan.scenarios[0],
        "set": [f"{key}={format_value(value)}" for key, value in options.set.items()],
        "tune": options.tune or None,
        "selection": options.selection if options.tune else None,
        **{
            key: vars(options)[key]
            for key in ("shots", "classes", "metrics", "splits", "seed", "targets", "timeout")
        },
        "plugin": list(map(str, options.plugin)),
    }
    return {key: value for key, value in _to_json(settings).items() if value not in (None, [])}


def _write_command(config: Mapping[str, Json], options: Options) -> str:
    """Return the command that gives the same results, under the same names."""
    given, defaults = vars(options), vars(Options())
    asked = {key: given[key] for key in ("alpha", "pairs", "family", "test", "margin", "spread")}
    values = {**config, **{key: value for key, value in asked.items() if value != defaults[key]}}
    values["rename"] = [f"{label}={name}" for label, name in options.rename.items()]
    words = []
    for key, value in values.items():
        items = list(map(str, value if isinstance(value, list) else [value]))
        if key in ("methods", "shots", "classes", "metrics"):
            items = [join_names(items) if key == "classes" else ",".join(items)]
        words += ["--tune"] if key == "tune" else [word for item in items for word in (f"--{key}", item)]
    return shlex.join(["benchkit", "compare", *words])
