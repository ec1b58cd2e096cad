"""CSV, TSV, and columns separated by spaces."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from benchkit import BadInput
from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.grid import Grid, Row, find_layout, used_width
from benchkit_datasets.tables.formats.text import TextFile
from benchkit_datasets.tables.options import DELIMITERS, ReadOptions
from benchkit_datasets.tables.table import Table, find_notation, is_number
from benchkit_datasets.tables.vectors import OPENINGS, read_vector

SAMPLE_LINES = 1000
SAMPLE_CHARACTERS = 300_000
BLOCK_CHARACTERS = 1 << 22


def read_delimited(text: TextFile, options: ReadOptions) -> Table:
    options.refuse_unused("a text table", "header", "skip", "delimiter", "decimal", "encoding")
    with text.open() as file:
        head = _head(islice(file, options.skip, None))
    start = options.skip + 1
    delimiter = DELIMITERS.get(options.delimiter or "", options.delimiter)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's hint
        delimiter, head, start = delimiter or declared[1], head[1:], start + 1
    delimiter = delimiter or _find_delimiter(head, options)
    sample = [row for row in _rows(head, start, delimiter) if used_width(row[1])]
    layout = find_layout(sample, options)
    limits.check_shape(text.lines - layout.first_line + 1, len(layout.names))
    grid = Grid(layout, find_notation(layout.numeric_cells, options.decimal, delimiter == ";"), text.lines)
    with text.open() as file:
        read_body(islice(file, layout.first_line - 1, None), grid, delimiter)
    return replace(grid.table(), is_delimited=True)


def _head(lines: Iterable[str]) -> list[str]:
    head, size, filled = [], 0, 0
    for line in lines:
        head.append(line)
        size += len(line)
        filled += not line.isspace()
        enough = filled >= SAMPLE_LINES or (filled >= 24 and size > SAMPLE_CHARACTERS)
        if enough or size > limits.MAX_LINE_LENGTH:
            break
    for delimiter in DELIMITERS.values():
        limits.check_count(
            max((line.count(delimiter) for line in head), default=0), limits.MAX_COLUMNS, "columns"
        )
    return head


def _find_delimiter(head: Sequence[str], options: ReadOptions) -> str:
    """Return the separator that leaves the greatest share of numbers or, among texts, rows of one length."""
    tables = {delimiter: _split_head(head, delimiter) for delimiter in DELIMITERS.values()}
    for delimiter, rows in tables.items():
        if (known := options.find_header(rows)) and known[0] is not None:
            return delimiter
    if options.text is not None:
        del tables[" "]

    def share(delimiter: str) -> float:
        with_digits = (row for row in reversed(tables[delimiter]) if re.search(r"\d", "".join(row)))
        rows = list(islice(with_digits, 12))[::-1]
        if not rows or Counter(map(len, rows)).most_common(1)[0][0] < 2:
            return 0
        counts = [_count_numbers(cell) for row in rows for cell in row[:500] if cell != ""]
        # Spaces are also found inside values, so they must win by far.
        return sum(counts) / max(sum(counts) + counts.count(0), 1) * (0.5 if delimiter == " " else 1)

    def is_even(delimiter: str, least: float) -> bool:
        rows = tables[delimiter][len(tables[delimiter]) // 2 :]
        return any(width > 1 and n >= least * len(rows) for width, n in Counter(map(len, rows)).items())

    best = max(tables, key=share)
    if share(best) >= 0.1 and is_even(best, 0.5):
        return best
    # A separator that is found nowhere leaves one column.
    return next(
        (d for d in tables if d != " " and is_even(d, 0.75)),
        best if is_even(best, 0.9) and share(best) else "\t",
    )


def _split_head(head: Sequence[str], delimiter: str) -> list[Sequence[Any]]:
    try:
        return [cells for _, cells in _rows(head, 1, delimiter) if used_width(cells)]
    except BadInput:
        return []


def _count_numbers(cell: str) -> int:
    if is_number(cell):
        return 1
    vector = read_vector(cell)
    if vector is None:
        return 0
    # Bare whole numbers may be what a decimal comma has cut from a row.
    return len(vector) if "." in cell or cell.lstrip().startswith(OPENINGS) else 1


def _single_spaces(line: str) -> str:
    return " ".join(line.split()) + "\n"


def _rows(lines: Iterable[str], start: int, delimiter: str) -> Iterator[Row]:
    lines = map(_single_spaces, lines) if delimiter == " " else lines
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = start
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num
    except csv.Error:
        raise BadInput(
            f"Row {line} has a value of over {csv.field_size_limit():,} characters. "
            "Look for a quote that is not closed or, if the value is right, save the table as Parquet."
        ) from None


def read_body(file: Iterator[str], grid: Grid, delimiter: str) -> None:
    """Read the rows of data. Arrow parses the blocks that are clean; others are read cell by cell."""
    line = grid.layout.first_line
    while block := _take_lines(file, max(BLOCK_CHARACTERS, 1000 * grid.width)):
        if (columns := _parse_clean(block, grid, delimiter)) is not None:
            grid.add_columns(line, columns)
        else:
            _parse_messy(block, file, line, grid, delimiter)
        line += len(block)


def _take_lines(file: Iterator[str], characters: int) -> list[str]:
    block = []
    for line in file:
        block.append(line)
        if (characters := characters - len(line)) < 0:
            break
    return block


def _parse_messy(block: list[str], file: Iterator[str], start: int, grid: Grid, delimiter: str) -> None:
    """Parse a block cell by cell, with the further lines that finish a quoted value at its end."""
    taken = 0

    def lines() -> Iterator[str]:
        nonlocal taken
        for line in chain(list(block), file):
            taken += 1
            if taken > len(block):
                block.append(line)
            yield line

    for line, cells in _rows(lines(), start, delimiter):
        grid.add_row(line, cells)
        if taken == len(block):
            break


def _parse_clean(block: list[str], grid: Grid, delimiter: str) -> list[Any] | None:
    content = "".join(map(_single_spaces, block) if delimiter == " " else block)
    if '"' in content and (content.count('"') % 2 or (delimiter != " " and ' "' in content)):
        return None
    verbatim = grid.layout.verbatim
    if len(verbatim) == grid.width or not delimiter.isascii():
        return None
    types = {str(c): pa.string() if c in verbatim else pa.float64() for c in range(grid.width)}
    encoded = content.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(encoded),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(encoded) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[], decimal_point=grid.notation.mark),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(block):  # blank lines or quoted line ends: the line numbers would be wrong
        return None
    return [
        values.to_pylist() if c in verbatim else values.to_numpy() for c, values in enumerate(table.columns)
    ]
