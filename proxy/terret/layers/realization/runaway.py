"""Notices a reply that has fallen into saying one thing for ever.

Only exact repetition counts, so tables, logs and data whose rows differ pass at any length. The text is looked at
after every `_STRIDE` characters, however it arrives, so a stream and a plain reply are judged alike.
"""

import re

_STRIDE = 512
_SAMPLE = 2048
_LONGEST_UNIT = 4096
_FEWEST_REPEATS = 8
_WORDS_LIMIT = 6144
_DATA_LIMIT = 32768
"""A matrix of zeros or a table of empty rows repeats for good reason, and gets more room than words do."""
CALL_LIMIT = 131072
"""A call may write a file of equal lines, and a valid call is never touched. Few models can finish a longer one."""
_ROW = re.compile(r"\||\S\t|\d[:\-]\d\d[:\-]\d|\b(?:DEBUG|INFO|WARN|WARNING|ERROR)\b")


class Runaway:
    def __init__(self, least: int = 0) -> None:
        """No repetition shorter than `least` counts."""
        self.at: int | None = None
        """How many characters it took to be sure."""
        self._least, self._kept = least, max(least, _DATA_LIMIT) - _STRIDE
        self._seen = 0
        self._pending = ""
        self._backwards = ""

    def feed(self, piece: str) -> bool:
        pending = self._pending + piece
        start = 0
        while self.at is None and len(pending) - start >= _STRIDE:
            self._backwards = pending[start : start + _STRIDE][::-1] + self._backwards[: self._kept]
            start += _STRIDE
            self._seen += _STRIDE
            if _repeats(self._backwards, self._least):
                self.at = self._seen
        self._pending = pending[start:] if self.at is None else ""
        return self.at is not None


def runaway_at(text: str) -> int | None:
    """The offset at which a stream of this text would have been stopped."""
    if len(text) < _WORDS_LIMIT:
        return None
    runaway = Runaway()
    runaway.feed(text)
    return runaway.at


def _repeats(backwards: str, least: int) -> bool:
    if len(backwards) < max(least, _WORDS_LIMIT):
        return False
    period = backwards.find(backwards[:_SAMPLE], 1, _LONGEST_UNIT + _SAMPLE)
    if period < 0:
        return False
    span = max(_DATA_LIMIT if _is_data(backwards[:period][::-1]) else _WORDS_LIMIT, _FEWEST_REPEATS * period, least)
    return len(backwards) >= span and backwards.startswith(backwards[period:span])


def _is_data(unit: str) -> bool:
    """Rows, numbers and encoded bytes, as against sentences, blank space or one mark of punctuation."""
    if len(set(unit)) == 1:
        return unit.isalnum()
    marks = sum(not (character.isalpha() or character.isspace()) for character in unit)
    return marks * 5 >= len(unit) or _ROW.search(unit * 2) is not None
