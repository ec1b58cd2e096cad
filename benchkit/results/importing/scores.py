"""From a table of scores to a run."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd

from benchkit._utils.notices import join_words, sort_shots
from benchkit.protocols import Shots
from benchkit.registry.info import COST_ROLES
from benchkit.results import table
from benchkit.results.importing import cells
from benchkit.results.importing.layout import Entry, list_entries
from benchkit.results.importing.metrics import UNNAMED, find_metric, resolve_metrics, split_unit
from benchkit.results.importing.sheet import MOST_SCORES, Sheet, find_role, simplify_name
from benchkit.results.measurements import Cell, Series, make_measurements
from benchkit.results.run import (
    ELSEWHERE,
    Counts,
    DatasetRecord,
    Design,
    MetricRecord,
    Origin,
    Resampling,
    Run,
)
from benchkit.results.table import Row

_MOST = {"methods": 200, "data sets": 200, "splits": 1000}
_DIGEST = re.compile(r"([a-p]{12}-[a-p]{12})?")
_SUCCESSES = ("", "ok", "finished", "success", "succeeded", "done", "complete", "completed")
_FAILURES = (*table.STATUSES, "failed", "fail", "failure", "killed", "running", "scheduled", "pruned", "oom")


def import_scores(
    sheet: Sheet, earlier: Sequence[Run], metric: str | None, directions: Mapping[str, bool]
) -> Run:
    """Read a table of scores. The runs that it will be merged with fill in the columns that it lacks."""
    known = {label: record for run in earlier for label, record in run.metrics.items()}
    asked = {simplify_name(split_unit(name)[0]) for name in (metric, *directions) if name}

    def is_metric(heading: str) -> bool:
        name = split_unit(heading)[0]
        return simplify_name(name) in asked or find_metric(name, known) is not None

    entries = list_entries(sheet, is_metric, bool(metric or directions), "" in directions and not metric)
    name, labels = sheet.name, list(dict.fromkeys(entry.method for entry in entries))
    sheet.require_at_most(len(labels), _MOST["methods"], "methods")
    if not entries[0].metric:
        unnamed = _name_metric(sheet, metric, directions, is_metric)
        entries = [entry._replace(metric=unnamed) for entry in entries]
    metrics, scores = _read_scores(sheet, entries, known, directions)
    rows, by_unit = _make_rows(sheet, scores, earlier)
    sheet.require_at_most(len({row.split for row in rows}), _MOST["splits"], "splits")
    sheet.require_at_most(len({row.dataset for row in rows}), _MOST["data sets"], "data sets")
    tests = len({(row.dataset, row.shots, row.split) for row in rows}) * len(labels) * len(metrics)
    sheet.require_at_most(tests, 4 * MOST_SCORES, "places for a score, filled or not")
    run = make_imported_run(
        name, labels, table.make_table(rows, digests=True), metrics, make_measurements(by_unit)
    )
    shares = _find_fold_shares(sheet, rows, scores)
    datasets = [
        replace(dataset, resampling=[Resampling(shots, "new_rows", share=share) for shots in dataset.shots])
        if (share := shares.get(dataset.label))
        else dataset
        for dataset in run.datasets
    ]
    return replace(run, datasets=datasets, notes=[f"{name}: {note}" for note in sheet.notes])


def make_imported_run(
    name: str,
    methods: Sequence[str],
    trials: pd.DataFrame,
    metrics: Mapping[str, MetricRecord],
    measurements: pd.DataFrame,
) -> Run:
    """Return the run of trials that another program made, with what little is known of them."""
    rows, checksum, by_dataset = table.list_rows(trials), table.compute_checksum(trials), defaultdict(list)
    for row in rows:
        by_dataset[row.dataset].append(row)
    fixed = set(measurements["dataset"][measurements["by"] == "unit"])
    return Run(
        id=hashlib.sha256(f"{checksum} {metrics}".encode(errors="replace")).hexdigest()[:32],
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        trials=Counts(0, 0, len({row[:5] for row in rows if row.status != "ok"})),
        design=Design("", {}, (), len({row.split for row in rows}), 0, None, None),
        command=None,
        methods=[Origin(label, label, ELSEWHERE, {"file": name}, "") for label in methods],
        datasets=[
            replace(
                _describe_dataset(found, metrics, name, checksum), unit="block" if label in fixed else "split"
            )
            for label, found in by_dataset.items()
        ],
        metrics=metrics,
        broken_metrics={},
        notes=[],
        input_warnings=[],
        versions={},
        table_sha256=checksum,
        unverified=[name],
        table=trials,
        measurements=measurements,
    )


def _find_fold_shares(
    sheet: Sheet, rows: Sequence[Row], scores: Sequence[tuple[Entry, float]]
) -> dict[str, float]:
    """Return, by data set, the share that a fold tests: one over the number of folds."""
    folds = defaultdict(set)
    for entry, _ in scores:
        folds[entry.dataset or rows[0].dataset].add(entry.fold)
    counts = {label: len(names) for label, names in folds.items() if len(names) > 1}
    shares = {label: 1 / count for label, count in counts.items()}
    if shares:
        sheet.notes.append(
            f"The scores were taken for those of {join_words(sorted(set(counts.values())), 'or')}-fold "
            "cross-validation. If a fold tests another share of the data, give --test-share."
        )
    return shares


def _name_metric(
    sheet: Sheet, asked: str | None, directions: Mapping[str, bool], is_metric: Callable[[str], bool]
) -> str:
    """Return the metric of scores that name none. A guess could name the worse method the winner."""
    if asked or directions:
        return asked or next(filter(None, directions), UNNAMED)
    if is_metric(ending := sheet.stem.rpartition("_")[2]):
        return ending
    raise sheet.refuse(
        "it does not say what its scores are, and so whether higher is better. "
        "Name them, as in --metric accuracy, or give --better higher or --better lower."
    )


def _read_scores(
    sheet: Sheet, entries: Sequence[Entry], known: Mapping[str, MetricRecord], directions: Mapping[str, bool]
) -> tuple[dict[str, MetricRecord], list[tuple[Entry, float]]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.metric].append(entry)
    resolved = resolve_metrics(sheet, [split_unit(typed)[0] for typed in groups], known, directions)
    metrics, scores = {}, []
    for typed, group in groups.items():
        name, headed = split_unit(typed)
        label, record = resolved[name]
        numbers = cells.parse_numbers(sheet, group)
        if record.percent or headed or any(entry.value.endswith("%") for entry in group):
            record, numbers = (
                replace(record, percent=True),
                cells.convert_shares(sheet, label, group, numbers, headed),
            )
        else:
            sheet.notes.append(f"The values of {label} were read as they stand, with no unit.")
            _ask_about_units(sheet, group, numbers)
        metrics[label] = record
        scores += [(entry._replace(metric=label), value) for entry, value in zip(group, numbers, strict=True)]
    return metrics, scores


def _ask_about_units(sheet: Sheet, entries: Sequence[Entry], numbers: Sequence[float]) -> None:
    tops: dict[str, float] = defaultdict(float)
    for entry, value in zip(entries, numbers, strict=True):
        tops[entry.method] = max(tops[entry.method], value)
    low, high = min(tops, key=tops.__getitem__), max(tops, key=tops.__getitem__)
    is_mixed = 0 < tops[low] <= 1 and max(1, 50 * tops[low]) < tops[high] <= 100
    if is_mixed and low not in sheet.options.get("keep", ()):
        raise sheet.refuse(
            f"{low} looks like fractions and {high} like per cent. Give all in one unit or, if they are "
            f"right as they stand, {sheet.advise('keep', [low])}."
        )


def _make_rows(
    sheet: Sheet, scores: Sequence[tuple[Entry, float]], earlier: Sequence[Run]
) -> tuple[list[Row], dict[Cell, list[Series]]]:
    known_shots: dict[str, list[Shots]] = {}
    for dataset in (dataset for run in earlier for dataset in run.datasets):
        known_shots[dataset.label] = sort_shots([*known_shots.get(dataset.label, []), *dataset.shots])
    fixed = {dataset.label for run in earlier for dataset in run.datasets if dataset.unit != "split"}

    def adopt(column: str, values: Sequence[Shots | str], default: str) -> Shots:
        if len(values) > 1:
            raise sheet.refuse(
                f"it has no column called {column}, and the other results have {join_words(values)}. Add one."
            )
        return values[0] if values else default  # type: ignore[return-value]

    splits = cells.number_splits(sheet, [entry for entry, _ in scores])
    our_targets, our_units = set[str](), set[str]()
    for run in earlier if any(entry.target or entry.unit for entry, _ in scores) else ():
        our_targets.update(run.table["target"].unique())
        if fixed:
            our_units.update(run.measurements.query("by == 'unit' and step < 0")["key"])
    targets = cells.match_names({entry.target for entry, _ in scores}, our_targets)
    units = cells.match_names({entry.unit for entry, _ in scores}, our_units)
    rows, lines = [], dict[tuple, int]()
    parts: dict[Cell, list[Series]] = defaultdict(list)
    for entry, value in scores:
        label = entry.dataset or str(adopt("dataset", list(known_shots), sheet.stem))
        shots = (
            cells.parse_shots(sheet, entry)
            if entry.shots
            else adopt("shots", known_shots.get(label, ()), "all")
        )
        unit = units[entry.unit] if label in fixed else ""
        if unit and our_units and unit not in our_units:
            raise sheet.refuse(f"the unit '{unit[:40]}' is not from `benchkit splits`. Copy it.", entry.line)
        key = (label, entry.method, splits[entry.split], targets[entry.target], shots, entry.metric)
        if (*key, unit) in lines:
            raise _explain_repeat(sheet, entry, lines[*key, unit])
        lines[*key, unit] = entry.line
        if not _DIGEST.fullmatch(entry.rows_sha):
            raise sheet.refuse(
                "its rows_sha is not from `benchkit splits`. Copy it whole, or drop it.", entry.line
            )
        if (status := entry.status.lower()) not in _SUCCESSES:
            if status not in _FAILURES and not math.isnan(value):
                headings = [name for name in sheet.header if find_role(name) == "status"]
                raise sheet.refuse(
                    f"it has a score, and the status '{entry.status[:40]}'. Write ok or failed, or leave the "
                    f"column out with {sheet.advise('ignore', headings)}.",
                    entry.line,
                )
            status, message = status if status in table.STATUSES else "error", entry.message or entry.status
            rows.append(Row(*key, math.nan, status, message, entry.rows_sha))
        elif unit and not math.isnan(value):
            parts[*key[:3], shots].append(Series("unit", entry.metric, [unit], [value]))
        elif not unit:
            rows.append(Row(*key, value, "ok", "", entry.rows_sha))
    if all(math.isnan(row.value) for row in rows):
        whole = " over all test rows: give that in a row with no unit" if parts else ""
        raise sheet.refuse(f"it has no score{whole}.")
    return rows, parts


def _explain_repeat(sheet: Sheet, entry: Entry, first: int) -> Exception:
    """Return the error of two scores with one key, with the columns that would tell them apart."""
    rows = dict(sheet.lines)
    apart = [
        heading
        for column, heading in enumerate(sheet.header)
        if heading in sheet.ignored
        and rows[first][column] != rows[entry.line][column]
        and len(set(sheet.list_cells(column))) < len(rows)  # an id tells any two rows apart
    ]
    cure = (
        "Delete the duplicate, or tell them apart by a column called split, dataset, shots, metric or target."
    )
    if apart:
        as_split, as_method = (
            sheet.advise(role, [*(name for name in sheet.header if find_role(name) == role), *apart])
            for role in ("split", "method")
        )
        cure = f"They differ in {join_words(apart)}. If that makes another method, give {as_method}; "
        cure += f"if a repetition, {as_split}."
    where = f" in split {'/'.join(entry.split)}" if entry.split else f" on {entry.dataset}"
    return sheet.refuse(
        f"it repeats {sheet.locate(first)}: both give {entry.method}{where}. {cure}", entry.line
    )


def _describe_dataset(
    rows: Sequence[Row], metrics: Mapping[str, MetricRecord], name: str, checksum: str
) -> DatasetRecord:
    shots, recorded = sort_shots(row.shots for row in rows), list(dict.fromkeys(row.metric for row in rows))
    return DatasetRecord(
        *(rows[0].dataset, rows[0].dataset, ELSEWHERE, {"file": name}, ""),
        sha256=[checksum],
        generated=False,
        rows=0,
        features=0,
        classes=0,
        tasks=None,
        scaling="",
        scenario={},
        design="",
        targets=len({row.target for row in rows}),
        shots=shots,
        test_shares=[0.0] * len(shots),
        metrics=recorded,
        tested=[metric for metric in recorded if metrics[metric].role not in COST_ROLES] or recorded,
    )
