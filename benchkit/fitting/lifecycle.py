"""A method's life: scale, pretrain, fit, predict. Whoever runs a method does it through `fit_trial`."""

import copy
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit.fitting.answers import read_choices, read_predictions, read_scores
from benchkit.fitting.memory import Memory, keep_memory
from benchkit.fitting.problems import Prediction, Problem
from benchkit.fitting.scaling import Scaler
from benchkit.fitting.sharing import SharedWork
from benchkit.fitting.steps import Step, list_steps
from benchkit.fitting.workspace import Supply, Workspace, copy_readonly
from benchkit.registry.info import MethodInfo, ModelInfo


@dataclass(frozen=True, eq=False)
class Learner:
    """A method that is ready to be fitted."""

    method: Any
    info: MethodInfo


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that it takes to answer for new rows, and the answer for the trial's own."""

    scaler: Scaler
    model: object
    classes: NDArray
    memory: Memory
    answer: Prediction

    def predict(self, X: NDArray, task: NDArray | None = None) -> NDArray:
        """Labels, for rows in the data set's own units."""
        inputs = tuple(
            copy_readonly(array) for array in (self.scaler.transform(X), task) if array is not None
        )
        return self.classes[read_predictions(ModelInfo.of(self.model), inputs, self.classes)]


def prepare_learner(method: object) -> Learner:
    info = MethodInfo.of(method)
    if info.warm_up:
        info.warm_up()
    return Learner(method, info)


def fit_trial(learner: Learner, problem: Problem, space: Workspace, wants_scores: bool = False) -> Fitted:
    """The model that it returns is the last step's."""
    supply, steps = space.supply(problem, learner.info.unscaled), list_steps(problem)
    memory = first = _recall(learner, problem, space, supply)
    in_stages, seconds = problem.stages is not None, first.seconds
    positions = np.min_scalar_type(len(problem.classes))
    predicted = np.zeros((len(steps) if in_stages else 1, len(problem.test_rows)), positions)
    scores, stage_bytes = [], []
    with _watch(space.work) as said:
        for number, step in enumerate(steps):
            if in_stages or number == 0:
                space.announce("fit")
            if in_stages:
                model, memory, spent = _fit_stage(
                    learner, supply, space.work, steps[: number + 1], memory, first
                )
                stage_bytes.append(len(memory.pickled))
            else:
                train, seed = supply.gather_train(step.train), (problem.seed + number) % 2**31
                model, spent = _time(space.work, _copy(learner).fit, train, memory.copy_value(), seed=seed)
            seconds += spent
            info, classes = ModelInfo.of(model), problem.classes[step.classes]
            if len((inputs := supply.gather_test(step.test))[0]):
                answers = step.classes[read_predictions(info, inputs, classes)]
                predicted[number if in_stages else 0, step.test] = answers
            if wants_scores and (not in_stages or step is steps[-1]):
                scores.append(read_scores(info, supply.gather_test(step.test), classes))
    chosen, at_edge = read_choices(ModelInfo.of(model))  # a model may choose only when it predicts
    given = [part for part in scores if part is not None]
    answer = Prediction(
        predicted=predicted[-1],
        scores=np.concatenate(given) if given and len(given) == len(scores) else None,
        history=predicted if in_stages else None,
        stage_bytes=stage_bytes,
        fit_seconds=seconds,
        memory_bytes=len(memory.pickled),
        chosen=chosen,
        at_edge=at_edge,
        warnings=(*first.warnings, *said),
        read_unlabelled=supply.gave_unlabelled,
    )
    return Fitted(supply.target.scaler, model, classes, memory, answer)


def _fit_stage(
    learner: Learner, supply: Supply, work: SharedWork, steps: Sequence[Step], memory: Memory, first: Memory
) -> tuple[object, Memory, float]:
    """The model, what is kept, and the seconds. What is kept is fixed before any test row is seen."""
    seed = supply.problem.seed
    if learner.info.carry is None:
        train = supply.gather_train(np.any([np.asarray(step.train) for step in steps], axis=0))
        model, seconds = _time(work, _copy(learner).fit, train, first.copy_value(), seed=seed)
        return model, keep_memory((first.pickled, train.X, train.y), "fit"), seconds
    method, train, value = (
        _copy(learner),
        supply.gather_train(steps[-1].train, in_stages=True),
        memory.copy_value(),
    )
    model, seconds = _time(work, method.fit, train, value, seed=seed)
    kept, more = _time(work, lambda _: method.carry(model, train, value), seed=seed)
    return model, keep_memory(kept, "carry"), seconds + more


def _copy(learner: Learner) -> Any:
    """What a method hides on itself would otherwise reach the next step unmeasured."""
    return copy.deepcopy(learner.method)


@contextmanager
def restore_random_state() -> Iterator[None]:
    """Around fits in the user's own process, since each of them seeds the global generators."""
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _recall(learner: Learner, problem: Problem, space: Workspace, supply: Supply) -> Memory:
    """Pretrain, once for all the trials that share their source. A failure is theirs too."""
    if problem.source is None or learner.info.pretrain is None:
        return Memory()
    if (key := (learner, problem.source, problem.pretrain_seed)) not in space.memories:
        space.announce("pretrain")
        space.memories.clear()  # a method's fits come together, so the last one's memory is done with
        try:
            with _watch(space.work) as said:
                source = supply.gather_source(problem.source)
                value, seconds = _time(
                    space.work, _copy(learner).pretrain, source, seed=problem.pretrain_seed
                )
            space.memories[key] = keep_memory(value, "pretrain", seconds, tuple(said))
        except (Exception, SystemExit) as error:
            space.memories[key] = error
    if isinstance(memory := space.memories[key], BaseException):
        raise memory
    return memory


@contextmanager
def _watch(work: SharedWork) -> Iterator[list[str]]:
    """Shares work, and yields a list that holds the warnings afterwards."""
    said: list[str] = []
    with work.activate(), warnings.catch_warnings(record=True) as caught:
        yield said
    lines = (f"{item.category.__name__}: {' '.join(str(item.message).split())[:300]}" for item in caught)
    said += list(dict.fromkeys(lines))[:5]


def _time(work: SharedWork, step: Callable[..., object], *inputs: object, seed: int) -> tuple[object, float]:
    # Seeded too, so that a method which forgets its seed still gives the same result on every worker.
    random.seed(seed)
    np.random.seed(seed)
    start = work.clock()
    return step(*inputs, seed), work.clock() - start
