"""Answers by key, in SQLite. It holds predictions, not scores, so another metric needs no new fit."""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock

from benchkit._utils.files import StorageError, cannot_write
from benchkit._utils.notices import warn
from benchkit.fitting.problems import Prediction

T = TypeVar("T")
_ARRAYS = ("predicted", "scores", "history")
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class _DamageError(Exception):
    pass


def _digest(imports: str) -> bytes:
    return hashlib.sha256(imports.encode()).digest()[:16]


def _encode(answer: Prediction, scored: bool) -> bytes:
    arrays = {name: array for name in _ARRAYS if (array := getattr(answer, name)) is not None}
    head = {
        "fields": {name: value for name, value in vars(answer).items() if name not in (*_ARRAYS, "imports")},
        "arrays": {name: [array.dtype.str, array.shape] for name, array in arrays.items()},
        "scored": scored,
    }
    return b"".join([json.dumps(head).encode(), b"\n", *(array.tobytes() for array in arrays.values())])


def _decode(content: bytes) -> tuple[Prediction, bool]:
    line, _, rest = content.partition(b"\n")
    head, offset = json.loads(line), 0
    for name, (dtype, shape) in head["arrays"].items():
        array = head["fields"][name] = np.frombuffer(rest, dtype, np.prod(shape), offset).reshape(shape)
        offset += array.nbytes
    return Prediction(**head["fields"]), head["scored"]


class Cache:
    """A row's key is the fit's, followed by the digest of its imports, which are stored once."""

    def __init__(self, home: Path) -> None:
        self.path = home.absolute() / "cache" / "answers.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._verdicts: dict[bytes, bool] = {}
        self._stored: dict[str, bytes] = {}

    def get(self, key: bytes, wants_scores: bool, check_imports: Callable[[str], bool]) -> Prediction | None:
        def is_current(connection: sqlite3.Connection, digest: bytes) -> bool:
            if digest not in self._verdicts:
                row = connection.execute("SELECT facts FROM imports WHERE digest = ?", (digest,)).fetchone()
                self._verdicts[digest] = (
                    bool(row) and _digest(str(row[0])) == digest and check_imports(row[0])
                )
            return self._verdicts[digest]

        def read(connection: sqlite3.Connection) -> Prediction | None:
            query = "SELECT key, content, checksum FROM answers WHERE key > ? AND key < ?"
            for whole, content, checksum in connection.execute(query, (key, key + b"\xff" * 33)).fetchall():
                if not isinstance(content, bytes) or zlib.crc32(whole + content) != checksum:
                    raise _DamageError("an entry does not match its checksum")
                if is_current(connection, whole[len(key) :]):
                    answer, scored = _decode(content)
                    if scored or not wants_scores:
                        return answer
            return None

        return self._guard(read)

    def put(self, key: bytes, method: str, dataset: str, answer: Prediction, scored: bool) -> None:
        def write(connection: sqlite3.Connection) -> None:
            if (digest := self._stored.get(answer.imports)) is None:
                digest = self._stored[answer.imports] = _digest(answer.imports)
                connection.execute("REPLACE INTO imports VALUES (?, ?)", (digest, answer.imports))
            content = _encode(answer, scored)
            row = (key + digest, method, dataset, zlib.crc32(key + digest + content), content)
            connection.execute("REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", row)

        self._guard(write)

    def contents(self) -> list[Any]:
        """Data set, method, trials and bytes. Writes nothing, not even to set a damaged cache aside."""
        if not self.path.exists() or not self.path.stat().st_size:
            return []
        query = "SELECT dataset, method, count(*), sum(length(content)) FROM answers GROUP BY 1, 2"
        try:
            with closing(sqlite3.connect(self.path, timeout=120)) as connection:
                return connection.execute(query).fetchall()
        except sqlite3.Error as error:
            if not error.sqlite_errorname.startswith(_DAMAGE):
                raise StorageError(f"Cannot read {self.path}: {error}.") from error
            warn(f"The cache is damaged ({error}). The next comparison sets it aside.")
            return []

    def clear(self) -> None:
        # Emptied, not removed: another command may be using the file.
        if self.path.exists():
            self._guard(
                lambda connection: connection.executescript(
                    "DELETE FROM answers; DELETE FROM imports; VACUUM"
                )
            )
        for path in self.path.parent.glob("damaged-*"):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
            self._stored.clear()

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.path, timeout=120, isolation_level=None)
            self._inode = self.path.stat().st_ino
            # A rollback journal survives kill -9 and works on network disks, where WAL does not. Without
            # syncs a power cut may damage the file, which costs fits and never gives a wrong result.
            self._connection.executescript(
                "PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST; CREATE TABLE IF NOT EXISTS answers"
                " (key BLOB PRIMARY KEY, method TEXT, dataset TEXT, checksum INTEGER, content BLOB);"
                " CREATE TABLE IF NOT EXISTS imports (digest BLOB PRIMARY KEY, facts TEXT)"
            )
        return self._connection

    def _guard(self, action: Callable[[sqlite3.Connection], T]) -> T:
        try:
            try:
                return action(self._open())
            except (sqlite3.DatabaseError, _DamageError) as error:
                name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
                if name.startswith(_DAMAGE):
                    self._set_aside(error)
                elif name != "SQLITE_READONLY_DBMOVED":  # by another command, which found it damaged
                    raise
                self.close()
                return action(self._open())
        except (OSError, sqlite3.Error) as error:
            raise StorageError(cannot_write(self.path.parent, error)) from error

    def _set_aside(self, error: Exception) -> None:
        self.close()
        with FileLock(self.path.with_suffix(".lock")):
            if self.path.exists() and self.path.stat().st_ino == self._inode:
                aside = self.path.replace(self.path.with_name(f"damaged-{time.time_ns()}.sqlite"))
                self.path.with_name(self.path.name + "-journal").unlink(missing_ok=True)
                warn(
                    f"The cache is damaged ({error}). It was set aside as {aside}, and its trials run again."
                )
