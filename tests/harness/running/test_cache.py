import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from benchkit import Data
from benchkit.fitting import sharing
from benchkit.running.workers.local import WorkerQueues as Lanes

PLUGIN = Path(__file__).with_name("constant.py").read_text()


def fitted(results):
    return results.summary["trials"]["run"]


@pytest.mark.long
def test_only_what_is_new_is_fitted(compare):
    assert fitted(compare("mean,keeper", targets=2)) == 16
    assert fitted(compare("keeper,MEAN[noise=0]", targets=2, metrics="macro_f1")) == 0
    assert fitted(compare("mean,keeper,mean[noise=1]", targets=2)) == 8
    assert fitted(compare("mean,keeper", targets=2, splits=3)) == 8
    assert fitted(compare("mean,keeper", targets=2, shots=[2, 5, 9])) == 8
    assert fitted(compare("mean,keeper", targets=3)) == 8
    assert fitted(compare("mean,keeper", targets=2, seed=1)) == 16
    assert fitted(compare("mean,keeper", targets=2, scenario="incremental[source=20]")) == 16
    assert fitted(compare("mean,keeper", targets=2, cache=False)) == 16


@pytest.mark.long
@pytest.mark.parametrize("scenario", ["multitask", "novel-task"])
def test_more_shots_of_a_generator_fit_only_what_is_new(scenario, compare):
    options = {"dataset": "synthetic-tree[tasks=8]", "scenario": scenario}
    first = fitted(compare("mean", shots=[5], **options))
    assert fitted(compare("mean", shots=[5, 80], **options)) == first


@pytest.mark.long
def test_one_changed_cell_or_scaling_fits_again(compare):
    X, y = np.random.default_rng(0).normal(size=(240, 3)), np.repeat([0, 1, 2], 80)
    changed = X.copy()
    changed[-1, -1] += 1e-12
    runs = [
        fitted(compare("mean", dataset=data))
        for data in (Data(X, y), Data(X.copy(), y), Data(changed, y), Data(X, y, scaling="unit"))
    ]
    assert runs == [12, 0, 12, 12]


def test_editing_a_plugin_or_a_helper_of_its_helper_fits_again(shell):
    files = {"mine.py": PLUGIN, "helper.py": "from deeper import label", "deeper.py": "def label(): return 0"}

    def run(**edits):
        for name, text in (files | {f"{name}.py": text for name, text in edits.items()}).items():
            (shell.folder / name).write_text(text)
        trials = shell.compare("--methods constant,mean --plugin mine.py --splits 1 --shots 2")["trials"]
        return trials["run"], [row["value"] for row in shell.rows() if row["metric"] == "new_accuracy"][:2]

    assert run() == (8, ["1.0", "0.0"])
    assert run() == (0, ["1.0", "0.0"])
    assert run(deeper="def label(): return 0 + 1") == (4, ["0.0", "1.0"])
    assert run(mine=PLUGIN.replace("helper.label()", "helper.label() + 1")) == (4, ["0.0", "1.0"])


def test_failures_are_tried_again(shell):
    shell.compare("--methods 'faulty[shots=2]'", 1)
    (shell.folder / "mended").touch()
    assert shell.compare("--methods 'faulty[shots=2]'")["trials"] == {"run": 8, "cached": 8, "failed": 0}


@pytest.mark.parametrize("damage", ["garbage", "truncated", "entry"])
def test_a_damaged_cache_is_set_aside(damage, shell):
    shell.compare("--methods mean --splits 6")
    expected, path = shell.scores(), shell.folder / "benchkit-runs/cache/answers.sqlite"
    if damage == "entry":
        with closing(sqlite3.connect(path)) as connection, connection:
            key, content = connection.execute("SELECT key, content FROM answers").fetchone()
            connection.execute("UPDATE answers SET content = ? WHERE key = ?", (content[:-1] + b"\x07", key))
    else:
        path.write_bytes(b"junk" * 5000 if damage == "garbage" else path.read_bytes()[:9000])
    assert "cache is damaged" in shell.run(shell.toy("--methods mean --splits 6")).stderr
    assert shell.scores() == expected and list(path.parent.glob("damaged-*"))


def test_the_cache_command_shows_and_clears(shell):
    assert "0 trials" in shell.run("cache").stdout and not list(shell.folder.iterdir())
    shell.compare("--methods mean")
    assert "16 trials" in shell.run("cache").stdout
    assert "Cleared 16 trials" in shell.run("cache clear").stdout
    assert shell.compare("--methods mean")["trials"]["cached"] == 0


def test_shared_work_is_done_once_and_charged_to_every_caller(monkeypatch):
    now, calls = [0.0], []
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    @sharing.shared
    def inner(values):
        calls.append("inner")
        now[0] += 5
        return values.sum()

    @sharing.shared
    def outer(values, extra):
        calls.append("outer")
        now[0] += 1
        return inner(values) + extra

    work, charged = sharing.SharedWork(), []
    with work.activate():
        for values, extra in ((np.ones(3), 0), (np.ones(3), 1), (np.ones(3), 1), (np.ones(4), 1)):
            start = work.clock()
            assert outer(values, extra) == len(values) + extra
            charged.append(work.clock() - start)
    assert charged == [6] * 4
    assert calls == ["outer", "inner", "outer", "outer", "inner"]


def test_a_worker_keeps_to_its_split_and_then_helps_the_others():
    lanes = Lanes(2)
    lanes.add(["abcd", "xy"])
    assert "".join(lanes.take(worker) for worker in (0, 1, 1, 0, 1, 0)) == "axybdc"
    lanes.close()
    assert lanes.take(0) is None


@pytest.mark.long
def test_memory_is_measured_and_nothing_can_be_smuggled_past_it(compare):
    class Smuggler:
        name, scenarios = "smuggler", ("incremental",)

        def pretrain(self, source, seed):
            self.hidden = source

        def fit(self, train, memory, seed):
            return self.hidden

    results = compare(["mean", "keeper", Smuggler()], splits=1)
    kept = results.scores.query("metric == 'memory_bytes'").groupby("method")["mean"].mean()
    assert kept["mean"] == 0 and 0 < kept["keeper"] - 90 * 7 * 8 < 500
    assert "no attribute 'hidden'" in results.summary["failures"][0]["example"]


@pytest.mark.slow
def test_real_methods_score_the_same_in_this_process_and_in_workers(compare):
    options = {"dataset": "digits", "targets": 2, "cache": False, "set": {"kernel": "rbf"}}
    tables = [compare("multiple,batch,tradaboost,l12reg", jobs=jobs, **options).trials for jobs in (0, 2)]
    assert tables[0].query("metric != 'fit_seconds'").equals(tables[1].query("metric != 'fit_seconds'"))


@pytest.mark.slow
def test_workers_have_one_blas_thread(compare):
    class Counter:
        name, scenarios = "counter", ("incremental",)

        def fit(self, train, memory, seed):
            from threadpoolctl import threadpool_info

            self.chosen_ = {"threads": max(pool["num_threads"] for pool in threadpool_info())}
            return self

        def predict(self, X):
            return np.zeros(len(X))

    for jobs in (0, 1):
        chosen = compare([Counter()], jobs=jobs, cache=False, splits=1).summary["chosen"]
        assert [value["value"] for value in chosen[0]["values"]] == [1]
