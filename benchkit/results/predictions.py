"""Every trial's predictions, as the bytes of a Parquet file with one row per trial.

A label is stored as its position in the trial's classes, so a prediction takes about a byte.
"""

import io
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from benchkit.protocols import Shots

COLUMNS = ("dataset", "method", "split", "target", "shots", "row", "label", "predicted")
_ARRAYS = ("row", "label", "predicted", "step", "task")
_SCHEMA = pa.schema(
    [(name, pa.int64() if name == "split" else pa.string()) for name in (*COLUMNS[:5], "classes")]
    + [(name, pa.large_list(pa.int32())) for name in _ARRAYS]
)
_BATCH_VALUES = 4_000_000  # held as 32-bit numbers at one time


class TrialPredictions(NamedTuple):
    """One method's predictions for the test rows of one trial."""

    dataset: str
    method: str
    split: int
    target: str
    shots: Shots
    classes: str  # the labels, as JSON
    row: NDArray  # numbered as by `benchkit splits`
    label: NDArray
    predicted: NDArray  # where memory is carried, for all rows after each step in turn
    step: NDArray | None = None  # the first that tests each row
    task: NDArray | None = None


def encode_predictions(trials: Iterable[TrialPredictions]) -> bytes:
    """Return the Parquet file of these trials, or no bytes if there are none."""
    stream, batches = io.BytesIO(), _batch(trials)
    if not (first := next(batches, None)):
        return b""
    with pq.ParquetWriter(stream, _SCHEMA, compression="zstd") as writer:
        for batch in itertools.chain([first], batches):
            columns = dict(zip(TrialPredictions._fields, zip(*batch, strict=True), strict=True))
            columns["shots"] = tuple(map(str, columns["shots"]))
            lists = {name: _make_lists(columns[name]) for name in _ARRAYS}
            writer.write_table(pa.table(columns | lists, schema=_SCHEMA))
    return stream.getvalue()


def _batch(trials: Iterable[TrialPredictions]) -> Iterator[list[TrialPredictions]]:
    batch, size = [], 0
    for trial in trials:
        batch.append(trial)
        if (size := size + len(trial.predicted)) > _BATCH_VALUES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _make_lists(arrays: Sequence[NDArray | None]) -> pa.Array:
    parts = [np.empty(0, np.int32) if array is None else array for array in arrays]
    return pa.LargeListArray.from_arrays(
        np.cumsum([0, *map(len, parts)]), np.concatenate(parts, dtype=np.int32)
    )


def check_predictions(content: bytes) -> bytes:
    """Return the bytes of a file of predictions, or raise `ValueError` if they are something else."""
    if pq.read_schema(io.BytesIO(content)).names != _SCHEMA.names:
        raise ValueError("it has other columns")
    return content


def decode_predictions(content: bytes) -> Iterator[TrialPredictions]:
    """Yield the trials that `encode_predictions` wrote."""
    for batch in pq.ParquetFile(io.BytesIO(content)).iter_batches(256) if content else ():
        columns = {name: batch[name].to_pylist() for name in TrialPredictions._fields if name not in _ARRAYS}
        columns["shots"] = [text if text == "all" else int(text) for text in columns["shots"]]
        for name in _ARRAYS:
            columns[name] = [cell.values.to_numpy() if len(cell) else None for cell in batch[name]]
        yield from itertools.starmap(TrialPredictions, zip(*columns.values(), strict=True))


def rename_datasets(content: bytes, labels: Mapping[str, str]) -> bytes:
    """Return the same predictions, with some data sets under other labels."""
    return encode_predictions(
        trial._replace(dataset=labels.get(trial.dataset, trial.dataset))
        for trial in decode_predictions(content)
    )


def make_frame(content: bytes) -> pd.DataFrame:
    """Return a row per prediction, with `step` and `task` where a trial has them."""
    trials = list(decode_predictions(content))
    if not trials:
        return pd.DataFrame(columns=COLUMNS)
    parts = list(map(_list_columns, trials))
    owner = np.repeat(np.arange(len(trials)), [len(part["row"]) for part in parts])
    frame = (
        pd.DataFrame([trial[:5] for trial in trials], columns=COLUMNS[:5]).take(owner).reset_index(drop=True)
    )
    for name in _ARRAYS:
        if all(name in part for part in parts):
            kinds = {
                part[name].dtype.kind for part in parts
            }  # one data set's 7 must not become another's "7"
            frame[name] = np.concatenate(
                [part[name] for part in parts], dtype=object if len(kinds) > 1 else None
            )
        elif any(name in part for part in parts):
            filled = [part.get(name, np.full(len(part["row"]), np.nan)) for part in parts]
            frame[name] = pd.array(np.concatenate(filled), "Int64")
    return frame


def _list_columns(trial: TrialPredictions) -> dict[str, NDArray]:
    classes, predicted = np.array(json.loads(trial.classes)), trial.predicted.reshape(-1, len(trial.row))
    places, step = np.arange(len(trial.row)), trial.step
    if len(predicted) > 1 and step is not None:
        step, places = np.nonzero(np.arange(len(predicted))[:, None] >= step)
        predicted = predicted[step, places]
    columns = {
        "row": trial.row[places],
        "label": classes[trial.label[places]],
        "predicted": classes[predicted.ravel()],
        "step": step,
        "task": None if trial.task is None else trial.task[places],
    }
    return {name: values for name, values in columns.items() if values is not None}
