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
from terret.dialects.dialect import Dialect
from terret.dialects.encoder import Encoder, ReplyDelta, ReplyEnd, UntranslatableError
from terret.dialects.healing import HealingContext, ReplyRewriter
from terret.dialects.parsing import document_of
from terret.dialects.registry import BY_ROUTE, dialect_for
from terret.dialects.untyped_json import mappings, string
from terret.upstreams.healing.profiles import NOTHING
from terret.upstreams.http import Http
from terret.upstreams.providers.errors import ProviderError
from terret.upstreams.routes import Routes
from terret.upstreams.transport import (
    BufferedResponse,
    Outgoing,
    UnreachableError,
    UpstreamResponse,
    error_response,
    rewritten,
)

if TYPE_CHECKING:
    from terret.upstreams.providers.litellm_call import LitellmCall

# LiteLLM reads a path or an ARN in a model's name as another API or region. Only a route may name such a model.
_PLAIN_MODEL = re.compile(r"(?!arn:)\w[\w.:@-]{0,199}", re.ASCII)
_OLLAMA_MODEL = re.compile(r"(?!responses/)\w[\w.:/-]{0,199}", re.ASCII)


class Providers:
    """Sends any request: to a provider through LiteLLM, and to any other upstream as it is."""

    def __init__(self, http: Http, routes: Routes) -> None:
        self._http = http
        self.reroute(routes)
        self._signatures: Lru[tuple[str, str, str], str] = Lru(16_000_000)
        self.loading: asyncio.Future[ModuleType] | None = None
        """LiteLLM's import, in a thread. Only requests for a provider wait for it."""
        if any(upstream.provider for upstream in routes.upstreams):
            self._load()

    def reroute(self, routes: Routes) -> None:
        self._named = {route.alias or route.pattern for route in routes.listed if route.alias or route.names_one_model}

    def _load(self) -> asyncio.Future[ModuleType]:
        module = "terret.upstreams.providers.litellm_call"
        self.loading = self.loading or asyncio.get_running_loop().run_in_executor(None, import_module, module)
        return self.loading

    async def send(self, outgoing: Outgoing) -> UpstreamResponse:
        provider, route = outgoing.upstream.provider, outgoing.destination.route
        if not provider or (provider == "anthropic" and route.startswith("messages")):
            return await self._http.send(outgoing)  # the client speaks its API, so nothing need be translated
        dialect = dialect_for(route)
        try:
            if route not in BY_ROUTE or outgoing.method != "POST":
                raise ProviderError(404, "A provider serves only chat completions, messages and responses.")
            return await self._ask(dialect, outgoing)
        except (ProviderError, UntranslatableError, JsonError) as error:
            failure = error if isinstance(error, ProviderError) else ProviderError(400, str(error))
            return error_response(dialect, failure.status, "provider_error", str(failure), failure.headers)

    async def _ask(self, dialect: Dialect, outgoing: Outgoing) -> UpstreamResponse:
        body, rewriter = _plain_request(dialect, outgoing.body)
        model = self._model(outgoing, body)
        chat_request, encoder = dialect.for_provider(body), dialect.encoder(body, model)
        self._prepare(chat_request, outgoing, model)
        litellm_call = await self._new_call(outgoing)
        with ExitStack() as held:
            held.callback(litellm_call.close)
            await litellm_call.begin(model, chat_request, stream=body.get("stream") is True)
            pieces = self._pieces(litellm_call, outgoing)
            if body.get("stream") is True:
                return rewritten(_StreamedResponse(dialect, encoder, pieces, held.pop_all().close), rewriter)
            async for piece in pieces:
                _encode(encoder, piece)
        return rewritten(BufferedResponse(200, dumps(encoder.body)), rewriter)

    async def _new_call(self, outgoing: Outgoing) -> "LitellmCall":

        try:
            module = await asyncio.shield(self._load())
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

    def _prepare(self, chat_request: JsonObject, outgoing: Outgoing, model: str) -> None:
        messages = mappings(chat_request["messages"])
        for call in (call for message in messages for call in mappings(message.get("tool_calls"))):
            if signature := self._signatures.get((outgoing.owner, outgoing.upstream.name, string(call.get("id")))):
                call["provider_specific_fields"] = {"thought_signature": signature}
        # For Gemini, LiteLLM would answer a cache breakpoint by creating a stored cache, which is billed by the hour.
        if outgoing.upstream.provider in ("gemini", "vertex") and "claude" not in model:
            parts = [part for message in messages for part in mappings(message.get("content"))]
            for each in (*messages, *parts, *mappings(chat_request.get("tools"))):
                each.pop("cache_control", None)

    async def _pieces(self, litellm_call: "LitellmCall", outgoing: Outgoing) -> AsyncIterator[ReplyDelta | ReplyEnd]:
        async for piece in litellm_call.pieces():
            for name, signature in litellm_call.signatures.items():
                self._signatures.put((outgoing.owner, outgoing.upstream.name, name), signature, len(signature) + 300)
            yield piece


def _plain_request(dialect: Dialect, body: bytes) -> tuple[JsonObject, ReplyRewriter | None]:
    """The parsed request, with plain functions as its only tools."""
    rewriter = None
    if dialect.flatten_tools:
        document = document_of(dialect, body)
        fields, entries = dict(document.fields), mappings(list(map(loads, document.parts)))
        entries, rewriter = dialect.flatten_tools(entries, fields, HealingContext(NOTHING, Wording()))
        body = dumps({**fields, document.history_key: entries})
    if not isinstance(request := loads(body), dict):
        raise JsonError("expected a JSON object")
    return request, rewriter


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
