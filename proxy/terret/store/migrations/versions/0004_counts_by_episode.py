"""Counts by episode in place of marks, a count of turns with a denial, folded search terms, and rejected proposals."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from msgspec import ValidationError

from terret.core.jsontext import loads
from terret.store import bulk
from terret.store.column_text import label
from terret.store.episodes import StoredTurn
from terret.store.pieces import joined
from terret.store.search_terms import terms
from terret.store.turn_json import turn_of
from terret.store.turn_totals import MINUTE, SPANS, Totals, figures_of, interventions

revision = "0004"
down_revision = "0003"

FIGURES = "turns changed blocked errors retried retried_valid checked checked_changed extra_calls"
BATCH = 2000


def upgrade() -> None:
    op.add_column("totals", sa.Column("blocked", sa.Double, nullable=False, server_default="0"))
    op.execute("UPDATE totals SET blocked = denied")
    op.create_table("rejections", sa.Column("edit", sa.Text, primary_key=True))
    totals = counts_table("episode_totals", "model ending", FIGURES)
    tallies = counts_table("episode_tallies", "model layer kind rule tool", "acted shadowed")
    op.execute("DELETE FROM marks WHERE substr(mark, 1, 9) <> 'question:'")

    connection, last = op.get_bind(), 0
    query = sa.text(
        f"SELECT id, episode, detail, CAST(words AS TEXT) AS words FROM turns WHERE id > :id ORDER BY id LIMIT {BATCH}"
    )
    while rows := connection.execute(query, {"id": last}).all():
        count(connection, served(connection, rows), totals, tallies)
        for row in rows:
            if not row.words.isascii():
                reindex(connection, row)
        last = rows[-1].id


def counts_table(name: str, keys: str, figures: str) -> sa.Table:
    table = op.create_table(
        name,
        *(sa.Column(key, sa.BigInteger, primary_key=True, autoincrement=False) for key in ("start", "episode")),
        *(sa.Column(key, sa.Text, primary_key=True) for key in keys.split()),
        *(sa.Column(figure, sa.BigInteger, nullable=False, server_default="0") for figure in figures.split()),
        sqlite_with_rowid=False,
    )
    op.create_index(f"{name}_by_episode", name, ["episode"])
    return table


def served(connection: sa.Connection, rows: Sequence[Any]) -> list[tuple[int, StoredTurn]]:
    """Turns without their requests, each with its episode. A damaged one is passed over, as it is when it is read."""
    episodes = ",".join(str(episode) for episode in {row.episode for row in rows})
    # Edits are told from the many other pieces by how they begin.
    edits = sa.text(
        "SELECT digest, data FROM pieces WHERE substr(data, 1, 9) = :start "
        f"AND digest IN (SELECT digest FROM uses WHERE episode IN ({episodes}))"
    )
    pieces = {row.digest: row.data for row in connection.execute(edits, {"start": b'{"layer":'})}
    turns = []
    for row in rows:
        try:
            detail = loads(row.detail)
            turn = turn_of({**detail, "edits": [loads(joined(digest, pieces)) for digest in detail["edits"]]})
        except (LookupError, ValueError, TypeError, ValidationError):
            continue
        turns += [(row.episode, turn)] * bool(turn.status)
    return turns


def count(connection: sa.Connection, turns: list[tuple[int, StoredTurn]], totals: sa.Table, tallies: sa.Table) -> None:
    sums: dict[sa.Table, dict[tuple[Any, ...], Counter[str]]] = {t: defaultdict(Counter) for t in (totals, tallies)}
    overcome = Counter[tuple[int, int, str]]()
    replies: dict[int, str] = {}
    for episode, turn in turns:
        minute, model, found = int(turn.time) // MINUTE * MINUTE, label(turn.model), list(interventions(turn))
        figures = dict(zip(Totals.__struct_fields__, figures_of(turn, any(not f.shadow for f in found)), strict=True))
        sums[totals][minute, episode, model, turn.ending].update({n: int(figures[n]) for n in FIGURES.split()})
        if figures["blocked"] and not figures["denied"]:
            overcome.update((span, minute // span * span, model) for span in SPANS)
        # Only the request names the tool whose result a note went into. It is that of the call just before.
        noted = {(edit.layer, edit.kind, edit.rule) for edit in turn.edits if edit.result is not None}
        for each in found:
            tool = each.tool or replies.get(episode, "") * (each[:3] in noted)
            key = (minute, episode, model, *map(label, (*each[:3], tool)))
            sums[tallies][key]["shadowed" if each.shadow else "acted"] += 1
        replies[episode] = turn.released.calls[-1].name if turn.released and turn.released.calls else ""
    for table, counts in sums.items():
        names = [column.name for column in table.c if not column.primary_key]
        rows = [(*key, *(values[name] for name in names)) for key, values in counts.items()]
        bulk.insert(connection, table, rows, bulk.adding(table))
    more = "UPDATE totals SET blocked = blocked + :n WHERE (span, start, model, client) = (:span, :start, :model, '')"
    for (span, start, model), n in overcome.items():
        connection.execute(sa.text(more), {"n": n, "span": span, "start": start, "model": model})


def reindex(connection: sa.Connection, row: Any) -> None:
    values = {"id": row.id, "old": row.words, "new": " ".join(terms(row.words))[:200_000]}
    statements = {
        "sqlite": (
            "INSERT INTO search (search, rowid, words) VALUES ('delete', :id, :old)",
            "UPDATE turns SET words = :new WHERE id = :id",
            "INSERT INTO search (rowid, words) VALUES (:id, :new)",
        ),
        "postgresql": ("UPDATE turns SET words = CAST(:new AS tsvector) WHERE id = :id",),
    }
    for statement in statements[connection.dialect.name]:
        connection.execute(sa.text(statement), values)
