"""Replies that have been paid for, kept so that a comparison can be resumed or widened."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from terret.core.errors import UserError

_TABLE = "CREATE TABLE IF NOT EXISTS replies_v1 (key BLOB PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID"


class Cache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, key: bytes) -> bytes | None:
        row = self._connection.execute("SELECT body FROM replies_v1 WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def put(self, key: bytes, body: bytes) -> None:
        self._connection.execute("INSERT OR REPLACE INTO replies_v1 VALUES (?, ?)", (key, body))


@contextmanager
def open_cache(path: Path) -> Iterator[Cache]:
    """Each reply is committed as it comes."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError as error:
        raise UserError(f"Cannot write the cache {path}: {error.strerror}.") from None
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_TABLE}")
            yield Cache(connection)
    except sqlite3.Error as error:
        raise UserError(f"Cannot use the cache {path}: {error}. Give another --cache.") from None
