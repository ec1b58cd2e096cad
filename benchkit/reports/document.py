"""The full report as blocks, which HTML and Markdown each render."""

import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from benchkit._utils.notices import count_noun, format_shots, join_words
from benchkit.reports import tables
from benchkit.reports.across import tabulate_mean_ranks, tabulate_tests_across
from benchkit.reports.breakdowns import list_breakdowns
from benchkit.reports.design import describe_design, describe_scope
from benchkit.reports.findings import Findings
from benchkit.reports.headlines import tabulate_headlines
from benchkit.reports.paper_table import advise_author, tabulate_study
from benchkit.reports.provenance import tabulate_provenance
from benchkit.reports.tables import Table
from benchkit.reports.verdict import write_verdict
from benchkit.results.run import DatasetRecord


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Points:
    items: Sequence[str]
    kind: str = "plain"  # or "verdict", "warning"


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence["Block"]


Block = Heading | Text | Points | Code | Picture | Folded | Table


def name_figure(kind: str, findings: Findings, dataset: DatasetRecord) -> str:
    # Numbered, since a data set's label can be any text.
    return kind if len(findings.datasets) == 1 else f"{kind}-{findings.datasets.index(dataset) + 1}"


def write_title(findings: Findings) -> str:
    findings = findings.shown
    methods, datasets = findings.methods, [dataset.label for dataset in findings.datasets]
    rivals = join_words(methods[1:]) if len(methods) <= 4 else count_noun(len(methods) - 1, "other method")
    where = join_words(datasets) if len(datasets) <= 2 else f"{len(datasets)} data sets"
    return f"{methods[0]}{f' against {rivals}' if rivals else ''} on {where}"


def list_blocks(findings: Findings, figures: Container[str]) -> list[Block]:
    return [
        block
        for block in _generate_blocks(findings)
        if not (isinstance(block, Picture) and block.name not in figures)
        and not (isinstance(block, Table) and not block.rows)
        and not (isinstance(block, Points) and not block.items)
    ]


def list_brief_blocks(findings: Findings) -> list[Block]:
    """For a notebook."""
    scores = [tables.tabulate_scores(findings, dataset, dataset.tested[0]) for dataset in findings.datasets]
    legend = " ".join([tables.write_legend(findings), *findings.list_footnotes()])
    doubts = [Text(doubt)] if (doubt := findings.analysis.doubt) else []
    return [Points(write_verdict(findings)), *doubts, *scores, Text(legend)]


def _generate_blocks(findings: Findings) -> Iterator[Block]:
    yield Heading(write_title(findings), 1)
    yield Heading("Verdict")
    yield Points(write_verdict(findings), "verdict")
    yield Points(findings.analysis.warnings, "warning")
    yield Text(describe_scope(findings))
    yield Points(findings.run.notes)
    yield Heading("The whole study")
    yield (study := tabulate_study(findings))
    yield from map(Text, advise_author(study))
    if findings.analysis.overall:
        yield Heading("Tests")
        yield tabulate_headlines(findings)
        band = f" The band is the margin of {findings.format_margin()}." if findings.question.margin else ""
        yield Picture(
            "differences",
            "Headline differences, "
            f"with {findings.confidence} intervals that are not corrected for their number.{band}",
        )
        every = [tabulate_headlines(findings, metric, full=True) for metric in (None, *findings.run.tested)]
        yield Folded(
            "Raw p, equivalence, and the secondary metrics", [table for table in every if table.rows]
        )
    if experiment := findings.run.experiment:
        yield Heading(experiment.title)
        yield Points([experiment.note] if experiment.note else [])
        yield Picture("experiment", experiment.title)
        yield from (tables.tabulate_published(findings, dataset) for dataset in findings.datasets)
    if findings.analysis.across:
        yield Heading("Over all data sets")
        yield tabulate_mean_ranks(findings)
    for entry in findings.analysis.across:
        yield Picture(
            f"ranks-{entry.shots}",
            f"Critical-difference diagram at {format_shots(entry.shots)}. "
            "A bar joins methods among which no "
            "pairwise test found a difference, which does not make them equal.",
        )
        yield Folded(
            f"Pairwise tests at {format_shots(entry.shots)}", [tabulate_tests_across(findings, entry)]
        )
    for dataset in findings.datasets:
        yield from _show_dataset(findings, dataset)
    if findings.analysis.failures:
        yield Heading("Failures")
    for failure in findings.analysis.failures:
        yield Text(
            f"{failure.method} on {failure.dataset}: "
            f"{count_noun(failure.trials, 'trial')} with status {failure.status}."
        )
        yield Code(failure.example)
    yield Heading("Design")
    yield Text(describe_design(findings))
    yield Heading("Provenance")
    if findings.run.command:
        yield Text("This command repeats the run:")
        yield Code(findings.run.command)
    else:
        yield Text("No command repeats this run: Python objects took part.")
    if changes := findings.question.reframed:
        yield Text("This report was then drawn from its folder with:")
        flags = [word for flag, value in changes.items() for word in (f"--{flag}", value)]
        yield Code(shlex.join(["benchkit", "report", "DIR", *flags]))
    yield tabulate_provenance(findings)


def _show_dataset(findings: Findings, dataset: DatasetRecord) -> Iterator[Block]:
    metric, (first, *others) = dataset.tested[0], tables.list_score_tables(findings, dataset)
    yield Heading(f"Results on {dataset.label}")
    yield Picture(name_figure("curves", findings, dataset), tables.write_legend(findings))
    tones = f"Blue is significantly better than {findings.reference}, and orange worse." * bool(first.tones)
    yield replace(first, note=" ".join([tables.write_legend(findings), tones, *findings.list_footnotes()]))
    for shots in dataset.shots:
        yield Picture(
            name_figure(f"stages-{shots}", findings, dataset),
            f"After each stage: the accuracy on all classes so far, with its {findings.confidence} interval, "
            "and the memory kept.",
        )
        yield Picture(
            name_figure(f"matrices-{shots}", findings, dataset),
            "Each method's accuracy matrix. Down a column, one stage's classes are forgotten.",
        )
    yield from list_breakdowns(findings, dataset)
    if len(dataset.shots) > 1 or not findings.analysis.overall:
        yield tables.tabulate_pair_matrix(findings, dataset, metric)
    yield Picture(
        name_figure("old-new", findings, dataset),
        "Accuracy on the old classes against accuracy on the new one. "
        "Markers grow with the shots; top right is best.",
    )
    yield from others
    if len(findings.methods) > 1:
        detailed = [tables.tabulate_tests(findings, dataset, name, full=True) for name in dataset.tested]
        yield Folded("Every test, with raw p and the Nadeau-Bengio interval", detailed)
    yield Picture(
        name_figure("cost", findings, dataset),
        f"Each method's {metric} against the memory that it kept and its time to fit"
        f"{', averaged over the shots' * (len(dataset.shots) > 1)}.",
    )
    yield tables.tabulate_costs(findings, dataset)
    yield tables.tabulate_hardest(findings, dataset)
    yield tables.tabulate_chosen(findings, dataset)
