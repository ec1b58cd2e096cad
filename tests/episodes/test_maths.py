"""Each estimator against its definition, written the slow way or left to a general solver."""

import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

import benchkit_episodes as be
from benchkit_episodes import estimators
from benchkit_episodes.solvers import share_rows


def list_means(X, y):
    return np.array([X[y == label].mean(axis=0) for label in np.unique(y)])


def centre_rows(scores):
    return scores - scores.mean(axis=1, keepdims=True)


def solve_softmax(X, y, C):
    """Returns the function that gives probabilities."""
    is_true = y[:, None] == np.unique(y)

    def score(flat, rows):
        return np.column_stack([rows, np.ones(len(rows))]) @ flat.reshape(-1, is_true.shape[1])

    def measure_loss(flat):
        scores, weights = score(flat, X), flat[: -is_true.shape[1]]
        return C * (logsumexp(scores, axis=1) - scores[is_true]).sum() + weights @ weights / 2

    best = minimize(measure_loss, np.zeros((X.shape[1] + 1) * is_true.shape[1])).x
    return lambda rows: softmax(score(best, rows), axis=1)


def test_protonet_scores_by_squared_distance(episode):
    _, (X, y), queries = episode
    distances = cdist(queries, list_means(X, y), "sqeuclidean")
    scores = be.ProtoNet().fit(X, y).decision_function(queries)
    np.testing.assert_allclose(centre_rows(scores), centre_rows(-distances / 2), atol=1e-12)
    assert np.ptp(scores.sum(axis=1)) < 1e-12


def test_protonet_in_single_precision_survives_an_offset(episode):
    _, (X, y), queries = episode
    shifted = be.ProtoNet().fit((X + 3000).astype(np.float32), y).predict((queries + 3000).astype(np.float32))
    np.testing.assert_array_equal(shifted, be.ProtoNet().fit(X, y).predict(queries))


def test_simpleshot_is_the_nearest_centroid_of_centred_unit_rows(episode):
    (base, _), (X, y), _ = episode
    centre, queries = base.mean(axis=0), np.random.default_rng(0).uniform(0, 2, (500, 6))
    expected = NearestCentroid().fit(normalize(X - centre), y).predict(normalize(queries - centre))
    np.testing.assert_array_equal(be.SimpleShot(centre).fit(X, y).predict(queries), expected)


@pytest.mark.parametrize("labels", [[1, 3, 5, 7], [3, 5]])
def test_logistic_is_multinomial_even_for_two_classes(episode, labels):
    _, (X, y), queries = episode
    X, y = X[np.isin(y, labels)], y[np.isin(y, labels)]
    model, queries = be.Logistic(C=5).fit(X, y), normalize(queries)
    found = softmax(queries @ model.coef_.T + model.intercept_, axis=1)
    np.testing.assert_allclose(found, solve_softmax(normalize(X), y, 5)(queries), atol=2e-3)


@pytest.mark.parametrize("rows", [1, 4, 30])
def test_base_classes_keep_the_covariance_in_no_more_than_its_size(rows):
    X = np.random.default_rng(0).normal(size=(rows, 6))
    (factor,) = be.BaseClasses.of(X, np.zeros(rows)).factors
    np.testing.assert_allclose(factor.T @ factor, np.cov(X.T) if rows > 1 else np.zeros((6, 6)), atol=1e-6)
    assert factor.nbytes == 4 * 6 * min(rows, 6)


def test_calibration_draws_from_the_calibrated_gaussian(episode, monkeypatch):
    (base, labels), (X, _), _ = episode
    seen = []
    monkeypatch.setattr(
        estimators, "fit_softmax", lambda *given: seen.extend(given) or (np.zeros((2, 6)), np.zeros(2))
    )
    be.Calibration(be.BaseClasses.of(base, labels), draws=40_001, random_state=0).fit(X[:3], [0, 1, 1])
    rows, codes, _ = seen
    assert np.bincount(codes).tolist() == [1 + 40_001, 2 + 40_000]
    root, means = np.sqrt(X[0]), list_means(base, labels)
    nearest = np.argsort(cdist([root], means)[0])[:2]
    covariance = sum(np.cov(base[labels == label].T) for label in np.unique(labels)[nearest]) / 2 + 0.21
    drawn = rows[codes == 0][1:] - rows[0] + root  # the solver gets them centred
    np.testing.assert_allclose(drawn.mean(axis=0), (root + means[nearest].sum(axis=0)) / 3, atol=0.02)
    np.testing.assert_allclose(np.cov(drawn.T), covariance, atol=0.02)


@pytest.mark.long
def test_calibration_without_draws_is_logistic_regression_on_roots(episode):
    _, (X, y), queries = episode
    model = be.Calibration(draws=1, alpha=0, C=3).fit(np.tile(X, (2, 1)), np.tile(y, 2))
    expected = solve_softmax(np.sqrt(X), y, 6)(np.sqrt(queries))
    np.testing.assert_allclose(softmax(model.decision_function(queries), axis=1), expected, atol=5e-3)


def test_calibrations_memory_grows_with_the_rows_and_not_with_a_matrix_per_class():
    y = np.repeat(np.arange(75), 20)
    X = np.random.default_rng(0).uniform(size=(len(y), 384)).astype(np.float32)
    assert len(pickle.dumps(be.BaseClasses.of(X, y))) < 1.2 * X.nbytes


def test_bd_cspn_row_by_row(episode):
    (base, _), (X, y), queries = episode
    centre = base.mean(axis=0)
    found = be.BDCSPN(centre).fit(X, y).decision_function(queries)
    X, queries = normalize(X - centre), normalize(queries - centre)
    means, sums = list_means(X, y), np.zeros((4, 6))
    shifted = queries + X.mean(axis=0) - queries.mean(axis=0)
    for row, label in [*zip(X, np.searchsorted(np.unique(y), y), strict=True), *((q, None) for q in shifted)]:
        cosines = 1 - cdist([row], means, "cosine")[0]
        column = cosines.argmax() if label is None else label
        sums[column] += np.exp(cosines[column]) * row
    np.testing.assert_allclose(found, 1 - cdist(queries, sums, "cosine"), atol=1e-12)


def test_pt_map_as_it_is_defined(episode):
    _, (X, y), queries = episode
    found = be.PTMAP(sharpness=3, steps=4).fit(X, y).decision_function(queries)
    roots = [normalize(np.sqrt(rows + 1e-6)) for rows in (X, queries)]
    X, queries = (normalize(rows - rows.mean(axis=0)) for rows in roots)
    means = list_means(X, y)
    for _ in range(5):
        plan = np.exp(-3 * cdist(queries, means, "sqeuclidean"))
        for _ in range(300):
            plan /= plan.sum(axis=1, keepdims=True)
            plan *= 6 / plan.sum(axis=0)
        for column, label in enumerate(np.unique(y)):
            total = X[y == label].sum(axis=0) + plan[:, column] @ queries
            means[column] += 0.2 * (total / (np.sum(y == label) + plan[:, column].sum()) - means[column])
    np.testing.assert_allclose(found, plan, atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 4), (5, 1), (5, 3), (5, 75), (30, 60)])
@pytest.mark.parametrize("spread", [0, 1, 30, 1000])
def test_the_plan_meets_the_conditions_of_the_optimum(shape, spread):
    """A softmax of the logits plus a bias per class, in which all classes have the same total."""
    logits = np.random.default_rng(0).normal(0, spread, shape)
    plan, biases = share_rows(logits, np.zeros(len(logits)))
    np.testing.assert_allclose(plan, softmax(logits + biases[:, None], axis=0), atol=1e-12)
    np.testing.assert_allclose(plan.sum(axis=1), shape[1] / shape[0], rtol=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_sharp_kernel_does_not_underflow(episode):
    _, (X, y), queries = episode
    plan = be.PTMAP(sharpness=1e4, steps=2).fit(X, y).decision_function(queries)
    np.testing.assert_allclose(plan.sum(axis=0), 6, rtol=1e-4)
    np.testing.assert_allclose(plan.sum(axis=1), 1)
