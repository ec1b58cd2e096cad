"""`trials.csv`: a row per trial and metric."""

import csv
import hashlib
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchkit.notices import listed
from benchkit.protocols import BadInput

COLUMNS = ("dataset", "method", "split", "target", "shots", "metric", "value", "status", "message")
STATUSES = ("ok", "error", "timeout", "crashed")
_NUMBERS = {"split": int, "shots": int, "value": float}
# A spreadsheet runs a cell that starts like a formula; an apostrophe before it keeps it text.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_WHOLE_NUMBER = re.compile(r"-\d+")


def frame(rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(_NUMBERS)


def _guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _WHOLE_NUMBER.fullmatch(text) else text


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_csv(trials: pd.DataFrame) -> str:
    columns = []
    for name in COLUMNS:
        values = trials[name].tolist()
        if name == "value":
            values = ["" if math.isnan(value) else value for value in values]
        elif name not in _NUMBERS:
            safe = {text: _guarded(text) for text in set(values)}
            values = [safe[text] for text in values]
        columns.append(values)
    writer = csv.writer(stream := io.StringIO())
    writer.writerow(COLUMNS)
    writer.writerows(zip(*columns, strict=True))
    return stream.getvalue()


def checksum(trials: pd.DataFrame) -> str:
    return hashlib.sha256(to_csv(trials).encode(errors="replace")).hexdigest()


def read(path: Path) -> pd.DataFrame:
    cure = "Restore the file, or run the comparison again: cached trials are not refitted."
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            reader = csv.DictReader(stream, restval="")
            if missing := [name for name in COLUMNS[:-1] if name not in (reader.fieldnames or ())]:
                raise BadInput(
                    f"{path} is not as benchkit wrote it: its first line lacks {listed(missing)}. {cure}"
                )
            try:
                return frame([_parsed(row) for row in reader if any(row.values())])
            except (ValueError, csv.Error) as error:
                raise BadInput(f"{path} is damaged near line {reader.line_num}: {error}. {cure}") from error
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise BadInput(f"Cannot read {path}: {getattr(error, 'strerror', error)}. {cure}") from error


def _parsed(row: dict[str, str]) -> list[Any]:
    if row["status"] not in STATUSES:
        raise ValueError(f"the status is '{row['status']}', not {listed(STATUSES, 'or')}")
    row["value"] = row["value"] or "nan"
    if math.isinf(float(row["value"])):
        raise ValueError("the value is infinite")
    return [_NUMBERS.get(name, _unguarded)(row.get(name, "")) for name in COLUMNS]
