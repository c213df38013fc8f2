"""Listing the calls that wait for a person, and deciding on one."""

import time
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct, ValidationError, convert

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, dumps
from terret.server.api.auth import require_admin
from terret.server.api.json_io import json_body, json_response
from terret.server.approvals.queue import hold_id_of
from terret.server.approvals.views import approval_views
from terret.server.errors import RefusedError
from terret.server.proxy import PROXY
from terret.store.holds import Hold, Holds

_LATEST = 100


class _Posted(Struct, frozen=True, forbid_unknown_fields=True):
    approved: bool
    by: Annotated[str, Meta(max_length=200)] = ""
    reason: Annotated[str, Meta(max_length=2000)] = ""


async def list_approvals(request: web.Request) -> web.Response:
    require_admin(request)
    if (status := request.query.get("status", "pending")) not in ("pending", "ended"):
        raise UserError("`status` is `pending` or `ended`.")
    pending = status == "pending"

    def read(holds: Holds) -> bytes:
        views = _views(holds.waiting() if pending else holds.latest(_LATEST))
        return dumps({"approvals": [view for view in views if (view["status"] == "pending") == pending]})

    return json_response(await request.app[PROXY].approvals.run(read))


async def get_approval(request: web.Request) -> web.Response:
    require_admin(request)
    approval_id = request.match_info["id"]

    def read(holds: Holds) -> list[Hold]:
        return [*(hold for hold in holds.waiting() if hold.id == hold_id), *holds.read([hold_id])]

    hold_id = hold_id_of(approval_id)
    return json_response(dumps(_view(await request.app[PROXY].approvals.run(read), approval_id)))


async def post_approval(request: web.Request) -> web.Response:
    require_admin(request)
    try:
        posted = convert(await json_body(request), _Posted)
    except ValidationError as error:
        example = '{"approved": false, "by": "Ann", "reason": "Too large."}'
        raise UserError(f"{str(error)[:200]}. A decision is such as {example}.") from None
    approval_id, queue = request.match_info["id"], request.app[PROXY].approvals
    hold, stands = await queue.decide(approval_id, posted.approved, posted.by.strip() or "admin", posted.reason.strip())
    view = _view([hold] if hold else [], approval_id)
    if not stands:
        by = f" by {view['by']}" if view["by"] else ""
        state = "has expired" if view["status"] == "expired" else f"was already {view['status']}{by}"
        raise RefusedError(409, "already_decided", f"This approval {state}.")
    return json_response(dumps(view))


def _views(holds: list[Hold]) -> list[JsonObject]:
    return [view for hold in holds for view in approval_views(hold.at(time.time()))]


def _view(holds: list[Hold], approval_id: str) -> JsonObject:
    if view := next((view for view in _views(holds) if view["id"] == approval_id), None):
        return view
    raise RefusedError(404, "unknown_approval", f"There is no approval {approval_id[:100]!r}.")
