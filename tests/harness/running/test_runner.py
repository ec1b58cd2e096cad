"""Designs with one training set, whose splits differ only in their seeds."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier, SGDClassifier

import benchkit
from benchkit import Data, Step, Trial, sampling

pytestmark = pytest.mark.long


def make_official(seed=0):
    random, y = np.random.default_rng(seed), np.tile(range(4), 200)
    X = random.normal(size=(4, 6))[y] + random.normal(size=(800, 6))
    return Data(X, y, columns={"part": np.where(np.arange(800) < 200, "train", "test")})


class Reseeded(SGDClassifier):
    """The same learner, on another stream of seeds."""

    def fit(self, X, y):
        self.random_state += 1
        return super().fit(X, y)


OFFICIAL = {"scenario": "holdout", "dataset": make_official(), "shots": "all", "metrics": "accuracy"}


def test_only_a_random_method_is_refitted_with_the_seed_of_each_split(compare):
    results = compare(["mean", "mean[noise=0.5]"], splits=5, **OFFICIAL)
    trials = results.trials.query("metric == 'accuracy'")
    assert trials.groupby("method", sort=False)["split"].agg(list).tolist() == [[0], [0, 1, 2, 3, 4]]
    assert trials["value"].nunique() > 3 and trials["rows_sha"].nunique() == 1
    assert results.ok and results.summary["trials"]["run"] == 2 + 5
    means = trials.groupby("method", sort=False)["value"].mean().tolist()
    assert results.scores.query("metric == 'accuracy'")["mean"].tolist() == pytest.approx(means)
    assert results.summary["overall"][0]["difference"] == pytest.approx(means[0] - means[1])


def test_a_tuned_random_method_is_refitted_too(compare):
    trials = compare(["mean[noise=[0.3,0.5]]"], splits=3, tune=True, **OFFICIAL).trials
    assert trials.query("metric == 'accuracy' and status == 'ok'")["split"].tolist() == [0, 1, 2]


def test_a_lucky_seed_does_not_beat_the_same_learner(compare):
    methods = {"one": SGDClassifier(max_iter=1, tol=None), "other": Reseeded(max_iter=1, tol=None)}

    runs = (compare([methods], splits=5, seed=seed, cache=False, **OFFICIAL) for seed in range(12))
    # At a level of 5%, three claims or more would come 2 times in 100.
    assert sum(run.summary["overall"][0]["decision"] in ("better", "worse") for run in runs) <= 2


@pytest.mark.parametrize("splits", [1, 2])
def test_a_win_with_one_seed_carries_that_limit(compare, splits):
    results = compare(["mean", "mean[noise=5]"], splits=splits, **OFFICIAL)
    assert ("one seed" in " ".join(str(results).partition("Verdict")[2].split())) == (splits == 1)


def test_a_method_whose_confidence_alone_is_random_is_refitted(compare):
    class Wavering(RidgeClassifier):
        def decision_function(self, X):
            scores = super().decision_function(X)
            return scores * np.random.default_rng(self.random_state).uniform(1, 3, (len(X), 1))

    trials = compare([Wavering()], splits=3, cache=False, **OFFICIAL | {"metrics": "log_loss"}).trials
    assert trials.query("metric == 'log_loss'")["value"].nunique() == 3


def test_the_test_rows_of_all_splits_are_pooled_with_their_steps(compare):
    class Halves:
        name, like, shots, metrics = "halves", ("continual",), (2,), ("average_accuracy",)

        def trials(self, data, split):
            train = sampling.select_rows(data, [np.arange(16)])
            test = sampling.select_rows(data, [np.arange(20) + 20 * (1 + split.number)])
            steps = [Step(train.rows // 8 == number, test.rows // 4 % 2 <= number) for number in range(2)]
            yield Trial("all", 2, train, test, steps=steps, carries_memory=True)

    options = {"scenario": Halves(), "dataset": make_official(), "shots": 2, "splits": 3}
    test = benchkit.splits(**options).query("role == 'test'")
    assert sorted(test["row"]) == list(range(20, 80)) and (test["stage"] == test["row"] // 4 % 2).all()
    assert compare("ncm", **options).ok
