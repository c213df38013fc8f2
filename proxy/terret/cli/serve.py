"""`terret serve`."""

import asyncio
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from terret.cli.banner import banner
from terret.cli.options import option, policies_option, reward_value_option, skills_option
from terret.cli.recording import close_recorder, recorder_for
from terret.cli.skill_embeddings import skill_embeddings_option
from terret.cli.store_options import storage_options, store_banner
from terret.core.decisions import Mode
from terret.core.errors import UserError
from terret.server import logs
from terret.server.admin_token import admin_token
from terret.server.approvals.signing import webhook_at
from terret.server.config import embedding_source
from terret.server.config_file import ConfigFile
from terret.server.lifecycle import serve
from terret.server.proxy import Proxy
from terret.server.settings import Settings
from terret.store.address import address_of, data_folder
from terret.store.options import StorageOptions
from terret.upstreams.upstream import base_url, plain_upstream

_SHARE = click.FloatRange(0, 1)
_SECONDS = click.IntRange(1, 86_400)
_NO_UPSTREAM = """Terret needs the URL of a model server. For example:

    terret serve --upstream http://localhost:11434/v1    # Ollama
    terret serve --upstream https://api.openai.com/v1

To see it work with no model, run `terret demo`."""


@click.command("serve")
@option("--upstream", metavar="URL", help="The model server's base URL, with or without /v1.")
@option("--port", type=click.IntRange(0, 65535), default=8484, help="0 takes any free port.")
@option("--host", default="127.0.0.1", help="The address to listen on.")
@option("--allow-host", metavar="NAME", multiple=True, help="A name that clients use for it, besides localhost.")
@policies_option
@skills_option
@skill_embeddings_option
@option("--allow-writes", is_flag=True, help="Let the console add proposals to those folders, and take them out.")
@option("--mode", type=click.Choice(get_args(Mode)), default="on", help="Shadow watches and changes nothing.")
@option("--config", type=click.Path(dir_okay=False, path_type=Path), help="A YAML file of upstreams and clients.")
@option("--emulate-tools", is_flag=True, help="Write tools into the prompt, for a model without tool calling.")
@option("--controller", metavar="rules|always-check|auto|FILE", default="rules", help="What decides on a second look.")
@option("--controller-share", type=_SHARE, default=1.0, help="Its share of episodes. On the rest it only advises.")
@option("--explore", type=_SHARE, help="How often to try other actions, to learn.  [default: 0; with auto, 0.1]")
@reward_value_option
@option("--routing", type=click.Path(dir_okay=False, path_type=Path), help="Critical turns, from `terret review`.")
@option("--expert", metavar="MODEL", default="", help="A stronger model, for second looks and --routing.")
@option("--expert-budget", type=_SHARE, help="The share of turns that may go to it.  [default: --routing's, or 1]")
@option("--holdout", type=_SHARE, default=0.0, help="The share of episodes left in shadow, for `terret report`.")
@option("--guard-model", metavar="MODEL", default="", help="The model that answers guards' verdict() questions.")
@option("--approval-timeout", type=_SECONDS, default=300, help="Seconds until a call that nobody approved is refused.")
@option("--approval-webhook", metavar="URL", help="Told of each call that waits for approval. Slack's will do.")
@option("--console-url", metavar="URL", help="Where people open the console, for the webhook's links.")
@option("--max-requests", type=click.IntRange(1), default=4096, help="Open requests past which new ones get a 503.")
@option("--store", metavar="URL|none", help="sqlite:///PATH or postgresql://…  [default: SQLite in the data folder]")
@storage_options
def command(
    upstream: str | None, config: Path | None, store: str | None, storage: StorageOptions, **flags: Any
) -> None:
    """Run the proxy."""
    flags["config"] = ConfigFile(config, plain_upstream(upstream) if upstream else None, flags.pop("allow_host"))
    routes, access = flags["config"].read()
    if not routes.upstreams:
        raise UserError(_NO_UPSTREAM)
    if flags["reward_value"] and flags["controller"] == "auto" and not routes.prices:
        raise UserError("--reward-value needs `prices` in the --config file.")
    flags["skill_embeddings"] = embedding_source(flags["skill_embeddings"], config)
    access.check_bind(flags["host"])
    if flags["guard_model"] and not routes.find(flags["guard_model"]):
        raise UserError(f"No route serves --guard-model {flags['guard_model']!r}. Add one to --config.")
    flags["approval_webhook"] = webhook_at(flags["approval_webhook"]) if flags["approval_webhook"] else None
    flags["console_url"] = _console_url(flags["console_url"]) if flags["console_url"] else ""
    address = None if (store or "").lower() == "none" else address_of(store)
    logs.configure()
    token_file = data_folder() / "admin-token"
    settings = Settings(routes=routes, access=access, admin_token=admin_token(token_file), **flags)
    recorder = recorder_for(address, storage, settings) if address else None
    stored = store_banner(address, storage) if address else "none: nothing is kept"
    _raise_file_limit()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # one process is one core, and numpy's idle threads spin

    async def run() -> None:
        proxy = Proxy(settings, recorder)
        if recorder:
            recorder.start()
        await serve(proxy, partial(banner, proxy, stored, token_file))

    try:
        with asyncio.Runner(loop_factory=_event_loop) as runner:
            runner.run(run())
    finally:
        if recorder:
            close_recorder(recorder)


def _console_url(text: str) -> str:
    url = base_url(text, "--console-url", "https://terret.example.com/terret/")
    return f"{url.origin()}{url.raw_path.rstrip('/') or '/terret'}/"


def _event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def _raise_file_limit() -> None:
    """Each stream takes two sockets, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
