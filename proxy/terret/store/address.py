"""Where the store is, and the checks that need no SQLAlchemy."""

import os
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, parse_qsl, unquote, urlsplit

from terret.core.errors import UserError
from terret.store.errors import StoreUnavailable

REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006")
"""Every migration, oldest first."""

_LOCATING = ("host", "port", "dbname", "user", "service", "options")
_FORMS = "Give --store as sqlite:///PATH (four slashes before an absolute path) or postgresql://USER@HOST/DATABASE."


@dataclass(frozen=True, slots=True)
class Address:
    shown: str
    """The address without credentials, for messages."""
    path: Path | None = None
    """Set for SQLite."""
    url: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.shown

    @property
    def passwords(self) -> list[str]:
        parts = urlsplit(self.url)
        given = [parts.password, unquote(parts.password or ""), *parse_qs(parts.query).get("password", ())]
        return [password for password in (*given, self.url and os.environ.get("PGPASSWORD")) if password]

    @property
    def identity(self) -> str:
        """Identifies the store without its password. It has the role and options, which may select a schema."""
        parts = urlsplit(self.url)
        options = sorted(pair for pair in parse_qsl(parts.query) if pair[0] in _LOCATING)
        return f"{self} {parts.username} {options}"

    @property
    def without_secrets(self) -> str:
        """A URL for `--store`. A password would have to come from PGPASSWORD or a password file."""
        if self.path:
            return f"sqlite:///{self.path}"
        parts = urlsplit(self.url)
        login, _, hosts = parts.netloc.rpartition("@")
        user = f"{login.partition(':')[0]}@" * bool(login)
        options = [pair for pair in parts.query.split("&") if pair.partition("=")[0] in (*_LOCATING, "sslmode")]
        return f"postgresql://{user}{hosts}{parts.path}?{'&'.join(options)}".removesuffix("?")

    def unavailable(self, cause: object) -> StoreUnavailable:
        said = str(cause).strip().partition("\n")[0]
        for password in self.passwords:
            said = said.replace(password, "…")
        return StoreUnavailable(f"The store at {self} cannot be used: {said}")

    def check_encoding(self, encoding: str | None) -> None:
        if encoding != "UTF8":
            raise self.unavailable(
                f"its encoding is {encoding}, which cannot hold every conversation. Make a database with "
                "`createdb --encoding UTF8 --template template0 NAME`, and give that as --store. "
                "`terret export` and `terret import` carry over any episodes."
            )

    def check_revision(self, revision: str | None) -> None:
        if revision is not None and revision not in REVISIONS:
            raise self.unavailable(
                f"its schema ({revision!r}) is from a newer version of Terret, or from another program. "
                "It was left untouched. Upgrade Terret, or give another --store."
            )


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "terret"


def address_of(url: str | None) -> Address:
    if not url:
        return file_address(data_folder() / "terret.db")
    scheme, _, rest = url.strip().partition("://")
    match scheme.lower().partition("+")[0]:
        case "sqlite" if rest.startswith("/") and rest[1:] not in ("", ":memory:"):
            return file_address(Path(rest[1:]).expanduser())
        case "postgresql" | "postgres" if rest:
            return _server(f"postgresql://{rest}")
    raise UserError(f"That is not the URL of a store. {_FORMS}")


def prepare_file(address: Address) -> None:
    """Make a SQLite store's file, for its owner alone, or refuse the one that is there."""
    if address.path is None:
        return
    try:
        address.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not address.path.exists():
            address.path.touch(mode=0o600)
        address.check_revision(_file_revision(address.path))
        if (mode := address.path.stat().st_mode) & 0o077:
            address.path.chmod(mode & 0o600)  # SQLite gives its journal files the same mode
    except (OSError, sqlite3.Error) as error:
        raise address.unavailable(error) from None


def connect_server(address: Address) -> Any:
    import psycopg

    return psycopg.connect(
        address.url,
        client_encoding="utf8",
        connect_timeout=3,
        tcp_user_timeout=10_000,
        keepalives_idle=10,
        prepare_threshold=None,
    )


def check_server(address: Address) -> None:
    """Refuse a PostgreSQL database with the wrong encoding. One that is down passes, since it may come up."""
    import psycopg

    with suppress(psycopg.Error), closing(connect_server(address)) as connection:
        address.check_encoding(connection.info.parameter_status("server_encoding"))


def _file_revision(path: Path) -> str | None:
    with closing(sqlite3.connect(path, timeout=0.1)) as connection:
        try:
            row = connection.execute("SELECT version_num FROM alembic_version").fetchone()
        except sqlite3.OperationalError:  # new, or locked for now: it is checked again when it is opened
            return None
    return str(row[0]) if row else None


def file_address(path: Path) -> Address:
    return Address(str(path.absolute()), path.absolute())


def _server(url: str) -> Address:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UserError(f"The store's URL cannot be read. {_FORMS}") from None
    if parts.netloc.count("@") > 1 or "@" in parts.path + parts.fragment + parts.query.partition("=")[0]:
        raise UserError("The store's URL is ambiguous. In a password, write @ as %40, / as %2F, ? as %3F and # as %23.")
    if find_spec("psycopg") is None:
        raise UserError('A PostgreSQL store needs its driver. In a clone of Terret, run: pip install ".[postgres]"')
    return Address(f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}", url=url)
