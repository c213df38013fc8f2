"""Pins and their snapshots, which the log's retention does not touch."""

import time
from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection, delete, select

from terret.core.jsontext import dumps
from terret.store import bulk
from terret.store.backlog import FoundPin, NewPin
from terret.store.counting import DAY
from terret.store.early import hashed_key, pin_in
from terret.store.redaction import Redactor
from terret.store.tables import pins, snapshots

PIN_DAYS = 90


def write_pins(connection: Connection, new: Sequence[NewPin], redactor: Redactor) -> None:
    """The first pin for a key wins."""
    wanted = {pin.pin.snapshot: pin.snapshot for pin in new}
    for digest in bulk.present(connection, snapshots.c.digest, list(wanted)):
        del wanted[digest]
    bulk.insert(connection, snapshots, [(digest, wanted[digest]()) for digest in sorted(wanted)], bulk.SKIP)
    now, first = time.time(), {hashed_key(pin.key): pin for pin in reversed(new)}
    rows = [(key, now, pin.pin.snapshot, _detail(pin, redactor)) for key, pin in sorted(first.items())]
    bulk.insert(connection, pins, rows, bulk.SKIP)


def find_pin(connection: Connection, keys: Sequence[str]) -> FoundPin | None:
    hashed = {hashed_key(key): key for key in keys}
    known = set(bulk.present(connection, pins.c.key, list(hashed)))
    if (first := next((key for key in hashed if key in known), None)) is None:
        return None
    row = connection.execute(select(pins).where(pins.c.key == first)).one()
    return pin_in(hashed[first], row.snapshot, row.detail)


def find_snapshot(connection: Connection, digest: str) -> bytes | None:
    data: bytes | None = connection.scalar(select(snapshots.c.data).where(snapshots.c.digest == digest))
    return data


def expire_pins(connection: Connection, now: float, most: int) -> int:
    old = select(pins.c.key).where(pins.c.time < now - PIN_DAYS * DAY).limit(most)
    return connection.execute(delete(pins).where(pins.c.key.in_(old))).rowcount


def _detail(new: NewPin, redactor: Redactor) -> bytes:
    episode = replace(new.episode, task=redactor.text(new.episode.task)) if new.episode.task else new.episode
    return dumps([episode, new.pin.joined])
