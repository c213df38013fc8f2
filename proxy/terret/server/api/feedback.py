"""Rewards for episodes."""

import asyncio

from aiohttp import web

from terret.core.errors import UserError
from terret.core.jsontext import JsonError, loads
from terret.core.record import DEFAULT_OWNER
from terret.server.access import bearer, same_secret
from terret.server.proxy import PROXY
from terret.store.errors import StoreUnavailable
from terret.store.feedback import read_feedback


async def post_feedback(request: web.Request) -> web.Response:
    proxy = request.app[PROXY]
    admin = same_secret(bearer(request.headers.get("authorization", "")), proxy.settings.admin_token)
    client = proxy.settings.access.client(request.headers)
    if not (admin or client):
        return _error(401, "This needs the admin token or a client key, as `Authorization: Bearer`.")
    owner = request.query.get("owner") or client or DEFAULT_OWNER
    if not admin and owner != client:
        return _error(403, "A client key may reward its own episodes only.")
    if proxy.recorder is None:
        return _error(503, "There is no store to keep feedback in. Start Terret without `--store none`.")
    try:
        await asyncio.to_thread(proxy.recorder.feedback, read_feedback(loads(await request.read()), owner))
    except StoreUnavailable as error:
        return _error(503, str(error))
    except (JsonError, UserError) as error:
        return _error(400, str(error))
    return web.json_response({"ok": True})


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message}}, status=status)
