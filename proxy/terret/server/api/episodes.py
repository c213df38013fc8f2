"""Listing episodes, and reading and deleting one."""

from aiohttp import web

from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.record import DEFAULT_OWNER
from terret.server.api.auth import client_named, require_admin
from terret.server.api.json_io import json_response
from terret.server.api.storage import episode_of, no_episode, owner_of, store_of
from terret.server.api.thread_pools import READERS
from terret.server.api.views import episode_view, turn_views
from terret.server.proxy import PROXY

_LISTED = ("task", "model", "started", "updated", "turns", "interventions", "reward")


async def list_episodes(request: web.Request) -> web.Response:
    require_admin(request)
    proxy, client, before = request.app[PROXY], client_named(request), request.query.get("before", "")
    if before and not (before.isdecimal() and len(before) < 20):
        raise UserError("`before` takes the `next` of the page before.")

    def read() -> bytes:
        episodes, following = store_of(proxy, fresh=True).begun(client, int(before) if before else None)
        listed = [
            {"id": each.name, "client": each.owner, **{name: getattr(each, name) for name in _LISTED}}
            for each in episodes
        ]
        return dumps({"version": 1, "episodes": listed, "next": following})

    return json_response(await request.app[READERS].run(read))


async def get_episode(request: web.Request) -> web.Response:
    require_admin(request)
    proxy, name, client = request.app[PROXY], request.match_info["name"], client_named(request)

    def read() -> bytes:
        episode = episode_of(proxy, name, client or owner_of(proxy, name))
        return dumps({**episode_view(episode), "turns": turn_views(episode)})

    return json_response(await request.app[READERS].run(read))


async def delete_episode(request: web.Request) -> web.Response:
    require_admin(request)
    # The owner is not looked up here, or a repeated request could go on to delete another client's episode.
    proxy, name, owner = request.app[PROXY], request.match_info["name"], client_named(request) or DEFAULT_OWNER
    if not await request.app[READERS].run(lambda: store_of(proxy, fresh=True).delete(name, owner)):
        raise no_episode(name, owner)
    return json_response()
