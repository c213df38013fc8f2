"""Counts are kept by client. Those from before have none."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("totals", "tallies"):
        # SQLite cannot change a primary key, so the table is made anew.
        old = sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())
        keys = [sa.Column(key.name, key.type, primary_key=True, autoincrement=False) for key in old.primary_key]
        figures = [sa.Column(c.name, c.type, nullable=False, server_default="0") for c in old.c if not c.primary_key]
        names = ", ".join(old.c.keys())
        op.execute(f"CREATE TEMPORARY TABLE earlier_counts AS SELECT * FROM {name}")
        op.drop_table(name)
        op.create_table(name, *keys, sa.Column("client", sa.Text, primary_key=True), *figures, sqlite_with_rowid=False)
        op.execute(f"INSERT INTO {name} ({names}, client) SELECT {names}, '' FROM earlier_counts")
        op.execute("DROP TABLE earlier_counts")
