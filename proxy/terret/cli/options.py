"""Options that several commands share. Every option can also be set by a `TERRET_*` variable."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from terret.core.errors import UserError
from terret.policy.plugins.loading import load_plugins

F = TypeVar("F", bound=Callable[..., Any])


def option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    """Pass `envvar` where the flag means something else to another command."""
    variable = "TERRET_" + flag.partition("/")[0].removeprefix("--").upper().replace("-", "_")
    return click.option(flag, *names, show_envvar=True, **{"envvar": variable, "show_default": True, **settings})


FOLDER = click.Path(file_okay=False, path_type=Path)


def _finite(context: click.Context, flag: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 1e-12 <= value <= 1e12:  # NaN is not, either
        raise click.BadParameter("give an amount above 0.")
    return value


reward_value_option = option(
    "--reward-value",
    type=float,
    metavar="MONEY",
    callback=_finite,
    help="What a reward of 1 is worth, at the config file's prices. A second look must then earn its cost.",
)


def _existing(context: click.Context, flag: click.Parameter, folder: Path) -> Path:
    """A misspelt folder would look like an empty one, and guard nothing."""
    named = context.get_parameter_source(flag.name or "") != ParameterSource.DEFAULT or folder.is_symlink()
    if named and not folder.is_dir():
        raise UserError(f"There is no folder {folder} (--{flag.name}). Correct the name, or make the folder.")
    return folder


def _load_plugins(context: click.Context, flag: click.Parameter, folder: Path | None) -> None:
    load_plugins(folder and _existing(context, flag, folder))


plugins_option = option(
    "--plugins",
    type=FOLDER,
    callback=_load_plugins,
    expose_value=False,
    help="A folder of Python files whose functions policies may call. Its code is run.",
)


def policies_option(command: F) -> F:
    """With --plugins, since a policy that calls a plug-in does not load without it."""
    folder = option(
        "--policies", type=FOLDER, default="policies", callback=_existing, help="The folder of policy files."
    )
    return folder(plugins_option(command))


skills_option = option("--skills", type=FOLDER, default="skills", callback=_existing, help="The folder of skills.")
path_argument = click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
store_option = option(
    "--store", metavar="URL", help="sqlite:///PATH or postgresql://…  [default: SQLite in the user's data folder]"
)
