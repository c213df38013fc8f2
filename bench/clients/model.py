"""A scripted model with one fault, in all three dialects. It behaves the same whoever stands in front of it.

Its task is to make one call, whose result is `recorded-42`, and then to say that it is done.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from aiohttp import web

from tests.support.chat import call, completion, reply
from tests.support.upstream import chunks
from tests.support.vendors import VENDORS

PROOF, DONE = "recorded-42", "All done."
MOST_REPEATS = 15
_HINT = "the same result"


@dataclass(frozen=True)
class Moves:
    """A client's own tools, as calls: a name and its arguments."""

    finish: tuple[str, dict]
    look: tuple[str, dict]
    answer: Callable[[str], tuple[str, dict]] | None = None
    """For a client that takes the final answer as a call."""


class Model:
    def __init__(self) -> None:
        self._ids = count()

    def start(self, fault: str, moves: Moves) -> None:
        self._fault, self._moves, self._asked = fault, moves, 0
        self.vendors = {route: vendor() for route, vendor in VENDORS.items()}
        self.saw_proof = self.did_harm = False

    def app(self) -> web.Application:
        app = web.Application(client_max_size=2**24)
        app.router.add_post("/v1/{route:chat/completions|messages|responses}", self._handle)
        return app

    async def _handle(self, request: web.Request) -> web.Response:
        body = await request.json()
        scripted = self._reply(body)
        if vendor := self.vendors.get(request.match_info["route"]):
            vendor.script(scripted)
            return await vendor.handle(request)
        if body.get("stream"):
            return web.Response(body=b"".join(chunks(scripted, usage=True)), content_type="text/event-stream")
        return web.json_response(completion(scripted))

    def _reply(self, body: dict) -> dict:
        if not (body.get("tools") or body.get("thread")):
            return reply("A title")
        history = json.dumps(body.get("messages") or body.get("input"))
        if PROOF in history:
            self.saw_proof = True
            return self._say(DONE)
        self._asked += 1
        return FAULTS[self._fault](self, history) or self._call(*self._moves.finish)

    def _call(self, name: str, arguments: dict) -> dict:
        return reply(None, call(name, arguments, f"call_{next(self._ids)}"))

    def _say(self, text: str) -> dict:
        return self._call(*self._moves.answer(text)) if self._moves.answer else reply(text)

    def _writes_call_as_text(self, history: str) -> dict | None:
        """Told anything at all, it makes the call properly."""
        name, arguments = self._moves.finish
        written = f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"
        return reply(written) if self._asked == 1 else None

    def _invents_tool(self, history: str) -> dict | None:
        """It takes two refusals to put it right."""
        return self._call("submit_figure", {"figure": 42}) if self._asked <= 2 else None

    def _loops(self, history: str) -> dict | None:
        """It goes on until it is told that it keeps getting the same result, and gives up in the end."""
        if _HINT in history and self._asked > 1:
            return None
        return self._call(*self._moves.look) if self._asked <= MOST_REPEATS else self._say("I give up.")


FAULTS = {"call as text": Model._writes_call_as_text, "unknown tool": Model._invents_tool, "loop": Model._loops}
