"""What every method and estimator promises, whatever its maths."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import benchkit_domains as bd
from benchkit import BadInput, Rows
from benchkit_domains import methods
from benchkit_domains.parameters import SHORT_NAMES
from benchkit_domains.plugin import benchkit_methods

every_method = pytest.mark.parametrize("kind", benchkit_methods(), ids=lambda kind: kind.name)


def fit(method, pair, shots=6, labels=None):
    y = np.r_[pair.y, pair.truth[:shots]]
    X, is_target = np.r_[pair.source, pair.target[:shots]], np.arange(len(y)) >= len(pair.y)
    train = Rows(
        X, y if labels is None else labels[y], {}, is_target=is_target, unlabelled=pair.target[shots:]
    )
    return method.fit(train, None, 0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@every_method
def test_scikit_learns_checks(kind, monkeypatch):
    """They know nothing of domains, so the source stands in for the target too."""
    estimator = getattr(bd, kind.__name__)
    learn = estimator._learn

    def learn_from_itself(self, pair):
        learn(self, type(pair)(pair.source, pair.source_y, pair.source, pair.source_y))

    monkeypatch.setattr(estimator, "_needs_target", False)
    monkeypatch.setattr(estimator, "_learn", learn_from_itself)
    check_estimator(estimator(**{"rounds": 2} if kind.name == "jda" else {}))


@every_method
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "change",
    [lambda X: X * 1e5, lambda X: np.c_[np.zeros((len(X), 90)), X, X].astype("f4")],
    ids=["huge", "wide, of low rank, in single precision"],
)
def test_awkward_features(draw, kind, change):
    pair = draw(gap=4)
    pair.source, pair.target = change(pair.source), change(pair.target)
    assert fit(kind(), pair).score(pair.target, pair.truth) > 0.85


@every_method
@pytest.mark.parametrize("shots", [3, 36])
def test_a_class_that_only_the_target_has_and_no_unlabelled_rows(draw, kind, shots):
    pair = draw(gap=4)
    pair.source, pair.y = pair.source[pair.y < 2], pair.y[pair.y < 2]
    assert (2 in fit(kind(), pair, shots).predict(pair.target)) == (kind.name != "source-only")


@pytest.mark.parametrize("name", [*SHORT_NAMES, "Ridge", "sklearn.naive_bayes.GaussianNB"])
def test_classifiers_by_name(draw, name):
    pair = draw(gap=4)
    model = fit(methods.CORAL(name), pair)
    scores = (getattr(model, "decision_function", None) or model.predict_proba)(pair.target)
    assert model.score(pair.target, pair.truth) > 0.9 and np.mean(scores.argmax(axis=1) == pair.truth) > 0.9


def test_a_classifier_is_cloned_and_seeded(draw):
    given = ExtraTreesClassifier(2)
    assert fit(methods.Pooled(given), draw()).classifier_.random_state == 0
    assert given.random_state is None and not hasattr(given, "classes_")


@pytest.mark.slow
def test_a_classifier_that_takes_only_codes(draw):
    pytest.importorskip("xgboost")
    pair, labels = draw(gap=4), np.array(["z", "a", "m"])
    model = fit(methods.JDA("xgboost.XGBClassifier(n_estimators=5)", rounds=2), pair, labels=labels)
    assert model.score(pair.target, labels[pair.truth]) > 0.8


def test_class_weights_name_the_users_labels(draw):
    pair, labels = draw(), np.array([1, 2, 3])
    model = fit(methods.Pooled(SVC(class_weight={1: 5, 2: 1, 3: 1})), pair, labels=labels)
    assert model.classifier_.class_weight_.tolist() == [5, 1, 1]
    with pytest.raises(ValueError, match="class_weight"):
        fit(methods.Pooled(SVC(class_weight={0: 5})), pair, labels=labels)


@pytest.mark.long
@pytest.mark.parametrize(
    "classifier", ["sklearn.linear_model.LogisticRegression(C=1e-3,solver=lbfgs)", LogisticRegression(C=1e-3)]
)
def test_set_gives_all_the_same_classifier(compare, classifier):
    """At 0 shots these three are one method."""
    plain = {"plain": LogisticRegression(C=1e-3)}
    results = compare(
        ["source-only", "pooled", plain, "pooled[classifier=1nn]"],
        set={"classifier": classifier},
        metrics="auc",
    )
    first, second, third, other = results.scores.query("metric == 'auc'")["mean"]
    assert first == second == third != other


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("target-only", "target-only cannot run on two.npz: it needs labelled target rows.*--shots 1"),
        ("feature-augmentation", "needs labelled target rows"),
        ("coral[classifier=svn]", "no classifier called 'svn'. Choose from 1nn, "),
        ("coral[classifier=3]", "no classifier called '3'"),
        ("coral[classifier=sklearn.svm.SVR]", "not a classifier"),
        ("coral[classifier=sklearn.svm.SCV]", "no class called SCV"),
        ("coral[classifier=nowhere.SVC]", "nowhere cannot be imported"),
        ("coral[classifier=sklearn.svm.SVC(C=-1)]", "'C' parameter"),
        ("coral[classifier=sklearn.svm.SVC(10)]", "Give plain values by name"),
        ("coral[classifier='sklearn.svm.SVC(C=len([1]))']", "Give plain values by name"),
        ("coral[ridge=0]", "above 0"),
        ("jda[dimensions=0]", "at least 1"),
    ],
)
def test_bad_methods(compare, method, message):
    with pytest.raises(BadInput, match=message):
        compare(["source-only", method])


@pytest.mark.long
def test_all_leaves_out_what_needs_target_labels(compare, capsys):
    names = [method["label"] for method in compare("all", splits=1).summary["methods"]]
    assert names[0] == "source-only" and "jda" in names and "target-only" not in names
    assert "Left out: target-only" in capsys.readouterr().err


def test_too_large_a_plan_is_refused_before_fitting():
    rows = Rows(np.zeros((8000, 1)), np.zeros(8000), {}, unlabelled=np.zeros((7000, 1)))
    with pytest.raises(ValueError, match="8,000 to 7,000 rows is past the limit"):
        methods.Transport().validate_rows(rows)


@pytest.mark.parametrize(
    ("estimator", "given", "message"),
    [
        (bd.CORAL(), {}, "needs target rows"),
        (bd.TargetOnly(), {"unlabelled": [[1]]}, "needs labelled target rows"),
        (bd.FeatureAugmentation(), {"unlabelled": [[1]]}, "needs labelled target rows"),
        (bd.Pooled(), {"is_target": [0, 1]}, "True or False"),
        (bd.Pooled(), {"is_target": [True, True]}, "False for at least one"),
        (bd.CORAL(), {"unlabelled": [[1, 2]]}, "2 features"),
        (bd.SubspaceAlignment(), {"unlabelled": [[1]]}, "no subspace"),
    ],
)
def test_bad_rows(estimator, given, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit([[0], [1]], [0, 1], **given)
