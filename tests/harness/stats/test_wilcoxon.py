import itertools
from fractions import Fraction

import numpy as np
import pytest
import scipy.stats

from benchkit.stats import paired, wilcoxon
from benchkit.stats.wilcoxon import compute_equivalence_p, correct_holm, count_units_needed, signed_rank_test


def brute_force(differences):
    """Every sign flip, in exact arithmetic."""
    kept = [value for value in differences if value]
    mid_ranks = [Fraction(rank) for rank in scipy.stats.rankdata(np.abs(kept))]
    seen = abs(sum(rank if value > 0 else -rank for rank, value in zip(mid_ranks, kept, strict=True)))
    sums = [abs(np.dot(signs, mid_ranks)) for signs in itertools.product((1, -1), repeat=len(kept))]
    return sum(total >= seen for total in sums) / len(sums)


@pytest.mark.parametrize("seed", range(40))
def test_p_equals_a_count_of_sign_flips(seed):
    random = np.random.default_rng(seed)
    size = random.integers(1, 11)
    a, b = random.integers(250, 256, size), random.integers(250, 255, size)  # many ties and zeros
    result = signed_rank_test(a / 300, b / 300)
    assert result.p == pytest.approx(brute_force(a - b), abs=1e-15)
    assert (result.above, result.ties, result.below) == ((a > b).sum(), (a == b).sum(), (a < b).sum())


def test_zeros_are_dropped_and_all_zeros_give_one():
    assert signed_rank_test(np.r_[np.arange(1.0, 5), np.zeros(96)], np.zeros(100)).p == 0.125
    assert signed_rank_test(np.full(20, 0.1 + 0.2), np.full(20, 0.3)).p == 1


def test_large_samples_stay_exact():
    a = np.random.default_rng(0).normal(0.3, 1, 60)
    assert signed_rank_test(a, 0 * a).p == pytest.approx(scipy.stats.wilcoxon(a, method="exact").pvalue)
    assert signed_rank_test(np.arange(1.0, 101), np.zeros(100)).p == 2.0**-99


def test_the_unit_of_a_metric_does_not_matter():
    a, b = np.random.default_rng(1).integers(0, 6, (2, 12))
    assert len({signed_rank_test(a * unit, b * unit).p for unit in (1e-15, 0.1, 1e12 / 3)}) == 1


def test_holm_by_hand():
    assert correct_holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert correct_holm([0.7, 0.6]) == [1, 1]


def test_units_needed():
    assert [count_units_needed(pairs, 0.05) for pairs in (1, 2, 25, 26)] == [6, 7, 10, 11]


def test_intervals():
    values = np.random.default_rng(0).normal(size=10)
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert paired.compute_interval(values, 0.1) == pytest.approx(tuple(expected))
    # Nadeau and Bengio scale the variance by 1/n + test/train in place of 1/n.
    assert np.ptp(paired.compute_interval(values, 0.1, 0.3)) == pytest.approx(np.ptp(expected) * 2)
    assert paired.compute_interval(values[:1], 0.05) == (None, None)


def test_a_splits_targets_are_one_unit(analyse_rows):
    """They share their luck, which a test over trials would mistake for evidence."""
    values = np.random.default_rng(0).normal(0.8, 0.02, (2, 10, 5))
    rows = [
        ("d", "ab"[m], s, str(t), 5, "m", values[m, s, t], "ok", "") for m, s, t in np.ndindex(values.shape)
    ]
    assert analyse_rows(rows).tests[0].p == pytest.approx(scipy.stats.wilcoxon(*values.mean(axis=2)).pvalue)


def test_a_failed_trial_takes_its_split_out_of_that_methods_pairs_only(analyse_rows):
    rows = [
        ("d", method, split, target, 5, "m", value + split / 100, "ok", "")
        for method, value in zip("abc", (0.5, 0.4, 0.3), strict=True)
        for split in range(4)
        for target in "xy"
    ]
    rows[9] = (*rows[9][:6], np.nan, "crashed", "")
    found = analyse_rows(rows)
    assert [(test.b, test.n, test.dropped) for test in found.tests] == [("b", 3, 1), ("c", 4, 0)]
    assert found.scores[1].mean == pytest.approx(0.42)


def draw(random, methods, shots, splits=10):
    """Equal methods. All share a split's luck, and a method's own luck in a split is shared by its shots."""
    values = 0.9 - 0.01 * random.normal(size=(splits, 1)) - 0.003 * random.normal(size=(methods, splits, 1))
    return values - 0.008 * random.normal(size=(methods, splits, shots))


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


@pytest.mark.parametrize("seed", range(5))
def test_max_t_equals_a_brute_force_enumeration(seed, analyse_values):
    random = np.random.default_rng(seed)
    values = random.integers(0, 6, (3, 7, 2)) + np.array([3, 0, 2])[:, None, None] + 0.0  # ties and zeros
    values[2, seed, 1] = np.nan
    found = analyse_values(values / 16)
    gaps = values[0] - values[1:]
    expected = step_down_by_brute_force(np.vstack([gaps[..., 0], gaps[..., 1], gaps.mean(axis=2)]))
    tests = [*found.tests, *found.overall]
    assert [test.p_adjusted for test in tests] == pytest.approx(expected)
    assert all(test.p_adjusted >= test.p for test in tests) and [test.dropped for test in found.overall] == [
        0,
        1,
    ]


def test_sampled_flips_agree_with_all_flips(analyse_values, monkeypatch):
    values = draw(np.random.default_rng(0), 4, 2, splits=16)
    exact = [test.p_adjusted for test in analyse_values(values).tests]
    monkeypatch.setattr(wilcoxon, "_MOST_ENUMERATED", 3)
    monkeypatch.setattr(wilcoxon, "_list_flips", wilcoxon._list_flips.__wrapped__)
    sampled = [test.p_adjusted for test in analyse_values(values).tests]
    assert sampled != exact and sampled == pytest.approx(exact, abs=0.012)


def test_the_headline_is_wilcoxons_test_on_the_mean_over_shots(analyse_values):
    values = draw(np.random.default_rng(0), 2, 4)
    (test,), gaps = analyse_values(values).overall, (values[0] - values[1]).mean(axis=1)
    assert (test.p, test.difference) == pytest.approx((scipy.stats.wilcoxon(gaps).pvalue, gaps.mean()))


def test_data_sets_are_one_family(analyse_values):
    values = draw(np.random.default_rng(0), 40, 1).reshape(20, 2, 10, 1)
    luckiest = min(analyse_values(values).overall, key=lambda test: test.p)
    assert luckiest.p_adjusted > 5 * luckiest.p


def test_equivalence_is_two_one_sided_tests():
    gaps = np.random.default_rng(0).normal(0.3, 1, 12)
    above, below = (
        scipy.stats.wilcoxon(gaps + 1, alternative="greater"),
        scipy.stats.wilcoxon(gaps - 1, alternative="less"),
    )
    assert compute_equivalence_p(gaps, 1) == pytest.approx(max(above.pvalue, below.pvalue))
    assert compute_equivalence_p(np.r_[np.zeros(19), 40], 1) == 1  # one disaster, which ranks overlook


def test_ninety_clear_differences_are_all_found_where_holm_finds_none(analyse_values):
    values = draw(np.random.default_rng(3), 19, 4)
    values[1:] -= 0.1
    found = analyse_values(values)
    assert {test.p_adjusted for test in (*found.overall, *found.tests)} == {2 / 1024}
    assert [test.decision for test in found.overall] == ["better"] * 18
