"""Terret: a proxy between an AI agent and its model. `function` is the only public Python name."""

from collections.abc import Callable
from typing import TypeVar

__all__ = ["function"]
__version__ = "0.1.0"

_F = TypeVar("_F", bound=Callable[..., object])


def function(f: _F, /) -> _F:
    """Let policies' expressions call this function by its name, once `--plugins` names the folder of its file.

    It takes JSON values by position, checked against its annotations, and returns a JSON value. A plain function must
    be quick and pure. An `async def` may do I/O, and guards may call it. The function itself is returned unchanged.
    """
    vars(f)["__terret_function__"] = True
    return f
