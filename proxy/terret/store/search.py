"""Finding turns by their terms: FTS5 on SQLite, and a GIN index on PostgreSQL."""

from sqlalchemy import Connection, text

from terret.store.search_terms import terms

NEWEST = 10_000
"""A search looks no further back than this many matching turns."""

_MOST_TERMS = 64
# Matching the start of a word reads every turn that has it, where a whole word stops at the newest.
_MANY_TURNS = text("SELECT (SELECT max(id) FROM turns) - (SELECT min(id) FROM turns) > 200000")
_MATCHING = {
    "sqlite": "SELECT episode FROM turns WHERE id IN "
    f"(SELECT rowid FROM search WHERE search MATCH :query ORDER BY rowid DESC LIMIT {NEWEST})",
    "postgresql": f"SELECT episode FROM turns WHERE words @@ CAST(:query AS tsquery) ORDER BY id DESC LIMIT {NEWEST}",
}


def episodes_saying(connection: Connection, wanted: str) -> list[int]:
    """The episode of each turn that has every word. Failing that, in a small store, the last may be a word's start."""
    words = terms(wanted)[:_MOST_TERMS]
    if not words:
        return []
    if connection.dialect.name == "sqlite":
        query, begun = " ".join(f'"{word}"' for word in words), "*"
    else:
        query, begun = " & ".join(words), ":*"
    matching = text(_MATCHING[connection.dialect.name])
    found = list(connection.scalars(matching, {"query": query}))
    if found or len(words[-1]) < 3 or connection.scalar(_MANY_TURNS):
        return found
    return list(connection.scalars(matching, {"query": query + begun}))
