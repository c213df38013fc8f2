"""Numbers that hold for the whole store, whichever process opens it."""

from collections.abc import Mapping

from sqlalchemy import Connection, select

from terret.store import bulk
from terret.store.tables import settings


def read_settings(connection: Connection) -> dict[str, float]:
    return {row.name: row.value for row in connection.execute(select(settings))}


def write_settings(connection: Connection, values: Mapping[str, float]) -> None:
    rows = [(name, float(values[name])) for name in sorted(values)]
    bulk.insert(connection, settings, rows, "ON CONFLICT (name) DO UPDATE SET value = excluded.value")


def increment(connection: Connection, name: str) -> int:
    """The counter's new value. Another transaction that increments it waits for this one to end."""
    ((value,),) = bulk.insert(connection, settings, [(name, 1.0)], f"{bulk.adding(settings)} RETURNING value")
    return int(value)
