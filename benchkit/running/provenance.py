"""The runner's last step: from its record to a `Run`."""

import contextlib
import os
import platform
import shlex
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import metadata

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.jsonable import Json, to_jsonable
from benchkit._utils.notices import sort_shots
from benchkit.planning.options import Options
from benchkit.planning.plan import Plan
from benchkit.planning.study import DatasetPlan
from benchkit.registry.discovery import DISTRIBUTION
from benchkit.registry.parameters import get_values
from benchkit.registry.specs import format_value, join_names
from benchkit.results import table
from benchkit.results.run import Counts, DatasetRecord, Design, MetricRecord, Origin, Run
from benchkit.running.dependencies import NUMERIC
from benchkit.running.record import Record, make_tables

_SKETCH_SIZE = 48


def describe_run(plan: Plan, record: Record) -> Run:
    """Return the run of all the trials that the record holds."""
    options, recorders = plan.options, [record.datasets[study.label] for study in plan.studies]
    for recorder in recorders:
        recorder.sort([entry.label for entry in plan.entries])
    results = [result for recorder in recorders for result in recorder.results]
    trials, measurements, predictions = make_tables(recorders)
    settings = {key: format_value(value) for key, value in options.set.items()}
    return Run(
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        trials=Counts(record.run, record.cached, sum(result.status != "ok" for result in results)),
        design=Design(
            plan.kin[0],
            settings,
            options.classes,
            len({result.split for result in results}),
            options.seed,
            options.targets,
            options.timeout,
        ),
        command=_write_command(plan),
        methods=[
            Origin(
                one.label,
                one.info.name,
                one.package,
                _to_json(one.parameters),
                str(one.info.citation),
                remarks=list(one.remarks),
                variant=one.variant,
                candidates=len(one.candidates),
                tuned_by=_list_ways(plan) if one.candidates else (),
                transductive=bool(one.info.transductive) or one.label in record.transductive,
                is_baseline=any(name.rpartition(":")[2] in one.info.reference_for for name in plan.kin),
            )
            for one in plan.entries
        ],
        datasets=[_describe_dataset(study, record) for study in plan.studies],
        metrics={
            label: MetricRecord(bool(one.info.higher_is_better), bool(one.info.percent), str(one.info.role))
            for study in plan.studies
            for label, one in study.metrics.items()
        },
        broken_metrics={name: why for recorder in recorders for name, why in recorder.scorer.errors.items()},
        notes=plan.notes,
        input_warnings=plan.warnings,
        versions=_list_versions(plan),
        table_sha256=table.compute_checksum(trials),
        table=trials,
        measurements=measurements,
        predictions=predictions,
    )


def _list_ways(plan: Plan) -> list[str]:
    return list(dict.fromkeys(way for ways in plan.folds for way in ways))


def _to_json(values: Mapping[str, object]) -> dict[str, Json]:
    return {name: to_jsonable(value) for name, value in values.items()}


def _describe_dataset(study: DatasetPlan, record: Record) -> DatasetRecord:
    provider, data = study.provider, study.on("").data
    # A table given from Python is a parameter too, but its rows have no place in a report.
    parameters = {name: value for name, value in get_values(provider.dataset).items() if _is_setting(value)}
    recorder = record.datasets[study.label]
    shots = sort_shots(recorder.coverage)
    return DatasetRecord(
        *(
            study.label,
            provider.info.name,
            provider.package,
            _to_json(parameters),
            str(provider.info.citation),
        ),
        remarks=[note for one in study.variants.values() for note in one.data.notes],
        sha256=list(record.data_hashes[study.label]),
        generated=provider.generated,
        rows=data.X.shape[0],
        features=data.X.shape[1],
        classes=len(np.unique(data.y)),
        tasks=None if data.task is None else len(np.unique(data.task)),
        scaling=data.scaling,
        scenario=_to_json(get_values(study.scenario)),
        design=" ".join(filter(None, [str(study.info.describe() or ""), *study.describe_data()])),
        targets=len(recorder.targets),
        shots=shots,
        test_shares=[recorder.coverage[value].test_ratio for value in shots],
        metrics=list(study.metrics),
        tested=study.tested,
        unit=study.fixed.unit if study.fixed else "split",
        adapts=study.label in record.adapting,
        setting=str(getattr(study.scenario, "setting", "")),
        resampling=recorder.describe_resampling(shots),
        minhash=_sketch_rows(data.X),
    )


def _sketch_rows(X: NDArray) -> str:
    """Return the smallest hashes of the rows. Two sets that share rows share some of these."""
    weights = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * np.uint64(
        2
    ) + np.uint64(1)
    step = max(1, 2**20 // X.shape[1])
    # Whole numbers wrap exactly, where a sum of floats would depend on the row's place.
    chunks = (np.array(X[start : start + step], np.float32, order="C") for start in range(0, len(X), step))
    hashes = np.concatenate([chunk.view(np.uint32) @ weights for chunk in chunks]) >> np.uint64(32)
    return " ".join(f"{value:08x}" for value in np.unique(hashes)[:_SKETCH_SIZE].tolist())


def _is_setting(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, str | int | float) for item in value)
    return isinstance(value, str | int | float | os.PathLike | None)


def _list_versions(plan: Plan) -> dict[str, str]:
    packages = [entry.package for entry in plan.entries] + [study.provider.package for study in plan.studies]
    versions = {"python": platform.python_version()}
    for name in dict.fromkeys([DISTRIBUTION, *NUMERIC.values(), *packages]):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions | {file.path.name: f"sha256:{file.sha256}" for file in plan.files}


def _write_command(plan: Plan) -> str | None:
    """All that decides the results, and nothing about where they go. None if Python objects took part."""
    options = plan.options
    typed = [entry.typed for entry in plan.entries] + [study.provider.typed for study in plan.studies]
    if not all(typed + [isinstance(item, str | None) for item in (options.scenario, *options.metrics)]):
        return None
    words = ["--methods", ",".join(map(str, options.methods))]
    words += [word for study in plan.studies for word in ("--dataset", study.label)]
    words += ["--scenario", str(options.scenario or plan.kin[0])]
    words += [
        word for key, value in options.set.items() for word in ("--set", f"{key}={format_value(value)}")
    ]
    words += ["--tune"] * options.tune
    lists = {
        "--shots": ",".join(map(str, options.shots)),
        "--classes": join_names(options.classes),
        "--metrics": ",".join(map(str, options.metrics)),
    }
    words += [word for flag, text in lists.items() if text for word in (flag, text)]
    words += ["--splits", str(options.splits), "--seed", str(options.seed)]
    given, defaults = vars(options), vars(Options())
    for key in ("targets", "alpha", "pairs", "family", "test", "margin", "timeout"):
        if given[key] != defaults[key]:
            words += [f"--{key}", str(given[key])]
    words += [word for path in options.plugin for word in ("--plugin", str(path))]
    return shlex.join(["benchkit", "compare", *words])
