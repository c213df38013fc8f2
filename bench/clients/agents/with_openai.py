"""The SDK has no loop of its own. This is the usual one, on stored responses, and it reports a tool's errors."""

import json

from openai import OpenAI
from tools import TASK, TERRET, look, record

client = OpenAI(base_url=f"{TERRET}/v1")
functions = {"record": (record, "number", "integer"), "look": (look, "place", "string")}
tools = [
    {"type": "function", "name": name, "parameters": {"properties": {key: {"type": kind}}, "required": [key]}}
    for name, (_, key, kind) in functions.items()
]


def result(call):
    try:
        output = functions[call.name][0](**json.loads(call.arguments))
    except (KeyError, TypeError, ValueError) as error:
        output = f"Error: {error!r}"
    return {"type": "function_call_output", "call_id": call.call_id, "output": output}


response = client.responses.create(model="m", tools=tools, input=TASK)
while results := [result(item) for item in response.output if item.type == "function_call"]:
    response = client.responses.create(model="m", tools=tools, input=results, previous_response_id=response.id)
print(response.output_text)
