"""GET /v1/models, merged from the routes and their upstreams."""

import asyncio
from contextlib import closing

from multidict import CIMultiDict

from terret.core.jsontext import JsonObject, loads_object
from terret.dialects.untyped_json import mappings, string
from terret.upstreams.routes import Routes
from terret.upstreams.transport import Outgoing, Sender, UnreachableError
from terret.upstreams.upstream import Destination, Upstream

_LISTING_SECONDS = 5


async def routed_models(routes: Routes, headers: CIMultiDict[str], send: Sender) -> JsonObject:
    """The models that routes name, then those that an upstream lists and that would be sent to it."""
    found = {route.pattern: route.upstream for route in routes.listed if route.names_one_model}
    open_ended = [route.upstream for route in routes.listed if not route.names_one_model]
    asked = [each for each in routes.upstreams if (each in open_ended or each is routes.default) and not each.provider]
    listings = await asyncio.gather(*(_listed(upstream, headers, send) for upstream in asked))
    for upstream, names in zip(asked, listings, strict=True):
        found |= {name: upstream for name in names if (route := routes.find(name)) and route.upstream is upstream}
    data = [_entry(name, upstream) for name, upstream in found.items()]
    first, last = next(iter(found), None), next(reversed(found), None)
    return {"object": "list", "data": data, "has_more": False, "first_id": first, "last_id": last}


def _entry(name: str, upstream: Upstream) -> JsonObject:
    """With the fields of both OpenAI's list and Anthropic's."""
    openai = {"id": name, "object": "model", "created": 0, "owned_by": upstream.name}
    return {**openai, "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}


async def _listed(upstream: Upstream, headers: CIMultiDict[str], send: Sender) -> list[str]:
    try:
        async with asyncio.timeout(_LISTING_SECONDS):
            with closing(await send(Outgoing(upstream, Destination("models"), headers, b"", method="GET"))) as response:
                body = loads_object(await response.read()) or {}
    except (TimeoutError, UnreachableError):
        return []
    return [name for model in mappings(body.get("data")) if (name := string(model.get("id")))]
