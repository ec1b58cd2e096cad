"""All that a model consists of, and reading and predicting new rows with it."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import join_words, locate_error, say, suggest_name, warn
from benchkit.fitting.lifecycle import Fitted
from benchkit.protocols import BadInput, NewRows, Reader
from benchkit.registry.discovery import PluginFile
from benchkit.registry.info import ReaderInfo
from benchkit.registry.parameters import parse_literal
from benchkit.registry.specs import parse_spec

_BATCH = 4096  # rows, so that a kernel against all the training rows stays small
# With a file's ending, or one word with a dot or a slash in it; either may have options in brackets.
_PATH = re.compile(r"(.*\.[A-Za-z]\w{1,7}|\S*[./\\]\w\S*)(\[.*\])?")
Result = TypeVar("Result")


class ModelError(RuntimeError):
    """The method or its model failed. Its own error is the cause."""


class Pickled(NamedTuple):
    """A pickle, and the top-level modules that it names."""

    content: bytes
    modules: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class State:
    """A fitted method, its reader and its summary."""

    fitted: Fitted
    reader: Reader
    summary: dict[str, Any]
    memory: Pickled | None = None  # for an update. Each unpickles a copy, so none can harm this model
    plugins: Sequence[PluginFile] = ()

    def prepare_rows(self, new: NewRows) -> tuple[NDArray, NDArray | None]:
        """Return the features in the model's precision, and the tasks as its numbers."""
        about = self.summary
        with np.errstate(over="ignore"):
            X = np.ascontiguousarray(new.X, dtype=about["dtype"])
        is_wrong = ~np.isfinite(X) if about.get("missing", "refuse") == "refuse" else np.isinf(X)
        if is_wrong.any():
            raise BadInput(
                f"Row {is_wrong.any(axis=1).argmax() + 1} has a value that is missing or too large. Fix it."
            )
        return X, None if about["tasks"] is None else _number_tasks(new, about["tasks"])

    def predict(self, new: NewRows) -> NDArray:
        """Return each row's label, as its place among the model's."""
        return np.searchsorted(self.fitted.classes, np.concatenate(self._apply(self.fitted.predict, new)))

    def assess(self, new: NewRows) -> tuple[NDArray | None, NDArray]:
        """Return the rows' probabilities, if the model has scores, and their novelty."""
        probabilities, novelty = zip(*self._apply(self.fitted.assess, new), strict=True)
        return None if probabilities[0] is None else np.concatenate(probabilities), np.concatenate(novelty)

    def require_confidence(self, probabilities: bool) -> float:
        """Return the largest novelty of a row that is kept. Raise `BadInput` for a model that cannot tell."""
        calibration = self.fitted.calibration
        if calibration is None or (probabilities and calibration.sharpness is None):
            earlier = "it has format 1, which holds no calibration. Fit it again with this release."
            raise BadInput(f"The model has no confidence: {self.summary.get('no_confidence', earlier)}")
        return calibration.threshold

    def _apply(self, function: Callable[[NDArray, NDArray | None], Result], new: NewRows) -> list[Result]:
        X, task = self.prepare_rows(new)
        size = len(X) if self.summary["transductive"] else _BATCH
        batches = [slice(start, start + size) for start in range(0, len(X), size)]
        try:
            return [function(X[part], None if task is None else task[part]) for part in batches]
        except BadInput:
            raise
        except Exception as error:
            raise ModelError(
                f"{self.summary['method']} failed on these rows: {locate_error(error)}"
            ) from error


def _number_tasks(new: NewRows, tasks: Sequence[str]) -> NDArray:
    numbers = {name: number for number, name in enumerate(tasks)}
    if new.task is None:
        raise BadInput("The model needs each row's task, and its reader gave none.")
    for row, name in enumerate(new.task, 1):
        if name not in numbers:
            known = join_words(numbers, most=30)
            problem = f"has the task '{name}'.{suggest_name(name, numbers)}" if name else "has no task."
            raise BadInput(f"Row {row} of the data {problem} The model's tasks are {known}.")
    return np.array([numbers[name] for name in new.task])


def read_rows(reader: Reader, given: Any, options: Mapping[str, Any], width: int) -> NewRows:
    """Read new rows of `width` features. Text is a path with any options or, for a model of texts, a text."""
    takes_texts = list(ReaderInfo.of(reader).inputs.values()) == ["text"]
    if takes_texts and isinstance(given, str) and not (os.path.exists(given) or _PATH.fullmatch(given)):
        given = [given]
    return _read(reader.read, *_parse_path(given, options), width)


def read_labelled(state: State, given: Any, options: Mapping[str, Any]) -> NewRows:
    """Read new rows with their labels. A pair holds what `read_rows` takes, and a label for each row."""
    (given, options), width = _parse_path(given, options), state.summary["features"]
    classes = options.pop("classes", None)
    if isinstance(given, tuple) and len(given) == 2:
        new, labels = read_rows(state.reader, given[0], options, width), np.asarray(given[1], dtype=object)
        if labels.shape != (len(new.X),) or any(label is None or label != label for label in labels):
            raise BadInput(f"Give one label for each of the {len(new.X):,} rows, and none that is missing.")
        new = replace(new, labels=list(map(str, labels)))
    elif read := ReaderInfo.of(state.reader).read_labelled:
        new = _read(read, given, options, width)
    else:
        raise BadInput("The model's reader has no read_labelled. From Python, give the pair (rows, labels).")
    if classes is None:
        return new
    wanted = list(map(str, classes if isinstance(classes, list | tuple) else [classes]))
    if lacking := [name for name in wanted if name not in new.labels]:
        raise BadInput(f"No row has the label '{lacking[0]}'.{suggest_name(lacking[0], new.labels)}")
    return take_rows(new, np.isin(new.labels, wanted))


def take_rows(new: NewRows, kept: NDArray) -> NewRows:
    """Return the labelled rows that a mask keeps."""
    return NewRows(
        new.X[kept],
        None if new.task is None else np.asarray(new.task)[kept].tolist(),
        labels=np.asarray(new.labels)[kept].tolist(),
        columns={name: values[kept] for name, values in new.columns.items()},
    )


def locate_labels(texts: Sequence[str], labels: Sequence[object]) -> NDArray:
    """Return the place of each text among a model's labels, or -1. 3.0 is 3, unless the model has both."""
    exact = {str(label): place for place, label in enumerate(labels)}
    alike: dict[object, list[str]] = {}
    for name in exact:
        alike.setdefault(fold_label(name), []).append(name)
    places = {}
    for text in dict.fromkeys(texts):
        near = [text] if text in exact else alike.get(fold_label(text), [])
        if near and near != [text] and (len(near) > 1 or isinstance(fold_label(text), str)):
            raise BadInput(
                f"The label '{text}' is nearly the model's '{near[0]}'. "
                "Spell it as the model does or, if it is another class, give it another name."
            )
        places[text] = exact[near[0]] if near else -1
    return np.array([places[text] for text in texts])


def list_distinct(names: Sequence[str]) -> Sequence[str]:
    """Return the names of new classes. Reject two spellings of one."""
    first: dict[object, str] = {}
    for name in names:
        if (other := first.setdefault(fold_label(name), name)) != name:
            raise BadInput(f"The labels '{other}' and '{name}' are nearly one. Spell them alike, or apart.")
    return names


def fold_label(label: str) -> object:
    """Return what the spellings of one label have in common, such as 1 for 1.0 and True."""
    folded = re.sub(r"[\s_]+", " ", label).strip().casefold()
    if re.fullmatch(r"[+-]?\d{1,15}(\.\d+)?", folded):
        return float(folded)
    return {"true": 1.0, "false": 0.0}.get(folded, folded)


def _parse_path(given: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    if isinstance(given, str):
        given, typed = (given, {}) if os.path.exists(given) else parse_spec(given)
        options = {key.lower().replace("-", "_"): parse_literal(typed[key]) for key in typed} | dict(options)
    return Path(given).expanduser() if isinstance(given, str | os.PathLike) else given, dict(options)


def _read(read: Callable[..., NewRows], given: Any, options: Mapping[str, Any], width: int) -> NewRows:
    new, start = read(given, **options), f"{given}: " if isinstance(given, Path) else ""
    for note in new.notes:
        say(start + note)
    for warning in new.warnings:
        warn(start + warning)
    if np.ndim(new.X) != 2 or not len(new.X) or np.shape(new.X)[1] != width:
        raise BadInput(
            f"{start}The rows have the shape {np.shape(new.X)}, and the model takes {width} features."
        )
    return new
