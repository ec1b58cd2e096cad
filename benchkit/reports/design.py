"""What was done and how it was tested, as a manuscript would state it."""

import re
from collections.abc import Callable, Iterable, Sequence

from benchkit._utils.notices import count_noun, format_shots_list, join_words
from benchkit.registry.info import COST_ROLES
from benchkit.reports.findings import Findings, group_by
from benchkit.reports.verdict import (
    count_across_families,
    describe_omissions,
    describe_scopes,
    join_limits,
    list_limits,
    list_tested_across,
)
from benchkit.results.analysis import Difference, Rule
from benchkit.results.run import ELSEWHERE, DatasetRecord

_TEST_NAMES: dict[Rule, str] = {
    "crossed": "crossed test",
    "resampled": "corrected resampled t-test",
    "wilcoxon": "exact Wilcoxon test",
}
_TEST_DEFINITIONS: dict[Rule, str] = {
    "crossed": "the crossed test, a two-sided t-test whose variance covers the sampling of the data as well "
    "as of the splits, by a jackknife over {units}",
    "resampled": "a two-sided corrected resampled t-test, whose variance over J splits that each test a "
    "share f of the data is multiplied by 1/J + 2f/(1-f)",
    "wilcoxon": "the exact two-sided Wilcoxon signed-rank test",
}


def list_rules(tests: Iterable[Difference]) -> list[Rule]:
    """Return the kinds of some tests. A pair without a score in common was put to none."""
    return list(dict.fromkeys(test.test for test in tests if test.n))


def name_tests(tests: Iterable[Difference]) -> str:
    """Name the tests that decided some comparisons, such as "crossed test"."""
    return join_words((_TEST_NAMES[rule] for rule in list_rules(tests)), "or")


def describe_significance(findings: Findings) -> str:
    """Say what a mark or a bold score rests on: the test, its threshold, and what it holds for."""
    tests = findings.list_deciding_tests()
    corrected = "adjusted" if findings.question.family == "overall" else "Holm-corrected"
    parts = [
        name_tests(tests),
        f"{corrected} p < {findings.question.level:g}",
        describe_scopes(findings, tests),
    ]
    return ", ".join(filter(None, parts))


def describe_intervals(findings: Findings, datasets: Iterable[DatasetRecord] = ()) -> str:
    """Say what the confidence intervals of the scores cover. Empty if no score has one."""
    by_label = {dataset.label: dataset for dataset in datasets or findings.datasets}
    bases = dict.fromkeys(
        f"over {findings.format_units(dataset)}" if score.test == "wilcoxon" else "for new data"
        for score in findings.analysis.scores
        if (dataset := by_label.get(score.dataset))
        and score.metric == dataset.tested[0]
        and score.ci_low is not None
    )
    return f"{findings.confidence} confidence interval {join_words(bases, 'or')}" if bases else ""


def list_test_notes(findings: Findings) -> list[str]:
    """Return what a reader of the tests must know besides the verdict."""
    findings, question = findings.whole, findings.question
    if not findings.pairs:
        return []
    sentences = _attribute(findings, lambda dataset: _describe_copies(findings, dataset))
    if findings.run.unverified and not findings.has_one_score_per_dataset:
        files = join_words(map(findings.shorten_paths, findings.run.unverified))
        sentences.append(
            f"The pairing is unverified: benchkit did not see the rows behind {files}, "
            "and takes it on trust that all methods met the same rows in a split."
        )
    if question.family == "shots" and len(findings.run.shots) > 1:
        sentences.append(
            "Each number of shots is tested by itself, so a lone narrow result is weak evidence."
        )
    if question.looks:
        share = f"this look spends {question.alpha_share:.0%}" if question.alpha_share else ""
        sentences.append(
            f"The run could stop at {join_words(question.looks, 'or')} splits, so "
            f"{share or 'each look spends an equal share'} of alpha: "
            f"an adjusted p must be under {question.level:g}."
        )
    if changed := [flag for flag in ("reference", "metric") if flag in question.reframed]:
        sentences.append(
            f"The question was changed after the scores were seen (its {join_words(changed)}), "
            "and no p is corrected for that choice."
        )
    return sentences


def advise_test_share(findings: Findings) -> str:
    """Say how imported scores can get a claim about new data. Empty unless that is all that they lack."""
    is_limited = any(
        test.scope == "these_runs" and test.n > 1 and findings.scales[test.metric].role not in COST_ROLES
        for test in findings.list_deciding_tests()
    )
    if not is_limited or findings.question.test != "crossed" or findings.question.test_share:
        return ""
    return (
        "If each run drew its own test rows from one data set, give their share, as in --test-share 0.2, "
        "for a verdict on new data."
    )


def describe_part(findings: Findings) -> str:
    """Say that only a part of the study is shown. Empty if all of it is."""
    whole = findings.whole
    if whole is findings:
        return ""
    sizes = f"{count_noun(len(whole.methods), 'method')} on {whole.format_where()}"
    return (
        f"This is a part of a study of {sizes}, {format_shots_list(whole.run.shots)}. "
        "Tests, bold and ranks count every method of it."
    )


def describe_design(findings: Findings) -> str:
    """Return the paragraph on the methods, the data, the scores and the tests of the whole study."""
    findings = findings.whole
    sentences = _describe_methods(findings)
    sentences += [_describe_dataset(findings, dataset) for dataset in findings.datasets if dataset.rows]
    if elsewhere := [dataset.label for dataset in findings.datasets if not dataset.rows]:
        sentences.append(f"The scores on {_join_datasets(findings, elsewhere)} were computed elsewhere.")
    sentences += _attribute(
        findings,
        lambda dataset: [*_split_sentences(dataset.design), *map(findings.shorten_paths, dataset.remarks)],
    )
    sentences += _attribute(findings, _describe_wording)
    sentences += _describe_tuning(findings)
    sentences += _attribute(findings, lambda dataset: _describe_scores(findings, dataset))
    if lacking := [
        method
        for method in findings.methods
        if any(findings.count_lacking(dataset, method) for dataset in findings.datasets)
    ]:
        names = _join_methods(findings, lacking)
        sentences.append(
            f"Some data sets have no score for {names}."
            if findings.has_one_score_per_dataset
            else f"Some units have no score for {names}, and are left out of that method's means and tests."
        )
    if list_rules(findings.list_deciding_tests()):
        sentences += _describe_tests(findings)
    elif limits := list_limits(findings):
        sentences.append(f"Note that {', and '.join(limits)}.")
    sentences += list_test_notes(findings)
    if findings.analysis.across:
        sentences += _describe_across(findings)
    return " ".join(sentences)


def _join_methods(findings: Findings, labels: Iterable[str]) -> str:
    return join_words(map(findings.name_method, labels))


def _join_datasets(findings: Findings, labels: Iterable[str]) -> str:
    return join_words(map(findings.name_dataset, labels))


def _split_sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) (?=[A-Z])", text)


def _make_clause(sentence: str) -> str:
    return re.sub(r"^[A-Z](?=[a-z]*\b)", lambda initial: initial.group().lower(), sentence).removesuffix(".")


def _attribute(findings: Findings, describe: Callable[[DatasetRecord], Iterable[str]]) -> list[str]:
    """Return each sentence once. Those that do not hold for every data set come last, and name theirs."""
    said = {dataset.label: list(describe(dataset)) for dataset in findings.datasets}
    texts = dict.fromkeys(text for sentences in said.values() for text in sentences if text)
    groups = group_by(texts, lambda text: tuple(label for label in said if text in said[label]))
    return groups.pop(tuple(said), []) + [
        f"On {_join_datasets(findings, labels)}, {'; '.join(map(_make_clause, sentences))}."
        for labels, sentences in groups.items()
    ]


def _describe_copies(findings: Findings, dataset: DatasetRecord) -> list[str]:
    units = findings.units[dataset.label]
    copied = {
        shots: (count, ran)
        for shots, count, ran in zip(dataset.shots, units.counts, units.splits, strict=True)
        if count < ran and units.kind == "split"
    }
    sentences = []
    if copied:
        count, ran = min(copied.values())
        sentences.append(
            f"Splits that learn from the same rows count once: {format_shots_list(list(copied))}, "
            f"{ran} splits make {count_noun(count, 'unit')}."
        )
    averaged = next(
        (test.shots for test in findings.list_headlines() if test.dataset == dataset.label and test.n), ()
    )
    if averaged and (left_out := [shots for shots in dataset.shots if shots not in averaged]):
        sentences.append(f"The headline leaves out the scores {format_shots_list(left_out)}.")
    return sentences


def _describe_methods(findings: Findings) -> list[str]:
    design, origins = findings.run.design, findings.run.methods
    scenario = f" in the {findings.shorten_paths(design.scenario)} scenario" if design.scenario else ""
    sentences = [f"We compared {_join_methods(findings, findings.methods)}{scenario}."]
    imported = _join_methods(findings, (origin.label for origin in origins if origin.package == ELSEWHERE))
    if imported and design.scenario:
        sentences.append(f"The scores of {imported} were computed elsewhere.")
    if joint := _join_methods(findings, (origin.label for origin in origins if origin.transductive)):
        sentences.append(f"The test rows were used jointly, that is transductively, by {joint}.")
    if named := _join_methods(findings, (origin.label for origin in origins if origin.uses_names)):
        sentences.append(f"The names of the classes were given to {named}.")
    if design.set:
        settings = join_words(f"{key}={findings.shorten_paths(value)}" for key, value in design.set.items())
        sentences.append(
            f"Where a method has the parameter and was given no value of its own, we set {settings}."
        )
    for remark in dict.fromkeys(remark for origin in origins for remark in origin.remarks):
        names = _join_methods(findings, (origin.label for origin in origins if remark in origin.remarks))
        sentences.append(f"A note on {names}: {_make_clause(findings.shorten_paths(remark))}.")
    return sentences


def _describe_wording(dataset: DatasetRecord) -> list[str]:
    examples = (
        join_words(f"'{text}'" for text in list(texts.values())[:2]) for texts in dataset.class_texts.values()
    )
    return [f"Class names were worded like {shown}." for shown in dict.fromkeys(examples) if shown]


def _describe_dataset(findings: Findings, dataset: DatasetRecord) -> str:
    facts = [count_noun(dataset.tasks, "task") if dataset.tasks else count_noun(dataset.classes, "class")]
    # With several backbones, the data set's remarks give the features of each.
    if not (dataset.remarks and any(method.variant for method in findings.run.methods)):
        facts.append(count_noun(dataset.features, "feature"))
    facts.append("drawn afresh for each split" if dataset.generated else count_noun(dataset.rows, "row"))
    targets = "pairs of domains" if dataset.adapts else "targets"
    turns = f", for each of {dataset.targets} {targets} in turn" if dataset.targets > 1 else ""
    return (
        f"On {findings.name_dataset(dataset.label)} ({', '.join(facts)}) we trained "
        f"{format_shots_list(dataset.shots)}{turns}."
    )


def _describe_tuning(findings: Findings) -> list[str]:
    if not (tuned := [origin for origin in findings.run.methods if origin.candidates]):
        return []
    budgets = join_words(
        f"{findings.name_method(origin.label)} among {count_noun(origin.candidates, 'candidate')}"
        for origin in tuned
    )
    ways = join_words(dict.fromkeys(way for origin in tuned for way in origin.tuned_by), "or")
    sentences = [
        f"In every trial we tuned the hyperparameters by grid search: {budgets}.",
        f"All candidates met the same inner splits, which hold no test label, and were scored by {ways}.",
    ]
    if others := [origin.label for origin in findings.run.methods if not origin.candidates]:
        sentences.append(f"We did not tune {_join_methods(findings, others)} in this way.")
    return sentences


def _describe_scores(findings: Findings, dataset: DatasetRecord) -> list[str]:
    units, metric = findings.units[dataset.label], findings.format_metric(dataset.tested[0])
    interval = describe_intervals(findings, [dataset])
    spread = f"with a {interval}" if interval else "with no interval"
    most = max(units.splits)
    if findings.question.spread == "sd" and most > 1:
        spread = "with its standard deviation over the splits"
    if units.kind != "split":
        seeds = f", and a random method was fitted with {most} seeds" if most > 1 else ""
        return [
            f"A trial had one fixed training set, the same for all methods{seeds}.",
            f"We give {metric} over all test rows, {spread}.",
        ]
    if most == 1 and not dataset.rows:
        return [f"We give {metric} as a single score, {spread}."]
    splits = f"There were {most} splits" if most > 1 else "There was 1 split"
    if min(units.splits) < most:
        splits = f"There were {min(units.splits)} to {most} splits, depending on the shots"
    if dataset.rows:
        splits += f" (seed {findings.run.design.seed})"
    if not findings.run.unverified:
        splits += f", in {'each of which' if most > 1 else 'which'} all methods had the same rows"
    averaged = ", averaged within a split," if dataset.targets > 1 else ""
    mean = " as its mean over the splits," if most > 1 else ""
    return [f"{splits}.", f"We give {metric}{averaged}{mean} {spread}."]


def _describe_tests(findings: Findings) -> list[str]:
    question, tests = findings.question, findings.list_deciding_tests()
    which = "all pairs"
    if question.pairs != "all":
        which = f"{findings.name_method(findings.reference)} against each rival"
    if len(findings.datasets) > 1:
        which += " on each data set"
    if question.family == "overall" and any(len(dataset.shots) > 1 for dataset in findings.datasets):
        which += ", on the mean over the numbers of shots (the headline) and at each of them,"
    jackknifed = {"new_subjects": "subjects", "test_subjects": "subjects", "new_classes": "classes"}
    units = join_words(
        dict.fromkeys(
            jackknifed.get(test.scope, "blocks of test rows") for test in tests if test.test == "crossed"
        ),
        "or",
    )
    rules = list_rules(tests)
    definitions = "; or, by what was recorded, with ".join(_TEST_DEFINITIONS[rule] for rule in rules)
    sentences = [f"We tested {which} at level {question.alpha:g} with {definitions.format(units=units)}."]
    sentences.append(_describe_correction(findings, rules))
    if len(findings.methods) > 2:
        sentences.append(
            "For the table, each score was also tested against the best of its column, with a step-down "
            "Bonferroni correction for all pairs of that column."
        )
    if question.margin and question.family == "overall":
        kind = "signed-rank tests" if rules == ["wilcoxon"] else "tests of the same kind"
        family = "pairs and data sets" if len(findings.datasets) > 1 else "pairs"
        sentences.append(
            f"We call two methods equivalent if two one-sided {kind}, with Holm's correction over the "
            f"{family}, put their difference within {findings.format_margin()}."
        )
    if scopes := describe_scopes(findings, tests):
        sentences.append(f"The results hold {scopes}{join_limits(list_limits(findings), None)}.")
    return sentences


def _describe_correction(findings: Findings, rules: Sequence[Rule]) -> str:
    if findings.question.family == "shots":
        return (
            "For multiple comparisons we applied Holm's correction to the family of "
            f"{count_noun(len(findings.pairs), 'pair')} for one data set, number of shots and metric."
        )
    nulls = ("sign flips of whole units" if rule == "wilcoxon" else "correlated normals" for rule in rules)
    family = "all tests of one metric"
    if findings.question.test != "wilcoxon" and len(findings.run.shots) > 1:
        family = "the headlines among themselves, and to a test at one number of shots among all tests"
    return (
        "For multiple comparisons we applied Westfall and Young's step-down max-T, over "
        f"{join_words(dict.fromkeys(nulls), 'or')}, to {family}."
    )


def _describe_across(findings: Findings) -> list[str]:
    families = count_across_families(findings)
    divided = f", at a level divided among the {families} numbers of shots" if families > 1 else ""
    method = "Over data sets, we only ranked the methods, as the sets are too few for a test."
    if list_tested_across(findings):
        method = (
            "Over data sets, we applied the exact Wilcoxon signed-rank test to the sets' means for all pairs "
            f"of methods, with Holm's correction{divided}, and Friedman's test to their ranks."
        )
    return [method, *describe_omissions(findings, findings.analysis.across)]
