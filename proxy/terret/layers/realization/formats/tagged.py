"""Arguments as tags around plain text: Qwen3-Coder, `<invoke>` and DSML, GLM, Kimi K3.

Nothing in a value is escaped, so a value may hold the format's own tags. A closing tag ends it only where the call
can go on from there.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from terret.core.messages import Call
from terret.layers.realization.formats.format import Cursor, Format, call_of, parameters_of
from terret.layers.realization.formats.patterns import GAP, NAME, Growing
from terret.layers.realization.formats.wrappers import CLOSER, DSML
from terret.layers.realization.lenient import CutOffError, UnreadableError
from terret.layers.realization.schema import value_from_text

_OBJECT = re.compile(r"\{")
_STRAY_BRACKETS = re.compile(r"[)\]>;]{1,3}")


def _verbatim(value: str) -> str:
    return value


@dataclass(frozen=True)
class _Tags:
    call: str
    """Opens a call, and captures its name."""
    call_end: str
    key: str
    """Opens a value, and captures `key`."""
    value_end: str
    trim: Callable[[str], str] = _verbatim

    @cached_property
    def _key(self) -> re.Pattern[str]:
        return re.compile(self.key)

    @cached_property
    def _call_end(self) -> re.Pattern[str]:
        return re.compile(self.call_end)

    @cached_property
    def _any(self) -> re.Pattern[str]:
        inner = rf"{self.call}{GAP}(?={self.key.replace('?P<key>', '')})"
        return re.compile(rf"(?P<inner>{inner})|(?P<open>{self.key})|(?P<close>{self.value_end})|{self.call_end}")

    def read(self, cursor: Cursor, head: re.Match[str]) -> list[Call]:
        name, tool = head[1], cursor.tool(head[1])
        arguments: Any = {}
        if cursor.sees(_OBJECT):
            arguments = cursor.value()
            cursor.take(_STRAY_BRACKETS)
            self._ends(cursor)
            return [call_of(name, arguments)]
        while key := cursor.take(self._key):
            text = self.trim(self._value(cursor, parameters_of(tool).keys() - {key["key"]}))
            cursor.put(arguments, key["key"], value_from_text(text, tool, key["key"]))
        if self._ends(cursor) or (arguments and cursor.finished and cursor.at_end()):
            return [call_of(name, arguments)]
        raise cursor.stuck()

    def _ends(self, cursor: Cursor) -> bool:
        """Pass the call's closing tag, unless it is a wrapper's too."""
        return cursor.sees(CLOSER) or cursor.take(self._call_end) is not None

    def _value(self, cursor: Cursor, others: set[str]) -> str:
        """The text up to the value's end, which is a candidate that no further closing tag overrules.

        Where the model left the closing tag out, a line that opens one of the `others` or closes the call ends it.
        """
        text, start = cursor.text, cursor.at
        end: tuple[int, int] | None = None
        depth = 0
        for tag in self._any.finditer(text, start):
            if end and (tag["inner"] or tag["open"]):
                break
            if tag["inner"] or depth:
                depth += 1 if tag["inner"] else 0 if tag["open"] or tag["close"] else -1
            elif tag["close"]:
                end = tag.span() if self._goes_on(cursor, tag.end()) else None
            elif tag["open"]:
                if text[tag.start() - 1] == "\n" and tag["key"] in others:
                    end = tag.start(), tag.start()
                    break
            elif not end and cursor.finished and text[tag.start() - 1] == "\n":
                end = tag.start(), tag.start()
        if end is None:
            raise UnreadableError(len(text)) if self._seems_whole(cursor) else CutOffError(len(text))
        cursor.at = end[1]
        return text[start : end[0]]

    def _goes_on(self, cursor: Cursor, at: int) -> bool:
        after = Cursor(cursor.text, at, cursor.tools, cursor.finished)
        return after.sees(self._key) or after.sees(self._call_end) or after.sees(CLOSER) or after.at_end()

    def _seems_whole(self, cursor: Cursor) -> bool:
        return cursor.finished and self._call_end.search(cursor.text, cursor.at) is not None


def _own_lines(value: str) -> str:
    """Qwen's template sets each value on lines of its own, and those two line breaks are not part of it."""
    for line_break in ("\n", "\r\n"):
        if value.startswith(line_break):
            return value.removeprefix(line_break).removesuffix(line_break)
    return value


def _inline(value: str) -> str:
    """These values stand as written, but for CDATA, and for one line that was set between the tags' lines."""
    if value.startswith("<![CDATA[") and value.endswith("]]>"):
        return value[9:-3]
    return value[1:-1] if value.count("\n") == 2 and value[0] == value[-1] == "\n" else value


_Q = "[\"']"
_KEY = r"(?P<key>[^<>\"'\n]{1,128}?)"
_SPACE = rf"(?:{DSML}|[a-z]{{1,12}}:)?"
_SUFFIX = r"(?::\w{1,16})?"
_ARG = r"(?:longcat_)?(?:arg|param)"

_QWEN = _Tags(
    rf"<function[= ]{_Q}?({NAME}){_Q}?[ =,(>]{{0,3}}",
    r"</function>",
    rf"<parameter(?:=| name=) ?{_Q}?{_KEY}{_Q}? ?>",
    r"</parameter>",
    _own_lines,
)
_INVOKE = _Tags(
    rf"<{_SPACE}(?:invoke|function) name={_Q}?({NAME}){_Q}? ?>",
    rf"</{_SPACE}(?:invoke|function)>",
    rf"<{_SPACE}param(?:eter)? name={_Q}?{_KEY}{_Q}?(?: (?:string|type)={_Q}\w{{1,12}}{_Q})? ?>",
    rf"</{_SPACE}param(?:eter)?>",
    _inline,
)
_GLM = _Tags(
    rf"<tool_call>({NAME})",
    rf"</(?:longcat_)?tool_call{_SUFFIX}>",
    rf"<{_ARG}_key{_SUFFIX}>{GAP}{_KEY}{GAP}</{_ARG}_key{_SUFFIX}>{GAP}<{_ARG}_value{_SUFFIX}>",
    rf"</{_ARG}_value{_SUFFIX}>",
)
_KIMI = _Tags(
    rf'<\|open\|>call tool="({NAME})"(?: index="\d{{1,6}}")?<\|sep\|>',
    r"<\|close\|>call<\|sep\|>",
    rf'<\|open\|>argument key="{_KEY}"(?: type="\w{{1,12}}")?<\|sep\|>',
    r"<\|close\|>argument<\|sep\|>",
)

QWEN_XML = Format("function-tag", Growing(rf"{_QWEN.call}(?={GAP}(?:\{{|<parameter|</))"), _QWEN.read, "alone")
INVOKE = Format("invoke", Growing(rf"{_INVOKE.call}(?={GAP}(?:\{{|</|<{_SPACE}param))"), _INVOKE.read, "alone")
GLM = Format("glm", Growing(rf"({NAME})(?:<tool_sep{_SUFFIX}>)?(?={GAP}(?:<{_ARG}_key|{_GLM.call_end}))"), _GLM.read)
KIMI_K3 = Format("kimi", Growing(_KIMI.call), _KIMI.read)
