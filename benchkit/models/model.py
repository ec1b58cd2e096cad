"""A fitted model, and its predictions for new rows."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit._utils.notices import join_words, locate_error, say, suggest_name, warn
from benchkit.fitting.lifecycle import Fitted
from benchkit.models import folder
from benchkit.protocols import BadInput, NewRows, Reader
from benchkit.registry.parameters import parse_literal
from benchkit.registry.specs import parse_spec

_BATCH = 4096  # rows, so that a kernel against all the training rows stays small


class PredictError(RuntimeError):
    """The model failed. Its own error is the cause."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted method, with its scaling and its way of reading new rows. From `fit` or `load_model`.

    Attributes
    ----------
    summary : dict
        As in the folder's ``model.json``: the `method`, its `parameters`, the `labels`, and more.
    folder : Path or None
        Where it is saved.
    uri : str or None
        For ``mlflow.pyfunc.load_model``, if `fit` logged it.
    """

    _fitted: Fitted
    _reader: Reader
    summary: dict[str, Any]
    folder: Path | None = None
    uri: str | None = None

    def predict(self, rows: Any, **options: Any) -> pd.Series:
        """Give each row a label.

        Parameters
        ----------
        rows : path, DataFrame, array or list
            What the model was fitted on, without the labels: a table, whose columns are matched by name; a
            matrix; texts; or a folder, a zip or a list of images. Text is a path, and may end in options
            in brackets.
        **options
            How to read a file, such as ``sheet=2`` or ``missing=0``.

        Returns
        -------
        Series of shape (n_rows,)
            The labels as they were written, in the order of the rows. The index is the DataFrame's own, or
            the images' file names.

        Raises
        ------
        BadInput
            If a row cannot be read. None is left out.
        """
        about = self.summary
        new = read_rows(self._reader, rows, options, about["features"])
        with np.errstate(over="ignore"):
            X = np.ascontiguousarray(new.X, dtype=about["dtype"])
        is_wrong = ~np.isfinite(X) if about.get("missing", "refuse") == "refuse" else np.isinf(X)
        if is_wrong.any():
            raise BadInput(
                f"Row {is_wrong.any(axis=1).argmax() + 1} has a value that is missing or too large. Fix it."
            )
        task = None if about["tasks"] is None else self._number_tasks(new)
        size = len(X) if about["transductive"] else _BATCH
        batches = [slice(start, start + size) for start in range(0, len(X), size)]
        try:
            labels = [self._fitted.predict(X[part], None if task is None else task[part]) for part in batches]
        except BadInput:
            raise
        except Exception as error:
            raise PredictError(f"{about['method']} failed on these rows: {locate_error(error)}") from error
        places = np.searchsorted(self._fitted.classes, np.concatenate(labels))
        index = pd.Index(new.files, name="file") if new.files else None
        if isinstance(rows, pd.DataFrame | pd.Series):
            index = rows.index
        return pd.Series(np.array(about["labels"], dtype=object)[places].tolist(), index, name="label")

    def _number_tasks(self, new: NewRows) -> NDArray:
        numbers = {name: number for number, name in enumerate(self.summary["tasks"])}
        if new.task is None:
            raise BadInput("The model needs each row's task, and its reader gave none.")
        for row, name in enumerate(new.task, 1):
            if name not in numbers:
                known = join_words(numbers, most=30)
                problem = f"has the task '{name}'.{suggest_name(name, numbers)}" if name else "has no task."
                raise BadInput(f"Row {row} of the data {problem} The model's tasks are {known}.")
        return np.array([numbers[name] for name in new.task])

    def __repr__(self) -> str:
        about = self.summary
        chosen = [
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in about["chosen"].items()
        ]
        text = f"{about['method']}, fitted on {about['learnt_from']} (scenario {about['scenario']})."
        return f"{text} It chose {join_words(chosen)}." if chosen else text


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model that `fit` saved. That runs the code in its folder, so load only one that you trust.

    Parameters
    ----------
    path : path
        The model's folder.

    Returns
    -------
    Model

    Raises
    ------
    BadInput
        If it is no model, is damaged, or needs a later release or a package that is not installed.
    """
    place = Path(path).expanduser()
    summary = folder.read_summary(place)
    return Model(*folder.read_contents(place, summary), summary, place)


def read_rows(reader: Reader, given: Any, options: Mapping[str, Any], width: int) -> NewRows:
    """Read new rows of `width` features, and print the reader's notes. Text is a path with any options."""
    if isinstance(given, str):
        given, typed = (given, {}) if os.path.exists(given) else parse_spec(given)
        options = {key.lower().replace("-", "_"): parse_literal(typed[key]) for key in typed} | dict(options)
    if isinstance(given, str | os.PathLike):
        given = Path(given).expanduser()
    new, start = reader.read(given, **options), f"{given}: " if isinstance(given, Path) else ""
    for note in new.notes:
        say(start + note)
    for warning in new.warnings:
        warn(start + warning)
    if np.ndim(new.X) != 2 or not len(new.X) or np.shape(new.X)[1] != width:
        raise BadInput(
            f"{start}The rows have the shape {np.shape(new.X)}, and the model takes {width} features."
        )
    return new
