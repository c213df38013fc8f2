"""The calls that wait for a person, as one process sees them."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from terret.core.approvals import Approval
from terret.server.approvals.webhook import Notifier
from terret.server.logs import log
from terret.server.metrics import Metrics
from terret.server.settings import Settings
from terret.store.errors import StoreUnavailable
from terret.store.holds import Hold, Holds, MemoryHolds
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from terret.store.redaction import Redactor

T = TypeVar("T")

POLL_SECONDS = 0.25
_STORE_SECONDS = 15.0
_TRUSTED_SECONDS = 0.35
"""How long the store's answer that no hold is open stands. The SDKs wait longer before they repeat a request. One
that reaches another replica sooner asks the model again, and still joins the hold if it gets the same calls."""
_redactor = lru_cache(maxsize=1)(Redactor)


class ApprovalQueue:
    def __init__(self, settings: Settings, recorder: Recorder | None, metrics: Metrics) -> None:
        self._recorder, self._memory = recorder, MemoryHolds()
        self._unstored = StorageOptions(secrets=tuple(settings.secrets()))
        self.keeps_context = recorder is None or recorder.storage.content != "none"
        self.notifier = Notifier(settings.approval_webhook, settings.console_url, metrics)
        # Model requests need the loop's own threads, so a slow store must never fill those.
        self._threads = ThreadPoolExecutor(4 if recorder else 1, "terret-approvals")
        self._none_open_at = self._added_at = -math.inf
        self._watched: set[str] = set()
        self._poll: asyncio.Task[dict[str, Hold]] | None = None
        self._decided = asyncio.Event()
        self.waiters = metrics.gauge("approvals_waiting", "Requests that wait for a person.")

    @property
    def redactor(self) -> Redactor:
        """A reload of the config file may bring new keys."""
        return _redactor(self._recorder.storage if self._recorder else self._unstored)

    async def run(self, work: Callable[[Holds], T], seconds: float = _STORE_SECONDS) -> T:
        """Raises `StoreUnavailable`. Work that overran its time may still take effect."""

        def on_holds() -> T:
            return work(self._recorder.holds() if self._recorder else self._memory)

        opening = self._recorder is not None and not self._recorder.opened
        try:
            async with asyncio.timeout(_STORE_SECONDS if opening else seconds):
                return await asyncio.get_running_loop().run_in_executor(self._threads, on_holds)
        except TimeoutError:
            raise StoreUnavailable("The store did not answer in time.") from None

    async def add(self, hold: Hold, request: bytes, calls: bytes, turn: bytes) -> Hold:
        try:
            return await self.run(lambda holds: holds.add(hold, request, calls, turn))
        finally:
            self._added_at = time.monotonic()

    async def find(self, request: Callable[[], bytes], seconds: float) -> tuple[Hold, bytes, bytes] | None:
        """Nearly always there is no hold at all, and a busy server need not ask the store that on every turn."""
        now = time.monotonic()
        if self._none_open_at > max(self._added_at, now - _TRUSTED_SECONDS):
            return None

        def look(holds: Holds) -> tuple[Hold, bytes, bytes] | None:
            if holds.any_open():
                return holds.find(request())
            self._none_open_at = now
            return None

        return await self.run(look, seconds)

    async def decide(self, approval_id: str, approved: bool, by: str, reason: str) -> tuple[Hold | None, bool]:
        """The approval's hold, and whether this decision is the one that stands."""
        by, reason = self.redactor.text(by), self.redactor.text(reason)
        decision = Approval(approval_id, "approved" if approved else "refused", by, reason, time.time())
        hold = await self.run(lambda holds: holds.change(hold_id_of(approval_id), lambda old: old.decided(decision)))
        if hold is None or decision not in hold.approvals:
            return hold, False
        log.info("approval", id=approval_id, episode=hold.episode.name, status=decision.status, by=by)
        self._decided.set()
        return hold, True

    async def next_state(self, hold_id: str) -> Hold | None:
        """The hold a moment from now, or None if it was deleted. All who wait share one query."""
        self._watched.add(hold_id)
        if self._poll is None:
            self._poll = asyncio.create_task(self._read_watched())
            self._poll.add_done_callback(lambda task: task.cancelled() or task.exception())  # all may have left
        return (await asyncio.shield(self._poll)).get(hold_id)

    async def close(self) -> None:
        if self._poll:
            self._poll.cancel()
        await self.notifier.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _read_watched(self) -> dict[str, Hold]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._decided.wait(), POLL_SECONDS)
        self._decided.clear()
        ids, self._watched, self._poll = self._watched, set(), None
        return {hold.id: hold for hold in await self.run(lambda holds: holds.read(ids))}


def hold_id_of(approval_id: str) -> str:
    return approval_id.rpartition("-")[0]
