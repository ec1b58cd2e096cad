"""--tune, from the outside."""

import time
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import benchkit
from benchkit import BadInput
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan

DESIGNS = [
    ("incremental", [1, 5]),
    ("holdout", ["all"]),
    ("multitask[mode=multiclass]", [6]),
    ("novel-task", [1, 10]),
    ("continual", [3]),
    ("episodes[ways=3,episodes=6]", [1]),
    ("domains", [0, 1, 3]),
]


class Nearest:
    def __init__(self, train, column):
        self.x, self.y, self.column = train.X[:, column], train.y, column

    def predict(self, X):
        return self.y[np.abs(X[:, [self.column]] - self.x).argmin(axis=1)]


@dataclass
class OneColumn:
    """Only column 2 tells the classes apart."""

    name = "one-column"
    scenarios = ("classes", "novel-task")
    space: ClassVar = {"column": [0, 1, 2, 3]}
    column: int = 0
    fits = 0

    def fit(self, train, memory, seed):
        OneColumn.fits += 1
        return Nearest(train, self.column)


def make_data(signal=10.0, seed=0, classes=8, rows=70):
    random, y = np.random.default_rng(seed), np.repeat(np.arange(classes), rows)
    X = random.normal(size=(len(y), 20))
    X[:, 2] += signal * y
    return benchkit.Data(X, y, columns={"domain": np.arange(len(y)) % 2})


def list_choices(results, parameter="column"):
    entries = [one for one in results.summary["chosen"] if one["parameter"] == parameter]
    return {value["value"]: value["trials"] for one in entries for value in one["values"]}


def get_accuracy(results):
    return results.trials.query("metric == @results.trials.metric[0]").value.to_numpy()


@pytest.mark.long
@pytest.mark.parametrize(("scenario", "shots"), DESIGNS)
def test_the_one_good_value_is_found_in_every_scenario(compare, scenario, shots):
    design = {"dataset": make_data(), "scenario": scenario, "shots": shots, "targets": 2, "cache": False}
    tuned = compare([OneColumn()], tune=True, **design)
    assert tuned.ok and list(list_choices(tuned)) == [2]
    np.testing.assert_array_equal(get_accuracy(tuned), get_accuracy(compare([OneColumn(2)], **design)))


@pytest.mark.long
@pytest.mark.parametrize(("scenario", "shots"), DESIGNS)
def test_changing_the_test_rows_changes_no_choice(compare, scenario, shots):
    @dataclass
    class Many(OneColumn):
        space: ClassVar = {"column": range(4, 16)}
        column: int = 99  # which fails, so that the best of the others is chosen

    data = make_data(signal=0)
    design = {"scenario": scenario, "shots": shots[:1], "splits": 1, "targets": 1, "tune": True}
    options = gather_options({"methods": [Many()], "dataset": data, **design})
    (dataset,) = make_plan(options, load_registry(options)).datasets
    (trial,) = dataset.first_split.trials
    # On the test rows, and on those alone, another column now gives the answer away.
    (before,) = list_choices(compare([Many()], dataset=data, **design))
    X = data.X.copy()
    X[trial.test.rows] = np.random.default_rng(1).normal(size=(len(trial.test.rows), 20))
    X[trial.test.rows, 5 if before == 4 else 4] = trial.test.y
    assert list(list_choices(compare([Many()], dataset=replace(data, X=X), **design))) == [before]


@pytest.mark.slow
def test_tuning_over_20_seeds_on_noise_gains_nothing(compare):
    @dataclass
    class Projection:
        name = "projection"
        scenarios = ("holdout",)
        draw: int = 0

        def fit(self, train, memory, seed):
            return self

        def predict(self, X):
            return (X @ np.random.default_rng(self.draw).normal(size=X.shape[1]) > 0).astype(int)

    @dataclass
    class Noise:
        name = "noise"

        def draw(self, seed, rows):
            return make_data(signal=0, seed=seed, classes=2, rows=50)

    design = {"dataset": Noise(), "scenario": "holdout", "shots": 9, "splits": 40, "cache": False}
    entries = compare({str(draw): Projection(draw) for draw in range(20)}, pairs="reference", **design)
    best = entries.trials.query("metric == 'accuracy'").groupby("split").value.max()
    Projection.space = {"draw": range(20)}
    tuned = get_accuracy(compare([Projection()], tune=True, **design))
    assert best.mean() > 0.65  # what picking on the test rows would show
    assert abs(tuned.mean() - 0.5) < 3 * np.sqrt(0.25 / 20 / 40)


@pytest.mark.long
def test_a_sweep_is_one_method_and_replaces_the_space(compare):
    sweep = "sklearn.neighbors.KNeighborsClassifier[n_neighbors=[1,2,3],p=[1,2]]"
    results = compare([sweep, "lda[shrinkage=[0.1,0.5]]", "lda", "lda[shrinkage=0.2]"], tune=True, targets=1)
    methods = results.summary["methods"]
    assert [one["candidates"] for one in methods] == [6, 2, 8, 0]
    assert methods[0]["label"] == sweep and methods[0]["parameters"]["n_neighbors"] == [1, 2, 3]
    assert " --tune " in results.summary["command"]
    report = (results.folder / "report.md").read_text()
    assert "lda among 8 candidates" in report and "The budgets are very unequal: lda has 8" in report
    assert "picked on the test rows" not in report


@pytest.mark.long
def test_without_tune_a_sweep_is_warned_of(compare):
    results = compare("mean[noise=[0,1]],keeper")
    assert "Its best entry was picked on the test rows" in (results.folder / "report.md").read_text()
    assert "picked on" not in (compare("mean[noise=1],keeper").folder / "report.md").read_text()


@pytest.mark.long
def test_a_pipeline_may_have_a_space(compare):
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    pipeline.set_params(kneighborsclassifier__n_neighbors=1000)  # which fails, and so has no head start
    pipeline.space = {"kneighborsclassifier__n_neighbors": [1, 16]}
    results = compare({"mine": pipeline}, tune=True, shots=6, targets=1)
    assert results.ok and list_choices(results, "kneighborsclassifier__n_neighbors") == {1: 2}


@pytest.mark.long
def test_a_candidate_that_fails_is_left_out_and_counted(compare):
    class Partly(OneColumn):
        space: ClassVar = {"column": [2, 99]}

    results = compare([Partly()], tune=True, dataset=make_data(), scenario="incremental")
    assert results.ok and list_choices(results) == {2: 32}
    (warning,) = results.summary["warnings"]
    assert "32 trials" in warning and "column=99 failed, and was left out: IndexError" in warning


@pytest.mark.long
def test_a_trial_fails_if_all_its_candidates_do(compare):
    results = compare("faulty[how=[raise,short]],mean", tune=True, targets=1)
    own = results.trials.query("method != 'mean'")
    assert results.summary["trials"]["failed"] == 4 and set(own.status) == {"error"}
    assert own.message.str.startswith("Every candidate failed. With how=raise:").all()


@pytest.mark.long
def test_the_cache_serves_candidates_and_the_winner(compare, tmp_path):
    (tmp_path / "counted.py").write_text(
        "import dataclasses, benchkit, sklearn.neighbors as sk\n"
        "@dataclasses.dataclass\n"
        "class Counted:\n"
        "    name, scenarios = 'counted', ('classes',)\n"
        "    k: int = 1\n"
        "    def fit(self, train, memory, seed):\n"
        "        with open('fits', 'a') as log: log.write('.')\n"
        "        return sk.KNeighborsClassifier(self.k).fit(train.X, train.y)\n"
        "@benchkit.hookimpl\n"
        "def benchkit_methods(): return [Counted]\n"
    )
    design = {"plugin": "counted.py", "dataset": make_data(), "shots": 6, "targets": 1, "tune": True}
    counts = []
    for values in ("1,2", "1,2", "1,2,3"):
        compare(f"counted[k=[{values}]]", **design)
        counts.append(len((tmp_path / "fits").read_text()))
    assert counts[:2] == [2 * (2 * 3 + 1)] * 2
    assert 2 * 3 <= counts[2] - counts[1] <= 2 * (3 + 1)


@pytest.mark.long
def test_all_candidates_time_counts_and_only_the_winners_memory(compare, monkeypatch):
    class Keeping(OneColumn):
        def pretrain(self, source, seed):
            return bytes(10_000 * (self.column + 1))

        def fit(self, train, memory, seed):
            Keeping.clock += 1
            return super().fit(train, memory, seed)

    Keeping.clock = 0
    monkeypatch.setattr(time, "perf_counter", lambda: Keeping.clock)
    results = compare([Keeping()], tune=True, dataset=make_data(), scenario="incremental", shots=5, targets=1)
    costs = results.trials.groupby("metric").value.mean()
    assert costs["fit_seconds"] == 4 * 3 + 1 and 30_000 < costs["memory_bytes"] < 30_100


@pytest.mark.long
@pytest.mark.parametrize(("columns", "at_edge"), [([0, 1, 2], True), ([1, 2, 3], False), ([0, 2], False)])
def test_a_choice_at_the_edge_is_marked(compare, columns, at_edge):
    class Own(OneColumn):
        space: ClassVar = {"column": columns}

    results = compare([Own()], tune=True, dataset=make_data(), scenario="holdout", shots=6)
    assert ("at the edge of the grid" in (results.folder / "report.md").read_text()) == at_edge


@pytest.mark.long
@pytest.mark.parametrize(("values", "chosen"), [("1e-12,2e-12,3e-12", 2e-12), ("1e-12,2e-12,0", 0)])
def test_ties_go_to_a_listed_default_and_else_to_the_middle(compare, values, chosen):
    results = compare(f"mean[noise=[{values}]]", tune=True, targets=1)
    assert list_choices(results, "noise") == {chosen: 4}


@pytest.mark.parametrize("scenario", ["holdout", "continual", "episodes[ways=3,episodes=6]"])
def test_a_default_joins_the_space_and_stays_among_its_equals(compare, scenario):
    class Useless(OneColumn):
        space: ClassVar = {"column": range(4, 10)}

    results = compare([Useless()], tune=True, dataset=make_data(), scenario=scenario, shots=5, splits=5)
    assert results.summary["methods"][0]["candidates"] == 7 and list_choices(results).get(0, 0) >= 4


def test_a_nested_parameter_has_its_default_among_the_candidates():
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(3))
    pipeline.space = {"kneighborsclassifier__n_neighbors": [1, 2]}
    options = gather_options({"methods": [pipeline], "tune": True, "scenario": "holdout"})
    (entry,) = make_plan(options, load_registry(options)).entries
    found = {other.method.estimator[-1].n_neighbors: other.is_default for other in entry.candidates}
    assert found == {3: True, 1: False, 2: False}


@pytest.mark.long
def test_a_lower_metric_can_be_the_better(compare):
    class Error:
        name, higher_is_better = "wrong", False

        def score(self, outcome):
            return np.mean(outcome.y != outcome.predicted)

    results = compare([OneColumn()], tune=True, dataset=make_data(), scenario="holdout", metrics=[Error()])
    assert list(list_choices(results)) == [2]


@pytest.mark.long
@pytest.mark.parametrize(("design", "marked"), [("held-out", False), ("full", True)])
def test_the_circular_score_on_test_rows_is_transductive(compare, design, marked):
    results = compare(
        [OneColumn()], tune=True, dataset=make_data(), scenario=f"domains[design={design}]", shots=0
    )
    assert results.summary["methods"][0]["transductive"] == marked


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"column": [0, 1]}, {"scenario": "holdout", "shots": 1}, "at 1 shot. It needs 2 training rows"),
        ({"column": [0, 1]}, {"scenario": "episodes[ways=6]"}, "at least 3 base classes"),
        ({"colour": [0, 1]}, {}, "has 'colour', which is none of its parameters"),
        ({"column": 3}, {}, "must list values by parameter"),
        ({"column": [0.5, 1]}, {}, "column must be a whole number"),
        ({"column": range(10**9)}, {}, "the limit is 10,000"),
    ],
)
def test_refusals_come_before_any_fit(compare, space, options, message):
    own, OneColumn.fits = type("Own", (OneColumn,), {"space": space}), 0
    with pytest.raises(BadInput, match=message):
        compare([own()], tune=True, dataset=make_data(), **{"scenario": "incremental"} | options)
    assert OneColumn.fits == 0


@pytest.mark.long
def test_with_nothing_to_tune_it_says_so(compare, capsys):
    assert compare("mean", tune=True).ok and "--tune changes nothing" in capsys.readouterr().err


@pytest.mark.long
def test_every_built_in_space_builds():
    for scenario in ("incremental", "multitask", "novel-task", "continual", "episodes", "domains"):
        given = {"methods": "all", "tune": True, "scenario": scenario, "dataset": make_data(), "targets": 1}
        options = gather_options(given | {"shots": 5})
        options = replace(options, scenario="episodes[ways=3]") if scenario == "episodes" else options
        assert any(one.candidates for one in make_plan(options, load_registry(options)).entries)


def test_workers_choose_as_this_process_does_and_survive_a_candidate(shell):
    line = "--tune --methods 'mean[noise=[0,0.3,0.6]],mean[pause=[0,60]]' --targets 1 --splits 1 --timeout 3"
    away = shell.compare(f"{line} --jobs 2 --shots 2")
    here = shell.compare(
        "--tune --methods 'mean[noise=[0,0.3,0.6]]' --targets 1 --splits 1 --shots 2 --jobs 0"
    )
    assert [one for one in away["chosen"] if "noise" in one["method"]] == here["chosen"]
    assert "pause=60 failed, and was left out: fit was stopped after 3 s" in str(away["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["holdout", "domains[target=1]"])
def test_a_model_is_fitted_with_the_tuned_value(tmp_path, monkeypatch, capsys, scenario):
    monkeypatch.chdir(tmp_path)
    data = make_data()
    model = benchkit.fit(OneColumn(), data, tune=True, scenario=scenario)
    assert model.summary["chosen"] == {"column": 2} and "Tuning chose column=2" in capsys.readouterr().err
    new = make_data(seed=1)
    assert np.mean(model.predict(new.X) == new.y) > 0.99 and not list(tmp_path.iterdir())


def test_a_model_keeps_its_default_unless_the_best_mean_is_asked_for():
    data = make_data(signal=0)
    cautious, best = (
        benchkit.fit(OneColumn(), data, tune=True, scenario="holdout", selection=rule, calibrate=False)
        for rule in ("cautious", "best")
    )
    assert cautious.summary["chosen"] == {"column": 0} != best.summary["chosen"]
