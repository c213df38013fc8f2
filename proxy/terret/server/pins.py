"""Reading and writing pins and their snapshots in the store. It is read only on a miss, under a short time limit."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import TypeVar

from terret.core.errors import UserError
from terret.core.lru import Lru
from terret.core.record import Memo
from terret.engine.episodes import PinnedEpisode
from terret.policy.snapshot import Snapshot
from terret.server.workers import in_worker
from terret.store.recorder import Recorder

T = TypeVar("T")

_READ_SECONDS = 0.3
_BUSY_SECONDS = 10.0
"""The longest that a read gets while the store is known to answer, and this process is only short of time."""
_OPENING_SECONDS = 10.0
"""The store opens after the server has begun to listen, and a restart must not lose the first pin asked for."""
_REST_SECONDS = 5.0
_READ_TOGETHER = 16


class Pins:
    def __init__(self, recorder: Recorder | None) -> None:
        self._recorder = recorder
        self._snapshots: Lru[str, Snapshot] = Lru(32)
        self._restoring: dict[str, asyncio.Task[Snapshot | None]] = {}
        self._opened_by = time.monotonic() + _OPENING_SECONDS
        self._resting_until = self._answered_at = 0.0

    def put(self, key: str, standing: PinnedEpisode, snapshot: Snapshot, *, prompt: bool) -> None:
        if self._recorder:
            self._recorder.put_pin(key, standing.episode, standing.pin, snapshot.dump, prompt=prompt)

    def put_memo(
        self, key: str, value: str, standing: PinnedEpisode, snapshot: Snapshot, *, quotes: bool = False
    ) -> None:
        """The first value for a key wins. It is deleted with its episode."""
        memo = Memo(standing.pin.snapshot, value=value, quotes=quotes)
        self.put(key, PinnedEpisode(standing.episode, memo), snapshot, prompt=True)

    async def memos(self, keys: Sequence[str]) -> dict[str, str]:
        """Those of these keys that the store knows."""
        return (await self._read(lambda recorder: recorder.find_memos(keys)) if keys else None) or {}

    def extend_series(self, key: str, length: int, value: str, standing: PinnedEpisode, snapshot: Snapshot) -> None:
        """Add to a series of memos that has this length. It stands in for a value that changes."""
        self.put_memo(f"{key}/{length}", value, standing, snapshot)

    async def series(self, key: str) -> list[str]:
        values: list[str] = []
        while True:
            keys = [f"{key}/{at}" for at in range(len(values), len(values) + _READ_TOGETHER)]
            found = await self.memos(keys)
            values += (found[each] for each in takewhile(found.__contains__, keys))
            if len(found) < len(keys):
                return values

    async def written(self) -> None:
        """Wait, briefly, until another replica can read what has been put."""
        if (recorder := self._recorder) and recorder.healthy and time.monotonic() >= self._resting_until:
            with suppress(TimeoutError):
                async with asyncio.timeout(_READ_SECONDS / 2):
                    await asyncio.wrap_future(recorder.write_pins_now())

    async def find(self, keys: Sequence[str]) -> tuple[str, PinnedEpisode] | None:
        """The first of these keys that the store knows."""
        found = await self._read(lambda recorder: recorder.find_pin(keys)) if keys else None
        return (found.key, PinnedEpisode(found.episode, found.pin)) if found else None

    async def snapshot(self, digest: str, live: Snapshot) -> Snapshot | None:
        if digest == live.digest:
            self._snapshots.put(digest, live)
            return live
        if (snapshot := self._snapshots.get(digest)) is None:
            if digest not in self._restoring:  # after a restart, every running conversation asks for the same one
                self._restoring[digest] = asyncio.create_task(self._restore(digest))
                self._restoring[digest].add_done_callback(lambda _: self._restoring.pop(digest))
            return await asyncio.shield(self._restoring[digest])
        return snapshot

    async def _restore(self, digest: str) -> Snapshot | None:
        dumped = await self._read(lambda recorder: recorder.snapshot(digest))
        try:
            snapshot = await in_worker(Snapshot.restore, dumped) if dumped else None
        except UserError:
            return None
        self._answered_at = time.monotonic()
        if snapshot:
            self._snapshots.put(digest, snapshot)
        return snapshot

    async def _read(self, read: Callable[[Recorder], T]) -> T | None:
        """After a failure the store is left alone for a while, so that an outage slows no more requests."""
        now = time.monotonic()
        if self._recorder is None or not self._recorder.readable or now < self._resting_until:
            return None
        opening = 0.0 if self._recorder.opened else self._opened_by - now
        reading = asyncio.get_running_loop().run_in_executor(None, read, self._recorder)
        try:
            await self._wait_for(reading, max(_READ_SECONDS, opening))
            found = reading.result()
        except (TimeoutError, UserError):
            self._resting_until = time.monotonic() + _REST_SECONDS
            return None
        finally:
            reading.cancel()
        self._answered_at = time.monotonic()
        return found

    async def _wait_for(self, reading: asyncio.Future[T], seconds: float) -> None:
        """A restart brings a crowd of reads, and a snapshot that may have thousands of skills. That is no outage."""
        began = since = time.monotonic()
        while not (await asyncio.wait([reading], timeout=seconds))[0]:
            busy = self._restoring or self._answered_at > since
            if not busy or (since := time.monotonic()) - began > _BUSY_SECONDS:
                raise TimeoutError
            seconds = _READ_SECONDS
