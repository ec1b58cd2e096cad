"""Large studies: what is said or rejected before any fitting, and what is held in memory."""

import gc
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

import benchkit
from benchkit import BadInput, Cost, Size
from benchkit._utils import machine
from benchkit.planning import trials
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan


@dataclass
class Costly:
    name = "costly"
    scenarios = ("classes",)
    memory: float = 0.0
    flops: float = 0.0

    def estimate_cost(self, size):
        Costly.size = size
        return Cost(memory=self.memory, flops=self.flops, advice="Give memory=0.")

    def fit(self, train, memory, seed):
        return NearestCentroid().fit(train.X, train.y)


def make_data(classes, rows=4):
    y = np.repeat(np.arange(classes), rows)
    return benchkit.Data(np.random.default_rng(0).normal(size=(len(y), 3)), y)


def plan(methods, **given):
    options = gather_options({"methods": methods, "dataset": make_data(4, 70), "shots": [2, 5]} | given)
    return make_plan(options, load_registry(options))


@pytest.mark.parametrize(("classes", "asked", "targets"), [(200, None, 200), (201, None, 20), (201, 30, 30)])
def test_above_200_classes_20_take_a_turn(classes, asked, targets, capsys):
    small = {"scenario": "incremental[source=1,test=1]", "shots": 1, "targets": asked}
    (dataset,) = plan(Costly(), dataset=make_data(classes), **small).datasets
    assert len(dataset.first_split.trials) == targets
    assert ("--targets 201 takes them all" in capsys.readouterr().err) == (targets == 20)


@pytest.mark.long
def test_the_report_says_that_too(compare):
    results = compare("mean", dataset=make_data(201), scenario="incremental[source=1,test=1]", shots=1)
    assert "--targets 201 takes them all" in (results.folder / "report.md").read_text()


@pytest.mark.parametrize(
    ("scenario", "size"),
    [
        ("incremental", {"source": 90, "train": 20, "test": 120, "classes": 4}),
        ("episodes[ways=2,queries=3]", {"source": 140, "train": 10, "test": 6, "classes": 2}),
    ],
)
def test_a_method_is_asked_about_the_largest_trial(scenario, size):
    plan(Costly(), scenario=scenario)
    assert Costly.size == Size(unlabelled=0, features=3, tasks=1, views=1, **size)


def test_a_fit_that_cannot_be_held_is_refused_with_the_way_out(monkeypatch):
    monkeypatch.setattr(machine, "measure_memory", lambda: 4e9)
    with pytest.raises(BadInput, match=r"needs about 7\.2.*GB .*110 rows.* there are 4.*GB\. Give memory=0"):
        plan(Costly(memory=7.2e9), scenario="incremental")
    assert plan(Costly(memory=7.2e9), scenario="incremental", scheduler="tcp://127.0.0.1:1").entries


@pytest.mark.parametrize(("memory", "workers"), [(0, 8), (1e9, 4), (3e9, 1)])
def test_workers_are_as_many_as_the_memory_holds(monkeypatch, capsys, memory, workers):
    monkeypatch.setattr(machine, "measure_memory", lambda: 4e9)
    monkeypatch.setattr(machine, "count_cores", lambda: 8)
    assert plan(Costly(memory=memory), scenario="incremental").workers == workers
    assert ("since the memory holds no more" in capsys.readouterr().err) == (workers < 8)


@pytest.mark.parametrize("flops", [1e9, 1e14])
def test_a_slow_method_says_so_first(capsys, flops):
    plan(Costly(flops=flops), scenario="incremental")
    assert ("may take" in capsys.readouterr().err) == (flops > 1e9)


@pytest.mark.long
def test_large_trials_are_not_held_and_score_the_same(compare, monkeypatch):
    def count_trials():
        gc.collect()
        return sum(type(item) is benchkit.Trial for item in gc.get_objects())

    class Counting(Costly):
        def fit(self, train, memory, seed):
            Counting.held = getattr(Counting, "held", None) or count_trials()
            return super().fit(train, memory, seed)

    design = {"dataset": make_data(40), "scenario": "incremental[source=1,test=1]", "shots": 2}
    kept = compare(["keeper"], cache=False, **design)
    monkeypatch.setattr(trials, "_KEPT_ROWS", 10)
    before = count_trials()
    lazy = compare([Counting(), "keeper"], cache=False, **design)
    assert Counting.held - before <= 3
    scores = (item.trials.query("method == 'keeper' and metric == 'accuracy'").value for item in (kept, lazy))
    np.testing.assert_array_equal(*scores)
