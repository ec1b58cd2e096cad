"""A unit must be a real repetition, in anyone's scenario, with nothing declared."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.stats

import benchkit
from benchkit import BadInput, Data, Selection, Trial, sampling

ROWS = 997
DATA = Data(np.arange(ROWS, dtype=float)[:, None], np.arange(ROWS) % 2)


@dataclass
class Erring:
    """Reads the label off the row's number, and gets the first `errors` test rows wrong."""

    name, scenarios = "erring", ("classes",)
    errors: int = 0

    def fit(self, train, memory, seed):
        return self

    def predict(self, X):
        return (X[:, 0] + (X[:, 0] < 200 + self.errors)).astype(int) % 2


@dataclass
class Official:
    name, shots, metrics = "official", (100,), ("accuracy",)
    versions: int = 1  # of the training set
    tested: int = 797
    targets: tuple = (1,)  # by split, in turn

    def trials(self, data, split):
        random = sampling.make_rng(split)
        for shots in split.shots:
            train = (
                np.arange(split.number % self.versions, 200)
                if shots == 100
                else random.choice(200, 2 * shots)
            )
            parts = random.permutation(train), 200 + random.permutation(797)[: self.tested]
            for target in range(self.targets[min(split.number, len(self.targets) - 1)]):
                yield Trial(str(target), shots, *(Selection(rows, data.y[rows]) for rows in parts))


@pytest.fixture
def judge(compare):
    def call(errors, scenario, **options):
        options = {"dataset": DATA, "shots": 100, "splits": 10} | options
        return compare([Erring(), Erring(errors)], scenario=scenario, **options)

    return call


@pytest.mark.parametrize("tested", [797, 790])
def test_two_rows_of_one_fixed_split_are_no_evidence(tested, judge):
    results = judge(2, Official(tested=tested))
    (test,) = results.summary["overall"]
    assert test["n"] == 10 and min(test["p"], test["p_crossed"]) > 0.3 and test["scope"] == "test_rows"
    assert results.scores["mean"][1] == 795 / 797
    assert benchkit.load(results.folder).summary == results.summary


def test_a_real_difference_on_a_fixed_split_is_found_but_a_cost_is_not_tested(judge):
    overall = judge(80, Official(), metrics="accuracy,fit_seconds").overall
    assert overall["decision"].tolist() == ["better", "undecided"] and overall["n"].tolist() == [10, 0]


def test_a_fixed_split_pairs_the_subjects(judge):
    data = Data(DATA.X, DATA.y, columns={"subject": np.arange(ROWS) // 100})
    overall = judge(80, Official(), dataset=data).overall  # all the errors are one subject's
    assert overall[["n", "wins", "p", "decision", "scope"]].values.tolist() == [
        [8, 1, 1, "undecided", "test_subjects"]
    ]


def test_splits_that_learn_from_the_same_rows_count_once(judge):
    results = judge(2, Official(versions=3))
    assert results.overall[["n", "dropped", "p"]].values.tolist() == [[3, 0, 0.25]]


def test_shots_that_are_never_redrawn_stay_out_of_wilcoxons_headline(judge):
    results = judge(2, Official(), shots=[5, 100], test="wilcoxon")
    assert results.tests["n"].tolist() == [10, 1] and results.overall["shots"][0] == [5]


def test_uneven_numbers_of_targets_are_no_failures(judge):
    results = judge(2, Official(versions=10, targets=(3, 2)))
    assert set(results.scores["n"]) == {10} and not results.summary["failures"]


@dataclass
class ByRow(Erring):
    """Errs on the rows in a range of numbers, with a stride."""

    rows: tuple[int, ...] = (0, 0, 1)

    def predict(self, X):
        return (X[:, 0] + np.isin(X[:, 0], np.arange(*self.rows))).astype(int) % 2


def test_uneven_subjects_cannot_set_the_verdict_against_the_table(compare):
    """The first method loses the one large subject, and wins the nine small ones."""
    subject = np.r_[np.zeros(200), np.ones(600), 2 + np.arange(197) // 22].astype(int)
    data = Data(DATA.X, DATA.y, columns={"subject": subject})
    methods = {"a": ByRow(rows=(200, 800, 3)), "b": ByRow(rows=(800, 997, 2))}
    results = compare(methods, dataset=data, scenario=Official(), shots=100, splits=10)
    (test,), means = results.summary["overall"], results.scores.query("metric == 'accuracy'")["mean"]
    assert test["difference"] == pytest.approx(means[0] - means[1]) and test["difference"] < 0
    assert test["wins"] == 9 and test["decision"] == "undecided"


def test_three_subjects_are_not_ten_units(simulating):
    setting = simulating.Setting(rows=900, subjects=3, options={"shots": 20, "metrics": "accuracy"})
    (test,) = setting.compare(0).overall
    # Student's quantile tells the degrees of freedom.
    ratio = (test.ci_high - test.ci_low) / 2 / abs(test.difference) * scipy.stats.t.isf(test.p_crossed / 2, 2)
    assert test.scope == "new_subjects" and ratio == pytest.approx(scipy.stats.t.isf(0.025, 2))


@pytest.mark.parametrize(
    ("name", "scope", "kappa"),
    [
        ("holdout, 200 rows", "new_rows", 2),
        ("holdout, 5 shots of 1,800", "new_rows", 3),
        ("holdout, 10 subjects", "new_subjects", 3),
        ("holdout, official split", "test_rows", 1),
        ("incremental", "new_rows", 3),
        ("continual", "new_rows", 2),
        ("episodes, 20 classes", "new_classes", 3),
        ("domains", "target_rows", 3),
        ("multitask", "task_rows", 3),
        ("novel-task", "task_rows", 3),
    ],
)
def test_each_design_has_its_scope(name, scope, kappa, compare, simulating):
    setting = simulating.SETTINGS[name]
    methods = {"a": simulating.Learner(), "b": simulating.Learner(view=1)}
    design = {"dataset": setting.draw(0), "scenario": setting.scenario, "shots": None, "splits": 3}
    summary = compare(methods, **design | setting.options).summary
    assert {(design["scope"], design["kappa"]) for design in summary["datasets"][0]["resampling"]} == {
        (scope, kappa)
    }
    assert (summary["overall"][0]["scope"], summary["overall"][0]["test"]) == (scope, "crossed")


def test_generated_data_keeps_wilcoxons_test(compare):
    results = compare("mean,mean[noise=1]", dataset="synthetic-tree[tasks=4]", scenario="multitask")
    test = results.summary["overall"][0]
    assert (test["test"], test["scope"], test["p_crossed"]) == ("wilcoxon", "generator", None)


AUTO = {"splits": "auto", "shots": 5, "targets": 1, "margin": 0}


def test_auto_stops_early_on_a_clear_difference_and_keeps_its_spending(compare):
    results = compare("mean[noise=3],mean", **AUTO)
    assert results.summary["options"]["splits"] == 10 and "--splits auto" in results.summary["command"]
    assert results.overall["decision"][0] == "worse" and results.summary["question"]["alpha_share"] == 1 / 20
    assert benchkit.load(results.folder).summary == results.summary


def test_auto_stops_where_splits_can_add_no_more(compare, judge):
    same = compare("mean,mean[noise=0.0]", **AUTO).summary
    assert same["options"]["splits"] == 10 and same["overall"][0]["limit"] == "data"
    assert same["question"]["alpha_share"] == pytest.approx(0.8)
    assert compare("mean,faulty", **AUTO).summary["options"]["splits"] == 10
    assert judge(2, Official(), splits="auto").summary["question"]["looks"] == []


def test_auto_goes_on_while_splits_help(compare):
    methods = "mean[noise=0.1],mean"
    assert compare(methods, **AUTO | {"splits": 10}).overall["limit"][0] == "splits"
    assert compare(methods, **AUTO).summary["options"]["splits"] > 10


def test_auto_under_wilcoxon_spends_equal_shares(compare):
    results = compare("mean[noise=1],mean", **AUTO, test="wilcoxon")
    assert results.overall["p_adjusted"][0] < 0.01 and results.summary["question"]["alpha_share"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splits": "many"}, "or auto"),
        ({"splits": "auto", "family": "shots"}, "--family overall"),
        ({"test": "t"}, "crossed'? or '?wilcoxon"),
        ({"margin": -1}, "at least 0"),
        ({"family": "pairs"}, "overall or shots"),
    ],
)
def test_bad_questions(options, message, compare):
    with pytest.raises(BadInput, match=message):
        compare("mean,keeper", **options)
