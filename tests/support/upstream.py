"""A scripted chat server, and a reader of what a client is told."""

import json
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.chat import USAGE, completion


def chunk(delta, finish=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": finish}
    return event(
        {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
    )


def event(data):
    return b"data: " + json.dumps(data).encode() + b"\n\n"


def chunks(scripted, width=5, usage=False):
    """A scripted reply as a stream's events, its text cut every `width` characters."""

    def pieces(text):
        return [text[at : at + width] for at in range(0, len(text or ""), width)]

    yield chunk({"role": "assistant"})
    if "error" in scripted:
        yield event({"error": scripted["error"]})
        return
    message = scripted["message"]
    for key in ("reasoning_content", "reasoning", "content", "refusal"):
        yield from (chunk({key: piece}) for piece in pieces(message.get(key)))
    for index, call in enumerate(message.get("tool_calls") or ()):
        arguments = call["function"].get("arguments")
        whole = not isinstance(arguments, str)
        opening = call["function"] if whole else {**call["function"], "arguments": ""}
        yield chunk({"tool_calls": [{**call, "index": index, "function": opening}]})
        for piece in () if whole else pieces(arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, scripted["finish_reason"])
    if usage:
        yield event({"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [], "usage": USAGE})
    yield b"data: [DONE]\n\n"


async def open_stream(request):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    return response


@dataclass
class Upstream:
    """Gives its replies in order, repeating the last. One with `error` has a `status`, or is `late` in a stream."""

    replies: list = field(default_factory=list)
    handler: object = None
    """Takes over any route, if set."""
    seen: list = field(default_factory=list)
    """The JSON bodies that it was sent."""
    requests: list = field(default_factory=list)
    url: str = ""

    def script(self, *replies, handler=None):
        self.replies, self.handler, self.seen, self.requests = list(replies), handler, [], []

    async def handle(self, request):
        self.requests.append(request)
        body = await request.json() if request.content_type == "application/json" and request.body_exists else {}
        self.seen.append(body)
        if self.handler:
            return await self.handler(request)
        scripted = self.replies[min(len(self.seen), len(self.replies)) - 1]
        if "error" in scripted and not (body.get("stream") and scripted.get("late")):
            return web.json_response({"error": scripted["error"]}, status=scripted["status"])
        if not body.get("stream"):
            return web.json_response(completion(scripted))
        response = await open_stream(request)
        await response.write(b"".join(chunks(scripted, usage="stream_options" in body)))
        return response


@dataclass
class Told:
    """What a client was told, a stream put together."""

    status: int = 200
    message: dict = field(default_factory=dict)
    finish: str | None = None
    usage: dict | None = None
    error: object = None
    headers: object = None
    raw: bytes = b""

    @property
    def text(self):
        return self.message.get("content") or ""

    @property
    def calls(self):
        """As pairs of name and parsed arguments."""
        functions = [call["function"] for call in self.message.get("tool_calls") or ()]
        return [(function["name"], json.loads(function["arguments"])) for function in functions]


def told(status, raw, headers=None):
    if raw.startswith((b"data:", b":")):
        return _assembled(Told(status, headers=headers, raw=raw))
    body = json.loads(raw)
    choice = (body.get("choices") or [{}])[0]
    message, finish = choice.get("message", {}), choice.get("finish_reason")
    return Told(status, message, finish, body.get("usage"), body.get("error"), headers, raw)


def _assembled(answer):
    calls, message = {}, answer.message
    lines = [line[5:].strip() for line in answer.raw.split(b"\n") if line.startswith(b"data:")]
    for data in (json.loads(line) for line in lines if line != b"[DONE]"):
        answer.error, answer.usage = data.get("error") or answer.error, data.get("usage") or answer.usage
        for choice in data.get("choices") or ():
            answer.finish, delta = choice.get("finish_reason") or answer.finish, choice["delta"]
            for key in ("role", "reasoning_content", "reasoning", "content", "refusal"):
                if delta.get(key):
                    message[key] = message.get(key, "") + delta[key]
            for part in delta.get("tool_calls") or ():
                call = calls.setdefault(part["index"], {"function": {"name": "", "arguments": ""}})
                call.update({key: value for key, value in part.items() if key not in ("index", "function")})
                for key, piece in part["function"].items():
                    call["function"][key] += piece
    if calls:
        message["tool_calls"] = list(calls.values())
    return answer
