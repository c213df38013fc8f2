"""Finding the images and files in JSON, which are long runs of base64."""

import string
from collections.abc import Iterator

SLICE = 1 << 18
"""The most bytes given at once to a call that holds the interpreter's lock."""

_SMALLEST_MEDIA = 1024
_BASE64 = (string.ascii_letters + string.digits + "+/=").encode()
_MEDIA_LEADS = (b";base64,", b'"data":"', b'"data": "')


def is_media(data: bytes | memoryview) -> bool:
    slices = (bytes(data[at : at + SLICE]) for at in range(0, len(data), SLICE))
    return len(data) >= _SMALLEST_MEDIA and not any(part.translate(None, _BASE64) for part in slices)


def media_spans(document: bytes) -> list[tuple[int, int]]:
    return sorted(_media(document)) if len(document) >= _SMALLEST_MEDIA else []


def _media(document: bytes) -> Iterator[tuple[int, int]]:
    for lead in _MEDIA_LEADS:
        at = document.find(lead)
        while at >= 0 and (end := document.find(b'"', start := at + len(lead))) >= 0:
            if is_media(memoryview(document)[start:end]):
                yield start, end
            at = document.find(lead, end)
