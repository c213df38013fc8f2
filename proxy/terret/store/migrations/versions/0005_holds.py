"""Replies that wait for a person's approval."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "holds",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False, server_default=""),
        sa.Column("episode", sa.Text, nullable=False, server_default=""),
        sa.Column("expires", sa.Double, nullable=False, server_default="0"),
        sa.Column("detail", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.LargeBinary) for name in ("request", "calls", "content", "turn")),
    )
    op.create_index("holds_by_request", "holds", ["request", "calls"], unique=True)
    op.create_index("holds_by_expiry", "holds", ["expires"])
