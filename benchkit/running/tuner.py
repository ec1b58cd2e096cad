"""The tuning pass: a grid search on each trial's inner folds, which gives the trial a plain entry."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import NDArray

from benchkit._utils.notices import say
from benchkit._utils.progress import progress
from benchkit.fitting.lifecycle import read_choices
from benchkit.fitting.problems import Prediction
from benchkit.planning.design import DatasetPlan, SplitPlan
from benchkit.planning.entry import Entry
from benchkit.planning.folds import Fold, explain_no_folds, list_folds, reverse_fold
from benchkit.planning.plan import Plan
from benchkit.planning.steps import PlannedTrial
from benchkit.protocols import Shots
from benchkit.registry.info import ModelInfo
from benchkit.running.executor import Executor
from benchkit.running.jobs import Job, JobMaker, Workload, group_by_backbone
from benchkit.running.selection import FoldScore, score_fold, select_best
from benchkit.running.workers.worker import Fit

TrialKey = tuple[str, int, str, Shots]  # data set, split, target and shots


@dataclass(frozen=True)
class Choice:
    """What a trial fits for an entry."""

    entry: Entry | None  # a plain one; None if tuning found none
    tuning: Prediction | None = None  # what tuning adds to the entry's prediction, or else why it failed

    def complete(self, prediction: Prediction) -> Prediction:
        """Add the tuning to the entry's prediction. All candidates' time counts, but not their memory."""
        if (tuning := self.tuning) is None or prediction.status != "ok":
            return prediction
        return replace(
            prediction,
            fit_seconds=prediction.fit_seconds + tuning.fit_seconds,
            chosen={**prediction.chosen, **tuning.chosen},
            at_edge=[*(name for name in prediction.at_edge if name not in tuning.chosen), *tuning.at_edge],
            warnings=(*prediction.warnings, *tuning.warnings),
            read_unlabelled=prediction.read_unlabelled or tuning.read_unlabelled,
        )


@dataclass
class _Validation:
    """The results of one candidate on one trial's folds."""

    candidate: Entry
    scores: dict[str, FoldScore] = field(default_factory=dict)  # by fold
    seconds: float = 0.0
    failure: Prediction | None = None
    read_unlabelled: bool = False
    forward: dict[str, NDArray] = field(default_factory=dict)  # by fold, the labels that await their reverse


class Tuner:
    """Validates the candidates of tuned entries, and then chooses among them for each trial."""

    def __init__(self, plan: Plan, executor: Executor, jobs: JobMaker) -> None:
        self._executor, self._jobs, self._timeout = executor, jobs, plan.options.timeout or 0.0
        self._folds = {
            dataset: kinds.total() for dataset, kinds in zip(plan.datasets, plan.folds, strict=True)
        }
        self._candidates = {entry.label: entry.list_fitted() for entry in plan.entries if entry.candidates}
        self._by_label = {entry.label: entry for group in self._candidates.values() for entry in group}
        self._validations: dict[TrialKey, dict[str, _Validation]] = defaultdict(dict)

    def validate(self, workloads: Sequence[Workload]) -> None:
        """Fit every candidate on the folds of every trial. The executor must be connected."""
        tuned = [replace(load, entries=self._list_candidates(load.entries)) for load in workloads]
        count = sum(len(load.splits) * len(load.entries) * self._folds[load.dataset] for load in tuned)
        self._fit(count, "candidate", self._list_folds(tuned))
        pending = (result for results in self._validations.values() for result in results.values())
        count = sum(len(result.forward) for result in pending if not result.failure)
        self._fit(count, "reverse", self._list_reverse_folds(tuned))

    def choose(self, entry: Entry, dataset: DatasetPlan, plan: SplitPlan, trial: PlannedTrial) -> Choice:
        """Return what to fit on a validated trial: the chosen candidate, or an untuned entry itself."""
        if not entry.candidates:
            return Choice(entry)
        known = self._validations[dataset.label, plan.split.number, trial.target, trial.shots]
        results = [known.pop(other.label) for other in self._candidates[entry.label] if other.label in known]
        if not results:
            return Choice(None, Prediction("error", explain_no_folds(plan.data, trial)))
        failures = [(result.candidate.spell_values(), result.failure) for result in results if result.failure]
        if not (working := [result for result in results if not result.failure]):
            values, failure = failures[0]
            message = f"Every candidate failed. With {values}: {failure.message}"
            return Choice(None, Prediction(failure.status, message))
        default = next((place for place, result in enumerate(working) if result.candidate.is_default), None)
        places = select_best([result.scores for result in working], default)
        best = [working[place].candidate for place in places]
        middle = (len(best) - 1) // 2  # of a plateau, which is the safest place on it
        choices = [read_choices(ModelInfo(chosen_=tied.given, grids_=entry.space)) for tied in best]
        chosen, at_edge = choices[middle]
        if best[middle].is_default:  # it stayed for want of evidence, which a wider grid need not bring
            at_edge = []
        tuning = Prediction(
            fit_seconds=math.fsum(result.seconds for result in results),
            chosen=chosen,
            at_edge=[name for name in at_edge if all(name in edges for _, edges in choices)],
            warnings=[
                f"The candidate {values} failed, and was left out: {failure.message.splitlines()[0][:200]}"
                for values, failure in failures
            ],
            read_unlabelled=any(result.read_unlabelled for result in results),
        )
        return Choice(best[middle], tuning)

    def _list_candidates(self, entries: Iterable[Entry]) -> list[Entry]:
        return [candidate for entry in entries for candidate in self._candidates.get(entry.label, ())]

    def _fit(self, count: int, kind: str, jobs: Iterator[Job]) -> None:
        def listen(job: Job, fit: Fit, prediction: Prediction, origin: str) -> None:
            self._score(job, fit, prediction)
            counter.advance(origin == "run")

        if count:
            say(f"Running {count:,} {kind} fits.")
            with progress(count, f"{kind.capitalize()} fits", not self._executor.in_process) as counter:
                self._executor.answer(jobs, listen)

    def _list_folds(self, workloads: Sequence[Workload]) -> Iterator[Job]:
        for load in workloads:
            for plan in load.draw_splits():
                for backbone, candidates in group_by_backbone(load.entries).items():
                    folds = (fold for trial in plan.trials for fold in list_folds(load.dataset, plan, trial))
                    assignments = ((fold, candidates) for fold in folds)
                    yield from self._jobs.list_jobs(load.dataset, plan, backbone, assignments)

    def _list_reverse_folds(self, workloads: Sequence[Workload]) -> Iterator[Job]:
        for load in workloads:
            for plan in load.draw_splits():
                for number, (fold, candidate) in enumerate(self._reverse(load.dataset, plan)):
                    (job,) = self._jobs.list_jobs(
                        load.dataset, plan, candidate.backbone, [(fold, [candidate])]
                    )
                    yield replace(job, number=number)

    def _reverse(self, dataset: DatasetPlan, plan: SplitPlan) -> Iterator[tuple[Fold, Entry]]:
        """Yield each backward pass of reverse validation with the candidate whose labels it learns from."""
        for trial in plan.trials:
            results = self._validations[dataset.label, plan.split.number, trial.target, trial.shots].values()
            pending = [result for result in results if result.forward and not result.failure]
            for fold in list_folds(dataset, plan, trial) if pending else ():
                for result in pending:
                    predicted = fold.steps.classes[result.forward.pop(fold.target)]
                    yield reverse_fold(fold, predicted, plan.split), result.candidate

    def _score(self, job: Job, fit: Fit, prediction: Prediction) -> None:
        fold, dataset = job.trials[fit.problem], job.dataset
        assert isinstance(fold, Fold)
        results = self._validations[dataset.label, job.split, fold.outer, fold.shots]
        result = results.setdefault(fit.method, _Validation(self._by_label[fit.method]))
        result.seconds += self._timeout if prediction.status == "timeout" else prediction.fit_seconds
        result.read_unlabelled |= prediction.read_unlabelled or fold.reverse_test is not None
        if prediction.status != "ok":
            result.failure = prediction
        elif fold.reverse_test is not None:
            assert prediction.predicted is not None
            result.forward[fold.target] = prediction.predicted
        else:
            result.scores[fold.target] = score_fold(dataset, fold, prediction)
