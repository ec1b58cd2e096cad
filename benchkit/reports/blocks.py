"""The report model: the typed blocks and cells that every renderer draws."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

MISSING = "-"
BETTER, WORSE = "▲", "▼"  # than the reference, significantly
HARM = "↓"  # worse than the baseline

Tone = Literal["", "better", "worse"]


@dataclass(frozen=True)
class Cell:
    """A table's cell. `str` gives it as plain text."""

    text: str  # it may hold several lines
    value: float | None = None  # unrounded, in the metric's own units
    spread: str = ""  # what follows the ±
    n: int | None = None  # only if the value lacks some of its column's units
    mark: str = ""
    tone: Tone = ""
    is_bold: bool = False
    image: bytes = b""  # a PNG, which only a page shows

    @property
    def prefix(self) -> str:
        """The number of units, where it is shown."""
        return "" if self.n is None else f"(n={self.n}) "

    def __str__(self) -> str:
        spread = f" ±{self.spread}" if self.spread else ""
        return f"{self.prefix}{self.text}{spread} {self.mark}".rstrip()


@dataclass(frozen=True)
class Table:
    """A table. A plain string in a row stands for a cell with only that text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    note: str = ""
    labels: int = 1  # how many leading columns are text, not numbers
    groups: Sequence[str] = ()  # a header above the header, with an entry per column
    sections: Mapping[int, str] = field(default_factory=dict)  # a heading, by the row that it stands before
    may_transpose: bool = False  # on a page that is too narrow
    is_one_piece: bool = False  # its columns are of one data set, and stay together if any page holds them
    caption: str = ""  # what must be read with the title, where the note may be skipped

    @cached_property
    def cells(self) -> list[list[Cell]]:
        """The rows, with every entry as a cell."""
        return [[Cell(entry) if isinstance(entry, str) else entry for entry in row] for row in self.rows]

    def list_spans(self) -> list[tuple[str, int]]:
        """Return each group with its number of columns."""
        return [(name, len(list(columns))) for name, columns in itertools.groupby(self.groups)]

    def list_texts(self) -> list[list[str]]:
        """Return the cells as text. In a column with marks, spaces keep the other digits in line."""
        marked = {at for row in self.cells for at, cell in enumerate(row) if cell.mark}
        return [
            [f"{cell}  " if at in marked and not cell.mark else str(cell) for at, cell in enumerate(row)]
            for row in self.cells
        ]

    def fit_width(self, characters: int) -> "Table":
        """Return the table with its columns as rows, if it is too wide and that makes it narrower."""
        if not self.may_transpose or self.groups:
            return self
        header, *rows = zip(self.header, *self.rows, strict=True)
        corner = "" if header[0] == "method" else header[0]
        transposed = replace(self, header=[corner, *map(str, header[1:])], rows=rows)
        return transposed if self._measure() > max(characters, transposed._measure()) else self

    def _measure(self) -> int:
        columns = zip(self.header, *self.list_texts(), strict=True)
        return sum(max(map(len, column)) + 2 for column in columns) - 2


@dataclass(frozen=True)
class Heading:
    """A heading. Level 1 is the title."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Points:
    """A list of sentences."""

    items: Sequence[str]
    kind: Literal["plain", "verdict", "warning"] = "plain"


@dataclass(frozen=True)
class Code:
    """Text that is shown as it is, such as a command or a traceback."""

    text: str


@dataclass(frozen=True)
class Image:
    """A figure, by the name of its files."""

    name: str
    caption: str


@dataclass(frozen=True)
class Folded:
    """A section, which a page shows on request."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Text | Points | Code | Image | Folded | Table
