import tracemalloc

import numpy as np
import pytest

from benchkit.fitting.scaling import fit_scaler

RANDOM = np.random.default_rng(0)
SHARES = RANDOM.dirichlet(np.ones(7), size=60)
ONE, ONE_32 = SHARES.sum(axis=1), SHARES.astype(np.float32).sum(axis=1)
NOISE = RANDOM.normal(size=60)


def scale(column):
    X = column[:, None]
    return fit_scaler("standard", X, np.arange(40)).transform(X)[:, 0]


ROUNDED = {
    "one": ONE,
    "large": ONE * -3e18,
    "small": ONE * 3e-18,
    "zero": ONE - 1,
    "float32": ONE_32,
    "float32 zero": ONE_32 - 1,
    "float32, widened": ONE_32.astype(np.float64),
    "float32, through text": ONE_32.astype(str).astype(np.float64),
}
REAL = {
    "tiny units": NOISE * 1e-20,
    "tiny units in float32": (NOISE * 1e-12).astype(np.float32),
    "a tiny flag": (NOISE > 0) * 1e-9,
    "a large offset": 1e9 + NOISE * 1e-3,
    "a small change": 1 + NOISE * 1e-9,
    "an offset in float32": (1000 + NOISE * 0.01).astype(np.float32),
    "large counts": 4e6 + (NOISE > 0),
}


@pytest.mark.parametrize("name", ROUNDED)
def test_a_column_that_is_constant_but_for_rounding_is_constant(name):
    assert np.ptp(ROUNDED[name][:40]) > 0
    assert (scale(ROUNDED[name]) == 0).all()


@pytest.mark.parametrize("name", REAL)
def test_a_real_column_is_scaled_however_little_it_varies(name):
    assert scale(REAL[name])[:40].std() == pytest.approx(1, abs=1e-3)


def test_a_real_change_in_a_row_that_the_scaler_did_not_see_is_kept():
    assert scale(np.r_[ONE[:-1], 3])[-1] == pytest.approx(2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.slow
def test_rounding_does_not_change_a_score(dtype, compare):
    y = np.repeat(range(3), 70)
    X = np.eye(3)[y] + np.random.default_rng(1).normal(0, 0.5, (210, 3))
    sums = np.random.default_rng(2).dirichlet(np.ones(7), size=(210, 12)).astype(dtype).sum(axis=2)
    datasets = {"near": (np.c_[X, sums], y), "exact": (np.c_[X, np.ones_like(sums)], y)}
    scores = compare("ncm", dataset=datasets, shots=2).scores.query("metric == 'accuracy'")
    assert scores["mean"].nunique() == 1 and len(scores) == 2


@pytest.mark.parametrize("kind", ["none", "standard", "unit", "tfidf"])
def test_gaps_get_the_medians_of_the_learning_rows_alone(kind):
    random = np.random.default_rng(1)
    X = np.where(random.random((60, 5)) < 0.3, np.nan, random.random((60, 5)))
    X[40:] += 100
    rows = np.arange(40)
    filled = np.where(np.isnan(X), np.nanmedian(X[rows], axis=0), X)
    expected = fit_scaler(kind, filled, rows).transform(filled)
    np.testing.assert_allclose(fit_scaler(kind, X, rows, imputes=True).transform(X), expected)
    assert np.array_equal(np.isnan(fit_scaler(kind, X, rows).transform(X)), np.isnan(X))


def test_a_column_that_the_learning_rows_lack_says_nothing():
    X = np.array([[np.nan, 1], [np.nan, 3], [4000, 5]])
    assert fit_scaler("standard", X, np.arange(2), imputes=True).transform(X).tolist() == [
        [0, -1],
        [0, 1],
        [0, 3],
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_blocks_change_no_digit(dtype):
    random = np.random.default_rng(0)
    X, rows = (5 + random.normal(size=(3000, 100))).astype(dtype), random.permutation(3000)[:2500]
    scaler = fit_scaler("standard", X, rows)
    assert np.array_equal(scaler.mean, X[rows].mean(axis=0, dtype=np.float64))
    assert np.array_equal(scaler.spread, X[rows].std(axis=0, dtype=np.float64))
    X[random.random(X.shape) < 0.1] = np.nan
    assert np.array_equal(fit_scaler("none", X, rows, imputes=True).medians, np.nanmedian(X[rows], axis=0))


@pytest.mark.long
@pytest.mark.parametrize("method", ["ncm", "simplecil", "lda", "sklearn.dummy.DummyClassifier"])
def test_a_large_trial_holds_its_rows_about_once(compare, monkeypatch, method):
    from benchkit.running.workers import worker

    monkeypatch.setattr("benchkit.fitting.workspace._MOST_KEPT_BYTES", 0)
    X = np.random.default_rng(0).standard_normal((60_000, 64), np.float32)
    peaks, fit_trial = [], worker.fit_trial

    def measure(*arguments):
        tracemalloc.start()
        try:
            return fit_trial(*arguments)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1] / X.nbytes)
            tracemalloc.stop()

    monkeypatch.setattr(worker, "fit_trial", measure)
    assert compare(method, dataset=(X, np.arange(len(X)) % 5), scenario="holdout", shots="all", splits=1).ok
    # The space for scaled rows counts here, though its pages are never touched.
    assert max(peaks) - 1 < 1.5
