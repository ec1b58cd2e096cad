"""The long table of all that the trials showed besides their scores.

A row holds the mean `value` of `n` observations of a `metric`, by one method in one split at one number of
shots. `by` and `key` say what was observed:

=============  =========================  ==================================================================
by             key                        metric
=============  =========================  ==================================================================
block          a block of the data        any: the score minus the score without the block's test rows
unit           a test subject or tenth    any: the score on those rows alone, with one training set
episode        "mean" or "square"         any: an episode's score, or its square
episode_class  a class                    any: the score of an episode that has this class
class          a class or task            "recall"
step           "", or an earlier step     "accuracy", on that step's rows if named; "classes"; "memory_bytes"
choice         a chosen value, as JSON    its parameter; the value is the share at the edge of the grid
warning        its text                   none; `n` counts the trials
trial          ""                         "skill", "constant", "majority" and "unscored", for the checks
=============  =========================  ==================================================================

`step` is -1 unless the row describes the model after one step of a trial that carries its memory.
"""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from benchkit.protocols import Shots

CELL = ["dataset", "method", "split", "shots"]
KEYS = [*CELL, "step", "by", "metric", "key"]
WHOLE_TRIAL = -1  # as a step
ALL_SPLITS = -1  # as a split, where only the totals of a run are known
Cell = tuple[str, str, int, Shots]


class Series(NamedTuple):
    """The measurements of one metric in one trial, by key."""

    by: str
    metric: str
    keys: Sequence[str]
    values: ArrayLike
    n: ArrayLike = 1
    step: int = WHOLE_TRIAL


def make_measurements(cells: Mapping[Cell, Iterable[Series]]) -> pd.DataFrame:
    """Return the table in which each cell's series are pooled, in the order given."""
    heads, keys, counts, means = [], list[str](), [], []
    for cell, found in cells.items():
        alike: dict[tuple[int, str, str], list[Series]] = {}
        for series in found:
            alike.setdefault((series.step, series.by, series.metric), []).append(series)
        for head, parts in alike.items():
            places: dict[str, int] = {}
            codes = [places.setdefault(key, len(places)) for part in parts for key in part.keys]
            n = np.concatenate([np.full(len(part.keys), part.n, np.int64) for part in parts])
            values = np.concatenate([part.values for part in parts])
            heads.append((*cell, *head))
            keys += places
            counts.append(np.bincount(np.array(codes, int), n))
            means.append(np.bincount(np.array(codes, int), n * values) / counts[-1])
    table = pd.DataFrame(heads, columns=KEYS[:-1]).astype({"split": int, "shots": object, "step": int})
    return (
        table.take(np.repeat(np.arange(len(heads)), list(map(len, counts))).astype(int))
        .assign(
            key=pd.Series(keys, dtype=object).to_numpy(),
            n=np.concatenate([[], *counts]).astype(int),
            value=np.concatenate([[], *means]),
        )
        .reset_index(drop=True)
    )


def pool_measurements(table: pd.DataFrame, keys: list[str]) -> dict[tuple, tuple[float, int]]:
    """Return the mean and the number of observations of each group, whatever the order of the rows."""
    if table.empty:
        return {}
    ordered = table.sort_values("split", kind="stable").assign(total=lambda rows: rows["n"] * rows["value"])
    sums = ordered.groupby(keys, sort=False)[["total", "n"]].sum()
    return dict(
        zip(
            sums.index,
            zip((sums["total"] / sums["n"]).tolist(), sums["n"].tolist(), strict=True),
            strict=True,
        )
    )


def encode_measurements(table: pd.DataFrame, run_id: str) -> bytes:
    """Return the table as a Parquet file that names its run."""
    arrow = pa.Table.from_pandas(table.astype({"shots": str}), preserve_index=False)
    pq.write_table(arrow.replace_schema_metadata({"run": run_id}), stream := io.BytesIO(), compression="zstd")
    return stream.getvalue()


def decode_measurements(content: bytes, run_id: str) -> pd.DataFrame:
    """Return the table that `encode_measurements` wrote for this run."""
    arrow = pq.ParquetFile(io.BytesIO(content)).read([*KEYS, "n", "value"])
    if (arrow.schema.metadata or {}).get(b"run") != run_id.encode():
        raise ValueError("it is from another run than summary.json")
    table = arrow.to_pandas()
    codes, texts = pd.factorize(table["shots"])
    shots = np.array([text if text == "all" else int(text) for text in texts], object)
    return table.assign(shots=pd.Series(shots[codes], dtype=object))
