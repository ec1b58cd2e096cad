"""The primal and the dual form give the same answers, and those of refitting."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from benchkit_incremental import (
    LSSVM,
    BalancedRidge,
    ChainedMultiple,
    ClassMeans,
    Moments,
    MultiKT,
    Multiple,
    RandomFeatures,
    RanPAC,
    SourcePlusOne,
)
from benchkit_incremental.estimators import lssvm, multikt, multiple
from benchkit_incremental.solvers import blocks, least_squares, moments, tuning
from benchkit_incremental.solvers.kernels import Linear

pytestmark = pytest.mark.filterwarnings("error")


def signs(y):
    return np.where(y[:, None] == np.unique(y), 1.0, -1.0)


@pytest.fixture
def in_both_forms(monkeypatch):
    def run(work):
        answers = []
        for is_primal in (True, False):
            for module in (least_squares, lssvm):
                monkeypatch.setattr(module, "prefers_primal", lambda *_, answer=is_primal: answer)
            answers.append(work())
        return answers

    return run


@pytest.mark.parametrize(
    ("features", "form"), [(8, least_squares.Primal), (22, least_squares.Primal), (23, least_squares.Dual)]
)
@pytest.mark.parametrize("penalty", [1e-6, 1.0, 1e5])
def test_the_smaller_form_is_taken_and_leaves_rows_out_as_refits_do(problem, features, form, penalty):
    X, y = problem(features=features).few
    system, Y = least_squares.make_system(Linear(), X, penalty), signs(y)
    assert isinstance(system, form)
    refits = [
        Ridge(penalty, solver="svd").fit(np.delete(X, row, 0), np.delete(Y, row, 0)).predict(X[[row]])[0]
        for row in range(len(X))
    ]
    np.testing.assert_allclose(Y - system.compute_residuals(Y) / system.diagonal[:, None], refits, atol=1e-5)
    whole = system.compute_residuals(np.eye(len(X)))
    np.testing.assert_allclose(system.take_rows(np.array([[3, 0]]))[0], whole[[3, 0]], atol=1e-8)


@pytest.mark.parametrize("C", [1.0, 1e4, 1e8])
def test_a_row_that_alone_has_a_feature_is_left_out_as_in_a_refit(problem, C):
    X, y = problem().few
    X, Y = np.c_[X, np.arange(len(X)) == 0], signs(y)
    system = least_squares.make_system(Linear(), X, 1 / C)
    wanted = Ridge(1 / C, solver="svd").fit(X[1:], Y[1:]).predict(X[:1])[0]
    np.testing.assert_allclose(Y[0] - system.compute_residuals(Y)[0] / system.diagonal[0], wanted, atol=1e-5)


@pytest.mark.parametrize("estimator", [Multiple, MultiKT, SourcePlusOne])
@pytest.mark.parametrize("C", [None, 1e-4, 1e3])
@pytest.mark.parametrize(("features", "shots"), [(8, 6), (8, (3, 2, 7, 3)), (60, 4)])
def test_transfer_is_the_same_in_both_forms(problem, in_both_forms, estimator, C, features, shots):
    data = problem(features=features, shots=shots, gap=0.4)

    def score():
        return estimator(LSSVM(C).fit(*data.old)).fit(*data.few).decision_function(data.test[0])

    np.testing.assert_allclose(*in_both_forms(score), atol=1e-5)


def test_ranpac_is_the_same_in_both_forms(problem, in_both_forms):
    data = problem(gap=0.4)

    def score():
        return RanPAC(RandomFeatures(width=20).fit(*data.old)).fit(*data.few).decision_function(data.test[0])

    np.testing.assert_allclose(*in_both_forms(score), atol=1e-7)


def test_the_chain_may_change_its_form_halfway(problem, monkeypatch):
    data = problem(labels=range(6), features=20, gap=0.4)  # its steps have 15, 20, 25 and 30 rows
    X, y = data.few

    def score():
        model = ChainedMultiple(1.0).fit(X[y < 2], y[y < 2]).partial_fit(X[y >= 2], y[y >= 2])
        return model.decision_function(data.test[0])

    wanted = score()
    monkeypatch.setattr(multiple, "prefers_primal", lambda *_: True)
    np.testing.assert_allclose(score(), wanted, atol=1e-7)


@pytest.mark.long
@pytest.mark.parametrize("features", [5, 70])
@pytest.mark.parametrize(("seed", "few"), [(0, 0), (1, 0), (2, 0), (0, 20)])
def test_every_C_of_a_fold_is_rated_as_by_refitting(problem, monkeypatch, features, seed, few):
    for module in (least_squares, blocks):
        monkeypatch.setattr(module, "FEW_CLASSES", few)
    X, y = problem(seed, labels=range(7), shots=(1, 2, 9, 9, 6, 7, 12), features=features, gap=0.5).few
    X, Y, masks, Cs = (
        30 + X * np.geomspace(0.1, 10, features),
        signs(y),
        tuning.make_folds(y),
        tuning.list_Cs()[:9],
    )
    forms = least_squares.fold_rows(X, y, masks), least_squares.fold_gram(Linear().gram(X), y, masks)
    for held, *folds in zip(masks, *forms, strict=True):
        scores = np.array([Ridge(1 / C, solver="svd").fit(X[~held], Y[~held]).predict(X[held]) for C in Cs])
        errors = ((scores - Y[held]) ** 2).sum(axis=(1, 2)) - ((Y[~held].mean(axis=0) - Y[held]) ** 2).sum()
        for fold in folds:
            np.testing.assert_array_equal(
                least_squares.count_right(fold, Cs), (scores.argmax(axis=2) == y[held]).sum(1)
            )
            np.testing.assert_allclose(least_squares.sum_squared_errors(fold, Cs), errors, atol=1e-6)


@pytest.mark.parametrize("balanced", [True, False])
def test_ridge_from_moments_is_the_same_by_classes_and_by_features(problem, balanced):
    data = problem(labels=range(6), shots=(1, 2, 9, 9, 6, 7))
    summary = Moments().fit(*data.few).summary_
    answers = []
    for is_primal in (True, False):
        solver = moments.PooledRidge(summary, balanced)
        solver.is_primal = is_primal
        risks = [solver.estimate_risk(penalty) for penalty in moments.RELATIVE_PENALTIES]
        answers.append(np.append(risks, solver.fit_regression(0.1)(data.test[0])))
    np.testing.assert_allclose(*answers, atol=1e-9)


@pytest.mark.parametrize(("balanced", "C", "features"), [(True, 1, 20), (False, 1, 20), (True, 1e-4, 200)])
def test_multikts_ascent_reaches_the_interior_point_methods_minimum(
    problem, monkeypatch, balanced, C, features
):
    data = problem(labels=range(30), shots=3, features=features)
    source, Y = LSSVM(C).fit(*data.old), signs(data.few[1])
    weights = np.where(Y > 0, 29, 1) if balanced else 1

    def fit():
        model = MultiKT(source, balanced=balanced).fit(*data.few)
        assert model.beta_.min() >= 0 and np.linalg.norm(model.beta_, axis=1).max() < 1 + 1e-9
        return (weights * np.maximum(1 - Y * model.loo_scores_, 0)).sum(axis=0)

    proven, ascend = [], multikt.ascend

    def watch(*problems):
        beta, gaps = ascend(*problems)
        proven.extend(gaps < 1e-5)
        return beta, gaps

    monkeypatch.setattr(multikt, "ascend", watch)
    losses = fit()
    assert sum(proven) > 5
    monkeypatch.setattr(multikt, "MANY_SOURCES", np.inf)
    np.testing.assert_allclose(losses, fit(), rtol=2e-5)


def test_neither_blocks_nor_single_precision_change_an_answer(problem, monkeypatch):
    data = problem()
    (X, y), test = data.old, data.test[0].astype("f4")
    X = (X + 100).astype("f4")

    def score(X, test):
        few = data.few[0] + 100, data.few[1]
        models = (
            Multiple(LSSVM().fit(X, y)),
            Multiple(LSSVM(kernel="rbf").fit(X, y)),
            BalancedRidge(Moments().fit(X, y)),
            RanPAC(RandomFeatures(width=20).fit(X, y)),
        )
        scores = [model.fit(*few).decision_function(test) for model in models]
        return np.append(scores, ClassMeans().fit(X, y).means_)

    wanted = score(X.astype(float), (test + 100).astype(float))
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 7)
    np.testing.assert_allclose(score(X, test + 100), wanted, atol=1e-6)
