"""The cells of a text file or a sheet: finds the titles and the header, and collects the rows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.common import limits
from benchkit_datasets.tables.options import ReadOptions, find_role
from benchkit_datasets.tables.table import (
    LABEL_NAMES,
    POINT,
    Cell,
    Notation,
    Table,
    clean,
    is_missing,
    is_number,
    is_text,
    match_any,
    names_image,
    quote_text,
)
from benchkit_datasets.tables.vectors import read_vector

Row = tuple[int, Sequence[Cell]]  # a line number, and that line's cells


@dataclass
class Layout:
    first_line: int  # of the data
    names: list[str]
    needed: int  # a row may lack the columns after these: they come from separators at the lines' ends
    verbatim: set[int]  # the columns that hold text or may be labels: 1.1 and 1.10 are two classes
    numeric_cells: list[Cell]  # a sample that shows how numbers are written
    notes: list[str]


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()


def used_width(cells: Sequence[Cell]) -> int:
    width = len(cells)
    while width and is_blank(cells[width - 1]):
        width -= 1
    return width


def find_layout(sample: Sequence[Row], options: ReadOptions) -> Layout:
    """Find the header and the kinds of columns. `sample` holds the first rows that are not blank."""
    if not sample:
        raise BadInput("It is empty. Is skip= too large?" if options.skip else "It is empty.")
    known = options.find_header([cells for _, cells in sample])
    body = [cells for _, cells in sample[min(known[1], len(sample) - 1) if known else len(sample) // 2 :]]
    width = Counter(map(len, body)).most_common(1)[0][0]
    body = [cells for cells in body if len(cells) == width]
    columns = list(zip(*body, strict=True))
    numeric = {c for c, cells in enumerate(columns) if sum(map(is_number, cells)) > sum(map(is_text, cells))}
    if known:
        header, start = known
    elif options.header is not None and (options.skip or not options.header):
        header, start = (0, 1) if options.header else (None, 0)
    elif numeric:
        header, start = _find_header(sample, columns, numeric, options)
    else:
        header, start = _find_header_above_texts(sample, width, options)
    if start == len(sample):
        raise BadInput("It has a header but no rows.")
    needed = max(map(used_width, body))
    names = [""] * width if header is None else _names(sample[header], sample[start:], width, needed, options)

    labels = _find_labels(names, options)
    roles = {c for c, name in enumerate(names) if find_role(name)} | match_any(options.roles.values(), names)
    last = max(set(range(needed)) - roles, default=0)
    verbatim = {last} | find_named_columns(names, options) | (set(range(width)) - numeric)
    features = numeric - labels - match_any(options.ignore, names)
    features = {c for c in features if not known or options.is_used(names[c])}
    numeric_cells = [cell for _, cells in sample[start:] for c, cell in enumerate(cells) if c in features]

    notes = ["There is no header row."] if header is None else []
    if skipped := [
        f"{line} ({_quote(cells)})" for r, (line, cells) in enumerate(sample[:start]) if r != header
    ]:
        notes.append(
            f"Skipped {count_noun(len(skipped), 'row')} above the data: {join_words(skipped, most=3)}."
        )
    if known and start and (blank := sample[start - 1][0] + 1) < sample[start][0]:
        notes.append(f"Row {blank} is blank, and is skipped.")
    if header is not None and not known and any(map(is_number, sample[header][1])):
        notes.append(f"Row {sample[header][0]} is read as column names; header=false reads it as data.")
    return Layout(sample[start][0], names, needed, verbatim, numeric_cells, notes)


def _find_labels(names: Sequence[str], options: ReadOptions) -> set[int]:
    named = match_any((options.label, options.item_column, *options.roles.values()), names)
    return named | {c for c, name in enumerate(names) if name.casefold() in LABEL_NAMES}


def find_named_columns(names: Sequence[str], options: ReadOptions) -> set[int]:
    """Find the columns that a name or an option may give a role, whose cells are kept as written."""
    return _find_labels(names, options) | {c for c, name in enumerate(names) if find_role(name)}


def _find_header_above_texts(
    sample: Sequence[Row], width: int, options: ReadOptions
) -> tuple[int | None, int]:
    """Take the first full row for the header, unless it has a vector, an image or a class that recurs."""
    rows = [cells for _, cells in sample]

    def is_data(r: int) -> bool:
        if _names_label(rows[r], rows[r + 1 :], options):
            return False
        values = [(c, cell) for c, cell in enumerate(rows[r]) if not is_blank(cell)]
        return any(
            read_vector(cell) is not None or names_image(cell) or _recurs(c, cell, rows[r + 1 :])
            for c, cell in values
        )

    full = [
        r
        for r, cells in enumerate(rows[:30])
        if len(cells) == width and 2 * sum(not is_blank(cell) for cell in cells) > width
    ]
    above = list(takewhile(lambda r: not is_data(r), full))
    labelled = [r for r in above if any(str(cell).strip().casefold() in LABEL_NAMES for cell in rows[r])]
    first = (labelled or full or [0])[0]
    if above or options.header:
        return first, first + 1
    if first and len(rows[first - 1]) > 2:
        raise _mismatch(sample[first - 1], width)
    return None, first


def _find_header(
    sample: Sequence[Row], columns: Sequence[Sequence[Cell]], numeric: set[int], options: ReadOptions
) -> tuple[int | None, int]:
    """Return the places in `sample` of the header and of the first data row."""

    body = [cells for _, cells in sample]
    top = ((c, cell) for cells in body[:3] for c, cell in enumerate(cells) if c in numeric and is_text(cell))
    common = {(c, cell) for c, cell in top if _is_common(c, cell, body)}

    def count_kinds(r: int) -> tuple[int, int]:
        cells = [0.0 if (c, cell) in common else cell for c, cell in enumerate(sample[r][1]) if c in numeric]
        return sum(map(is_number, cells)), sum(map(is_text, cells))

    def filled(r: int) -> int:
        return sum(not is_blank(cell) for cell in sample[r][1])

    def all_missing(r: int) -> bool:
        return all(map(is_missing, sample[r][1]))

    def fitness(r: int) -> tuple[bool, int, int]:
        names = {str(cell).strip().casefold() for cell in sample[r][1] if not is_blank(cell)}
        return not names.isdisjoint(LABEL_NAMES), len(names), -r

    usual = sorted(map(filled, range(len(sample) // 2, len(sample))))[len(sample) // 4]
    full = (
        r for r in range(len(sample)) if 4 * filled(r) >= 3 * usual and count_kinds(r)[0] > count_kinds(r)[1]
    )
    first = next(full, len(sample) // 2)
    known = {
        (c, cell)
        for _, cells in sample[first:]
        if any(map(is_number, cells))
        for c, cell in enumerate(cells)
        if c not in numeric and not is_blank(cell)
    }
    if not options.header:  # a row with a class that recurs is data, even with a word among its features
        classed = (
            r
            for r in range(first)
            if count_kinds(r)[1] <= 1
            and _has_class(sample[r][1], known, len(columns))
            and not _names_label(sample[r][1], body[r + 1 :], options)
        )
        first = next(classed, first)
    wide = [r for r in range(first) if 2 * filled(r) > usual and count_kinds(r)[1]]
    labelled = any(fitness(r)[0] for r in wide)
    if not labelled and _names_that_are_numbers(sample, first, numeric, options, has_rival=bool(wide)):
        return first, first + 1
    if wide:
        header = max(wide, key=fitness)
        # Below the header only a row of words, such as units, may be skipped.
        below = (
            r
            for r in range(header + 1, first)
            if count_kinds(r)[0] or not (count_kinds(r)[1] or all_missing(r))
        )
        return header, next(below, first)
    if options.header:
        return first, first + 1
    above = sample[first - 1][1]
    only_index = first and numeric == {0} and is_blank(above[0]) and filled(first - 1) == len(columns) - 1
    if only_index and known.isdisjoint(
        enumerate(above)
    ):  # the only numbers are pandas' index, which has no name
        return first - 1, first
    while first and _may_be_data(sample[first - 1][1], len(columns), numeric):
        first -= 1
    if first:
        _reject_short_header(sample[first - 1], sample[first], len(columns))
    return None, first


def _names_label(cells: Sequence[Cell], below: Sequence[Sequence[Cell]], options: ReadOptions) -> bool:
    """Tell whether a row has the label's name. It is then a header, though a name may be a value too."""
    names = {*LABEL_NAMES, str(options.label).casefold()} - {"y"}
    return any(
        is_text(cell) and str(cell).strip().casefold() in names and not _recurs(c, cell, below)
        for c, cell in enumerate(cells)
    )


def _has_class(cells: Sequence[Cell], known: set[tuple[int, Cell]], width: int) -> bool:
    return len(cells) == width and used_width(cells) > 1 and not known.isdisjoint(enumerate(cells))


def _may_be_data(cells: Sequence[Cell], width: int, numeric: set[int]) -> bool:
    """Tell whether a short row, or one with gaps, is data, which must not be skipped as a title."""
    values = [cell for c, cell in enumerate(cells) if c in numeric]
    numbers, texts = sum(map(is_number, values)), sum(map(is_text, values))
    return numbers > texts or (len(cells) == width and not is_blank(cells[-1]))


def _reject_short_header(above: Row, row: Row, width: int) -> None:
    line, cells = above
    if len(cells) < width and line + 1 == row[0] and used_width(cells) > 2 and all(map(is_text, cells)):
        raise _mismatch(above, width)


def _mismatch(header: Row, width: int) -> BadInput:
    line, cells = header
    return BadInput(
        f"Row {line} has {count_noun(used_width(cells), 'name')}, but the rows below have {width} values. "
        f"Put quotes round values that hold the separator, or give skip={line},header=false."
    )


def _names_that_are_numbers(
    sample: Sequence[Row], r: int, numeric: set[int], options: ReadOptions, has_rival: bool
) -> bool:
    """Tell whether a row of mostly numbers is a header: pandas' 0,1,2,... or a spectrum's wavelengths."""
    line, cells = sample[r]
    below = [other for _, other in sample[r + 1 :]]
    words = {c: cell.strip() for c, cell in enumerate(cells) if isinstance(cell, str) and is_text(cell)}
    lone = {c for c, word in words.items() if not _recurs(c, word, below)}
    if any(words[c].casefold() in LABEL_NAMES or words[c] == options.label for c in lone):
        return True
    if has_rival:
        return False
    numbers = [POINT.number(cell) for cell in cells if is_number(cell)]
    steady = len({(b > a) - (b < a) for a, b in pairwise(numbers)}) == 1 and len(set(numbers)) >= 5
    if steady and any(_repeats(c, below) for c in lone - numeric):
        return True
    counting = all(b - a == 1 or b == 0 for a, b in pairwise(numbers))  # frames side by side restart at 0
    if counting and (numbers[:3] in ([0, 1, 2], [1, 2, 3]) or (numbers == [0, 1] and is_blank(cells[0]))):
        if options.header is None and all(_recurs(c, cell, below) for c, cell in enumerate(cells)):
            raise _ask_about_header(line, "counts up as column numbers do")
        return True
    stray = [word for c, word in words.items() if c in numeric and not _is_common(c, word, below)]
    if options.header is None and stray:
        raise _ask_about_header(line, f"holds the text {quote_text(stray[0])} above numbers")
    return False


def _ask_about_header(line: int, why: str) -> BadInput:
    return BadInput(f"Row {line} {why}, and could be names or data. Say which: header=true or header=false.")


def _recurs(column: int, cell: Cell, rows: Sequence[Sequence[Cell]]) -> bool:
    return any(str(row[column]).strip() == str(cell).strip() for row in rows if column < len(row))


def _is_common(column: int, word: Cell, rows: Sequence[Sequence[Cell]]) -> bool:
    """Tell whether a word is so common among numbers that it is a category, such as 3+, and no name."""
    return sum(row[column] == word for row in rows if column < len(row)) > max(2, len(rows) / 20)


def _repeats(column: int, rows: Sequence[Sequence[Cell]]) -> bool:
    return 2 * len({row[column] for row in rows if column < len(row)}) <= len(rows)


def _names(header: Row, rows: Sequence[Row], width: int, needed: int, options: ReadOptions) -> list[str]:
    _, cells = header
    names = [clean(cell) if isinstance(cell, str) else f"{cell:.15g}" for cell in cells]
    if names[0].startswith("# "):  # NumPy's savetxt
        names[0] = names[0][2:]
    elif names[0] == "#" and len(names) == width + 1:
        del names[0]
    if options.takes_row_names and len(names) == needed - 1 and len({row[0] for _, row in rows}) == len(rows):
        names.insert(0, "")  # R's write.table leaves out the name of the row names
    if len(names) < needed or used_width(names) > width:
        raise _mismatch(header, width)
    return (names + [""] * width)[:width]


def _quote(cells: Sequence[Cell]) -> str:
    return quote_text(" ".join(str(cell) for cell in cells[:30] if not is_blank(cell)))


BYTES_PER_STRING = 100  # with its place in a dict


class Grid:
    def __init__(self, layout: Layout, notation: Notation, capacity: int) -> None:
        self.layout, self.notation = layout, notation
        self.width = len(layout.names)
        self.size = 0
        # Memory that is never written to costs nothing, so the capacity may be generous.
        self.numbers = np.empty((capacity, self.width))
        self.lines = np.empty(capacity, dtype=np.int64)
        self.texts: dict[int, list[Any]] = {}
        self._known: dict[str, str] = {}
        self._text_bytes = 0

    def add_row(self, line: int, cells: Sequence[Cell]) -> None:
        used = used_width(cells)
        if not used:
            return
        if used > self.width or len(cells) < self.layout.needed:
            raise BadInput(
                f"Row {line} has {count_noun(max(used, min(len(cells), self.width)), 'value')}, "
                "and the others "
                f"have {self.layout.needed}. Fix or remove it; a value with the separator needs quotes."
            )
        cells = [*cells[: self.width], *[""] * (self.width - len(cells))]
        numbers = [self.notation.number(cell) for cell in cells]
        for column, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
            if isinstance(cell, str) and cell and (math.isnan(number) or column in self.layout.verbatim):
                self._add_texts(column, [cell])
        self.numbers[self.size] = numbers
        self.lines[self.size] = line
        self.size += 1

    def add_columns(self, first_line: int, columns: Sequence[Any]) -> None:
        """Add consecutive lines, by column: lists of text for the verbatim ones, else arrays of numbers."""
        block = np.empty((self.width, len(columns[0])))
        for column, values in enumerate(columns):
            if column in self.layout.verbatim:
                numbers = {text: self.notation.number(text) for text in set(values)}
                block[column] = [numbers[text] for text in values]
                self._add_texts(column, values)
            else:
                block[column] = values
        rows = slice(self.size, self.size + block.shape[1])
        self.numbers[rows] = block.T
        self.lines[rows] = first_line + np.arange(block.shape[1])
        self.size = rows.stop

    def table(self) -> Table:
        texts = {}
        while self.texts:
            column, values = self.texts.popitem()
            texts[column] = np.array(values + [None] * (self.size - len(values)), dtype=object)
        notes = list(self.layout.notes)
        if self.notation.mark == ",":
            notes.append("Numbers have a decimal comma.")
        return Table(
            self.numbers[: self.size], self.layout.names, texts, self.lines[: self.size], notes=notes
        )

    def _add_texts(self, column: int, values: Sequence[str]) -> None:
        for text in values:
            if text not in self._known:
                self._known[text] = text
                self._text_bytes += len(text) + BYTES_PER_STRING
        limits.check_text(self._text_bytes)
        texts = self.texts.setdefault(column, [])
        texts.extend([None] * (self.size - len(texts)))
        texts.extend(self._known[text] for text in values)
