"""The crossed test against its definition, worked from the predictions by brute force."""

import itertools

import numpy as np
import pytest
import scipy.stats
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score, matthews_corrcoef

import benchkit
from benchkit import Outcome
from benchkit.metrics import classification
from benchkit.stats import crossed


def define_test(values, drops, kappa, step):
    """Return the standard error and the degrees of freedom, with the covariance taken pair by pair."""
    splits, blocks = drops.shape
    pseudo = [(row - row.mean()) * np.sqrt((blocks - 1) / blocks) for row in drops]
    covariance = max(np.mean([a @ b for a, b in itertools.permutations(pseudo, 2)]), 0)
    within, whole = np.var(values, ddof=1) / splits, np.sum(np.mean(pseudo, axis=0) ** 2)
    noise = within**2 / (splits - 1) + (covariance > 0) * (kappa * whole) ** 2 / (blocks - 1)
    df = np.clip((within + kappa * covariance) ** 2 / noise, min(splits, blocks) - 1, blocks - 1)
    return np.sqrt(within + kappa * covariance + 4 * step**2), df


class Matthews:
    """A third party's metric, which declares nothing."""

    name = "matthews"

    def score(self, outcome):
        return matthews_corrcoef(outcome.y, outcome.predicted)


@pytest.mark.long
@pytest.mark.parametrize(
    ("metric", "score", "shots", "kappa"),
    [
        ("accuracy", accuracy_score, "all", 2),
        ("balanced_accuracy", balanced_accuracy_score, 5, 3),
        ("macro_f1", lambda *labels: f1_score(*labels, average="macro"), "all", 2),
        (Matthews(), matthews_corrcoef, "all", 2),
    ],
)
def test_the_interval_and_p_follow_from_the_predictions(metric, score, shots, kappa, compare, simulating):
    design = {"dataset": simulating.Setting(rows=120, classes=3).draw(1), "scenario": "holdout"}
    design |= {"shots": shots, "splits": 4}
    methods = {"a": simulating.Learner("1-nn"), "b": simulating.Learner("1-nn", 1)}
    results = compare(methods, **design, metrics=[metric])
    block = benchkit.splits(**design).query("role == 'test'").groupby("row")["block"].first()
    table = results.predictions.assign(block=lambda rows: rows["row"].map(block))
    blocks = sorted(set(block))
    values, drops = np.zeros(4), np.zeros((4, len(blocks)))
    for (method, split), rows in table.groupby(["method", "split"]):
        y, predicted, sign = (
            rows["label"].to_numpy(),
            rows["predicted"].to_numpy(),
            1 if method == "a" else -1,
        )
        values[split] += sign * (whole := score(y, predicted))
        for number in set(rows["block"]):
            kept = rows["block"].to_numpy() != number
            drops[split, blocks.index(number)] += sign * (whole - score(y[kept], predicted[kept]))
    error, df = define_test(values, drops, kappa, 1 / len(block) if isinstance(metric, str) else 0)
    (test,) = results.summary["overall"]
    assert (test["ci_low"], test["ci_high"]) == pytest.approx(
        scipy.stats.t.interval(0.95, df, values.mean(), error)
    )
    assert (
        test["p_crossed"]
        == test["p_adjusted"]
        == pytest.approx(2 * scipy.stats.t.sf(abs(values.mean()) / error, df))
    )


def test_episodes_leave_out_one_class_at_a_time(compare, simulating):
    setting = simulating.Setting("episodes[ways=3,episodes=10]", 360, 12)
    methods = {"a": simulating.Learner("ncm"), "b": simulating.Learner("ncm", 1)}
    results = compare(methods, dataset=setting.draw(0), scenario=setting.scenario, shots=2, splits=6)
    table = results.predictions.assign(hit=lambda rows: rows["label"] == rows["predicted"])
    scores = table.groupby(["method", "split", "step"])["hit"].mean()
    gaps, classes = scores["a"] - scores["b"], table.groupby(["split", "step"])["label"].agg(set)
    without = [gaps[[label not in held for held in classes]].mean() for label in set(table["label"])]
    error = np.sqrt((len(without) - 1) * np.var(without))
    expected = scipy.stats.t.interval(0.95, len(without) - 1, gaps.mean(), error)
    assert results.overall[["ci_low", "ci_high"]].values[0] == pytest.approx(expected)


def test_one_fit_with_a_row_in_each_block_gives_students_test():
    gaps = np.random.default_rng(0).normal(0.3, 1, 25)
    drops = gaps.mean() - (gaps.sum() - gaps) / 24
    estimate = crossed.estimate_crossed(np.array([gaps.mean()]), drops[None], kappa=1)
    assert estimate.p == pytest.approx(scipy.stats.ttest_1samp(gaps, 0).pvalue)
    expected = scipy.stats.ttest_1samp(gaps, 1, alternative="less").pvalue
    assert estimate.compute_equivalence_p(1) == pytest.approx(expected)


def test_the_fallback_by_hand():
    estimate = crossed.estimate_resampled(np.array([1.0, 2, 3, 6]), test_share=0.2)
    assert estimate.standard_error**2 == pytest.approx(14 / 3 * (1 / 4 + 2 * 0.2 / 0.8))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "name", ["Accuracy", "OldAccuracy", "NewAccuracy", "BalancedAccuracy", "MacroF1", "AUC"]
)
def test_a_metrics_short_cut_equals_scoring_again(name, seed):
    random, metric, classes = (
        np.random.default_rng(seed),
        getattr(classification, name)(),
        np.arange(2 + seed),
    )
    y, predicted, block = *random.choice(classes, (2, 30)), random.integers(6, size=30)
    scores = random.integers(4, size=(30, len(classes))).astype(float)  # with ties

    def make_outcome(rows):
        return Outcome(y[rows], predicted[rows], classes, scores[rows], new_label=0)

    expected = [metric.score(make_outcome(block != number)) for number in range(6)]
    assert metric.score_without_blocks(make_outcome(...), block, 6) == pytest.approx(expected, nan_ok=True)


def test_max_t_of_independent_tests_is_sidaks_and_of_copies_is_none():
    raw = np.array([0.01, 0.2, 0.04])
    apart = crossed.correct_max_t(raw, [([0, 1], np.eye(2)), ([2], np.ones((1, 3)))], 0.05)
    assert apart == pytest.approx([1 - 0.99**3, 0.2, 1 - 0.96**2], abs=0.006)
    copies = crossed.correct_max_t(np.full(3, 0.04), [([0, 1, 2], np.ones((3, 4)))], 0.05)
    assert copies == pytest.approx(0.04, abs=0.004)
