"""The verdict of `--family shots`, and so of every folder of format 1. Its wording must not change."""

from collections import defaultdict

from benchkit._utils.notices import count_noun, format_shots_list, join_words
from benchkit.protocols import Shots
from benchkit.reports.findings import Findings, format_p
from benchkit.results.analysis import Across, Contrast
from benchkit.results.run import DatasetRecord
from benchkit.stats.wilcoxon import count_units_needed

_MOST_PAIRS = 6  # that one sentence spells out


def explain_too_few(units: int, pairs: int, level: float, kind: str = "split") -> str | None:
    needed = count_units_needed(pairs, level)
    if not pairs or units >= needed:
        return None
    corrected = f" after Holm's correction for {pairs} pairs" if pairs > 1 else ""
    flag = f" (--splits {needed})" if kind == "split" else ""
    return (
        f"With {count_noun(units, kind)}, no difference can reach p < {level:g}{corrected}; "
        f"that takes at least {count_noun(needed, kind)}{flag}."
    )


def write_verdict(findings: Findings) -> list[str]:
    sentences = [_judge_across(findings, entry) for entry in findings.analysis.across]
    if len(findings.datasets) > 1 and len(findings.methods) > 1 and not sentences:
        sentences.append(
            "The data sets share no metric, shots and complete methods, so there is no test over them."
        )
    for dataset in findings.datasets:
        sentences += _judge_dataset(findings, dataset)
    fewest = min(findings.analysis.units, key=lambda units: max(units.counts))
    if limit := explain_too_few(
        max(fewest.counts), len(findings.pairs), findings.question.level, fewest.kind
    ):
        sentences.append(limit)
    return sentences


def _judge_dataset(findings: Findings, dataset: DatasetRecord) -> list[str]:
    metric, reference = dataset.tested[0], findings.reference
    if len(findings.methods) == 1:
        return [f"Only {reference} ran on {dataset.label}, so nothing was tested. Add a method to compare."]
    # Rivals with the same outcome at every number of shots share a sentence.
    rivals: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for method in findings.methods[1:]:
        tests = [findings.get_test(dataset, metric, shots, method) for shots in dataset.shots]
        rivals[tuple(_get_outcome(test) for test in tests if test)].append(method)
    sentences = [
        _judge_against(findings, dataset, dict(zip(dataset.shots, outcomes, strict=True)), methods)
        for outcomes, methods in sorted(
            rivals.items(), key=lambda item: item[0].count("won") - item[0].count("lost")
        )
    ]
    sentences += _judge_rivals(findings, dataset, metric)
    if len(findings.methods) > 2 and any(set(outcomes) != {"won"} for outcomes in rivals):
        sentences += _name_leaders(findings, dataset, metric)
    first, *rest = sentences + _list_caveats(findings, dataset, metric)
    if len(findings.datasets) > 1:
        rest = [f"On {dataset.label}: {sentence}" for sentence in rest]
    else:  # a method's name keeps its spelling even at the start of a sentence
        names = tuple(f"{method}{after}" for method in findings.methods for after in " ,")
        rest = [text if text.startswith(names) else text[0].upper() + text[1:] for text in rest]
    return [f"On {dataset.label}, by {metric}: {first}", *rest]


def _judge_rivals(findings: Findings, dataset: DatasetRecord, metric: str) -> list[str]:
    wins: dict[tuple[str, str], list[Shots]] = defaultdict(list)
    for test in findings.get_tests(dataset, metric):
        if test.better and test.a != findings.reference:
            wins[test.better, test.worse].append(test.shots)
    if len(wins) > _MOST_PAIRS:
        return [f"among the rivals, {len(wins)} more pairs differ significantly; the report lists them."]
    clauses = [
        f"{winner} is significantly better than {loser} {format_shots_list(shots)}"
        for (winner, loser), shots in wins.items()
    ]
    return [f"among the rivals, {'; '.join(clauses)}."] if wins else []


def _get_outcome(test: Contrast) -> str:
    if test.p is None:
        return "untested"
    return "open" if test.better is None else "won" if test.better == test.a else "lost"


def _judge_against(
    findings: Findings, dataset: DatasetRecord, outcomes: dict[Shots, str], methods: list[str]
) -> str:
    reference, metric, others = findings.reference, dataset.tested[0], join_words(methods)

    def when(outcome: str) -> list[Shots]:
        return [shots for shots, seen in outcomes.items() if seen == outcome]

    def margin(shots: list[Shots]) -> str:
        tests = [findings.get_test(dataset, metric, value, method) for value in shots for method in methods]
        size = findings.format_gaps(metric, [test.difference or 0 for test in tests if test])
        return f"({'leads of' if ' to ' in size else 'by'} {size})"

    clauses = []
    if shots := when("won"):
        clauses.append(
            f"{reference} is significantly better than {others} {format_shots_list(shots)} {margin(shots)}"
        )
    if shots := when("lost"):
        verb = "are" if len(methods) > 1 else "is"
        clauses.append(
            f"{others} {verb} significantly better than {reference} {format_shots_list(shots)} "
            f"{margin(shots)}"
        )
    pair = f"{reference} and {'each of ' * (len(methods) > 1)}{others}"
    if shots := when("open"):
        between = "" if clauses else f" between {pair}"
        clauses.append(f"there is not enough evidence of a difference{between} {format_shots_list(shots)}")
    if shots := when("untested"):
        clauses.append(f"no split has results for both {pair} {format_shots_list(shots)}")
    return "; ".join(clauses) + "."


def _name_leaders(findings: Findings, dataset: DatasetRecord, metric: str) -> list[str]:
    best = max if findings.higher_is_better(metric) else min
    leads: dict[str, list[Shots]] = defaultdict(list)
    for shots in dataset.shots:
        scores = [findings.get_score(dataset, metric, shots, method) for method in findings.methods]
        # A mean over fewer splits is a mean over other rows.
        means = {
            row.method: round(row.mean or 0, 12)
            for row in scores
            if row.n == findings.count_units(dataset, shots)
        }
        if means:
            leads[
                join_words(sorted(name for name, mean in means.items() if mean == best(means.values())))
            ].append(shots)
    leaders = "; ".join(f"{names} {format_shots_list(shots)}" for names, shots in leads.items())
    return [f"the best mean, which by itself is no test: {leaders}."] if leads else []


def _list_caveats(findings: Findings, dataset: DatasetRecord, metric: str) -> list[str]:
    sentences, units = [], findings.units[dataset.label]
    splits = max(units.counts)
    for method in findings.methods:
        lost = findings.count_lacking(dataset, metric, method)
        if lost:
            sentences.append(
                f"{method} failed or has no {metric} in "
                f"{'up to ' * (len(dataset.shots) > 1 and lost < splits)}"
                f"{lost} of {count_noun(splits, units.kind)}, which drop out of its pairs."
            )
    for test in findings.get_tests(dataset, metric):
        if test.better and (((test.difference or 0) > 0) == findings.higher_is_better(metric)) != (
            test.better == test.a
        ):
            sentences.append(
                f"take care with {test.a} and {test.b} {format_shots_list([test.shots])}: the ranks favour "
                f"{test.better}, but a few splits pull the mean the other way."
            )
    return sentences


def _judge_across(findings: Findings, entry: Across) -> str:
    count, ranks = len(entry.datasets), entry.mean_ranks
    best = min(ranks.values())
    leaders = [method for method, rank in ranks.items() if rank == best]
    text = (
        f"Over {count} data sets {format_shots_list([entry.shots])}, by {entry.metric}: "
        f"{join_words(leaders)} "
        f"{'share' if len(leaders) > 1 else 'has'} the best mean rank ({best:.2f})"
    )
    if entry.left_out:
        text += f", leaving out {join_words(entry.left_out)} for failed trials"
    if count < entry.datasets_needed:
        return (
            f"{text}, "
            f"but {count} data sets are too few for any test to reach p < {findings.question.level:g}; "
            f"that takes {entry.datasets_needed}."
        )
    beaten: dict[str, list[str]] = defaultdict(list)
    for test in entry.tests:
        if test.better:
            beaten[test.better].append(test.worse)
    wins = [
        f"{method} is significantly better than {join_words(others)}" for method, others in beaten.items()
    ]
    outcome = "; ".join(wins) or "there is not enough evidence of a difference in any pair"
    return f"{text}; {outcome} (Friedman's p = {format_p(entry.friedman.p)})."
