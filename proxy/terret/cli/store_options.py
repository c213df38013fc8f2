"""The options for what the store keeps, and the banner's lines about it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, get_args

import click

from terret.cli.options import option
from terret.store.address import Address, data_folder
from terret.store.options import DEFAULT_DAYS, DEFAULT_SIZE, Content, StorageOptions

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", re.IGNORECASE)
_LARGEST = 2**62


class _Pattern(click.types.StringParamType):
    """Text that is not split at spaces when it comes from a variable."""

    name = "pattern"
    envvar_list_splitter = "\n"


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (found := _SIZE.fullmatch(text.strip())):
        raise click.BadParameter(f"{text!r} is not a size. Write it as 500MB or 2GB, or 0 for no limit.")
    unit = (found[2] or "").lower()
    return min(int(float(found[1]) * (1024 ** list(_UNITS).index(unit) if found[3] else _UNITS[unit])), _LARGEST)


def _days(context: click.Context, parameter: click.Parameter, days: float | None) -> float | None:
    if days is not None and not 0 <= days < 1e6:
        raise click.BadParameter("give a number of days, or 0 for no limit.")
    return days


def privacy_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Hands the command one `storage`."""

    @option(
        "--store-content",
        type=click.Choice(get_args(Content)),
        default=StorageOptions().content,
        help="Store conversations without known secrets, as they are, or not at all (decisions and figures only).",
    )
    @option("--redact", type=_Pattern(), multiple=True, help="Store no text that this RE2 pattern matches. Repeatable.")
    @wraps(command)
    def with_storage(*arguments: Any, store_content: Content, redact: tuple[str, ...], **others: Any) -> Any:
        limits = {name: others.pop(f"keep_{name}") for name in ("days", "size") if f"keep_{name}" in others}
        storage = StorageOptions(store_content, tuple(filter(None, redact)), secrets=_admin_tokens(), **limits)
        return command(*arguments, storage=storage, **others)

    return with_storage


def storage_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The privacy options, and those of retention."""
    days = option(
        "--keep-days",
        type=float,
        callback=_days,
        help="Delete an episode with no reward this long after its last turn. 0 for never. "
        f"[default: as the store was last told, or else {DEFAULT_DAYS}]",
    )
    size = option(
        "--keep-size",
        metavar="SIZE",
        callback=_size,
        help="Delete the oldest episodes with no reward once they take more than this. 0 for no limit. "
        f"[default: as the store was last told, or else {_shown(DEFAULT_SIZE)}]",
    )
    return days(size(privacy_options(command)))


def _admin_tokens() -> tuple[str, ...]:
    """A transcript may show one, though `import` itself has no use for it."""
    tokens = [os.environ.get("TERRET_ADMIN_TOKEN", "")]
    with suppress(OSError, UnicodeError):
        tokens.append((data_folder() / "admin-token").read_text(encoding="utf-8-sig"))
    return tuple(token.strip() for token in tokens)


def store_banner(address: Address, storage: StorageOptions) -> str:
    what = {
        "redacted": "Conversations are stored, with known secrets redacted,",
        "verbatim": "Conversations are stored as they are",
        "none": "Decisions and figures, but no conversations, are stored",
    }[storage.content]
    days = DEFAULT_DAYS if storage.days is None else storage.days
    size = DEFAULT_SIZE if storage.size is None else storage.size
    both = f"for {days:g} days" if days else "", f"up to {_shown(size)}" if size else ""
    limits = " or ".join(filter(None, both)) or "for good"
    if None in (storage.days, storage.size):
        limits += ", unless the store was given other limits"
    stop = "--store none stops this" + ("" if storage.content == "none" else "; --store-content none keeps no text")
    return f"{what} in {address}\nEpisodes with no reward are kept {limits}. {stop}."


def _shown(size: int) -> str:
    unit = max((unit for unit in _UNITS if _UNITS[unit] <= size), key=_UNITS.__getitem__)
    return f"{size / _UNITS[unit]:.3g} {unit.upper()}B"
