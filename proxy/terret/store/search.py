"""Finding turns by their words: FTS5 on SQLite, and a GIN index on PostgreSQL."""

import re

from sqlalchemy import Connection, text

NEWEST = 10_000
"""A search looks no further back than this many matching turns."""

_WORD = re.compile(r"[^\W_]{1,100}")
_MOST_WORDS = 16
_LONGEST_TSVECTOR = 250_000  # PostgreSQL takes 1 MB, and a character up to 4 bytes
# Matching the start of a word reads every turn that has it, where a whole word stops at the newest.
_MANY_TURNS = text("SELECT (SELECT max(id) FROM turns) - (SELECT min(id) FROM turns) > 200000")
_MATCHING = {
    "sqlite": "SELECT DISTINCT episode FROM turns WHERE id IN "
    f"(SELECT rowid FROM search WHERE search MATCH :query ORDER BY rowid DESC LIMIT {NEWEST})",
    "postgresql": "SELECT DISTINCT episode FROM "
    f"(SELECT episode FROM turns WHERE words @@ CAST(:query AS tsquery) ORDER BY id DESC LIMIT {NEWEST}) AS newest",
}


def indexed(connection: Connection, words: str) -> str:
    """What goes in the column. PostgreSQL's own parser would keep an address or a path as one word."""
    if connection.dialect.name == "sqlite":
        return words
    return " ".join(dict.fromkeys(_WORD.findall(words.lower())))[:_LONGEST_TSVECTOR]


def episodes_saying(connection: Connection, wanted: str) -> list[int]:
    """Episodes with a turn that has every word. Failing that, in a small store, the last may be a word's start."""
    words = _WORD.findall(wanted.lower())[:_MOST_WORDS]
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
