"""Whether two results say the same thing, whatever their request ids, clock times and durations."""

import re
from functools import lru_cache

from terret.core.jsontext import dumps_text, loads_object

SHORT, LONG = 300, 16_000
SAMPLE = 8
"""Of the lines in which two long results differ, this many at each end are read."""

_LABELS = (
    r"(?:request|req|trace|correlation|span|ray|chunk|event|incident|error|run|call|execution|query)[ _-]?id"
    r"|ref(?:erence)?|nonce|etag|seed|pid|attempts?|retry(?:[ _-]?(?:count|after))?|took|uptime"
    r"|(?:x-)?rate[ _-]?limit[ _-]?(?:remaining|reset)"
    r"|time|timestamp|ts|now|token count|[a-z_]{1,24}(?:_at|_ms|_time|_seconds|timems)"
    r"|(?:elapsed|duration|latency)_?[a-z]{0,7}"
)
_NOISE = re.compile(
    # A countdown is progress, and is kept.
    r"(\b(?:eta|remaining)\w{0,8}[\"':= ]{1,5}\d{1,9}|\b\d{1,9} ?[a-z]{1,7} (?:remaining|left|to go))"
    r"|\d{4}[-/]\d\d[-/]\d\d[t _]\d\d[:-]\d\d(?:[:-]\d\d(?:[.,]\d{1,9})?)?(?:z|[+-]\d\d:?\d\d)?"
    r"|\b(?:"
    r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|0x[0-9a-f]{6,16}"
    r"|(?=\d{0,63}[a-f])(?=[a-f]{0,63}\d)[0-9a-f]{8,64}\b"
    r"|(?:req|msg|trace|evt|run|txn)[_-](?=[a-z]{0,40}\d)[0-9a-z]{4,40}"
    r"|(?:\d{1,3}m)?\d{1,9}(?:\.\d{1,9})? ?(?:[nµum]?s|secs?|(?:milli)?seconds?)\b"
    r"|tmp\.?\w{6,10}\b"
    r"|(?=[a-z]{0,63}\d)(?=\d{0,63}[a-z])[0-9a-z]{16,64}\b"
    rf"|(?:{_LABELS})[\"':=# ]{{1,5}}(?:[a-z_-]{{0,40}}\d[\w.-]{{0,60}})(?![\w:.-])"
    r"|(?:request|trace|correlation|chunk)[ _-]?id[\"':= ]{1,5}[\w.-]{1,60}"
    r")"
)
_SEPARATORS = ("\n", "\\n", ",", " ")
_TALLY = re.compile(r"%|\d (?:of \d|failed|passed|failing|errors|problems|remaining|left)|\d/\d|\bline \d|:\d+:\d")
_NUMBERED = re.compile(r"\b[a-zA-Z_]{0,40}\d[\w-]*")
_OPAQUE_ID = re.compile(r"\b[0-9a-f]{8}[0-9a-f-]*")
_LETTER = re.compile(r"[^\W\d]")


def alike(one: str, other: str) -> bool:
    if one == other:
        return True
    if abs(len(one) - len(other)) > 32 + len(one) // 20:
        return False
    if len(one) > LONG:
        return _alike_at_the_ends(one, other)
    return _alike(_in_key_order(one), _in_key_order(other), _SEPARATORS)


def _alike_at_the_ends(one: str, other: str) -> bool:
    """The middle of a long result is only compared as memory, so noise may stand at its ends alone."""
    start = other.find(one[SHORT : 2 * SHORT], 0, 3 * SHORT)
    end = start + len(one) - 2 * SHORT
    if start < 0 or not (alike(one[:SHORT], other[:start]) and alike(one[-SHORT:], other[end:])):
        return False
    return all(
        other.startswith(one[at : min(at + LONG, len(one) - SHORT)], start + at - SHORT)
        for at in range(SHORT, len(one) - SHORT, LONG)
    )


def _alike(one: str, other: str, separators: tuple[str, ...]) -> bool:
    if (len(one) <= SHORT and "\n" not in one) or not separators:
        return len(one) <= SHORT and _denoised(one) == _denoised(other)
    ours, theirs = one.split(separators[0]), other.split(separators[0])
    if len(ours) != len(theirs):
        return False
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    del differing[SAMPLE:-SAMPLE]
    return all(_alike(a, b, separators[1:]) for a, b in differing)


def same_error(one: str, other: str) -> bool:
    """In an error any number is noise, unless it tells how far the work got."""
    if alike(one, other):
        return True
    if len(one) > 2 * SHORT or len(other) > 2 * SHORT or _TALLY.search(one):
        return False
    return _NUMBERED.sub("#", one) == _NUMBERED.sub("#", other)


def only_noise(text: str) -> bool:
    """A lone time or id, or a list of ids, is the answer and not noise in one."""
    if len(_OPAQUE_ID.findall(text[: 2 * SHORT])) > 3:
        return True
    return len(text) <= SHORT and "\n" not in text.strip() and not _LETTER.search(_denoised(text))


def _in_key_order(text: str) -> str:
    value = loads_object(text) if text.startswith("{") and len(text) <= SHORT else None
    return text if value is None else dumps_text(value, sort=True)


@lru_cache(maxsize=1024)
def _denoised(text: str) -> str:
    return " ".join(_NOISE.sub(lambda found: found[1] or "#", text.lower()).split())
