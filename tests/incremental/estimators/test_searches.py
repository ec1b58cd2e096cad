"""Searches that go past their grid's edge, `C="loo"`, and the warning that names it."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from benchkit import BadInput, Rows
from benchkit_incremental import LDA, LSSVM, MKTL, PMTSVM, HingeSVM, Moments, MultiKT, Multiple, methods
from benchkit_incremental.estimators import mktl, pmt
from benchkit_incremental.solvers import tuning

pytestmark = pytest.mark.filterwarnings("error")
GRID = np.array([0.1, 1, 10])


@pytest.mark.parametrize(
    ("wrong", "loss", "best", "tried"),
    [
        (lambda power: abs(power), lambda power: 1, 1, (0.1, 10)),
        (lambda power: abs(power - 3), lambda power: 1, 1e3, (0.1, 1e4)),
        (lambda power: 0, lambda power: 1 + abs(power + 2), 0.01, (1e-3, 10)),
        (lambda power: 0, lambda power: 1 + 10.0**-power, 1e3, (0.1, 1e4)),  # the gains dwindle
        (lambda power: 9 - power, lambda power: 1, 1e5, (0.1, 1e5)),  # the limit
    ],
)
def test_a_search_goes_on_while_it_gains(wrong, loss, best, tried):
    def rate(values):
        return np.array([(wrong(power), loss(power)) for power in np.log10(values).round()])

    choice = tuning.search(rate, GRID, (1e-5, 1e5))
    assert (choice.value, choice.grid[0], choice.grid[-1]) == (best, *tried)


@pytest.mark.parametrize("seed", range(3))
def test_pmt_finds_beyond_a_narrow_grid_a_gamma_that_serves_it_better(problem, monkeypatch, seed):
    data = problem(seed, shots=3, source=200, features=60, gap=0.35)  # a good source, and poor training rows
    source = LSSVM(1e-3).fit(*data.old)
    monkeypatch.setattr(pmt, "GAMMAS", np.array([0.01, 0.1, 1]))
    model, at_edge = PMTSVM(source).fit(*data.few), PMTSVM(source, gamma=1.0).fit(*data.few)
    assert 1 < model.gamma_ < max(model.grids_["gamma"])
    assert model.score(*data.test) > at_edge.score(*data.test)


def test_mktl_finds_its_C_from_a_grid_that_lacks_it(problem, monkeypatch):
    data = problem(gap=2)
    monkeypatch.setattr(mktl, "CS", np.array([1e-5, 1e-4, 1e-3]))
    model = MKTL(LSSVM(1.0).fit(*data.old)).fit(*data.few)
    assert 1e-3 < model.C_ < max(model.grids_["C"])


@pytest.mark.parametrize("machine", [LSSVM, HingeSVM])
@pytest.mark.parametrize("unit", [1e-8, 1e6])
def test_the_choice_of_C_follows_the_features_unit(problem, machine, unit):
    X, y = problem(features=40, gap=0.4).old
    plain, scaled = machine().fit(X, y), machine().fit(X * unit, y)
    assert plain.grids_["C"] == tuple(tuning.list_Cs()) and len(plain.grids_["C"]) == 14
    assert scaled.C_ * unit**2 == pytest.approx(plain.C_)


def test_one_huge_feature_does_not_drown_the_others_in_shrinkage(problem):
    data, units = problem(gap=1.5), np.r_[1e5, np.ones(7)]
    plain = LDA(Moments().fit(*data.old)).fit(*data.few).score(*data.test)
    model = LDA(Moments().fit(data.old[0] * units, data.old[1])).fit(data.few[0] * units, data.few[1])
    assert model.shrinkage_ < 1e-6 and model.score(data.test[0] * units, data.test[1]) > plain - 0.03


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_loo_takes_the_C_whose_refits_err_least(problem, seed):
    data = problem(seed, shots=4)
    (X, y), source = data.few, LSSVM(1.0).fit(*data.old)
    model, prior, Y = Multiple(source, "loo").fit(X, y), source.decision_function(X), 2 * np.eye(4)[y] - 1

    def refit(relative):
        C, errors = relative / X.var(axis=0).sum(), np.empty(len(y))
        misses = Y - np.insert(prior, 1, prior @ Multiple(source, C).fit(X, y).beta_, axis=1)
        for row in range(len(y)):
            rest = Ridge(1 / C).fit(np.delete(X, row, 0), np.delete(misses, row, 0))
            errors[row] = ((rest.predict(X[[row]]) - misses[row]) ** 2).sum()
        return errors[y == data.new].mean() + errors[y != data.new].mean()

    least = min(map(refit, model.grids_["relative C"]))
    assert refit(model.chosen_["relative C"]) == pytest.approx(least, rel=tuning.LEAST_GAIN)
    np.testing.assert_array_equal(model.beta_, Multiple(source, model.C_).fit(X, y).beta_)


@pytest.fixture
def overfitting(problem):
    """As many training rows as features, where the large C of a well-fed source does most harm."""
    data = problem(labels=range(20), shots=5, source=100, features=99, gap=0.5)
    data.old = data.old[0] * np.geomspace(1, 0.01, 99), data.old[1]
    data.few, data.test = ((X * np.geomspace(1, 0.01, 99), y) for X, y in (data.few, data.test))
    return data


@pytest.mark.long
@pytest.mark.parametrize("estimator", [Multiple, MultiKT])
def test_a_poor_inherited_C_is_named_and_loo_fixes_it(overfitting, estimator):
    data, source = overfitting, LSSVM().fit(*overfitting.old)
    with pytest.warns(UserWarning, match="Try C=loo"):
        inherited = estimator(source).fit(*data.few)
    assert inherited.C_ == source.C_
    assert estimator(source, "loo").fit(*data.few).score(*data.test) > inherited.score(*data.test) + 0.1
    estimator(source, source.C_).fit(*data.few)  # a C that was asked for is not questioned


@pytest.mark.parametrize("method", [methods.Multiple, methods.MultiKT])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("shots", [1, 5])
def test_with_loo_the_source_keeps_its_own_C_which_serves_at_one_shot(problem, method, kernel, shots):
    data, views = problem(shots=shots), {"all": slice(0, 8)}
    source = method(kernel=kernel, C="loo").pretrain(Rows(*data.old, views), 0)
    model = method(kernel=kernel, C="loo").fit(Rows(*data.few, views), source, 0)
    assert source.C_ == LSSVM(kernel=kernel).fit(*data.old).C_
    assert (model.chosen_ == {"C": source.C_}) if shots == 1 else (list(model.chosen_) == ["relative C"])


def test_loo_is_refused_where_it_has_no_meaning(problem):
    with pytest.raises(BadInput, match="in stages"):
        methods.Multiple(C="loo").fit(Rows(*problem().few, {"all": slice(0, 8)}), None, 0)
    with pytest.raises(BadInput, match="loo"):
        methods.MultiKT(C="auto")
    with pytest.raises(BadInput, match="give a number"):
        methods.Batch(C="loo")
