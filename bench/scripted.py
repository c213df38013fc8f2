"""Chat replies for the scripted servers of the load and cluster benchmarks."""

import json
from collections.abc import Iterator
from typing import Any

from aiohttp import web

Json = dict[str, Any]

_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "m"}
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def calling(name: str, arguments: Json | str, call_id: str, text: str | None = None) -> Json:
    function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    return {
        "role": "assistant",
        "content": text,
        "tool_calls": [{"id": call_id, "type": "function", "function": function}],
    }


def plain(message: Json) -> web.Response:
    choice = {"index": 0, "message": message, "finish_reason": _finish(message)}
    return web.json_response({**_HEAD, "object": "chat.completion", "choices": [choice], "usage": USAGE})


def events(message: Json, width: int = 5) -> Iterator[bytes]:
    text = message.get("content") or ""
    yield _event({"role": "assistant", "content": text[:width]})
    yield from (_event({"content": text[at : at + width]}) for at in range(width, len(text), width))
    yield from (
        _event({"tool_calls": [{**call, "index": at}]}) for at, call in enumerate(message.get("tool_calls", ()))
    )
    yield _event({}, _finish(message)) + b"data: [DONE]\n\n"


async def open_stream(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    return response


def application(handler: Any) -> web.Application:
    app = web.Application(client_max_size=2**27)
    app.router.add_post("/v1/chat/completions", handler)
    return app


def _finish(message: Json) -> str:
    return "tool_calls" if message.get("tool_calls") else "stop"


def _event(delta: Json, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return b"data: %b\n\n" % json.dumps({**_HEAD, "object": "chat.completion.chunk", "choices": [choice]}).encode()
