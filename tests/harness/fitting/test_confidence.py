import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.covariance import oas
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import benchkit
from benchkit import Data, Outcome
from benchkit.fitting.confidence import Moments, fit_sharpness
from benchkit.metrics.confidence import ECE, UnknownAUC

CENTRES = np.random.default_rng(0).normal(size=(12, 10))


def draw(classes, rows, seed, noise=1.2):
    y = np.tile(classes, rows)
    return CENTRES[y] + noise * np.random.default_rng(seed).normal(size=(len(y), 10)), y


def measure_gap(model, X, y):
    answers = model.predict(X, confidence=True)
    return abs(answers["confidence"].mean() - (answers["label"] == y).mean())


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_temperature_has_the_least_log_loss_whatever_one_outlier_does(scale):
    X, y = draw(range(5), 40, 1)
    logits, grid = X @ CENTRES[:5].T, np.geomspace(0.1, 10, 1000)
    best = min(grid, key=lambda t: -log_softmax(t * logits, axis=1)[np.arange(200), y].sum())
    assert fit_sharpness(scale * logits, y, rows=10**9)[0] * scale == pytest.approx(best, rel=0.02)
    logits[0] *= -1e6
    assert fit_sharpness(scale * logits, y, rows=200)[0] * scale == pytest.approx(best, rel=0.1)


def test_a_model_that_was_always_right_is_not_certain():
    sharpness = fit_sharpness(np.tile([1.0, 0.0], (18, 1)), np.zeros(18, int), rows=18)[0]
    assert 1 / (1 + np.exp(-sharpness)) == pytest.approx(19 / 20, abs=0.01)


def test_moments_in_stages_give_the_distances_of_all_rows(monkeypatch):
    (X, y), new = draw(range(6), 50, 1), draw(range(8), 3, 2)[0]
    X = X @ np.random.default_rng(3).normal(size=(10, 10))
    is_first = (y > 1) & (np.arange(300) < 200)
    means = np.array([X[y == label].mean(axis=0) for label in range(6)])
    covariance = oas(X - means[y], assume_centered=True)[0] * 300 / 294
    steps = new[:, None] - means
    expected = np.einsum("rcf,fg,rcg->rc", steps, np.linalg.inv(covariance), steps).min(axis=1) / (1 + 1 / 50)
    moments = Moments.of(X[is_first], y[is_first]).extend(X[~is_first], y[~is_first])
    assert moments.measure_distances(new) == pytest.approx(expected, rel=0.03)
    monkeypatch.setattr("benchkit.fitting.confidence._MOST_CORRELATED", 5)
    narrow = Moments.of(X[is_first], y[is_first]).extend(X[~is_first], y[~is_first])
    assert narrow.scatter == pytest.approx(moments.scatter.diagonal())
    assert narrow.measure_distances(narrow.simulate(1e-9, narrow.root)[0]).mean() == pytest.approx(8, rel=0.3)


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("method", ["simplecil", "balanced-ridge", KNeighborsClassifier(), SVC()], ids=str)
def test_confidence_is_the_chance_of_being_right_and_changes_no_label(method, classes):
    train, (X, y) = draw(range(classes), 600 // classes, 1), draw(range(classes), 300, 2)
    model = benchkit.fit(method, train)
    assert measure_gap(model, X, y) < 0.05
    plain, probabilities = benchkit.fit(method, train, calibrate=False).predict(X), model.predict_proba(X)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == plain.tolist()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert model.predict(X, reject=True).isna().mean() == pytest.approx(0.05, abs=0.03)
    assert model.predict(X * 10, reject=True).isna().all()


@pytest.mark.parametrize(
    ("method", "most"), [("simplecil", 0.05), ("balanced-ridge", 0.05), ("multiple", 0.07), ("finetune", 0.3)]
)
def test_confidence_follows_the_updates(method, most):
    X, y = load_digits(return_X_y=True)
    rows = [np.random.default_rng(0).permutation(np.flatnonzero(y == label)) for label in range(10)]
    base, test = (
        np.concatenate([part[:60] for part in rows[:4]]),
        np.concatenate([part[60:] for part in rows]),
    )
    model = benchkit.fit(method, Data(X[base], y[base], scaling="standard"))
    for part in rows[4:]:
        model = model.update((X[part[:10]], y[part[:10]]))
    assert measure_gap(model, X[test], y[test]) < most


def test_a_rare_class_gets_its_own_confidence_also_after_an_update(tmp_path):
    common = [0] * 15 + [1] * 15 + [2]
    train = draw(common, 15, 1, noise=2.5)
    benchkit.fit("lda", train, out=tmp_path / "model")
    model, plain = benchkit.load_model(tmp_path / "model"), benchkit.fit("lda", train, calibrate=False)
    for added in ([], [3] * 10):
        if added:
            model, plain = (item.update(draw([3], 20, 3, noise=2.5)) for item in (model, plain))
        X, y = draw(common + added, 200, 2, noise=2.5)
        labels = model.predict(X, confidence=True)["label"]
        assert labels.tolist() == plain.predict(X).tolist() and np.mean(y[labels == 2] == 2) < 0.3
        assert max(measure_gap(model, X[labels == k], y[labels == k]) for k in set(y)) < 0.12


def test_fit_says_when_confidence_is_far_off(capsys):
    """Class 1 lies far out on both sides of the others, so its mean says little."""
    random, y = np.random.default_rng(0), np.arange(600) % 3
    X = np.c_[(y == 1) * random.choice([-9, 9], 600), y == 2, y == 1] * [1, 0.3, 0.05]
    X += 0.03 * random.normal(size=X.shape)
    for method, is_off in (("ncm", True), ("lda", False)):
        benchkit.fit(method, Data(X, y))
        assert ("is off by" in capsys.readouterr().err) == is_off


def test_folds_keep_subjects_whole():
    """The labels are noise, which the rows of a subject give away."""
    random, subject = np.random.default_rng(0), np.repeat(np.arange(80), 5)
    X = random.normal(size=(80, 4))[subject] + 0.01 * random.normal(size=(400, 4))
    confidences = [
        benchkit.fit(KNeighborsClassifier(1), Data(X, subject % 2, columns=columns)).predict_proba(X).max()
        for columns in ({}, {"subject": subject})
    ]
    assert confidences[0] > 0.95 and confidences[1] < 0.65


def test_too_few_rows_give_no_confidence(capsys):
    X, y = draw(range(3), 5, 1)
    model = benchkit.fit("lda", (X, y))
    assert "no confidence" in capsys.readouterr().err
    for asked in ({"confidence": True}, {"reject": True}):
        with pytest.raises(benchkit.BadInput, match="20 labelled rows"):
            model.update(draw([3], 30, 2)).predict(X, **asked)


def test_the_metrics_by_hand():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.4, 0.6], [0.0, 1.0]])
    outcome = Outcome(
        np.array([0, 1, 1, 1]), np.array([0, 0, 0, 1]), np.arange(2), probabilities=probabilities
    )
    assert ECE().score(outcome) == pytest.approx((0.8 + 0.4) / 4)
    y, novelty = np.arange(40) % 4, np.random.default_rng(0).random(40)
    assert UnknownAUC().score(Outcome(y, y, np.arange(3), novelty=novelty)) == pytest.approx(
        roc_auc_score(y == 3, novelty)
    )


def list_values(results):
    return results.trials.pivot(index=["split", "method"], columns="metric", values="value")


def test_unknown_classes_reach_nothing_but_their_metric(compare):
    X, y = draw(range(6), 40, 1, noise=0.8)
    options = {"scenario": "holdout[unknown=2]", "tune": True, "shots": 10}
    results = compare("lda,simplecil", dataset=Data(X, y, scaling="standard"), splits=3, **options)
    tests = results.tests.set_index("metric")
    assert tests.loc[["log_loss", "ece", "unknown_auc"], "p_crossed"].between(0, 1).all()
    assert list_values(results)["unknown_auc"].between(0.6, 0.999).all()
    tested = results.predictions.query("split == 0")["label"]
    assert tested.nunique() == 4
    moved = np.where(np.isin(y, tested)[:, None], X, 100 * X)
    again = compare("lda,simplecil", dataset=Data(moved, y, scaling="standard"), splits=1, **options)
    columns = ["accuracy", "log_loss", "ece"]
    pd.testing.assert_frame_equal(list_values(again)[columns], list_values(results).loc[[0], columns])
    assert (list_values(again)["unknown_auc"] == 1).all()
    with pytest.raises(benchkit.BadInput, match="at most unknown=4"):
        compare("lda", dataset=(X, y), scenario="holdout[unknown=5]")
