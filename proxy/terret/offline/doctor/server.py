"""The model server under test. A fault that would spoil every probe stops the run, with its cause."""

import re
from dataclasses import dataclass, field

from msgspec import Struct

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.core.messages import Draft
from terret.core.printable import printable
from terret.dialects.chat import CHAT
from terret.dialects.untyped_json import mapping, mappings, string
from terret.offline.models import KEY_VARIABLE, Models
from terret.upstreams.http import Http

_ROOM_TO_THINK = 4096
_NO_SUCH_MODEL = re.compile(r"model.{0,200}(?:not found|not exist|not_found)|(?:unknown|invalid|no such) model", re.I)
_LOADING = re.compile(r"loading|not ready|starting", re.IGNORECASE)
_MOST_LISTED = 10


class Response(Struct, frozen=True):
    draft: Draft | None
    """None if the server refused the request."""
    prompt_tokens: int = 0
    """0 if the server does not count them."""
    error: JsonObject = {}

    @property
    def said(self) -> str:
        """All that the model wrote."""
        draft = self.draft or Draft()
        return " ".join([draft.reasoning, draft.text, *(f"{call.name} {call.arguments}" for call in draft.calls)])


@dataclass
class Server:
    models: Models
    http: Http
    model: str
    _limit_key: str = "max_tokens"
    _sampling: JsonObject = field(default_factory=lambda: {"temperature": 0})

    async def ask(self, body: JsonObject, tokens: int) -> Response:
        """A reply of at most `tokens`, or a longer one if the model spent them all on thinking."""
        response = await self._ask(body, tokens)
        draft = response.draft
        if tokens > 1 and draft and draft.finish == "length" and (not draft.text.strip() or "<think>" in draft.text):
            return await self._ask(body, _ROOM_TO_THINK)
        return response

    async def greet(self, body: JsonObject) -> Response:
        """A request that any working server answers."""
        response = await self._ask(body, 1)
        if response.draft is None and re.search("max_completion_tokens|temperature", _message(response.error)):
            self._limit_key, self._sampling = "max_completion_tokens", {}  # OpenAI's reasoning models
            response = await self._ask(body, _ROOM_TO_THINK)
        if response.draft is None:
            raise UserError(f"The server refused a plain request for {self.model!r}: {self._quoted(response.error)}")
        return response

    async def _ask(self, body: JsonObject, tokens: int) -> Response:
        whole = {"model": self.model, **body, **self._sampling, self._limit_key: tokens}
        status, answer = await self.models.post_once(self.http, self.model, CHAT, dumps(whole))
        parsed = loads_object(answer) or {}
        reply = CHAT.read_reply(parsed)
        if status == 200 and reply.drafts:
            return Response(reply.drafts[0], reply.usage.prompt)
        if cause := await self._cause(status, parsed):
            raise UserError(cause)
        return Response(None, error=parsed or {"error": f"HTTP {status}"})

    async def _cause(self, status: int, error: JsonObject) -> str | None:
        """What is wrong with the server as a whole, if that is what the answer shows."""
        message = _message(error)
        if status in (401, 403):
            return f"The server wants a key, or refused the one given ({status}). Put the key in {KEY_VARIABLE}."
        if (status == 503 and _LOADING.search(message)) or "server loading model" in message:
            return "The server is still loading the model. Run this again when it is ready."
        if status in (408, 429, 502, 503, 504, 529):
            return f"The server is busy or unavailable ({status}: {self._quoted(error)}). Run this again later."
        if _NO_SUCH_MODEL.search(message) or status == 404:
            offered = await self._offered()
            if offered or "model" in message.lower():
                return None if self.model in offered else self._lacks_model(offered)
        if status < 400 or (status in (404, 405) and "tool" not in message):
            return f"This is no Chat Completions server: it answered {status} with no reply. Check the URL's path."
        return None

    async def _offered(self) -> list[str]:
        listing = await self.models.listing(self.http, self.model)
        return [string(model.get("id")) for model in mappings(listing.get("data"))]

    def _lacks_model(self, offered: list[str]) -> str:
        names = ", ".join(map(printable, offered[:_MOST_LISTED])) + (", …" if len(offered) > _MOST_LISTED else "")
        return f"The server has no model named {self.model!r}. " + (f"It has: {names}." if names else "It lists none.")

    def _quoted(self, error: JsonObject) -> str:
        message = _message(error).replace(self.models.key, "…") if self.models.key else _message(error)
        return printable(message[:300]) or "no reason given"


def _message(error: JsonObject) -> str:
    inner = error.get("error", error)
    return string(inner) or string(mapping(inner).get("message")) or string(error.get("detail"))
