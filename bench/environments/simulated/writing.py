"""A move as it goes on the wire, and the ways in which small models miswrite a call."""

import json
import re
from random import Random

from bench.environments.simulated.view import Act, Move
from terret.core.jsontext import JsonObject


def with_wrong_digit(act: Act, random: Random) -> Act:
    """The last digit of one argument is off by one."""
    keys = [key for key, value in act.arguments.items() if re.search(r"\d", str(value))]
    if not keys:
        return act
    key = random.choice(keys)
    value = act.arguments[key]
    wrong = value + 1 if not isinstance(value, str) else re.sub(r"\d(?=\D*$)", lambda d: str(int(d[0]) ^ 1), value)
    return Act(act.tool, act.arguments | {key: wrong})


def message_of(move: Move, garble: str | None, call_id: str) -> JsonObject:
    if isinstance(move, str):
        return {"role": "assistant", "content": move}
    if garble == "as-text":
        call = json.dumps({"name": move.tool, "arguments": move.arguments})
        return {"role": "assistant", "content": f"<tool_call>\n{call}\n</tool_call>"}
    name = f"functions.{move.tool}" if garble == "prefixed-name" else move.tool
    function = {"name": name, "arguments": _written(move.arguments, garble)}
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": call_id, "type": "function", "function": function}],
    }


def _written(arguments: JsonObject, garble: str | None) -> str:
    match garble:
        case "python-literal":
            return repr(arguments)
        case "trailing-comma" if arguments:
            return json.dumps(arguments)[:-1] + ",}"
        case "quoted-number":
            arguments = {key: str(value) for key, value in arguments.items()}
        case "camel-case":
            arguments = {re.sub("_(.)", lambda found: found[1].upper(), key): arguments[key] for key in arguments}
        case "dropped-argument":
            arguments = dict(list(arguments.items())[:-1])
    return json.dumps(arguments)
