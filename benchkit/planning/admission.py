"""What can be known, before any fitting, of how a method meets a study's trials."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchkit._utils.notices import describe_error
from benchkit.fitting.classifiers.adapter import AdaptingMethod, EstimatorMethod
from benchkit.fitting.problems import Features, pose_problem
from benchkit.fitting.workspace import Workspace
from benchkit.planning import costs
from benchkit.planning.entry import Entry
from benchkit.planning.study import DatasetPlan, SplitPlan
from benchkit.protocols import BadInput


def admit(
    entries: Sequence[Entry],
    named: Container[str],
    studies: Sequence[DatasetPlan],
    draws: Sequence[SplitPlan],
    sizes: costs.Sizes | None,
) -> tuple[list[Entry], list[str]]:
    """Those that can run, and notes on the others. One that was asked for by name is refused instead.

    Without `sizes`, none is held to this machine's memory.
    """

    def explain(form: Entry) -> str | None:
        return (sizes and costs.explain_excess(form, sizes)) or _find_obstacle(form, studies, draws)

    obstacles = {one.label: next(filter(None, map(explain, one.list_forms())), None) for one in entries}
    admitted = [one for one in entries if not obstacles[one.label]]
    for label, obstacle in obstacles.items():
        if obstacle and (label in named or not admitted):
            raise BadInput(obstacle)
    return admitted, [f"Left out: {obstacle}" for obstacle in obstacles.values() if obstacle]


def _find_obstacle(entry: Entry, studies: Sequence[DatasetPlan], draws: Sequence[SplitPlan]) -> str | None:
    """Why the method says that it cannot learn from the first split's rows, if it does."""
    if entry.info.validate_rows is None:
        return None
    for study, draw in zip(studies, draws, strict=True):
        data = study.furnish(draw, entry.variant).data
        features = Features("", data.X, data.views, data.scaling, data.feature_names)
        for trial in draw.trials:
            supply = Workspace(features).supply(pose_problem(trial, draw.split), entry.info.unscaled)
            distinct = np.sort(np.unique(trial.train.rows, return_index=True)[1])
            try:
                entry.info.validate_rows(supply.gather_train(distinct))
            except ValueError as error:
                return f"{entry.label} cannot run on {study.label}: {error}"
            except Exception as error:
                raise BadInput(f"validate_rows of {entry.label} failed: {describe_error(error)}") from error
    return None


def add_protocol_remarks(entry: Entry, draws: Sequence[SplitPlan]) -> Entry:
    return replace(entry, remarks=(*entry.remarks, *_remark(entry, draws)))


def _remark(entry: Entry, draws: Sequence[SplitPlan]) -> Iterator[str]:
    if entry.info.unscaled and any(draw.data.scaling != "none" for draw in draws):
        yield "Takes the rows without the data set's scaling."
    marks = (trial.train.is_target for draw in draws for trial in draw.trials)
    if isinstance(entry.method, AdaptingMethod) and any(map(np.any, marks)):
        yield "Gets the labelled target rows without their labels."
    if any(trial.stages for draw in draws for trial in draw.trials):
        is_classifier = isinstance(entry.method, EstimatorMethod)
        if entry.info.carry is None:
            yield (
                f"Has no {'partial_fit' if is_classifier else 'carry'}, "
                "so it was refitted at each stage on all "
                "rows so far. They count as its memory."
            )
        elif is_classifier:
            yield "Learnt stage by stage, with one call of partial_fit for each."
