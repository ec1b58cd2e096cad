"""The methods that keep a summary of the source, against the same models fitted on all the rows."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

from benchkit_incremental import LDA, LSSVM, NCM, BalancedRidge, ClassMeans, Moments, RandomFeatures, RanPAC
from benchkit_incremental.solvers.moments import PooledRidge, Summary


def together(data):
    return np.vstack([data.old[0], data.few[0]]), np.r_[data.old[1], data.few[1]]


@pytest.mark.parametrize("features", [8, 100])
@pytest.mark.parametrize("C", [0.01, 10.0])
def test_unweighted_ridge_from_moments_equals_batch(problem, features, C):
    data = problem(features=features, source=(9, 15, 20), shots=(2, 3, 1, 5))
    model, batch = BalancedRidge(Moments().fit(*data.old), C, balanced=False), LSSVM(C).fit(*together(data))
    scores = model.fit(*data.few).decision_function(data.test[0])
    np.testing.assert_allclose(scores, batch.decision_function(data.test[0]), atol=1e-8)


def test_balanced_ridge_is_ridge_on_classes_that_share_all_residuals(problem):
    data = problem()
    X, y = together(data)
    means = np.array([X[y == label].mean(axis=0) for label in range(4)])
    rows, labels = (means[:, None] + X - means[y]).reshape(-1, 8), np.repeat(range(4), len(X))
    ridge = Ridge(4 / 0.1).fit(rows, 2 * np.eye(4)[labels] - 1)
    model = BalancedRidge(Moments().fit(*data.old), C=0.1, readout="largest").fit(*data.few)
    np.testing.assert_allclose(model.decision_function(data.test[0]), ridge.predict(data.test[0]), atol=1e-9)

    # The default readout is a nearest centroid among those same fitted scores.
    model, centre = model.set_params(readout="centroid").fit(*data.few), X.mean(axis=0)
    centroids = centre + model.weights_[:, None] * (means - centre)
    within = (X - means[y]).T @ (X - means[y]) + np.eye(8) / 0.1
    metric = np.linalg.pinv(ridge.coef_ @ within @ ridge.coef_.T, rcond=1e-10)
    distances = cdist(ridge.predict(data.test[0]), ridge.predict(centroids), "mahalanobis", VI=metric)
    assert (model.predict(data.test[0]) == distances.argmin(axis=1)).all()


def test_the_penalty_is_chosen_by_generalised_cross_validation(problem):
    X, y = together(problem(features=30))
    centred = X - X.mean(axis=0)
    hat = centred @ np.linalg.solve(centred.T @ centred + 0.3 * len(X) * np.eye(30), centred.T) + 1 / len(X)
    wanted = ((np.eye(4)[y] - hat @ np.eye(4)[y]) ** 2).sum() / len(X) / (1 - hat.trace() / len(X)) ** 2
    assert PooledRidge(Summary.of(X, y), balanced=False).estimate_risk(0.3) == pytest.approx(wanted)


def test_the_new_class_gets_the_weight_that_theory_gives(problem):
    # Means of variance 1/4 under noise of variance 1: a mean of n rows is (1/4) / (1/4 + 1/n) signal.
    for shots in (1, 4, 16):
        data = problem(labels=range(40), shots=shots, source=40, features=100, gap=0.5)
        model = BalancedRidge(Moments().fit(*data.old)).fit(*data.few)
        assert model.weights_[1] == pytest.approx(shots / (shots + 4), abs=0.03)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize(
    ("source", "estimator"), [(Moments, BalancedRidge), (Moments, LDA), (ClassMeans, NCM)]
)
def test_units_and_origin_do_not_matter(problem, scale, source, estimator):
    data = problem()

    def scores(change):
        model = estimator(source().fit(change(data.old[0]), data.old[1])).fit(
            change(data.few[0]), data.few[1]
        )
        return model.decision_function(change(data.test[0]))

    np.testing.assert_allclose(scores(lambda X: (X + 1e4) * scale), scores(lambda X: X), atol=1e-6)


@pytest.mark.parametrize("source", [Moments(), ClassMeans(), RandomFeatures(width=20, C=1.0)])
def test_memory_does_not_grow_with_the_source(problem, source):
    small, large = (len(pickle.dumps(source.fit(*problem(source=rows).old))) for rows in (5, 500))
    assert small == large


def test_lda_is_scikit_learns_on_all_the_rows(problem):
    data = problem(shots=(5, 20, 5, 5))  # equal classes in all, where the two poolings agree
    wanted = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(*together(data))
    model = LDA(Moments().fit(*data.old), shrinkage=0.3).fit(*data.few)
    ours, theirs = model.decision_function(data.test[0]), wanted.decision_function(data.test[0])
    np.testing.assert_allclose(ours - ours[:, :1], theirs - theirs[:, :1], atol=1e-9)


def test_ncm_is_the_nearest_centroid_of_all_the_rows(problem):
    data = problem()
    (X, y), centre = together(data), data.old[0].mean(axis=0)
    wanted = NearestCentroid().fit(normalize(X - centre), y)
    model = NCM(ClassMeans().fit(*data.old)).fit(*data.few)
    np.testing.assert_allclose(model.means_, wanted.centroids_)
    assert (model.predict(data.test[0]) == wanted.predict(normalize(data.test[0] - centre))).all()


@pytest.mark.parametrize("balanced", [False, True])
def test_ranpac_is_ridge_on_the_random_features_of_all_the_rows(problem, balanced):
    data = problem()
    source = RandomFeatures(width=50, C=3.0).fit(*data.old)

    def lifted(X):
        return np.maximum((X - data.old[0].mean(axis=0)) @ source.layer_, 0)

    wanted = BalancedRidge(Moments().fit(lifted(data.old[0]), data.old[1]), 3.0, balanced, "largest")
    wanted.fit(lifted(data.few[0]), data.few[1])
    scores = RanPAC(source, balanced).fit(*data.few).decision_function(data.test[0])
    np.testing.assert_allclose(scores, wanted.decision_function(lifted(data.test[0])), atol=1e-9)
