"""One object for a long text that requests repeat, such as a tool list, so that caches hash it only once."""

from msgspec import Raw

_MOST_TEXTS, _LONGEST = 32, 500_000

_latest: dict[int, bytes] = {}
"""By length. Comparing two texts is far quicker than hashing one."""


def interned(raw: Raw) -> bytes:
    text = bytes(raw)
    if (known := _latest.get(len(text))) == text:
        return known
    if len(text) <= _LONGEST:
        if len(_latest) >= _MOST_TEXTS:
            _latest.clear()
        _latest[len(text)] = text
    return text
