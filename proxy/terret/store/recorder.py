"""The server's side of the store: it takes turns and pins without waiting, and a thread writes them.

Nothing here imports SQLAlchemy until the database is opened, so that the server starts quickly.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from threading import Condition, Event, Lock, Thread
from typing import TYPE_CHECKING, NamedTuple

from terret.core.errors import UserError
from terret.core.record import Episode, Memo, Pin, TurnRecord
from terret.store.address import Address, check_server, file_address, prepare_file
from terret.store.episodes import StoredTurn
from terret.store.errors import StoreUnavailable
from terret.store.feedback import Feedback
from terret.store.options import StorageOptions
from terret.store.packing import Packer
from terret.store.write_queue import Backlog, FoundPin, NewPin, TurnQueue

if TYPE_CHECKING:
    from terret.store.database import Database
    from terret.store.holds import Holds
    from terret.store.reading import MessageReader
    from terret.store.store import Store
    from terret.store.writing import Writer

MOST_TURNS, MOST_BYTES, MOST_HELD_BYTES = 10_000, 64_000_000, 256_000_000

_BATCH, _BATCH_BYTES = 500, 32_000_000
_BATCH_SECONDS, _PIN_SECONDS, _SWEEP_SECONDS = 0.7, 0.02, 120.0
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 3.0
_OPENING_SECONDS = 10
_BYTES_PER_PIN = 500


class Spooling(NamedTuple):
    """Where turns wait for the next start, if the store cannot take them at the end."""

    folder: Path
    read_message: "MessageReader"


def _promise() -> Future[None]:
    """One that no waiter can cancel for the others."""
    promise = Future[None]()
    promise.set_running_or_notify_cancel()
    return promise


class Recorder:
    """`add` and `put_pin` never block or raise. The methods that read, and `feedback`, block and may raise."""

    def __init__(
        self,
        address: Address,
        storage: StorageOptions,
        on_trouble: Callable[[UserError | None], None],
        spooling: Spooling | None = None,
    ) -> None:
        """`on_trouble` is called in the writer's thread when writing stops, and with None when it resumes."""
        self.address, self.storage, self._on_trouble = address, storage, on_trouble
        self._packer = Packer(storage)
        self._spooling, self._unspooled = spooling, False
        self._empty = False
        """The file was new at the start, so there is no pin to wait for while it is opened."""
        self._queue = TurnQueue(MOST_TURNS, MOST_BYTES, MOST_HELD_BYTES)
        self._turns = self._queue.backlog
        self._pins: Backlog[NewPin] = Backlog(MOST_TURNS, MOST_BYTES)
        self._pins_written = _promise()
        self._batch: list[tuple[Episode, StoredTurn]] = []
        self._due = 0.0
        """When the waiting turns are to be written, by the monotonic clock."""
        self._sweep: Iterator[None] | None = None
        self._swept = -math.inf
        self._database: Database | None = None
        self._writer: Writer | None = None
        self._trouble: UserError | None = None
        self._opening, self._wake, self._closing, self._progress = Lock(), Event(), Event(), Condition()
        self.thread = Thread(target=self._run, name="store writer", daemon=True)
        self._refused = self._unwritable = 0
        self.written = 0

    @property
    def dropped(self) -> int:
        """Turns that found the queue full, or could not be written at all."""
        return self._refused + self._unwritable

    @property
    def queued(self) -> int:
        return len(self._turns)

    @property
    def healthy(self) -> bool:
        return self._trouble is None

    @property
    def readable(self) -> bool:
        """A file that is locked or full can still be read."""
        return self.healthy or (self.address.path is not None and self._database is not None)

    @property
    def opened(self) -> bool:
        """The database has been opened, or that has failed."""
        return self._writer is not None or self._trouble is not None

    def start(self) -> None:
        """Raises UserError for a SQLite file that is unusable or from a newer version, or a database not in UTF-8."""
        if path := self.address.path:
            prepare_file(self.address)
            self._empty = not path.stat().st_size
        else:
            check_server(self.address)
        self.thread.start()

    def add(self, record: TurnRecord) -> None:
        if not self._queue.offer(record):
            self._refused += 1
        elif self._turns.size > MOST_BYTES // 4 or len(self._turns) >= _BATCH:
            self._hurry()

    def redact(self, secrets: Iterable[str]) -> None:
        """Keep these out of the store too, from now on."""
        self.storage = replace(self.storage, secrets=tuple({*self.storage.secrets, *secrets}))
        self._packer = Packer(self.storage)

    def put_pin(self, key: str, episode: Episode, pin: Pin, snapshot: Callable[[], bytes], prompt: bool = True) -> None:
        """`snapshot` is called only if the store lacks it. A pin that is not `prompt` goes with the next batch."""
        size = _BYTES_PER_PIN
        if isinstance(pin, Memo):
            if pin.quotes and self.storage.content == "none":
                return
            size += len(pin.value)
        if self._pins.offer(NewPin(key, episode, pin, snapshot), size) and prompt:
            self._wake.set()

    def put_snapshot(self, digest: str, snapshot: Callable[[], bytes]) -> None:
        """For policies that judged a turn of an episode that is pinned to others."""
        self.put_pin("", Episode(""), Pin(digest), snapshot, prompt=False)

    def feedback(self, feedback: Feedback) -> None:
        """The feedback is on disk when this returns."""
        database = self._open()
        from terret.store.rewards import write_feedback

        with database.writing(durable=True) as connection:
            write_feedback(connection, feedback, self._packer)

    def find_pin(self, keys: Sequence[str]) -> FoundPin | None:
        """The pin of the first key that has one."""
        if self._empty and self._database is None:
            return None
        database = self._reachable()
        from terret.store.pins import find_pin

        return database.read(find_pin, keys)

    def find_memos(self, keys: Sequence[str]) -> dict[str, str]:
        if self._empty and self._database is None:
            return {}
        database = self._reachable()
        from terret.store.pins import find_memos

        return database.read(find_memos, keys)

    def snapshot(self, digest: str) -> bytes | None:
        database = self._reachable()
        from terret.store.snapshots import find_snapshot

        return database.read(find_snapshot, digest)

    def put_grants(self, grants: Mapping[bytes, float | None]) -> None:
        database = self._reachable()
        from terret.store.grants import write_grants

        with database.writing() as connection:
            write_grants(connection, grants)

    def find_grants(self, keys: Sequence[bytes]) -> list[bytes]:
        database = self._reachable()
        from terret.store.grants import find_grants

        return database.read(find_grants, keys)

    def holds(self) -> "Holds":
        database = self._reachable()
        from terret.store.stored_holds import StoredHolds

        return StoredHolds(database)

    def auto_state(self, known: int = -1) -> tuple[int, bytes | None]:
        database = self._reachable()
        from terret.store.auto_state import read_state

        return database.read(read_state, known)

    def put_auto_state(self, data: bytes, read_at: int) -> bool:
        database = self._reachable()
        from terret.store.auto_state import write_state

        with database.writing(durable=True) as connection:
            return write_state(connection, data, read_at)

    def reader(self, read_message: "MessageReader") -> "Store":
        """The whole store, on the same connections. It is cheap to make, and is not to be closed."""
        database = self._open()
        from terret.store.store import Store

        return Store(database, read_message, self.storage)

    def write_pins_now(self) -> Future[None]:
        """Done once the pins that have been put are written, or that has failed."""
        written = self._pins_written
        self._wake.set()
        return written

    def flush(self, seconds: float = 5.0) -> bool:
        """Wait until all that was added has been written. False if the store is in trouble, or time ran out."""
        goals = [(backlog, backlog.taken + len(backlog)) for backlog in (self._turns, self._pins)]

        def done() -> bool:
            return all(backlog.taken >= goal for backlog, goal in goals)

        with self._progress:
            self._hurry()
            self._progress.wait_for(lambda: done() or not self.healthy, seconds)
        return done()

    def close(self, seconds: float = 10.0) -> tuple[int, Path | None] | None:
        """Write what is waiting, and stop. If turns are left, gives their count and their spool (None if lost)."""
        self._closing.set()
        self._hurry()
        if self.thread.is_alive():
            self.thread.join(seconds)
        turns, pins = self._queue.first(MOST_TURNS, math.inf), self._pins.remove(MOST_TURNS)
        self._queue.remove(len(turns))
        path = self._spool(turns, pins) if turns else None
        if self._database:
            self._database.close()
        self._unwritable += 0 if path else len(turns)
        return (len(turns), path) if turns else None

    def _spool(self, turns: Sequence[tuple[Episode, StoredTurn]], pins: Sequence[NewPin]) -> Path | None:
        if self._spooling is None:
            return None
        try:
            from terret.store.spool import spool

            return spool(self._spooling.folder, self.address, self.storage, turns, pins)
        except Exception:  # the caller says that they are lost
            return None

    def _unspool(self, database: "Database") -> None:
        if self._spooling is None or self._unspooled:
            return
        from terret.store.database import Database
        from terret.store.spool import spools, unspool

        for path in spools(self._spooling.folder, self.address):
            try:
                with closing(Database(file_address(path))) as source:
                    unspool(source, database, self._spooling.read_message, self.storage)
            except Exception:
                # Trouble with the store raises here, to be tried again. A bad spool is not to stop new turns.
                with database.writing(alone=True):
                    self._on_trouble(StoreUnavailable(f"The turns in {path} cannot be read. It was left as it is."))
            else:
                path.unlink(missing_ok=True)
        self._unspooled = True

    def _hurry(self) -> None:
        self._due = 0.0
        self._wake.set()

    def _open(self) -> "Database":
        if self._database is None:
            if not self._opening.acquire(timeout=_OPENING_SECONDS):
                raise self.address.unavailable("it is still being opened")
            try:
                # Imported under the lock, since two threads that import one package at once can deadlock.
                import_module("terret.store.spool")
                from terret.store.database import Database

                self._database = self._database or Database(self.address)
            finally:
                self._opening.release()
        return self._database

    def _reachable(self) -> "Database":
        """A request is waiting, and must not wait for a server that is known to be down."""
        if not self.readable:
            raise StoreUnavailable(str(self._trouble))
        return self._open()

    def _run(self) -> None:
        while True:
            last, cpu = self._closing.is_set(), time.thread_time()
            self._wake.clear()
            pins_written, self._pins_written = self._pins_written, _promise()
            try:
                self._work(last, pins_written)
                self._report(None)
            except UserError as error:
                self._report(error)
            except Exception as error:  # its message may quote a conversation
                self._report(self.address.unavailable(f"writing raised {type(error).__name__}"))
            if not pins_written.done():
                pins_written.set_result(None)
            if last:
                return
            # A pause lets prompt pins share a transaction, and keeps failing attempts to a small share of the CPU.
            retry = min(_RETRY_SECONDS + 10 * (time.thread_time() - cpu), _LONGEST_RETRY_SECONDS)
            earliest = time.monotonic() + (_PIN_SECONDS if self.healthy else retry)
            if self.healthy and self._sweep is None:
                self._wake.wait(self._due - time.monotonic())
            if (pause := earliest - time.monotonic()) > 0:
                self._closing.wait(pause)

    def _report(self, trouble: UserError | None) -> None:
        changed, self._trouble = str(trouble) != str(self._trouble), trouble
        if changed:
            self._on_trouble(trouble)
        with self._progress:
            self._progress.notify_all()

    def _work(self, last: bool, pins_written: Future[None]) -> None:
        database = self._open()
        from terret.store import pins, retention, writing

        self._writer = writer = self._writer or writing.Writer(database, self.storage)
        now = time.monotonic()
        database.recover()
        sweep_due = self._sweep is None and now - self._swept >= _SWEEP_SECONDS
        if sweep_due or not self.healthy:  # a store that has come back may have forgotten them
            retention.remember_limits(database, self.storage)
        self._unspool(database)
        if due := last or not self.healthy or now >= self._due:
            self._due = now + _BATCH_SECONDS
        if new := self._pins.first(MOST_TURNS):
            try:
                with database.writing() as connection:
                    pins.write_pins(connection, new, self._packer.redactor)
            except StoreUnavailable:
                raise
            except Exception:
                self._pins.remove(len(new))
                raise
            self._pins.remove(len(new))
        pins_written.set_result(None)
        if due:
            self._write_turns(writer)
        if sweep_due:
            self._sweep, self._swept = retention.sweep(database, self.storage, time.time()), now
        if self._sweep and not last and next(self._sweep, "over"):
            self._sweep = None

    def _write_turns(self, writer: "Writer") -> None:
        goal = self._turns.taken + len(self._turns)
        while self._turns.taken < goal:
            self._batch = self._batch or self._queue.first(_BATCH, _BATCH_BYTES)
            self._write_batch(writer)

    def _write_batch(self, writer: "Writer") -> None:
        """A turn that cannot be written is dropped alone. Trouble with the database leaves the batch for later."""
        writer.packer = self._packer  # which knows every key that these turns were served under
        try:
            writer.write(self._batch)
            self.written += len(self._batch)
        except StoreUnavailable:
            raise
        except Exception:
            if len(self._batch) > 1:
                self._batch = self._batch[: len(self._batch) // 2]
                return
            self._unwritable += 1
        self._queue.remove(len(self._batch))
        self._batch = []
