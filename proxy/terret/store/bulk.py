"""Many rows in one statement.

A driver gives up the interpreter's lock for each row of an `executemany`, and must win it back from a busy server
each time. SQLAlchemy's own many-row insert is compiled anew for each batch, which costs more than the writing.
"""

import sqlite3
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

from sqlalchemy import Column, Connection, Table

SKIP = "ON CONFLICT DO NOTHING"

_ROWS = 500


def execute(connection: Connection, statement: str, values: tuple[Any, ...] = ()) -> list[Any]:
    """Its rows. SQLite is called directly, since SQLAlchemy takes longer over a small statement than SQLite does."""
    if isinstance(driver := connection.connection.dbapi_connection, sqlite3.Connection):
        return driver.execute(statement, values).fetchall()
    with connection.exec_driver_sql(statement, values) as result:
        return list(result) if result.returns_rows else []


def insert(
    connection: Connection, table: Table, rows: Sequence[Sequence[Any]], then: str = "", names: Sequence[str] = ()
) -> list[Any]:
    """Rows hold the columns in `names`, or all of them. `then` is SQL to follow, and what it returns is returned."""
    names = names or table.columns.keys()
    returned: list[Any] = []
    for at in range(0, len(rows), _ROWS):
        some = rows[at : at + _ROWS]
        if connection.dialect.name == "sqlite":
            source = "VALUES " + ",".join([f"({','.join('?' * len(names))})"] * len(some))
            values = tuple(chain.from_iterable(some))
        else:
            arrays = (f"%s::{table.c[name].type.compile(connection.dialect)}[]" for name in names)
            source = f"SELECT * FROM unnest({','.join(arrays)})"
            values = tuple(map(list, zip(*some, strict=True)))
        returned += execute(connection, f"INSERT INTO {table.name} ({','.join(names)}) {source} {then}", values)
    return returned


def present(connection: Connection, column: Column[Any], values: list[Any]) -> list[Any]:
    """The values, out of these, that the column holds."""
    query = f"SELECT {column.name} FROM {column.table.name} WHERE {column.name}"
    if connection.dialect.name != "sqlite":
        return list(connection.exec_driver_sql(f"{query} = ANY(%s)", (values,)).scalars()) if values else []
    found: list[Any] = []
    for at in range(0, len(values), _ROWS):
        some = tuple(values[at : at + _ROWS])
        found += (value for (value,) in execute(connection, f"{query} IN ({','.join('?' * len(some))})", some))
    return found


@cache
def adding(table: Table) -> str:
    """For `then`: add a row's figures to those of the row with the same key."""
    sums = (f"{c.name} = {table.name}.{c.name} + excluded.{c.name}" for c in table.columns if not c.primary_key)
    return f"ON CONFLICT ({','.join(table.primary_key.columns.keys())}) DO UPDATE SET {','.join(sums)}"
