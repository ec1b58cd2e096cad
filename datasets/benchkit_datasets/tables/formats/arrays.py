"""Makes a `Table` of arrays, sparse or masked too: the named ones of a file, or an (X, y) pair."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.indexes import check_indexes
from benchkit._utils.notices import join_words
from benchkit_datasets.common import limits
from benchkit_datasets.tables.labels import ELSEWHERE, SEVERAL_LABELS, from_one_hot, looks_like_labels
from benchkit_datasets.tables.options import ReadOptions, find_role
from benchkit_datasets.tables.roles import fits_role
from benchkit_datasets.tables.table import LABEL_NAMES, Table, match_names, quote_all, quote_name, quote_text


def is_vector(value: Any) -> bool:
    return (
        isinstance(value, np.ndarray) and not value.dtype.names and value.size == max(value.shape, default=0)
    )


def read_label_vector(key: str, value: Any, sides: Sequence[int]) -> NDArray[Any]:
    value = densify(value)
    if is_vector(value):
        limits.check_shape(value.size, 1)
        return value.ravel()
    if value.ndim == 2:
        for matrix in (value, value.T):
            if len(matrix) in sides and (columns := from_one_hot(matrix)) is not None:
                return columns
        if np.isin(value, (0, 1)).all():
            raise BadInput(f"{quote_text(key)} has 0 and 1, but is not one-hot. {SEVERAL_LABELS}")
    raise BadInput(f"{quote_text(key)} has the shape {value.shape}. Give one label per row, or one-hot rows.")


def unmask(values: Any) -> NDArray[Any]:
    """Return a plain array, with NaN or None for what was masked. The rows of a list may each have a mask."""
    array = np.ma.asarray(values)
    if not np.ma.is_masked(array):
        return np.asarray(array)
    return np.where(array.mask, np.array(np.nan if array.dtype.kind in "biuf" else None), array.data)


def is_sparse(value: object) -> bool:
    return hasattr(value, "toarray")


def densify(value: Any) -> Any:
    if is_sparse(value):
        limits.check_values(math.prod(value.shape))
        return value.toarray()
    return value


def make_table(blocks: dict[str, Any], options: ReadOptions) -> Table:
    """Return the blocks side by side, each a view."""
    first = next(iter(blocks.values()))
    widths = [math.prod(block.shape[1:]) for block in blocks.values()]
    limits.check_shape(first.shape[0], sum(widths))
    if len(blocks) == 1 and (hasattr(first, "columns") or first.dtype.kind not in "biuf"):
        import pandas as pd

        from benchkit_datasets.tables.formats.frames import read_frame

        if hasattr(first, "columns"):
            return read_frame(first, options)
        flat = first if first.dtype.names else unmask(first).reshape(len(first), widths[0])
        table = read_frame(pd.DataFrame(flat), options)
        table.names = table.names if first.dtype.names else [""] * len(table.names)
        return table
    is_float32 = all(block.dtype.char == "f" for block in blocks.values())
    table, start = Table(np.empty((first.shape[0], sum(widths)), np.float32 if is_float32 else np.float64)), 0
    table.float32 = set(range(sum(widths))) if is_float32 else set()
    for (key, block), width in zip(blocks.items(), widths, strict=True):
        if block.dtype.kind not in "biuf":
            raise BadInput(
                f"{quote_text(key)} holds {block.dtype.name} values. Features must be real numbers."
            )
        values = densify(block) if is_sparse(block) else unmask(block)
        table.numbers[:, start : start + width] = values.reshape(first.shape[0], width)
        if len(blocks) > 1:
            table.views[key] = range(start, start + width)
        start += width
    return table


def turn_upright(key: str, X: Any, rows: int, options: ReadOptions, matlab: bool, notes: list[str]) -> Any:
    """Return the array with the examples along its first axis."""
    X = X.reshape(-1, 1) if len(X.shape) < 2 else X
    turn = options.transpose
    if turn is None:
        if matlab and X.shape[0] == X.shape[-1] == rows:
            raise BadInput(
                f"{quote_text(key)} is square. Give transpose=false if its rows are the examples, "
                "or transpose=true if its columns are."
            )
        turn = X.shape[0] != rows
    if X.shape[-1 if turn else 0] != rows:
        raise BadInput(f"{quote_text(key)} has the shape {X.shape}, which does not fit {rows:,} labels.")
    if not turn:
        return X
    notes.append(f"{quote_text(key)} has an example per column, so it is transposed.")
    return turn_over(X)


def turn_over(X: Any) -> Any:
    return X.T if is_sparse(X) else np.moveaxis(X, -1, 0)


LABEL_KEYS = (*LABEL_NAMES, "targets", "gnd", "gt", "truth", "truelabel")
FEATURE_KEYS = ("x", "features", "feature", "feat", "feats", "fea", "fts", "data", "embeddings")


@dataclass(frozen=True)
class Unreadable:
    """Stands for a variable that is an error only if it is needed."""

    reason: str


PANDAS_STORE = Unreadable(
    "is a pandas store that holds pickles, and loading those could run code. "
    "If you trust it, save it again: pandas.read_hdf(path).to_parquet(...)"
)


def read_arrays(arrays: dict[str, Any], options: ReadOptions, matlab: bool = False) -> Table:
    """Make a table of named arrays. `features`, `label` and the roles name keys, and `views` may."""
    options.refuse_unused("arrays", "decimal", "transpose")
    class_vectors = get_value(arrays, "class_vectors") if "class_vectors" in arrays else None
    arrays = {key: value for key, value in arrays.items() if key != "class_vectors"}
    by_views = bool(options.views) and all(view in arrays for view in options.views)
    named = [
        key for spec in (options.views if by_views else options.features) for key in find_keys(arrays, spec)
    ]
    beside = _find_role_keys(arrays, options, named)
    arrays = {key: value for key, value in arrays.items() if key not in beside}
    label_key = None if options.labels is not None else _find_label_key(arrays, options, named)
    if beside and label_key is None and options.labels is None and options.label is None:
        key = quote_name(next(iter(beside)))
        raise BadInput(f"Say where the labels are, with labels=FILE, label=NUMBER or label={key}.")
    keys = named or [_find_feature_key(arrays, label_key)]
    if label_key is None:  # the labels are in another file, or in a column
        blocks = {key: X.reshape(-1, 1) if X.ndim < 2 else X for key, X in _list_blocks(arrays, keys).items()}
        blocks = {key: turn_over(X) if options.transpose else X for key, X in blocks.items()}
        if len({X.shape[0] for X in blocks.values()}) > 1:
            raise BadInput(f"The features differ in their rows. It holds {describe_contents(arrays)}.")
        table = make_table(blocks, options)
    else:
        table = _attach_labels(arrays, keys, label_key, options, matlab)
        table.notes.insert(0, f"The features are {quote_all(keys)}, the labels {quote_text(label_key)}.")
    for key, values in beside.items():
        if len(values) != len(table.numbers):
            raise BadInput(
                f"{quote_text(key)} has {len(values):,} values for {len(table.numbers):,} rows. "
                "Give one per row."
            )
    table.keys, table.class_vectors = table.keys | beside, class_vectors
    for key, value in arrays.items():
        if isinstance(value, Unreadable) and find_role(key.rpartition(".")[2]):
            if key not in options.ignore:
                raise BadInput(f"{quote_text(key)} {value.reason}. Or give ignore={quote_name(key)}.")
            table.keys[key] = np.full(len(table.numbers), None)  # for `ignore` to find
    if unused := [key for key in arrays if key not in (*keys, label_key)]:
        table.notes.append(f"Not used: {quote_all(unused)}.")
    table.consumed = {"features", "views"} if by_views else {"features"}
    return table


def _find_role_keys(arrays: dict[str, Any], options: ReadOptions, features: Sequence[str]) -> dict[str, Any]:
    """Return the vectors that hold subjects or the like, and so are neither the labels nor features."""
    named = [spec.casefold() for spec in options.roles.values()]
    taken = [spec.casefold() for spec in (*features, options.label) if spec]
    sides = _list_sides(arrays, _matrices(arrays))
    found = {}
    for key, value in arrays.items():
        if key.casefold() in named:
            if key.casefold() == str(options.label).casefold():
                raise BadInput(f"{quote_text(key)} is the label, so it can have no other role.")
            found[key] = np.concatenate(
                [read_label_vector(key, part, sides) for part in _parts(get_value(arrays, key))]
            )
        elif (role := find_role(key.rpartition(".")[2])) and key.casefold() not in taken:
            parts = _parts(value)
            if all(is_vector(part) and part.size in sides for part in parts):
                values = np.concatenate([part.ravel() for part in parts])
                if fits_role(role, values, options):
                    found[key] = values
    # With one matrix, an option may also name one of its columns.
    for role, spec in options.roles.items():
        if role != "task" and len(arrays) > 1 and not spec.isdigit():
            find_keys(arrays, spec)
    return found


def find_keys(arrays: dict[str, Any], spec: str) -> list[str]:
    keys = list(arrays)
    if spec.isdigit() or not (found := match_names(spec, keys)):
        raise BadInput(f"There is no key {quote_text(spec)}. It holds {describe_contents(arrays)}.")
    return [keys[k] for k in found]


def get_value(arrays: dict[str, Any], key: str) -> Any:
    if isinstance(value := arrays[key], Unreadable):
        raise BadInput(f"{quote_text(key)} {value.reason}.")
    return value


def describe_contents(arrays: dict[str, Any]) -> str:
    def size(value: Any) -> str:
        if isinstance(value, list):
            return f"{len(value)} cells"
        return "unreadable" if isinstance(value, Unreadable) else " x ".join(map(str, value.shape)) or "1"

    return (
        join_words((f"{quote_text(key)} ({size(value)})" for key, value in arrays.items()), most=12)
        or "nothing"
    )


def _matrices(arrays: dict[str, Any]) -> list[str]:
    return [
        key
        for key, value in arrays.items()
        if isinstance(value, list)
        or not (isinstance(value, Unreadable) or is_vector(value) or not value.shape)
    ]


def _list_sides(arrays: dict[str, Any], keys: Sequence[str]) -> list[int]:
    return [side for key in keys for part in _parts(arrays[key]) for side in getattr(part, "shape", ())]


def find_called(keys: Iterable[str], names: Sequence[str]) -> list[str]:
    return [key for key in keys if key.rpartition(".")[2].casefold() in names]


def _find_label_key(arrays: dict[str, Any], options: ReadOptions, features: Sequence[str]) -> str | None:
    """Return the labels' key, or None if they can only be a column of the one matrix."""
    others = {key: value for key, value in arrays.items() if key not in features}
    matrices = features or _matrices(arrays)
    single = len(matrices) == 1 and not isinstance(arrays[matrices[0]], list)
    if options.label is not None:
        is_key = options.label.casefold() in map(str.casefold, arrays)
        in_matrix = single and (options.label[:1].isdigit() or len(arrays) == 1)
        return None if in_matrix and not is_key else find_keys(arrays, options.label)[0]
    sides = _list_sides(arrays, matrices)
    found = find_called(others, LABEL_KEYS)
    # Beside `y`, a short `labels` is the names of the classes.
    found = [key for key in found if not is_vector(others[key]) or others[key].size in sides] or found
    if not found:
        if pickled := [key for key, value in arrays.items() if value is PANDAS_STORE]:
            get_value(arrays, pickled[0])
        found = [
            k for k, v in others.items() if is_vector(v) and v.size in sides and looks_like_labels(v.ravel())
        ]
    if len(found) == 1:
        return found[0]
    if not found:
        for key in arrays:
            get_value(arrays, key)  # the labels may well be in what cannot be read
        if single and len(arrays) == 1:
            return None
    raise BadInput(
        f"Say which key holds the labels, with label=KEY. It holds {describe_contents(arrays)}."
        + ("" if found else ELSEWHERE)
    )


def _parts(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _find_feature_key(arrays: dict[str, Any], label_key: str | None) -> str:
    others = {key: value for key, value in arrays.items() if key != label_key}
    fitting = _matrices(others)
    if label_key is not None:
        rows = max(_parts(get_value(arrays, label_key))[0].shape, default=0)
        fitting = [key for key in fitting if rows in _parts(others[key])[0].shape]
    found = find_called(others, FEATURE_KEYS) or fitting or list(others)
    if len(found) != 1:
        views = f", or take each as a view: views=[{','.join(map(quote_name, fitting))}]"
        raise BadInput(
            f"Say which key holds the features, with features=KEY{views if len(fitting) > 1 else ''}. "
            f"It holds {describe_contents(arrays)}."
        )
    return found[0]


def _list_blocks(arrays: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    blocks: dict[str, Any] = {}
    for key in keys:
        parts = _parts(get_value(arrays, key))
        blocks |= {key if len(parts) == 1 else f"{key}{n}": part for n, part in enumerate(parts, 1)}
    return blocks


def _attach_labels(
    arrays: dict[str, Any], keys: list[str], label_key: str, options: ReadOptions, matlab: bool
) -> Table:
    blocks = _list_blocks(arrays, keys)
    sides = next(iter(blocks.values())).shape
    labels = [read_label_vector(label_key, part, sides) for part in _parts(get_value(arrays, label_key))]
    # Cells of labels mean a task per cell, unless they repeat one vector for views of several widths.
    repeated = all(np.array_equal(labels[0], other) for other in labels[1:])
    if len(labels) > 1 and not (repeated and len({block.shape for block in blocks.values()}) > 1):
        return _tasks_in_cells(blocks, labels, options, matlab)
    notes: list[str] = []
    blocks = {key: turn_upright(key, X, len(labels[0]), options, matlab, notes) for key, X in blocks.items()}
    table = make_table(blocks, options)
    table.label = labels[0]
    table.notes += notes
    return table


def _tasks_in_cells(blocks: dict[str, Any], labels: list[Any], options: ReadOptions, matlab: bool) -> Table:
    if len(blocks) != len(labels):
        raise BadInput(
            f"It has {len(labels)} cells of labels, but {len(blocks)} of features. Give one per task."
        )
    notes: list[str] = []
    parts = [
        turn_upright(k, X, len(y), options, matlab, notes)
        for (k, X), y in zip(blocks.items(), labels, strict=True)
    ]
    if len({part.shape[1:] for part in parts}) > 1:
        raise BadInput("The cells of labels make each cell a task, but the tasks differ in their features.")
    limits.check_shape(sum(map(len, labels)), math.prod(parts[0].shape[1:]))
    table = make_table({"X": np.concatenate([densify(part) for part in parts])}, options)
    table.label = np.concatenate(labels)
    table.declared["task"] = "task"
    table.keys["task"] = np.repeat(np.arange(1, len(labels) + 1), [len(y) for y in labels])
    table.notes += ["Each cell is a task.", *notes[:1]]
    return table


def read_pair(X: Any, y: Any, options: ReadOptions) -> Table:
    options.refuse_unused("an (X, y) pair", "decimal", "transpose")
    if options.label is not None:
        raise BadInput("An (X, y) pair has its labels in y. Leave out label=.")
    X = as_matrix(X).T if options.transpose else as_matrix(X)
    label = read_label_vector("y", _read_labels(y), X.shape[:1])
    if X.shape[0] != len(label):
        turned = " If the examples are its columns, pass X.T." if X.shape[-1] == len(label) else ""
        raise BadInput(f"X has {X.shape[0]:,} rows, but y has {len(label):,} labels.{turned}")
    table = make_table({"X": X}, options)
    table.label = label
    for warning in check_indexes({"X": X, "y": y}):
        table.doubt(warning, "X and y were paired by position, though their indexes differ")
    return table


def as_matrix(X: Any) -> Any:
    """Return what was given from Python as an array with rows, unless it is a frame or sparse."""
    try:
        X = X if is_sparse(X) or hasattr(X, "columns") else np.ma.asarray(X, order="K")
    except ValueError:
        raise BadInput("The rows differ in length. Give each row the same features.") from None
    if len(X.shape) < 2:
        raise BadInput(
            f"The input has the shape {X.shape}. Give a matrix with a row per example, or a table."
        )
    return X


def _read_labels(y: Any) -> NDArray[Any]:
    """Return the labels, with None for each missing one."""
    if is_sparse(y):
        return densify(y)
    if hasattr(y, "isna"):  # pandas has several kinds of missing value
        return np.where(np.asarray(y.isna()), np.array(None), np.asarray(y, dtype=object))
    if isinstance(y, list | tuple):  # as objects, since NumPy would turn a NaN among texts into "nan"
        y = np.ma.array([None if label is np.ma.masked else label for label in y], dtype=object)
    return np.where(y.mask, np.array(None), y.data.astype(object)) if np.ma.is_masked(y) else np.asarray(y)
