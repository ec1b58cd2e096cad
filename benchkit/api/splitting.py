"""A design's rows, for a program outside benchkit."""

import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit._utils import files
from benchkit._utils.sheets import guard_text
from benchkit.planning.digests import select_unlabelled
from benchkit.planning.fixed import deal_blocks
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan
from benchkit.planning.study import DatasetPlan, SplitPlan
from benchkit.protocols import BadInput, Data, Selection, Trial

_COLUMNS = ("dataset", "split", "target", "shots", "role", "row", "label")
_EXTRAS = ("task", "weight", "stage", "episode", "is_target", "subject", "block", "unit", "rows_sha", "data")
_MOST_ROWS = 20_000_000
_MARK = "benchkit_splits"  # a key of the arrays, by which an earlier export is known


def splits(
    dataset: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """List the rows of every trial that `compare` would run. Nothing is fitted.

    Parameters
    ----------
    dataset : optional
        As for `compare`.
    out : str or Path, optional
        A CSV file to write the table to.
    data : str or Path, optional
        A folder to write the data sets to, as NPZ files with `X`, `y` and `scaling`.
    **options
        The options of `compare` that decide the rows: `scenario`, `shots`, `splits`, `seed`, `classes`,
        `targets`, `plugin` and `config`. `methods` serves only to choose the scenario.

    Returns
    -------
    DataFrame
        A row per trial and row of the data: `dataset`, `split`, `target`, `shots`, `role` ("source", "train",
        "unlabelled" or "test"), `row`, `label`, `rows_sha` and, where they apply, `task`, `weight`, `stage`,
        `episode`, `is_target`, `subject`, `block`, `unit` and `data`. `row` counts from 0 in the data as
        given, before any row was dropped.

    Raises
    ------
    BadInput
        For a fault that the caller can mend.
    """
    path = None if out is None else Path(out).expanduser()
    if path and path.exists() and not _is_ours(path):
        raise BadInput(
            f"{path} is not from `benchkit splits`, and would be overwritten. Give --out a new file."
        )
    checked = gather_options({"methods": "all"}, {"dataset": dataset, **options})
    plan = make_plan(checked, load_registry(checked))
    numbers, frames, count = range(checked.rounds[-1]), [], 0
    for place, study in enumerate(plan.studies, start=1):
        if data is not None and len(study.variants) > 1:
            raise BadInput(f"--data writes one kind of features, and {study.label} has several. Choose one.")
        for draw in study.draw_splits(numbers):
            frame = pd.concat(_list_rows(study, draw), ignore_index=True)
            is_first = draw.split.number == 0
            count += is_first * len(frame) * len(study.select_splits(numbers))
            if count > _MOST_ROWS:
                raise BadInput(
                    f"This design has about {count:,} row numbers, and the limit is {_MOST_ROWS:,}. "
                    "Ask for fewer data sets or shots at a time."
                )
            if data is not None:
                suffix = f"-{draw.split.number}" if study.provider.generated else ""
                frame["data"] = name = f"data-{place}{suffix}.npz"
                if suffix or is_first:
                    _write_arrays(Path(data).expanduser() / name, study.furnish(draw, "").data)
            frames.append(frame)
    table = pd.concat(frames, ignore_index=True)
    table = table[[name for name in (*_COLUMNS, *_EXTRAS) if name in table]]
    if path:
        files.write_atomically(path, encode_splits(table))
    return table


def encode_splits(table: pd.DataFrame) -> Iterable[bytes]:
    safe = {
        name: table[name].map({v: guard_text(v) if isinstance(v, str) else v for v in table[name].unique()})
        for name in ("dataset", "target", "label", "subject", "unit")
        if name in table and not pd.api.types.is_numeric_dtype(table[name])
    }
    table, step = table.assign(**safe), 100_000
    for start in range(0, len(table), step):
        text = table.iloc[start : start + step].to_csv(index=False, header=not start, lineterminator="\r\n")
        yield text.encode(errors="replace")


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(100).startswith(",".join(_COLUMNS).encode())


def _number_rows(data: Data) -> NDArray:
    numbers = data.row_numbers
    return numbers if numbers is not None and len(numbers) == len(data.y) else np.arange(len(data.y))


def _list_rows(study: DatasetPlan, draw: SplitPlan) -> Iterator[pd.DataFrame]:
    numbers, subjects = _number_rows(draw.data), draw.data.columns.get("subject")
    blocks = None if study.provider.generated and not study.fixed else deal_blocks(draw.data, draw.split)
    for trial in draw.trials:
        where = (study.label, draw.split.number, trial.target, trial.shots)
        parts = {"source": trial.source, "train": trial.train, "unlabelled": select_unlabelled(trial)}
        for role, part in (parts | {"test": trial.test}).items():
            if part is None or not len(part.rows):
                continue
            labels: Any = part.y
            if role == "unlabelled":  # blanks of a type that keeps the other labels whole numbers
                labels = pd.array([None] * len(part.rows), dtype=pd.array(trial.train.y[:1]).dtype)
            columns = dict(zip(_COLUMNS, (*where, role, numbers[part.rows], labels), strict=True))
            if subjects is not None:
                columns["subject"] = subjects[part.rows]
            if blocks is not None and role == "test":
                columns["block"] = pd.array(blocks[part.rows], "Int64")
            if study.fixed and role == "test":
                columns["unit"] = study.fixed.parts[part.rows].astype(str)
            yield pd.DataFrame(columns | _describe_rows(trial, part, role) | {"rows_sha": draw.digest(trial)})


def _describe_rows(trial: Trial, part: Selection, role: str) -> dict[str, Any]:
    whole = {"task": part.task, "episode": part.episode, "is_target": part.is_target}
    if trial.stages and role in ("train", "test"):
        stages = {label: number for number, labels in enumerate(trial.stages) for label in labels}
        whole["stage"] = np.array([stages[label] for label in part.y.tolist()])
    columns = {name: pd.array(own.astype(int), "Int64") for name, own in whole.items() if own is not None}
    return columns if part.weight is None else columns | {"weight": part.weight}


def _write_arrays(path: Path, data: Data) -> None:
    """Rows that were dropped stay as gaps, so that `X[row]` is right."""
    if path.exists() and f"{_MARK}.npy".encode() not in path.read_bytes()[:200]:
        raise BadInput(
            f"{path} is not from `benchkit splits`, and would be overwritten. Give --data a new folder."
        )
    numbers = _number_rows(data)
    arrays: dict[str, Any] = {_MARK: 1, "scaling": data.scaling}
    for name, values in (("X", data.X), ("y", data.y), ("task", data.task)):
        if values is not None:
            arrays[name] = np.zeros((numbers.max() + 1, *values.shape[1:]), values.dtype)
            if name == "X":
                arrays[name][:] = np.nan
            arrays[name][numbers] = values
    np.savez(stream := io.BytesIO(), **arrays)
    files.write_atomically(path, [stream.getvalue()])
