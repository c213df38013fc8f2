"""The reply as a whole: its ids, its finish reason, and whether it is the kind of reply that was asked for."""

import re
import string
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b

from msgspec.structs import replace

from terret.core.findings import Finding, Realized, Repair
from terret.core.jsontext import utf8
from terret.core.messages import Call, Draft, Finish
from terret.layers.context import LayerContext
from terret.layers.realization.calls import finding
from terret.layers.realization.number_words import with_figures
from terret.layers.realization.schema_errors import listed, shown

_ID_CHARACTERS = string.ascii_letters + string.digits
_ID_LENGTH = 9
"""Mistral's servers take no other form of id, and every other server takes this one."""
_FLOOD = 8


def normalized(draft: Draft, context: LayerContext) -> Realized:
    """The draft with an id of its own for each call, and the finish reason that goes with what it holds."""
    repairs = [Repair("shape", fault) for fault in draft.irregular]
    calls: list[Call] = []
    taken = {""}
    for at, call in enumerate(draft.calls):
        if call.id in taken:
            if call.origin is not None:
                repairs.append(Repair("id", "repeated" if call.id else "missing", at))
            call = replace(call, id=_new_id(context.request.transcript.chain, at, call))
        taken.add(call.id)
        calls.append(call)
    finish = _finish(draft, context)
    if finish != draft.finish and all(call.origin is not None for call in calls):
        repairs.append(Repair("finish", f"{draft.finish} to {finish}"))
    if finish != draft.finish or tuple(calls) != draft.calls:
        draft = replace(draft, calls=tuple(calls), finish=finish)
    return Realized(draft, tuple(repairs))


def _new_id(chain: bytes, at: int, call: Call) -> str:
    """Derived, so that a reply gets the same ids plain, streamed and replayed."""
    digest = blake2b(chain + utf8(f"{at} {call.name} {call.arguments}"), digest_size=_ID_LENGTH).digest()
    return "".join(_ID_CHARACTERS[byte % len(_ID_CHARACTERS)] for byte in digest)


def _finish(draft: Draft, context: LayerContext) -> Finish:
    if not draft.calls:
        return "stop" if draft.finish == "calls" and not draft.foreign else draft.finish
    choice = context.request.tool_choice
    # Under a `tool_choice` that names the tool, OpenAI itself says "stop".
    named = choice.mode == "required" and choice.names and all(call.origin is not None for call in draft.calls)
    if (draft.finish == "stop" and not named) or (draft.finish == "other" and not draft.foreign):
        return "calls"
    return draft.finish


def choice_findings(draft: Draft, context: LayerContext) -> Iterator[Finding]:
    """Calls that `tool_choice` or `parallel_tool_calls` rule out, or a flood. Dropping one may lose what was meant."""
    choice, wording = context.request.tool_choice, context.rules.wording
    if choice.mode == "none":
        yield finding("tool-choice", wording.say("fault.call-forbidden"))
        return
    for at, call in enumerate(draft.calls):
        if choice.names and call.name not in choice.names and call.name in context.tools:
            say = wording.say("fault.other-tool", given=shown(call.name), allowed=listed(sorted(choice.names), wording))
            yield replace(finding("tool-choice", say), call=at)
    if not choice.parallel and len(draft.calls) > 1:
        yield finding("tool-choice", wording.say("fault.one-call", count=len(draft.calls)))
    elif len(draft.calls) >= _FLOOD:
        yield from _flood_findings(draft, context)


def _flood_findings(draft: Draft, context: LayerContext) -> Iterator[Finding]:
    """One call many times over, where the user did not ask for that number. A model that insists is believed."""
    [((name, _), count)] = Counter((call.name, "".join(call.arguments.split())) for call in draft.calls).most_common(1)
    asked = " ".join(context.history.latest_words(2))
    if count >= _FLOOD and not re.search(rf"(?<!\d){count}(?!\d)", with_figures(asked)):
        yield finding("flood", context.rules.wording.say("fault.flood", tool=name, count=count), once=True)
