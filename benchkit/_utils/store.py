"""The SQLite file behind a cache, which several commands may share and which recovers from damage."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from benchkit._utils.notices import warn

T = TypeVar("T")
_LOCK_SECONDS = 120
_DAMAGE_CODES = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class ChecksumError(sqlite3.DatabaseError):
    """A row does not match its checksum. Raised inside `Store.run`, it has the file set aside."""

    sqlite_errorname = "SQLITE_CORRUPT"


def _get_code(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "")


class Store:
    """Opens its file on first use, and sets a damaged file aside with a warning.

    Parameters
    ----------
    path : Path
    schema : str
        The SQL that is run on opening: pragmas, and ``CREATE TABLE IF NOT EXISTS``.
    explain : callable
        Turns any other error of the disk or of SQLite into the exception that the user sees.
    """

    def __init__(self, path: Path, schema: str, explain: Callable[[Exception], Exception]) -> None:
        self.path, self._schema, self._explain = path, schema, explain
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def run(self, action: Callable[[sqlite3.Connection], T]) -> T:
        """Run `action` and commit. If the file turns out damaged, run it again on a new one."""
        try:
            try:
                with self._open() as connection:
                    return action(connection)
            except sqlite3.DatabaseError as error:
                self.close()
                if _get_code(error).startswith(_DAMAGE_CODES):
                    self._set_aside(error)
                elif _get_code(error) != "SQLITE_READONLY_DBMOVED":  # set aside by another command
                    raise
                with self._open() as connection:
                    return action(connection)
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from error

    def peek(self, query: str) -> list[Any]:
        """Return a query's rows without writing anything. A missing or damaged file has none."""
        if not self.path.exists() or not self.path.stat().st_size:
            return []
        try:
            with closing(sqlite3.connect(self.path, timeout=_LOCK_SECONDS)) as connection:
                return connection.execute(query).fetchall()
        except sqlite3.Error as error:
            if not _get_code(error).startswith(_DAMAGE_CODES):
                raise self._explain(error) from error
            warn(f"The cache is damaged ({error}). Its next use sets {self.path} aside.")
            return []

    def clear(self) -> None:
        """Empty every table, and delete the files that were set aside."""

        def empty(connection: sqlite3.Connection) -> None:
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            connection.executescript("".join(f'DELETE FROM "{name}";' for (name,) in tables) + "VACUUM")

        # Emptied, not removed: another command may be using the file.
        if self.path.exists():
            self.run(empty)
            self.close()
        for path in self.path.parent.glob("damaged-*.sqlite"):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        """Close the file. The next use opens it again."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.path, timeout=_LOCK_SECONDS)
            self._inode = self.path.stat().st_ino
            self._connection.executescript(self._schema)
        return self._connection

    def _set_aside(self, error: Exception) -> None:
        from filelock import FileLock  # slow to import, and seldom needed

        with FileLock(self.path.with_suffix(".lock")):
            # Another command may have replaced the file already.
            if self.path.exists() and self.path.stat().st_ino == self._inode:
                aside = self.path.replace(self.path.with_name(f"damaged-{time.time_ns()}.sqlite"))
                self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)
                warn(f"The cache is damaged ({error}). It was set aside as {aside}, and starts empty.")
