"""The SVM solver, PMT-SVM, MKTL and boosting against a general convex solver and sums done by hand."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import SVC

from benchkit import BadInput
from benchkit_incremental import LSSVM, MKTL, PMTSVM, HingeSVM, SourcePlusOneHinge, SourceRows, TrAdaBoost
from benchkit_incremental.estimators.pmt import solve_pmt_path
from benchkit_incremental.solvers import active_set
from benchkit_incremental.solvers.active_set import boost

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.long
@pytest.mark.parametrize("seed", range(60))
def test_the_svm_solver_closes_its_duality_gap_from_any_earlier_solution(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(random.integers(4, 80), random.integers(1, 40)))
    X = X.round() if seed % 2 else X  # many ties
    X[-2:] = X[0]
    y = np.where(random.random(len(X)) < random.uniform(0.1, 0.9), 1.0, -1.0)
    y[:2] = 1, -1
    K, a, before, error = X @ X.T, np.zeros(len(y)), np.zeros(len(y)), np.empty(len(y))
    for _ in range(6):
        upper = 10.0 ** (random.uniform(-5, 4) + random.uniform(-1, 1, len(y)) * (seed % 3))
        upper[2:] *= random.random(len(y) - 2) < 0.8
        bias, converged = active_set.solve(K, y, before, upper, a, error)
        assert (
            converged
            and abs(a.sum()) <= 1e-9 * abs(a).sum()
            and (y * a >= 0).all()
            and (y * a <= upper).all()
        )
        primal = a @ K @ a / 2 + upper @ np.maximum(1 - y * (K @ a + bias), 0)
        assert primal == pytest.approx(y @ a - a @ K @ a / 2, abs=2e-6 * upper.sum())
        before = upper


@pytest.mark.parametrize("C", [0.01, 1.0])
def test_source_plus_one_hinge_is_libsvm_twice(problem, C):
    data = problem()
    model = SourcePlusOneHinge(HingeSVM(C).fit(*data.old)).fit(*data.few)
    for label, scores in enumerate(model.decision_function(data.test[0]).T):
        X, y = data.few if label == data.new else data.old
        wanted = SVC(C=C, kernel="linear", tol=1e-8).fit(X, y == label).decision_function(data.test[0])
        np.testing.assert_allclose(scores, wanted, atol=1e-3)


def pmt_objective(X, y, u, gamma, C):
    w, b = cp.Variable(len(u)), cp.Variable()
    loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    objective = cp.sum_squares(w) + gamma * cp.sum_squares(w - (w @ u) * u) + C * loss
    return cp.Problem(cp.Minimize(objective), [w @ u >= 0]).solve(solver="CLARABEL"), objective, w, b


@pytest.mark.parametrize("gamma", [0.0, 1.0, 100.0])
@pytest.mark.parametrize("side", [1, -1])
def test_pmt_reaches_a_convex_solvers_objective_on_both_sides_of_its_constraint(problem, gamma, side):
    X, labels = problem().few
    y = np.where(labels == 0, 1.0, -1.0)
    u = side * (X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0))
    u /= np.linalg.norm(u)
    dual, pull, bias = solve_pmt_path(X @ X.T, X @ u, y, gamma, np.zeros((1, len(y)), bool), np.array([2.0]))
    minimum, objective, w, b = pmt_objective(X, y, u, gamma, 2.0)
    w.value, b.value = X.T @ dual[0, 0] + pull[0, 0] * u, bias[0, 0]
    assert objective.value == pytest.approx(minimum, rel=1e-5)
    assert w.value @ u > 0.1 if side > 0 else abs(w.value @ u) < 1e-9


def test_every_class_of_a_tuned_pmt_svm_is_at_its_minimum(problem, hyperplanes):
    data = problem()
    (X, y), source = data.few, LSSVM().fit(*data.old)
    model, old = PMTSVM(source).fit(X, y), dict(zip(source.classes_, hyperplanes(source)[0].T, strict=True))
    weights, biases = hyperplanes(model)
    for label in range(4):
        u, gamma = (
            (old[model.nearest_], model.new_gamma_) if label == data.new else (old[label], model.gamma_)
        )
        minimum, objective, w, b = pmt_objective(
            X, np.where(y == label, 1, -1), u / np.linalg.norm(u), gamma, model.C_
        )
        w.value, b.value = weights[:, label], biases[label]
        assert objective.value == pytest.approx(minimum, rel=1e-4)


@pytest.mark.filterwarnings("ignore:pnorm with", "ignore:Solution may be inaccurate")
@pytest.mark.parametrize(("C", "p"), [(0.05, None), (1.0, None), (30.0, None), (1.0, 2.0), (1.0, 1.05)])
def test_mktl_reaches_a_convex_solvers_objective(problem, C, p):
    data = problem(gap=0.5)
    (X, y), source = data.few, LSSVM(1.0).fit(*data.old)
    model, prior = MKTL(source, C, p).fit(X, y), source.decision_function(X)
    features = np.c_[(X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum()), np.ones(len(y))]
    prior = 2 * (prior - prior.mean(axis=0)) / np.sqrt(prior.var(axis=0).mean())
    W, V, blocks, is_true = cp.Variable((9, 4)), cp.Variable((3, 4)), cp.Variable(13), np.eye(4)[y]
    scores = features @ W + prior @ V
    loss = cp.sum(cp.max(scores + 1 - is_true, axis=1)) - cp.sum(cp.multiply(is_true, scores))
    objective = cp.square(cp.pnorm(blocks, model.p_)) / 2 + C * loss
    norms = [blocks[0] >= cp.norm(W, "fro"), blocks[1:] >= cp.abs(cp.vec(V, order="C"))]
    minimum = cp.Problem(cp.Minimize(objective), norms).solve(solver="CLARABEL")
    assert model.objective_ == pytest.approx(minimum, rel=1.1e-3)
    margins = model.decision_function(X) - (model.decision_function(X) * is_true).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(
        margins, scores.value - (scores.value * is_true).sum(axis=1, keepdims=True), atol=0.2
    )


def boosted(x, y, starts, weights, C, rounds, decay=0.5):
    x, weights = np.array(x, float), np.array(weights, float)
    duals, biases, votes = np.zeros((rounds, len(x))), np.zeros(rounds), np.zeros(rounds)
    played, converged = boost(
        np.outer(x, x), np.array(y, float), np.array(starts), weights, C, decay, duals, biases, votes
    )
    assert converged
    return (duals @ x)[:played], biases[:played], votes[:played], weights


@pytest.mark.long
def test_two_rounds_match_a_calculation_by_hand():
    # Target: +1 at 1, 1, 1 and -1; -1 at -1, -1, -1 and -1. Source: +1 at 1, and -1 at 1 with weight 1/2.
    # With a large C an SVM on two points gives each the sign of its greater weight.
    # Round 1: at 1, +4 against -1/2; at -1, +1 against -4. So h = x, which is wrong on one target row of 8:
    # the vote is ln(7)/2, that row's weight becomes 7, and the wrong source row's halves to 1/4.
    # Round 2: at -1, +7 against -4. So h = 1, which is wrong on 4 of 14: the vote is ln(10/4)/2.
    x, y = [1, 1, 1, -1, -1, -1, -1, -1, 1, 1], [1, 1, 1, 1, -1, -1, -1, -1, 1, -1]
    slopes, biases, votes, weights = boosted(x, y, [8, 10], [1] * 9 + [0.5], C=100.0, rounds=2)
    np.testing.assert_allclose([slopes, biases], [[1, 0], [0, 1]], atol=1e-6)
    np.testing.assert_allclose(votes, np.log([7, 2.5]) / 2)
    np.testing.assert_allclose(weights * 14 / 8, [1, 1, 1, 7, 2.5, 2.5, 2.5, 2.5, 1, 1 / 8])


def test_boosting_equals_a_plain_loop_over_libsvm(problem):
    data = problem(3, labels=(0, 1, 2), new=2, shots=20, source=(9, 14), features=3, gap=0.5)
    model = TrAdaBoost(SourceRows(C=0.5).fit(*data.old), rounds=4, votes="hard").fit(*data.few)
    X, labels = np.vstack([data.few[0], data.old[0]]), np.r_[data.few[1], data.old[1]]
    target, y = np.arange(len(X)) < 60, np.where(labels == 0, 1, -1)
    weights, votes, total = np.where(y > 0, 2.0, 1.0), [], 0
    for _ in range(4):
        weights /= weights[target].mean()
        candidates = []
        for rows in (target | (labels == source) for source in (0, 1)):
            learner = SVC(C=0.5, kernel="linear", tol=1e-9).fit(X[rows], y[rows], sample_weight=weights[rows])
            error = weights[target] @ (learner.predict(X) != y)[target] / 60
            hinge = weights[~target] @ np.maximum(1 - y * learner.decision_function(X), 0)[~target]
            candidates.append((round(error, 9), hinge, learner))
        error, _, learner = min(candidates)
        votes.append(np.log((1 - error) / error) / 2)
        total += votes[-1] * learner.predict(data.test[0])
        alphas = np.where(target, votes[-1], -np.log(1 + np.sqrt(2 * np.log(23) / 4)) / 2)
        weights *= np.exp(alphas * abs(learner.predict(X) - y))
    np.testing.assert_allclose(model.votes_[0], votes, rtol=1e-6)
    np.testing.assert_allclose(model.decision_function(data.test[0])[:, 0], total / sum(votes), atol=1e-4)


def test_a_learner_with_no_error_is_kept_and_ends_the_boosting():
    slopes, _, votes, _ = boosted([1, -1, 2], [1, -1, 1], [2, 3], [1, 1, 1], C=10.0, rounds=9)
    np.testing.assert_allclose([slopes, votes], [[1], [np.log(3) / 2]])


def test_a_learner_worse_than_chance_is_flipped():
    # The heavy source rows teach h = -x, which is wrong on three target rows of four.
    x, y = [1, 1, -1, -1, 1, -1], [1, 1, -1, 1, -1, 1]
    slopes, _, votes, _ = boosted(x, y, [4, 6], [1, 1, 1, 1, 50, 50], C=10.0, rounds=1)
    np.testing.assert_allclose([slopes, votes], [[1], [np.log(3) / 2]])


@pytest.mark.parametrize("votes", ["soft", "hard"])
def test_a_thousand_rounds_stay_finite_and_useful(problem, votes):
    data = problem(shots=25, features=4, gap=1.2)
    source = SourceRows().fit(*data.old)
    long, short = (TrAdaBoost(source, rounds, votes).fit(*data.few) for rounds in (1000, 1))
    assert max(map(len, long.votes_)) == 1000
    assert np.isfinite(long.decision_function(data.test[0])).all()
    assert long.score(*data.test) > short.score(*data.test) - 0.1 > 0.5


def test_the_printed_decay_is_refused_where_it_has_no_value(problem):
    data = problem()
    with pytest.raises(BadInput, match=r"more rounds \(50\) than source rows \(45\)"):
        TrAdaBoost(SourceRows().fit(*data.old), rounds=50, decay="printed").fit(*data.few)
