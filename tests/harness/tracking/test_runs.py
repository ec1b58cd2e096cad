"""Logging a comparison: what arrives, once, and after an interruption."""

import json
import os
import socket
import sys

import pandas as pd
import pytest

import benchkit
from benchkit._utils.notices import redact, strip_credentials
from benchkit.tracking.layout import filter_tags, sanitize_key
from benchkit.tracking.store import quiet_mlflow, sqlite_uri

SECRET = "s3cr3t-pw"


def client_of(where):
    from mlflow import MlflowClient

    return MlflowClient(sqlite_uri(where / "benchkit-runs/mlflow.db"))


def runs_of(client, experiment="benchkit", **options):
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id], **options)


def kinds(runs):
    return sorted((run.data.tags["benchkit.kind"], run.info.status) for run in runs)


WHOLE = [("method", "FINISHED"), ("method", "FINISHED"), ("summary", "FINISHED")]


@pytest.mark.long
def test_the_layout_of_a_comparison(cli, empty_store):
    summary = cli.compare("--methods 'keeper,mean[noise=3]' --splits 60 --targets 1", track=True)
    client = client_of(cli.folder)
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
    pair = f"keeper vs {sanitize_key('mean[noise=3]')}"
    assert top.data.tags[f"decision/{pair}"] == headline["decision"] == "better"
    for key in ("difference", "p", "p_adjusted"):
        assert top.data.metrics[f"overall_{key}/{pair}"] == headline[key]
    history = client.get_metric_history(top.info.run_id, f"p_adjusted/{pair}")
    assert {point.step: point.value for point in history} == {
        test["shots"]: test["p_adjusted"] for test in summary["tests"][:2]
    }
    assert {"report.html", "trials.csv"} <= {item.path for item in client.list_artifacts(top.info.run_id)}

    # Any run's id leads back to the results, and logging them again adds nothing.
    again = cli.run(f"report {runs['keeper'].info.run_id} --json --track --out again")
    assert json.loads(again.stdout) == summary and cli.rows("again") == cli.rows()
    assert len(runs_of(client)) == 3


@pytest.mark.long
def test_imported_scores_are_logged_once_and_merge_by_their_run_id(cli, empty_store):
    (cli.folder / "scores.csv").write_text("seed,a,b\n" + "".join(f"{n},9{n},80\n" for n in range(7)))
    (cli.folder / "more.csv").write_text("seed,c\n" + "".join(f"{n},7{n}\n" for n in range(7)))
    for _ in range(2):
        benchkit.report("scores.csv", metric="accuracy", track=True)
    runs = {run.info.run_name: run for run in runs_of(client_of(cli.folder))}
    assert kinds(runs_of(client_of(cli.folder))) == WHOLE
    top = runs["Summary: a against b on scores"]
    assert top.data.tags["decision/a vs b"] == "better" and top.data.metrics["overall_p/a vs b"] == 2 / 2**7
    assert runs["a"].data.metrics["accuracy"] == pytest.approx(0.93)
    merged = benchkit.report(top.info.run_id, "more.csv", metric="accuracy")
    assert merged.overall["difference"].tolist() == pytest.approx([0.13, 0.2])


@pytest.mark.long
def test_keys_differ_by_more_than_accents_and_case(cli, empty_store):
    scores = pd.DataFrame({"seed": range(3), "a": 50, "resume": 60, "résumé": 70, "RESUME": 80})
    scores = scores.melt("seed", var_name="method")
    benchkit.report(scores, metric="accuracy", track=True)
    (top,) = runs_of(client_of(cli.folder), filter_string="tags.`benchkit.kind` = 'summary'")
    assert "decision/a vs resume" in top.data.tags
    assert sum(key.startswith("decision/") for key in top.data.tags) == 3
    for keys in (top.data.tags, top.data.metrics):
        assert len({key.replace("é", "e").lower() for key in keys}) == len(keys)


@pytest.mark.long
def test_a_failed_upload_leaves_no_runs_and_a_users_files_are_not_logged(cli, empty_store, monkeypatch):
    def fail(*arguments):
        raise OSError("The bucket is full")

    with monkeypatch.context() as patch:
        patch.setattr("mlflow.MlflowClient.log_artifact", fail)
        cli.compare("--methods mean,keeper", 1, track=True)
    client = client_of(cli.folder)
    assert not runs_of(client)
    for name in ("report.md", "notes.txt"):
        (cli.folder / "out" / name).write_text("private")
    cli.run("report out --track")
    logged = {path.name: path.read_bytes() for path in empty_store.parent.glob("artifacts/*/artifacts/*")}
    assert {"report.html", "trials.csv", "summary.json"} <= set(logged)
    assert "predictions.parquet" not in logged and b"private" not in logged.values()


def test_an_edited_id_cannot_change_a_search():
    with pytest.raises(benchkit.BadInput, match="not the id of a comparison"):
        filter_tags({"benchkit.comparison": "x' and tags.a != 'b"})


def test_two_commands_started_together_in_a_fresh_folder(shell):
    processes = [
        shell.start(shell.toy(f"--methods mean,keeper --out {out} --jobs 0", track=True)) for out in "ab"
    ]
    for process in processes:
        shell.finish(process)
    assert kinds(runs_of(client_of(shell.folder))) == sorted(WHOLE * 2)
    assert shell.scores("a") == shell.scores("b")


def test_kill_9_while_the_store_is_made_or_while_logging(shell, cli):
    line = cli.toy("--methods mean,keeper", track=True)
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
    cli.run(line)
    assert not list(shell.folder.glob("benchkit-runs/.new-store-*"))
    assert kinds(runs_of(client)) == WHOLE
    assert "RUNNING" not in {run.info.status for run in runs_of(client, run_view_type=3)}


@pytest.mark.long
@pytest.mark.parametrize(("mute", "said"), [(False, "cannot be reached"), (True, "does not answer")])
def test_a_dead_or_mute_server_is_noticed_before_fitting(mute, said, cli):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if mute:
            server.listen()
        uri = f"http://ada:{SECRET}@127.0.0.1:{server.getsockname()[1]}"
        env = {"MLFLOW_TRACKING_URI": uri}
        result = cli.run(cli.toy("--methods 'mean[pause=0.01]'", track=True), 2, env=env)
    assert said in result.stderr and "--no-track" in result.stderr
    assert SECRET not in result.stderr and not list(cli.folder.glob("worker-*"))


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://ada:p@ss/word@db:5432/runs", "postgresql://db:5432/runs"),
        ("https://tokenvalue@host/", "https://host/"),
        ("mysql://db/runs?password=hunter22", "mysql://db/runs"),
    ],
)
def test_redaction(uri, shown):
    assert strip_credentials(uri) == shown
    assert redact(f"failed at {uri}.", uri) == f"failed at {shown}."


@pytest.mark.parametrize("setting", [None, "false"])
def test_telemetry_is_off_unless_the_user_set_it(setting, monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    if setting:
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", setting)
    with quiet_mlflow():
        pass
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == (setting or "true")


def test_mlflow_is_not_imported_before_telemetry_can_be_turned_off(shell):
    code = "import sys, benchkit.api.comparing; print('mlflow' in sys.modules)"
    assert shell.run(["-c", code], program=[sys.executable]).stdout.strip() == "False"
