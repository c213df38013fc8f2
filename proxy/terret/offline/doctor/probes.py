"""Small requests that show what a server and model do with tools.

Where it can, a probe goes by the server's count of prompt tokens, which does not depend on how able the model is. What
the model says is the second witness, for servers that do not count.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.layers.realization.server_errors import complaint_in, overflow_in
from terret.offline.doctor.server import Response, Server

Tools = Literal["seen", "dropped", "refused"]
Calls = Literal["parsed", "left-as-text", "unreadable", "none-made", "untested"]
History = Literal["shown", "dropped", "refused", "untested"]
Schema = Literal["enforced", "ignored", "refused"]
Context = Literal["whole", "cut", "refused", "last-message-only", "unknown"]

LONG_PROMPT_WORDS = 5000
"""More than fits in 4,096 tokens, which is the context that many local servers start with."""

_TOOL = "locate_parcel_v7"
_PARAMETERS = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
_DEFINITION = {"name": _TOOL, "description": "Find out where a parcel is now.", "parameters": _PARAMETERS}
_TOOLS = {"tools": [{"type": "function", "function": _DEFINITION}]}
_QUESTION = {"role": "user", "content": "Where is parcel K42? Use your tool to find out."}
_SECRET = "marigold"
_NOTICEABLE_TOKENS = 20


class Diagnosis(Struct, frozen=True):
    tools: Tools
    calls: Calls
    history: History
    schema: Schema
    context: Context
    context_tokens: int = 0
    """Where the context was cut or refused, if the server showed it."""


def needs_emulation(tools: Tools, calls: Calls, history: History) -> bool:
    return (tools, calls, history) != ("seen", "parsed", "shown")


async def diagnose(server: Server, progress: Callable[[str], None]) -> Diagnosis:
    """Raises `UserError` if the server cannot be tested."""
    progress("Reaching the server")
    bare = await server.greet({"messages": [_QUESTION]})
    progress("Offering a tool")
    tools, calls = await _probe_tools(server, bare.prompt_tokens)
    progress("Showing the model an earlier call")
    history = await _probe_history(server) if tools == "seen" else "untested"
    progress("Setting a JSON Schema")
    schema = await _probe_schema(server, beside={} if needs_emulation(tools, calls, history) else _TOOLS)
    if "refused" in (tools, history, schema):
        await server.greet({"messages": [_QUESTION]})  # a server that has crashed refuses everything
    progress("Sending a long prompt, which can take minutes with no GPU")
    return Diagnosis(tools, calls, history, schema, *await _probe_context(server))


async def _probe_tools(server: Server, bare_tokens: int) -> tuple[Tools, Calls]:
    response = await server.ask({"messages": [_QUESTION], **_TOOLS}, 80)
    if response.draft is None:
        return ("refused", "untested") if complaint_in(response.error) is None else ("seen", "unreadable")
    if any(call.name == _TOOL for call in response.draft.calls):
        return "seen", "parsed"
    if _TOOL in response.draft.text and "K42" in response.draft.text.partition(_TOOL)[2]:
        return "seen", "left-as-text"
    seen = _TOOL in response.said or response.prompt_tokens - bare_tokens > _NOTICEABLE_TOKENS
    return ("seen", "none-made") if seen else ("dropped", "untested")


async def _probe_history(server: Server) -> History:
    """Two histories differ only in an earlier call's arguments. A template that drops calls makes them one prompt."""

    def history(code: str) -> JsonObject:
        function = {"name": _TOOL, "arguments": dumps_text({"code": code})}
        call = {"id": "probe0001", "type": "function", "function": function}
        messages = [
            {"role": "user", "content": "Look up any parcel. Then tell me the first word of the code that you used."},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": "It is in Leeds."},
        ]
        return {"messages": messages, **_TOOLS}

    short = await server.ask(history("K"), 1)
    long = await server.ask(history(" ".join([_SECRET] * 2 * _NOTICEABLE_TOKENS)), 32)
    if long.draft is None:
        return "refused"
    grew = short.prompt_tokens > 0 and long.prompt_tokens - short.prompt_tokens > _NOTICEABLE_TOKENS
    return "shown" if grew or _SECRET in long.said.lower() else "dropped"


async def _probe_schema(server: Server, beside: JsonObject) -> Schema:
    """The prompt gives no hint of what the schema demands, so only a server that enforces it gets that reply."""
    wanted = {"name": _SECRET}
    branch = {"type": "object", "properties": {"name": {"enum": [_SECRET]}}, "required": ["name"]}
    schema = {"anyOf": [branch | {"additionalProperties": False}]}
    output = {"type": "json_schema", "json_schema": {"name": "call", "schema": schema}}
    messages = [{"role": "user", "content": "Say hello."}]
    response = await server.ask({"messages": messages, "response_format": output, **beside}, 32)
    if response.draft is None:
        return "refused"
    return "enforced" if loads_object(response.draft.text) == wanted else "ignored"


async def _probe_context(server: Server) -> tuple[Context, int]:
    sentence = "The cart went down the road and on to the town."
    filler = " ".join([sentence] * (LONG_PROMPT_WORDS // len(sentence.split()) + 1))
    response = await _ask_for_password(server, filler)
    if response.draft is None:
        overflow = overflow_in(response.error)
        return ("refused", overflow.context) if overflow else ("unknown", 0)
    if _SECRET in response.said.lower() or response.prompt_tokens >= LONG_PROMPT_WORDS:
        return "whole", 0
    if not response.prompt_tokens:
        return "unknown", 0
    # If a short conversation fares no better, the fault is not its length.
    short = await _ask_for_password(server, sentence)
    alike = short.prompt_tokens == response.prompt_tokens and _SECRET not in short.said.lower()
    return ("last-message-only" if alike else "cut"), 0


async def _ask_for_password(server: Server, story: str) -> Response:
    messages = [
        {"role": "user", "content": f"The password is {_SECRET}. Here is a story. {story}"},
        {"role": "assistant", "content": "I have read it."},
        {"role": "user", "content": "What is the password? Answer in one word."},
    ]
    return await server.ask({"messages": messages}, 16)
