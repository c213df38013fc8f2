"""Parsing a request. Only the history entries that its conversation's previous request lacked are parsed."""

from collections.abc import Callable, Iterator

from msgspec import Raw, Struct

from terret.core.interning import interned
from terret.core.jsontext import MAX_DEPTH, TooLargeError, check_depth, check_size, dumps, items, loads, members
from terret.core.lru import Lru
from terret.core.messages import Message
from terret.core.request import Document, Request
from terret.core.transcript import Transcript
from terret.dialects.dialect import Dialect
from terret.dialects.prefix_cache import SHORTEST, BodyPrefix, prefix_of

MAX_ENTRIES = 100_000
"""In a history. Anthropic's API has the same limit, and no context holds so many."""

_SHALLOW: Lru[bytes, bool] = Lru(2_000_000)

# What a kept history costs in memory: its bytes, their parsed text, and objects for each entry and tracker.
_BYTES_PER_ENTRY, _BYTES_PER_HISTORY = 700, 8_000


class ParsedRequest(Struct, frozen=True):
    dialect: Dialect
    document: Document
    request: Request
    new_bytes: int = 0
    """The size of the history entries that had not been read before."""


_Key = tuple[str, str, int, tuple[Message, ...]]
_Read = tuple[dict[str, Raw], list[Raw], list[Raw], Transcript]
"""A request's members, the history entries that were known and those that are new, and the transcript of both."""


class Histories:
    """Recent conversations. A turn takes its conversation's transcript out, and gives it back when it is over."""

    def __init__(self, capacity: int = 32_000_000) -> None:
        self._kept: Lru[_Key, tuple[list[Raw], Transcript]] = Lru(capacity)
        self._prefixes: Lru[_Key, BodyPrefix] = Lru(capacity // 2)
        self._endings: Lru[tuple[int, int], _Key] = Lru(capacity // _BYTES_PER_HISTORY)
        """Keys by `_ending`, which finds most histories with no entry parsed. A key found so is only a guess."""

    def read(self, dialect: Dialect, body: bytes, owner: str = "") -> ParsedRequest:
        """Raises JsonError if the body is not a JSON object, is nested too deeply or holds too much."""
        fields, known, new, transcript = self._by_prefix(dialect, owner, body) or self._by_entries(dialect, owner, body)
        for name, raw in fields.items():
            if name != dialect.history_key:
                _check_member(raw)
        document = Document(body, fields, dialect.history_key, known + [part.copy() for part in new])
        return ParsedRequest(dialect, document, dialect.read_request(document, transcript), sum(map(len, new)))

    def unseen(self, dialect: Dialect, body: bytes, owner: str = "") -> int:
        """About how many of the body's bytes `read` would have to scan. This is quick, and only a guess."""
        kept = (prefix for key, prefix in self._prefixes.newest_first() if key[:2] == (owner, dialect.name))
        return len(body) - next((len(prefix.text) for prefix in kept if prefix.may_begin(body)), 0)

    def keep(self, reading: ParsedRequest, owner: str = "") -> None:
        parts, transcript = reading.document.parts, reading.request.transcript
        last = tuple(entry.message for entry in transcript.entries[-2:])
        key, size = (owner, reading.dialect.name, len(parts), last), len(reading.document.body)
        self._kept.put(key, (parts, transcript), weight_of(size, len(parts)))
        if parts:
            self._endings.put(_ending(parts, len(parts)), key)
        if prefix := prefix_of(reading.document):
            self._prefixes.put(key, prefix, size)

    def _by_prefix(self, dialect: Dialect, owner: str, body: bytes) -> _Read | None:
        for key, prefix in self._prefixes.newest_first() if len(body) > SHORTEST else ():
            rest = prefix.rest_of(body) if key[:2] == (owner, dialect.name) and prefix.begins(body) else None
            # While this thread looked, a conversation that ends alike may have taken the key.
            if rest and (kept := self._take(key)) and kept[0][-1] is prefix.last_part:
                (fields, added), (known, transcript) = rest, kept
                _check_length(len(known) + len(added))
                transcript.extend([_message(dialect, part) for part in added])
                return fields, known, added, transcript
        return None

    def _take(self, key: _Key) -> tuple[list[Raw], Transcript] | None:
        self._prefixes.pop(key)
        return self._kept.pop(key)

    def _by_entries(self, dialect: Dialect, owner: str, body: bytes) -> _Read:
        """Read backwards from the end until a kept history turns up."""
        check_size(body)
        fields = members(body)
        parts = _history(fields.get(dialect.history_key))
        _check_length(len(parts))
        read: dict[int, Message] = {}

        def message(at: int) -> Message:
            if at not in read:
                read[at] = _message(dialect, parts[at])
            return read[at]

        known: list[Raw] = []
        transcript = Transcript()

        def keys() -> Iterator[_Key]:
            usual = len(parts) - 2  # a reply and its answer have been added
            if usual > 0 and (guess := self._endings.pop(_ending(parts, usual))) and guess[:2] == (owner, dialect.name):
                yield guess
            for length in range(len(parts), max(0, len(parts) - 64), -1):
                yield owner, dialect.name, length, tuple(map(message, range(max(0, length - 2), length)))

        for key in keys():
            if (kept := self._take(key)) and (same := _same_history(*kept, parts, message)):
                known, transcript = same, kept[1]
                break
        transcript.extend(map(message, range(len(known), len(parts))))
        return fields, known, parts[len(known) :], transcript


def read(dialect: Dialect, body: bytes) -> ParsedRequest:
    """Read one request on its own."""
    return Histories(0).read(dialect, body)


def document_of(dialect: Dialect, body: bytes) -> Document:
    """A request that has been read before, or that Terret wrote, cut up to be edited."""
    fields = members(body)
    return Document(body, fields, dialect.history_key, _history(fields.get(dialect.history_key)))


def _ending(parts: list[Raw], length: int) -> tuple[int, int]:
    return length, hash(b"".join(parts[max(0, length - 2) : length]))


def weight_of(size: int, entries: int) -> int:
    return 2 * size + _BYTES_PER_ENTRY * entries + _BYTES_PER_HISTORY


def _same_history(
    known: list[Raw], transcript: Transcript, parts: list[Raw], message: Callable[[int], Message]
) -> list[Raw] | None:
    """The start of `parts`, if it reads as the kept history does. Clients move cache breakpoints between turns."""
    if known == parts[: len(known)]:
        return known
    changed = [at for at, part in enumerate(known) if part != parts[at]]
    if any(message(at) != transcript.entries[at].message for at in changed):
        return None
    same = list(known)
    for at in changed:
        same[at] = parts[at].copy()
    return same


def _history(raw: Raw | None) -> list[Raw]:
    """A history given as one string is one user message. Any other shape is the model server's to refuse."""
    if raw is None:
        return []
    match memoryview(raw)[:1].tobytes():
        case b"[":
            return items(raw)
        case b'"':
            return [Raw(dumps({"role": "user", "content": raw}))]
    _check_member(raw)
    return []


def _message(dialect: Dialect, part: Raw) -> Message:
    entry = loads(part)
    if len(part) > MAX_DEPTH and (text := bytes(part)).count(b"{") + text.count(b"[") > MAX_DEPTH - 2:
        check_depth(entry, above=2)
    return dialect.read_message(entry)


def _check_length(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise TooLargeError(f"its history has more than {MAX_ENTRIES:,} entries")


def _check_member(raw: Raw) -> None:
    if len(raw) > MAX_DEPTH and not _SHALLOW.get(text := interned(raw)):
        check_depth(loads(text), above=1)
        _SHALLOW.put(text, True, len(text))
