"""The logistic regression, against scikit-learn's."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

from benchkit_incremental import fit_softmax


def draw(rows, features, classes):
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    return 3 + random.normal(size=(classes, features))[y] / 2 + random.normal(size=(rows, features)), y


def measure_objective(X, y, C, coef, intercept):
    return (coef**2).sum() / (2 * C) - log_softmax(X @ coef.T + intercept, axis=1)[np.arange(len(y)), y].sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(90, 6, 4), (12, 40, 3), (50, 5, 2)], ids=["tall", "wide", "two classes"])
def test_a_tight_tolerance_gives_scikit_learns_optimum(shape, weighted):
    X, y = draw(*shape)
    weights = np.random.default_rng(1).uniform(0.1, 3, len(y)) if weighted else None
    coef, intercept = fit_softmax(X, y, 4, weights, tolerance=1e-14)
    reference = LogisticRegression(C=8 if shape[2] == 2 else 4, solver="newton-cg", tol=1e-10)
    reference.fit(X, y, weights)
    np.testing.assert_allclose(softmax(X @ coef.T + intercept, axis=1), reference.predict_proba(X), atol=1e-6)
    np.testing.assert_allclose(np.diff(coef, axis=0) if shape[2] == 2 else coef, reference.coef_, atol=1e-5)


@pytest.mark.parametrize("shape", [(300, 20, 10), (520, 520, 3)], ids=["rotated", "too large to rotate"])
def test_single_precision_at_the_default_tolerance_comes_within_a_thousandth(shape):
    X, y = draw(*shape)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    reference = LogisticRegression(C=100, solver="newton-cg", tol=1e-9).fit(X, y)
    least = measure_objective(X, y, 100, reference.coef_, reference.intercept_)
    assert measure_objective(X, y, 100, *fit_softmax(X.astype(np.float32), y, 100)) < 1.001 * least


def test_columns_of_very_different_units_converge():
    X, y = draw(200, 6, 3)
    X *= 10.0 ** np.arange(-1, 5)
    reference = LogisticRegression(solver="newton-cg", tol=1e-9, max_iter=1000).fit(X, y)
    least = measure_objective(X, y, 1, reference.coef_, reference.intercept_)
    assert measure_objective(X, y, 1, *fit_softmax(X, y, 1)) < 1.001 * least


def test_rows_that_say_nothing_leave_the_shares_of_the_classes():
    coef, intercept = fit_softmax(np.ones((4, 3)), np.array([0, 1, 1, 1]), 1, tolerance=1e-12)
    np.testing.assert_allclose(softmax(coef.sum(axis=1) + intercept), [0.25, 0.75], atol=1e-5)
    assert not fit_softmax(np.eye(3), np.zeros(3, int), 1)[0].any()
