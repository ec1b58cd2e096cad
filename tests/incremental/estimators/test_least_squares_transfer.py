"""The LS-SVM, MULTIpLE and MultiKT against brute-force refits and a general convex solver."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge, RidgeClassifier

from benchkit_incremental import LSSVM, MultiKT, Multiple, SourcePlusOne
from benchkit_incremental.estimators import multikt
from benchkit_incremental.solvers import tuning
from benchkit_incremental.solvers.beta import solve_beta
from benchkit_incremental.solvers.kernels import fit_kernel

VIEWS = {"a": slice(0, 3), "b": slice(3, 8)}


def signs(y):
    return np.where(y[:, None] == np.unique(y), 1.0, -1.0)


def refitted_loo(gram, targets, prior, C, weights):
    """Leave-one-out scores of `prior + LS-SVM`, by solving the system again without each row."""
    scores = np.empty_like(targets)
    for row in range(len(gram)):
        rest = np.arange(len(gram)) != row
        matrix = np.pad(gram[rest][:, rest] + np.diag(1 / (C * weights[rest])), (0, 1), constant_values=1)
        matrix[-1, -1] = 0
        solution = np.linalg.solve(matrix, np.pad((targets - prior)[rest], ((0, 1), (0, 0))))
        scores[row] = prior[row] + np.append(gram[row, rest], 1) @ solution
    return scores


def least(loss, beta):
    return cp.Problem(cp.Minimize(loss), [beta >= 0, cp.norm(beta) <= 1]).solve(solver="CLARABEL")


def test_the_rbf_kernel_is_the_mean_over_views_and_gammas(problem):
    X = problem().old[0]
    distances = [cdist(X[:, view], X[:, view], "sqeuclidean") for view in VIEWS.values()]
    wanted = np.mean([np.exp(-(2.0**i) * d / d.mean()) for d in distances for i in range(-5, 9)], axis=0)
    np.testing.assert_allclose(fit_kernel("rbf", X, VIEWS).gram(X), wanted, atol=1e-10)


@pytest.mark.parametrize("C", [1e-5, 1.0, 1e8])
@pytest.mark.parametrize("features", [8, 80])
def test_a_linear_lssvm_is_ridge_regression(problem, C, features):
    data = problem(features=features)
    wanted = RidgeClassifier(alpha=1 / C, solver="svd").fit(*data.old).decision_function(data.test[0])
    np.testing.assert_allclose(LSSVM(C).fit(*data.old).decision_function(data.test[0]), wanted, atol=1e-4)


@pytest.mark.parametrize("features", [8, 80])
@pytest.mark.parametrize("seed", range(3))
def test_C_is_that_of_refitting_every_fold(problem, features, seed):
    X, y = problem(seed, features=features, gap=0.4).few
    ranks = []
    for C in tuning.list_Cs()[:10]:  # larger ones differ only by rounding
        scores = np.empty((len(y), 4))
        for held in tuning.make_folds(y):
            scores[held] = Ridge(1 / C, solver="svd").fit(X[~held], signs(y)[~held]).predict(X[held])
        ranks.append((-(scores.argmax(axis=1) == y).sum(), ((scores - signs(y)) ** 2).sum(), C))
    assert min(LSSVM().fit(X, y).C_, 1e4) == min(ranks)[2]


def test_folds_are_stratified_and_spare_a_lone_row():
    labels = np.array([0] * 10 + [1] * 5 + [2])
    masks = tuning.make_folds(labels)
    assert [np.bincount(labels[held], minlength=3).tolist() for held in masks] == [[2, 1, 0]] * 5
    assert masks.sum(axis=0).tolist() == [1] * 15 + [0]


def test_only_a_kernel_source_grows_with_its_rows(problem):
    def size(kernel, rows):
        return len(pickle.dumps(LSSVM(1.0, kernel).fit(*problem(source=rows).old)))

    assert size("linear", 100) == size("linear", 10)
    assert size("rbf", 100) > 5 * size("rbf", 10)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("estimator", [Multiple, MultiKT])
@pytest.mark.parametrize("shots", [1, 6, (3, 2, 7, 3)])
def test_leave_one_out_scores_equal_refits(problem, kernel, estimator, shots):
    data = problem(shots=shots)
    (X, y), source = data.few, LSSVM(2.0, kernel, VIEWS).fit(*data.old)
    model, prior = estimator(source).fit(X, y), source.decision_function(X)
    gram = X @ X.T if kernel == "linear" else source.kernel_.gram(X)
    for column, target in enumerate(signs(y).T):
        if estimator is Multiple:
            weights, start = np.ones(len(y)), np.insert(prior, 1, prior @ model.beta_, axis=1)[:, column]
        else:
            weights, start = len(y) / 2 / (target[:, None] == target).sum(axis=1), prior @ model.beta_[column]
        wanted = refitted_loo(gram, target[:, None], start[:, None], 2.0, weights)
        np.testing.assert_allclose(model.loo_scores_[:, column], wanted[:, 0], atol=1e-8)


def test_multiple_minimises_its_objective(problem, hyperplanes):
    data = problem()
    (X, y), source = data.few, LSSVM(0.5).fit(*data.old)
    model, old = Multiple(source).fit(X, y), hyperplanes(source)[0]
    W, b = cp.Variable((8, 4)), cp.Variable((1, 4))
    distance = cp.sum_squares(W[:, [0, 2, 3]] - old) + cp.sum_squares(W[:, 1] - old @ model.beta_)
    errors = cp.sum_squares(X @ W + np.ones((len(y), 1)) @ b - signs(y))
    cp.Problem(cp.Minimize(distance / 2 + 0.5 / 2 * errors)).solve(solver="CLARABEL")
    np.testing.assert_allclose(np.vstack(hyperplanes(model)), np.vstack([W.value, b.value]), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_multiples_beta_reaches_a_convex_solvers_value(problem, seed):
    data = problem(seed, labels=range(6), new=5, features=30, gap=0.4)
    (X, y), source = data.few, LSSVM(0.1).fit(*data.old)
    model, prior, ones = Multiple(source).fit(X, y), source.decision_function(X), np.ones(len(y))
    start = refitted_loo(X @ X.T, signs(y), np.pad(prior, ((0, 0), (0, 1))), 0.1, ones)
    beta = cp.Variable(5)
    new = start[:, 5] + refitted_loo(X @ X.T, 0 * prior, prior, 0.1, ones) @ beta
    loss = sum(
        cp.pos(1 + start[i, :5].max() - new[i] if label == 5 else 1 + new[i] - start[i, label])
        for i, label in enumerate(y)
    )
    minimum, beta.value = least(loss, beta), model.beta_
    assert loss.value == pytest.approx(minimum, rel=1e-4)


@pytest.mark.parametrize("balanced", [True, False])
def test_multikt_solves_both_of_its_problems(problem, hyperplanes, balanced):
    data = problem(shots=(3, 2, 7, 3), features=20, gap=0.4)
    (X, y), source = data.few, LSSVM(0.3).fit(*data.old)
    model, prior = MultiKT(source, balanced=balanced).fit(X, y), source.decision_function(X)
    for column, target in enumerate(signs(y).T):
        weights = len(y) / 2 / (target[:, None] == target).sum(axis=1) if balanced else np.ones(len(y))
        rest = Ridge(1 / 0.3).fit(X, target - prior @ model.beta_[column], sample_weight=weights)
        wanted = hyperplanes(source)[0] @ model.beta_[column] + rest.coef_
        np.testing.assert_allclose(hyperplanes(model)[0][:, column], wanted, atol=1e-8)
        fitted = prior @ model.beta_[column] + rest.predict(X)
        np.testing.assert_allclose(model.decision_function(X)[:, column], fitted, atol=1e-8)

        beta = cp.Variable(3)
        loo = refitted_loo(X @ X.T, np.c_[target, 0 * prior], np.c_[0 * target, prior], 0.3, weights)
        loss = weights @ cp.pos(1 - cp.multiply(target, loo[:, 0] + loo[:, 1:] @ beta))
        minimum, beta.value = least(loss, beta), model.beta_[column]
        assert loss.value == pytest.approx(minimum, rel=1e-4, abs=1e-7)


def test_multikt_gives_the_same_in_small_batches(problem, monkeypatch):
    data = problem()
    source = LSSVM(1.0).fit(*data.old)
    whole = MultiKT(source).fit(*data.few).decision_function(data.test[0])
    monkeypatch.setattr(multikt, "BATCH_ENTRIES", 1)
    np.testing.assert_allclose(
        MultiKT(source).fit(*data.few).decision_function(data.test[0]), whole, atol=1e-7
    )


def awkward_hinges(seed):
    random = np.random.default_rng(seed)
    sources, rows = random.integers(1, 30), random.integers(2, 120)
    slopes = random.normal(size=(8, sources, rows)) * 10.0 ** random.uniform(-7, 4, size=(8, 1, 1))
    offsets = random.normal(size=(8, rows)) + random.normal(size=(8, 1)) * 2
    slopes[0], offsets[1] = 0, -abs(offsets[1])
    slopes[2, :], slopes[3] = slopes[2, 0], -abs(slopes[3])
    slopes[4] -= slopes[4].mean(axis=0)
    slopes[5] *= 10.0 ** random.uniform(-3, 3, size=rows)
    return offsets, slopes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_beta_is_feasible_and_proven_on_awkward_problems(seed):
    beta, gap = solve_beta(*awkward_hinges(seed))
    assert beta.min() >= 0 and np.linalg.norm(beta, axis=1).max() <= 1 + 1e-12
    assert gap.max() < 1e-4
    assert not beta[:2].any()  # nothing to gain, so nothing is transferred


@pytest.mark.parametrize("seed", range(3))
def test_the_proof_holds_against_a_convex_solver(seed):
    offsets, slopes = awkward_hinges(seed)
    for offset, slope, found in zip(offsets, slopes, solve_beta(offsets, slopes)[0], strict=True):
        beta = cp.Variable(len(slope))
        minimum = least(cp.sum(cp.pos(offset + beta @ slope)), beta)
        assert np.maximum(offset + found @ slope, 0).sum() <= minimum * (1 + 1e-4) + 1e-6


def test_source_plus_one_keeps_the_old_scores_and_adds_a_ridge(problem):
    data = problem()
    (X, y), source, test = data.few, LSSVM(0.5).fit(*data.old), data.test[0]
    new = RidgeClassifier(alpha=2).fit(X, y == data.new).decision_function(test)
    wanted = np.insert(source.decision_function(test), 1, new, axis=1)
    np.testing.assert_allclose(SourcePlusOne(source).fit(X, y).decision_function(test), wanted, atol=1e-9)
