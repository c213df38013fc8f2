"""The `--config` file: upstreams, routes and clients. It holds no key, only the names of variables and files."""

import os
import re
import ssl
import stat
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.prices import Price
from terret.core.record import DEFAULT_OWNER
from terret.embeddings.source import EmbeddingSource
from terret.policy.binding import bind
from terret.policy.problems import PolicyError, Problem, suggestion
from terret.policy.sections.section import Section
from terret.policy.yamltree import Item, read_yaml
from terret.server.access import Access, host_name
from terret.upstreams.healing.profiles import PROFILES, demands_of, usual_demands
from terret.upstreams.providers.registry import PROVIDERS, Provider
from terret.upstreams.routes import Route, Routes
from terret.upstreams.upstream import Upstream, base_url, environment_proxy

_LONGEST_KEY = 16_384
_HEADER_NAME = re.compile(r"[\w.-]+", re.ASCII)
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*://[^/*\s]+)/?")


class UpstreamSection(Section, frozen=True):
    url: str = ""
    provider: str = ""
    key_env: str = ""
    key_file: str = ""
    key_header: str = ""
    client_keys: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    timeout: Annotated[float, Meta(gt=0)] | None = None
    proxy: str = ""
    ca_file: str = ""
    api_version: str = ""
    profile: tuple[str, ...] = ()
    options: dict[str, str | int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (self.url or self.provider):
            raise ValueError("An upstream needs a `url` or a `provider`.")
        if self.key_env and self.key_file:
            raise ValueError("A key comes from either `key_env` or `key_file`.")
        if (self.key_env or self.key_file) and self.client_keys:
            raise ValueError("An upstream takes either Terret's key or its clients' (`client_keys`).")
        if self.provider and (self.client_keys or self.key_header or self.api_version):
            raise ValueError("`client_keys`, `key_header` and `api_version` do not go with a `provider`.")
        if not all(map(_HEADER_NAME.fullmatch, filter(None, [self.key_header, *self.headers]))):
            raise ValueError("A header's name has only letters, digits and `-`.")
        if not all(value.isprintable() for value in self.headers.values()):
            raise ValueError("A header's value must be one line.")
        if self.options and not self.provider:
            raise ValueError("`options` are for a `provider`.")


class RouteSection(Section, frozen=True):
    model: str
    upstream: str
    alias: str = field(default="", name="as")


_Rate = Annotated[float, Meta(ge=0, le=1e9)]


class PriceSection(Section, frozen=True):
    """For a million tokens. A cached token costs what `input` does, unless told."""

    input: _Rate
    output: _Rate
    cached_input: _Rate | None = None
    cache_write: _Rate | None = None

    def price(self) -> Price:
        cached, written = (self.input if rate is None else rate for rate in (self.cached_input, self.cache_write))
        return Price(self.input, self.output, cached, written)


class ClientSection(Section, frozen=True):
    key_env: str = ""
    key_file: str = ""
    resources: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.key_env) == bool(self.key_file):
            raise ValueError("A client needs either `key_env` or `key_file`.")


class EmbeddingsSection(Section, frozen=True):
    upstream: str
    model: str


class Config(Section, frozen=True):
    version: Literal[1]
    upstreams: dict[str, UpstreamSection] = field(default_factory=dict)
    routes: tuple[RouteSection, ...] = ()
    prices: dict[str, PriceSection] = field(default_factory=dict)
    clients: dict[str, ClientSection] = field(default_factory=dict)
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    skill_embeddings: EmbeddingsSection | None = None


def configured(path: Path | None, default: Upstream | None) -> tuple[Routes, Access]:
    """Raises `UserError`, with the file and line of what is wrong."""
    if path is None:
        return Routes(default=default), Access(holds_key=bool(default and default.holds_key))
    return _ConfigReader(path, _tree_of(path)).read(default)


def client_names(path: Path) -> list[str]:
    """No key is read, so this works where there are none, such as in CI."""
    return list(bind(str(path), _tree_of(path), Config).clients) or [DEFAULT_OWNER]


def files_named(path: Path) -> list[Path]:
    """The files of keys and certificates that the config names, whether or not they exist. None if it is broken."""
    try:
        config = bind(str(path), _tree_of(path), Config)
    except UserError:
        return []
    names = [client.key_file for client in config.clients.values()]
    for upstream in config.upstreams.values():
        names += [upstream.key_file, upstream.ca_file, str(upstream.options.get("credentials_file", ""))]
    return [_beside(path, name) for name in names if name]


def _beside(config: Path, file: str) -> Path:
    return config.parent / os.path.expanduser(file)  # noqa: PTH111  (pathlib raises on an unknown user)


def embedding_source(model: str, path: Path | None) -> EmbeddingSource | None:
    """The model of `--skill-embeddings`, or else the config file's."""
    if model:
        return EmbeddingSource(model)
    return _ConfigReader(path, _tree_of(path)).embedding_source() if path else None


def _tree_of(path: Path) -> Item:
    return _read_tree(path) if path.is_file() else _read_once(path)


def _read_tree(path: Path) -> Item:
    try:
        return read_yaml(str(path), path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise UserError(f"Cannot read {path}: {reason}.") from None


_read_once = cache(_read_tree)  # a pipe gives its text once


class _ConfigReader:
    def __init__(self, path: Path, tree: Item) -> None:
        self._path, self._tree = path, tree

    def read(self, default: Upstream | None) -> tuple[Routes, Access]:
        config = bind(str(self._path), self._tree, Config)
        upstreams = {name: self._upstream(name, section) for name, section in config.upstreams.items()}
        for at, route in enumerate(config.routes):
            self._check_known(route.upstream, upstreams, "upstream", "routes", at, "upstream")
        if config.skill_embeddings and not config.routes and len(upstreams) > (default is None):
            upstreams.pop(config.skill_embeddings.upstream, None)  # it is there for the embeddings alone
        if not config.routes and len(upstreams) > (default is None):
            raise self._problem(("upstreams",), "No route says which model goes to which upstream.", "Add `routes`.")
        listed = tuple(Route(route.model, upstreams[route.upstream], route.alias) for route in config.routes)
        routes = Routes(listed, default or (None if listed else next(iter(upstreams.values()), None)))
        routes = replace(routes, prices={model: section.price() for model, section in config.prices.items()})
        clients = {name: self._key(client, "clients", name) for name, client in config.clients.items()}
        if len(set(clients.values())) < len(clients):
            raise self._problem(("clients",), "Two clients have the same key.", "Give each its own.")
        holds_key = any(upstream.holds_key for upstream in routes.upstreams)
        hosts = tuple(self._host(at, host) for at, host in enumerate(config.hosts))
        origins = tuple(self._origin(at, origin) for at, origin in enumerate(config.origins))
        resources = {name: client.resources for name, client in config.clients.items()}
        return routes, Access(clients, holds_key, hosts, origins, resources)

    def embedding_source(self) -> EmbeddingSource | None:
        config = bind(str(self._path), self._tree, Config)
        if (wanted := config.skill_embeddings) is None:
            return None
        self._check_known(wanted.upstream, config.upstreams, "upstream", "skill_embeddings", "upstream")
        if (section := config.upstreams[wanted.upstream]).provider or section.client_keys:
            message = "Embeddings need an upstream with a `url`, and with no `provider` or `client_keys`."
            raise self._problem(("skill_embeddings", "upstream"), message, "Add one for them.")
        return EmbeddingSource(wanted.model, self._upstream(wanted.upstream, section))

    def _host(self, at: int, host: str) -> str:
        if "*" in host or not (name := host_name(host)):
            raise self._problem(("hosts", at), "This is not one host's name.", "Write it as terret.example.com.")
        return name

    def _origin(self, at: int, origin: str) -> str:
        """The origin as a browser writes it."""
        if not (found := _ORIGIN.fullmatch(origin.lower())):
            raise self._problem(("origins", at), "This is not one origin.", "Write it as https://app.example.com.")
        return found[1].removesuffix(":443" if found[1].startswith("https:") else ":80")

    def _upstream(self, name: str, section: UpstreamSection) -> Upstream:
        for at, profile in enumerate(section.profile):
            self._check_known(profile, PROFILES, "profile", "upstreams", name, "profile", at)
        provider = self._provider(name, section) if section.provider else None
        if provider:
            section = replace(section, url=section.url or provider.url, key_env=section.key_env or provider.key_env)
        key = self._key(section, "upstreams", name)
        try:
            url = base_url(section.url, "`url`") if section.url else None
            usual = provider.demands if provider else usual_demands(url)
            proxy = base_url(section.proxy, "`proxy`") if section.proxy else environment_proxy(url) if url else None
            return Upstream(
                name=name,
                url=url,
                key=key,
                key_header=section.key_header,
                takes_client_keys=section.client_keys,
                headers=section.headers,
                timeout=section.timeout,
                proxy=proxy,
                tls=self._tls(section.ca_file) if section.ca_file else None,
                api_version=section.api_version,
                demands=demands_of(section.profile) if section.profile else usual,
                provider=section.provider,
                options=self._options(section),
            )
        except UserError as error:
            raise self._problem(("upstreams", name), str(error)) from None

    def _provider(self, name: str, section: UpstreamSection) -> Provider:
        self._check_known(section.provider, PROVIDERS, "provider", "upstreams", name, "provider")
        provider = PROVIDERS[section.provider]
        for option in section.options:
            self._check_known(option, provider.options, f"option of {section.provider}", "upstreams", name, "options")
        if not provider.is_installed:
            fix = 'In a clone of Terret: pip install ".[providers]"'
            raise self._problem(("upstreams", name, "provider"), "A `provider` needs an extra.", fix)
        return provider

    def _options(self, section: UpstreamSection) -> dict[str, str | int]:
        if not (file := section.options.get("credentials_file")):
            return section.options
        if not (path := _beside(self._path, str(file))).is_file():
            raise UserError("`credentials_file` names no file.")
        return {**section.options, "credentials_file": str(path)}

    def _check_known(self, word: str, known: Collection[str], what: str, *path: str | int) -> None:
        if word not in known:
            raise self._problem(path, f"No {what} is named `{word}`.", suggestion(word, known))

    def _tls(self, ca_file: str) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=_beside(self._path, ca_file))
        except OSError:
            raise UserError(f"`{ca_file}` is not a readable file of PEM certificates.") from None

    def _key(self, section: UpstreamSection | ClientSection, *path: str) -> str:
        if section.key_file:
            return self._key_in_file(_beside(self._path, section.key_file), *path)
        return self._key_in_variable(section.key_env, *path) if section.key_env else ""

    def _key_in_file(self, file: Path, *path: str) -> str:
        """People paste the key itself here, so the file's name is not repeated."""
        try:
            if not stat.S_ISREG((status := file.stat()).st_mode) or status.st_size > _LONGEST_KEY:
                fault = "is not a plain file of at most 16 KB"
            elif (key := file.read_text(encoding="utf-8-sig").strip()) and key.isprintable():
                return key
            else:
                fault = "is not one line of UTF-8 text" if key else "is empty"
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        except ValueError:
            fault = "is not one line of UTF-8 text"
        fix = "`key_file` names a file that holds only the key, relative to the config file."
        raise self._problem((*path, "key_file"), f"The key file of `{path[-1]}` {fault}.", fix)

    def _key_in_variable(self, variable: str, *path: str) -> str:
        if (secret := os.environ.get(variable, "").strip()) and secret.isprintable():
            return secret
        # People paste the key itself here, so what was written is repeated only if it looks like a variable.
        named = f"The variable {variable}" if variable.isidentifier() and variable.isupper() else "That variable"
        fault = "holds more than one line of text" if secret else "is not set"
        raise self._problem((*path, "key_env"), f"{named} {fault}.", "`key_env` names the variable that holds the key.")

    def _problem(self, path: tuple[str | int, ...], message: str, fix: str = "") -> PolicyError:
        return PolicyError([Problem(str(self._path), self._tree.line_of(*path), message, fix)])
