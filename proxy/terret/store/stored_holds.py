"""Holds in the database, where every replica sees them and a restart finds them."""

import time
from collections.abc import Callable, Collection

from msgspec import convert
from msgspec.structs import replace
from sqlalchemy import Connection, delete, func, select, update

from terret.core.jsontext import dumps, loads
from terret.store import bulk
from terret.store.column_text import label
from terret.store.database import Database
from terret.store.holds import JOIN_SECONDS, MOST_OPEN, Content, Hold, TooManyHoldsError
from terret.store.options import DEFAULT_DAYS
from terret.store.tables import holds
from terret.store.turn_totals import DAY

_CLOSED = dict.fromkeys(("request", "calls", "content", "turn"))


class StoredHolds:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, hold: Hold, request: bytes, calls: bytes, turn: bytes) -> Hold:
        row, owner = holds.c, label(hold.episode.owner)
        new = {
            "id": hold.id,
            "owner": owner,
            "episode": label(hold.episode.name),
            "expires": hold.expires,
            "request": request,
            "calls": calls,
            "detail": dumps(replace(hold, content=None)),
            "content": dumps(hold.content),
            "turn": turn,
        }
        with self._database.writing(durable=True) as connection:
            _close_lapsed(connection, time.time())
            # The update changes nothing. It makes the statement give the row that was there first.
            first = "ON CONFLICT (request, calls) DO UPDATE SET id = holds.id RETURNING detail"
            ((detail,),) = bulk.insert(connection, holds, [list(new.values())], first, list(new))
            count = select(func.count()).where(row.request.is_not(None), row.owner == owner)
            if connection.execute(count).scalar_one() > MOST_OPEN:
                raise TooManyHoldsError
        return _hold(detail)

    def find(self, request: bytes) -> tuple[Hold, bytes, bytes] | None:
        row = holds.c
        query = select(row.detail, row.calls, row.turn).where(row.request == request)
        query = query.where(row.expires > time.time() - JOIN_SECONDS).order_by(row.expires.desc()).limit(1)
        with self._database.reading() as connection:
            found = connection.execute(query).first()
        return (_hold(found.detail), found.calls, found.turn) if found else None

    def any_open(self) -> bool:
        with self._database.reading() as connection:
            return bool(bulk.execute(connection, "SELECT 1 FROM holds WHERE request IS NOT NULL LIMIT 1"))

    def change(self, hold_id: str, change: Callable[[Hold], Hold]) -> Hold | None:
        named = holds.c.id == label(hold_id)
        with self._database.writing(durable=True) as connection:
            # PostgreSQL locks the row until the commit. SQLite has locked the whole file.
            if (detail := connection.scalar(select(holds.c.detail).where(named).with_for_update())) is None:
                return None
            hold = change(_hold(detail))
            closed = _CLOSED if hold.taken_by else {}
            connection.execute(update(holds).where(named).values(detail=dumps(hold), **closed))
        return hold

    def read(self, ids: Collection[str]) -> list[Hold]:
        with self._database.reading() as connection:
            return list(map(_hold, connection.scalars(select(holds.c.detail).where(holds.c.id.in_(map(label, ids))))))

    def waiting(self) -> list[Hold]:
        row = holds.c
        query = select(row.detail, row.content).where(row.request.is_not(None), row.expires > time.time())
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(row.expires)).all()
        return [replace(_hold(detail), content=convert(loads(content), Content)) for detail, content in rows]

    def latest(self, most: int) -> list[Hold]:
        query = select(holds.c.detail).order_by(holds.c.expires.desc()).limit(most)
        with self._database.reading() as connection:
            return list(map(_hold, connection.scalars(query)))


def expire_holds(connection: Connection, now: float) -> None:
    _close_lapsed(connection, now)
    connection.execute(delete(holds).where(holds.c.expires < now - DEFAULT_DAYS * DAY))


def delete_holds(connection: Connection, name: str, owner: str) -> None:
    connection.execute(delete(holds).where(holds.c.episode == label(name), holds.c.owner == label(owner)))


def _close_lapsed(connection: Connection, now: float) -> None:
    lapsed = holds.c.request.is_not(None), holds.c.expires <= now - JOIN_SECONDS
    connection.execute(update(holds).where(*lapsed).values(**_CLOSED))


def _hold(detail: bytes) -> Hold:
    return convert(loads(detail), Hold)
