"""Cells that cannot be features: empty, infinite or text. Nothing here is estimated from other rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun
from benchkit_datasets.tables.table import (
    NOT_TEXT,
    Table,
    is_missing,
    is_number,
    quote_name,
    quote_text,
)
from benchkit_datasets.tables.vectors import Misfit

LARGEST = np.float64(1e100)  # sums of squares of greater numbers overflow


def find_gaps(X: NDArray[np.floating]) -> NDArray[Any]:
    gaps = X <= LARGEST
    gaps &= X >= -LARGEST
    return np.logical_not(gaps, out=gaps)


def fill_gaps(table: Table, X: NDArray[np.floating], gaps: NDArray[Any], value: float) -> None:
    X[gaps] = value
    table.warnings.append(f"Filled {count_noun(int(gaps.sum()), 'missing value')} with {value:g}.")


def reject_only_texts(table: Table, columns: Sequence[int]) -> None:
    if columns and all(c in table.texts and np.isnan(table.numbers[:, c]).mean() > 0.5 for c in columns):
        split = " If its rows have several values, name the separator with delimiter=."
        raise BadInput(
            f"It has no columns of numbers. {describe_cell(table, 0, columns[0])}"
            + _advise_text(table, columns)
            + (split if len(table.names) == 1 and table.lines is not None else "")
        )


def _advise_text(table: Table, columns: Sequence[int]) -> str:
    if not (columns := [c for c in columns if table.texts[c][0] not in NOT_TEXT]):
        return ""
    longest = max(columns, key=lambda c: sum(len(text or "") for text in table.texts[c][:200]))
    return f" To compare methods on the texts in a column, name it, as in text={table.spec(longest)}."


def reject_text_columns(table: Table, columns: Sequence[int], codes_too: bool) -> None:
    """Reject a column that is mostly words, or has many codes such as Q-17: those are no gaps."""
    first_words = {}
    for c in columns:
        if c in table.texts and table.find_vector(c) is None:
            empty = np.isnan(table.numbers[:, c])
            texts = table.texts[c]
            words = {text for text in set(texts[empty]) if text is not None and not is_missing(text)}
            rows = [row for row in np.flatnonzero(empty).tolist() if texts[row] in words]
            has_codes = sum(not is_number(word) for word in words) >= 5 and len(rows) > len(texts) / 20
            if len(rows) > (~empty).sum() or (codes_too and has_codes):
                first_words[c] = rows[0]
    if first_words:
        column, row = next(iter(first_words.items()))
        if len(first_words) == len(columns):
            is_text = np.isnan(table.numbers[:, column]).mean() > 0.7
            hint = f".{_advise_text(table, columns)}" if is_text else "."
        else:
            hint = f", or give ignore={_advise_ignoring(table, list(first_words)[:20])}."
        raise BadInput(
            f"{describe_cell(table, row, column)} Features must be numbers: turn "
            f"{table.titles(first_words)} into numbers{hint}"
        )


def reject_gaps(table: Table, gaps: NDArray[Any], columns: Sequence[int]) -> BadInput:
    """Return the error for missing values. It names only the options that leave rows and features."""
    if empty := [columns[place] for place in np.flatnonzero(gaps.all(axis=0))[:20]]:
        hint = f"give ignore={_advise_ignoring(table, empty)}, or missing=drop-columns"
        return BadInput(
            f"{describe_cell(table, 0, empty[0])} "
            f"No row has a number in {table.titles(empty)}: "
            f"{'fill in the features' if gaps.all() else hint}."
        )
    row, place = divmod(int(gaps.argmax()), gaps.shape[1])
    in_rows, in_columns = gaps.any(axis=1), gaps.any(axis=0)
    holed = np.array(columns)[in_columns].tolist()
    hints = [
        f"missing=drop-{axis}" for axis, hit in (("rows", in_rows), ("columns", in_columns)) if not hit.all()
    ]
    hints.append("a number to fill in such as missing=0")
    specs = {_get_spec(table, c) for c in holed}
    if len(specs) <= 6 and any(_get_spec(table, c) not in specs for c in columns):
        hints.append(f"ignore={_advise_ignoring(table, holed)}")
    return BadInput(
        f"{describe_cell(table, row, columns[place])} In all, {count_noun(int(in_rows.sum()), 'row')} and "
        f"{count_noun(int(in_columns.sum()), 'column')} have such cells. Give {', or '.join(hints)}."
    )


def _get_spec(table: Table, column: int) -> str:
    vector = table.find_vector(column)
    return table.spec(column) if vector is None else quote_name(vector)


def _advise_ignoring(table: Table, columns: Sequence[int]) -> str:
    specs = list(dict.fromkeys(_get_spec(table, column) for column in columns))
    return specs[0] if len(specs) == 1 else f"[{','.join(specs)}]"


def describe_cell(table: Table, row: int, column: int) -> str:
    place = f"{table.row(row).capitalize()}, {table.title(column)}"
    number = table.numbers[row, column]
    text = table.texts[column][row] if column in table.texts else None
    if isinstance(text, Misfit):
        return f"{table.row(row).capitalize()}, column {quote_text(table.find_vector(column))} {text}."
    if math.isinf(number):
        return f"{place} is infinite."
    if not math.isnan(number):
        return f"{place} holds {number:g}, which is too large to compute with."
    if text is None or not text.strip():
        return f"{place} has a missing value.{table.why_no_value}"
    if is_missing(text):
        return f"{place} has a missing value ({quote_text(text)})."
    if is_number(text):
        return (
            f"{place} holds {quote_text(text)}. "
            "Use one decimal mark, and name it: decimal=comma or decimal=point."
        )
    return f"{place} holds the text {quote_text(text)}."
