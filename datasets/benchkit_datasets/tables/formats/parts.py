"""Arrays that hold the parts of a data set under keys of their own, such as x_train and x_test."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.common.rows import PARTS
from benchkit_datasets.tables.formats.arrays import densify, is_sparse, is_vector, read_arrays
from benchkit_datasets.tables.options import ROLE_NAMES, ReadOptions
from benchkit_datasets.tables.table import Table, quote_all

_PART = "|".join(sorted(PARTS, key=len, reverse=True))
_KEYS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (rf"(?P<part>{_PART})[_. -]?(?P<stem>.+)", rf"(?P<stem>.+?)[_. -]?(?P<part>{_PART})")
]


def read_parted_arrays(arrays: dict[str, Any], options: ReadOptions, matlab: bool) -> Table:
    """Make a table of named arrays, with the rows of all parts if the keys name some."""
    keys = _group_keys(arrays)
    stems = {key.casefold(): stem for stem, parts in keys.items() for key in parts.values()}
    others = {key.casefold() for parts in keys.values() for part, key in parts.items() if part != "train"}
    specs = [options.label, *options.features, *options.views, *options.roles.values()]
    is_chosen = not others.isdisjoint(spec.casefold() for spec in specs if spec)
    if (
        len(keys) < 2
        or is_chosen
        or any(given is not None for given in (options.test, options.labels, options.part))
    ):
        return read_arrays(arrays, options, matlab)

    def rename(spec: Any) -> Any:
        return spec and stems.get(spec.casefold(), spec)

    parts = [part for part in ("train", "val", "test") if all(part in found for found in keys.values())]
    blocks = {stem: [densify(arrays[found[part]]) for part in parts] for stem, found in keys.items()}
    sizes = _count_rows(blocks)
    joined = {key: value for key, value in arrays.items() if key.casefold() not in stems}
    for stem, values in blocks.items():
        joined[stem] = _stack(values, sizes, [keys[stem][part] for part in parts])
    renamed = {option: rename(getattr(options, option)) for option in ("label", *ROLE_NAMES)}
    renamed |= {option: tuple(map(rename, getattr(options, option))) for option in ("features", "views")}
    table = read_arrays(joined, replace(options, **renamed), matlab)
    if len(table.numbers) == sum(sizes):
        table.keys["part"] = np.repeat(parts, sizes)
        table.notes.insert(
            0, f"Joined {quote_all(found[part] for found in keys.values() for part in parts)}."
        )
    return table


def _group_keys(arrays: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Return the key of each part, by what the keys of a training and a test array have in common."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for key, value in arrays.items():
        match = _KEYS[0].fullmatch(key) or _KEYS[1].fullmatch(key)
        if match and (is_sparse(value) or (isinstance(value, np.ndarray) and value.shape)):
            found[match["stem"]][PARTS[match["part"].lower()]] = key
    return {
        stem: keys for stem, keys in found.items() if {"train", "test"} <= set(keys) and stem not in arrays
    }


def _count_rows(blocks: dict[str, list[NDArray[Any]]]) -> list[int]:
    vectors = next((values for values in blocks.values() if all(map(is_vector, values))), None)
    return [value.size for value in vectors] if vectors else list(map(len, next(iter(blocks.values()))))


def _stack(values: list[NDArray[Any]], sizes: list[int], keys: list[str]) -> NDArray[Any]:
    if all(map(is_vector, values)):
        values = [value.ravel() for value in values]
    for axis in (0, -1):
        others = {tuple(np.delete(value.shape, axis)) for value in values}
        if [value.shape[axis] for value in values] == sizes and len(others) == 1:
            return np.concatenate(values, axis)
    shapes = ", ".join(str(value.shape) for value in values)
    raise BadInput(f"{quote_all(keys)} have the shapes {shapes}, which do not fit the labels or each other.")
