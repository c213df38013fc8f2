"""The rewrites layer: a policy changes arguments, after repair and before any finding.

A rewrite that cannot be evaluated, or that would make the call invalid, is left out and reported.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from terret.core.findings import REWRITE, Finding, Realized, Repair
from terret.core.jsontext import JsonObject, dumps_text, loads, loads_object
from terret.core.messages import Call, Draft
from terret.layers.actions.realize import in_syntax
from terret.layers.context import LayerContext
from terret.layers.contract.paths import holders
from terret.layers.contract.violations import contract_findings
from terret.layers.guards.call_parsing import bounded
from terret.layers.guards.variables import GuardVariables, call_records
from terret.layers.realization.schema import parameters_of, schema_of
from terret.layers.realization.schema_errors import faults, shown
from terret.policy.cel.values import MAX_SIZE
from terret.policy.expressions import EvaluationError, applies
from terret.policy.plugins.functions import PluginError, as_json
from terret.policy.rules import PolicyScope
from terret.policy.sections.rewrites import Rewrite

REWRITE_ERROR = "rewrite-error"

_LONGEST_SHOWN = 300


def rewritten(realized: Realized, context: LayerContext) -> Realized:
    """With every rewrite that fits, in order. Each sees what the ones before it have made."""
    for at, call in enumerate(realized.draft.calls):
        for rule, scope in context.live.rewrites:
            if any(tool.covers(bounded(call.name)) for tool in rule.tool):
                try:
                    realized = _with_rewrite(realized, at, rule, scope, context)
                except EvaluationError as error:
                    say = f"The call was left as it was: {str(error)[:_LONGEST_SHOWN].rstrip('.')}."
                    report = Finding("rewrites", REWRITE_ERROR, "retry", say, at, rule.name, shadow=True)
                    realized = replace(realized, findings=(*realized.findings, report))
    return realized


def _with_rewrite(realized: Realized, at: int, rule: Rewrite, scope: PolicyScope, context: LayerContext) -> Realized:
    draft, old = realized.draft, realized.draft.calls[at]
    own = next((tool for tool in rule.tool if tool.literal and tool.covers(bounded(old.name))), None)
    variables = GuardVariables(context, scope, draft.text, call_records(draft.calls, scope, own), at)
    if not applies(rule.when, variables):
        return realized
    values = {path: _as_data(expression.evaluate(variables)) for path, expression in rule.set.items()}
    given = variables["args"]  # this refuses a key written twice, of which writing back would choose one
    arguments = dict(given) if old.freeform else loads_object(old.arguments, exact=True) or {}
    tool = context.tools.get(old.name)
    changes = list(_set(arguments, values, tool.schema if tool else None))
    if not changes:
        return realized
    new = _with_arguments(old, arguments)
    after = _faults(new, context)
    before = _faults(old, context) if after or realized.findings else []
    if caused := [say for say in after if say not in before]:
        raise EvaluationError(f"the new call would be invalid. {caused[0]}")
    draft = replace(draft, calls=(*draft.calls[:at], new, *draft.calls[at + 1 :]))
    if context.syntax:
        # The realization findings are left out, since with one of them the text would not be written.
        written = in_syntax(Realized(draft), context.syntax, context)
        if written.findings:
            raise EvaluationError(f"the new call cannot be written in the syntax {context.syntax.name}")
        draft = written.draft
    # A rewrite may supply what the schema missed.
    findings = tuple(found for found in realized.findings if after or found.call != at or found.say not in before)
    return Realized(draft, (*realized.repairs, Repair(REWRITE, "; ".join(changes), at, rule.name)), findings)


def _as_data(value: Any) -> Any:
    """A copy, since the value may be a part of the history that other rules read."""
    try:
        return value if isinstance(value, str) and len(value) <= MAX_SIZE else loads(as_json(value))
    except PluginError as error:
        raise EvaluationError(f"the expression {error}") from None


def _set(arguments: JsonObject, values: JsonObject, schema: JsonObject | None) -> Iterator[str]:
    """Changes the arguments in place, and describes each change."""
    for path, value in values.items():
        places = list(holders(arguments, schema, path))
        if not places:
            raise EvaluationError(f"the call has no place for `{path}`")
        for holder, key in places:
            if key not in holder and key.casefold() in map(str.casefold, holder):
                raise EvaluationError(f"the call has `{path}` in another case")
            if key not in holder or dumps_text(holder[key]) != dumps_text(value):
                was = shown(holder[key], _LONGEST_SHOWN) if key in holder else "nothing"
                holder[key] = value
                yield f"{path}: {was} → {shown(value, _LONGEST_SHOWN)}"


def _with_arguments(call: Call, arguments: JsonObject) -> Call:
    if call.freeform and (list(arguments) != ["input"] or not isinstance(arguments["input"], str)):
        raise EvaluationError("the tool takes only text, as `input`")
    return replace(call, arguments=arguments["input"] if call.freeform else dumps_text(arguments))


def _faults(call: Call, context: LayerContext) -> list[str]:
    """What the tool's schema and the contract hold against a call."""
    tool, said = context.tools.get(call.name), []
    if tool and not call.freeform:
        for schema, formats in ((parameters_of(tool), False), (tool.demands, True)):
            found = faults(call.parsed(), schema_of(schema, formats=formats), context.rules.wording) if schema else []
            said += [say for _, say in found]
    if context.rules.layers.contract == "on" and context.rules.contract.blocks:
        said += [found.say for found in contract_findings(Draft(calls=(call,)), context)]
    return said
