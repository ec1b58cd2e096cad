"""JSON Lines: an object per line, whose keys are the columns."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd

from benchkit import BadInput
from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.frames import read_frame
from benchkit_datasets.tables.formats.text import TextFile
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.table import Table
from benchkit_datasets.tables.vectors import read_vector

BLOCK_CELLS = 200_000  # as Python objects, numbers take many times their size
CELL_COST = 8  # a text or a vector takes the memory of this many values before it holds any
NOT_LINES = (
    "It is JSON, but not with an object per line. Save it as CSV, or as JSON Lines: "
    "in pandas, to_json(path, orient='records', lines=True)."
)


def read_jsonl(text: TextFile, options: ReadOptions) -> Table:
    options.refuse_unused("JSON Lines", "encoding", "decimal", "skip")
    blocks, records, lines = [], [], list[int]()
    names: set[str] = set()
    held = characters = 0
    with text.open() as file:
        for number, line in enumerate(file, 1):
            if number <= options.skip or not (line := line.strip("\ufeff\0\x1a \t\n")):
                continue
            if line.startswith(("#", "//", "```")):
                continue
            record = _parse(line, number, is_first=not lines)
            for name, value in record.items():
                if isinstance(value, list | dict):
                    vector = read_vector(value)
                    record[name] = f"<{type(value).__name__}>" if vector is None else vector
                    held += CELL_COST + (0 if vector is None else len(vector))
                elif isinstance(value, str):
                    held += CELL_COST
                    characters += len(value)
            names.update(record)
            records.append(record)
            lines.append(number)
            if len(lines) == 1 or len(records) * len(names) + len(line) > BLOCK_CELLS or number % 100 == 0:
                limits.check_shape(text.lines - number + len(lines), len(names))
                limits.check_values(len(lines) * len(names) + held)
                limits.check_text(characters)
            if len(records) * len(names) > BLOCK_CELLS:
                blocks.append(pd.DataFrame(records, dtype=object).infer_objects())
                records = []
    if len(lines) < options.least_lines:
        raise BadInput(NOT_LINES)
    if records:
        blocks.append(pd.DataFrame(records, dtype=object).infer_objects())
    frame = pd.concat(blocks, ignore_index=True)
    del blocks, records
    table = read_frame(frame, options)
    table.lines, table.why_no_label = np.array(lines), ""
    return table


def _parse(line: str, number: int, is_first: bool) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = (
            f"{error.msg} at character {error.colno}"
            if isinstance(error, json.JSONDecodeError)
            else "too deep or long"
        )
        message = f"Row {number} is not valid JSON ({cause}). Fix or remove that row."
        raise BadInput(NOT_LINES if is_first and not line.endswith("}") else message) from None
    if not isinstance(record, dict):
        raise BadInput(f"Row {number} is not a JSON object. Fix or remove that row.")
    return record
