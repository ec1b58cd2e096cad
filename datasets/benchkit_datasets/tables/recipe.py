"""How a table's columns became features and labels: what a saved model needs to read the next table."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import Data
from benchkit_datasets.tables.missing import choose_for_later_gaps
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.roles import Roles, flatten_views
from benchkit_datasets.tables.table import Table, clean

_SAMPLE_ROWS = 200
_SAVETXT = re.compile(r"-?\d\.\d{18}e[+-]\d+")  # how NumPy, and no user, writes a whole number
_BOOLEANS = {"True": True, "False": False}


@dataclass(frozen=True, eq=False)
class ReadData(Data):
    recipe: Mapping[str, Any] = field(default_factory=dict, kw_only=True)  # the fields of `TableReader`


def find_recipe(data: Data) -> Mapping[str, Any]:
    if isinstance(data, ReadData):
        return data.recipe
    width = data.X.shape[1]
    recipe: dict[str, Any] = {"names": list(data.feature_names) or [""] * width, "used": list(range(width))}
    recipe |= {"fractions": _find_fractions(data.X), "leaves_gaps": data.missing != "refuse"}
    return recipe if data.task is None else recipe | _describe_task("task", data.task)


def order_columns(table: Table, expanded: Mapping[int, int]) -> list[int]:
    """List the columns in the file's order. `expanded` has the widths of the vectors added at the end."""
    end = width = len(table.names) - sum(expanded.values())
    places = {column: range(end, end := end + length) for column, length in expanded.items()}
    return [new for c in table.list_columns() if c < width for new in places.get(c, [c])]


def write_recipe(
    table: Table,
    roles: Roles,
    used: Sequence[int],
    written: NDArray[Any],
    y: NDArray[Any],
    task: NDArray[Any] | None,
    options: ReadOptions,
    X: NDArray[np.floating] | None = None,
    categories: Mapping[int, list[str]] | None = None,
) -> dict[str, Any]:
    """Return the recipe. `written` holds the cells that became `y`, and `X` the columns `used`."""
    expanded = {c: roles.vectors[c] for c in flatten_views(roles.views) if c in roles.vectors}
    order = order_columns(table, expanded)
    place = {column: number for number, column in enumerate(order)}
    has_header = any(table.names[: len(table.names) - sum(expanded.values())])
    vectors = (table.find_vector(c) for c in used) if has_header else ()
    keys = options.views if "views" in table.consumed else options.features if table.consumed else ()
    recipe = {
        "names": [table.names[c] if has_header else "" for c in order],
        "used": [place[c] for c in used],
        "label": [place[c] for c in roles.label],
        "vectors": {name: len(table.views[name]) for name in dict.fromkeys(vectors) if name},
        "keys": list(keys or (table.views if table.consumed else ())),
        "zero_based": table.zero_based,
        "fill": None if isinstance(options.missing, str) else options.missing,
        "leaves_gaps": choose_for_later_gaps(options.missing) != "refuse",
        "categories": [[place[c], names] for c, names in (categories or {}).items()],
        "classes": [str(label) for label in np.unique(y).tolist()] if len(roles.label) == 1 else [],
        "labels": _find_spellings(written, y, _find_type(table, roles, written, options)),
    }
    if (subject := roles.places.get("subject")) is not None:
        recipe["subject"] = (subject if isinstance(subject, str) else table.names[subject]) or None
    if X is not None:
        recipe["fractions"] = [place[used[n]] for n in _find_fractions(X)]
    if task is not None:
        where = roles.places["task"]
        recipe |= _describe_task(where if isinstance(where, str) else table.names[where] or "task", task)
        recipe["task_column"] = None if isinstance(where, str) else place[where]
    return recipe


def _find_fractions(X: NDArray[np.floating]) -> list[int]:
    return np.flatnonzero((X[:: len(X) // _SAMPLE_ROWS + 1] % 1 > 0).any(axis=0)).tolist()


def _describe_task(name: str, task: NDArray[Any]) -> dict[str, Any]:
    return {"task": name, "tasks_are_numbers": task.dtype.kind == "i"}


def _find_type(table: Table, roles: Roles, written: NDArray[Any], options: ReadOptions) -> type | None:
    """Return the labels' type in their source, if reading them as numbers hides it."""
    if table.label is None:
        return table.types.get(roles.label[0]) if len(roles.label) == 1 else None
    if isinstance(written[0], bool | np.bool_):
        return bool
    return str if isinstance(written[0], str) and table.lines is None and options.labels is None else None


def _find_spellings(written: NDArray[Any], y: NDArray[Any], kind: type | None) -> dict[str, Any]:
    """Map each label to how it was first written, such as 007 or True, where that differs."""
    classes, first = np.unique(y, return_index=True)
    names = [str(label) for label in classes.tolist()]
    texts = [
        clean(cell) if isinstance(cell, str) and not _SAVETXT.fullmatch(cell) else name
        for name, cell in zip(names, written[first], strict=True)
    ]
    values: list[Any] = texts if kind is str else _restore_values(texts)
    if kind is bool:
        values = [name == "1" for name in names]
    pairs = zip(names, classes.tolist(), values, strict=True)
    return {name: value for name, label, value in pairs if repr(value) != repr(label)}


def _restore_values(texts: list[str]) -> list[Any]:
    """Convert texts to numbers or booleans, if Python prints each as it was written."""
    for parse in (int, float, _BOOLEANS.__getitem__):
        try:
            values = [parse(text) for text in texts]
        except (ValueError, KeyError):
            continue
        if [str(value) for value in values] == texts and not {"nan", "inf", "-inf"} & set(texts):
            return values
    return texts
