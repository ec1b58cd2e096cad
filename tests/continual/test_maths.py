"""Each estimator against its definition, written out plainly, or against one fit on all the rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.covariance import oas
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import normalize

import benchkit_continual as bc
import benchkit_incremental as bi
from benchkit import BadInput


def learn(model, stages):
    for X, y in stages:
        model.partial_fit(X, y)
    return model


def join(stages):
    return tuple(np.concatenate(part) for part in zip(*stages, strict=True))


@pytest.mark.parametrize("width", [40, 100, 200], ids=["sums", "a factor at first", "a factor throughout"])
def test_acil_equals_its_recursion(stages, width):
    model = learn(bc.ACIL(width), stages)
    assert 0.99 < abs(model.layer_).max() * np.sqrt(10) <= 1
    P, W = np.eye(width) / 0.1, np.zeros((width, 8))
    for X, y in stages:
        H = np.maximum(X @ model.layer_, 0)
        P = P - P @ H.T @ np.linalg.solve(np.eye(len(H)) + H @ P @ H.T, H @ P)
        W = W + P @ H.T @ (np.eye(8)[y] - H @ W)
    assert_allclose(model.decision_function(X), H @ W[:, model.classes_], atol=1e-9)


def test_streaming_lda_equals_its_updates_row_by_row(stages):
    (X, y), means, counts = stages[0], np.zeros((8, 10)), np.bincount(stages[0][1], minlength=8)
    for label in set(y):
        means[label] = X[y == label].mean(axis=0)
    covariance = oas(X - means[y], assume_centered=True)[0]
    for x, label in zip(*join(stages[1:]), strict=True):
        t, r = counts.sum(), x - means[label]
        covariance = (t * covariance + t / (t + 1) * np.outer(r, r)) / (t + 1)
        counts[label] += 1
        means[label] += r / counts[label]
    model = learn(bc.StreamingLDA(shrinkage=0.2), stages)
    assert_allclose(model.covariance_, covariance)
    assert_allclose(model.coef_, means[counts > 0] @ np.linalg.inv(0.8 * covariance + 0.2 * np.eye(10)))


def test_fecam_equals_dense_matrices_and_a_lone_row_borrows_the_pooled_one(stages, draw):
    stages.append(draw([3], 1))
    model, (X, y) = learn(bc.FeCAM(alpha=0.7), stages), join(stages)
    unit, scores = normalize(X), model.decision_function(X)
    pooled = sum(np.cov(unit[y == label].T, bias=True) * sum(y == label) for label in set(y))
    for column, label in enumerate(model.classes_):
        S = pooled if label == 3 else np.cov(unit[y == label].T)
        S = S + 0.7 * S.diagonal().mean() * np.eye(10)
        inverse = np.linalg.inv(S / np.sqrt(np.outer(S.diagonal(), S.diagonal())))
        distances = cdist(unit, [unit[y == label].mean(axis=0)], "mahalanobis", VI=inverse)[:, 0]
        assert_allclose(-scores[:, column], distances**2, atol=1e-10)


def test_teen_moves_only_later_classes_and_only_toward_base_ones():
    model = bc.TEEN(alpha=0.25).fit([[2, 0, 0], [0, 3, 0]], ["b", "d"])
    model.partial_fit([[0, 0, 5]], ["c"]).partial_fit([[0, 0, 1]], ["a"])
    moved = normalize([[0.25 / np.sqrt(2), 0.25 / np.sqrt(2), 0.75]])[0]
    assert_allclose(model.prototypes_, [moved, [1, 0, 0], moved, [0, 1, 0]])


@pytest.mark.parametrize("masked", [False, True])
def test_fine_tuning_equals_plain_gradient_descent(stages, masked):
    W, seen = np.zeros((11, 8)), set()
    for X, y in stages:  # some with more than twice as many rows as features, some with fewer
        seen |= set(y)
        rows, columns = np.c_[normalize(X), np.ones(len(X))], sorted(set(y) if masked else seen)
        for _ in range(30):
            errors = softmax(rows @ W[:, columns], axis=1) - np.eye(8)[y][:, columns]
            W[:, columns] -= 0.5 * rows.T @ errors / len(X)
    model = learn(bc.FineTune(masked, steps=30, rate=0.5), stages)
    assert_allclose(model.weights_.T, W[:, model.classes_], atol=1e-5)


@pytest.mark.parametrize("count", [1, 4], ids=["two classes", "many"])
def test_joint_is_logistic_regression_on_all_rows(stages, count):
    X, y = join(stages[1 : 1 + count])
    expected = LogisticRegression(C=0.3, class_weight="balanced", tol=1e-10).fit(X, y).decision_function(X)
    model = learn(bc.Joint(C=0.3, balanced=True), stages[1 : 1 + count])
    assert_allclose(model.decision_function(X), expected, atol=0.02)  # the solver's default tolerance


def test_herding_picks_greedily_and_a_budget_keeps_the_first_picks(draw):
    X, y = draw([1], 20)
    unit, picks = normalize(X), []
    for _ in range(9):
        misses = [np.linalg.norm(unit.mean(axis=0) - unit[[*picks, row]].mean(axis=0)) for row in range(20)]
        picks.append(min(set(range(20)) - set(picks), key=misses.__getitem__))
    model = bc.Herding(budget=9).fit(X, y)
    assert_array_equal(model.rows_, X[picks])
    model.partial_fit(*draw([0]))
    assert_array_equal(model.labels_, [0] * 4 + [1] * 4)
    assert_array_equal(model.rows_[4:], X[picks[:4]])


def test_kept_rows_stand_for_all_earlier_ones_when_a_class_comes_again():
    model = bc.Herding(per_class=1).fit([[1, 0]] * 5, [0] * 5)
    assert model.partial_fit([[0, 1]] * 4, [0] * 4).rows_.tolist() == [[1, 0]]
    assert model.partial_fit([[0, 1]] * 10, [0] * 10).rows_.tolist() == [[0, 1]]


def test_too_small_a_budget_is_refused_and_nothing_is_lost(stages):
    model = bc.Herding(budget=4).fit(*stages[0])
    before = model.predict(stages[0][0])
    with pytest.raises(BadInput, match="budget of 4 cannot keep a row of each of 5 classes"):
        model.partial_fit(*stages[1])
    assert_array_equal(model.predict(stages[0][0]), before)


@pytest.mark.parametrize("count", [3, 12], ids=["wide", "tall"])
def test_one_chained_step_is_multiple(draw, count):
    base, (test, _) = draw([0, 2, 3], count), draw(range(4))
    source, model = bi.LSSVM().fit(*base), bi.ChainedMultiple().fit(*base)
    assert_allclose(model.decision_function(test), source.decision_function(test), atol=1e-7)
    model.partial_fit(*draw([1]))
    expected = bi.Multiple(source).fit(model.rows_, model.classes_[model.labels_])
    assert_allclose(model.decision_function(test), expected.decision_function(test), atol=1e-7)


def test_a_stage_of_the_chain_is_one_step_for_each_class(draw):
    base, (X, y) = draw([1, 4]), draw([0, 2, 5])
    together = learn(bi.ChainedMultiple(C=1.0), [base, (X, y)])
    apart = learn(bi.ChainedMultiple(C=1.0), [base, *((X[y == c], y[y == c]) for c in (0, 2, 5))])
    assert_allclose(together.decision_function(X), apart.decision_function(X), atol=1e-7)


def test_without_a_new_class_the_chain_fits_its_misses_on_the_kept_rows(stages):
    before, after = (learn(bi.ChainedMultiple(C=0.5), stages[:count]) for count in (3, 4))
    misses = 2 * np.eye(6)[after.labels_] - 1 - before.decision_function(after.rows_)
    X, change = stages[0][0], Ridge(alpha=2).fit(after.rows_, misses)
    assert_allclose(after.decision_function(X), before.decision_function(X) + change.predict(X), atol=1e-9)


def test_the_plain_lssvm_keeps_the_rows_of_the_chain(stages):
    assert_array_equal(learn(bc.ReplayLSSVM(), stages).rows_, learn(bi.ChainedMultiple(), stages).rows_)


@pytest.mark.parametrize(
    ("staged", "transfer", "parameters"),
    [
        (bi.StagedLDA, bi.LDA, {}),
        (bi.StagedLDA, bi.LDA, {"shrinkage": 0.3}),
        (bi.StagedRidge, bi.BalancedRidge, {}),
        (bi.StagedRidge, bi.BalancedRidge, {"readout": "largest"}),
        (bi.StagedRidge, bi.BalancedRidge, {"balanced": False, "C": 0.1}),
    ],
)
def test_moments_in_stages_equal_one_fit_on_all_rows(stages, staged, transfer, parameters):
    X, y = join(stages)
    scores = learn(staged(**parameters), stages).decision_function(X)
    assert_allclose(scores, staged(**parameters).fit(X, y).decision_function(X), atol=1e-9)
    old = (np.arange(len(y)) % 2 == 0) & (y != 7)
    model = transfer(bi.Moments().fit(X[old], y[old]), **parameters).fit(X[~old], y[~old])
    assert_allclose(scores, model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(
    ("staged", "transfer", "source"),
    [
        (bi.StagedNCM(), bi.NCM, bi.ClassMeans()),
        (bi.StagedRanPAC(width=30, random_state=3), bi.RanPAC, bi.RandomFeatures(width=30, random_state=3)),
    ],
)
def test_stages_after_the_base_equal_one_transfer(draw, staged, transfer, source):
    base, later = draw([0, 2, 3]), [draw([1, 3], 4), draw([0], 2), draw([1, 2], 3)]
    expected = transfer(source.fit(*base)).fit(*join(later)).decision_function(base[0])
    assert_allclose(learn(staged, [base, *later]).decision_function(base[0]), expected, atol=1e-8)
