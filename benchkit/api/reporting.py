"""From a run to its results, its folder and MLflow. Nothing here fits."""

import operator
import os
import re
import shlex
import tempfile
import uuid
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from benchkit._utils import files
from benchkit._utils.notices import format_shots_list, say, sort_shots, warn
from benchkit.api.results import Results
from benchkit.api.sources import Given, Input, gather_run, list_inputs
from benchkit.planning.options import Options, gather_options, validate_shots
from benchkit.protocols import BadInput, Shots
from benchkit.protocols.basics import Family, Pairs, Spread, Test
from benchkit.registry.specs import format_label, split_list
from benchkit.reports import folder as reports
from benchkit.reports.findings import Findings, Part
from benchkit.reports.verdict import write_verdict
from benchkit.results.importing.metrics import Better, parse_directions
from benchkit.results.names import find_label, name_run
from benchkit.results.question import Question, arrange_run
from benchkit.results.run import Run
from benchkit.results.summary import dump_summary
from benchkit.stats.analysis import analyse
from benchkit.tracking import runs
from benchkit.tracking.errors import RefusalError, TrackingError
from benchkit.tracking.layout import TrackedComparison
from benchkit.tracking.store import Store


def load(
    folder: Given,
    *more: Given,
    reference: str | None = None,
    metric: str | None = None,
    alpha: float | None = None,
    pairs: Pairs | None = None,
    family: Family | None = None,
    margin: float | None = None,
    better: Better = None,
    rename: Mapping[str, str] | None = None,
    test: Test | None = None,
    test_share: float | None = None,
    spread: Spread | None = None,
    methods: str | Sequence[str] | None = None,
    datasets: str | Sequence[str] | None = None,
    shots: Shots | str | Sequence[Shots] | None = None,
) -> Results:
    """Read results or scores, merge them and test the differences. Nothing is fitted or written.

    Parameters
    ----------
    folder, *more : str, Path, DataFrame or Results
        A comparison's folder or results, or scores from elsewhere in a CSV file or a DataFrame. A file takes
        options in brackets, and a DataFrame in a pair, as in ``(frame, {"method": "model_name"})``.
    reference, metric, alpha, pairs, family, margin : optional
        The question; by default, the first source's. `metric` also names scores that name none.
    better : {"higher", "lower"}, or a dict of these by metric, optional
        The direction of imported metrics that benchkit does not know.
    rename : dict of str to str, optional
        The names to show, by the label of a method or data set. An empty name takes a stored one back.
    test : {"crossed", "wilcoxon"}, optional
        Whether to decide for new data, or for the rows at hand. By default, as the first source did.
    test_share : float, optional
        For imported scores, the share of the data that one split tests, which a claim about new data needs.
    spread : {"interval", "sd"}, optional
        What stands beside a score in the paper's table.
    methods, datasets, shots : list, optional
        Show only these in the verdict, the tables and the figures. Every test keeps the whole study's
        correction, and `Results.summary` and its DataFrames stay whole.

    Returns
    -------
    Results
        Its `folder` is None for a merge or an import.

    Raises
    ------
    BadInput
        If a source cannot be read, or the sources cannot be paired.

    Warns
    -----
    UserWarning
        Of what a merge or an import assumed or left out.
    """
    inputs = list_inputs([folder, *more])
    asked = _check_question(
        reference,
        metric,
        test_share,
        alpha=alpha,
        pairs=pairs,
        family=family,
        test=test,
        margin=margin,
        rename=rename,
        spread=spread,
    )
    run, question = gather_run(inputs, asked, better)
    if more or inputs[0].is_scores:
        for warning in run.input_warnings:
            warnings.warn(warning, stacklevel=2)
    part = _choose_part(run, question, methods, datasets, shots)
    return answer_question(run, question, None if more else inputs[0].folder, part)[1]


def report(
    *sources: Given,
    reference: str | None = None,
    metric: str | None = None,
    alpha: float | None = None,
    pairs: Pairs | None = None,
    family: Family | None = None,
    margin: float | None = None,
    better: Better = None,
    rename: Mapping[str, str] | None = None,
    test: Test | None = None,
    test_share: float | None = None,
    spread: Spread | None = None,
    methods: str | Sequence[str] | None = None,
    datasets: str | Sequence[str] | None = None,
    shots: Shots | str | Sequence[Shots] | None = None,
    out: str | os.PathLike[str] | None = None,
    track: bool = False,
    tracking_uri: str | None = None,
    experiment: str | None = None,
    run_name: str | None = None,
) -> Results:
    """Do as `load` does, and write the whole report.

    Parameters
    ----------
    *sources : str, Path, DataFrame or Results
        As for `load`, or the ids of MLflow runs.
    reference, metric, alpha, pairs, family, margin, better, rename, test, test_share, spread : optional
        As for `load`.
    methods, datasets, shots : list, optional
        As for `load`. The folder keeps the whole study.
    out : str or Path, optional
        By default a lone folder is drawn again in place, and anything else gets a new folder.
    track : bool, default=False
        Log to MLflow, or update the names and files there.
    tracking_uri, experiment, run_name : str, optional
        As for `compare`.

    Returns
    -------
    Results

    Raises
    ------
    BadInput
        As for `load`, or if `out` would overwrite a source.
    """
    asked = _check_question(
        reference,
        metric,
        test_share,
        alpha=alpha,
        pairs=pairs,
        family=family,
        test=test,
        margin=margin,
        rename=rename,
        spread=spread,
    )
    options = gather_options(
        {"out": out, "track": track, "tracking_uri": tracking_uri, "experiment": experiment},
        {"run_name": run_name},
    )
    inputs, folder = list_inputs(sources), options.out
    is_new = len(inputs) > 1 or inputs[0].is_scores
    with tempfile.TemporaryDirectory() as scratch:
        fetched = [_fetch(item, options, Path(scratch, str(number))) for number, item in enumerate(inputs)]
        run, question = gather_run(fetched, asked, better)
        origin = None if is_new else fetched[0].folder
        figure = reports.read_own_figure(origin) if origin and run.experiment else {}
    part = _choose_part(run, question, methods, datasets, shots)
    if part and options.track:
        raise BadInput("MLflow keeps whole comparisons. Drop --track, or --methods, --datasets and --shots.")
    if is_new:
        run = replace(run, config=None, command=_write_command(inputs, asked, better))
        for note in run.notes:
            say(note)
        if folder:
            _require_apart(folder, inputs)
    elif fetched[0] is not inputs[0]:
        folder = folder or files.home() / f"run-{inputs[0].name}"
    folder = folder or origin or name_folder(run, uuid.uuid4().hex)
    question = replace(question, title=options.run_name or question.title)
    if is_new:
        question = reports.recall_styles(folder, run, question)
    findings, results = answer_question(run, question, folder, part)
    for warning in findings.analysis.warnings:
        warn(warning)
    store = Store.at(options.tracking_uri) if options.track else None
    reports.claim_folder(folder, run.id)
    in_place = origin and isinstance(inputs[0].value, Path) and folder.resolve() == origin.resolve()
    reports.write_folder(folder, run, results.summary, findings, figure, keep_trials=bool(in_place))
    return log_results(results, findings, folder, store, options)


def name_folder(run: Run, suffix: str) -> Path:
    return files.home() / f"{run.created[:19].replace(':', '').replace('T', '-')}-{suffix[:6]}"


def answer_question(
    run: Run, question: Question, folder: Path | None, part: Part | None = None
) -> tuple[Findings, Results]:
    analysis = analyse(run, question)
    findings = Findings(run, question, analysis, part)
    summary = dump_summary(run, question, analysis, write_verdict(findings.whole))
    return findings, Results(folder, summary, run.table, _run=run, _part=part)


def _choose_part(run: Run, question: Question, methods: Any, datasets: Any, shots: Any) -> Part | None:
    """Return what to show of a run, by labels or short names, or None for all of it."""
    if methods is None and datasets is None and shots is None:
        return None
    names = name_run(run, question.names)

    def find(given: Any, known: Mapping[str, str], kind: str) -> list[str]:
        items = [given] if isinstance(given, str) else list(given or known)
        # A name may hold a comma.
        words = ([item] if item in (*known, *known.values()) else split_list(str(item)) for item in items)
        return list(dict.fromkeys(find_label(word, known, kind) for group in words for word in group)) or [
            *known
        ]

    labels = find(datasets, names.datasets, "data set")
    present = sort_shots(count for row in run.datasets if row.label in labels for count in row.shots)
    wanted = present if shots is None else validate_shots(shots)
    if not wanted or not set(wanted) <= set(present):
        raise BadInput(
            f"These results have scores only {format_shots_list(present)}. Give --shots some of those."
        )
    order = {label: names.methods[label] for label in arrange_run(run, question).labels}
    return Part(find(methods, order, "method"), labels, wanted)


def log_results(
    results: Results,
    findings: Findings,
    folder: Path,
    store: Store | None,
    options: Options,
    call: Callable[..., Any] = operator.call,
) -> Results:
    if store is None:
        return results
    try:
        links = call(runs.log, store, options.experiment, TrackedComparison.of(findings), folder)
        return replace(results, links=links)
    except TrackingError as error:
        words = ["benchkit", "report", str(folder), "--track"]
        same = "" if store == Store.at(None) else ", with the same --tracking-uri"
        if isinstance(error, RefusalError):  # the same command would be refused again
            same = ", with that changed"
        elif options.experiment != Options.experiment:
            words += ["--experiment", options.experiment]
        warn(f"{error} The results are safe on disk. To log them later, run `{shlex.join(words)}`{same}.")
        return replace(results, tracking_error=str(error))


def _check_question(
    reference: str | None, metric: str | None, test_share: float | None, **given: object
) -> dict[str, Any]:
    if test_share is not None and not (isinstance(test_share, Real) and 0 < test_share < 1):
        raise BadInput(f"--test-share must lie between 0 and 1, such as 0.2 for a fifth, not {test_share}.")
    checked = vars(gather_options(given))
    return {"reference": reference, "metric": metric, "test_share": test_share} | {
        key: None if value is None else checked[key] for key, value in given.items()
    }


def _fetch(given: Input, options: Options, into: Path) -> Input:
    """The input itself, unless it is an MLflow run's id."""
    if not re.fullmatch("[0-9a-f]{32}", given.name) or os.path.exists(given.name):
        return given
    store = Store.at(options.tracking_uri)
    into.mkdir()
    try:
        return Input(given.name, runs.download(store, given.name, into))
    except RefusalError:
        raise
    except TrackingError as error:
        raise BadInput(f"{error} Check the run's id, and --tracking-uri or BENCHKIT_HOME.") from None


def _require_apart(out: Path, inputs: Sequence[Input]) -> None:
    for item in inputs:
        if item.folder and item.folder.resolve() == out.resolve():
            raise BadInput(
                f"--out {out} is the folder of {item.name}, which is to stay as it is. "
                "Give the report a folder of its own."
            )


def _write_command(inputs: Sequence[Input], asked: Mapping[str, Any], better: Better) -> str | None:
    if not all(isinstance(item.value, Path) for item in inputs):
        return None
    flags = [(flag, str(value)) for flag, value in asked.items() if value is not None and flag != "rename"]
    flags += [("rename", f"{label}={name}") for label, name in (asked["rename"] or {}).items()]
    flags += [
        ("better", f"{name}={'higher' if higher else 'lower'}".removeprefix("="))
        for name, higher in parse_directions(better).items()
    ]
    words = [word for flag, value in flags for word in (f"--{flag.replace('_', '-')}", value)]
    return shlex.join(
        ["benchkit", "report", *(format_label(item.name, item.options) for item in inputs), *words]
    )
