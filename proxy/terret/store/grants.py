"""Grants: which client may use which of the things that a model server keeps. Each is a digest of the two."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, delete, select

from terret.store import bulk
from terret.store.tables import grants


def write_grants(connection: Connection, new: Mapping[bytes, float | None]) -> None:
    """Each key comes with the time at which it expires, if it does."""
    bulk.insert(connection, grants, sorted(new.items()), bulk.SKIP)


def find_grants(connection: Connection, keys: Sequence[bytes]) -> list[bytes]:
    return bulk.present(connection, grants.c.key, list(keys))


def expire_grants(connection: Connection, now: float, most: int) -> int:
    old = select(grants.c.key).where(grants.c.expires < now).limit(most)
    return connection.execute(delete(grants).where(grants.c.key.in_(old))).rowcount
