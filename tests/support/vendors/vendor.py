"""What the scripted vendors have in common."""

import json
from dataclasses import dataclass, field
from hashlib import sha256

from aiohttp import web


class RefusedError(Exception):
    """The vendor would answer 400."""


def demand(holds, otherwise):
    if not holds:
        raise RefusedError(otherwise)


def seal(*values):
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def sse(events):
    return b"".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events)


def events_in(raw):
    """A stream's events. Each must be named for its type."""
    events = []
    for lines in (block.split("\n") for block in raw.decode().split("\n\n")[:-1]):
        if not lines[0].startswith(":"):
            name, data = lines
            events.append(json.loads(data.removeprefix("data: ")))
            assert name == f"event: {events[-1]['type']}"
    return events


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


@dataclass
class Heard:
    """What a client was told, a stream already put together."""

    body: dict = field(default_factory=dict)
    parts: list = field(default_factory=list)
    """The blocks or items."""
    text: str = ""
    calls: list = field(default_factory=list)
    """Each a name and its parsed arguments."""
    ids: list = field(default_factory=list)
    error: dict | None = None


class Vendor:
    """Answers with `replies` in order, repeating the last. With `thinks`, every reply begins with sealed reasoning."""

    route = ""

    def __init__(self, *replies, thinks=False, width=5):
        self.thinks, self.width = thinks, width
        self.refusals = []
        self.served = 0
        self.script(*replies)

    def script(self, *replies):
        self.replies, self.seen, self.sent = replies, [], []

    def answer(self, raw):
        """The status, whether the body is a stream, and the body."""
        body = json.loads(raw)
        self.seen.append(body)
        self.served += 1
        self.sent.append(self._answer(body, self.replies[min(len(self.seen), len(self.replies)) - 1]))
        return self.sent[-1]

    def _answer(self, body, reply):
        try:
            context = self.check(body)
        except RefusedError as refusal:
            self.refusals.append(str(refusal))
            return (
                400,
                False,
                json.dumps(self.error({"type": "invalid_request_error", "message": str(refusal)})).encode(),
            )
        if "error" in reply and not (body.get("stream") and reply.get("late")):
            return reply["status"], False, json.dumps(self.error(reply["error"])).encode()
        if "error" in reply:
            nothing = {"message": {}, "finish_reason": "stop"}
            return 200, True, sse([self.events(self.write(body, nothing, context))[0], self.failure(reply["error"])])
        written = self.write(body, reply, context)
        return (
            (200, True, sse(self.events(written))) if body.get("stream") else (200, False, json.dumps(written).encode())
        )

    def pieces(self, text):
        return [text[at : at + self.width] for at in range(0, len(text), self.width)]

    def thought(self, reply):
        return reply["message"].get("reasoning_content") or (f"Thought {self.served}." if self.thinks else "")

    async def handle(self, request):
        """An aiohttp handler, as `rig.upstream.script(handler=...)` takes."""
        assert request.path in (f"/v1/{self.route}", "/v1/messages/count_tokens")
        status, streamed, body = self.answer(await request.read())
        if request.path.endswith("count_tokens") and status == 200:
            return web.json_response({"input_tokens": 100})
        return web.Response(
            body=body, status=status, content_type="text/event-stream" if streamed else "application/json"
        )
