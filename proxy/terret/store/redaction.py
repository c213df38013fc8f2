"""Taking secrets out of what is stored: Terret's own, those known by shape or label, and a user's patterns."""

import string
from typing import Any

from terret.core.errors import UserError
from terret.core.jsontext import dumps, loads, utf8
from terret.core.lru import Lru
from terret.core.media import is_media
from terret.core.secrets import MARK, spellings_of, without_secrets
from terret.store.options import StorageOptions

_WORD_CHARACTERS = string.ascii_letters + string.digits + string.punctuation.replace('"', "")
_REMEMBERED = range(2_000, 200_000)  # the sizes of tool lists and system prompts, which episodes repeat
_STRUCTURE = ("role", "type")


class Redactor:
    def __init__(self, storage: StorageOptions) -> None:
        self._recognizes = storage.content != "verbatim"
        self._own = spellings_of(storage.secrets)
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
        return without_secrets(document, MARK, self._own, recognized=self._recognizes)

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
