"""Tables with a row per method: scores by shots, by stage, by target and over episodes.

Each is a list of columns, and one function makes the table. The paper's table has the same columns.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from benchkit._utils.notices import count_noun, format_bytes, format_shots, join_words
from benchkit.protocols import Shots
from benchkit.reports.blocks import HARM, MISSING, STAR, Cell, Table
from benchkit.reports.design import describe_intervals, describe_significance
from benchkit.reports.findings import Findings, Scale, get_half_width, get_winner
from benchkit.reports.verdict import group_by
from benchkit.results.analysis import Headline, ShotsTest, Stage
from benchkit.results.run import DatasetRecord, Origin
from benchkit.stats.standings import Winners, compute_merits, could_decide

Kind = Literal["score", "stage", "target", "mean", "rank"]
ACCURACY = Scale(percent=True)  # of a stage, which is no metric of the run
_MOST_COLUMNS = 12  # of targets, in one table
_FEW_TARGETS = 3  # they keep their names


@dataclass(frozen=True)
class Column:
    """A column of cells by method, with what a comparison within it needs."""

    name: str
    cells: Mapping[str, Cell]
    scale: Scale
    kind: Kind = "score"
    group: str = ""
    winners: Winners | None = None  # None if no test covers the column
    is_ranked: bool = field(default=True, kw_only=True)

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
    findings: Findings, title: str, columns: Sequence[Column], note: str = "", corner: str = "method"
) -> Table:
    """Make a table with a row per method."""
    rows = [
        [Cell(findings.format_method(method)), *(column.cells[method] for column in columns)]
        for method in findings.methods
    ]
    return Table(title, [corner, *(column.name for column in columns)], rows, note, may_transpose=True)


def find_winners(findings: Findings, tests: Iterable[Headline | ShotsTest]) -> Winners:
    """Return each pair's winner or None, without the tests that could not have found one."""
    question = findings.question
    family_size = len(findings.pairs) if question.family == "shots" else 1
    return {
        frozenset((test.a, test.b)): get_winner(test)
        for test in tests
        if get_winner(test) or could_decide(test, family_size, question.level)
    }


def read_scores(
    findings: Findings, dataset: DatasetRecord, metric: str, shots: Shots, *, sd: bool = False
) -> Column:
    """Return the scores at one number of shots, with their intervals or standard deviations."""
    scale, units, cells = findings.scales[metric], findings.count_units(dataset, shots), {}
    for method in findings.methods:
        score = findings.get_score(dataset, metric, shots, method)
        spread = score.sd if sd else get_half_width(score)
        cells[method] = make_cell(scale, score.mean, spread, score.n if score.n < units else None)
    tests = (test for test in findings.get_tests(dataset, metric) if test.shots == shots)
    return Column(format_shots(shots), cells, scale, winners=find_winners(findings, tests))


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
        columns.append(Column(str(number), _fill_cells(findings, ACCURACY, found), ACCURACY, "stage", axis))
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


def write_legend(findings: Findings) -> str:
    """Explain the ± and the stars of a table of scores."""
    interval = describe_intervals(findings)
    sentences = [f"Mean ± {interval}." if interval else "The scores have no interval."]
    if findings.list_deciding_tests():
        reference = findings.name_method(findings.reference)
        sentences.append(f"{STAR} differs from {reference} ({describe_significance(findings)}).")
    return " ".join(sentences)


def tabulate_scores(findings: Findings, dataset: DatasetRecord, metric: str) -> Table:
    """Make the table of one metric by shots, with stars against the reference."""
    secondary = "" if metric == dataset.tested[0] else ", secondary"
    title = f"{findings.format_metric(metric)} on {findings.name_dataset(dataset.label)}{secondary}"
    return _tabulate_starred(
        findings, dataset, title, {format_shots(shots): (metric, shots) for shots in dataset.shots}
    )


def tabulate_scores_by_dataset(findings: Findings, shots: Shots) -> Table:
    """Make one table of the verdict's metric with a column per data set, for scores that have no tests."""
    datasets = [dataset for dataset in findings.datasets if shots in dataset.shots]
    columns = [
        replace(read_scores(findings, row, row.tested[0], shots), name=findings.name_dataset(row.label))
        for row in datasets
    ]
    metrics = join_words(dict.fromkeys(findings.format_metric(row.tested[0]) for row in datasets), "or")
    when = f", {format_shots(shots)}" if len(findings.run.shots) > 1 else ""
    return tabulate_columns(findings, f"{metrics} by data set{when}", columns)


def list_score_tables(findings: Findings, dataset: DatasetRecord) -> list[Table]:
    """Make a table per metric or, where that makes fewer than half as many, one per number of shots."""
    metrics = dataset.tested
    if len(metrics) <= max(3, 2 * len(dataset.shots)):
        return [tabulate_scores(findings, dataset, metric) for metric in metrics]
    what, hint, names = "Scores", "", list(map(findings.format_metric, metrics))
    if all(findings.scales[metric].percent for metric in metrics):
        what, names = "Scores (%)", list(metrics)
        if lower := [metric for metric in metrics if not findings.higher_is_better(metric)]:
            hint = f"; lower is better for {join_words(lower)}"
    return [
        _tabulate_starred(
            findings,
            dataset,
            f"{what} on {_name_place(findings, dataset, shots)}. The verdict is on {metrics[0]}{hint}",
            {name: (metric, shots) for metric, name in zip(metrics, names, strict=True)},
        )
        for shots in dataset.shots
    ]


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
    return dict.fromkeys(findings.methods, Cell(MISSING)) | cells


def _tabulate_starred(
    findings: Findings, dataset: DatasetRecord, title: str, columns: Mapping[str, tuple[str, Shots]]
) -> Table:
    def star(cell: Cell, metric: str, shots: Shots, method: str) -> Cell:
        test = findings.get_test(dataset, metric, shots, method)
        if test is None or test.better is None:
            return cell
        return replace(cell, mark=STAR, tone="better" if test.better == method else "worse")

    scores = [(read_scores(findings, dataset, *place).cells, place) for place in columns.values()]
    rows = [
        [
            Cell(findings.format_method(method, remarks=True)),
            *(star(cells[method], *place, method) for cells, place in scores),
        ]
        for method in findings.methods
    ]
    return Table(title, ["method", *columns], rows)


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
                corner=columns[0].group,
            )


def _tabulate_episodes(findings: Findings, dataset: DatasetRecord) -> Iterator[Table]:
    metric = dataset.tested[0]
    rows = [row for row in findings.analysis.episodes if (row.dataset, row.metric) == (dataset.label, metric)]
    if not rows:
        return
    scale = findings.scales[metric]
    scale = replace(scale, decimals=2) if scale.percent else scale  # as papers print it
    columns = []
    for shots, members in group_by(rows, lambda row: row.shots).items():
        cells = {row.method: make_cell(scale, row.mean, row.half_width) for row in members}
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
    metric, baselines = dataset.tested[0], _match_baselines(findings.run.methods)
    names, legend = abbreviate_targets(
        row.target for row in findings.analysis.targets if row.dataset == dataset.label
    )
    bars = list(dict.fromkeys(map(findings.name_method, baselines.values())))
    bar = bars[0] if len(bars) == 1 else f"whichever of {join_words(bars)} has the method's settings"
    harm = f"{HARM} is worse than {bar}: there, adapting did harm. Single pairs are not tested."
    for shots in dataset.shots:
        if not (columns := read_targets(findings, dataset, shots, names)):
            continue
        size = math.ceil(len(columns) / math.ceil(len(columns) / _MOST_COLUMNS))  # tables of about one size
        parts = [columns[start : start + size] for start in range(0, len(columns), size)]
        scores = read_scores(findings, dataset, metric, shots)
        means = {method: replace(cell, spread="") for method, cell in scores.cells.items()}
        parts[-1].append(
            Column("mean" if len(parts) == 1 else f"mean of {len(columns)}", means, scores.scale)
        )
        for part in parts:
            marked = [_mark_harm(column, baselines) for column in part]
            has_harm = any(cell.mark for column in marked for cell in column.cells.values())
            yield tabulate_columns(
                findings,
                f"{findings.format_metric(metric)} by pair of domains on "
                f"{_name_place(findings, dataset, shots)}",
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
