"""Where a request that is not harnessed goes. It may name its model in its path, its JSON, its form or its query."""

import re
from urllib.parse import quote, unquote

from msgspec.structs import replace

from terret.core.jsontext import JsonError, loads, members
from terret.dialects.loose import string
from terret.server.inbound import Inbound
from terret.upstreams.answer import Outgoing
from terret.upstreams.routes import Route, Routes, with_model

_IN_FORM = re.compile(rb'(?i:form-data; name="model")\r\n(?:[^\r\n]{1,200}\r\n){0,3}\r\n([^\r\n]{1,256})\r\n--')
_IN_QUERY = re.compile(r"(?:^|&)model=([^&]+)")


def relayed(inbound: Inbound, routes: Routes) -> Outgoing:
    matters = routes.listed or (routes.default and routes.default.api_version)
    model = _model(inbound) if matters else ""
    if not model and len(upstreams := routes.upstreams) == 1:
        route = Route("*", upstreams[0])
    else:
        route = inbound.route(routes, model)
    destination, method = inbound.target.destination, inbound.request.method
    outgoing = Outgoing(route.upstream, destination, inbound.headers, inbound.body, model, method, inbound.owner)
    return _renamed(outgoing, route.alias) if model and route.alias else outgoing


def _model(inbound: Inbound) -> str:
    destination = inbound.target.destination
    if destination.route.startswith("models/"):
        return unquote(destination.route.removeprefix("models/"))
    if model := inbound.target.deployment or _in_json(inbound.body):
        return model
    if found := _IN_FORM.search(inbound.body):
        return found[1].decode(errors="replace")
    return unquote(found_in_query[1]) if (found_in_query := _IN_QUERY.search(destination.query)) else ""


def _in_json(body: bytes) -> str:
    try:
        return string(loads(members(body)["model"])) if body.lstrip()[:1] == b"{" else ""
    except (JsonError, KeyError):
        return ""


def _renamed(outgoing: Outgoing, alias: str) -> Outgoing:
    destination, body, quoted = outgoing.destination, outgoing.body, quote(alias, safe="")
    if destination.route.startswith("models/"):
        destination = replace(destination, route=f"models/{quoted}")
    elif _in_json(body):
        body = with_model(body, alias)
    elif found := _IN_FORM.search(body):
        body = body[: found.start(1)] + alias.encode() + body[found.end(1) :]
    elif asked := _IN_QUERY.search(query := destination.query):
        destination = replace(destination, query=query[: asked.start(1)] + quoted + query[asked.end(1) :])
    return replace(outgoing, destination=destination, body=body, model=alias)
