"""Connections and transactions, the same on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, QueuePool, create_engine, exc, inspect

from terret.store import bulk, tables
from terret.store.address import REVISIONS, Address, connect_server, prepare_file

P = ParamSpec("P")
T = TypeVar("T")
LOCK_SECONDS = 2
_ADVISORY_LOCK = int.from_bytes(b"terret")
_LIMIT_EXCEEDED = "54"  # PostgreSQL's class of errors for a value that is too large
_BAD_DATA = (exc.DataError, exc.IntegrityError, sqlite3.DataError, sqlite3.IntegrityError)
_MOVED = "its file was deleted or replaced while it was open."


class Database:
    """Opening one brings its schema up to date. Any method may raise StoreUnavailable."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.sqlite = address.path is not None
        self._files: dict[Path, tuple[int, int] | None] = {}
        """SQLite's files, each with the device and inode that it had when it was opened."""
        self._failed = False
        self._encoding: str | None = "UTF8"
        self._engine = create_engine(
            "sqlite://" if self.sqlite else "postgresql+psycopg://",
            creator=self._connect_file if self.sqlite else self._connect_server,
            poolclass=QueuePool,
            pool_size=4,
            pool_use_lifo=True,  # SQLite drops a connection's cached pages whenever another has written
            pool_timeout=LOCK_SECONDS,
            pool_pre_ping=not self.sqlite,
            hide_parameters=True,
        )
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    def recover(self) -> None:
        """Open it afresh after a failure, since it may have come back empty, or as an older copy. For one thread."""
        if self._moved():
            self._let_go()
            raise self.address.unavailable(f"{_MOVED} Writing goes on in the file that is there now, or a new one.")
        if self._failed:
            self._open()

    def reading(self) -> AbstractContextManager[Connection]:
        """A read transaction, which sees one consistent state."""
        if self.sqlite:
            return self._transaction("BEGIN")
        return self._transaction(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {_server_settings()}")

    def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self.reading() as connection:
            return query(connection, *args, **kwargs)

    def writing(self, *, alone: bool = False, durable: bool = False) -> AbstractContextManager[Connection]:
        """`alone` keeps other writers out, as deleting shared pieces must. `durable` outlives a power cut."""
        self.address.check_encoding(self._encoding)
        return self._locked(alone, durable)

    def wipe_deleted(self) -> None:
        """Overwrite what deleted rows left in SQLite's text index and its log."""
        if not self.sqlite:
            return
        pages = -500  # a negative number begins a merge of the whole index, which goes on in short transactions
        while True:
            with self.writing() as connection:
                before = connection.exec_driver_sql("SELECT total_changes()").scalar_one()
                connection.exec_driver_sql(f"INSERT INTO search (search, rank) VALUES ('merge', {pages})")
                if connection.exec_driver_sql("SELECT total_changes()").scalar_one() - before < 2:
                    break
            pages = 500
        with self._transaction("PRAGMA wal_checkpoint(TRUNCATE)"):
            pass

    def _locked(self, alone: bool, durable: bool) -> AbstractContextManager[Connection]:
        if self.sqlite:
            return self._transaction(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}", "BEGIN IMMEDIATE")
        lock = f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_ADVISORY_LOCK})"
        return self._transaction(f"{_server_settings()}; {lock}")

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[Connection]:
        if self._moved():
            raise self.address.unavailable(_MOVED)
        try:
            with self._engine.begin() as connection:
                for statement in opening:
                    bulk.execute(connection, statement)
                yield connection
        except (exc.DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) else error
            if (getattr(cause, "sqlstate", None) or "").startswith(_LIMIT_EXCEEDED) or isinstance(error, _BAD_DATA):
                raise  # the fault is in what was written, and waiting will not mend it
            self._failed = True
            raise self.address.unavailable(cause) from None
        except exc.TimeoutError:
            raise self.address.unavailable("every connection to it is busy") from None
        if self._moved():  # SQLite commits to a deleted file without complaint
            raise self.address.unavailable(_MOVED)

    def _open(self) -> None:
        prepare_file(self.address)
        self._migrate()
        if (path := self.address.path) and not self._files:
            self._files = {file: _inode(file) for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm"))}
        self._failed = False

    def _moved(self) -> bool:
        return any(_inode(file) != inode for file, inode in self._files.items())

    def _let_go(self) -> None:
        """Close the database files after they were deleted or replaced."""
        with suppress(exc.SQLAlchemyError), self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")  # a file that was only renamed stays whole
        (path, inode), *journals = self._files.items()
        for journal, its_inode in journals if _inode(path) != inode else ():
            if _inode(journal) == its_inode:  # SQLite would apply it to whichever file has the name now
                journal.unlink(missing_ok=True)
        self._engine.dispose()
        self._files, self._failed = {}, True

    def _migrate(self) -> None:
        with self.reading() as connection:
            if (revision := self._revision(connection)) == REVISIONS[-1]:
                return
        if revision is None:  # one that has episodes must open in any encoding, so that they can be exported
            self.address.check_encoding(self._encoding)
        if self.sqlite:
            with self._transaction("PRAGMA journal_mode = WAL"):
                pass
        with self._locked(alone=True, durable=True) as connection:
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
        if self._moved():
            raise sqlite3.OperationalError(_MOVED)
        assert self.address.path
        connection = sqlite3.connect(
            f"{self.address.path.as_uri()}?mode=rw",  # `prepare_file` alone makes the file, for its owner
            uri=True,
            timeout=LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=16,
        )
        connection.executescript("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16000000")
        return connection

    def _connect_server(self) -> Any:
        connection = connect_server(self.address)
        self._encoding = connection.info.parameter_status("server_encoding")
        return connection


def _server_settings() -> str:
    """A replica that hangs in a transaction must not hold up the others for long.

    They last for one transaction, since a pooler such as PgBouncer then lends the connection to someone else.
    """
    values = {"lock_timeout": f"{LOCK_SECONDS}s", "idle_in_transaction_session_timeout": "30s", "jit": "off"}
    return "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in values.items())


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _create(connection: Connection) -> None:
    """What the migrations would give, without the cost of importing Alembic."""
    tables.metadata.create_all(connection, checkfirst=False)
    tables.create_search(connection)
    connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{REVISIONS[-1]}')")
