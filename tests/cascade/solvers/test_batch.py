import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from benchkit_cascade import Cascade
from benchkit_datasets.builtin.synthetic import SyntheticTree


def objective(W, b, X, y, task, weight, mix, phi, mu, frozen=(0, 0)):
    """A level's objective, written from its definition. W and b are CVXPY variables or constants."""
    scores = X @ (W + frozen[0]).T + np.ones((len(X), 1)) @ cp.reshape(b + frozen[1], (1, -1), order="C")
    if task is None:
        own = np.eye(W.shape[0])[y]
        lead = 1 - own + scores - cp.sum(cp.multiply(own, scores), axis=1, keepdims=True)
        slack = cp.Variable(own.shape)  # the dual of the maximum over probability vectors
        losses = cp.max(lead - slack, axis=1) + cp.sum(cp.multiply(own, slack) + slack**2 / mu, axis=1)
        shares = weight / weight.sum()
    else:
        losses = cp.huber(cp.pos(1 - cp.multiply(y, scores[np.arange(len(X)), task])), mu) / (2 * mu)
        shares = weight / np.bincount(task, weight)[task]
    return shares @ losses + phi * ((1 - mix) * cp.sum(cp.norm(W, 2, axis=0)) + mix * cp.sum(cp.abs(W)))


def ours_and_best(model, level, *problem, **options):
    W, b = model.level_coefs_[level], model.level_intercepts_[level]
    candidates = (cp.Constant(W), cp.Constant(b)), (cp.Variable(W.shape), cp.Variable(b.shape))
    return [
        cp.Problem(cp.Minimize(objective(*candidate, *problem, **options))).solve(
            cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND
        )
        for candidate in candidates
    ]


@pytest.mark.long
@pytest.mark.parametrize("mix", [0, 0.5, 1])
@pytest.mark.parametrize(("dtype", "mu"), [(np.float64, 1.0), (np.float32, 0.3)])
def test_a_level_reaches_the_objective_of_a_convex_solver(rows, mix, dtype, mu):
    X, y, task = rows
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = Cascade(lambdas=[mix], phi=0.05, smoothing=mu, tol=1e-3).fit(X.astype(dtype), y, task, weight)
    ours, best = ours_and_best(model, 0, X, y, task, weight, mix, 0.05, mu)
    assert ours == pytest.approx(best, rel=1e-5)
    assert model.coef_.dtype == dtype
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size


def test_a_later_level_penalises_only_its_increment(rows):
    X, y, task = rows
    model = Cascade(levels=3, phi=0.15, tol=1e-3).fit(X, y, task)
    assert model.lambdas_ == [0, 0.5, 1]
    assert model.phis_ == [0.15, 0.075, 0.0375]
    frozen = model.level_coefs_[:2].sum(axis=0), model.level_intercepts_[:2].sum(axis=0)
    ours, best = ours_and_best(model, 2, X, y, task, np.ones(len(y)), 1, 0.0375, 1.0, frozen=frozen)
    assert ours == pytest.approx(best, rel=1e-5)
    assert all(level.any() for level in model.level_coefs_)


def test_no_penalty_reaches_the_least_loss_on_rows_that_overlap(rows):
    X, y, task = rows
    X = X[:, 6:9] * [1, 1000, 1] + [0, 0, 500]
    model = Cascade(phis=[0]).fit(X, y, task)
    ours, best = ours_and_best(model, 0, X, y, task, np.ones(len(y)), 0, 0, 1.0)
    assert ours == pytest.approx(best, rel=1e-4)


@pytest.mark.long
@pytest.mark.parametrize("lambdas", [[0], [0.3], [1], [0, 0.5, 1]])
def test_the_anchors_are_the_smallest_phis_that_zero_every_level(rows, lambdas):
    tuned = Cascade(lambdas=lambdas, allow_zero=False, tol=1e-4).fit(*rows)
    anchors = np.array(tuned.phis_) / tuned.chosen_["phi_share"]
    assert not Cascade(lambdas=lambdas, phis=list(1.01 * anchors), tol=1e-4).fit(*rows).coef_.any()
    slack = [2, 2**0.5, 1][-len(lambdas) :]
    for mix, anchor in zip(lambdas, anchors / slack, strict=True):
        assert not Cascade(lambdas=[mix], phi=1.01 * anchor, tol=1e-4).fit(*rows).coef_.any()
        assert Cascade(lambdas=[mix], phi=0.99 * anchor, tol=1e-4).fit(*rows).coef_.any()


def test_an_unmet_stopping_rule_warns(rows):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = Cascade(phi=0.01, max_iter=2).fit(*rows)
    assert not model.converged_
    assert model.n_iter_.max() == 2


@pytest.mark.parametrize("settings", [{"tol": 1e-5}, {"phis": [0], "max_iter": 10_000}, {"solver": "online"}])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.slow
def test_sparse_equals_dense(rows, settings, form):
    X, y, task = rows
    expected, model = Cascade(**settings).fit(X, y, task), Cascade(**settings).fit(form(X), y, task)
    assert model.chosen_ == expected.chosen_
    np.testing.assert_allclose(model.level_coefs_, expected.level_coefs_, atol=1e-3)
    np.testing.assert_allclose(
        model.decision_function(form(X), task), expected.decision_function(X, task), atol=1e-2
    )


def test_a_weight_of_two_equals_a_repeated_row(rows):
    X, y, task = rows
    weight = 1 + np.arange(len(y)) % 2
    repeated = np.repeat(np.arange(len(y)), weight)
    model = Cascade(phi=0.1, tol=1e-5).fit(X, y, task, weight)
    expected = Cascade(phi=0.1, tol=1e-5).fit(
        X[repeated], y[repeated], None if task is None else task[repeated]
    )
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-3)


@pytest.mark.parametrize("solver", ["batch", "online"])
def test_early_levels_pick_features_near_the_root_and_late_levels_those_of_one_task(solver):
    tree = SyntheticTree()
    data, paths = tree.draw(100, 20), tree.paths()
    model = Cascade(solver=solver, phi=1.7).fit(data.X, data.y, data.task)
    on_path = np.zeros((100, 199), dtype=bool)
    for task, path in enumerate(paths):
        on_path[task, path] = True
    users = on_path.sum(axis=0)  # how many tasks share each feature
    sizes = [size for size in np.abs(model.level_coefs_) if size.any()]
    first, last = sizes[0], sizes[-1]
    assert first[:, users >= 25].sum() > 0.9 * first.sum()
    assert (last * on_path)[:, users <= 4].sum() > 0.5 * (last * on_path).sum()
    assert last[on_path].mean() > 5 * last[~on_path].mean()
