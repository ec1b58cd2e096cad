"""Opening an MLflow store. Only an SQLite store that benchkit created is ever upgraded or repaired."""

import functools
import glob
import hashlib
import logging
import os
import re
import shlex
import shutil
import socket
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote, unquote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from benchkit._utils import files
from benchkit._utils.notices import describe_error, say, strip_credentials
from benchkit.protocols import BadInput
from benchkit.tracking.errors import RefusalError, explain, is_forbidden, is_rate_limit

if TYPE_CHECKING:
    from mlflow import MlflowClient

UI_PORT = 5000
# On an experiment, where benchkit put its artifacts. On the default experiment, that benchkit made the store.
ARTIFACTS_TAG = "benchkit.artifacts"
_DATABASE = re.compile(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?://")
_SQLITE_FILE = re.compile(r"sqlite(?:\+\w+)?:///(?:file:(?=.*uri=true))?(?!:memory:)([^?]+)")
_TIMEOUT, _RETRIES = "MLFLOW_HTTP_REQUEST_TIMEOUT", "MLFLOW_HTTP_REQUEST_MAX_RETRIES"
_BUSY_SECONDS = 30
_FIRST_TABLES = {"experiments", "runs", "metrics", "params", "tags"}  # in every version of MLflow
_COLUMNS_OF_OUR_SQL = {
    "experiment_tags": {"experiment_id", "key", "value"},
    "experiments": {"experiment_id", "artifact_location"},
    "runs": {"experiment_id", "artifact_uri"},
}


@dataclass(frozen=True)
class Store:
    """An MLflow server, database or folder."""

    uri: str

    @classmethod
    def at(cls, uri: str | None) -> "Store":
        """Return the store at a tracking URI, or the default one."""
        store = cls(uri or os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(files.home() / "mlflow.db"))
        is_folder = store.uri.startswith("file:") or not re.search("://|^databricks", store.uri)
        if is_folder and os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() != "true":
            raise BadInput(
                f"The tracking URI '{store.uri.rpartition('@')[2]}' names no server or database. "
                "Write http://host:port or sqlite:///path/mlflow.db."
            )
        return store

    @property
    def database(self) -> Path | None:
        """The file of an SQLite store."""
        match = _SQLITE_FILE.match(self.uri)
        return Path(unquote(match.group(1))).absolute() if match else None

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def is_database(self) -> bool:
        return bool(_DATABASE.match(self.uri))

    @property
    def is_ours(self) -> bool:
        return self.database is not None and _read_schema(self.uri).is_ours

    @property
    def owner(self) -> str:
        """The name of the commands that share a lock. Its other running runs are therefore dead ones."""
        place = f"{socket.gethostname()} {files.home().resolve()}"
        return "embedded" if self.database else hashlib.sha256(place.encode()).hexdigest()[:16]

    @contextmanager
    def connect(self, *, patient: bool, log: bool = False) -> Iterator["MlflowClient"]:
        """Yield a client, and turn its errors into `TrackingError`.

        With `log`, a missing store is created, and the commands of one `owner` take turns.
        With `patient`, a server gets longer to answer the first request.
        """
        try:
            with quiet_mlflow():
                from mlflow import MlflowClient

                if self.is_server:
                    _ping(MlflowClient(self.uri), seconds=20 if patient else 4)
                elif self.database:  # before the lock, whose file must not appear beside a refused store
                    self._prepare_sqlite(self.database, log)
                with self._lock() if log else nullcontext(), _default_env({_TIMEOUT: "20", _RETRIES: "5"}):
                    if self.is_database and not self.database:  # MLflow fills an empty one in place
                        self._require_usable(_read_schema(self.uri), log)
                    elif not log and not self.uri.startswith("databricks") and (path := local_path(self.uri)):
                        # MLflow would create this in any folder that it opens as a store.
                        self._require_usable(_Schema("current" if (path / ".trash").is_dir() else "empty"))
                    yield MlflowClient(self.uri)
        except BadInput:
            raise
        except Exception as error:
            raise explain(error, self.uri) from None

    def _lock(self) -> FileLock:
        return FileLock((self.database.parent if self.database else files.home()).resolve() / ".logging.lock")

    def _prepare_sqlite(self, database: Path, may_create: bool) -> None:
        schema = _read_schema(self.uri) if database.exists() else _Schema("empty")
        if schema.state == "empty" and may_create:
            create(database)
            schema = _read_schema(self.uri)
        if schema.state == "older" and schema.is_ours:
            _upgrade(database)
            schema = _read_schema(self.uri)
        self._require_usable(schema)
        if schema.is_ours:
            _follow_move(database)

    def _require_usable(self, schema: "_Schema", may_create: bool = False) -> None:
        if schema.state == "current" or (schema.state == "empty" and may_create):
            return
        shown, installed = strip_credentials(self.uri), f"MLflow {metadata.version('mlflow')}"
        messages = {
            "empty": f"There is no MLflow store at {self.database or shown}. "
            "Run `benchkit compare` here first, or check --tracking-uri and BENCHKIT_HOME.",
            "unrelated": f"The database {shown} holds other tables and no MLflow store, so it was left as "
            "it is. Give --tracking-uri an MLflow store, or a new database.",
            "newer": f"The store {shown} comes from a newer MLflow: {installed} does not know its schema "
            f"({schema.revision}), so it was left as it is. Run `pip install --upgrade mlflow`.",
            "older": f"The store {shown} has an older schema than {installed} needs. benchkit did not make "
            f"it, so it was left as it is. Make a backup and run `mlflow db upgrade {shlex.quote(shown)}`, "
            "after which an older MLflow cannot open it. Or give --tracking-uri another store.",
        }
        raise RefusalError(messages[schema.state])


def sqlite_uri(path: Path) -> str:
    plain = path.absolute().as_posix()
    quoted = quote(plain, safe="/: ")  # a bare ? or % would name another file
    # MLflow before 3.18 makes a folder of the quoted name, unless the URI names a driver.
    return f"sqlite:///{plain}" if quoted == plain else f"sqlite+pysqlite:///{quoted}"


def local_path(location: str) -> Path | None:
    """Return the folder that an artifact location or a tracking URI names, if it is on this machine."""
    parts = urlsplit(location)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path))
    return None if parts.scheme else Path(location)


def artifact_root(database: Path) -> Path:
    return database.parent / "artifacts"


def read_pages(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """Yield all that a search finds. A server may cut a page short, even to nothing."""
    token = None
    while True:
        page = search(*arguments, **options, page_token=token)
        yield from page
        if not (token := page.token):
            return


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    """Turn off MLflow's telemetry, its logging, and its copying of the current project's lock file."""
    # This one stays set, for the UI's processes. MLflow reads it on import, and a user's setting stands.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with _default_env(
            {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_UV_AUTO_DETECT": "false"}
        ):
            yield
    finally:
        logging.disable(level)


@contextmanager
def _default_env(settings: dict[str, str]) -> Iterator[None]:
    """Set, for the block, the environment variables that the user has not set."""
    missing = {key: value for key, value in settings.items() if key not in os.environ}
    os.environ.update(missing)
    try:
        yield
    finally:
        for key in missing:
            os.environ.pop(key, None)


def _ping(client: "MlflowClient", seconds: int) -> None:
    """Fail early on a dead server, for which the retries that a busy one needs would wait minutes."""
    if _RETRIES in os.environ:
        return
    with _default_env({_TIMEOUT: str(seconds), _RETRIES: "1"}):
        try:
            client.search_experiments(max_results=1)
        except Exception as error:
            if not (is_rate_limit(error) or is_forbidden(error)):
                raise


@dataclass(frozen=True)
class _Schema:
    state: Literal["empty", "unrelated", "older", "current", "newer"]
    revision: str | None = None
    # Only where our SQL knows the tables can it find benchkit's mark, so this also permits that SQL.
    is_ours: bool = False


@functools.cache
def _list_revisions() -> list[str]:
    """Return the schema revisions that the installed MLflow knows, the latest first."""
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    scripts = ScriptDirectory(str(Path(db_migrations.__file__).parent))
    return [script.revision for script in scripts.walk_revisions()]


def _read_schema(uri: str) -> _Schema:
    """Inspect a database without MLflow's client, which migrates whatever lacks one of its tables."""
    import sqlalchemy
    from alembic.migration import MigrationContext
    from mlflow.store.db.utils import create_sqlalchemy_engine

    engine = create_sqlalchemy_engine(uri)  # with MLflow's own settings, such as certificates
    try:
        with engine.connect() as connection:
            inspector = sqlalchemy.inspect(connection)
            tables = set(inspector.get_table_names())
            if not tables >= _FIRST_TABLES:
                return _Schema("unrelated" if tables else "empty")
            revision = next(iter(MigrationContext.configure(connection).get_current_heads()), None)
            if revision is not None and revision not in _list_revisions():
                return _Schema("newer", revision)
            is_known = engine.name == "sqlite" and all(
                table in tables and columns <= {column["name"] for column in inspector.get_columns(table)}
                for table, columns in _COLUMNS_OF_OUR_SQL.items()
            )
            mark = sqlalchemy.text('SELECT 1 FROM experiment_tags WHERE experiment_id = 0 AND "key" = :key')
            is_ours = is_known and connection.execute(mark, {"key": ARTIFACTS_TAG}).first() is not None
            return _Schema("current" if revision == _list_revisions()[0] else "older", revision, is_ours)
    finally:
        engine.dispose()


@contextmanager
def _draft(database: Path) -> Iterator[Path]:
    """Yield a file to migrate in: MLflow's migrations, interrupted or raced, leave a broken store."""
    prefix = f".new-store-{database.name}-"
    with FileLock(f"{database}.lock"):
        try:
            yield database.with_name(prefix + os.urandom(4).hex())
        finally:
            for leftover in database.parent.glob(glob.escape(prefix) + "*"):  # a killed command's too
                leftover.unlink()


def _copy_database(source: Path, target: Path) -> None:
    """Copy in one transaction, so that the target stays the file that other commands have open."""
    with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target)) as writer:
        reader.backup(writer)


def create(database: Path) -> None:
    """Create an SQLite store with its artifacts beside it, unless another command does so first."""
    from mlflow.entities import ExperimentTag
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    database.parent.mkdir(parents=True, exist_ok=True)
    location = artifact_root(database).as_uri()
    with _draft(database.resolve()) as draft:
        if not database.exists() or _read_schema(sqlite_uri(database)).state == "empty":
            store: Any = SqlAlchemyStore(sqlite_uri(draft), location)
            store.set_experiment_tag("0", ExperimentTag(ARTIFACTS_TAG, location))
            store.engine.dispose()
            _copy_database(draft, database)


def _upgrade(database: Path) -> None:
    """Back the store up, and migrate it to the installed MLflow's schema."""
    from mlflow.db import commands

    with _draft(database) as draft, closing(sqlite3.connect(database, timeout=_BUSY_SECONDS)) as live:
        if _read_schema(sqlite_uri(database)).state != "older":  # another command came first
            return
        live.execute("BEGIN IMMEDIATE")  # what another program wrote during the upgrade would be lost
        names = (database.with_name(f"{database.name}.backup-{number}") for number in count(1))
        backup, original = next(name for name in names if not name.exists()), Path(f"{draft}-original")
        _copy_database(database, original)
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
        _copy_database(draft, database)
    say(f"The MLflow store {database} was upgraded for this MLflow. An older one opens its backup, {backup}.")


def _follow_move(database: Path) -> None:
    """Repair the artifact paths of a moved store. MLflow stores absolute ones, and has no call for this."""
    if not os.access(database, os.W_OK):  # an archived store can still be read
        return
    root = artifact_root(database)
    with closing(sqlite3.connect(database, timeout=_BUSY_SECONDS)) as connection, connection:
        query = 'SELECT experiment_id, value FROM experiment_tags WHERE "key" = ?'
        for experiment, before in connection.execute(query, (ARTIFACTS_TAG,)).fetchall():
            old_root = local_path(before)
            # A copy of the database alone keeps pointing at the original's artifacts.
            if old_root is None or old_root == root or (old_root.exists() and not root.exists()):
                continue
            values = {"here": root.as_uri(), "before": before, "id": experiment, "key": ARTIFACTS_TAG}
            claim = (
                "UPDATE experiment_tags SET value = :here"
                ' WHERE experiment_id = :id AND "key" = :key AND value = :before'
            )
            if not connection.execute(claim, values).rowcount:  # another command came first
                continue
            for table in ("experiments", "runs", "logged_models"):
                column = "artifact_uri" if table == "runs" else "artifact_location"
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1)"
                    f" WHERE experiment_id = :id AND substr({column}, 1, length(:before)) = :before",
                    values,
                )
            for column in ("source", "storage_location"):  # of registered models
                connection.execute(
                    f"UPDATE model_versions SET {column} = :here || substr({column}, length(:before) + 1)"
                    f" WHERE substr({column}, 1, length(:before) + 1) = :before || '/'",
                    values,
                )
