"""The tables of ranks and tests over several data sets."""

from benchkit._utils.notices import count_noun, format_shots
from benchkit.reports.findings import MISSING, Findings, format_p
from benchkit.reports.tables import Table, explain_tests, format_corrected_p, format_record
from benchkit.results.analysis import Across


def tabulate_mean_ranks(findings: Findings) -> Table:
    entries = findings.analysis.across
    rows = [
        [
            findings.format_method(method),
            *(
                f"{entry.mean_ranks[method]:.2f}" if method in entry.mean_ranks else MISSING
                for entry in entries
            ),
        ]
        for method in findings.methods
    ]
    rows.append(["data sets", *(str(len(entry.datasets)) for entry in entries)])
    rows.append(["Friedman's p", *(format_p(entry.friedman.p) for entry in entries)])
    header = ["method", *(format_shots(entry.shots) for entry in entries)]
    note = (
        "1 is best. Friedman's p is a chi-squared approximation, rough with few sets; "
        "the pairwise tests are exact."
    )
    return Table(f"Mean rank by {entries[0].metric} over data sets", header, rows, note)


def tabulate_tests_across(findings: Findings, entry: Across) -> Table:
    metric = entry.metric
    rows = [
        [
            findings.format_pair(test.a, test.b),
            findings.format_difference(metric, test.difference),
            findings.format_span(metric, test.ci_low, test.ci_high),
            format_record(test),
            format_corrected_p(test),
        ]
        for test in entry.tests
    ]
    header = ["pair", "diff.", f"{findings.confidence} interval", "W/T/L", "Holm p "]
    note = (
        f"The unit is the data set, and the family is these {count_noun(len(rows), 'pair')}. "
        f"{explain_tests(findings, metric)}"
    )
    return Table(f"Tests over data sets at {format_shots(entry.shots)}", header, rows, note)
