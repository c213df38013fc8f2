"""Noticing saves. Editors save by renaming, Kubernetes by swapping a link, and a folder may be made at any time."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

from terret.server.loaded import Loaded
from terret.server.logs import described, log

_LOOK_AGAIN_MS = 750
_STILL_SECONDS = 2.0
"""After so long with no change, a copy into the folder is taken to be over."""


class Watcher:
    def __init__(self, loaded: Loaded, folders: Sequence[Path]) -> None:
        self._loaded, self._folders = loaded, folders
        self._controller_stamp = _stamp(loaded.controller_file)
        self._stopped = Event()
        self._thread = Thread(target=self._run, name="watcher", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(2)

    def _run(self) -> None:
        polling, changed_at = None, 0.0
        while not self._stopped.is_set():
            try:
                for changed in self._changes(polling):
                    if changed:
                        self._loaded.reload_policies(still=False)
                        changed_at = time.monotonic()
                    elif self._loaded.waiting and time.monotonic() - changed_at >= _STILL_SECONDS:
                        self._loaded.reload_policies(still=True)
                        changed_at = time.monotonic()
                    if (stamp := _stamp(self._loaded.controller_file)) != self._controller_stamp:
                        self._controller_stamp = stamp
                        self._loaded.reload_controller()
            except Exception as error:
                if not isinstance(error, FileNotFoundError):  # removed while the watch was being set
                    log.warning("watching the folders failed, so they are polled from now on", **described(error))
                    polling = True
                self._stopped.wait(1)

    def _changes(self, polling: bool | None) -> Iterator[bool]:
        """Whether anything has changed, a few times a second, until the folders are no longer the same ones."""
        roots = self._roots()
        fresh = True  # whatever was saved before the watch began has to be read too
        for changed in self._events(list(roots), polling):
            yield changed or fresh
            fresh = False
            if self._roots() != roots:
                yield not changed
                return

    def _events(self, paths: list[Path], polling: bool | None) -> Iterator[bool]:
        if not paths:
            while not self._stopped.wait(_LOOK_AGAIN_MS / 1000):
                yield False
            return
        from watchfiles import watch

        events = watch(
            *paths,
            watch_filter=None,
            debounce=700,
            step=250,
            rust_timeout=_LOOK_AGAIN_MS,
            yield_on_timeout=True,
            stop_event=self._stopped,
            force_polling=polling,
        )
        yield from map(bool, events)

    def _roots(self) -> dict[Path, tuple[int, int]]:
        """The folders that exist, and the policy files that are links to other places, each with its identity."""
        paths = list(self._folders)
        with suppress(OSError), os.scandir(self._folders[0]) as entries:
            paths += (Path(entry.path) for entry in entries if entry.is_symlink())
        roots = {}
        for path in paths:
            with suppress(OSError):
                status = path.stat()
                roots[path.resolve()] = status.st_ino, status.st_ctime_ns
        return roots


def _stamp(path: Path | None) -> tuple[int, int, int] | None:
    with suppress(OSError):
        if path:
            status = path.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
    return None
