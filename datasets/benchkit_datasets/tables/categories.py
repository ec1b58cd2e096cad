"""Columns with words: which hold categories, and their one-hot encoding."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from benchkit_datasets.common import limits
from benchkit_datasets.tables.labels import (
    are_measurements,
    count_labels,
    fold_spelling,
    map_texts,
    read_whole,
)
from benchkit_datasets.tables.table import MISSING, NOT_TEXT, Table, is_number

MOST_CATEGORIES = 100  # in a column, unless it is kept by name
FEW = 10  # so few values are categories even if some are numbers, as in 0, 1, 2, 3+
STRAY_SHARE = 0.05  # of a column's cells: fewer words among numbers are mistakes
_GAPS = MISSING - {"none"}
_QUANTITY = re.compile(
    r"([^\w\s]{1,2} ?|[A-Z]{3} |[A-Z]\$ ?)?[+-]?[.,]?\d[\d.,\s']*+\D{0,8}"
)  # $5, <0.1, 4 cm

Kind = Literal["numbers", "categories", "many categories", "free text"]


def name_category(text: str) -> str:
    """Return the name of the category that a cell spells, which is empty for a gap."""
    if text.lower() in _GAPS:
        return ""
    whole = read_whole(text) if text[-1].isdigit() else None
    return text if whole is None else str(whole)  # 2 and 2.0 are one


def find_kind(table: Table, column: int) -> Kind:
    """Tell what a column holds. Numbers with units or a few stray words are numbers, to be mended."""
    if column in table.nominal:
        numbers = table.numbers[:, column]
        is_flag = np.isin(numbers, (0, 1)).all() or _count(table.cells(column)).keys() <= {"0", "1"}
        return "numbers" if is_flag else "categories"
    if column not in table.texts or table.find_vector(column) is not None:
        return "numbers"
    unread = np.isnan(table.numbers[:, column])
    cells = table.cells(column)
    words = Counter({name: n for name, n in _count(cells[unread]).items() if not is_number(name)})
    if not words.keys() - {"none", "None", "NONE"}:
        return "numbers"
    counts = _count(cells)
    if not NOT_TEXT.isdisjoint(words):
        return "free text" if 2 * words.total() > counts.total() else "numbers"
    if len(words) < len(counts):
        are_strays = words.total() <= max(1, STRAY_SHARE * counts.total())
        if are_strays or (len(words) < 5 and are_measurements([n for n in counts if n not in words])):
            return "numbers"
    if len(counts) > FEW:
        others = [name for name in words if not _QUANTITY.fullmatch(name)]
        if len(others) < 5 or are_measurements(list(counts)):
            return "numbers"
    if 2 * len(counts) > counts.total():
        return "free text"
    return "categories" if len(counts) <= MOST_CATEGORIES else "many categories"


def _count(cells: NDArray[Any]) -> Counter[str]:
    return count_labels(cells, name_category)


def _identify(name: str) -> str:
    """Return what the spellings of one category share. In short codes, such as Aa and AA, case counts."""
    folded = fold_spelling(name)
    return folded if len(folded) > 2 or folded == "no" else name


def list_categories(cells: NDArray[Any]) -> tuple[list[str], list[str]]:
    """Return the categories, each in its commonest spelling, and the other spellings that occur."""
    counts, commonest = _count(cells), dict[str, str]()
    for name, _ in counts.most_common():
        commonest.setdefault(_identify(name), name)
    return sorted(commonest.values()), sorted(counts.keys() - commonest.values())


def code_categories(cells: NDArray[Any], categories: Sequence[str]) -> NDArray[np.floating]:
    """Return each cell's place among the categories: NaN for a gap, and -1 for a value that is not there."""
    places = {_identify(name): float(place) for place, name in enumerate(categories)} | {"": math.nan}
    return map_texts(lambda text: places.get(_identify(name_category(text)), -1), cells, float)


def encode_one_hot(X: NDArray[np.floating], sizes: Mapping[int, int]) -> NDArray[np.floating]:
    """Replace each column of codes with a column per category. A gap or an unknown value is in none."""
    if not sizes:
        return X
    widths = [sizes.get(column, 1) for column in range(X.shape[1])]
    limits.check_shape(len(X), sum(widths), "Leave out the columns with the most categories, with ignore=.")
    encoded = np.repeat(X, widths, axis=1)
    starts = np.cumsum(widths) - widths
    for column, size in sizes.items():
        encoded[:, starts[column] : starts[column] + size] = X[:, [column]] == np.arange(size)
    return encoded
