"""The limits that validation against the tool's schema does not enforce: formats, and those told only in words."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from terret.core.findings import Finding
from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Call, Draft
from terret.core.tools import Tool
from terret.core.wording import Wording
from terret.layers.contract.paths import declaration, holders, leaves
from terret.layers.contract.telling import OF_LISTS, limited_node
from terret.layers.scene import Scene
from terret.policy.cel.values import as_text, kind
from terret.policy.patterns import Pattern
from terret.policy.sections.contract import Parameter

_MAX_QUOTE = 100


def contract_findings(draft: Draft, scene: Scene) -> list[Finding]:
    return [
        Finding("contract", "contract", "retry", say, at, call.name)
        for at, call in enumerate(draft.calls)
        for say in dict.fromkeys(_breaches(call, scene))
    ]


def _breaches(call: Call, scene: Scene) -> Iterator[str]:
    contract, wording, tool = scene.rules.contract, scene.rules.wording, scene.tools.get(call.name)
    if tool is None:
        # With a whole list of tools, realization already objects to a name that is not in it.
        if (scene.tools.partial or not scene.tools) and any(hidden.matches(call.name) for hidden in contract.hide):
            yield wording.say("contract.hidden", tool=call.name)
        return
    terms = contract.tools.get(call.name)
    if terms and terms.parameters and (arguments := call.parsed()) is not None:
        for path, parameter in terms.parameters.items():
            yield from _parameter_breaches(arguments, tool, path, parameter, wording)


def _parameter_breaches(
    arguments: JsonObject, tool: Tool, path: str, parameter: Parameter, wording: Wording
) -> Iterator[str]:
    place = declaration(tool.schema, path)
    node = place[0]["properties"][place[1]] if place else {}
    limits = {k: v for k, v in parameter.limits().items() if k == "format" or limited_node(node, k).get(k) != v}
    for holder, key in holders(arguments, tool.schema, path) if limits or parameter.required else ():
        value = holder.get(key)
        if value is None:
            if parameter.required and (key in holder or not place):
                yield wording.say("contract.missing", parameter=path)
            continue
        for keyword, limit in limits.items():
            for item in [value] if keyword in OF_LISTS else leaves(value):
                if not _fits(item, keyword, limit):
                    shown = dumps_text(item)[:_MAX_QUOTE]
                    yield wording.say(
                        "contract.broken", parameter=path, value=shown, limits=dumps_text({keyword: limit})
                    )
                    break


def _fits(value: Any, keyword: str, limit: Any) -> bool:
    """As in JSON Schema, a limit says nothing about a value of another type."""
    if keyword == "enum":
        return value is None or as_text(value) in map(as_text, limit)
    wanted = "list" if keyword in OF_LISTS else "number" if keyword in ("minimum", "maximum") else "string"
    if kind(value) != wanted:
        return True
    if keyword == "pattern":
        return Pattern(limit).search(value)
    if keyword == "format":
        return bool(_format(limit).is_valid(value.encode(errors="replace").decode()))
    size = value if wanted == "number" else len(value)
    return bool(size >= limit if keyword.startswith("min") else size <= limit)


@lru_cache(maxsize=16)
def _format(name: str) -> Any:
    from jsonschema_rs import Draft202012Validator

    return Draft202012Validator({"format": name}, validate_formats=True)
