import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import benchkit
from benchkit.reports import markdown
from benchkit.reports.design import describe_design
from benchkit.reports.document import list_mlflow_blocks
from benchkit.reports.findings import Findings
from benchkit.reports.paper_table import PaperTable
from benchkit.reports.verdict import write_verdict
from benchkit.results.analysis import Scope
from benchkit.results.summary import parse_summary
from benchkit.tracking import layout

pytestmark = pytest.mark.filterwarnings("ignore:Some scores have no partner")
BASE = np.full(10, 0.5)
RISE = np.linspace(0.1, 0.5, 10) / 100
LEAD = 0.05 + RISE


def revise(results, **changes):
    """Return the findings of some results, with other values in their headlines."""
    run, question, analysis = parse_summary(results.summary, results.trials)
    overall = [replace(test, **changes) for test in analysis.overall]
    return Findings(run, question, replace(analysis, overall=overall))


def test_each_decision_is_told(make_scores):
    def tell(gaps, **asked):
        return benchkit.load(make_scores({"a": BASE + gaps, "b": BASE}), **asked).verdict

    assert "a is significantly better than b (by 0.30 points, adjusted p = 0.00195, within the" in tell(RISE)
    assert "margin" not in tell(RISE, margin=0.2)
    assert "b is significantly better than a" in tell(-RISE)
    assert "a and b are equivalent within 1 point, on these runs" in tell(RISE - 0.003)
    assert "b against a is undecided (-2.53 to +1.33 points), on these runs" in tell(20 * (RISE - 0.0027))


def test_it_says_who_wins_where(make_scores):
    signs = {"p": 1, "q": -1, "r": 1}
    scores = pd.concat(
        make_scores({"a": BASE, "b": BASE - sign * LEAD, "c": BASE - LEAD, "d": BASE - LEAD}, dataset=name)
        for name, sign in signs.items()
    )
    verdict = benchkit.load(scores).summary["verdict"][0]
    assert "a is significantly better than b on p and r, worse on q" in verdict
    assert "better than c and d on each set" in verdict


@pytest.mark.parametrize("family", ["overall", "shots"])
def test_leads_that_cross_are_told_by_shots(family, make_scores):
    scores = pd.concat(
        make_scores({"a": BASE + gaps, "b": BASE}, shots=shots)
        for shots, gaps in ((1, LEAD), (2, RISE - 0.056))
    )
    verdict = benchkit.load(scores, family=family).verdict
    assert "a is significantly better than b at 1 shot, worse at 2 shots" in verdict


def test_pairs_among_the_rivals_are_told(make_scores):
    scores = make_scores({"a": BASE, "b": BASE + LEAD, "c": BASE + 2 * LEAD})
    verdict = benchkit.load(scores, pairs="all", family="shots").verdict
    assert "b is significantly better than a" in verdict
    assert "c is significantly better than a and b" in verdict


@pytest.mark.parametrize("asked", [{}, {"pairs": "all"}, {"family": "shots"}])
def test_the_verdict_is_short_however_much_there_is(asked, make_study):
    scores = make_study([f"m{number}" for number in range(10)], list("pqrs"), [1, 5], splits=10)
    lines = benchkit.load(scores.drop(index=300), reference="m4", **asked).summary["verdict"]
    assert len(lines) <= 5 and max(map(len, lines)) < 400
    assert re.search("significant|undecided", lines[0]) and "m3 failed" in lines[-1]


def test_every_scope_has_words_of_its_own_in_the_claim_the_caption_and_the_design(make_scores):
    results = benchkit.load(make_scores({"a": BASE + LEAD, "b": BASE}))
    phrases = {}
    for scope in get_args(Scope):
        findings = revise(results, scope=scope, test="crossed")
        phrases[scope] = re.fullmatch(r".* better than b \(.*?\), (.*)\.", write_verdict(findings)[0])[1]
        for text in (PaperTable(findings).tabulate().caption, describe_design(findings)):
            assert phrases[scope] in text and "crossed test" in text and "Wilcoxon" not in text
    assert len(set(phrases.values())) == len(phrases)
    assert "with these source rows" in phrases["target_rows"] and "on these rows" in phrases["these_rows"]


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"limit": "splits", "best_half_width": 0.008}, "would narrow this, to about ±0.80 points at best."),
        ({"limit": "data", "scope": "new_rows"}, "it takes more rows."),
        ({"limit": "data", "scope": "new_subjects"}, "it takes more subjects."),
        ({"limit": "data", "scope": "new_classes"}, "it takes more classes."),
    ],
)
def test_undecided_says_what_would_help(changes, advice, make_scores):
    results = benchkit.load(make_scores({"a": BASE + 20 * (RISE - 0.0027), "b": BASE}))
    assert write_verdict(revise(results, test="crossed", **changes))[0].endswith(advice)


def test_only_wilcoxons_test_needs_six_splits_and_no_flag_is_advised(make_scores):
    results = benchkit.load(make_scores({"a": (BASE + LEAD)[:3], "b": BASE[:3]}))
    assert "at least 6 splits" in results.verdict and "--" not in results.verdict
    assert "6 splits" not in " ".join(write_verdict(revise(results, test="resampled")))


def test_a_claim_on_these_runs_comes_with_the_way_to_one_on_new_data(make_scores):
    scores = make_scores({"a": BASE + LEAD, "b": BASE})
    assert "--test-share" in repr(benchkit.report(scores, out="out"))
    assert "--test-share" in Path("out/report.md").read_text()
    assert "test-share" not in Path("out/design.tex").read_text()
    assert "test-share" not in repr(benchkit.load(scores, test="wilcoxon"))
    for results in (
        benchkit.load(scores, test_share=0.2),
        benchkit.load(scores.rename(columns={"split": "fold"})),
    ):
        assert "on new rows" in results.verdict and "test-share" not in repr(results)


def test_a_headline_that_differs_from_one_number_of_shots_says_that_it_is_an_average(make_scores):
    swing = np.tile([0.2, -0.2], 5)
    scores = pd.concat(
        make_scores({"a": BASE + gaps, "b": BASE}, shots=n) for n, gaps in ((1, swing), (2, LEAD))
    )
    first, second = benchkit.load(scores).summary["verdict"]
    assert "better than b at 2 shots" in first and "averaged" not in first
    assert second.startswith("b against a") and "averaged over the shots" in second


def test_a_lead_over_several_shots_is_said_to_be_their_mean(make_scores):
    scores = pd.concat(make_scores({"a": BASE + n * LEAD, "b": BASE}, shots=n) for n in (1, 2))
    assert re.search(r"by 7.95 points.*averaged over the shots", benchkit.load(scores).summary["verdict"][0])


@pytest.fixture
def one_score_per_set(make_scores):
    rng = np.random.default_rng(0)
    levels = {"weak": 0.5, "fair": 0.6, "best": 0.7}
    scores = make_scores({name: level + rng.uniform(0, 0.05, 12) for name, level in levels.items()})
    return scores.assign(dataset="set" + scores.pop("split").astype(str))


def test_with_one_score_per_data_set_the_test_over_the_sets_leads(one_score_per_set):
    results = benchkit.report(one_score_per_set, out="out")
    assert "best is significantly better than fair and weak" in results.summary["verdict"][0]
    assert repr(results).count("accuracy (%)") == 1  # one table, and not one per data set
    for text in (repr(results), Path("out/report.md").read_text(), Path("out/details.tex").read_text()):
        assert "12/0/0" in text and not re.search("undecided|1/0/0|splits", text.partition("Design")[0])


def test_a_gap_drops_its_data_set_and_says_so(one_score_per_set):
    results = benchkit.load(one_score_per_set.query("method != 'best' or dataset != 'set3'"))
    assert "best is significantly better than fair and weak" in results.verdict
    assert "leaves out set3" in results.verdict and "leave out set3" in results.table.attrs["caption"]
    assert results.table["Rank"].to_dict() == {"weak": 3, "fair": 2, "best": 1}


def test_where_a_gap_leaves_too_few_sets_nothing_speaks_of_a_test(one_score_per_set):
    seven = one_score_per_set.query("dataset < 'set5'")
    assert "significantly" in benchkit.load(seven).verdict
    results = benchkit.report(seven.query("method != 'best' or dataset != 'set3'"), out="out")
    assert re.search("7 scores per method, best lacks 1.*for all methods", results.summary["warnings"][0])
    assert "only 6 can be used" in results.verdict and "set3 for all methods" in results.verdict
    for name in ("report.md", "design.tex", "details.tex"):
        assert not re.search("Wilcoxon|Friedman|split|trial failed", Path("out", name).read_text())


def test_a_method_with_many_gaps_is_said_not_to_be_ranked(one_score_per_set):
    results = benchkit.load(one_score_per_set.query("method != 'best' or dataset == 'set3'"))
    assert "Not ranked, for missing scores: best." in results.verdict


def test_the_level_over_data_sets_is_divided_among_the_shots(make_study):
    scores = make_study(["a", "b"], list("pqrstu"), [1, 5], splits=1)
    assert "b is significantly better than a" in benchkit.load(scores.query("shots == 1")).verdict
    assert "6 are too few for a test, which takes 7" in benchkit.load(scores).verdict


def test_a_valid_test_over_the_sets_is_told_beside_those_within_them(make_study):
    verdict = benchkit.load(make_study(["a", "b"], list("pqrstuv"), [1])).verdict
    assert "Over the data sets, b is significantly better than a" in verdict


def test_copies_of_a_data_set_are_said_to_count_once(compare):
    results = compare(
        "mean[noise=9],keeper", dataset="blobs[count=[3,4],seed=0]", splits=1, shots=2, targets=1
    )
    assert "count once" in results.verdict and "significantly" not in results.verdict


@pytest.mark.long
def test_a_cost_is_told_in_its_unit(compare):
    results = compare("mean,keeper", splits=6, shots=2, targets=1, metrics="memory_bytes")
    assert re.search(r"\(by [\d.]+ kB", results.verdict)


def test_one_split_gives_no_interval_and_no_claim(compare):
    results = compare("mean[noise=9],keeper", splits=1)
    assert results.scores["ci_low"].isna().all()
    assert "no claim" in results.verdict and "6 splits" not in results.verdict


def test_wilcoxons_test_says_that_subjects_count_alike(compare):
    subject = np.repeat(np.arange(12), 8)
    y = np.tile([0, 1], 48)
    X = np.random.default_rng(0).normal(size=(96, 3)) + y[:, None]
    data = benchkit.Data(X, y, columns={"subject": subject, "part": np.where(subject < 4, "train", "test")})
    design = {"dataset": data, "scenario": "holdout", "shots": "all"}
    assert "each subject counts alike" in compare("ncm,lda", **design, test="wilcoxon").verdict
    assert "on other people, with these training rows." in compare("ncm,lda", **design).verdict


def list_quotable(findings):
    """Return the texts that get quoted by themselves, but for the verdict."""
    rows = layout.method_runs(findings)
    (rival,) = (row for row in rows if row.tags["decision"] != "reference")
    tags = (rival.tags["caveat"], layout.summary_run(findings).tags["caveat"])
    return [
        PaperTable(findings).tabulate().caption,
        markdown.render(list_mlflow_blocks(findings)).replace("\\", ""),
        *tags,
    ]


@pytest.mark.long
def test_with_uneven_classes_the_claim_itself_has_the_reversal_and_the_majoritys_share(compare):
    y = (np.arange(2000) % 20 == 0).astype(int)
    data = benchkit.Data(np.random.default_rng(0).normal(size=(2000, 3)) + 0.9 * y[:, None], y)
    methods = {"plain": LogisticRegression(), "fair": LogisticRegression(class_weight="balanced")}
    results = compare(methods, dataset=data, scenario="holdout", shots="all", splits=6)
    (claim,) = results.summary["verdict"]
    assert re.search(r"plain is significantly better than fair [^;]*, but by balanced", claim)
    findings = Findings(*parse_summary(results.summary, results.trials))
    for text in (claim, describe_design(findings), *list_quotable(findings)):
        assert "by balanced_accuracy fair is significantly better than plain" in text and "95.0%" in text


def test_a_data_sets_limit_ends_the_claims_on_that_set_and_no_others(make_scores):
    gaps = {"p": LEAD, "q": RISE - 0.003}
    results = benchkit.load(pd.concat(make_scores({"a": BASE + gaps[n], "b": BASE}, dataset=n) for n in gaps))
    run, *rest = parse_summary(results.summary, results.trials)
    limited = [replace(run.datasets[0], limits=["half of the test rows are copies"]), run.datasets[1]]
    better, equivalent, *_ = write_verdict(Findings(replace(run, datasets=limited), *rest))
    assert better.endswith("on these runs only, but on p half of the test rows are copies.")
    assert "equivalent" in equivalent and "copies" not in equivalent


def test_a_sanity_warning_reaches_the_caption_and_mlflow(compare):
    results = compare(["keeper", {"same": DummyClassifier()}], shots=5)
    findings = Findings(*parse_summary(results.summary, results.trials))
    assert all("same gave one answer" in text for text in list_quotable(findings))


@pytest.mark.parametrize(
    ("candidates", "ending"),
    [((25, 0), "a was tuned over 25 candidates and b over none."), ((25, 7), "only."), ((0, 25), "only.")],
)
def test_a_winner_that_was_tuned_far_more_is_said_to_be(candidates, ending, make_scores):
    results = benchkit.load(make_scores({"a": BASE + LEAD, "b": BASE}))
    run, *rest = parse_summary(results.summary, results.trials)
    methods = [
        replace(method, package="toys", candidates=count)
        for method, count in zip(run.methods, candidates, strict=True)
    ]
    assert write_verdict(Findings(replace(run, methods=methods), *rest))[0].endswith(ending)
