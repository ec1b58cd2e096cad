"""Scoring answers as they arrive. Predictions are then let go, so memory grows only with the table."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from benchkit._utils.notices import describe_error
from benchkit.fitting.problems import Prediction, Problem
from benchkit.planning.study import DatasetPlan, Measure
from benchkit.protocols import Outcome, Shots, Trial
from benchkit.results.run import Chain, Choice, Tally
from benchkit.running.jobs import Job
from benchkit.running.outcomes import count_hits, describe_chain, list_outcomes, measure_skill, name_recalls
from benchkit.running.workers.messages import Fit


class Result(NamedTuple):
    dataset: str
    method: str
    split: int
    target: str
    shots: Shots
    status: str
    message: str
    digest: str
    values: Sequence[float]  # in the order of the study's metrics; NaN where there is none


@dataclass
class Cell:
    """A tally in the making."""

    recalls: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    tested: Counter[str] = field(default_factory=Counter)  # the trials that tested each class or task
    choices: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)
    unscored: bool = False
    skills: list[float] = field(default_factory=list)
    constant: int = 0
    parts: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))  # and metric
    chains: dict[str, Chain] = field(default_factory=dict)  # by target
    episodes: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # values, by metric
    failed: bool = False

    def finish(self, dataset: str, method: str, split: int, shots: Shots) -> Tally:
        parts: dict[str, dict[str, float]] = defaultdict(dict)
        for (part, metric), values in sorted(self.parts.items()) if not self.failed else ():
            parts[part][metric] = math.fsum(values) / len(values)
        return Tally(
            *(dataset, method, split, shots),
            recalls={
                name: (round(self.recalls[name], 12), count) for name, count in sorted(self.tested.items())
            },
            choices=[
                Choice(name, json.loads(value), at_edge, count)
                for (name, value, at_edge), count in sorted(self.choices.items())
            ],
            warnings=dict(sorted(self.warnings.items())),
            unscored=self.unscored,
            trials=len(self.skills),
            skill=math.fsum(self.skills),
            constant=self.constant,
            parts=dict(parts),
            chains=[self.chains[target] for target in sorted(self.chains)],
            episodes={
                metric: (len(values), math.fsum(values), math.fsum(value**2 for value in values))
                for metric, values in self.episodes.items()
            },
        )


@dataclass
class Record:
    """Everything that a run learnt."""

    results: list[Result] = field(default_factory=list)
    run: int = 0
    cached: int = 0
    targets: dict[tuple[str, str], int] = field(default_factory=dict)  # their order, by data set
    data_hashes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    test_shares: dict[tuple[str, Shots], float] = field(default_factory=dict)  # test rows per row learnt from
    # By data set, method, split and shots.
    cells: dict[tuple[str, str, int, Shots], Cell] = field(default_factory=lambda: defaultdict(Cell))
    broken_metrics: dict[str, str] = field(default_factory=dict)
    adapting: set[str] = field(default_factory=set)  # the data sets whose trials have two domains
    transductive: set[str] = field(default_factory=set)  # the methods that read test rows as unlabelled ones

    def expect(self, job: Job) -> None:
        for trial in job.trials:
            self.targets.setdefault((job.study.label, trial.target), len(self.targets))
            if trial.train.is_target is not None:
                self.adapting.add(job.study.label)
            learnt = len(trial.train.rows)
            if (
                trial.source is not None and trial.source.task is None
            ):  # other tasks' rows are no sample of this
                learnt += len(trial.source.rows)
            key, share = (job.study.label, trial.shots), len(trial.test.rows) / max(learnt, 1)
            self.test_shares[key] = max(share, self.test_shares.get(key, 0))

    def add(self, job: Job, fit: Fit, answer: Prediction) -> None:
        study, trial, problem = job.study, job.trials[fit.problem], job.batch.problems[fit.problem]
        cell, values = (
            self.cells[study.label, fit.method, job.split, trial.shots],
            [math.nan] * len(study.metrics),
        )
        cell.failed |= answer.status != "ok"
        if answer.read_unlabelled and trial.transductive:
            self.transductive.add(fit.method)
        if answer.status == "ok":
            outcomes = list_outcomes(trial, problem, answer)
            scores = {
                label: self._score(label, measure, outcomes) for label, measure in study.metrics.items()
            }
            if trial.test.episode is not None:
                # An episode may have no value, as AUC has none where its queries are of one class.
                scores = {label: _drop_missing(own) for label, own in scores.items()}
                for label in study.tested:
                    cell.episodes[label] += scores[label]
            values = list(map(_average, scores.values()))
            cell.unscored |= job.batch.wants_scores and answer.scores is None
            self._tally(cell, study, trial, problem, answer)
        where = (study.label, fit.method, job.split, trial.target, trial.shots)
        self.results.append(Result(*where, answer.status, answer.message, job.digests[fit.problem], values))

    def _tally(
        self, cell: Cell, study: DatasetPlan, trial: Trial, problem: Problem, answer: Prediction
    ) -> None:
        classes = problem.classes
        recalls, tested = count_hits(trial, classes, answer)
        if (skill := measure_skill(recalls, tested)) is not None:
            cell.skills.append(skill)
            cell.constant += bool(np.ptp(np.asarray(answer.predicted)) == 0)
        # A scenario need not heed --shots.
        if trial.shots == study.split.shots[0] or trial.shots not in study.split.shots:
            for name, recall in name_recalls(trial, classes, recalls, tested).items():
                cell.recalls[name] += recall
                cell.tested[name] += 1
        for name, value in answer.chosen.items():
            shown = float(f"{value:.3g}") if isinstance(value, float) else value
            cell.choices[name, json.dumps(shown), name in answer.at_edge] += 1
        cell.warnings.update(set(answer.warnings))
        parts = study.fixed.parts[trial.test.rows] if study.fixed else None
        if chain := describe_chain(trial, problem, answer, parts):
            cell.chains[trial.target] = chain
        for part in () if parts is None else np.unique(parts):
            outcomes = list_outcomes(trial, problem, answer, parts == part)
            for label, measure in study.metrics.items():
                if not math.isnan(value := _average(_drop_missing(self._score(None, measure, outcomes)))):
                    cell.parts[str(part), label].append(value)

    def _score(self, label: str | None, measure: Measure, outcomes: Sequence[Outcome]) -> list[float]:
        """Without a label, on a part of the test rows: there, a metric may well have no value."""
        if measure.info.needs_scores and outcomes[0].scores is None:
            return []
        try:
            return [float(measure.metric.score(outcome)) for outcome in outcomes]
        except Exception as error:
            if label is not None:
                self.broken_metrics.setdefault(label, describe_error(error))
            return []


def _drop_missing(values: Sequence[float]) -> list[float]:
    return [value for value in values if math.isfinite(value)]


def _average(values: Sequence[float]) -> float:
    if not values or not all(map(math.isfinite, values)):
        return math.nan
    return values[0] if len(set(values)) == 1 else math.fsum(values) / len(values)
