"""CORS: letting web pages from the config's `origins` use the proxy."""

from aiohttp import web
from aiohttp.typedefs import Handler


def allow_origins(app: web.Application, origins: tuple[str, ...]) -> None:
    @web.middleware
    async def preflight(request: web.Request, handler: Handler) -> web.StreamResponse:
        """A preflight carries no key, so it is answered before authentication."""
        method = request.headers.get("access-control-request-method")
        if request.method != "OPTIONS" or not method or request.headers.get("origin") not in origins:
            return await handler(request)
        names = request.headers.get("access-control-request-headers", "")
        allowed = {"access-control-allow-methods": method, "access-control-allow-headers": names}
        return web.Response(status=204, headers=allowed)

    async def readable(request: web.Request, response: web.StreamResponse) -> None:
        if (origin := request.headers.get("origin")) in origins:
            response.headers.update({"access-control-allow-origin": origin, "access-control-expose-headers": "*"})
        response.headers.add("vary", "Origin")

    if origins:
        app.middlewares.append(preflight)
        app.on_response_prepare.append(readable)
