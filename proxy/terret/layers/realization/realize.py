"""The layer's entry point: rescue, then each call, then the reply as a whole."""

from functools import partial

from msgspec.structs import replace

from terret.core.findings import CUT_OFF, Finding, Realized, Repair
from terret.core.messages import Call, Draft
from terret.layers.constraints import reply_as_prose
from terret.layers.context import LayerContext
from terret.layers.realization.calls import Adjust, finding, repaired_calls
from terret.layers.realization.missing_call import silence_findings
from terret.layers.realization.rescue import has_overrun, rescue
from terret.layers.realization.runaway import RUNAWAY, Wanted, runaway_at, wanted_length
from terret.layers.realization.structured_output import structured
from terret.layers.realization.whole_reply import choice_findings, normalized


def realize(draft: Draft, context: LayerContext, adjust: Adjust | None = None) -> Realized:
    """The draft as the model meant it, and what stands against it. One that needs nothing is the same object."""
    if stopped := _up_to_runaway(draft, partial(wanted_length, context)):
        if context.request.choices > 1 or not has_overrun(stopped.text, context):
            return _runaway(draft, stopped, context)
        draft = stopped  # a stream would have been stopped at the invented result, before it began to repeat
    rescued = _rescued(draft, context)
    if context.constraining and (prose := reply_as_prose(rescued, context)):
        return replace(prose, findings=tuple(silence_findings(prose.draft, context)))
    realized = _with_calls_repaired(rescued, context, adjust)
    realized = _then(realized, normalized(realized.draft, context))
    if realized.draft.calls:
        return _then(realized, Realized(realized.draft, findings=tuple(choice_findings(realized.draft, context))))
    if realized.findings or draft.foreign or draft.finish == "filter" or is_prefilled(context):
        return realized
    if findings := tuple(silence_findings(draft, context)):
        return replace(realized, findings=findings)
    if context.request.output and draft.text.strip():
        return _then(realized, structured(realized.draft, context.request.output, context.rules.wording))
    return realized


def _then(earlier: Realized, later: Realized) -> Realized:
    return Realized(later.draft, earlier.repairs + later.repairs, earlier.findings + later.findings)


def _rescued(draft: Draft, context: LayerContext) -> Realized:
    return rescue(draft, context) if context.request.choices == 1 or context.emulating else Realized(draft)


def is_prefilled(context: LayerContext) -> bool:
    """The client began the model's reply for it, so the draft is only the rest of one."""
    entries = context.request.transcript.entries
    return bool(entries) and entries[-1].message.role == "assistant"


def _with_calls_repaired(rescued: Realized, context: LayerContext, adjust: Adjust | None) -> Realized:
    draft = rescued.draft
    if not draft.calls:
        return rescued
    calls: list[Call] = []
    repairs: list[Repair] = []
    findings: list[Finding] = []
    moved: dict[int | None, int] = {}
    finished = draft.finish in ("stop", "calls")
    for at, call in enumerate(draft.calls):
        moved[at] = len(calls)
        for repaired in repaired_calls(call, context, adjust, finished=finished, last=at == len(draft.calls) - 1):
            repairs += (replace(repair, call=len(calls)) for repair in repaired.repairs)
            findings += (replace(found, call=len(calls)) for found in repaired.findings)
            calls.append(repaired.call)
    return Realized(
        draft if tuple(calls) == draft.calls else replace(draft, calls=tuple(calls)),
        (*(replace(repair, call=moved.get(repair.call)) for repair in rescued.repairs), *repairs),
        (*(replace(found, call=moved.get(found.call)) for found in rescued.findings), *findings),
    )


def _up_to_runaway(draft: Draft, wanted: Wanted) -> Draft | None:
    """A draft that repeats itself without end, as a stream that was stopped at that point would have left it."""
    if (at := runaway_at(draft.reasoning, wanted)) is not None:
        return replace(draft, reasoning=draft.reasoning[:at], text="", calls=(), finish="length")
    if (at := runaway_at(draft.text, wanted)) is not None:
        return replace(draft, text=draft.text[:at], calls=(), finish="length")
    for index, call in enumerate(draft.calls):
        ended = draft.finish in ("stop", "calls")
        if (at := runaway_at(call.arguments, wanted)) is not None and not (ended and call.parsed() is not None):
            calls = (*draft.calls[:index], replace(call, arguments=call.arguments[:at]))
            return replace(draft, calls=calls, finish="length")
    return None


def _runaway(written: Draft, stopped: Draft, context: LayerContext) -> Realized:
    rescued, wording = _rescued(stopped, context), context.rules.wording
    findings = [finding(RUNAWAY, wording.say("fault.runaway"))]
    # No call in such a reply is judged, and even whole ones may be only the start of a list that never ended.
    if written.calls or rescued.draft.calls or any(found.kind == CUT_OFF for found in rescued.findings):
        findings.append(finding(CUT_OFF, wording.say("fault.cut-off")))
    return Realized(normalized(rescued.draft, context).draft, findings=tuple(findings))
