"""The table that every format's reader returns: its cells, and how users point at its columns."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import join_words
from benchkit_datasets.common import limits
from benchkit_datasets.folders.files import IMAGE_ENDINGS

LABEL_NAMES = ("label", "labels", "class", "target", "y")
IMAGE = "<image>"
NOT_TEXT = frozenset({"<dict>", "<list>", "<ndarray>", IMAGE})  # these stand for cells that are not spelt out

Place = int | str  # a column of a table, or one of its keys


@dataclass
class Table:
    numbers: NDArray[np.floating]  # (rows, columns); NaN where a cell holds no number
    names: list[str] = field(default_factory=list)  # "" for a column without a name
    # By column, (rows,) objects: a cell as it was written, or None where `numbers` says it all.
    texts: dict[int, NDArray[Any]] = field(default_factory=dict)
    lines: NDArray[np.integer] | None = None  # (rows,) each row's number as the user's editor shows it
    label: NDArray[Any] | None = None  # (rows,) for a format that keeps labels apart from the features
    views: dict[str, Sequence[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)  # for the verdict: clauses that can follow "but"
    consumed: set[str] = field(default_factory=set)  # options that named keys, and so do not name columns
    why_no_label: str = ""  # hints that are particular to the format
    why_no_value: str = ""
    # By name, (rows,): what lies beside the columns and may have a role, such as a key or an index.
    keys: dict[str, NDArray[Any]] = field(default_factory=dict)
    zero_based: bool | None = None  # only of svmlight, which does not record its width
    test_start: int | None = None  # the first row that comes from `test=`
    declared: dict[str, Place] = field(default_factory=dict)  # the label or task, if the file says which
    label_copies: Sequence[int] = ()  # columns that are called the label, though it comes from `labels=`
    float32: set[int] = field(default_factory=set)  # the columns that were stored as float32
    class_vectors: Any = None  # as a file of arrays has them
    nominal: set[int] = field(default_factory=set)  # the columns that the source itself calls categories
    is_delimited: bool = False  # so that a line break in a cell is one in the file
    types: dict[int, type] = field(default_factory=dict)  # columns that the source itself calls bool or str

    def __post_init__(self) -> None:
        self.names = self.names or [""] * self.numbers.shape[1]

    def row(self, index: int) -> str:
        where = "" if self.test_start is None or index < self.test_start else " of the test set"
        return f"row {index + 1 if self.lines is None else self.lines[index]}{where}"

    def rows(self, indices: NDArray[np.integer]) -> str:
        first = self.row(indices[0])
        return first if len(indices) == 1 else f"{len(indices):,} rows (the first is {first})"

    def cell(self, row: int, place: Place) -> str:
        """Name a cell at the start of a sentence."""
        return f"{self.row(row).capitalize()}, {self.title(place)}"

    def title(self, place: Place) -> str:
        """Name a column or key in a sentence."""
        if isinstance(place, str):
            return quote_text(place)
        return f"column {quote_text(self.names[place]) if self.names[place] else place + 1}"

    def titles(self, places: Iterable[Place]) -> str:
        return join_words(map(self.title, places), most=6)

    def spec(self, place: Place) -> str:
        """Name a column or key as it is typed in an option."""
        name = place if isinstance(place, str) else self.names[place]
        if isinstance(place, int) and (not name or self.names.count(name) > 1):
            number = str(place + 1)
            return f"{number}-{number}" if number in self.names else number
        return quote_name(name)

    def specs(self, columns: Iterable[int]) -> str:
        """List columns as they are typed in an option. A vector stands for all its values."""
        places = list(dict.fromkeys(self.find_vector(c) or int(c) for c in columns))
        return f"[{','.join(map(self.spec, places[:200]))}]"

    def doubt(self, warning: str, limit: str) -> None:
        """Warn of something that also limits the verdict."""
        self.warnings.append(warning)
        self.limits.append(limit)

    def cells(self, place: Place) -> NDArray[Any]:
        """Return a key's values, or a column's texts where it has any and else its numbers."""
        if isinstance(place, str):
            return self.keys[place]
        if place not in self.texts:
            return self.numbers[:, place]
        texts = self.texts[place]
        return np.where(np.equal(texts, np.array(None)), self.numbers[:, place], texts)

    def has_words(self, column: int) -> bool:
        """Tell whether a column has texts, and a number in fewer than half of its cells."""
        return column in self.texts and bool(np.isnan(self.numbers[:, column]).mean() > 0.5)

    def is_called_label(self, column: int) -> bool:
        return self.names[column].casefold() in LABEL_NAMES

    def list_columns(self) -> list[int]:
        """List all columns but the blank ones: a sheet's margin, or a separator at each line's end."""
        blank = set()
        if self.lines is not None and self.label is None:
            suspects = [c for c in np.flatnonzero(np.isnan(self.numbers[0])).tolist() if not self.names[c]]
            blank = {c for c in suspects if not any(map(spell_cell, self.cells(c)))}
        return [c for c in range(len(self.names)) if c not in blank]

    def find_key(self, spec: str) -> str | None:
        return next((key for key in self.keys if key.casefold() == spec.casefold()), None)

    def find(self, option: str, specs: Iterable[str]) -> list[int]:
        found: dict[int, None] = {}
        for spec in specs:
            if not (columns := match_names(spec, self.names) or self.views.get(spec)):
                hint = f"The names are {quote_all(filter(None, self.names))}. " if any(self.names) else ""
                if near := get_close_matches(spec, self.names[:5000], n=1):
                    hint = f"Did you mean {quote_text(near[0])}? "
                raise BadInput(
                    f"{option}={spec} matches no column. {hint}"
                    f"Give a name, or a number from 1 to {len(self.names)}."
                )
            found.update(dict.fromkeys(columns))
        return list(found)

    def take(self, rows: slice) -> Table:
        """Select rows of a table whose labels are still among its columns."""
        return replace(
            self,
            numbers=self.numbers[rows],
            texts={c: texts[rows] for c, texts in self.texts.items()},
            lines=None if self.lines is None else self.lines[rows],
            keys={name: values[rows] for name, values in self.keys.items()},
        )

    def find_vector(self, column: int) -> str | None:
        """Return the name of the column of vectors that this one is a part of."""
        name = self.names[column].rpartition(".")[0]
        return name if column in self.views.get(name, ()) else None

    def widen(self, width: int) -> Table:
        """Add columns of zeros at the end of a table without names."""
        limits.check_shape(len(self.numbers), width)
        return replace(self, numbers=np.pad(self.numbers, ((0, 0), (0, width - len(self.names)))), names=[])

    def find_one(self, option: str, spec: str) -> int:
        column, *more = self.find(option, [spec])
        if more:
            raise BadInput(
                f"{option}={spec} matches several columns. Give its number, as {option}={column + 1}."
            )
        return column


def match_names(spec: str, names: Sequence[str]) -> list[int]:
    """Find columns by a name, a number from 1, a range such as 3-10, or a pattern such as sift*."""
    spec = spec.strip()
    if exact := [c for c, name in enumerate(names) if name == spec]:
        return exact
    if caseless := [c for c, name in enumerate(names) if name.casefold() == spec.casefold()]:
        return caseless
    if span := re.fullmatch(r"(\d+)(?:-(\d+))?", spec):
        first, last = int(span[1]), int(span[2] or span[1])
        return list(range(first - 1, last)) if 1 <= first <= last <= len(names) else []
    return [c for c, name in enumerate(names) if fnmatchcase(name.casefold(), spec.casefold())]


def match_any(specs: Iterable[str | None], names: Sequence[str]) -> set[int]:
    """Find the columns that any of these options name."""
    return {c for spec in specs if spec for c in match_names(spec, names)}


def pair_columns(
    wanted: Mapping[int, str], given: Mapping[int, str], needed: Container[int]
) -> dict[int, int]:
    """Return the given column for each wanted one that is there. Both map columns to their names.

    Case counts only where it tells columns apart, and columns of one name go by their order.
    """
    namesakes, exact, folded = (defaultdict[str, list[int]](list) for _ in range(3))
    for c, name in wanted.items():
        namesakes[name].append(c)
    for c, name in given.items():
        (exact[name] if name in namesakes else folded[name.casefold()]).append(c)
    partners: dict[int, int] = {}
    for name, columns in namesakes.items():
        found, is_needed = exact[name] or folded[name.casefold()], any(c in needed for c in columns)
        if is_needed and len(found) > len(columns):
            raise BadInput(f"There are {len(found)} columns called {quote_text(name)}. Keep the right one.")
        if len(found) == len(columns) or not is_needed:
            partners |= zip(columns, found, strict=False)
    if len({partners[c] for c in partners if c in needed}) < sum(c in needed for c in partners):
        raise BadInput("Some names of columns differ only in case. Spell each as in the training table.")
    return partners


def quote_text(text: object) -> str:
    """Return a user's text, quoted, short, and without control characters."""
    text = str(text)
    return repr(text if len(text) <= 50 else text[:47] + "...")


def quote_name(name: str) -> str:
    return name if re.fullmatch(r"[\w.+-]+", name) else f'"{name}"'


def quote_all(texts: Iterable[object]) -> str:
    """Quote the first few of a user's texts, and count the rest."""
    return join_words(map(quote_text, texts), most=6)


Cell = str | float  # a spreadsheet's cells may be numbers already

# What a spreadsheet shows, and saves in a CSV file, for a formula that failed; in its commoner languages.
ERRORS = frozenset(
    {
        *("#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"),
        "err:502",  # LibreOffice
        *("#nv", "#bezug!", "#wert!", "#zahl!"),  # German
        *("#valeur!", "#nom?", "#nombre!"),  # French
        *("#n/d", "#¡ref!", "#¡valor!", "#¡div/0!", "#¿nombre?", "#¡num!"),  # Spanish
        *("#valor!", "#valore!", "#rif!"),  # Portuguese and Italian
    }
)
MISSING = ERRORS | {"", "na", "n/a", "nan", "-nan", "null", "none", "?", "-", ".", "<na>", "nat"}
WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity")
}


def _patterns(mark: str, other: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    plain = rf"[+-]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    grouped = rf"[+-]?[1-9]\d{{0,2}}(?P<gap>[{other} '\u2019])\d{{3}}((?P=gap)\d{{3}})*([{mark}]\d+)?"
    return re.compile(plain), re.compile(grouped)


PATTERNS = {".": _patterns(".", ","), ",": _patterns(",", ".")}


@dataclass(frozen=True)
class Notation:
    mark: str = "."  # the decimal mark
    certain: bool = False  # only then may the other mark be read as a separator of thousands

    def number(self, cell: Cell) -> float:
        """Return the cell's number, or NaN if it holds none."""
        if not isinstance(cell, str):
            return cell
        text = cell.strip()
        if not text.isascii():
            # Not NFKC on the whole: that would turn a power such as 10² into 102.
            text = (
                re.sub(r"\s", " ", text).replace("\u2212", "-").replace("\uff0e", ".").replace("\uff0d", "-")
            )
        plain, grouped = PATTERNS[self.mark]
        if plain.fullmatch(text):
            return float(text.replace(",", "."))
        if (match := grouped.fullmatch(text)) and (self.certain or match["gap"] not in ".,"):
            return float(text.replace(match["gap"], "").replace(",", "."))
        return WORDS.get(text.lower(), math.nan)


POINT, COMMA = Notation(".", certain=True), Notation(",", certain=True)


def clean(text: str) -> str:
    """Strip a text, and normalise its accents."""
    return unicodedata.normalize("NFC", text.replace("\0", "").replace("\ufeff", "")).strip()


def spell_cell(value: object) -> str:
    """Return a label's text, empty if it is missing. NA is not missing, but a spreadsheet's error is."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return ""
        return str(int(value)) if float(value).is_integer() else str(value)
    text = "" if value is None else clean(str(value))
    return "" if text.lower() in ERRORS else text


def is_missing(cell: Cell) -> bool:
    return cell.strip().lower() in MISSING if isinstance(cell, str) else math.isnan(cell)


@lru_cache(maxsize=4096)
def is_number(cell: Cell) -> bool:
    """Tell whether a cell is a number, with a decimal point or a decimal comma."""
    return not (math.isnan(POINT.number(cell)) and math.isnan(COMMA.number(cell)))


def is_text(cell: Cell) -> bool:
    return not is_number(cell) and not is_missing(cell)


def names_image(cell: Cell) -> bool:
    """Tell whether a cell is the name of an image's file, perhaps with a label after it."""
    text = str(cell).strip().lower()
    return text.endswith(IMAGE_ENDINGS) or text.rpartition(" ")[0].endswith(IMAGE_ENDINGS)


def find_notation(cells: Iterable[Cell], decimal: str | None, commas_likely: bool = False) -> Notation:
    """Return the notation that `decimal` names, or else the one that the cells show."""
    if decimal is not None:
        return POINT if decimal == "point" else COMMA
    points = commas = 0
    doubtful = None
    for cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell):
            with_point, with_comma = (not math.isnan(notation.number(cell)) for notation in (POINT, COMMA))
            points += with_point and not with_comma
            commas += with_comma and not with_point
            if with_point and with_comma and (commas_likely or "," in cell):
                doubtful = doubtful or cell
    if points or commas:
        return POINT if points >= commas else COMMA
    if doubtful:
        raise BadInput(
            f"{quote_text(doubtful)} could be {POINT.number(doubtful):g} or {COMMA.number(doubtful):g}. "
            "Say which is the decimal mark: decimal=point or decimal=comma."
        )
    return Notation()
