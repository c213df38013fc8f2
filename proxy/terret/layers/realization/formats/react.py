"""ReAct: an `Action:` line and an `Action Input:` line, or `Action:` and then JSON that names the tool."""

import re

from terret.core.messages import Call
from terret.layers.realization.formats.envelope import BARE_HEAD, read_envelopes
from terret.layers.realization.formats.format import Cursor, Format, call_of, parameters_of, sole_parameter
from terret.layers.realization.formats.named import read_named
from terret.layers.realization.formats.patterns import GAP, NAME, Growing
from terret.layers.realization.formats.wrappers import FENCE, FENCE_END
from terret.layers.realization.lenient_json import UnreadableError
from terret.layers.realization.schema import value_from_text

_JSON = re.compile(r"[{`]")
_LINE = re.compile(r"[^\n]*+")
_STEP_END = re.compile(r"\Z|\**(?:Observation|Thought|Action)\b")
_KEYWORDS = re.compile(r"\w+ ?=|\w+: ")
_NOTHING = frozenset({"", "none", "null", "n/a"})


def _label(words: str) -> str:
    return rf"\*{{0,2}}{words}(?: \d{{1,2}})?\*{{0,2}}:\*{{0,2}}"


def _read(cursor: Cursor, head: re.Match[str]) -> list[Call]:
    if cursor.sees(_JSON):
        return read_named(cursor, head)
    line = None if cursor.sees(_STEP_END) else cursor.take(_LINE)
    text, tool = line[0].strip() if line else "", cursor.tool(head[1])
    if text.lower() in _NOTHING and not parameters_of(tool):
        return [call_of(head[1], {})]
    if not text:
        raise cursor.stuck()
    key = sole_parameter(tool)
    if key is None or _KEYWORDS.match(text) or not cursor.sees(_STEP_END):
        raise UnreadableError(cursor.at)
    if text[0] == text[-1] == '"' and text.count('"') == 2:
        text = text[1:-1]
    return [call_of(head[1], {key: value_from_text(text, tool, key)})]


def _read_json(cursor: Cursor, head: re.Match[str]) -> list[Call]:
    fenced = cursor.take(FENCE)
    calls = read_envelopes(cursor, head)
    if fenced:
        cursor.take(FENCE_END)
    return calls


REACT = Format(
    "react", Growing(rf"{_label('Action')} {{0,4}}`?({NAME})`?{GAP}{_label('Action Input')}"), _read, "on-a-line"
)
REACT_JSON = Format(
    "react",
    Growing(rf"{_label('Action')}(?={GAP}(?:{FENCE.source}{GAP})?{BARE_HEAD.source})"),
    _read_json,
    "on-a-line",
)
