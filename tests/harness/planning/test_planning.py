import sys
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pytest

from benchkit import BadInput, Data
from benchkit.planning.methods import list_entries
from benchkit.planning.options import gather_options
from benchkit.planning.plan import make_plan
from benchkit.registry.parameters import build, get_parameters, sweep
from benchkit.registry.discovery import Registry
from benchkit.registry.specs import parse_spec, split_list


@dataclass
class Knobs:
    C: float | None = None
    levels: int = 5
    kernel: Literal["linear", "rbf"] = "linear"
    column: str | None = None
    lambdas: tuple[float, ...] = ()
    fast: bool = False


def built(text):
    name, given = parse_spec(text)
    return [build(Knobs, name, values) for values in sweep(get_parameters(Knobs), given)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k[]", [Knobs()]),
        ("k[C=1e-3, levels = 2, kernel=RBF, fast=true]", [Knobs(C=0.001, levels=2, kernel="rbf", fast=True)]),
        ("k[C=none,column=007]", [Knobs(column="007")]),
        ("k[column='None']", [Knobs(column="None")]),
        ('k[column="a, b]"]', [Knobs(column="a, b]")]),
        ("k[column=width (cm)]", [Knobs(column="width (cm)")]),
        ("k[levels=[2,3],C=1]", [Knobs(levels=2, C=1), Knobs(levels=3, C=1)]),
        ("k[lambdas=[0,0.5]]", [Knobs(lambdas=(0, 0.5))]),
        ("k[lambdas=1]", [Knobs(lambdas=(1,))]),
        ("k[lambdas=[[0],[0,1]]]", [Knobs(lambdas=(0,)), Knobs(lambdas=(0, 1))]),
        ("data[1].csv[levels=2]", [Knobs(levels=2)]),
    ],
)
def test_brackets(text, expected):
    assert built(text) == expected


def test_commas_inside_brackets_do_not_split():
    assert split_list("a, b[x=[1,2],y='],'],it's,") == ["a", "b[x=[1,2],y='],']", "it's"]


def labels(items, settings=None, scenario=None):
    return [
        entry.label
        for entry in make_plan(
            gather_options({"methods": items, "set": settings, "scenario": scenario}), Registry()
        ).entries
    ]


@pytest.mark.long
def test_labels():
    assert labels(["h-cascade[levels=[2,3,5]]"]) == [f"h-cascade[levels={count}]" for count in (2, 3, 5)]
    assert labels(["MULTIpLE", "MultiKT-OVA", "H"], {"kernel": "rbf"}) == ["MULTIpLE", "MultiKT-OVA", "H"]
    assert labels(["multiple"], {"kernel": ["linear", "rbf"]}) == [
        "multiple[kernel=linear]",
        "multiple[kernel=rbf]",
    ]


@pytest.mark.long
def test_all_puts_the_reference_first_and_repeats_nothing():
    everything = labels(["all"])
    assert everything[0] == "multiple" and "h-cascade" in everything and "kt-on-h" not in everything
    assert labels(["batch", "all"]) == ["batch", *(name for name in everything if name != "batch")]
    assert labels(["all"], scenario="multitask")[0] == "h-cascade"


def test_brackets_win_over_set():
    entries = list_entries(["multiple[kernel=linear]", "multikt"], {"kernel": "rbf"}, Registry())
    assert [entry.method.kernel for entry in entries] == ["linear", "rbf"]


@pytest.mark.slow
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
        ("mean[nois=1]", {}, "Did you mean 'noise'"),
        ("mean[noise=much]", {}, "noise must be a number, not 'much'"),
        ("mean[noise=nan]", {}, "must be a number"),
        ("mean[noise=1", {}, "closing ]"),
        ("mean[noise]", {}, r"name\[key=value\]"),
        ("mean[noise=1,noise=2]", {}, "twice"),
        ("mean[noise=[]]", {}, "lists no value"),
        ("multiple[kernel=cubic]", {}, "linear or rbf"),
        ("multiple[C=-1]", {}, "C is -1.0; give a number above 0"),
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
        ("mean", {"scenario": "incremental[test=0]"}, "test is 0; give a whole number"),
        ("mean", {"metrics": "acuracy"}, "Did you mean 'accuracy'"),
        ("mean", {"metrics": "new_accuracy", "scenario": "multitask"}, "only in incremental"),
        ("mean", {"shots": "5,x"}, "whole number, not 'x'"),
        ("mean", {"shots": 0}, "at least 1"),
        ("mean", {"splits": 0}, "at least 1"),
        ("mean", {"targets": 9}, "more than the 4"),
        ("mean", {"alpha": 5}, "between 0 and 1"),
        ("mean", {"pairs": "some"}, "reference or all"),
        ("mean", {"timeout": 0}, "above 0"),
        ("mean", {"split": 3}, "Did you mean 'splits'"),
        ("mean", {"plugin": "absent.py"}, "Cannot read the plugin"),
        ("mean", {"config": "absent.toml"}, "Cannot read the config"),
        ("mean", {"track": True, "tracking_uri": "localhost:5000"}, "http://host:port"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(methods, options, message, compare, tmp_path):
    with pytest.raises(BadInput, match=message):
        compare(methods, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "options", ["multipel", "multiple[D=1]", "multiple --shots 150", "multiple --splits x"]
)
def test_the_command_exits_2_on_bad_input(options, shell):
    result = shell.run(f"compare --methods {options}", 2)
    assert not result.stdout and "Error" in result.stderr


def test_config_files(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "rows.csv").touch()
    text = 'methods = ["a", "b[k=1]"]\ndataset = "rows.csv[label=y]"\n'
    text += 'plugin = "p.py"\nshots = [5, 2]\nsplits = "3"\n'
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (folder / "run.toml").write_text(
            text + "no-track = true\n[set]\nkernel = 'rbf'\n", encoding, newline="\r\n"
        )
        options = gather_options({"config": folder / "run.toml", "splits": 7, "set": {"C": 1}})
        assert (options.methods, options.shots, options.splits, options.track) == (
            ("a", "b[k=1]"),
            (2, 5),
            7,
            False,
        )
        assert options.set == {"kernel": "rbf", "C": 1}
        assert (options.dataset, options.plugin) == ((f"{folder}/rows.csv[label=y]",), (folder / "p.py",))


@pytest.mark.parametrize(
    ("text", "message"),
    [("methods = a", "not TOML"), ("shot = 5", "Did you mean 'shots'"), ("seed = 1.5", "whole")],
)
def test_bad_config_files(text, message, tmp_path):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(BadInput, match=message):
        gather_options({"config": tmp_path / "run.toml"})


@pytest.mark.long
def test_arrays_and_frames_give_the_same_scores(compare):
    X, y = np.random.default_rng(0).normal(size=(240, 3)), np.repeat(["a", "b", "c"], 80)
    frame = pd.DataFrame(X, columns=list("uvw")).assign(label=y)
    results = compare("mean", dataset={"pair": (X, y), "frame": frame}, metrics="accuracy")
    means = results.scores.query("metric == 'accuracy'").groupby("dataset")["mean"].apply(list)
    assert means["pair"] == means["frame"]
    for given, sets in (([X, y], 1), (((X, y), (X, y)), 2), ([frame, frame], 2)):
        assert len(gather_options({"dataset": given}).dataset) == sets


def test_a_readers_warning_comes_before_the_refusal_that_it_explains(compare, capsys):
    X, y = np.random.default_rng(0).normal(size=(241, 3)), [*np.repeat(["a", "b", "c"], 80), "A"]
    with pytest.raises(BadInput, match="class 'A' has 1 row"):
        compare("mean", dataset=(X, y))
    assert "case" in capsys.readouterr().err


def test_an_empty_column_is_named_as_the_cause(compare):
    frame = pd.DataFrame({"u": [np.nan, 0.2, 0.1, 0.7], "notes": np.nan, "label": list("abab")})
    with pytest.raises(BadInput, match="ignore=notes"):
        compare("mean", dataset=frame)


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


def test_an_estimator_that_takes_keyword_arguments():
    class Booster:
        def __init__(self, objective="log", **kwargs):
            self.objective, self.depth = objective, kwargs.get("depth", 6)

        def get_params(self, deep=True):
            return vars(self)

    assert vars(build(Booster, "booster", parse_spec("b[depth=3]")[1])) == {"objective": "log", "depth": 3}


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


def test_help_imports_nothing_heavy(shell):
    log = shell.run("-X importtime -m benchkit --help", program=[sys.executable]).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in imported and not imported & {"mlflow", "sklearn", "scipy", "numba", "numpy", "pandas"}
