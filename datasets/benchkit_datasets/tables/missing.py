"""Cells without a number: gaps, infinities and stray words. Medians are left to the trials."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.tables.table import (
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


def settle_gaps(
    table: Table,
    X: NDArray[np.floating],
    gaps: NDArray[np.bool_],
    columns: list[int],
    rows: NDArray[np.integer],
    categories: Container[int],
    missing: str | float,
) -> tuple[NDArray[np.integer], set[int]]:
    """Do what `missing=` says about the gaps in X. Return the rows that stay, and the columns that go."""
    holed = [columns[place] for place in np.flatnonzero(gaps.any(axis=0))]
    if missing == "drop-columns":
        table.warnings.append(f"Dropped for missing values: {table.titles(holed)}.")
        return rows, set(holed)
    mistakes = find_mistakes(table, X, gaps, columns)
    _reject_text_columns(table, mistakes, columns)
    if missing == "refuse":
        raise _reject_gaps(table, gaps, columns, "Fill them in, or give missing=impute")
    if missing == "drop-rows":
        incomplete = np.flatnonzero(gaps.any(axis=1))
        table.warnings.append(f"Dropped {table.rows(incomplete)} with missing values.")
        if 20 * len(incomplete) >= len(rows):
            table.limits.append(f"{len(incomplete) / len(rows):.0%} of the rows were dropped for their gaps")
        return np.setdiff1d(rows, incomplete), set()
    if not isinstance(missing, str):
        fill_gaps(table, X, gaps & [c not in categories for c in columns], missing)
        return rows, set()
    if mistakes.any():
        raise _reject_gaps(table, mistakes, columns, "Correct or empty them")
    empty = {columns[place] for place in np.flatnonzero(gaps[rows].all(axis=0))}
    if len(empty) == len(columns):
        raise _reject_gaps(table, gaps[rows], columns, "Fill them in")
    if empty:
        table.notes.append(f"Left out as empty: {table.titles(sorted(empty))}.")
    if holed := [c for c in holed if c not in empty]:
        count = count_noun(int(gaps.sum()) - len(empty) * len(rows), "missing value")
        fate = "the median of each trial's learning rows" if missing == "impute" else "NaN"
        table.notes.append(
            f"Found {count}, in {table.titles(holed)}. A missing number becomes {fate}.{table.why_no_value}"
        )
    return rows, empty


def fill_gaps(table: Table, X: NDArray[np.floating], gaps: NDArray[Any], value: float) -> None:
    X[gaps] = value
    table.warnings.append(f"Filled {count_noun(int(gaps.sum()), 'missing value')} with {value:g}.")


def find_mistakes(
    table: Table, X: NDArray[np.floating], gaps: NDArray[Any], columns: Sequence[int]
) -> NDArray[Any]:
    """Mark those of the `gaps` that are not just empty: infinities, and words among numbers."""
    mistakes = gaps & ~np.isnan(X)
    for place, c in enumerate(columns):
        if c in table.texts:
            rows = np.flatnonzero(gaps[:, place])
            mistakes[rows, place] |= np.array(
                [not is_missing(text or "") for text in table.texts[c][rows]], bool
            )
    return mistakes


def _reject_text_columns(table: Table, mistakes: NDArray[Any], columns: Sequence[int]) -> None:
    """Reject columns that are mostly words, such as amounts with a unit, which no option makes gaps of."""
    worded = [
        place
        for place, c in enumerate(columns)
        if c in table.texts
        and table.find_vector(c) is None
        and mistakes[:, place].sum() > np.isfinite(table.numbers[:, c]).sum()
    ]
    if worded:
        chosen = [columns[place] for place in worded]
        raise BadInput(
            f"{describe_cell(table, int(mistakes[:, worded[0]].argmax()), chosen[0])} Write the values in "
            f"{table.titles(chosen)} as plain numbers, or give ignore={_advise_ignoring(table, chosen[:20])}."
        )


def _reject_gaps(table: Table, gaps: NDArray[Any], columns: Sequence[int], first_hint: str) -> BadInput:
    """Return the error for cells without a number, with the options that leave rows and features."""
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
    specs = {_get_spec(table, c) for c in holed}
    if len(specs) <= 6 and any(_get_spec(table, c) not in specs for c in columns):
        hints.append(f"ignore={_advise_ignoring(table, holed)}")
    advice = f"{first_hint}, or give {join_words(hints, 'or')}" if hints else first_hint
    return BadInput(
        f"{describe_cell(table, row, columns[place])} In all, {count_noun(int(in_rows.sum()), 'row')} and "
        f"{count_noun(int(in_columns.sum()), 'column')} have such cells. {advice}."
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
