"""Sending a request to a provider."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from terret.core.jsontext import JsonError, JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.core.wording import Wording
from terret.dialects.chat import CHAT
from terret.dialects.dialect import Dialect
from terret.dialects.loose import mappings, string
from terret.dialects.reading import document_of
from terret.dialects.responses import RESPONSES
from terret.dialects.table import BY_ROUTE
from terret.upstreams.answer import Answer, Outgoing, UnreachableError
from terret.upstreams.healing.mending import Mending
from terret.upstreams.healing.profiles import NOTHING
from terret.upstreams.http import Http
from terret.upstreams.plain_tools import PlainTools
from terret.upstreams.providers.answers import Streamed, Whole, refused, tell
from terret.upstreams.providers.chat import ChatTelling, asked_in_chat
from terret.upstreams.providers.failures import ProviderError
from terret.upstreams.providers.messages import MessagesTelling, asked_in_messages
from terret.upstreams.providers.responses import ResponsesTelling, asked_in_responses
from terret.upstreams.providers.telling import End, Piece, Telling, UntranslatableError
from terret.upstreams.restoring import restoring
from terret.upstreams.routes import Routes

if TYPE_CHECKING:
    from terret.upstreams.providers.calling import Calling

_TRANSLATIONS: dict[str, tuple[Callable[[JsonObject], JsonObject], Callable[[JsonObject, str], Telling]]] = {
    "chat": (asked_in_chat, ChatTelling),
    "messages": (asked_in_messages, MessagesTelling),
    "responses": (asked_in_responses, ResponsesTelling),
}

# LiteLLM reads a path or an ARN in a model's name as another API or region. Only a route may name such a model.
_PLAIN_MODEL = re.compile(r"(?!arn:)\w[\w.:@-]{0,199}", re.ASCII)
_OLLAMA_MODEL = re.compile(r"(?!responses/)\w[\w.:/-]{0,199}", re.ASCII)


class Providers:
    """Sends any request: to a provider through LiteLLM, and to any other upstream as it is."""

    def __init__(self, http: Http, routes: Routes) -> None:
        self._http = http
        self._named = {route.alias or route.pattern for route in routes.listed if route.alias or route.names_one_model}
        self._signatures: Lru[tuple[str, str, str], str] = Lru(16_000_000)
        self.loading: asyncio.Future[ModuleType] | None = None
        """LiteLLM's import, in a thread. Only requests for a provider wait for it."""
        if any(upstream.provider for upstream in routes.upstreams):
            module = "terret.upstreams.providers.calling"
            self.loading = asyncio.get_running_loop().run_in_executor(None, import_module, module)

    async def send(self, outgoing: Outgoing) -> Answer:
        provider, route = outgoing.upstream.provider, outgoing.destination.route
        if not provider or (provider == "anthropic" and route.startswith("messages")):
            return await self._http.send(outgoing)  # the client speaks its API, so nothing need be translated
        dialect = BY_ROUTE.get(route.partition("/")[0], CHAT)
        try:
            if route not in BY_ROUTE or outgoing.method != "POST":
                raise ProviderError(404, "A provider serves only chat completions, messages and responses.")
            return await self._ask(dialect, outgoing)
        except (UntranslatableError, JsonError) as error:
            return refused(dialect, ProviderError(400, str(error)))
        except ProviderError as error:
            return refused(dialect, error)

    async def _ask(self, dialect: Dialect, outgoing: Outgoing) -> Answer:
        tools, (translate, telling_of) = PlainTools(Mending(NOTHING, Wording())), _TRANSLATIONS[dialect.name]
        body = _request(dialect, outgoing.body, tools)
        model = self._model(outgoing, body)
        asked, telling = translate(body), telling_of(body, model)
        self._prepare(asked, outgoing, model)
        calling = await self._calling(outgoing)
        with ExitStack() as held:
            held.callback(calling.close)
            await calling.begin(model, asked, stream=body.get("stream") is True)
            pieces = self._heard(calling, outgoing)
            if body.get("stream") is True:
                return restoring(Streamed(dialect, telling, pieces, held.pop_all().close), tools)
            async for piece in pieces:
                tell(telling, piece)
        return restoring(Whole(200, dumps(telling.body)), tools)

    async def _calling(self, outgoing: Outgoing) -> "Calling":
        assert self.loading
        try:
            module = await asyncio.shield(self.loading)
        except Exception as error:
            fix = 'In a clone of Terret: pip install --upgrade ".[providers]"'
            raise UnreachableError(f"LiteLLM could not be loaded ({type(error).__name__}). {fix}") from None
        calling: Calling = module.Calling(self._http, outgoing.upstream)
        return calling

    def _model(self, outgoing: Outgoing, body: JsonObject) -> str:
        model = outgoing.model or string(body.get("model"))
        form = _OLLAMA_MODEL if outgoing.upstream.provider == "ollama" else _PLAIN_MODEL
        if model not in self._named and not form.fullmatch(model):
            raise UntranslatableError("this model name", "A name with a path in it needs a route of its own.")
        return model

    def _prepare(self, asked: JsonObject, outgoing: Outgoing, model: str) -> None:
        messages = mappings(asked["messages"])
        for call in (call for message in messages for call in mappings(message.get("tool_calls"))):
            if signature := self._signatures.get((outgoing.owner, outgoing.upstream.name, string(call.get("id")))):
                call["provider_specific_fields"] = {"thought_signature": signature}
        # For Gemini, LiteLLM would answer a cache breakpoint by creating a stored cache, which is billed by the hour.
        if outgoing.upstream.provider in ("gemini", "vertex") and "claude" not in model:
            parts = [part for message in messages for part in mappings(message.get("content"))]
            for each in (*messages, *parts, *mappings(asked.get("tools"))):
                each.pop("cache_control", None)

    async def _heard(self, calling: "Calling", outgoing: Outgoing) -> AsyncIterator[Piece | End]:
        async for piece in calling.pieces():
            for name, signature in calling.signatures.items():
                self._signatures.put((outgoing.owner, outgoing.upstream.name, name), signature, len(signature) + 300)
            yield piece


def _request(dialect: Dialect, body: bytes, tools: PlainTools) -> JsonObject:
    if dialect is RESPONSES:
        document = document_of(dialect, body)
        fields = dict(document.fields)
        items = tools.flatten(mappings(list(map(loads, document.parts))), fields)
        body = dumps({**fields, document.history_key: items})
    if not isinstance(request := loads(body), dict):
        raise JsonError("expected a JSON object")
    return request
