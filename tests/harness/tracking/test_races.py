"""Two commands that write to one store. The rival is made to win, so no test depends on timing."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from filelock import FileLock, Timeout

import benchkit
from benchkit.tracking import runs
from benchkit.tracking.store import Store, sqlite_uri

pytestmark = pytest.mark.long

SCORES = pd.DataFrame({"seed": range(7), "a": range(90, 97), "b": 80})


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Store.at(None)


@pytest.fixture
def lost_inserts(store):
    """Just before a row that commands share is first inserted, a rival inserts it. Lists those rows."""
    from sqlalchemy import Engine, event

    lost = {}

    def insert_first(connection, cursor, statement, values, context, many):
        table = statement.removeprefix("INSERT INTO ").split()[0]
        is_shared = table in ("experiments", "experiment_tags", "datasets")
        if is_shared and not cursor.connection.in_transaction and connection.engine.url.database == path:
            key = (table, values[0] if table == "experiment_tags" else "")
            if key not in lost:
                with closing(sqlite3.connect(path)) as rival, rival:
                    lost[key] = rival.execute(statement, values).fetchall()

    path = str(store.database)
    event.listen(Engine, "before_cursor_execute", insert_first)
    yield lost
    event.remove(Engine, "before_cursor_execute", insert_first)


def test_a_rival_inserts_every_shared_row_first(store, empty_store, lost_inserts):
    results = benchkit.report(SCORES, metric="accuracy", track=True)
    assert results.tracking_error is None
    assert {("experiments", ""), ("experiment_tags", "benchkit.probe"), ("datasets", "")} < set(lost_inserts)
    with store.connect(patient=False) as client:
        assert len(client.get_experiment("1").tags) == 3  # the views and the description, but no probe
        assert [len(run.inputs.dataset_inputs) for run in client.search_runs(["1"])] == [1, 1, 1]


def test_a_rival_restores_the_experiment_first(store, empty_store, monkeypatch):
    from mlflow import MlflowClient

    runs.check(store, "benchkit")
    MlflowClient(store.uri).delete_experiment("1")
    restore = MlflowClient.restore_experiment
    monkeypatch.setattr(MlflowClient, "restore_experiment", lambda *given: [restore(*given), restore(*given)])
    runs.check(store, "benchkit")
    assert MlflowClient(store.uri).get_experiment("1").lifecycle_stage == "active"


def test_commands_on_one_machine_take_turns_to_probe(store, empty_store, monkeypatch):
    probed = []

    def probe(*_):
        with pytest.raises(Timeout):
            FileLock(store.database.with_name(".logging.lock")).acquire(timeout=0)
        probed.append(True)

    monkeypatch.setattr("mlflow.MlflowClient.set_experiment_tag", probe)
    runs.check(store, "benchkit")
    assert probed


def test_a_database_without_tables_is_not_migrated_in_place(store, monkeypatch):
    """A rival that saw half of MLflow's migrations would take the store for an outdated one."""
    from mlflow.store.db import utils

    store.database.parent.mkdir()
    with closing(sqlite3.connect(store.database)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    migrated, migrate = [], utils._initialize_tables
    monkeypatch.setattr(
        utils, "_initialize_tables", lambda engine: migrated.append(engine) or migrate(engine)
    )
    runs.check(store, "benchkit")
    assert [sqlite_uri(store.database) == str(engine.url) for engine in migrated] == [False]
