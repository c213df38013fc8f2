"""Scripted servers that speak providers' own formats. They play replies in the chat form of `tests.support.chat`.

The formats come from the providers' docs and SDKs, and have not been tried against the real services.
"""

import asyncio
import json
import struct
import zlib

from aiohttp import web

from tests.support.vendors import Anthropic
from tests.support.vendors.vendor import RefusedError, demand, parsed, sse

KEY = "dummy-provider-key"


def _calls(reply):
    return [(call["id"], *call["function"].values()) for call in reply["message"].get("tool_calls", [])]


def _closed(arguments):
    """As providers give a call that was cut off."""
    return given if isinstance(given := parsed(arguments), dict) else json.loads(arguments + "}")


class Provider:
    """A reply may have `error` and `status`, or a `fault` in mid-stream: `ends`, `drops`, `errs` or `hangs`."""

    stream_type = "text/event-stream"

    def __init__(self):
        self.hung, self.left = asyncio.Event(), asyncio.Event()
        self.script()

    def script(self, *replies):
        self.replies, self.seen, self.requests = replies, [], []

    async def handle(self, request):
        if request.path == "/token":
            return web.json_response({"access_token": KEY, "expires_in": 3600, "token_type": "Bearer"})
        self.requests.append(request)
        self.seen.append(body := await request.json())
        reply = self.replies[min(len(self.seen), len(self.replies)) - 1]
        if "error" in reply:
            return web.json_response(self.error(reply["error"]), status=reply["status"], headers={"retry-after": "7"})
        try:
            streamed = self.check(request, body)
            written = self.events(body, reply) if streamed else self.plain(body, reply)
        except RefusedError as refusal:
            return web.json_response(self.error(str(refusal)), status=400)
        return await self._stream(request, written, reply) if streamed else web.json_response(written)

    async def _stream(self, request, parts, reply):
        fault, said_late = reply.get("fault"), reply.get("message_of_fault", "Overloaded.")
        response = web.StreamResponse(headers={"content-type": self.stream_type})
        await response.prepare(request)
        said, ending = parts
        await response.write(said)
        if fault == "hangs":
            self.hung.set()
            try:
                await asyncio.Event().wait()
            finally:
                self.left.set()
        elif fault == "drops":
            request.transport.close()
        elif fault != "ends":
            await response.write(self.late_error(said_late) if fault else ending)
        return response


class Claude(Provider):
    name, model = "anthropic", "claude-sonnet-4-5"

    def __init__(self):
        super().__init__()
        self.vendor = Anthropic()

    def check(self, request, body):
        demand(request.path == "/v1/messages" and request.headers["x-api-key"] == KEY, "wrong route or key")
        return body.get("stream")

    def plain(self, body, reply):
        self.vendor.served += 1
        self.vendor.thinks = "thinking" in body
        return self.vendor.write(body, reply, self.vendor.check(body))

    def events(self, body, reply):
        events = self.vendor.events(self.plain(body, reply))
        return sse(events[:-2]), sse(events[-2:])

    def error(self, message):
        return {"type": "error", "error": {"type": "overloaded_error", "message": message}}

    def late_error(self, message):
        return sse([self.error(message)])


class Gemini(Provider):
    name, model = "gemini", "gemini-3-flash-preview"

    def check(self, request, body):
        path, _, action = request.path.partition(":")
        demand(self.admits(path, request.headers), "wrong route or key")
        for content in body["contents"]:
            calls = [part for part in content["parts"] if {"functionCall", "function_call"} & set(part)]
            demand(not calls or calls[0].get("thoughtSignature"), "Function call is missing a thought_signature")
        return action == "streamGenerateContent"

    def admits(self, path, headers):
        return path == f"/v1beta/models/{self.model}" and headers["x-goog-api-key"] == KEY

    def _parts(self, reply):
        text = [{"text": reply["message"]["content"]}] if reply["message"]["content"] else []
        calls = [{"functionCall": {"name": name, "args": _closed(given)}} for _, name, given in _calls(reply)]
        return text + [call | {"thoughtSignature": "c2lnbmVk"} for call in calls[:1]] + calls[1:]

    def _response(self, parts, reply=None):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        if reply is None:
            return {"candidates": [candidate]}
        candidate["finishReason"] = "MAX_TOKENS" if reply["finish_reason"] == "length" else "STOP"
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
        return {"candidates": [candidate], "usageMetadata": usage}

    def plain(self, body, reply):
        return self._response(self._parts(reply), reply)

    def events(self, body, reply):
        said = b"".join(self._event(self._response([part])) for part in self._parts(reply))
        return said, self._event(self._response([{"text": ""}], reply))

    def _event(self, data):
        return f"data: {json.dumps(data)}\r\n\r\n".encode()

    def error(self, message):
        return {"error": {"code": 503, "message": message, "status": "UNAVAILABLE"}}

    def late_error(self, message):
        return self._event(self.error(message))


class Vertex(Gemini):
    name = "vertex"

    def admits(self, path, headers):
        wanted = f"/projects/shop/locations/europe-west4/publishers/google/models/{self.model}"
        return path.endswith(wanted) and headers["authorization"] == f"Bearer {KEY}"


class Bedrock(Provider):
    name, model = "bedrock", "amazon.nova-pro-v1:0"
    stream_type = "application/vnd.amazon.eventstream"
    _USAGE = {"usage": {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}, "metrics": {"latencyMs": 1}}  # noqa: RUF012

    def check(self, request, body):
        path, _, action = request.path.rpartition("/")
        signature = request.headers["authorization"]
        demand(path == f"/model/{self.model}", "wrong route")
        demand(signature.startswith("AWS4-HMAC-SHA256 Credential=dummy-id/") and "/eu-west-1/" in signature, "unsigned")
        return action == "converse-stream"

    def _reason(self, reply):
        return {
            "stopReason": {"length": "max_tokens", "tool_calls": "tool_use"}.get(reply["finish_reason"], "end_turn")
        }

    def plain(self, body, reply):
        content = [{"text": reply["message"]["content"]}] if reply["message"]["content"] else []
        content += (
            {"toolUse": {"toolUseId": call_id, "name": name, "input": _closed(given)}}
            for call_id, name, given in _calls(reply)
        )
        return {"output": {"message": {"role": "assistant", "content": content}}, **self._reason(reply), **self._USAGE}

    def events(self, body, reply):
        events = [("messageStart", {"role": "assistant"})]
        if text := reply["message"]["content"]:
            where = {"contentBlockIndex": 0}
            events += [("contentBlockDelta", where | {"delta": {"text": text}}), ("contentBlockStop", where)]
        for index, (call_id, name, given) in enumerate(_calls(reply), bool(text)):
            where = {"contentBlockIndex": int(index)}
            events.append(("contentBlockStart", where | {"start": {"toolUse": {"toolUseId": call_id, "name": name}}}))
            for piece in (given[:5], given[5:]):
                events.append(("contentBlockDelta", where | {"delta": {"toolUse": {"input": piece}}}))
            events.append(("contentBlockStop", where))
        ending = [("messageStop", self._reason(reply)), ("metadata", self._USAGE)]
        return [b"".join(self._frame("event", *event) for event in part) for part in (events, ending)]

    def _frame(self, kind, name, payload):
        named = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
        headers = b"".join(
            bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for key, value in named.items()
        )
        body = json.dumps(payload, separators=(",", ":")).encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
        return message + struct.pack(">I", zlib.crc32(message))

    def error(self, message):
        return {"message": message}

    def late_error(self, message):
        return self._frame("exception", "modelStreamErrorException", self.error(message))


class Ollama(Provider):
    name, model = "ollama", "qwen3:8b"
    stream_type = "application/x-ndjson"

    def check(self, request, body):
        demand(request.path == "/api/chat" and body["model"] == self.model, "wrong route or model")
        demand(body["options"]["num_ctx"] == 32768, "the configured option is missing")
        return body["stream"]

    def _line(self, message, reply=None):
        line = {"model": self.model, "message": {"role": "assistant", "content": "", **message}, "done": bool(reply)}
        reason = "length" if reply and reply["finish_reason"] == "length" else "stop"
        return line | ({"done_reason": reason, "prompt_eval_count": 100, "eval_count": 10} if reply else {})

    def _said(self, reply):
        calls = [{"function": {"name": name, "arguments": _closed(given)}} for _, name, given in _calls(reply)]
        said = {"content": reply["message"]["content"], "tool_calls": calls}
        return {key: value for key, value in said.items() if value}

    def plain(self, body, reply):
        return self._line(self._said(reply), reply)

    def events(self, body, reply):
        lines = [self._line({key: value}) for key, value in self._said(reply).items()]
        return b"".join(map(self._encoded, lines)), self._encoded(self._line({}, reply))

    def _encoded(self, line):
        return json.dumps(line).encode() + b"\n"

    def error(self, message):
        return {"error": message}

    def late_error(self, message):
        return self._encoded(self.error(message))


PROVIDERS = {provider.name: provider for provider in (Claude, Gemini, Vertex, Bedrock, Ollama)}
