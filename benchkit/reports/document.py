"""Which blocks each output has, and in what order: the report, the terminal, a notebook, an appendix."""

import shlex
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from benchkit._utils.notices import count_noun, format_shots, join_words
from benchkit.reports import tables
from benchkit.reports.blocks import Block, Code, Folded, Heading, Image, Points, Table, Text
from benchkit.reports.breakdowns import (
    list_breakdowns,
    list_score_tables,
    tabulate_scores,
    tabulate_scores_by_dataset,
    write_legend,
)
from benchkit.reports.design import (
    advise_test_share,
    describe_design,
    describe_intervals,
    list_test_notes,
    name_tests,
)
from benchkit.reports.findings import Findings
from benchkit.reports.paper_table import PaperTable
from benchkit.reports.verdict import write_verdict
from benchkit.results.analysis import Failure
from benchkit.results.run import DatasetRecord

_MOST_ROWS = 24  # of a table of tests in the terminal


def name_figure(kind: str, findings: Findings, dataset: DatasetRecord) -> str:
    """Return the name of a data set's figure. Sets are numbered, since a label can be any text."""
    return kind if len(findings.datasets) == 1 else f"{kind}-{findings.datasets.index(dataset) + 1}"


def write_title(findings: Findings) -> str:
    """Return the report's title."""
    first, *others = map(findings.name_method, findings.methods)
    datasets = [findings.name_dataset(dataset.label) for dataset in findings.datasets]
    rivals = join_words(others) if len(others) <= 3 else count_noun(len(others), "other method")
    where = join_words(datasets) if len(datasets) <= 2 else f"{len(datasets)} data sets"
    return f"{first} against {rivals} on {where}" if others else f"{first} on {where}"


def list_blocks(findings: Findings, figures: Container[str]) -> list[Block]:
    """Return the full report, with those of its figures that were drawn."""
    blocks = _drop_empty(_generate_report(findings))
    return [block for block in blocks if not isinstance(block, Image) or block.name in figures]


def list_terminal_blocks(findings: Findings) -> list[Block]:
    """Return what the terminal shows. The verdict is last, where the eye lands."""
    return _drop_empty(_generate_terminal(findings))


def list_brief_blocks(findings: Findings) -> list[Block]:
    """Return what a notebook shows."""
    verdict, doubt = Points(write_verdict(findings)), Text(findings.doubt)
    return _drop_empty([verdict, doubt, *_list_main_scores(findings), Text(_explain_scores(findings))])


def list_appendix_tables(findings: Findings) -> list[Table]:
    """Return the tables for an appendix. Each may be pasted by itself, so each explains its marks."""
    others = [table for dataset in findings.datasets for table in list_breakdowns(findings, dataset)]
    others += _list_tests_across(findings) or [tables.tabulate_headlines(findings)]
    if marks := " ".join(findings.explain_marks()):
        others = [replace(table, note=f"{table.note} {marks}") for table in others]
    scores = [replace(table, note=_explain_scores(findings)) for table in _list_main_scores(findings)]
    return [table for table in (*scores, *others) if table.rows]


def _drop_empty(blocks: Iterable[Block]) -> list[Block]:
    def is_empty(block: Block) -> bool:
        match block:
            case Table(rows=content) | Points(items=content) | Text(text=content):
                return not content
        return False

    return [block for block in blocks if not is_empty(block)]


def _join_test_notes(findings: Findings) -> Text:
    return Text(" ".join(filter(None, [*list_test_notes(findings), advise_test_share(findings)])))


def _explain_scores(findings: Findings, between: str = " ") -> str:
    return between.join([write_legend(findings), *findings.list_footnotes()])


def _list_main_scores(findings: Findings) -> list[Table]:
    if findings.has_one_score_per_dataset:
        return [tabulate_scores_by_dataset(findings, shots) for shots in findings.run.shots]
    return [tabulate_scores(findings, dataset, dataset.tested[0]) for dataset in findings.datasets]


def _list_tests_across(findings: Findings) -> list[Table]:
    """Return the tests over the data sets, if they stand in for the tests within each."""
    if not findings.has_one_score_per_dataset:
        return []
    return [tables.tabulate_tests_across(findings, entry) for entry in findings.analysis.across]


def _describe_failure(findings: Findings, failure: Failure) -> str:
    return (
        f"{findings.name_method(failure.method)} on {findings.name_dataset(failure.dataset)}: "
        f"{count_noun(failure.trials, 'trial')} with status {failure.status}."
    )


def _generate_terminal(findings: Findings) -> Iterator[Block]:
    dataset, *other_datasets = findings.datasets
    *scores, last = _list_main_scores(findings) if other_datasets else list_score_tables(findings, dataset)
    yield from scores
    yield replace(last, note=_explain_scores(findings, "\n"))
    if not other_datasets:
        yield from list_breakdowns(findings, dataset)
        if any(method.candidates for method in findings.run.methods):
            yield _abridge(findings, tables.tabulate_chosen(findings, dataset))
        yield tables.tabulate_costs(findings, dataset)
    if findings.list_headlines() and not findings.has_one_score_per_dataset:
        yield _abridge(findings, tables.tabulate_headlines(findings))
    elif not other_datasets:
        yield _abridge(findings, tables.tabulate_tests(findings, dataset, dataset.tested[0], full=False))
    if findings.analysis.across:
        yield tables.tabulate_mean_ranks(findings)
    yield from (_abridge(findings, table) for table in _list_tests_across(findings))
    if experiment := findings.run.experiment:
        yield from (tables.tabulate_published(findings, dataset) for dataset in findings.datasets)
        yield Text(experiment.note)
    if failures := findings.analysis.failures:
        yield Heading("Failures (tracebacks are in the report)")
        yield Points(
            [_describe_failure(findings, row) + " " + row.example.partition("\n")[0] for row in failures]
        )
    if findings.pairs:
        yield _join_test_notes(findings)
    yield Text(findings.doubt)
    yield Heading("Verdict")
    yield Points(write_verdict(findings), "verdict")


def _abridge(findings: Findings, table: Table) -> Block:
    if len(table.rows) > max(_MOST_ROWS, len(findings.methods)):
        return Text(f"{table.title}: the report has all {len(table.rows)}.")
    return table


def _generate_report(findings: Findings) -> Iterator[Block]:
    yield Heading(write_title(findings), 1)
    yield Heading("Verdict")
    yield Points(write_verdict(findings), "verdict")
    yield Points(list(map(findings.shorten_paths, findings.analysis.warnings)), "warning")
    yield _join_test_notes(findings)
    yield Points(list(map(findings.shorten_paths, findings.run.notes)))
    yield Heading("The whole study")
    study = PaperTable(findings)
    yield study.tabulate()
    yield from map(Text, study.advise_author())
    if findings.list_headlines() and not findings.has_one_score_per_dataset:
        yield from _show_headlines(findings)
    if experiment := findings.run.experiment:
        yield Heading(experiment.title)
        yield Points([experiment.note] if experiment.note else [])
        yield Image("experiment", experiment.title)
        yield from (tables.tabulate_published(findings, dataset) for dataset in findings.datasets)
    if findings.analysis.across:
        yield from _show_across(findings)
    for dataset in findings.datasets:
        yield from _show_dataset(findings, dataset)
    if findings.analysis.failures:
        yield Heading("Failures")
    for failure in findings.analysis.failures:
        yield Text(_describe_failure(findings, failure))
        yield Code(failure.example)
    yield Heading("Design")
    yield Text(describe_design(findings))
    yield from _show_provenance(findings)


def _show_headlines(findings: Findings) -> Iterator[Block]:
    yield Heading("Tests")
    yield tables.tabulate_headlines(findings)
    band = f" The band is the margin of {findings.format_margin()}." if findings.question.margin else ""
    yield Image(
        "differences",
        f"Headline differences and the decisions of the {name_tests(findings.list_headlines())}, with "
        f"{findings.confidence} confidence intervals that are not corrected for their number.{band}",
    )
    every = [
        tables.tabulate_headlines(findings, metric, full=True) for metric in (None, *findings.run.tested)
    ]
    yield Folded("Raw p, equivalence, and the secondary metrics", _drop_empty(every))


def _show_across(findings: Findings) -> Iterator[Block]:
    yield Heading("Over all data sets")
    yield tables.tabulate_mean_ranks(findings)
    for entry in findings.analysis.across:
        yield Image(
            f"ranks-{entry.shots}",
            f"Critical-difference diagram at {format_shots(entry.shots)}. A bar joins methods among which "
            "no pairwise test found a difference, which does not make them equal.",
        )
        table = tables.tabulate_tests_across(findings, entry)
        yield table if findings.has_one_score_per_dataset else Folded(table.title, [table])


def _show_dataset(findings: Findings, dataset: DatasetRecord) -> Iterator[Block]:
    metric, (first, *others) = dataset.tested[0], list_score_tables(findings, dataset)
    has_tests = bool(findings.list_deciding_tests())
    yield Heading(f"Results on {findings.name_dataset(dataset.label)}")
    yield Image(name_figure("curves", findings, dataset), write_legend(findings))
    note = _explain_scores(findings)
    if any(cell.tone for row in first.cells for cell in row):
        reference = findings.name_method(findings.reference)
        note += f" Blue is significantly better than {reference}, and orange worse."
    yield replace(first, note=note)
    interval = describe_intervals(findings, [dataset])
    band = f", with its {interval}," if interval else ""
    for shots in dataset.shots:
        yield Image(
            name_figure(f"stages-{shots}", findings, dataset),
            f"After each stage: the accuracy on all stages so far{band} and the memory kept.",
        )
        yield Image(
            name_figure(f"matrices-{shots}", findings, dataset),
            "Each method's accuracy matrix. Down a column, what one stage taught is forgotten.",
        )
    yield from list_breakdowns(findings, dataset)
    if has_tests and (len(dataset.shots) > 1 or not findings.analysis.overall):
        yield tables.tabulate_pair_matrix(findings, dataset, metric)
    yield Image(
        name_figure("old-new", findings, dataset),
        "Accuracy on the old classes against accuracy on the new one. "
        "Markers grow with the shots; top right is best.",
    )
    yield from others
    if has_tests:
        detailed = [tables.tabulate_tests(findings, dataset, name, full=True) for name in dataset.tested]
        yield Folded("Every test, with raw p", detailed)
    averaged = ", averaged over the shots" if len(dataset.shots) > 1 else ""
    bars = f" A bar is the {interval}{', averaged likewise' if averaged else ''}." if interval else ""
    yield Image(
        name_figure("cost", findings, dataset),
        f"Each method's {metric} against the memory that it kept and its time to fit{averaged}.{bars}",
    )
    yield tables.tabulate_costs(findings, dataset)
    yield tables.tabulate_hardest(findings, dataset)
    yield tables.tabulate_chosen(findings, dataset)


def _show_provenance(findings: Findings) -> Iterator[Block]:
    yield Heading("Provenance")
    if findings.run.command:
        yield Text("This command repeats the run:")
        yield Code(findings.run.command)
    else:
        yield Text("No command repeats this run: Python objects took part.")
    if changes := findings.question.reframed:
        yield Text("This report was then drawn from its folder with:")
        flags = [word for flag, value in changes.items() for word in (f"--{flag.replace('_', '-')}", value)]
        yield Code(shlex.join(["benchkit", "report", "DIR", *flags]))
    yield tables.tabulate_provenance(findings)
