import inspect
import re

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators, get_tags

from benchkit import BadInput, Data, Rows
from benchkit.fitting.classifiers.adapter import EstimatorMethod

HINT = re.compile(r"scaling=none|raise --shots|Give the classifier that it wraps|larger radius|Wrap it in")
# Those that may score at chance here, and why.
AT_CHANCE = {
    "DummyClassifier": "it ignores the rows",
    "HistGradientBoostingClassifier": "a leaf needs 20 rows",
}
# One trial of each shape, and the other scenarios before a release.
SCENARIOS = ["incremental", "multitask", "continual"] + [
    pytest.param(name, marks=pytest.mark.full) for name in ("novel-task", "holdout", "episodes", "domains")
]
DESIGNS = {  # and chance in them
    "multitask": ("multitask", 0.5),
    "novel-task": ("novel-task", 0.5),
    "continual": ("continual", 0.5),
    "episodes": ("episodes[ways=3,episodes=1]", 1 / 3),
}


def build(cls):
    known = inspect.signature(cls).parameters
    small = {"n_estimators": 5, "Cs": 2}
    values = {name: value for name, value in small.items() if name in known}
    if "estimators" in known:
        values["estimators"] = [("one", LogisticRegression())]
    elif "estimator" in known and "n_estimators" not in known:
        values["estimator"] = LogisticRegression()
    return cls(**values)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_classifier_runs_or_gets_a_hint(scenario, compare):
    codes = np.tile(range(4), 70)
    X = np.abs(4 * np.eye(4)[codes] + np.random.default_rng(0).normal(size=(len(codes), 4)))
    domain = np.arange(len(codes)) // 4 % 2
    data = Data(X, np.array(list("wxyz"))[codes], scaling="standard", columns={"domain": domain})
    options = {"dataset": data, "shots": 6, "splits": 1, "targets": 1}
    scenario, chance = DESIGNS.get(scenario, (scenario, 0.25))
    methods = {name: build(cls) for name, cls in all_estimators("classifier")}
    for name in ("ClassifierChain", "MultiOutputClassifier"):
        with pytest.raises(BadInput, match=HINT):
            compare([methods.pop(name)], scenario=scenario, **options)
    results = compare([methods], scenario=scenario, metrics="accuracy,auc", cache=False, **options)
    told = {
        one["label"]
        for one in results.summary["methods"]
        if any("stage" not in text for text in one["remarks"])
    }
    trials = results.trials.query("metric == 'accuracy'")
    assert set(trials["method"]) == set(methods)
    failed = trials.query("status != 'ok'")
    assert [row for row in failed[["method", "message"]].values.tolist() if not HINT.search(row[1])] == []
    means, excused = trials.groupby("method")["value"].mean(), set(AT_CHANCE)
    if len(results.stages):  # to forget is no fault, and a network needs more than one step
        means = results.stages.query("stage == 0").set_index("method")["accuracy"]
        excused.add("MLPClassifier")
    assert set(means.index[means < chance + 0.1]) - told <= excused


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_search_over_a_pipeline_weighs_rows_as_the_bare_classifier_does():
    y = np.where(np.arange(90) % 6 == 0, 1, -1)
    X = np.abs(np.random.default_rng(0).normal(size=(90, 3)) + (y[:, None] > 0))
    train = Rows(X, y, {}, None, np.where(y > 0, 3, 0.6))
    partial = ("CategoricalNB", "RadiusNeighborsClassifier")  # no answer for a row unlike their training rows
    for name, cls in all_estimators("classifier"):
        if name not in partial and get_tags(bare := build(cls)).target_tags.single_output:
            search = GridSearchCV(make_pipeline(bare), {}, cv=2, error_score="raise")
            one, other = (EstimatorMethod(one).fit(train, None, 0).predict(X) for one in (bare, search))
            assert (one == other).all(), name
