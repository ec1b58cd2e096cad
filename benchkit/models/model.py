"""A fitted model, as its users see it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit._utils.notices import count_noun, join_words
from benchkit.models import folder
from benchkit.models.state import State, read_rows
from benchkit.protocols import BadInput, ClassNames

if TYPE_CHECKING:  # a server imports none of what updates or scores a model
    from benchkit.models.evaluation import Evaluation


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted method, with its scaling and its way of reading new rows. From `fit` or `load_model`.

    Attributes
    ----------
    folder : Path or None
        Where it is saved.
    uri : str or None
        For ``mlflow.pyfunc.load_model``, if `fit` logged it.
    """

    _state: State
    folder: Path | None = None
    uri: str | None = None

    @property
    def summary(self) -> dict[str, Any]:
        """As in the folder's ``model.json``: the `method`, its `parameters`, the `lineage`, and more."""
        return self._state.summary

    @property
    def classes_(self) -> NDArray:
        """The labels as they were written, in the order of the columns of `predict_proba`."""
        return np.array(self.summary["labels"])

    def predict(
        self, rows: Any, *, confidence: bool = False, top: int = 0, reject: bool = False, **options: Any
    ) -> Any:
        """Give each row a label.

        Parameters
        ----------
        rows : path, DataFrame, array or list
            What the model was fitted on, without the labels: a table, whose columns are matched by name; a
            matrix; texts; or a folder, a zip or a list of images. A string is a path, and may end in options
            in brackets. A model of texts takes one that is no path as one text.
        confidence : bool, default=False
            Add the calibrated probability that the label is right.
        top : int, default=0
            Give so many labels, each with its confidence.
        reject : bool, default=False
            Answer None for a row that is like none of the classes.
        **options
            How to read a file, such as ``sheet=2`` or ``skip=1``.

        Returns
        -------
        Series of shape (n_rows,), or DataFrame
            The labels as they were written, in the order of the rows. The index is the DataFrame's own, or
            the images' file names. With `confidence` or `top`, the columns `label`, `confidence`, `label_2`,
            `confidence_2`, and so on.

        Raises
        ------
        BadInput
            If a row cannot be read, or the model has no confidence. No row is left out.
        """
        if not isinstance(top, int | np.integer) or top < 0:
            raise BadInput(f"top cannot be {top!r}. Give the number of labels for each row, such as 3.")
        state, top = self._state, max(int(top), bool(confidence))
        threshold = state.require_confidence(probabilities=top > 0) if top or reject else np.inf
        new = read_rows(state.reader, rows, options, self.summary["features"])
        index = pd.Index(new.files, name="file") if new.files else None
        if isinstance(rows, pd.DataFrame | pd.Series):
            index = rows.index
        names, places = np.array(self.summary["labels"], dtype=object), state.predict(new)
        if not (top or reject):
            return pd.Series(names[places].tolist(), index, name="label")
        probabilities, novelty = state.assess(new)
        labels = np.where(reject & (novelty > threshold), np.array(None), names[places])
        if not top or probabilities is None:
            return pd.Series(labels, index, object, "label")
        table = pd.DataFrame({"label": pd.Series(labels, dtype=object)})
        is_other = np.arange(len(names)) != places[:, None]
        for rank, ranked in enumerate(np.lexsort((-probabilities, is_other)).T[:top], 1):
            suffix = f"_{rank}" if rank > 1 else ""
            if suffix:
                table[f"label{suffix}"] = names[ranked]
            table[f"confidence{suffix}"] = probabilities[np.arange(len(ranked)), ranked]
        return table if index is None else table.set_axis(index)

    def predict_proba(self, rows: Any, **options: Any) -> NDArray:
        """Give each row's calibrated probability of every class.

        Parameters
        ----------
        rows, **options
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. If a method favours a rare class, its label may not be the likeliest.

        Raises
        ------
        BadInput
            If a row cannot be read, or the model has no confidence.
        """
        state = self._state
        state.require_confidence(probabilities=True)
        return np.asarray(state.assess(read_rows(state.reader, rows, options, self.summary["features"]))[0])

    def update(
        self,
        data: Any = None,
        *,
        add_names: str | Sequence[str] | ClassNames = (),
        out: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> "Model":
        """Learn new classes, or more rows of known ones, from the model's memory and these rows alone.

        Parameters
        ----------
        data : path, DataFrame or (rows, labels)
            Labelled rows like those that it was fitted on. One class is enough.
        add_names : list of str or ClassNames, optional
            For a method that uses class names, new classes that need no rows. A model without a backbone
            takes the vectors of all its new classes here.
        out : path, optional
            The new model's folder. Without it nothing is saved.
        **options
            How to read a file, such as ``label="intent"`` or ``classes=["otter"]``.

        Returns
        -------
        Model
            A new one. This one stays as it is.

        Raises
        ------
        BadInput
            If the rows cannot be read, or the method carries no memory.
        RuntimeError
            If the method fails.
        """
        from benchkit.models import packaging, updating

        place = None if out is None else Path(out).expanduser()
        if place and self.folder and place.resolve().is_relative_to(self.folder.resolve()):
            raise BadInput(
                f"An update leaves the model in {self.folder} as it is. Give --out another folder."
            )
        if place:
            folder.require_ours(place)
        state = updating.update_state(self._state, data, options, add_names)
        if place:
            packaging.save_model(state, place)
        return Model(state, place)

    def evaluate(
        self, data: Any, *, against: "Model | str | os.PathLike[str] | None" = None, **options: Any
    ) -> "Evaluation":
        """Score the model on labelled rows that it has not learnt from.

        Parameters
        ----------
        data, **options
            As for `update`.
        against : Model or path, optional
            An earlier model. Its classes are then scored apart from the new ones, with a paired test.

        Returns
        -------
        Evaluation

        Raises
        ------
        BadInput
            If the rows cannot be read, or none has one of the model's classes.
        """
        from benchkit.models.evaluation import evaluate_state

        earlier = load_model(against) if isinstance(against, str | os.PathLike) else against
        return evaluate_state(self._state, data, options, earlier._state if earlier else None)

    def __repr__(self) -> str:
        about = self.summary
        chosen = [
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in about["chosen"].items()
        ]
        text = f"{about['method']}, fitted on {about['learnt_from']} (scenario {about['scenario']})."
        if updates := about.get("lineage", ())[1:]:
            added = join_words((f"'{label}'" for item in updates for label in item["added"]), most=8)
            rows = count_noun(sum(item["rows"] for item in updates), "more row")
            text += (
                f" In {count_noun(len(updates), 'update')} it learnt {rows}, and added {added or 'no class'}."
            )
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
    return Model(folder.read_state(place), place)
