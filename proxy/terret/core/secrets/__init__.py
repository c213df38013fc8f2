"""Taking secrets out of JSON: those that Terret holds, and those that it recognizes by their shape or their label."""

import json
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import quote

from terret.core.jsontext import dumps, utf8
from terret.core.media import SLICE
from terret.core.secrets.labels import labelled_secrets
from terret.core.secrets.shapes import shaped_secrets

MARK = "[redacted]"
"""What stands for a secret in the store and the log."""


def without_secrets(document: bytes, mark: str, own: Collection[bytes] = (), *, recognized: bool = True) -> bytes:
    """The same object, if it has none. `own` is from `spellings_of`. Unless `recognized`, only those are taken out."""
    kept, at = [], 0
    for start, end in sorted(_spans(document, own, recognized)):
        if start >= at:
            kept += [document[at:start], mark.encode()]
        at = max(at, end)
    return b"".join([*kept, document[at:]]) if kept else document


def spellings_of(secrets: Iterable[str]) -> set[bytes]:
    return {form for secret in secrets if is_distinctive(secret) for form in _spellings(secret)}


def _spans(document: bytes, own: Collection[bytes], recognized: bool) -> Iterator[tuple[int, int]]:
    """A slice at a time, so that other threads run while a large document is read."""
    for offset in range(0, len(document), SLICE):
        if recognized:
            yield from shaped_secrets(document, offset)
            yield from labelled_secrets(document, offset)
        for secret in own:
            at = offset - 1
            while (at := document.find(secret, at + 1, offset + SLICE + len(secret))) >= 0:
                # Its first letter may be the end of an escape, such as the n of a line break.
                yield at + (document[at - 1 : at] == b"\\"), at + len(secret)


def is_distinctive(secret: str) -> bool:
    """A stand-in such as `ollama` or `postgres` is also an ordinary word, which must stay."""
    return len(secret) >= (16 if secret.isalpha() or secret.isdigit() else 8)


def _spellings(secret: str) -> set[bytes]:
    """The ways a secret can appear in JSON: as it is, in a URL, or in JSON inside a string."""
    inner = json.dumps(secret)[1:-1]
    forms = secret, quote(utf8(secret), safe=""), inner, inner.replace("/", "\\/")
    return {dumps(form)[1:-1] for form in forms} | {inner.encode()}
