"""Healing a Responses history."""

import re
from collections import defaultdict

from terret.core.jsontext import JsonObject, loads
from terret.dialects.content import text_of
from terret.dialects.healing import (
    SYSTEM_ROLES,
    Demand,
    Entries,
    HealingContext,
    IdRewriter,
    rounds,
    system_as_user,
    with_one_system,
)
from terret.dialects.untyped_json import string

_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_SHORT_ID = re.compile(r".{1,64}", re.DOTALL)


def heal_responses(items: Entries, fields: JsonObject, healing: HealingContext) -> Entries:
    """`fields` are the request's other members, unparsed. `instructions` may be changed in place."""
    demands = healing.demands
    continued = any(name in fields and loads(fields[name]) for name in ("previous_response_id", "conversation"))
    if Demand.ARGUMENTS in demands:
        items = [healing.with_valid_arguments(item) if item.get("type") == "function_call" else item for item in items]
    if Demand.ONE_SYSTEM in demands and continued:
        items = system_as_user(items, healing)
    elif Demand.ONE_SYSTEM in demands:
        items = _under_instructions(with_one_system(items, healing), fields, healing)
    if continued or any(map(_is_reference, items)):  # the server has calls that cannot be seen from here
        return items
    if Demand.PAIRS in demands:
        items = _paired(items, healing)
    if Demand.SHORT_IDS in demands:
        items = [_short_id(item, healing) for item in items]
    return items


def _is_reference(item: JsonObject) -> bool:
    return item.get("type") in ("item_reference", "compaction") or not (item.get("type") or item.get("role"))


def _under_instructions(items: Entries, fields: JsonObject, healing: HealingContext) -> Entries:
    """A server makes a system message of `instructions`, so one in the input would be the second."""
    instructions = string(loads(fields.get("instructions", "null")))
    if not (instructions and items and items[0].get("role") in SYSTEM_ROLES):
        return items
    healing.record("system")
    fields["instructions"] = f"{instructions}\n\n{text_of(items[0].get('content'))}"
    return items[1:]


def _from_model(item: JsonObject) -> bool | None:
    """The results of the server's own tools stand in the middle of the model's turn."""
    if "role" in item:
        return bool(item["role"] == "assistant")
    kind = string(item.get("type"))
    return False if kind in _RESULTS else None if kind.endswith(("_output", "_response", "_tools")) else True


def _paired(items: Entries, healing: HealingContext) -> Entries:
    """A result may stand anywhere before the model's next turn, and that of an `async` call later still."""
    asynchronous = {string(item.get("call_id")) for item in items if item.get("async")}
    healed: Entries = []
    for spoken, answers in rounds(items, _from_model):
        waiting: defaultdict[str, Entries] = defaultdict(list)
        for call in spoken:
            if call.get("type") in _CALLS and not call.get("async"):
                waiting[string(call.get("call_id"))].append(call)
        placed = []
        for item in answers:
            name = string(item.get("call_id"))
            if item.get("type") in _RESULTS and waiting[name]:
                waiting[name].pop()
            elif item.get("type") in _RESULTS and name and name not in asynchronous:
                item = {"role": "user", "content": healing.stray_result(item.get("output"), "input_text")}
            placed.append(item)
        healed += [*spoken, *(_missing_result(call, healing) for calls in waiting.values() for call in calls), *placed]
    return healed


def _missing_result(call: JsonObject, healing: HealingContext) -> JsonObject:
    return {"type": f"{call['type']}_output", "call_id": call.get("call_id"), "output": healing.missing_result()}


def _short_id(item: JsonObject, healing: HealingContext) -> JsonObject:
    has_id = item.get("type") in _CALLS + _RESULTS and item.get("call_id")
    return IdRewriter(_SHORT_ID, healing).call(item, "call_id") if has_id else item
