"""Local workers: who takes which job, and what a fit sees there."""

import os
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import benchkit
from benchkit.running.workers.local import WorkerQueues


def test_a_worker_keeps_to_its_group_and_then_helps_the_others():
    queues = WorkerQueues(2)
    queues.add(["abcd", "xy"])
    taken = {0: [], 1: []}
    for worker in (0, 1, 1, 0, 1, 0):
        taken[worker].append(queues.take(worker))
    assert set(taken[0]) < set("abcd") and set(taken[1][:2]) == set("xy")
    assert sorted(taken[0] + taken[1]) == sorted("abcdxy")
    queues.close()
    assert queues.take(0) is None


@pytest.mark.slow
def test_real_methods_score_the_same_in_this_process_and_in_workers(compare):
    options = {"dataset": "digits", "targets": 1, "cache": False, "set": {"kernel": "rbf"}}
    tables = [compare("multiple,batch,tradaboost,l12reg", jobs=jobs, **options).trials for jobs in (0, 2)]
    assert tables[0].query("metric != 'fit_seconds'").equals(tables[1].query("metric != 'fit_seconds'"))


@pytest.mark.slow
def test_a_fit_has_one_thread(compare, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")

    class Counter:
        name, scenarios = "counter", ("incremental",)

        def fit(self, train, memory, seed):
            import joblib
            from threadpoolctl import threadpool_info

            # LightGBM's default is joblib's count of physical cores.
            counts = [joblib.cpu_count(only_physical_cores=True), joblib.effective_n_jobs(-1)]
            self.chosen_ = {"threads": max(*counts, *(pool["num_threads"] for pool in threadpool_info()))}
            return self

        def predict(self, X):
            return np.zeros(len(X))

    for jobs in (0, 1):
        with threadpool_limits(2):
            chosen = compare([Counter()], jobs=jobs, cache=False, splits=1).summary["chosen"]
        assert [value["value"] for value in chosen[0]["values"]] == [1]
        assert "LOKY_MAX_CPU_COUNT" not in os.environ


@pytest.mark.slow
def test_autologging_makes_no_run_of_a_fit_in_this_process(shell, empty_store):
    script = f"""
import benchkit, mlflow
mlflow.set_tracking_uri("sqlite:///{empty_store}")
mlflow.sklearn.autolog(log_models=False, log_datasets=False)
from sklearn.linear_model import RidgeClassifier
from unittest import mock
with mock.patch("benchkit.reports.folder.encode_figures", return_value={{}}):
    benchkit.compare([RidgeClassifier()], scenario="holdout", splits=1, jobs=0, track=False, cache=False)
print("runs:", len(mlflow.search_runs()))
RidgeClassifier().fit([[0], [1]], [0, 1])
print("runs:", len(mlflow.search_runs()))
"""
    printed = shell.run(["-c", script], program=("python",)).stdout.splitlines()
    assert printed[-2:] == ["runs: 0", "runs: 1"]


@pytest.mark.slow
def test_a_plugin_file_that_hangs_in_the_worker_is_stopped(compare, monkeypatch):
    Path("hangs.py").write_text(f"import os, time\nif os.getpid() != {os.getpid()}: time.sleep(600)")
    monkeypatch.setattr("benchkit.running.workers.sandbox._MIN_LOADING_SECONDS", 0)

    class Heavy:
        name, scenarios = "heavy", ("holdout",)
        ballast = bytes(5_000_000)  # more than a socket takes while nobody reads

        def fit(self, train, memory, seed): ...

    options = {"plugin": "hangs.py", "dataset": "digits", "splits": 1, "shots": [2]}
    assert set(compare([Heavy()], jobs=1, timeout=1, **options).trials["status"]) == {"timeout"}


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="needs /proc")
def test_workers_map_one_file_and_keep_float32(compare):
    class Probe:
        name, scenarios = "probe", ("incremental",)

        def fit(self, train, memory, seed):
            import time

            time.sleep(0.3)  # so that both workers get a turn
            with open("/proc/self/maps") as maps:
                shared = [line.split()[4] for line in maps if " r--s " in line and "(deleted)" in line]
            self.chosen_ = {"file": ",".join(shared), "worker": os.getpid(), "type": train.X.dtype.name}
            return self

        def predict(self, X):
            return np.zeros(len(X))

    X = np.random.default_rng(0).normal(size=(280, 3)).astype(np.float32)
    data = benchkit.Data(X, np.arange(280) % 4, scaling="standard")
    summary = compare([Probe()], dataset=data, scenario="incremental", jobs=2, splits=4, targets=1).summary
    seen = {entry["parameter"]: [value["value"] for value in entry["values"]] for entry in summary["chosen"]}
    assert len(seen["worker"]) == 2 and seen["type"] == ["float32"]
    assert len(seen["file"]) == 1 and seen["file"][0].isdecimal()
