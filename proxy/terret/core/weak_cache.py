"""A cache for what is worked out from a tool list or a set of policies, which must not keep those in memory."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from weakref import ref

P = ParamSpec("P")
T = TypeVar("T")

_MOST_ENTRIES = 4096


def weak_cache(owners: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """A result is kept only while the first `owners` arguments live, so it must not refer to them."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        entries: dict[tuple[Any, ...], tuple[T, list[Any]]] = {}

        @wraps(function)
        def cached(*args: Any) -> T:
            key = (*map(ref, args[:owners]), *args[owners:])
            if entry := entries.get(key):
                return entry[0]
            result = function(*args)  # type: ignore[call-arg]
            if len(entries) >= _MOST_ENTRIES:
                entries.clear()
            entries[key] = result, [ref(owner, lambda _: entries.pop(key, None)) for owner in args[:owners]]
            return result

        return cached  # type: ignore[return-value]

    return decorate
