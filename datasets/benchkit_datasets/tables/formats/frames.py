"""pandas DataFrames, and the other tables by way of them."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.common import limits
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.table import (
    IMAGE,
    LABEL_NAMES,
    Notation,
    Table,
    clean,
    find_notation,
    match_names,
)
from benchkit_datasets.tables.vectors import find_width, write_vectors

EXACT_INTEGERS = 2**53
_TYPES = {"boolean": bool, "string": str}


def read_frame(frame: pd.DataFrame, options: ReadOptions) -> Table:
    keys = {
        str(name): _as_texts(pd.Series(frame.index.get_level_values(level)))
        for level, name in enumerate(frame.index.names)
        if name and (options.labels is not None or options.may_have_role(str(name))) and name not in frame
    }
    wanted = {*LABEL_NAMES, str(options.label).casefold()}
    if levels := [n for n in frame.index.names if n and str(n).casefold() in wanted and n not in frame]:
        frame = frame.reset_index(levels)
        keys = {name: values for name, values in keys.items() if name not in levels}
    limits.check_shape(*frame.shape)
    series = [values for _, values in frame.items()]
    widths = [_vector_width(values) for values in series]
    total = sum(width or 1 for width in widths)
    limits.check_shape(len(frame), total)

    table = Table(np.empty((len(frame), total), order="F"), keys=keys)
    images = match_names(options.image, list(map(str, frame.columns))) if options.image else []
    column = 0
    for place, (key, values, width) in enumerate(zip(frame.columns, series, widths, strict=True)):
        name = clean("_".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key))
        if width:
            write_vectors(table, column, width, name, values)
        elif place in images and values.dtype.kind == "O":
            table.names[column], table.numbers[:, column] = name, np.nan
            table.texts[column] = np.array(list(map(_read_image, values)), dtype=object)
        else:
            table.names[column] = name
            _add_column(table, column, values, options)
        if getattr(values.iloc[0] if width else values, "dtype", None) == np.float32:
            table.float32.update(range(column, column + (width or 1)))
        column += width or 1
    table.why_no_label = " If a class is called NA or None, read the data with keep_default_na=False."
    return table


def _vector_width(values: pd.Series) -> int:
    """Return the length of the vectors in a column of lists or arrays; 0 for any other column."""
    if values.dtype.kind != "O" or isinstance(values.dtype, pd.CategoricalDtype | pd.StringDtype):
        return 0
    return find_width("text" if isinstance(cell, str) else cell for cell in values)


def _add_column(table: Table, column: int, values: pd.Series, options: ReadOptions) -> None:
    sample = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values.iloc[:100]
    if values.dtype.kind in "bO" and (kind := _TYPES.get(pd.api.types.infer_dtype(sample))):
        table.types[column] = kind
    if isinstance(values.dtype, pd.CategoricalDtype) and sample.dtype.kind in "iu" and not values.cat.ordered:
        table.nominal.add(column)
    if values.dtype.kind == "c":
        raise BadInput(f"There are complex numbers in {table.title(column)}. Features must be real numbers.")
    if values.dtype.kind in "biuf":
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
        table.numbers[:, column] = numbers
        if values.dtype.kind in "iu" and (np.abs(numbers) >= EXACT_INTEGERS).any():
            table.texts[column] = _as_texts(values)
        return
    texts = _as_texts(values)
    distinct = [text for text in dict.fromkeys(texts) if text is not None]
    try:
        notation = find_notation(distinct[:1000], options.decimal)
    except BadInput:
        notation = Notation()  # "1,234" stays text, and is refused only if the column is used as a feature
    known = {None: np.nan} | {text: notation.number(text) for text in distinct}
    table.numbers[:, column] = [known[text] for text in texts]
    table.texts[column] = texts


def _as_texts(values: pd.Series) -> NDArray[Any]:
    """Return the values as str objects, with None for what is missing."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.append(_as_texts(pd.Series(values.cat.categories)), np.array([None]))[values.cat.codes]
    texts = [
        None if gone or value is np.ma.masked else _text(value)
        for value, gone in zip(values, values.isna(), strict=True)
    ]
    return np.array(texts, dtype=object)


def _read_image(value: object) -> str | bytes | None:
    """Return a cell's path or bytes, which Hugging Face keeps in a record."""
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    return os.fspath(value) if isinstance(value, str | os.PathLike) else None


def _text(value: object) -> str:
    if (isinstance(value, dict) and "bytes" in value) or (
        isinstance(value, bytes) and b"\0" in value[:32] and len(value) > 50
    ):
        return IMAGE
    if isinstance(value, dict | list | np.ndarray):
        return f"<{type(value).__name__}>"  # spelt out, they could be huge
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
