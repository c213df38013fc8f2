"""Loading the policies, skills and controller, again on each save. A broken save leaves the last good ones."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

from terret.control.controllers import FIXED, Controller
from terret.core.errors import UserError
from terret.policy.loading import load
from terret.policy.problems import PolicyError, Problem
from terret.policy.snapshot import Snapshot
from terret.policy.weakening import weakened
from terret.server.logs import described, log
from terret.server.metrics import Metrics
from terret.server.settings import Settings

_LOOK_AGAIN_MS = 750
_STILL_SECONDS = 2.0
"""After so long with no change, a copy into the folder is taken to be over."""
_LONGEST_WAIT_SECONDS = 60.0
"""The longest that a reload waits, for a folder that never stops changing, such as one with a log in it."""


class LoadedFiles:
    """Reloads run in the watcher's thread. Each ends in one assignment, so a turn sees the old or the new, whole."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self.snapshot: Snapshot = load(settings.policies, settings.skills)
        self.loaded_at = time.time()
        self.waiting: tuple[str, float] | None = None
        """The digest of a reload that would lift a guard, and since when it has waited for the folder to be still."""
        self._device = _device(settings.policies)
        self.problems: tuple[Problem, ...] = ()
        """Why the files on disk are not in force."""
        self.controller_file = None if settings.controller in FIXED else Path(settings.controller)
        self.controller = _controller(settings.controller)
        self.controller_problem = ""
        stale = metrics.gauge("reload_failing", "1 while the files on disk are broken, and older ones are in force.")
        stale.set_function(lambda: bool(self.problems or self.controller_problem))

    def reload_policies(self, *, still: bool = True) -> None:
        """Unless the folder is `still`, a copy may be under way, and a reload that would lift a guard waits."""
        waiting, self.waiting = self.waiting, None
        try:
            snapshot = self._read()
        except PolicyError as error:
            if tuple(error.problems) != self.problems:
                self.problems = tuple(error.problems)
                self._metrics.reloads("policies", "failed").inc()
                for problem in self.problems:
                    log.error("reload failed, so the last good version stays", problem=str(problem))
            return
        if lesser := weakened(self.snapshot, snapshot):
            if waiting is None or waiting[0] != snapshot.digest:  # files are moving, whatever the watcher has heard
                still, waiting = still and waiting is None, (snapshot.digest, time.monotonic())
            if not still and time.monotonic() - waiting[1] < _LONGEST_WAIT_SECONDS:
                self.waiting = waiting
                return
            log.warning("policies with guards or a contract were removed or cut down", policies=", ".join(lesser))
        if snapshot.digest != self.snapshot.digest or self.problems:
            self.snapshot, self.problems, self.loaded_at = snapshot, (), time.time()
            self._metrics.reloads("policies", "ok").inc()
            log.info("reloaded", policies=len(snapshot.policies), skills=len(snapshot.library.skills))
            for warning in snapshot.warnings:
                log.warning(str(warning))

    def _read(self) -> Snapshot:
        folder = self._settings.policies
        snapshot, device = load(folder, self._settings.skills, self.snapshot), _device(folder)
        # A lost mount leaves an empty folder behind, on another device.
        if self.snapshot.policies and not snapshot.policies and (device is None or device != self._device):
            fix = "Put it back. To run with no policies, delete the files in it, or restart."
            raise PolicyError([Problem(str(folder), 0, "This folder is gone.", fix)])
        self._device = device
        return snapshot

    def reload_controller(self) -> None:
        try:
            self.controller, self.controller_problem = _controller(self._settings.controller), ""
        except UserError as error:
            self.controller_problem = str(error)
            self._metrics.reloads("controller", "failed").inc()
            log.error("reload failed, so the previous controller stays", problem=str(error))
        else:
            self._metrics.reloads("controller", "ok").inc()
            log.info("reloaded", controller=self.controller.name)


def _device(folder: Path) -> int | None:
    try:
        return folder.stat().st_dev
    except OSError:
        return None


def _controller(name: str) -> Controller:
    if name in FIXED:
        return FIXED[name]
    from terret.control.learned import load_controller

    return load_controller(Path(name))


class Watcher:
    def __init__(self, loaded: LoadedFiles, folders: Sequence[Path]) -> None:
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
