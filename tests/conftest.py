"""Fixtures for every folder of tests: the command, a small comparison, figures and an MLflow store."""

import contextlib
import csv
import gc
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest

import benchkit

TOYS = Path(__file__).parent / "harness/toys.py"
FIGURE_ENCODER = "benchkit.reports.folder.encode_figures"

# Before NumPy loads: the tests run side by side, and idle threads would spin on one another's cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# As the command does. The collector would otherwise search the large libraries again and again.
gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"shell", "module_shell"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def isolated_settings(tmp_path_factory):
    """Keep the tests away from the store, the server and the embeddings of whoever runs them."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BENCHKIT_HOME", "MLFLOW_TRACKING_URI"):
            patch.delenv(name, raising=False)
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("BENCHKIT_FEATURES", str(tmp_path_factory.mktemp("features")))
        patch.setenv("COLUMNS", "80")
        yield


# The command


class Command:
    """Runs `benchkit` in one folder and reads what it wrote. A subclass says where it runs."""

    toys = TOYS
    toy_options = "--splits 2 --shots 2,5 --out out --json"

    def __init__(self, folder):
        self.folder = folder

    def toy(self, options, track=False):
        """Return the command line of a small comparison on the toy plugin. Later options win."""
        data = "" if "--dataset" in options else "--dataset blobs"
        small = f"compare --plugin {shlex.quote(str(TOYS))} {data} {self.toy_options}"
        return f"{small} {'' if track else '--no-track'} {options}"

    def compare(self, options, status=0, track=False, **more):
        """Run that comparison, and return its summary."""
        return json.loads(self.run(self.toy(options, track), status, **more).stdout)

    def rows(self, folder="out"):
        with (self.folder / folder / "trials.csv").open(newline="", encoding="utf-8") as stream:
            return list(csv.DictReader(stream))

    def scores(self, folder="out"):
        return [row for row in self.rows(folder) if row["metric"] != "fit_seconds"]

    @staticmethod
    def _split(line):
        return shlex.split(line) if isinstance(line, str) else [str(word) for word in line]

    @staticmethod
    def _check(done, status):
        assert status in (None, done.returncode), f"{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done


class InProcess(Command):
    """Calls the command's entry point in this process, which saves the seconds that its imports take."""

    def __init__(self, folder, cache):
        super().__init__(folder)
        self.toy_options += " --jobs 0" if cache else " --jobs 0 --no-cache"

    def run(self, line, status=0, *, env=None, cwd=None):
        """Run a line or a list of words, and require the exit status unless it is None."""
        from benchkit.cli import main

        words = ["benchkit", *self._split(line)]
        with (
            contextlib.chdir(cwd or self.folder),
            mock.patch.dict(os.environ, env or {}),
            mock.patch.multiple(sys, argv=words, path=list(sys.path)),
            mock.patch("gc.freeze"),
            _capture("stdout", 1) as out,
            _capture("stderr", 2) as err,
        ):
            try:
                main()
                code = 0
            except SystemExit as ending:
                code = ending.code or 0
        return self._check(subprocess.CompletedProcess(words, code, *out, *err), status)


@contextlib.contextmanager
def _capture(stream, descriptor):
    """Yield a list that receives the text, captured at the descriptor, since the command redirects that."""
    captured, saved = [], os.dup(descriptor)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), descriptor)
        try:
            with (
                open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False) as text,
                mock.patch.object(sys, stream, text),
            ):
                yield captured
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)
        file.seek(0)
        captured.append(file.read().decode())


class Shell(Command):
    """Starts real processes, for the tests whose point is the process."""

    def __init__(self, folder):
        super().__init__(folder)
        self.started = []

    def start(self, line, *, program=("benchkit",), env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder} | options
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        process = subprocess.Popen(
            [*program, *self._split(line)],
            text=True,
            env=os.environ | {"PATH": path} | (env or {}),
            **options,
        )
        self.started.append(process)
        return process

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=600)
        return self._check(subprocess.CompletedProcess(process.args, process.returncode, out, err), status)

    def run(self, line, status=0, **options):
        return self.finish(self.start(line, **options), status)

    def workers(self):
        return [int(path.name.split("-")[1]) for path in self.folder.glob("worker-*")]

    def living_workers(self):
        living = []
        for pid in self.workers():
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    living.append(pid)
        return living

    @staticmethod
    def wait_for(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return value

    @staticmethod
    def free_port():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    @staticmethod
    def listens(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    @staticmethod
    def kill(process):
        """End a process with everything that it started."""
        with contextlib.suppress(psutil.NoSuchProcess):
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.kill()
            for child in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
        process.wait()

    def close(self):
        for process in self.started:
            self.kill(process)


@pytest.fixture(scope="module")
def uses_cache(request):
    """Whether toy comparisons use the cache, which takes most of their time. The tests of running do."""
    return request.path.parent.name == "running"


@pytest.fixture
def cli(tmp_path, monkeypatch, uses_cache):
    monkeypatch.chdir(tmp_path)
    return InProcess(tmp_path, uses_cache)


@pytest.fixture(scope="module")
def module_cli(tmp_path_factory, uses_cache):
    return InProcess(tmp_path_factory.mktemp("module"), uses_cache)


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with contextlib.closing(Shell(tmp_path)) as shell:
        yield shell


@pytest.fixture(scope="module")
def module_shell(tmp_path_factory):
    with contextlib.closing(Shell(tmp_path_factory.mktemp("module"))) as shell:
        yield shell


@pytest.fixture
def compare(tmp_path, monkeypatch, uses_cache):
    """`benchkit.compare` in this process: small, untracked, and on the toy plugin."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    small = {"plugin": TOYS, "dataset": "blobs", "splits": 2, "shots": [2, 5], "jobs": 0, "track": False}
    return lambda methods, **options: benchkit.compare(methods, **small | {"cache": uses_cache} | options)


# Figures


@pytest.fixture(autouse=True, scope="session")
def drawing():
    """Turn figures off in this process, as they take most of a small run. `with drawing():` draws them."""
    skipping = mock.patch(FIGURE_ENCODER, lambda *arguments, **options: {})
    encode, _ = skipping.get_original()
    with skipping:
        yield lambda: mock.patch(FIGURE_ENCODER, encode)


@pytest.fixture
def figures(drawing):
    """Draw the figures in this test."""
    with drawing():
        yield


# MLflow


@pytest.fixture(scope="session")
def make_store(tmp_path_factory):
    """Return a function that puts an empty store in a folder, without MLflow's seconds of migrations."""
    from benchkit.tracking.store import create

    template = tmp_path_factory.mktemp("store") / "mlflow.db"
    create(template)

    def make(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(template, folder))

    return make


@pytest.fixture
def empty_store(make_store, tmp_path):
    """The path of an empty store, which lies where a command in this test's folder looks for one."""
    return make_store(tmp_path / "benchkit-runs")
