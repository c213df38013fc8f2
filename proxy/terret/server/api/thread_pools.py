"""Where the API's blocking work runs.

Model requests use the loop's own threads, for pins and host names, so a slow store must never fill those.
Feedback has threads apart from reading, so that it does not wait behind a console.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from aiohttp import web

from terret.server.errors import RefusedError

T = TypeVar("T")

_LONGEST_WAIT = 15.0


class ThreadPool:
    def __init__(self, name: str, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, f"terret-{name}")

    async def run(self, work: Callable[[], T]) -> T:
        """Work that is still waiting for a thread when time runs out is dropped, which bounds the queue."""
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._pool.submit(work)), _LONGEST_WAIT)
        except TimeoutError:
            message = f"The store did not answer in {_LONGEST_WAIT:g} seconds. Try again."
            raise RefusedError(503, "store_unavailable", message, retry_after="1") from None

    async def close(self, app: web.Application) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


READERS, WRITERS = web.AppKey("readers", ThreadPool), web.AppKey("writers", ThreadPool)
