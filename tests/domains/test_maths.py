"""Each method against a calculation that shares no code with it."""

import numpy as np
import pytest
from scipy import linalg
from scipy.optimize import linear_sum_assignment, minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import benchkit_domains as bd
from benchkit_domains import solvers

pytestmark = pytest.mark.filterwarnings("error")
tall_and_wide = pytest.mark.parametrize("features", [6, 100])


def adapt(estimator, pair, shots=0):
    """With the first `shots` rows of the target labelled."""
    X, y = np.r_[pair.source, pair.target[:shots]], np.r_[pair.y, pair.truth[:shots]]
    return estimator.fit(X, y, is_target=np.arange(len(y)) >= len(pair.y), unlabelled=pair.target[shots:])


@pytest.mark.parametrize(
    ("kind", "rows", "labels", "asked"),
    [
        (bd.SourceOnly, [[1], [2]], "ab", [9]),
        (bd.TargetOnly, [[3]], "c", [9]),
        (bd.Pooled, [[1], [2], [3]], "abc", [9]),
        (bd.FeatureAugmentation, [[1, 1, 0], [2, 2, 0], [3, 0, 3]], "abc", [9, 0, 9]),
    ],
)
def test_the_baselines_by_hand(witness, kind, rows, labels, asked):
    model = kind(witness).fit([[1], [3], [2]], list("acb"), is_target=[False, True, False], unlabelled=[[5]])
    model.predict([[9]])
    seen = model.classifier_
    assert (seen.X_.tolist(), "".join(seen.y_), seen.asked_.tolist()) == (rows, labels, [asked])


@tall_and_wide
@pytest.mark.parametrize("shots", [0, 3])
@pytest.mark.parametrize("centre", [True, False])
def test_coral_is_whitening_and_colouring(draw, witness, features, shots, centre):
    pair = draw(features=features)
    seen = adapt(bd.CORAL(witness, ridge=0.5, centre=centre), pair, shots).classifier_
    source, target = (scale(X) if centre else X for X in (pair.source, pair.target))
    whitening, colouring = (linalg.sqrtm(np.cov(X.T) + 0.5 * np.eye(features)) for X in (source, target))
    np.testing.assert_allclose(seen.X_[:45], source @ linalg.inv(whitening) @ colouring, atol=1e-9)
    np.testing.assert_allclose(seen.X_[45:], target[:shots])
    np.testing.assert_array_equal(seen.y_[45:], pair.truth[:shots])


@tall_and_wide
def test_subspace_alignment_against_pca(draw, witness, features):
    pair = draw(features=features)
    source, target = (PCA(4, svd_solver="full").fit(X).components_.T for X in (pair.source, pair.target))
    model = adapt(bd.SubspaceAlignment(witness, dimensions=4, scale=False), pair)
    model.predict(pair.target)
    # Products of rows, since a direction's sign is free.
    X_source, X_target = (X - X.mean(axis=0) for X in (pair.source, pair.target))
    expected = X_source @ source @ source.T @ target @ (X_target @ target).T
    found = model.classifier_.X_ @ model.classifier_.asked_.T
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("shape", [(60, 50), (50, 60)])
@pytest.mark.parametrize(("decay", "size"), [(0.9, 1), (0.9, 1e-30), (0.9, 1e30), (0.05, 1)])
def test_a_few_leading_axes_equal_the_svd_at_any_scale(shape, decay, size):
    X = size * np.random.default_rng(0).normal(size=shape) * decay ** np.arange(shape[1])
    (values, axes), (_, singular, expected) = solvers.decompose(X, 4), linalg.svd(X)
    np.testing.assert_allclose(values, singular[:4] ** 2, rtol=1e-4)
    np.testing.assert_allclose(abs(expected[:4] @ axes), np.eye(4), atol=1e-4)


@pytest.mark.parametrize("kind", [bd.CORAL, bd.SubspaceAlignment])
def test_by_default_a_drift_of_each_columns_offset_and_gain_changes_nothing(draw, kind):
    pair = draw()
    pair.source, pair.target = (np.c_[X, np.full(len(X), 0.1)] for X in (pair.source, pair.target))
    expected = adapt(kind("ridge"), pair).decision_function(pair.target)
    pair.target = pair.target * np.geomspace(0.1, 30, 7) + np.arange(7)
    np.testing.assert_allclose(adapt(kind("ridge"), pair).decision_function(pair.target), expected, atol=1e-8)


@pytest.mark.long
@pytest.mark.parametrize(
    ("shape", "dimensions", "shots"),
    [
        ({"features": 12}, 5, 0),
        ({"features": 100}, 20, 0),
        ({"features": 12}, 5, 6),
        ({"features": 12, "classes": 9, "targets": 5}, 5, 0),  # some classes are never predicted
        ({"features": 150, "sources": 90, "targets": 70}, 2, 0),
    ],
)
@pytest.mark.parametrize("rounds", [1, 4])
def test_jda_and_tca_against_the_textbook(draw, witness, textbook_jda, shape, dimensions, shots, rounds):
    pair = draw(**shape, gap=0.5)
    labels, Z = textbook_jda(pair.source, pair.y, pair.target, dimensions, 0.3, rounds, pair.truth[:shots])
    estimator = bd.TCA(witness, dimensions, 0.3) if rounds == 1 else bd.JDA(witness, dimensions, 0.3, rounds)
    model = adapt(estimator, pair, shots)
    np.testing.assert_array_equal(model.predict(pair.target), labels)
    ours = np.r_[model.classifier_.X_[: len(pair.y)], model.classifier_.asked_]
    np.testing.assert_allclose(ours @ ours.T, Z @ Z.T, atol=1e-7)


@pytest.mark.parametrize("power", [0.02, 1, 4])
@pytest.mark.parametrize("size", [0.1, 100])
def test_the_smaller_eigenproblem_has_the_same_answer(power, size):
    random = np.random.default_rng(0)
    diagonal = np.arange(1.0, 201) ** -power
    less, more = (
        np.sqrt(diagonal)[:, None] * random.normal(0, 0.05, (200, 1)),
        random.normal(0, size, (200, 3)),
    )
    expected = linalg.eigh(np.diag(diagonal) - less @ less.T, np.eye(200) + more @ more.T)[1][:, :-11:-1]
    expected /= np.linalg.norm(expected, axis=0)
    found = solvers.find_leading(diagonal, less, more, 10)
    np.testing.assert_allclose(found * np.sign(np.sum(found * expected, axis=0)), expected, atol=1e-7)
    head, tail = solvers._span_leading(diagonal, np.c_[less, more], 10)
    assert (head + tail.shape[1] < 100) == (power >= 1)


def test_transport_against_a_general_solver(draw, witness):
    pair = draw(sources=9, targets=7)
    cost = cdist(pair.source, pair.target, "sqeuclidean")
    cost /= 0.5 * np.median(cost)
    dual = minimize(lambda g: logsumexp(g - cost, axis=1).mean() - g.mean(), np.zeros(7), tol=1e-9)
    moved = adapt(bd.Transport(witness, epsilon=0.5), pair).classifier_.X_
    np.testing.assert_allclose(moved, softmax(dual.x - cost, axis=1) @ pair.target, atol=1e-4)


def test_transport_with_a_tiny_epsilon_is_the_best_assignment(draw, witness):
    pair = draw(sources=6, targets=6)
    pair.target += 8  # exp(-cost / epsilon) is then 0 throughout
    best = linear_sum_assignment(cdist(pair.source, pair.target, "sqeuclidean"))[1]
    moved = adapt(bd.Transport(witness, epsilon=2e-4, steps=3000), pair).classifier_.X_
    np.testing.assert_allclose(moved, pair.target[best], atol=0.02)


def test_transport_says_when_it_has_not_settled(draw):
    with pytest.warns(ConvergenceWarning, match="Raise epsilon or steps"):
        adapt(bd.Transport(epsilon=1e-3, steps=1), draw())
