"""`trials.csv`: a row per trial and metric."""

import csv
import hashlib
import io
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchkit._utils.notices import join_words
from benchkit._utils.sheets import guard_text, read_sheet, unguard_text
from benchkit.protocols import BadInput, Shots

COLUMNS = ("dataset", "method", "split", "target", "shots", "metric", "value", "status", "message")
DIGEST = "rows_sha"  # a last column, which format 1 and most scores from elsewhere lack
STATUSES = ("ok", "error", "timeout", "crashed")
_NUMBERS: dict[str, Callable[[str], object]] = {
    "split": int,
    "shots": lambda text: text if text == "all" else int(text),
    "value": lambda text: float(text.replace(",", ".") or "nan"),
}
_CHUNK = 5000  # rows at a time: as Python objects they take several times the table's memory
CURE = "Restore the file, or run the comparison again: cached trials are not refitted."


class Row(NamedTuple):
    dataset: str
    method: str
    split: int
    target: str  # empty for a score from elsewhere that is the mean over the split's targets
    shots: Shots
    metric: str
    value: float
    status: str
    message: str
    rows_sha: str = ""


def list_rows(trials: pd.DataFrame) -> list[Row]:
    columns = (trials[name].tolist() for name in Row._fields if name in trials)
    return list(itertools.starmap(Row, zip(*columns, strict=True)))


def make_table(rows: Iterable[Sequence[object]], digests: bool = False) -> pd.DataFrame:
    rows, parts, columns = iter(rows), list[pd.DataFrame](), [*COLUMNS, DIGEST] if digests else list(COLUMNS)
    while (chunk := list(itertools.islice(rows, _CHUNK))) or not parts:
        parts.append(pd.DataFrame(chunk, columns=columns))
    return pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]


def _encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    csv.writer(stream := io.StringIO()).writerows(rows)
    return stream.getvalue().encode(errors="replace")


def _list_cells(column: pd.Series) -> list[Any]:
    values: list[Any] = column.tolist()
    if column.name in _NUMBERS:
        return ["" if value != value else value for value in values]
    safe = {text: guard_text(text) for text in set(values)}
    return [safe[text] for text in values]


def to_csv(trials: pd.DataFrame) -> Iterator[bytes]:
    yield _encode_rows([list(trials.columns)])
    for start in range(0, len(trials), _CHUNK):
        chunk = trials.iloc[start : start + _CHUNK]
        yield _encode_rows(zip(*(_list_cells(chunk[name]) for name in trials.columns), strict=True))


def compute_checksum(trials: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for part in to_csv(trials):
        digest.update(part)
    return digest.hexdigest()


def read_table(path: Path) -> pd.DataFrame:
    try:
        lines = read_sheet(path, COLUMNS.__contains__, trim=False)[1]
        header = next(lines)[1]
        if missing := [name for name in COLUMNS[:-1] if name not in header]:
            raise BadInput(f"{path} is not as benchkit wrote it: its first line lacks {join_words(missing)}.")
        names = [*COLUMNS, DIGEST] if DIGEST in header else COLUMNS
        rows = ((line, dict(zip(header, cells, strict=False))) for line, cells in lines)
        return make_table(_parse_rows(rows, names, path), DIGEST in header)
    except BadInput as error:
        raise BadInput(f"{error} {CURE}") from error


def _parse_rows(
    rows: Iterable[tuple[int, dict[str, str]]], names: Sequence[str], path: Path
) -> Iterator[list[Any]]:
    marks: set[str] = set()
    for line, row in rows:
        try:
            if row.get("status") not in STATUSES:
                raise ValueError(f"the status is '{row.get('status', '')}', not {join_words(STATUSES, 'or')}")
            marks.update(mark for mark in ".," if mark in row.get("value", ""))
            if len(marks) > 1:
                raise ValueError(
                    "the values have points and commas, so either could mark decimals or thousands"
                )
            cells: list[Any] = [_NUMBERS.get(name, unguard_text)(row.get(name, "")) for name in names]
            if math.isinf(cells[names.index("value")]):
                raise ValueError("the value is infinite")
        except ValueError as error:
            raise BadInput(f"{path} is damaged near line {line}: {error}.") from error
        yield cells
