"""LiteLLM's HTTP transport: Terret's own client, with a record of what the provider sent.

LiteLLM rewords errors, sends some requests twice, and ends a broken stream as if it were whole. So what the provider
really said is noted here.
"""

import re
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache

import httpx
from msgspec import Struct, field
from yarl import URL

from terret.upstreams.headers import KEY_HEADERS, crossing
from terret.upstreams.http import Http
from terret.upstreams.transport import UnreachableError, UpstreamResponse
from terret.upstreams.upstream import Upstream, environment_proxy

# The model's own text cannot match, since its quotes are escaped. Bedrock's binary frames hold plain JSON too.
_STOP_REASON = re.compile(rb'"(?:stop_reason|stopReason|finishReason|finish_reason|done_reason)": ?"(\w{1,40})"')
_OVERLAP = 64

_proxy_for = lru_cache(64)(environment_proxy)


class Refusal(Struct, frozen=True):
    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)


class LitellmTransport(httpx.AsyncBaseTransport):
    """Serves one call of LiteLLM."""

    def __init__(self, http: Http, upstream: Upstream) -> None:
        self.stop_reason = ""
        """As the provider wrote it. Empty if it has not said that the reply is over."""
        self.refusal: Refusal | None = None
        self.last_line = b""
        """The last line of Ollama's stream, which holds the error if it failed midway."""
        self.failure: UnreachableError | None = None
        self.secrets = [upstream.key, *upstream.headers.values()]
        self._http, self._upstream = http, upstream
        self._response: UpstreamResponse | None = None
        self.asked = False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self.asked:
            raise UnreachableError("The provider's answer could not be used.")
        self.asked = True
        upstream, url = self._upstream, URL(str(request.url), encoded=True).with_user(None)
        if upstream.url is None:
            upstream = replace(upstream, url=url.origin(), proxy=upstream.proxy or _proxy_for(url.origin()))
        headers = crossing(request.headers)
        headers.update(upstream.headers)
        self.secrets += (
            headers.get(name, "").removeprefix("Bearer ") for name in (*KEY_HEADERS, "x-amz-security-token")
        )
        try:
            self._response = response = await self._http.fetch(
                upstream, request.method, url, headers, await request.aread()
            )
            if response.status < 300:
                return httpx.Response(
                    response.status, headers=list(crossing(response.headers).items()), stream=_Body(self)
                )
            with closing(response):
                self.refusal = Refusal(response.status, await response.read(), _advice(response))
        except UnreachableError as error:
            self.failure = error
            raise
        return httpx.Response(response.status, content=self.refusal.body)

    async def chunks(self) -> AsyncIterator[bytes]:
        assert self._response
        recent = b""
        try:
            while chunk := await self._response.next_chunk():
                recent = recent[-_OVERLAP:] + chunk
                if reasons := _STOP_REASON.findall(recent):
                    self.stop_reason = reasons[-1].decode().lower()
                if self._upstream.provider == "ollama":
                    lines = self.last_line + chunk
                    self.last_line = lines[lines.rfind(b"\n", 0, -1) + 1 :]
                yield chunk
        except UnreachableError as error:
            if not self.stop_reason:
                self.failure = error
                raise

    def close(self) -> None:
        if self._response:
            self._response.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, transport: LitellmTransport) -> None:
        self._transport = transport

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._transport.chunks()


def _advice(response: UpstreamResponse) -> dict[str, str]:
    """The headers that tell a client whether, and when, to try again."""
    names = ("retry-after", "retry-after-ms", "x-should-retry")
    return {name: response.headers[name] for name in names if name in response.headers}
