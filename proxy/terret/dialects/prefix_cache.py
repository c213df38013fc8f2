"""Recognising a long request by its bytes, so that the history which it repeats need not be scanned as JSON again."""

import secrets

from msgspec import Raw, Struct

from terret.core.jsontext import JsonError, check_size, items, members
from terret.core.request import Document

SHORTEST = 100_000
"""Below this many bytes, scanning a request costs less than searching the cache."""

_STAND_IN = b'["%b"' % secrets.token_hex(8).encode()
_SAMPLE = 64


class BodyPrefix(Struct, frozen=True):
    """A request's bytes, up to the bracket that closes its history."""

    text: memoryview
    history_key: str
    history_start: int
    last_part: Raw

    def may_begin(self, body: bytes) -> bool:
        """Conversations often start alike, so comparing the end rules most out sooner."""
        return body.startswith(self.text[-_SAMPLE:], len(self.text) - _SAMPLE)

    def begins(self, body: bytes) -> bool:
        return self.may_begin(body) and body.startswith(self.text)

    def rest_of(self, body: bytes) -> tuple[dict[str, Raw], list[Raw]] | None:
        """The members and the new history entries of a body with this prefix. None if it must be parsed whole."""
        start, end = self.history_start, len(self.text)
        try:
            check_size(rest := b"".join([self.text[:start], _STAND_IN, memoryview(body)[end:]]))
            fields = members(rest)
            history = bytes(fields.get(self.history_key, b""))
            further = history.removeprefix(_STAND_IN)
            if further == history or not body.startswith(further, end):
                return None
            added = items(fields[self.history_key])[1:]
        except JsonError:
            return None
        return {**fields, self.history_key: Raw(memoryview(body)[start : end + len(further)])}, added


def prefix_of(document: Document) -> BodyPrefix | None:
    body, history = document.body, memoryview(document.fields.get(document.history_key, b""))
    if len(history) < SHORTEST or not document.parts or history[0] != ord("["):
        return None
    start = body.find(history[:_SAMPLE])
    if start < 0 or not body.startswith(history, start):
        return None
    return BodyPrefix(memoryview(body)[: start + len(history) - 1], document.history_key, start, document.parts[-1])
