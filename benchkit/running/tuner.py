"""Choosing among a tuned entry's candidates, by their answers on a trial's folds."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from benchkit.fitting.answers import read_choices
from benchkit.fitting.problems import Prediction
from benchkit.planning.entry import Entry
from benchkit.planning.study import DatasetPlan, SplitPlan
from benchkit.planning.tuning.folds import Fold, explain_no_folds, list_folds, turn_back
from benchkit.protocols import Shots, Trial
from benchkit.registry.info import ModelInfo
from benchkit.running.jobs import Job
from benchkit.running.outcomes import list_outcomes
from benchkit.running.workers.messages import Fit

Place = tuple[str, int, str, Shots]  # a trial's data set, split, target and shots


@dataclass
class _Showing:
    """One candidate on one trial's folds."""

    scores: list[float] = field(default_factory=list)  # by the verdict's metric, higher being better
    accuracies: list[float] = field(default_factory=list)  # for where that has no value
    seconds: float = 0.0
    failure: Prediction | None = None
    saw_target: bool = False
    guesses: dict[str, NDArray] = field(default_factory=dict)  # by fold, on the way out of the circular score


@dataclass(frozen=True)
class Decision:
    winner: Entry | None
    tuning: Prediction  # what it adds to the winner's answer; or, without a winner, the trial's failure

    def amend(self, answer: Prediction) -> Prediction:
        """Only the winner's memory counts, but all candidates' time does."""
        tuning = self.tuning
        return replace(
            answer,
            fit_seconds=answer.fit_seconds + tuning.fit_seconds,
            chosen={**answer.chosen, **tuning.chosen},
            at_edge=[*(name for name in answer.at_edge if name not in tuning.chosen), *tuning.at_edge],
            warnings=(*answer.warnings, *tuning.warnings),
            read_unlabelled=answer.read_unlabelled or tuning.read_unlabelled,
        )


class Tuner:
    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout or 0.0
        self._showings: dict[Place, dict[str, _Showing]] = defaultdict(lambda: defaultdict(_Showing))

    def note(self, job: Job, fit: Fit, answer: Prediction) -> None:
        fold, problem = job.trials[fit.problem], job.batch.problems[fit.problem]
        assert isinstance(fold, Fold)
        showing = self._showings[job.study.label, job.split, fold.owner, fold.shots][fit.method]
        showing.seconds += self._timeout if answer.status == "timeout" else answer.fit_seconds
        showing.saw_target |= answer.read_unlabelled or fold.held is not None
        if answer.status != "ok":
            showing.failure = answer
        elif fold.held is not None:
            assert answer.predicted is not None
            showing.guesses[fold.target] = answer.predicted
        else:
            outcomes = list_outcomes(fold, problem, answer)
            showing.accuracies.append(_average([np.mean(one.y == one.predicted) for one in outcomes]))
            measure = job.study.metrics[job.study.tested[0]]
            with contextlib.suppress(Exception):  # on a fold, a metric may well have no value
                if answer.scores is not None or not measure.info.needs_scores:
                    score = _average([float(measure.metric.score(one)) for one in outcomes])
                    showing.scores.append(score if measure.info.higher_is_better else -score)

    def count_ways_back(self) -> int:
        showings = (one for own in self._showings.values() for one in own.values())
        return sum(len(one.guesses) for one in showings if not one.failure)

    def list_ways_back(self, study: DatasetPlan, draw: SplitPlan) -> Iterator[tuple[str, Fold]]:
        """Each with the label of the one candidate that it is for."""
        for trial in draw.trials:
            showings = self._showings[study.label, draw.split.number, trial.target, trial.shots]
            labels = [label for label, one in showings.items() if one.guesses and not one.failure]
            for fold in list_folds(study, draw, trial) if labels else ():
                for label in labels:
                    guesses = np.unique(fold.train.y)[showings[label].guesses.pop(fold.target)]
                    yield label, turn_back(fold, guesses, draw.split)

    def decide(self, entry: Entry, study: DatasetPlan, draw: SplitPlan, trial: Trial) -> Decision:
        own = self._showings[study.label, draw.split.number, trial.target, trial.shots]
        if not (tried := [(form, own.pop(form.label)) for form in entry.list_forms() if form.label in own]):
            return Decision(None, Prediction("error", explain_no_folds(draw.data, trial)))
        failures = [(form, showing.failure) for form, showing in tried if showing.failure]
        if not (sound := [(form, showing) for form, showing in tried if not showing.failure]):
            form, failure = failures[0]
            message = f"Every candidate failed. With {form.spell_values()}: {failure.message}"
            return Decision(None, Prediction(failure.status, message))
        scores = np.array([_average(showing.scores) for _, showing in sound])
        if np.isnan(scores).all():
            scores = np.array([_average(showing.accuracies) for _, showing in sound])
        best = [sound[place][0] for place in np.flatnonzero(scores >= np.nanmax(scores) - 1e-12)]
        winner = best[(len(best) - 1) // 2]  # the middle of a plateau is the safest place on it
        choices = {one.label: read_choices(ModelInfo(chosen_=one.given, grids_=entry.space)) for one in best}
        chosen, at_edge = choices[winner.label]
        return Decision(
            winner,
            Prediction(
                fit_seconds=math.fsum(showing.seconds for _, showing in tried),
                chosen=chosen,
                at_edge=[name for name in at_edge if all(name in edges for _, edges in choices.values())],
                warnings=[_describe_loss(form, failure) for form, failure in failures],
                read_unlabelled=any(showing.saw_target for _, showing in tried),
            ),
        )


def _describe_loss(form: Entry, failure: Prediction) -> str:
    cause = failure.message.splitlines()[0].rpartition("The last failure: ")[2]
    return f"The candidate {form.spell_values()} failed, and was left out: {cause[:200]}"


def _average(values: Sequence[float]) -> float:
    """Whatever order they came in."""
    finite = [value for value in values if math.isfinite(value)]
    return math.fsum(finite) / len(finite) if finite else math.nan
