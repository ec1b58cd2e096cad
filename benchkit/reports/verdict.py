"""The verdict: who wins where, and what that holds for, in at most five lines however large the study."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace

from benchkit._utils.notices import count_noun, format_shots_list, join_words, sort_shots
from benchkit.protocols import Shots
from benchkit.reports.findings import Findings, format_p, get_winner, group_by
from benchkit.results.analysis import Across, Difference, Headline, Scope, ShotsTest
from benchkit.results.run import ELSEWHERE
from benchkit.stats.standings import find_leaders
from benchkit.stats.wilcoxon import count_units_needed

Test = Headline | ShotsTest

# For each scope: what a claim holds for, and what it takes to narrow an interval that splits cannot.
_SCOPES: dict[Scope, tuple[str, str]] = {
    "new_rows": ("on new rows of these classes", "rows"),
    "task_rows": ("on new rows of these tasks", "rows"),
    "target_rows": ("on new rows of the target, with these source rows and domains", "target rows"),
    "new_subjects": ("on other people like these subjects", "subjects"),
    "new_classes": ("on other classes like these", "classes"),
    "test_rows": ("on new rows to test, with these training rows", "test rows"),
    "test_subjects": ("on other people, with these training rows", "test subjects"),
    "generator": ("on new draws from this generator", "draws"),
    "these_rows": ("on these rows only", "rows"),
    "these_runs": ("on these runs only", "runs"),
}
_MOST_NAMES = 4  # in a list; more are counted
_MOST_CLAUSES = 4  # of significant differences, in one sentence
_UNEQUAL_TUNING = 4  # times as many candidates
_MOST_LIMITS = 3  # in one sentence
_MOST_ASIDES = 2  # clauses in any other sentence


@dataclass(frozen=True)
class _Claim:
    """A test, with its place in the study."""

    test: Difference
    winner: str | None
    metric: str
    p: float | None  # adjusted
    dataset: str | None  # None for the test over the data sets
    shots: Shots | None  # None if it covers all that there are
    margin: float | None = None


def write_verdict(findings: Findings) -> list[str]:
    """Return the verdict's lines."""
    if not findings.pairs:
        reference = findings.name_method(findings.reference)
        return [f"Only {reference} ran, so nothing was tested. Add a method to compare."]
    tests = findings.list_deciding_tests()
    differing = [test for test in tests if get_winner(test)]
    equivalent = [test for test in tests if isinstance(test, Headline) and test.decision == "equivalent"]
    undecided = [test for test in tests if test.n and not get_winner(test) and test not in equivalent]
    exceptions = _list_exceptions(findings)
    told = list_limits(findings, [*differing, *equivalent, *exceptions])
    lines = [
        _tell_by_scope(findings, differing, _tell_differences) + _tell_exceptions(findings, exceptions),
        _tell_by_scope(findings, equivalent, _tell_equivalents),
        _tell_by_scope(findings, undecided, _tell_undecided, told) + _advise(findings, undecided),
        _tell_across(findings),
        _list_caveats(findings, tests),
    ]
    first, *rest = [" ".join(sentences) for sentences in lines if sentences] or ["nothing could be tested."]
    metrics = join_words(dict.fromkeys(dataset.tested[0] for dataset in findings.datasets), "or")
    return [f"On {findings.format_where()}, by {metrics}: {first}", *rest]


def describe_scopes(findings: Findings, tests: Iterable[Test]) -> str:
    """Say what some tests hold for, such as "on these rows only". Empty if none could be made."""
    scopes = group_by((test for test in tests if test.n), lambda test: _describe_scope(findings, test))
    if len(scopes) < 2:
        return "".join(scopes)
    datasets = {scope: dict.fromkeys(test.dataset for test in members) for scope, members in scopes.items()}
    is_by_dataset = sum(map(len, datasets.values())) == len(set().union(*datasets.values()))
    return "; ".join(
        f"{scope} (for {_name_datasets(findings, datasets[scope])})"
        if is_by_dataset
        else f"{scope} (in {count_noun(len(members), 'test')})"
        for scope, members in scopes.items()
    )


def list_limits(findings: Findings, tests: Sequence[Test] | None = None) -> list[str]:
    """Return what limits the claims of some tests, or of all, as clauses that can follow "but"."""
    places = None if tests is None else {(test.dataset, test.a, test.b) for test in tests}
    datasets = [
        dataset
        for dataset in findings.datasets
        if places is None or any(dataset.label == label for label, *_ in places)
    ]
    reversals = [
        _make_claim(findings, test)
        for test in findings.analysis.reversals
        if places is None or (test.dataset, test.a, test.b) in places
    ]
    clauses = [
        f"by {metric} {'; '.join(_tell_differences(findings, claims, _MOST_ASIDES))}"
        for metric, claims in group_by(reversals, lambda claim: claim.metric).items()
    ]
    facts = [(dataset.label, findings.shorten_paths(text)) for dataset in datasets for text in dataset.limits]
    facts += [
        (dataset.label, f"always predicting the majority class scores {share:.1%}")
        for dataset in datasets
        if (share := findings.analysis.majorities.get(dataset.label))
    ]
    for text, members in group_by(facts, lambda fact: fact[1]).items():
        where = _name_datasets(findings, (label for label, _ in members))
        clauses.append(f"on {where} {text}" if len(findings.datasets) > 1 else text)
    tests = findings.list_deciding_tests() if tests is None else tests
    compared = dict.fromkeys(label for test in tests for label in (test.a, test.b))
    caveats = [(label, text) for label in compared for text in findings.origins[label].limits]
    for text, members in group_by(caveats, lambda caveat: caveat[1]).items():
        clauses.append(f"{_name_methods(findings, (label for label, _ in members))} {text}")
    if swept := [name for name in filter(None, map(get_winner, tests)) if findings.origins[name].is_swept]:
        clauses.append(f"{_name_methods(findings, swept)} came from a sweep, whose best score is too high")
    return clauses + _tell_unequal_tuning(findings, tests)


def join_limits(limits: Sequence[str], most: int | None = _MOST_LIMITS) -> str:
    """Return limits as the end of a sentence, which starts with ", but". Empty if there are none."""
    if most and len(limits) > most:
        limits = [*limits[: most - 1], f"the report's design has {len(limits) - most + 1} more such limits"]
    return f", but {', and '.join(limits)}" if limits else ""


def explain_too_few(units: int, pairs: int, level: float, kind: str = "split") -> str | None:
    """Return a warning if Wilcoxon's test cannot reach the level with so few units, and else None."""
    needed = count_units_needed(pairs, level)
    if not pairs or units >= needed:
        return None
    corrected = f" after Holm's correction for {pairs} pairs" if pairs > 1 else ""
    return (
        f"With {count_noun(units, kind)}, no difference can reach p < {level:g}{corrected}; "
        f"Wilcoxon's test takes at least {count_noun(needed, kind)}."
    )


def _describe_scope(findings: Findings, test: Test) -> str:
    scope = _SCOPES[test.scope][0]
    # The scores weigh rows, so with uneven subjects this test can point the other way.
    if test.test == "wilcoxon" and findings.units[test.dataset].kind == "subject":
        return f"{scope}, where each subject counts alike"
    return scope


def _name(names: Iterable[str], noun: str) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > _MOST_NAMES:
        names[2:] = [count_noun(len(names) - 2, f"other {noun}")]
    return join_words(names)


def _name_methods(findings: Findings, labels: Iterable[str]) -> str:
    return _name(map(findings.name_method, labels), "method")


def _name_datasets(findings: Findings, labels: Iterable[str]) -> str:
    return _name(map(findings.name_dataset, labels), "set")


def _count(findings: Findings, part: Sequence[object]) -> str:
    return f"{len(part)} of {count_noun(len(findings.list_deciding_tests()), 'comparison')}"


def _make_claim(findings: Findings, test: Test) -> _Claim:
    facts = (test, get_winner(test), test.metric, test.p_adjusted, test.dataset)
    if isinstance(test, Headline):
        return _Claim(*facts, None, test.margin)
    return _Claim(*facts, test.shots if len(findings.run.shots) > 1 else None)


def _tell_by_scope(
    findings: Findings,
    tests: Sequence[Test],
    tell: Callable[[Findings, list[_Claim]], list[str]],
    told: Container[str] = (),
) -> list[str]:
    """Write a sentence for each scope, with the limits not yet told, so that no claim is quoted bare."""
    return [
        _end_sentence(
            tell(findings, [_make_claim(findings, test) for test in members]),
            f"averaged over the shots, {scope}" if any(map(_is_averaged, members)) else scope,
            [limit for limit in list_limits(findings, members) if limit not in told],
        )
        for scope, members in group_by(tests, lambda test: _describe_scope(findings, test)).items()
    ]


def _is_averaged(test: Test) -> bool:
    return isinstance(test, Headline) and len(test.shots) > 1


def _end_sentence(clauses: Sequence[str], scope: str, limits: Sequence[str]) -> str:
    claim = f"{clauses[0]}, {scope}" if len(clauses) == 1 else f"{'; '.join(clauses)}; all {scope}"
    return f"{claim}{join_limits(limits)}."


def _say_where(findings: Findings, claims: Sequence[_Claim]) -> str:
    """Name the data sets and shots of some claims, with a space first. Empty if the study has no others."""
    shots = {
        dataset: tuple(sort_shots(claim.shots for claim in members if claim.shots is not None))
        for dataset, members in group_by(claims, lambda claim: claim.dataset).items()
    }
    groups = group_by(shots, shots.__getitem__)
    if len(groups) > _MOST_ASIDES:
        return f" on {_name_datasets(findings, filter(None, shots))} at some shots"
    places = []
    for when, datasets in groups.items():
        place = ""
        if len(findings.datasets) > 1 and None not in datasets:
            is_all = len(datasets) == len(findings.datasets)
            place = " on each set" if is_all else f" on {_name_datasets(findings, filter(None, datasets))}"
        places.append(f"{place} {format_shots_list(when)}" if when else place)
    return " and".join(places)


def _say_size(findings: Findings, claims: Sequence[_Claim]) -> str:
    """Give the differences, their p if there is one test, and whether they lie within the margin."""
    words = []
    if len({claim.metric for claim in claims}) == 1:
        sizes = (claim.test.difference or 0 for claim in claims)
        words.append(f"by {findings.scales[claims[0].metric].format_sizes(sizes)}")
    if len(claims) == 1:
        words.append(f"adjusted p = {format_p(claims[0].p)}")
    if within := sum(abs(claim.test.difference or 0) < (claim.margin or 0) for claim in claims):
        some = "" if within == len(claims) else f"{within} of {len(claims)} "
        words.append(f"{some}within the margin of {findings.format_margin()}")
    return f" ({', '.join(words)})" if words else ""


@dataclass(frozen=True)
class _Record:
    """How some methods fared against some others, where each such pair fared alike."""

    firsts: tuple[str, ...]
    others: tuple[str, ...]
    claims: tuple[_Claim, ...]


def _group_pairs(claims: Sequence[_Claim]) -> list[_Record]:
    """Join the pairs that share a method and have the same outcome in the same places."""

    def describe_outcomes(record: _Record) -> frozenset[object]:
        return frozenset(
            (claim.dataset, claim.shots, claim.winner in record.firsts) for claim in record.claims
        )

    def join(records: Sequence[_Record]) -> _Record:
        return _Record(
            tuple(dict.fromkeys(method for record in records for method in record.firsts)),
            tuple(dict.fromkeys(method for record in records for method in record.others)),
            tuple(claim for record in records for claim in record.claims),
        )

    records = [
        _Record(*(((b,), (a,)) if all(claim.winner == b for claim in pair) else ((a,), (b,))), tuple(pair))
        for (a, b), pair in group_by(claims, lambda claim: (claim.test.a, claim.test.b)).items()
    ]
    by_first = group_by(records, lambda record: (record.firsts, describe_outcomes(record))).values()
    by_others = group_by(map(join, by_first), lambda record: (record.others, describe_outcomes(record)))
    return [join(members) for members in by_others.values()]


def _tell_differences(findings: Findings, claims: Sequence[_Claim], most: int = _MOST_CLAUSES) -> list[str]:
    records = _group_pairs(claims)
    if len(records) > most:
        return _summarise_differences(findings, claims)
    clauses = []
    for firsts, members in group_by(records, lambda record: record.firsts).items():
        opening = f"{_name_methods(findings, firsts)} {'is' if len(firsts) == 1 else 'are'} significantly "
        for record in members:
            won = [claim for claim in record.claims if claim.winner in firsts]
            clause = f"{opening}better than {_name_methods(findings, record.others)}"
            clause += _say_where(findings, won)
            if lost := [claim for claim in record.claims if claim.winner not in firsts]:
                clause += f", worse{_say_where(findings, lost)}"
            clauses.append(clause + _say_size(findings, record.claims))
            opening = ""
    return clauses


def _summarise_differences(findings: Findings, claims: Sequence[_Claim]) -> list[str]:
    """Tell more differences than a sentence can place, from the side of one method."""
    wins = Counter(str(claim.winner) for claim in claims)
    is_star = all(claim.test.a == findings.reference for claim in claims)
    method = findings.reference if is_star else find_leaders(wins)[0]
    outcomes: dict[str, set[bool]] = defaultdict(set)
    for claim in claims:
        if method in (claim.test.a, claim.test.b):
            outcomes[claim.test.b if claim.test.a == method else claim.test.a].add(claim.winner == method)
    rivals = group_by(outcomes, lambda rival: frozenset(outcomes[rival]))
    forms = {
        (True,): "better than {}",
        (False,): "worse than {}",
        (True, False): "in turn better and worse than {}",
    }
    parts = [
        form.format(_name_methods(findings, rivals[frozenset(key)]))
        for key, form in forms.items()
        if frozenset(key) in rivals
    ]
    name = (
        findings.name_method(method)
        if is_star
        else f"{findings.name_method(method)}, with {wins[method]} wins,"
    )
    return [
        f"{count_noun(len(claims), 'test')} found a significant difference, and the tables say where",
        f"in those, {name} is {', '.join(parts)}",
    ]


def _tell_unequal_tuning(findings: Findings, tests: Sequence[Test]) -> list[str]:
    """Name the winners that had far more tuning candidates than a method that they beat."""
    beaten = defaultdict(list)
    for test in tests:
        if winner := get_winner(test):
            loser = findings.origins[test.b if winner == test.a else test.a]
            is_ahead = findings.origins[winner].candidates >= _UNEQUAL_TUNING * max(loser.candidates, 1)
            if is_ahead and loser.package != ELSEWHERE:  # how an imported method was tuned is unknown
                beaten[winner].append(loser)
    clauses = []
    for winner, losers in beaten.items():
        most = max(loser.candidates for loser in losers)
        clauses.append(
            f"{findings.name_method(winner)} was tuned over {findings.origins[winner].candidates} candidates "
            f"and {_name_methods(findings, (loser.label for loser in losers))} over "
            f"{f'at most {most}' if most else 'none'}"
        )
    return clauses


def _list_exceptions(findings: Findings) -> list[ShotsTest]:
    """Return the significant tests at one number of shots that their headline does not already tell."""
    told = {(test.dataset, test.a, test.b): get_winner(test) for test in findings.list_headlines()}
    return [
        test
        for dataset in findings.datasets
        for test in findings.get_tests(dataset, dataset.tested[0])
        if test.better and test.better != told.get((test.dataset, test.a, test.b), test.better)
    ]


def _tell_exceptions(findings: Findings, tests: Sequence[ShotsTest]) -> list[str]:
    if len(_group_pairs([_make_claim(findings, test) for test in tests])) > _MOST_ASIDES:
        limits = join_limits(list_limits(findings, tests))
        return [
            f"{len(tests)} tests at one number of shots have a result of their own (see the report){limits}."
        ]
    return _tell_by_scope(findings, tests, _tell_differences)


def _tell_equivalents(findings: Findings, claims: Sequence[_Claim]) -> list[str]:
    records, within = _group_pairs(claims), f"equivalent within {findings.format_margin()}"
    if len(records) > _MOST_ASIDES:
        return [f"{_count(findings, claims)} show methods that are {within}"]
    clauses = []
    for record in records:
        firsts, others = _name_methods(findings, record.firsts), _name_methods(findings, record.others)
        clause = f"{firsts} and {others} are {within}"
        if len(record.firsts) > 1:
            clause = f"{others} is {within} to each of {firsts}"
        elif len(record.others) > 1:
            clause = f"{firsts} is {within} to each of {others}"
        clauses.append(clause + _say_where(findings, record.claims))
    return clauses


def _tell_undecided(findings: Findings, claims: Sequence[_Claim]) -> list[str]:
    claims = [replace(claim, test=findings.orient(claim.test)) for claim in claims]
    if len(claims) <= _MOST_ASIDES:
        records = [_Record((claim.test.a,), (claim.test.b,), (claim,)) for claim in claims]
    elif len(records := _group_pairs(claims)) > _MOST_ASIDES:
        return [f"{_count(findings, claims)} are undecided{_say_intervals(findings, claims)}"]
    return [
        f"{_name_methods(findings, record.firsts)} against {_name_methods(findings, record.others)}"
        f"{_say_where(findings, record.claims)} is undecided{_say_intervals(findings, record.claims)}"
        for record in records
    ]


def _say_intervals(findings: Findings, claims: Sequence[_Claim]) -> str:
    """Give one confidence interval, or the range that holds several."""
    lows = [claim.test.ci_low for claim in claims if claim.test.ci_low is not None]
    highs = [claim.test.ci_high for claim in claims if claim.test.ci_high is not None]
    if len(lows) < len(claims) or len({claim.metric for claim in claims}) > 1:
        return ""
    scale = findings.scales[claims[0].metric]
    span = scale.add_unit(scale.format_interval(min(lows), max(highs)))
    return f" ({span})" if len(claims) == 1 else f" (intervals within {span})"


def _advise(findings: Findings, undecided: Sequence[Test]) -> list[str]:
    """Say what would help: more splits, or only more data."""
    limits = group_by((test for test in undecided if isinstance(test, Headline)), lambda test: test.limit)
    sentences = []
    for limit in ("splits", "data"):
        if not (tests := limits.get(limit)):
            continue
        which = f"{len(tests)} of them" if len(tests) < len(undecided) else "these" if tests[1:] else "this"
        if limit == "data":
            more = join_words(dict.fromkeys(_SCOPES[test.scope][1] for test in tests), "or")
            sentences.append(f"More splits cannot help with {which}: it takes more {more}.")
            continue
        widths = [test.best_half_width for test in tests if test.best_half_width]
        best = ""
        if len(widths) == len(tests) and len({test.metric for test in tests}) == 1:
            best = f", to about {findings.scales[tests[0].metric].format_sizes(widths, '±')} at best"
        sentences.append(f"More splits would narrow {which}{best}.")
    return sentences


def _tell_across(findings: Findings) -> list[str]:
    """Answer the question of its own that the test over the data sets asks."""
    entries = findings.analysis.across
    if not entries:
        text = "The data sets share no metric, shots and complete methods, so there is no test over them."
        return [text] if len(findings.datasets) > 1 and not findings.whole.analysis.across else []
    looks = count_across_families(findings)
    claims = [
        _Claim(test, test.better, entry.metric, p, None, entry.shots if len(entries) > 1 else None)
        for entry in entries
        for test in entry.tests
        if test.better and (p := (test.p_holm or 0) * looks) < findings.question.level
    ]
    sets = max(entry.n_independent for entry in entries)
    answer = "no pair differs significantly."
    if claims:
        clauses = _tell_differences(findings, claims)
        answer = _end_sentence(clauses, "on data sets like these", list_limits(findings))
    elif sets < (needed := count_sets_needed(findings)):
        few = f"{sets} are" if sets == len(findings.datasets) else f"only {sets} can be used:"
        answer = f"{few} too few for a test, which takes {needed}."
    opening = "over" if findings.has_one_score_per_dataset else "Over"
    return [f"{opening} the data sets, {answer}", *describe_omissions(findings, entries)]


def count_across_families(findings: Findings) -> int:
    """Return the number of tests over the data sets, one per number of shots, that share the level."""
    return len(findings.whole.analysis.across) if findings.question.family == "overall" else 1


def count_sets_needed(findings: Findings) -> int:
    """Return the fewest data sets with which the test over them could find a difference."""
    pairs = min(len(entry.tests) for entry in findings.whole.analysis.across)
    return count_units_needed(pairs * count_across_families(findings), findings.question.level)


def list_tested_across(findings: Findings) -> list[Across]:
    """Return the rankings over the data sets that have enough of them for a test."""
    return [entry for entry in findings.analysis.across if entry.n_independent >= count_sets_needed(findings)]


def describe_omissions(findings: Findings, entries: Sequence[Across]) -> list[str]:
    """Say which data sets and methods the tests over the sets count once, or leave out."""
    sentences = []
    if copies := [label for entry in entries for group in entry.copies for label in group]:
        counts = join_words(sorted({entry.n_independent for entry in entries}), "or")
        sentences.append(
            f"Sets that share rows count once ({_name_datasets(findings, copies)}), which leaves {counts}."
        )
    if gaps := [label for entry in entries for label in entry.datasets_left_out]:
        sentences.append(f"A missing score leaves out {_name_datasets(findings, gaps)} for all methods.")
    if unranked := [method for entry in entries for method in entry.left_out]:
        sentences.append(f"Not ranked, for missing scores: {_name_methods(findings, unranked)}.")
    return sentences


def _list_caveats(findings: Findings, tests: Sequence[Test]) -> list[str]:
    if findings.has_one_score_per_dataset:
        return ["With one score per data set, no single set can be tested."]
    caveats = []
    lacking = [
        (method, count, dataset)
        for dataset in findings.datasets
        for method in findings.methods
        if (count := findings.count_lacking(dataset, method))
    ]
    if lacking:
        methods, counts, _ = zip(*lacking, strict=True)
        _, most, dataset = max(lacking, key=lambda entry: entry[1])
        units = findings.units[dataset.label]
        up_to = "up to " if len(set(counts)) > 1 or len(dataset.shots) > 1 else ""
        caveats.append(
            f"{_name_methods(findings, methods)} failed or had no score in {up_to}{most} of "
            f"{count_noun(max(units.counts), units.kind)}, which drop out of those pairs."
        )
    if untested := [test for test in tests if not test.n]:
        caveats.append(f"{_count(findings, untested)} could not be tested.")
    if contrary := [test for test in tests if _contradicts_mean(findings, test)]:
        caveats.append(f"In {_count(findings, contrary)}, the ranks and the mean point opposite ways.")
    return caveats + _explain_limit(findings, tests)


def _explain_limit(findings: Findings, tests: Sequence[Test]) -> list[str]:
    """Say if Wilcoxon's test decided where it had too few units for any claim."""
    by_ranks = [test for test in tests if test.n and test.test == "wilcoxon"]
    if not by_ranks:
        return []
    fewest = min(by_ranks, key=lambda test: max(findings.units[test.dataset].counts))
    units, question = findings.units[fewest.dataset], findings.question
    # It stood in for the crossed test, which a second split would allow.
    if (
        question.test == "crossed"
        and fewest.scope == "these_rows"
        and max(units.splits) == max(units.counts) == 1
    ):
        return ["One split gives no interval and no claim; that takes at least 2 splits."]
    family = len(findings.pairs) if question.family == "shots" else 1
    limit = explain_too_few(max(units.counts), family, question.level, units.kind)
    return [limit] if limit else []


def _contradicts_mean(findings: Findings, test: Test) -> bool:
    mean_favours_a = ((test.difference or 0) > 0) == findings.higher_is_better(test.metric)
    return get_winner(test) == (test.b if mean_favours_a else test.a)
