"""The command's forked workers and its helper: sooner, and otherwise as new processes would be."""

import json
import os
import signal
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

WITNESS = """
import gc, os, sys
import numpy as np
import benchkit
from threadpoolctl import threadpool_info

os.environ["SET_BY_PLUGIN"] = os.environ.get("SET_BY_PLUGIN", str(os.getpid()))

class Witness:
    name, scenarios = "witness", ("holdout",)

    def fit(self, train, memory, seed):
        self.chosen_ = {
            "forked": "benchkit.cli" in sys.modules,
            "order": "".join(set("abcdefghijklmnop")),
            "threads": max(pool["num_threads"] for pool in threadpool_info()),
            "data": sum(isinstance(item, benchkit.Data) for item in gc.unfreeze() or gc.get_objects()),
            "environment": os.environ["SET_BY_PLUGIN"] == str(os.getppid()),
            "input": sys.stdin.read(),
        }
        return self

    def predict(self, X):
        return np.zeros(len(X))

@benchkit.hookimpl
def benchkit_methods():
    return [Witness]
"""


def list_family(process):
    return psutil.Process(process.pid).children(recursive=True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_forked_worker_is_as_a_new_one(shell):
    (shell.folder / "witness.py").write_text(WITNESS)
    methods = "witness,sklearn.ensemble.ExtraTreesClassifier[n_estimators=3]"
    line = f"compare --plugin witness.py --methods {methods} --dataset digits --splits 2 --shots 5 --jobs 1"
    seen, scores = [], []
    for program in (("benchkit",), ("python", "-m", "benchkit")):
        threads = {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2", "PYTHONHASHSEED": "7"}
        done = shell.run(f"{line} --no-track --no-cache --json --out out", program=program, env=threads)
        chosen = json.loads(done.stdout)["chosen"]
        seen.append({entry["parameter"]: entry["values"][0]["value"] for entry in chosen})
        scores.append(shell.scores())
    assert [worker.pop("forked") for worker in seen] == [True, False]
    assert seen[0] == seen[1] and scores[0] == scores[1]
    assert (seen[0]["threads"], seen[0]["data"], seen[0]["environment"]) == (1, 0, True)


@pytest.mark.parametrize("program", [("benchkit",), ("python", "-m", "benchkit")])
def test_the_helpers_work_is_whole_when_the_command_returns(shell, empty_store, program):
    from mlflow import MlflowClient

    import benchkit
    from benchkit.reports import plots

    shell.compare(
        "--methods mean,keeper --dataset blobs --dataset blobs[seed=1]", track=True, program=program
    )
    client = MlflowClient(f"sqlite:///{empty_store}")
    runs = client.search_runs([client.get_experiment_by_name("benchkit").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 5
    figures = benchkit.load(shell.folder / "out").figures()
    assert {path.stem for path in (shell.folder / "out/figures").glob("*.pdf")} == set(figures)
    for name in (min(figures), list(figures)[-1]):  # the last is the helper's first
        with plots.use_style():
            expected = plots.encode_figure(figures[name])["png"]
        assert (shell.folder / f"out/figures/{name}.png").read_bytes() == expected


def test_a_store_that_cannot_be_used_stops_a_long_run(shell):
    (shell.folder / "benchkit-runs").mkdir()
    (shell.folder / "benchkit-runs/mlflow.db").write_text("not a database, but long enough to be read as one")
    done = shell.run(shell.toy("--methods mean[pause=600] --jobs 1", track=True), 2)
    assert "damaged" in done.stderr and not shell.living_workers()


def test_the_command_does_the_work_of_a_helper_that_was_killed(shell, empty_store):
    process = shell.start(shell.toy("--methods mean[pause=0.2] --jobs 2", track=True))
    workers = shell.wait_for(lambda: len(shell.workers()) == 2 and shell.workers())
    (helper,) = [
        child for child in list_family(process) if child.pid not in workers and "sh" not in child.name()
    ]
    helper.kill()
    assert "MLflow, once" in shell.finish(process).stderr
    assert (shell.folder / "out/report.html").exists() and len(list(shell.folder.glob("out/figures/*"))) > 4


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_command(shell, empty_store, sent):
    line = shell.toy(f"--methods mean[pause=600] --splits 1 --targets 1 --jobs {os.cpu_count()}", track=True)
    process = shell.start(line, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    shell.wait_for(shell.workers)
    time.sleep(0.2)
    family = list_family(process)  # a busy worker, idle ones, the paused helper, and their guards
    process.send_signal(sent)
    shell.finish(process, None)
    shell.wait_for(lambda: all(map(is_gone, family)), 20)
    assert len(family) >= 4


def test_the_command_runs_under_a_parent_that_ignores_its_children(shell):
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    assert shell.compare("--methods mean", **ignore)["trials"]["failed"] == 0
