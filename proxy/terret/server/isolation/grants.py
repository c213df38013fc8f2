"""The ids that each client has been given: in memory, and in the store for restarts and other replicas."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from hashlib import sha256

from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.lru import Lru
from terret.server.logs import log
from terret.store.recorder import Recorder
from terret.upstreams.transport import Outgoing

_CAPACITY = 100_000
_REPLY_SECONDS = 90 * 86_400
"""How long the grant of a model's reply lasts. OpenAI keeps one for 30 days."""
_WAIT_SECONDS, _OPENING_SECONDS, _RETRY_SECONDS = 0.3, 5.0, 3.0


class Grants:
    def __init__(self, recorder: Recorder | None) -> None:
        self._recorder = recorder
        # Two caches, so that a flood of reply ids does not evict a file's.
        self._of_replies: Lru[bytes, bool] = Lru(_CAPACITY)
        self._lasting: Lru[bytes, bool] = Lru(_CAPACITY)
        self._unwritten: dict[bytes, float | None] = {}
        self._writing = asyncio.Lock()
        self._writers: set[asyncio.Task[None]] = set()
        self._retry: asyncio.TimerHandle | None = None

    async def missing(self, outgoing: Outgoing, ids: Iterable[str]) -> list[str]:
        """The ids that the client was not granted. Raises `UserError` if the store is needed and cannot be read."""
        keys = {_key(outgoing, name): name for name in ids}
        unknown = [key for key in keys if not self._knows(key)]
        if unknown and self._recorder:
            for key in await asyncio.to_thread(self._recorder.find_grants, unknown):
                self._of_replies.put(key, True)
        return [keys[key] for key in unknown if not self._knows(key)]

    async def add(self, outgoing: Outgoing, lasts: Mapping[str, bool]) -> None:
        """Grant ids, for ever where `lasts` is true. It waits briefly for the store, since a replica may be next."""
        keys = {_key(outgoing, name): lasting for name, lasting in lasts.items()}
        if not (new := {key: lasting for key, lasting in keys.items() if not self._knows(key)}):
            return
        for key, lasting in new.items():
            (self._lasting if lasting else self._of_replies).put(key, True)
            if self._recorder and (lasting or len(self._unwritten) < _CAPACITY):
                self._unwritten[key] = None if lasting else time.time() + _REPLY_SECONDS
        if self._recorder and self._retry is None:
            await asyncio.wait([self._start()], timeout=_WAIT_SECONDS if self._recorder.opened else _OPENING_SECONDS)

    async def close(self) -> None:
        await self._write()
        if self._retry:
            self._retry.cancel()
        if self._unwritten:
            log.error("the store is failing, so clients lose the use of some ids", ids=len(self._unwritten))

    def _knows(self, key: bytes) -> bool:
        return bool(self._of_replies.get(key) or self._lasting.get(key))

    def _start(self) -> asyncio.Task[None]:
        self._retry = None
        self._writers.add(writer := asyncio.create_task(self._write()))
        writer.add_done_callback(self._writers.discard)
        return writer

    async def _write(self) -> None:
        """Whatever has gathered during one write goes in the next."""
        async with self._writing:
            batch, self._unwritten = self._unwritten, {}
            try:
                if batch and self._recorder:
                    await asyncio.to_thread(self._recorder.put_grants, batch)
            except UserError:
                self._unwritten |= batch
                self._retry = self._retry or asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._start)


def _key(outgoing: Outgoing, name: str) -> bytes:
    """By the server's address, since several upstreams of the config file may be one account."""
    url = outgoing.upstream.url
    server = url.host_port_subcomponent if url else outgoing.upstream.provider
    return sha256(dumps([outgoing.owner, server, name])).digest()[:16]
