"""Excel workbooks."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import openpyxl
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.worksheet import Worksheet

from benchkit import BadInput
from benchkit._utils.notices import join_words
from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.grid import Grid, Row, find_layout, used_width
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.table import (
    Cell,
    Table,
    find_notation,
    is_number,
    match_any,
    match_names,
    quote_all,
    quote_name,
    quote_text,
)

SHEET_ROWS = 1_048_576  # Excel's own limit
SAMPLE_ROWS = 100
MAX_SHEET_BYTES = 2 * 10**9
MAX_OTHER_BYTES = 100 * 10**6  # strings and styles are held in memory, at many times their size
AS_CSV = "Save the sheet as CSV."


def read_excel(path: Path, options: ReadOptions) -> Table:
    options.refuse_unused("a workbook", "header", "skip", "decimal", "sheet")
    _check_archive(path)
    is_calculated = _is_calculated(path)
    # An open file, because openpyxl judges a path by its extension. Its warnings are about styles.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=is_calculated, keep_links=False)
        with closing(book):
            sheet = _choose_sheet(book.worksheets, options)
            table = _read_sheet(sheet, options)
    if not is_calculated:
        _reject_formulas(table, options)
    if len(book.worksheets) > 1:
        table.notes.insert(0, f"Read the sheet {quote_text(sheet.title)}.")
    hint = " A merged cell reads as empty."
    table.why_no_label = table.why_no_value = hint
    return table


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if "/media/" not in part.filename]
        with archive.open("xl/workbook.xml") as book:
            if b"purl.oclc.org/ooxml/spreadsheetml" in book.read(4096):
                raise BadInput("It is a Strict Open XML workbook. Save it as an ordinary xlsx or as CSV.")
    total = sum(part.file_size for part in parts)
    sheets = sum(part.file_size for part in parts if "/worksheets/" in part.filename)
    for part in parts:
        limits.check_streamed(part.file_size, part.compress_size)
    limits.check_count(sheets, MAX_SHEET_BYTES, "bytes of sheets when unpacked", AS_CSV)
    limits.check_count(total - sheets, MAX_OTHER_BYTES, "bytes of text and styles when unpacked", AS_CSV)


def _is_calculated(path: Path) -> bool:
    """Tell whether formulas have values. A library that writes a workbook leaves them to Excel."""
    with zipfile.ZipFile(path) as archive:
        return not re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))


def _reject_formulas(table: Table, options: ReadOptions) -> None:
    ignored = match_any(options.ignore, table.names)
    for column in sorted(table.texts.keys() - ignored):
        for row, text in enumerate(table.texts[column]):
            if text and text.startswith("="):
                raise BadInput(
                    f"{table.cell(row, column)} holds a formula that was never calculated. "
                    "Open the workbook in Excel or LibreOffice, and save it."
                )


def _choose_sheet(sheets: list[Worksheet], options: ReadOptions) -> Worksheet:
    titles = [sheet.title for sheet in sheets]
    if options.sheet is not None:
        if len(found := match_names(options.sheet, titles)) != 1:
            raise BadInput(f"There is no sheet {quote_text(options.sheet)}. It has {quote_all(titles)}.")
        return sheets[found[0]]
    tables = [sheet for sheet in sheets if len(sheets) > 1 and _holds_numbers(sheet)]
    if len(tables) > 1:
        choices = join_words((f"sheet={quote_name(sheet.title)}" for sheet in tables), "or", most=6)
        raise BadInput(f"Several sheets hold a table. Choose one: {choices}.")
    return (tables or sheets)[0]


def _holds_numbers(sheet: Worksheet) -> bool:
    rows = (cells for _, cells in islice(_rows(sheet, 0), SAMPLE_ROWS))
    return sum(len(cells) > 1 and any(map(is_number, cells)) for cells in rows) >= 4


def _read_sheet(sheet: Worksheet, options: ReadOptions) -> Table:
    sample = list(islice(_rows(sheet, options.skip), SAMPLE_ROWS))
    width = max((len(cells) for _, cells in sample), default=1)
    layout = find_layout([(line, [*cells, *[""] * (width - len(cells))]) for line, cells in sample], options)
    layout.needed = 0  # a sheet does not store the empty cells at a row's end
    notation = find_notation(layout.numeric_cells, options.decimal, commas_likely=True)
    grid = Grid(layout, notation, min(SHEET_ROWS, limits.MAX_SHEET_VALUES // width))
    for line, cells in _rows(sheet, layout.first_line - 1):
        limits.check_count((grid.size + 1) * width, limits.MAX_SHEET_VALUES, "cells", AS_CSV)
        if len(cells) > width:
            raise BadInput(f"Row {line} has {quote_text(cells[-1])} to the right of the table. Remove it.")
        grid.add_row(line, cells)
    return grid.table()


def _rows(sheet: Worksheet, skip: int) -> Iterator[Row]:
    """Return the rows that are not blank."""
    sheet.reset_dimensions()  # some programs state a size that is too small, which would cut rows off
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        limits.check_count(line, SHEET_ROWS, "rows in a sheet", AS_CSV)
        # Formatting can stretch a row to the sheet's edge, so stop at its last value.
        filled = (place for place, value in enumerate(values, 1) if value is not None)
        end = max(islice(filled, len(values) - values.count(None)), default=0)
        cells = [_cell(value) for value in values[:end]]
        if line > skip and (width := used_width(cells)):
            yield line, cells[:width]


def _cell(value: object) -> Cell:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) or (isinstance(value, int) and abs(value) <= 2**53):
        return float(value)
    if isinstance(value, ArrayFormula):
        return str(value.text)
    return "" if value is None else str(value)
