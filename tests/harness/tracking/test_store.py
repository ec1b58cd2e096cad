"""No store that benchkit did not make is changed, and commands that only read write nothing."""

import hashlib
import os
import re
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import benchkit
from benchkit import BadInput
from benchkit.tracking import ui
from benchkit.tracking.store import Store, local_path, sqlite_uri

pytestmark = pytest.mark.long

MLFLOW_2_22 = "0584bdc529eb"  # the last revision of its schema
UNKNOWN_RUN = "0" * 32


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def rows(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def client_of(path):
    from mlflow import MlflowClient

    return MlflowClient(sqlite_uri(path))


def snapshot(folder):
    """Return every name under a folder, with a hash of each file's content."""
    return {
        str(path.relative_to(folder)): path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
    }


@pytest.fixture(scope="module")
def older_store(tmp_path_factory):
    """A store with one run, as the migrations of MLflow 2.22 make it."""
    import sqlalchemy
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    folder = tmp_path_factory.mktemp("made")
    older = folder / "older.db"
    Base.metadata.create_all(sqlalchemy.create_engine(sqlite_uri(older)))
    command.upgrade(_get_alembic_config(sqlite_uri(older)), MLFLOW_2_22)
    sql(
        older,
        "INSERT INTO experiments (experiment_id, name, artifact_location, lifecycle_stage)"
        f" VALUES (0, 'Default', '{folder.as_uri()}', 'active');"
        "INSERT INTO runs (run_uuid, name, user_id, experiment_id, lifecycle_stage, status, start_time)"
        f" VALUES ('{'a' * 32}', 'earlier', '', 0, 'active', 'FINISHED', 1)",
    )
    return older


@pytest.fixture
def lab(older_store, make_store, tmp_path):
    """Return a function that puts a store of some kind into a folder of its own."""

    def put(kind):
        (path := tmp_path / "the lab" / "mlflow.db").parent.mkdir()
        if "unrelated" in kind:
            sql(path, "PRAGMA journal_mode = WAL; CREATE TABLE runs (km); INSERT INTO runs VALUES (5)")
        elif kind == "text":
            path.write_text("name,score\n" * 200)
        elif "older" in kind:
            shutil.copy(older_store, path)
        else:
            sql(make_store(path.parent), "DELETE FROM experiment_tags")  # benchkit's mark
        if "ours" in kind or "logged to" in kind:
            experiment, location = int("logged to" in kind), (path.parent / "artifacts").as_uri()
            sql(
                path, f"INSERT INTO experiment_tags VALUES ('benchkit.artifacts', '{location}', {experiment})"
            )
        if "newer" in kind:
            sql(path, "UPDATE alembic_version SET version_num = 'f00f00f00f00'; DROP TABLE input_tags")
        return path

    return put


@pytest.mark.parametrize(
    ("kind", "scheme", "said"),
    [
        ("older", "sqlite:", "Make a backup and run `mlflow db upgrade"),
        ("older, logged to", "sqlite+pysqlite:", "Make a backup and run `mlflow db upgrade"),
        ("newer", "sqlite+pysqlite:", "pip install --upgrade mlflow"),
        ("newer, ours", "sqlite:", "pip install --upgrade mlflow"),
        ("unrelated", "sqlite:", "holds other tables and no MLflow store"),
        ("text", "sqlite:", "is no database"),
    ],
)
def test_a_store_that_cannot_be_used_as_it_is_is_left_alone(kind, scheme, said, lab, compare, cli):
    path = lab(kind)
    before, uri = snapshot(path.parent), sqlite_uri(path).replace("sqlite:", scheme)
    with pytest.raises(BadInput, match=said):
        compare("mean", track=True, tracking_uri=uri)
    for words in (["report", UNKNOWN_RUN], ["ui"]):
        refusal = cli.run([*words, "--tracking-uri", uri], None)
        assert refusal.returncode and said in refusal.stderr
    assert snapshot(path.parent) == before


def test_the_advised_upgrade_makes_the_store_usable(lab, compare):
    from mlflow.db import commands

    uri = sqlite_uri(lab("older"))
    with pytest.raises(BadInput) as refusal:
        compare("mean", track=True, tracking_uri=uri)
    commands.main(shlex.split(re.search("`mlflow db (.*?)`", str(refusal.value))[1]), standalone_mode=False)
    assert compare("mean", track=True, tracking_uri=uri).links


def test_our_older_store_is_backed_up_and_upgraded(lab, compare, capfd):
    path = lab("older, ours")
    (earlier := path.with_name("mlflow.db.backup-1")).write_text("an earlier backup")
    content = "SELECT version_num, run_uuid FROM alembic_version, runs"
    for _ in range(2):
        assert compare("mean", track=True, tracking_uri=sqlite_uri(path)).links
    (note,) = [line for line in capfd.readouterr().err.splitlines() if "upgraded" in line]
    assert "mlflow.db.backup-2" in note and earlier.read_text() == "an earlier backup"
    assert rows(path.with_name("mlflow.db.backup-2"), content) == [(MLFLOW_2_22, "a" * 32)]
    assert client_of(path).get_run("a" * 32).info.run_name == "earlier"
    assert not list(path.parent.glob(".new-store-*"))


def test_an_upgrade_that_fails_halfway_leaves_our_store_as_it_was(lab, compare):
    path = lab("older, ours")
    sql(path, "CREATE TABLE webhooks (taken)")  # a name that a later migration wants
    before = path.read_bytes()
    with pytest.raises(BadInput, match=r"(?s)could not be upgraded.*already exists"):
        compare("mean", track=True, tracking_uri=sqlite_uri(path))
    assert path.read_bytes() == before and not list(path.parent.glob(".new-store-*"))


def test_our_sql_does_not_run_on_tables_that_it_does_not_know(lab, cli):
    path = lab("current, ours")
    sql(path, "ALTER TABLE runs RENAME COLUMN artifact_uri TO artifact_key")
    moved = path.parent.rename(path.parent.with_name("moved")) / path.name
    before = moved.read_bytes()
    refusal = cli.run(["report", UNKNOWN_RUN, "--tracking-uri", sqlite_uri(moved)], 2)
    assert "no such column: runs.artifact_uri" in refusal.stderr  # from MLflow's query, not from ours
    assert moved.read_bytes() == before


def test_anothers_store_that_moved_is_not_repaired_and_its_files_still_open(lab, compare, cli, get_run_id):
    path = lab("current")
    run_id = get_run_id(compare("mean", track=True, tracking_uri=sqlite_uri(path), out="out"))
    moved = path.parent.rename(path.parent.with_name("moved")) / path.name
    before = snapshot(cli.folder)
    assert "its new path" in cli.run(["report", run_id, "--tracking-uri", sqlite_uri(moved)], 2).stderr
    assert snapshot(cli.folder) == before
    cli.run(f"report moved/artifacts/{run_id}/artifacts --out again")
    assert cli.rows("again") == cli.rows()


def test_our_store_follows_a_move_and_restores_its_experiment(cli, make_store):
    first, second = cli.folder / "odd ?%20# é", cli.folder / "moved"
    client = client_of(make_store(first / "benchkit-runs"))
    cli.compare("--methods mean", track=True, cwd=first)
    client.delete_experiment("1")
    first.rename(second)
    assert "restored" in cli.run(cli.toy("--methods mean", track=True), cwd=second).stderr
    client = client_of(second / "benchkit-runs/mlflow.db")
    summaries = client.search_runs(["1"], "tags.`benchkit.kind` = 'summary'")
    assert len(summaries) == 2 and all(client.list_artifacts(run.info.run_id) for run in summaries)
    assert [path.name for path in cli.folder.iterdir()] == ["moved"]
    assert {path.name for path in second.iterdir()} == {"benchkit-runs", "out"}


def test_a_copy_of_our_database_alone_keeps_pointing_at_the_artifacts(
    lab, compare, cli, tmp_path, get_run_id
):
    path = lab("current, ours")
    results = compare("mean", track=True, tracking_uri=sqlite_uri(path))
    copy = shutil.copy(path, tmp_path / "copy.db")
    cli.run(["report", get_run_id(results), "--tracking-uri", sqlite_uri(copy)])
    assert copy.read_bytes() == path.read_bytes()


def test_anothers_deleted_experiment_stays_deleted(lab, compare):
    client = client_of(path := lab("current"))
    theirs = client.create_experiment("theirs", path.parent.as_uri())
    client.create_run(theirs)
    client.delete_experiment(theirs)
    with pytest.raises(BadInput, match=r"had been deleted.*--experiment"):
        compare("mean", track=True, tracking_uri=sqlite_uri(path), experiment="theirs")
    assert client.get_experiment(theirs).lifecycle_stage == "deleted"


@pytest.mark.parametrize("served", [True, False])
def test_an_experiment_that_cannot_take_files_is_refused_before_fitting(served, lab, compare, tmp_path):
    path = lab("current")
    client_of(path).create_experiment("benchkit", "mlflow-artifacts:/1" if served else (path / "x").as_uri())
    with pytest.raises(BadInput, match=r"keeps its files.*--experiment"):
        compare("mean", track=True, tracking_uri=sqlite_uri(path))
    assert not list(tmp_path.glob("benchkit-runs/*"))


@pytest.mark.parametrize("name", ["absent/mlflow.db", "empty.db", "folder"])
def test_reading_makes_no_store(name, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    (tmp_path / "empty.db").touch()
    (tmp_path / "folder").mkdir()
    uri = (tmp_path / name).as_uri() if name == "folder" else sqlite_uri(tmp_path / name)
    before = snapshot(tmp_path)
    for words in (["report", UNKNOWN_RUN], ["ui"]):
        assert "There is no MLflow store" in cli.run([*words, "--tracking-uri", uri], 2).stderr
        assert snapshot(tmp_path) == before


@pytest.mark.parametrize("kind", ["current", "current, ours"])
def test_commands_that_only_read_write_nothing(kind, lab, compare, cli, tmp_path_factory, get_run_id):
    where = ["--tracking-uri", sqlite_uri(lab(kind))]
    results = compare("mean", track=True, tracking_uri=where[1])
    for path in [*cli.folder.rglob("*.lock"), *cli.folder.rglob("*-journal")]:
        path.unlink()
    before = snapshot(cli.folder)
    cli.run(["report", get_run_id(results), *where, "--out", tmp_path_factory.mktemp("out")])
    assert "Check the run's id" in cli.run(["report", UNKNOWN_RUN, *where], 2).stderr
    cli.run(["ui", *where, "--experiment", "new"], 2)
    cli.run("list")
    cli.run("cache")
    assert ui.find_links(Store(where[1]), None)["report"] == results.links["report"]
    assert snapshot(cli.folder) == before


@pytest.mark.parametrize("content", [b"", b"no database" * 100])
def test_showing_an_empty_or_damaged_cache_writes_nothing(content, cli):
    (path := cli.folder / "benchkit-runs/cache/answers.sqlite").parent.mkdir(parents=True)
    path.write_bytes(content)
    before = snapshot(cli.folder)
    shown = cli.run("cache")
    assert "0 trials" in shown.stdout and ("damaged" in shown.stdout + shown.stderr) == bool(content)
    assert snapshot(cli.folder) == before
    cli.run("cache clear")
    assert "damaged" not in cli.run("cache").stdout


def test_the_ui_finds_an_experiment_behind_a_thousand_others(lab, compare):
    path = lab("current")
    results = compare("mean", track=True, tracking_uri=sqlite_uri(path))
    sql(
        path,
        "WITH RECURSIVE later(n) AS (SELECT 2 UNION SELECT n + 1 FROM later WHERE n < 1200)"
        " INSERT INTO experiments (experiment_id, name, lifecycle_stage, creation_time)"
        " SELECT n, 'other ' || n, 'active', 9e12 FROM later",
    )
    for name in ("benchkit", None):
        assert ui.find_links(Store(sqlite_uri(path)), name).get("report") == results.links["report"]


def test_an_experiment_whose_files_need_a_missing_module_is_refused_before_fitting(lab, compare, monkeypatch):
    for module in ("boto3", "botocore"):
        monkeypatch.setitem(sys.modules, module, None)  # so no request can be made
    client = client_of(path := lab("current"))
    experiment = client.create_experiment("benchkit", "s3://bucket/runs")
    with pytest.raises(BadInput, match=r"s3://bucket/runs.*boto3"):
        compare("mean", track=True, tracking_uri=sqlite_uri(path), out="out")
    assert not client.search_runs([experiment], run_view_type=3) and not Path("out/summary.json").exists()


@pytest.mark.parametrize(
    ("scheme", "module", "package"),
    [("postgresql+psycopg", "psycopg", "psycopg[binary]"), ("mysql", "MySQLdb", "mysqlclient")],
)
def test_a_missing_driver_is_named(scheme, module, package, compare, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)  # so no connection can be made
    with pytest.raises(BadInput, match=f"pip install '?{re.escape(package)}"):
        compare("mean", track=True, tracking_uri=f"{scheme}://127.0.0.1/runs")


def test_a_shared_database_says_where_a_new_experiments_files_go(lab, compare, monkeypatch, capfd):
    monkeypatch.setattr(Store, "database", None)  # as for PostgreSQL
    path = lab("current")
    for _ in range(2):
        compare("mean", track=True, tracking_uri=sqlite_uri(path))
    (warning,) = [line for line in capfd.readouterr().err.splitlines() if "other machines" in line]
    assert str(local_path(client_of(path).get_experiment_by_name("benchkit").artifact_location)) in warning


def test_a_logged_model_knows_its_ids_and_its_registered_version_follows_a_move(cli, make_store, get_run_id):
    from mlflow import MlflowClient
    from mlflow.models import Model

    uri = sqlite_uri(make_store(cli.folder / "first"))
    data = benchkit.Data(np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2)
    results = benchkit.compare("ncm", data, scenario="holdout", splits=2, jobs=0, tracking_uri=uri)
    logged = benchkit.fit("ncm", data, out="model", comparison=results, tracking_uri=uri).uri
    client = MlflowClient(uri, uri)
    client.create_registered_model("best")
    with mock.patch.dict(os.environ, MLFLOW_TRACKING_URI=uri):
        client.create_model_version("best", logged)
    moved = sqlite_uri((cli.folder / "first").rename(cli.folder / "second") / "mlflow.db")
    ui.find_links(Store(moved), None)
    folder = local_path(MlflowClient(moved, moved).get_model_version_download_uri("best", "1"))
    about = Model.load(str(folder))
    assert (f"models:/{about.model_id}", about.run_id) == (logged, get_run_id(results))
    assert Model.load("model").model_id is None
