"""Calls that break the operator's contract: of a hidden tool, or past a limit. No path releases one."""

import math
from collections.abc import Iterator
from typing import Any

from terret.core.findings import Finding
from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Call, Draft
from terret.core.wording import Wording
from terret.layers.context import LayerContext
from terret.layers.contract.paths import holders
from terret.layers.contract.prompt import limits_schema
from terret.layers.guards.call_parsing import arguments_of, bounded, may_mean, wrapped_in
from terret.layers.realization.schema import schema_of
from terret.layers.realization.schema_errors import faults
from terret.policy.expressions import EvaluationError
from terret.policy.patterns import Glob
from terret.policy.sections.contract import Parameter, ToolContract, names_tool


def contract_findings(draft: Draft, context: LayerContext) -> list[Finding]:
    if not context.rules.contract.blocks:
        return []
    reply = context.rules.wording.say("contract.refused")
    return [
        Finding("contract", kind, "deny", say, at, reply=f"{reply} {say}")
        for at, outer in enumerate(draft.calls)
        for call in (outer, *wrapped_in(outer))
        for kind, say in _violations(call, context)
    ]


def _violations(call: Call, context: LayerContext) -> Iterator[tuple[str, str]]:
    contract, wording, name = context.rules.contract, context.rules.wording, bounded(call.name)
    # A tool on offer is itself. Any other name is judged as each tool that a client might take it for.
    offered, listed = name in context.tools, [*context.tools, *context.request.tools]
    if not offered and any(may_mean(name, hidden) for hidden in contract.hide):
        yield "hidden-tool", wording.say("contract.hidden", tool=name)
    for tool, terms in contract.tools.items():
        if terms.blocks and (names_tool(Glob(tool), name, listed) if offered else may_mean(name, Glob(tool))):
            judged_as = context.tools.get(name if offered else tool)
            schema = judged_as.schema if judged_as else None
            yield from (("limit", say) for say in _past_limits(call, terms, schema, wording))


def _past_limits(call: Call, terms: ToolContract, schema: JsonObject | None, wording: Wording) -> Iterator[str]:
    try:
        arguments = arguments_of(call)
        for path, parameter in terms.parameters.items():
            for holder, key in holders(arguments, schema, path) if parameter.blocks else ():
                # Not `get`, which would pass over a key that is written in another case.
                value = holder[key] if key in holder else None  # noqa: SIM401
                yield from _past_limit(path, value, parameter, wording)
    except EvaluationError as error:
        yield wording.say("contract.unreadable", cause=str(error))


def _past_limit(path: str, value: Any, parameter: Parameter, wording: Wording) -> Iterator[str]:
    if value is None:
        if parameter.required:
            yield wording.say("contract.required", parameter=path)
        return
    limits = parameter.limits()
    if parameter.enum:
        limits["enum"] = [*parameter.enum, *(dumps_text(v) for v in parameter.enum if not isinstance(v, str))]
    # JSON Schema skips a limit on a value of another type, but a tool may well read "5000" as a number.
    bounds: JsonObject = {keyword: limits.pop(keyword) for keyword in ("minimum", "maximum") if keyword in limits}
    checks = [(value, limits), *([(_as_number(value), {"type": "number", **bounds})] if bounds else [])]
    for checked, keywords in checks:
        schema = schema_of(limits_schema([path], keywords, required=False), formats=True)
        yield from (say for _, say in faults({path: checked}, schema, wording))


def _as_number(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_number(item) for item in value if item is not None]
    try:
        return float(value) if isinstance(value, str) and math.isfinite(float(value)) else value
    except ValueError:
        return value
