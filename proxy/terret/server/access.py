"""Who may use the proxy, and under which name."""

import hmac
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from multidict import CIMultiDict

from terret.core.errors import UserError
from terret.core.jsontext import utf8
from terret.core.record import DEFAULT_OWNER
from terret.server.errors import RefusedError
from terret.upstreams.headers import KEY_HEADERS, crossing
from terret.upstreams.upstream import is_loopback

_OWN_KEY_HEADER = "x-terret-key"


@dataclass(frozen=True, slots=True)
class Access:
    clients: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Keys, by client name."""
    holds_key: bool = False
    """Terret has a key of its own for some upstream, which a request can spend."""
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    resources: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By client name, the ids at a model server that it may use besides those that it was given."""
    closed: bool = False
    """Its last client has been removed, so nobody is let in."""

    @property
    def names(self) -> list[str]:
        """Those that a request can have."""
        return list(self.clients) if self.needs_key else [DEFAULT_OWNER]

    @property
    def needs_key(self) -> bool:
        return bool(self.clients) or self.closed

    def after(self, earlier: "Access") -> tuple["Access", tuple[str, ...]]:
        """What can take the place of the earlier access in a running server, and the settings that need a restart.

        Revoking the last key must not open the proxy to everyone.
        """
        closed = earlier.needs_key and not self.clients
        waiting = {"origins": set(self.origins) != set(earlier.origins), "clients (to go without keys)": closed}
        return replace(self, origins=earlier.origins, closed=closed), tuple(name for name in waiting if waiting[name])

    def allowing(self, hosts: Iterable[str]) -> "Access":
        """A copy that also accepts the names that --allow-host gave."""
        names = tuple(map(host_name, hosts))
        if not all(names) or any(sign in name for name in names for sign in "*, "):
            raise UserError("--allow-host takes one host's name, such as terret.example.com. Repeat it for more.")
        return replace(self, hosts=self.hosts + names)

    def check_bind(self, host: str) -> None:
        if self.holds_key and not self.needs_key and not is_loopback(host):
            raise UserError(
                f"Terret holds an upstream key, so anyone who reaches {host or 'this machine'} could spend it. "
                "Add `clients` with their keys to the --config file, or listen on 127.0.0.1."
            )

    def admit(self, headers: Mapping[str, str]) -> tuple[str, CIMultiDict[str]]:
        """The client's name, and the headers that may go upstream. A client key is not among them."""
        self.check_browser(headers, keyed=self.needs_key)
        onward = crossing(headers)
        if not self.needs_key:
            return DEFAULT_OWNER, onward
        if (owner := self.client(headers)) is None:
            message = "This proxy needs one of its own client keys, as the API key or in x-terret-key."
            raise RefusedError(401, "invalid_api_key", message, www_authenticate="Bearer")
        for name, key in _keys(headers):
            if self._owner_of(key):
                onward.popall(name, None)
        return owner, onward

    def client(self, headers: Mapping[str, str]) -> str | None:
        return next(filter(None, [self._owner_of(key) for _, key in _keys(headers)]), None)

    def _owner_of(self, key: str) -> str | None:
        # Every key is compared, so that the time taken says nothing of which one matched.
        owners = [name for name, known in self.clients.items() if same_secret(key, known)]
        return owners[0] if owners else None

    def check_browser(self, headers: Mapping[str, str], *, keyed: bool) -> None:
        """A web page can post to loopback, and can give its own name a loopback address (DNS rebinding).

        Such a page has no key, so a route that is `keyed` goes by any name until the operator lists some.
        """
        origin = headers.get("origin")
        # A page's images, scripts and links are fetched with no Origin.
        from_page = origin is not None or headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if from_page and origin not in self.origins:
            step = "To let this one in, list its origin under `origins` in the --config file."
            raise RefusedError(403, "foreign_origin", f"Web pages may not use this proxy. {step}")
        if not (keyed and not self.hosts) and (host := _foreign_name(headers.get("host", ""), self.hosts)):
            step = "Start Terret with --allow-host and that name, or list it under `hosts` in the --config file."
            raise RefusedError(403, "foreign_host", f"This proxy does not go by the name {host[:100]!r}. {step}")


@lru_cache(maxsize=64)
def _foreign_name(header: str, listed: tuple[str, ...]) -> str:
    """The Host header's name, if it is not allowed. An IP address is allowed, since DNS rebinding needs a name."""
    host = host_name(header) or header
    return "" if host == "localhost" or host in listed or _is_address(host) else host


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def host_name(address: str) -> str:
    """An address's host name, in lower case, without a scheme or a port."""
    try:
        return urlsplit(f"//{address.rpartition('://')[2]}").hostname or ""
    except ValueError:
        return ""


def same_secret(given: str, known: str) -> bool:
    return bool(known) and hmac.compare_digest(utf8(given), utf8(known))


def bearer(value: str) -> str:
    scheme, _, token = value.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _keys(headers: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name in (_OWN_KEY_HEADER, *KEY_HEADERS):
        if value := headers.get(name):
            yield name, bearer(value) if name == "authorization" else value
