"""Other people's classifiers. The right answer is mostly that of the same classifier, fitted by hand."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

from benchkit import BadInput, Data, Rows
from benchkit.fitting.classifiers.adapter import adapt_estimator
from benchkit.planning.validation import hash_data, validate_data

CODES = np.tile(range(3), 70)
WORDS = np.array(["ash", "elm", "oak"])[CODES]
X = 2 * np.eye(3, 4)[CODES] + np.random.default_rng(0).normal(size=(210, 4))
FRAME = pd.DataFrame(X, columns=list("abcd"))
SIGNS = np.where(np.arange(210) % 15 == 0, 1, -1)
WEIGHTS = np.where(SIGNS > 0, 105 / 14, 105 / 196)
LOGISTIC = LogisticRegression()
BOOSTER = XGBClassifier(n_estimators=3, n_jobs=1)


def fit(estimator, y, weight=None, names=()):
    train = Rows(X, y, {}, None, weight, feature_names=names)
    return adapt_estimator(estimator, {}, "it").fit(train, None, 0)


def pipe(estimator):
    return make_pipeline(FunctionTransformer(), estimator)


def get_means(results, metric="accuracy"):
    assert results.ok, results.trials["message"].unique()
    return results.scores.query("metric == @metric")["mean"].tolist()


def get_remarks(results):
    return [" ".join(method["remarks"]) for method in results.summary["methods"]]


@pytest.fixture
def run(compare):
    small = {"dataset": (FRAME, WORDS), "shots": 5, "splits": 1, "targets": 1}
    return lambda methods, **options: compare(methods, **small | options)


WRAPPED = {
    "pipeline": pipe(LOGISTIC),
    "nested pipelines": pipe(pipe(LOGISTIC)),
    "a step that takes weights too": GridSearchCV(
        make_pipeline(StandardScaler(with_mean=False, with_std=False), LOGISTIC), {}, cv=2
    ),
    "search": GridSearchCV(LOGISTIC, {"C": [1]}, cv=2, scoring=["f1", "roc_auc"], refit="f1"),
    "search in a pipeline": pipe(RandomizedSearchCV(LOGISTIC, {"C": [1]}, n_iter=1, cv=2)),
    "search among steps": GridSearchCV(Pipeline([("last", SVC())]), {"last": [LOGISTIC]}, cv=2),
    "one against the rest": OneVsRestClassifier(pipe(LOGISTIC)),
    "one against one": OneVsOneClassifier(LOGISTIC),
    "vote": VotingClassifier([("a", pipe(LOGISTIC)), ("b", LOGISTIC)]),
    "threshold": FixedThresholdClassifier(LOGISTIC),
    "elimination": RFE(LOGISTIC, n_features_to_select=4),
    "imbalanced-learn's pipeline": make_sampling_pipeline(FunctionTransformer(), LOGISTIC),
}


@pytest.mark.long
@pytest.mark.parametrize("name", WRAPPED)
def test_weights_reach_the_last_step(name):
    right = clone(LOGISTIC).fit(X, SIGNS, sample_weight=WEIGHTS).predict(X)
    assert (right != clone(LOGISTIC).fit(X, SIGNS).predict(X)).sum() > 10
    assert (fit(WRAPPED[name], SIGNS, WEIGHTS).predict(X) == right).all()


@pytest.mark.long
@pytest.mark.parametrize(
    ("inner", "wrap"),
    [
        (LOGISTIC, lambda inner: CalibratedClassifierCV(inner, cv=2)),
        (LOGISTIC, lambda inner: StackingClassifier([("a", inner)], cv=2)),
        (LOGISTIC, lambda inner: BaggingClassifier(inner, n_estimators=2)),
        (AdaBoostClassifier(n_estimators=3), lambda inner: GridSearchCV(inner, {}, cv=2)),
        (BOOSTER, lambda inner: GridSearchCV(inner, {}, cv=2)),
    ],
)
def test_a_pipeline_inside_a_wrapper_changes_nothing(inner, wrap):
    bare, piped, unweighted = (
        fit(wrap(one), SIGNS, weight).predict_proba(X)
        for one, weight in [(inner, WEIGHTS), (pipe(inner), WEIGHTS), (inner, None)]
    )
    assert np.allclose(bare, piped) and not np.allclose(bare, unweighted)


def test_a_search_chooses_by_weighted_scores():
    """Unweighted, it pays to call every row negative."""
    never = DummyClassifier(strategy="constant", constant=-1)
    search = GridSearchCV(Pipeline([("last", LOGISTIC)]), {"last": [never, LOGISTIC]}, cv=2)
    assert isinstance(fit(search, SIGNS).chosen_["last"], DummyClassifier)
    assert isinstance(fit(search, SIGNS, WEIGHTS).chosen_["last"], LogisticRegression)


@pytest.mark.long
def test_a_search_can_score_a_wrapper_and_a_classifier_with_a_score_of_its_own():
    class Scored(LogisticRegression):
        def score(self, X, y):
            return 7

    wrapped, scored = (
        fit(GridSearchCV(pipe(last), {}, cv=2, error_score="raise"), SIGNS, WEIGHTS).fitted.best_score_
        for last in (OneVsRestClassifier(LOGISTIC), Scored())
    )
    assert wrapped == fit(GridSearchCV(LOGISTIC, {}, cv=2), SIGNS, WEIGHTS).fitted.best_score_ and scored == 7


@pytest.mark.slow
def test_a_pipeline_scores_as_its_classifier_and_lost_weights_are_remarked_on(run, capsys):
    methods = {
        "bare": LOGISTIC,
        "piped": pipe(LOGISTIC),
        "neighbours": pipe(KNeighborsClassifier(1)),
        "sampled": make_sampling_pipeline(RandomOverSampler(), LOGISTIC),
        "vote": VotingClassifier([("a", LOGISTIC), ("b", KNeighborsClassifier(1))]),
    }
    results = run([methods], scenario="novel-task", shots=2)
    (bare, piped, *_), remarks = get_means(results), get_remarks(results)
    assert bare == piped > 0.6 and remarks[:2] == ["", ""]
    assert "KNeighborsClassifier takes no sample_weight" in remarks[2] and remarks[4] == remarks[2]
    assert "RandomOverSampler draws other rows" in remarks[3]
    assert f"Warning: neighbours: {remarks[2]}" in capsys.readouterr().err
    assert get_remarks(run([KNeighborsClassifier(1)])) == [""]  # these rows have no weights


@pytest.mark.parametrize("labels", [WORDS, CODES - 1, CODES * 5 + 1], ids=["words", "minus one", "gaps"])
@pytest.mark.parametrize(
    "estimator",
    [
        BOOSTER,
        LabelSpreading(gamma=0.5),
        SelfTrainingClassifier(LOGISTIC),
        GridSearchCV(LabelSpreading(), {"gamma": [0.5]}, cv=2, scoring="accuracy"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
def test_any_labels_go_in_and_come_back(estimator, labels):
    model, right = fit(estimator, labels), clone(estimator).fit(X, CODES)
    assert (model.predict(X) == np.unique(labels)[right.predict(X)]).all()
    assert (model.classes_ == np.unique(labels)).all()


@pytest.mark.parametrize("scenario", ["incremental", "multitask", "novel-task"])
@pytest.mark.slow
def test_other_libraries_by_name(scenario, run):
    methods = [
        "sklearn.semi_supervised.LabelSpreading[gamma=0.5]",
        "xgboost.XGBClassifier[n_estimators=5,n_jobs=1]",
        "lightgbm.LGBMClassifier[verbose=-1,min_child_samples=2,n_estimators=5,n_jobs=1]",
        "imblearn.ensemble.BalancedRandomForestClassifier[n_estimators=5]",
    ]
    results = run(methods, scenario=scenario, shots=10, metrics="accuracy,auc")
    assert min(get_means(results)) > 0.6 and min(get_means(results, "auc")) > 0.65
    assert results.summary["methods"][2]["parameters"]["verbose"] == -1


@pytest.mark.slow
def test_a_misspelt_keyword_is_remarked_on(run):
    results = run("lightgbm.LGBMClassifier[verbose=-1,n_estimators=1,num_leave=3,n_jobs=1]")
    assert re.fullmatch("'num_leave' is passed on .* 'num_leaves'.", get_remarks(results)[0])


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight={"oak": 20}),
        pipe(LogisticRegression(class_weight={"ash": 1, "elm": 1, "oak": 20, "yew": 3})),
        GridSearchCV(LOGISTIC, {"class_weight": [{"oak": 20}]}, cv=2),
        DummyClassifier(strategy="constant", constant="elm"),
        FrozenEstimator(clone(LOGISTIC).fit(X[:30], WORDS[:30])),
        CalibratedClassifierCV(FrozenEstimator(clone(LOGISTIC).fit(X[:30], WORDS[:30]))),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_what_names_a_label_keeps_its_meaning(estimator):
    assert (fit(estimator, WORDS).predict(X) == clone(estimator).fit(X, WORDS).predict(X)).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda label: FixedThresholdClassifier(BOOSTER, threshold=0.1, pos_label=label),
        lambda label: make_sampling_pipeline(
            RandomOverSampler(sampling_strategy={label: 400}, random_state=0), BOOSTER
        ),
        lambda label: GridSearchCV(
            BOOSTER, {"max_depth": [1, 4]}, cv=2, scoring=make_scorer(f1_score, pos_label=label)
        ),
    ],
    ids=["pos_label", "sampling_strategy", "scorer"],
)
@pytest.mark.filterwarnings("ignore:After over-sampling")
def test_labels_in_parameters_are_recoded_with_the_rest(make):
    codes, labels = np.minimum(CODES, 1), np.array([1, 2])
    assert (fit(make(1), labels[codes]).predict(X) == labels[make(0).fit(X, codes).predict(X)]).all()


@pytest.mark.filterwarnings("ignore:After over-sampling")
def test_a_choice_is_reported_in_the_users_labels_and_a_stranger_is_refused():
    grid = {"randomoversampler__sampling_strategy": [{"oak": 90}]}
    search = GridSearchCV(make_sampling_pipeline(RandomOverSampler(), BOOSTER), grid, cv=2)
    assert list(fit(search, WORDS).chosen_.values()) == [{"oak": 90}]
    with pytest.raises(ValueError, match=r"class_weight names 1\. .*'ash', 'elm', 'oak'"):
        fit(LogisticRegression(class_weight={1: 20}), WORDS)


def test_a_classifier_of_ones_own_gets_the_labels_that_it_can_take():
    class Signed(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.w_ = y @ X
            return self

        def predict(self, X):
            return np.where(X @ self.w_ > 0, 1, -1)

    class Counting(Signed):
        def fit(self, X, y):
            self.w_ = np.eye(len(np.bincount(y)))[y].T @ X
            return self

        def predict(self, X):
            return (X @ self.w_.T).argmax(axis=1)

    assert (fit(Signed(), SIGNS).predict(X) == Signed().fit(X, SIGNS).predict(X)).all()
    assert (fit(Counting(), WORDS).predict(X) == WORDS[Counting().fit(X, CODES).predict(X)]).all()


@pytest.mark.slow
def test_scores_of_pairs_never_pass_for_scores_of_classes(run):
    @dataclass
    class Plugin:
        name, scenarios = "plugin", ("incremental",)

        def fit(self, train, memory, seed):
            return pipe(SVC(decision_function_shape="ovo")).fit(train.X, train.y)

    pairs = SVC(decision_function_shape="ovo")
    methods = {
        "classes": SVC(),
        "pairs": pairs,
        "piped": pipe(pairs),
        "searched": GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2),
        "frozen": FrozenEstimator(clone(pairs).fit(X, WORDS)),
        "plugin": Plugin(),
    }
    auc = run([methods], metrics="accuracy,auc").trials.query("metric == 'auc'")["value"].tolist()
    assert auc[0] == auc[1] == auc[2] > 0.8 and np.isnan(auc[3:]).all()


def pick(columns):
    return make_pipeline(make_column_transformer(("passthrough", columns)), LOGISTIC)


@pytest.mark.slow
def test_columns_can_be_picked_by_name(run):
    choices = [[0, 2], ["a", "c"], pd.Index(["a", "c"]), make_column_selector("a|c"), [3]]
    methods = {str(index): pick(columns) for index, columns in enumerate(choices)}
    *same, other = get_means(run([methods], scenario="multitask"))
    assert len(set(same)) == 1 and other < same[0]


@pytest.mark.slow
def test_names_are_in_the_caches_key_and_not_in_the_datas_hash(run):
    plain, renamed = Data(FRAME, WORDS), Data(X, WORDS, feature_names=list("dbca"))
    assert hash_data(validate_data(plain)) == hash_data(validate_data(renamed))
    first, second = (get_means(run([pick(["a"])], dataset=data, cache=True)) for data in (plain, renamed))
    assert first > second


def test_only_those_who_ask_get_names():
    names = list("abcd")
    assert not hasattr(fit(pick([0]), WORDS, names=names).fitted, "feature_names_in_")
    backwards = FrozenEstimator(clone(LOGISTIC).fit(FRAME[names[::-1]], WORDS))
    with pytest.raises(ValueError, match="same order"):
        fit(backwards, WORDS, names=names).predict(X)


@pytest.mark.parametrize(
    ("method", "dataset", "message"),
    [
        (pick(["a"]), (X, WORDS), "have none. Give a DataFrame"),
        (pick(["aa"]), (FRAME, WORDS), "'aa', which is no feature of data. Did you mean 'a'"),
        (LOGISTIC, Data(X, WORDS, feature_names=["a"]), "Give one per column"),
        ("sklearn.svm.SVC[kernel=precomputed]", (X, WORDS), "Name a kernel"),
        ("sklearn.ensemble.VotingClassifier", (X, WORDS), "Build it in Python"),
    ],
)
def test_what_cannot_run_is_refused_first(method, dataset, message, run):
    with pytest.raises(BadInput, match=message):
        run([method], dataset=dataset)


@pytest.mark.slow
def test_scaling_is_named_where_it_harms(run, capsys):
    fitted = PCA(2).fit(np.abs(X))
    methods = {
        "counts": MultinomialNB(),
        "wrapped": OneVsRestClassifier(MultinomialNB()),
        "shifted": make_pipeline(MinMaxScaler(clip=True), MultinomialNB()),
        "frozen": make_pipeline(FrozenEstimator(fitted), LOGISTIC),
        "fitted": make_pipeline(FunctionTransformer(), fitted, LOGISTIC),
    }
    results = run([methods], dataset=(np.abs(X), WORDS))
    counts, wrapped, shifted, frozen, refitted = get_remarks(results)
    assert "scaling=none" in counts and wrapped == counts and not shifted
    assert "frozen PCA" in frozen and "scaling=none" in frozen and "refitted" not in frozen
    assert "The fitted PCA will be refitted" in refitted
    assert f"Warning: counts: {counts}" in capsys.readouterr().err
    assert get_remarks(run([methods], dataset=Data(np.abs(X), WORDS)))[:4] == [""] * 4
    assert "MinMaxScaler" in get_remarks(run([MultinomialNB(), LOGISTIC]))[0]


@pytest.mark.slow
def test_set_reaches_a_step(run):
    results = run([LOGISTIC, pipe(SVC())], set={"svc__gamma": 1e9})
    assert get_means(results)[1] == pytest.approx(1 / 3)  # so narrow a kernel sees no test row


def test_settings_that_partial_fit_refuses_are_refitted_at_each_stage(compare):
    methods = {
        "balanced": SGDClassifier(class_weight="balanced"),
        "stopping": OneVsRestClassifier(SGDClassifier(early_stopping=True)),
        "network": MLPClassifier(8, early_stopping=True, learning_rate_init=0.1),
        "plain": SGDClassifier(),
    }
    results = compare([methods], dataset=Data(X, WORDS), scenario="continual", shots="all")
    assert min(get_means(results, "last_accuracy")[:3]) > 0.6
    assert ["refitted" in remark for remark in get_remarks(results)] == [True, True, True, False]


def test_the_verdict_carries_what_held_a_classifier_back(compare):
    methods = {"full": LOGISTIC, "hasty": LogisticRegression(max_iter=1), "dummy": DummyClassifier()}
    results = compare([methods], dataset=Data(X, WORDS), scenario="holdout", shots="all", splits=5)
    assert [len(method["limits"]) for method in results.summary["methods"]] == [0, 1, 0]
    assert "hasty did not converge" in results.verdict


class Wary(GaussianNB):
    def fit(self, X, y):
        warnings.warn("These rows suit me poorly.", stacklevel=1)
        return super().fit(X, y)


def test_a_warning_in_most_trials_is_a_limit_of_the_verdict(compare):
    results = compare({"ncm": "ncm", "wary": Wary()}, scenario="holdout")
    assert "wary gave a warning" in results.verdict and "ncm gave" not in results.verdict
