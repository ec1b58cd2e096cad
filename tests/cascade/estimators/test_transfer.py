import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from benchkit import BadInput
from benchkit_cascade import Cascade, OnlineTransfer, ProjectionTransfer
from benchkit_cascade.estimators.transfer import Subspaces
from benchkit_cascade.solvers.online import solve_weight


@pytest.fixture
def new_task():
    X = np.random.default_rng(2).standard_normal((30, 12))
    return X, np.where(2 * X[:, 0] + X[:, 2] > 0.5, 1, -1)


def step_by_convex_solver(means, stiffness, entry, group):
    """Step (iv) of Algorithm 4 as it is stated. `means` is (tasks, features), with the new task last."""
    W = cp.Variable(means.shape)
    psi = group * cp.sum(cp.norm(W, 2, axis=0)) + entry * cp.sum(cp.abs(W))
    cost = cp.sum(cp.multiply(means, W)) + psi + stiffness @ cp.sum(cp.square(W), axis=1) / 2
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    return W.value[-1]


@pytest.mark.parametrize(("entry", "group"), [(0, 1.5), (0.3, 0.8), (0.5, 0), (0, 0), (0, 0.01)])
@pytest.mark.parametrize(("old", "new"), [(0.05, 3.0), (2.0, 0.1), (1.0, 1.0)])
def test_the_step_of_algorithm_4_minimises_its_stated_problem(entry, group, old, new):
    means = np.random.default_rng(0).standard_normal((5, 30)) * np.linspace(0.1, 2, 30)
    expected = step_by_convex_solver(means, np.array([old] * 4 + [new]), entry, group)
    squares = np.sum(np.maximum(np.abs(means[:-1]) - entry, 0) ** 2, axis=0)
    ours = [
        solve_weight(mean, float(entry), float(group), new, square, old)
        for mean, square in zip(means[-1], squares, strict=True)
    ]
    np.testing.assert_allclose(ours, expected, atol=2e-3, rtol=1e-3)


@pytest.mark.long
def test_algorithm_4_equals_a_transcription_that_keeps_all_old_subgradients(tasks, new_task, monkeypatch):
    source = Cascade(levels=3, phi=0.2, gamma=2.0, solver="online").fit(*tasks)
    X, y = new_task[0][:6], new_task[1][:6]
    monkeypatch.setattr("benchkit_cascade.estimators.transfer.schedule_rows", lambda *_: np.arange(6))
    model = OnlineTransfer(source).fit(X, y)

    old_steps = source.n_iter_[0]
    weights, biases = source.level_coefs_.mean(axis=1), source.level_intercepts_.mean(axis=1)
    means = np.zeros((3, 13))
    for t, (x, sign) in enumerate(zip(X, y, strict=True), start=1):
        stiffness = 2.0 / np.sqrt([old_steps] * 4 + [t])
        for level, (mix, phi) in enumerate(zip(source.lambdas_, source.phis_, strict=True)):
            short = sign * (weights[: level + 1].sum(axis=0) @ x + biases[: level + 1].sum()) < 1
            means[level] += (-sign * short * np.append(x, 1) - means[level]) / t
            joined = np.vstack([source.online_.sums[level] / old_steps, means[level, :-1]])
            weights[level] = step_by_convex_solver(joined, stiffness, phi * mix, phi * (1 - mix))
            biases[level] = -means[level, -1] / stiffness[-1]
    np.testing.assert_allclose(model.level_coefs_, weights, atol=1e-3)
    assert model.intercept_[0] == pytest.approx(biases.sum())


def test_online_transfer_from_nothing_is_algorithm_2_with_no_penalty(new_task, monkeypatch):
    X, y = new_task
    monkeypatch.setattr("benchkit_cascade.estimators.transfer.schedule_rows", lambda *_: np.arange(len(y)))
    expected = Cascade(phis=[0], gamma=3.0, solver="online").partial_fit(X, y, np.zeros(len(y)))
    np.testing.assert_allclose(OnlineTransfer(gamma=3.0).fit(X, y).coef_, expected.coef_)


def test_a_subspace_has_the_least_rank_that_keeps_the_share_of_variance(tasks):
    source = Cascade(levels=3, phi=0.1).fit(*tasks)
    source.level_coefs_[:] = 0
    source.level_coefs_[0, range(3), [4, 7, 9]] = [3, 2, 1]  # variances of 9, 4 and 1, of 14
    source.level_coefs_[2, 3, 0] = 10

    def ranks(variance, project="increments"):
        return [basis.shape[1] for basis in Subspaces.of(source, variance, project).bases]

    assert [ranks(share) for share in (0.6, 0.9, 0.95, 1)] == [[1, 1], [2, 1], [3, 1], [3, 1]]
    assert ranks(1, "sums") == [3, 3, 4]
    assert np.flatnonzero(Subspaces.of(source, 0.9, "increments").bases[0].any(axis=1)).tolist() == [4, 7]


def test_algorithm_3_equals_a_transcription_whose_levels_a_convex_solver_fits(new_task):
    X, y = new_task[0] - new_task[0].mean(axis=0), new_task[1].copy()
    y[:6] *= -1  # the classes overlap, so each level has one solution
    rng = np.random.default_rng(0)
    bases = [np.linalg.qr(rng.standard_normal((12, rank)))[0] for rank in (2, 3)]
    w = np.zeros(12)
    for P in bases:
        step, bias = cp.Variable(P.shape[1]), cp.Variable()
        margins = cp.multiply(y, X @ P @ (step + P.T @ w) + bias)
        cp.Problem(cp.Minimize(cp.sum(cp.huber(cp.pos(1 - margins), 1)))).solve(cp.CLARABEL)
        w += P @ step.value
    model = ProjectionTransfer(Subspaces(12, bases), tol=1e-4).fit(X + 5, y)  # the offset must not matter
    np.testing.assert_allclose(model.decision_function(X + 5), X @ w + bias.value, atol=1e-3)


def test_a_source_without_weights_leaves_the_task_to_itself(tasks, new_task):
    empty = Cascade(phi=1000).fit(*tasks)
    np.testing.assert_array_equal(
        ProjectionTransfer(empty).fit(*new_task).coef_, ProjectionTransfer().fit(*new_task).coef_
    )


@pytest.mark.parametrize(("transfer", "solver"), [(ProjectionTransfer, "batch"), (OnlineTransfer, "online")])
def test_a_fitted_source_survives_cloning_pickling_and_sparse_rows(tasks, new_task, transfer, solver):
    X, y = new_task
    model = transfer(Cascade(phi=0.2, solver=solver).fit(*tasks))
    expected = clone(model).fit(X, y).decision_function(X)
    restored = pickle.loads(pickle.dumps(model)).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(restored.decision_function(X), expected, atol=1e-6)
    with pytest.raises(BadInput, match="3 features, but the source was fitted on 12"):
        model.fit(X[:, :3], y)


def test_online_transfer_refuses_a_batch_source(tasks, new_task):
    with pytest.raises(BadInput, match="solver='online'"):
        OnlineTransfer(Cascade(phi=0.2).fit(*tasks)).fit(*new_task)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_unpenalised_fit_of_two_rows_stops_at_the_margin(dtype):
    """Any longer step has zero loss too, but would drown the levels that follow."""
    for seed in range(30):
        X = np.random.default_rng(seed).standard_normal((2, 5 + 3 * seed)).astype(dtype)
        model = ProjectionTransfer().fit(X, [-1, 1])
        assert model.decision_function(X) == pytest.approx([-1, 1], abs=0.1)
