"""Realization for text actions: find the action, have it repaired as any call is, and write it back."""

from msgspec.structs import replace

from terret.core.findings import CUT_OFF, Finding, Realized, Repair
from terret.core.messages import Draft
from terret.layers.actions.parsing import TextAction, read_form
from terret.layers.actions.syntax import actions_in, before_stop, is_answer, shown, with_actions, written_back
from terret.layers.context import LayerContext
from terret.layers.realization.calls import Adjust, finding
from terret.layers.realization.intent import hesitates
from terret.layers.realization.quoted_calls import is_planted, is_shown
from terret.layers.realization.realize import is_prefilled, realize
from terret.policy.sections.actions import Actions

NO_ACTION, SEVERAL_ACTIONS = "no-action", "several-actions"

_KINDS = {"none": NO_ACTION, "several": SEVERAL_ACTIONS, "unwritable": "malformed"}


def realize_actions(written: Draft, syntax: Actions, context: LayerContext, adjust: Adjust | None) -> Realized:
    """The draft with its calls. Unless there is a finding against it, its text holds those calls and no other."""
    draft, trimmed = _trimmed(written, syntax)
    if actions := actions_in(draft.text, syntax):
        draft = with_actions(draft, syntax)
        if faults := _faults(draft, actions, syntax, context):
            return Realized(draft, trimmed, faults)
        realized = _judged(draft, trimmed, context, adjust)
    elif missed := _near_miss(draft, syntax, context):
        meant = replace(draft, text=draft.text[: missed.start], calls=(missed.call,))
        realized = _judged(meant, (Repair("rescue", "a near miss of the syntax", 0),), context, adjust)
    elif not draft.calls and isinstance(syntax.answer, str) and is_answer(draft.text, syntax):
        return Realized(draft)
    else:
        realized = _in_another_format(draft, syntax, context, adjust)
    return in_syntax(realized, syntax, context)


def in_syntax(realized: Realized, syntax: Actions, context: LayerContext) -> Realized:
    """Writes the calls into the text. Whatever changes a call must be followed by this."""
    draft = realized.draft
    if not draft.calls or any(found.layer == "realization" and not found.once for found in realized.findings):
        return realized
    if len(draft.calls) > 1 and syntax.several != "all":
        return replace(realized, findings=(*realized.findings, _fault("several", syntax, context, len(draft.calls))))
    if (text := written_back(draft.text, draft.calls, syntax)) is None:
        return replace(realized, findings=(*realized.findings, _fault("unwritable", syntax, context)))
    return replace(realized, draft=replace(draft, text=text))


def cut_off_findings(written: Draft, syntax: Actions, context: LayerContext) -> tuple[Finding, ...]:
    """The client would run what there is of such an action, so no path may release it."""
    if written.finish in ("stop", "calls", "unknown") or not any(a.open for a in actions_in(written.text, syntax)):
        return ()
    return (finding(CUT_OFF, context.live.wording.say("fault.cut-off")),)


def _trimmed(written: Draft, syntax: Actions) -> tuple[Draft, tuple[Repair, ...]]:
    text, removed = before_stop(written.text, syntax), "an invented result was removed"
    if syntax.several == "first" and len(actions := actions_in(text, syntax)) > 1:
        text, removed = text[: min(actions[0].end, actions[1].start)], "the actions after the first were removed"
    if text == written.text:
        return written, ()
    return replace(written, text=text, calls=(), finish="stop"), (Repair("rescue", removed),)


def _faults(draft: Draft, actions: list[TextAction], syntax: Actions, context: LayerContext) -> tuple[Finding, ...]:
    if cut_off := cut_off_findings(draft, syntax, context):
        return cut_off
    if any(action.ambiguous for action in actions):
        return (_fault("ambiguous", syntax, context),)
    if len(draft.calls) > 1 and syntax.several != "all":
        return (_fault("several", syntax, context, len(draft.calls)),)
    if isinstance(syntax.answer, str) and is_answer(draft.text, syntax):
        return (_fault("answered", syntax, context),)
    return ()


def _judged(draft: Draft, repairs: tuple[Repair, ...], context: LayerContext, adjust: Adjust | None) -> Realized:
    """The text is left out, so that no markup inside an action is taken for a call of its own."""
    judged = realize(Draft(calls=draft.calls, finish="calls", irregular=draft.irregular), context, adjust)
    return Realized(replace(draft, calls=judged.draft.calls), repairs + judged.repairs, judged.findings)


def _near_miss(draft: Draft, syntax: Actions, context: LayerContext) -> TextAction | None:
    """It is meant only if it stands alone, ends a finished reply, and is not shown, declined or copied."""
    if draft.calls or draft.finish != "stop" or is_answer(draft.text, syntax):
        return None
    found = next((each for form in syntax.near_misses if (each := read_form(form, draft.text, syntax.toolset))), [])
    if len(found) != 1 or found[0].ambiguous or draft.text[found[0].end :].strip():
        return None
    before, markup = draft.text[: found[0].start], draft.text[found[0].start :]
    if "```" in before or hesitates(before.rstrip().rpartition("\n")[2].rpartition(". ")[2]):
        return None
    quoted = is_shown(before, "", showing=False, runs_on=False) or is_planted(markup, context.history)
    return None if quoted else found[0]


def _in_another_format(draft: Draft, syntax: Actions, context: LayerContext, adjust: Adjust | None) -> Realized:
    realized = realize(draft, context, adjust)
    # Realization tells a model whose call it cannot read to write JSON, which is not the syntax here.
    findings = tuple(found for found in realized.findings if found.kind not in ("malformed", "complaint"))
    if realized.draft.calls and not realized.findings:
        repairs = tuple(repair for repair in realized.repairs if repair.kind not in ("id", "finish"))
        return replace(realized, repairs=(*repairs, Repair("rescue", f"written back for {syntax.name}")))
    needs_none = is_answer(draft.text, syntax) or draft.foreign or draft.finish == "filter" or is_prefilled(context)
    if needs_none and not realized.findings:
        return realized
    return replace(realized, findings=(*findings, _fault("none", syntax, context)))


def _fault(key: str, syntax: Actions, context: LayerContext, count: int = 0) -> Finding:
    wording = context.live.wording
    say = wording.say(f"actions.{key}", syntax=shown(syntax, wording), count=count)
    return finding(_KINDS.get(key, "ambiguous"), say)
