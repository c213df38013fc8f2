"""The options for what the store keeps, and the banner's lines about it."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, get_args

import click

from terret.cli.options import option
from terret.store.address import Address
from terret.store.keeping import Content, Keeping

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", re.IGNORECASE)
_LARGEST = 2**62


class _Pattern(click.types.StringParamType):
    """Text that is not split at spaces when it comes from a variable."""

    name = "pattern"
    envvar_list_splitter = "\n"


def _size(context: click.Context, parameter: click.Parameter, text: str) -> int:
    if not (found := _SIZE.fullmatch(text.strip())):
        raise click.BadParameter(f"{text!r} is not a size. Write it as 500MB or 2GB, or 0 for no limit.")
    unit = (found[2] or "").lower()
    return min(int(float(found[1]) * (1024 ** list(_UNITS).index(unit) if found[3] else _UNITS[unit])), _LARGEST)


def _days(context: click.Context, parameter: click.Parameter, days: float) -> float:
    if not 0 <= days < 1e6:
        raise click.BadParameter("give a number of days, or 0 for no limit.")
    return days


def privacy_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Hands the command one `keeping`."""

    @option(
        "--store-content",
        type=click.Choice(get_args(Content)),
        default=Keeping().content,
        help="Store conversations without well-known keys, as they are, or not at all (decisions and figures only).",
    )
    @option("--redact", type=_Pattern(), multiple=True, help="Store no text that this RE2 pattern matches. Repeatable.")
    @wraps(command)
    def with_keeping(*arguments: Any, store_content: Content, redact: tuple[str, ...], **others: Any) -> Any:
        limits = {name: others.pop(f"keep_{name}") for name in ("days", "size") if f"keep_{name}" in others}
        return command(*arguments, keeping=Keeping(store_content, tuple(filter(None, redact)), **limits), **others)

    return with_keeping


def keeping_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The privacy options, and those of retention."""
    days = option(
        "--keep-days",
        type=float,
        default=Keeping().days,
        callback=_days,
        help="Delete an episode with no reward this long after its last turn. 0 for never.",
    )
    size = option(
        "--keep-size",
        metavar="SIZE",
        default=_shown(Keeping().size),
        callback=_size,
        help="Delete the oldest episodes with no reward once they take more than this. 0 for no limit.",
    )
    return days(size(privacy_options(command)))


def store_banner(address: Address, keeping: Keeping) -> str:
    what = {
        "redacted": "Conversations are stored, with well-known keys redacted,",
        "verbatim": "Conversations are stored as they are",
        "none": "Decisions and figures, but no conversations, are stored",
    }[keeping.content]
    limits = [f"for {keeping.days:g} days"] * bool(keeping.days) + [f"up to {_shown(keeping.size)}"] * bool(
        keeping.size
    )
    stop = "--store none stops this" + ("" if keeping.content == "none" else "; --store-content none keeps no text")
    return f"{what} in {address}\nEpisodes with no reward are kept {' or '.join(limits) or 'for good'}. {stop}."


def _shown(size: int) -> str:
    unit = max((unit for unit in _UNITS if _UNITS[unit] <= size), key=_UNITS.__getitem__)
    return f"{size / _UNITS[unit]:.3g} {unit.upper()}B"
