"""Content, cut into pieces that are each stored once under their hash.

A piece may stand for part of another by a *link*: a NUL, which JSON text cannot hold, and the part's digest in hex.
"""

import re
from collections.abc import Callable, Mapping
from hashlib import sha256

from terret.core.media import media_spans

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
        kept, at = [], 0
        for start, end in media_spans(document):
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
