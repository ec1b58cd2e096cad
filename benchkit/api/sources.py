"""From what a user names, be it folders, files or objects, to one run and its question."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from benchkit._utils.notices import join_words
from benchkit.api.results import Results
from benchkit.protocols import BadInput
from benchkit.registry.specs import parse_spec
from benchkit.reports.folder import FILES
from benchkit.results import table
from benchkit.results.agreement import UNPAIRED, Source, check_pairing
from benchkit.results.analysis import Analysis, Score
from benchkit.results.folder import EDITED, SUMMARY, TRIALS, read_run
from benchkit.results.importing.metrics import Better, find_metric, parse_directions, require_used, split_unit
from benchkit.results.importing.scores import import_scores
from benchkit.results.importing.sheet import open_sheet
from benchkit.results.merge import merge_runs
from benchkit.results.question import Question, pose_question, revise_question
from benchkit.results.run import DatasetRecord, Resampling, Run
from benchkit.results.summary import parse_summary
from benchkit.running.imported import describe_rows, import_predictions, read_rows
from benchkit.stats.analysis import analyse

Given: TypeAlias = str | os.PathLike[str] | pd.DataFrame | tuple[pd.DataFrame, Mapping[str, object]] | Results
_SPREADSHEET_DIGITS = 15  # the most that one keeps
_EDITED_LIMIT = "the scores were edited after the run"


@dataclass(frozen=True, eq=False)
class Input:
    """A source of results, as the user named it."""

    name: str
    value: Path | pd.DataFrame | Results
    is_scores: bool = False
    options: Mapping[str, object] = field(default_factory=dict)  # for a table of scores

    @property
    def folder(self) -> Path | None:
        """The folder of stored results, or None."""
        if isinstance(self.value, Results):
            return self.value.folder
        return None if self.is_scores else self.value


def list_inputs(given: Sequence[Given]) -> list[Input]:
    """Tell folders, results and tables of scores apart."""
    if not given:
        raise BadInput("Name a comparison's folder, or a file of scores.")
    inputs = []
    for number, item in enumerate(given, start=1):
        options: Mapping[str, object] = {}
        if isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Mapping):
            item, options = item
        elif isinstance(item, str) and not os.path.exists(os.path.expanduser(item)):
            item, options = parse_spec(item)
        if isinstance(item, pd.DataFrame | Results):
            kind = type(item).__name__
            name = f"the {kind}" if len(given) == 1 else f"{kind} {number}"
            inputs.append(Input(name, item, isinstance(item, pd.DataFrame), options))
        elif isinstance(item, str | os.PathLike):
            path = Path(item).expanduser()
            if os.path.isfile(path) and path.name in FILES and (path.parent / SUMMARY).exists():
                path = path.parent
            is_file = not os.path.isdir(path) and (os.path.exists(path) or bool(path.suffix))
            inputs.append(Input(str(path), path, is_file, options))
        else:
            raise BadInput(
                f"An object of type {type(item).__name__} holds no results. Give folders, CSV files, "
                "DataFrames or Results, each as an argument of its own."
            )
        if options and not inputs[-1].is_scores:
            raise BadInput(f"{inputs[-1].name} is no table of scores, and so takes no options. Drop them.")
    return inputs


def gather_run(inputs: Sequence[Input], asked: Mapping[str, Any], better: Better) -> tuple[Run, Question]:
    """Read and merge the sources, and return their run with the question that is now asked."""
    directions, asked = parse_directions(better), dict(asked)
    if directions and not any(item.is_scores for item in inputs):
        raise BadInput("--better is for files of scores. Stored results know which way is better: drop it.")
    stored = {item: _read_results(item.value) for item in inputs if not item.is_scores}
    sources = {item: Source(item.name, run) for item, (run, _) in stored.items()}
    designs: dict[str, list[Resampling]] = {}
    tables = [item for item in inputs if item.is_scores]
    earlier = [merge_runs(list(sources.values()))] if sources and tables else []
    for item in tables:
        if (rows := read_rows(item.value, item.name)) is None:
            sheet = open_sheet(item.value, item.name, item.options)
            earlier.append(import_scores(sheet, earlier, asked["metric"], directions))
        elif "predicted" in rows:
            earlier.append(import_predictions(rows, item.name, earlier, asked["metric"]))
        else:
            designs |= describe_rows(rows, item.name)
            continue
        sources[item] = Source(item.name, earlier[-1])
    if not sources:
        raise BadInput(f"{inputs[0].name} has rows and no results. Add the columns method and predicted.")
    if len(inputs) == len(stored) == 1:
        run, question = stored[inputs[0]]
        return run, revise_question(question, run, **asked)

    inputs = [item for item in inputs if item in sources]
    run = _add_designs(merge_runs([sources[item] for item in inputs]), designs)
    require_used(directions, run.metrics)
    if asked["metric"] and (found := find_metric(split_unit(asked["metric"])[0], run.metrics)):
        asked["metric"] = found[0]
    question = stored[inputs[0]][1] if inputs[0] in stored else pose_question(run)
    if not all(question.metric in dataset.metrics for dataset in run.datasets):
        question = replace(question, metric=None)
    questions = [question for _, question in stored.values()]
    # Whatever any source has spent on its looks stays spent.
    spent = min(
        (other for other in questions if other.looks),
        key=lambda other: other.level / other.alpha,
        default=question,
    )
    share = spent.alpha_share if spent.test == question.test else None
    names = {label: name for other in reversed(questions) for label, name in other.names.items()}
    question = replace(question, names=names, looks=spent.looks, alpha_share=share)
    question = replace(revise_question(question, run, **asked), reframed={}, rank_every_set=False, title="")
    warnings = [warning for warning in run.input_warnings if not warning.startswith(UNPAIRED)]
    warnings += check_pairing(run, question.reference, question.metric)
    return replace(run, input_warnings=warnings), question


def _add_designs(run: Run, designs: Mapping[str, Sequence[Resampling]]) -> Run:
    """Give imported scores the resampling of the rows that they were computed on."""
    labels = [dataset.label for dataset in run.datasets]
    if len(designs) == len(labels) == 1:  # scores need not name their only data set
        designs = dict(zip(labels, designs.values(), strict=True))
    if designs and not set(designs) & set(labels):
        raise BadInput(
            f"The rows are of {join_words(designs)}, and the scores of {join_words(labels)}. Name them alike."
        )

    def adopt(dataset: DatasetRecord) -> DatasetRecord:
        found = designs.get(dataset.label, ())
        if len(found) == len(dataset.shots) == 1:  # nor their only number of shots
            found = [replace(found[0], shots=dataset.shots[0])]
        return replace(dataset, resampling=found) if found and not dataset.rows else dataset

    return replace(run, datasets=list(map(adopt, run.datasets)))


def _read_results(given: Path | Results) -> tuple[Run, Question]:
    if isinstance(given, Results):
        run, question, _ = parse_summary(given.summary, given.trials)
        whole = given._run or run
        return replace(run, measurements=whole.measurements, predictions=whole.predictions), question
    run, question, stored = read_run(given)
    if EDITED not in run.input_warnings:
        return run, question
    moved = _list_moved_scores(run, question, stored)
    # Scores from elsewhere may never have had more digits, so there a deleted row is no sign of rounding.
    had_digits = any(dataset.rows for dataset in run.datasets)
    is_rounded = all(
        float(f"{value:.{_SPREADSHEET_DIGITS}g}") == value for value in run.table["value"].dropna()
    )
    if is_rounded and any(had_digits or now.n == then.n for now, then in moved):
        raise BadInput(
            f"{given / TRIALS} was saved with fewer digits than benchkit wrote, as a spreadsheet does. "
            f"Rounding makes and breaks ties, so the verdict could move. {table.CURE}"
        )
    edited = {now.dataset for now, _ in moved}
    datasets = [
        replace(dataset, limits=[*dataset.limits, _EDITED_LIMIT])
        if dataset.label in edited and _EDITED_LIMIT not in dataset.limits
        else dataset
        for dataset in run.datasets
    ]
    return replace(run, datasets=datasets), question


def _list_moved_scores(run: Run, question: Question, stored: Analysis) -> list[tuple[Score, Score]]:
    """Return the tested scores that a changed table gives otherwise, each with the stored one."""
    before = {(item.dataset, item.metric, item.shots, item.method): item for item in stored.scores}
    moved = []
    for now in analyse(run, question).scores:
        if now.metric in run.tested and (
            then := before.get((now.dataset, now.metric, now.shots, now.method))
        ):
            pairs = ((now.mean, then.mean), (now.ci_high, then.ci_high))
            if not all(math.isclose(a or 0, b or 0, rel_tol=1e-13, abs_tol=1e-15) for a, b in pairs):
                moved.append((now, then))
    return moved
