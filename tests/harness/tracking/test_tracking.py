import json
import re
import socket
import subprocess
import sys

import pytest

import benchkit
from benchkit._utils.redaction import public, redacted
from benchkit.tracking.layout import legal
from benchkit.tracking.store import sqlite_uri

pytestmark = pytest.mark.slow

SECRET = "s3cr3t-pw"


def client_of(where):
    from mlflow import MlflowClient

    return MlflowClient(where if isinstance(where, str) else sqlite_uri(where / "benchkit-runs/mlflow.db"))


def runs_of(client, experiment="benchkit", **options):
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id], **options)


def kinds(runs):
    return sorted((run.data.tags["benchkit.kind"], run.info.status) for run in runs)


WHOLE = [("method", "FINISHED"), ("method", "FINISHED"), ("summary", "FINISHED")]


def test_the_layout_of_a_comparison(shell):
    summary = shell.compare("--methods 'keeper,mean[noise=3]' --splits 60 --targets 1", track=True)
    client = client_of(shell.folder)
    runs = {run.info.run_name: run for run in runs_of(client)}
    assert kinds(runs.values()) == WHOLE
    assert {run.data.tags["benchkit.comparison"] for run in runs.values()} == {summary["id"]}
    assert not any("mlflow.parentRunId" in run.data.tags for run in runs.values())
    for score in summary["scores"]:
        history = client.get_metric_history(runs[score["method"]].info.run_id, score["metric"])
        assert {point.step: point.value for point in history}[score["shots"]] == score["mean"]
    params = runs["mean[noise=3]"].data.params
    assert params["method.noise"] == "3.0" and params["version.numpy"] == summary["versions"]["numpy"]
    assert params["data_sha256"] == summary["datasets"][0]["sha256"][0]

    top = runs["Summary: keeper against mean[noise=3] on blobs"]
    assert "keeper is significantly better" in top.data.tags["mlflow.note.content"]
    logged = next(value for key, value in top.data.metrics.items() if key.startswith("p_holm/"))
    assert 0 < logged == summary["tests"][1]["p_holm"] < 1e-15
    (headline,) = (test for test in summary["overall"] if test["metric"] == "accuracy")
    pair = f"keeper vs {legal('mean[noise=3]')}"
    assert top.data.tags[f"decision/{pair}"] == headline["decision"] == "better"
    for key in ("difference", "p", "p_adjusted"):
        assert top.data.metrics[f"overall_{key}/{pair}"] == headline[key]
    history = client.get_metric_history(top.info.run_id, f"p_adjusted/{pair}")
    assert {point.step: point.value for point in history} == {
        test["shots"]: test["p_adjusted"] for test in summary["tests"][:2]
    }
    assert {"report.html", "trials.csv", "figures"} <= {
        item.path for item in client.list_artifacts(top.info.run_id)
    }

    # Any run's id leads back to the results, and logging them again adds nothing.
    again = shell.run(f"report {runs['keeper'].info.run_id} --json --track --out again")
    assert json.loads(again.stdout) == summary and shell.rows("again") == shell.rows()
    assert len(runs_of(client)) == 3
    assert "Check the run's id" in shell.run(f"report {'0' * 32}", 2).stderr


def test_imported_scores_are_logged_once_and_merge_by_their_run_id(shell):
    (shell.folder / "scores.csv").write_text("seed,a,b\n" + "".join(f"{n},9{n},80\n" for n in range(7)))
    (shell.folder / "more.csv").write_text("seed,c\n" + "".join(f"{n},7{n}\n" for n in range(7)))
    for _ in range(2):
        benchkit.report("scores.csv", metric="accuracy", track=True)
    runs = {run.info.run_name: run for run in runs_of(client_of(shell.folder))}
    assert kinds(runs_of(client_of(shell.folder))) == WHOLE
    top = runs["Summary: a against b on scores"]
    assert top.data.tags["decision/a vs b"] == "better" and top.data.metrics["overall_p/a vs b"] == 2 / 2**7
    assert runs["a"].data.metrics["accuracy"] == pytest.approx(0.93)
    merged = benchkit.report(top.info.run_id, "more.csv")
    assert merged.overall["difference"].tolist() == pytest.approx([0.13, 0.2])


def test_two_commands_started_together_in_a_fresh_folder(shell):
    processes = [shell.start(shell.toy(f"--methods mean,keeper --out {out}", track=True)) for out in "ab"]
    for process in processes:
        shell.finish(process)
    assert kinds(runs_of(client_of(shell.folder))) == sorted(WHOLE * 2)
    assert shell.scores("a") == shell.scores("b")


def test_kill_9_while_the_store_is_made_or_while_logging(shell):
    line = shell.toy("--methods mean,keeper", track=True)
    process = shell.start(line)
    shell.wait_for(lambda: list(shell.folder.glob("benchkit-runs/.new-store-*")))
    shell.kill(process)
    # The second attempt dies at the worst moment: with its summary run started and not ended.
    (shell.folder / "fuse.py").write_text(
        "import os, mlflow\nmlflow.MlflowClient.log_artifact = lambda *_: os.kill(os.getpid(), 9)"
    )
    shell.run(f"{line} --plugin fuse.py", -9)
    client = client_of(shell.folder)
    assert ("summary", "RUNNING") in kinds(runs_of(client))
    assert shell.compare("--methods mean,keeper", track=True)["trials"]["run"] == 0
    assert kinds(runs_of(client)) == WHOLE
    assert "RUNNING" not in {run.info.status for run in runs_of(client, run_view_type=3)}


def test_a_deleted_experiment_and_a_moved_folder(shell):
    first, second = shell.folder / "odd ?%20# é", shell.folder / "moved"
    first.mkdir()
    shell.compare("--methods mean,keeper", track=True, cwd=first)
    client = client_of(first)
    client.delete_experiment(client.get_experiment_by_name("benchkit").experiment_id)
    first.rename(second)
    assert "restored" in shell.run(shell.toy("--methods mean,keeper", track=True), cwd=second).stderr
    client = client_of(second)
    summaries = runs_of(client, filter_string="tags.`benchkit.kind` = 'summary'")
    assert len(summaries) == 2 and all(client.list_artifacts(run.info.run_id) for run in summaries)
    assert [path.name for path in shell.folder.iterdir()] == ["moved"]
    assert {path.name for path in second.iterdir()} == {"benchkit-runs", "out"}


@pytest.mark.parametrize("mute", [False, True])
def test_a_dead_or_mute_server_is_noticed_before_fitting(mute, shell):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if mute:
            server.listen()
        uri = f"http://ada:{SECRET}@127.0.0.1:{server.getsockname()[1]}"
        result = shell.run(
            shell.toy("--methods 'mean[pause=0.01]'", track=True), 2, env={"MLFLOW_TRACKING_URI": uri}
        )
    assert (
        "does not answer" if mute else "cannot be reached"
    ) in result.stderr and "--no-track" in result.stderr
    assert SECRET not in result.stderr and not shell.workers()


def test_a_real_server_that_dies_mid_run(shell):
    port = shell.free_port()
    (served := shell.folder / "server").mkdir()

    def serve():
        line = f"server --backend-store-uri sqlite:///server.db --host 127.0.0.1 --port {port} --workers 1"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": served}
        process = shell.start(
            line, program=["mlflow"], env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, **quiet
        )
        shell.wait_for(lambda: shell.listens(port))
        assert client_of(f"http://127.0.0.1:{port}").search_experiments()
        return process

    server, uri = serve(), f"http://ada:{SECRET}@127.0.0.1:{port}"
    process = shell.start(
        shell.toy(f"--methods 'keeper,mean[pause=0.2]' --jobs 1 --tracking-uri {uri}", track=True)
    )
    shell.wait_for(shell.workers)
    shell.kill(server)
    failed = shell.finish(process, 1)
    assert (
        json.loads(failed.stdout)["trials"]["failed"] == 0 and "benchkit report out --track" in failed.stderr
    )

    serve()
    logged = [shell.run(f"report out --track --tracking-uri {uri}") for _ in range(2)]
    client = client_of(f"http://127.0.0.1:{port}")
    assert kinds(runs_of(client)) == WHOLE and logged[0].stdout == logged[1].stdout
    run_id = re.search(rf"http://127.0.0.1:{port}/#/experiments/\d+/runs/(\w+)", logged[0].stdout).group(1)
    shell.run(f"report {run_id} --out fetched --tracking-uri {uri}")
    assert shell.rows("fetched") == shell.rows()
    assert SECRET not in "".join(result.stdout + result.stderr for result in (failed, *logged))
    assert not [
        path for path in shell.folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()
    ]


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://ada:p@ss/word@db:5432/runs", "postgresql://db:5432/runs"),
        ("https://tokenvalue@host/", "https://host/"),
        ("mysql://db/runs?password=hunter22", "mysql://db/runs"),
    ],
)
def test_redaction(uri, shown):
    assert public(uri) == shown
    assert redacted(f"failed at {uri}.", uri) == f"failed at {shown}."


@pytest.mark.parametrize(
    ("env", "expected"), [({}, "true"), ({"MLFLOW_DISABLE_TELEMETRY": "false"}, "false")]
)
def test_telemetry_is_off_unless_the_user_set_it(env, expected, shell, monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    code = (
        "import os, sys, benchkit.api.comparing; from benchkit.tracking.store import silence_telemetry;"
        "assert 'mlflow' not in sys.modules; silence_telemetry(); "
        "print(os.environ['MLFLOW_DISABLE_TELEMETRY'])"
    )
    assert shell.run(["-c", code], program=[sys.executable], env=env).stdout.strip() == expected
