"""The verdict: at most five lines, however many methods and data sets there are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from benchkit._utils.notices import count_noun, format_shots_list, join_words
from benchkit.reports import verdict_by_shots
from benchkit.reports.findings import Findings, format_p
from benchkit.reports.verdict_by_shots import explain_too_few
from benchkit.results.analysis import Headline
from benchkit.stats.wilcoxon import count_units_needed

_MOST_NAMES = 3  # in a list; more are counted
_MOST_CLAUSES = 2  # in a line


def write_verdict(findings: Findings) -> list[str]:
    findings = findings.shown
    if findings.question.family == "shots":
        return verdict_by_shots.write_verdict(findings)
    if len(findings.methods) == 1:
        return [f"Only {findings.reference} ran, so nothing was tested. Add a method to compare."]
    headlines = findings.list_headlines()
    differing = [test for test in headlines if test.decision in ("better", "worse")]
    lines = [
        _tell_differences(findings, differing),
        _tell_equivalents(findings, [test for test in headlines if test.decision == "equivalent"]),
        _tell_undecided(findings, [test for test in headlines if test.decision == "undecided" and test.n]),
        " ".join(filter(None, [_tell_exceptions(findings), _tell_ranks(findings)])),
        " ".join(_list_caveats(findings, headlines, differing)),
    ]
    first, *rest = filter(None, lines)
    metrics = join_words(dict.fromkeys(dataset.tested[0] for dataset in findings.datasets), "or")
    where = (
        findings.datasets[0].label if len(findings.datasets) == 1 else f"{len(findings.datasets)} data sets"
    )
    return [f"On {where}, by {metrics}: {first}", *rest]


def _name(names: Iterable[str], noun: str) -> str:
    names = list(dict.fromkeys(names))
    return join_words(names) if len(names) <= _MOST_NAMES else count_noun(len(names), noun)


def _group(findings: Findings, tests: Sequence[Headline]) -> list[tuple[str, list[str], str, list[Headline]]]:
    """A method, the others with which it has one outcome on the same data sets, those sets, and the tests."""
    by_pair: dict[tuple[str, str], list[Headline]] = defaultdict(list)
    for test in tests:
        by_pair[(test.b, test.a) if test.decision == "worse" else (test.a, test.b)].append(test)
    groups: dict[tuple[str, tuple[str, ...]], dict[str, list[Headline]]] = defaultdict(dict)
    for (first, other), own in by_pair.items():
        groups[first, tuple(test.dataset for test in own)][other] = own
    return [
        (first, list(others), _say_where(findings, labels), [test for own in others.values() for test in own])
        for (first, labels), others in groups.items()
    ]


def _say_where(findings: Findings, labels: Sequence[str]) -> str:
    if len(labels) == len(findings.datasets):
        return " on each" if len(labels) > 1 else ""
    return f" on {_name(labels, 'data set')}"


def _count(findings: Findings, tests: Sequence[Headline]) -> str:
    return f"{len(tests)} of {count_noun(len(findings.list_headlines()), 'comparison')}"


def _say_size(findings: Findings, tests: Sequence[Headline]) -> str:
    """The differences, with their p if there is one test, and whether they lie within the margin."""
    words = []
    if len({test.metric for test in tests}) == 1:
        words.append(f"by {findings.format_gaps(tests[0].metric, [test.difference or 0 for test in tests])}")
    if len(tests) == 1:
        words.append(f"adjusted p = {format_p(tests[0].p_adjusted)}")
    if within := sum(test.margin is not None and abs(test.difference or 0) < test.margin for test in tests):
        some = "" if within == len(tests) else f"{within} of {len(tests)} "
        words.append(f"{some}within the margin of {findings.format_margin()}")
    return f" ({', '.join(words)})" if words else ""


def _tell_differences(findings: Findings, tests: Sequence[Headline]) -> str:
    groups = _group(findings, tests)
    won = [group for group in groups if group[0] == findings.reference]
    clauses = [
        f"{winner} is significantly better than "
        f"{_name(losers, 'other method')}{where}{_say_size(findings, own)}"
        for winner, losers, where, own in groups
    ]
    if len(groups) <= _MOST_CLAUSES:
        return "; ".join(clauses) + "." if clauses else ""
    if findings.question.pairs == "all":
        wins = Counter(test.a if test.decision == "better" else test.b for test in tests)
        most = max(wins.values())
        leaders = _name((name for name, count in wins.items() if count == most), "method")
        return (
            f"{_count(findings, tests)} show a significant difference; "
            f"the most wins ({most}) go to {leaders}."
        )
    better = [test for group in won for test in group[3]]
    worse = [test for test in tests if test.decision == "worse"]
    parts = [
        f"{word} than {_name((test.b for test in own), 'other method')} ({_count(findings, own)})"
        for word, own in (("better", better), ("worse", worse))
        if own
    ]
    some = ", on some or all of the sets" if len(findings.datasets) > 1 else ""
    return f"{findings.reference} is significantly {' and '.join(parts)}{some}."


def _tell_equivalents(findings: Findings, tests: Sequence[Headline]) -> str:
    if not tests:
        return ""
    groups, within = _group(findings, tests), f"within {findings.format_margin()}"
    if len(groups) > _MOST_CLAUSES:
        return f"{_count(findings, tests)} show methods that are equivalent {within}."
    clauses = [
        f"{first} and {others[0]} are equivalent {within}{where}"
        if len(others) == 1
        else f"{first} is equivalent {within} to each of {_name(others, 'other method')}{where}"
        for first, others, where, _ in groups
    ]
    return "; ".join(clauses) + "."


def _tell_undecided(findings: Findings, tests: Sequence[Headline]) -> str:
    if not tests:
        return ""
    groups = _group(findings, tests)
    clauses = [
        f"{first} against {_name(others, 'other method')}{where}" for first, others, where, _ in groups
    ]
    text = (
        f"{', and '.join(clauses)} is undecided"
        if len(groups) == 1
        else f"{_count(findings, tests)} are undecided"
    )
    kinds = {findings.units[test.dataset].kind for test in tests}
    needed = sorted(test.splits_needed for test in tests if test.splits_needed)
    if not needed or len(kinds) > 1:
        return f"{text}."
    span = " to ".join(dict.fromkeys(f"{count:,}" for count in (needed[0], needed[-1])))
    unit = {"split": "splits", "subject": "test subjects", "block": "blocks of test rows of this size"}[
        kinds.pop()
    ]
    return f"{text}; about {span} {unit} should decide."


def _tell_exceptions(findings: Findings) -> str:
    """Significant tests at one number of shots that the headline does not already tell."""
    told = {
        (test.dataset, test.a, test.b): {"better": test.a, "worse": test.b}.get(test.decision)
        for test in findings.list_headlines()
    }
    found = defaultdict(list)
    for dataset in findings.datasets:
        for test in findings.get_tests(dataset, dataset.tested[0]):
            if test.better and test.better != told[test.dataset, test.a, test.b]:
                found[test.better, test.worse, test.dataset].append(test.shots)
    if len(found) > _MOST_CLAUSES:
        return (
            f"{len(found)} comparisons have a significant result of their own at some shots; see the stars."
        )
    clauses = [
        f"{winner} is significantly better than {loser} "
        f"{format_shots_list(shots)}{_say_where(findings, [label])}"
        for (winner, loser, label), shots in found.items()
    ]
    return "; ".join(clauses) + "." if clauses else ""


def _tell_ranks(findings: Findings) -> str:
    entries, level = findings.analysis.across, findings.question.level
    if not entries:
        return ""
    leaders = [
        name
        for entry in entries
        for name, rank in entry.mean_ranks.items()
        if rank == min(entry.mean_ranks.values())
    ]
    text = f"the best mean rank over data sets goes to {_name(leaders, 'method')}"
    # The rank tests are a family of their own, so the verdict can speak for them only if it has no other.
    if max(max(units.counts) for units in findings.analysis.units) >= count_units_needed(1, level):
        return f"{text.capitalize()[0]}{text[1:]}, which by itself is no test."
    beaten = defaultdict(list)
    for test in (test for entry in entries for test in entry.tests):
        if test.better and (test.p_holm or 0) * len(entries) < level:
            beaten[test.better].append(test.worse)
    wins = [
        f"{name} is significantly better than {_name(others, 'other method')}"
        for name, others in beaten.items()
    ]
    if len(wins) > _MOST_CLAUSES:
        wins[_MOST_CLAUSES:] = ["the report has more"]
    sets, needed = (
        max(len(entry.datasets) for entry in entries),
        min(entry.datasets_needed for entry in entries),
    )
    nothing = (
        f"{sets} data sets are too few for a test, which takes {needed}"
        if sets < needed
        else "no pair differs significantly"
    )
    some = "at some shots " if wins and len(entries) > 1 else ""
    return f"{text.capitalize()[0]}{text[1:]}; {some}over the sets, {'; '.join(wins) or nothing}."


def _list_caveats(
    findings: Findings, headlines: Sequence[Headline], differing: Sequence[Headline]
) -> list[str]:
    caveats = []
    lacking = [
        (method, count, dataset)
        for dataset in findings.datasets
        for method in findings.methods
        if (count := findings.count_lacking(dataset, dataset.tested[0], method))
    ]
    if lacking:
        _, most, dataset = max(lacking, key=lambda entry: entry[1])
        units = findings.units[dataset.label]
        up_to = "up to " if len({count for _, count, _ in lacking}) > 1 or len(dataset.shots) > 1 else ""
        caveats.append(
            f"{_name((entry[0] for entry in lacking), 'method')} failed or had no score in {up_to}{most} of "
            f"{count_noun(max(units.counts), units.kind)}, which drop out of those pairs."
        )
    if untested := [test for test in headlines if not test.n]:
        caveats.append(f"{_count(findings, untested)} could not be tested over all shots.")
    if odd := [
        test
        for test in differing
        if ((test.difference or 0) > 0)
        != (findings.higher_is_better(test.metric) == (test.decision == "better"))
    ]:
        caveats.append(f"In {_count(findings, odd)}, the ranks and the mean point opposite ways.")
    fewest = min(findings.analysis.units, key=lambda units: max(units.counts))
    if limit := explain_too_few(max(fewest.counts), 1, findings.question.level, fewest.kind):
        caveats.append(
            limit
            if fewest.counts == fewest.splits or fewest.kind != "split"
            else limit.partition(";")[0] + "."
        )
    return caveats
