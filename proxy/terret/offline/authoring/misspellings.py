"""A policy's tools and arguments, held against the tools that an agent offers."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches

from terret.core.tools import Tool, Toolset
from terret.layers.guards.call_parsing import may_mean
from terret.layers.realization.schema import SchemaPosition, parameters_of, schema_of
from terret.offline.authoring.mentions import ArgumentMention, Keys, ToolMention, mentions
from terret.policy.document import Policy
from terret.policy.patterns import Glob
from terret.policy.problems import Problem, suggestion

Diagnostic = tuple[bool, Problem]
"""True for an error, and false for a warning."""

Misspelling = tuple[bool, str, str]
"""The same, with a message and a fix that have no place yet."""

_NEAR = 0.85


def misspellings(policy: Policy, tools: Toolset) -> Iterator[Diagnostic]:
    def placed(at: Keys, found: Iterable[Misspelling]) -> list[Diagnostic]:
        return [(error, Problem(policy.file, policy.tree.line_of(*at), *said)) for error, *said in found]

    match = policy.sections.match
    missing = [glob for glob in match.tools if not _offered([glob], tools)]
    if match.any_tool and not _offered(match.any_tool, tools):
        missing += match.any_tool
    if missing:
        misspelt = near_misses((*match.tools, *match.any_tool), tools)
        unmatched = f"It does not apply to these tools, which lack `{missing[0].source}`, so it was not held to them."
        yield from placed(("match",), misspelt or [(False, unmatched, "")])
        if not misspelt:
            return
    for mention in mentions(policy.sections):
        if isinstance(mention, ArgumentMention):
            yield from placed(mention.at, _of_arguments(mention, tools))
        elif not _denied_under_another_spelling(policy, mention, tools):
            yield from placed(mention.at, _of_tools(mention.tools, tools))


def _of_tools(listed: tuple[Glob, ...], tools: Toolset) -> list[Misspelling]:
    misspelt = near_misses(listed, tools)
    if misspelt or not listed or _offered(listed, tools):
        return misspelt
    if len(listed) == 1:
        name = listed[0].source
        return [(not tools.partial, f"No tool is named `{name}`.", _fix(name, tools))]
    return [(False, f"None of these tools is on offer: {', '.join(glob.source for glob in listed)}.", "")]


def _denied_under_another_spelling(policy: Policy, mention: ToolMention, tools: Toolset) -> bool:
    match mention.at:
        case ("guards", int(at), "tool") if policy.sections.guards[at].blocks:
            return all(any(may_mean(name, glob) for name in tools) for glob in mention.tools)
    return False


def _offered(listed: Iterable[Glob], tools: Toolset) -> list[Tool]:
    return [tool for name, tool in tools.items() if any(glob.covers(name) for glob in listed)]


def near_misses(listed: tuple[Glob, ...], tools: Toolset) -> list[Misspelling]:
    """Names that are not on offer, and are nearly those of tools that the list leaves out."""
    others = tools.keys() - {tool.name for tool in _offered(listed, tools)}
    meant = {glob.source: _nearest(glob.source, others, _NEAR) for glob in listed if not _offered([glob], tools)}
    return [(True, f"No tool is named `{name}`.", f"Did you mean `{near}`?") for name, near in meant.items() if near]


def _of_arguments(mention: ArgumentMention, tools: Toolset) -> Iterator[Misspelling]:
    offered = _offered(mention.tools, tools)
    roots = [schema_of(parameters_of(tool)).root for tool in offered]
    if not all(_keys(root) or _is_bare(tool) for root, tool in zip(roots, offered, strict=True)):
        return
    subject = f"`{offered[0].name}` has no" if len(offered) == 1 else "None of its tools has an"
    for path in sorted(mention.names if offered else ()):
        if undeclared := _undeclared(roots, path):
            name, keys = undeclared
            meant = _nearest(name.rpartition(".")[2], keys, _NEAR)
            optional = any(f"{each}.".startswith(f"{name}.") for each in mention.optional)
            if not optional or (meant and meant not in mention.names):
                yield True, f"{subject} argument `{name}`.", _fix(name.rpartition(".")[2], keys)


def _is_bare(tool: Tool) -> bool:
    """It is known to take no arguments, as opposed to not saying which it takes."""
    schema = tool.schema or {}
    return schema.get("properties") == {} and not schema.get("additionalProperties")


def _undeclared(places: list[SchemaPosition], path: str) -> tuple[str, set[str]] | None:
    """The start of the path that no schema declares, and the keys that there are in its place."""
    if any(path in _keys(place) for place in places):
        return None
    steps = path.split(".")
    for depth, step in enumerate(steps):
        places = [*places, *(item for place in places for item in place.child(0))] if depth else places
        keys = {key for place in places for key in _keys(place)}
        if step not in keys:
            return (".".join(steps[: depth + 1]), keys) if keys or not depth else None
        places = [child for place in places for child in place.child(step)]
    return None


def _keys(place: SchemaPosition) -> set[str]:
    return {key for shape in place.shapes for key in shape.keys}


def _nearest(word: str, choices: Iterable[str], cutoff: float) -> str:
    folded = {choice.lower(): choice for choice in choices}
    return next((folded[close] for close in get_close_matches(word.lower(), folded, 1, cutoff)), "")


def _fix(word: str, choices: Collection[str]) -> str:
    meant = _nearest(word, choices, 0.6)
    return f"Did you mean `{meant}`?" if meant else suggestion(word, choices)
