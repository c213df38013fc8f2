"""A tool's name, a separator, and then its arguments as one object."""

import re

from terret.core.messages import Call
from terret.layers.realization.formats.format import Cursor, Format, call_of
from terret.layers.realization.formats.patterns import GAP, NAME, Growing
from terret.layers.realization.formats.wrappers import BAR, CLOSER, FENCE, FENCE_END
from terret.layers.realization.lenient_json import read_value

_OBJECT = re.compile(r"""[{"']""")
_SEPARATOR = rf"<{BAR}tool[▁_]sep{BAR}>"
_FUNCTION_GEMMA = "<start_function_call>", "<end_function_call>"


def read_named(cursor: Cursor, head: re.Match[str]) -> list[Call]:
    fenced = cursor.take(FENCE)
    if cursor.sees(CLOSER):
        return [call_of(head[1], {})]
    if not cursor.sees(_OBJECT):
        raise cursor.stuck()
    arguments = cursor.value()
    if fenced:
        cursor.take(FENCE_END)
    return [call_of(head[1], arguments)]


def _read_gemma(cursor: Cursor, head: re.Match[str]) -> list[Call]:
    """FunctionGemma differs from Gemma 4 only in the token that it quotes strings with."""
    opener, closer = _FUNCTION_GEMMA
    if not cursor.text.endswith(opener, 0, head.start()):
        return read_named(cursor, head)
    end = cursor.text.find(closer, cursor.at)
    start, cursor.at = cursor.at, end if end >= 0 else len(cursor.text)
    arguments, _ = read_value(cursor.text[start : cursor.at].replace("<escape>", '<|"|>'))
    return [call_of(head[1], arguments)]


MISTRAL = Format("mistral", Growing(rf"({NAME})(?:\[CALL_ID\]\w{{1,64}})?\[ARGS\]"), read_named)
DEEPSEEK_V3 = Format("deepseek", Growing(rf"function{_SEPARATOR}({NAME})(?=\s|\{{)"), read_named)
DEEPSEEK_V31 = Format("deepseek", Growing(rf"({NAME}) ?{_SEPARATOR}"), read_named)
KIMI = Format(
    "kimi", Growing(rf"(?:functions\.)?({NAME})(?::\d{{1,6}})?{GAP}<\|tool_call_argument_begin\|>"), read_named
)
SOLAR = Format("solar", Growing(rf"({NAME})<\|tool_call:args\|>"), read_named)
PLAMO = Format(
    "plamo",
    Growing(
        rf"<\|plamo:begin_tool_name:plamo\|>({NAME})<\|plamo:end_tool_name:plamo\|>{GAP}"
        r"<\|plamo:begin_tool_arguments:plamo\|>(?:<\|plamo:constrain\|>json)?(?:<\|plamo:msg\|>)?"
    ),
    read_named,
)
GEMMA = Format("gemma", Growing(rf"call:({NAME}) ?(?=\{{)"), _read_gemma)
FUNCTIONARY = Format("functionary", Growing(rf">>>({NAME})\n(?=\{{)"), read_named)
NAMED = Format("named-json", Growing(rf"({NAME}){GAP}(?=\{{)"), read_named)
