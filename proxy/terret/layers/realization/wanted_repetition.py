"""How much repetition the conversation asked for. It is read only once a reply has begun to repeat itself."""

import re

from terret.core.request import Request

_RECENT = 8
"""How many of the last entries may hold the wish."""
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
_COUNTED = re.compile(rf"({_COUNT})[ -]?(?:[a-z]+ )?(?:{_TIMES}|{_LINES}|[x\u00d7])(?![a-z])", re.ASCII)
_REPEATS = re.compile(rf"(?<![a-z])(?:{_TIMES}|repeat|répét|repit|wiederhol|повтор|重复|繰り返|반복)")


def wanted_length(request: Request, unit: str) -> int:
    """For how many characters a reply may go on repeating `unit`, beyond the usual limits."""
    entries = request.transcript.entries
    recent = [entry.message for entry in entries[-_RECENT:]]
    last_words = next((e.message.text for e in reversed(entries) if e.message.role == "user"), "")
    wishes = {last_words, *(message.text for message in recent if message.role == "user")}
    # A system prompt is long, and its numbers are seldom about this reply.
    if _quotes(request.system.casefold(), unit) and _COUNTED.search(request.system.casefold()):
        wishes.add(request.system)
    shown = [*wishes, *(result.text for message in recent for result in message.results)]
    asked = max(_times_asked(wish[-_LONGEST_WISH:].casefold(), unit) for wish in wishes)
    copied = max(text.count(unit) for text in shown)
    # Models count badly, so they get twice what was asked for. A line may hold a short unit several times.
    return min(2 * max(asked * max(len(unit), _LINE), copied * len(unit)), _MOST)


def _times_asked(wish: str, unit: str) -> int:
    """Beside the very text that is repeated, any number may be the count. Elsewhere it must be called one."""
    quoted = _quotes(wish, unit)
    counts = [int(re.sub(r"\D", "", count)) for count in (_COUNTS if quoted else _COUNTED).findall(wish)]
    return max(counts, default=_UNSTATED_COUNT if quoted and _REPEATS.search(wish) else 0)


def _quotes(wish: str, unit: str) -> bool:
    """The unit was cut from the reply at any point, so it may begin in the middle of what the user wrote."""
    letters, wished = re.sub(r"\W", "", unit.casefold()), re.sub(r"\W", "", wish)
    size = min(len(letters), _PIECE)
    return any((letters * 2)[at : at + size] in wished for at in range(min(len(letters), 2 * _PIECE)))
