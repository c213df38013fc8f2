"""Which guards fire on a draft."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Literal

from msgspec.structs import replace

from terret.core.findings import GUARD_ERROR, GUARDED_ASIDE, Finding
from terret.core.jsontext import JsonObject
from terret.core.messages import Draft
from terret.core.weak_cache import weak_cache
from terret.core.wording import Wording
from terret.layers.context import LayerContext
from terret.layers.guards.call_parsing import bounded, may_mean, wrapped_in
from terret.layers.guards.tool_only import passes_every_call
from terret.layers.guards.variables import GuardVariables, call_records, tool_as_guarded
from terret.policy.cel.evaluation import worse
from terret.policy.expressions import EvaluationError, UnknownError
from terret.policy.patterns import Glob
from terret.policy.rules import PolicyScope, Rules
from terret.policy.sections.guards import Guard

_MAX_CAUSE = 200

_Which = Literal["all", "blocking", "deny"]
_Group = tuple[PolicyScope, Glob | None]
"""Guards that see a call alike: their policy, and their own name for its tool if the call has another."""


def guard_findings(draft: Draft, context: LayerContext) -> list[Finding]:
    return list(_findings(draft, context, "all"))


def denials(draft: Draft, context: LayerContext, *, layer_acts: bool = False) -> list[Finding]:
    """The findings of the enforced guards that block. Unless the guards layer acts, those are the `deny` guards."""
    return list(_findings(draft, context, "blocking" if layer_acts else "deny"))


def judges(guard: Guard, name: str | None) -> bool:
    """Whether the guard applies to a tool or, with no name, to the answer."""
    if name is None:
        return guard.before == "answer"
    return any(may_mean(name, tool) if guard.blocks else tool.covers(name) for tool in guard.tool)


def _findings(draft: Draft, context: LayerContext, which: _Which) -> Iterator[Finding]:
    placed = [(at, call) for at, outer in enumerate(draft.calls) for call in (outer, *wrapped_in(outer))]
    subjects: list[tuple[int | None, str | None]] = [(at, bounded(c.name)) for at, (_, c) in enumerate(placed)]
    subjects.append((None, None))
    records: dict[_Group, list[JsonObject]] = {}
    for at, name in subjects:
        for group, guards in _guards_on(context.live, name, which).items():
            if group not in records:
                records[group] = call_records((call for _, call in placed), *group)
            variables = GuardVariables(context, group[0], draft.text, records[group], at)
            if at is None:
                with_text = partial(GuardVariables, context, group[0], calls=records[group], at=None)
                found = (_judged_text(guard, draft, variables, with_text, context.live.wording) for guard in guards)
                yield from chain.from_iterable(found)
            else:
                yield from filter(
                    None, (_judged(each, variables, placed[at][0], context.live.wording) for each in guards)
                )


def _judged_text(
    guard: Guard, draft: Draft, variables: GuardVariables, with_text: Callable[[str], GuardVariables], wording: Wording
) -> Iterator[Finding]:
    """Any guard on the answer judges a finished one. A blocking guard judges all that the client would read."""
    if (not draft.calls and draft.finish == "stop" and not draft.foreign) or (guard.blocks and draft.text.strip()):
        findings = [_judged(guard, variables, None, wording)]
    else:
        findings = []
    aside = "\n".join(filter(None, (draft.reasoning, draft.aside, draft.complaint))) if guard.blocks else ""
    # Reasoning is held to what the guard forbids, and not to what it demands of an answer.
    if (
        aside
        and (found := _judged(guard, with_text(aside), None, wording))
        and not _judged(guard, with_text(""), None, wording)
    ):
        findings.append(replace(found, kind=GUARDED_ASIDE))
    for finding in filter(None, findings):
        if guard.blocks:  # the reply to the person must not quote what is withheld from them
            reply = (guard.reply or guard.say).render(with_text(blank := wording.say("guards.blank")), blank=blank)
            yield replace(finding, reply=reply or blank)
        else:
            yield finding


@weak_cache(1)
def _guards_on(rules: Rules, name: str | None, which: _Which) -> dict[_Group, list[Guard]]:
    """The guards that may fire on a tool or, with no name, on the answer."""
    found: dict[_Group, list[Guard]] = {}
    for guard, scope in rules.guards:
        wanted = which == "all" or (not guard.shadow and (guard.universal if which == "deny" else guard.blocks))
        if wanted and judges(guard, name):
            own = _own_name(guard, name)
            if name is None or not passes_every_call(guard, scope, tool_as_guarded(name, scope, own)):
                found.setdefault((scope, own), []).append(guard)
    return found


def _own_name(guard: Guard, name: str | None) -> Glob | None:
    if name is None or any(tool.matches(name) for tool in guard.tool):
        return None
    return next((tool for tool in guard.tool if tool.literal and may_mean(name, tool)), None)


def _judged(guard: Guard, variables: GuardVariables, at: int | None, wording: Wording) -> Finding | None:
    failure: EvaluationError | None = None
    for condition, fires_on in ((guard.when, True), (guard.require, False)):
        try:
            if condition is not None and condition.holds(variables) is not fires_on:
                return None
        except EvaluationError as error:
            failure = worse(failure, error)
    unknown = isinstance(failure, UnknownError)
    # `block` and `deny` differ in where they apply, and not in what becomes of the call.
    effect = "deny" if guard.effect == "block" else guard.effect
    if unknown and (guard.unknown or ("fire" if guard.blocks else "pass")) == "pass":
        return None
    blank = wording.say("guards.blank")
    say = guard.say.render(variables, blank=blank)
    reply = guard.reply.render(variables, blank=blank) if guard.reply else say if guard.blocks else ""
    if failure is None:
        return Finding("guards", "guard", effect, say, at, guard.name, reply, shadow=guard.shadow)
    say = wording.say("guards.unknown" if unknown else "guards.unreadable", say=say, cause=str(failure)[:_MAX_CAUSE])
    # Only a blocking guard fails closed. Another's fault is recorded, so that its author sees it, and not acted on.
    kind, shadow = ("guard-unknown", guard.shadow) if unknown else (GUARD_ERROR, guard.shadow or not guard.blocks)
    return Finding("guards", kind, effect, say, at, guard.name, reply, shadow=shadow)
