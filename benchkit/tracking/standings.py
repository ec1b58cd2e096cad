"""Each method's row in the leaderboard: its headline score, and its test against the reference."""

from collections import Counter
from dataclasses import dataclass

from benchkit._utils.notices import count_noun, format_shots_list, join_words
from benchkit.reports.findings import COST_FORMATS, MISSING, Findings, format_p
from benchkit.results.run import DatasetRecord

# No metric's own key has a dot, so these cannot take the place of a user's `score`. A slash would put
# their charts above the curves.
SCORE, DIFFERENCE, P_ADJUSTED = "standing.score", "standing.difference", "standing.p_adjusted"
_COSTS = {"time": "standing.fit_seconds", "memory": "standing.memory_bytes"}  # by role
_MIRRORED = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class Standing:
    """Told from the method's side, where the report's tests are told from the reference's."""

    dataset: DatasetRecord
    method: str
    metrics: dict[str, float]
    tags: dict[str, str]  # with the numbers as the report writes them: MLflow's table rounds nothing


def list_standings(findings: Findings) -> list[Standing]:
    """Data set by data set, the best first."""
    rows = []
    for dataset in findings.datasets:
        sign = -1 if findings.higher_is_better(dataset.tested[0]) else 1
        rows += sorted(
            (_describe(findings, dataset, method) for method in findings.methods),
            key=lambda row: (SCORE not in row.metrics, sign * row.metrics.get(SCORE, 0)),
        )
    return rows


def describe_outcome(findings: Findings) -> dict[str, str]:
    """The verdict, in tags that are short enough for a cell."""
    rows = list_standings(findings)
    tested = [row for row in rows if row.method != findings.reference]
    counts = Counter(_shorten(row.tags["decision"]) for row in tested)
    words = sorted(counts, key=lambda word: (word != "better", word != "worse", word))
    outcome = f"against {findings.reference}: " + ", ".join(f"{counts[word]} {word}" for word in words)
    if len(tested) == 1:
        outcome = f"{tested[0].method} against {findings.reference}: {tested[0].tags['decision']}"
    return {
        "outcome": outcome if tested else f"only {findings.reference} ran",
        "metric": join_words(dict.fromkeys(row.tags["metric"] for row in rows)),
        "top score": _name_leaders(findings, [row for row in rows if SCORE in row.metrics]),
    }


def _name_leaders(findings: Findings, rows: list[Standing]) -> str:
    if not rows:
        return MISSING
    top = {row.dataset.label: row.metrics[SCORE] for row in reversed(rows)}
    firsts = Counter(row.method for row in rows if row.metrics[SCORE] == top[row.dataset.label])
    most, sets = max(firsts.values()), len(findings.datasets)
    names = join_words(findings.format_method(name) for name, count in firsts.items() if count == most)
    return f"{names} ({rows[0].tags['score'] if sets == 1 else f'on {most} of {sets} sets'})"


def _shorten(decision: str) -> str:
    return "mixed" if ";" in decision else decision.split()[0]


def _describe(findings: Findings, dataset: DatasetRecord, method: str) -> Standing:
    metric = dataset.tested[0]
    score, difference, p, decision = _average(findings, dataset, metric, method), None, None, "reference"
    if method != findings.reference:
        lead, p, decision = _test(findings, dataset, method)
        difference = None if lead is None else 0 - lead  # -lead would turn 0 into -0
    numbers = {SCORE: score, DIFFERENCE: difference, P_ADJUSTED: p}
    tags = {
        "metric": findings.format_metric(metric),
        "score": findings.format_number(metric, score),
        "reference": findings.reference,
        "difference": findings.format_difference(metric, difference),
        "adjusted p": format_p(p),
        "decision": decision,
    }
    for role, key in _COSTS.items():
        name = findings.get_metric(dataset, role)
        if name and (cost := _average(findings, dataset, name, method)) is not None:
            numbers[key], tags[role] = cost, COST_FORMATS[role](cost)
    caveats = ["transductive" for one in findings.run.methods if one.label == method and one.transductive]
    if lacking := findings.count_lacking(dataset, metric, method):
        caveats.append(f"no score in {count_noun(lacking, findings.units[dataset.label].kind)}")
    if caveats:
        tags["caveat"] = "; ".join(caveats)
    return Standing(dataset, method, {k: v for k, v in numbers.items() if v is not None}, tags)


def _average(findings: Findings, dataset: DatasetRecord, metric: str, method: str) -> float | None:
    """None unless all shots have a score: failing at the hardest must not lift a method."""
    if any(findings.get_score(dataset, metric, shots, method).mean is None for shots in dataset.shots):
        return None
    return findings.average_shots(dataset, metric, method)


def _test(findings: Findings, dataset: DatasetRecord, method: str) -> tuple[float | None, float | None, str]:
    """The reference's lead, the adjusted p, and the method's decision."""
    for one in findings.list_headlines():
        if (one.dataset, one.a, one.b) == (dataset.label, findings.reference, method):
            decision = _MIRRORED.get(one.decision, one.decision) if one.n else "untested"
            return one.difference, one.p_adjusted, decision
    # With --family shots there is no headline, but a test at each number of shots.
    found = (findings.get_test(dataset, dataset.tested[0], shots, method) for shots in dataset.shots)
    tests = [test for test in found if test and test.n]
    clauses = [
        f"{word} {format_shots_list(shots)}" if len(dataset.shots) > 1 else word
        for word, winner in (("better", method), ("worse", findings.reference))
        if (shots := [test.shots for test in tests if test.better == winner])
    ]
    decision = "; ".join(clauses) or ("undecided" if tests else "untested")
    if len(tests) < len(dataset.shots):
        return None, None, decision
    lead = sum(test.difference or 0 for test in tests) / len(tests)
    return lead, tests[0].p_adjusted if len(tests) == 1 else None, decision
