"""Refusing a request that names another client's ids, and taking other clients' objects out of lists."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from functools import partial
from urllib.parse import parse_qsl, unquote, urlencode

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, dumps, loads_object, utf8
from terret.dialects.registry import BY_ROUTE, dialect_for
from terret.dialects.sse import EventReader
from terret.dialects.untyped_json import mappings, string
from terret.server.access import Access
from terret.server.errors import RefusedError
from terret.server.isolation import resource_ids
from terret.server.isolation.grants import Grants
from terret.store.recorder import Recorder
from terret.upstreams.headers import crossing
from terret.upstreams.transport import BufferedResponse, Outgoing, Sender, UpstreamResponse, error_response

# A route is a collection, then the id of a thing in it, then that thing's parts. So a route that is not known here,
# such as `organization/users`, reads as an id that nobody was given.
_ROUTE = re.compile(
    r"(?:chat/completions|messages/(?:batches|count_tokens)|responses/(?:compact|input_tokens)|fine_tuning/jobs"
    r"|threads/runs|videos/(?:edits|extensions)|realtime/(?:client_secrets|sessions|transcription_sessions)"
    r"|(?:audio|images)/[^/]+|[^/]*)(?:/(?P<id>[^/]*).*)?",
    re.DOTALL,
)
_KEEP_NOTHING = ("chat/completions", "completions", "messages", "messages/count_tokens", "embeddings", "moderations")
"""Routes that store nothing, unless the request has one of the members that `may_name_ids` looks for."""
_DOWNLOADS = {"content", "results"}
"""A client or a model wrote these, so an id in one proves nothing."""
_LARGE_BODY = 500_000
_MOST_PAGES = 200
_WAY_OUT = "For that, give this client an upstream with `client_keys: true`."


class Isolation:
    def __init__(self, access: Access, send: Sender, recorder: Recorder | None) -> None:
        self.access, self._send, self._grants = access, send, Grants(recorder)

    async def send(self, outgoing: Outgoing) -> UpstreamResponse:
        route = unquote(outgoing.destination.route).replace("\\", "/")
        if not self._is_shared(outgoing) or (outgoing.method == "GET" and route.partition("/")[0] == "models"):
            return await self._send(outgoing)
        try:
            return await self._send_own(outgoing, route)
        except RefusedError as refusal:
            return error_response(dialect_for(route), refusal.status, refusal.code, str(refusal), {})

    def check_socket(self, outgoing: Outgoing) -> None:
        """Terret does not read a WebSocket's messages, so only a new Realtime session is let through."""
        joins = "call_id" in dict(parse_qsl(outgoing.destination.query))
        if (
            self._is_shared(outgoing)
            and self._has_others(outgoing)
            and (outgoing.destination.route != "realtime" or joins)
        ):
            raise _cannot_isolate("this WebSocket")

    async def close(self) -> None:
        await self._grants.close()

    def _is_shared(self, outgoing: Outgoing) -> bool:
        upstream = outgoing.upstream
        return self.access.needs_key and (upstream.holds_key or not upstream.takes_client_keys)

    def _has_others(self, outgoing: Outgoing) -> bool:
        """A lone client may use anything. It is granted its ids all the same, for the day that a second is added."""
        return any(name != outgoing.owner for name in self.access.clients)

    async def _send_own(self, outgoing: Outgoing, route: str) -> UpstreamResponse:
        found, body = _ROUTE.fullmatch(route), outgoing.body
        assert found
        plain = route in _KEEP_NOTHING and outgoing.method == "POST" and not resource_ids.may_name_ids(body)
        if self._has_others(outgoing) and not plain:
            if found["id"] is None and outgoing.method == "GET":
                return await self._listed(outgoing)
            if found["id"] is None and outgoing.method != "POST":
                raise _cannot_isolate("this request")
            named = await asyncio.to_thread(_named, outgoing) if len(body) > _LARGE_BODY else _named(outgoing)
            if foreign := await self._foreign(outgoing, named if found["id"] is None else [found["id"], *named]):
                raise _not_found(outgoing, foreign[0])
        response = await self._send(outgoing)
        kind, turn = response.content_type, route in BY_ROUTE
        readable = turn or (
            kind in ("application/json", "text/event-stream") and _DOWNLOADS.isdisjoint(route.split("/"))
        )
        if not 200 <= response.status < 300 or not readable or (plain and route != "messages"):
            return response
        grant = partial(self._grant, outgoing, made=outgoing.method == "POST" and not plain, turn=turn)
        return _GrantingResponse(response, grant, streamed=kind != "application/json")

    async def _grant(self, outgoing: Outgoing, text: bytes, *, made: bool, turn: bool) -> None:
        if ((made and b'"id"' in text) or resource_ids.may_name_ids(text)) and (reply := loads_object(text)):
            own = resource_ids.own_ids(reply) if made else ()
            # Some servers let a request choose its reply's id, and so claim another's.
            lasts = {name: not turn for name in own if utf8(name) not in outgoing.body}
            await self._grants.add(outgoing, lasts | dict.fromkeys(resource_ids.in_json(reply), True))

    async def _foreign(self, outgoing: Outgoing, ids: Iterable[str]) -> list[str]:
        listed = self.access.resources.get(outgoing.owner, ())
        others = [name for name in ids if name.removeprefix(resource_ids.ITEM) not in listed]
        try:
            return await self._grants.missing(outgoing, others)
        except UserError:
            raise RefusedError(503, "store_unavailable", "Terret's store cannot say now whose this id is.") from None

    async def _listed(self, outgoing: Outgoing) -> UpstreamResponse:
        """SDKs stop at an empty page, so pages that hold only others' things are passed over."""
        for _ in range(_MOST_PAGES):
            with closing(await self._send(outgoing)) as response:
                body = await response.read()
            if response.status >= 400:
                return BufferedResponse(response.status, body, crossing(response.headers))
            if not isinstance((page := loads_object(body, exact=True) or {}).get("data"), list):
                raise _cannot_isolate("this route")
            things = mappings(page["data"])
            foreign = set(await self._foreign(outgoing, (string(thing.get("id")) for thing in things)))
            own = [thing for thing in things if string(thing.get("id")) not in foreign]
            if own or not (things and (page.get("has_more") or page.get("next_page"))):
                return BufferedResponse(200, dumps(_page_of(own, page)))
            outgoing = _next_page(outgoing, page, things)
        raise RefusedError(502, "list_too_long", "Too many pages hold only other clients' things. Raise `limit`.")


def _named(outgoing: Outgoing) -> list[str]:
    """The ids in a request's body."""
    if (request := loads_object(outgoing.body or b"{}")) is not None:
        return list(resource_ids.in_request(request))
    if outgoing.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return list(resource_ids.in_form(outgoing.body))
    raise RefusedError(400, "invalid_json", "The request's body is neither a JSON object nor a multipart form.")


def _page_of(own: list[JsonObject], page: JsonObject) -> JsonObject:
    paging: JsonObject = {name: page[name] for name in ("object", "has_more", "next_page") if name in page}
    return {**paging, "data": own, "first_id": own[0]["id"] if own else None, "last_id": own[-1]["id"] if own else None}


def _next_page(outgoing: Outgoing, page: JsonObject, things: list[JsonObject]) -> Outgoing:
    query = parse_qsl(outgoing.destination.query)
    if token := string(page.get("next_page")):
        cursor = "page"
    elif "before_id" in dict(query):
        cursor, token = "before_id", string(things[0].get("id"))
    else:
        cursor, token = "after_id" if "anthropic-version" in outgoing.headers else "after", string(things[-1].get("id"))
    query = [*(pair for pair in query if pair[0] != cursor), (cursor, token)]
    return replace(outgoing, destination=replace(outgoing.destination, query=urlencode(query)))


def _not_found(outgoing: Outgoing, name: str) -> RefusedError:
    message = (
        f"{name.removeprefix(resource_ids.ITEM)[:100]!r} was not found among the ids that the client {outgoing.owner} "
        "was given. If it may use this one, list it under that client's `resources` in the --config file."
    )
    return RefusedError(404, "not_found", message)


def _cannot_isolate(what: str) -> RefusedError:
    message = f"Clients share this upstream's account, and Terret cannot keep them apart on {what}. {_WAY_OUT}"
    return RefusedError(403, "shared_account", message)


class _GrantingResponse:
    """A response whose ids are granted before the client sees them."""

    def __init__(
        self, response: UpstreamResponse, grant: Callable[[bytes], Awaitable[None]], *, streamed: bool
    ) -> None:
        """`grant` is given the JSON of the whole reply, or that of each event."""
        self.status, self.headers, self.content_type = response.status, response.headers, response.content_type
        self._response, self._grant = response, grant
        self._events = EventReader() if streamed else None
        self._was_read, self.close = False, response.close

    async def read(self) -> bytes:
        if self._was_read:
            return b""
        body, self._was_read = await self._response.read(), True
        await self._grant(body)
        return body

    async def next_chunk(self) -> bytes:
        if self._events is None:
            return await self.read()
        chunk = await self._response.next_chunk()
        for event in self._events.feed(chunk) if chunk else self._events.close():
            if event.data:
                await self._grant(event.data)
        return chunk
