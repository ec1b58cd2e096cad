"""The record of a data set's trials, which scores predictions as they arrive."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit.fitting.problems import Prediction
from benchkit.planning.steps import PlannedTrial, locate_labels
from benchkit.protocols import Selection, Shots
from benchkit.protocols.datasets import number_rows
from benchkit.results.measurements import WHOLE_TRIAL, Cell, Series, make_measurements
from benchkit.results.predictions import TrialPredictions, encode_predictions
from benchkit.results.run import Resampling, Scope
from benchkit.results.table import make_table
from benchkit.running.jobs import Job
from benchkit.running.scoring import Scorer
from benchkit.running.workers.worker import Fit


class Result(NamedTuple):
    """What came of one method's trial."""

    dataset: str
    method: str
    split: int
    target: str
    shots: Shots
    status: str
    message: str
    digest: str
    values: Sequence[float]  # in the order of the data set's metrics; NaN where there is none
    series: Sequence[Series] = ()
    predictions: TrialPredictions | None = None


class Coverage:
    """The rows that a data set's trials at one number of shots learn from and test."""

    def __init__(self, rows: int) -> None:
        self._learnt, self._tested, self._first_learnt, self._first_tested = np.zeros((4, rows), bool)
        self._splits: set[int] = set()
        self._scope: Scope = "new_rows"
        self.test_ratio = 0.0  # the most test rows per row learnt from

    def add(self, trial: PlannedTrial, split: int) -> None:
        """Note a trial's rows. The first split must come first."""
        source = trial.source
        # The rows of other tasks are no sample of this one.
        is_transfer = source is not None and source.task is not None
        learnt = len(trial.train.rows) + (0 if source is None or is_transfer else len(source.rows))
        self.test_ratio = max(self.test_ratio, len(trial.test.rows) / max(learnt, 1))
        if not len(self._tested):  # generated rows are new in each split
            return
        self._splits.add(split)
        learning = trial.train.rows if source is None else np.concatenate([trial.train.rows, source.rows])
        self._learnt[learning] = self._tested[trial.test.rows] = True
        if len(self._splits) == 1:
            self._first_learnt[learning] = self._first_tested[trial.test.rows] = True
        if trial.steps.are_independent:
            self._scope = "new_classes"
        elif trial.train.is_target is not None:
            self._scope = "target_rows"
        elif trial.test.task is not None or is_transfer:
            self._scope = "task_rows"

    def describe(
        self, shots: Shots, subjects: NDArray | None, copies: NDArray | None, is_fixed: bool
    ) -> Resampling:
        """Return what the crossed test must know. The factors kappa are those of docs/statistics.md."""
        items = np.arange(len(self._tested)) if copies is None else copies
        units = items if subjects is None else subjects
        tested, first, pool = (
            len(np.unique(units[rows])) for rows in (self._tested, self._first_tested, ...)
        )
        is_repeated = (
            len(self._splits) > 1 and self._learnt.any() and (self._learnt == self._first_learnt).all()
        )
        scope, kappa = self._scope, 3
        is_plain = scope in ("new_rows", "task_rows")  # the other scopes name their own limits
        # In cross-validation the training sets are fixed too, but they are made of the tested rows.
        if is_plain and (is_fixed or is_repeated) and not self._learnt[self._tested].any():
            scope, kappa = "test_rows" if subjects is None else "test_subjects", 1
        elif is_plain and subjects is not None:
            scope = "new_subjects"
        elif scope == "new_rows" and shots == "all" and first <= np.count_nonzero(self._first_learnt):
            kappa = 2
        return Resampling(shots, scope, kappa, len(np.unique(items[self._tested])), tested, first / pool)


class DatasetRecorder:
    """The results on one data set, whoever made the predictions."""

    def __init__(
        self,
        label: str,
        scorer: Scorer,
        row_numbers: NDArray | None,
        subjects: NDArray | None,
        copies: NDArray | None,
    ) -> None:
        self.label, self.scorer, self._row_numbers, self._subjects = label, scorer, row_numbers, subjects
        self._copies = copies
        self.results: list[Result] = []
        self.targets: dict[str, int] = {}  # their order
        self.coverage: dict[Shots, Coverage] = {}
        # Methods and targets share a test set, whose rows and labels are then kept once.
        self._tests: WeakKeyDictionary[Selection, tuple[str, NDArray, NDArray]] = WeakKeyDictionary()

    def expect(self, trial: PlannedTrial, split: int) -> None:
        """Note a trial that is about to be scored."""
        self.targets.setdefault(trial.target, len(self.targets))
        if trial.shots not in self.coverage:
            self.coverage[trial.shots] = Coverage(
                0 if self.scorer.blocks is None else len(self.scorer.blocks)
            )
        self.coverage[trial.shots].add(trial, split)

    def add(self, method: str, split: int, digest: str, trial: PlannedTrial, prediction: Prediction) -> None:
        """Score a prediction, or note its failure."""
        where = (self.label, method, split, trial.target, trial.shots)
        result = Result(
            *where, prediction.status, prediction.message, digest, [math.nan] * len(self.scorer.metrics)
        )
        if prediction.status == "ok":
            values, series = self.scorer.score(trial, prediction)
            predicted = prediction.predicted if prediction.history is None else prediction.history
            test = self._describe_test(trial.test, trial.steps.classes)
            kept = TrialPredictions(
                *where, *test, np.asarray(predicted).ravel(), trial.steps.test_step, trial.test.task
            )
            result = result._replace(values=values, series=series, predictions=kept)
        self.results.append(result)

    def _describe_test(self, test: Selection, classes: NDArray) -> tuple[str, NDArray, NDArray]:
        names = json.dumps(classes.tolist())
        if test not in self._tests or self._tests[test][0] != names:
            labels = locate_labels(test, classes).astype(np.min_scalar_type(len(classes)))
            rows = test.rows if self._row_numbers is None else self._row_numbers[test.rows]
            self._tests[test] = names, rows.astype(np.int32), labels
        return self._tests[test]

    def sort(self, methods: Sequence[str]) -> None:
        """Put the results in the plan's order, whatever order they came in."""
        places = {method: place for place, method in enumerate(methods)}
        self.results.sort(
            key=lambda row: (
                places[row.method],
                row.split,
                self.targets[row.target],
                row.shots == "all",
                row.shots,
            )
        )

    def list_rows(self) -> Iterator[tuple]:
        """Yield the rows of `trials.csv`."""
        for result in self.results:
            for metric, value in zip(self.scorer.metrics, result.values, strict=True):
                yield *result[:5], metric, value, result.status, result.message, result.digest

    def group_series(self) -> dict[Cell, list[Series]]:
        """Return the measurements of each method's trials in one split at one number of shots."""
        cells: dict[Cell, list[Series]] = defaultdict(list)
        trials: dict[Cell, list[Result]] = defaultdict(list)
        for result in self.results:
            trials[*result[:3], result.shots].append(result)
        for cell, results in trials.items():
            cells[cell] = _list_series(results, list(self.scorer.metrics))
        for cell in {(*result[:3], result.shots) for result in self.results if result.status != "ok"}:
            # A mean over the targets that happened to work must enter no test.
            cells[cell] = [series for series in cells[cell] if series.by not in ("block", "unit")]
        return cells

    def describe_resampling(self, shots: Sequence[Shots]) -> list[Resampling]:
        """Return how the splits reused the rows, at each of these numbers of shots."""
        if self.scorer.blocks is None:
            return []
        return [
            self.coverage[value].describe(value, self._subjects, self._copies, self.scorer.units is not None)
            for value in shots
        ]


def _list_series(results: Sequence[Result], metrics: Sequence[str]) -> list[Series]:
    """Return the trials' series. Where each tests one block, leaving that out drops whole trials."""
    found = [series for result in results for series in result.series]
    if any(series.by == "block" and len(series.keys) > 1 for series in found):
        return found
    values: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for result in results:
        for series in result.series:
            if series.by == "block" and series.step == WHOLE_TRIAL:
                values[series.metric].append((series.keys[0], result.values[metrics.index(series.metric)]))
    found = [series for series in found if series.by != "block"]
    for metric, pairs in values.items():
        keys, scores = map(np.array, zip(*pairs, strict=True))
        if len(names := np.unique(keys).tolist()) > 1:
            drops = [scores.mean() - scores[keys != name].mean() for name in names]
            found.append(Series("block", metric, names, drops))
    return found


def make_tables(recorders: Sequence[DatasetRecorder]) -> tuple[pd.DataFrame, pd.DataFrame, bytes]:
    """Return a run's trials, measurements and predictions."""
    results = (result for recorder in recorders for result in recorder.results)
    return (
        make_table((row for recorder in recorders for row in recorder.list_rows()), digests=True),
        make_measurements(
            {cell: found for recorder in recorders for cell, found in recorder.group_series().items()}
        ),
        encode_predictions(result.predictions for result in results if result.predictions),
    )


@dataclass
class Record:
    """Everything that a run learnt."""

    datasets: dict[str, DatasetRecorder] = field(default_factory=dict)
    run: int = 0
    cached: int = 0
    data_hashes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    adapting: set[str] = field(default_factory=set)  # the data sets whose trials have two domains
    transductive: set[str] = field(default_factory=set)  # the methods that read test rows as unlabelled ones
    imports: set[str] = field(default_factory=set)  # the distinct reports of what the fits depended on

    def expect(self, job: Job) -> None:
        """Note the trials of a job that is about to run."""
        plan, data = job.dataset, job.dataset.data
        if plan.label not in self.datasets:
            scorer = Scorer(plan.metrics, plan.blocks, plan.fixed.parts if plan.fixed else None)
            numbers = None if plan.provider.generated else number_rows(data)
            self.datasets[plan.label] = DatasetRecorder(
                plan.label, scorer, numbers, data.columns.get("subject"), data.columns.get("copy")
            )
        for trial in job.trials:
            self.datasets[plan.label].expect(trial, job.split)
            if trial.train.is_target is not None:
                self.adapting.add(plan.label)

    def add(self, job: Job, fit: Fit, prediction: Prediction) -> None:
        """Score one of a job's fits."""
        trial = job.trials[fit.problem]
        if prediction.imports:
            self.imports.add(prediction.imports)
        if prediction.read_unlabelled and trial.transductive:
            self.transductive.add(fit.method)
        self.datasets[job.dataset.label].add(
            fit.method, job.split, job.digests[fit.problem], trial, prediction
        )
