"""A call's aliases resolved, and its values snapped to the known ones that they clearly mean."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from terret.core.findings import Repair
from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.core.messages import Call
from terret.layers.context import LayerContext
from terret.layers.contract.paths import holders
from terret.layers.guards.call_parsing import arguments_of
from terret.layers.guards.variables import GuardVariables, call_records
from terret.layers.realization.tool_names import resolve
from terret.policy.expressions import EvaluationError
from terret.policy.sections.contract import Parameter

_LONGEST = 200
# Numbers stay apart, so that 1-23 is not 12-3, and a leading minus stays.
_SEPARATORS = re.compile(r"(?<=[^\d\s_-])[\s_-]++|(?<=\d)[\s_-]++(?!\d)")


def adjust_call(call: Call, context: LayerContext) -> tuple[Call, Sequence[Repair]]:
    contracts, repairs = context.rules.contract.tools, []
    if not contracts:
        return call, ()
    name = resolve(call.name, context.tools)
    if call.name not in context.tools and call.name not in context.request.tools:
        meant = [tool for tool, terms in contracts.items() if call.name in terms.aliases and tool in context.tools]
        if len(meant) == 1:
            repairs.append(Repair("alias", f"{call.name} → {meant[0]}"))
            name, call = meant[0], replace(call, name=meant[0])
    entry = name and context.rules.contract.entry_for(name, context.request.tools)
    if name is None or not entry:
        return call, repairs
    adjustable = {path: p for path, p in contracts[entry].parameters.items() if p.aliases or p.values or p.snap}
    arguments = _unambiguous(call) if adjustable else None
    if arguments is None:
        return call, repairs
    changes: list[Repair] = []
    schema = context.tools[name].schema
    for path, parameter in sorted(adjustable.items(), key=lambda entry: entry[0].count(".")):
        known = _known(entry, path, replace(call, name=name, arguments=dumps_text(arguments)), context)
        declared = () if "." in path else (schema or {}).get("properties") or ()
        for holder, key in holders(arguments, schema, path):
            changes += _renamed(holder, key, [alias for alias in parameter.aliases if alias not in declared])
            if key in holder:
                holder[key] = _canonical(holder[key], path, parameter, known, changes)
    return (replace(call, arguments=dumps_text(arguments)) if changes else call), [*repairs, *changes]


def _unambiguous(call: Call) -> JsonObject | None:
    """Writing back arguments that have a key twice would choose one of the two."""
    try:
        arguments_of(call)
    except EvaluationError:
        return None
    return None if call.freeform else loads_object(call.arguments, exact=True)


def _known(name: str, path: str, call: Call, context: LayerContext) -> list[str]:
    for scope in reversed(context.rules.scopes):
        terms = scope.policy.sections.contract.tools.get(name)
        if terms and path in terms.parameters and (snap := terms.parameters[path].snap):
            try:
                values = snap.evaluate(GuardVariables(context, scope, "", call_records([call], scope), 0))
            except EvaluationError:
                return []
            return [value for value in values if isinstance(value, str)] if isinstance(values, list | dict) else []
    return []


def _renamed(holder: JsonObject, key: str, aliases: Iterable[str]) -> Iterator[Repair]:
    used = [alias for alias in aliases if alias in holder]
    if key not in holder and len(used) == 1:
        members = [(key if name == used[0] else name, value) for name, value in holder.items()]
        holder.clear()
        holder.update(members)
        yield Repair("alias", f"{used[0]} → {key}")


def _canonical(value: Any, path: str, parameter: Parameter, known: list[str], changes: list[Repair]) -> Any:
    if isinstance(value, list):
        return [_canonical(item, path, parameter, known, changes) for item in value]
    if not isinstance(value, str) or value in known or value in parameter.values or len(value) > _LONGEST:
        return value
    bare = _bare(value)
    aliased = {meant for meant, others in parameter.values.items() if bare in map(_bare, (meant, *others))}
    meant = aliased or {candidate for candidate in known if _bare(candidate[: _LONGEST + 1]) == bare}
    if len(meant) != 1 or not bare:
        return value
    changes.append(Repair("alias" if aliased else "snap", f"{path}: {value} → {min(meant)}"))
    return min(meant)


def _bare(value: str) -> str:
    """Without case, spacing or a leading `#`. One wrong character may be another order, so nothing is near enough."""
    return re.sub(r"[\s_]", "-", _SEPARATORS.sub("", value.strip().removeprefix("#"))).casefold()
