"""A method that fails costs only its own trials, and an interrupted run or a full disk loses nothing."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from benchkit.results.folder import DATA_FILES

FAILURES = {
    "raise": ("error", "in misbehave"),
    "quit": ("error", "SystemExit"),
    "hang": ("timeout", "in misbehave"),
    "exit": ("crashed", "status 3"),
    "segfault": ("crashed", "in misbehave"),
    "short": ("error", "one label per row"),
    "nan": ("error", "NaN"),
    "unknown": ("error", "999"),
    "none": ("error", "no predict"),
    "write": ("error", "read-only"),
}


def test_each_failure_costs_only_its_own_trials(shell):
    faulty = f"faulty[how=[{','.join(FAILURES)},print],shots=2]"
    summary = shell.compare(f"--methods '{faulty},mean' --splits 1 --targets 2 --timeout 3 --jobs 2", 1)
    assert summary["trials"] == {"run": 48, "cached": 0, "failed": 20}
    for row in shell.rows():
        how = row["method"].partition("how=")[2].partition(",")[0]
        status, message = FAILURES[how] if how in FAILURES and row["shots"] == "2" else ("ok", "")
        assert row["status"] == status and message in row["message"], row
        assert bool(row["value"]) == (status == "ok")
    assert "the toy broke" in (shell.folder / "out/report.html").read_text()
    assert shell.workers()
    shell.wait_for(lambda: not shell.living_workers())


@pytest.mark.slow
def test_a_crash_in_pretrain_fails_the_trials_that_need_it(cli):
    summary = cli.compare("--methods 'faulty[how=exit,early=true],mean' --splits 1 --targets 1 --jobs 1", 1)
    assert summary["trials"]["failed"] == 2 and "during pretrain" in summary["failures"][0]["example"]


def test_printing_leaves_the_json_valid_in_process_too(shell):
    (shell.folder / "loud.py").write_text("print('on import')")
    result = shell.run(shell.toy("--methods 'faulty[how=print]' --jobs 0 --plugin loud.py"))
    assert json.loads(result.stdout)["trials"]["failed"] == 0
    assert all(words in result.stderr for words in ("on import", "from Python", "from C"))


@pytest.mark.long
@pytest.mark.parametrize("jobs", [0, 1])
def test_a_method_that_always_fails_is_given_up(jobs, cli):
    summary = cli.compare(f"--methods mean,faulty --splits 10 --jobs {jobs}", 1)
    assert summary["trials"]["failed"] == 80 and summary["trials"]["run"] < 80 + 40
    rows = [row for row in cli.rows() if row["metric"] == "accuracy"]
    assert len(rows) == 160
    assert all("the toy broke" in row["message"] for row in rows if row["method"] == "faulty")
    assert "10 of 10 splits" in " ".join(summary["verdict"])


@pytest.mark.long
def test_a_method_that_fails_at_one_size_is_not_given_up(cli):
    trials = cli.compare("--methods 'faulty[shots=2]' --splits 4", 1)["trials"]
    assert trials == {"run": 32, "cached": 0, "failed": 16}


@pytest.mark.long
def test_everything_failing_still_gives_a_report(cli):
    summary = cli.compare("--methods 'faulty,faulty[how=nan]'", 1)
    assert {score["mean"] for score in summary["scores"]} == {None}
    assert "Failures" in (cli.folder / "out/report.md").read_text()


@pytest.mark.long
def test_a_broken_metric_costs_only_itself(compare):
    class Broken:
        name = "broken"

        def score(self, outcome):
            return 1 / 0

    results = compare("mean,keeper", metrics=["accuracy", Broken()])
    assert not results.ok and "ZeroDivisionError" in results.summary["warnings"][0]
    assert results.scores.groupby("metric")["n"].min().to_dict() == {
        "accuracy": 2,
        "broken": 0,
        "fit_seconds": 2,
        "memory_bytes": 2,
    }


def cached(shell):
    path = shell.folder / "benchkit-runs/cache/answers.sqlite"
    if not path.exists() or not path.stat().st_size:
        return 0
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        return connection.execute("SELECT count(*) FROM answers").fetchone()[0]


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_resumes_to_the_same_scores(sent, status, shell, cli):
    options = "--methods 'keeper,mean[noise=1,pause=0.1]' --splits 3 --jobs 2"
    process = shell.start(shell.toy(options), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    shell.wait_for(lambda: cached(shell) >= 8)
    process.send_signal(sent)
    shell.finish(process, status)
    shell.wait_for(lambda: not shell.living_workers())
    trials = cli.compare(options)["trials"]
    assert trials["cached"] >= 8 and trials["run"] > 0 and trials["cached"] + trials["run"] == 48
    cli.compare(f"{options} --no-cache --jobs 0 --out fresh")
    assert cli.scores("fresh") == cli.scores()


def test_kill_9_ends_a_worker_that_is_stuck_in_c_and_its_children(shell):
    process = shell.start(shell.toy("--methods 'faulty[how=hang]' --jobs 1"))
    shell.wait_for(lambda: len(shell.living_workers()) == 2)
    process.kill()
    shell.wait_for(lambda: not shell.living_workers(), 30)


@pytest.mark.parametrize(("limit", "options"), [(40_960, "--splits 10"), (30_000, "--no-cache")])
def test_a_full_disk_gives_one_message_and_loses_nothing(limit, options, shell, cli):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    result = shell.run(shell.toy(f"--methods mean {options}"), 1, preexec_fn=small_disk, env=env)
    assert "Cannot write to" in result.stderr and "free" in result.stderr.lower()
    left = {path.name for path in (shell.folder / "out").rglob("*") if path.is_file()}
    assert left - {"files.json", "lock"} in (set(), set(DATA_FILES))  # the scores whole, or nothing
    trials = cli.compare(f"--methods mean {options} --jobs 1")["trials"]
    assert (trials["cached"] > 0) == (options != "--no-cache")


def test_a_read_only_folder_is_refused_before_fitting(shell):
    program = ["benchkit"]
    if os.geteuid() == 0:  # root writes anywhere, unless it gives that up
        if not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to see a folder as read-only")
        program = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *program]
    (shell.folder / "benchkit-runs").mkdir(0o555)
    result = shell.run(shell.toy("--methods 'mean[pause=0.01]'"), 2, program=program)
    assert "Cannot write to benchkit-runs" in result.stderr and "BENCHKIT_HOME" in result.stderr
    assert not shell.workers()


def test_other_peoples_files_are_not_overwritten(cli):
    (cli.folder / "out").mkdir()
    (cli.folder / "out/report.md").write_text("my notes")
    assert "not from benchkit" in cli.run(cli.toy("--methods mean"), 2).stderr
    assert (cli.folder / "out/report.md").read_text() == "my notes"


def test_the_verdict_comes_before_the_figures_and_mlflow(shell):
    (shell.folder / "gate.py").write_text(
        "import pathlib, time\n"
        "from benchkit.reports import folder\n"
        "def wait(*arguments, **options):\n"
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


def test_a_reader_that_leaves_early_costs_no_result(shell, empty_store):
    reading, writing = os.pipe()
    os.close(reading)
    line = shell.toy("--methods mean,faulty[how=print]", track=True)
    assert shell.start(line, stdout=writing, stderr=writing).wait(200) == 0
    os.close(writing)
    assert (shell.folder / "out/report.html").exists()
    assert list(empty_store.parent.glob("artifacts/*/artifacts/report.html"))
