"""A quick version of the simulation. Its few pools catch a rule that is far off, as Wilcoxon's is."""

import numpy as np
import pytest

from benchkit import Data

pytestmark = pytest.mark.slow

POOLS = 12
NAMES = ["holdout, 200 rows", "holdout, 10 subjects", "holdout, auto", "incremental", "continual"]
NAMES += ["episodes, 20 classes", "domains", "multitask", "novel-task", "holdout, trees"]


def test_equal_methods_seldom_get_a_winner_and_intervals_cover_the_score(simulating):
    rates = [simulating.measure_errors(simulating.SETTINGS[name], POOLS) for name in NAMES]
    crossed, wilcoxon, coverage = np.mean(rates, axis=0)
    assert crossed <= 0.07 and wilcoxon > 0.15 and coverage >= 0.92


def test_a_difference_of_the_margin_is_seldom_called_equivalent(simulating):
    setting = simulating.AT_THE_MARGIN["same learner, 800 rows"]
    assert simulating.measure_equivalence(setting, 20, gift=0.01) <= 0.1
    assert simulating.measure_equivalence(setting, 2, gift=0) == 1


def test_leads_of_ten_points_are_found_among_many_tests(simulating):
    assert simulating.measure_leads(1) > 0.8


@pytest.mark.parametrize("splits", [10, "auto"])
def test_noise_has_no_winner(splits, simulating):
    methods = {"a": simulating.Learner("ncm", None), "b": simulating.Learner("1-nn", None)}
    for seed in range(4):
        noise = Data(np.random.default_rng(seed).normal(size=(200, 10)), np.arange(200) % 2)
        found = simulating.judge(methods, noise, scenario="holdout", splits=splits, metrics="accuracy")
        assert found.overall[0].decision == "undecided"


def test_lda_beats_ncm_on_digits(compare):
    results = compare("lda,ncm", dataset="digits", scenario="holdout", shots="all", splits=10)
    assert results.overall["decision"][0] == "better"
