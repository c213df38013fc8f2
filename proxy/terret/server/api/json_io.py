"""The API's JSON bodies, and the status that each kind of error gets."""

from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from terret.core.errors import UserError
from terret.core.jsontext import JsonError, dumps, loads
from terret.dialects.chat import CHAT
from terret.server.errors import RefusedError, internal_error
from terret.server.logs import described, log
from terret.server.proxy import PROXY
from terret.store.errors import StoreUnavailable

_LARGEST_BODY = 2**20
_PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


def with_json_errors(handler: Handler) -> Handler:
    async def answer(request: web.Request) -> web.StreamResponse:
        try:
            response = await handler(request)
        except Exception as error:
            response = _refusal(error).response(CHAT)
        response.headers.update(_PRIVATE)
        return response

    return answer


def json_response(body: bytes = dumps({"ok": True})) -> web.Response:
    return web.Response(body=body, content_type="application/json")


async def json_body(request: web.Request) -> Any:
    """The body as JSON, whatever its content type, since `curl -d` labels JSON as a form."""
    with request.app[PROXY].load.admitted() as slot:
        body = await slot.read(request)
    if len(body) > _LARGEST_BODY:
        raise RefusedError(413, "request_too_large", "The request is larger than 1 MB.")
    try:
        return loads(body)
    except JsonError as error:
        raise UserError(f"The request's body is not JSON: {error}") from None


def _refusal(error: Exception) -> RefusedError:
    match error:
        case RefusedError():
            return error
        case StoreUnavailable():
            return RefusedError(503, "store_unavailable", str(error), retry_after="1")
        case UserError():
            return RefusedError(400, "invalid_request", str(error))
    log.error("an API request failed", **described(error))
    return internal_error()
