"""Calls with no mark, which count only as the whole reply: bare or fenced JSON, Python calls, a name and its JSON."""

import re
from itertools import chain, repeat

from terret.core.tools import Toolset
from terret.layers.realization.formats.blocks import OPENING, may_go_on, read_block
from terret.layers.realization.formats.envelope import begins_bare_call
from terret.layers.realization.formats.format import Cursor
from terret.layers.realization.formats.patterns import GAP, Growing
from terret.layers.realization.formats.wrappers import FENCE

_FENCE = Growing(rf"{FENCE.source}(?=[\s\[{{<])")
_LEADS = ("call:", ">>>", "print(", "functions.", "default_api.")
_WORD = re.compile(rf"(?P<list>\[{GAP})?(?:{'|'.join(map(re.escape, _LEADS))}){{0,2}}(?P<name>[\w.\-]{{0,128}})")
_AFTER_NAME = Growing(
    rf"\({GAP}(?:[)\"'{{]|[\w\-]{{1,128}} ?=)", rf"{GAP}\{{", r"\[(?:ARGS|CALL_ID)\]", rf"{GAP}<arg_key>"
)


def may_be_whole(text: str, start: int, tools: Toolset) -> bool:
    """Whether the text from `start` could be calls and nothing else. More text never turns False into True."""
    cursor = Cursor(text, start, tools, finished=True)
    fence = cursor.take(_FENCE)
    if not fence and _FENCE.may_match(text, start):
        return True
    at = cursor.ahead()
    if fence and OPENING.may_match(text, at):
        return True
    begun = _begins(text, at, tools, in_python=bool(fence and "py" in fence[0]))
    if begun is None:
        return True
    return begun and not _is_left_behind(Cursor(text, start, tools, finished=True))


def _begins(text: str, at: int, tools: Toolset, *, in_python: bool) -> bool | None:
    """Whether a call to a tool on offer may begin here. None if it is too soon to say."""
    if text.startswith(("{", "["), at) and (bare := begins_bare_call(text, at, tools)) is not False:
        return bare
    word = _WORD.match(text, at)
    if not word or (in_python and not word["list"] and at < len(text)):
        return False
    rest = text[word.start("name") : word.end() + 2]
    if any(map(str.startswith, chain(_LEADS, tools), repeat(rest))):
        return None
    if word["name"] not in tools or not _AFTER_NAME.may_match(text, word.end()):
        return False
    return True if _AFTER_NAME.match(text, word.end()) else None


def _is_left_behind(cursor: Cursor) -> bool:
    """Whether prose has followed the block."""
    block = read_block(cursor)
    cursor.at = block.end
    return not block.error and not block.marked and not may_go_on(cursor.text, cursor.ahead())
