"""The svmlight (LIBSVM) format: a label, then index:value for each feature that is not zero."""

from __future__ import annotations

import re
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.text import TextFile
from benchkit_datasets.tables.labels import SEVERAL_LABELS
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.table import Table, quote_text

LINE = re.compile(r"\s*\S+(\s+(qid|cost):\S+)*(\s+\d+:[^\s:,;]+)+\s*")
PAIRS = re.compile(r"(?:\d++:[^\s:_]++\s*+)*+")


def is_svmlight(text: TextFile) -> bool:
    with text.open() as file:
        lines = (line.partition("#")[0] for line in islice(file, 200))
        first = next((line for line in lines if len(line.split(maxsplit=1)) == 2), "")
    return bool(LINE.fullmatch(first))


def read_svmlight(text: TextFile, options: ReadOptions) -> Table:
    options.refuse_unused("svmlight", "encoding", "zero_based")
    if options.label is not None:
        raise BadInput("svmlight has its label at the start of each row. Leave out label=.")
    labels, queries, lines = [], [], []
    rows: list[tuple[NDArray[Any], NDArray[Any]]] = []
    zero_based, highest = options.zero_based, 0
    with text.open() as file:
        for number, whole_line in enumerate(file, 1):
            line, _, comment = whole_line.partition("#")
            if zero_based is None and "indices are zero-based" in comment:  # scikit-learn's header
                zero_based = True
            if not line.strip():
                continue
            label, rest = _first_word(line)
            if "," in label:
                raise BadInput(f"Row {number} starts with {quote_text(label)}. {SEVERAL_LABELS}")
            if ":" in label:
                raise BadInput(
                    f"Row {number} starts with {quote_text(label)}. Each row needs exactly one label."
                )
            if "cost:" in rest:
                raise BadInput(f"Row {number} has a cost:, and weights cannot be used. Remove them.")
            query, rest = _first_word(rest[4:]) if rest.startswith("qid:") else ("", rest)
            indices, values = _pairs(rest, number)
            if len(indices):
                highest = max(highest, int(indices[-1]))
                if indices[0] == 0 and options.zero_based is False:
                    raise BadInput(f"Row {number} has the index 0. Leave out zero_based=false.")
                zero_based = zero_based or indices[0] == 0
            if not rows or len(rows) % 1000 == 0 or highest > limits.MAX_COLUMNS:
                limits.check_shape(max(text.lines - number, len(rows)), highest)
            labels.append(label)
            queries.append(query)
            lines.append(number)
            rows.append((indices.astype(np.int32), values))

    offset = 0 if zero_based else 1
    limits.check_shape(len(rows), highest + 1 - offset)
    X = np.zeros((len(rows), highest + 1 - offset))
    for row, (indices, values) in zip(X, rows, strict=True):
        row[indices - offset] = values
    table = Table(X, lines=np.array(lines), label=np.array(labels, dtype=object), zero_based=bool(zero_based))
    if not zero_based:
        table.notes.append("Feature indices are taken to start at 1; zero_based=true starts them at 0.")
    if options.may_have_role("qid"):
        table.keys["qid"] = np.array(queries, dtype=object)
    elif any(queries):
        table.notes.append(
            "The qid values are not used; task=qid makes them tasks, and subject=qid subjects."
        )
    return table


def _first_word(line: str) -> tuple[str, str]:
    first, rest, *_ = *line.split(maxsplit=1), "", ""
    return first, rest


def _pairs(text: str, line: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a row's indices, in rising order, and its values."""
    pairs = _parse(text)
    if pairs is None:
        wrong = next((word for word in text.split() if _parse(word) is None), text)
        raise BadInput(
            f"Row {line} has {quote_text(wrong)} where index:number belongs. Fix or remove that row."
        )
    indices, values = pairs[np.argsort(pairs[:, 0])].T
    if (repeated := indices[1:][indices[1:] == indices[:-1]]).size:
        raise BadInput(f"Row {line} gives the index {repeated[0]:.0f} twice. Fix or remove that row.")
    return indices, values.copy()


def _parse(text: str) -> NDArray[np.floating] | None:
    try:
        if PAIRS.fullmatch(text):
            return np.array(text.replace(":", " ").split(), dtype=np.float64).reshape(-1, 2)
    except ValueError:
        pass
    return None
