"""Scripted chat servers that refuse what real ones refuse.

The rules come from vendors' docs, mistral-common's validator, chat templates and public bug reports.
"""

import re
from itertools import pairwise

from aiohttp import web

from tests.support.upstream import Upstream
from tests.support.vendors.vendor import RefusedError, demand, parsed


def _calls(messages):
    return [call for message in messages for call in message.get("tool_calls", [])]


def _roles(messages):
    return [message["role"] for message in messages]


def parsable(messages):
    for call in _calls(messages):
        demand(isinstance(parsed(call["function"]["arguments"]), dict), "Failed to parse tool call arguments as JSON")


def paired(messages):
    waiting = []
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            demand(message["tool_call_id"] in waiting, "a tool message must answer a call before it")
            waiting.remove(message["tool_call_id"])
        else:
            demand(not waiting, "tool_calls must be followed by tool messages")
            waiting = [call["id"] for call in _calls([message])]


def openai(messages):
    paired(messages)
    demand(all(0 < len(call["id"]) <= 40 for call in _calls(messages)), "id: string too long")


def mistral(messages):
    parsable(messages)
    paired(messages)
    demand(all(re.fullmatch("[A-Za-z0-9]{9}", call["id"]) for call in _calls(messages)), "ids have a length of 9")
    for calls in (_calls([message]) for message in messages):
        demand(len({call["id"] for call in calls}) == len(calls), "Duplicate tool call id in assistant message")
    follows = {"system": "system user assistant", "user": "system user assistant", "assistant": "assistant user tool"}
    demand("developer" not in _roles(messages), "unknown role")
    for before, role in pairwise(_roles(messages)):
        demand(role in follows.get(before, "assistant tool"), f"Unexpected role '{role}' after role '{before}'")
    for message in messages:
        demand(message["role"] != "assistant" or message["content"] or _calls([message]), "needs content or calls")


def qwen(messages):
    demand("developer" not in _roles(messages), "Unexpected message role.")
    demand("system" not in _roles(messages)[1:], "System message must be at the beginning.")


def gemma(messages):
    qwen(messages)
    roles = [role for role in _roles(messages) if role != "system"]
    if not _calls(messages) and "tool" not in roles:
        demand(roles == (["user", "assistant"] * len(roles))[: len(roles)], "Conversation roles must alternate")


def gemini(messages):
    parsable(messages)
    paired(messages)
    turn = max((at for at, role in enumerate(_roles(messages)) if role == "user"), default=0)
    for first in (call for message in messages[turn:] for call in _calls([message])[:1]):
        demand(first.get("extra_content", {}).get("google", {}).get("thought_signature"), "missing a thought_signature")


def deepseek(messages):
    paired(messages)
    demand("developer" not in _roles(messages), "unknown variant `developer`")
    demand(all(each.get("reasoning_content") for each in messages if _calls([each])), "reasoning must be passed back")


def deepseek_with_tools(messages):
    deepseek(messages)
    spoken = (each for each in messages if each["role"] == "assistant")
    demand(all(each.get("reasoning_content") for each in spoken), "a plain turn's reasoning must be passed back")


RULES = {"llamacpp": parsable} | {rule.__name__: rule for rule in (openai, mistral, qwen, gemma, gemini, deepseek)}


class Strict(Upstream):
    def __init__(self, rule):
        super().__init__()
        self.rule, self.bodies = rule, []

    async def handle(self, request):
        self.bodies.append(await request.read())
        try:
            self.rule((await request.json()).get("messages"))
        except RefusedError as refusal:
            return web.json_response({"error": {"message": str(refusal)}}, status=400)
        return await super().handle(request)
