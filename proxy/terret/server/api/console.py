"""The console's routes. Its code is imported on first use, off the event loop, so that the server starts quickly."""

from aiohttp import web

from terret.core.jsontext import dumps
from terret.server.api.auth import is_admin, require_admin
from terret.server.api.json_io import json_body, json_response
from terret.server.api.thread_pools import READERS
from terret.server.proxy import PROXY


async def console_page(request: web.Request) -> web.Response:
    """A browser cannot send the token as it navigates, so the 401 has the page too. The page holds no data."""

    def build() -> tuple[bytes, dict[str, str]]:
        from terret.server.console.page import render_page

        return render_page()

    body, headers = await request.app[READERS].run(build)
    if is_admin(request):
        return web.Response(body=body, headers=headers)
    return web.Response(status=401, body=body, headers={**headers, "www-authenticate": "Bearer"})


async def console_query(request: web.Request) -> web.Response:
    require_admin(request)
    given = await json_body(request) if request.method == "POST" else dict(request.query)
    proxy, route = request.app[PROXY], f"{request.method} {request.match_info['query']}"

    def run() -> bytes:
        from terret.server.console.queries import answer

        return dumps(answer(proxy, route, given))

    return json_response(await request.app[READERS].run(run))
