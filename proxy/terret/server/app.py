"""The routes."""

import time

from aiohttp import web
from msgspec.structs import replace
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from terret.dialects.chat import CHAT
from terret.dialects.registry import BY_ROUTE
from terret.layers.masking import with_masks
from terret.server.api import add_api
from terret.server.connections import close_after
from terret.server.cors import allow_origins
from terret.server.errors import RefusedError, internal_error
from terret.server.inbound import Inbound
from terret.server.logs import described, log
from terret.server.paths import Target, target_of
from terret.server.proxy import PROXY, Proxy
from terret.server.relay import relay, relay_socket
from terret.server.turns import count_tokens, harness, mode_of
from terret.server.workers import in_worker
from terret.upstreams.model_list import routed_models


def application(proxy: Proxy) -> web.Application:
    app = web.Application()
    app[PROXY] = proxy
    app.router.add_get("/healthz", _health)
    app.router.add_get("/readyz", _readiness)
    app.router.add_get("/metrics", _metrics)
    app.on_response_prepare.append(_end_connection)
    add_api(app)
    allow_origins(app, proxy.settings.access.origins)
    for route in BY_ROUTE:  # an exact path is found more quickly than the pattern
        app.router.add_post(f"/v1/{route}", _model_route)
    app.router.add_route("*", "/{path:(?s:.*)}", _model_route)
    return app


async def _health(request: web.Request) -> web.Response:
    """Only a restart brings a dead thread back, so it fails liveness as well as readiness."""
    if dead := request.app[PROXY].dead_threads():
        return web.Response(status=503, text=f"stopped: {', '.join(dead)}\n")
    return web.Response(text="ok\n")


async def _readiness(request: web.Request) -> web.Response:
    """Neither the store nor an upstream decides this: without them Terret still gives the best answer there is."""
    return web.Response(status=503, text="draining\n") if request.app[PROXY].draining else await _health(request)


async def _end_connection(request: web.Request, response: web.StreamResponse) -> None:
    refused_packed = not request.content.is_eof() and "content-encoding" in request.headers
    if (refused_packed or request.app[PROXY].draining) and response.status != 101:
        close_after(request, response)


async def _metrics(request: web.Request) -> web.Response:
    try:
        request.app[PROXY].settings.access.check_browser(request.headers, keyed=False)
    except RefusedError as refusal:
        return refusal.response(CHAT)
    request.app[PROXY].telemetry.flush()
    body = generate_latest(request.app[PROXY].metrics.registry)
    return web.Response(body=body, headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})


async def _model_route(request: web.Request) -> web.StreamResponse:
    proxy, began = request.app[PROXY], time.perf_counter()
    dialect, owner, route, status = CHAT, "", "other", 499
    try:
        target = target_of(request.rel_url.raw_path, request.rel_url.raw_query_string)
        dialect, route = target.dialect, target.harnessed.name if target.harnessed else "other"
        owner, headers = proxy.settings.access.admit(request.headers)
        with proxy.load.admitted(owner) as slot:
            response = await _dispatch(proxy, Inbound(request, target, owner, headers, await slot.read(request)))
        status = response.status
    except RefusedError as refusal:
        response, status = refusal.response(dialect), refusal.status
    except ConnectionError:  # the client has left
        response = web.Response(status=status)
    except Exception as error:
        status = 500
        log.error("a request failed", client=owner, **described(error))
        if request.writer.output_size:
            raise  # aiohttp then breaks the connection, so the reply does not look whole
        response = internal_error().response(dialect)
    finally:
        proxy.telemetry.request(owner, route, status, time.perf_counter() - began)
    return response


async def _dispatch(proxy: Proxy, inbound: Inbound) -> web.StreamResponse:
    request, target = inbound.request, inbound.target
    mode = mode_of(proxy, request)
    denies = proxy.denies(inbound.owner, mode)
    if target.harnessed and request.method == "POST" and (mode != "off" or denies):
        return await harness(proxy, inbound, target.harnessed, mode)
    if denies and target.carries_history and proxy.loaded.snapshot.for_client(inbound.owner).masks:
        # Agents send whole results to be counted. No prompt is kept from this, so all of it can be masked.
        inbound = replace(inbound, body=await in_worker(with_masks, inbound.body))
    if target.destination.route == "messages/count_tokens" and request.method == "POST" and mode == "on":
        return await count_tokens(proxy, inbound)
    upgrade = request.headers.get("upgrade", "").lower() == "websocket"
    if denies and (upgrade or not target.is_call_free(request.method)):
        raise _unguarded(target)
    if upgrade and target.harnessed and mode != "off":
        # Codex takes this status as its cue to fall back to HTTP, where the turn can be harnessed.
        raise RefusedError(426, "use_http", "Terret harnesses this route over HTTP only.")
    if upgrade:
        return await relay_socket(proxy, inbound, lambda: proxy.denies(inbound.owner, mode) or _revoked(proxy, inbound))
    if target.destination.route == "models" and request.method == "GET" and proxy.settings.routes.listed:
        return web.json_response(await routed_models(proxy.settings.routes, inbound.headers, proxy.send))
    return await relay(proxy, inbound)


def _revoked(proxy: Proxy, inbound: Inbound) -> bool:
    access = proxy.settings.access
    return access.needs_key and access.client(inbound.request.headers) != inbound.owner


def _unguarded(target: Target) -> RefusedError:
    message = (
        f"A deny guard or masking is on, and Terret cannot judge this use of {target.destination.route[:100]}. "
        "POST to /v1/chat/completions, /v1/messages or /v1/responses."
    )
    return RefusedError(403, "unguarded_route", message)
