"""Routes that are not harnessed: bytes in, bytes out."""

import asyncio

from aiohttp import ClientWebSocketResponse, WSMsgType, web

from terret.core.jsontext import JsonError, loads, members
from terret.dialects.loose import string
from terret.dialects.sse import write_event
from terret.server.inbound import Inbound
from terret.server.limits import MAX_BODY
from terret.server.outlet import Outlet
from terret.server.proxy import Proxy
from terret.server.refusals import RefusedError
from terret.upstreams.answer import Answer, UnreachableError
from terret.upstreams.headers import crossing

_Socket = web.WebSocketResponse | ClientWebSocketResponse


async def relay(proxy: Proxy, inbound: Inbound) -> web.StreamResponse:
    routes = proxy.settings.routes
    outgoing = inbound.outgoing(routes, _model(inbound) if routes.listed else "", inbound.body)
    try:
        answer = await proxy.send(outgoing)
    except UnreachableError as error:
        raise RefusedError(error.status, "upstream_unreachable", str(error)) from None
    outlet = Outlet(inbound.request, answer.status, crossing(answer.headers))
    try:
        await outlet.open(bytes, proxy.settings.heartbeat_seconds)
        await _copy(answer, outlet, inbound)
        return outlet.response
    finally:
        outlet.close()
        answer.close()


async def _copy(answer: Answer, outlet: Outlet, inbound: Inbound) -> None:
    try:
        while chunk := await answer.next_chunk():
            await outlet.write(chunk)
        await outlet.end()
    except UnreachableError as error:
        # What broke off must not look whole.
        if answer.content_type == "text/event-stream":
            body = inbound.target.dialect.error_body(error.status, "broken_stream", str(error))
            await outlet.end(b"\n\n" + write_event(body, "error"))
        else:
            outlet.break_off()


async def relay_socket(proxy: Proxy, inbound: Inbound) -> web.StreamResponse:
    request = inbound.request
    protocols = [name.strip() for name in request.headers.get("sec-websocket-protocol", "").split(",") if name.strip()]
    outgoing = inbound.outgoing(proxy.settings.routes, _model(inbound), b"")
    try:
        upstream = await proxy.http.open_socket(outgoing, protocols)
    except UnreachableError as error:
        raise RefusedError(error.status, "upstream_unreachable", str(error)) from None
    client = web.WebSocketResponse(protocols=[upstream.protocol] if upstream.protocol else [], max_msg_size=MAX_BODY)
    async with upstream:
        await client.prepare(request)
        await asyncio.gather(_forward(client, upstream), _forward(upstream, client))
    return client


async def _forward(source: _Socket, sink: _Socket) -> None:
    async for message in source:
        if message.type is WSMsgType.TEXT:
            await sink.send_str(message.data)
        elif message.type is WSMsgType.BINARY:
            await sink.send_bytes(message.data)
    await sink.close()


def _model(inbound: Inbound) -> str:
    route = inbound.target.destination.route
    if inbound.target.deployment:
        return inbound.target.deployment
    if route.startswith("models/"):
        return route.removeprefix("models/")
    try:
        return string(loads(members(inbound.body)["model"]))
    except (JsonError, KeyError):
        return inbound.request.query.get("model", "")
