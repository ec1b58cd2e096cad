"""The choice of phi."""

import numpy as np
import pytest

from benchkit_cascade import Cascade
from benchkit_cascade.estimators import tuning
from benchkit_cascade.solvers.problem import TrainingSet

PENALISED = {"cascade": {}, "l1": {"lambdas": [1]}, "l12": {"lambdas": [0]}}


def draw(shots, useful, shift, seed, tasks=20):
    """Tasks of 200 features, in which the two labels differ by `shift` in the first `useful`."""
    rng = np.random.default_rng(seed)
    y, task = np.tile([-1, 1], tasks * shots), np.repeat(np.arange(tasks), 2 * shots)
    X = rng.standard_normal((len(y), 200))
    X[:, :useful] += shift * y[:, None]
    return X, y, task


def choose(errors, allow_zero=True, errors_at_zero=np.s_[:500]):
    """On 1,000 rows, of which a share above 0 gets the first `errors(halvings)` wrong."""
    rows = np.arange(1000)
    train = TrainingSet(np.eye(1000), rows % 2, np.zeros(1000, int), np.ones(1000), 1)

    def fit(share):
        coef = train.signs
        coef[np.s_[: int(errors(-np.log2(share)))] if share else errors_at_zero] *= -1
        return coef[None], np.zeros(1)

    validation = tuning.CrossValidation(train, rows % 5, lambda _: fit, "none")
    return (*tuning.choose_share(validation, np.ones((3, 1)), allow_zero), validation)


@pytest.mark.long
@pytest.mark.parametrize("settings", PENALISED.values(), ids=PENALISED)
def test_where_every_feature_helps_a_little_the_choice_is_no_penalty(settings):
    train, (X, y, task) = draw(5, 200, 0.2, seed=0), draw(50, 200, 0.2, seed=1)
    model, noreg = Cascade(**settings).fit(*train), Cascade(phis=[0]).fit(*train)
    assert model.chosen_ == {"phi_share": 0}
    np.testing.assert_allclose(model.decision_function(X, task), noreg.decision_function(X, task), atol=1e-9)
    # The score that decided is that of NoReg itself, and not of a fit that started from sparse weights.
    assert model.cv_accuracies_[0] == pytest.approx(noreg.score(X, y, task=task), abs=0.06)
    sparse = Cascade(**settings, allow_zero=False).fit(*train)
    assert sparse.score(X, y, task=task) < noreg.score(X, y, task=task) - 0.03


@pytest.mark.long
@pytest.mark.parametrize("solver", ["batch", "online"])
@pytest.mark.parametrize("settings", PENALISED.values(), ids=PENALISED)
def test_where_few_features_matter_the_penalty_stays(settings, solver):
    train, (X, y, task) = draw(10, 2, 1, seed=0, tasks=8), draw(50, 2, 1, seed=1, tasks=8)
    model = Cascade(**settings, solver=solver).fit(*train)
    noreg = Cascade(phis=[0], solver=solver).fit(*train)
    assert model.score(X, y, task=task) > noreg.score(X, y, task=task) + 0.05


def test_one_shot_has_no_folds_to_speak_for_a_penalty():
    train = draw(1, 2, 1, seed=0)
    assert Cascade().fit(*train).chosen_ == {"phi_share": 0}
    assert Cascade(allow_zero=False).fit(*train).chosen_ == {"phi_share": 1 / 16}


def test_a_flat_stretch_does_not_end_the_search():
    share, _, _ = choose(lambda halvings: 100 if halvings == 6 else 300)
    assert share == 2**-6


def test_a_clear_fall_ends_the_search():
    share, _, validation = choose(lambda halvings: min(100 + 50 * abs(halvings - 2), 500))
    assert share == 1 / 4
    assert min(tried for tried in validation.scores if tried) == 1 / 16


@pytest.mark.parametrize("best", [13, 0.5, 3.5])
def test_the_search_finds_a_peak_past_the_end_of_the_grid_or_between_its_values(best):
    share, _, _ = choose(lambda halvings: min(100 + 20 * abs(halvings - best), 500), allow_zero=False)
    assert share == pytest.approx(2.0**-best)


def test_the_search_never_ends_at_the_empty_model():
    share, _, _ = choose(lambda halvings: 100 + 20 * halvings)
    assert 1 / 2 < share < 1


@pytest.mark.parametrize(("more_errors", "is_kept"), [(10, False), (20, True)])
def test_a_penalty_must_lead_by_a_standard_error(more_errors, is_kept):
    """The two err on different rows, 210 or 220 in all, so the standard error is 14.5 or 14.8 rows."""
    share, _, _ = choose(lambda _: 100, errors_at_zero=np.s_[100 : 200 + more_errors])
    assert (share > 0) == is_kept
