"""What a piece of SQL would change, read with sqlglot. Nothing says which server it is for, so several are tried."""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from terret.core.jsontext import JsonObject
from terret.policy.parsers.sql_rows import reaches_all_rows

# It quotes the statements that it cannot parse, and those may hold a password.
logging.getLogger("sqlglot").disabled = True

MAX_LENGTH = 1_000_000

_DIALECTS = ("postgres", "mysql", "tsql")
_READ_DIFFERENTLY = re.compile(r"[\\#`\[$]|/\*.*/\*|--\S", re.DOTALL)
"""With one of these, what is a string or a comment to one server may be a statement to another."""
_MYSQL_COMMENT = re.compile(r"/\*M?!\d*(.*?)\*/", re.DOTALL)
"""MySQL runs what is in it."""
_VERBS = frozenset({"UPDATE", "DELETE", "DROP", "TRUNCATE", "CREATE", "ALTER", "MERGE", "OVERWRITE"})
_ROUTINE = re.compile(
    r"(?:CREATE|ALTER) (?:(?!TABLE |VIEW |AS )\S+ ){0,7}(?:TRIGGER|PROC|PROCEDURE|FUNCTION|EVENT|RULE) "
)
_ACCESS = re.compile(r"(?:GRANT|REVOKE|(?:CREATE|ALTER|DROP) (?:USER|ROLE|LOGIN)) ")
_RUNS_TEXT = frozenset({"DO", "EXEC", "EXECUTE", "PREPARE"})
_NOT_A_VERB_AFTER = frozenset({"ON", "FOR", "KEY", "DO", "BEFORE", "AFTER", "OR", ".", "SELECT", "SHOW"})
_NOT_A_COLUMN = frozenset({"CONSTRAINT", "INDEX", "KEY", "PRIMARY", "FOREIGN", "CHECK", "DEFAULT", "NOT", "IDENTITY"})
_MODIFIERS = frozenset({"LOW_PRIORITY", "QUICK", "IGNORE"})


@lru_cache(maxsize=32)
def changes_in(text: str) -> list[JsonObject]:
    """In the order in which they would run. Raises `ValueError` if it is too long, or no server could read it."""
    if len(text) > MAX_LENGTH:
        raise ValueError
    text, readings = _MYSQL_COMMENT.sub(r" \1 ", text), []
    for dialect in _DIALECTS:
        try:
            readings.append(list(_changes(text, dialect)))
        except SqlglotError:
            continue
        if not _READ_DIFFERENTLY.search(text):
            break
    if not readings:
        raise ValueError
    # A statement that one dialect cannot parse may be plain to another.
    parsed = [reading for reading in readings if all(change["name"] for change in reading if change["all_rows"])]
    first, *others = parsed or readings
    for change in (change for other in others for change in other):
        if change not in first:
            first.append(change)
    return [{**change, "index": index} for index, change in enumerate(first)]


def _change(action: str, kind: str = "", name: str = "", **more: object) -> JsonObject:
    return {"action": action, "kind": kind, "name": name.lower(), "columns": [], "all_rows": False, **more}


def _changes(text: str, dialect: str) -> Iterator[JsonObject]:
    by_shape: dict[tuple[str, ...], list[JsonObject]] = {}
    for tokens in _statements(_tokens(text, dialect)):
        words = [_word(token) for token in tokens]
        head = " ".join(words[:10]) + " "
        if _ACCESS.match(head):
            yield _change("access")
            continue
        if _ROUTINE.match(head) or (words[0] in ("EXPLAIN", "DESCRIBE") and "ANALY" not in head):
            continue
        if _RUNS_TEXT.intersection(words):
            for token in tokens:
                if token.token_type.name.endswith("STRING"):
                    yield from _changes(token.text, dialect)
        if _verbs_in(words):
            # Parsing is slow, and a long script is mostly one statement with other values.
            if (shape := _shape(tokens, words)) not in by_shape:
                by_shape[shape] = list(_of_statement(tokens, words, text, dialect))
            yield from by_shape[shape]


def _shape(tokens: list[Token], words: list[str]) -> tuple[str, ...]:
    """The statement less each value in `column = value`, which decides nothing unless there is an OR."""
    shape = [f"{token.token_type.name} {token.text}" for token in tokens]
    for at in range(2, len(tokens)) if "OR" not in words else ():
        is_value = tokens[at].token_type in (TokenType.NUMBER, TokenType.STRING)
        if is_value and words[at - 1] == "=" and tokens[at - 2].token_type in (TokenType.VAR, TokenType.IDENTIFIER):
            shape[at] = "?"
    return tuple(shape)


@lru_cache
def _tokenizer(dialect: str) -> type:
    """sqlglot's own gives all that follows `EXPLAIN`, `DO` and the like as one token."""
    return type("Tokenizer", (Dialect.get_or_raise(dialect).tokenizer_class,), {"COMMANDS": set()})


def _tokens(text: str, dialect: str) -> list[Token]:
    return [token for token in _tokenizer(dialect)(dialect).tokenize(text) if _word(token) not in _MODIFIERS]


def _word(token: Token) -> str:
    quoted = token.token_type is TokenType.IDENTIFIER or token.token_type.name.endswith("STRING")
    return "?" if quoted else token.text.upper()


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    """A semicolon ends one, but not between the BEGIN and END of a routine that is being defined."""
    statement: list[Token] = []
    depth = 0
    for at, token in enumerate(tokens):
        word = _word(token)
        if word == ";" and depth <= 0:
            yield from filter(None, [statement])
            statement, depth = [], 0
            continue
        statement.append(token)
        if word in ("BEGIN", "CASE", "END") and _ROUTINE.match(" ".join(map(_word, statement[:10])) + " "):
            if word != "END":
                depth += _word(tokens[at - 1]) != "END"
            elif not {"IF", "LOOP", "WHILE", "REPEAT"}.intersection(map(_word, tokens[at + 1 : at + 2])):
                depth -= 1
    yield from filter(None, [statement])


def _parsed(tokens: list[Token], text: str, dialect: str) -> exp.Expr | None:
    for name in dict.fromkeys((dialect, *_DIALECTS)):
        try:
            tree = Dialect.get_or_raise(name).parser().parse(tokens, text)[0]
        except SqlglotError:
            continue
        if isinstance(tree, exp.DML | exp.Query | exp.Create | exp.Drop | exp.TruncateTable):
            return tree
    return None


def _of_statement(tokens: list[Token], words: list[str], text: str, dialect: str) -> Iterator[JsonObject]:
    if words[:2] == ["ALTER", "TABLE"]:
        yield from _of_alter(tokens, words)
    elif words[1:3] == ["TOP", "("] and words[0] in _VERBS and "PERCENT" not in words:
        yield _change(words[0].lower(), "table")  # sqlglot takes the TOP of T-SQL for a table
    elif tree := _parsed(tokens, text, dialect):
        for node in tree.walk():
            yield from _of_node(node)
    else:
        # A write may stand after EXPLAIN ANALYZE, in a block, or after another statement with no semicolon between.
        starts = sorted({0, *_verbs_in(words)})
        if len(starts) == 1:
            yield from _of_unparsed(words)
            return
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            yield from _of_statement(tokens[start:end], words[start:end], text, dialect)


def _verbs_in(words: list[str]) -> list[int]:
    """Where a change may begin. `FOR UPDATE` and `ON DELETE` are parts of other statements."""
    return [at for at, word in enumerate(words) if word in _VERBS and not (at and words[at - 1] in _NOT_A_VERB_AFTER)]


def _of_unparsed(words: list[str]) -> Iterator[JsonObject]:
    """By its keywords alone, and with no name."""
    if words[0] in ("UPDATE", "DELETE"):
        depth, narrowed = 0, False
        for word in words:
            depth += (word == "(") - (word == ")")
            narrowed |= depth == 0 and word in ("WHERE", "LIMIT")
        yield _change(words[0].lower(), "table", all_rows=not narrowed)
    elif words[0] == "TRUNCATE" and words[1:2] != ["("]:
        yield _change("delete", "table", all_rows=True)
    elif words[0] == "DROP" and (kinds := {"TABLE", "TABLES", "SCHEMA", "DATABASE", "OWNED"}.intersection(words[1:2])):
        yield _change("drop", min(kinds).lower(), all_rows=True)


def _of_alter(tokens: list[Token], words: list[str]) -> Iterator[JsonObject]:
    """sqlglot gives up on most lists of several alterations, so these are read from its tokens."""
    kept = [at for at, word in enumerate(words) if word not in ("IF", "EXISTS", "ONLY", "COLUMN", "(")]
    names, words = [tokens[at].text.lower() for at in kept], [words[at] for at in kept]
    start = 2
    while words[start + 1 : start + 2] == ["."]:
        start += 2
    for at in range(start + 1, len(words) - 1):
        if words[at] == "ADD" and words[at + 1] not in _NOT_A_COLUMN:
            yield _change("create", "column", names[start], columns=[names[at + 1]])
        elif words[at] in ("DROP", "TRUNCATE") and words[at + 1] not in _NOT_A_COLUMN:
            kind, name = ("partition", names[at + 2 : at + 3]) if words[at + 1] == "PARTITION" else ("column", None)
            yield _change("drop", kind, names[start], columns=name or [names[at + 1]], all_rows=True)


def _of_node(node: exp.Expr) -> Iterator[JsonObject]:
    kind = str(node.args.get("kind") or "").lower()
    if isinstance(node, exp.Update | exp.Delete) and not node.find_ancestor(exp.Merge):
        tables = [table for table in (node.this, *(node.args.get("tables") or ())) if isinstance(table, exp.Table)]
        columns = [column.name.lower() for pair in node.expressions if (column := pair.find(exp.Column))]
        yield _change(node.key, "table", _name(tables[0]), columns=columns, all_rows=reaches_all_rows(node, tables[0]))
    elif isinstance(node, exp.Merge):
        action = "delete" if any(each.name.upper() == "DELETE" for each in node.find_all(exp.Var)) else "update"
        yield _change(action, "table", _name(node.this), all_rows=reaches_all_rows(node, node.this))
    elif isinstance(node, exp.TruncateTable):
        yield from (_change("delete", "table", _name(table), all_rows=True) for table in node.expressions)
    elif isinstance(node, exp.Insert) and node.args.get("overwrite") and not node.find(exp.Partition):
        yield _change("delete", "table", _name(node.this), all_rows=True)
    elif isinstance(node, exp.Drop):
        holds_rows = kind in ("table", "schema", "database") and not node.args.get("temporary")
        yield from (_change("drop", kind, _name(table), all_rows=holds_rows) for table in node.args["tables"])
    elif isinstance(node, exp.Create) and kind in ("table", "schema", "database") and not node.args.get("exists"):
        replaces = bool(node.args.get("replace")) and not node.find(exp.TemporaryProperty)
        yield _change("drop" if replaces else "create", kind, _name(node.this), all_rows=replaces)


def _name(node: exp.Expr) -> str:
    table = node.find(exp.Table)
    if table is None:
        return node.name
    return "#" * bool(table.this and table.this.args.get("temporary")) + (table.name or table.db)
