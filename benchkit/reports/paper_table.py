"""The one table of the whole study. It shows the verdict's own tests, and makes none.

Its columns are those that its field prints: data sets, shots, stages or pairs of domains.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from benchkit._utils.notices import format_shots, join_words
from benchkit.protocols import Shots
from benchkit.reports.blocks import Cell, Font, Table
from benchkit.reports.breakdowns import (
    Column,
    Kind,
    abbreviate_targets,
    find_winners,
    make_cell,
    read_scores,
    read_stages,
    read_targets,
)
from benchkit.reports.design import describe_intervals, describe_limits, describe_significance
from benchkit.reports.findings import Findings, Scale
from benchkit.results.run import DatasetRecord
from benchkit.stats.standings import Standing, average_complete, average_ranks, find_leaders, judge_standing

_MEAN, _RANK = "Mean", "Rank"
_RANK_SCALE = Scale(higher_is_better=False, decimals=2)
_MOST_TARGETS = 24  # over several data sets or shots. Beyond it, only their means are shown
_TOO_FEW = "the data are too few for even a loss in every unit to be significant"
_RANKED_NAMES: dict[Kind, str] = {
    "stage": "stages",
    "target": "pairs of domains",
    "score": "columns of scores",
}
_UNTESTED_NAMES: dict[Kind, str] = {
    "stage": "single stages",
    "target": "single pairs of domains",
    "mean": "the overall mean",
    "rank": "the rank",
}


class PaperTable:
    """The columns of the study, and each method's standing in each."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        # Transductive methods stand apart: each block has its own best and its own ranks.
        blocks = (
            [row.label for row in findings.run.methods if row.transductive == kind] for kind in (False, True)
        )
        self.blocks = [block for block in blocks if block]
        self.methods = [method for block in self.blocks for method in block]
        self.columns, self.legend = _list_columns(findings)
        self.ranked = [column for column in self.columns if column.is_ranked]
        if len(self.ranked) > 1 and max(map(len, self.blocks)) > 1:
            self.columns.append(self._rank())
        self.standings = [self._judge(column) for column in self.columns]
        self.has_tests = any(column.winners for column in self.columns)  # with the power to decide

    def tabulate(self) -> Table:
        """Make the table, with its caption as the title and the note."""
        rows = [
            [
                Cell(self.findings.format_method(method, remarks=True)),
                *(
                    replace(column.cells[method], font=self._choose_font(column, standings[method]))
                    for column, standings in zip(self.columns, self.standings, strict=True)
                ),
            ]
            for method in self.methods
        ]
        groups = ["", *(column.group for column in self.columns)]
        return Table(
            self._write_title(),
            ["Method", *(column.name for column in self.columns)],
            rows,
            self._write_caption(),
            groups=groups if any(groups) else (),
            sections={len(self.blocks[0]): "Transductive"} if len(self.blocks) > 1 else {},
        )

    def advise_author(self) -> list[str]:
        """Say how more cells could be judged. That is for the author, and so no part of the caption."""
        advice = {
            "unpaired": "To test every pair, run benchkit report on the folder with --pairs all. "
            "More pairs need more data.",
            "too few": "More splits or more data, or fewer methods and columns, give the tests more power.",
        }
        if not self.findings.list_deciding_tests():
            return []
        return [advice[reason] for reason in self._list_reasons()]

    def _rank(self) -> Column:
        ranks: dict[str, float] = {}
        for block in self.blocks:
            ranks |= average_ranks([column.compute_merits(block) for column in self.ranked])
        cells = {method: make_cell(_RANK_SCALE, ranks.get(method)) for method in self.methods}
        return Column(_RANK, cells, _RANK_SCALE, "rank")

    def _judge(self, column: Column) -> dict[str, Standing]:
        standings: dict[str, Standing] = {}
        for block in self.blocks:
            merits = column.compute_merits(block)
            standings |= {method: judge_standing(method, merits, column.winners or {}) for method in block}
        return standings

    def _choose_font(self, column: Column, standing: Standing) -> Font:
        if standing in ("best", "not behind"):
            return "bold"
        return "italic" if standing == "untested" and column.winners is not None and self.has_tests else ""

    def _list_untested(self) -> Iterator[tuple[Column, str, list[str]]]:
        """Yield each cell that has no test against the best of its column and block, with those best."""
        for column, standings in zip(self.columns, self.standings, strict=True):
            for block in self.blocks:
                leaders = find_leaders(column.compute_merits(block))
                yield from ((column, method, leaders) for method in block if standings[method] == "untested")

    def _list_reasons(self) -> list[Literal["unpaired", "too few"]]:
        """Return why some cells of tested columns could not be judged."""
        pairs = set(map(frozenset, self.findings.pairs))
        were_asked = {
            not self.has_tests or any(frozenset((method, leader)) in pairs for leader in leaders)
            for column, method, leaders in self._list_untested()
            if column.winners is not None
        }
        return ["too few" if was_asked else "unpaired" for was_asked in sorted(were_asked)]

    def _write_title(self) -> str:
        findings, dataset = self.findings, self.findings.datasets[0]
        what = join_words(
            dict.fromkeys(findings.format_metric(row.tested[0]) for row in findings.datasets), "or"
        )
        if any(column.kind == "stage" for column in self.columns):
            which = "each" if any(column.kind == "stage" for column in self.ranked) else "the last"
            what = f"Accuracy (%) after {which} stage, and {what},"
        where = (
            f"{len(findings.datasets)} data sets"
            if findings.datasets[1:]
            else _name_dataset(findings, dataset)
        )
        # Scores from elsewhere that name no shots are stored as "all", which says nothing of their training.
        is_known = findings.run.shots != ["all"] or all(row.rows for row in findings.datasets)
        when = f", {format_shots(dataset.shots[0])}" if is_known and len(findings.run.shots) == 1 else ""
        return f"{_spell(what)} on {where}{when}"

    def _write_caption(self) -> str:
        findings = self.findings
        cells = [cell for column in self.columns for cell in column.cells.values()]
        sentences = [self.legend]
        if any(cell.spread for cell in cells):
            is_sd = findings.question.spread == "sd"
            spread = "standard deviation over the splits" if is_sd else describe_intervals(findings)
            sentences.append(f"± gives the {spread}.")
        if self.columns[-1].kind == "rank":
            sentences.append(f"{_RANK} is the average over {self._name_ranked()}; 1 is best.")
        if gaps := dict.fromkeys(findings.name_dataset(label) for label, _ in _list_gaps(findings)):
            sentences.append(f"The mean and the rank leave out {join_words(gaps)}, where a score is missing.")
        sentences += [*self._explain_fonts(), describe_limits(findings)]
        if any(cell.n is not None for cell in cells):
            sentences.append("A score with its own n lacks some units, and is not compared or averaged.")
        sentences += findings.list_footnotes()
        if len(self.blocks) > 1:
            sentences.append(
                "Transductive methods are compared and ranked among themselves, and so are the others."
            )
        return " ".join(filter(None, sentences))

    def _name_ranked(self) -> str:
        kinds = dict.fromkeys(column.kind for column in self.ranked)
        names = join_words(_RANKED_NAMES[kind] for kind in kinds)
        skips_stages = "stage" not in kinds and any(column.kind == "stage" for column in self.columns)
        return f"the {len(self.ranked)} {names}{' other than Last' if skips_stages else ''}"

    def _explain_fonts(self) -> list[str]:
        findings = self.findings
        judged = [
            column
            for column, standings in zip(self.columns, self.standings, strict=True)
            if "best" in standings.values()
        ]
        if not judged:
            return []
        best = "a column's best value"
        if any(
            column.cells[method].text == column.cells[leaders[0]].text
            for column, method, leaders in self._list_untested()
        ):
            best += " before rounding"
        if not findings.list_deciding_tests():
            return [f"Bold marks only {best}: a single score cannot be tested."]
        if not self.has_tests:
            return [f"Bold marks only {best}: {_TOO_FEW} ({describe_significance(findings)})."]
        sentences = [
            f"Bold marks {best}, and each one that a test against it did not find worse "
            f"({describe_significance(findings)}), which does not make them equal."
        ]
        reasons = {
            "unpaired": f"only pairs with {findings.name_method(findings.reference)} were tested",
            "too few": _TOO_FEW,
        }
        if why := ", or ".join(reasons[reason] for reason in self._list_reasons()):
            sentences.append(f"Italics could not be judged: {why}.")
        if kinds := dict.fromkeys(
            _UNTESTED_NAMES[column.kind] for column in judged if column.winners is None
        ):
            sentences.append(f"No test covers {join_words(kinds, 'or')}: there, only the best is bold.")
        return sentences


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
    frame.attrs["caption"] = f"{table.title}. {table.note}".strip()
    return frame


def _spell(text: str) -> str:
    """Write a metric as words, with a capital unless it starts with an abbreviation such as auc."""
    return re.sub(r"^[a-z](?=\w{3})", lambda initial: initial.group().upper(), text).replace("_", " ")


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
    targets = {(row.dataset, row.shots, row.target) for row in findings.analysis.targets}
    shows_targets = len(places) < len(targets) and (len(places) == 1 or len(targets) <= _MOST_TARGETS)
    names, legend = abbreviate_targets(row.target for row in findings.analysis.targets if shows_targets)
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
            name=_MEAN if parts and parts[0].kind == "target" else _spell(metric),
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
        for method in findings.methods
    }
    # On one data set the headline tests this very mean; Wilcoxon's only if all shots have the same units.
    units, *others = findings.analysis.units
    tests = [
        test
        for test in findings.list_headlines()
        if not others and (test.test != "wilcoxon" or len(set(units.counts)) == 1)
    ]
    winners = find_winners(findings, tests) if tests else None
    return Column(_MEAN, cells, scale, "mean", winners=winners, is_ranked=False)
