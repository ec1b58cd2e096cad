"""An answer beside the truth: what metrics are given, and what is tallied."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchkit.fitting.labels import locate_labels
from benchkit.fitting.problems import Prediction, Problem
from benchkit.fitting.steps import list_steps
from benchkit.protocols import Outcome, Selection, Trial
from benchkit.results.run import Chain


@functools.lru_cache(maxsize=16)
def _group_tasks(test: Selection) -> Sequence[NDArray]:
    if test.task is None:
        return [np.arange(len(test.y))]
    order = np.argsort(test.task, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(test.task[order])) + 1)


def _find_hits(trial: Trial, problem: Problem, answer: Prediction) -> NDArray | None:
    """By stage and test row."""
    if answer.history is None or problem.test_step is None:
        return None
    is_due = np.arange(len(answer.history))[:, None] >= problem.test_step
    return is_due & (answer.history == np.searchsorted(problem.classes, trial.test.y))


def list_outcomes(
    trial: Trial, problem: Problem, answer: Prediction, part: NDArray | None = None
) -> list[Outcome]:
    """One per task or episode. `part` masks the test rows; it gets no costs, which are the whole fit's."""
    classes, scores, hits = problem.classes, answer.scores, _find_hits(trial, problem, answer)
    predicted = classes[answer.predicted]
    if scores is not None and scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    groups: list[tuple[NDArray | slice, NDArray]] = (
        [(rows, classes) for rows in _group_tasks(trial.test)]
        if trial.test.episode is None
        else [(step.test, classes[step.classes]) for step in list_steps(problem)]
    )
    costs: tuple = (answer.fit_seconds, answer.memory_bytes)
    if part is not None:
        places, costs = np.arange(len(part)), (np.nan, np.nan)
        groups = [(places[rows][part[rows]], own) for rows, own in groups if part[rows].any()]
    return [
        Outcome(
            trial.test.y[rows],
            predicted[rows],
            own,
            None if scores is None else scores[rows],
            trial.new_label,
            *costs,
            introduced=None if hits is None or problem.test_step is None else problem.test_step[rows],
            hits=None if hits is None else hits[:, rows],
        )
        for rows, own in groups
    ]


def describe_chain(trial: Trial, problem: Problem, answer: Prediction, parts: NDArray | None) -> Chain | None:
    """`parts` names each test row's unit, where there is one training set."""
    if (hits := _find_hits(trial, problem, answer)) is None or (introduced := problem.test_step) is None:
        return None

    def share(right: NDArray) -> float | None:
        return float(right.mean()) if right.size else None

    def trace(rows: NDArray | bool) -> list[float | None]:
        return [share(right[rows & (introduced <= stage)]) for stage, right in enumerate(hits)]

    tested = np.bincount(introduced, minlength=len(hits)).tolist()
    counts = [np.bincount(introduced, right, len(hits)).tolist() for right in hits]
    return Chain(
        classes=np.cumsum(list(map(len, trial.stages))).tolist(),
        accuracy=trace(True),
        matrix=[
            [right[own] / tested[own] if tested[own] else None for own in range(stage + 1)]
            for stage, right in enumerate(counts)
        ],
        memory_bytes=list(answer.stage_bytes),
        parts=[] if parts is None else [trace(parts == part) for part in np.unique(parts)],
    )


def count_hits(trial: Trial, classes: NDArray, answer: Prediction) -> tuple[NDArray, NDArray]:
    """The recalls, and whether there were rows to recall, both by task or episode and by class."""
    task = trial.test.task if trial.test.episode is None else trial.test.episode
    true = locate_labels(trial.test, classes)
    tasks = 1 if task is None else int(task.max()) + 1
    cells, size = true if task is None else task.astype(np.intp) * len(classes) + true, tasks * len(classes)
    rows = np.bincount(cells, minlength=size).reshape(tasks, -1)
    hits = np.bincount(cells[true == answer.predicted], minlength=size).reshape(tasks, -1)
    return hits / np.maximum(rows, 1), rows > 0


def name_recalls(trial: Trial, classes: NDArray, recalls: NDArray, tested: NDArray) -> dict[str, float]:
    """Recall by class, or balanced accuracy by task, for those that were tested."""
    if trial.test.task is None and (trial.source is None or trial.source.task is None):
        met = tested.any(axis=0)
        means = recalls.sum(axis=0)[met] / tested.sum(axis=0)[met]
        return dict(zip(map(str, classes[met].tolist()), means.tolist(), strict=True))
    names = [trial.target] if trial.test.task is None else trial.task_names or range(len(recalls))
    return {
        str(names[task]): float(recalls[task, own].mean()) for task, own in enumerate(tested) if own.any()
    }


def measure_skill(recalls: NDArray, tested: NDArray) -> float | None:
    """Balanced accuracy on a scale from chance, 0, to perfect, 1. None if no task tests two classes."""
    # Whatever a guess is drawn from, its recalls add up to at most 1 in each task.
    tasks, cells = np.count_nonzero(tested.any(axis=1)), np.count_nonzero(tested)
    return float(recalls.sum() - tasks) / (cells - tasks) if cells > tasks else None
