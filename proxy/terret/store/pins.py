"""Pins, which outlive an episode that expires so that a conversation can be taken up again with the same prompt."""

import re
import time
from collections.abc import Sequence
from hashlib import sha256

from msgspec import convert
from msgspec.structs import replace
from sqlalchemy import Connection, delete, func, select

from terret.core.jsontext import dumps, loads, utf8
from terret.core.record import Episode, Memo, Pin
from terret.store import bulk
from terret.store.column_text import label
from terret.store.redaction import Redactor
from terret.store.snapshots import write_snapshot
from terret.store.tables import pins, snapshots
from terret.store.turn_totals import DAY
from terret.store.write_queue import FoundPin, NewPin

PIN_DAYS = 90


def write_pins(connection: Connection, new: Sequence[NewPin], redactor: Redactor) -> None:
    """The first pin for a key wins. One with no key only brings its snapshot."""
    wanted = {pin.pin.snapshot: pin.snapshot for pin in new}
    for digest in bulk.present(connection, snapshots.c.digest, list(wanted)):
        del wanted[digest]
    for digest in sorted(wanted):
        write_snapshot(connection, digest, wanted[digest]())
    now, first = time.time(), {_hashed(pin.key): pin for pin in reversed(new) if pin.key}
    rows = [(key, _dated(pin, now), pin.pin.snapshot, _detail(pin, redactor)) for key, pin in sorted(first.items())]
    bulk.insert(connection, pins, rows, bulk.SKIP)


def find_pin(connection: Connection, keys: Sequence[str]) -> FoundPin | None:
    hashed = {_hashed(key): key for key in keys}
    known = set(bulk.present(connection, pins.c.key, list(hashed)))
    if (first := next((key for key in hashed if key in known), None)) is None:
        return None
    row = connection.execute(select(pins).where(pins.c.key == first)).one()
    return FoundPin(hashed[first], *_read(row.snapshot, row.detail))


def find_memos(connection: Connection, keys: Sequence[str]) -> dict[str, str]:
    hashed, found = {_hashed(key): key for key in keys}, {}
    for key in bulk.present(connection, pins.c.key, list(hashed)):
        if detail := connection.scalar(select(pins.c.detail).where(pins.c.key == key)):
            found[hashed[key]] = loads(detail)[3]
    return found


def delete_pins(connection: Connection, name: str, owner: str) -> None:
    """Delete one episode's pins. This is rare, so it scans the table, and no turn has to pay for an index."""
    # A label is the name itself up to the first character that it escapes, or to where it is cut short.
    start = dumps([{"name": re.split(r"[^ !#-\[\]-~]", name[:100])[0]}])[:-3]
    alike = select(pins).where(func.substr(pins.c.detail, 1, len(start)) == start)
    for row in connection.execute(alike).all():
        episode, _ = _read(row.snapshot, row.detail)
        if (label(episode.name), label(episode.owner)) == (label(name), label(owner)):
            connection.execute(delete(pins).where(pins.c.key == row.key))


def expire_pins(connection: Connection, now: float, most: int) -> int:
    old = select(pins.c.key).where(pins.c.time < now - PIN_DAYS * DAY).limit(most)
    return connection.execute(delete(pins).where(pins.c.key.in_(old))).rowcount


def _detail(new: NewPin, redactor: Redactor) -> bytes:
    episode = replace(new.episode, task=redactor.text(new.episode.task)) if new.episode.task else new.episode
    pin = new.pin
    if isinstance(pin, Memo):
        value = redactor.keys(redactor.matches_in(utf8(pin.value))).decode() if pin.quotes else pin.value
        return dumps([episode, pin.joined, pin.origin, value])
    return dumps([episode, pin.joined, pin.origin] if pin.origin else [episode, pin.joined])


def _dated(new: NewPin, now: float) -> float:
    """A memo that holds conversation is dated back, so that it expires after a day."""
    return now - (PIN_DAYS - 1) * DAY if isinstance(new.pin, Memo) and new.pin.quotes else now


def _read(snapshot: str, detail: bytes) -> tuple[Episode, Pin]:
    episode, *rest = loads(detail)
    return convert(episode, Episode), Pin(snapshot, *rest[:2])


def _hashed(key: str) -> bytes:
    return sha256(utf8(key)).digest()[:16]
