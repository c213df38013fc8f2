"""Fits the latest steering rule to the request's tools, and finds where a draft strays from it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from terret.core.edits import Edit, Narrowing
from terret.core.findings import Finding
from terret.core.jsontext import JsonObject
from terret.core.messages import Call, Draft
from terret.core.tools import Tool, ToolChoice, Toolset
from terret.core.weak_cache import weak_cache
from terret.layers.context import LayerContext, Steering
from terret.layers.contract.paths import holders, split
from terret.layers.realization.schema import SchemaPosition, parameters_of, schema_of
from terret.layers.realization.schema_errors import listed, shown
from terret.layers.steering.rules import LAYER, Allowed, PickedRule, RulePicker, passed_over
from terret.policy.cel.values import as_text
from terret.policy.expressions import EvaluationError
from terret.policy.patterns import Glob, Pattern
from terret.policy.sections.contract import names_tool

_pattern = lru_cache(maxsize=256)(Pattern)


def steering_for(context: LayerContext) -> Steering:
    """The tools may differ from turn to turn, so they decide what is enforced, and never what is said."""
    picker = RulePicker.of(context)
    picked, errors = picker.picked, tuple(picker.errors)
    if picked is None or not (picked.rule.only or picked.allowed):
        return Steering(errors=errors)
    try:
        return Steering(_narrowing(picked, context), errors)
    except EvaluationError as error:
        return Steering(errors=(*errors, passed_over(picked.rule.name, str(error))))


def steering_edits(context: LayerContext) -> Sequence[Edit]:
    notes, narrowing = RulePicker.of(context).notes, context.steering.narrowing
    return [*notes, narrowing] if narrowing else notes


def steering_findings(draft: Draft, context: LayerContext) -> Sequence[Finding]:
    narrowing, errors, say = context.steering.narrowing, context.steering.errors, context.live.wording.say
    if narrowing is None:
        return errors
    found = list(errors)
    # The grammar holds what the model wrote, and a rewrite may mend what no grammar held. Either form will do.
    own = (context.before_rewrites or draft).calls
    for at, call in enumerate(draft.calls):
        if (breaches := list(_breaches(own[at], narrowing, context))) and any(_breaches(call, narrowing, context)):
            found += (Finding(LAYER, kind, "retry", said, at, narrowing.rule) for kind, said in breaches)
    if narrowing.only and not (draft.calls or draft.foreign) and draft.finish == "stop":
        # Once, so that the model may still decline.
        said = say("steering.call", allowed=listed(narrowing.only, context.live.wording))
        found.append(Finding(LAYER, "no-call", "retry", said, rule=narrowing.rule, once=True))
    return found


def _narrowing(picked: PickedRule, context: LayerContext) -> Narrowing:
    rule, tools = picked.rule, context.tools
    only, narrowed = _tools_for(tools, rule.only, tuple(rule.narrow), context.request.tool_choice)
    if not (only if rule.only else narrowed):
        raise EvaluationError("none of its tools can be called on this turn")
    parameters: dict[str, dict[str, JsonObject]] = {}
    for named, name in narrowed:
        for path, allowed in picked.allowed[named].items():
            parameters.setdefault(name, {})[path] = _limit(allowed, _places(tools, name, path), path)
    return Narrowing(rule.name, only, parameters)


@weak_cache(1)
def _tools_for(
    tools: Toolset, only: tuple[Glob, ...] | None, narrowed: tuple[str, ...], choice: ToolChoice
) -> tuple[tuple[str, ...], list[tuple[str, str]]]:
    """The tools that `only` allows, and each name under `narrow` with each tool that it stands for."""
    # A tool that the request does not list may exist all the same.
    unlisted = [glob.source for glob in (*(only or ()), *map(Glob, narrowed)) if glob.literal] if tools.partial else []
    known = dict.fromkeys([*tools, *unlisted])
    usable = [name for name in known if choice.mode != "none" and (not choice.names or name in choice.names)]
    allowed = tuple(name for name in usable if any(names_tool(glob, name, tools) for glob in only or ()))
    pairs = [(named, name) for named in narrowed for name in allowed or usable if names_tool(Glob(named), name, tools)]
    return allowed, pairs


@weak_cache(1)
def _places(tools: Toolset, name: str, path: str) -> list[SchemaPosition]:
    """Where the tool's schema describes the parameter or, if it is a list, its entries."""
    tool = tools.get(name) or Tool(name)
    places = [schema_of(parameters_of(tool)).root]
    for key in split(path, tool.schema):
        parents = _with_entries(places)
        places = [child for parent in parents for child in parent.child(key)]
        if not places and any(shape.keys for parent in parents for shape in parent.shapes):
            raise EvaluationError(f"{name} has no parameter `{path}`")
    return _with_entries(places)


def _limit(allowed: Allowed, places: list[SchemaPosition], path: str) -> JsonObject:
    """Steering only tightens, so values that the schema refuses are left out. YAML's 7 may stand for the text "7"."""
    if isinstance(allowed, Pattern):
        return {"pattern": allowed.source}
    values = allowed if _takes_all(places, allowed) else [value for value in allowed if _takes(places, value)]
    values = values or [text for text in map(as_text, allowed) if _takes(places, text)]
    if not values:
        raise EvaluationError(f"the tool takes none of its values for `{path}`")
    return {"enum": values}


def _takes_all(places: list[SchemaPosition], values: list[Any]) -> bool:
    return any(place.accepts_all(values) for place in places)


def _takes(places: list[SchemaPosition], value: Any) -> bool:
    return not places or any(place.accepts(value) for place in places)


def _with_entries(places: list[SchemaPosition]) -> list[SchemaPosition]:
    return [*places, *(entry for place in places if "string" not in place.types for entry in place.child(0))]


def _breaches(call: Call, narrowing: Narrowing, context: LayerContext) -> Iterator[tuple[str, str]]:
    wording, tool = context.live.wording, context.tools.get(call.name)
    if narrowing.only and call.name not in narrowing.only:
        yield "stray-tool", wording.say("steering.tool", tool=call.name[:64], allowed=listed(narrowing.only, wording))
    if not (limits := narrowing.parameters.get(call.name)) or (arguments := call.parsed()) is None:
        return
    for path, limit in limits.items():
        for holder, key in holders(arguments, tool.schema if tool else None, path):
            if holder.get(key) is None and None not in limit.get("enum", ()):
                yield "stray-value", wording.say("steering.missing", field=path)
            elif strays := _strays(holder.get(key), limit, as_written=context.syntax is not None):
                allowed = listed(map(shown, limit.get("enum", ())), wording)
                sentence = "steering.value" if "enum" in limit else "steering.pattern"
                given = {"field": path, "given": shown(strays[0]), "pattern": limit.get("pattern")}
                yield "stray-value", wording.say(sentence, allowed=allowed, **given)


def _strays(value: Any, limit: JsonObject, *, as_written: bool) -> list[Any]:
    """On a list, the limit applies to its entries. In a text action a value has no type."""
    entries = value if isinstance(value, list) and value not in limit.get("enum", ()) else [value]
    if "pattern" in limit:
        return [entry for entry in entries if not _pattern(limit["pattern"]).search(as_text(entry))]
    if as_written:
        return [entry for entry in entries if as_text(entry) not in map(as_text, limit["enum"])]
    return [entry for entry in entries if entry not in limit["enum"]]
