"""Columns of texts or images: their cells, and the advice that points a user to them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.tables.labels import as_texts
from benchkit_datasets.tables.leakage import FILE_NAME, HEAD
from benchkit_datasets.tables.table import IMAGE, NOT_TEXT, Table, names_image, quote_text

ASK_ABOUT_QUOTES = (
    "If quotes in it are mere text, give quoting=false. If they wrap values, give quoting=true."
)


def holds_images(table: Table, column: int) -> bool:
    """Tell whether most of a column's first cells are images, or the names of their files."""
    head = [cell for cell in table.texts.get(column, ())[:HEAD] if cell]
    return 2 * sum(cell == IMAGE or names_image(cell) for cell in head) > len(head)


def list_items(table: Table, column: int, kind: str, is_new: bool = False) -> NDArray[Any]:
    """Return each row's text, or its image's path or bytes; an empty text where it has none.

    A saved model's new texts may be so few that all are numbers.
    """
    if kind == "text":
        items = as_texts(table.cells(column))
    else:
        items = [
            cell.strip() if isinstance(cell, str) else cell or "" for cell in table.texts.get(column, ())
        ]
    has_number = ~np.isnan(table.numbers[:, column])
    are_numbers = has_number.all() and not is_new if column in table.texts else has_number.any()
    if are_numbers or not items or not NOT_TEXT.isdisjoint(items):
        raise BadInput(
            f"There are no {kind}s in {table.title(column)}. Put one in each row, or name another."
        )
    return np.array(items, dtype=object)


def advise_items(table: Table, columns: Sequence[int], fewest_words: float) -> str:
    """Offer the first of these columns that has images, or else the one with the longest texts."""
    if images := [c for c in columns if holds_images(table, c)]:
        return f" To compare methods on the images, give image={table.spec(images[0])}."
    words, longest = max(((_count_words(table, c), c) for c in columns), default=(0, 0))
    return (
        f" To compare methods on the texts, give text={table.spec(longest)}." if words >= fewest_words else ""
    )


def _count_words(table: Table, column: int) -> float:
    """Return the mean number of words in a column's first texts, which is 0 for names of files."""
    head = [text for text in table.texts.get(column, ())[:HEAD] if text and text not in NOT_TEXT]
    words = [0 if FILE_NAME.fullmatch(text) and " " not in text else len(text.split()) for text in head]
    return sum(words) / max(len(words), 1)


def reject_swallowed(table: Table, texts: NDArray[Any], y: NDArray[Any]) -> None:
    """Ask about a text whose lines hold labels between separators, as after a quote that is not closed."""
    classes = set(map(str, np.unique(y)))
    for row, text in enumerate(texts):
        if "\n" in text:
            lines = [re.split(r"[\t;|,]", line) for line in text.split("\n") if line.strip()]
            labelled = sum(len(cells) > 1 and not classes.isdisjoint(cells) for cells in lines)
            if labelled >= max(1, len(lines) - 1):  # the row's own label is outside the text
                raise BadInput(
                    f"The text of {table.row(row)} seems to hold further rows: {quote_text(text)}. "
                    + ASK_ABOUT_QUOTES
                )
