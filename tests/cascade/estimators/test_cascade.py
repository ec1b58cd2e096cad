import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from benchkit import BadInput
from benchkit_cascade import Cascade, OnlineTransfer, ProjectionTransfer
from benchkit_cascade.estimators import tuning
from benchkit_cascade.solvers.problem import TrainingSet

# A row of weight 2 and two equal rows differ in the order of online steps, and in which perfect fit is found.
NOT_UNIQUE = {f"check_sample_weight_equivalence_on_{form}_data": "not unique" for form in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        Cascade(levels=2, folds=2),
        Cascade(levels=2, phi=0.01, solver="online", epochs=3),
        ProjectionTransfer(),
        OnlineTransfer(),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_the_checks_of_scikit_learn(estimator):
    check_estimator(estimator, expected_failed_checks=NOT_UNIQUE)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"levels": 0}, "levels is 0; give a whole number of at least 1"),
        ({"levels": 2.5}, "levels is 2.5; give a whole number"),
        ({"lambdas": [0, 2]}, "each a number of at least 0 and at most 1"),
        ({"lambdas": []}, "a list of 1 or more"),
        ({"phi": float("nan")}, "phi is nan; give a number"),
        ({"phis": [-1]}, "each a number of at least 0"),
        ({"phi": 1, "phis": [1]}, "not both"),
        ({"lambdas": [0, 1], "phis": [1]}, "2 by lambdas, 1 by phis"),
        ({"levels": 3, "phis": [1, 1]}, "2 by phis, 3 by levels"),
        ({"solver": "sgd"}, "'batch' or 'online'"),
        ({"gamma": 0}, "above 0"),
        ({"folds": 1}, "at least 2"),
    ],
)
def test_bad_parameters_are_named(tasks, settings, message):
    with pytest.raises(BadInput, match=message):
        Cascade(**settings).fit(*tasks)


def test_tasks_are_matched_by_name(tasks):
    X, y, task = tasks
    names = np.array(["a", "b", "c", "d"])[task]
    model = Cascade(phi=0.1).fit(X, np.where(y > 0, "yes", "no"), names)
    expected = Cascade(phi=0.1).fit(X, y, task).decision_function(X, task)
    np.testing.assert_allclose(model.decision_function(X[task == 2], names[task == 2]), expected[task == 2])
    with pytest.raises(BadInput, match="the task 'e' is not among"):
        model.predict(X[:1], ["e"])
    with pytest.raises(BadInput, match="give each row's task"):
        model.predict(X)
    with pytest.raises(BadInput, match="one value for each of the 96 rows"):
        model.predict(X, names[:5])


def test_folds_are_stratified_and_never_hold_out_the_only_row_of_its_kind():
    labels, task = np.array([0] * 10 + [1] + [0] * 5 + [1] * 5), np.repeat([0, 1], [11, 10])
    fold = tuning.assign_folds(TrainingSet(None, labels, task, np.ones(21), 2), 5, np.random.RandomState(0))
    assert fold[10] == -1
    assert [np.bincount(fold[part]).tolist() for part in np.s_[:10, 11:16, 16:]] == [
        [2] * 5,
        [1] * 5,
        [1] * 5,
    ]


@pytest.mark.parametrize("threshold", ["training", "folds", "none"])
def test_cross_validation_scores_rows_that_the_fit_did_not_see(threshold):
    rng = np.random.default_rng(0)
    X, y, task = rng.standard_normal((400, 100)), np.tile([-1, 1], 200), np.repeat(np.arange(10), 40)
    model = Cascade(threshold=threshold).fit(X, y, task)
    assert model.score(X, y, task=task) > 0.7
    assert max(model.cv_accuracies_.values()) < 0.6
    assert model.chosen_["phi_share"] in model.grids_["phi_share"]


def test_the_threshold_moves_between_a_tight_class_and_a_wide_one():
    scores = np.concatenate([np.full(500, 1.0), np.linspace(-3, 0.4, 500)])
    problem = TrainingSet(scores[:, None], np.repeat([1, 0], 500), np.zeros(1000, int), np.ones(1000), 1)
    assert 0.2 < tuning.fit_threshold(problem, np.ones((1, 1)), np.zeros(1)) < 0.7


@pytest.mark.long
def test_a_huge_useless_feature_does_not_hide_the_useful_ones(rows):
    X, y, task = rows
    wide = np.column_stack([X, 1e5 * np.random.default_rng(3).standard_normal(len(y))])
    assert Cascade().fit(wide, y, task).score(wide, y, task=task) > 0.8
