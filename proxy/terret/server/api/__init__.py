"""Everything under /terret/. docs/console.md lists the routes that are public."""

from aiohttp import web

from terret.server.api.approvals import get_approval, list_approvals, post_approval
from terret.server.api.auth import require_admin
from terret.server.api.console import console_page, console_query
from terret.server.api.episodes import delete_episode, get_episode, list_episodes
from terret.server.api.feedback import post_feedback
from terret.server.api.json_io import with_json_errors
from terret.server.api.status import get_status
from terret.server.api.thread_pools import READERS, WRITERS, ThreadPool
from terret.server.errors import RefusedError

_EPISODE = "/terret/api/episodes/{name:(?s:.+)}"


def add_api(app: web.Application) -> None:
    app[READERS], app[WRITERS] = ThreadPool("reading", 2), ThreadPool("feedback", 2)
    app.on_cleanup.extend([app[READERS].close, app[WRITERS].close])
    app.router.add_post("/terret/api/feedback", with_json_errors(post_feedback))
    app.router.add_get("/terret/api/status", with_json_errors(get_status))
    app.router.add_get("/terret/api/episodes", with_json_errors(list_episodes))
    app.router.add_get(_EPISODE, with_json_errors(get_episode))
    app.router.add_delete(_EPISODE, with_json_errors(delete_episode))
    app.router.add_get("/terret/api/approvals", with_json_errors(list_approvals))
    app.router.add_get("/terret/api/approvals/{id}", with_json_errors(get_approval))
    app.router.add_post("/terret/api/approvals/{id}", with_json_errors(post_approval))
    app.router.add_route("*", "/terret/api/console/{query}", with_json_errors(console_query))
    app.router.add_get("/terret/", with_json_errors(console_page))
    app.router.add_get("/terret", _add_slash)
    app.router.add_route("*", "/terret/{rest:(?s:.*)}", with_json_errors(_unknown))


async def _add_slash(request: web.Request) -> web.Response:
    return web.Response(status=308, headers={"location": "terret/"})


async def _unknown(request: web.Request) -> web.Response:
    require_admin(request)
    message = "Under /terret/api/ are POST feedback, GET and DELETE episodes/EPISODE, and GET and POST approvals/ID."
    raise RefusedError(404, "unknown_route", message)
