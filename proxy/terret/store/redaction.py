"""Taking secrets out of what is stored: Terret's own, those known by shape or label, and a user's patterns."""

import json
import string
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from terret.core.errors import UserError
from terret.core.jsontext import dumps, loads, utf8
from terret.core.lru import Lru
from terret.store.options import StorageOptions
from terret.store.pieces import SLICE, is_media
from terret.store.secret_labels import labelled_secrets
from terret.store.secret_shapes import shaped_secrets

MARK = "[redacted]"

_WORD_CHARACTERS = string.ascii_letters + string.digits + string.punctuation.replace('"', "")
_REMEMBERED = range(2_000, 200_000)  # the sizes of tool lists and system prompts, which episodes repeat
_STRUCTURE = ("role", "type")


class Redactor:
    def __init__(self, storage: StorageOptions) -> None:
        self._finders = () if storage.content == "verbatim" else (shaped_secrets, labelled_secrets)
        self._own = {form for secret in storage.secrets if _is_distinctive(secret) for form in _spellings(secret)}
        self._cleaned: Lru[bytes, bytes] = Lru(1_000_000)
        self.patterns = [_compiled(pattern) for pattern in storage.patterns]

    def keys(self, document: bytes) -> bytes:
        """JSON without secrets."""
        if len(document) not in _REMEMBERED:
            return self._without_secrets(document)
        if (clean := self._cleaned.get(document)) is None:
            self._cleaned.put(document, clean := self._without_secrets(document), len(document))
        return clean

    def matches(self, text: str) -> str:
        """Text without what the user's patterns match."""
        if not self.patterns:
            return text
        data = utf8(text)
        for pattern in self.patterns:
            data = pattern.sub(MARK.encode(), data)
        return data.decode(errors="surrogatepass")

    def matches_in(self, document: bytes) -> bytes:
        """JSON whose strings are without what the user's patterns match."""
        if not self.patterns:
            return document
        value = loads(document, exact=True)
        redacted = self._within(value)
        return document if redacted == value else dumps(redacted)

    def text(self, text: str) -> str:
        return str(loads(self.keys(dumps(self.matches(text)))))

    def opening(self, text: str, length: int) -> str:
        """The start of a text, not yet cleared of keys, cut so that no part of a secret is left at its end."""
        text = self.matches(text)
        return text if len(text) <= length else text[:length].rstrip(_WORD_CHARACTERS)

    def _without_secrets(self, document: bytes) -> bytes:
        kept, at = [], 0
        for start, end in sorted(self._secrets(document)):
            if start >= at:
                kept += [document[at:start], MARK.encode()]
            at = max(at, end)
        return b"".join([*kept, document[at:]]) if kept else document

    def _secrets(self, document: bytes) -> Iterator[tuple[int, int]]:
        """A slice at a time, so that other threads run while a large document is read."""
        for offset in range(0, len(document), SLICE):
            for finder in self._finders:
                yield from finder(document, offset)
            for secret in self._own:
                at = offset - 1
                while (at := document.find(secret, at + 1, offset + SLICE + len(secret))) >= 0:
                    # Its first letter may be the end of an escape, such as the n of a line break.
                    yield at + (document[at - 1 : at] == b"\\"), at + len(secret)

    def _within(self, value: Any) -> Any:
        if isinstance(value, str):
            return value if is_media(utf8(value.rpartition(";base64,")[2])) else self.matches(value)
        if isinstance(value, list):
            return [self._within(item) for item in value]
        if isinstance(value, dict):
            return {key: item if _is_structure(key, item) else self._within(item) for key, item in value.items()}
        return value


def _is_structure(key: str, value: Any) -> bool:
    return key in _STRUCTURE and isinstance(value, str) and value.isidentifier()


def _is_distinctive(secret: str) -> bool:
    """A stand-in such as `ollama` or `postgres` is also an ordinary word, which must stay."""
    return len(secret) >= (16 if secret.isalpha() or secret.isdigit() else 8)


def _spellings(secret: str) -> set[bytes]:
    """The ways a secret can appear in JSON: as it is, in a URL, or in JSON inside a string."""
    inner = json.dumps(secret)[1:-1]
    forms = secret, quote(utf8(secret), safe=""), inner, inner.replace("/", "\\/")
    return {dumps(form)[1:-1] for form in forms} | {inner.encode()}


def _compiled(source: str) -> Any:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        pattern = re2.compile(utf8(source), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise UserError(f"--redact {source!r} is not an RE2 pattern: {cause}") from None
    if pattern.search(b""):
        raise UserError(f"--redact {source!r} matches empty text. Use + in place of *.")
    return pattern
