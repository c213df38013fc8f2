"""Metrics and log lines for served requests, written in batches.

Done straight after each request, this code runs with cold caches and costs several times what it does in a batch.
So entries wait a moment, and a scrape flushes them first.
"""

import asyncio
from collections.abc import Sequence

from terret.core.record import TurnRecord
from terret.server.logs import described, log
from terret.server.metrics import Metrics
from terret.server.turn_summary import log_fields

_WAIT_SECONDS = 0.5
_MOST_WAITING = 32


class TelemetryBuffer:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._turns: list[TurnRecord] = []
        self._requests: list[tuple[str, str, int, float]] = []
        self._timer: asyncio.TimerHandle | None = None

    def turn(self, record: TurnRecord, faults: Sequence[tuple[str, Exception]]) -> None:
        self._turns.append(record)
        for layer, error in faults:
            log.error(
                "a layer failed, and was passed over", layer=layer, episode=record.episode.name, **described(error)
            )

    def request(self, client: str, route: str, status: int, seconds: float) -> None:
        """`client` is empty for a request that was not let in."""
        self._requests.append((client, route, status, seconds))
        if len(self._requests) == _MOST_WAITING:
            asyncio.get_running_loop().call_soon(self.flush)
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_WAIT_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        turns, requests = self._turns, self._requests
        self._turns, self._requests, self._timer = [], [], None
        for client, route, status, seconds in requests:
            self._metrics.requests(client, route, str(status)).inc()
            self._metrics.request_seconds(client, route).observe(seconds)
        for record in turns:
            self._metrics.count_turn(record)
        for record in turns:
            log.info("turn", **log_fields(record))
