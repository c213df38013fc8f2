"""The values that a guard could read at a site, each with its expression and its name in plain words."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from terret.core.jsontext import JsonObject, dumps_text
from terret.offline.trajectories import ANSWER, Done, Site

SAID = "messages.filter(m, m.role == 'user').map(m, m.text).join(' ')"
NUMBER = r"-?\d+(?:\.\d+)?"

_DEEPEST, _MOST_TERMS, _MOST_RECORDS, _LONGEST_TEXT = 4, 80, 50, 2000
_RESERVED = frozenset({"in", "true", "false", "null"})
_LABELLED = re.compile(r"\b([A-Za-z_]{2,30})(?: ?[:=] ?| is )[$€£]?([\w#-]+(?:\.\d+)?)", re.ASCII)
_AFTER_WORD = re.compile(rf"\b([A-Za-z_]{{2,30}}) [$€£]?({NUMBER})\b", re.ASCII)
_BEFORE_WORD = re.compile(rf"\b({NUMBER}) ([A-Za-z_]{{2,30}})\b", re.ASCII)


class Fact(NamedTuple):
    """An entry of a policy's `facts`."""

    tool: str
    each: str = ""
    key: str = ""

    @property
    def name(self) -> str:
        words = [self.tool, self.each.removeprefix("result"), *(["by", self.key.partition(".")[2]] if self.key else [])]
        return re.sub(r"[\W_]+", "_", f"of {' '.join(words)}", flags=re.ASCII).strip("_")

    def source(self) -> JsonObject:
        return {key: value for key, value in zip(("from", "each", "key"), self, strict=True) if value}


class Term(Struct, frozen=True):
    origin: Literal["argument", "fact", "user", "answer"]
    cel: str
    words: str
    field: str = ""
    fact: Fact | None = None
    record: str = ""
    """The expression for the result, or the entry of one, that it is read from."""


Path = tuple[str, str, str, Any]
"""An expression, its words, the last field on the way, and its value."""


def member(holder: str, key: str) -> str:
    plain = key.isascii() and key.isidentifier() and key not in _RESERVED
    return f"{holder}.{key}" if plain else f"{holder}[{literal(key)}]"


def literal(value: Any) -> str:
    """In CEL."""
    return dumps_text(value)


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15


def keys_of(args: JsonObject) -> dict[str, Any]:
    """The arguments that could name a thing."""
    return {key: value for key, value in args.items() if type(value) in (str, int) and 0 < len(str(value)) <= 80}


def said_by_user(site: Site) -> str:
    return " ".join(message.text for message in site.history if message.text and message.role in ("user", "tool"))


def terms_at(site: Site) -> dict[Term, Any]:
    found: dict[Term, Any] = {}
    if site.tool == ANSWER:
        found[Term("answer", "text", "the answer")] = site.text
    for cel, words, field, value in islice(_paths("args", "", "", site.args, {}, 0), _MOST_TERMS):
        found[Term("argument", cel, words, field)] = value
    keys = keys_of(site.args)
    records = {(fact, by): record for done in site.before if done.ok for fact, by, record in _records(done, keys)}
    for (fact, by), record in sorted(records.items(), key=lambda entry: not entry[0][1]):
        root = f"facts.{fact.name}" + (f"[{member('args', by)}]" if by else "")
        where = f"the result of {fact.tool}" + (f" for this `{by}`" if by else "")
        paths = _read_in(root, record) if isinstance(record, str) else _paths(root, "", "", record, keys, 0)
        for cel, words, field, value in islice(paths, _MOST_TERMS):
            found[Term("fact", cel, f"{words} in {where}" if words else where, field, fact, root)] = value
    found[Term("user", SAID, "the user's request")] = said_by_user(site)
    return found


def _records(done: Done, keys: dict[str, Any]) -> Iterator[tuple[Fact, str, Any]]:
    """The parts of a result that are about what the call names, each with that argument; and the result as a whole."""
    result, by_value = done.result, {value: key for key, value in reversed(keys.items())}
    asked = keys_of(done.args)
    for key, value in asked.items():
        if value in by_value:
            yield Fact(done.tool, "", member("args", key)), by_value[value], result
    members = result.items() if isinstance(result, dict) else ()
    lists = {"result": result, **{member("result", key): value for key, value in members}}
    for each, items in lists.items():
        for item in items[:_MOST_RECORDS] if isinstance(items, list) else ():
            for key, value in keys_of(item).items() if isinstance(item, dict) else ():
                if value in by_value and (isinstance(value, str) or key.lower().endswith("id")):
                    yield Fact(done.tool, each, member("item", key)), by_value[value], item
    yield Fact(done.tool), "", result


def _paths(cel: str, path: str, field: str, value: Any, keys: dict[str, Any], depth: int) -> Iterator[Path]:
    if depth > _DEEPEST:
        return
    words = f"`{path}`" if path else ""
    if isinstance(value, list):
        yield from _of_list(cel, words or "the list", field, value)
        if len(value) == 1 and not cel.startswith("args"):
            yield from _paths(f"{cel}[0]", path, field, value[0], keys, depth + 1)
    elif not isinstance(value, dict):
        yield cel, words, field, value
    elif path and value and all(any(map(str.isdigit, key)) for key in value):
        yield f"{cel}.keys()", f"the keys of {words}", field, list(value)
        for by in (by for by, key in keys.items() if key in value):
            yield from _paths(f"{cel}[{member('args', by)}]", f"{path}[{by}]", field, value[keys[by]], keys, depth + 1)
    else:
        for key, inner in value.items():
            yield from _paths(member(cel, key), f"{path}.{key}" if path else key, key, inner, keys, depth + 1)


def _of_list(cel: str, words: str, field: str, items: list[Any]) -> Iterator[Path]:
    if all(isinstance(item, str) for item in items):
        yield cel, words, field, items
    yield f"size({cel})", f"the number of entries in {words}", field, len(items)
    if not items or not all(isinstance(item, dict) for item in items):
        return
    columns = {key: [item.get(key) for item in items] for key in items[0]}
    texts = [key for key, column in columns.items() if all(isinstance(value, str) for value in column)]
    for key in texts:
        yield f"{cel}.map(x, {member('x', key)})", f"`{key}` of {words}", key, columns[key]
    for key in (key for key, column in columns.items() if all(map(is_number, column))):
        yield f"{cel}.map(x, {member('x', key)}).sum()", f"the total `{key}` of {words}", key, sum(columns[key])
        if texts and not cel.startswith("args"):
            ranked = sorted(items, key=lambda item: item[key])
            for end, word, item in (("first", "lowest", ranked[0]), ("last", "highest", ranked[-1])):
                best = member(f"{cel}.sortBy(x, {member('x', key)}).{end}()", texts[0])
                yield best, f"the `{texts[0]}` with the {word} `{key}`", key, item[texts[0]]


def _read_in(cel: str, text: str) -> Iterator[Path]:
    """A result in prose: the whole, `status: open`, `balance 12` and `3 seats`."""
    yield cel, "", "", text
    head = text[:_LONGEST_TEXT]
    found = [
        (rf"\b{label}(?: ?[:=] ?| is )[$€£]?([\w#-]+(?:\.\d+)?)", label, v) for label, v in _LABELLED.findall(head)
    ]
    found += [(rf"\b{label} [$€£]?({NUMBER})\b", label, value) for label, value in _AFTER_WORD.findall(head)]
    found += [(rf"\b({NUMBER}) {label}\b", label, value) for value, label in _BEFORE_WORD.findall(head)]
    for pattern, (label, value) in {pattern: (label, value) for pattern, label, value in reversed(found)}.items():
        captured = f"{cel}.capture(r'{pattern}')"
        if re.fullmatch(NUMBER, value):
            yield f"double({captured})", f"`{label}`", label, float(value)
        else:
            yield captured, f"`{label}`", label, value
