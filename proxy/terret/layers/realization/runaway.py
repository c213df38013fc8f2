"""Notices a reply that has fallen into saying one thing for ever.

Only exact repetition counts, so tables, logs and data whose rows differ pass at any length. The text is looked at
after every `_STRIDE` characters, however it arrives, so a stream and a plain reply are judged alike.
Repetition that the conversation asked for is allowed. That is looked into only once a reply has begun to repeat.
"""

import re
from collections.abc import Callable

from terret.layers.context import LayerContext
from terret.layers.realization.number_words import with_figures

RUNAWAY = "runaway"
"""The kind of finding."""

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

Wanted = Callable[[str], int]
"""Takes the piece that repeats, and says for how many characters the conversation asked for it."""

_RECENT = 8
"""How many of the last entries are searched for a request to repeat."""
_LONGEST_WISH = 20_000
_MOST = 2_000_000
_UNSTATED_COUNT = 1000
_LINE = 80
_PIECE = 32

_COUNT = r"(?<![\w.,-])(?:\d{1,3}(?:[,. ]\d{3}){1,2}|\d{1,6})(?!\d)"
_TIMES = r"times|copies|repetitions|fois|veces|vezes|volte|mal|keer|razy|kez|kali|раз|次|遍|回|번|회|مرة|बार|lần|ครั้ง"
_LINES = r"lines|rows|lignes|líneas|linhas|righe|zeilen|строк|行|줄"
# With ASCII, a number may follow a Chinese word directly.
_COUNTS = re.compile(f"({_COUNT})", re.ASCII)
_COUNTED = re.compile(rf"({_COUNT})[ -]?(?:[a-z]+ ){{0,2}}(?:{_TIMES}|{_LINES}|[x\u00d7])(?![a-z])", re.ASCII)
_REPEATS = re.compile(rf"(?<![a-z])(?:{_TIMES}|repeat|répét|repit|wiederhol|повтор|重复|繰り返|반복)")


class Runaway:
    def __init__(self, least: int = 0, wanted: Wanted | None = None) -> None:
        """No repetition shorter than `least` counts."""
        self.at: int | None = None
        """How many characters it took to be sure."""
        self._least, self._kept = least, max(least, _DATA_LIMIT) - _STRIDE
        self._wanted = wanted
        self._allowed: int | None = None
        """The offset up to which the present repetition may go on."""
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
            self._judge()
        self._pending = pending[start:] if self.at is None else ""
        return self.at is not None

    def _judge(self) -> None:
        if (unit := _repeated(self._backwards, self._least)) is None:
            self._allowed = None
            return
        if self._allowed is None:
            self._allowed = self._seen - _WORDS_LIMIT + (self._wanted(unit) if self._wanted else 0)
        if self._seen >= self._allowed:
            self.at = self._seen


def runaway_at(text: str, wanted: Wanted | None = None) -> int | None:
    """The offset at which a stream of this text would have been stopped."""
    if len(text) < _WORDS_LIMIT:
        return None
    runaway = Runaway(wanted=wanted)
    runaway.feed(text)
    return runaway.at


def before_repetition(stopped: str) -> str:
    """A text that was stopped as a runaway, up to where it began to say the same again."""
    unit = _repeated(stopped[::-1], 0)
    end = len(stopped)
    while unit and end > len(unit) and stopped[end - 1] == stopped[end - 1 - len(unit)]:
        end -= 1
    return stopped[:end]


def _repeated(backwards: str, least: int) -> str | None:
    """The piece that the text ends by repeating, if it has done so for too long."""
    if len(backwards) < max(least, _WORDS_LIMIT):
        return None
    period = backwards.find(backwards[:_SAMPLE], 1, _LONGEST_UNIT + _SAMPLE)
    if period < 0:
        return None
    unit = backwards[:period][::-1]
    span = max(_DATA_LIMIT if _is_data(unit) else _WORDS_LIMIT, _FEWEST_REPEATS * period, least)
    return unit if len(backwards) >= span and backwards.startswith(backwards[period:span]) else None


def _is_data(unit: str) -> bool:
    """Rows, numbers and encoded bytes, as against sentences, blank space or one mark of punctuation."""
    if len(set(unit)) == 1:
        return unit.isalnum()
    marks = sum(not (character.isalpha() or character.isspace()) for character in unit)
    return marks * 5 >= len(unit) or _ROW.search(unit * 2) is not None


def wanted_length(context: LayerContext, unit: str) -> int:
    """For how many characters a reply may go on repeating `unit`, beyond the usual limits."""
    history, system = context.history, context.request.system
    recent = history.entries[-_RECENT:]
    wishes = {"", *history.latest_words(1), *(event.said for event in recent)}
    # A system prompt is long, and its numbers are seldom about this reply.
    if _quotes(system.casefold(), unit) and _COUNTED.search(system.casefold()):
        wishes.add(system)
    results = (step.result.text for event in recent for step in event.steps)
    shown = [*wishes, *(event.injected for event in recent), *results]
    asked = max(_times_asked(wish[-_LONGEST_WISH:].casefold(), unit) for wish in wishes)
    copied = max(text.count(unit) for text in shown)
    # Models count badly, so they get twice what was asked for. A line may hold a short unit several times.
    return min(2 * max(asked * max(len(unit), _LINE), copied * len(unit)), _MOST)


def _times_asked(wish: str, unit: str) -> int:
    """Beside the very text that is repeated, any number may be the count. Elsewhere it must be called one."""
    quoted, wish = _quotes(wish, unit), with_figures(wish)
    counts = [int(re.sub(r"\D", "", count)) for count in (_COUNTS if quoted else _COUNTED).findall(wish)]
    return max(counts, default=_UNSTATED_COUNT if quoted and _REPEATS.search(wish) else 0)


def _quotes(wish: str, unit: str) -> bool:
    """The unit was cut from the reply at any point, so it may begin in the middle of what the user wrote."""
    letters, wished = re.sub(r"\W", "", unit.casefold()), re.sub(r"\W", "", wish)
    size = min(len(letters), _PIECE)
    return any((letters * 2)[at : at + size] in wished for at in range(min(len(letters), 2 * _PIECE)))
