"""Content, cut into pieces that are each stored once under their hash.

A piece may stand for part of another by a *link*: a NUL, which JSON text cannot hold, and the part's digest in hex.
"""

import re
import string
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256

SLICE = 1 << 18
"""The most bytes given at once to a call that holds the interpreter's lock."""

_SMALLEST_MEDIA = 1024
_BASE64 = (string.ascii_letters + string.digits + "+/=").encode()
_MEDIA_LEADS = (b";base64,", b'"data":"', b'"data": "')
_LINK = re.compile(rb"\0([0-9a-f]{32})")


class Pieces(dict[bytes, bytes]):
    """Pieces by digest."""

    def add(self, data: bytes) -> str:
        digest = sha256(data).digest()[:16]
        self[digest] = data
        return digest.hex()

    def link(self, data: bytes) -> bytes:
        return b"\0" + self.add(data).encode()

    def without_media(self, document: bytes, clean: Callable[[bytes], bytes]) -> bytes:
        """JSON with links in place of its images and files, and the rest cleaned."""
        if len(document) < _SMALLEST_MEDIA:
            return clean(document)
        kept, at = [], 0
        for start, end in sorted(_media(document)):
            kept += [clean(document[at:start]), self.link(document[start:end])]
            at = end
        return b"".join([*kept, clean(document[at:])])


def joined(digest: str, pieces: Mapping[bytes, bytes]) -> bytes:
    """A piece with its links followed."""
    data = pieces[bytes.fromhex(digest)]
    return _LINK.sub(lambda link: joined(link[1].decode(), pieces), data) if b"\0" in data else data


def links(data: bytes) -> list[bytes]:
    """The digests that a piece links to."""
    return [bytes.fromhex(digest.decode()) for digest in _LINK.findall(data)]


def is_media(data: bytes | memoryview) -> bool:
    slices = (bytes(data[at : at + SLICE]) for at in range(0, len(data), SLICE))
    return len(data) >= _SMALLEST_MEDIA and not any(part.translate(None, _BASE64) for part in slices)


def _media(document: bytes) -> Iterator[tuple[int, int]]:
    for lead in _MEDIA_LEADS:
        at = document.find(lead)
        while at >= 0 and (end := document.find(b'"', start := at + len(lead))) >= 0:
            if is_media(memoryview(document)[start:end]):
                yield start, end
            at = document.find(lead, end)
