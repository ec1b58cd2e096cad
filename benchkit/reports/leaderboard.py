"""Who wins where: each method's score on each data set, and its decision against the reference."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from benchkit._utils.notices import count_noun, format_shots, format_shots_list, join_words
from benchkit.reports.blocks import BETTER, MISSING, WORSE, Cell, Table, Tone
from benchkit.reports.breakdowns import Column, make_cell, mark_scores, tabulate_columns
from benchkit.reports.design import describe_intervals, name_tests
from benchkit.reports.findings import Findings, get_winner, group_by
from benchkit.reports.tables import describe_costs, describe_test, explain_tests
from benchkit.reports.verdict import describe_scopes, list_limits
from benchkit.results.analysis import Headline, ShotsTest
from benchkit.results.run import DatasetRecord
from benchkit.stats.standings import average_complete, compute_merits, find_leaders

_MARKS = {"better": BETTER, "worse": WORSE, "mixed": "↕", "equivalent": "=", "undecided": "?"}
_TONES: dict[str, Tone] = {"better": "better", "worse": "worse"}
_TEST_COLUMNS = ("decision", "difference", "interval", "Wilcoxon p", "adjusted p")


@dataclass(frozen=True)
class Standing:
    """A method on a data set."""

    dataset: DatasetRecord
    method: str  # the label
    outcome: str  # a key of `_MARKS`, "untested" or "reference"
    tests: Sequence[Headline | ShotsTest]  # against the reference
    cells: Mapping[str, Cell]  # by column


def list_standings(findings: Findings) -> list[Standing]:
    """Return the standings, data set by data set and the best first."""
    against = (test for test in findings.list_deciding_tests() if test.a == findings.reference and test.n)
    tests, rows = group_by(against, lambda test: test.dataset), []
    for dataset in findings.datasets:
        standings = [
            _make_standing(findings, dataset, method, tests.get(dataset.label, ()))
            for method in findings.methods
        ]
        merits = _compute_merits(findings, standings)
        rows += sorted(standings, key=lambda row: (row.method not in merits, -merits.get(row.method, 0)))
    return rows


def tabulate_grid(findings: Findings) -> Table:
    """Make the table of methods by data sets or, with one data set, by numbers of shots."""
    (dataset, *others), title = findings.datasets, findings.format_metrics()
    if not others:
        return tabulate_scores(findings, dataset, dataset.tested[:1])
    columns = []
    for label, rows in group_by(list_standings(findings), lambda row: row.dataset.label).items():
        cells = {
            row.method: replace(
                row.cells["score"], mark=_MARKS.get(row.outcome, ""), tone=row.cells["decision"].tone
            )
            for row in rows
        }
        columns.append(
            Column(findings.name_dataset(label), cells, findings.scales[rows[0].dataset.tested[0]])
        )
    if len(findings.run.shots) > 1:
        title += ", mean over the shots"
    return tabulate_columns(findings, title, columns, _explain_marks(findings, columns), remarks=True)


def tabulate_scores(findings: Findings, dataset: DatasetRecord, metrics: Sequence[str]) -> Table:
    """Make the table of some metrics at each number of shots."""
    columns = []
    for metric in metrics:
        for shots in dataset.shots:
            column = mark_scores(findings, dataset, metric, shots)
            columns.append(replace(column, group=findings.format_metric(metric) if metrics[1:] else ""))
    what = "Scores" if metrics[1:] else findings.format_metric(metrics[0])
    interval = describe_intervals(findings, [dataset])
    note = (f"±: {interval}. " if interval else "") + _explain_marks(findings, columns)
    title = f"{what} on {findings.name_dataset(dataset.label)}"
    return tabulate_columns(findings, title, columns, note.strip(), remarks=True)


def tabulate_leaderboards(findings: Findings) -> list[Table]:
    """Make a table for each data set, with the best method first."""
    tables = []
    for label, rows in group_by(list_standings(findings), lambda row: row.dataset.label).items():
        dataset = rows[0].dataset
        shots = "mean over the shots" if dataset.shots[1:] else format_shots(dataset.shots[0])
        title = f"{findings.name_dataset(label)}: {findings.format_metric(dataset.tested[0])}, {shots}"
        header = ["method", "score", "decision", "Wilcoxon p", "adj. p"]
        tables.append(Table(title, header, [_make_row(findings, row) for row in rows]))
    note = [
        f"After the decision stands the method minus {findings.name_method(findings.reference)}, "
        f"with its {findings.confidence} confidence interval.",
        explain_tests(findings, findings.list_deciding_tests()),
        *findings.explain_marks(),
    ]
    return [replace(tables[0], note=" ".join(note)), *tables[1:]]


def list_caveats(findings: Findings, row: Standing) -> list[str]:
    """Return what limits a standing."""
    origin, lacking = findings.origins[row.method], findings.count_lacking(row.dataset, row.method)
    caveats = {
        findings.doubt: findings.doubt and row.tests,
        "transductive": origin.transductive,
        "uses class names": origin.uses_names,
        f"no score in {count_noun(lacking, findings.units[row.dataset.label].kind)}": lacking,
    }
    return [*list_limits(findings, row.tests), *(text for text, holds in caveats.items() if holds)]


def describe_outcome(findings: Findings) -> dict[str, str]:
    """Return the verdict in texts that are short enough for a cell, by column."""
    rows, reference = list_standings(findings), findings.name_method(findings.reference)
    rivals = [row for row in rows if row.outcome != "reference"]
    counts = Counter(row.outcome for row in rivals)
    words = sorted(counts, key=lambda word: (word != "better", word != "worse", word))
    outcome = f"against {reference}: " + ", ".join(f"{counts[word]} {word}" for word in words)
    if len(rivals) == 1:
        outcome = (
            f"{findings.name_method(rivals[0].method)} against {reference}: {rivals[0].cells['decision']}"
        )
    caveat = "; ".join(filter(None, [*list_limits(findings), findings.doubt]))
    outcome = outcome if rivals else f"only {reference} ran"
    texts = {
        "outcome": f"{outcome}, with a caveat" if caveat else outcome,
        "caveat": caveat,
        "holds": describe_scopes(findings, findings.list_deciding_tests()),
        "metric": findings.format_metrics(),
        "top score": _name_leaders(findings, rows),
    }
    return {column: text for column, text in texts.items() if text}


def _make_row(findings: Findings, row: Standing) -> list[str]:
    """Return a leaderboard's row. MLflow makes all columns equally wide, and has room for five."""
    decision, difference, interval, *p_values = (str(row.cells.get(name, MISSING)) for name in _TEST_COLUMNS)
    decision += "" if difference == MISSING else f": {difference}"
    decision += "" if interval == MISSING else f" ({interval})"
    return [findings.format_method(row.method), str(row.cells["score"]), decision, *p_values]


def _explain_marks(findings: Findings, columns: Sequence[Column]) -> str:
    used = {column.cells[method].mark for column in columns for method in findings.methods}
    marks = ", ".join(f"{mark} {outcome}" for outcome, mark in _MARKS.items() if mark in used)
    legend = [f"Against {findings.format_method(findings.reference)}: {marks}."] if marks else []
    return "\n".join([*legend, *findings.list_footnotes()])


def _compute_merits(findings: Findings, rows: Sequence[Standing]) -> dict[str, float]:
    scores = {row.method: score for row in rows if (score := row.cells["score"].value) is not None}
    return compute_merits(scores, findings.higher_is_better(rows[0].dataset.tested[0]))


def _name_leaders(findings: Findings, rows: list[Standing]) -> str:
    by_dataset = group_by(rows, lambda row: row.dataset.label).values()
    firsts = Counter(
        method for members in by_dataset for method in find_leaders(_compute_merits(findings, members))
    )
    if not firsts:
        return MISSING
    leaders, sets = find_leaders(firsts), len(findings.datasets)
    detail = rows[0].cells["score"] if sets == 1 else f"on {firsts[leaders[0]]} of {sets} sets"
    return f"{join_words(map(findings.format_method, leaders))} ({detail})"


def _make_standing(
    findings: Findings, dataset: DatasetRecord, method: str, against: Sequence[Headline | ShotsTest]
) -> Standing:
    """Make a method's standing, given all the tests against the reference on the data set."""
    metric, scale = dataset.tested[0], findings.scales[dataset.tested[0]]
    # The score is over the shots that the test is over, so that the scores differ by the difference.
    shots = next((test.shots for test in against if isinstance(test, Headline)), ())
    tests = [test for test in against if test.b == method]
    outcome = "reference" if method == findings.reference else "untested"
    cells = {
        "metric": Cell(findings.format_metric(metric)),
        "score": make_cell(scale, findings.average_shots(dataset, metric, method, shots)),
        "reference": Cell(findings.name_method(findings.reference)),
        "decision": Cell(outcome),
        **describe_costs(findings, dataset, method),
    }
    if tests:
        cells |= {"test": Cell(name_tests(tests)), "holds": Cell(describe_scopes(findings, tests))}
    if tests and (isinstance(tests[0], Headline) or len(dataset.shots) == 1):
        decision, difference, interval, _, p, adjusted = describe_test(
            findings, findings.orient(tests[0]), metric
        ).values()
        cells |= dict(zip(_TEST_COLUMNS, (decision, difference, interval, p, adjusted), strict=True))
        outcome = decision.text
        if isinstance(tests[0], Headline) and tests[0].limit:
            cells["needs"] = Cell(f"more {tests[0].limit}")
    elif tests:
        outcome, cells["decision"] = _judge_by_shots(
            method, [test for test in tests if isinstance(test, ShotsTest)]
        )
        if len(tests) == len(dataset.shots):
            lead = average_complete(findings.orient(test).difference for test in tests)
            cells["difference"] = Cell(scale.format_difference(lead), lead)
    return Standing(dataset, method, outcome, tests, cells)


def _judge_by_shots(method: str, tests: Sequence[ShotsTest]) -> tuple[str, Cell]:
    """Sum up the tests at each number of shots, for a question without headlines."""
    decided = group_by(filter(get_winner, tests), lambda test: "better" if test.better == method else "worse")
    outcome = "mixed" if len(decided) > 1 else next(iter(decided), "undecided")
    texts = (
        f"{word} {format_shots_list([test.shots for test in decided[word]])}" for word in sorted(decided)
    )
    return outcome, Cell("; ".join(texts) or outcome, tone=_TONES.get(outcome, ""))
