"""Many classes: what is told before the fitting, and what is held in memory."""

import gc
import os
import subprocess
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
from benchkit.running.progress import Pace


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
    assert plan(Costly(), dataset=make_data(classes), **small).trials == [targets]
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


def test_the_time_left_owes_nothing_to_the_cache_or_the_start():
    pace = Pace(total=115)
    for _ in range(10):
        pace.advance(False, now=0)
    for now in (499.8, 499.9, 500, 506, 512):
        assert pace.describe(now) == ""
        pace.advance(True, now)
    assert pace.describe(512) == "about 10 minutes left"


@pytest.mark.long
def test_large_trials_are_not_held_and_score_the_same(compare, monkeypatch):
    def count_trials():
        gc.collect()
        return sum(type(one) is benchkit.Trial for one in gc.get_objects())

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
    scores = (one.trials.query("method == 'keeper' and metric == 'accuracy'").value for one in (kept, lazy))
    np.testing.assert_array_equal(*scores)


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="needs /proc")
def test_workers_map_one_file_and_keep_float32(compare):
    class Probe(Costly):
        def fit(self, train, memory, seed):
            import time

            time.sleep(0.3)  # so that both workers get a turn
            with open("/proc/self/maps") as maps:
                shared = [line.split()[4] for line in maps if " r--s " in line and "(deleted)" in line]
            model = super().fit(train, memory, seed)
            model.chosen_ = {"file": ",".join(shared), "worker": os.getpid(), "type": train.X.dtype.name}
            return model

    data = make_data(4, 70)
    data = benchkit.Data(data.X.astype(np.float32), data.y, scaling="standard")
    summary = compare([Probe()], dataset=data, scenario="incremental", jobs=2, splits=4).summary
    seen = {one["parameter"]: [value["value"] for value in one["values"]] for one in summary["chosen"]}
    assert len(seen["worker"]) == 2 and seen["type"] == ["float32"]
    assert len(seen["file"]) == 1 and seen["file"][0].isdecimal()


def test_the_verdict_comes_before_the_figures_and_mlflow(shell):
    (shell.folder / "gate.py").write_text(
        "import pathlib, time\n"
        "from benchkit.reports import folder\n"
        "def wait(findings):\n"
        "    while not pathlib.Path('open').exists():\n"
        "        time.sleep(0.02)\n"
        "    return {}\n"
        "folder.encode_figures = wait\n"
        "from benchkit.cli import main\n"
        "main()\n"
    )
    line = shell.toy("--methods mean,keeper").replace("--json", "")
    process = shell.start(line, program=("python", "gate.py"), stderr=subprocess.DEVNULL)
    assert any(line.startswith("Verdict") for line in iter(process.stdout.readline, ""))
    assert (shell.folder / "out" / "trials.csv").exists() and not (shell.folder / "out/report.html").exists()
    (shell.folder / "open").touch()
    assert "Report: " in process.stdout.read() and process.wait() == 0
