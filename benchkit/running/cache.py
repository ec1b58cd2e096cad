"""Predictions by key, in SQLite. It holds no scores, so another metric needs no new fit."""

import functools
import hashlib
import json
import sqlite3
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchkit._utils.files import StorageError, cannot_write
from benchkit._utils.store import ChecksumError, Store
from benchkit.fitting.problems import Prediction

# A rollback journal survives kill -9 and works on network disks, where WAL does not. Without syncs a power
# cut may damage the file, which costs fits and never gives a wrong result.
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA journal_mode = PERSIST;
CREATE TABLE IF NOT EXISTS answers (
    key BLOB PRIMARY KEY, method TEXT, dataset TEXT, checksum INTEGER, content BLOB
);
CREATE TABLE IF NOT EXISTS imports (digest BLOB PRIMARY KEY, facts TEXT);
"""


@functools.lru_cache(maxsize=64)  # a method's fits nearly all have the same dependencies
def _digest(dependencies: str) -> bytes:
    return hashlib.sha256(dependencies.encode()).digest()[:16]


def _encode(prediction: Prediction, scored: bool) -> bytes:
    """Write a line of JSON, followed by the arrays' bytes. Unlike a pickle, this cannot run code."""
    fields = {name: value for name, value in vars(prediction).items() if name != "imports"}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    head = {
        "fields": {name: value for name, value in fields.items() if name not in arrays},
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
    """Stores each prediction under its fit's key and the digest of its dependencies, which are kept once."""

    def __init__(self, home: Path) -> None:
        self.path = home.absolute() / "cache" / "answers.sqlite"
        self._store = Store(
            self.path, _SCHEMA, lambda error: StorageError(cannot_write(self.path.parent, error))
        )
        self._current: dict[bytes, str | None] = {}  # by digest: the dependencies, unless they have changed

    def get(self, key: bytes, wants_scores: bool, check: Callable[[str], bool]) -> Prediction | None:
        """Return a prediction that was stored under `key`, and whose dependencies pass `check`."""

        def is_current(connection: sqlite3.Connection, digest: bytes) -> bool:
            if digest not in self._current:
                row = connection.execute("SELECT facts FROM imports WHERE digest = ?", (digest,)).fetchone()
                if row and _digest(str(row[0])) != digest:
                    raise ChecksumError("an entry's dependencies do not match their digest")
                self._current[digest] = row[0] if row and check(row[0]) else None
            return self._current[digest] is not None

        def read(connection: sqlite3.Connection) -> Prediction | None:
            query = "SELECT key, content, checksum FROM answers WHERE key > ? AND key < ?"
            for whole, content, checksum in connection.execute(query, (key, key + b"\xff" * 33)).fetchall():
                if not isinstance(content, bytes) or zlib.crc32(whole + content) != checksum:
                    raise ChecksumError("an entry does not match its checksum")
                if is_current(connection, digest := whole[len(key) :]):
                    prediction, scored = _decode(content)
                    if scored or not wants_scores:
                        return replace(prediction, imports=self._current[digest] or "")
            return None

        return self._store.run(read)

    def put(self, key: bytes, method: str, dataset: str, prediction: Prediction, scored: bool) -> None:
        """Store a prediction. `scored` says that scores were asked for, though the model may give none."""
        digest, content = _digest(prediction.imports), _encode(prediction, scored)
        row = (key + digest, method, dataset, zlib.crc32(key + digest + content), content)

        def write(connection: sqlite3.Connection) -> None:
            connection.execute("INSERT OR IGNORE INTO imports VALUES (?, ?)", (digest, prediction.imports))
            connection.execute("REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", row)

        self._store.run(write)

    def contents(self) -> list[Any]:
        """List the data set, method, number of trials and bytes of each pair that is stored."""
        return self._store.peek(
            "SELECT dataset, method, count(*), sum(length(content)) FROM answers GROUP BY 1, 2"
        )

    def clear(self) -> None:
        """Delete all predictions."""
        self._store.clear()

    def close(self) -> None:
        """Close the file."""
        self._store.close()
