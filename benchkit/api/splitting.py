"""A design's rows, for a program outside benchkit."""

import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchkit._utils import files
from benchkit._utils.sheets import guard_text
from benchkit.planning.design import DatasetPlan, SplitPlan
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan
from benchkit.planning.steps import PlannedTrial
from benchkit.planning.trials import select_unlabelled
from benchkit.protocols import BadInput, Data, Selection
from benchkit.protocols.datasets import number_rows

_COLUMNS = ("dataset", "split", "target", "shots", "role", "row", "label")
_EXTRAS = (
    "task",
    "weight",
    "stage",
    "episode",
    "is_target",
    "subject",
    "copy",
    "block",
    "unit",
    "rows_sha",
    "data",
)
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
        `episode`, `is_target`, `subject`, `copy`, `block`, `unit` and `data`. `row` counts from 0 in the data
        as given, before any row was dropped.

    Raises
    ------
    BadInput
        For invalid input.
    """
    path = None if out is None else Path(out).expanduser()
    if path and path.exists() and not _is_ours(path):
        raise BadInput(
            f"{path} is not as `benchkit splits` wrote it, and would be overwritten. Give --out a new file."
        )
    checked = gather_options({"methods": "all"}, {"dataset": dataset, **options})
    plan = make_plan(checked, load_registry(checked))
    numbers, frames, count = range(checked.rounds[-1]), [], 0
    for place, design in enumerate(plan.datasets, start=1):
        if data is not None and len(design.data.extractors) > 1:
            raise BadInput(f"--data writes one kind of features, and {design.label} has several. Choose one.")
        for split_plan in design.draw_splits(numbers):
            frame = pd.concat(_list_rows(design, split_plan), ignore_index=True)
            is_first = split_plan.split.number == 0
            count += is_first * len(frame) * len(design.select_splits(numbers))
            if count > _MOST_ROWS:
                raise BadInput(
                    f"This design has about {count:,} row numbers, and the limit is {_MOST_ROWS:,}. "
                    "Ask for fewer data sets or shots at a time."
                )
            if data is not None:
                suffix = f"-{split_plan.split.number}" if design.provider.generated else ""
                frame["data"] = name = f"data-{place}{suffix}.npz"
                if suffix or is_first:
                    _write_arrays(Path(data).expanduser() / name, split_plan.features.get_data())
            frames.append(frame)
    table = pd.concat(frames, ignore_index=True)
    table = table[[name for name in (*_COLUMNS, *_EXTRAS) if name in table]]
    if path:
        files.write_atomically(path, encode_splits(table))
    return table


def encode_splits(table: pd.DataFrame) -> Iterable[bytes]:
    """Yield the table as CSV, with text that no spreadsheet takes for a formula."""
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
        header = tuple(stream.readline(1000).decode(errors="replace").rstrip().split(","))
    # A further column, such as predictions, is the user's work.
    return header[: len(_COLUMNS)] == _COLUMNS and set(header) <= {*_COLUMNS, *_EXTRAS}


def _list_rows(design: DatasetPlan, split_plan: SplitPlan) -> Iterator[pd.DataFrame]:
    numbers, subjects = number_rows(split_plan.data), split_plan.data.columns.get("subject")
    for trial in split_plan.trials:
        where = (design.label, split_plan.split.number, trial.target, trial.shots)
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
            if "copy" in split_plan.data.columns:
                columns["copy"] = split_plan.data.columns["copy"][part.rows]
            if design.blocks is not None and role == "test":
                columns["block"] = pd.array(design.blocks[part.rows], "Int64")
            if design.fixed and role == "test":
                columns["unit"] = design.fixed.parts[part.rows].astype(str)
            yield pd.DataFrame(
                columns | _describe_rows(trial, part, role) | {"rows_sha": split_plan.digest(trial)}
            )


def _describe_rows(trial: PlannedTrial, part: Selection, role: str) -> dict[str, Any]:
    steps = trial.steps
    step = {"train": steps.train_step, "test": steps.test_step}.get(role)
    numbers = {
        "task": part.task,
        "stage" if steps.carries_memory else "episode": step,
        "is_target": part.is_target,
    }
    columns = {
        name: pd.array(values.astype(int), "Int64") for name, values in numbers.items() if values is not None
    }
    return columns if part.weight is None else columns | {"weight": part.weight}


def _write_arrays(path: Path, data: Data) -> None:
    """Write the data set as NPZ. Rows that were dropped stay as gaps, so that `X[row]` is right."""
    if path.exists() and f"{_MARK}.npy".encode() not in path.read_bytes()[:200]:
        raise BadInput(
            f"{path} is not from `benchkit splits`, and would be overwritten. Give --data a new folder."
        )
    numbers = number_rows(data)
    arrays: dict[str, Any] = {_MARK: 1, "scaling": data.scaling}
    for name, values in (("X", data.X), ("y", data.y), ("task", data.task)):
        if values is not None:
            arrays[name] = np.zeros((numbers.max() + 1, *values.shape[1:]), values.dtype)
            if name == "X":
                arrays[name][:] = np.nan
            arrays[name][numbers] = values
    np.savez(stream := io.BytesIO(), **arrays)
    files.write_atomically(path, [stream.getvalue()])
