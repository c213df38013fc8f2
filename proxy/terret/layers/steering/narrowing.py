"""Fits the latest steering rule to the request's tools, and finds where a draft strays from it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from terret.core.edits import Edit, Narrowing
from terret.core.findings import Finding
from terret.core.jsontext import JsonObject, dumps
from terret.core.messages import Call, Draft
from terret.core.tools import Tool, ToolChoice, Toolset
from terret.core.weak_cache import weak_cache
from terret.layers.context import LayerContext, Steering
from terret.layers.contract.paths import split
from terret.layers.realization.schema import SchemaPosition, parameters_of, schema_of
from terret.layers.realization.schema_errors import listed, shown
from terret.layers.steering.rules import LAYER, Allowed, PickedRule, RulePicker, passed_over
from terret.policy.cel.values import as_text
from terret.policy.expressions import EvaluationError
from terret.policy.parsers.results import json_or_text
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
    """Steering only tightens, so values that the schema refuses are left out."""
    if isinstance(allowed, Pattern):
        if not (options := _options(places)):
            return {"pattern": allowed.source}
        allowed = [option for option in options if allowed.search(as_text(option))]
    if places and not any(place.accepts_all(allowed) for place in places):
        taken = (_taken(value, places) for value in allowed)
        allowed = list({dumps(value): value for spellings in taken for value in spellings[:1]}.values())
    if not allowed:
        raise EvaluationError(f"the tool takes none of its values for `{path}`")
    return {"enum": allowed}


def _options(places: list[SchemaPosition]) -> list[Any]:
    """The values that the schema lists, if it takes no others."""
    shapes = [shape for place in places for shape in place.shapes if shape.types - {"array", "null"}]
    if not all(shape.options for shape in shapes):
        return []
    return [option for shape in shapes for option in shape.options if option is not None]


def _taken(value: Any, places: list[SchemaPosition]) -> list[Any]:
    """The spellings of a value that the schema takes. YAML's 7 may stand for "7", and a fact's key "7" for 7."""
    spellings = [value]
    if isinstance(value, int | float):
        spellings.append(as_text(value))
    elif isinstance(value, str) and isinstance(read := json_or_text(value), int | float) and as_text(read) == value:
        spellings.append(read)
    return [each for each in spellings if any(place.accepts(each) for place in places)]


def _with_entries(places: list[SchemaPosition]) -> list[SchemaPosition]:
    return [*places, *(entry for place in places if "string" not in place.types for entry in place.child(0))]


def _breaches(call: Call, narrowing: Narrowing, context: LayerContext) -> Iterator[tuple[str, str]]:
    wording, tool = context.live.wording, context.tools.get(call.name)
    if narrowing.only and call.name not in narrowing.only:
        yield "stray-tool", wording.say("steering.tool", tool=call.name[:64], allowed=listed(narrowing.only, wording))
    if not (limits := narrowing.parameters.get(call.name)) or (arguments := call.parsed()) is None:
        return
    for path, limit in limits.items():
        for value in _values_at(arguments, split(path, tool.schema if tool else None)):
            if value is None and None not in limit.get("enum", ()):
                yield "stray-value", wording.say("steering.missing", field=path)
            elif strays := _strays(value, limit, as_written=context.syntax is not None):
                allowed = listed(map(shown, limit.get("enum", ())), wording)
                sentence = "steering.value" if "enum" in limit else "steering.pattern"
                given = {"field": path, "given": shown(strays[0]), "pattern": limit.get("pattern")}
                yield "stray-value", wording.say(sentence, allowed=allowed, **given)


def _values_at(value: Any, keys: list[str]) -> list[Any]:
    """What the keys lead to, through lists. It is None where the parameter, or what should hold it, is left out."""
    if not keys:
        return [value]
    if isinstance(value, list):
        return [found for entry in value for found in _values_at(entry, keys)]
    return _values_at(value.get(keys[0]), keys[1:]) if isinstance(value, dict) else [None]


def _strays(value: Any, limit: JsonObject, *, as_written: bool) -> list[Any]:
    """On a list, the limit applies to its entries. In a text action a value has no type."""
    entries = value if isinstance(value, list) and value not in limit.get("enum", ()) else [value]
    if "pattern" in limit:
        return [entry for entry in entries if not _pattern(limit["pattern"]).search(as_text(entry))]
    if as_written:
        return [entry for entry in entries if as_text(entry) not in map(as_text, limit["enum"])]
    return [entry for entry in entries if entry not in limit["enum"]]
