"""The domains scenario: what reaches a method, and what the report makes of it."""

import copy
import pickle
import re
import shutil
import subprocess
from dataclasses import dataclass, replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit import BadInput, Data, Split
from benchkit.fitting.problems import Features
from benchkit.fitting.workspace import Workspace
from benchkit.planning.steps import pose_problem
from benchkit.planning.trials import validate_trials
from benchkit.registry.info import MethodInfo
from benchkit.scenarios.domains import Domains

both_designs = pytest.mark.parametrize("design", ["held-out", "full"])


def make_data(names=("lab", "field"), rows=30, **columns):
    """Three classes, sorted within each domain as files often are."""
    y, domain = np.tile(np.repeat([0, 1, 2], rows // 3), len(names)), np.repeat(np.arange(len(names)), rows)
    X = (5 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(len(y), 3)) + domain[:, None]) * (
        1 + domain[:, None]
    )
    return Data(X, y, scaling="standard", columns={"domain": np.array(names)[domain], **columns})


def draw(data, shots=(0,), number=0, **options):
    trials = list(Domains(**{"source": ("lab",)} | options).trials(data, Split(0, number, shots)))
    list(validate_trials(trials, data))
    return trials


def receive(data, trial):
    """What `fit` and `predict` are given."""
    space = Workspace(Features("", data.X, {}, data.scaling))
    rows = space.scale_trial(pose_problem(trial, Split(0, 0, (0,))), MethodInfo())
    return rows.gather_train(slice(None)), rows.gather_test(slice(None))[0]


@dataclass
class Given:
    name = "given"
    data: object

    def load(self):
        return self.data


@dataclass
class Reader:
    """1-NN, after doing something with the rows."""

    name = "reader"
    scenarios = ("classes",)
    action: object = None

    def fit(self, train, memory, seed):
        if self.action:
            self.action(train)
        return KNeighborsClassifier(1).fit(train.X, train.y)


class Masked(BaseEstimator):
    """Of SKADA's convention."""

    def fit(self, X, y, sample_domain=None):
        is_target = sample_domain < 0
        assert is_target.sum() == 24 and (y[is_target] == -1).all() and (y[~is_target] >= 0).all()
        self.model_ = KNeighborsClassifier(1).fit(X[~is_target], y[~is_target])

    def predict(self, X, sample_domain=None):
        assert (sample_domain < 0).all()
        return self.model_.predict(X)


@pytest.fixture
def run(compare):
    def run(methods, data=None, **options):
        return compare(
            methods,
            **{"dataset": Given(data or make_data()), "scenario": "domains", "shots": [0], "cache": False}
            | options,
        )

    return run


def test_at_no_shots_other_target_labels_change_nothing_that_a_method_gets():
    data = make_data()
    other = replace(data, y=np.r_[data.y[:30], np.random.default_rng(1).permutation(data.y[30:])])
    first, second = (receive(one, draw(one, design="full", standardise="each")[0]) for one in (data, other))
    assert pickle.dumps(first) == pickle.dumps(second)


@both_designs
def test_no_target_label_reaches_a_method_even_through_the_order_of_rows(design):
    data, places = make_data(), []
    for number in range(100):
        (trial,) = draw(data, number=number, design=design)
        assert trial.train.rows.max() < 30 <= trial.unlabelled.min() and not trial.train.is_target.any()
        places.append(data.y[np.r_[trial.unlabelled, trial.test.rows]])
    assert np.abs(np.mean(places, axis=0) - 1).max() < 0.35  # the labels are 0, 1 and 2


@both_designs
def test_each_target_row_has_its_role(design):
    data = make_data()
    for trial in draw(data, (0, 2), design=design):
        labelled = trial.train.rows[trial.train.is_target]
        assert np.bincount(data.y[labelled], minlength=3).tolist() == [trial.shots] * 3
        assert len(trial.train.rows) - len(labelled) == (30 if design == "full" else 24)
        assert trial.transductive == (design == "full")
        if design == "full":
            assert sorted(trial.unlabelled) == sorted(trial.test.rows)
        apart = [labelled, trial.unlabelled, *[trial.test.rows] * (design != "full")]
        assert sorted(np.concatenate(apart)) == list(range(30, 60))


def test_a_scenario_that_hides_its_transduction_is_refused(run):
    class Hiding(Domains):
        def trials(self, data, split):
            return (replace(trial, transductive=False) for trial in super().trials(data, split))

    with pytest.raises(BadInput, match="among the unlabelled rows"):
        run(Reader(), scenario=Hiding(design="full"))


@both_designs
@pytest.mark.parametrize("standardise", ["source", "each"])
def test_scaling_by_hand(design, standardise):
    data = make_data()
    (trial,) = draw(data, (2,), design=design, standardise=standardise)
    train, test = receive(data, trial)
    source, labelled = (data.X[trial.train.rows[trial.train.is_target == side]] for side in (False, True))
    basis = source if standardise == "source" else np.r_[labelled, data.X[trial.unlabelled]]
    for got, raw, by in [
        (train.X[~train.is_target], source, source),
        (train.X[train.is_target], labelled, basis),
        (train.unlabelled, data.X[trial.unlabelled], basis),
        (test, data.X[trial.test.rows], basis),
    ]:
        np.testing.assert_allclose(got, (raw - by.mean(axis=0)) / by.std(axis=0), atol=1e-12)


@pytest.mark.parametrize(("design", "shots"), [("held-out", (0, 2)), ("full", (2,))])
def test_a_tested_subject_is_learnt_from_in_neither_domain(design, shots):
    data = make_data(subject=np.arange(60) % 5)
    subject = data.columns["subject"]
    for trial in draw(data, shots, design=design):
        assert set(subject[trial.train.rows]) == set(range(5)) - set(subject[trial.test.rows])
    assert "A tested subject's rows leave the source" in " ".join(
        Domains(design=design).describe_data(data, benchkit.Split(0, 0, (0,)))
    )


def test_official_parts():
    part = np.array(["train", "train", "train", "val", "test"])[np.arange(60) % 5]
    (trial,) = draw(make_data(part=part), (1,))
    assert set(part[trial.train.rows]) == set(part[trial.unlabelled]) == {"train"}
    assert sorted(trial.test.rows) == list(range(34, 60, 5))


def test_a_domain_without_official_parts_is_divided_by_itself():
    data = make_data(part=np.where((np.arange(60) % 2 == 0) & (np.arange(60) < 30), "test", "train"))
    assert len(draw(data)[0].test.rows) == 6
    assert Domains().describe_data(data, benchkit.Split(0, 0, (0,))) == [
        "For the target lab: The test rows are the official test part.",
        "For the target field: The test rows are a fifth of each class.",
    ]


@pytest.mark.long
def test_a_class_that_a_domain_lacks(run):
    results = run(Reader(), make_data().take(np.arange(50)), scenario="domains[design=full]")
    assert "Domain field lacks class 2" in " ".join(results.summary["notes"])
    scores = results.trials.query("metric == 'accuracy'").set_index("target")["value"]
    assert results.ok and 0.5 < scores["field → lab"] <= 2 / 3 < scores["lab → field"]


def test_pairs_are_in_order_and_names_ignore_case():
    assert [trial.target for trial in draw(make_data((10, 2, 1)), source=("2",))] == ["2 → 1", "2 → 10"]
    assert [trial.target for trial in draw(make_data(), source=(), target=("LAB",))] == ["field → lab"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (replace(make_data(), columns={}), {}, "Name their column with domain="),
        (make_data(["lab"]), {}, "only the domain 'lab'"),
        (
            make_data(),
            {"scenario": "domains[target=feld]"},
            "no domain called 'feld'. Choose from field, lab",
        ),
        (make_data(), {"scenario": "domains[source=lab,target=lab]"}, "are one domain"),
        (make_data(), {"scenario": "domains[design=half]"}, "held-out or full"),
        (make_data(), {"shots": [2, 9]}, "has 8 rows besides its test rows.*--shots 2"),
        (make_data(), {"shots": [10], "scenario": "domains[design=full]"}, "leaves no target row"),
        (make_data(), {"shots": ["all"]}, "whole number"),
        (make_data().take(np.arange(40)), {}, "in field → lab, the source has fewer than two classes"),
        (make_data(rows=3), {}, "no class has a second row"),
        (replace(make_data(), scaling="unit"), {"scenario": "domains[standardise=each]"}, "scaling=standard"),
        (
            make_data(subject=np.arange(60) % 5),
            {"scenario": "domains[design=full]"},
            "subject.*design=held-out",
        ),
    ],
)
def test_bad_input(run, data, options, message):
    with pytest.raises(BadInput, match=message):
        run(Reader(), data, **options)


@pytest.mark.slow
@both_designs
def test_only_those_who_read_test_rows_are_marked_and_the_cache_remembers(run, design):
    readers = {
        "by-name": Reader(lambda train: train.unlabelled),
        "whole": Reader(vars),
        "copied": Reader(copy.copy),
    }
    methods = [{"blind": Reader(), **readers, "plain": KNeighborsClassifier(1)}]
    for _ in range(2):
        results = run(methods, scenario=f"domains[design={design}]", cache=design == "full")
        assert set(re.findall(r"([\w-]+)†", repr(results))) == (set(readers) if design == "full" else set())
    assert (results.summary["trials"]["run"] == 0) == (design == "full")
    assert ("design is transductive" in " ".join(results.summary["notes"])) == (design == "full")


@pytest.mark.long
def test_an_estimator_that_takes_sample_domain_gets_no_target_label(run):
    data = make_data()
    results = run([{"masked": Masked()}, "source-only"], replace(data, y=data.y - 1), shots=[0, 2])
    scores = results.scores.query("metric == 'accuracy'").groupby("method")["mean"].apply(list)
    assert results.ok and scores["masked"] == scores["source-only"]
    assert "Gets the labelled target rows without their labels" in " ".join(repr(results).split())


@pytest.mark.long
def test_a_function_by_import_path(run, tmp_path, monkeypatch):
    code = "from sklearn.svm import SVC\ndef make(C: float = 1): return SVC(C=C)\ndef other(): return 1"
    (tmp_path / "makers.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    methods = run("makers.make[C=[2,3]]").summary["methods"]
    assert [method["parameters"] for method in methods] == [{"C": 2}, {"C": 3}]
    with pytest.raises(BadInput, match="returns no estimator"):
        run("makers.other")


@pytest.mark.slow
def test_the_table_by_pair_marks_harm_against_the_baseline_with_the_same_classifier(run):
    weak = "[classifier=sklearn.dummy.DummyClassifier]"
    methods = [
        "source-only",
        {"weak": f"source-only{weak}", "same": f"pooled{weak}"},
        "sklearn.dummy.DummyClassifier",
    ]
    results = run(methods, make_data(("lab", "field", "web")), scenario="domains[standardise=each]")
    table = (results.folder / "report.md").read_text().partition("by pair of domains")[2]
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[2:-1]] for line in re.findall(r"^\|.*", table, re.M)[:6]
    )
    assert (
        header == ["F→L", "F→W", "L→F", "L→W", "W→F", "W→L", "mean"] and "F: field, L: lab, W: web." in table
    )
    own = results.trials.query("metric == 'accuracy' and method == 'source-only' and target != ''")
    means = 100 * own.groupby("target")["value"].mean()
    assert list(map(float, rows[0])) == pytest.approx([*means, means.mean()], abs=0.051)
    assert rows[1:] == [["33.3"] * 7, ["33.3"] * 7, ["33.3 ↓"] * 7]
    assert repr(benchkit.load(results.folder)) == repr(results)


@pytest.mark.slow
def test_many_pairs_make_even_tables_that_fit_the_page(run):
    methods = {f"a rather long name, {number}": Reader() for number in range(5)}
    results = run([methods], make_data(range(5), rows=9), scenario="domains[design=full]")
    latex = (results.folder / "details.tex").read_text()
    assert all(latex.count(f"{a} $\\to$ {b}") == 1 for a in range(5) for b in range(5) if a != b)
    assert "by pair of domains" in latex
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    body = r"\begin{document}\input{table.tex}\input{details.tex}\end{document}"
    (results.folder / "paper.tex").write_text(r"\documentclass{article}\usepackage{booktabs}" + body)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=results.folder, capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
