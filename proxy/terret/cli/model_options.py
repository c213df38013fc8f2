"""The options of a command that asks models."""

import os
from collections.abc import Callable
from pathlib import Path

import click

from terret.cli.options import F, option
from terret.offline.models import KEY_VARIABLE, Models
from terret.server.config import configured
from terret.upstreams.upstream import plain_upstream


def model_options(cap: int) -> Callable[[F], F]:
    """The command gets `upstream`, `config` and `max_calls`, for `models_of`."""
    upstream = option("--upstream", metavar="URL", help=f"The model server. Its key, if any, is in {KEY_VARIABLE}.")
    config = option(
        "--config", type=click.Path(dir_okay=False, path_type=Path), help="Upstreams and routes, as served."
    )
    calls = option("--max-calls", type=click.IntRange(0), default=cap, help="The cap on model calls.")
    return lambda command: upstream(config(calls(command)))


def models_of(upstream: str | None, config: Path | None, max_calls: int, *wanted: str) -> Models:
    """Raises `UserError` if no route serves one of the `wanted` models."""
    routes, _ = configured(config, plain_upstream(upstream) if upstream else None)
    models = Models(routes, max_calls, os.environ.get(KEY_VARIABLE, "").strip())
    for model in wanted:
        models.route(model)
    return models
