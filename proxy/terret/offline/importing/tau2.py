"""tau2-bench's results, as chat transcripts: what the agent saw, without the user's own tool calls."""

from collections.abc import Iterator
from typing import Any

from terret.core.jsontext import JsonObject, dumps_text
from terret.dialects.untyped_json import mapping, mappings


def simulations(results: JsonObject) -> Iterator[JsonObject]:
    info = mapping(results.get("info"))
    policy = mapping(info.get("environment_info")).get("policy")
    model = mapping(info.get("agent_info")).get("llm")
    keys = {str(task.get("id")): task.get("evaluation_criteria") for task in mappings(results.get("tasks"))}
    for run in map(mapping, results["simulations"]):
        answer_key = keys.get(str(run.get("task_id")))
        yield {**simulation({**run, "policy": run.get("policy") or policy}), "model": model, "answer_key": answer_key}


def simulation(run: JsonObject) -> JsonObject:
    messages = [chat for message in mappings(run.get("messages")) for chat in _as_chat(message)]
    if run.get("policy") and not any(message["role"] == "system" for message in messages):
        messages.insert(0, {"role": "system", "content": run["policy"]})
    reward = mapping(run.get("reward_info")).get("reward")
    return {"id": run.get("id"), "task": run.get("task_id"), "reward": reward, "messages": messages}


def _as_chat(message: JsonObject) -> Iterator[JsonObject]:
    role, content, calls = message.get("role"), message.get("content"), mappings(message.get("tool_calls"))
    if "tool_messages" in message:
        for inner in mappings(message["tool_messages"]):
            yield from _as_chat(inner)
    elif role == "tool":
        if message.get("requestor") != "user":
            yield {"role": "tool", "tool_call_id": message.get("tool_call_id", message.get("id")), "content": content}
    elif not calls:
        yield {"role": role, "content": content}
    elif role == "assistant":
        yield {"role": role, "content": content, "tool_calls": [_chat_call(call) for call in calls]}


def _chat_call(call: JsonObject) -> Any:
    function = call.get("function") or {"name": call.get("name"), "arguments": dumps_text(call.get("arguments"))}
    return {"id": call.get("id"), "type": "function", "function": function}
