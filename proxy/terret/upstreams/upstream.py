"""A model server: its address, its key, and the way to it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import ip_address, ip_network
from ssl import SSLContext
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

from msgspec import Struct
from yarl import URL

from terret.core.errors import UserError
from terret.core.jsontext import utf8
from terret.dialects.healing import Demand
from terret.upstreams.healing.profiles import NOTHING, usual_demands

_VERSIONED = re.compile(r"/(v\d+\w*|deployments|serving-endpoints)(/|$)")
_CLIENTS_KEY = re.compile(r"(?:^|&)(?:api[-_]?|subscription-)?key=[^&]*", re.IGNORECASE)
_API_ROOT = re.compile(r"(/openai)?(/v1)?$")


class Destination(Struct, frozen=True):
    """The part of a client's URL that says what it wants from the model server."""

    route: str
    """Such as `chat/completions`, still percent-encoded."""
    query: str = ""
    azure_prefix: str = ""
    """What stood before the route, if it was one of Azure's paths, such as `/openai/deployments/NAME`."""


@dataclass(frozen=True, eq=False)
class Upstream:
    name: str
    url: URL | None = field(repr=False)
    """None for a provider that is reached at its usual address."""
    key: str = field(default="", repr=False)
    key_header: str = ""
    takes_client_keys: bool = False
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    timeout: float | None = None
    """The longest silence, in seconds."""
    proxy: URL | None = field(default=None, repr=False)
    tls: SSLContext | None = None
    api_version: str = ""
    """Set for Azure's deployment paths."""
    demands: Demand = NOTHING
    """What its profiles say that it would refuse."""
    provider: str = ""
    options: dict[str, str | int] = field(default_factory=dict, repr=False)
    """For the provider, such as a region."""

    @cached_property
    def holds_key(self) -> bool:
        """Whoever reaches Terret can spend something here. Providers find keys of their own in the environment."""
        in_url = self.url is not None and bool(
            self.url.user or self.url.password or set(self.url.query) - {"api-version"}
        )
        return bool(self.key or self.provider or self.headers or in_url)

    @property
    def shown(self) -> str:
        """Its address, without credentials."""
        return str(self.url.with_user(None).with_query(None)) if self.url else self.provider

    def url_for(self, destination: Destination, model: str) -> URL:
        assert self.url
        asked = destination.query if self.takes_client_keys else _CLIENTS_KEY.sub("", destination.query).lstrip("&")
        base, query = self.url.raw_path.rstrip("/"), [self.url.raw_query_string, asked]
        if self.api_version:
            deployed = model and not destination.route.startswith(("responses", "models", "realtime"))
            base = (
                _API_ROOT.sub("", base)
                + "/openai"
                + (f"/deployments/{quote(utf8(model), safe='')}" if deployed else "")
            )
            others = (pair for pair in asked.split("&") if not pair.startswith("api-version="))
            query = [f"api-version={quote(self.api_version)}", *others]
        elif destination.azure_prefix and self.takes_client_keys:
            base = _API_ROOT.sub("", base) + destination.azure_prefix
        elif not _VERSIONED.search(base):
            base += "/v1"
        path, query_string = f"{base}/{destination.route}", "&".join(filter(None, query))
        return URL.build(
            scheme=self.url.scheme, authority=self.url.raw_authority, path=path, query_string=query_string, encoded=True
        )


def base_url(text: str, what: str = "--upstream", example: str = "http://localhost:11434/v1") -> URL:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UserError(f"{what} must be a URL that begins with http:// or https://, such as {example}")
    return url


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def environment_proxy(url: URL) -> URL | None:
    """What HTTPS_PROXY and its kin say. aiohttp would look again on every request."""
    host, proxy = url.host or "", getproxies().get(url.scheme)
    if not proxy or is_loopback(host) or _is_exempt(host, url.port):
        return None
    return base_url(proxy if "://" in proxy else f"http://{proxy}", f"{url.scheme.upper()}_PROXY")


def _is_exempt(host: str, port: int | None) -> bool:
    """NO_PROXY has no standard. Keys must not reach a proxy by mistake, so what any common client takes counts."""
    for entry in getproxies().get("no", "").lower().replace(",", " ").split():
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                return True
        name = "." + entry.rpartition("://")[2].lstrip("*.").rstrip("/")
        if entry == "*" or any(f".{each}".endswith(name) for each in (host, f"{host}:{port}", f"[{host}]:{port}")):
            return True
    return bool(proxy_bypass(host))  # macOS and Windows have settings of their own


def plain_upstream(text: str) -> Upstream:
    """The one that `--upstream` names. Clients' own keys are meant for it."""
    url = base_url(text)
    return Upstream("default", url, takes_client_keys=True, proxy=environment_proxy(url), demands=usual_demands(url))
