"""Connections and transactions, the same on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import Connection, QueuePool, create_engine, exc, inspect

from terret.store import tables
from terret.store.address import REVISIONS, Address, prepare_file

LOCK_SECONDS = 2
_ADVISORY_LOCK = int.from_bytes(b"terret")


class Database:
    """Opening one brings its schema up to date. Any method may raise StoreUnavailable."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.sqlite = address.path is not None
        prepare_file(address)
        self._engine = create_engine(
            "sqlite://" if self.sqlite else "postgresql+psycopg://",
            creator=self._connect_file if self.sqlite else self._connect_server,
            poolclass=QueuePool,
            pool_size=4,
            pool_timeout=LOCK_SECONDS,
            pool_pre_ping=not self.sqlite,
            hide_parameters=True,
        )
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view."""
        return self._transaction("BEGIN" if self.sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def writing(self, *, alone: bool = False, durable: bool = False) -> AbstractContextManager[Connection]:
        """`alone` keeps other writers out, as deleting shared pieces must. `durable` outlives a power cut."""
        if self.sqlite:
            return self._transaction(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}", "BEGIN IMMEDIATE")
        return self._transaction(f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_ADVISORY_LOCK})")

    def wipe_deleted(self) -> None:
        """Overwrite what deleted rows left in SQLite's log and, as far as is quick, in its text index."""
        if self.sqlite:
            with self.writing() as connection:
                connection.exec_driver_sql("INSERT INTO search (search, rank) VALUES ('merge', -500)")
            with self._transaction("PRAGMA wal_checkpoint(TRUNCATE)"):
                pass

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                for statement in opening:
                    connection.exec_driver_sql(statement).close()
                yield connection
        except (exc.DataError, exc.IntegrityError):
            raise  # the fault is in what was written, and waiting will not mend it
        except exc.DBAPIError as error:
            raise self.address.unavailable(error.orig) from None
        except exc.TimeoutError:
            raise self.address.unavailable("every connection to it is busy") from None

    def _migrate(self) -> None:
        with self.reading() as connection:
            if self._revision(connection) == REVISIONS[-1]:
                return
        if self.sqlite:
            with self._transaction("PRAGMA journal_mode = WAL"):
                pass
        with self.writing(alone=True) as connection:
            revision = self._revision(connection)  # another replica may have been first
            if revision is None:
                _create(connection)
            elif revision != REVISIONS[-1]:
                from terret.store.migrations import upgrade

                upgrade(connection)

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table("alembic_version"):
            return None
        revision: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        self.address.check_revision(revision)
        return revision

    def _connect_file(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            str(self.address.path),
            timeout=LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=16,
        )
        connection.executescript("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16000000")
        return connection

    def _connect_server(self) -> Any:
        import psycopg

        connection = psycopg.connect(
            self.address.url, connect_timeout=3, tcp_user_timeout=10_000, keepalives_idle=10, prepare_threshold=None
        )
        # A replica that hangs in a transaction must not hold up the others for long.
        connection.execute(
            f"SET lock_timeout = '{LOCK_SECONDS}s'; SET idle_in_transaction_session_timeout = '30s'; SET jit = off"
        )
        connection.commit()
        return connection


def _create(connection: Connection) -> None:
    """What the migrations would give, without the cost of importing Alembic."""
    tables.metadata.create_all(connection, checkfirst=False)
    tables.create_search(connection)
    connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{REVISIONS[-1]}')")
