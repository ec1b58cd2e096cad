"""Tables with a row per method: scores by shots, by stage, by target and over episodes.

Each is a list of columns, and one function makes the table. The paper's table has the same columns.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from benchkit._utils.notices import count_noun, format_bytes, format_shots, join_words
from benchkit.protocols import Shots
from benchkit.reports.blocks import BETTER, HARM, MISSING, WORSE, Cell, Table
from benchkit.reports.findings import Findings, Scale, get_half_width, group_by
from benchkit.results.analysis import Stage
from benchkit.results.run import DatasetRecord, Origin
from benchkit.stats.standings import Place, compute_merits

Kind = Literal["score", "stage", "target", "mean", "rank"]
ACCURACY = Scale(percent=True)  # of a stage, which is no metric of the run
_FEW_TARGETS = 3  # they keep their names


@dataclass(frozen=True)
class Column:
    """A column of cells by method, with what a comparison within it needs."""

    name: str
    cells: Mapping[str, Cell]
    scale: Scale
    kind: Kind = "score"
    group: str = ""
    place: Place | None = None  # None if no test can cover the column
    is_ranked: bool = True

    def get_complete(self, method: str) -> float | None:
        """Return a method's value, unless it is over fewer units than the column's."""
        cell = self.cells[method]
        return cell.value if cell.n is None else None

    def compute_merits(self, methods: Iterable[str]) -> dict[str, float]:
        """Return the complete values of some methods, oriented so that higher is better."""
        values = {method: value for method in methods if (value := self.get_complete(method)) is not None}
        return compute_merits(values, self.scale.higher_is_better)


def make_cell(scale: Scale, value: float | None, spread: float | None = None, n: int | None = None) -> Cell:
    """Make the cell of a score."""
    if value is None:
        return Cell(MISSING)
    return Cell(scale.format(value), value, "" if spread is None else scale.format(spread), n)


def tabulate_columns(
    findings: Findings, title: str, columns: Sequence[Column], note: str = "", *, remarks: bool = False
) -> Table:
    """Make a table with a row per method."""
    rows = [
        [Cell(findings.format_method(method, remarks=remarks)), *(column.cells[method] for column in columns)]
        for method in findings.methods
    ]
    header, groups = ["method", *(column.name for column in columns)], [column.group for column in columns]
    return Table(title, header, rows, note, groups=["", *groups] if any(groups) else (), may_transpose=True)


def read_scores(
    findings: Findings, dataset: DatasetRecord, metric: str, shots: Shots, *, sd: bool = False
) -> Column:
    """Return the scores at one number of shots, with their intervals or standard deviations."""
    scale, units, cells = findings.scales[metric], findings.count_units(dataset, shots), {}
    for method in findings.whole.methods:
        score = findings.get_score(dataset, metric, shots, method)
        spread = score.sd if sd else get_half_width(score)
        cells[method] = make_cell(scale, score.mean, spread, score.n if score.n < units else None)
    return Column(format_shots(shots), cells, scale, place=Place(dataset.label, shots))


def number_stages(stages: Iterable[Sequence[Stage]]) -> tuple[str, list[int]]:
    """Return what tells the stages apart, and its values: the classes so far if they grow, else a number."""
    longest = max(stages, key=len, default=())
    classes = [stage.classes for stage in longest]
    if classes == sorted(set(classes)):
        return "classes so far", classes
    return "stage", [stage.stage for stage in longest]


def read_stages(findings: Findings, dataset: DatasetRecord, shots: Shots) -> list[Column]:
    """Return the accuracy after each stage. Empty unless the trials had stages."""
    stages = findings.list_stages(dataset, shots)
    axis, numbers = number_stages(stages.values())
    columns = []
    for at, number in enumerate(numbers):
        found = {method: (rows[at].accuracy, rows[at].n) for method, rows in stages.items() if at < len(rows)}
        cells, place = _fill_cells(findings, ACCURACY, found), Place(dataset.label, shots, at)
        columns.append(Column(str(number), cells, ACCURACY, "stage", axis, place))
    return columns


def read_targets(
    findings: Findings, dataset: DatasetRecord, shots: Shots, names: Mapping[str, str]
) -> list[Column]:
    """Return the scores on each target, under the names given. Empty unless targets are pairs of domains."""
    scale = findings.scales[dataset.tested[0]]
    rows = (row for row in findings.analysis.targets if (row.dataset, row.shots) == (dataset.label, shots))
    return [
        Column(
            names[target],
            _fill_cells(findings, scale, {row.method: (row.mean, row.n) for row in members}),
            scale,
            "target",
            place=Place(dataset.label, shots, target),
        )
        for target, members in group_by(rows, lambda row: row.target).items()
    ]


def abbreviate_targets(targets: Iterable[str]) -> tuple[dict[str, str], str]:
    """Return a header for each target, and a legend.

    Many names that each join several words by a symbol are cut to their initials, as papers write A→W,
    if those tell the words apart. Any other name stays.
    """
    targets, word = list(dict.fromkeys(targets)), re.compile(r" *(\w(?:[\w .-]*\w)?) *")
    words = dict.fromkeys(found for target in targets for found in word.findall(target))
    initials = {found[0].upper(): found for found in words}
    are_compound = all(len(word.findall(target)) > 1 for target in targets)
    are_distinct = len(initials) == len(words) and all(map(str.isalpha, initials))
    if len(targets) <= _FEW_TARGETS or not (are_compound and are_distinct):
        return {target: target for target in targets}, ""
    legend = ", ".join(f"{letter}: {name}" for letter, name in sorted(initials.items()) if letter != name)
    headers = {target: word.sub(lambda match: match[1][0].upper(), target) for target in targets}
    return headers, legend and f"{legend}."


def mark_scores(findings: Findings, dataset: DatasetRecord, metric: str, shots: Shots) -> Column:
    """Return the scores at one number of shots, marked where they differ from the reference's."""
    column = read_scores(findings, dataset, metric, shots)
    cells = dict(column.cells)
    for method in findings.methods:
        test = findings.get_test(dataset, metric, shots, method)
        if test and test.better == method:
            cells[method] = replace(cells[method], mark=BETTER, tone="better")
        elif test and test.better:
            cells[method] = replace(cells[method], mark=WORSE, tone="worse")
    return replace(column, cells=cells)


def list_breakdowns(findings: Findings, dataset: DatasetRecord) -> list[Table]:
    """Make the tables that each field expects: by stage, by pair of domains, over episodes."""
    kinds = (_tabulate_stages, _tabulate_targets, _tabulate_episodes)
    return [table for tabulate in kinds for table in tabulate(findings, dataset)]


def _name_place(findings: Findings, dataset: DatasetRecord, shots: Shots) -> str:
    return f"{findings.name_dataset(dataset.label)}, {format_shots(shots)}"


def _fill_cells(
    findings: Findings, scale: Scale, found: Mapping[str, tuple[float | None, int]]
) -> dict[str, Cell]:
    """Make a cell for every method, from the values and numbers of units of some."""
    most = max(n for _, n in found.values())
    cells = {
        method: make_cell(scale, value, n=n if n < most else None) for method, (value, n) in found.items()
    }
    return dict.fromkeys(findings.whole.methods, Cell(MISSING)) | cells


def _tabulate_stages(findings: Findings, dataset: DatasetRecord) -> Iterator[Table]:
    for shots in dataset.shots:
        if columns := read_stages(findings, dataset, shots):
            memory = dict.fromkeys(findings.methods, Cell(MISSING)) | {
                method: Cell(format_bytes(stages[-1].memory_bytes), stages[-1].memory_bytes)
                for method, stages in findings.list_stages(dataset, shots).items()
            }
            yield tabulate_columns(
                findings,
                f"Accuracy (%) after each stage on {_name_place(findings, dataset, shots)}",
                [*columns, Column("memory", memory, Scale(higher_is_better=False))],
            )


def _tabulate_episodes(findings: Findings, dataset: DatasetRecord) -> Iterator[Table]:
    metric = dataset.tested[0]
    rows = [row for row in findings.analysis.episodes if (row.dataset, row.metric) == (dataset.label, metric)]
    if not rows:
        return
    scale = findings.scales[metric]
    scale = replace(scale, decimals=2) if scale.percent else scale  # as papers print it
    columns = []
    for shots in dataset.shots:
        cells = {row.method: make_cell(scale, row.mean, row.half_width) for row in rows if row.shots == shots}
        columns.append(
            Column(format_shots(shots), dict.fromkeys(findings.methods, Cell(MISSING)) | cells, scale)
        )
    episodes = count_noun(max(row.episodes for row in rows), "episode")
    yield tabulate_columns(
        findings,
        f"{findings.format_metric(metric)} over episodes on {findings.name_dataset(dataset.label)}, "
        "as in papers",
        columns,
        f"Mean ± {findings.confidence} confidence interval over {episodes}. Episodes share their rows, so it "
        "shows only the sampler's noise and is too narrow to compare methods by. No test uses it.",
    )


def _tabulate_targets(findings: Findings, dataset: DatasetRecord) -> Iterator[Table]:
    metric, baselines = dataset.tested[0], _match_baselines(findings.whole.run.methods)
    names, legend = abbreviate_targets(
        row.target for row in findings.analysis.targets if row.dataset == dataset.label
    )
    bars = list(dict.fromkeys(map(findings.name_method, baselines.values())))
    bar = bars[0] if len(bars) == 1 else f"whichever of {join_words(bars)} has the method's settings"
    harm = f"{HARM} is worse than {bar}: there, adapting did harm. That is no test."
    for shots in dataset.shots:
        if not (columns := read_targets(findings, dataset, shots, names)):
            continue
        scores = read_scores(findings, dataset, metric, shots)
        means = {method: replace(cell, spread="") for method, cell in scores.cells.items()}
        marked = [_mark_harm(column, baselines) for column in (*columns, Column("mean", means, scores.scale))]
        has_harm = any(cell.mark for column in marked for cell in column.cells.values())
        yield tabulate_columns(
            findings,
            f"{findings.format_metric(metric)} by pair of domains on {_name_place(findings, dataset, shots)}",
            marked,
            f"{legend} {harm}".strip() if has_harm else legend,
        )


def _match_baselines(methods: Sequence[Origin]) -> dict[str, str]:
    """Give each other method a baseline on its own features: the first whose parameters it shares, if any."""
    baselines = [method for method in methods if method.is_baseline]
    return {
        method.label: max(bars, key=lambda bar: bar.parameters.items() <= method.parameters.items()).label
        for method in methods
        if not method.is_baseline and (bars := [bar for bar in baselines if bar.variant == method.variant])
    }


def _mark_harm(column: Column, baselines: Mapping[str, str]) -> Column:
    """Mark each value that is worse than its method's baseline, by enough to show."""
    cells, sign = dict(column.cells), 1 if column.scale.higher_is_better else -1
    for method, baseline in baselines.items():
        cell, bar = cells[method], cells[baseline]
        if cell.value is None or bar.value is None or cell.text == bar.text:
            continue
        if sign * (cell.value - bar.value) < 0:
            cells[method] = replace(cell, mark=HARM, tone="worse")
    return replace(column, cells=cells)
