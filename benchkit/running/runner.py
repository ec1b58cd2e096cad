"""A plan's fits, in turn: the candidates of tuned entries on their folds, then the trials."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from benchkit.fitting.problems import Prediction
from benchkit.planning.entry import Entry
from benchkit.planning.plan import Plan
from benchkit.planning.study import DatasetPlan, SplitPlan
from benchkit.planning.tuning.folds import list_folds
from benchkit.protocols import Trial
from benchkit.running.executor import Executor
from benchkit.running.jobs import Job, list_jobs
from benchkit.running.progress import progress
from benchkit.running.record import Record
from benchkit.running.tuner import Decision, Tuner
from benchkit.running.workers.messages import Fit


class Runner:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._record = plan, Record()
        self._executor, self._tuner = Executor(plan), Tuner(plan.options.timeout)
        self._entries = {form.label: entry for entry in plan.entries for form in entry.list_forms()}
        self._decisions: WeakKeyDictionary[Trial, dict[str, Decision]] = WeakKeyDictionary()
        self._dropped: dict[str, set[str]] = defaultdict(set)  # by data set
        self.do_meanwhile = self._executor.do_meanwhile

    def run(self, splits: range) -> Record:
        """May be called again for further splits; the record holds them all."""
        with self._executor.connect():
            self._try_candidates(splits, lambda study: study.draw_splits(splits))
            with progress(self._plan.count_fits(splits), "trial", self._is_live) as self._advance:
                self._executor.answer(self._list_trials(splits), self._note)
        return self._record

    def choose(self, study: DatasetPlan, draw: SplitPlan) -> Decision:
        """For a plan of one entry, and a draw of one trial, which is not fitted."""
        with self._executor.connect():
            self._try_candidates(range(1), lambda study: [draw])
        (entry,), (trial,) = self._plan.entries, draw.trials
        return self._tuner.decide(entry, study, draw, trial)

    @property
    def _is_live(self) -> bool:
        return not self._executor.in_process

    def _try_candidates(
        self, splits: range, list_draws: Callable[[DatasetPlan], Iterable[SplitPlan]]
    ) -> None:
        def answer(
            count: int, noun: str, list_own: Callable[[DatasetPlan, SplitPlan], Iterator[Job]]
        ) -> None:
            def note(job: Job, fit: Fit, answer: Prediction, origin: str) -> None:
                self._tuner.note(job, fit, answer)
                advance(origin == "run")

            if count:
                with progress(count, noun, self._is_live) as advance:
                    draws = ((study, draw) for study in self._plan.studies for draw in list_draws(study))
                    self._executor.answer((job for pair in draws for job in list_own(*pair)), note)

        answer(self._plan.count_candidate_fits(splits), "candidate fit", self._list_folds)
        answer(self._tuner.count_ways_back(), "reverse fit", self._list_ways_back)

    def _list_folds(self, study: DatasetPlan, draw: SplitPlan) -> Iterator[Job]:
        for labels in self._group_forms([entry for entry in self._plan.entries if entry.candidates]):
            folds = (fold for trial in draw.trials for fold in list_folds(study, draw, trial))
            yield from self._list_jobs(study, draw, folds, labels)

    def _list_ways_back(self, study: DatasetPlan, draw: SplitPlan) -> Iterator[Job]:
        for number, (label, fold) in enumerate(self._tuner.list_ways_back(study, draw)):
            for job in self._list_jobs(study, draw, [fold], [label]):
                yield replace(job, number=number)

    def _list_trials(self, splits: range) -> Iterator[Job]:
        for study in self._plan.studies:
            for draw in study.draw_splits(splits):
                if draw.split.number == 0 or study.provider.generated:
                    self._record.data_hashes[study.label].append(study.hash_features(draw))
                for labels in self._group_forms(self._plan.entries):
                    for job in self._list_jobs(study, draw, draw.trials, labels):
                        self._record.expect(job)
                        yield job.without({fit for fit in job.batch.fits if self._is_beaten(job, draw, fit)})

    def _group_forms(self, entries: Sequence[Entry]) -> Iterable[list[str]]:
        """The labels of what is fitted, by the features that it runs on."""
        by_variant: dict[str, list[str]] = defaultdict(list)
        for entry in entries:
            by_variant[entry.variant] += [form.label for form in entry.list_forms()]
        return by_variant.values()

    def _list_jobs(
        self, study: DatasetPlan, draw: SplitPlan, trials: Iterable[Trial], labels: list[str]
    ) -> Iterator[Job]:
        methods = {label: self._executor.methods[label] for label in labels}
        furnished = study.furnish(draw, self._entries[labels[0]].variant)
        return list_jobs(study, furnished, trials, methods, self._dropped[study.label])

    def _is_beaten(self, job: Job, draw: SplitPlan, fit: Fit) -> bool:
        """Whether this is a candidate that was not chosen. Where none was, the trial fails here."""
        entry, trial = self._entries[fit.method], job.trials[fit.problem]
        if not entry.candidates:
            return False
        if entry.label not in (decisions := self._decisions.setdefault(trial, {})):
            decisions[entry.label] = self._tuner.decide(entry, job.study, draw, trial)
            if decisions[entry.label].winner is None:
                self._note(job, fit, decisions[entry.label].tuning, "given up")
        winner = decisions[entry.label].winner
        return winner is None or winner.label != fit.method

    def _note(self, job: Job, fit: Fit, answer: Prediction, origin: str) -> None:
        entry = self._entries[fit.method]
        if entry.candidates:
            decision = self._decisions[job.trials[fit.problem]][entry.label]
            answer = decision.amend(answer) if answer.status == "ok" else answer
        self._record.add(job, replace(fit, method=entry.label), answer)
        self._record.run += origin == "run"
        self._record.cached += origin == "cached"
        self._advance(origin == "run")
