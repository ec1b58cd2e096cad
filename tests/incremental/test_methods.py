"""What every method promises, whatever its maths."""

import dataclasses
import itertools
import pickle
import sys

import numpy as np
import pytest

from benchkit import BadInput, Rows
from benchkit.fitting.sharing import SharedWork
from benchkit_incremental import methods
from benchkit_incremental.plugin import benchkit_methods

pytestmark = pytest.mark.filterwarnings("error")

METHODS = [method(width=100) if method is methods.RanPAC else method() for method in benchkit_methods()]
LABELS = [(3, 10, 42), ("b", "a much longer name", "c"), (7.0, -1.0, 2.0)]
TURNS = itertools.count()


def every_method(test):
    """Each method once. Kernels alternate over methods and over tests, so every pair of the three is met."""
    kernels = itertools.islice(itertools.cycle(["linear", "rbf"]), next(TURNS), None)
    variants = [dataclasses.replace(m, kernel=next(kernels)) if "kernel" in vars(m) else m for m in METHODS]
    return pytest.mark.parametrize("method", variants, ids=lambda m: f"{m.name}-{getattr(m, 'kernel', '')}")(
        test
    )


def run(method, data, change=lambda X: X):
    """One trial as the harness runs it: the model, and its scores on the test rows."""

    def rows(X, y):
        X, y = np.array(change(X)), y.copy()
        X.flags.writeable = y.flags.writeable = False
        return Rows(X, y, {"a": slice(0, 2), "b": slice(2, X.shape[1])})

    memory = method.pretrain(rows(*data.old), 0) if hasattr(method, "pretrain") else None
    model = method.fit(rows(*data.few), pickle.loads(pickle.dumps(memory)), 0)
    scores = model.decision_function(change(data.test[0]))
    assert np.isfinite(scores).all()
    assert (model.classes_[scores.argmax(axis=1)] == model.predict(change(data.test[0]))).all()
    return model, scores


def accuracy(method, data, change=lambda X: X):
    model, scores = run(method, data, change)
    right = model.classes_[scores.argmax(axis=1)] == data.test[1]
    return right[data.test[1] != data.new].mean() if method.name == "source" else right.mean()


@pytest.mark.long
@every_method
def test_one_shot(method, problem):
    assert accuracy(method, problem(shots=1, gap=3)) > 0.7


@every_method
def test_one_row_of_each_class_in_the_source_too(method, problem):
    assert accuracy(method, problem(shots=1, source=1, gap=3)) > 0.6


@every_method
def test_two_old_classes(method, problem):
    assert accuracy(method, problem(labels=(0, 1, 2), gap=3)) > 0.9


@every_method
def test_labels_are_only_names(method, problem):
    labels = LABELS[[m.name for m in METHODS].index(method.name) % len(LABELS)]
    model, scores = run(method, problem(labels=labels, gap=2))
    assert model.classes_.tolist() == sorted(labels)
    numbered = run(method, problem(labels=np.argsort(np.argsort(labels)), gap=2))[1]
    np.testing.assert_array_equal(scores, numbered)


@every_method
def test_constant_columns_and_single_precision(method, problem):
    assert accuracy(method, problem(gap=3), lambda X: np.c_[np.full((len(X), 2), 0.1), X].astype("f4")) > 0.9


@pytest.mark.long
@every_method
def test_duplicate_rows_even_across_classes(method, problem):
    data = problem(gap=3)
    data.old, data.few = ((np.vstack([X, X]), np.r_[y, y]) for X, y in (data.old, data.few))
    data.few[0][np.flatnonzero(data.few[1] == 0)[0]] = data.few[0][np.flatnonzero(data.few[1] == 1)[0]]
    assert accuracy(method, data) > 0.8


@every_method
def test_rows_that_are_all_alike(method, problem):
    assert accuracy(method, problem(), np.ones_like) < 0.5


@every_method
def test_tiny_features(method, problem):
    assert accuracy(method, problem(gap=3), lambda X: X * 1e-3) > 0.85


@every_method
def test_huge_features(method, problem):
    assert accuracy(method, problem(gap=3), lambda X: X * 1e5) > 0.85


@pytest.mark.long
@every_method
def test_sharing_changes_no_bit(method, problem):
    alone = run(method, problem())[1]
    with SharedWork().activate():
        for _ in range(2):
            np.testing.assert_array_equal(run(method, problem())[1], alone)


@every_method
def test_tuned_values_are_in_their_grids(method, problem):
    model, _ = run(method, problem())
    assert all(model.chosen_[name] in grid for name, grid in model.grids_.items())
    assert model.grids_ or method.name == "ncm"
    assert ("kernel" in vars(method)) != hasattr(method, "fixed")


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (methods.Multiple, "C", 0.0),
        (methods.Batch, "C", float("nan")),
        (methods.MKTL, "p", 1.0),
        (methods.PMTSVM, "gamma", -1.0),
        (methods.TrAdaBoost, "rounds", 0),
        (methods.LDA, "shrinkage", 1.5),
        (methods.RanPAC, "width", 0),
    ],
)
def test_a_value_out_of_range_is_refused_before_fitting(method, name, value):
    with pytest.raises(BadInput, match=f"{name} is {value}; give"):
        method(**{name: value})


def test_planning_imports_nothing_heavy_and_least_squares_no_numba(shell):
    code = """
import importlib, sys, benchkit
size = benchkit.Size(source=9, train=9, unlabelled=0, test=9, features=9, classes=3, tasks=1, views=1)
for family in ("incremental", "cascade", "continual", "episodes", "domains"):
    for kind in importlib.import_module(f"benchkit_{family}.plugin").benchkit_methods():
        getattr(kind(), "estimate_cost", str)(size)
print(*{"sklearn", "scipy", "numba", "pandas", "matplotlib"} & set(sys.modules))
from benchkit_incremental import methods
methods.Multiple().warm_up(), methods.MultiKT().warm_up()
print("numba" in sys.modules)
"""
    assert shell.run(["-c", code], program=[sys.executable]).stdout.split() == ["False"]
