"""What `terret serve` says when it has started."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from terret import __version__
from terret.embeddings.source import RECOMMENDED
from terret.policy.plugins.functions import PLUGINS
from terret.policy.plugins.loading import loaded_folder
from terret.server.admin_token import VARIABLE
from terret.server.proxy import Proxy
from terret.upstreams.routes import Routes


def banner(proxy: Proxy, stored: str, token_file: Path, port: int) -> None:
    settings, snapshot = proxy.settings, proxy.loaded.snapshot
    host = "127.0.0.1" if settings.host in ("0.0.0.0", "::", "") else settings.host
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    names = [policy.name for policy in snapshot.policies]
    rows = [
        *(("upstream", line) for line in _upstreams(settings.routes)),
        ("mode", _mode(proxy)),
        ("policies", _loaded(len(names), settings.policies) + (f": {', '.join(names[:8])}" if names else "")),
        ("revision", snapshot.revision),
        ("skills", _loaded(len(snapshot.library.skills), settings.skills)),
        *_skill_search(proxy),
        *([("plug-ins", f"{', '.join(PLUGINS) or 'no function'} in {folder}")] if (folder := loaded_folder()) else ()),
        *_deny_guards(proxy),
        *(("warning", str(warning)) for warning in proxy.loaded.warnings()[:10]),
        *([("auto", _auto(proxy))] if proxy.auto else ()),
        ("store", stored),
        ("console", _console(url, settings.admin_token, token_file)),
        ("metrics", f"{url}/metrics"),
    ]
    lines = [
        click.style(f"Terret {__version__} is listening on {url}/v1", bold=True),
        *(f"  {click.style(label.ljust(9), dim=True)} {text}" for label, text in rows),
        "",
        "Point your agent at it:",
        f'  OpenAI(base_url="{url}/v1")    or    export OPENAI_BASE_URL={url}/v1',
        f'  Anthropic(base_url="{url}")    or    export ANTHROPIC_BASE_URL={url}',
        "",
    ]
    with suppress(OSError):  # a full disk is no reason not to serve
        click.echo("\n".join(lines), err=True)


def _upstreams(routes: Routes) -> list[str]:
    lines = [f"{route.upstream.shown} for {route.pattern}" for route in routes.listed]
    return [*lines, routes.default.shown + " for any other model" * bool(lines)] if routes.default else lines


def _mode(proxy: Proxy) -> str:
    settings = proxy.settings
    parts = [settings.mode, f"controller {'auto' if proxy.auto else proxy.loaded.controller.name}"]
    if settings.controller_share < 1:
        parts[-1] += f" on {settings.controller_share:.0%} of episodes"
    parts += [f"exploring {settings.explore:.0%}"] if settings.explore else []
    parts += [f"{settings.holdout:.0%} held out"] * bool(settings.holdout)
    if proxy.routing:
        parts.append(f"up to {proxy.routing.budget.share:.0%} of turns sent to {settings.expert}")
    parts += ["emulating tools"] * settings.emulate_tools
    return ", ".join(parts)


def _auto(proxy: Proxy) -> str:
    if proxy.recorder is None:
        return "the rules stay, since there is no store to keep rewards in"
    return "learns from the rewards posted to /terret/api/feedback. With no rewards, the rules stay"


def _loaded(number: int, folder: Path) -> str:
    return f"{number or 'none'} in {folder}" + ("" if folder.exists() else " (watched, if you make it)")


def _skill_search(proxy: Proxy) -> list[tuple[str, str]]:
    if proxy.skill_search:
        return [("", f"found by their words and by meaning, with {proxy.skill_search.meanings.model.name}")]
    how = f'pip install ".[embeddings]" in a clone of Terret, and add --skill-embeddings {RECOMMENDED}'
    return [("", f"found by their words. For meaning too, {how}")] if proxy.loaded.snapshot.library.skills else []


def _deny_guards(proxy: Proxy) -> list[tuple[str, str]]:
    guards = [g for policy in proxy.loaded.snapshot.policies for g in policy.sections.guards if g.universal]
    if guards and proxy.settings.mode != "on":
        return [("deny", f"NOT ENFORCED: --mode {proxy.settings.mode} lifts every deny guard ({len(guards)})")]
    lifted = [guard.name for guard in guards if guard.shadow]
    rows = [("deny", f"{len(guards) - len(lifted)} enforced, so routes that Terret cannot judge get a 403")]
    rows *= len(guards) > len(lifted)
    return [*rows, ("deny", f"NOT ENFORCED, by `shadow: true`: {', '.join(lifted)}")] if lifted else rows


def _console(url: str, token: str, token_file: Path) -> str:
    if os.environ.get(VARIABLE, "").strip():
        return f"{url}/terret/ (the token is in {VARIABLE})"
    return f"{url}/terret/#token={token}" if sys.stderr.isatty() else f"{url}/terret/ (the token is in {token_file})"
