"""Making, upgrading and mending an SQLite store of benchkit's own."""

import glob
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from benchkit._utils.notices import describe_error, say
from benchkit.tracking import schema
from benchkit.tracking.errors import RefusalError
from benchkit.tracking.schema import ARTIFACTS_TAG, State

_BUSY_SECONDS = 30


def sqlite_uri(path: Path) -> str:
    plain = path.absolute().as_posix()
    quoted = quote(plain, safe="/: ")  # a bare ? or % would name another file
    # MLflow before 3.18 makes a folder of the quoted name, unless the URI names a driver.
    return f"sqlite:///{plain}" if quoted == plain else f"sqlite+pysqlite:///{quoted}"


def local_folder(location: str) -> Path | None:
    """The folder that an artifact location or a tracking URI names, if it is on this machine."""
    parts = urlsplit(location)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path))
    return None if parts.scheme else Path(location)


def artifacts(database: Path) -> Path:
    return database.parent / "artifacts"


def is_empty(database: Path) -> bool:
    return not database.exists() or schema.read(sqlite_uri(database)).state is State.EMPTY


def has_moved(database: Path, location: str) -> bool:
    """Whether the artifacts once at the location belong beside the database. A copy of it alone has none."""
    before, here = local_folder(location), artifacts(database)
    return before is not None and before != here and (here.exists() or not before.exists())


@contextmanager
def _draft(database: Path) -> Iterator[Path]:
    """A file to work in: MLflow's migrations, interrupted or raced, leave a store that never opens."""
    prefix = f".new-store-{database.name}-"

    def sweep() -> None:
        for leftover in database.parent.glob(glob.escape(prefix) + "*"):
            leftover.unlink()

    with FileLock(f"{database}.lock"):
        sweep()
        try:
            yield database.with_name(prefix + os.urandom(4).hex())
        finally:
            sweep()


def create(database: Path) -> None:
    from mlflow.entities import ExperimentTag
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    database.parent.mkdir(parents=True, exist_ok=True)
    location, target = artifacts(database).as_uri(), database.resolve()
    with _draft(target) as draft:
        if is_empty(target):  # else another command made it meanwhile
            store: Any = SqlAlchemyStore(sqlite_uri(draft), location)
            store.set_experiment_tag("0", ExperimentTag(ARTIFACTS_TAG, location))
            store.engine.dispose()
            with closing(sqlite3.connect(draft)) as source, closing(sqlite3.connect(target)) as live:
                source.backup(live)


def upgrade(database: Path) -> None:
    from mlflow.db import commands

    with _draft(database) as draft, closing(sqlite3.connect(database, timeout=_BUSY_SECONDS)) as live:
        if schema.read(sqlite_uri(database)).state is not State.OLDER:  # another command came first
            return
        live.execute("BEGIN IMMEDIATE")  # what another program wrote during the upgrade would be lost
        names = (database.with_name(f"{database.name}.backup-{number}") for number in count(1))
        backup, original = next(name for name in names if not name.exists()), Path(f"{draft}-original")
        with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(original)) as copy:
            source.backup(copy)
        shutil.copymode(database, original)
        shutil.copy(original, draft)
        try:
            commands.main(["upgrade", sqlite_uri(draft)], standalone_mode=False)
        except Exception as error:
            raise RefusalError(
                f"The MLflow store {database} could not be upgraded, and was left as it is "
                f"({describe_error(error).splitlines()[0]}). "
                "Install the MLflow that made it, or move the file aside: "
                "`benchkit report DIR --track` logs each comparison again."
            ) from error
        original.replace(backup)
        live.rollback()
        with closing(sqlite3.connect(draft)) as upgraded:
            upgraded.backup(live)  # one transaction, and the file stays the one that others have open
    say(f"The MLflow store {database} was upgraded for this MLflow. An older one opens its backup, {backup}.")


def follow_move(database: Path) -> None:
    """MLflow stores absolute paths and has no call to change them, so a moved folder needs SQL."""
    if not os.access(database, os.W_OK):  # an archived store can still be read
        return
    here = artifacts(database).as_uri()
    with closing(sqlite3.connect(database, timeout=_BUSY_SECONDS)) as connection, connection:
        query = 'SELECT experiment_id, value FROM experiment_tags WHERE "key" = ?'
        for experiment, before in connection.execute(query, (ARTIFACTS_TAG,)).fetchall():
            if not has_moved(database, before):
                continue
            claim = 'UPDATE experiment_tags SET value = ? WHERE "key" = ? AND experiment_id = ? AND value = ?'
            if not connection.execute(claim, (here, ARTIFACTS_TAG, experiment, before)).rowcount:
                continue  # another command came first
            for table in ("experiments", "runs", "logged_models"):
                column = "artifact_uri" if table == "runs" else "artifact_location"
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1)"
                    f" WHERE experiment_id = :experiment AND substr({column}, 1, length(:before)) = :before",
                    {"here": here, "before": before, "experiment": experiment},
                )
