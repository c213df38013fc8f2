"""Repairs one call: its JSON, its tool's name and its values. What has no single reading becomes a finding."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from terret.core.findings import CUT_OFF, Finding, Repair
from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Call
from terret.core.tools import Tool
from terret.core.wording import Wording
from terret.layers.context import LayerContext
from terret.layers.realization.argument_text import values_in
from terret.layers.realization.coercion import Coerced, coerced
from terret.layers.realization.leaked_markup import markup_findings, may_hold_markup, without_quote_tokens
from terret.layers.realization.lenient_json import AmbiguousError, CutOffError, UnreadableError, read_strict, same
from terret.layers.realization.schema import Schema, parameters_of, schema_of
from terret.layers.realization.schema_errors import faults, listed, shown
from terret.layers.realization.tool_names import qualified, resolve

Adjust = Callable[[Call], tuple[Call, Sequence[Repair]]]

_WRAPPERS = frozenset(
    {"arguments", "args", "kwargs", "parameters", "params", "properties", "input", "tool_input", "action_input"}
)
_LABELS = frozenset({"name", "tool", "tool_name", "function", "action"})
_DEEPEST_WRAPPER = 4
_MOST_JOINED = 64


class RepairedCall(Struct, frozen=True):
    call: Call
    repairs: tuple[Repair, ...] = ()
    findings: tuple[Finding, ...] = ()


def finding(kind: str, say: str, *, once: bool = False) -> Finding:
    return Finding("realization", kind, "retry", say, once=once)


def unreadable(error: UnreadableError, text: str, wording: Wording) -> Finding:
    if isinstance(error, CutOffError):
        return finding(CUT_OFF, wording.say("fault.cut-off"))
    if isinstance(error, AmbiguousError):
        return finding("ambiguous", wording.say("fault.repeated-key" if error.key else "fault.escape", field=error.key))
    return finding("malformed", wording.say("fault.json", given=shown(text.strip()[max(error.at - 20, 0) :][:60])))


def repaired_calls(
    call: Call, context: LayerContext, adjust: Adjust | None, *, finished: bool, last: bool
) -> list[RepairedCall]:
    """`finished` says that the reply ended normally, and `last` that nothing was written after this call."""
    wording = context.rules.wording
    cut_off = [RepairedCall(call, findings=(finding(CUT_OFF, wording.say("fault.cut-off")),))]
    tool = _tool_of(call.name, context)
    if last and not finished and (call.freeform or call.arguments.rstrip().endswith(",")):
        return cut_off
    if call.freeform and (tool is None or tool.freeform):
        return [_repaired(RepairedCall(call), {}, context, adjust)]
    try:
        pieces = _pieces(call)
    except UnreadableError as error:
        if last and not finished:
            return cut_off
        if tool and tool.freeform and not call.arguments.lstrip().startswith("{"):
            return [
                _repaired(
                    RepairedCall(replace(call, freeform=True), (Repair("wrapper", "free text"),)), {}, context, adjust
                )
            ]
        return [RepairedCall(call, findings=(unreadable(error, call.arguments, wording),))]
    if not pieces:
        empty = RepairedCall(replace(call, arguments="{}", freeform=False), (Repair("json", "no arguments"),))
        return [_repaired(empty, {}, context, adjust)] if finished else cut_off
    repaired = [_repaired(piece, value, context, adjust) for piece, value in pieces[:_MOST_JOINED]]
    if len(pieces) > 1 and (len(pieces) > _MOST_JOINED or not _are_separate_calls(repaired)):
        return [RepairedCall(call, findings=(finding("ambiguous", wording.say("fault.several-objects")),))]
    return repaired


def _pieces(call: Call) -> list[tuple[RepairedCall, JsonObject]]:
    """The call with its arguments as a JSON object, once for each object that they hold."""
    try:
        if isinstance(value := read_strict(call.arguments), dict) and not call.freeform:
            return [(RepairedCall(call), value)]
    except UnreadableError:
        pass
    values = values_in(call.arguments)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if not all(isinstance(value, dict) for value in values):
        raise UnreadableError(0)
    # Some servers open a stream of arguments with `{}`, and clients append the rest to it.
    values = [value for value in values if value] or values[:1]
    repair = Repair("json", "arguments") if len(values) == 1 else Repair("split", f"{len(values)} calls in one")
    calls = (replace(call, freeform=False) if at == 0 else Call("", call.name, "") for at in range(len(values)))
    return [
        (RepairedCall(replace(c, arguments=dumps_text(v)), (repair,)), v) for c, v in zip(calls, values, strict=True)
    ]


def _are_separate_calls(pieces: list[RepairedCall]) -> bool:
    """Equal objects may be one call sent twice, and objects with no key in common may be the halves of one."""
    values = [piece.call.parsed() or {} for piece in pieces]
    repeated = any(same(value, earlier) for at, value in enumerate(values) for earlier in values[:at])
    shared = set(values[0]).intersection(*values)
    return bool(shared) and not repeated and not any(piece.findings for piece in pieces)


def _tool_of(name: str, context: LayerContext) -> Tool | None:
    """A name that an unlisted or withdrawn tool may really have is never read as another's."""
    if name in context.tools:
        return context.tools[name]
    if name in context.request.tools or (context.tools.partial and name.replace("-", "_").isidentifier()):
        return None
    return context.tools.get(resolve(name, context.tools) or "")


def _repaired(piece: RepairedCall, value: JsonObject, context: LayerContext, adjust: Adjust | None) -> RepairedCall:
    call, repairs = piece.call, list(piece.repairs)
    call = _adjusted(call, adjust, repairs)
    tool = _tool_of(call.name, context)
    if tool is None:
        return RepairedCall(call, tuple(repairs), _unknown_tool(call.name, context))
    if tool.name != call.name:
        repairs.append(Repair("name", f"{shown(call.name)} to {tool.name}"))
        # The policy knows a tool's arguments only under its real name.
        call = _adjusted(replace(call, name=tool.name), adjust, repairs)
    if call.freeform:
        return RepairedCall(call, tuple(repairs))
    if call.arguments != piece.call.arguments:
        value = read_strict(call.arguments)
    leaks: tuple[Finding, ...] = ()
    if may_hold_markup(call.arguments) and not tool.freeform:
        if (unquoted := without_quote_tokens(value, context)) != value:
            value, call = unquoted, replace(call, arguments=dumps_text(unquoted))
            repairs.append(Repair("json", "quote tokens"))
        leaks = tuple(markup_findings(value, tool, context))
    fitted, findings = _fitted(value, tool, context.rules.wording)
    if tool.freeform and not findings:
        call = replace(call, arguments=fitted.value["input"], freeform=True)
        repairs.append(Repair("wrapper", "free text"))
    elif fitted.repairs:
        call = replace(call, arguments=dumps_text(fitted.value))
    return RepairedCall(call, (*repairs, *fitted.repairs), leaks + findings)


def _adjusted(call: Call, adjust: Adjust | None, repairs: list[Repair]) -> Call:
    if adjust:
        call, made = adjust(call)
        repairs += made
    return call


def _unknown_tool(name: str, context: LayerContext) -> tuple[Finding, ...]:
    if context.tools.partial or not (context.tools or context.request.tools):
        return ()
    wording, meant = context.rules.wording, qualified(name, context.tools)
    key, names = ("fault.ambiguous-tool", meant) if len(meant) > 1 else ("fault.unknown-tool", list(context.tools))
    return (finding("unknown-tool", wording.say(key, given=shown(name), allowed=listed(names, wording))),)


def _fitted(value: JsonObject, tool: Tool, wording: Wording) -> tuple[Coerced, tuple[Finding, ...]]:
    schema = schema_of(parameters_of(tool))
    fitted, found = Coerced(value), []
    if not schema.accepts(value):
        fitted = _best_reading(value, tool, schema)
        found = faults(fitted.value, schema, wording)
    if tool.demands and not found:
        found = faults(fitted.value, schema_of(tool.demands, formats=True), wording)
    return fitted, tuple(finding(kind, say) for kind, say in found)


def _best_reading(value: JsonObject, tool: Tool, schema: Schema) -> Coerced:
    wrappers = []
    for key, inner in _unwrappings(value, tool, schema):
        wrappers.append(Repair("wrapper", key))
        value = inner
    reading = coerced(value, schema.root)
    return Coerced(reading.value, (*wrappers, *reading.repairs)) if isinstance(reading.value, dict) else Coerced(value)


def _unwrappings(value: JsonObject, tool: Tool, schema: Schema) -> Iterator[tuple[str, JsonObject]]:
    """Each wrapper around the arguments, such as `{"arguments": …}` or the whole call again, with what it holds."""
    declared = {key for shape in schema.root.shapes for key in shape.keys}
    for _ in range(_DEEPEST_WRAPPER):
        keys = [key for key, member in value.items() if not _labels_call(key, member, tool)]
        if len(keys) != 1 or keys[0] in declared or keys[0] not in {*_WRAPPERS, "function", tool.name}:
            return
        inner = _object_in(value[keys[0]])
        if inner is None:
            return
        yield keys[0], (value := inner)


def _labels_call(key: str, member: Any, tool: Tool) -> bool:
    return (key in _LABELS and member == tool.name) or (key == "type" and member in ("function", "object"))


def _object_in(member: Any) -> JsonObject | None:
    try:
        values = values_in(member) if isinstance(member, str) else [member]
    except UnreadableError:
        return None
    return values[0] if len(values) == 1 and isinstance(values[0], dict) else None
