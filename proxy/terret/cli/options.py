"""Options that several commands share. Every option can also be set by a `TERRET_*` variable."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    variable = "TERRET_" + flag.partition("/")[0].removeprefix("--").upper().replace("-", "_")
    return click.option(flag, *names, envvar=variable, show_envvar=True, **{"show_default": True, **settings})


FOLDER = click.Path(file_okay=False, path_type=Path)

policies_option = option("--policies", type=FOLDER, default="policies", help="The folder of policy files.")
skills_option = option("--skills", type=FOLDER, default="skills", help="The folder of skills.")
store_option = option(
    "--store", metavar="URL", help="sqlite:///PATH or postgresql://…  [default: SQLite in the user's data folder]"
)
