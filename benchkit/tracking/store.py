"""Reaching an MLflow store, without harm to one that benchkit did not make."""

import hashlib
import logging
import os
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlencode

from filelock import FileLock

from benchkit._utils import files
from benchkit._utils.redaction import public
from benchkit.protocols import BadInput
from benchkit.tracking import embedded, errors, schema
from benchkit.tracking.embedded import sqlite_uri
from benchkit.tracking.errors import RefusalError
from benchkit.tracking.schema import State

if TYPE_CHECKING:
    from mlflow import MlflowClient

UI_PORT = 5000
_DATABASE = re.compile(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?://")
_SQLITE_FILE = re.compile(r"sqlite(?:\+\w+)?:///(?:file:(?=.*uri=true))?(?!:memory:)([^?]+)")
_TIMEOUT, _RETRIES = "MLFLOW_HTTP_REQUEST_TIMEOUT", "MLFLOW_HTTP_REQUEST_MAX_RETRIES"


def silence_telemetry() -> None:
    # Read when MLflow is imported, here and in the UI's processes. A user's own setting stands.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


def read_pages(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """All that a search finds. A server may cut a page short, even to nothing."""
    token = None
    while True:
        page = search(*arguments, **options, page_token=token)
        yield from page
        if not (token := page.token):
            return


@dataclass(frozen=True)
class Store:
    uri: str

    @classmethod
    def at(cls, uri: str | None) -> "Store":
        store = cls(uri or os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(files.home() / "mlflow.db"))
        if store._is_folder and os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() != "true":
            raise BadInput(
                f"The tracking URI '{store.uri.rpartition('@')[2]}' names no server or database. "
                "Write http://host:port or sqlite:///path/mlflow.db."
            )
        return store

    @property
    def database(self) -> Path | None:
        """The file of an embedded store."""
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
        return self.database is not None and schema.read(self.uri).is_ours

    @property
    def owner(self) -> str:
        """The name of the commands that share a lock. Its other running runs are therefore dead ones."""
        place = f"{socket.gethostname()} {files.home().resolve()}"
        return "embedded" if self.database else hashlib.sha256(place.encode()).hexdigest()[:16]

    def _lock(self) -> FileLock:
        folder = (self.database.parent if self.database else files.home()).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / ".logging.lock")

    @property
    def _is_folder(self) -> bool:
        return self.uri.startswith("file:") or not ("://" in self.uri or self.uri.startswith("databricks"))

    def link(self, route: str, port: int = UI_PORT, **query: str) -> str:
        base = public(self.uri).rstrip("/") if self.is_server else f"http://127.0.0.1:{port}"
        # Without the workflow type, a fresh browser opens on tracing, with no runs in view.
        return f"{base}/#/{route}?{urlencode(query | {'workflowType': 'machine_learning'}, quote_via=quote)}"

    @contextmanager
    def client(self, *, patient: bool, create: bool = False) -> Iterator["MlflowClient"]:
        """Without `create`, a store that is not there is refused. MLflow's own errors would quote the URI."""
        silence_telemetry()
        try:
            with _defaults({"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}), _quiet():
                from mlflow import MlflowClient

                if self.is_server:
                    _knock(MlflowClient(self.uri), seconds=20 if patient else 4)
                elif self.database:
                    self._prepare_database(create)
                elif not create and (folder := embedded.local_folder(self.uri)) and self._is_folder:
                    # MLflow makes this in any folder that it opens as a store.
                    self._require((folder / ".trash").is_dir())
                with _defaults({_TIMEOUT: "20", _RETRIES: "5"}), self._lock() if create else nullcontext():
                    if self.is_database and not self.database:  # under the lock, as MLflow may be filling it
                        self._prepare_database(create)
                    yield MlflowClient(self.uri)
        except BadInput:
            raise
        except Exception as error:
            raise errors.explain(error, self.uri) from None

    def _require(self, is_there: bool) -> None:
        if not is_there:
            raise RefusalError(
                f"There is no MLflow store at {self.database or public(self.uri)}. "
                "Run `benchkit compare` here first, or check --tracking-uri and BENCHKIT_HOME."
            )

    def _prepare_database(self, create: bool) -> None:
        if self.database and embedded.is_empty(self.database):
            self._require(create)
            embedded.create(self.database)
        found = schema.read(self.uri)
        self._require(create or found.state is not State.EMPTY)
        schema.require_usable(found, self.uri)
        if self.database and found.is_ours:
            if found.state is State.OLDER:
                embedded.upgrade(self.database)
            if found.state is State.CURRENT or self.is_ours:  # the upgrade may have changed the tables
                embedded.follow_move(self.database)


def _knock(client: "MlflowClient", seconds: int) -> None:
    """Fails soon on a dead server, for which the retries that a busy one needs would wait minutes."""
    if _RETRIES in os.environ:
        return
    with _defaults({_TIMEOUT: str(seconds), _RETRIES: "1"}):
        try:
            client.search_experiments(max_results=1)
        except Exception as error:
            if not (errors.is_rate_limit(error) or errors.is_forbidden(error)):
                raise


@contextmanager
def _defaults(settings: dict[str, str]) -> Iterator[None]:
    """Sets the environment variables that the user has not set."""
    missing = {key: value for key, value in settings.items() if key not in os.environ}
    os.environ.update(missing)
    try:
        yield
    finally:
        for key in missing:
            os.environ.pop(key, None)


@contextmanager
def _quiet() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)
