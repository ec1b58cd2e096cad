import itertools

import numpy as np
import pytest
import scipy.stats
from benchkit.stats.equivalence import compute_equivalence_p, estimate_units

from benchkit.reports.findings import Findings
from benchkit.reports.verdict import write_verdict
from benchkit.results.question import pose_question
from benchkit.stats import max_t
from benchkit.stats.analysis import analyse
from benchkit.stats.wilcoxon import signed_rank_test


def step_down_by_brute_force(differences):
    """Westfall and Young's definition, on (tests, splits); NaN marks a split that a test lacks."""

    def standardise(row):
        kept = row[~np.isnan(row) & (row != 0)]
        ranks = scipy.stats.rankdata(np.abs(kept))
        return abs(np.sign(kept) @ ranks) / np.sqrt(ranks @ ranks) if len(kept) else 0

    flips = itertools.product((1, -1), repeat=differences.shape[1])
    null = np.array([[standardise(row * signs) for row in differences] for signs in flips])
    seen, adjusted, floor = null[0], np.zeros(len(differences)), 0
    for test in np.argsort(-seen):
        left = seen <= seen[test] + 1e-12
        adjusted[test] = floor = max(floor, np.mean(null[:, left].max(axis=1) >= seen[test] - 1e-12))
    return adjusted


@pytest.mark.long
@pytest.mark.parametrize("seed", range(5))
def test_max_t_equals_a_brute_force_enumeration(seed, simulating):
    random = np.random.default_rng(seed)
    values = random.integers(0, 6, (3, 7, 2)) + np.array([3, 0, 2])[:, None, None] + 0.0  # ties and zeros
    values[2, seed, 1] = np.nan
    found = simulating.judge(values / 16)
    gaps = values[0] - values[1:]
    expected = step_down_by_brute_force(np.vstack([gaps[..., 0], gaps[..., 1], gaps.mean(axis=2)]))
    tests = [*found.tests, *found.overall]
    assert [test.p_adjusted for test in tests] == pytest.approx(expected)
    assert all(test.p_adjusted >= test.p for test in tests) and [test.dropped for test in found.overall] == [
        0,
        1,
    ]


def test_sampled_flips_agree_with_all_flips(simulating, monkeypatch):
    values = simulating.draw(np.random.default_rng(0), 4, 2, splits=16)
    exact = [test.p_adjusted for test in simulating.judge(values).tests]
    monkeypatch.setattr(max_t, "_MOST_ENUMERATED", 3)
    monkeypatch.setattr(max_t, "_list_flips", max_t._list_flips.__wrapped__)
    sampled = [test.p_adjusted for test in simulating.judge(values).tests]
    assert sampled != exact and sampled == pytest.approx(exact, abs=0.012)


def test_the_headline_is_wilcoxons_test_on_the_mean_over_shots(simulating):
    values = simulating.draw(np.random.default_rng(0), 2, 4)
    (test,), gaps = simulating.judge(values).overall, (values[0] - values[1]).mean(axis=1)
    assert (test.p, test.difference) == pytest.approx((scipy.stats.wilcoxon(gaps).pvalue, gaps.mean()))


def test_data_sets_are_one_family(simulating):
    values = simulating.draw(np.random.default_rng(0), 40, 1).reshape(20, 2, 10, 1)
    luckiest = min(simulating.judge(values).overall, key=lambda test: test.p)
    assert luckiest.p_adjusted > 5 * luckiest.p


def test_equivalence_is_two_one_sided_tests():
    gaps = np.random.default_rng(0).normal(0.3, 1, 12)
    above, below = (
        scipy.stats.wilcoxon(gaps + 1, alternative="greater"),
        scipy.stats.wilcoxon(gaps - 1, alternative="less"),
    )
    assert compute_equivalence_p(gaps, 1) == pytest.approx(max(above.pvalue, below.pvalue))
    assert compute_equivalence_p(np.r_[np.zeros(19), 40], 1) == 1  # one disaster, which ranks overlook


def test_the_estimated_splits_decide_about_four_times_in_five():
    random = np.random.default_rng(0)
    pilot = 0.4 + scipy.stats.zscore(random.normal(size=10), ddof=1)
    needed = estimate_units(pilot, None, 0.05, 1, 1)
    found = [signed_rank_test(random.normal(0.4, 1, needed), np.zeros(needed)).p < 0.05 for _ in range(300)]
    assert 0.7 < np.mean(found) < 0.9
    assert estimate_units(np.zeros(10), None, 0.05, 1, 1) is None


@pytest.mark.slow
@pytest.mark.parametrize(("methods", "shots", "kind"), [(2, 4, "normal"), (5, 1, "tied"), (20, 4, "skewed")])
def test_equal_methods_rarely_get_a_claim(methods, shots, kind, simulating):
    assert simulating.rate_false_claims(300, methods, shots, kind) <= 0.075  # 5% and two standard errors


@pytest.mark.slow
def test_the_simulation_sees_the_fault_of_testing_each_number_of_shots_alone(simulating):
    assert simulating.rate_false_claims(300, 2, 4, family="shots") > 0.1


@pytest.mark.slow
def test_equivalence_is_usual_for_equal_methods_and_rare_at_the_margin(simulating):
    assert simulating.rate_equivalence(300, 0.01) <= 0.075 and simulating.rate_equivalence(100, 0) > 0.8


@pytest.mark.slow
def test_looking_five_times_keeps_the_level(simulating):
    assert simulating.run_until_decided(60, margin=0)[0] <= 0.1


def test_ninety_clear_differences_are_all_found_where_holm_finds_none(simulating):
    found = simulating.judge_clear_leads()
    assert {test.p_adjusted for test in (*found.overall, *found.tests)} == {2 / 1024}
    assert [test.decision for test in found.overall] == ["better"] * 18


def verdict_of(run, **asked):
    question = pose_question(run, **asked)
    return write_verdict(Findings(run, question, analyse(run, question)))


@pytest.mark.long
@pytest.mark.parametrize("pairs", ["reference", "all"])
def test_the_verdict_is_short_however_much_there_is(pairs, simulating):
    random = np.random.default_rng(0)
    values = simulating.draw(random, 48, 2).reshape(4, 12, 10, 2) + random.normal(0, 0.01, (4, 12, 1, 2))
    values[1, 3, 2, 0] = np.nan
    lines = verdict_of(simulating.run_of(values), pairs=pairs)
    assert len(lines) <= 5 and max(map(len, lines)) < 240 and "m3 failed" in lines[-1]


def test_the_verdicts_words(simulating):
    def say(gaps, **asked):
        gaps = np.array(gaps, float).reshape(10, -1) / 100
        return " ".join(verdict_of(simulating.run_of(np.array([0.5 + gaps, 0.5 + 0 * gaps])), **asked))

    small = np.linspace(0.1, 0.5, 10)
    assert (
        "m0 is significantly better than m1 (by 0.30 points, adjusted p = 0.00195, within the margin"
        in say(small)
    )
    assert "margin" not in say(small, margin=0.2) and "m1 is significantly better than m0" in say(-small)
    assert "m0 and m1 are equivalent within 1 point" in say(small - 0.3)
    assert "m0 against m1 is undecided; about" in say(20 * (small - 0.27))
    crossing = say(np.column_stack([5 + small, -5.6 + small]))
    assert (
        "m0 is significantly better than m1 at 1 shot; m1 is significantly better than m0 at 2 shots"
        in crossing
    )
