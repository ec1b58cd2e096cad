"""A vector in one cell: a list or an array, or the text that Python, NumPy or a database writes for one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.common import limits
from benchkit_datasets.tables.table import Table, is_missing, quote_text

OPENINGS = ("[", "(", "{", "array(", "tensor(")
WRAPPING = re.compile(
    r"(?:array|tensor|np\.\w+)\(|,\s*(?:dtype|device|grad_fn|shape)=.*|[\[\](){}]", re.DOTALL
)
SAMPLE_CELLS = 100


class Misfit(str):
    """Stands, with the reason, for a cell that is no vector like the others in its column."""


def read_vector(cell: Any) -> NDArray[np.floating] | None:
    """Return the cell's vector, or None if it holds something else."""
    if isinstance(cell, str):
        return _parse(cell.strip())
    if not (isinstance(cell, list | tuple) or getattr(cell, "shape", None)):
        return None
    if isinstance(cell, list | tuple):
        cell = [np.nan if item is np.ma.masked else item for item in cell]
    try:
        values = np.ma.filled(cell.astype(float), np.nan) if np.ma.isMaskedArray(cell) else np.asarray(cell)
        if values.dtype == object and not any(isinstance(item, str) for item in values.flat):
            values = np.array(values.tolist(), dtype=float)  # None for a gap, or Arrow's arrays of arrays
    except (ValueError, TypeError, OverflowError):
        return None
    return values.ravel() if values.dtype.kind in "biuf" else None


def _parse(text: str) -> NDArray[np.floating] | None:
    is_wrapped = text.startswith(OPENINGS) and text.endswith(("]", ")", "}"))
    if is_wrapped:
        # The wrapping of a plain list is stripped, which is far quicker.
        inner = text[1:-1]
        text = WRAPPING.sub(" ", text) if "(" in text or "[" in inner or "{" in inner else inner
        text = text.replace("...", "nan").replace("null", "nan").replace("None", "nan").strip()
    items = text.split(next((mark for mark in ",;|" if mark in text), None))
    # Without brackets, a few whole numbers may be a date or a telephone number.
    if not is_wrapped and len(items) < (4 if "." in text else 8):
        return None
    try:
        return np.array(items, dtype=float)
    except ValueError:
        return None


def _is_absent(cell: Any, vector: NDArray[np.floating] | None) -> bool:
    if vector is not None:
        return bool(np.isnan(vector).all())
    if isinstance(cell, str | float):
        return is_missing(cell)
    return cell is None or cell is np.ma.masked or type(cell).__name__ == "NAType"


def find_width(cells: Iterable[Any]) -> int:
    """Return the length that most of a column's vectors have; 0 if it is no column of vectors."""
    read = ((cell, read_vector(cell)) for cell in cells)
    present = (vector for cell, vector in read if not _is_absent(cell, vector))
    widths = Counter(0 if vector is None else len(vector) for vector in islice(present, SAMPLE_CELLS))
    return next((width for width, count in widths.items() if 2 * count > widths.total()), 0)


def write_vectors(table: Table, start: int, width: int, name: str, cells: Iterable[Any]) -> None:
    """Write vectors into the columns from `start` on. A cell that does not fit leaves missing values."""
    for row, cell in enumerate(cells):
        if isinstance(cell, str) and "..." in cell:
            raise BadInput(
                f"{table.row(row).capitalize()}, column {quote_text(name)} "
                "has '...' for most of its numbers, "
                "as NumPy prints a long array. Save the vectors again, with .tolist() or as Parquet."
            )
        vector = read_vector(cell)
        fits = vector is not None and len(vector) == width
        table.numbers[row, start : start + width] = vector if fits else np.nan
        if not fits and not _is_absent(cell, vector):
            if start not in table.texts:
                table.texts[start] = np.full(len(table.numbers), None)
            table.texts[start][row] = Misfit(f"does not hold {width} numbers")
    table.names[start : start + width] = [f"{name}.{i}" for i in range(1, width + 1)]
    table.views[name] = range(start, start + width)


def find_written_vectors(table: Table, columns: Sequence[int]) -> dict[int, int]:
    """Return, by column of texts, the length of the vectors that they spell."""
    widths = {c: find_width(table.texts[c][:1000]) for c in columns if c in table.texts}
    return {c: width for c, width in widths.items() if width > 1}


def get_vector_name(table: Table, column: int) -> str:
    return table.names[column] or str(column + 1)


def expand_vectors(
    table: Table, views: dict[str, list[int]], widths: dict[int, int]
) -> tuple[Table, dict[str, list[int]]]:
    """Add a column for each number of the written vectors, and put these in their places in the views."""
    widths = {c: widths[c] for members in views.values() for c in members if c in widths}
    if not widths:
        return table, views
    start, added = len(table.names), sum(widths.values())
    limits.check_shape(len(table.numbers), start + added)
    numbers = np.empty((len(table.numbers), start + added))
    numbers[:, :start] = table.numbers
    table = replace(table, numbers=numbers, names=table.names + [""] * added)
    places = {}
    for c, width in widths.items():
        write_vectors(table, start, width, get_vector_name(table, c), table.texts[c])
        table.notes.append(f"Each cell of {table.title(c)} is read as {width:,} numbers.")
        places[c] = range(start, start + width)
        start += width
    return table, {
        name: [new for c in members for new in places.get(c, [c])] for name, members in views.items()
    }
