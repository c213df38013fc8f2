"""Writes the branch for a RETRY or a CHECK: the withheld draft, and what the model is told about it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from terret.core.decisions import Action
from terret.core.edits import Branch
from terret.core.findings import Finding
from terret.core.jsontext import JsonObject
from terret.core.messages import Call, Draft
from terret.engine.check_evidence import evidence_for
from terret.layers.context import LayerContext
from terret.layers.realization.runaway import RUNAWAY

_ODD_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 64
_LONGEST_QUOTE = 600


def branch(
    action: Action, draft: Draft, findings: Sequence[Finding], reply: JsonObject, context: LayerContext
) -> Branch:
    wording = context.live.wording
    if any(finding.kind == RUNAWAY for finding in findings):
        draft = replace(draft, text=draft.text[:_LONGEST_QUOTE])  # shown all of it, the model would go on with it
    if not draft.calls:
        said = _said(findings) or wording.say("check.evidence")
        spoken = draft if draft.text.strip() else replace(draft, text=wording.say("branch.nothing"))
        return Branch(spoken, (wording.say(f"{action}.reply", findings=said),), reply)
    answers = []
    for at, call in enumerate(draft.calls):
        own = [finding for finding in findings if finding.call in (at, None)]
        if any(finding.layer == "realization" for finding in own):
            # A guard that could not read a malformed call has nothing to add, and must not forbid a repaired one.
            # Nor has the contract, whose limits are in the schema.
            own = [finding for finding in own if finding.kind != "guard-error" and finding.layer != "contract"]
        if findings and not own:
            answers.append(wording.say("retry.companion"))
        elif action == "check":
            answers.append(wording.say("check.call", findings=_said(own) or evidence_for(call, context)))
        else:
            denied = any(finding.blocks for finding in own)
            answers.append(wording.say("retry.denied" if denied else "retry.call", findings=_said(own)))
    if context.syntax:
        spoken = Draft(draft.text if draft.text.strip() else wording.say("branch.nothing"))
        return Branch(spoken, ("\n\n".join(dict.fromkeys(answers)),), reply)
    calls = tuple(_presentable(call, at, draft.calls, context) for at, call in enumerate(draft.calls))
    return Branch(replace(draft, calls=calls), tuple(answers), reply)


def _said(findings: Sequence[Finding]) -> str:
    return " ".join(dict.fromkeys(finding.say for finding in findings))


def _presentable(call: Call, at: int, calls: Sequence[Call], context: LayerContext) -> Call:
    """Servers refuse a history with broken arguments, odd names or repeated ids. The findings quote the fault."""
    unique = call.id and all(other.id != call.id for other in calls[:at])
    name = call.name if call.name in context.tools else _ODD_IN_NAME.sub("_", call.name)[:_LONGEST_NAME] or "unnamed"
    arguments = "{}" if call.parsed() is None else call.arguments
    return replace(call, id=call.id if unique else f"draft{at:04d}", name=name, arguments=arguments)
