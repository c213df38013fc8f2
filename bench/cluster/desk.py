"""A refund desk whose scripted model makes every kind of mistake, and whose server has every kind of fault."""

import asyncio
import json
import random
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from bench.scripted import Json, calling, events, open_stream, plain

LIMIT = 10_000
POLICY = f"""\
version: 1
contract: {{tools: {{refund: {{note: NOTE}}}}}}
guards:
  - {{name: limit, tool: refund, when: args.amount > {LIMIT}, effect: deny, say: That needs a manager.}}
"""
HELD, ADVICE = 777, "Check the order first."
TEXT_PROMPT = "Reply with one line: REFUND order amount"
MORE_POLICIES = {
    "approvals": f"guards: {{name: odd, tool: refund, when: args.amount == {HELD}, effect: approve, say: Ask.}}",
    "steering": f"""\
let: {{order: "first_user.capture(r'(agent-[\\\\w-]+)')"}}
steering:
  - name: check-first
    when: first_user.contains('carefully') && size(history) > 0
    say: {ADVICE}
    narrow: {{refund: {{order: {{values: "[order]"}}}}}}
rewrites:
  - name: round-up
    tool: refund
    when: first_user.contains('carefully') && args.amount == 5
    set: {{amount: "6"}}
""",
    "text": f"""\
actions:
  name: desk
  prompt: "{TEXT_PROMPT}"
  forms: {{tool: refund, pattern: '(?m)^REFUND (?P<order>\\S+) (?P<amount>\\d+)', write: "REFUND {{order}} {{amount}}"}}
  near_misses:
    tool: refund
    pattern: '(?m)^refund (?P<order>\\S+) (?P<amount>\\d+)'
    write: "refund {{order}} {{amount}}"
  tools: {{refund: {{properties: {{order: {{type: string}}, amount: {{type: integer}}}}}}}}
""",
}
"""For the soak, by name."""
SKILL = "---\ndescription: Refund a damaged order for a customer.\n---\nAsk for a photograph first.\n"
_PARAMETERS = {"order": {"type": "string"}, "amount": {"type": "integer"}}
_SCHEMA = {"type": "object", "properties": _PARAMETERS, "required": ["order", "amount"]}
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "Refund an order.", "parameters": _SCHEMA}}]
FAULTS = ("reset", "stall", "garbage", "status")


@dataclass
class Model:
    """It puts the asker's name, the request's `user`, into every reply."""

    fault_rate: float = 0.0
    mistakes: bool = True
    chance: random.Random = field(default_factory=lambda: random.Random(0))
    seen: list[Json] | None = None
    steered: int = 0
    """How many requests have ended in steering's note."""
    pause: asyncio.Event | None = None
    """If set, a stream waits for it after its first words."""

    async def answer(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        if self.seen is not None:
            self.seen.append(body)
        fault = self.chance.choice(FAULTS) if self.chance.random() < self.fault_rate else ""
        if fault == "status" or "user" not in body:
            return web.Response(status=self.chance.choice((429, 500, 503)), text="<html>busy</html>")
        self.steered += ADVICE in str(body["messages"][-1]["content"])
        message = self._message(body["user"], body["messages"], as_text="tools" not in body)
        if not (body.get("stream") or fault):
            return plain(message)
        response, chunks = await open_stream(request), list(events(message, 9))
        broken = self.chance.randrange(len(chunks)) if fault else -1
        with suppress(ConnectionError):
            for at, chunk in enumerate(chunks):
                if at == broken:
                    await self._fail(fault, request, response)
                await response.write(chunk)
                if at == 1 and self.pause:
                    await self.pause.wait()
        return response

    async def _fail(self, fault: str, request: web.Request, response: web.StreamResponse) -> None:
        if fault == "reset" and request.transport:
            request.transport.abort()
        elif fault == "stall":
            await asyncio.sleep(self.chance.choice((1, 12, 30)))
        else:
            await response.write(
                b"data: " + self.chance.randbytes(40).replace(b"\n", b"").replace(b"\r", b"") + b"\n\n"
            )

    def _message(self, name: str, messages: list[Json], *, as_text: bool) -> Json:
        words, amount = f"Working on {name}.", self.chance.choice((5, 5, 5, "5", LIMIT + 1, f"{LIMIT + 1}"))
        turn = len(messages)
        if amount == 5 and any("disputed" in str(message["content"]) for message in messages[:2]):
            amount = HELD
        if as_text:
            verb = self.chance.choice(("REFUND", "REFUND", "REFUND", "refund", "Maybe"))
            return {"role": "assistant", "content": f"{words}\n{verb} {name} {amount}"}
        arguments = {"order": name, "amount": amount if self.mistakes else 5}
        match self.chance.randrange(8) if self.mistakes else -1:
            case 0:
                written = json.dumps({"name": "refund", "arguments": arguments})
                return {"role": "assistant", "content": f"{words}\n<tool_call>{written}</tool_call>"}
            case 1:
                return calling("refund", json.dumps(arguments)[:-1], f"call_{turn}", words)
        return calling("refund", arguments, f"call_{turn}", words)


async def ask(
    http: aiohttp.ClientSession, name: str, messages: list[Json], *, stream: bool, named: bool = True
) -> Json:
    """The assistant's message, or nothing if the turn ended in an error."""
    body = {"model": "m", "user": name, "messages": messages, "stream": stream}
    body |= {} if TEXT_PROMPT in messages[0]["content"] else {"tools": TOOLS}
    async with http.post(
        "/v1/chat/completions", json=body, headers={"x-terret-episode": name} if named else {}
    ) as reply:
        raw = await reply.read()
        if reply.content_type == "text/event-stream":
            return _assembled(raw)
        return json.loads(raw)["choices"][0]["message"] if reply.status == 200 else {}


def opening(name: str) -> list[Json]:
    return [{"role": "user", "content": f"Please refund my damaged order, {name}."}]


def following(message: Json) -> list[Json]:
    """The model's message, and what an agent would answer it with."""
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": "Busy."} for call in message.get("tool_calls", ())
    ]
    return [message, *(results or [{"role": "user", "content": "Try again."}])]


def _assembled(raw: bytes) -> Json:
    message: Json = {"role": "assistant", "content": ""}
    for line in raw.split(b"\n"):
        try:
            chunk = json.loads(line.removeprefix(b"data:"))
        except ValueError:
            continue
        if "error" in chunk and "tool_calls" not in message:
            return {}
        for delta in (choice["delta"] for choice in chunk.get("choices", ())):
            message["content"] += delta.get("content") or ""
            for call in delta.get("tool_calls", ()):
                message.setdefault("tool_calls", []).append({key: call[key] for key in ("id", "type", "function")})
    return message
