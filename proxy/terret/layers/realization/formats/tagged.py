"""Arguments as tags around plain text: Qwen3-Coder, `<invoke>` and DSML, GLM, Kimi K3.

Nothing in a value is escaped, so a value may hold the format's own tags. A closing tag ends it only where the call
can go on from there.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from terret.core.cached_property import cached_property
from terret.core.messages import Call
from terret.layers.realization.formats.format import Cursor, Format, call_of, parameters_of
from terret.layers.realization.formats.patterns import GAP, NAME, Growing
from terret.layers.realization.formats.wrappers import CLOSER, NAMESPACE, dangling_closer
from terret.layers.realization.lenient_json import CutOffError, UnreadableError
from terret.layers.realization.schema import value_from_text

_LONGEST_TAG = 64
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
    end_is_wrapper: bool = False
    """The call has no closing tag of its own, and a server may have taken the wrapper's for a stop token."""

    @cached_property
    def _key(self) -> re.Pattern[str]:
        return re.compile(self.key)

    @cached_property
    def _any(self) -> re.Pattern[str]:
        inner = rf"{self.call}{GAP}(?={self.key.replace('?P<key>', '')})"
        kinds = {"inner": inner, "open": self.key, "close": self.value_end, "end": self.call_end}
        return re.compile("|".join(f"(?P<{kind}>{source})" for kind, source in kinds.items()))

    @cached_property
    def _doubled_end(self) -> re.Pattern[str]:
        return re.compile(rf"\n{self.value_end}\s*\Z|{self.value_end}\Z")

    def read(self, cursor: Cursor, head: re.Match[str]) -> list[Call]:
        name, tool = head[1], cursor.tool(head[1])
        arguments: Any = {}
        if cursor.sees(_OBJECT):
            arguments = cursor.value()
            cursor.take(_STRAY_BRACKETS)
            return [call_of(name, arguments)]
        while tag := cursor.take(self._key):
            key = tag["key"]
            text = self._value(cursor, parameters_of(tool).keys() - {key})
            is_string = 'string="true"' in tag[0]
            cursor.put(arguments, key, text if is_string else value_from_text(self.trim(text), tool, key))
        if cursor.sees(CLOSER) or (self.end_is_wrapper and cursor.finished and cursor.at_end()):
            return [call_of(name, arguments)]
        raise UnreadableError(cursor.at) if self._has_end(cursor) else CutOffError(len(cursor.text))

    def _value(self, cursor: Cursor, others: set[str]) -> str:
        """The text up to the first closing tag from which the call goes on, and which no stray one follows.

        Where the model left that tag out, a line that opens one of the `others`, or closes the call, ends the value.
        """
        text, start = cursor.text, cursor.at
        end: tuple[int, int] | None = None
        for tag in self._own_tags(text, start):
            starts_line = text[tag.start() - 1] == "\n"
            if end and tag.lastgroup in ("inner", "open"):
                break
            if tag.lastgroup == "open" and starts_line and tag["key"] in others:
                end = tag.start(), tag.start()
                break
            if tag.lastgroup == "close":
                end = tag.span() if self._goes_on(cursor, tag.end()) else None
            elif tag.lastgroup == "end" and starts_line and cursor.finished:
                end = end or (tag.start(), tag.start())
        if end is None:
            raise (UnreadableError if cursor.finished and self._has_end(cursor) else CutOffError)(len(text))
        value, cursor.at = text[start : end[0]], end[1]
        if end[0] == end[1] and dangling_closer(value):
            raise UnreadableError(cursor.at)  # the value was closed after all, with the wrong tag
        if self._doubled_end.search(value[-_LONGEST_TAG:]) and not self._key.search(value):
            raise UnreadableError(cursor.at)
        return value

    def _own_tags(self, text: str, start: int) -> Iterator[re.Match[str]]:
        """The tags from here on, less those inside a whole call that a value holds."""
        depth = 0
        for tag in self._any.finditer(text, start):
            if not depth:
                yield tag
            if tag.lastgroup == "inner":
                depth += 1
            elif tag.lastgroup == "end" and depth:
                depth -= 1

    def _goes_on(self, cursor: Cursor, at: int) -> bool:
        after = replace(cursor, at=at)
        return after.sees(self._key) or after.sees(CLOSER) or after.at_end()

    def _has_end(self, cursor: Cursor) -> bool:
        return re.compile(self.call_end).search(cursor.text, cursor.at) is not None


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
_SUFFIX = r"(?::\w{1,16})?"
_MAKER = r"(?:longcat_|ifm\|)?"
_ARG = rf"{_MAKER}(?:arg|param)"

_QWEN = _Tags(
    rf"<function(?:[= ]|>(?={NAME}</function>\{{)){_Q}?({NAME}){_Q}?(?:</function>(?=\{{)|[ =:,(\[>]{{0,3}})",
    r"</function>",
    rf"<parameter(?:=| name=) ?{_Q}?{_KEY}{_Q}? ?>",
    r"</parameter>",
    _own_lines,
)
_INVOKE = _Tags(
    rf"<{NAMESPACE}(?:invoke|function) name={_Q}?({NAME}){_Q}? ?>",
    rf"</{NAMESPACE}(?:invoke|function)>",
    rf"<{NAMESPACE}param(?:eter)? name={_Q}?{_KEY}{_Q}?(?: (?:string|type)={_Q}\w{{1,12}}{_Q})? ?>",
    rf"</{NAMESPACE}param(?:eter)?>",
    _inline,
)
_GLM = _Tags(
    rf"<tool_call>({NAME})",
    rf"</{_MAKER}tool_call{_SUFFIX}>",
    rf"<{_ARG}_key{_SUFFIX}>{GAP}{_KEY}{GAP}</{_ARG}_key{_SUFFIX}>{GAP}<{_ARG}_value{_SUFFIX}>",
    rf"</{_ARG}_value{_SUFFIX}>",
    end_is_wrapper=True,
)
_KIMI = _Tags(
    rf'<\|open\|>call tool="({NAME})"(?: index="\d{{1,6}}")?<\|sep\|>',
    r"<\|close\|>call<\|sep\|>",
    rf'<\|open\|>argument key="{_KEY}"(?: type="\w{{1,12}}")?<\|sep\|>',
    r"<\|close\|>argument<\|sep\|>",
)


def _unreadable(cursor: Cursor, _head: re.Match[str]) -> list[Call]:
    raise UnreadableError(cursor.at)


QWEN_XML = Format("function-tag", Growing(rf"{_QWEN.call}(?={GAP}(?:\{{|<parameter|</))"), _QWEN.read, "alone")
INVOKE = Format("invoke", Growing(rf"{_INVOKE.call}(?={GAP}(?:\{{|</|<{NAMESPACE}param))"), _INVOKE.read, "alone")
GLM = Format("glm", Growing(rf"({NAME})(?:<tool_sep{_SUFFIX}>)?(?={GAP}(?:<{_ARG}_key|{_GLM.call_end}))"), _GLM.read)
BROKEN_GLM = Format(
    "glm",
    Growing(rf"{NAME}{GAP}(?:<[\w/|]{{1,24}}>)?{GAP}[\w\-]{{0,64}}(?:</{_ARG}_key>|<{_ARG}_value>)"),
    _unreadable,
)
"""The first key has lost its opening tag. Read as far as it goes, it would be a call with no arguments."""
KIMI_K3 = Format("kimi", Growing(_KIMI.call), _KIMI.read)
