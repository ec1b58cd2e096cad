"""From a split's trials to batches of fits, each with the key that names it in the cache."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchkit.fitting.problems import Features, Problem
from benchkit.planning.design import DatasetPlan, SplitPlan
from benchkit.planning.entry import Entry
from benchkit.planning.folds import Fold, add_calibration_folds
from benchkit.planning.steps import PlannedTrial, encode_labels, pose_problem
from benchkit.planning.trials import digest_parts, select_unlabelled
from benchkit.protocols import Selection
from benchkit.running.fingerprints import Packed
from benchkit.running.workers.worker import Batch, Fit

_JOBS_PER_QUEUE = 32

# A trial, and the plain entries to fit on it.
Assignment = tuple[PlannedTrial, Sequence[Entry]]


@dataclass(frozen=True)
class Workload:
    """The entries to run on some splits of one data set."""

    dataset: DatasetPlan
    splits: Sequence[int]
    entries: Sequence[Entry]

    def draw_splits(self) -> Iterator[SplitPlan]:
        return map(self.dataset.draw_split, self.splits if self.entries else ())


@dataclass(frozen=True, eq=False)
class Job:
    """A batch for one worker, with what it takes to cache and score its predictions."""

    dataset: DatasetPlan
    split: int
    number: int  # within its split
    trials: Sequence[PlannedTrial]  # one for each of the batch's problems
    digests: Sequence[str]  # of their rows
    keys: Mapping[Fit, bytes]
    batch: Batch
    features: Features
    dropped: set[str]  # the methods that were given up on this data set

    @property
    def group(self) -> tuple[str, int, int]:
        """Jobs with equal keys have the most work in common, and are listed one after another."""
        return self.dataset.label, self.split, self.number // _JOBS_PER_QUEUE

    def without(self, fits: set[Fit]) -> "Job":
        return replace(self, batch=self.batch.without(fits=fits))


class JobMaker:
    """Makes the jobs of one run."""

    def __init__(self, methods: Mapping[str, Packed]) -> None:
        self._methods = methods  # by the label of each plain entry
        self._dropped: dict[str, set[str]] = defaultdict(set)  # by data set

    def list_jobs(
        self, dataset: DatasetPlan, plan: SplitPlan, backbone: str, assignments: Iterable[Assignment]
    ) -> Iterator[Job]:
        """Yield a job for each run of trials that can share their pretraining, on one backbone's features."""
        features = plan.features[backbone]
        layout = digest_parts(features.views, features.scaling, features.names, features.imputes)
        wants_confidence = any(measure.info.needs_confidence for measure in dataset.metrics.values())
        # Confidence comes from the scores, so they tell whether it depends on the seed.
        wants_scores = wants_confidence or any(m.info.needs_scores for m in dataset.metrics.values())

        @functools.lru_cache(maxsize=64)
        def digest_rows(part: Selection | None) -> bytes:
            if part is None:
                return b""
            # A generator's size follows --shots, so its trials are named by their own rows alone.
            rows = (features.X[part.rows],) if dataset.provider.generated else (features.key, part.rows)
            return digest_parts(*rows, *encode_labels(part), part.task, part.weight, part.is_target, layout)

        def digest_problem(trial: PlannedTrial, problem: Problem) -> bytes:
            steps = problem.steps
            return digest_parts(
                *map(digest_rows, (problem.source, problem.train, trial.test, select_unlabelled(trial))),
                *(steps.classes, np.concatenate(steps.positions), np.array(list(map(len, steps.positions)))),
                *(steps.train_step, steps.test_step, steps.carries_memory),
                *(problem.scale_apart, problem.pretrain_seed, problem.seed),
                *(rows for fold, _ in problem.folds for rows in (fold.train.rows, fold.test_rows)),
                *([digest_rows(trial.unknown)] if problem.folds else []),
            )

        def find_group(assignment: Assignment) -> tuple[str, object]:
            trial = assignment[0]
            return trial.pretraining, digest_rows(trial.source) or trial.shots

        for number, (_, group) in enumerate(itertools.groupby(assignments, find_group)):
            trials, entries = zip(*group, strict=True)
            # Equal sources become one object, which is what a worker shares by.
            named = {entry.label for assigned in entries for entry in assigned if entry.info.needs_names}
            class_names = plan.features.load_names(backbone) if named else None
            problems = [
                replace(pose_problem(trial, plan.split, class_names), source=trials[0].source)
                for trial in trials
            ]
            if wants_confidence and not isinstance(trials[0], Fold):  # tuning chooses by the labels alone
                problems = [
                    add_calibration_folds(problem, plan.data, plan.split, trial)
                    for problem, trial in zip(problems, trials, strict=True)
                ]
            names = list(map(digest_problem, trials, problems))
            wording = [digest_parts(*vars(class_names).values())] if class_names else []
            by_label = defaultdict(list)  # a method's fits come together, so that it pretrains once
            for index, assigned in enumerate(entries):
                for entry in assigned:
                    by_label[entry.label].append(index)
            keys = {
                Fit(label, index): digest_parts(
                    self._methods[label].key, names[index], *(wording if label in named else ())
                )
                for label, indices in by_label.items()
                for index in indices
            }
            pickled = {label: self._methods[label].pickled for label in by_label}
            batch = Batch(problems, pickled, list(keys), wants_scores)
            digests, dropped = list(map(plan.digest, trials)), self._dropped[dataset.label]
            yield Job(dataset, plan.split.number, number, trials, digests, keys, batch, features, dropped)


def group_by_backbone(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Group entries by the features that they run on, since a job has one kind."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.backbone].append(entry)
    return groups
