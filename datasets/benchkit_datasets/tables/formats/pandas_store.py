"""A DataFrame that pandas saved as HDF5. Its texts are pickles, which stay shut."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from benchkit import BadInput
from benchkit_datasets.tables.formats.arrays import PANDAS_STORE, get_value
from benchkit_datasets.tables.formats.frames import read_frame
from benchkit_datasets.tables.labels import as_texts
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.table import LABEL_NAMES, Table, quote_all


def read_store(arrays: dict[str, Any], options: ReadOptions) -> Table | None:
    """Read pandas' HDF5 frame. Return None if there are several, or an option names one of the keys."""
    prefix = next(key for key in arrays if key.endswith(".block0_values")).removesuffix("block0_values")
    if any(spec in arrays for spec in (options.label, *options.features)):
        return None
    if not all(key.startswith(prefix) for key in arrays):
        return None
    if f"{prefix}axis0" not in arrays:  # columns in several levels
        raise BadInput(f"It {PANDAS_STORE.reason}.")
    options.refuse_unused("a pandas store", "decimal")

    def list_names(key: str) -> list[str]:
        # pandas pickles names that are partly numbers.
        return [] if arrays[key] is PANDAS_STORE else as_texts(get_value(arrays, key))

    columns: dict[str, Any] = {}
    for key, block in arrays.items():
        if re.fullmatch(r"block\d+_values", key.removeprefix(prefix)) and block is not PANDAS_STORE:
            values = np.asarray(get_value(arrays, key)).T
            names = list_names(key.removesuffix("values") + "items")
            columns |= zip(names or [f"{key}{n}" for n in range(len(values))], values, strict=True)
    names = list_names(f"{prefix}axis0") or list(columns)
    pickled = [key for key in arrays if key.endswith("_values") and arrays[key] is PANDAS_STORE]
    unread = [name for key in pickled for name in list_names(key.removesuffix("values") + "items") or [key]]
    if len(columns) > len(set(names) - set(unread)):
        names = list(columns)
    wanted = LABEL_NAMES if options.label is None else (options.label.casefold(),)
    has_label = options.labels is not None or any(name.casefold() in wanted for name in columns)
    if not columns or (unread and not has_label) or any(map(options.may_have_role, unread)):
        raise BadInput(f"It {PANDAS_STORE.reason}.")
    table = read_frame(pd.DataFrame({name: columns[name] for name in names if name in columns}), options)
    if unread:
        listed = quote_all(unread)
        table.doubt(f"Left out, as pickles or dates: {listed}.", f"the columns {listed} could not be read")
    return table
