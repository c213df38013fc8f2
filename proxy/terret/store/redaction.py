"""Taking secrets out of what is stored.

Well-known keys are found in the JSON's own bytes, which costs about a hash of them: a pattern is tried only where a
long run of key characters or a telltale word stands. No pattern takes a quote or half an escape, so JSON stays JSON.
"""

import re
import string
from collections.abc import Iterator
from typing import Any

from terret.core.errors import UserError
from terret.core.jsontext import dumps, loads, utf8
from terret.core.lru import Lru
from terret.store.keeping import Keeping
from terret.store.pieces import SLICE, is_media

MARK = "[redacted]"

_KEY_CHARACTERS = string.ascii_letters + string.digits + "_-"
_SHAPE = bytes(ord("k") if chr(byte) in _KEY_CHARACTERS else ord(" ") for byte in range(256))
_RUN = b"k" * 20

_KEY = re.compile(
    rb"""(?: (?<![\w\\-]) | (?<=\\)[nrt] | (?<=\\)u[0-9a-fA-F]{4} ) (
        (?: sk- | xai- | pplx- | nvapi- | csk- | tvly- | glpat- | xox[abeprs]- | xapp- | pypi-AgE | GOCSPX- ) [\w-]{16,}
      | (?: gh[opusr] | [sr]k_live | [sr]k_test | whsec | gsk | hf | r8 | npm | dop_v1 | shpat ) _ [A-Za-z0-9]{20,}
      | github_pat_ \w{20,}
      | (?: AKIA | ASIA ) [A-Z0-9]{16} \b
      | AIza [\w-]{30,}
      | eyJ [\w-]{10,}+ \. eyJ [\w-]++ \. [\w-]*
    )""",
    re.VERBOSE,
)
_AWS_SECRET = rb"""[\\"' ]{0,6}[:=][\\"' ]{0,6}(?<!\\)([A-Za-z0-9/+]{40})"""
_HEADER_VALUE = rb"""(?:: ?|': ?'|\\*+": ?\\*+")"""
_API_KEY = rb"(?<=(?i:api-key))" + _HEADER_VALUE + rb"([\w.~+/=-]{16,})"
_URL = re.compile(rb"""://(?:[^\s"\\:]++|:(?!//)|\\++(?:u0026|/))*+""")
_IN_QUERY = re.compile(
    rb"""(?: [?&\#;] | u0026 ) (?: x-amz- | x-goog- )?
        (?: (?:api[_-]?)?key | (?:(?:access|auth|id|private|refresh|security)[_-])?token | (?:client_)?secret
          | password | sig | signature ) = ([^&\#\\'<>)]{8,})""",
    re.VERBOSE | re.IGNORECASE,
)
_AFTER_WORDS = {
    word: re.compile(re.escape(word) + rest)
    for word, rest in {
        b"earer ": rb"([\w.~+/=-]{16,})",
        b"://": rb"""[^\s"\\/:@]{0,100}:([^\s"\\/@]{1,200})@""",
        b"-----BEGIN ": rb"""[A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?=.{0,200}?[A-Za-z0-9+/]{40})"""
        rb"""((?:[^"\\-]++|\\++[nrtu/]|-(?!-))++)""",
        b"uthorization": rb"""(?:_token)?": ?"([^"\\]{8,})""",
        b"orization": _HEADER_VALUE + rb"(?:Basic|Token) ([\w+/=-]{12,})",
        b"-key": _API_KEY,
        b"-Key": _API_KEY,
        b'"api_key"': rb""": ?"([^"\\]{8,})""",
        b"ccess_key": _AWS_SECRET,
        b"CCESS_KEY": _AWS_SECRET,
        b"ccessKey": _AWS_SECRET,
    }.items()
}
_REMEMBERED = range(2_000, 200_000)  # the sizes of tool lists and system prompts, which episodes repeat
_STRUCTURE = ("role", "type")


class Redactor:
    def __init__(self, keeping: Keeping) -> None:
        self._keys = keeping.content != "verbatim"
        self._cleaned: Lru[bytes, bytes] = Lru(1_000_000)
        self.patterns = [_compiled(pattern) for pattern in keeping.patterns]

    def keys(self, document: bytes) -> bytes:
        """JSON without well-known keys."""
        if not self._keys:
            return document
        if len(document) not in _REMEMBERED:
            return _without_secrets(document)
        if (clean := self._cleaned.get(document)) is None:
            self._cleaned.put(document, clean := _without_secrets(document), len(document))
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
        return text if len(text) <= length else text[:length].rstrip(_KEY_CHARACTERS + "+/.")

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


def _without_secrets(document: bytes) -> bytes:
    kept, at = [], 0
    for start, end in sorted(_secrets(document)):
        if start >= at:
            kept += [document[at:start], MARK.encode()]
        at = max(at, end)
    return b"".join([*kept, document[at:]]) if kept else document


def _secrets(document: bytes) -> Iterator[tuple[int, int]]:
    """A slice at a time, so that other threads run while a large document is read."""
    for offset in range(0, len(document), SLICE):
        window = document[offset : offset + SLICE + len(_RUN)]
        shape = window.translate(_SHAPE) + b" "
        at = shape.find(_RUN)
        while at >= 0:
            if found := _KEY.match(document, offset + at):
                yield found.span(1)
            at = shape.find(_RUN, shape.find(b" ", at))
        for word, pattern in _AFTER_WORDS.items():
            at = window.find(word)
            while at >= 0:
                if found := pattern.match(document, offset + at):
                    yield found.span(1)
                if word == b"://" and (url := _URL.match(document, offset + at)):
                    yield from (found.span(1) for found in _IN_QUERY.finditer(document, *url.span()))
                at = window.find(word, at + 1)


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
