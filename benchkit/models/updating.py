"""Teaching a model more rows: one more stage of its trial, from its memory alone."""

import hashlib
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import join_words, locate_error, say, warn
from benchkit.fitting.lifecycle import Fitted, Memory, fit_trial, prepare_learner, restore_random_state
from benchkit.fitting.problems import Features, Problem, Steps
from benchkit.fitting.workspace import Workspace
from benchkit.models.migrations import RenamingUnpickler
from benchkit.models.packaging import dump_pickle
from benchkit.models.state import (
    ModelError,
    Pickled,
    State,
    list_distinct,
    locate_labels,
    read_labelled,
    take_rows,
)
from benchkit.planning.validation import require_width, validate_names
from benchkit.protocols import BadInput, ClassNames, NewRows, Selection
from benchkit.registry.discovery import DISTRIBUTION, Registry
from benchkit.registry.info import MethodInfo, ReaderInfo

Names = str | Sequence[str] | ClassNames  # of new classes


def pack_memory(method: object, memory: Memory, features: Features, problem: Problem) -> Pickled:
    """Pickle what the next stage needs. The keys are stored data: read a new one with a default."""
    layout = {"views": dict(features.views), "feature_names": tuple(features.names)}
    names = problem.class_names and vars(problem.class_names.take(problem.classes))
    posed = {"seed": problem.seed, "class_names": names}
    return dump_pickle({"method": method, "memory": memory.copy_value(), **posed, **layout})


def describe_names(names: ClassNames | None, classes: NDArray) -> list[str] | None:
    """Return the wording of each class, for the summary. It is None if the method used no names."""
    return None if names is None else list(names.take(classes).texts)


def hash_rows(X: NDArray) -> str:
    """Return a name for a set of rows, which does not depend on their order."""
    digests = sorted(hashlib.sha256(row.tobytes()).digest() for row in X)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def record_stage(dataset: str, X: NDArray, added: Sequence[object]) -> dict[str, Any]:
    """Return the item of a model's lineage for a fit or an update on these rows."""
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": metadata.version(DISTRIBUTION),
        "dataset": dataset,
        "rows": len(X),
        "rows_sha256": hash_rows(X),
        "added": list(added),
    }


def describe_calibration(fitted: Fitted, otherwise: str) -> dict[str, Any]:
    """Return the summary's keys on confidence. `otherwise` says why a model has no calibration."""
    if (calibration := fitted.calibration) is None:
        return {"held_out": 0, "no_confidence": otherwise}
    unscored = "its method gives no scores to calibrate. Choose one with decision_function or predict_proba."
    return {"held_out": calibration.rows, "no_confidence": "" if calibration.sharpness else unscored}


@contextmanager
def explain_failure(label: str, refusal: str) -> Iterator[None]:
    """Run a method in this process, and turn what it raises into one message."""
    try:
        with restore_random_state():
            yield
    except BadInput as error:
        raise BadInput(f"{label} {refusal}: {error}") from error
    except (Exception, SystemExit) as error:
        raise ModelError(f"{label} failed: {locate_error(error)}") from error


def update_state(state: State, data: Any, options: dict[str, Any], by_name: Names = ()) -> State:
    """Return the model that has learnt these labelled rows too, and these classes by their names."""
    about = state.summary
    if state.memory is None:
        reason = about.get(
            "no_update", "it has format 1, which holds no memory. Fit it again with this release."
        )
        raise BadInput(f"The model cannot be updated: {reason} {_name_updatable()}")
    kept = RenamingUnpickler(io.BytesIO(state.memory.content)).load()
    named, method = _list_named(by_name, about["labels"]), MethodInfo.of(kept["method"])
    if data is None and not named:
        raise BadInput("There is nothing to learn. Give labelled rows, or a new class with --add-name.")
    no_rows = NewRows(np.empty((0, about["features"])))
    new = no_rows if data is None else read_labelled(state, data, options)
    if "train" in (parts := set(new.columns.get("part", ()))) and len(parts) > 1:
        say("Only the part train is learnt from, so that `benchkit evaluate` can score the rest.")
        new = take_rows(new, new.columns["part"] == "train")
    X = state.prepare_rows(new)[0]
    y, written = _encode_labels([*new.labels, *named], about["classes"], about["labels"])
    added = list(written.values())[len(about["classes"]) :]
    is_path = isinstance(data, str | os.PathLike)
    name = os.path.basename(str(data).partition("[")[0].rstrip(os.sep)) if is_path else "data"
    stage = record_stage("names" if data is None else name, X, added)
    if len(X) and any(stage["rows_sha256"] == item["rows_sha256"] for item in about["lineage"]):
        raise BadInput(
            "The model has learnt from these very rows, and would count them twice. Give new ones."
        )
    if not np.isin(y, y[: len(X)]).all():
        if method.needs_rows or not method.needs_names:
            raise BadInput(
                f"{about['method']} cannot learn a class from its name alone. Give labelled rows, or fit a "
                "method that runs at --shots 0."
            )
        # The calibration knows only the classes that have rows.
        state = replace(state, fitted=replace(state.fitted, calibration=None))
        about = about | {"no_confidence": "it learnt a class by its name alone. Fit it on rows of each."}
    known = kept.get("class_names")
    names = _extend_names(ClassNames(**known), written, by_name, state) if known else None
    try:
        with explain_failure(about["method"], "cannot learn these rows"):
            fitted, memory = _fit_stage(state, kept, X, y[: len(X)], np.array(sorted(written)), names)
    except BadInput as error:
        raise BadInput(f"{error} {_name_updatable()}" if added else str(error)) from error
    for warning in fitted.prediction.warnings:
        warn(f"{about['method']}: {warning}")
    labels = [written[code] for code in fitted.classes.tolist()]
    summary = about | describe_calibration(fitted, about["no_confidence"])
    summary |= {
        "created": stage["created"],
        "version": stage["version"],
        "chosen": dict(fitted.prediction.chosen),
        "classes": fitted.classes.tolist(),
        "labels": labels if len(set(map(type, labels))) == 1 else list(map(str, labels)),
        "class_names": describe_names(names, fitted.classes),
        "lineage": [*about["lineage"], stage],
    }
    return replace(state, fitted=fitted, summary=summary, memory=memory)


def _list_named(by_name: Names, labels: Sequence[object]) -> list[str]:
    """Return the labels of the classes to add by their names. Reject those that cannot be."""
    given = by_name.classes if isinstance(by_name, ClassNames) else np.atleast_1d(by_name)
    named = [str(label).strip() for label in given]
    if "" in named:
        raise BadInput("A class's name is empty. Give its label, as in --add-name otter.")
    for label, place in zip(named, locate_labels(named, labels), strict=True):
        if place >= 0:
            raise BadInput(f"The model already has the class '{label}'. Name only new ones.")
    return named


def _extend_names(known: ClassNames, written: dict[Any, object], by_name: Names, state: State) -> ClassNames:
    """Return the names of all classes. New ones that were not given come from the model's reader."""
    if not (added := list(written)[len(known.classes) :]):
        return known
    labels, embed = np.array([str(written[code]) for code in added]), ReaderInfo.of(state.reader).class_names
    try:
        new = validate_names(by_name if isinstance(by_name, ClassNames) else embed and embed(labels), labels)
        require_width(new, state.summary["features"])
        texts = (*known.texts, *new.texts) if len(known.texts) and len(new.texts) else ()
        joined = ClassNames(np.r_[known.classes, added], np.vstack([known.vectors, new.vectors]), texts)
        return validate_names(joined, np.array(sorted(written)))
    except BadInput as error:
        raise BadInput(f"{state.summary['method']} needs the name of each new class: {error}") from error


def _fit_stage(
    state: State, kept: dict[str, Any], X: NDArray, y: NDArray, classes: NDArray, names: ClassNames | None
) -> tuple[Fitted, Pickled]:
    features = Features("", X, kept["views"], "none", kept["feature_names"])
    rows, none = np.arange(len(X)), np.arange(0)
    steps = Steps(classes, [np.arange(len(classes))], np.zeros(len(X), int), none, carries_memory=True)
    problem = Problem(
        None, Selection(rows, y), none, None, steps, kept["seed"], kept["seed"], class_names=names
    )
    earlier = replace(state.fitted, memory=Memory(original=kept["memory"]))
    fitted = fit_trial(prepare_learner(kept["method"]), problem, Workspace(features), earlier=earlier)
    fitted.probe(X if len(X) or names is None else names.vectors)
    return replace(fitted, memory=Memory()), pack_memory(kept["method"], fitted.memory, features, problem)


def _encode_labels(
    texts: Sequence[str], classes: Sequence[Any], labels: Sequence[object]
) -> tuple[NDArray, dict[Any, object]]:
    """Return the rows' labels as the method knows them, and what the user wrote for each of all its classes.

    A method whose classes are numbers gets the next free one for a word.
    """
    written, places = dict(zip(classes, labels, strict=True)), locate_labels(texts, labels).tolist()
    codes = {text: classes[place] for text, place in zip(texts, places, strict=True) if place >= 0}
    for text in list_distinct(sorted(set(texts) - codes.keys())):
        whole = int(text.partition(".")[0]) if re.fullmatch(r"(0|-?[1-9]\d{0,17})(\.0)?", text) else None
        if isinstance(classes[0], str):
            codes[text] = text
        else:
            codes[text] = max(written) + 1 if whole is None or whole in written else whole
        written[codes[text]] = whole if whole is not None and type(labels[0]) is int else text
    return np.array([codes[text] for text in texts]), written


def _name_updatable() -> str:
    names = [plugin.name for plugin in Registry(()).methods.entries() if plugin.info.carry]
    return f"Methods that can learn more classes: {join_words(sorted(names))}."
