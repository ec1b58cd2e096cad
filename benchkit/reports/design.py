"""What was done and what it speaks of, as a manuscript would state it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from benchkit._utils.notices import count_noun, format_shots_list, join_words
from benchkit.reports.findings import Findings
from benchkit.results.run import ELSEWHERE, DatasetRecord

_PARTS = {"subject": "test subject", "block": "disjoint block"}


def describe_units(findings: Findings, dataset: DatasetRecord) -> str:
    units = findings.units[dataset.label]
    count = count_noun(max(units.counts), _PARTS.get(units.kind, units.kind))
    if 1 < min(units.counts) < max(units.counts):
        count = f"{min(units.counts)} to {count}"
    return f"{count} of test rows" if units.kind == "block" else count


def _group(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The labels of each text."""
    found = defaultdict(list)
    for text, label in dict.fromkeys(pairs):
        found[text].append(label)
    return found


def _attribute(findings: Findings, describe: Callable[[DatasetRecord], Iterable[str]]) -> list[str]:
    """Each sentence once. Those that do not hold for every data set come last, and name theirs."""
    found = _group((text, one.label) for one in findings.datasets for text in describe(one) if text)
    shared = [text for text, labels in found.items() if len(labels) == len(findings.datasets)]
    own = _group((join_words(labels), text) for text, labels in found.items() if text not in shared)
    return shared + [f"On {labels}, {'; '.join(map(_make_clause, texts))}." for labels, texts in own.items()]


def _make_clause(sentence: str) -> str:
    return re.sub(r"^[A-Z](?=[a-z]*\b)", lambda initial: initial.group().lower(), sentence).removesuffix(".")


def describe_scope(findings: Findings, *, flags: bool = True) -> str:
    """The unit of the tests, and what they can and cannot say."""
    sentences = _attribute(findings, lambda dataset: [_describe_reach(findings, dataset)])
    question = findings.question
    if findings.run.unverified:
        sentences.append(
            "The pairing is unverified: "
            f"benchkit did not see the rows behind {join_words(findings.run.unverified)}, "
            "and takes it on trust that all methods met the same rows in a split, and that the splits are "
            "independent repetitions."
        )
    if question.family == "shots" and len(findings.run.shots) > 1:
        sentences.append(
            f"Each number of shots is tested by itself{' (--family shots)' * flags}, "
            "so a lone narrow result is weak evidence."
        )
    if question.looks:
        sentences.append(
            f"The run could stop at {join_words(question.looks, 'or')} splits, "
            "so each look spends an equal share "
            f"of alpha: an adjusted p must be under {question.level:g}."
        )
    return " ".join(sentences)


def _describe_reach(findings: Findings, dataset: DatasetRecord) -> str:
    units = findings.units[dataset.label]
    if units.kind != "split":
        return (
            f"There is one training set, so the tests pair {describe_units(findings, dataset)}. "
            "They speak of these "
            f"fitted models on other such {'subjects' if units.kind == 'subject' else 'rows'}, "
            "not of other training sets."
        )
    text = "The unit is the split, so the tests speak of the rows of the data set, not of fresh data."
    if not dataset.rows:
        text = "The unit is the split, so the tests speak only of what differs from one split to the next."
    elif dataset.generated:
        text = (
            "The unit is the split. Each is a fresh draw, so the tests speak of this generator, "
            "not of other data."
        )
    copied = [
        (shots, count, ran)
        for shots, count, ran in zip(dataset.shots, units.counts, units.splits, strict=True)
        if count < ran
    ]
    if copied:
        _, count, ran = min(copied, key=lambda entry: entry[1])
        text += (
            " Splits that learn from the same rows count once: "
            f"{format_shots_list([one[0] for one in copied])}, "
            f"{ran} splits make {count_noun(count, 'unit')}"
            f"{', which the headline leaves out' if count == 1 < max(units.counts) else ''}."
        )
    return text


def describe_design(findings: Findings) -> str:
    design = findings.run.design
    scenario = f" in the {design.scenario} scenario" if design.scenario else ""
    sentences = [f"We compared {join_words(findings.methods)}{scenario}."]
    imported = [one.label for one in findings.run.methods if one.package == ELSEWHERE]
    if imported and design.scenario:
        sentences.append(f"The scores of {join_words(imported)} were computed elsewhere.")
    if joint := [origin.label for origin in findings.run.methods if origin.transductive]:
        sentences.append(f"The test rows were used jointly, that is transductively, by {join_words(joint)}.")
    if design.set:
        settings = join_words(f"{key}={value}" for key, value in design.set.items())
        sentences.append(
            f"Where a method has the parameter and was given no value of its own, we set {settings}."
        )
    remarks = _group((remark, one.label) for one in findings.run.methods for remark in one.remarks)
    sentences += [
        f"A note on {join_words(labels)}: {_make_clause(remark)}." for remark, labels in remarks.items()
    ]
    sentences += [_describe_dataset(findings, dataset) for dataset in findings.datasets if dataset.rows]
    if elsewhere := [dataset.label for dataset in findings.datasets if not dataset.rows]:
        sentences.append(f"The scores on {join_words(elsewhere)} were computed elsewhere.")
    sentences += _attribute(
        findings, lambda one: re.split(r"(?<=\.) (?=[A-Z])", one.design) + list(one.remarks)
    )
    sentences += _describe_tuning(findings)
    sentences += _attribute(findings, lambda one: _describe_scores(findings, one))
    sentences += _describe_gaps(findings)
    if findings.pairs:
        sentences += [_describe_tests(findings), describe_scope(findings, flags=False)]
    if findings.analysis.across:
        sentences.append(
            "Over data sets, we applied the same test to the sets' means for all pairs of methods, "
            "with Holm's "
            "correction, and Friedman's test to their ranks."
        )
    return " ".join(sentences)


def _describe_tuning(findings: Findings) -> list[str]:
    if not (tuned := [one for one in findings.run.methods if one.candidates]):
        return []
    budgets = join_words(f"{one.label} among {count_noun(one.candidates, 'candidate')}" for one in tuned)
    ways = join_words(dict.fromkeys(way for one in tuned for way in one.tuned_by), "or")
    others = [one.label for one in findings.run.methods if not one.candidates]
    return [
        f"In every trial we tuned {budgets}.",
        f"All candidates met the same inner splits, which hold no test label, and were scored by {ways}.",
        *[f"We did not tune {join_words(others)} in this way."] * bool(others),
    ]


def _describe_dataset(findings: Findings, dataset: DatasetRecord) -> str:
    kinds = count_noun(dataset.tasks, "task") if dataset.tasks else count_noun(dataset.classes, "class")
    rows = "drawn afresh for each split" if dataset.generated else count_noun(dataset.rows, "row")
    targets = "pairs of domains" if dataset.adapts else "targets"
    turns = f", for each of {dataset.targets} {targets} in turn" if dataset.targets > 1 else ""
    has_variants = dataset.remarks and any(method.variant for method in findings.run.methods)
    features = "" if has_variants else f"{count_noun(dataset.features, 'feature')}, "
    return (
        f"On {dataset.label} ({kinds}, {features}{rows}) we trained "
        f"{format_shots_list(dataset.shots)}{turns}."
    )


def _describe_scores(findings: Findings, dataset: DatasetRecord) -> list[str]:
    units, metric = findings.units[dataset.label], findings.format_metric(dataset.tested[0])
    interval = f"a {findings.confidence} Student interval"
    if units.kind != "split":
        return [
            "A trial had one fixed training set, the same for all methods.",
            f"We give {metric} over all test rows, with {interval} over {describe_units(findings, dataset)}.",
        ]
    splits = count_noun(max(units.splits), "split")
    if min(units.splits) < max(units.splits):
        splits = f"{min(units.splits)} to {splits}, depending on the shots"
    seed = f" (seed {findings.run.design.seed})" * bool(dataset.rows)
    same = "" if findings.run.unverified else ", in each of which all methods had the same rows"
    if max(units.splits) == 1:
        same = same.replace("each of ", "")
    averaged = ", averaged within a split," * (dataset.targets > 1)
    mean = f"as its mean over the splits, with {interval}" if max(units.counts) > 1 else "with no interval"
    verb = "was" if max(units.splits) == 1 else "were"
    return [f"There {verb} {splits}{seed}{same}.", f"We give {metric}{averaged} {mean}."]


def _describe_gaps(findings: Findings) -> list[str]:
    lacking = [
        method
        for method in findings.methods
        if any(findings.count_lacking(dataset, dataset.tested[0], method) for dataset in findings.datasets)
    ]
    text = (
        f"Some units have no score for {join_words(lacking)}, as a trial failed or was not run. "
        "They are left out of that method's means and tests."
    )
    return [text] * bool(lacking)


def _describe_tests(findings: Findings) -> str:
    question = findings.question
    which = "all pairs" if question.pairs == "all" else f"{findings.reference} against each rival"
    which += " on each data set" * (len(findings.datasets) > 1)
    text = f"We tested {which} with the exact two-sided Wilcoxon signed-rank test at level {question.alpha:g}"
    if question.family == "shots":
        return (
            f"{text}, "
            f"with Holm's correction over the family of {count_noun(len(findings.pairs), 'pair')} for one "
            "data set, number of shots and metric."
        )
    if any(len(dataset.shots) > 1 for dataset in findings.datasets):
        text += ", on each unit's mean over the numbers of shots and at each of them"
    text += (
        ". All tests of one metric were corrected together by Westfall and Young's step-down max-T over "
        "sign flips of whole units."
    )
    if question.margin:
        text += (
            " We call two methods equivalent if two one-sided signed-rank tests, "
            f"with Holm's correction over the pairs{' and data sets' * (len(findings.datasets) > 1)}, "
            f"put their difference within {findings.format_margin()}."
        )
    return text
