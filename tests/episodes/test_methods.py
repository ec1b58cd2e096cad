"""What every estimator and its method promise, whatever their maths."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import benchkit_episodes as be
from benchkit import BadInput, Rows
from benchkit.testing import check_method
from benchkit_episodes import methods
from benchkit_episodes.plugin import benchkit_methods
from benchkit_incremental.methods import NCM

QUICK = {"calibration": {"draws": 30}, "pt-map": {"steps": 2}}
METHODS = [cls(**QUICK.get(cls.name, {})) for cls in benchkit_methods()]
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [be.ProtoNet(), be.SimpleShot(), be.Logistic(), be.Calibration(draws=30), be.BDCSPN(), be.PTMAP(steps=2)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_checks_of_scikit_learn(estimator):
    excused = {}
    if isinstance(estimator, be.BDCSPN | be.PTMAP):
        excused["check_methods_subset_invariance"] = "transductive"
    check_estimator(estimator, expected_failed_checks=excused)


@pytest.mark.slow
@pytest.mark.parametrize("cls", [methods.BDCSPN, methods.PTMAP])
def test_benchkit_check_catches_a_transductive_method_that_does_not_say_so(cls):
    class Silent(cls):
        transductive = False

    with pytest.raises(AssertionError, match=r"each row by itself: .* transductive = True") as caught:
        check_method(Silent(**QUICK.get(cls.name, {})))
    assert len(str(caught.value).splitlines()) == 1


@every_method
def test_a_method_skips_validation_and_answers_as_its_estimator_does(method, episode, run_episode):
    base, (X, y), queries = episode
    model = run_episode(method, base, (X, y))
    assert not hasattr(model, "n_features_in_")
    scores = model.decision_function(queries)
    model.set_params(validate=True).fit(X.tolist(), y.tolist())
    np.testing.assert_array_equal(model.decision_function(queries.tolist()), scores)


@pytest.mark.filterwarnings("error")
@every_method
def test_many_ways_of_one_shot_with_text_labels_and_a_row_of_zeros(method, run_episode):
    X, y = np.eye(25, dtype=np.float32), np.array([f"class {number}" for number in range(25)])
    model = run_episode(method, (np.zeros((2, 25), np.float32), np.array(["a", "b"])), (X, y))
    np.testing.assert_array_equal(model.predict(X), y)
    assert np.isfinite(model.decision_function(0 * X[:1])).all()


@pytest.mark.parametrize("method", [methods.Calibration(draws=5), methods.PTMAP()])
def test_negative_values_are_refused_wherever_they_come(method, episode, run_episode):
    base, (X, y), queries = episode
    with pytest.raises(BadInput, match=r"no square root.* ReLU"):
        run_episode(method, base, (X - 1, y))
    with pytest.raises(BadInput, match="no square root"):
        run_episode(method, base, (X, y)).predict(queries - 1)


@pytest.mark.parametrize(
    "estimator, message",
    [
        (be.SimpleShot([0.0]), "centre must be 6 finite numbers"),
        (be.BDCSPN([np.nan] * 6), "centre must be 6 finite numbers"),
        (be.Calibration(be.BaseClasses.of(np.eye(2), [0, 1])), "the same 6 features"),
        (be.Calibration("base"), "base must be BaseClasses"),
        (be.PTMAP(rate=2), "rate is 2; give"),
    ],
)
def test_a_bad_parameter_is_named(estimator, message, episode):
    with pytest.raises(BadInput, match=message):
        estimator.fit(*episode[1])


def test_ncm_never_answers_with_a_base_class(episode, run_episode):
    base, support, _ = episode
    ours, theirs = (
        run_episode(method, base, support).predict(base[0]) for method in (NCM(), methods.SimpleShot())
    )
    np.testing.assert_array_equal(ours, theirs)
    assert set(ours) <= set(support[1])


def test_simpleshot_centres_nothing_without_base_classes(episode):
    base, (X, y), _ = episode
    model = methods.SimpleShot().fit(Rows(X, y, {"all": slice(None)}, is_episode=True), None, 0)
    np.testing.assert_allclose(
        model.decision_function(base[0]), be.SimpleShot().fit(X, y).decision_function(base[0])
    )
