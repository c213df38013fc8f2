"""Who may use the proxy, and under which name."""

import hmac
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from multidict import CIMultiDict

from terret.core.errors import UserError
from terret.core.jsontext import utf8
from terret.core.record import DEFAULT_OWNER
from terret.server.refusals import RefusedError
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

    def check_bind(self, host: str) -> None:
        if self.holds_key and not self.clients and not is_loopback(host):
            raise UserError(
                f"Terret holds an upstream key, so anyone who reaches {host or 'this machine'} could spend it. "
                "Add `clients` with their keys to the --config file, or listen on 127.0.0.1."
            )

    def admit(self, headers: Mapping[str, str]) -> tuple[str, CIMultiDict[str]]:
        """The client's name, and the headers that may go upstream. A client key is not among them."""
        if self.holds_key or self.hosts or self.origins:
            self._check_browser(headers)
        onward = crossing(headers)
        if not self.clients:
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

    def _check_browser(self, headers: Mapping[str, str]) -> None:
        """A web page can post to loopback, and can give its own name a loopback address."""
        origin = headers.get("origin")
        if origin is not None and origin not in self.origins:
            raise RefusedError(403, "foreign_origin", "Web pages may not use this proxy. See `origins` in the config.")
        if not self.hosts and (self.clients or not self.holds_key):
            return
        host = host_name(headers.get("host", ""))
        if not is_loopback(host) and host not in self.hosts:
            raise RefusedError(403, "foreign_host", "This proxy does not go by that name. See `hosts` in the config.")


def host_name(address: str) -> str:
    """In lower case, and without a scheme or a port."""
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
