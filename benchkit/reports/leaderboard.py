"""The leaderboard that MLflow shows: each method's overall score, and its test against the reference."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from benchkit._utils.notices import count_noun, format_shots_list, join_words
from benchkit.reports.blocks import MISSING, Cell
from benchkit.reports.design import name_tests
from benchkit.reports.findings import COST_FORMATS, Findings, format_p
from benchkit.reports.verdict import describe_scopes, list_limits
from benchkit.results.analysis import Decision, Headline, ShotsTest
from benchkit.results.run import DatasetRecord
from benchkit.stats.standings import average_complete, compute_merits, find_leaders

Outcome = Decision | Literal["untested", "mixed", "reference"]
_MIRRORED: dict[Decision, Decision] = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class Standing:
    """A method's row. It is told from the method's side, where the tests are told from the reference's."""

    dataset: DatasetRecord
    method: str  # the label
    outcome: Outcome
    cells: Mapping[str, Cell]  # by column


@dataclass(frozen=True)
class _Judgement:
    outcome: Outcome
    text: str = ""  # where the outcome alone does not say it all
    lead: float | None = None  # the reference's
    p: float | None = None


def list_standings(findings: Findings) -> list[Standing]:
    """Return the rows, data set by data set and the best first."""
    rows = []
    for dataset in findings.datasets:
        standings = {method: _make_standing(findings, dataset, method) for method in findings.methods}
        merits = _compute_merits(findings, dataset, list(standings.values()))
        order = sorted(standings, key=lambda method: (method not in merits, -merits.get(method, 0)))
        rows += [standings[method] for method in order]
    return rows


def describe_outcome(findings: Findings) -> dict[str, str]:
    """Return the verdict in texts that are short enough for a cell, by column."""
    rows, reference = list_standings(findings), findings.name_method(findings.reference)
    rivals = [row for row in rows if row.outcome != "reference"]
    counts = Counter(row.outcome for row in rivals)
    words = sorted(counts, key=lambda word: (word != "better", word != "worse", word))
    outcome = f"against {reference}: " + ", ".join(f"{counts[word]} {word}" for word in words)
    if len(rivals) == 1:
        rival = rivals[0]
        outcome = f"{findings.name_method(rival.method)} against {reference}: {rival.cells['decision']}"
    caveat = "; ".join(filter(None, [*list_limits(findings), findings.doubt]))
    outcome = outcome if rivals else f"only {reference} ran"
    texts = {
        "outcome": f"{outcome}, with a caveat" if caveat else outcome,
        "caveat": caveat,
        "holds": describe_scopes(findings, findings.list_deciding_tests()),
        "metric": join_words(dict.fromkeys(row.cells["metric"].text for row in rows)),
        "top score": _name_leaders(findings, rows),
    }
    return {column: text for column, text in texts.items() if text}


def _compute_merits(findings: Findings, dataset: DatasetRecord, rows: list[Standing]) -> dict[str, float]:
    scores = {
        row.method: score
        for row in rows
        if row.dataset is dataset and (score := row.cells["score"].value) is not None
    }
    return compute_merits(scores, findings.higher_is_better(dataset.tested[0]))


def _name_leaders(findings: Findings, rows: list[Standing]) -> str:
    firsts = Counter(
        method
        for dataset in findings.datasets
        for method in find_leaders(_compute_merits(findings, dataset, rows))
    )
    if not firsts:
        return MISSING
    leaders, sets = find_leaders(firsts), len(findings.datasets)
    detail = rows[0].cells["score"] if sets == 1 else f"on {firsts[leaders[0]]} of {sets} sets"
    return f"{join_words(map(findings.format_method, leaders))} ({detail})"


def _make_standing(findings: Findings, dataset: DatasetRecord, method: str) -> Standing:
    metric, scale = dataset.tested[0], findings.scales[dataset.tested[0]]
    headlines = [test for test in findings.list_headlines() if test.dataset == dataset.label]
    # The score is over the shots that the test is over, so that the scores differ by the difference.
    shots = next((test.shots for test in headlines if test.n), ())
    score = average_complete(findings.list_means(dataset, metric, method, shots))
    headline = next((test for test in headlines if (test.a, test.b) == (findings.reference, method)), None)
    if method == findings.reference:
        judged = _Judgement("reference")
    elif headline:
        judged = _judge_headline(headline)
    else:
        judged = _judge_by_shots(findings, dataset, method)
    difference = None if judged.lead is None else 0 - judged.lead  # -lead would turn 0 into -0
    cells = {
        "metric": Cell(findings.format_metric(metric)),
        "score": Cell(scale.format(score), score),
        "reference": Cell(findings.name_method(findings.reference)),
        "difference": Cell(scale.format_difference(difference), difference),
        "adjusted p": Cell(format_p(judged.p), judged.p),
        "decision": Cell(judged.text or judged.outcome),
    }
    tests = [
        test
        for test in findings.list_deciding_tests()
        if (test.dataset, test.a, test.b) == (dataset.label, findings.reference, method)
    ]
    cells |= _describe_tests(findings, [test for test in tests if test.n])
    for role, show in COST_FORMATS.items():
        name = findings.get_metric(dataset, role)
        if name and (cost := average_complete(findings.list_means(dataset, name, method))) is not None:
            cells[role] = Cell(show(cost), cost)
    caveats = list_limits(findings, tests)
    if findings.doubt and tests:
        caveats.append(findings.doubt)
    if findings.origins[method].transductive:
        caveats.append("transductive")
    if findings.origins[method].uses_names:
        caveats.append("uses class names")
    if lacking := findings.count_lacking(dataset, method):
        caveats.append(f"no score in {count_noun(lacking, findings.units[dataset.label].kind)}")
    if caveats:
        cells["caveat"] = Cell("; ".join(caveats))
    return Standing(dataset, method, judged.outcome, cells)


def _describe_tests(findings: Findings, tests: Sequence[Headline | ShotsTest]) -> dict[str, Cell]:
    """Return the cells that say how a method was tested against the reference, and what that holds for."""
    if not tests:
        return {}
    cells = {"test": Cell(name_tests(tests)), "holds": Cell(describe_scopes(findings, tests))}
    test, *others = tests
    if others:
        return cells
    cells["Wilcoxon p"] = Cell(format_p(test.p), test.p)
    if test.ci_low is not None and test.ci_high is not None:
        cells["interval"] = Cell(
            findings.scales[test.metric].format_interval(0 - test.ci_high, 0 - test.ci_low)
        )
    if isinstance(test, Headline) and test.limit:
        cells["needs"] = Cell(f"more {test.limit}")
    return cells


def _judge_headline(test: Headline) -> _Judgement:
    outcome: Outcome = _MIRRORED.get(test.decision, test.decision) if test.n else "untested"
    return _Judgement(outcome, lead=test.difference, p=test.p_adjusted)


def _judge_by_shots(findings: Findings, dataset: DatasetRecord, method: str) -> _Judgement:
    """Sum up the tests at each number of shots, for a question without headlines."""
    found = (findings.get_test(dataset, dataset.tested[0], shots, method) for shots in dataset.shots)
    tests = [test for test in found if test and test.n]
    winners: dict[Outcome, str] = {"better": method, "worse": findings.reference}
    when = {
        word: shots
        for word, winner in winners.items()
        if (shots := [test.shots for test in tests if test.better == winner])
    }
    outcome: Outcome = "mixed" if len(when) > 1 else next(iter(when), "undecided" if tests else "untested")
    text = "; ".join(f"{word} {format_shots_list(shots)}" for word, shots in when.items())
    lead = average_complete(test.difference for test in tests) if len(tests) == len(dataset.shots) else None
    if len(dataset.shots) > 1:
        return _Judgement(outcome, text, lead)
    return _Judgement(outcome, lead=lead, p=tests[0].p_adjusted if tests else None)
