"""Tools as an ordinary agent runs them: strictly, with any fault handed back to the model as the result."""

import json
from collections.abc import Sequence

import jsonschema_rs

from terret.core.jsontext import JsonObject, loads_object


class ToolError(Exception):
    """What a tool says when it will not do as asked."""


def tool(name: str, description: str, /, *, optional: Sequence[str] = (), **types: str) -> JsonObject:
    parameters = {
        "type": "object",
        "properties": {key: {"type": kind} for key, kind in types.items()},
        "required": [key for key in types if key not in optional],
    }
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def run_call(call: JsonObject, tools: Sequence[JsonObject], world: object) -> JsonObject:
    """Run the world's method of the tool's name, and give the message that holds the result."""
    name = call["function"]["name"]
    try:
        arguments = _checked(name, call["function"]["arguments"], tools)
        result = getattr(world, name)(**arguments)
    except ToolError as error:
        result = {"error": str(error)}
    return {"role": "tool", "tool_call_id": call.get("id"), "content": json.dumps(result)}


def _checked(name: str, written: str, tools: Sequence[JsonObject]) -> JsonObject:
    schema = next((one["function"]["parameters"] for one in tools if one["function"]["name"] == name), None)
    if schema is None:
        raise ToolError(f"There is no tool named {name}.")
    arguments = loads_object(written)
    if arguments is None:
        raise ToolError("The arguments are not a JSON object.")
    try:
        jsonschema_rs.validate(schema | {"additionalProperties": False}, arguments)
    except jsonschema_rs.ValidationError as error:
        raise ToolError(f"Invalid arguments: {error.message}") from None
    return arguments
