"""Which upstream serves which model, and at what price."""

from fnmatch import fnmatchcase

from msgspec import Struct, field

from terret.core.jsontext import dumps, members
from terret.core.prices import Prices
from terret.upstreams.upstream import Upstream


class Route(Struct, frozen=True):
    pattern: str
    upstream: Upstream
    alias: str = ""
    """The name that the upstream knows the model by, if it is not the client's."""

    @property
    def names_one_model(self) -> bool:
        return not any(sign in self.pattern for sign in "*?[")


class Routes(Struct, frozen=True):
    listed: tuple[Route, ...] = ()
    default: Upstream | None = None
    prices: Prices = field(default_factory=dict)

    @property
    def upstreams(self) -> list[Upstream]:
        named = [route.upstream for route in self.listed]
        return list(dict.fromkeys([*named, self.default] if self.default else named))

    def find(self, model: str) -> Route | None:
        """The first route that matches, and otherwise the default upstream."""
        for route in self.listed:
            if model == route.pattern or fnmatchcase(model, route.pattern):
                return route
        return Route("*", self.default) if self.default else None


def with_model(body: bytes, model: str) -> bytes:
    return dumps({**members(body), "model": model})
