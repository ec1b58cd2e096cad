"""Validating and hashing a loaded data set, a third party's too."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchkit._utils.indexes import check_indexes
from benchkit._utils.notices import join_words
from benchkit.protocols import BadInput, ClassNames, Data, Scaling
from benchkit.protocols.basics import Copies

_PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ROLES = ("subject", "part", "domain")


def _reject_masked(values: ArrayLike, what: str) -> None:
    parts = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(part, np.ma.MaskedArray) and np.count_nonzero(part.mask) for part in parts):
        raise BadInput(f"{what} has masked values, which count as missing. Drop those rows, or fill them in.")


def _validate_column(values: ArrayLike, rows: int, what: str) -> NDArray:
    _reject_masked(values, what)
    column = np.asarray(values)
    if column.shape != (rows,):
        raise BadInput(f"{what} has shape {column.shape}, but X has {rows} rows. Give one value per row.")
    return column


def _is_missing(value: object) -> bool:
    same = value == value  # for pandas' NA, neither true nor false
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def _validate_labels(values: Any, rows: int, what: str) -> NDArray:
    labels = _validate_column(values, rows, what)
    # In a list of texts, NumPy has turned a NaN into the class "nan".
    if (labels.dtype.kind == "O" or isinstance(values, list | tuple)) and any(map(_is_missing, values)):
        raise BadInput(f"{what} has missing values. Drop those rows.")
    if labels.dtype.kind == "O":
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == np.round(labels))).all():
        raise BadInput(f"{what} has fractions or missing values. Give whole numbers or text.")
    return labels.astype(np.int64 if labels.dtype.kind in "biuf" else str)


def _spell_parts(values: NDArray) -> NDArray:
    """Return each value as train, val or test, or as "" if it names no part."""
    texts, codes = np.unique(values.astype(str), return_inverse=True)
    return np.array([_PARTS.get(text.strip().lower(), "") for text in texts.tolist()])[codes]


def _validate_role(values: ArrayLike, rows: int, role: str) -> NDArray:
    column = _validate_labels(values, rows, role)
    if column.dtype.kind == "U" and (np.char.strip(column) == "").any():
        raise BadInput(f"{role} has missing values. Drop those rows.")
    if role != "part":
        return column
    parts = _spell_parts(column)
    if (strange := column[parts == ""]).size:
        raise BadInput(f"part holds {strange[0].item()!r}. Give each row train, val or test.")
    return parts


def _validate_columns(given: Mapping[str, ArrayLike], rows: int) -> tuple[dict[str, NDArray], list[str]]:
    """Return the columns, those with a role under its name, and notes on any that were renamed."""
    columns, notes = {}, []
    for name, values in given.items():
        column, role = _validate_column(values, rows, name), str(name).lower()
        if role == "split" and _spell_parts(column).all():
            role = "part"
        if role not in _ROLES or (role != name and (role in given or role in columns)):
            columns[name] = column
            continue
        columns[role] = _validate_role(values, rows, role)
        if role != name:
            notes.append(f"The {role} is the column {name!r}.")
    return columns, notes


def validate_data(data: object) -> Data:
    """Return the data with plain arrays of the usual types. Raise `BadInput` if it is malformed."""
    if not isinstance(data, Data):
        raise BadInput(f"the data set gave a {type(data).__name__}. Return benchkit.Data(X, y).")
    _reject_masked(data.X, "X")
    X = np.asarray(data.X)
    if X.ndim != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
        raise BadInput(
            f"X must be a dense table of numbers, rows by features, not {X.dtype} of shape {X.shape}."
        )
    X = np.ascontiguousarray(X, dtype=np.float32 if X.dtype == np.float32 else np.float64)
    if data.missing not in ("refuse", "impute", "keep"):
        raise BadInput(f"missing must be refuse, impute or keep, not {data.missing!r}.")
    if not (np.isfinite(X.min()) and np.isfinite(X.max())):
        is_wrong = ~np.isfinite(X) if data.missing == "refuse" else np.isinf(X)
        if is_wrong.any():
            row, column = np.argwhere(is_wrong)[0]
            hint = ", or give missing='impute'" if np.isnan(X[row, column]) else ""
            raise BadInput(f"X[{row}, {column}] is {X[row, column]}. Drop or fill in such values{hint}.")
    if data.scaling not in get_args(Scaling):
        raise BadInput(f"scaling must be {join_words(get_args(Scaling), 'or')}, not {data.scaling!r}.")
    if data.copies not in get_args(Copies):
        raise BadInput(f"copies must be {join_words(get_args(Copies), 'or')}, not {data.copies!r}.")
    views = {}
    for name, view in (data.views or {"all": slice(None)}).items():
        span = range(X.shape[1])[view] if isinstance(view, slice) else range(0)
        if not span or span.step != 1:
            raise BadInput(f"the view {name} must be a slice of the {X.shape[1]} columns, not {view!r}.")
        views[name] = slice(span.start, span.stop)
    task = None if data.task is None else _validate_labels(data.task, len(X), "task")
    columns, renamed = _validate_columns(data.columns, len(X))
    names = tuple(map(str, data.feature_names if len(data.feature_names) else getattr(data.X, "columns", ())))
    if names and len(names) != X.shape[1]:
        raise BadInput(f"there are {len(names)} feature_names for {X.shape[1]} columns. Give one per column.")
    y = _validate_labels(data.y, len(X), "y")
    index_warnings = check_indexes({"X": data.X, "y": data.y, "task": data.task, **data.columns})
    return replace(
        data,
        X=X,
        y=y,
        task=task,
        views=views,
        columns=columns,
        feature_names=names,
        notes=[*data.notes, *renamed],
        warnings=[*data.warnings, *index_warnings],
    )


def validate_names(names: object, labels: NDArray) -> ClassNames:
    """Return the names of these sorted labels, in their order. Raise `BadInput` if they are malformed."""
    if not isinstance(names, ClassNames):
        raise BadInput(
            "it has none. Take texts or pictures with a backbone that embeds text, give a file of features "
            "the key class_vectors, or give benchkit.Data(..., class_names=benchkit.ClassNames(...))."
        )
    places = {str(label): place for place, label in enumerate(np.asarray(names.classes).tolist())}
    vectors = np.asarray(names.vectors)
    is_table = vectors.ndim == 2 and vectors.dtype.kind in "iuf"
    if not is_table or len(vectors) != len(places) or len(names.texts) not in (0, len(places)):
        raise BadInput(
            f"{len(places)} distinct classes have vectors of shape {vectors.shape} and {len(names.texts)} "
            "texts. Give each class a row of numbers, and a text to all or none."
        )
    if lacking := [f"'{label}'" for label in labels.tolist() if str(label) not in places]:
        raise BadInput(f"there is no vector for {join_words(lacking, most=5)}. Give one for every class.")
    order = [places[str(label)] for label in labels.tolist()]
    vectors = vectors[order].astype(np.float64 if vectors.dtype == np.float64 else np.float32)
    first: dict[bytes, object] = {}
    for label, vector in zip(labels.tolist(), vectors, strict=True):
        if not (np.isfinite(vector).all() and vector.any()):
            raise BadInput(f"the vector of '{label}' is 0 or has missing values. Embed its name again.")
        if (twin := first.setdefault(vector.tobytes(), label)) != label:
            raise BadInput(f"'{twin}' and '{label}' have the same vector. Give each class a text of its own.")
    return ClassNames(labels, vectors, tuple(str(names.texts[place]) for place in order if len(names.texts)))


def require_width(names: ClassNames, width: int) -> None:
    """Reject names that cannot lie in the space of rows with so many features."""
    if names.vectors.shape[1] != width:
        raise BadInput(
            f"the class vectors have {names.vectors.shape[1]} features, and the rows have {width}. "
            "Make both with one backbone."
        )


def has_gaps(data: Data) -> bool:
    """Tell whether any feature is NaN."""
    return data.missing != "refuse" and bool(np.isnan(data.X.min()))


def hash_data(data: Data) -> str:
    """Return the SHA-256 of the features, labels, tasks and columns."""
    digest = hashlib.sha256(repr((data.X.shape, data.X.dtype.str)).encode())
    digest.update(data.X.data)
    for labels in (data.y, data.task):
        digest.update(repr(None if labels is None else labels.tolist()).encode())
    for name in sorted(data.columns.keys() - {"copy"}):  # which follows from the content
        digest.update(repr((name, data.columns[name].tolist())).encode())
    return digest.hexdigest()
