"""A real `dask scheduler` and real `dask worker` processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import distributed
import pytest

pytestmark = pytest.mark.slow

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "program": ["dask"]}
PLUGIN = Path(__file__).with_name("constant.py").read_text()


def put_first(folder):
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


class Cluster:
    """A scheduler and a client of it."""

    def __init__(self, shell):
        port = shell.free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        line = f"scheduler --host 127.0.0.1 --port {port} --no-dashboard --dashboard-address 127.0.0.1:0"
        self.scheduler = shell.start(line, **QUIET)
        shell.wait_for(lambda: shell.listens(port))
        self.client = distributed.Client(self.address, set_as_default=False)

    def list_workers(self):
        return [worker["name"] for worker in self.client.scheduler_info()["workers"].values()]

    def add_worker(self, shell, name, **options):
        line = f"worker {self.address} --name {name} --host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard"
        process = shell.start(f"{line} --dashboard-address 127.0.0.1:0", **QUIET | options)
        shell.wait_for(lambda: name in self.list_workers())
        return process


@pytest.fixture(scope="module")
def shared_cluster(module_shell):
    cluster = Cluster(module_shell)
    yield cluster
    cluster.client.close()


@pytest.fixture
def cluster(shared_cluster, shell):
    """The module's scheduler, without the workers of earlier tests."""
    shell.wait_for(lambda: not shared_cluster.list_workers())
    return shared_cluster


def test_scores_are_the_same_on_dask_though_a_worker_is_killed(cluster, shell, cli):
    workers = [cluster.add_worker(shell, name) for name in ("one", "two")]
    (private := shell.folder / "private").mkdir()
    (private / "mine.py").write_text(PLUGIN)
    (private / "helper.py").write_text("def label(): return 1")
    options = (
        "--methods 'keeper,mean[noise=1,pause=0.1],constant' --plugin private/mine.py --splits 4 --no-cache"
    )
    cli.compare(f"{options} --out local --jobs 2")
    for path in shell.folder.glob("worker-*"):
        path.unlink()
    process = shell.start(shell.toy(f"{options} --scheduler {cluster.address}"))
    shell.wait_for(lambda: len(shell.workers()) == 2)
    private.rename(shell.folder / "gone")  # from here on, no worker can read the client's files
    workers[0].kill()
    cluster.add_worker(shell, "late")
    assert json.loads(shell.finish(process).stdout)["trials"] == {"run": 96, "cached": 0, "failed": 0}
    assert shell.scores() == shell.scores("local")
    shell.wait_for(lambda: not shell.living_workers())
    plugins = cluster.client.run(lambda dask_worker: list(dask_worker.plugins))
    assert all(names == ["shuffle"] or not names for names in plugins.values()), plugins


def test_a_worker_survives_a_crash_a_hang_and_a_killed_command(cluster, shell, compare):
    cluster.add_worker(shell, "one")
    methods = "mean,faulty[how=[segfault,hang],shots=2]"
    results = compare(methods, scheduler=cluster.client, timeout=3, splits=1, targets=1)
    statuses = results.trials.query("metric == 'accuracy'")["status"].tolist()
    assert statuses == ["ok", "ok", "crashed", "ok", "timeout", "ok"]
    assert cluster.client.submit(sum, [1, 2]).result() == 3  # the user's client stays open
    shell.wait_for(lambda: not shell.living_workers(), 60)

    process = shell.start(shell.toy(f"--methods 'faulty[how=hang]' --scheduler {cluster.address}"))
    shell.wait_for(lambda: len(shell.living_workers()) == 2)
    process.kill()
    shell.wait_for(lambda: not shell.living_workers(), 60)


def test_workers_with_other_code_are_named(cluster, shell):
    for folder, text in (("ours", "def label(): return 1"), ("theirs", "def label(): return 2")):
        (shell.folder / folder).mkdir()
        (shell.folder / folder / "helper.py").write_text(text)
    (shell.folder / "mine.py").write_text(PLUGIN)
    cluster.add_worker(shell, "bare")
    cluster.add_worker(shell, "outdated", env=put_first(shell.folder / "theirs"))
    line = shell.toy(f"--methods constant --plugin mine.py --scheduler {cluster.address}")
    message = shell.run(line, 2, env=put_first(shell.folder / "ours")).stderr
    mismatches = {part.split()[0]: part for part in message.split("The Dask worker ")[1:]}
    assert "lacks helper" in mismatches["bare"] and "another version of helper" in mismatches["outdated"]


def test_a_run_resumes_until_a_module_that_only_the_workers_have_changes(cluster, shell, cli):
    (theirs := shell.folder / "theirs").mkdir()
    (shell.folder / "mine.py").write_text(PLUGIN)
    (shell.folder / "helper.py").write_text("label = __import__(''.join(['re', 'mote'])).label")
    cluster.add_worker(shell, "one", env=put_first(theirs))
    runs = []
    for label in (0, 0, 1):
        (theirs / "remote.py").write_text(f"def label(): return {label}")
        options = f"--methods constant --plugin mine.py --splits 1 --shots 2 --scheduler {cluster.address}"
        runs.append(cli.compare(options)["trials"]["run"])
    assert runs == [4, 0, 4]


def test_a_lost_scheduler_gives_one_message(shell):
    cluster = Cluster(shell)
    cluster.add_worker(shell, "one")
    process = shell.start(shell.toy(f"--methods 'mean[pause=0.3]' --splits 10 --scheduler {cluster.address}"))
    shell.wait_for(shell.workers)
    cluster.client.close()
    shell.kill(cluster.scheduler)
    assert "scheduler was lost" in shell.finish(process, 1).stderr


ADAPTIVE = """
import sys, time, benchkit, distributed
loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
with distributed.LocalCluster(n_workers=0, threads_per_worker=1, **loopback) as cluster:
    cluster.adapt(minimum=0, maximum=2, interval="100ms")
    with distributed.Client(cluster) as client:
        small = {"plugin": sys.argv[1], "splits": 2, "shots": [2], "targets": 1, "track": False}
        print(benchkit.compare("mean", "blobs", scheduler=client, **small).summary["trials"])
        while client.nthreads():  # nothing is held any more, so the cluster shrinks again
            time.sleep(0.1)
"""


def test_an_adaptive_cluster_that_starts_with_no_worker(shell):
    process = shell.start(["-c", ADAPTIVE, str(shell.toys)], program=[sys.executable])
    assert "{'run': 2, 'cached': 0, 'failed': 0}" in process.communicate(timeout=120)[0]


def test_a_scheduler_that_is_lost_before_a_worker_joins(shell):
    cluster = Cluster(shell)
    process = shell.start(shell.toy(f"--methods mean --scheduler {cluster.address}"))
    assert any("Waiting for a Dask worker" in line for line in process.stderr)
    cluster.client.close()
    shell.kill(cluster.scheduler)
    assert "scheduler was lost" in shell.finish(process, 1).stderr


def test_no_scheduler_at_the_address(cli, monkeypatch):
    monkeypatch.setattr("benchkit.running.workers.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        line = cli.toy(f"--methods mean --scheduler tcp://127.0.0.1:{unused.getsockname()[1]}")
        assert "No Dask scheduler answers" in cli.run(line, 2).stderr
