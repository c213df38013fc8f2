"""Relaying routes that are not harnessed, and WebSockets, without reading what they carry."""

import asyncio
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

from aiohttp import ClientWebSocketResponse, WSCloseCode, WSMsgType, web
from msgspec.structs import replace

from terret.core.jsontext import JsonError, loads, members
from terret.dialects.sse import write_event
from terret.dialects.untyped_json import string
from terret.server.client_stream import ClientStream
from terret.server.errors import RefusedError
from terret.server.inbound import Inbound
from terret.server.limits import IDLE_CONNECTION_SECONDS, MAX_BODY
from terret.server.proxy import Proxy
from terret.upstreams.headers import crossing
from terret.upstreams.routes import Route, Routes, with_model
from terret.upstreams.transport import Outgoing, UnreachableError, UpstreamResponse

_IN_FORM = re.compile(rb'(?i:form-data; name="model")\r\n(?:[^\r\n]{1,200}\r\n){0,3}\r\n([^\r\n]{1,256})\r\n--')
_IN_QUERY = re.compile(r"(?:^|&)model=([^&]+)")
_Socket = web.WebSocketResponse | ClientWebSocketResponse


async def relay(proxy: Proxy, inbound: Inbound) -> web.StreamResponse:
    try:
        response = await proxy.send(_outgoing(inbound, proxy.settings.routes))
    except UnreachableError as error:
        raise RefusedError(error.status, "upstream_unreachable", str(error)) from None
    stream = ClientStream(inbound.request, response.status, crossing(response.headers))
    try:
        await stream.open(bytes, proxy.settings.heartbeat_seconds)
        await _copy(response, stream, inbound)
        return stream.response
    finally:
        stream.close()
        response.close()


async def _copy(response: UpstreamResponse, stream: ClientStream, inbound: Inbound) -> None:
    try:
        while chunk := await response.next_chunk():
            await stream.write(chunk)
        await stream.end()
    except UnreachableError as error:
        # What broke off must not look whole.
        if response.content_type == "text/event-stream":
            body = inbound.target.dialect.error_body(error.status, "broken_stream", str(error))
            await stream.end(b"\n\n" + write_event(body, "error"))
        else:
            stream.break_off()


async def relay_socket(proxy: Proxy, inbound: Inbound, forbidden: Callable[[], bool]) -> web.StreamResponse:
    """A socket can outlive a reload, so `forbidden` is asked before each of the model's messages."""
    request = inbound.request
    protocols = [name.strip() for name in request.headers.get("sec-websocket-protocol", "").split(",") if name.strip()]
    outgoing = _outgoing(inbound, proxy.settings.routes)
    if outgoing.upstream.provider:
        raise RefusedError(404, "not_found", "A provider serves no WebSocket.")
    proxy.isolation.check_socket(outgoing)
    try:
        upstream = await proxy.http.open_socket(outgoing, protocols, MAX_BODY)
    except UnreachableError as error:
        raise RefusedError(error.status, "upstream_unreachable", str(error)) from None
    client = web.WebSocketResponse(
        protocols=[upstream.protocol] if upstream.protocol else [],
        max_msg_size=MAX_BODY,
        heartbeat=IDLE_CONNECTION_SECONDS,
    )
    async with upstream:
        await client.prepare(request)
        await asyncio.gather(_forward(client, upstream), _forward(upstream, client, forbidden))
    return client


async def _forward(source: _Socket, sink: _Socket, forbidden: Callable[[], bool] = lambda: False) -> None:
    async for message in source:
        if forbidden():
            await sink.close(
                code=WSCloseCode.POLICY_VIOLATION, message=b"A deny guard is loaded, or the key is revoked."
            )
            return
        if message.type is WSMsgType.TEXT:
            await sink.send_str(message.data)
        elif message.type is WSMsgType.BINARY:
            await sink.send_bytes(message.data)
    code = source.close_code or WSCloseCode.OK
    await sink.close(code=WSCloseCode.INTERNAL_ERROR if code == WSCloseCode.ABNORMAL_CLOSURE else code)


def _outgoing(inbound: Inbound, routes: Routes) -> Outgoing:
    """A relayed request may name its model in its path, its JSON, its form or its query."""
    matters = routes.listed or (routes.default and routes.default.api_version)
    model = _model(inbound) if matters else ""
    if not model and len(upstreams := routes.upstreams) == 1:
        route = Route("*", upstreams[0])
    else:
        route = inbound.route(routes, model)
    destination, method = inbound.target.destination, inbound.request.method
    outgoing = Outgoing(route.upstream, destination, inbound.headers, inbound.body, model, method, inbound.owner)
    return _renamed(outgoing, route.alias) if model and route.alias else outgoing


def _model(inbound: Inbound) -> str:
    destination = inbound.target.destination
    if destination.route.startswith("models/"):
        return unquote(destination.route.removeprefix("models/"))
    if model := inbound.target.deployment or _in_json(inbound.body):
        return model
    if found := _IN_FORM.search(inbound.body):
        return found[1].decode(errors="replace")
    return unquote(found_in_query[1]) if (found_in_query := _IN_QUERY.search(destination.query)) else ""


def _in_json(body: bytes) -> str:
    try:
        return string(loads(members(body)["model"])) if body.lstrip()[:1] == b"{" else ""
    except (JsonError, KeyError):
        return ""


def _renamed(outgoing: Outgoing, alias: str) -> Outgoing:
    destination, body, quoted = outgoing.destination, outgoing.body, quote(alias, safe="")
    if destination.route.startswith("models/"):
        destination = replace(destination, route=f"models/{quoted}")
    elif _in_json(body):
        body = with_model(body, alias)
    elif found := _IN_FORM.search(body):
        body = body[: found.start(1)] + alias.encode() + body[found.end(1) :]
    elif asked := _IN_QUERY.search(query := destination.query):
        destination = replace(destination, query=query[: asked.start(1)] + quoted + query[asked.end(1) :])
    return replace(outgoing, destination=destination, body=body, model=alias)
