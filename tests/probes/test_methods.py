"""Each method against its formula, written out plainly."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from benchkit import ClassNames, Rows
from benchkit.testing import check_method
from benchkit_probes import methods, plugin

RANDOM = np.random.default_rng(0)
CLASSES, CENTRES = np.array(["a", "b", "c", "d"]), RANDOM.normal(size=(4, 6))
CODES = RANDOM.permutation(np.repeat(range(4), [2, 5, 7, 10]))
X, Y = normalize(CENTRES[CODES] + RANDOM.normal(size=(24, 6))), CLASSES[CODES]
NAMES = ClassNames(CLASSES, normalize(CENTRES + RANDOM.normal(size=(4, 6))))
QUERIES = normalize(RANDOM.normal(size=(600, 6)))


def gather(kept=slice(None), known=CLASSES):
    return Rows(X[kept], Y[kept], {"all": slice(0, 6)}, class_names=NAMES.take(known))


def score(method):
    return method.fit(gather(), None, 0).decision_function(3 * QUERIES)


@pytest.mark.parametrize("method, names", [(methods.Probe, 0), (methods.NamedProbe, 4)])
def test_the_probes_are_logistic_regression(method, names):
    reference = LogisticRegression(C=30, tol=1e-10, max_iter=1000)
    reference.fit(np.vstack([X, NAMES.vectors[:names]]), [*Y, *CLASSES[:names]])
    assert_allclose(softmax(score(method()), axis=1), reference.predict_proba(QUERIES), atol=0.02)


@pytest.mark.parametrize("k", [1, 5, 100])
def test_knn_is_a_weighted_vote(k):
    reference = KNeighborsClassifier(min(k, len(X)), metric="cosine", weights=lambda gap: np.exp(-gap / 0.07))
    assert (
        methods.KNN(k).fit(gather(), None, 0).predict(QUERIES) == reference.fit(X, Y).predict(QUERIES)
    ).all()


def test_zero_shot_named_mean_and_tip_adapter():
    members, zero_shot = np.eye(4)[CODES], QUERIES @ NAMES.vectors.T
    assert_allclose(score(methods.ZeroShot()), zero_shot)
    assert_allclose(score(methods.NamedMean()), QUERIES @ normalize(NAMES.vectors + members.T @ X).T)
    cache = np.exp(-2 * (1 - QUERIES @ X.T)) @ members
    assert_allclose(score(methods.TipAdapter(alpha=3, beta=2, scale=20)), 20 * zero_shot + 3 * cache)


def test_gda_is_the_gaussian_density_but_for_a_term_per_row():
    means = np.array([X[code == CODES].mean(axis=0) for code in range(4)])
    covariance = np.cov((X - means[CODES]).T)
    precision = 6 * np.linalg.inv(23 * covariance + np.trace(covariance) * np.eye(6))
    gaps = QUERIES[:, None] - means
    expected = 100 * QUERIES @ NAMES.vectors.T - 2 * np.einsum("rci,ij,rcj->rc", gaps, precision, gaps) / 2
    assert_allclose(np.diff(score(methods.GDA(alpha=2))), np.diff(expected), atol=1e-9)


@pytest.mark.parametrize("method", plugin.benchkit_methods(), ids=lambda method: method.name)
def test_two_stages_give_the_model_of_one_fit(method):
    is_first = np.isin(Y, ["b", "d"]) & (np.arange(len(Y)) < 18)  # so these classes come again
    first = gather(is_first, ["b", "d"])
    memory = method().carry(method().fit(first, None, 0), first, None)
    staged = method().fit(gather(~is_first), memory, 0).decision_function(QUERIES)
    assert_allclose(staged, score(method()), atol=1e-5)


@pytest.mark.parametrize("name_as_row", [False, True])
@pytest.mark.parametrize("method", plugin.benchkit_methods()[2:], ids=lambda method: method.name)
def test_a_class_with_only_a_name_wins_where_zero_shot_chooses_it(method, name_as_row):
    train = gather(Y != "b")
    others = method().fit(gather(Y != "b", ["a", "c", "d"]), None, 0).predict(QUERIES)
    if name_as_row:
        train = replace(train, X=np.vstack([train.X, NAMES.vectors[1]]), y=np.append(train.y, "b"))
    is_named = (QUERIES @ NAMES.vectors.T).argmax(axis=1) == 1
    assert (method().fit(train, None, 0).predict(QUERIES) == np.where(is_named, "b", others)).all()


@pytest.mark.parametrize("method", plugin.benchkit_methods(), ids=lambda method: method.name)
def test_the_checks_pass(method):
    check_method(method)


@pytest.mark.parametrize("scenario", ["holdout", "incremental", "episodes[episodes=3]", "continual"])
def test_the_usual_baselines_run_wherever_rows_have_plain_classes(compare, scenario):
    results = compare(
        "linear-probe,knn,logistic", dataset="digits", scenario=scenario, shots=5, splits=1, targets=1
    )
    assert results.ok and results.scores.query("metric == metric.iloc[0]")["mean"].min() > 0.3
