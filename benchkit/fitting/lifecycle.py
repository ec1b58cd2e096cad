"""A method's life in one trial: scale, pretrain, and then fit and predict in each step.

Whoever runs a method does it through `fit_trial`.
"""

import copy
import numbers
import pickle
import random
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchkit._utils.files import Json, to_jsonable
from benchkit._utils.notices import describe_error
from benchkit.fitting.classifiers.parts import scores_pairs
from benchkit.fitting.confidence import Calibration, Moments, Scorer, compute_novelty
from benchkit.fitting.problems import Prediction, Problem
from benchkit.fitting.scaling import Scaler
from benchkit.fitting.sharing import SharedWork
from benchkit.fitting.workspace import ScaledRows, TrialRows, Workspace, copy_readonly
from benchkit.protocols import Selection
from benchkit.registry.info import MethodInfo, ModelInfo

_PROBED_ROWS = 50


class ProtocolError(Exception):
    """A method broke the protocol. The message says how to fix it."""


class UnpicklableError(ProtocolError):
    """A method returned something that cannot be pickled."""


@dataclass(frozen=True, eq=False)
class Learner:
    """A method that is ready to be fitted."""

    method: Any
    info: MethodInfo

    def copy_method(self) -> Any:
        """Return a copy, since what a method stores on itself would reach the next step unmeasured."""
        return copy.deepcopy(self.method)


@dataclass(frozen=True)
class Memory:
    """What a method keeps. It is pickled, so that it can be measured and each fit gets its own copy."""

    pickled: bytes = b""
    seconds: float = 0.0  # spent on making it
    warnings: tuple[str, ...] = ()
    # Unpickling a class of a script or notebook would rewrite it in place, so such a memory is copied.
    original: object = None

    def copy_value(self) -> object:
        if self.original is not None:
            return copy.deepcopy(self.original)
        return pickle.loads(self.pickled) if self.pickled else None


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that it takes to predict for new rows, and the prediction for the trial's test rows."""

    scaler: Scaler
    model: object
    classes: NDArray
    memory: Memory
    prediction: Prediction
    calibration: Calibration | None = None

    def predict(self, X: NDArray, task: NDArray | None = None) -> NDArray:
        """Return labels for rows in the data set's own units."""
        return self.classes[read_predictions(ModelInfo.of(self.model), self.scale(X, task), self.classes)]

    def assess(self, X: NDArray, task: NDArray | None = None) -> tuple[NDArray | None, NDArray]:
        """Return the rows' probabilities, if the model has scores, and their novelty."""
        assert self.calibration is not None
        inputs = self.scale(X, task)
        probabilities = self.calibration.compute_probabilities(read_logits(self.model, inputs, self.classes))
        distances = self.calibration.moments.measure_distances(inputs[0])
        return probabilities, compute_novelty(distances, probabilities)

    def probe(self, X: NDArray, task: NDArray | None = None) -> None:
        """Raise what the model does on a few of these rows. A copy is tried, as predicting may change it."""
        probed = _space_evenly(len(X))
        replace(self, model=copy.deepcopy(self.model)).predict(
            X[probed], None if task is None else task[probed]
        )

    def scale(self, X: NDArray, task: NDArray | None) -> tuple[NDArray, ...]:
        """Return the arguments of the model's `predict`."""
        return tuple(copy_readonly(array) for array in (self.scaler.transform(X), task) if array is not None)


def prepare_learner(method: object) -> Learner:
    """Read what the method declares, and let it import and compile off the clock."""
    info = MethodInfo.of(method)
    if info.warm_up:
        info.warm_up()
    return Learner(method, info)


def validate_rows(info: MethodInfo, problem: Problem, space: Workspace) -> None:
    """Show a method the trial's distinct training rows. It raises `ValueError` if it cannot use them."""
    if info.validate_rows:
        distinct = np.sort(np.unique(problem.train.rows, return_index=True)[1])
        info.validate_rows(space.scale_trial(problem, info).gather_train(distinct))


def fit_trial(
    learner: Learner,
    problem: Problem,
    space: Workspace,
    wants_scores: bool = False,
    earlier: Fitted | None = None,
) -> Fitted:
    """Fit and test each step of a trial in turn. The model that is returned is the last step's.

    With `earlier`, the steps go on from its scaling, its memory and its calibration.
    """
    scaled, steps = space.scale_trial(problem, learner.info), problem.steps
    memory = pretrained = earlier.memory if earlier else _pretrain(learner, scaled, space)
    calibration = earlier.calibration if earlier else None
    if earlier:
        fixed = ScaledRows(space.features.X, earlier.scaler)
        scaled = replace(scaled, source=fixed, target=fixed)
    seconds, scores, step_bytes = pretrained.seconds, [], []
    # Carried steps test a row again and again, so each has a row of predictions. Other steps share one.
    shape = (len(steps) if steps.carries_memory else 1, len(problem.test_rows))
    predicted = np.zeros(shape, np.min_scalar_type(len(problem.classes)))
    with _record_warnings(space.work) as caught:
        for number, (step, positions) in enumerate(zip(steps, steps.positions, strict=True)):
            rows = scaled.impute_from(step.train)
            if steps.carries_memory:
                space.announce("fit")
                model, memory, spent = _fit_and_carry(learner, rows, space.work, number, memory, pretrained)
                step_bytes.append(len(memory.pickled))
            else:
                if number == 0:
                    space.announce("fit")
                train, seed = rows.gather_train(step.train, number), (problem.seed + number) % 2**31
                fit = learner.copy_method().fit
                model, spent = _call_timed(space.work, fit, train, memory.copy_value(), seed=seed)
            seconds += spent
            info, classes = ModelInfo.of(model), problem.classes[positions]
            if len((inputs := rows.gather_test(step.test))[0]):
                found = positions[read_predictions(info, inputs, classes)]
                predicted[number if steps.carries_memory else 0, step.test] = found
            if wants_scores and (not steps.carries_memory or number == len(steps) - 1):
                scores.append((step.test, read_scores(info, rows.gather_test(step.test), classes)))
            if calibration or (problem.folds and number == 0):
                calibration = _calibrate(learner, rows, space, step.train, model, classes, calibration)
    chosen, at_edge = read_choices(ModelInfo.of(model))  # a model may choose only when it predicts
    prediction = Prediction(
        predicted=predicted[-1],
        scores=_join_scores(scores, len(problem.test_rows)),
        history=predicted if steps.carries_memory else None,
        stage_bytes=step_bytes,
        fit_seconds=seconds,
        memory_bytes=len(memory.pickled),
        chosen=chosen,
        at_edge=at_edge,
        warnings=(*pretrained.warnings, *caught),
        read_unlabelled=rows.gave_unlabelled,
    )
    fitted = Fitted(rows.target.scaler, model, classes, memory, prediction, calibration)
    if calibration and len(problem.test_rows):
        probabilities, novelty = fitted.assess(space.features.X[problem.test_rows], problem.test_task)
        if problem.unknown is not None:
            novelty = np.r_[novelty, fitted.assess(space.features.X[problem.unknown])[1]]
        fitted = replace(fitted, prediction=replace(prediction, probabilities=probabilities, novelty=novelty))
    return fitted


def carry_memory(learner: Learner, problem: Problem, space: Workspace, model: object) -> Memory:
    """Return the memory that a trial of one plain step would leave, were it a first stage."""
    train = space.scale_trial(problem, learner.info).gather_train(slice(None))
    return keep_memory(learner.copy_method().carry(copy.deepcopy(model), train, None), "carry")


def _calibrate(
    learner: Learner,
    rows: TrialRows,
    space: Workspace,
    places: NDArray | slice,
    model: object,
    classes: NDArray,
    earlier: Calibration | None,
) -> Calibration | None:
    """Calibrate a step's model: the first on its folds, and a later one from the step before."""
    problem, score = rows.problem, _make_scorer(model, classes, rows.target.scaler)
    X, y = _gather_labelled(rows.problem, rows.target, places)
    if earlier:
        try:
            return earlier.extend(X, y, score)
        except Exception:  # a model may refuse simulated rows. It then has no probabilities
            return replace(earlier, spread=None).extend(X, y, score)
    final = Fitted(rows.target.scaler, copy.deepcopy(model), classes, Memory(), Prediction())
    distances, logits, memories = [], [], dict[Any, Any]()
    try:
        for fold, _ in problem.folds:
            inner = replace(space, scaled={}, memories=memories)
            none = fold.test_rows[:0]
            untested = replace(fold, test_rows=none, steps=replace(fold.steps, test_step=none))
            fitted = fit_trial(learner, untested, inner)
            inputs = fitted.scale(space.features.X[fold.test_rows], fold.test_task)
            moments = Moments.of(*_gather_labelled(fold, inner.scale_trial(fold, learner.info).target))
            distances.append(moments.measure_distances(inputs[0]))
            logits.append(held_out := read_logits(fitted.model, inputs, classes))
            if held_out is not None:
                held_out *= _compare_scales(final, fitted, fold.train, space.features.X)
    except Exception as error:
        warnings.warn(f"No confidence, since a fold failed: {describe_error(error)}", stacklevel=1)
        return None
    true = np.searchsorted(classes, np.concatenate([labels for _, labels in problem.folds]))
    scored = [part for part in logits if part is not None]
    joined = np.concatenate(scored) if len(scored) == len(logits) else None
    calibration = Calibration.fit(Moments.of(X, y), np.concatenate(distances), joined, true)
    if problem.steps.carries_memory or learner.info.carry:
        with suppress(Exception):  # as above
            return calibration.anchor(score)
    return calibration


def _compare_scales(final: Fitted, fold: Fitted, train: Selection, X: NDArray) -> float:
    """Return how much larger the final model's scores are than a fold's, which may have another penalty."""
    places = _space_evenly(len(train.rows))
    rows, task = X[train.rows[places]], None if train.task is None else train.task[places]
    logits = (read_logits(fitted.model, fitted.scale(rows, task), final.classes) for fitted in (final, fold))
    ours, theirs = (np.median(np.std(np.asarray(values), axis=1)) for values in logits)
    return float(ours / theirs) if ours and theirs else 1.0


def _space_evenly(rows: int) -> NDArray:
    """Return a few places among so many rows, from all over them, since each task may have its own model."""
    return np.unique(np.linspace(0, rows - 1, _PROBED_ROWS).astype(int))


def _gather_labelled(
    problem: Problem, scaled: ScaledRows, places: NDArray | slice = slice(None)
) -> tuple[NDArray, NDArray]:
    """Return some training rows and their labels. Of two domains, only the target's are like new rows."""
    train = problem.train
    kept = slice(None) if train.is_target is None else train.is_target[places]
    return scaled.take(train.rows[places][kept]), train.y[places][kept]


def _make_scorer(model: object, classes: NDArray, scaler: Scaler) -> Scorer:
    def score(X: NDArray, labels: NDArray) -> NDArray:
        inputs = (copy_readonly(Scaler(unit_rows=scaler.unit_rows).transform(X)),)
        logits = read_logits(copy.deepcopy(model), inputs, classes)  # a copy, as predicting may change it
        assert logits is not None
        return logits[:, np.searchsorted(classes, labels)]

    return score


def _pretrain(learner: Learner, rows: TrialRows, space: Workspace) -> Memory:
    """Pretrain once for all the trials that share their source. A failure is shared too."""
    problem = rows.problem
    if problem.source is None or learner.info.pretrain is None:
        return Memory()
    if (key := (learner, problem.source, problem.pretrain_seed)) not in space.memories:
        space.announce("pretrain")
        space.memories.clear()  # a method's fits come together, so the last method's memory is done with
        try:
            with _record_warnings(space.work) as caught:
                source, pretrain = rows.gather_source(problem.source), learner.copy_method().pretrain
                value, seconds = _call_timed(space.work, pretrain, source, seed=problem.pretrain_seed)
            space.memories[key] = keep_memory(value, "pretrain", seconds, tuple(caught))
        except (Exception, SystemExit) as error:
            space.memories[key] = error
    if isinstance(memory := space.memories[key], BaseException):
        raise memory
    return memory


def _fit_and_carry(
    learner: Learner, rows: TrialRows, work: SharedWork, number: int, memory: Memory, pretrained: Memory
) -> tuple[object, Memory, float]:
    """Return a step's model, the memory for the next step, and the seconds.

    The memory is fixed before any test row is seen. A method without `carry` is refitted on all rows so far,
    which count as its memory.
    """
    method, seed, train_step = learner.copy_method(), rows.problem.seed, rows.problem.steps.train_step
    assert train_step is not None
    if learner.info.carry is None:
        train = rows.gather_train(train_step <= number, number)
        held = keep_memory((pretrained.pickled, train.X, train.y), "fit")  # before a classifier changes them
        model, seconds = _call_timed(work, method.fit, train, pretrained.copy_value(), seed=seed)
        return model, held, seconds
    train, value = rows.gather_train(train_step == number, number), memory.copy_value()
    model, fit_seconds = _call_timed(work, method.fit, train, value, seed=seed)
    kept, carry_seconds = _call_timed(work, lambda _: method.carry(model, train, value), seed=seed)
    return model, keep_memory(kept, "carry"), fit_seconds + carry_seconds


def _join_scores(parts: list[tuple[NDArray | slice, NDArray | None]], size: int) -> NDArray | None:
    """Put the steps' scores in the order of the test rows. There are none unless every step has some."""
    joined = None
    for places, scores in parts:
        if scores is None:
            return None
        if joined is None:
            joined = np.empty((size, *scores.shape[1:]))
        joined[places] = scores
    return joined


def keep_memory(value: object, origin: str, seconds: float = 0.0, warnings: tuple[str, ...] = ()) -> Memory:
    """Pickle what the method's function `origin` returned."""
    try:
        pickled = b"" if value is None else cloudpickle.dumps(value)
    except Exception as error:
        raise UnpicklableError(
            f"What {origin} returned cannot be pickled ({describe_error(error)}), so it cannot be measured. "
            "Keep arrays and models in it, not open files, locks or generators."
        ) from error
    original = copy.deepcopy(value) if b"_make_skeleton_class" in pickled else None
    return Memory(pickled, seconds, warnings, original)


@contextmanager
def restore_random_state() -> Iterator[None]:
    """Restore the global generators, which every fit seeds, after fits in the user's own process."""
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


@contextmanager
def _record_warnings(work: SharedWork) -> Iterator[list[str]]:
    """Activate shared work, and yield a list that afterwards holds the first few distinct warnings."""
    messages: list[str] = []
    with work.activate(), warnings.catch_warnings(record=True) as caught:
        yield messages
    lines = (f"{item.category.__name__}: {' '.join(str(item.message).split())[:300]}" for item in caught)
    messages += list(dict.fromkeys(lines))[:5]


def _call_timed(
    work: SharedWork, function: Callable[..., object], *inputs: object, seed: int
) -> tuple[object, float]:
    # The global generators are seeded so that a method which ignores its seed is still reproducible.
    random.seed(seed)
    np.random.seed(seed)
    start = work.clock()
    return function(*inputs, seed), work.clock() - start


# Reading what a model returns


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
        unknown = next(label for label in labels.tolist() if label not in classes.tolist())
        raise ProtocolError(
            f"{what} gave {'NaN' if unknown != unknown else repr(unknown)}, which is not one of the "
            f"labels {classes[:12].tolist()}. Return labels as they are in train.y, not scores or positions."
        ) from error


def read_predictions(model: ModelInfo, inputs: tuple[NDArray, ...], classes: NDArray) -> NDArray:
    """Return the predicted labels as positions in `classes`."""
    if model.predict is None:
        raise ProtocolError("What fit returned has no predict. Return the fitted model.")
    labels, rows = _to_array(model.predict(*inputs), "predict"), len(inputs[0])
    if labels.shape != (rows,):
        raise ProtocolError(
            f"predict returned shape {labels.shape} for {rows} rows. Return one label per row."
        )
    return _find_positions(labels, classes, "predict")


def read_scores(model: ModelInfo, inputs: tuple[NDArray, ...], classes: NDArray) -> NDArray | None:
    """Return a score per row for two classes, and else a column per class. None if the model has none."""
    full, are_probabilities = _read_columns(model, inputs, classes)
    if full is None or len(classes) != 2:
        return full
    return full[:, 1] - (0 if are_probabilities else full[:, 0])


def read_logits(model: object, inputs: tuple[NDArray, ...], classes: NDArray) -> NDArray | None:
    """Return finite scores for a softmax, of which the predicted label's is the largest."""
    info = ModelInfo.of(model)
    logits, are_probabilities = _read_columns(info, inputs, classes)
    if logits is None:
        return None
    if are_probabilities:
        logits = np.sqrt(np.maximum(logits, 0))  # a logarithm would take a tree's or a vote's 0 for certainty
    if not (is_finite := np.isfinite(logits)).all():
        finite = np.where(is_finite, logits, 0)
        logits = logits.clip(finite.min(axis=1, keepdims=True) - 1, finite.max(axis=1, keepdims=True) + 1)
    # A model may break ties or vote by a rule of its own.
    predicted = read_predictions(info, inputs, classes)
    logits[np.arange(len(logits)), predicted] = logits.max(axis=1) + 1e-9 * np.ptp(logits, axis=1)
    return logits


def _read_columns(
    model: ModelInfo, inputs: tuple[NDArray, ...], classes: NDArray
) -> tuple[NDArray | None, bool]:
    """Return a column of scores per class, if the model has any, and whether they are probabilities."""
    if len(classes) > 2 and scores_pairs(getattr(model.decision_function, "__self__", None)):
        model = replace(model, decision_function=None)
    if (function := model.decision_function or model.predict_proba) is None:
        return None, False
    name = "decision_function" if model.decision_function else "predict_proba"
    values, rows = _to_array(function(*inputs), name).astype(np.float64), len(inputs[0])
    known = classes if model.classes_ is None else np.asarray(model.classes_)
    columns = _find_positions(known, classes, "classes_")
    if values.shape == (rows,) and len(columns) == 2:
        values = np.column_stack([-values if model.decision_function else 1 - values, values])
    if values.shape != (rows, len(columns)):
        raise ProtocolError(
            f"{name} returned shape {values.shape} for {rows} rows and {len(columns)} classes. "
            "Return a column per class, or one score per row for two classes."
        )
    if np.isnan(values).any():
        raise ProtocolError(f"{name} returned NaN. Look for a division by zero or an overflow.")
    full = np.full((rows, len(classes)), -np.inf)  # a class that the model lacks is never ranked high
    full[:, columns] = values
    return full, model.decision_function is None


def read_choices(model: ModelInfo) -> tuple[dict[str, Json], list[str]]:
    """Return the hyperparameters that a model chose, and the names of those at an end of their grid."""
    chosen, grids = model.chosen_ or {}, model.grids_ or {}
    if not isinstance(chosen, Mapping) or not isinstance(grids, Mapping):
        raise ProtocolError("chosen_ and grids_ must be dicts by parameter name, such as {'C': 10.0}.")
    at_edge = []
    for name, value in chosen.items():
        grid = [item for item in grids.get(name, ()) if item is not None]  # None is a method's own rule
        is_numeric = len(grid) > 2 and all(isinstance(item, numbers.Real) for item in [value, *grid])
        if is_numeric and not min(grid) < value < max(grid):
            at_edge.append(str(name))
    return {str(name): to_jsonable(value) for name, value in chosen.items()}, at_edge
