"""GET /terret/api/status: what is in force on this replica."""

from aiohttp import web

from terret.core.jsontext import dumps
from terret.server.api.auth import require_admin
from terret.server.api.json_io import json_response
from terret.server.proxy import PROXY


async def get_status(request: web.Request) -> web.Response:
    require_admin(request)
    loaded, settings = request.app[PROXY].loaded, request.app[PROXY].settings
    snapshot = loaded.snapshot
    status = {
        "version": 1,
        "revision": snapshot.revision,
        "loaded_at": loaded.loaded_at,
        "mode": settings.mode,
        "clients": {name: list(snapshot.for_client(name).texts) for name in settings.access.names},
        "problems": loaded.all_problems(),
        "warnings": list(map(str, loaded.warnings())),
        "needs_restart": loaded.needs_restart,
    }
    return json_response(dumps(status))
