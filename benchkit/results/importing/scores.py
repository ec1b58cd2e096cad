"""From a table of scores to a run."""

import hashlib
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from benchkit._utils.notices import join_words, sort_shots
from benchkit.protocols import Shots
from benchkit.results import table
from benchkit.results.importing import cells
from benchkit.results.importing.layout import MOST_SCORES, Entry, Sheet, list_entries, open_sheet
from benchkit.results.importing.metrics import UNNAMED, find_metric, resolve_metrics, split_unit
from benchkit.results.run import ELSEWHERE, Counts, DatasetRecord, Design, MetricRecord, Origin, Run, Tally
from benchkit.results.table import Row

_MOST = {"methods": 200, "data sets": 200, "splits": 1000}
_DIGEST = re.compile(r"([a-p]{12}-[a-p]{12})?")
_SUCCESSES = ("", "ok", "finished", "success", "done", "completed")


def import_scores(
    source: Path | pd.DataFrame,
    name: str,
    into: Run | None,
    metric: str | None,
    directions: Mapping[str, bool],
) -> Run:
    """`into` is what the scores will be merged with. It fills in the columns that they lack."""
    sheet = open_sheet(source, name)
    entries = list_entries(sheet)
    labels = list(dict.fromkeys(entry.method for entry in entries))
    sheet.require_at_most(len(labels), _MOST["methods"], "methods")
    if not entries[0].metric:
        unnamed = _name_metric(sheet, labels, into, metric, directions)
        entries = [entry._replace(metric=unnamed) for entry in entries]
    metrics, scores = _read_scores(sheet, entries, into.metrics if into else {}, directions)
    stem = "scores" if isinstance(source, pd.DataFrame) else source.stem
    rows, tallies = _make_rows(sheet, scores, stem, into)
    splits = len({row.split for row in rows})
    sheet.require_at_most(splits, _MOST["splits"], "splits")
    trials = table.make_table(rows, digests=True)
    checksum = table.compute_checksum(trials)
    by_dataset = defaultdict(list)
    for row in rows:
        by_dataset[row.dataset].append(row)
    sheet.require_at_most(len(by_dataset), _MOST["data sets"], "data sets")
    tests = len({(row.dataset, row.shots, row.split) for row in rows}) * len(labels) * len(metrics)
    sheet.require_at_most(tests, 4 * MOST_SCORES, "places for a score, filled or not")
    parted = {tally.dataset for tally in tallies}
    return Run(
        id=hashlib.sha256(f"{checksum} {metrics}".encode(errors="replace")).hexdigest()[:32],
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        trials=Counts(0, 0, len({row[:5] for row in rows if row.status != "ok"})),
        design=Design("", {}, (), splits, 0, None, None),
        command=None,
        methods=[Origin(label, label, ELSEWHERE, {"file": name}, "") for label in labels],
        datasets=[
            replace(
                _describe_dataset(own, metrics, name, checksum), unit="block" if label in parted else "split"
            )
            for label, own in by_dataset.items()
        ],
        metrics=metrics,
        broken_metrics={},
        notes=[f"{name}: {note}" for note in sheet.notes],
        input_warnings=[f"{name}: {warning}" for warning in sheet.warnings],
        versions={},
        table_sha256=checksum,
        unverified=[name],
        table=trials,
        tallies=tallies,
    )


def _name_metric(
    sheet: Sheet, methods: Sequence[str], into: Run | None, asked: str | None, directions: Mapping[str, bool]
) -> str:
    for method in methods:
        if method in sheet.header and find_metric(split_unit(method)[0], {}):
            raise sheet.refuse(f"'{method}' is a metric, and no column is called method. Add one.")
    name = asked or (into.tested[0] if into else next(filter(None, directions), UNNAMED))
    if into and not asked and name != UNNAMED:
        sheet.warnings.append(
            f"It names no metric, so its scores are taken as {name}. If they are not, give --metric NAME."
        )
    elif name == UNNAMED and not directions:
        sheet.warnings.append(
            "It names no metric, so higher is taken as better. "
            "If that is wrong, give --better lower, or name the metric with --metric NAME."
        )
    return name


def _read_scores(
    sheet: Sheet, entries: Sequence[Entry], known: Mapping[str, MetricRecord], directions: Mapping[str, bool]
) -> tuple[dict[str, MetricRecord], list[tuple[Entry, float]]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.metric].append(entry)
    resolved = resolve_metrics(sheet, [split_unit(typed)[0] for typed in groups], known, directions)
    metrics, scores = {}, []
    for typed, own in groups.items():
        name, headed = split_unit(typed)
        label, record = resolved[name]
        numbers = cells.parse_numbers(sheet, own)
        if record.percent or headed or any(entry.value.endswith("%") for entry in own):
            record, numbers = (
                replace(record, percent=True),
                cells.convert_shares(sheet, label, own, numbers, headed),
            )
        else:
            sheet.notes.append(f"The values of {label} were read as they stand, with no unit.")
            _doubt_units(sheet, own, numbers)
        metrics[label] = record
        scores += [(entry._replace(metric=label), value) for entry, value in zip(own, numbers, strict=True)]
    return metrics, scores


def _doubt_units(sheet: Sheet, entries: Sequence[Entry], numbers: Sequence[float]) -> None:
    tops: dict[str, float] = defaultdict(float)
    for entry, value in zip(entries, numbers, strict=True):
        tops[entry.method] = max(tops[entry.method], value)
    low, high = min(tops, key=tops.__getitem__), max(tops, key=tops.__getitem__)
    if 0 < tops[low] <= 1 and max(1, 50 * tops[low]) < tops[high] <= 100:
        sheet.warnings.append(f"{low} looks like fractions and {high} like per cent. Check their units.")


def _make_rows(
    sheet: Sheet, scores: Sequence[tuple[Entry, float]], stem: str, into: Run | None
) -> tuple[list[Row], list[Tally]]:
    datasets = {dataset.label: dataset for dataset in into.datasets} if into else {}

    def adopt(column: str, values: Sequence[Shots | str], default: str) -> Shots:
        if len(values) > 1:
            raise sheet.refuse(
                f"it has no column called {column}, and the other results have {join_words(values)}. Add one."
            )
        return values[0] if values else default  # type: ignore[return-value]

    splits = cells.number_splits(sheet, [entry for entry, _ in scores])
    our_targets = set(into.table["target"].tolist()) if into else set()
    our_units = {unit for tally in into.tallies for unit in tally.parts} if into else set()
    targets = cells.match_names({entry.target for entry, _ in scores}, our_targets)
    units = cells.match_names({entry.unit for entry, _ in scores}, our_units)
    rows, lines = [], dict[tuple, int]()
    parts: dict[tuple[str, str, int, Shots], dict[str, dict[str, list[float]]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for entry, value in scores:
        label = entry.dataset or str(adopt("dataset", list(datasets), stem))
        ours = datasets.get(label)
        shots = (
            cells.parse_shots(sheet, entry)
            if entry.shots
            else adopt("shots", ours.shots if ours else (), "all")
        )
        unit = units[entry.unit] if ours and ours.unit != "split" else ""
        if unit and our_units and unit not in our_units:
            raise sheet.refuse(f"the unit '{unit[:40]}' is not from `benchkit splits`. Copy it.", entry.line)
        key = (label, entry.method, splits[entry.split], targets[entry.target], shots, entry.metric)
        if (*key, unit) in lines:
            ignored = f" No heed is paid to {join_words(sheet.ignored)}." if sheet.ignored else ""
            raise sheet.refuse(
                f"it repeats {sheet.locate(lines[*key, unit])}: both give {entry.method} in split "
                f"{'/'.join(entry.split) or 0}. Delete the duplicate, or tell them apart by a column called "
                f"split, dataset, shots, metric or target.{ignored}",
                entry.line,
            )
        lines[*key, unit] = entry.line
        if not _DIGEST.fullmatch(entry.rows_sha):
            raise sheet.refuse(
                "its rows_sha is not from `benchkit splits`. Copy it whole, or drop it.", entry.line
            )
        if (status := entry.status.lower()) not in _SUCCESSES:
            status, message = status if status in table.STATUSES else "error", entry.message or entry.status
            rows.append(Row(*key, math.nan, status, message, entry.rows_sha))
        elif unit and not math.isnan(value):
            parts[*key[:3], shots][unit].setdefault(entry.metric, []).append(value)
        elif not unit:
            rows.append(Row(*key, value, "ok", "", entry.rows_sha))
    if all(math.isnan(row.value) for row in rows):
        whole = " over all test rows: give that in a row with no unit" if parts else ""
        raise sheet.refuse(f"it has no score{whole}.")
    tallies = [
        Tally(
            *cell,
            parts={unit: {k: statistics.fmean(v) for k, v in own.items()} for unit, own in found.items()},
        )
        for cell, found in parts.items()
    ]
    return rows, tallies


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
        tested=[one for one in recorded if metrics[one].role not in ("time", "memory")] or recorded,
    )
