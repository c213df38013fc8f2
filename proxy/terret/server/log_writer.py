"""Writes the log from a thread, so that a full disk or a reader that has stalled stops nothing else."""

import os
import time
from collections import deque
from threading import Event, Thread

MOST_WAITING = 20_000
"""Lines. Later ones are dropped and counted."""

_PAUSE_SECONDS = 0.05
"""Between writes, so that lines share one."""


class LogWriter:
    """`write` never waits or raises. Lines are kept in order until the file takes them."""

    def __init__(self, descriptor: int) -> None:
        self.dropped = 0
        self.thread = Thread(target=self._run, name="log writer", daemon=True)
        self._descriptor = descriptor
        self._lines: deque[str] = deque()
        self._wake, self._closing = Event(), Event()

    def write(self, line: str) -> None:
        if len(self._lines) >= MOST_WAITING:
            self.dropped += 1
            return
        self._lines.append(line)
        if not self._wake.is_set():
            self._wake.set()

    debug = info = warning = error = critical = write  # structlog calls the method that is named for the level

    def close(self, seconds: float = 2.0) -> None:
        """Give the last lines this long to be written."""
        self._closing.set()
        self._wake.set()
        if self.thread.is_alive():
            self.thread.join(seconds)

    def _run(self) -> None:
        while self._lines or not self._closing.is_set():
            self._wake.clear()
            lines = [self._lines.popleft() for _ in range(len(self._lines))]
            self._write_all("\n".join([*lines, ""]).encode(errors="backslashreplace"))
            if not (self._closing.wait(_PAUSE_SECONDS) or self._lines):
                self._wake.wait()

    def _write_all(self, data: bytes) -> None:
        # Not through `sys.stdout`, whose lock a blocked write would hold when the process wants to exit.
        unwritten = memoryview(data)
        while unwritten:
            try:
                unwritten = unwritten[os.write(self._descriptor, unwritten) :]
            except OSError:
                time.sleep(_PAUSE_SECONDS * 5)
