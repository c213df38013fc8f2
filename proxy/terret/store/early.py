"""Pins read straight from a SQLite file, for requests that come while SQLAlchemy is still being imported."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from hashlib import sha256

from msgspec import convert

from terret.core.jsontext import loads, utf8
from terret.core.record import Episode, Pin
from terret.store.address import Address
from terret.store.backlog import FoundPin


def hashed_key(key: str) -> bytes:
    return sha256(utf8(key)).digest()[:16]


def pin_in(key: str, snapshot: str, detail: bytes) -> FoundPin:
    episode, joined = loads(detail)
    return FoundPin(key, convert(episode, Episode), Pin(snapshot, joined))


def early_pin(address: Address, keys: Sequence[str]) -> FoundPin | None:
    found = _first(address, "SELECT snapshot, detail FROM pins WHERE key = ?", list(map(hashed_key, keys)))
    return pin_in(keys[found[0]], *found[1]) if found else None


def early_snapshot(address: Address, digest: str) -> bytes | None:
    found = _first(address, "SELECT digest, data FROM snapshots WHERE digest = ?", [digest])
    return found[1][1] if found else None


def _first(address: Address, query: str, values: Sequence[object]) -> tuple[int, tuple[str, bytes]] | None:
    """The first value that has a row: its place, and the row."""
    try:
        with closing(sqlite3.connect(str(address.path), timeout=0.2)) as connection:
            for at, value in enumerate(values):
                if row := connection.execute(query, (value,)).fetchone():
                    return at, row
    except sqlite3.Error as error:
        if not str(error).startswith("no such table"):  # a new store has none yet
            raise address.unavailable(error) from None
    return None
