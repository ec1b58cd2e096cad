"""Running a plan: the tuning pass, and then every entry on every trial."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchkit._utils.notices import count_noun, join_words, say
from benchkit._utils.progress import Progress, progress
from benchkit.fitting.problems import Prediction
from benchkit.planning.design import DatasetPlan, SplitPlan
from benchkit.planning.entry import Entry
from benchkit.planning.plan import Plan
from benchkit.planning.steps import PlannedTrial
from benchkit.protocols import Shots
from benchkit.running.executor import Executor
from benchkit.running.jobs import Assignment, Job, JobMaker, Workload, group_by_backbone
from benchkit.running.record import Record
from benchkit.running.tuner import Choice, Tuner
from benchkit.running.workers.worker import Fit

_ResultKey = tuple[str, int, str, Shots, str]  # data set, split, target, shots and entry


class _Result(NamedTuple):
    job: Job
    fit: Fit
    prediction: Prediction


class Runner:
    """Runs the splits of a plan, and keeps the record.

    Where a data set has one training set, its splits differ only in their seeds. An entry is then fitted with
    the seeds of splits 0 and 1. If it predicts the same with both, only split 0 is recorded; else it is
    random, and is fitted and recorded for every split.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, self._record, self._executor = plan, Record(), Executor(plan)
        self._jobs = JobMaker(self._executor.methods)
        self._tuner = Tuner(plan, self._executor, self._jobs)
        self._labels = {plain.label: entry.label for entry in plan.entries for plain in entry.list_fitted()}
        self._choices: dict[_ResultKey, Choice] = {}  # of the fits under way
        # With one training set: the results of splits 0 and 1 by data set, entry and split.
        self._probes: dict[tuple[DatasetPlan, str, int], list[_Result]] = defaultdict(list)
        self._random: dict[DatasetPlan, list[Entry]] = {}
        self.do_meanwhile, self.stop_if_failed = self._executor.do_meanwhile, self._executor.stop_if_failed
        self.workers = self._executor.workers

    def run(self, splits: range) -> Record:
        """Run these splits, which follow on those of any earlier call. The record holds them all."""
        entries, datasets = self._plan.entries, self._plan.datasets
        probed, later = [n for n in splits if n < 2], [n for n in splits if n >= 2]
        with self._executor.connect():
            self._fit(
                [Workload(dataset, probed if dataset.fixed else splits, entries) for dataset in datasets]
            )
            if 1 in splits:
                self._random = {dataset: self._find_random(dataset) for dataset in datasets if dataset.fixed}
            self._fit([Workload(dataset, later, random) for dataset, random in self._random.items()])
        return self._record

    def tune(self) -> Choice:
        """Return the choice of a plan with one entry and one trial, without fitting that trial."""
        (entry,), (dataset,) = self._plan.entries, self._plan.datasets
        with self._executor.connect():
            self._tuner.validate([Workload(dataset, [0], [entry])])
        return self._tuner.choose(entry, dataset, dataset.first_split, *dataset.first_split.trials)

    def _fit(self, workloads: Sequence[Workload]) -> None:
        sizes = (
            len(load.splits) * len(load.entries) * len(load.dataset.first_split.trials) for load in workloads
        )
        if not (count := sum(sizes)):
            return
        self._tuner.validate(workloads)
        say(f"Running {count_noun(count, 'trial')}.")
        with progress(count, "Trials", not self._executor.in_process) as counter:
            self._counter: Progress = counter
            jobs = (
                job
                for load in workloads
                for plan in load.draw_splits()
                for job in self._list_jobs(load, plan)
            )
            self._executor.answer(jobs, self._receive)

    def _list_jobs(self, load: Workload, plan: SplitPlan) -> Iterator[Job]:
        dataset = load.dataset
        if plan.split.number == 0 or (dataset.provider.generated and not dataset.fixed):
            self._record.data_hashes[dataset.label].append(plan.features.sha256)

        def assign(trial: PlannedTrial, entries: Sequence[Entry]) -> Assignment:
            choices = {entry.label: self._tuner.choose(entry, dataset, plan, trial) for entry in entries}
            for label, choice in choices.items():
                self._choices[dataset.label, plan.split.number, trial.target, trial.shots, label] = choice
            return trial, [choice.entry for choice in choices.values() if choice.entry]

        for backbone, entries in group_by_backbone(load.entries).items():
            assignments = (assign(trial, entries) for trial in plan.trials)
            for job in self._jobs.list_jobs(dataset, plan, backbone, assignments):
                if not _is_probe(job):
                    self._record.expect(job)
                for index, entry in itertools.product(range(len(job.trials)), entries):
                    choice = self._choices[_name_result(job, Fit(entry.label, index))]
                    if choice.entry is None and choice.tuning:
                        self._receive(job, Fit(entry.label, index), choice.tuning, "given up")
                yield job

    def _receive(self, job: Job, fit: Fit, prediction: Prediction, origin: str) -> None:
        """Take a plain entry's prediction, and record it under the label of the entry that it stands for."""
        fit = replace(fit, method=self._labels.get(fit.method, fit.method))
        choice = self._choices.pop(_name_result(job, fit))
        result = _Result(job, fit, choice.complete(prediction))
        if job.dataset.fixed and job.split < 2:
            self._probes[job.dataset, fit.method, job.split].append(result)
        if not _is_probe(job):
            self._record.add(*result)
        self._record.run += origin == "run"
        self._record.cached += origin == "cached"
        self._counter.advance(origin == "run")

    def _find_random(self, dataset: DatasetPlan) -> list[Entry]:
        """Return the entries whose predictions depend on the seed, and record their split 1."""
        random = []
        for entry in self._plan.entries:
            first, second = (sorted(self._probes.pop((dataset, entry.label, n)), key=_locate) for n in (0, 1))
            if all(_agree(a.prediction, b.prediction) for a, b in zip(first, second, strict=True)):
                continue
            random.append(entry)
            for result in second:
                self._record.expect(result.job)
                self._record.add(*result)
        if random:
            names = join_words((entry.label for entry in random), most=6)
            say(f"{dataset.label} has one training set, so each split refits only what is random: {names}.")
        return random


def _is_probe(job: Job) -> bool:
    """Whether the job only tries a second seed, and is recorded only if that changes anything."""
    return bool(job.dataset.fixed) and job.split == 1


def _name_result(job: Job, fit: Fit) -> _ResultKey:
    trial = job.trials[fit.problem]
    return job.dataset.label, job.split, trial.target, trial.shots, fit.method


def _locate(result: _Result) -> tuple[int, int]:
    return result.job.number, result.fit.problem


def _agree(first: Prediction, second: Prediction) -> bool:
    """Whether two fits predict the same after every step, with the same scores but for rounding."""
    if first.scores is None or second.scores is None:
        same_scores = first.scores is second.scores
    else:
        same_scores = np.allclose(first.scores, second.scores, rtol=1e-6, atol=1e-9)
    pairs = ((first.predicted, second.predicted), (first.history, second.history))
    return same_scores and all(np.array_equal(np.asarray(a), np.asarray(b)) for a, b in pairs)
