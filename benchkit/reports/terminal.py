"""Blocks as plain text, the same on a terminal and in a pipe."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from benchkit._utils.notices import escape_controls, width, wrap_text
from benchkit.reports.blocks import Block, Code, Folded, Heading, Image, Points, Table, Text

_GAP = "  "
# A name folds to the first width if all numbers then fit the line, and otherwise to the second.
_LEAST_LABEL, _USUAL_LABEL = 12, 24


def render(blocks: Iterable[Block]) -> str:
    """Draw blocks, with an empty line after each but a heading."""
    parts = (_render_block(block) + ("\n" if isinstance(block, Heading) else "\n\n") for block in blocks)
    return "".join(parts).rstrip("\n")


def render_table(table: Table) -> str:
    """Draw a table within the terminal's width."""
    table = table.fit_width(width())
    header, *rows = (
        [escape_controls(text).replace("\n", " ") for text in row]
        for row in (table.header, *table.list_texts())
    )
    widths = _size_columns(header, rows)
    parts = []
    for columns in _divide_columns(widths, table.labels):
        lines = []
        for number, row in enumerate((header, *rows), start=-1):
            if number in table.sections:
                lines.append(wrap_text(f"{table.sections[number]}:"))
            for pieces in zip_longest(*(_fold(row[at], widths[at]) for at in columns), fillvalue=""):
                cells = (
                    _pad(text, widths[at], at < table.labels)
                    for text, at in zip(pieces, columns, strict=True)
                )
                lines.append(_GAP.join(cells).rstrip())
            if row is header:
                lines.append("-" * _measure(widths[at] for at in columns))
        parts.append("\n".join(lines))
    return "\n".join(filter(None, [wrap_text(table.title), "\n\n".join(parts), wrap_text(table.note)]))


def _render_block(block: Block) -> str:
    match block:
        case Heading(text) | Text(text) | Image(caption=text):
            return wrap_text(text)
        case Points(items):
            return "\n".join(wrap_text(item, "  ") for item in items)
        case Code(text):
            return escape_controls(text)
        case Folded(blocks=inner):
            return render(inner)
    return render_table(block)


def _measure(widths: Iterable[int]) -> int:
    return sum(cells + len(_GAP) for cells in widths) - len(_GAP)


def _size_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    """Return the widths. Headers and then names fold before the numbers are split over several tables."""
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    if _measure(widths) <= width():
        return widths
    narrow = [max(map(cell_len, [*name.split(), *cells])) for name, *cells in zip(header, *rows, strict=True)]
    spare = width() - _measure(narrow[1:]) - len(_GAP)
    if spare >= min(widths[0], _LEAST_LABEL):
        return [min(widths[0], spare), *narrow[1:]]
    return [min(widths[0], _USUAL_LABEL), *widths[1:]]


def _divide_columns(widths: Sequence[int], labels: int) -> Iterator[list[int]]:
    """Yield the columns in as many tables as it takes to fit, each with the labels."""
    current = list(range(labels))
    for column in range(labels, len(widths)):
        if len(current) > labels and _measure(widths[at] for at in (*current, column)) > width():
            yield current
            current = list(range(labels))
        current.append(column)
    yield current


def _pad(text: str, cells: int, left: bool) -> str:
    padding = " " * (cells - cell_len(text))
    return text + padding if left else padding + text


def _fold(text: str, cells: int) -> list[str]:
    """Fold between words. One that is too long for a line breaks after a comma or a bracket, if it can."""
    if cell_len(text) <= cells:
        return [text]
    lines = [""]
    for word in re.findall(r"[^ ]* *", text):
        parts = [word] if cell_len(word.rstrip()) <= cells else re.findall(r"[^,\[]*[,\[ ]*", word)
        for piece in (piece for part in parts for piece in chop_cells(part, cells)):
            if cell_len((lines[-1] + piece).rstrip()) > cells:
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]
