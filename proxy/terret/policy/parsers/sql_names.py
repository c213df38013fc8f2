"""Puts quotes on the known table and column names in SQL.

A statement that needs this does not parse, so it is read token by token. A name is looked for only where one can stand.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

MAX_LENGTH = 100_000

_STRING = r"""'(?:''|\\.|[^'\\])*+'|"(?:""|[^"])*+"|`(?:``|[^`])*+`|\[[^\]]*+\]|\$(?P<tag>\w*+)\$.*?\$(?P=tag)\$"""
_GAP = re.compile(r"(?:\s++|--[^\n]*+|/\*.*?(?:\*/|\Z))*+", re.DOTALL)
_TOKEN = re.compile(rf"""{_STRING}|(?P<unclosed>['"`\[]|\$\w*+\$)|\w++|\#[^\n]*+|.|\Z""", re.DOTALL)
_WORD = re.compile(r"\s*+\w++")
_ALIAS = re.compile(r"""\bas\s++[`"\[]?+(\w++)|(\w++)[`"\]]?+\s++as\s*+\(""", re.IGNORECASE)
_NOT_SPELLING = re.compile(r"\\n|[\W_]")
_MOST_WORDS = 12


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VERBS = _words("select with insert update delete describe")
_BEFORE_TABLE = _words("from into update join describe")
_BEFORE_TEST = _words("where and or not on set when having")
_BEFORE_NAME = _BEFORE_TABLE | _BEFORE_TEST | _words("select distinct by then else ( , . = < > + - /")
_TESTS = _words("= < > ! like in is between")
_AFTER_NAME = _TESTS | {""} | _words(", ; ) + - * / | % not from as and or where group order having limit asc desc end")
_AFTER_NAME |= _words("then else when union join left inner")
_CLAUSES = _BEFORE_TABLE | _words("select set values where by having limit")
# The words that MySQL reserves, and that people also give to columns.
_RESERVED = _words(
    "before both by call change character check column condition cross desc div drop exit for force from function "
    "group groups in index interval key lead leave left limit lines load lock long match natural of on option order "
    "out over partition precision primary range rank read references release return right row rows set show signal "
    "system table to union usage use values when where window with write"
)


class _Names:
    """Each as its database writes it, by its text in lower case and by its letters and digits alone."""

    def __init__(self, written: tuple[str, ...]) -> None:
        self.by_text: dict[str, set[str]] = defaultdict(set)
        self.by_spelling: dict[str, set[str]] = defaultdict(set)
        for name in filter(_unquoted, written):
            self.by_text[_unquoted(name).lower()].add(name)
            self.by_spelling[_spelling(name)].add(name)
        self.lengths = sorted(set(map(len, self.by_text)), reverse=True)


_names = lru_cache(maxsize=64)(_Names)


def quote_names(query: str, names: list[str], complete: bool = False) -> str:
    """`names` are written as the database needs them, in its own quotes.

    A name of several words that stands bare gets its quotes. If the names are `complete`, the database has no others,
    so one with other quotes, spaces or punctuation can only be a slip, and is put right too.
    """
    if len(query) > MAX_LENGTH:
        raise ValueError
    # Databases differ on whether this ends a string. Those that quote names with backticks say no.
    if "\\'" in query and not any(name.startswith("`") for name in names):
        return query
    return _Scanner(query, _names(tuple(names)), complete).rewritten()


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[-1] * 2, token[-1]) if token[:1] in ("`", '"', "'", "[") else token


def _spelling(text: str) -> str:
    return _NOT_SPELLING.sub("", text).lower()


class _Scanner:
    def __init__(self, query: str, names: _Names, complete: bool) -> None:
        self._query, self._names, self._complete = query, names, complete
        self._aliases = {(one or other).lower() for one, other in _ALIAS.findall(query)}
        self._verb = self._clause = self._before = ""
        self._depth = 0

    def rewritten(self) -> str:
        query, pieces, at = self._query, list[str](), 0
        while (token := self._token(at))[0]:
            end, name = self._name_at(token) or (token.end(), "")
            if token["unclosed"] and not name:
                return query
            pieces += query[at : token.start()], name or token[0]
            self._passed("name" if name else token[0].lower())
            at = end
        return "".join([*pieces, query[at:]])

    def _token(self, at: int) -> re.Match[str]:
        gap = _GAP.match(self._query, at)
        token = gap and _TOKEN.match(self._query, gap.end())
        assert token
        return token

    def _passed(self, word: str) -> None:
        self._verb = "" if word == ";" else self._verb or word
        self._clause = word if word in _CLAUSES else self._clause
        self._depth += (word == "(") - (word == ")")
        self._before = word

    def _name_at(self, token: re.Match[str]) -> tuple[int, str] | None:
        """Where the longest name that begins with this token ends, and how it must be written."""
        if self._verb not in _VERBS or self._before not in _BEFORE_NAME or self._clause == "values":
            return None
        for end, names in self._candidates(token):
            text, after = self._query[token.start() : end], self._token(end)[0].lower()
            if not names or not (after in _AFTER_NAME or self._before in _BEFORE_TABLE):
                continue
            name = min(names)
            if len(names) > 1 or name == _unquoted(name) or not self._is_slip(text, name, after):
                return None
            return end, name
        return None

    def _candidates(self, token: re.Match[str]) -> Iterator[tuple[int, set[str] | None]]:
        query, start, names = self._query, token.start(), self._names
        if (inside := _unquoted(token[0])) != token[0]:
            if self._complete:
                yield token.end(), names.by_text.get(inside.lower()) or names.by_spelling.get(_spelling(inside) or " ")
            return
        found = [
            (end, names.by_text[text])
            for length in names.lengths
            if (text := query[start : (end := start + length)].lower()) in names.by_text
            and end <= len(query)
            and not (query[end : end + 1].isalnum() or query[end : end + 1] == "_")
        ]
        end = start
        for _ in range(_MOST_WORDS * self._complete):
            if not (word := _WORD.match(query, end)):
                break
            if alike := names.by_spelling.get(_spelling(query[start : (end := word.end())])):
                found.append((end, alike))
        yield from sorted(found, key=lambda each: -each[0])

    def _is_slip(self, text: str, name: str, after: str) -> bool:
        """Whether the text cannot be meant as it stands."""
        inside, known = _unquoted(text).lower(), self._names.by_text
        if inside in self._aliases and inside not in known:
            return False
        words = re.findall(r"\w+", inside)
        if not self._complete:
            # `Unit Price` may be the column Unit under another name.
            return " " in inside and bool(words) and not (words[0] in known or words[0] in ("not", "distinct"))
        if self._before in _BEFORE_TABLE and _unquoted(text) != _unquoted(name):
            return True  # a table's name may be case-sensitive
        if text[0] == name[0]:
            return inside not in known
        if text[0] in "'\"" or inside.isdigit():
            return self._takes_no_value(inside, after)
        if text.isidentifier():
            return inside in _RESERVED or inside not in known
        # `Won-Lost` may be a subtraction.
        return not (re.search("[-+*/]", inside) and len(words) > 1 and all(word in known for word in words))

    def _takes_no_value(self, text: str, after: str) -> bool:
        """A string or a number here would be an error, or would have nothing to do with the rows."""
        before, clause = self._before, self._clause
        if before in _BEFORE_TABLE or clause == "into":
            return True
        if clause == "select" and before not in _BEFORE_TEST:
            alone = before == "(" and after == ")" and not (text.isdigit() and len(text) < 4)  # but for COUNT(1)
            return alone or before in ("select", "distinct") or (before == "," and not self._depth)
        if clause == "by":
            return not text.isdigit() and before in ("by", ",") and not self._depth
        return after in _TESTS and (before in _BEFORE_TEST or before in ("(", ",")) and text != "1"
