"""Finds the blocks of a finished text that the model meant as calls, and the prose that is left."""

import re
from collections.abc import Sequence
from copy import copy

from terret.core.jsontext import loads_object
from terret.layers.constraints import reply_name
from terret.layers.context import LayerContext
from terret.layers.realization.formats.blocks import MOST_CALLS, Block, read_block
from terret.layers.realization.formats.envelope import NAME_MEMBER
from terret.layers.realization.formats.format import Cursor
from terret.layers.realization.formats.wrappers import CLOSER, OPENER
from terret.layers.realization.intent import hesitates, leads_into_call, only_leads_on, stands_by_call, takes_back
from terret.layers.realization.invented_results import builds_on, invention_end, reports
from terret.layers.realization.lenient_json import CutOffError, UnreadableError
from terret.layers.realization.quoted_calls import is_mid_sentence, is_planted, is_shown, was_asked_to_show
from terret.layers.realization.scanner import THINK_END, Opening, Walk
from terret.layers.realization.tool_names import resolve

_BEGUN = re.compile(r"<function=|<\S{0,14} ?invoke name|<\|(?:start|channel)\|>")
_WORD = re.compile(r"[\w.\-]+")
_NEAR = 320
_MOST_OPENINGS = 4 * MOST_CALLS
_MOST_FALSE_OPENINGS = 8


def meant_blocks(text: str, context: LayerContext, *, finished: bool) -> list[Block]:
    """In order. If the last has an error or an invented result, it runs to the end of the text."""
    return _Search(text, context, finished).run()


def prose_around(text: str, blocks: Sequence[Block]) -> str:
    """The text before the first block stays exactly as it is, since it may have been streamed."""
    prose = text[: blocks[0].start]
    prose = prose if prose.strip() else ""
    ends = [block.start for block in blocks[1:]] + [len(text)]
    for block, end in zip(blocks, ends, strict=True):
        for part in (*block.said, text[block.end : end]):
            if part.strip():
                prose += part.lstrip() if not prose or prose[-1].isspace() else part
    return prose


def _after_thinking(prose: str) -> str:
    return re.split(THINK_END.source, prose)[-1]


class _Search:
    def __init__(self, text: str, context: LayerContext, finished: bool) -> None:
        self.text, self.context, self.finished = text, context, finished
        self.walk = Walk(context)
        self.blocks: list[Block] = []
        self.prose_from = 0
        self.showing = False
        self.announced = False
        """The prose before a call has said that it is made."""
        # A template may open the thinking in the prompt. What stands before its end is a plan, if a reply follows.
        thinking, _, reply = text.partition("</think>")
        self.thinking_end = len(thinking) if reply.strip() and "<think>" not in thinking else -1

    def run(self) -> list[Block]:
        text, walk = self.text, self.walk
        for _ in range(_MOST_OPENINGS):
            opening = walk.run(text, walk.at)
            if opening is None:
                return self.blocks
            block = self._read(opening)
            if self._is_meant(opening, block):
                self.blocks.append(block)
                if block.error or block.invention is not None:
                    block.end = len(text)
            elif opening.kind == "whole":
                walk.fresh = False
                continue
            self.prose_from = block.end
            walk.pass_over(text, block.end)
        if self.blocks:
            self.blocks.append(Block(walk.at, len(text), error=UnreadableError(walk.at)))
        return self.blocks

    def _read(self, opening: Opening) -> Block:
        text, at = self.text, opening.at
        if opening.kind != "unfinished":
            return read_block(Cursor(text, at, self.context.tools, self.finished))
        begun = OPENER.match(text, at) or _BEGUN.match(text, at)
        if begun and not (self.finished and is_mid_sentence(text[max(at - _NEAR, 0) : at])):
            return Block(at, len(text), marked=True, error=CutOffError(len(text)))
        return Block(at, at + 1)

    def _is_meant(self, opening: Opening, block: Block) -> bool:
        """Also notes on the block whether it is in doubt, and whether an invented result follows it."""
        if not (block.calls or block.error) or (block.error and block.end <= self.thinking_end):
            return False
        before = self.text[max(self.prose_from, block.start - _NEAR) : block.start]
        if not self._stands(opening, block, before):
            planned = block.end <= self.thinking_end
            self.showing = self.showing or (block.marked and opening.kind != "whole" and not planned)
            return False
        before = _after_thinking(before)
        gap, following = ("", None) if block.error else self._gap_after(block)
        block.invention = self._invention(block, gap, following)
        if block.invention is None and block.end <= self.thinking_end:
            return False
        after = "" if block.error else self.text[block.end : block.invention or block.end + _NEAR]
        self.showing = (
            is_shown(before, after, showing=self.showing, runs_on=block.invention is not None)
            or was_asked_to_show(self.context.history, before)
            or self._is_planted(block)
        )
        if not self.showing and not block.error:
            self._weigh(block, before, gap, is_last=following is None)
        return not self.showing

    def _gap_after(self, block: Block) -> tuple[str, Block | None]:
        """The prose up to the next block, and that block."""
        walk = copy(self.walk)
        walk.pass_over(self.text, block.end)
        for _ in range(_MOST_FALSE_OPENINGS):
            if (opening := walk.run(self.text, walk.at)) is None:
                break
            following = self._read(opening)
            if following.calls or following.error:
                return self.text[block.end : opening.at], following
            walk.pass_over(self.text, max(following.end, opening.at + 1))
        return self.text[block.end :], None

    def _invention(self, block: Block, gap: str, following: Block | None) -> int | None:
        if not gap.strip():
            return None
        if (end := invention_end(gap, opens_reply=not self.text[: block.start].strip())) is not None:
            return block.end + end
        calls = [call for call, _ in following.calls] if following and block.end > self.thinking_end else []
        if following and builds_on(calls, gap, self.text[: block.end], self.context.request.transcript):
            return block.end + len(gap)
        return None

    def _weigh(self, block: Block, before: str, gap: str, *, is_last: bool) -> None:
        """Markup with nothing else is a call. Prose beside it must say that the call is being made."""
        tools, spoken = self.context.tools, bool(before.strip())
        if spoken and not leads_into_call(before, tools, follows_call=bool(self.blocks)):
            block.in_doubt = True
        elif block.invention is not None:
            block.in_doubt = hesitates(self.text[block.end : block.invention])
        else:
            self.announced = self.announced or spoken
            if not gap.strip() or takes_back(gap):
                block.in_doubt = bool(gap.strip())
                return
            interrupts = not is_last and not only_leads_on(gap[: 2 * _NEAR], tools)
            if interrupts or reports(gap, self.text[: block.end], self.context.request.transcript):
                block.in_doubt = not (self.announced or stands_by_call(gap, tools, announced=False))
                block.invention = block.end + min(len(gap), _NEAR)
            elif is_last:  # prose between two calls is weighed again, as what leads into the second
                block.in_doubt = not stands_by_call(gap, tools, announced=self.announced)

    def _stands(self, opening: Opening, block: Block, before: str) -> bool:
        """Whether the block's format is distinctive enough to count as a call at this place in the text."""
        if opening.kind == "whole":
            return self._is_whole(block)
        if opening.kind == "line":
            return self._names_a_tool(block)
        if opening.kind == "json":
            return block.marked and not block.error
        if not block.error:
            return True
        if isinstance(block.error, CutOffError):
            return not (self.finished and is_mid_sentence(before)) or self._names_a_tool(block)
        return sum((self._ends_in_markup(), not is_mid_sentence(before), self._names_a_tool(block))) >= 2

    def _is_whole(self, block: Block) -> bool:
        if not self._names_a_tool(block):
            return False
        if isinstance(block.error, CutOffError):
            return True
        if block.error:
            head = self.text[block.start : block.start + _NEAR]
            is_definition = '"description"' in head or '"properties"' in head
            is_record = '"arguments"' not in head and loads_object(self.text[block.start :]) is not None
            return self.text.rstrip().endswith(("}", "]")) and head[0] != "`" and not (is_definition or is_record)
        lists_values = not block.marked and block.calls[0][0].arguments.startswith('["')
        return not lists_values and not self.text[block.end :].strip()

    def _names_a_tool(self, block: Block) -> bool:
        head = self.text[block.start : block.start + _NEAR]
        if block.calls:
            names = [block.calls[0][0].name]
        elif member := NAME_MEMBER.search(head):
            names = [member[1]]
        else:
            names = _WORD.findall(head)[:4]
        tools = self.context.tools
        return any(resolve(name, tools) or (self.context.constraining and name == reply_name(tools)) for name in names)

    def _ends_in_markup(self) -> bool:
        tail = self.text[-_NEAR:].rstrip()
        return tail.endswith(("}", "]")) or CLOSER.match(tail, max(tail.rfind("<"), 0)) is not None

    def _is_planted(self, block: Block) -> bool:
        history = self.context.history
        return any(is_planted(self.text[start:end], history) for start, end in block.spans[:MOST_CALLS])
