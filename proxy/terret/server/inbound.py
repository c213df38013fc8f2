"""A client's request, once it has been authenticated and its body read."""

from aiohttp import web
from msgspec import Struct
from multidict import CIMultiDict

from terret.server.errors import RefusedError
from terret.server.paths import Target
from terret.upstreams.routes import Route, Routes, with_model
from terret.upstreams.transport import Outgoing


class Inbound(Struct, frozen=True):
    request: web.Request
    target: Target
    owner: str
    headers: CIMultiDict[str]
    """The headers that may go upstream."""
    body: bytes

    def __repr__(self) -> str:
        return "Inbound(…)"  # its headers and query may hold a key

    def route(self, routes: Routes, model: str) -> Route:
        if route := routes.find(model):
            return route
        served = ", ".join(route.pattern for route in routes.listed)
        raise RefusedError(404, "model_not_found", f"No route serves the model {model[:100]!r}. Routed: {served}.")

    def outgoing(self, routes: Routes, model: str, body: bytes, *, rename: bool = False) -> Outgoing:
        """The request for the upstream that serves this model. With `rename`, the body names another."""
        route = self.route(routes, model)
        known_as = route.alias or model
        if route.alias or rename:
            body = with_model(body, known_as)
        destination, method = self.target.destination, self.request.method
        return Outgoing(route.upstream, destination, self.headers, body, known_as, method, self.owner)
