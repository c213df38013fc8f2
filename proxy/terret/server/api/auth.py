"""Authentication for the API: the admin token and client keys."""

from aiohttp import web

from terret.core.record import DEFAULT_OWNER
from terret.server.access import bearer, same_secret
from terret.server.errors import RefusedError
from terret.server.proxy import PROXY


def is_admin(request: web.Request) -> bool:
    return same_secret(bearer(request.headers.get("authorization", "")), request.app[PROXY].settings.admin_token)


def require_admin(request: web.Request) -> None:
    if not is_admin(request):
        raise _unauthorized("the admin token")


def owner_named(request: web.Request) -> str:
    return request.query.get("owner") or DEFAULT_OWNER


def owner_to_reward(request: web.Request) -> str:
    """The admin may reward anyone's episodes, and a client its own."""
    if is_admin(request):
        return owner_named(request)
    client = request.app[PROXY].settings.access.client(request.headers)
    if client is None:
        raise _unauthorized("the admin token or a client key")
    if request.query.get("owner", "") not in ("", client):
        raise RefusedError(403, "foreign_episode", "A client key may reward its own episodes only.")
    return client


def _unauthorized(what: str) -> RefusedError:
    message = f"This needs {what}, as `Authorization: Bearer TOKEN`."
    return RefusedError(401, "invalid_token", message, www_authenticate="Bearer")
