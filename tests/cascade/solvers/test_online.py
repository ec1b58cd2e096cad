import tracemalloc

import cvxpy as cp
import numba
import numpy as np
import pytest

from benchkit import BadInput
from benchkit_cascade import Cascade
from benchkit_cascade.solvers import online
from benchkit_cascade.solvers.problem import TrainingSet

LAMBDAS, PHIS, GAMMA = [0, 0.5, 1], [0.3, 0.15, 0.075], 2.0


def learner(**settings):
    return Cascade(lambdas=LAMBDAS, phis=PHIS, solver="online", **{"gamma": GAMMA} | settings)


def stream(steps, tasks=3, features=5):
    """Rows such that each step holds one of every task."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((steps * tasks, features))
    return X, np.where(X[:, 0] + X[:, 1] > 0.3, 1, -1), np.tile(np.arange(tasks), steps)


def subgradient(W, X, y, task):
    """Of one step's loss. X ends with a column of ones."""
    scores, U = X @ W.T, np.zeros_like(W)
    for r, x in enumerate(X):
        if task is not None:
            U[task[r]] -= y[r] * x * (y[r] * scores[r, task[r]] < 1)
            continue
        rival = max((c for c in range(len(W)) if c != y[r]), key=lambda c: scores[r, c])
        if scores[r, y[r]] - scores[r, rival] < 1:
            U[[y[r], rival]] += np.outer([-1, 1], x) / len(X)
    return U


@pytest.mark.long
@pytest.mark.parametrize("with_tasks", [True, False])
def test_algorithm_2_equals_a_transcription_whose_steps_a_convex_solver_takes(with_tasks):
    X, y, task = stream(7)
    if not with_tasks:
        y, task = X[:, :3].argmax(axis=1), None
    ones = np.column_stack([X, np.ones(len(X))])
    means, increments, D = np.zeros((3, 3, 6)), np.zeros((3, 3, 6)), cp.Variable((3, 6))
    for t in range(1, 8):
        step = slice(3 * t - 3, 3 * t)
        for level, (mix, phi) in enumerate(zip(LAMBDAS, PHIS, strict=True)):
            U = subgradient(
                increments[: level + 1].sum(axis=0), ones[step], y[step], task[step] if with_tasks else None
            )
            means[level] += (U - means[level]) / t
            psi = phi * ((1 - mix) * cp.sum(cp.norm(D[:, :-1], 2, axis=0)) + mix * cp.sum(cp.abs(D[:, :-1])))
            cost = cp.sum(cp.multiply(means[level], D)) + psi + GAMMA / np.sqrt(t) * cp.sum_squares(D) / 2
            cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
            increments[level] = D.value.round(6)  # so that rivals that tie do so here too
    model = learner().partial_fit(X, y, task)
    assert all(level.any() for level in model.level_coefs_)
    np.testing.assert_allclose(model.level_coefs_, increments[:, :, :-1], atol=1e-3)
    np.testing.assert_allclose(model.level_intercepts_, increments[:, :, -1], atol=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("size", [1, 3, 4, 25])
@pytest.mark.parametrize("gamma", [None, GAMMA])
def test_training_in_chunks_equals_training_at_once(rows, size, gamma):
    X, y, task = rows
    whole, model = learner(gamma=gamma).partial_fit(X, y, task), learner(gamma=gamma)
    for start in range(0, len(y), size):
        part = slice(start, start + size)
        chunk = X[part].copy()
        model.partial_fit(chunk, y[part], None if task is None else task[part], np.unique(y), range(4))
        chunk[:] = 0  # a caller may reuse its buffer
    assert whole.coef_.any()
    np.testing.assert_array_equal(model.level_coefs_, whole.level_coefs_)
    np.testing.assert_array_equal(model.decision_function(X, task), whole.decision_function(X, task))


def test_fit_without_shuffling_is_partial_fit_once_for_each_epoch():
    rows = stream(10)
    fitted = learner(epochs=2, shuffle=False, threshold="none").fit(*rows)
    streamed = learner().partial_fit(*rows).partial_fit(*rows)
    np.testing.assert_array_equal(
        fitted.decision_function(*rows[::2]), streamed.decision_function(*rows[::2])
    )


def test_the_result_does_not_depend_on_the_number_of_cores(monkeypatch):
    rows = stream(6, tasks=24, features=40)
    unsplit = learner().partial_fit(*rows).level_coefs_
    monkeypatch.setattr(online, "BLOCK_WEIGHTS", 100)
    results = []
    for threads in (1, 4):
        monkeypatch.setattr(numba.core.config, "NUMBA_NUM_THREADS", threads)
        results.append(learner().partial_fit(*rows).level_coefs_)
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], unsplit, atol=1e-12)


def test_memory_does_not_grow_with_the_stream():
    rows = stream(1, tasks=50, features=2000)
    learner().partial_fit(*rows)  # compiles
    tracemalloc.start()
    model = learner()
    for _ in range(30):
        model.partial_fit(*rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * model.online_.sums.nbytes


@pytest.mark.long
def test_shifted_and_rescaled_features_give_the_same_scores(rows):
    X, y, task = rows
    scores = [
        Cascade(solver="online").fit(Z, y, task).decision_function(Z, task) for Z in (X, 1000 * (X + 50))
    ]
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_the_schedule_interleaves_tasks_and_repeats_rows_by_weight():
    task = np.repeat([0, 1], [41, 2])
    weight = np.array([40.0] + [1.0] * 42)
    order = online.schedule_rows(
        TrainingSet(None, np.zeros(43), task, weight, 2), 80, np.random.RandomState(0)
    )
    assert task[order].tolist() == [0, 1] * 160
    assert np.bincount(order).tolist() == [80] + [2] * 40 + [80, 80]


def test_partial_fit_says_what_it_lacks():
    X, y, task = stream(4)
    assert not hasattr(Cascade(), "partial_fit")
    with pytest.raises(BadInput, match="set phi or phis"):
        Cascade(solver="online").partial_fit(X, y, task)
    with pytest.raises(BadInput, match="the task 3 is not among"):
        learner().partial_fit(X, y, task).partial_fit(X, y, task + 1)


def test_a_step_may_hold_a_task_twice_and_miss_another():
    model = Cascade(lambdas=[0], phi=2.5, gamma=np.sqrt(2), solver="online")
    model.partial_fit([[2.0], [4.0], [-4.0]], [1, -1, -1], [1, 2, 1], tasks=[0, 1, 2])
    # The mean subgradients are 0, -3 and 4. Their norm is 5, so phi halves them.
    np.testing.assert_allclose(model.coef_.ravel(), [0, 1.5, -2])
    np.testing.assert_allclose(model.intercept_, [0, 0, -1])
