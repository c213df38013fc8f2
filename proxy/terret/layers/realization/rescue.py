"""Takes the calls that a model wrote as text out of its prose, its reasoning, or a server's complaint."""

from msgspec.structs import replace

from terret.core.findings import CUT_OFF, Finding, Realized, Repair
from terret.core.messages import Call, Draft
from terret.layers.context import LayerContext
from terret.layers.realization.extract import meant_blocks, prose_around
from terret.layers.realization.formats.blocks import Block
from terret.layers.realization.intent import UNCLEAR
from terret.layers.realization.lenient_json import CutOffError, same
from terret.layers.realization.scanner import takes_calls
from terret.layers.realization.tool_names import resolve

_SETTLED = 24
"""Characters after the sign of an invented result, by when it can no longer turn out to begin another call."""
_LONGEST_QUOTE = 2000

_STRIDE = 32


def rescue(draft: Draft, context: LayerContext) -> Realized:
    """The draft with those calls as real ones. Text that a `Scanner` has let stream is never changed."""
    if draft.complaint is not None:
        return _from_complaint(draft, draft.complaint, context)
    finished = draft.finish in ("stop", "calls")
    blocks = _blocks(draft.text, context, finished)
    if _ends_at_call(blocks):
        # Whatever the server made of the rest, its calls and its finish reason included, came after the turn's end.
        ended = _rescued(replace(draft, text=prose_around(draft.text, blocks), finish="stop"), blocks)
        return replace(ended, repairs=(*ended.repairs, Repair("rescue", "an invented result was removed")))
    if draft.calls:
        return _without_echoes(draft, blocks, context)
    if blocks:
        draft = replace(draft, text=prose_around(draft.text, blocks))
        if error := blocks[-1].error:
            cut = isinstance(error, CutOffError)
            return _refused(draft, context, *((CUT_OFF, "fault.cut-off") if cut else ("malformed", "fault.unparsed")))
        return _in_doubt(draft, blocks, context) if any(block.in_doubt for block in blocks) else _rescued(draft, blocks)
    if finished and not draft.text.strip() and not draft.foreign:
        return _from_reasoning(draft, context)
    return Realized(draft)


def _blocks(text: str, context: LayerContext, finished: bool) -> list[Block]:
    return meant_blocks(text, context, finished=finished) if text and takes_calls(context) else []


def _ends_at_call(blocks: list[Block]) -> bool:
    return bool(blocks) and blocks[-1].invention is not None and not any(block.in_doubt for block in blocks)


def has_overrun(text: str, context: LayerContext) -> bool:
    """Whether a reply that begins so has made its calls and is inventing their result, however it goes on."""
    blocks = _blocks(text, context, finished=False)
    return _ends_at_call(blocks) and (blocks[-1].invention or 0) + _SETTLED <= len(text)


def _in_doubt(draft: Draft, blocks: list[Block], context: LayerContext) -> Realized:
    """The draft gets no calls, so that no path can release them. The model is told which it wrote."""
    calls = [call for block in blocks for call, _ in block.calls]
    given = ", ".join(f"{call.name} {call.arguments}" for call in calls)[:_LONGEST_QUOTE]
    say = context.rules.wording.say("fault.unclear", given=given)
    return Realized(draft, findings=(Finding("realization", UNCLEAR, "retry", say),))


def _from_reasoning(draft: Draft, context: LayerContext) -> Realized:
    """Only a call that ends the reasoning was made. One that the model thought on from was a plan."""
    last = _blocks(draft.reasoning, context, finished=True)[-1:]
    if (
        last
        and not last[0].error
        and last[0].invention is None
        and draft.reasoning[last[0].end :].strip() in ("", "</think>")
    ):
        return _rescued(draft, last, " in reasoning")
    return Realized(draft)


def _from_complaint(draft: Draft, quoted: str, context: LayerContext) -> Realized:
    """A server quotes from where it gave up, so a call that had begun before that leaves the set in doubt."""
    begun = _blocks(draft.text, context, finished=False)
    blocks = _blocks(quoted, context, finished=True)
    whole = blocks and all(not (block.error or block.in_doubt) and _is_complete(block, quoted) for block in blocks)
    rest = replace(draft, text=prose_around(draft.text, begun) if begun else draft.text, calls=())
    if whole and not begun and not draft.calls:
        return _rescued(replace(rest, complaint=None), blocks, " in an error")
    return _refused(rest, context, "complaint", "fault.unparsed")


def _is_complete(block: Block, text: str) -> bool:
    """With no finish reason to go by, only a closer or a closing bracket shows that no argument is missing."""
    return block.closed or text.endswith(("}", "]", ")"), 0, block.end)


def _without_echoes(draft: Draft, blocks: list[Block], context: LayerContext) -> Realized:
    """Some servers parse a call and leave its markup in the text as well."""
    echoes = [
        block
        for block in blocks
        if not block.error and all(any(_same(call, made, context) for made in draft.calls) for call, _ in block.calls)
    ]
    if not echoes:
        return Realized(draft)
    repair = Repair("rescue", "markup that repeated a call was removed")
    return Realized(replace(draft, text=prose_around(draft.text, echoes)), (repair,))


def _same(written: Call, made: Call, context: LayerContext) -> bool:
    return resolve(written.name, context.tools) == made.name and same(written.parsed(), made.parsed())


def _rescued(draft: Draft, blocks: list[Block], place: str = "") -> Realized:
    found = [pair for block in blocks for pair in block.calls]
    repairs = tuple(Repair("rescue", form + place, at) for at, (_, form) in enumerate(found))
    return Realized(replace(draft, calls=tuple(call for call, _ in found)), repairs)


def _refused(draft: Draft, context: LayerContext, kind: str, key: str) -> Realized:
    return Realized(draft, findings=(Finding("realization", kind, "retry", context.rules.wording.say(key)),))


class Overrun:
    """Watches a stream for the point at which the model starts to invent its call's result, so it can be stopped."""

    def __init__(self, context: LayerContext) -> None:
        self._context = context
        self._next_check = 0

    def seen_in(self, pieces: list[str], length: int) -> bool:
        """Given the text so far. It is read again only when it has grown by a share, which keeps the work linear."""
        if length < self._next_check:
            return False
        self._next_check = length + max(_STRIDE, length // 4)
        return has_overrun("".join(pieces), self._context)
