"""Which work is too costly for the event loop, and the threads that do it.

A hand-over costs about as much as a tenth of a healthy turn, so ordinary sizes stay on the loop.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

LARGE_BODY = 2_000_000
"""A request that takes a while even to copy."""
LARGE_NEW_BODY = 200_000
"""So much of a request that has to be scanned as JSON."""
COSTLY_HISTORY = 32_000
"""So much history that the layers have not read yet."""
COSTLY_TEXT = 8_000
"""So much of a reply. Repairing one, and parsing its SQL or shell commands, is slow Python."""
COSTLY_CHUNK = 32_000
"""So much of a stream at once."""
SLOW_SECONDS = 0.01
"""After a chunk that took so long, the next goes to a thread whatever its size."""

# Not the loop's own pool: reads of the store and name look-ups have time limits, and must not queue behind this work.
_POOL = ThreadPoolExecutor(8, "worker")


async def in_worker(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.get_running_loop().run_in_executor(_POOL, partial(work, *args, **kwargs))


def timed(work: Callable[[bytes], bytes], given: bytes) -> tuple[bytes, float]:
    began = time.thread_time()
    return work(given), time.thread_time() - began
