"""The embedding cache: a vector per item and recipe, in SQLite in the user's cache folder."""

import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchkit import BadInput
from benchkit._utils.store import Store
from benchkit_datasets.common.files import cache_folder

_COMMIT_SECONDS = 2
_SCHEMA = """
CREATE TABLE IF NOT EXISTS recipes (recipe BLOB PRIMARY KEY, title TEXT);
CREATE TABLE IF NOT EXISTS items (
    recipe BLOB, item BLOB, checksum INTEGER, content BLOB, seen BLOB, note TEXT, PRIMARY KEY (recipe, item)
);
"""


class Stored(NamedTuple):
    content: bytes = b""  # a float32 vector
    seen: bytes = b""  # a digest of the model's input
    note: str = ""

    def compute_checksum(self, item: bytes) -> int:
        return zlib.crc32(item + self.content + self.seen + self.note.encode())


@dataclass(frozen=True)
class RecipeCache:
    """Holds what one recipe made of each item, by the item's digest."""

    store: Store
    recipe: bytes
    title: str

    def get(self, item: bytes) -> Stored | None:
        """Return the item's entry. One that fails its checksum is deleted, so that it is made again."""
        where, key = "FROM items WHERE recipe = ? AND item = ?", (self.recipe, item)
        row = self.store.run(
            lambda db: db.execute(f"SELECT checksum, content, seen, note {where}", key).fetchone()
        )
        if row is None:
            return None
        stored = Stored(*row[1:])
        if tuple(map(type, stored)) == (bytes, bytes, str) and stored.compute_checksum(item) == row[0]:
            return stored
        self.store.run(lambda db: db.execute(f"DELETE {where}", key))
        return None

    def put_all(self, made: Iterable[tuple[bytes, Stored]]) -> None:
        """Store entries, committing on the way and when interrupted. An entry that is there stays."""
        waiting, last = [], time.monotonic()
        try:
            for item, stored in made:
                waiting.append((self.recipe, item, stored.compute_checksum(item), *stored))
                if time.monotonic() - last > _COMMIT_SECONDS:
                    self._commit(waiting)
                    waiting, last = [], time.monotonic()
        finally:
            self._commit(waiting)

    def _commit(self, rows: list[tuple]) -> None:
        def insert(db: sqlite3.Connection) -> None:
            db.execute("REPLACE INTO recipes VALUES (?, ?)", (self.recipe, self.title))
            db.executemany("INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?, ?, ?)", rows)

        if rows:
            self.store.run(insert)


class MemoryCache(dict[bytes, Stored]):
    """Stands in for a `RecipeCache` where nothing may be written."""

    put_all = dict.update


class FeatureStore:
    """The whole cache, as `benchkit cache` shows and clears it."""

    @property
    def path(self) -> Path:
        return Path(os.environ.get("BENCHKIT_FEATURES") or cache_folder()).expanduser() / "features.sqlite"

    @contextmanager
    def open(self, recipe: object, title: str = "") -> Iterator[RecipeCache]:
        """Open a recipe's entries. Without a title they are no embeddings, and `contents` omits them."""
        with closing(self._make_store()) as store:
            yield RecipeCache(store, hashlib.sha256(repr(recipe).encode()).digest()[:16], title)

    def contents(self) -> list[tuple[str, int, int]]:
        return self._make_store().peek(
            "SELECT title, count(*), sum(length(content)) FROM items JOIN recipes USING (recipe) "
            "WHERE title != '' GROUP BY title"
        )

    def clear(self) -> None:
        self._make_store().clear()

    def _make_store(self) -> Store:
        return Store(self.path, _SCHEMA, self._explain)

    def _explain(self, error: Exception) -> BadInput:
        return BadInput(
            f"Cannot use the feature cache {self.path} ({error}). "
            "Name a writable folder with free space in BENCHKIT_FEATURES."
        )
