"""Scoring the predictions that another program made for the rows of `benchkit splits`."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit._utils.notices import format_shots, join_words, sort_shots
from benchkit._utils.sheets import read_sheet, unguard_text
from benchkit.fitting.problems import Prediction, Steps
from benchkit.planning.design import Measure
from benchkit.planning.steps import PlannedTrial, plan_trial
from benchkit.protocols import BadInput, Selection, Trial
from benchkit.registry.discovery import Registry
from benchkit.registry.info import COST_ROLES
from benchkit.results.importing.cells import match_names
from benchkit.results.importing.scores import make_imported_run
from benchkit.results.importing.sheet import simplify_name
from benchkit.results.predictions import decode_predictions
from benchkit.results.run import MetricRecord, Resampling, Run
from benchkit.running.record import DatasetRecorder, make_tables
from benchkit.running.scoring import Scorer

_TRIAL = ["dataset", "split", "target", "shots", "rows_sha"]
_NEEDED = [*_TRIAL, "role", "row", "label"]
_NUMBERS = ("split", "row", "task", "stage", "episode", "step", "is_target", "block", "copy")
_KNOWN = {*_NEEDED, *_NUMBERS, "method", "predicted", "subject", "unit"}
_MOST_BYTES, _CHUNK = 2_000_000_000, 100_000


def read_rows(source: Path | pd.DataFrame, name: str) -> pd.DataFrame | None:
    """Return a table of `benchkit splits` or of predictions, or None if the source is something else."""
    if isinstance(source, pd.DataFrame):
        table = source.rename(columns=lambda column: simplify_name(str(column))).reset_index(drop=True)
        if not _lists_rows(list(table)):
            return None
        table = table.loc[:, table.columns.isin(_KNOWN)].astype("string").fillna("")
    else:
        if not source.is_file():
            return None
        with source.open("rb") as stream:  # so that a file of scores is not decoded twice
            if not re.search(rb"role|predicted", stream.read(65536).replace(b"\0", b"").lower()):
                return None
        if source.stat().st_size > _MOST_BYTES:
            raise BadInput(
                f"{name} is over the limit of {_MOST_BYTES:,} bytes. Give fewer methods in each file."
            )
        lines = read_sheet(source, lambda cell: simplify_name(cell) in _KNOWN)[1]
        header = list(map(simplify_name, next(lines)[1]))
        if not _lists_rows(header):
            return None
        table = _collect_lines(lines, header, name)
    return _parse_columns(table, name, "position" if isinstance(source, pd.DataFrame) else "line")


def _lists_rows(header: Sequence[str]) -> bool:
    return "row" in header and ("role" in header or "predicted" in header)


def _collect_lines(lines: Iterator[tuple[int, list[str]]], header: list[str], name: str) -> pd.DataFrame:
    chunks = [pd.DataFrame(columns=header)]
    while chunk := dict(itertools.islice(lines, _CHUNK)):
        if long := next((line for line, cells in chunk.items() if any(cells[len(header) :])), None):
            raise BadInput(
                f"{name}, line {long}: it has more cells than the header. Put quotes round its text."
            )
        rows = [(cells + [""] * len(header))[: len(header)] for cells in chunk.values()]
        chunks.append(pd.DataFrame(rows, list(chunk), header, "string"))
    table = pd.concat(chunks[1:] or chunks)
    table = table.loc[:, table.columns.isin(_KNOWN)]
    return table[(table.to_numpy()[:, :1] != table.columns[0]).ravel()]  # joined files repeat the header


def _parse_columns(table: pd.DataFrame, name: str, place: str) -> pd.DataFrame:
    if table.columns.has_duplicates:
        raise BadInput(
            f"{name} has two columns called {table.columns[table.columns.duplicated()][0]}. Keep one."
        )
    table = table.assign(role=table.get("role", "test"))
    needed = _NEEDED + (["method", "predicted"] if {"method", "predicted"} & set(table) else [])
    if missing := [column for column in needed if column not in table]:
        raise BadInput(
            f"{name} lacks {join_words(missing)}. Keep the columns that `benchkit splits` wrote, "
            "and add method and predicted."
        )
    if table.empty:
        raise BadInput(f"{name} has no rows. Write it again with `benchkit splits`.")
    columns = {}
    for column in table:
        codes, texts = pd.factorize(table[column])
        # A column with blanks comes back from pandas or a spreadsheet with 3 written as 3.0.
        cells = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", unguard_text(text.strip())) for text in texts]
        if column in (*_NUMBERS, "shots"):
            others = {"all"} if column == "shots" else set() if column in ("split", "row") else {""}
            if odd := [
                at
                for at, cell in enumerate(cells)
                if cell not in others and not re.fullmatch(r"\d{1,9}", cell)
            ]:
                raise BadInput(
                    f"{name}, {place} {table.index[codes == odd[0]][0]}: {column} is '{cells[odd[0]][:40]}'. "
                    "Give the whole number that `benchkit splits` wrote."
                )
            values = [cell if cell == "all" else int(cell or -1) for cell in cells]
            columns[column] = np.array(values, object if column == "shots" else int)[codes]
        else:
            columns[column] = np.array(cells, object)[codes]
    order = [key for key in ("split", "episode", "task", "row") if key in table]
    return (
        pd.DataFrame(columns, table.index)
        .rename_axis(None)
        .sort_values(order, kind="stable")
        .rename_axis(place)
    )


def describe_rows(table: pd.DataFrame, name: str) -> dict[str, list[Resampling]]:
    """Return, by data set, how the splits of a table without predictions reuse the rows."""
    recorders = [
        _Importer(name, label, rows, {}).record([]) for label, rows in table.groupby("dataset", sort=False)
    ]
    return {found.label: found.describe_resampling(sort_shots(found.coverage)) for found in recorders}


def import_predictions(table: pd.DataFrame, name: str, earlier: Sequence[Run], metric: str | None) -> Run:
    """Score a table of predictions. The runs that it will be merged with give the metrics."""
    tests = table[table["role"] == "test"]
    methods = [method for method in tests.sort_index()["method"].unique() if method]
    if not methods:
        raise BadInput(f"{name} names no method on its test rows. Fill in the columns method and predicted.")
    metrics, recorders = _find_metrics(name, metric, earlier[0] if earlier else None), []
    for label in table.sort_index()["dataset"].unique():
        recorder = _Importer(name, label, table[table["dataset"] == label], metrics).record(methods)
        if (first := next(iter(metrics))) in recorder.scorer.errors:
            raise BadInput(
                f"{name}: {first} cannot be computed from these predictions "
                f"({recorder.scorer.errors[first]}). "
                "In stages, give a line for each row and stage, with the stage in a column called step. "
                "Or choose another metric with --metric."
            )
        recorders.append(recorder)
    trials, measurements, predictions = make_tables(recorders)
    _require_same_rows(name, predictions, earlier)
    records = {
        label: MetricRecord(
            bool(measure.info.higher_is_better), bool(measure.info.percent), measure.info.role
        )
        for label, measure in metrics.items()
    }
    run = make_imported_run(name, methods, trials, records, measurements)
    datasets = [
        replace(dataset, resampling=recorder.describe_resampling(dataset.shots))
        for dataset, recorder in zip(run.datasets, recorders, strict=True)
    ]
    return replace(run, datasets=datasets, predictions=predictions)


def _find_metrics(name: str, asked: str | None, into: Run | None) -> dict[str, Measure]:
    installed, found = Registry().metrics, {}
    for wanted in [*filter(None, [asked]), *(into.tested if into else [] if asked else ["accuracy"])]:
        plugin = installed.find(wanted) if wanted == asked else installed.get(wanted)
        if (
            plugin
            and not (plugin.info.needs_scores or plugin.info.needs_confidence)
            and plugin.info.role not in COST_ROLES
        ):
            found[plugin.name] = Measure(plugin.value(), plugin.info)
        elif not found:
            raise BadInput(
                f"{name}: {wanted} cannot be computed here from labels alone. "
                "Choose another metric with --metric, or import the scores."
            )
    return found


def _require_same_rows(name: str, predictions: bytes, earlier: Sequence[Run]) -> None:
    """Refuse a trial that lacks some of its test rows, whose digest would still pass for the whole."""
    tested: dict[tuple, tuple[str, NDArray]] = {}
    files = [*(run.predictions for run in earlier[:1]), predictions]
    for trial in itertools.chain.from_iterable(map(decode_predictions, files)):
        other, rows = tested.setdefault((trial.dataset, *trial[2:5]), (trial.method, np.sort(trial.row)))
        if not np.array_equal(rows, np.sort(trial.row)):
            raise BadInput(
                f"{name}: in split {trial.split} of {trial.dataset} at {format_shots(trial.shots)}, "
                f"{trial.method} was tested on other rows than {other} ({len(trial.row):,} against "
                f"{len(rows):,}). Predict every test row that `benchkit splits` wrote for the same design."
            )


class _Importer:
    """The trials of one data set, rebuilt from its lines."""

    def __init__(self, name: str, label: str, table: pd.DataFrame, metrics: Mapping[str, Measure]) -> None:
        numbers, rows = np.unique(table["row"], return_inverse=True)
        self._name, self._table = name, table.assign(row=rows)
        names = sorted(set(table["label"]) - {""})
        is_whole = all(re.fullmatch(r"-?(0|[1-9]\d{0,17})", name) for name in names)
        self._labels = {name: int(name) if is_whole else name for name in names}
        self._classes = np.unique(list(self._labels.values()))
        typed = match_names(set(table.get("predicted", ())), names)
        self._labels |= {text: self._labels[name] for text, name in typed.items() if name in self._labels}
        scorer = Scorer(metrics, self._list_by_row("block", -1), self._list_by_row("unit", ""))
        subjects, copies = self._list_by_row("subject", ""), self._list_by_row("copy", -1)
        self._recorder = DatasetRecorder(label, scorer, numbers, subjects, copies)

    def _list_by_row(self, column: str, blank: object) -> NDArray | None:
        if column not in self._table or not len(given := self._table[self._table[column] != blank]):
            return None
        values = np.full(self._table["row"].max() + 1, blank, object)
        values[given["row"]] = given[column]
        return np.array(values.tolist())

    def _refuse(self, lines: pd.DataFrame, text: str) -> BadInput:
        return BadInput(f"{self._name}, {lines.index.name} {lines.index.min()}: {text}")

    def record(self, methods: Sequence[str]) -> DatasetRecorder:
        """Score these methods in every trial that they have lines in."""
        for (_, split, target, shots, digest), lines in self._table.groupby(_TRIAL, sort=False):
            test = lines[lines["role"] == "test"]
            if test.empty:
                raise self._refuse(lines, "its trial has no test rows. Keep them, or delete the trial.")
            if len(blank := test[test["label"] == ""]):
                raise self._refuse(
                    blank, "the test row has no label. Keep those that `benchkit splits` wrote."
                )
            train, source = (self._select(lines[lines["role"] == role]) for role in ("train", "source"))
            trial = Trial(target, shots, train, self._select(test), source if len(source.rows) else None)
            trial = self._plan(
                replace(trial, new_label=self._labels.get(target), classes=self._classes), lines
            )
            self._recorder.expect(trial, split)
            for method in methods:
                if len(mine := test[test["method"] == method]):
                    self._score(method, split, digest, trial, mine)
        self._recorder.sort(methods)
        return self._recorder

    def _plan(self, trial: Trial, lines: pd.DataFrame) -> PlannedTrial:
        try:
            return plan_trial(trial)
        except BadInput as error:
            raise self._refuse(
                lines, "an episode's classes come from its training rows. Keep the lines of every episode."
            ) from error

    def _select(self, lines: pd.DataFrame) -> Selection:
        lines = lines.drop_duplicates([key for key in ("row", "task", "episode") if key in lines])
        # In an empty selection, the columns' names alone say what kind of design this is.
        extras = {
            key: lines[key].to_numpy()
            for key in ("task", "episode", "is_target")
            if key in lines and (lines[key] >= 0).all()
        }
        return Selection(lines["row"].to_numpy(), self._decode(lines["label"]), **extras)

    def _decode(self, texts: pd.Series) -> NDArray:
        return np.array([self._labels[text] for text in texts.tolist()], self._classes.dtype)

    def _score(self, method: str, split: int, digest: str, trial: PlannedTrial, lines: pd.DataFrame) -> None:
        if len(odd := lines[~lines["predicted"].isin(list(self._labels))]):
            raise self._refuse(
                odd,
                f"{method} predicted '{odd['predicted'].sort_index().iloc[0][:40]}', "
                f"which is none of the labels ({join_words(self._classes[:8].tolist())}). "
                "Give a label as the column label has it.",
            )
        keys = [key for key in ("row", "task", "episode") if key in lines]
        has_steps = "stage" in lines and "step" in lines
        if len(twice := lines[lines.duplicated([*keys, "step"] if has_steps else keys)]):
            raise self._refuse(twice, f"{method} has predicted this row already. Delete one of the lines.")
        last = lines[lines["step"] == lines["step"].max()] if has_steps else lines
        if len(last) < len(trial.test.rows):
            raise self._refuse(
                lines,
                f"{method} has predictions for {len(last):,} of this trial's {len(trial.test.rows):,} test "
                "rows. Predict them all.",
            )
        history = self._read_history(method, lines, last) if has_steps else None
        positions = np.searchsorted(self._classes, self._decode(last["predicted"]))
        if history is not None:
            every = [np.arange(len(self._classes))] * len(history)
            trial = replace(trial, steps=Steps(self._classes, every, None, last["stage"].to_numpy(), True))
        self._recorder.add(method, split, digest, trial, Prediction(predicted=positions, history=history))

    def _read_history(self, method: str, lines: pd.DataFrame, last: pd.DataFrame) -> NDArray:
        steps = int(last["step"].iloc[0]) + 1
        due = lines[lines["step"] >= lines["stage"]]
        if len(due) != (steps - last["stage"]).sum() or last["stage"].max() >= steps:
            raise self._refuse(
                lines, f"{method} lacks a stage. Predict each row after its own and all later ones."
            )
        history = np.zeros((steps, len(last)), np.min_scalar_type(len(self._classes)))
        places = np.searchsorted(last["row"], due["row"])
        history[due["step"], places] = np.searchsorted(self._classes, self._decode(due["predicted"]))
        return history
