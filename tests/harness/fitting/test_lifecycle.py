import pickle
import sys

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchkit import Selection, Split, Trial
from benchkit.fitting.lifecycle import fit_trial, prepare_learner, read_choices
from benchkit.fitting.problems import Features
from benchkit.fitting.workspace import Workspace
from benchkit.planning.steps import pose_problem
from benchkit.registry.info import ModelInfo


class Nearest(BaseEstimator):
    name, scenarios = "nearest", ("incremental",)

    def __init__(self, k=1):
        self.k = k

    def fit(self, train, memory, seed):
        return KNeighborsClassifier(self.k).fit(train.X, train.y)


def test_the_fitted_whole_predicts_for_rows_in_their_own_units():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(90, 3)) * [1, 100, 0.01], random.choice(["a", "b"], 90)
    train, test = (Selection(rows, y[rows]) for rows in (np.arange(30), np.arange(30, 60)))
    problem = pose_problem(Trial("all", 15, train, test), Split(0, 0, (15,)))
    fitted = fit_trial(prepare_learner(Nearest()), problem, Workspace(Features("", X, {}, "standard")))
    expected = make_pipeline(StandardScaler(), KNeighborsClassifier(1)).fit(X[:30], y[:30]).predict(X[30:])
    assert (fitted.classes[fitted.prediction.predicted] == expected[:30]).all()
    assert (pickle.loads(pickle.dumps(fitted)).predict(X[30:]) == expected).all()


@pytest.mark.long
def test_a_method_may_inherit_base_estimator(compare):
    results = compare([Nearest(2)], targets=1)
    assert results.ok and results.summary["options"]["methods"] == ["nearest[k=2]"]


@pytest.mark.slow
def test_a_scripts_classes_survive_a_run_in_its_process(shell):
    script = """
from dataclasses import dataclass
import numpy as np, benchkit

PLACE = 0

@dataclass
class Kept:
    rows: int = 0

@dataclass
class Constant:
    name, scenarios = "constant", ("incremental",)
    C: float = 1.0
    def pretrain(self, source, seed):
        return Kept(len(source.y))
    def fit(self, train, memory, seed):
        return self
    def predict(self, X):
        return np.full(len(X), PLACE)

before = dict(vars(Constant)), dict(vars(Kept))
for PLACE in (0, 1):
    results = benchkit.compare([Constant()], splits=1, shots=5, targets=1, jobs=0, track=False)
    print([entry["name"] for entry in results.summary["hardest"]][-1])
for cls, old in zip((Constant, Kept), before):
    assert all(vars(cls)[name] is value for name, value in old.items())
"""
    assert shell.run(["-c", script], program=[sys.executable]).stdout.split() == ["0", "1"]


@pytest.mark.parametrize(("value", "edges"), [(None, []), (1, ["C"]), (2, []), (3, ["C"])])
def test_a_choice_is_at_the_edge_of_the_grids_numbers(value, edges):
    assert read_choices(ModelInfo(chosen_={"C": value}, grids_={"C": [None, 1, 2, 3]}))[1] == edges
