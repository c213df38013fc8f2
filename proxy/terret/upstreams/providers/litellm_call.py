"""One call of LiteLLM. Importing this module takes seconds."""

import logging
import os
from collections.abc import AsyncIterator, Iterator
from typing import Any, NoReturn
from uuid import uuid4

from msgspec.structs import replace

# These are read at import. Without them LiteLLM loads a stray .env, downloads its lists, and fetches requests' URLs.
os.environ.update(
    LITELLM_MODE="PRODUCTION",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_RUST="0",
    MAX_IMAGE_URL_DOWNLOAD_SIZE_MB="0",
)

import httpx
import litellm
from litellm.exceptions import BadRequestError
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler, HTTPHandler

from terret.core.jsontext import JsonObject, loads_object
from terret.core.messages import Call, Usage
from terret.dialects.chat.accumulator import ChoiceAccumulator
from terret.dialects.chat.calls import read_calls
from terret.dialects.chat.reply import read_reply
from terret.dialects.encoder import ReplyDelta, ReplyEnd
from terret.dialects.stop_reasons import failure_in, failure_message
from terret.dialects.untyped_json import mapping, mappings, string
from terret.upstreams.http import Http
from terret.upstreams.providers.errors import ProviderError, message_in
from terret.upstreams.providers.litellm_transport import LitellmTransport
from terret.upstreams.providers.registry import PROVIDERS
from terret.upstreams.transport import UnreachableError
from terret.upstreams.upstream import Upstream

_OUT_OF_TOKENS = ("max_tokens", "length", "model_length", "model_context_window_exceeded")
_SIGNATURE_IN_ID = "__thought__"


def _offline(request: httpx.Request) -> NoReturn:
    raise RuntimeError("LiteLLM may reach only the provider")


def _configure() -> None:
    settings = {
        "suppress_debug_info": True,
        "drop_params": True,
        "modify_params": True,  # Bedrock and Anthropic refuse some histories that other APIs take
        "disable_token_counter": True,
        "disable_hf_tokenizer_download": True,
        "disable_streaming_logging": True,
        "REPEATED_STREAMING_CHUNK_LIMIT": 2**62,  # runaways are the engine's to judge
        # With these it would look models up by itself, blocking the event loop.
        "module_level_client": HTTPHandler(client=httpx.Client(transport=httpx.MockTransport(_offline))),
        "module_level_aclient": AsyncHTTPHandler(transport=httpx.MockTransport(_offline)),
    }
    for name, value in settings.items():
        setattr(litellm, name, value)
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):  # their messages quote requests
        logging.getLogger(name).disabled = True


_configure()


class LitellmCall:
    """Raises `ProviderError` or `UnreachableError`, and nothing of LiteLLM's."""

    def __init__(self, http: Http, upstream: Upstream) -> None:
        self.signatures: dict[str, str] = {}
        """Gemini's thought signatures, by call id."""
        self._upstream, self._transport = upstream, LitellmTransport(http, upstream)
        self._reply: Any = None

    async def begin(self, model: str, chat_request: JsonObject, *, stream: bool) -> None:
        """Returns once the provider has answered 200."""
        streaming = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        client = AsyncHTTPHandler(transport=self._transport, follow_redirects=False)
        try:
            self._reply = await litellm.acompletion(**chat_request, **streaming, **self._settings(model), client=client)
            if stream:
                await self._reply.fetch_stream()
        except Exception as error:
            raise self._failure(error) from None

    async def pieces(self) -> AsyncIterator[ReplyDelta | ReplyEnd]:
        choice, usage, finish = ChoiceAccumulator(), Usage(), ""
        try:
            async for wire in self._wires():
                usage = read_reply({"usage": wire["usage"]}).usage if wire.get("usage") else usage
                for each in mappings(wire.get("choices"))[:1]:
                    finish = each.get("finish_reason") or finish
                    delta = mapping(each.get("delta") or each.get("message"))
                    calls = [{"index": at, **call} for at, call in enumerate(mappings(delta.get("tool_calls")))]
                    choice.add({"tool_calls": calls})
                    for piece in _pieces(delta, whole="message" in each):
                        yield piece
        except Exception as error:
            raise self._failure(error) from None
        if (
            not self._transport.stop_reason
            and isinstance(self._reply, litellm.CustomStreamWrapper)
            and finish != "content_filter"
        ):
            raise UnreachableError("The provider's stream ended before the reply did.")
        if failure := failure_in(
            self._transport.stop_reason, has_calls=False
        ):  # LiteLLM reports most of these as "stop"
            raise ProviderError(502, failure_message(failure))
        yield self._end(choice.message(), finish, usage)

    def close(self) -> None:
        self._transport.close()

    async def _wires(self) -> AsyncIterator[JsonObject]:
        if isinstance(self._reply, litellm.CustomStreamWrapper):
            async for chunk in self._reply:
                yield chunk.model_dump(exclude_none=True, warnings=False)
        else:
            yield self._reply.model_dump(exclude_none=True, warnings=False)

    def _end(self, message: JsonObject, finish: str, usage: Usage) -> ReplyEnd:
        calls = list(map(self._call, read_calls(message), mappings(message.get("tool_calls"))))
        cut = self._transport.stop_reason in _OUT_OF_TOKENS
        if not cut and finish != "content_filter":
            calls = [replace(call, arguments=call.arguments or "{}") for call in calls]
            return ReplyEnd(calls, "calls" if calls else "stop", usage)
        # Providers and LiteLLM close a cut-off call's JSON. Without the brace, the layers see that it is cut off.
        if calls and calls[-1].parsed() is not None:
            calls[-1] = replace(calls[-1], arguments=calls[-1].arguments.rstrip()[:-1])
        return ReplyEnd(calls, "length" if cut else "filter", usage)

    def _call(self, call: Call, wire: JsonObject) -> Call:
        """LiteLLM puts Gemini's signature in the id, which is then too long for most clients and servers."""
        name, _, signature = call.id.partition(_SIGNATURE_IN_ID)
        name = name or f"call_{uuid4().hex[:24]}"
        if signature := signature or string(mapping(wire.get("provider_specific_fields")).get("thought_signature")):
            self.signatures[name] = signature
        return replace(call, id=name)

    def _settings(self, model: str) -> JsonObject:
        upstream, provider = self._upstream, PROVIDERS[self._upstream.provider]
        route = "converse/" if upstream.provider == "bedrock" else ""
        return {
            "model": f"{provider.known_as}/{route}{model}",
            "api_base": _api_base(upstream),
            "api_key": upstream.key or None,
            "num_retries": 0,
            "max_retries": 0,
            "no-log": True,
            **{provider.options[name]: value for name, value in upstream.options.items()},
        }

    def _failure(self, error: Exception) -> Exception:
        transport = self._transport
        if transport.failure:
            return transport.failure
        if refusal := transport.refusal:
            status = refusal.status if refusal.status >= 400 else 502
            return ProviderError(status, message_in(refusal.body), transport.secrets, refusal.headers)
        if mapping(loads_object(transport.last_line)).get("error"):  # LiteLLM reports it as a KeyError
            return ProviderError(502, message_in(transport.last_line), transport.secrets)
        if transport.asked:
            return ProviderError(502, _first_line(error), transport.secrets)
        if isinstance(error, BadRequestError):
            return ProviderError(400, _first_line(error), transport.secrets)
        # Its words may quote the credentials that it could not use.
        fix = "Check the upstream's credentials and `options`, and the request's fields."
        return UnreachableError(f"The provider {self._upstream.provider} was not asked ({type(error).__name__}). {fix}")


def _api_base(upstream: Upstream) -> str | None:
    if upstream.url is None:
        return None
    base = str(upstream.url.with_query(None)).rstrip("/")
    if upstream.provider == "gemini":
        return base if upstream.url.name.startswith("v1") else f"{base}/v1beta"
    return base.removesuffix("/v1")


def _first_line(error: Exception) -> str:
    return str(getattr(error, "original_exception", None) or error).partition("\n")[0]


def _pieces(delta: JsonObject, *, whole: bool) -> Iterator[ReplyDelta]:
    """A stream repeats a block's thought in `reasoning_content`, piece by piece."""
    blocks = mappings(delta.get("thinking_blocks"))
    if (thought := string(delta.get("reasoning_content"))) and not (whole and blocks):
        yield ReplyDelta("thought", thought)
    for block in blocks:
        if whole and (thought := string(block.get("thinking"))):
            yield ReplyDelta("thought", thought)
        if signature := string(block.get("signature")):
            yield ReplyDelta("signature", signature)
        if data := string(block.get("data")):
            yield ReplyDelta("redacted", data)
    if text := string(delta.get("content")):
        yield ReplyDelta("text", text)
