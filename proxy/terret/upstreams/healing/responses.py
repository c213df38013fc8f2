"""Passes over a Responses history."""

import re
from collections import defaultdict

from terret.core.jsontext import JsonObject, loads
from terret.dialects.loose import string, text_of
from terret.upstreams.healing.mending import SYSTEM_ROLES, Entries, Ids, Mending, as_users, rounds, with_one_system
from terret.upstreams.healing.profiles import Demand

_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_SHORT_ID = re.compile(r".{1,64}", re.DOTALL)


def heal_responses(items: Entries, fields: JsonObject, mending: Mending) -> Entries:
    """`fields` are the request's other members, unparsed. `instructions` may be changed in place."""
    demands = mending.demands
    continued = any(name in fields and loads(fields[name]) for name in ("previous_response_id", "conversation"))
    if Demand.ARGUMENTS in demands:
        items = [mending.with_sound_arguments(item) if item.get("type") == "function_call" else item for item in items]
    if Demand.ONE_SYSTEM in demands and continued:
        items = [as_users(item, mending) if item.get("role") in SYSTEM_ROLES else item for item in items]
    elif Demand.ONE_SYSTEM in demands:
        items = _under_instructions(with_one_system(items, mending), fields, mending)
    if continued or any(map(_is_reference, items)):  # the server has calls that cannot be seen from here
        return items
    if Demand.PAIRS in demands:
        items = _paired(items, mending)
    if Demand.SHORT_IDS in demands:
        items = _short_ids(items, mending)
    return items


def _is_reference(item: JsonObject) -> bool:
    return item.get("type") in ("item_reference", "compaction") or not (item.get("type") or item.get("role"))


def _under_instructions(items: Entries, fields: JsonObject, mending: Mending) -> Entries:
    """A server makes a system message of `instructions`, so one in the input would be the second."""
    instructions = string(loads(fields.get("instructions", "null")))
    if not (instructions and items and items[0].get("role") in SYSTEM_ROLES):
        return items
    mending.did("system")
    fields["instructions"] = f"{instructions}\n\n{text_of(items[0].get('content'))}"
    return items[1:]


def _is_models(item: JsonObject) -> bool | None:
    """The results of the server's own tools stand in the middle of the model's turn."""
    if "role" in item:
        return bool(item["role"] == "assistant")
    kind = string(item.get("type"))
    return False if kind in _RESULTS else None if kind.endswith(("_output", "_response", "_tools")) else True


def _paired(items: Entries, mending: Mending) -> Entries:
    """A result may stand anywhere before the model's next turn, and that of an `async` call later still."""
    unhurried = {string(item.get("call_id")) for item in items if item.get("async")}
    healed: Entries = []
    for spoken, answers in rounds(items, _is_models):
        waiting: defaultdict[str, Entries] = defaultdict(list)
        for call in spoken:
            if call.get("type") in _CALLS and not call.get("async"):
                waiting[string(call.get("call_id"))].append(call)
        placed = []
        for item in answers:
            name = string(item.get("call_id"))
            if item.get("type") in _RESULTS and waiting[name]:
                waiting[name].pop()
            elif item.get("type") in _RESULTS and name and name not in unhurried:
                item = {"role": "user", "content": mending.stray_result(item.get("output"), "input_text")}
            placed.append(item)
        healed += [*spoken, *(_stand_in(call, mending) for calls in waiting.values() for call in calls), *placed]
    return healed


def _stand_in(call: JsonObject, mending: Mending) -> JsonObject:
    return {"type": f"{call['type']}_output", "call_id": call.get("call_id"), "output": mending.missing_result()}


def _short_ids(items: Entries, mending: Mending) -> Entries:
    def shortened(item: JsonObject) -> JsonObject:
        return Ids(_SHORT_ID, mending).call(item, "call_id")

    return [
        shortened(item) if item.get("type") in _CALLS + _RESULTS and item.get("call_id") else item for item in items
    ]
