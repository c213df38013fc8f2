"""Sending a request to a provider."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from multidict import CIMultiDict

from terret.core.jsontext import JsonError, JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.core.wording import Wording
from terret.dialects.chat import CHAT
from terret.dialects.chat.provider import ChatEncoder, chat_for_provider
from terret.dialects.dialect import Dialect
from terret.dialects.encoder import Encoder, ReplyDelta, ReplyEnd, UntranslatableError
from terret.dialects.healing import HealingContext
from terret.dialects.messages.provider import MessagesEncoder, messages_for_provider
from terret.dialects.parsing import document_of
from terret.dialects.registry import BY_ROUTE
from terret.dialects.responses import RESPONSES
from terret.dialects.responses.plain_tools import PlainTools
from terret.dialects.responses.provider import ResponsesEncoder, responses_for_provider
from terret.dialects.untyped_json import mappings, string
from terret.upstreams.healing.profiles import NOTHING
from terret.upstreams.http import Http
from terret.upstreams.providers.errors import ProviderError
from terret.upstreams.restoring import restoring
from terret.upstreams.routes import Routes
from terret.upstreams.transport import BufferedResponse, Outgoing, UnreachableError, UpstreamResponse

if TYPE_CHECKING:
    from terret.upstreams.providers.litellm_call import LitellmCall

_TRANSLATIONS: dict[str, tuple[Callable[[JsonObject], JsonObject], Callable[[JsonObject, str], Encoder]]] = {
    "chat": (chat_for_provider, ChatEncoder),
    "messages": (messages_for_provider, MessagesEncoder),
    "responses": (responses_for_provider, ResponsesEncoder),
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
            module = "terret.upstreams.providers.litellm_call"
            self.loading = asyncio.get_running_loop().run_in_executor(None, import_module, module)

    async def send(self, outgoing: Outgoing) -> UpstreamResponse:
        provider, route = outgoing.upstream.provider, outgoing.destination.route
        if not provider or (provider == "anthropic" and route.startswith("messages")):
            return await self._http.send(outgoing)  # the client speaks its API, so nothing need be translated
        dialect = BY_ROUTE.get(route.partition("/")[0], CHAT)
        try:
            if route not in BY_ROUTE or outgoing.method != "POST":
                raise ProviderError(404, "A provider serves only chat completions, messages and responses.")
            return await self._ask(dialect, outgoing)
        except (UntranslatableError, JsonError) as error:
            return _error_response(dialect, ProviderError(400, str(error)))
        except ProviderError as error:
            return _error_response(dialect, error)

    async def _ask(self, dialect: Dialect, outgoing: Outgoing) -> UpstreamResponse:
        tools, (translate, telling_of) = PlainTools(HealingContext(NOTHING, Wording())), _TRANSLATIONS[dialect.name]
        body = _request(dialect, outgoing.body, tools)
        model = self._model(outgoing, body)
        asked, encoder = translate(body), telling_of(body, model)
        self._prepare(asked, outgoing, model)
        litellm_call = await self._new_call(outgoing)
        with ExitStack() as held:
            held.callback(litellm_call.close)
            await litellm_call.begin(model, asked, stream=body.get("stream") is True)
            pieces = self._pieces(litellm_call, outgoing)
            if body.get("stream") is True:
                return restoring(_StreamedResponse(dialect, encoder, pieces, held.pop_all().close), tools)
            async for piece in pieces:
                _encode(encoder, piece)
        return restoring(BufferedResponse(200, dumps(encoder.body)), tools)

    async def _new_call(self, outgoing: Outgoing) -> "LitellmCall":
        assert self.loading
        try:
            module = await asyncio.shield(self.loading)
        except Exception as error:
            fix = 'In a clone of Terret: pip install --upgrade ".[providers]"'
            raise UnreachableError(f"LiteLLM could not be loaded ({type(error).__name__}). {fix}") from None
        litellm_call: LitellmCall = module.LitellmCall(self._http, outgoing.upstream)
        return litellm_call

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

    async def _pieces(self, litellm_call: "LitellmCall", outgoing: Outgoing) -> AsyncIterator[ReplyDelta | ReplyEnd]:
        async for piece in litellm_call.pieces():
            for name, signature in litellm_call.signatures.items():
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


def _error_response(dialect: Dialect, error: ProviderError) -> BufferedResponse:
    return BufferedResponse(
        error.status, dumps(dialect.error_body(error.status, "provider_error", str(error))), error.headers
    )


class _StreamedResponse:
    status = 200
    content_type = "text/event-stream"

    def __init__(
        self,
        dialect: Dialect,
        encoder: Encoder,
        pieces: AsyncIterator[ReplyDelta | ReplyEnd],
        close: Callable[[], None],
    ) -> None:
        self.headers = CIMultiDict({"content-type": self.content_type, "cache-control": "no-cache"})
        self.close = close
        self._chunks = _encoded(dialect, encoder, pieces)

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self._chunks])

    async def next_chunk(self) -> bytes:
        return await anext(self._chunks, b"")


def _encode(encoder: Encoder, piece: ReplyDelta | ReplyEnd) -> bytes:
    return encoder.add(piece) if isinstance(piece, ReplyDelta) else encoder.end(piece)


async def _encoded(
    dialect: Dialect, encoder: Encoder, pieces: AsyncIterator[ReplyDelta | ReplyEnd]
) -> AsyncIterator[bytes]:
    yield encoder.open()
    try:
        async for piece in pieces:
            if events := _encode(encoder, piece):
                yield events
    except ProviderError as error:
        yield encoder.fail(dialect.error_body(error.status, "provider_error", str(error)))
