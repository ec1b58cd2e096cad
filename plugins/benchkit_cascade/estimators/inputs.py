"""Validation of what a user gives an estimator, and its conversion to a `TrainingSet`."""

import warnings
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from benchkit import BadInput
from benchkit._utils.numeric import Array
from benchkit_cascade.solvers.problem import Matrix, TrainingSet

MatrixLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix

_FORM: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def validate_features(estimator: BaseEstimator, X: MatrixLike) -> Matrix:
    return validate_data(estimator, X, reset=False, **_FORM)


def make_training_set(
    estimator: BaseEstimator,
    X: MatrixLike,
    y: ArrayLike,
    task: ArrayLike | None,
    sample_weight: ArrayLike | None,
) -> tuple[TrainingSet, Array, Array | None]:
    """Return the training set, its sorted classes and its sorted tasks. Rows of no weight are left out."""
    X, y, task = validate_rows(estimator, X, y, task, reset=True)
    weight = np.ones(len(y))
    if sample_weight is not None:
        weight = _validate_column(
            check_array(sample_weight, ensure_2d=False, dtype=np.float64), len(y), "sample_weight"
        )
        if weight.min() < 0 or weight.max() == 0:
            raise BadInput("sample_weight must hold no negative weight, and not all weights may be zero")
        if weight.min() == 0:
            kept = np.flatnonzero(weight)
            X, y, weight, task = X[kept], y[kept], weight[kept], None if task is None else task[kept]
    classes, tasks = validate_classes(y, task), None if task is None else np.unique(task)
    return encode_rows(X, y, task, weight, classes, tasks), classes, tasks


def validate_rows(
    estimator: BaseEstimator, X: MatrixLike, y: ArrayLike, task: ArrayLike | None, reset: bool
) -> tuple[Matrix, Array, Array | None]:
    rows, labels = validate_data(estimator, X, y, reset=reset, **_FORM)
    with warnings.catch_warnings():  # with one shot every label is unique, and that is no sign of regression
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(labels)
    return rows, labels, None if task is None else _validate_column(task, len(labels), "task")


def validate_classes(labels: ArrayLike, task: Array | None) -> Array:
    classes = np.unique(labels)
    if len(classes) < 2:
        raise BadInput("the labels hold only one class: give rows of at least two")
    if task is not None and len(classes) > 2:
        raise BadInput(
            f"Only binary classification is supported in a task, but y holds {len(classes)} labels"
        )
    return classes


def encode_rows(
    X: Matrix, y: Array, task: Array | None, weight: Array, classes: Array, tasks: Array | None
) -> TrainingSet:
    numbers = number_tasks(task, tasks, len(y))
    return TrainingSet(
        X, _encode(y, classes, "label"), numbers, weight, len(classes if tasks is None else tasks)
    )


def number_tasks(task: ArrayLike | None, tasks: Array | None, rows: int) -> Array | None:
    if tasks is None:
        if task is not None:
            raise BadInput("this model was fitted without tasks: leave out `task`")
        return None
    if task is None:
        raise BadInput("this model was fitted on tasks: give each row's task as `task`")
    return _encode(_validate_column(task, rows, "task"), tasks, "task")


def warn_unconverged(tol: float, max_iter: int) -> None:
    message = (
        f"The solver did not reach tol={tol} in {max_iter} steps. Raise max_iter, or scale the features."
    )
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _validate_column(values: ArrayLike, rows: int, name: str) -> Array:
    column = np.asarray(values)
    if column.shape != (rows,):
        raise BadInput(
            f"{name} must hold one value for each of the {rows} rows, but its shape is {column.shape}"
        )
    if np.any(column != column):
        raise BadInput(f"{name} holds NaN: give every row a value")
    return column


def _encode(values: Array, known: Array, kind: str) -> Array:
    unknown = values[~np.isin(values, known)]
    if len(unknown):
        raise BadInput(
            f"the {kind} {unknown.tolist()[0]!r} is not among those that the model was started with"
        )
    return np.searchsorted(known, values)
