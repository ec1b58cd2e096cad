"""Which blocks each output has, and in what order: the terminal, the report, MLflow, an appendix."""

import shlex
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

import pandas as pd

from benchkit._utils.notices import count_noun, format_shots, join_words
from benchkit.reports import tables
from benchkit.reports.blocks import Block, Code, Folded, Heading, Image, Points, Table, Text
from benchkit.reports.breakdowns import list_breakdowns
from benchkit.reports.design import (
    advise_test_share,
    describe_design,
    describe_intervals,
    describe_part,
    list_test_notes,
)
from benchkit.reports.findings import Findings
from benchkit.reports.leaderboard import tabulate_grid, tabulate_leaderboards, tabulate_scores
from benchkit.reports.paper_table import PaperTable
from benchkit.reports.sweeps import list_sweeps
from benchkit.reports.verdict import list_tested_across, write_verdict
from benchkit.results.analysis import Failure
from benchkit.results.run import DatasetRecord
from benchkit.stats.errors import count_confusions, read_answers

_MOST_ROWS = 12  # of a table of tests in the terminal, unless the methods are more
_CONFUSIONS = 8


def name_figure(kind: str, findings: Findings, dataset: DatasetRecord) -> str:
    """Return the name of a data set's figure. Sets are numbered, since a label can be any text."""
    return kind if len(findings.datasets) == 1 else f"{kind}-{findings.datasets.index(dataset) + 1}"


def write_title(findings: Findings) -> str:
    """Return what a comparison is called if it has no name."""
    first, *others = map(findings.name_method, findings.methods)
    rivals = join_words(others) if len(others) <= 3 else count_noun(len(others), "other method")
    return f"{first}{f' against {rivals}' if others else ''} on {findings.format_where(2)}"


def list_terminal_blocks(findings: Findings) -> list[Block]:
    """Return the one screen of the terminal and of a notebook. The verdict is last, where the eye lands."""
    failures = [
        _describe_failure(findings, row) + row.example.partition("\n")[0]
        for row in findings.analysis.failures
    ]
    blocks = list(_show_answer(findings))
    if failures:
        blocks += [Heading("Failures (tracebacks are in the report)"), Points(failures)]
    verdict = Points(write_verdict(findings), "verdict")
    return _prune([*blocks, _join_notes(findings), Text(findings.doubt), Heading("Verdict"), verdict])


def list_blocks(findings: Findings, figures: Container[str]) -> list[Block]:
    """Return the report, with those of its figures that were drawn: the answer, and then folded details."""
    sections = list(_list_sections(findings))
    images = [block for section in sections for block in section.blocks if isinstance(block, Image)]
    drawn = {image.name: image for image in images if image.name in figures}
    main = next((drawn.pop(name) for name in _list_main_figures(findings) if name in drawn), None)
    failures = [
        _describe_failure(findings, row) + "See Failures, below." for row in findings.analysis.failures
    ]
    opening: list[Block] = [
        Heading(findings.question.title or write_title(findings), 1),
        Points(write_verdict(findings), "verdict"),
        Points([*map(findings.shorten_paths, findings.analysis.warnings), *failures], "warning"),
        *_show_answer(findings),
        _join_notes(findings),
        *([main] if main else []),
        Heading("Contents"),
    ]
    folded = (Folded(section.title, _prune(section.blocks, drawn)) for section in sections)
    return _prune([*opening, *folded], figures)


def list_mlflow_blocks(findings: Findings) -> list[Block]:
    """Return the description of a comparison's run."""
    warnings = Points(list(map(findings.shorten_paths, findings.analysis.warnings)), "warning")
    grid = [tabulate_grid(findings)] if len(findings.datasets) > 1 else []
    verdict = Points(write_verdict(findings))
    return _prune([verdict, _join_notes(findings), warnings, *grid, *tabulate_leaderboards(findings)])


def list_appendix_tables(findings: Findings) -> list[Table]:
    """Return the tables for an appendix. Each may be pasted by itself, so each explains its marks."""
    others = [table for dataset in findings.datasets for table in list_breakdowns(findings, dataset)]
    others += _list_deciding_tables(findings)
    marks = " ".join(findings.explain_marks())
    scores = [tabulate_scores(findings, dataset, dataset.tested[:1]) for dataset in findings.datasets]
    if findings.has_one_score_per_dataset:
        scores = [tabulate_grid(findings)]
    return [
        *scores,
        *(replace(table, note=f"{table.note} {marks}".strip()) for table in others if table.rows),
    ]


def _prune(blocks: Iterable[Block], figures: Container[str] = ()) -> list[Block]:
    """Leave out the empty blocks, and all figures but these."""

    def has_content(block: Block) -> bool:
        match block:
            case Table(rows=content) | Points(items=content) | Text(text=content) | Folded(blocks=content):
                return bool(content)
        return not isinstance(block, Image) or block.name in figures

    return list(filter(has_content, blocks))


def _join_notes(findings: Findings) -> Text:
    notes = [describe_part(findings), *list_test_notes(findings), advise_test_share(findings)]
    return Text(" ".join(filter(None, notes)))


def _describe_failure(findings: Findings, failure: Failure) -> str:
    return (
        f"{findings.name_method(failure.method)} on {findings.name_dataset(failure.dataset)}: "
        f"{count_noun(failure.trials, 'trial')} with status {failure.status}. "
    )


def _list_deciding_tables(findings: Findings) -> list[Table]:
    if findings.has_one_score_per_dataset:
        return [tables.tabulate_tests_across(findings, entry) for entry in list_tested_across(findings)]
    return [tables.tabulate_tests(findings, findings.list_deciding_tests())]


def _show_answer(findings: Findings) -> Iterator[Block]:
    """Yield the grid, the verdict's tests where they are few, and what a paper printed."""
    yield tabulate_grid(findings)
    if len(findings.datasets) == 1 or findings.has_one_score_per_dataset:
        tests = _list_deciding_tables(findings)
        if sum(len(table.rows) for table in tests) <= max(_MOST_ROWS, len(findings.methods)):
            yield from tests
    if experiment := findings.run.experiment:
        yield from (tables.tabulate_published(findings, dataset) for dataset in findings.datasets)
        yield Text(experiment.note)


def _list_main_figures(findings: Findings) -> list[str]:
    """Return the figures that could open the report, the most telling first."""
    names = ["experiment", *(sweep.name for sweep in list_sweeps(findings))]
    if len(findings.datasets) > 1:
        return [*names, "differences", f"ranks-{findings.run.shots[0]}"]
    if len(shots := findings.datasets[0].shots) > 1:
        return [*names, "curves"]
    return [*names, f"stages-{shots[0]}", "differences", "curves"]


def _list_sections(findings: Findings) -> Iterator[Folded]:
    if experiment := findings.run.experiment:
        yield Folded(experiment.title, [Image("experiment", experiment.title)])
    yield Folded("The table for a paper", [PaperTable(findings).tabulate()])
    yield Folded("Tests", list(_show_tests(findings)))
    caption = "The score against a parameter, with its interval, both averaged over the shots."
    yield Folded("Sweeps", [Image(sweep.name, caption) for sweep in list_sweeps(findings)])
    yield Folded("Ranks over the data sets", list(_show_across(findings)))
    most = {dataset.label: dataset.shots[-1] for dataset in findings.datasets}
    answers = read_answers(findings.run.predictions, most, findings.methods)
    for dataset in () if findings.has_one_score_per_dataset else findings.datasets:
        blocks = _show_dataset(findings, dataset, answers.get(dataset.label))
        yield Folded(f"Details on {findings.name_dataset(dataset.label)}", list(blocks))
    failures = (
        (Text(_describe_failure(findings, row)), Code(row.example)) for row in findings.analysis.failures
    )
    yield Folded("Failures", [block for blocks in failures for block in blocks])
    notes = Points(list(map(findings.shorten_paths, findings.run.notes)))
    yield Folded("Design", [Text(describe_design(findings)), notes])
    yield Folded("Provenance", list(_show_provenance(findings.whole)))


def _show_tests(findings: Findings) -> Iterator[Block]:
    if findings.has_one_score_per_dataset:
        return
    band = f" The band is the margin of {findings.format_margin()}." if findings.question.margin else ""
    yield Image(
        "differences",
        f"Differences and decisions. The {findings.confidence} confidence intervals are not corrected for "
        f"their number, so one may miss 0 and yet be undecided.{band}",
    )
    yield tables.tabulate_tests(findings, findings.list_headlines())
    if len(findings.run.shots) > 1 or not findings.analysis.overall:
        by_shots = [test for row in findings.datasets for test in findings.get_tests(row, row.tested[0])]
        yield tables.tabulate_tests(findings, by_shots)
    for metric in findings.run.tested:
        table = tables.tabulate_tests(findings, findings.list_headlines(metric))
        yield replace(table, title=f"Secondary: {table.title}", note="It is no part of the verdict.")


def _show_across(findings: Findings) -> Iterator[Block]:
    for entry in findings.analysis.across:
        if entry not in list_tested_across(findings):
            yield Image(f"ranks-{entry.shots}", "Mean ranks, over too few data sets for a test.")
            continue
        yield Image(
            f"ranks-{entry.shots}",
            f"Critical-difference diagram at {format_shots(entry.shots)}. A bar joins methods among which "
            "no pairwise test found a difference, which does not make them equal.",
        )
        yield tables.tabulate_tests_across(findings, entry)


def _show_dataset(
    findings: Findings, dataset: DatasetRecord, answers: pd.DataFrame | None
) -> Iterator[Block]:
    def show(kind: str, caption: str) -> Image:
        return Image(name_figure(kind, findings, dataset), caption)

    interval = describe_intervals(findings, [dataset])
    bars = f" A bar is the {interval}." if interval else ""
    yield show("curves", f"Each method's mean score.{bars}")
    if metrics := dataset.tested[len(findings.datasets) == 1 :]:  # the grid of one data set has the first
        yield tabulate_scores(findings, dataset, metrics)
    for shots in dataset.shots:
        yield show(
            f"stages-{shots}", "After each stage: the accuracy on all stages so far, and the memory kept."
        )
        yield show(
            f"matrices-{shots}", "Accuracy matrices. Down a column, what one stage taught is forgotten."
        )
    yield from list_breakdowns(findings, dataset)
    yield show("old-new", "Old classes against the new one. Markers grow with the shots; top right is best.")
    if answers is not None:
        shares = count_confusions(answers, _CONFUSIONS, findings.methods)
        table = tables.tabulate_confusions(findings, shares, findings.methods, dataset.shots[-1])
        yield replace(table, note=f"{table.note} The command benchkit errors shows the rows behind them.")
    yield show(
        "cost", f"The score against the time to fit and any memory kept, averaged over the shots.{bars}"
    )
    yield tables.tabulate_costs(findings, dataset)
    yield tables.tabulate_chosen(findings, dataset)


def _show_provenance(findings: Findings) -> Iterator[Block]:
    if findings.run.config:
        yield Text("This command makes the same table again, if DIR is this report's folder:")
        yield Code("benchkit compare --config DIR/study.toml")
    if findings.run.command:
        yield Text("The run was made by:")
        yield Code(findings.run.command)
    else:
        yield Text("No command repeats this run: Python objects took part.")
    if changes := findings.question.reframed:
        yield Text("This report was then drawn from its folder with:")
        flags = [word for flag, value in changes.items() for word in (f"--{flag.replace('_', '-')}", value)]
        yield Code(shlex.join(["benchkit", "report", "DIR", *flags]))
    yield tables.tabulate_provenance(findings)
