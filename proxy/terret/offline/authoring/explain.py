"""`terret explain`: what the model would be sent for a request, and why."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from terret.core.edits import WITHHELD, Edit, Note, Retool, SystemNote
from terret.core.jsontext import dumps_text
from terret.core.messages import Draft
from terret.core.record import Episode
from terret.core.request import Request
from terret.core.tools import Tool, Toolset
from terret.dialects.parsing import ParsedRequest
from terret.engine.commands import TurnConfig
from terret.engine.layers import Layers
from terret.engine.turn import Turn
from terret.layers.constraints import starts_constrained
from terret.layers.guards.evaluation import judges
from terret.layers.skills import choose, explain_lookup, searched, user_queries
from terret.offline.authoring.skill_lookup import Near
from terret.policy.document import Policy
from terret.policy.patterns import Glob
from terret.policy.sections.layers import LayerModes
from terret.policy.sections.match import Match
from terret.policy.snapshot import POLICY_HEADER, Snapshot

_MOST_CANDIDATES = 6


class Point(Struct, frozen=True):
    heading: str
    quote: str = ""


class Explanation(Struct, frozen=True):
    body: bytes
    """What the model server would get."""
    sections: dict[str, list[Point]]


def explain(
    reading: ParsedRequest,
    snapshot: Snapshot,
    headers: Mapping[str, str],
    emulate_tools: bool,
    client: str,
    near: Near | None = None,
) -> Explanation:
    """As for a conversation that Terret has seen from its start. `headers` has lower-case names."""
    conditions = TurnConfig(
        Episode("explain", client), snapshot, snapshot, headers=headers, emulate_tools=emulate_tools
    )
    turn, request = Turn(reading, conditions), reading.request
    if near and (context := turn.layers.context).library.skills:
        for key, (_, text) in user_queries(context).items():
            context.skill_choices[key] = choose(context, text, near(text, context.library))
    body, layers = turn.begin().body, turn.layers
    syntax = layers.context.syntax
    sections = {
        "Policies": [_policy(policy, layers, headers) for policy in snapshot.policies],
        "Text actions": [Point(f"Replies are held whole, and read in the syntax {syntax.name}")] if syntax else [],
        "Layers": [
            *(Point(f"{layer} is {_in_words(mode)}") for layer, mode in layers.modes.items() if _is_set(layer, layers)),
            *(Point(f"{layer} failed, and was passed over", repr(error)) for layer, error in layers.faults),
        ],
        "Changes to the request": list(_changes(layers)) or [Point("None. It is sent byte for byte.")],
        "Skills for the latest user message": list(_skills(layers, snapshot, near)),
        "Steering of this turn": list(_steering(layers)),
        "Rewrites of the reply": list(_rewrites(layers)),
        "Guards on the reply": list(_guards(layers, syntax.toolset if syntax else request.tools)),
    }
    return Explanation(body, {title: points for title, points in sections.items() if points})


def _is_set(layer: str, layers: Layers) -> bool:
    """A policy has changed its mode. A layer with no rules is off too, which is no news."""
    return bool(getattr(layers.context.rules.layers, layer) != getattr(LayerModes(), layer))


def _in_words(mode: str) -> str:
    return "in shadow" if mode == "shadow" else mode


def _policy(policy: Policy, layers: Layers, headers: Mapping[str, str]) -> Point:
    match = policy.sections.match
    request, syntax = layers.context.request, layers.context.syntax
    misfits = list(_misfits(match, replace(request, tools=syntax.toolset) if syntax else request, headers))
    if not match.fits_syntax(syntax):
        misfits.append(f"the agent's text actions are not {' or '.join(match.actions)}")
    if not match.fits_client(client := layers.context.client):
        misfits.insert(0, f"the client {client} is not among its `clients`")
    if policy.name not in layers.context.rules.names:
        return Point(f"{policy.name} does not apply: {'; '.join(misfits)}")
    reason = f"{POLICY_HEADER} names it" if misfits else "it has no `match`" if match == Match() else "its `match` fits"
    return Point(f"{policy.name} applies: {reason}")


def _misfits(match: Match, request: Request, headers: Mapping[str, str]) -> Iterator[str]:
    absent = tuple(glob for glob in match.tools if not Match(tools=(glob,)).fits(request, headers))
    wanted = ", ".join(f"{name}: {glob.source}" for name, glob in match.headers.items())
    reasons = {
        "tools": f"the request does not offer {_listed(absent)}",
        "any_tool": f"the request offers none of {_listed(match.any_tool)}",
        "model": f"the model is not {_listed(match.model, ' or ')}",
        "system": f"the system prompt does not match {match.system.source if match.system else ''}",
        "headers": f"the headers are not {wanted}",
        "named_only": f"{POLICY_HEADER} does not name it",
    }
    return (said for key, said in reasons.items() if not Match(**{key: getattr(match, key)}).fits(request, headers))


def _listed(globs: tuple[Glob, ...], between: str = ", ") -> str:
    return between.join(glob.source for glob in globs)


def _changes(layers: Layers) -> Iterator[Point]:
    for edit in layers.applied:
        yield from _change(edit, layers.context.request)
    for edit in (edit for edit in layers.proposed if edit not in layers.applied):
        yield from (Point(f"Not sent, in shadow: {p.heading}", p.quote) for p in _change(edit, layers.context.request))
    if layers.context.emulating:
        yield Point("Tools, past calls and results are written into the prompt as text (emulation)")


def _change(edit: Edit, request: Request) -> Iterator[Point]:
    if isinstance(edit, Note) and edit.kind == WITHHELD:
        return
    if isinstance(edit, SystemNote):
        yield Point(f"The system prompt gains a note ({edit.layer})", edit.text)
    elif isinstance(edit, Note):
        role = request.transcript.entries[edit.at].message.role
        cause = " ".join(filter(None, (edit.kind, edit.rule)))
        yield Point(f"Message {edit.at + 1} ({role}) gains a note ({cause})", edit.text)
    elif isinstance(edit, Retool):
        for name, tool in request.tools.items():
            if name not in edit.tools:
                yield Point(f"The tool {name} is hidden ({edit.layer})")
            elif gains := _gains(tool, edit.tools[name]):
                yield Point(f"The tool {name} gains ({edit.layer})", gains)


def _gains(old: Tool, new: Tool) -> str:
    before = set(_leaves(old.schema, ""))
    changed = (f"{path}: {value}" for path, value in _leaves(new.schema, "") if (path, value) not in before)
    return "\n".join(filter(None, (new.description.removeprefix(old.description).strip(), *changed)))


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(member, path if key == "properties" else f"{path}.{key}".removeprefix("."))
    else:
        yield path, dumps_text(value)


def _skills(layers: Layers, snapshot: Snapshot, near: Near | None) -> Iterator[Point]:
    context = layers.context
    said = [event.said for event in context.history.entries if event.said]
    if not (said and snapshot.library.skills) or layers.modes["skills"] == "off":
        return
    notes = (edit for edit in (*layers.applied, *layers.proposed) if isinstance(edit, Note) and edit.kind == "skill")
    given = {note.rule: note.at for note in notes}
    limits, nearness = context.rules.skills, near(searched(said[-1]), snapshot.library) if near else None
    matches = explain_lookup(said[-1], snapshot.library, context.rules, tuple(context.tools), nearness)
    for match in sorted(matches, key=lambda match: bool(match.refusal))[:_MOST_CANDIDATES]:
        at = given.get(match.skill.name)
        no_room = (
            f"there is no room for its {len(match.skill.body):,} characters, "
            f"under `skills.size` {limits.size:,} and `skills.budget` {limits.budget:,}"
        )
        fate = f"given with message {at + 1}" if at is not None else f"not given: {match.refusal or no_room}"
        yield Point(f"{match.skill.name} scores {match.score:.2f} on {match.grounds}; {fate}")
    if not matches:
        yield Point("It shares no word with any skill's name or description.")


def _steering(layers: Layers) -> Iterator[Point]:
    context = layers.context
    yield from (Point(f"{error.rule} does not steer", error.say) for error in context.steering.errors)
    if narrowing := context.steering.narrowing:
        how = "with a grammar" if starts_constrained(context) else "and a draft that strays is retried"
        heading = f"{narrowing.rule} narrows the choice of {', '.join(context.tools)}"
        yield Point(f"{heading}, {how if layers.acts('steering') else 'in shadow'}", narrowing.described())
    elif layers.modes["steering"] != "off":
        yield Point("No rule narrows what may be called")


def _rewrites(layers: Layers) -> Iterator[Point]:
    """A request holds no draft, so the model's latest call stands in for one."""
    context = layers.context
    if layers.modes["rewrites"] == "off":
        return
    for rule, scope in context.live.rewrites:
        sets = "\n".join(f"{path} = {expression.source}" for path, expression in rule.set.items())
        yield Point(f"{rule.name} ({scope.policy.name}) rewrites calls of {_listed(rule.tool)}", sets)
    if calls := [step.call for event in context.history.entries for step in event.steps]:
        again = context.consults.without_asking(layers.check, Draft(calls=(calls[-1],), finish="calls")).realized
        for made in (made for made in again.repairs if made.rule):
            yield Point(f"If the latest call were made again, {made.rule} would change it", made.detail)


def _guards(layers: Layers, tools: Toolset) -> Iterator[Point]:
    for guard, scope in layers.context.live.guards:
        mode = "on" if guard.universal else layers.modes["guards"]
        judged = "the answer" if guard.before else ", ".join(name for name in tools if judges(guard, name))
        if judged and mode != "off":
            shadow = ", in shadow" * (guard.shadow or mode == "shadow")
            yield Point(f"{guard.name} ({scope.policy.name}, {guard.effect}{shadow}) judges {judged}")
