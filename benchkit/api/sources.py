"""From what a user names, be it folders, files or objects, to one run and its question."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from benchkit.api.results import Results
from benchkit.protocols import BadInput
from benchkit.reports.folder import FILES
from benchkit.results import table
from benchkit.results.agreement import UNPAIRED, Source, check_pairing
from benchkit.results.analysis import Analysis
from benchkit.results.folder import EDITED, SUMMARY, TRIALS, read_run
from benchkit.results.importing.metrics import Better, find_metric, parse_directions, require_used, split_unit
from benchkit.results.importing.scores import import_scores
from benchkit.results.merge import merge_runs
from benchkit.results.migrations import recover_tallies
from benchkit.results.question import Question, pose_question, revise_question
from benchkit.results.run import Run
from benchkit.results.summary import parse_summary
from benchkit.stats.analysis import analyse

Given: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Results
_SPREADSHEET_DIGITS = 15  # the most that one keeps


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    value: Path | pd.DataFrame | Results
    is_scores: bool = False

    @property
    def folder(self) -> Path | None:
        """Of stored results."""
        if isinstance(self.value, Results):
            return self.value.folder
        return None if self.is_scores else self.value


def list_inputs(given: Sequence[Given]) -> list[Input]:
    if not given:
        raise BadInput("Name a comparison's folder, or a file of scores.")
    inputs = []
    for number, item in enumerate(given, start=1):
        if isinstance(item, pd.DataFrame | Results):
            kind = type(item).__name__
            name = f"the {kind}" if len(given) == 1 else f"{kind} {number}"
            inputs.append(Input(name, item, isinstance(item, pd.DataFrame)))
        elif isinstance(item, str | os.PathLike):
            path = Path(item).expanduser()
            if os.path.isfile(path) and path.name in FILES and (path.parent / SUMMARY).exists():
                path = path.parent
            is_file = not os.path.isdir(path) and (os.path.exists(path) or bool(path.suffix))
            inputs.append(Input(str(path), path, is_file))
        else:
            raise BadInput(
                f"An object of type {type(item).__name__} holds no results. Give folders, CSV files, "
                "DataFrames or Results, each as an argument of its own."
            )
    return inputs


def gather_run(inputs: Sequence[Input], asked: Mapping[str, Any], better: Better) -> tuple[Run, Question]:
    directions, asked = parse_directions(better), dict(asked)
    if directions and not any(one.is_scores for one in inputs):
        raise BadInput("--better is for files of scores. Stored results know which way is better: drop it.")
    stored = {one: _read_results(one.value) for one in inputs if not one.is_scores}
    sources = {one: Source(one.name, run) for one, (run, _) in stored.items()}
    for one in (one for one in inputs if one.is_scores):
        into = merge_runs(list(sources.values())) if sources else None
        sources[one] = Source(one.name, import_scores(one.value, one.name, into, asked["metric"], directions))
    if len(inputs) == len(stored) == 1:
        run, question = stored[inputs[0]]
        return run, revise_question(question, run, **asked)

    run = merge_runs([sources[one] for one in inputs])
    require_used(directions, run.metrics)
    if asked["metric"] and (found := find_metric(split_unit(asked["metric"])[0], run.metrics)):
        asked["metric"] = found[0]
    question = stored[inputs[0]][1] if inputs[0] in stored else pose_question(run)
    if not all(question.metric in dataset.metrics for dataset in run.datasets):
        question = replace(question, metric=None)
    looks = max((own.looks for _, own in stored.values()), key=len, default=())
    names = {label: name for _, own in reversed(stored.values()) for label, name in own.names.items()}
    question = replace(
        revise_question(replace(question, names=names), run, **asked), looks=looks, reframed={}
    )
    warnings = [warning for warning in run.input_warnings if not warning.startswith(UNPAIRED)]
    warnings += check_pairing(run, question.reference, question.metric)
    return replace(run, input_warnings=warnings), question


def _read_results(given: Path | Results) -> tuple[Run, Question]:
    if isinstance(given, Results):
        run, question, stored = parse_summary(given.summary, given.trials)
        return replace(run, tallies=given._tallies or recover_tallies(run, stored)), question
    run, question, stored = read_run(given)
    if EDITED in run.input_warnings and _has_lost_digits(run, question, stored):
        raise BadInput(
            f"{given / TRIALS} was saved with fewer digits than benchkit wrote, as a spreadsheet does. "
            f"Rounding makes and breaks ties, so the verdict could move. {table.CURE}"
        )
    return run, question


def _has_lost_digits(run: Run, question: Question, stored: Analysis) -> bool:
    """Whether a changed table was rounded, and by enough to show in the results."""
    values = run.table["value"].dropna().tolist()
    if any(float(f"{value:.{_SPREADSHEET_DIGITS}g}") != value for value in values):
        return False
    # Scores from elsewhere may never have had more digits, so there a deleted row is no sign of rounding.
    had_digits = any(dataset.rows for dataset in run.datasets)
    before = {(one.dataset, one.metric, one.shots, one.method): one for one in stored.scores}
    for now in analyse(run, question).scores:
        then = before.get((now.dataset, now.metric, now.shots, now.method))
        if then and now.metric in run.tested and (had_digits or now.n == then.n):
            pairs = ((now.mean, then.mean), (now.ci_high, then.ci_high))
            if not all(math.isclose(a or 0, b or 0, rel_tol=1e-13, abs_tol=1e-15) for a, b in pairs):
                return True
    return False
