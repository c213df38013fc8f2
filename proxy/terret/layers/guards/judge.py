"""Which guards fire on a draft."""

from collections.abc import Iterator
from functools import lru_cache

from terret.core.findings import Finding
from terret.core.jsontext import JsonObject
from terret.core.messages import Draft
from terret.core.wording import Wording
from terret.layers.guards.reading import bounded, may_mean, wrapped_in
from terret.layers.guards.scope import Scope, call_records
from terret.layers.scene import Scene
from terret.policy.cel.evaluation import worse
from terret.policy.expressions import EvaluationError, UnknownError
from terret.policy.rules import Home, Rules
from terret.policy.sections.guards import Guard

_MAX_CAUSE = 200


def guard_findings(draft: Draft, scene: Scene) -> list[Finding]:
    return list(_findings(draft, scene, denials_only=False))


def denials(draft: Draft, scene: Scene) -> list[Finding]:
    """The findings of enforced `deny` guards alone."""
    return list(_findings(draft, scene, denials_only=True))


def judges(guard: Guard, name: str | None) -> bool:
    """Whether the guard applies to a tool or, with no name, to the answer."""
    if name is None:
        return guard.before == "answer"
    return any(may_mean(name, tool) if guard.effect == "deny" else tool.matches(name) for tool in guard.tool)


def _findings(draft: Draft, scene: Scene, denials_only: bool) -> Iterator[Finding]:
    placed = [(at, call) for at, outer in enumerate(draft.calls) for call in (outer, *wrapped_in(outer))]
    subjects: list[tuple[int | None, str | None]] = [(at, bounded(c.name)) for at, (_, c) in enumerate(placed)]
    if not draft.calls and draft.finish == "stop" and not draft.foreign:
        subjects = [(None, None)]
    records: dict[Home, list[JsonObject]] = {}
    for at, name in subjects:
        for home, guards in _guards_on(name, scene.live, denials_only).items():
            if home not in records:
                records[home] = call_records((call for _, call in placed), home)
            scope = Scope(scene, home, draft.text, records[home], at)
            for guard in guards:
                if finding := _judged(guard, scope, None if at is None else placed[at][0], scene.live.wording):
                    yield finding


@lru_cache(maxsize=1024)
def _guards_on(name: str | None, rules: Rules, denials_only: bool) -> dict[Home, list[Guard]]:
    """The guards on a tool or, with no name, on the answer."""
    found: dict[Home, list[Guard]] = {}
    for guard, home in rules.guards:
        if denials_only and (guard.effect != "deny" or guard.shadow):
            continue
        if judges(guard, name):
            found.setdefault(home, []).append(guard)
    return found


def _judged(guard: Guard, scope: Scope, at: int | None, wording: Wording) -> Finding | None:
    failure: EvaluationError | None = None
    for condition, fires_on in ((guard.when, True), (guard.require, False)):
        try:
            if condition is not None and condition.holds(scope) is not fires_on:
                return None
        except EvaluationError as error:
            failure = worse(failure, error)
    unknown, denies = isinstance(failure, UnknownError), guard.effect == "deny"
    if unknown and (guard.unknown or ("fire" if denies else "pass")) == "pass":
        return None
    blank = wording.say("guards.blank")
    say = guard.say.render(scope, blank=blank)
    reply = guard.reply.render(scope, blank=blank) if guard.reply else say if denies else ""
    if failure is None:
        return Finding("guards", "guard", guard.effect, say, at, guard.name, reply, shadow=guard.shadow)
    say = wording.say("guards.unknown" if unknown else "guards.unreadable", say=say, cause=str(failure)[:_MAX_CAUSE])
    # Only a deny guard fails closed. Another's fault is recorded, so that its author sees it, and not acted on.
    kind, shadow = ("guard-unknown", guard.shadow) if unknown else ("guard-error", guard.shadow or not denies)
    return Finding("guards", kind, guard.effect, say, at, guard.name, reply, shadow=shadow)
