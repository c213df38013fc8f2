"""gpt-oss's channels, and Muse's. A message to a tool is a call, analysis is dropped, and the rest is for the user."""

import re

from terret.core.messages import Call
from terret.layers.realization.formats.format import Cursor, Format, call_of
from terret.layers.realization.formats.named import read_named
from terret.layers.realization.formats.patterns import NAME, Growing
from terret.layers.realization.formats.tagged import INVOKE
from terret.layers.realization.formats.wrappers import OPENER
from terret.layers.realization.lenient_json import CutOffError, UnreadableError

_START = r"(?:<\|end\|>)?<\|start\|>assistant"
_CHANNEL = r"<\|channel\|>(?:analysis|commentary|final)"
_HEADER = re.compile(r"[^{\n]{0,300}?(?:<\|message\|>|(?=\n?\{))")
_RECIPIENT = re.compile(rf"to=(?:functions\.)?({NAME}?)(?=json\Z|[\s<]|\Z)")
_MESSAGE_END = re.compile(r"<\|(?:end|eom|eot|call|return|start|channel)\|>|\Z")
_LONGEST_HEADER = 300


def _read(cursor: Cursor, head: re.Match[str]) -> list[Call]:
    header = cursor.take(_HEADER)
    if not header:
        left = len(cursor.text) - cursor.at
        raise CutOffError(len(cursor.text)) if left < _LONGEST_HEADER else UnreadableError(cursor.at)
    recipient = _RECIPIENT.search(header[0])
    if not recipient or (recipient[1] in ("self", "user") and recipient[1] not in cursor.tools):
        message = _message(cursor)
        if "analysis" not in header[0] and "to=self" not in header[0]:
            cursor.said.append(message)
        return []
    if (tool := cursor.tool(recipient[1])) and tool.freeform:
        return [call_of(recipient[1], {"input": _message(cursor)})]
    # Muse puts `<invoke>` markup in the message.
    return [] if cursor.sees(OPENER) or cursor.sees(INVOKE.head) else read_named(cursor, recipient)


def _message(cursor: Cursor) -> str:
    end = _MESSAGE_END.search(cursor.text, cursor.at)
    start, cursor.at = cursor.at, end.start() if end else len(cursor.text)
    return cursor.text[start : cursor.at]


HARMONY = Format("harmony", Growing(rf"(?={_START}(?: to=|{_CHANNEL})|{_CHANNEL})"), _read, "alone")
HARMONY_TAIL = Format(
    "harmony",
    Growing(rf"(?=(?:(?:assistant)?commentary |assistant )?to=(?:functions\.|{NAME}<\|message\|>))"),
    _read,
    "on-a-line",
)
"""What is left when the prompt held the header's start, or the server took the special tokens out."""
