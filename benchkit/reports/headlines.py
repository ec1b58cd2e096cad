"""The table of headline tests."""

from benchkit.reports.findings import Findings, format_p
from benchkit.reports.tables import Table, explain_tests, format_record
from benchkit.results.analysis import Headline


def _format_decision(test: Headline) -> str:
    if not test.n:
        return "untested"
    return f"undecided (needs {test.splits_needed:,})" if test.splits_needed else test.decision


def _seems_decided(test: Headline) -> bool:
    return test.decision == "undecided" and (test.ci_low or 0) * (test.ci_high or 0) > 0


def tabulate_headlines(findings: Findings, metric: str | None = None, *, full: bool = False) -> Table:
    """Of the verdict's metric, or of a secondary one."""
    tests, several = findings.list_headlines(metric), len(findings.datasets) > 1
    rows: list[list[str]] = []
    tones: dict[tuple[int, int], str] = {}
    for test in tests:
        row = [
            findings.format_pair(test.a, test.b) + f" on {test.dataset}" * several,
            findings.format_difference(test.metric, test.difference),
            findings.format_span(test.metric, test.ci_low, test.ci_high),
            format_record(test),
            format_p(test.p_adjusted),
            _format_decision(test),
        ]
        if test.decision in ("better", "worse"):
            tones[len(rows), len(row) - 1] = test.decision
        rows.append(
            row + ([format_p(test.p), format_p(test.p_equivalence), str(test.dropped)] if full else [])
        )
    header = ["pair", "diff.", f"{findings.confidence} interval", "W/T/L", "adj. p", "first is"]
    note = explain_tests(findings, metric or findings.datasets[0].tested[0])
    if any(test.splits_needed for test in tests):
        note += " An undecided pair needs about as many units as stand in its brackets."
    if any(_seems_decided(test) for test in tests):
        note += " An interval is not corrected for the other tests, so it may miss 0 in an undecided pair."
    if metric:
        note += " A secondary metric is a family of its own, and no part of the verdict."
    shots = ", over all shots" if len(findings.run.shots) > 1 else ""
    return Table(
        f"Secondary: tests of {metric}{shots}" if metric else f"Headline tests{shots}",
        header + (["raw p", "equivalence p", "dropped"] if full else []),
        rows,
        note,
        tones=tones,
    )
