"""Scoring one trial's predictions against the test labels, which never leave the main process."""

import functools
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import describe_error
from benchkit.fitting.confidence import FEWEST_ROWS
from benchkit.fitting.problems import Prediction, Steps
from benchkit.planning.design import Measure, is_imbalanced
from benchkit.planning.steps import PlannedTrial, encode_labels, locate_labels
from benchkit.protocols import Outcome, Selection
from benchkit.registry.info import COST_ROLES
from benchkit.results.measurements import Series

Places = NDArray | slice  # among a trial's test rows
Groups = tuple[list[str], NDArray]  # their names, and each test row's position among them


@functools.lru_cache(maxsize=16)
def _group_tasks(test: Selection) -> Sequence[Places]:
    if test.task is None:
        return [slice(None)]
    order = np.argsort(test.task, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(test.task[order])) + 1)


def _split_outcomes(trial: PlannedTrial, prediction: Prediction) -> list[tuple[Places, Outcome]]:
    steps, scores, hits = trial.steps, prediction.scores, None
    if scores is not None and scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    if prediction.history is not None and steps.test_step is not None:
        is_due = np.arange(len(steps))[:, None] >= steps.test_step
        hits = is_due & (prediction.history == locate_labels(trial.test, steps.classes))
    whole = Outcome(
        *(trial.test.y, steps.classes[prediction.predicted], steps.classes, scores, trial.new_label),
        *(prediction.fit_seconds, prediction.memory_bytes),
        introduced=None if hits is None else steps.test_step,
        hits=hits,
        probabilities=prediction.probabilities,
        novelty=None if prediction.novelty is None else prediction.novelty[: len(trial.test.y)],
    )
    if steps.are_independent:
        return [(step.test, _take(whole, step.test, np.asarray(step.classes))) for step in steps]
    return [(rows, _take(whole, rows, steps.classes)) for rows in _group_tasks(trial.test)]


def _take(outcome: Outcome, rows: Places, classes: NDArray) -> Outcome:
    return Outcome(
        *(outcome.y[rows], outcome.predicted[rows], classes),
        None if outcome.scores is None else outcome.scores[rows],
        *(outcome.new_label, outcome.fit_seconds, outcome.memory_bytes),
        introduced=None if outcome.introduced is None else outcome.introduced[rows],
        hits=None if outcome.hits is None else outcome.hits[:, rows],
        probabilities=None if outcome.probabilities is None else outcome.probabilities[rows],
        novelty=None if outcome.novelty is None else outcome.novelty[rows],
    )


def _join_unknown(trial: PlannedTrial, unknown: Selection, novelty: NDArray) -> tuple[Selection, Outcome]:
    """Return the test rows with the unknown ones, and an outcome that has their novelty alone."""
    test = Selection(np.r_[trial.test.rows, unknown.rows], np.r_[trial.test.y, unknown.y])
    return test, Outcome(
        test.y, np.full_like(test.y, trial.steps.classes[0]), trial.steps.classes, novelty=novelty
    )


def list_outcomes(trial: PlannedTrial, prediction: Prediction) -> list[Outcome]:
    """Return what a metric is given: one outcome for each task or independent step."""
    return [outcome for _, outcome in _split_outcomes(trial, prediction)]


@dataclass
class Scorer:
    """The metrics of one data set, and the groups of its rows that the statistics need."""

    metrics: Mapping[str, Measure]
    blocks: NDArray | None = None  # each row's block in the crossed test
    units: NDArray | None = None  # with one training set, each row's unit in Wilcoxon's test
    errors: dict[str, str] = field(default_factory=dict)  # by metric, the first that it raised

    def score(self, trial: PlannedTrial, prediction: Prediction) -> tuple[list[float], list[Series]]:
        """Return the trial's value of each metric, NaN where there is none, and its measurements."""
        is_episodic, values, found = trial.steps.are_independent, [], []

        def group(test: Selection) -> tuple[Groups | None, Groups | None]:
            blocks = None if self.blocks is None or is_episodic else _encode(self.blocks, test)
            return blocks, None if self.units is None else _encode(self.units, test)

        plain = with_unknown = (_split_outcomes(trial, prediction), *group(trial.test))
        if trial.unknown is not None and prediction.novelty is not None:
            test, joined = _join_unknown(trial, trial.unknown, prediction.novelty)
            with_unknown = ([(slice(None), joined)], *group(test))
        for label, measure in self.metrics.items():
            parts, blocks, units = with_unknown if measure.info.needs_unknown else plain
            scores = np.array([self._call(label, outcome) for _, outcome in parts])
            # An episode may have no value, as AUC has none where its queries are of one class.
            values.append(_average(scores[np.isfinite(scores)] if is_episodic else scores))
            if measure.info.needs_scores and prediction.scores is None:
                found.append(Series("trial", "unscored", [""], [1]))
            if measure.info.needs_confidence and math.isnan(values[-1]):
                found.append(
                    Series("warning", "", [_explain_no_value(label, measure, trial, prediction)], [1])
                )
            if math.isnan(values[-1]) or measure.info.role in COST_ROLES:
                continue
            if is_episodic:
                found += _measure_episodes(label, scores, trial.steps)
            if blocks:
                without = [
                    self._score_without(label, outcome, blocks[1][rows], len(blocks[0]))
                    for rows, outcome in parts
                ]
                found.append(
                    Series("block", label, blocks[0], values[-1] - _average_known(np.array(without)))
                )
            if units:
                found.append(self._score_units(label, parts, *units))
        parts, blocks, units = plain
        # The table by stage needs the memory, which imported predictions do not have.
        if prediction.stage_bytes and (last := parts[0][1]).hits is not None and last.introduced is not None:
            sizes = list(map(len, trial.steps.positions))
            found += _measure_steps(last.hits, last.introduced, sizes, prediction.stage_bytes, blocks, units)
        return values, found + list(_describe_fit(trial, prediction))

    def _call(self, label: str, outcome: Outcome, is_whole: bool = True) -> float:
        measure = self.metrics[label]
        if not len(outcome.y) or (measure.info.needs_scores and outcome.scores is None):
            return math.nan
        if measure.info.needs_confidence and outcome.novelty is None:
            return math.nan
        try:
            return float(measure.metric.score(outcome))
        except Exception as error:
            if is_whole:  # on some of the rows, a sound metric may well have no value
                self.errors.setdefault(label, describe_error(error))
            return math.nan

    def _score_without(self, label: str, outcome: Outcome, block: NDArray, count: int) -> NDArray:
        """Return the metric on all rows but each block's. A small block alone would have no F1 or AUC."""
        shortcut: Callable | None = getattr(self.metrics[label].metric, "score_without_blocks", None)
        if shortcut:
            return shortcut(outcome, block, count)
        kept = (_take(outcome, block != number, outcome.classes) for number in range(count))
        return np.array([self._call(label, rest, is_whole=False) for rest in kept])

    def _score_units(
        self, label: str, parts: Sequence[tuple[Places, Outcome]], keys: list[str], unit: NDArray
    ) -> Series:
        scores = [
            [
                self._call(label, _take(outcome, unit[rows] == number, outcome.classes), False)
                for number in range(len(keys))
            ]
            for rows, outcome in parts
        ]
        return _keep_known(Series("unit", label, keys, _average_known(np.array(scores))))


def _explain_no_value(label: str, measure: Measure, trial: PlannedTrial, prediction: Prediction) -> str:
    need = "a model with decision_function or predict_proba"
    if measure.info.needs_unknown and trial.unknown is None:
        need = "test rows of unknown classes in every trial"
    elif prediction.novelty is None:
        need = f"{FEWEST_ROWS} training rows that can be held out, at 2 shots or more, and no episodes"
    return f"{label} has no value. It needs {need}."


def _encode(groups: NDArray, test: Selection) -> Groups:
    """Return the names of the groups that are tested, and each test row's position among them."""
    names, codes = np.unique(groups[test.rows], return_inverse=True)
    return list(map(str, names.tolist())), codes


def _average(values: NDArray) -> float:
    numbers = values.tolist()  # mostly one, for which NumPy is slow
    if not numbers or not all(map(math.isfinite, numbers)):
        return math.nan
    return numbers[0] if min(numbers) == max(numbers) else math.fsum(numbers) / len(numbers)


def _average_known(values: NDArray) -> NDArray:
    """Return the mean of each column's finite values, or NaN."""
    known = np.isfinite(values)
    return _divide(np.where(known, values, 0).sum(axis=0), known.sum(axis=0))


def _divide(sums: NDArray, counts: NDArray) -> NDArray:
    return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)


def _keep_known(series: Series) -> Series:
    known = np.flatnonzero(np.isfinite(series.values))
    keys, n = [series.keys[place] for place in known.tolist()], np.broadcast_to(series.n, len(series.keys))
    return series._replace(keys=keys, values=np.asarray(series.values)[known], n=n[known])


def _measure_episodes(label: str, scores: NDArray, steps: Steps) -> Iterator[Series]:
    known = np.isfinite(scores)
    scores, classes = scores[known], np.asarray(steps.positions)[known]
    yield Series("episode", label, ["mean", "square"], [scores.mean(), np.mean(scores**2)], len(scores))
    counts = np.bincount(classes.ravel(), minlength=len(steps.classes))
    sums = np.bincount(classes.ravel(), np.repeat(scores, classes.shape[1]), len(counts))
    names = list(map(str, steps.classes.tolist()))
    yield _keep_known(Series("episode_class", label, names, _divide(sums, counts), counts))


def _measure_steps(
    hits: NDArray,
    introduced: NDArray,
    classes: Sequence[int],
    memory: Sequence[int],
    blocks: Groups | None,
    units: Groups | None,
) -> Iterator[Series]:
    for step, is_right in enumerate(hits):
        is_due = introduced <= step
        due, right = np.count_nonzero(is_due), np.count_nonzero(is_right)
        accuracy = right / due if due else math.nan
        earlier = _divide(
            *(np.bincount(introduced, mask, len(hits))[: step + 1] for mask in (is_right, is_due))
        )
        yield Series("step", "classes", [""], [classes[step]], step=step)
        yield Series("step", "memory_bytes", [""], [memory[step]], step=step)
        yield _keep_known(
            Series("step", "accuracy", ["", *map(str, range(step + 1))], np.r_[accuracy, earlier], step=step)
        )
        if blocks and due:
            without = _divide(right - np.bincount(blocks[1], is_right), due - np.bincount(blocks[1], is_due))
            yield Series("block", "accuracy", blocks[0], accuracy - without, step=step)
        if units:
            shares = _divide(np.bincount(units[1], is_right), np.bincount(units[1], is_due))
            yield _keep_known(Series("unit", "accuracy", units[0], shares, step=step))


def _describe_fit(trial: PlannedTrial, prediction: Prediction) -> Iterator[Series]:
    """Yield the recalls, the figures for the sanity checks, the chosen values and the warnings."""
    recalls, tested = _compute_recalls(trial, prediction)
    # Whatever a guess is drawn from, its recalls add up to at most 1 in each task.
    tasks, cells = np.count_nonzero(tested.any(axis=1)), np.count_nonzero(tested)
    if cells > tasks:
        yield Series("trial", "skill", [""], [(recalls.sum() - tasks) / (cells - tasks)])
        yield Series("trial", "constant", [""], [np.ptp(np.asarray(prediction.predicted)) == 0])
    if trial.test.task is None and not trial.steps.are_independent:
        counts = np.bincount(encode_labels(trial.test).codes)
        if is_imbalanced(counts):
            yield Series("trial", "majority", [""], [counts.max() / counts.sum()])
    axis, names = 0, trial.steps.classes.tolist()
    if trial.test.task is not None:
        axis, names = 1, list(trial.task_names or range(len(recalls)))[: len(recalls)]
    elif trial.source is not None and trial.source.task is not None:
        axis, names = 1, [trial.target]
    yield _keep_known(
        Series("class", "recall", list(map(str, names)), _divide(recalls.sum(axis), tested.sum(axis)))
    )
    for name, value in prediction.chosen.items():
        shown = float(f"{value:.3g}") if isinstance(value, float) else value
        yield Series("choice", name, [json.dumps(shown)], [name in prediction.at_edge])
    for text in set(prediction.warnings):
        yield Series("warning", "", [text], [1])


def _compute_recalls(trial: PlannedTrial, prediction: Prediction) -> tuple[NDArray, NDArray]:
    """Return the recalls, and whether there were rows to recall, both by task or episode and by class."""
    classes = trial.steps.classes
    task = trial.steps.test_step if trial.steps.are_independent else trial.test.task
    true = locate_labels(trial.test, classes)
    tasks = 1 if task is None else int(task.max()) + 1
    cells, size = true if task is None else task.astype(np.intp) * len(classes) + true, tasks * len(classes)
    rows = np.bincount(cells, minlength=size).reshape(tasks, -1)
    hits = np.bincount(cells[true == prediction.predicted], minlength=size).reshape(tasks, -1)
    return hits / np.maximum(rows, 1), rows > 0
