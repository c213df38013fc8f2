"""Fingerprints that tell conversations and agents apart, even after a client has compacted or rewritten its history."""

from collections.abc import Iterator
from itertools import islice

from terret.core.client_text import is_rejection
from terret.core.jsontext import utf8
from terret.core.request import Request
from terret.core.transcript import Entry, Transcript, chained
from terret.layers.history.text_calls import observed

_NO_DIGITS = str.maketrans("", "", "0123456789")
_SYSTEM_START = 300
_MARK, _MOST_LINES = 48, 400


class _Opening:
    """A history's start, without the system prompt, in which many agents keep a clock."""

    def __init__(self) -> None:
        self.asked = b""
        self.answered = b""
        """With the model's first words too."""
        self._heard_user = False

    def feed(self, entry: Entry) -> None:
        message = entry.message
        if self.answered or message.role == "system" or not (message.text or message.calls or message.media):
            return
        link = chained(self.asked, message.role, message.text + message.media, message.calls)
        if message.role == "assistant" and self._heard_user:
            self.answered = link
        else:
            self.asked, self._heard_user = link, self._heard_user or message.role == "user"


def openings(transcript: Transcript) -> list[str]:
    """The names of a history's start, the most exact first."""
    opening = transcript.follow("opening", None, _Opening)
    return [opening.answered.hex(), opening.asked.hex()] if opening.answered else [opening.asked.hex()]


def agent_of(request: Request) -> str:
    """A name for the agent that asks. Dates, folders and tool lists change while it works; its first words do not."""
    return f"{bool(request.tools)} {request.system[:_SYSTEM_START].translate(_NO_DIGITS)}"


def shrank(turns: int, before: int) -> bool:
    """Turns that a user takes back are fewer than those that a compaction takes."""
    return turns * 2 <= before and before - turns >= 3


def drops_turn(transcript: Transcript) -> bool:
    """The client has put a complaint in the place of the model's last reply."""
    return bool(transcript.entries) and is_rejection(transcript.entries[-1].message.text)


def is_flattened(transcript: Transcript) -> bool:
    """The client keeps calls and results as text of its own, so a reply does not come back as it was released."""
    heard = transcript.entries[transcript.tail :][:1]
    return any(entry.message.role == "user" and observed(entry.message.text) is not None for entry in heard)


def summary_mark(transcript: Transcript, reply: str) -> bytes | None:
    """If a long conversation has asked for its own summary, the line by which a later history is seen to quote it."""
    asked = transcript.entries[-1].message if transcript.turns >= 3 else None
    if asked is None or asked.role != "user" or "summar" not in asked.text[:2000].lower():
        return None
    return next(_lines(max(reply.splitlines(), key=len, default="")), None)


def opening_marks(transcript: Transcript) -> Iterator[bytes]:
    """The lines in which a first request may quote a summary, which comes last."""
    said = (entry.message.text for entry in reversed(transcript.entries[-3:]) if entry.message.role != "system")
    return islice((line for text in said for line in _lines(text)), _MOST_LINES)


def _lines(text: str) -> Iterator[bytes]:
    """Lines go by their ends, since a client may put a label before the first."""
    return (utf8(end) for line in text[:40_000].splitlines() if len(end := line.rstrip()[-_MARK:]) == _MARK)
