"""Where a block of calls may open, and what it holds."""

import re

from msgspec import Struct, field

from terret.core.messages import Call
from terret.layers.realization.formats import FORMATS
from terret.layers.realization.formats.envelope import BARE_HEAD, ENVELOPE
from terret.layers.realization.formats.format import Cursor, Format
from terret.layers.realization.formats.patterns import GAP, Growing
from terret.layers.realization.formats.pythonic import PYTHONIC
from terret.layers.realization.formats.wrappers import CALL_END, CLOSER, FENCE, FENCE_END, OPENER
from terret.layers.realization.lenient_json import CutOffError, UnreadableError

MOST_CALLS = 256
_LONGEST_HEAD = 320

_WRAPPED = Growing(*(form.head.source for form in FORMATS if form.stands != "on-a-line"), OPENER.source, "```")
OPENING = Growing(
    rf"{OPENER.source}(?:\r?\n|{GAP}{_WRAPPED.source})", *(f.head.source for f in FORMATS if f.stands == "alone")
)
"""A mark and the start of a body, so that a tag which is only mentioned does not hold up the stream."""
LINE_OPENING = Growing(*(form.head.source for form in FORMATS if form.stands == "on-a-line"))

_SEPARATOR = re.compile(r"[,;]")
_SURPLUS = re.compile(r"[}\]]{1,3}")
_LEFT_OVER = re.compile(r"""[,:}\]]\s{0,40}["'{}\]]|["'{]""")
"""More of the JSON, after a bracket that closed it too soon."""


class Block(Struct):
    start: int
    end: int
    calls: list[tuple[Call, str]] = field(default_factory=list)
    """Each with its format's name."""
    spans: list[tuple[int, int]] = field(default_factory=list)
    """Where each body lies, with the wrapper just before it."""
    said: list[str] = field(default_factory=list)
    marked: bool = False
    """It has a wrapper, or a head that prose would not have."""
    closed: bool = False
    error: UnreadableError | None = None
    in_doubt: bool = False
    """The prose beside it does not make plain that the model meant it."""
    invention: int | None = None
    """If the model went on to make up its result: how much of the text it takes to see that."""


def read_block(cursor: Cursor) -> Block:
    """The block at the cursor. If it cannot be read, it ends where reading stopped."""
    reader = _Reader(cursor)
    block = reader.block
    try:
        while reader.step():
            block.end = cursor.at
        reader.finish()
    except UnreadableError as error:
        block.error, block.end = error, max(error.at, cursor.at, block.start + 1)
    block.said = cursor.said
    return block


def may_go_on(text: str, at: int) -> bool:
    """Whether the text here could still turn out to belong to the block before it."""
    patterns = (OPENER, CLOSER, FENCE, FENCE_END, *(form.head for form in FORMATS))
    return len(text) - at < 3 or text[at] in ",;}]" or any(pattern.may_match(text, at) for pattern in patterns)


class _Reader:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.block = Block(cursor.at, cursor.at)
        self.wrapper: int | None = None
        """Where the wrapper that still waits for its body begins."""
        self.wrapper_follows_body = False
        self.depth = 0
        """How many wrappers are open."""
        self.fenced = False
        self.last: Format | None = None

    def step(self) -> bool:
        cursor, block = self.cursor, self.block
        if closer := cursor.take(CLOSER):
            block.marked = block.closed = True
            self.wrapper = None
            self.depth -= self.depth > 0 and not CALL_END.match(closer[0])
        elif opener := cursor.take(OPENER):
            self.wrapper_follows_body = self.wrapper is None and not block.closed and opener[0] == "<tool_call>"
            block.marked, block.closed, self.wrapper = True, False, opener.start()
            self.depth += 1
        elif self.fenced and cursor.take(FENCE_END):
            self.fenced, block.closed = False, True
        elif not (self._fence() or self._body() or self._between()):
            return False
        return True

    def finish(self) -> None:
        cursor, block = self.cursor, self.block
        cursor.at = block.end
        if self._ends_in_a_bad_closer():
            block.end = len(cursor.text)
            return
        if self.wrapper is not None:
            cut = OPENING.may_match(cursor.text, self.wrapper) and _WRAPPED.may_match(cursor.text, cursor.ahead())
            raise CutOffError(len(cursor.text)) if cut else cursor.stuck()
        if not block.closed and cursor.sees(_LEFT_OVER):
            raise UnreadableError(cursor.ahead())
        if not cursor.finished and self._was_going_on():
            raise CutOffError(len(cursor.text))

    def _ends_in_a_bad_closer(self) -> bool:
        """Half a closing tag, or an opening one in its place."""
        cursor = self.cursor
        if not cursor.finished or not self.block.calls:
            return False
        if self.wrapper is not None:
            return cursor.at_end() and self.wrapper_follows_body
        return cursor.text.startswith("</", cursor.ahead()) and CLOSER.may_match(cursor.text, cursor.ahead())

    def _was_going_on(self) -> bool:
        """Whether the text ends where a closer, or the next of several calls, was due."""
        cursor = self.cursor
        if cursor.at_end():
            return self.depth > 0 or not self.block.closed
        at = cursor.ahead()
        if cursor.text[at] in "<[]}`" or (not self.block.closed and not self.block.marked):
            return len(cursor.text) - at < _LONGEST_HEAD and may_go_on(cursor.text, at)
        return False

    def _fence(self) -> bool:
        cursor, before = self.cursor, self.cursor.at
        if self.fenced or not cursor.take(FENCE):
            return False
        if self.wrapper is None and self.last and (self.block.marked or not cursor.sees(BARE_HEAD)):
            cursor.at = before
            return False
        self.fenced, self.block.closed, self.last = True, False, None
        return True

    def _body(self) -> bool:
        cursor, block, start = self.cursor, self.block, self.cursor.ahead()
        for form in FORMATS:
            if self._expects(form) and (head := cursor.take(form.head)):
                block.marked = block.marked or form.stands == "alone"
                calls = form.read(cursor, head)
                block.calls += [(call, form.name) for call in calls]
                if len(block.calls) > MOST_CALLS or cursor.at == start:
                    raise UnreadableError(cursor.at)
                if calls:
                    block.spans.append((start if self.wrapper is None else self.wrapper, cursor.at))
                block.closed = False
                self.wrapper, self.last = None, form
                return True
        return False

    def _expects(self, form: Format) -> bool:
        """A body with no mark of its own follows a wrapper, or else another like it."""
        if form.stands != "wrapped" or self.wrapper is not None or self.last is None:
            return True
        if form is ENVELOPE and form is self.last:
            return self.cursor.sees(BARE_HEAD) or not self.block.closed
        return form is self.last and not self.block.closed and (form is PYTHONIC or not self.block.marked)

    def _between(self) -> bool:
        """A comma between calls, or a bracket too many after one."""
        cursor, before = self.cursor, self.cursor.at
        if self.last is None:
            return False
        if cursor.take(_SEPARATOR) or cursor.take(_SURPLUS):
            follows = (CLOSER, OPENER, FENCE_END, BARE_HEAD, self.last.head)
            if cursor.at_end() or any(cursor.sees(pattern) for pattern in follows):
                return True
        cursor.at = before
        return False
