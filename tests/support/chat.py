"""Builders of chat-format requests and replies."""

import json
from pathlib import Path

from terret.dialects.chat import CHAT
from terret.dialects.parsing import read
from terret.layers.context import LayerContext
from terret.policy.rules import Rules

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def cases(name):
    """The cases of `calls` or `loops`."""
    lines = (Path(__file__).parent.parent / "data" / f"{name}.jsonl").read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in lines if line]


def tool(name, properties=None, required=(), description="", **schema):
    parameters = {"type": "object", "properties": properties or {}, "required": list(required), **schema}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def call(name, arguments, call_id="call_1"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text=None, *calls):
    return {"role": "assistant", "content": text, **({"tool_calls": list(calls)} if calls else {})}


def result(text, call_id="call_1"):
    return {"role": "tool", "tool_call_id": call_id, "content": text if isinstance(text, str) else json.dumps(text)}


def step(name, arguments, outcome, call_id="call_1"):
    """A call and its result, as two messages."""
    return [assistant(None, call(name, arguments, call_id)), result(outcome, call_id)]


def reply(text=None, *calls, finish=None):
    """A scripted reply, in the form that the cases use."""
    return {"message": assistant(text, *calls), "finish_reason": finish or ("tool_calls" if calls else "stop")}


def completion(scripted):
    choice = {"index": 0, "message": scripted["message"], "finish_reason": scripted["finish_reason"]}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m"}
    return {**head, "choices": [choice], "usage": USAGE}


def request_of(body):
    return read(CHAT, json.dumps({"model": "m", **body}).encode()).request


def draft_of(scripted):
    return CHAT.read_reply(completion(scripted)).drafts[0]


def context_of(body, rules=None, **settings):
    request, rules = request_of(body), rules or Rules()
    return LayerContext(request, rules, rules, **{"tools": request.tools, **settings})
