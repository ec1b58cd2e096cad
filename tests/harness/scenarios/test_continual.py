import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB

import benchkit
from benchkit import BadInput, Data, Outcome, Split, Trial, sampling
from benchkit.metrics import stages as metrics
from benchkit.reports.findings import Findings
from benchkit.results.summary import parse_summary
from benchkit.scenarios.continual import Continual
from benchkit.tracking import layout

GIVEN = "continual[base=4,increment=2,order=given]"
SEEN = []


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return Data(X / 16, y, columns={"part": np.resize(["train", "test"], len(y))})


@pytest.fixture
def run(compare, digits):
    return lambda methods, **options: compare(
        methods, **{"dataset": digits, "scenario": GIVEN, "shots": "all", "cache": False} | options
    )


def get_means(results):
    return {(row.method, row.metric): row.mean for row in results.scores.itertuples()}


class Spy:
    """Hides what it can on itself and on its model, and keeps the labels that it met."""

    name, scenarios = "spy", ("continual",)

    def fit(self, train, memory, seed):
        SEEN.append((train, memory and dict(memory), hasattr(self, "hidden")))
        self.hidden, self.kept = (
            train,
            {"labels": [*(memory or {}).get("labels", ()), *set(train.y.tolist())]},
        )
        return self

    def carry(self, model, train, memory):
        return model.kept

    def predict(self, X):
        self.kept["test rows"] = X
        SEEN.append(len(X))
        return np.full(len(X), self.kept["labels"][-1])


def test_the_metrics_of_a_case_solved_by_hand():
    matrix, introduced = [[80], [90, 60], [70, 75, 50]], np.repeat(range(3), 100)
    hits = np.array([np.arange(300) % 100 < np.array([*row, 0, 0])[introduced] for row in matrix])
    outcome = Outcome(
        introduced, np.where(hits[-1], introduced, -1), np.arange(3), introduced=introduced, hits=hits
    )
    expected = {
        metrics.AverageAccuracy: 73.33,
        metrics.LastAccuracy: 65,
        metrics.Forgetting: 10,
        metrics.BackwardTransfer: 2.5,
        metrics.HarmonicAccuracy: 66.04,
    }
    assert {one: 100 * one().score(outcome) for one in expected} == pytest.approx(expected, abs=0.005)


@pytest.mark.long
def test_a_whole_run_gives_the_reference_figures(run):
    expected = {
        "simplecil": (89.98, 93.89, 3.52),
        "slda": (93.99, 97.24, 2.59),
        "finetune": (18.93, 43.60, 99.08),
        "multiple[C=1]": (82.74, 91.29, 5.91),
    }
    results = run(list(expected), splits=10)
    means = get_means(results)
    for method, figures in expected.items():
        found = [
            100 * means[method, metric] for metric in ("last_accuracy", "average_accuracy", "forgetting")
        ]
        assert found == pytest.approx(figures, abs=0.12)
    assert set(results.trials["split"]) == {0} and len(results.scores) == 4 * 7
    stages = results.stages[results.stages["method"] == "slda"]
    assert stages["classes"].tolist() == [4, 6, 8, 10] and (stages["n"] == 10).all()
    assert stages["accuracy"].mean() == pytest.approx(means["slda", "average_accuracy"])
    assert stages["memory_bytes"].iloc[-1] == means["slda", "memory_bytes"]
    assert benchkit.load(results.folder).summary["stages"] == results.summary["stages"]


@pytest.mark.long
def test_only_the_measured_memory_passes_from_stage_to_stage(run, digits):
    SEEN.clear()
    results = run([Spy()], shots=3, splits=1)
    fits, asked = SEEN[::2], SEEN[1::2]
    assert [sorted(set(train.y.tolist())) for train, _, _ in fits] == [[0, 1, 2, 3], [4, 5], [6, 7], [8, 9]]
    assert [len(train.y) for train, _, _ in fits] == [np.sum(digits.y[::2] < 4), 6, 6, 6]
    assert [memory and sorted(memory) for _, memory, _ in fits] == [None, *[["labels"]] * 3]
    assert not any(hid or train.task is not None for train, _, hid in fits)
    assert asked == [np.sum(digits.y[1::2] < classes) for classes in (4, 6, 8, 10)]
    sizes = [len(pickle.dumps({"labels": list(range(classes))}, 5)) for classes in (4, 6, 8, 10)]
    assert results.stages["memory_bytes"].tolist() == sizes


@pytest.mark.long
def test_scaling_is_fitted_on_the_base_stage(run, digits):
    SEEN.clear()
    run([Spy()], dataset=Data(digits.X, digits.y, scaling="standard"), splits=1)
    base, later = SEEN[0][0].X, SEEN[2][0].X
    assert np.abs(base.mean(axis=0)).max() < 1e-9 < 0.5 < np.abs(later.mean(axis=0)).max()


@pytest.mark.long
def test_classifiers_learn_by_partial_fit_or_are_refitted_and_the_report_says_which(run, digits):
    X = digits.X + np.random.default_rng(0).normal(0, 0.1, digits.X.shape)  # no feature is constant
    methods = {"bayes": GaussianNB(), "ridge": RidgeClassifier()}
    results = run(methods, dataset=Data(X, digits.y, columns=digits.columns))
    train, test = (X[::2], digits.y[::2]), (X[1::2], digits.y[1::2])
    for name, model in methods.items():
        expected = [
            model.fit(*(part[train[1] < end] for part in train)).score(
                *(part[test[1] < end] for part in test)
            )
            for end in (4, 6, 8, 10)
        ]
        assert results.stages[results.stages["method"] == name]["accuracy"].tolist() == pytest.approx(
            expected
        )
    means, shown = get_means(results), " ".join(repr(results).split())
    assert means["ridge", "memory_bytes"] > train[0].nbytes > 20 * means["bayes", "memory_bytes"]
    assert "bayes (note 1)" in shown and "Note 1: Learnt stage by stage" in shown
    assert "ridge (note 2)" in shown and "partial_fit, so it was refitted" in shown.partition("Note 2")[2]
    for name in ("report.html", "report.md", "table.tex"):
        assert "so it was refitted" in (results.folder / name).read_text(encoding="utf-8")


@pytest.mark.long
def test_a_class_still_to_come_is_never_predicted(run, digits):
    names = np.array([f"digit {label}" for label in digits.y])
    barely = SGDClassifier(learning_rate="constant", eta0=1e-6, shuffle=False)
    assert run([barely], dataset=Data(digits.X - 0.5, names), metrics="last_accuracy,auc").ok
    failed = run([GaussianNB(var_smoothing=0)], dataset="blobs[count=8]").trials
    assert "NaN while some classes have no rows" in failed["message"][0]


@pytest.mark.long
def test_a_failure_in_one_stage_fails_the_chain(run):
    @dataclass
    class Tired(Spy):
        def carry(self, model, train, memory):
            return 1 / (6 not in train.y) and model.kept

    results = run(["simplecil", Tired()])
    assert set(results.trials[results.trials["method"] == "spy"]["status"]) == {"error"}
    assert set(results.stages["method"]) == {"simplecil"} and "ZeroDivisionError" in repr(results)


@pytest.mark.parametrize(
    "classes, options, sizes",
    [
        (10, {}, [4, 2, 2, 2]),
        (3, {}, [2, 1]),
        (100, {}, [50] + [10] * 5),
        (10, {"base": 3, "increment": 3}, [3, 3, 3, 1]),
    ],
)
def test_the_stages(classes, options, sizes):
    data = Data(np.zeros((5 * classes, 1)), np.arange(5 * classes) % classes)
    orders = set()
    for number in range(4):
        (trial,) = Continual(**options).trials(data, Split(0, number, ("all",)))
        assert list(map(len, trial.stages)) == sizes
        orders.add(str(trial.stages))
    assert len(orders) > 1


@pytest.mark.long
def test_other_orders_are_other_units_and_other_fits(run):
    options = {"scenario": "continual", "splits": 3, "cache": True}
    first, again = run("simplecil", **options), run("simplecil", **options)
    assert first.summary["units"][0] | {"dataset": ""} == {
        "dataset": "",
        "kind": "split",
        "counts": [3],
        "splits": [3],
    }
    assert again.summary["trials"]["cached"] == 3 and again.summary["stages"] == first.summary["stages"]
    assert (
        run("simplecil", **options | {"scenario": "continual[increment=3]"}).summary["trials"]["cached"] == 0
    )


@pytest.mark.long
def test_mlflow_gets_a_step_per_stage(run):
    results = run("simplecil")
    (tracked,) = layout.method_runs(Findings(*parse_summary(results.summary, results.trials)))
    curve = [(step, value) for key, value, step in tracked.metrics if key == "stage_accuracy"]
    assert curve == list(enumerate(results.stages["accuracy"]))


def test_bad_designs_are_refused(run, digits):
    with pytest.raises(BadInput, match=r"base=10 leaves none of the 10 classes.*at most base=9"):
        run("simplecil", scenario="continual[base=10]")
    with pytest.raises(BadInput, match="class '3' has no training row"):
        run("simplecil", dataset=digits.take((digits.y != 3) | (digits.columns["part"] == "test")))

    class Twice:
        name, like, shots, metrics = "twice", ("continual",), ("all",), ("forgetting",)

        def trials(self, data, split):
            train, test = (sampling.select_rows(data, [np.arange(start, start + 10)]) for start in (0, 10))
            yield Trial("all", "all", train, test, stages=[range(6), range(5, 10)])

    with pytest.raises(BadInput, match="each class in one stage"):
        run("simplecil", scenario=Twice())


@pytest.mark.slow
def test_workers_and_dask_give_the_same_scores_and_the_figures_are_drawn(run, figures):
    from distributed import LocalCluster

    def score(**options):
        results = run(["herding", SGDClassifier()], scenario="continual", shots=[5, "all"], **options)
        assert results.ok
        return results, results.trials[results.trials["metric"].isin(Continual.metrics)]["value"].tolist()

    results, expected = score(out="here")
    assert {"stages-5.png", "matrices-all.pdf", "cost.png"} <= {
        path.name for path in results.folder.glob("figures/*")
    }
    assert score(jobs=2)[1] == expected
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert score(jobs=None, scheduler=cluster.scheduler_address)[1] == expected
