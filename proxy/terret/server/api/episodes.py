"""Reading and deleting one episode."""

from aiohttp import web

from terret.core.jsontext import dumps
from terret.server.api.auth import owner_named, require_admin
from terret.server.api.json_io import json_response
from terret.server.api.storage import episode_of, no_episode, store_of
from terret.server.api.thread_pools import READERS
from terret.server.api.views import episode_view, turn_views
from terret.server.proxy import PROXY


async def get_episode(request: web.Request) -> web.Response:
    require_admin(request)
    proxy, name, owner = request.app[PROXY], request.match_info["name"], owner_named(request)

    def read() -> bytes:
        episode = episode_of(proxy, name, owner)
        return dumps({**episode_view(episode), "turns": turn_views(episode)})

    return json_response(await request.app[READERS].run(read))


async def delete_episode(request: web.Request) -> web.Response:
    require_admin(request)
    proxy, name, owner = request.app[PROXY], request.match_info["name"], owner_named(request)
    if not await request.app[READERS].run(lambda: store_of(proxy, fresh=True).delete(name, owner)):
        raise no_episode(name, owner)
    return json_response()
