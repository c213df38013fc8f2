"""Parsing a request's path into its route, dialect and episode."""

import re
from functools import lru_cache
from urllib.parse import unquote

from msgspec import Struct

from terret.dialects.dialect import Dialect
from terret.dialects.registry import BY_ROUTE, dialect_for
from terret.server.errors import RefusedError
from terret.upstreams.upstream import Destination

_PATH = re.compile(
    r"(?:/e/(?P<episode>[^/]+))?"
    r"(?:(?P<azure>/openai(?:/deployments/(?P<deployment>[^/]+)|/v1)?)|(?P<versioned>(?:/v1)+))?"
    r"/(?P<route>.+?)/?"
)

# No call can come back from these, so they are relayed even while a deny guard is loaded.
_CALL_FREE = re.compile(
    r"embeddings|moderations|(images|audio)/[\w/]+|messages/count_tokens|responses/(input_tokens|compact)"
)
_WITHOUT_V1 = re.compile(r"(models|completions|responses|messages|chat|files|batches|conversations)(/.*)?")


class Target(Struct, frozen=True):
    destination: Destination
    episode: str
    deployment: str
    """The model that one of Azure's paths names."""
    harnessed: Dialect | None

    @property
    def dialect(self) -> Dialect:
        """The API whose error shape the client expects."""
        return self.harnessed or dialect_for(self.destination.route)

    @property
    def carries_history(self) -> bool:
        """To be counted or compacted, and not answered."""
        return self.destination.route in ("messages/count_tokens", "responses/input_tokens", "responses/compact")

    def is_call_free(self, method: str) -> bool:
        route = self.destination.route
        return bool(_CALL_FREE.fullmatch(route)) or (method == "GET" and route.partition("/")[0] == "models")


@lru_cache(maxsize=256)
def target_of(raw_path: str, query: str) -> Target:
    found = _PATH.fullmatch(re.sub("/+", "/", raw_path))
    route = found["route"] if found else ""
    known = found and (found["azure"] or found["versioned"] or _WITHOUT_V1.fullmatch(route) or _CALL_FREE.match(route))
    if not found or not known or ".." in re.split(r"[/\\]", unquote(raw_path)):
        raise RefusedError(404, "not_found", "Terret has no such route. An SDK's base URL should end in /v1.")
    return Target(
        Destination(route, query, found["azure"] or ""),
        unquote(found["episode"] or ""),
        unquote(found["deployment"] or ""),
        BY_ROUTE.get(route),
    )
