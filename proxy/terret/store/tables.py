"""The schema. A change here needs a migration, and a test holds the two together."""

from typing import Any

from msgspec.structs import fields
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)
from sqlalchemy.types import UserDefinedType

from terret.store.turn_totals import FIGURES, Totals

metadata = MetaData()

_SERIAL = BigInteger().with_variant(Integer, "sqlite")


class _Lexemes(UserDefinedType[str]):
    """Declared here, so that a SQLite store does not pay for importing PostgreSQL's dialect."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "TSVECTOR"


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _text(name: str) -> Column[str]:
    return Column(name, Text, nullable=False, server_default="")


def _number(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default="0")


episodes = Table(
    "episodes",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    _text("owner"),
    _text("name"),
    _text("task"),
    _text("parent"),
    _number("subagent", Boolean),
    _number("imported", Boolean),
    Column("held_out", Boolean),
    Column("reward", Double),
    _number("started", Double),
    _number("updated", Double),
    _number("turns"),
    _number("interventions"),
    _number("size"),
    _text("model"),
    _text("title"),
    Column("fingerprint", LargeBinary),  # of the conversation so far, for a transcript to find it by
    Column("source", LargeBinary),  # of the transcript that it was imported from, or matched with
    Column("verdict", LargeBinary),  # JSON: feedback's outcome and progress
    Column("appendix", LargeBinary),  # JSON: a transcript's answer key and closing messages
    _number("cost", Double),  # of its priced calls
    _number("priced_calls"),
    _number("unpriced_calls"),
    Index("episodes_by_name", "name", "owner", unique=True),
    Index("episodes_by_task", "task"),
    Index("episodes_by_parent", "parent"),
    Index("episodes_by_time", "updated", "reward", "turns"),
    sqlite_autoincrement=True,  # a writer tells by the id that an episode was deleted and begun again
)

turns = Table(
    "turns",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    _number("episode"),
    _number("number"),  # in order of writing
    Column("base", BigInteger),  # the number of the turn whose history this one's begins with
    Column("detail", LargeBinary, nullable=False),
    Column("words", Text().with_variant(_Lexemes(), "postgresql"), nullable=False),
    Index("turns_by_episode", "episode", "number", unique=True),
)

pieces = Table("pieces", metadata, _key("digest", LargeBinary), Column("data", LargeBinary, nullable=False))

uses = Table(
    "uses",
    metadata,
    _key("episode", BigInteger),
    _key("digest", LargeBinary),
    Index("uses_by_digest", "digest"),
    sqlite_with_rowid=False,
)

marks = Table(
    "marks",
    metadata,
    _key("mark", Text),  # what quotes the episode: `question:` and its id
    _key("episode", BigInteger),
    Index("marks_by_episode", "episode"),
    sqlite_with_rowid=False,
)

# Each turn is counted in its minute, its hour and its day, so that any period is a sum of few rows.
totals = Table(
    "totals",
    metadata,
    _key("span", Integer),
    _key("start", BigInteger),
    _key("model", Text),
    _key("client", Text),  # empty in counts from before revision 0003
    *(_number(figure.name, Double) for figure in fields(Totals)),
    sqlite_with_rowid=False,
)

tallies = Table(
    "tallies",
    metadata,
    _key("span", Integer),
    _key("start", BigInteger),
    *(_key(name, Text) for name in ("model", "layer", "kind", "rule", "tool", "client")),
    _number("acted"),
    _number("shadowed"),
    sqlite_with_rowid=False,
)

# The same counts by minute and episode, which lead from a figure to its episodes. These go when the episode does.
episode_totals = Table(
    "episode_totals",
    metadata,
    _key("start", BigInteger),
    _key("episode", BigInteger),
    *(_key(name, Text) for name in ("model", "ending")),
    *map(_number, FIGURES),
    Index("episode_totals_by_episode", "episode"),
    sqlite_with_rowid=False,
)

episode_tallies = Table(
    "episode_tallies",
    metadata,
    _key("start", BigInteger),
    _key("episode", BigInteger),
    *(_key(name, Text) for name in ("model", "layer", "kind", "rule", "tool")),
    _number("acted"),
    _number("shadowed"),
    Index("episode_tallies_by_episode", "episode"),
    sqlite_with_rowid=False,
)

pins = Table(
    "pins",
    metadata,
    _key("key", LargeBinary),
    _number("time", Double),
    _text("snapshot"),
    Column("detail", LargeBinary, nullable=False),
    Index("pins_by_time", "time"),
    sqlite_with_rowid=False,
)

snapshots = Table("snapshots", metadata, _key("digest", Text), Column("data", LargeBinary, nullable=False))

# What snapshots link to: each policy and skill once, however many versions of the others there are.
snapshot_pieces = Table(
    "snapshot_pieces", metadata, _key("digest", LargeBinary), Column("data", LargeBinary, nullable=False)
)

# Model calls, counted in periods as turns are, each under the model that made it.
costs = Table(
    "costs",
    metadata,
    _key("span", Integer),
    _key("start", BigInteger),
    *(_key(name, Text) for name in ("model", "client")),
    _key("extra", Integer),  # 1 for the calls that Terret added
    *(_number(name, Double) for name in ("calls", "unpriced_calls", "cost")),
    sqlite_with_rowid=False,
)

# One row, which replicas replace by compare-and-swap on its revision.
auto_state = Table(
    "auto_state", metadata, _key("id", Integer), _number("revision"), Column("data", LargeBinary, nullable=False)
)

questions = Table(
    "questions",
    metadata,
    _key("id", Text),
    _number("place"),
    Column("detail", LargeBinary, nullable=False),
    Column("answer", LargeBinary),
    sqlite_with_rowid=False,
)

# What `evolve` and `review` found, for the console.
runs = Table(
    "runs",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Column("last_episode", BigInteger),  # it may quote any episode up to this id, or any at all if this is null
    Column("expires", Double),  # set once such an episode has been deleted
)

# The proposals that an operator has rejected. An edit's name follows its content, so this holds for later runs.
rejections = Table("rejections", metadata, _key("edit", Text))

grants = Table(
    "grants",
    metadata,
    _key("key", LargeBinary),
    Column("expires", Double),
    Index("grants_by_expiry", "expires"),
    sqlite_with_rowid=False,
)

# Replies that wait for a person. The last four columns are emptied when a hold closes.
holds = Table(
    "holds",
    metadata,
    _key("id", Text),
    _text("owner"),
    _text("episode"),  # its name, since its first turn is not stored until the wait is over
    _number("expires", Double),
    Column("detail", LargeBinary, nullable=False),
    *(Column(name, LargeBinary) for name in ("request", "calls", "content", "turn")),
    Index("holds_by_request", "request", "calls", unique=True),
    Index("holds_by_expiry", "expires"),
)

# Numbers that hold for the whole store, such as its limits of retention.
settings = Table("settings", metadata, _key("name", Text), _number("value", Double))

# The full-text index, which SQLAlchemy cannot declare.
_SEARCH = {
    "sqlite": (
        "CREATE VIRTUAL TABLE search USING fts5(words, content=turns, content_rowid=id, detail=none, columnsize=0)",
        "CREATE TRIGGER search_add AFTER INSERT ON turns BEGIN "
        "INSERT INTO search (rowid, words) VALUES (new.id, new.words); END",
        "CREATE TRIGGER search_remove AFTER DELETE ON turns BEGIN "
        "INSERT INTO search (search, rowid, words) VALUES ('delete', old.id, old.words); END",
    ),
    "postgresql": ("CREATE INDEX search ON turns USING gin (words)",),
}


def create_search(connection: Connection) -> None:
    for statement in _SEARCH[connection.dialect.name]:
        connection.exec_driver_sql(statement)
