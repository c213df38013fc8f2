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


def client_named(request: web.Request) -> str:
    """The client that the query names, under either name of that parameter, or else empty."""
    return request.query.get("client") or request.query.get("owner", "")


def owner_to_reward(request: web.Request) -> str:
    """The admin may reward anyone's episodes, and a client its own."""
    if is_admin(request):
        return client_named(request) or DEFAULT_OWNER
    client = request.app[PROXY].settings.access.client(request.headers)
    if client is None:
        raise _unauthorized("the admin token or a client key")
    if client_named(request) not in ("", client):
        raise RefusedError(403, "foreign_episode", "A client key may reward its own episodes only.")
    return client


def _unauthorized(what: str) -> RefusedError:
    message = f"This needs {what}, as `Authorization: Bearer TOKEN`."
    return RefusedError(401, "invalid_token", message, www_authenticate="Bearer")
