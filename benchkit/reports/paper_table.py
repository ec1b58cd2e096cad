"""The one table of the whole study, in which each score stands against the best of its column.

Its columns are those that its field prints: data sets, shots, stages or pairs of domains.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from benchkit._utils.notices import format_shots, join_words
from benchkit.protocols import Shots
from benchkit.reports.blocks import Cell, Table
from benchkit.reports.breakdowns import (
    Column,
    Kind,
    abbreviate_targets,
    make_cell,
    read_scores,
    read_stages,
    read_targets,
)
from benchkit.reports.design import describe_intervals, describe_part, name_tests
from benchkit.reports.findings import Findings, Scale
from benchkit.reports.verdict import describe_scopes, join_limits, list_limits
from benchkit.results.run import DatasetRecord
from benchkit.stats.standings import (
    Place,
    Standing,
    average_complete,
    average_ranks,
    judge_standing,
    list_blocks,
)

_MEAN, _RANK = "Mean", "Rank"
_RANK_SCALE = Scale(higher_is_better=False, decimals=2)
_MOST_TARGETS = 24  # over several data sets or shots. Beyond it, only their means are shown
_RANKED_NAMES: dict[Kind, str] = {"stage": "stages", "target": "pairs of domains", "score": "scores"}


class PaperTable:
    """The columns of the study, and each method's standing in each, among all methods of the study."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.blocks = findings, list_blocks(findings.whole.run)
        self.methods = [method for block in list_blocks(findings.run) for method in block]
        self.columns, self.legend = _list_columns(findings)
        self.ranked = [column for column in self.columns if column.is_ranked]
        if len(self.ranked) > 1 and max(map(len, self.blocks)) > 1:
            self.columns.append(self._rank())
        self._behind = {
            (Place(row.dataset, row.shots, row.part), row.method): row.behind
            for row in findings.analysis.against_best
        }
        self.standings = [self._judge(column) for column in self.columns]

    def tabulate(self) -> Table:
        """Make the table."""

        def style(column: Column, method: str, standing: Standing) -> Cell:
            is_bold = standing in ("best", "not behind") and column.kind != "rank"
            return replace(column.cells[method], is_bold=is_bold)

        judged = list(zip(self.columns, self.standings, strict=True))
        rows = [
            [
                Cell(self.findings.format_method(method, remarks=True)),
                *(style(column, method, standings[method]) for column, standings in judged),
            ]
            for method in self.methods
        ]
        groups, (first, *others) = (
            ["", *(column.group for column in self.columns)],
            list_blocks(self.findings.run),
        )
        return Table(
            self._write_title(),
            ["Method", *(column.name for column in self.columns)],
            rows,
            self._write_note(),
            groups=groups if any(groups) else (),
            sections={len(first): "Transductive"} if others else {},
            is_one_piece=len(self.findings.datasets) == 1,
            caption=self._write_caption(),
        )

    def _rank(self) -> Column:
        ranks: dict[str, float] = {}
        for block in self.blocks:
            ranks |= average_ranks([column.compute_merits(block) for column in self.ranked])
        cells = {method: make_cell(_RANK_SCALE, ranks.get(method)) for method in self.findings.whole.methods}
        return Column(_RANK, cells, _RANK_SCALE, "rank")

    def _judge(self, column: Column) -> dict[str, Standing]:
        standings: dict[str, Standing] = {}
        for block in self.blocks:
            merits = column.compute_merits(block)
            for method in block:
                is_behind = self._behind.get((column.place, method)) if column.place else None
                standings[method] = judge_standing(method, merits, is_behind)
        return standings

    def _write_title(self) -> str:
        findings, dataset = self.findings, self.findings.datasets[0]
        title = findings.format_metrics()
        if any(column.kind == "stage" for column in self.columns):
            which = "each" if any(column.kind == "stage" for column in self.ranked) else "the last"
            title = f"Accuracy (%) after {which} stage, and {title}"
        if len(findings.datasets) == 1:
            title += f" on {_name_dataset(findings, dataset)}"
        # Scores from elsewhere that name no shots are stored as "all", which says nothing of their training.
        is_known = findings.run.shots != ["all"] or all(row.rows for row in findings.datasets)
        if is_known and len(findings.run.shots) == 1:
            title += f", {format_shots(dataset.shots[0])}"
        return _spell(title)

    def _write_caption(self) -> str:
        findings, sentences = self.findings, []
        if any(cell.spread for column in self.columns for cell in column.cells.values()):
            is_sd = findings.question.spread == "sd"
            sentences.append(
                f"±: {'standard deviation over the splits' if is_sd else describe_intervals(findings)}."
            )
        if self._behind:
            tests = findings.list_deciding_tests() or findings.whole.list_deciding_tests()
            sentences.append(
                f"Bold: the best, and those not significantly worse ({name_tests(tests)}, adjusted p < "
                f"{findings.question.level:g}, {describe_scopes(findings, tests)})."
            )
        elif findings.pairs:
            sentences.append("Bold: the best, with too little data for a test.")
        if limits := join_limits(list_limits(findings)):
            sentences.append(f"The scores are as measured{limits}.")
        return " ".join(filter(None, [*sentences, findings.doubt]))

    def _write_note(self) -> str:
        findings, sentences = self.findings, [self.legend]
        if self.columns[-1].kind == "rank":
            names = join_words(dict.fromkeys(_RANKED_NAMES[column.kind] for column in self.ranked))
            sentences.append(f"{_RANK} is the mean over the {len(self.ranked)} {names}; 1 is best.")
        if gaps := dict.fromkeys(findings.name_dataset(label) for label, _ in _list_gaps(findings)):
            sentences.append(f"The mean and the rank leave out {join_words(gaps)}, where a score is missing.")
        if findings.question.test == "crossed" and any(
            isinstance(place.part, str) for place, _ in self._behind
        ):
            sentences.append("Single pairs have the corrected resampled t-test.")
        untested = [
            f"{column.group} {column.name}".strip()
            for column, standings in zip(self.columns, self.standings, strict=True)
            if column.kind != "rank" and any(standings[method] == "untested" for method in self.methods)
        ]
        if untested and self._behind:
            sentences.append(
                f"A score that no test could judge is not bold ({join_words(untested, most=3)})."
            )
        if any(column.cells[method].n is not None for column in self.columns for method in self.methods):
            sentences.append("A score with its own n lacks some units, and is not compared or averaged.")
        sentences += findings.list_footnotes()
        if len(self.blocks) > 1:
            sentences.append("Transductive methods are compared and ranked among themselves.")
        return " ".join(filter(None, [*sentences, describe_part(findings)]))


def make_frame(findings: Findings, what: Literal["value", "standing"]) -> pd.DataFrame:
    """Return the table's values, in the units shown, or its standings. The caption is in its `attrs`."""
    study = PaperTable(findings)
    table = study.tabulate()
    columns: list[Sequence[object]] = [
        [standings[method] for method in study.methods]
        if what == "standing"
        else list(
            column.scale.factor * np.array([column.cells[method].value for method in study.methods], float)
        )
        for column, standings in zip(study.columns, study.standings, strict=True)
    ]
    # So that frame["Mean"] is a column, a name without a group stands on the upper level.
    levels = [(column.group, column.name) if column.group else (column.name, "") for column in study.columns]
    frame = pd.DataFrame(
        list(zip(*columns, strict=True)),
        pd.Index(list(map(findings.format_method, study.methods)), name="method"),
        pd.MultiIndex.from_tuples(levels) if table.groups else list(table.header[1:]),
    )
    frame.attrs["caption"] = " ".join(filter(None, [f"{table.title}.", table.caption, table.note]))
    return frame


def _spell(text: str) -> str:
    """Start with a capital, unless the text starts with an abbreviation such as auc."""
    return re.sub(r"^[a-z](?=\w{3})", lambda initial: initial.group().upper(), text)


def _name_dataset(findings: Findings, dataset: DatasetRecord) -> str:
    parts = [findings.name_dataset(dataset.label), dataset.setting]
    if len({row.tested[0] for row in findings.datasets}) > 1 and not findings.analysis.stages:
        parts.append(dataset.tested[0])
    return ", ".join(filter(None, parts))


def _list_gaps(findings: Findings) -> list[tuple[str, Shots]]:
    """Return the data sets, with their shots, that the test over the sets leaves out."""
    return [(label, entry.shots) for entry in findings.analysis.across for label in entry.datasets_left_out]


def _list_columns(findings: Findings) -> tuple[list[Column], str]:
    """Return all columns but the rank, and the legend of their headers."""
    places = [(dataset, shots) for dataset in findings.datasets for shots in dataset.shots]
    shown = {(dataset.label, shots) for dataset, shots in places}
    targets = [row for row in findings.analysis.targets if row.method == findings.reference]
    targets = [row for row in targets if (row.dataset, row.shots) in shown]
    shows_targets = len(places) < len(targets) and (len(places) == 1 or len(targets) <= _MOST_TARGETS)
    names, legend = abbreviate_targets(row.target for row in targets if shows_targets)
    gaps, blocks = _list_gaps(findings), []
    for dataset, shots in places:
        metric = dataset.tested[0]
        parts = [
            replace(part, group=part.group.capitalize()) for part in read_stages(findings, dataset, shots)
        ]
        if len(places) > 1:
            parts = [replace(part, name="Last", is_ranked=False) for part in parts[-1:]]
        if shows_targets:
            parts += read_targets(findings, dataset, shots, names)
        score = replace(
            read_scores(findings, dataset, metric, shots, sd=findings.question.spread == "sd"),
            name=_MEAN if parts and parts[0].kind == "target" else _spell(metric.replace("_", " ")),
            is_ranked=not any(part.is_ranked for part in parts),
        )
        is_gap = (dataset.label, shots) in gaps
        blocks.append([replace(column, is_ranked=False) if is_gap else column for column in (*parts, score)])

    columns, has_parts = [], any(len(block) > 1 for block in blocks)
    for (dataset, shots), block in zip(places, blocks, strict=True):
        headers = [_name_dataset(findings, dataset)] if len(findings.datasets) > 1 else []
        if len(findings.run.shots) > 1:
            headers.append(format_shots(shots))
        if has_parts:
            columns += [replace(column, group=", ".join(headers) or column.group) for column in block]
        elif headers:
            columns.append(replace(block[0], name=headers[-1], group="".join(headers[:-1])))
        else:
            columns += block
    scores = [
        block[-1]
        for (dataset, shots), block in zip(places, blocks, strict=True)
        if (dataset.label, shots) not in gaps
    ]
    if len(scores) > 1 and len({dataset.tested[0] for dataset in findings.datasets}) == 1:
        columns.append(_average(findings, scores))
    return columns, legend


def _average(findings: Findings, scores: Sequence[Column]) -> Column:
    scale = scores[0].scale
    cells = {
        method: make_cell(scale, average_complete(score.get_complete(method) for score in scores))
        for method in findings.whole.methods
    }
    is_whole = len(scores) == sum(len(dataset.shots) for dataset in findings.whole.datasets)
    return Column(_MEAN, cells, scale, "mean", place=Place() if is_whole else None, is_ranked=False)
