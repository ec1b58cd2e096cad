"""Planning a comparison: whatever is wrong is found before anything is fitted or written."""

import sys

import numpy as np
import pandas as pd
import pytest

from benchkit import BadInput, Data


@pytest.mark.long
def test_the_report_names_the_methods_that_stayed_linear(compare):
    results = compare("multiple,noreg", set={"kernel": "rbf"}, splits=1, targets=1)
    assert "noreg stayed linear" in (results.folder / "report.md").read_text()


@pytest.mark.long
@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ("multipel", {}, "Did you mean 'multiple'"),
        (None, {}, "Name the methods"),
        ("SVC", {}, "--plugin FILE.py, or name a classifier in full"),
        ("sklearn.svm.SVC(C=10)", {}, "square brackets"),
        ("mean", {"dataset": "digits,isolet"}, "repeat --dataset"),
        ("mean,MEAN", {}, "listed twice"),
        ("multiple,kt-on-h", {}, "multiple runs in incremental or continual; kt-on-h runs in novel-task"),
        ("multiple", {"scenario": "multitask"}, "multiple runs in incremental"),
        ("sklearn.svm.SVM", {}, "Did you mean 'SV[CR]'"),
        ("sklearn.svm.SVC[C=-1]", {}, "'C' parameter"),
        ("sklearn.svm.SVR", {}, "not a classifier"),
        ("nowhere.Model", {}, "cannot be imported"),
        ([object()], {}, "Give a name, a method or a scikit-learn classifier"),
        ("mean", {"set": "kernal=rbf"}, "none of the methods"),
        ("mean", {"set": "kernel"}, "key=value"),
        ("mean", {"dataset": "digit"}, "Did you mean 'digits'"),
        ("mean", {"dataset": ["blobs", "blobs"]}, "listed twice"),
        ("mean", {"dataset": "absent.csv"}, "absent.csv"),
        ("mean", {"dataset": Data(np.full((9, 2), np.nan), np.arange(9))}, r"X\[0, 0\] is nan"),
        ("mean", {"dataset": Data(np.ones((9, 2)), np.arange(8))}, "one value per row"),
        ("mean", {"dataset": 5}, "type int is no data set"),
        ("mean", {"dataset": "synthetic-tree[tasks=4]"}, "--scenario multitask"),
        ("mean", {"classes": "0,1"}, "at least 3 classes"),
        ("mean", {"classes": "0,1,cat"}, "no class or group called 'cat'"),
        ("mean", {"scenario": "incremental[test=0]"}, "test must be a whole number"),
        ("mean", {"metrics": "acuracy"}, "Did you mean 'accuracy'"),
        ("mean", {"metrics": "new_accuracy", "scenario": "multitask"}, "only in incremental"),
        ("mean", {"shots": 0}, "at least 1"),
        ("mean", {"targets": 9}, "more than the 4"),
        ("mean", {"plugin": "absent.py"}, "Cannot read the plugin"),
        ("mean", {"config": "absent.toml"}, "Cannot read the config"),
        ("mean", {"track": True, "tracking_uri": "localhost:5000"}, "http://host:port"),
    ],
)
def test_bad_input_is_rejected_before_anything_is_written(methods, options, message, compare, tmp_path):
    with pytest.raises(BadInput, match=message):
        compare(methods, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.long
@pytest.mark.parametrize("options", ["multiple[D=1]", "multiple --shots 150", "multiple --splits x"])
def test_the_command_exits_2_on_bad_input(options, cli):
    result = cli.run(f"compare --methods {options}", 2)
    assert not result.stdout and "Error" in result.stderr


@pytest.mark.long
def test_arrays_and_frames_give_the_same_scores(compare):
    X, y = np.random.default_rng(0).normal(size=(240, 3)), np.repeat(["a", "b", "c"], 80)
    frame = pd.DataFrame(X, columns=list("uvw")).assign(label=y)
    results = compare("mean", dataset={"pair": (X, y), "frame": frame}, metrics="accuracy")
    means = results.scores.query("metric == 'accuracy'").groupby("dataset")["mean"].apply(list)
    assert means["pair"] == means["frame"]


def test_a_readers_warning_comes_before_the_refusal_that_it_explains(compare, capsys):
    X, y = np.random.default_rng(0).normal(size=(241, 3)), [*np.repeat(["a", "b", "c"], 80), "A"]
    with pytest.raises(BadInput, match="class 'A' has 1 row"):
        compare("mean", dataset=(X, y))
    assert "case" in capsys.readouterr().err


@pytest.mark.long
@pytest.mark.parametrize("scenario", ["incremental", "multitask", "novel-task"])
def test_scikit_learn_classifiers_by_name_and_as_instances(scenario, compare):
    from sklearn.ensemble import RandomForestClassifier

    methods = ["sklearn.ensemble.RandomForestClassifier[n_estimators=3]", RandomForestClassifier(3)]
    results = compare(
        methods, scenario=scenario, metrics="accuracy,auc", targets=1 if scenario != "multitask" else None
    )
    assert results.ok and (results.tests["difference"] == 0).all()  # so both were seeded alike
    assert (results.scores.query("metric == 'auc'")["mean"] > 0.55).all()


def test_classes_defined_in_a_script_run_in_workers_and_are_cached_by_their_code(shell):
    script = """
import numpy as np, benchkit
from sklearn.base import BaseEstimator, ClassifierMixin

class Constant(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.label_ = np.unique(y)[PLACE]
        return self
    def predict(self, X):
        return np.full(len(X), self.label_)

results = benchkit.compare([Constant()], splits=1, shots=5, targets=2, jobs=2, track=False)
print(results.ok, results.summary["trials"]["run"])
"""
    for place, expected in (("0", "True 2"), ("0", "True 0"), ("1", "True 2")):
        assert (
            shell.run(["-c", script.replace("PLACE", place)], program=[sys.executable]).stdout.strip()
            == expected
        )


@pytest.mark.long
@pytest.mark.parametrize(("rows", "majority"), [(50, []), (150, [0.75])])
def test_imbalanced_classes_add_balanced_accuracy_and_the_majoritys_share(compare, rows, majority):
    y = np.repeat([0, 1], [50, rows])
    data = Data(np.random.default_rng(0).normal(size=(len(y), 2)) + y[:, None], y)
    results = compare("mean", dataset=data, scenario="holdout", shots=5, splits=1, metrics="accuracy")
    (record,), table = results.summary["datasets"], pd.read_parquet(results.folder / "measurements.parquet")
    assert record["tested"] == ["accuracy"] and ("balanced_accuracy" in record["metrics"]) == bool(majority)
    assert table.query("metric == 'majority'")["value"].tolist() == majority
