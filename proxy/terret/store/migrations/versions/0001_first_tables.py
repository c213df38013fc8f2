"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

from terret.store.tables import create_search

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
FIGURES = (
    "turns changed denied errors retried retried_valid checked checked_changed extra_calls "
    "prompt_tokens completion_tokens extra_tokens seconds own_seconds extra_seconds"
)


def columns(names: str, kind: Any, default: str | None = None, **settings: Any) -> list[sa.Column[Any]]:
    if default is not None:
        settings.update(server_default=default, nullable=False)
    return [sa.Column(name, kind, **settings) for name in names.split()]


def keys(names: str, kind: Any) -> list[sa.Column[Any]]:
    return columns(names, kind, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "episodes",
        *columns("id", SERIAL, primary_key=True),
        *columns("owner name task parent model title", sa.Text, ""),
        *columns("subagent imported", sa.Boolean, "0"),
        *columns("held_out", sa.Boolean),
        *columns("reward", sa.Double),
        *columns("started updated", sa.Double, "0"),
        *columns("turns interventions size", sa.BigInteger, "0"),
        *columns("fingerprint source verdict appendix", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "turns",
        *columns("id", SERIAL, primary_key=True),
        *columns("episode number", sa.BigInteger, "0"),
        *columns("base", sa.BigInteger),
        *columns("detail", sa.LargeBinary, nullable=False),
        *columns("words", sa.Text().with_variant(TSVECTOR, "postgresql"), nullable=False),
    )
    op.create_table("pieces", *keys("digest", sa.LargeBinary), *columns("data", sa.LargeBinary, nullable=False))
    op.create_table("snapshots", *keys("digest", sa.Text), *columns("data", sa.LargeBinary, nullable=False))
    op.create_table("runs", *columns("id", SERIAL, primary_key=True), *columns("data", sa.LargeBinary, nullable=False))
    for name, parts in {
        "uses": [keys("episode", sa.BigInteger), keys("digest", sa.LargeBinary)],
        "marks": [keys("mark", sa.Text), keys("episode", sa.BigInteger)],
        "totals": [
            keys("span", sa.Integer),
            keys("start", sa.BigInteger),
            keys("model", sa.Text),
            columns(FIGURES, sa.Double, "0"),
        ],
        "tallies": [
            keys("span", sa.Integer),
            keys("start", sa.BigInteger),
            keys("model layer kind rule tool", sa.Text),
            columns("acted shadowed", sa.BigInteger, "0"),
        ],
        "pins": [
            keys("key", sa.LargeBinary),
            columns("time", sa.Double, "0"),
            columns("snapshot", sa.Text, ""),
            columns("detail", sa.LargeBinary, nullable=False),
        ],
        "questions": [
            keys("id", sa.Text),
            columns("place", sa.BigInteger, "0"),
            columns("detail", sa.LargeBinary, nullable=False),
            columns("answer", sa.LargeBinary),
        ],
    }.items():
        op.create_table(name, *(column for part in parts for column in part), sqlite_with_rowid=False)
    op.create_index("episodes_by_name", "episodes", ["name", "owner"], unique=True)
    op.create_index("episodes_by_task", "episodes", ["task"])
    op.create_index("episodes_by_parent", "episodes", ["parent"])
    op.create_index("episodes_by_time", "episodes", ["updated", "reward", "turns"])
    op.create_index("turns_by_episode", "turns", ["episode", "number"], unique=True)
    op.create_index("uses_by_digest", "uses", ["digest"])
    op.create_index("marks_by_episode", "marks", ["episode"])
    op.create_index("pins_by_time", "pins", ["time"])
    create_search(op.get_bind())
