"""Remembered limits of retention, snapshots cut into pieces, and runs that go with the episodes that they quote."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "settings",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Double, nullable=False, server_default="0"),
    )
    # Revision 0001 did not record how long its episodes were to be kept, so the default limits spare them.
    op.execute("INSERT INTO settings SELECT 'last_inherited_episode', coalesce(max(id), 0) FROM episodes")

    op.create_table(
        "snapshot_pieces",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )

    op.create_table(
        "grants",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("expires", sa.Double),
        sqlite_with_rowid=False,
    )
    op.create_index("grants_by_expiry", "grants", ["expires"])

    op.add_column("runs", sa.Column("last_episode", sa.BigInteger))
    op.add_column("runs", sa.Column("expires", sa.Double))
    op.execute("UPDATE runs SET last_episode = (SELECT max(id) FROM episodes)")
