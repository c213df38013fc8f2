"""Routes that are not harnessed: bytes in, bytes out."""

import asyncio
from collections.abc import Callable

from aiohttp import ClientWebSocketResponse, WSCloseCode, WSMsgType, web

from terret.dialects.sse import write_event
from terret.server.inbound import Inbound
from terret.server.limits import IDLE_CONNECTION_SECONDS, MAX_BODY
from terret.server.outlet import Outlet
from terret.server.proxy import Proxy
from terret.server.refusals import RefusedError
from terret.server.relay_routing import relayed
from terret.upstreams.answer import Answer, UnreachableError
from terret.upstreams.headers import crossing

_Socket = web.WebSocketResponse | ClientWebSocketResponse


async def relay(proxy: Proxy, inbound: Inbound) -> web.StreamResponse:
    try:
        answer = await proxy.send(relayed(inbound, proxy.settings.routes))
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


async def relay_socket(proxy: Proxy, inbound: Inbound, forbidden: Callable[[], bool]) -> web.StreamResponse:
    """A socket can outlive a reload, so `forbidden` is asked before each of the model's messages."""
    request = inbound.request
    protocols = [name.strip() for name in request.headers.get("sec-websocket-protocol", "").split(",") if name.strip()]
    outgoing = relayed(inbound, proxy.settings.routes)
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
            await sink.close(code=WSCloseCode.POLICY_VIOLATION, message=b"A deny guard is now loaded.")
            return
        if message.type is WSMsgType.TEXT:
            await sink.send_str(message.data)
        elif message.type is WSMsgType.BINARY:
            await sink.send_bytes(message.data)
    code = source.close_code or WSCloseCode.OK
    await sink.close(code=WSCloseCode.INTERNAL_ERROR if code == WSCloseCode.ABNORMAL_CLOSURE else code)
