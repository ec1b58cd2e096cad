"""Joining runs into the one run that would have done it all."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd

from benchkit._utils.notices import format_shots, sort_shots
from benchkit.protocols import Shots
from benchkit.registry.info import COST_ROLES
from benchkit.results import table
from benchkit.results.agreement import Source, refuse_merge, require_agreement
from benchkit.results.measurements import ALL_SPLITS, CELL, KEYS, Cell
from benchkit.results.predictions import decode_predictions, encode_predictions, rename_datasets
from benchkit.results.run import (
    ELSEWHERE,
    ONE_SEED,
    Counts,
    DatasetRecord,
    MetricRecord,
    Origin,
    Resampling,
    Run,
)
from benchkit.results.table import Row


def merge_runs(sources: Sequence[Source]) -> Run:
    """Return the one run that would have done all that the sources did, or refuse if there is none."""
    if len(sources) == 1:
        return sources[0].run
    sources = _unify_labels(sources)
    require_agreement(sources)
    runs = [source.run for source in sources]
    metrics = {name: record for run in runs for name, record in run.metrics.items()}
    methods: dict[str, Origin] = {}
    records = defaultdict(list)
    for run in runs:
        for method in run.methods:
            if methods.setdefault(method.label, method).package == ELSEWHERE != method.package:
                methods[method.label] = method
        for dataset in run.datasets:
            records[dataset.label].append(dataset)
    rows = _merge_rows(sources, metrics)
    datasets = [_merge_datasets(versions, rows) for versions in records.values()]
    trials = table.make_table(_sort_rows(rows, list(methods), datasets), digests=True)
    measurements, notes = _merge_measurements(sources)
    checksum = table.compute_checksum(trials)
    fitted = len({row[:5] for row in rows if methods[row.method].package != ELSEWHERE})
    fresh = min(fitted, sum(run.trials.run for run in runs))
    designs = [run.design for run in runs if run.design.scenario] or [runs[0].design]
    return Run(
        id=hashlib.sha256(" ".join([checksum, *(run.id for run in runs)]).encode()).hexdigest()[:32],
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        trials=Counts(fresh, fitted - fresh, len({row[:5] for row in rows if row.status != "ok"})),
        design=replace(
            designs[0],
            set={
                k: v for k, v in designs[0].set.items() if all(design.set.get(k) == v for design in designs)
            },
            splits=max(len({row.split for row in rows}), *(design.splits for design in designs)),
        ),
        command=None,
        methods=list(methods.values()),
        datasets=datasets,
        metrics=metrics,
        broken_metrics={name: why for run in runs for name, why in run.broken_metrics.items()},
        notes=_join([*(run.notes for run in runs), notes]),
        input_warnings=_join(run.input_warnings for run in runs),
        versions={
            name: " and ".join(
                _join(run.versions[name].split(" and ") for run in runs if name in run.versions)
            )
            for name in _join(run.versions for run in runs)
        },
        table_sha256=checksum,
        experiment=runs[0].experiment,
        unverified=_list_unverified(sources),
        table=trials,
        measurements=measurements,
        predictions=_merge_predictions(runs, trials),
    )


def _join(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))


def _unify_labels(sources: Sequence[Source]) -> list[Source]:
    """Give one label to the same data under two, such as two paths, since it would else count twice."""

    def identify(dataset: DatasetRecord) -> str:
        settings = {k: v for k, v in dataset.parameters.items() if not dataset.label.startswith(str(v))}
        return repr((dataset.sha256[0], dataset.scaling, dataset.scenario, settings))

    labels: dict[str, str] = {}
    seen: set[str] = set()
    unified = []
    for source in sources:
        run, taken = source.run, {dataset.label for dataset in source.run.datasets}
        for dataset in (dataset for dataset in source.run.datasets if dataset.rows):
            old, new = dataset.label, labels.setdefault(identify(dataset), dataset.label)
            if new not in taken and old not in seen:
                taken.add(new)
                run = replace(
                    run,
                    datasets=[
                        replace(other, label=new) if other is dataset else other for other in run.datasets
                    ],
                    table=run.table.replace({"dataset": {old: new}}),
                    measurements=run.measurements.replace({"dataset": {old: new}}),
                    predictions=rename_datasets(run.predictions, {old: new}),
                    notes=[*run.notes, f"{old} is the same data as {new}, and goes by that name here."],
                )
        seen |= {dataset.label for dataset in run.datasets}
        unified.append(Source(source.name, run))
    return unified


def _merge_rows(sources: Sequence[Source], metrics: Mapping[str, MetricRecord]) -> list[Row]:
    kept: dict[tuple, tuple[Row, Source]] = {}
    averaged: dict[Cell, tuple[bool, Source]] = {}
    for source in sources:
        for row in source.rows:
            was_mean, holder = averaged.setdefault(_get_cell(row), (not row.target, source))
            if was_mean == bool(row.target):
                cause = f"{row.method} is scored per target in one, and per split in the other. Rename one."
                raise refuse_merge(holder, source, cause)
            first, holder = kept.setdefault(row[:6], (row, source))
            if first.status != "ok" or math.isnan(first.value):
                if row.status == "ok":
                    kept[row[:6]] = row, source
            elif not (
                math.isnan(row.value)
                or metrics[row.metric].role in COST_ROLES
                or math.isclose(first.value, row.value, rel_tol=1e-12)
            ):
                raise refuse_merge(
                    holder,
                    source,
                    f"they have different results under the name {row.method}. Its {row.metric} in split "
                    f"{row.split} of {row.dataset} at {format_shots(row.shots)} is {first.value} against "
                    f"{row.value}. Give the two versions different names, or leave one out.",
                )
    succeeded = {key[:5] for key, (row, _) in kept.items() if row.status == "ok"}
    return [row for row, _ in kept.values() if row.status == "ok" or row[:5] not in succeeded]


def _get_cell(row: Row) -> Cell:
    return row.dataset, row.method, row.split, row.shots


def _sort_rows(rows: Sequence[Row], methods: Sequence[str], datasets: Sequence[DatasetRecord]) -> list[Row]:
    """Return the rows in the order that one run gives them."""
    records = {dataset.label: (place, dataset) for place, dataset in enumerate(datasets)}
    targets: dict[tuple[str, str], int] = {}
    for row in sorted(rows, key=lambda row: row.split):
        targets.setdefault((row.dataset, row.target), len(targets))

    def rank(row: Row) -> tuple[int, ...]:
        place, dataset = records[row.dataset]
        trial = (row.split, targets[row.dataset, row.target], dataset.shots.index(row.shots))
        return place, methods.index(row.method), *trial, dataset.metrics.index(row.metric)

    return sorted(rows, key=rank)


def _merge_datasets(records: Sequence[DatasetRecord], rows: Sequence[Row]) -> DatasetRecord:
    shots = sort_shots(value for record in records for value in record.shots)
    shares = [dict(zip(record.shots, record.test_shares, strict=True)) for record in records]
    tested = _join(record.tested for record in records)
    fullest = max(records, key=lambda record: (record.rows, len(record.sha256), record.minhash))
    # What benchkit drew itself comes last and so wins, and of that, what covers the most splits.
    ranked = [(record.rows > 0, design) for record in records for design in record.resampling]
    ranked.sort(key=lambda pair: (pair[0], pair[1].rows, pair[1].has_one_training_set))
    designs: dict[Shots, Resampling] = {design.shots: design for _, design in ranked}
    return replace(
        fullest,
        targets=len({row.target for row in rows if row.dataset == fullest.label} - {""}) or 1,
        shots=shots,
        test_shares=[max(ratios.get(value, 0.0) for ratios in shares) for value in shots],
        metrics=_join([tested, *(record.metrics for record in records)]),
        tested=tested,
        limits=[
            limit
            for limit in _join(record.limits for record in records)
            if limit != ONE_SEED or all(limit in record.limits for record in records)
        ],
        resampling=[designs[value] for value in shots if value in designs],
    )


def _merge_measurements(sources: Sequence[Source]) -> tuple[pd.DataFrame, list[str]]:
    """Concatenate the tables. Of two alike, the measurement over more successful trials stays."""
    tables = []
    for source in sources:
        successes = Counter(
            map(_get_cell, {row[:5]: row for row in source.rows if row.status == "ok"}.values())
        )
        cells = zip(*(source.run.measurements[name].tolist() for name in CELL), strict=True)
        tables.append(source.run.measurements.assign(successes=[successes[cell] for cell in cells]))
    merged = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    merged = merged.sort_values("successes", ascending=False, kind="stable").drop_duplicates(KEYS)
    # A total of unknown weight cannot be pooled with the figures of single splits.
    is_total = merged["split"] == ALL_SPLITS
    is_mixed = is_total & ~is_total.groupby([merged["dataset"], merged["method"]]).transform("all")
    notes = [
        f"Format 1 kept only totals for {method}, so the tables of hardest classes and chosen values cover "
        "only its later trials."
        for method in merged["method"][is_mixed].unique()
    ]
    return merged[~is_mixed].drop(columns="successes").reset_index(drop=True), notes


def _merge_predictions(runs: Sequence[Run], trials: pd.DataFrame) -> bytes:
    found = {trial[:5]: trial for run in reversed(runs) for trial in decode_predictions(run.predictions)}
    order = dict.fromkeys(zip(*(trials[name].tolist() for name in table.COLUMNS[:5]), strict=True))
    return encode_predictions(found[key] for key in order if key in found)


def _list_unverified(sources: Sequence[Source]) -> list[str]:
    """Return the files in which some score lacks the digest of rows that benchkit drew itself."""
    drawn = {
        (row.dataset, row.split, row.shots, row.rows_sha)
        for source in sources
        for row in source.rows
        if row.rows_sha and row.method not in source.imported
    }

    def is_verified(source: Source) -> bool:
        claimed = {
            (r.dataset, r.split, r.shots, r.rows_sha) for r in source.rows if r.method in source.imported
        }
        return bool(claimed) and claimed <= drawn

    return _join(source.run.unverified for source in sources if not is_verified(source))
