"""The test of each score against the best of its column, which was picked after the scores were seen."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import benchkit
from benchkit.stats.standings import correct_for_best


def test_a_case_by_hand():
    # Four methods: 6 pairs at first, then 3 * 3 / 2, then 2 * 3 / 2.
    assert correct_for_best([0.01, 0.001, 0.012]) == pytest.approx([0.045, 0.006, 0.045])
    assert correct_for_best([0.03]) == [0.03]


@pytest.mark.parametrize("gaps", [[0] * 8, [0] * 3, [0, 0, 0, 0, 9, 9, 9, 9], [0, 0, 0.3, 0.3, 0.3, 9]])
def test_a_truly_best_method_is_seldom_called_worse(gaps):
    rng, studies, splits = np.random.default_rng(0), 3000, 10
    noise = rng.normal(size=(studies, len(gaps), splits)) * np.linspace(1, 2, len(gaps))[:, None]
    scores = noise - np.array(gaps)[:, None]
    best = scores.mean(axis=2).argmax(axis=1)
    others = np.arange(len(gaps)) != best[:, None]
    leads = (scores[np.arange(studies), best][:, None] - scores)[others].reshape(studies, -1, splits)
    raw = stats.ttest_1samp(leads, 0, axis=2).pvalue
    lags = np.broadcast_to(gaps, others.shape)[others].reshape(raw.shape)
    is_behind = np.array([correct_for_best(row) for row in raw]) < 0.05
    assert (is_behind & (lags == 0)).any(axis=1).mean() < 0.055
    assert is_behind[lags == 9].all()
    if not any(gaps):  # the usual correction, for a best that was named beforehand, is not enough
        assert (raw.min(axis=1) * (len(gaps) - 1) < 0.05).mean() > 0.055


def test_the_mean_over_data_sets_pools_their_estimates():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(
        {"dataset": name, "method": method, "split": split, "value": level + rng.normal(0, 0.02)}
        for name in "xyz"
        for method, level in (("a", 0.7), ("b", 0.73))
        for split in range(10)
    )
    results = benchkit.load(scores, metric="accuracy", test_share=0.2)
    tests = results.overall
    errors = (tests["ci_high"] - tests["difference"]) / stats.t.ppf(0.975, 9)
    expected = 2 * stats.t.sf(abs(tests["difference"].sum()) / np.sqrt((errors**2).sum()), 9)
    (mean,) = (row for row in results.summary["against_best"] if row["dataset"] is None)
    assert (mean["best"], mean["p_adjusted"]) == ("b", pytest.approx(expected))
