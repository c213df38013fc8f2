"""What model calls cost, and what `--controller auto` has learned. Calls from before have no price."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    keys = {"span": sa.Integer, "start": sa.BigInteger, "model": sa.Text, "client": sa.Text, "extra": sa.Integer}
    op.create_table(
        "costs",
        *(sa.Column(name, kind, primary_key=True, autoincrement=False) for name, kind in keys.items()),
        *(
            sa.Column(name, sa.Double, nullable=False, server_default="0")
            for name in ("calls", "unpriced_calls", "cost")
        ),
        sqlite_with_rowid=False,
    )
    for extra, calls in enumerate(("turns", "extra_calls")):
        unpriced = f"SELECT span, start, model, client, {extra}, {calls}, {calls}, 0 FROM totals WHERE {calls} > 0"
        op.execute(f"INSERT INTO costs {unpriced}")
    for name, kind in (("cost", sa.Double), ("priced_calls", sa.BigInteger), ("unpriced_calls", sa.BigInteger)):
        op.add_column("episodes", sa.Column(name, kind, nullable=False, server_default="0"))

    op.create_table(
        "auto_state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
