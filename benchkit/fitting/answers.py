"""Reading what a model returns, and refusing what breaks the protocol."""

import numbers
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchkit._utils.jsonable import Json, to_jsonable
from benchkit.fitting.classifiers.parts import scores_pairs
from benchkit.registry.info import ModelInfo


class ProtocolError(Exception):
    """A method broke the protocol. The message says how to mend it."""


def _to_array(values: ArrayLike, what: str) -> NDArray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ProtocolError(f"{what} returned rows of uneven length. Return an array.") from error
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def _find_positions(labels: NDArray, classes: NDArray, what: str) -> NDArray:
    position = {label: index for index, label in enumerate(classes.tolist())}
    try:
        return np.array([position[label] for label in labels.tolist()], np.min_scalar_type(len(classes)))
    except (KeyError, TypeError) as error:
        stranger = next(label for label in labels.tolist() if label not in classes.tolist())
        raise ProtocolError(
            f"{what} gave {'NaN' if stranger != stranger else repr(stranger)}, which is not one of the "
            f"labels {classes[:12].tolist()}. Return labels as they are in train.y, not scores or positions."
        ) from error


def read_predictions(model: ModelInfo, inputs: tuple[NDArray, ...], classes: NDArray) -> NDArray:
    """Positions in `classes`."""
    if model.predict is None:
        raise ProtocolError("What fit returned has no predict. Return the fitted model.")
    labels, rows = _to_array(model.predict(*inputs), "predict"), len(inputs[0])
    if labels.shape != (rows,):
        raise ProtocolError(
            f"predict returned shape {labels.shape} for {rows} rows. Return one label per row."
        )
    return _find_positions(labels, classes, "predict")


def read_scores(model: ModelInfo, inputs: tuple[NDArray, ...], classes: NDArray) -> NDArray | None:
    if len(classes) > 2 and scores_pairs(getattr(model.decision_function, "__self__", None)):
        model = replace(model, decision_function=None)
    if (function := model.decision_function or model.predict_proba) is None:
        return None
    name = "decision_function" if model.decision_function else "predict_proba"
    values, rows = _to_array(function(*inputs), name).astype(np.float64), len(inputs[0])
    known = classes if model.classes_ is None else np.asarray(model.classes_)
    columns = _find_positions(known, classes, "classes_")
    if values.shape == (rows,) and len(columns) == 2:
        values = np.column_stack([-values, values])
    if values.shape != (rows, len(columns)):
        raise ProtocolError(
            f"{name} returned shape {values.shape} for {rows} rows and {len(columns)} classes. "
            "Return a column per class, or one score per row for two classes."
        )
    if np.isnan(values).any():
        raise ProtocolError(f"{name} returned NaN. Look for a division by zero or an overflow.")
    full = np.full((rows, len(classes)), -np.inf)  # a class that the model lacks is never ranked high
    full[:, columns] = values
    return full[:, 1] - (full[:, 0] if model.decision_function else 0) if len(classes) == 2 else full


def read_choices(model: ModelInfo) -> tuple[dict[str, Json], list[str]]:
    """The values that a model chose, and the names of those at an end of their grid."""
    chosen, grids = model.chosen_ or {}, model.grids_ or {}
    if not isinstance(chosen, Mapping) or not isinstance(grids, Mapping):
        raise ProtocolError("chosen_ and grids_ must be dicts by parameter name, such as {'C': 10.0}.")
    at_edge = []
    for name, value in chosen.items():
        grid = list(grids.get(name, ()))
        is_numeric = len(grid) > 2 and all(isinstance(item, numbers.Real) for item in [value, *grid])
        if is_numeric and not min(grid) < value < max(grid):
            at_edge.append(str(name))
    return {str(name): to_jsonable(value) for name, value in chosen.items()}, at_edge
