"""Cells without a number: gaps, infinities and stray words. Medians are left to the trials."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.tables.table import Table, is_missing, is_number, quote_text
from benchkit_datasets.tables.vectors import Misfit

LARGEST = np.float64(1e100)  # sums of squares of greater numbers overflow


def find_gaps(X: NDArray[np.floating]) -> NDArray[Any]:
    gaps = X <= LARGEST
    gaps &= X >= -LARGEST
    return np.logical_not(gaps, out=gaps)


def choose_for_later_gaps(missing: str | float) -> Literal["refuse", "impute", "keep"]:
    """Say what becomes of a gap once the file is read. A model cannot drop a new row, so it imputes."""
    if missing == "keep":
        return "keep"
    return "impute" if missing in ("impute", "drop-rows", "drop-columns") else "refuse"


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
    if missing == "drop-columns":
        holed = _list_hit(gaps, columns)
        table.warnings.append(f"Dropped for missing values: {table.titles(holed)}.")
        return rows, set(holed)
    if (rejected := find_rejected(table, X, gaps, columns, missing)).any():
        cure = "Fill them in, leave out missing=" if missing == "refuse" else "Correct or empty them"
        options = _advise(table, rejected, gaps, columns)
        raise BadInput(f"{describe_cells(table, rejected, columns)} {cure}{options}.")
    if missing == "drop-rows":
        incomplete = np.flatnonzero(gaps.any(axis=1))
        table.warnings.append(f"Dropped {table.rows(incomplete)} with missing values.")
        if 20 * len(incomplete) >= len(rows):
            table.limits.append(f"{len(incomplete) / len(rows):.0%} of the rows were dropped for their gaps")
        return np.setdiff1d(rows, incomplete), set()
    if not isinstance(missing, str):
        fill_gaps(table, X, gaps & [c not in categories for c in columns], missing)
        return rows, set()
    if (is_empty := gaps[rows].all(axis=0)).all():
        raise BadInput(f"{describe_cells(table, gaps, columns)} Fill in the features.")
    if empty := _list_hit(is_empty[None], columns):
        table.notes.append(f"Left out as empty: {table.titles(sorted(empty))}.")
    if (gaps := gaps & ~is_empty).any():
        fate = "the median of each trial's learning rows" if missing == "impute" else "NaN"
        has_number = any(c not in categories for c in _list_hit(gaps, columns))
        fate = f"number becomes {fate}" if has_number else "category is 0 in all its features"
        table.notes.append(f"{describe_gaps(table, gaps, columns)} A missing {fate}.{table.why_no_value}")
    return rows, set(empty)


def _list_hit(cells: NDArray[Any], columns: Sequence[int]) -> list[int]:
    """List the columns in which a cell is marked."""
    return [columns[place] for place in np.flatnonzero(cells.any(axis=0)).tolist()]


def fill_gaps(table: Table, X: NDArray[np.floating], gaps: NDArray[Any], value: float) -> None:
    X[gaps] = value
    table.warnings.append(f"Filled {count_noun(int(gaps.sum()), 'missing value')} with {value:g}.")


def find_rejected(
    table: Table, X: NDArray[np.floating], gaps: NDArray[Any], columns: Sequence[int], missing: str | float
) -> NDArray[Any]:
    """Mark those of the `gaps` that `missing=` does not cover.

    Infinities and stray words can be dropped or overwritten, but are not imputed or kept. No option makes
    gaps of a column that is mostly words, such as amounts with a unit.
    """
    mistakes, is_worded = gaps & ~np.isnan(X), np.zeros(len(columns), bool)
    for place, c in enumerate(columns):
        if c in table.texts:
            rows = np.flatnonzero(gaps[:, place])
            rows = rows[[not is_missing(text or "") for text in table.texts[c][rows]]]
            mistakes[rows, place] = True
            is_worded[place] = len(rows) > np.isfinite(X[:, place]).sum() and not table.find_vector(c)
    if is_worded.any() or missing not in ("refuse", "impute", "keep"):
        return mistakes & is_worded
    return gaps if missing == "refuse" else mistakes


def _advise(table: Table, rejected: NDArray[Any], gaps: NDArray[Any], columns: Sequence[int]) -> str:
    """Name the options that get round the rejected cells, drop no others, and leave rows and features."""
    hit, options = _list_hit(rejected, columns), []
    rows, is_worded = rejected.any(axis=1), any(table.has_words(c) and not table.find_vector(c) for c in hit)
    if not (rows.all() or is_worded or gaps[~rows].any()):
        options.append("missing=drop-rows")
    if (specs := table.specs(hit)) != table.specs(columns):
        options += ["missing=drop-columns"] if hit == _list_hit(gaps, columns) else []
        options += [f"ignore={specs}"] if len(specs) < 200 else []
    return f", or give {join_words(options, 'or')}" if options else ""


def require_values(
    table: Table, what: str, absent: NDArray[Any], cure: str = "Fill or remove such rows."
) -> None:
    """Reject the rows that lack their label, their text or the like."""
    if absent.any():
        raise BadInput(f"There is no {what} in {table.rows(np.flatnonzero(absent))}. {cure}")


def describe_gaps(table: Table, gaps: NDArray[Any], columns: Sequence[int]) -> str:
    return (
        f"Found {count_noun(int(gaps.sum()), 'missing value')}, in {table.titles(_list_hit(gaps, columns))}."
    )


def describe_cells(table: Table, marked: NDArray[Any], columns: Sequence[int]) -> str:
    """Say what is wrong with the first marked cell, and how many rows have such cells."""
    row, place = divmod(int(marked.argmax()), marked.shape[1])
    count = int(marked.any(axis=1).sum())
    total = f" In all, {count:,} rows have such cells." if count > 1 else ""
    return _describe_cell(table, row, columns[place]) + total


def _describe_cell(table: Table, row: int, column: int) -> str:
    place = table.cell(row, column)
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
