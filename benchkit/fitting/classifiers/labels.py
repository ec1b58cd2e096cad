"""Labels that any classifier can take: 0, 1, 2 and so on, in the order of the user's own."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchkit.fitting.classifiers import parts
from benchkit.fitting.classifiers.parts import Estimator

# The libraries whose classifiers name labels in no other parameters than those below.
_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm")
_BY_LABEL = ("class_weight", "sampling_strategy")
_ONE_LABEL = ("constant", "pos_label", "outlier_label")
_KEYWORDS = ("most_frequent",)  # not a label, though it stands in the place of one


@dataclass(frozen=True, eq=False)
class Coding:
    """The labels, sorted, and whether a classifier sees their positions in their stead."""

    classes: NDArray
    recodes: bool = True

    def encode(self, labels: NDArray) -> NDArray:
        return np.searchsorted(self.classes, labels) if self.recodes else labels.copy()

    def decode(self, predicted: ArrayLike) -> NDArray:
        codes = np.asarray(predicted)
        if not self.recodes:
            return codes
        if unknown := codes[~np.isin(codes, range(len(self.classes)))].tolist():
            raise ValueError(f"The classifier predicted {unknown[0]!r}. Return labels as they are in y.")
        return self.classes[codes.astype(np.intp)]

    def decode_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        labels = dict(enumerate(self.classes.tolist()))
        return {
            name: _translate(name, value, labels) if self.recodes else value
            for name, value in settings.items()
        }


def list_codings(estimator: Estimator, classes: NDArray) -> list[Coding]:
    """Return the codings to try. A classifier that may depend on the labels themselves gets those first."""
    plain, codes = Coding(classes, recodes=False), Coding(classes)
    classifiers = parts.list_classifiers(estimator)
    if classes.tolist() == list(range(len(classes))) or any(map(parts.is_frozen, classifiers)):
        return [plain]
    is_foreign = any(type(part).__module__.partition(".")[0] not in _LIBRARIES for part in classifiers)
    names_labels = any(
        _names_labels(name, value)
        for part in parts.list_parts(estimator)
        for name, value in parts.get_settings(part).items()
    )
    return [plain, codes] if is_foreign or names_labels else [codes]


def recode_settings(model: Estimator, coding: Coding) -> None:
    """Make every parameter that names a label name its code."""
    if not coding.recodes:
        return
    codes = {label: code for code, label in enumerate(coding.classes.tolist())}
    everything = parts.list_parts(model)
    # Within one-against-the-rest and its like, the labels are the wrapper's own.
    wrappers = [part for part in everything if type(part).__module__ == "sklearn.multiclass"]
    hidden = {id(part) for wrapper in wrappers for part in parts.list_parts(wrapper)}
    # All are read first, since a wrapper may show its member's settings as its own.
    for part, settings in [(part, parts.get_settings(part)) for part in everything]:
        for name, value in settings.items():
            if id(part) not in hidden and _names_labels(name, value):
                part.set_params(**{name: _translate(name, value, codes)})


def _names_labels(name: str, value: Any) -> bool:
    name = name.rpartition("__")[2]
    if name in parts.GRIDS:
        grids = [value] if isinstance(value, Mapping) else value
        options = [(key, option) for grid in grids for key in grid for option in _list_options(grid[key])]
        return any(_names_labels(*option) for option in options)
    if name in _BY_LABEL:
        return isinstance(value, Mapping | list) or callable(value)
    if name in _ONE_LABEL:
        return value is not None and not (isinstance(value, str) and value in _KEYWORDS)
    return name == "scoring" and value is not None  # as "f1", which is about the label 1


def _list_options(options: object) -> list[Any]:
    return list(options) if isinstance(options, list | tuple | np.ndarray) else []  # else a distribution


def _translate(name: str, value: Any, table: Mapping[Any, Any]) -> Any:
    def look_up(label: Any) -> Any:
        if label not in table:  # left as it is, it could pass for another label's code
            raise ValueError(f"{name} names {label!r}. Name one of the labels here: {list(table)[:12]}.")
        return table[label]

    if not _names_labels(name, value):
        return value
    name = name.rpartition("__")[2]
    if name in _ONE_LABEL:
        return look_up(value)
    if isinstance(value, list | tuple):
        by_label = name in _BY_LABEL
        return [look_up(item) if by_label else _translate(name, item, table) for item in value]
    if name in parts.GRIDS:
        return {
            key: [_translate(key, option, table) for option in _list_options(options)] or options
            for key, options in value.items()
        }
    if name in _BY_LABEL and isinstance(value, Mapping):
        # Labels that this trial lacks do no harm if it lacks none of its own.
        return {look_up(label): value[label] for label in (table if set(table) <= set(value) else value)}
    if isinstance(value, Mapping):
        return {key: _translate(name, scorer, table) for key, scorer in value.items()}
    if keywords := getattr(value, "_kwargs", None):  # of make_scorer
        value = copy.copy(value)
        value._kwargs = {key: _translate(key, item, table) for key, item in keywords.items()}
    return value
