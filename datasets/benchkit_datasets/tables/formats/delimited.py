"""CSV, TSV, and columns separated by spaces."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchkit import BadInput
from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.grid import Grid, Row, find_layout, used_width
from benchkit_datasets.tables.formats.text import TextFile, scan
from benchkit_datasets.tables.items import ASK_ABOUT_QUOTES
from benchkit_datasets.tables.options import DELIMITERS, ReadOptions
from benchkit_datasets.tables.table import Table, clean, find_notation, is_number
from benchkit_datasets.tables.vectors import OPENINGS, read_vector

SAMPLE_LINES = 1000
SAMPLE_CHARACTERS = 300_000
BLOCK_CHARACTERS = 1 << 22
_TSV_CELL = r"""(?: *+"(?:\\"(?=[^\t])|[^"]|"")*+" *+|(?! *")[^\t]*+)"""
WELL_QUOTED = re.compile(rf"{_TSV_CELL}(?:\t{_TSV_CELL})*+")


class Dialect(NamedTuple):
    delimiter: str
    quoting: bool = True
    checks_quotes: bool = False  # whether to ask about a quoted value that seems to hold rows


def read_delimited(text: TextFile, options: ReadOptions) -> Table:
    options.refuse_unused("a text table", "header", "skip", "delimiter", "decimal", "quoting", "encoding")
    with text.open() as file:
        head = _head(islice(file, options.skip, None))
    start = options.skip + 1
    delimiter = DELIMITERS.get(options.delimiter or "", options.delimiter)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's hint
        delimiter, head, start = delimiter or declared[1], head[1:], start + 1
    quoting = options.quoting
    if quoting is None:
        quoting = delimiter not in (None, "\t") or not _is_unquoted_tsv(text, head, start)
    delimiter = delimiter or _find_delimiter(head, quoting, options)
    dialect = Dialect(delimiter, quoting, checks_quotes=options.quoting is None)
    sample = [row for row in _rows(head, start, dialect) if used_width(row[1])]
    layout = find_layout(sample, options)
    limits.check_shape(text.lines - layout.first_line + 1, len(layout.names))
    grid = Grid(layout, find_notation(layout.numeric_cells, options.decimal, delimiter == ";"), text.lines)
    with text.open() as file:
        read_body(islice(file, layout.first_line - 1, None), grid, dialect)
    if not quoting and options.quoting is None:
        layout.notes.append(
            "Each line is a row, and quotes are read as text; quoting=true has them wrap values."
        )
    return replace(grid.table(), is_delimited=True)


def _is_unquoted_tsv(text: TextFile, head: Sequence[str], start: int) -> bool:
    """Tell whether every line is a whole row between tabs, while some quotes wrap no value."""
    tabs = Counter(line.count("\t") for line in head if not line.isspace()).most_common(1)
    if not (tabs and tabs[0][0]):
        return False
    has_stray_quote = False
    with text.open() as file:
        lines = (line.removesuffix("\n") for line in islice(file, start - 1, None) if not line.isspace())
        for line in dropwhile(lambda line: line.count("\t") < tabs[0][0], lines):  # past any titles
            is_sound = '"' not in line or WELL_QUOTED.fullmatch(line)
            if line.count("\t") < tabs[0][0]:
                return False
            has_stray_quote = has_stray_quote or not is_sound
    return has_stray_quote


def read_lines(path: Path, name: str, options: ReadOptions) -> Table | None:
    """Read a .txt file without tabs or a header as a text per line, commas and quotes included."""
    if path.suffix.lower() != ".txt" or not path.is_file() or options.delimiter or options.header:
        return None
    with scan(path, options.encoding).open() as file:
        lines = {n: text for n, line in enumerate(file, 1) if n > options.skip and (text := clean(line))}
    texts = list(lines.values())
    if all("\t" in text for text in texts):
        return None
    first = [cell.strip(' "').casefold() for cell in texts[0].replace(";", ",").split(",")]
    if options.header is None and name and name.casefold() in first:
        return None
    numbers, cells = np.full((len(texts), 1), np.nan), {0: np.array(texts, dtype=object)}
    return Table(numbers, [name], cells, np.array(list(lines)), notes=["Each line is read as one text."])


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


def _find_delimiter(head: Sequence[str], quoting: bool, options: ReadOptions) -> str:
    """Return the separator that leaves the greatest share of numbers or, among texts, rows of one length."""
    tables = {delimiter: _split_head(head, Dialect(delimiter, quoting)) for delimiter in DELIMITERS.values()}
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
        (d for d in tables if (d != " " or options.image) and is_even(d, 0.75)),
        best if is_even(best, 0.9) and share(best) else "\t",
    )


def _split_head(head: Sequence[str], dialect: Dialect) -> list[Sequence[Any]]:
    try:
        return [cells for _, cells in _rows(head, 1, dialect) if used_width(cells)]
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


def _rows(lines: Iterable[str], start: int, dialect: Dialect) -> Iterator[Row]:
    lines = map(_single_spaces, lines) if dialect.delimiter == " " else lines
    reader = csv.reader(
        lines,
        delimiter=dialect.delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE,
    )
    line = start
    try:
        for cells in reader:
            if dialect.checks_quotes and start + reader.line_num > line + 1 and _holds_rows(cells, dialect):
                raise BadInput(
                    f"A quote in row {line} runs on to row {start + reader.line_num - 1}, over lines that "
                    f"look like rows. {ASK_ABOUT_QUOTES}"
                )
            yield line, cells
            line = start + reader.line_num
    except csv.Error:
        raise BadInput(
            f"Row {line} has a value of over {csv.field_size_limit():,} characters. "
            "Look for a quote that is not closed, or give quoting=false. "
            "If the value is right, save the table as Parquet."
        ) from None


def _holds_rows(cells: Sequence[str], dialect: Dialect) -> bool:
    """Tell whether each line of a row with line breaks has the separators of a whole row."""
    lines = dialect.delimiter.join(cells).splitlines()
    counts = [line.count(dialect.delimiter) for line in lines if line.strip()]
    if len(counts) < 2 or dialect.delimiter == " ":
        return False
    if dialect.delimiter == "\t":
        return min(counts) >= max(len(cells) - 1, 1)
    return len(cells) > 3 and set(counts) == {len(cells) - 1}  # prose may well have two commas in each line


def read_body(file: Iterator[str], grid: Grid, dialect: Dialect) -> None:
    """Read the rows of data. Arrow parses the blocks that are clean; others are read cell by cell."""
    line = grid.layout.first_line
    while block := _take_lines(file, max(BLOCK_CHARACTERS, 1000 * grid.width)):
        if (columns := _parse_clean(block, grid, dialect)) is not None:
            grid.add_columns(line, columns)
        else:
            _parse_messy(block, file, line, grid, dialect)
        line += len(block)


def _take_lines(file: Iterator[str], characters: int) -> list[str]:
    block = []
    for line in file:
        block.append(line)
        if (characters := characters - len(line)) < 0:
            break
    return block


def _parse_messy(block: list[str], file: Iterator[str], start: int, grid: Grid, dialect: Dialect) -> None:
    """Parse a block cell by cell, with the further lines that finish a quoted value at its end."""
    taken = 0

    def lines() -> Iterator[str]:
        nonlocal taken
        for line in chain(list(block), file):
            taken += 1
            if taken > len(block):
                block.append(line)
            yield line

    for line, cells in _rows(lines(), start, dialect):
        grid.add_row(line, cells)
        if taken == len(block):
            break


def _parse_clean(block: list[str], grid: Grid, dialect: Dialect) -> list[Any] | None:
    delimiter = dialect.delimiter
    content = "".join(map(_single_spaces, block) if delimiter == " " else block)
    if (
        dialect.quoting
        and '"' in content
        and (content.count('"') % 2 or (delimiter != " " and ' "' in content))
    ):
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
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char='"' if dialect.quoting else False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[], decimal_point=grid.notation.mark),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(block):  # blank lines or quoted line ends: the line numbers would be wrong
        return None
    return [
        values.to_pylist() if c in verbatim else values.to_numpy() for c, values in enumerate(table.columns)
    ]
