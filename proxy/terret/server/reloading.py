"""Loading the policies, skills, config and controller again on each save. A broken save leaves the last good ones."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

from terret.control.auto import AUTO
from terret.control.controllers import FIXED, RULES, Controller
from terret.core.errors import UserError
from terret.embeddings.source import EmbeddingSource
from terret.policy.loading import load
from terret.policy.problems import PolicyError, Problem
from terret.policy.snapshot import Snapshot
from terret.policy.weakening import weakened
from terret.server.config import embedding_source
from terret.server.file_stamps import Stamps, skill_stamps, stamps_of
from terret.server.logs import described, log
from terret.server.metrics import Metrics
from terret.server.settings import Settings

_POLL_SECONDS = 0.6
_CPU_SHARE = 0.02
"""The most that polling takes, so a folder of many thousands of files is polled less often."""
_SAVE_SECONDS = 0.2
"""How long a save that has been noticed gets to finish."""
_STILL_SECONDS = 2.0
"""After so long with no change, a copy into the folder is taken to be over."""
_LONGEST_WAIT_SECONDS = 60.0
"""The longest that a reload waits, for a folder that never stops changing, such as one with a log in it."""


class LoadedFiles:
    """Reloads run in the watcher's thread. Each ends in one assignment, so a turn sees the old or the new, whole."""

    def __init__(self, settings: Settings, metrics: Metrics, reconfigure: Callable[[Settings], None]) -> None:
        self._settings, self._metrics, self._reconfigure = settings, metrics, reconfigure
        self.config = settings.config
        self.config_problems: tuple[Problem, ...] = ()
        self.needs_restart: tuple[str, ...] = ()
        """The settings that have changed in the config file, and are not in force."""
        self.snapshot: Snapshot = load(settings.policies, settings.skills)
        self.loaded_at = time.time()
        self.on_reload: Callable[[Snapshot], object] = lambda snapshot: None
        self.waiting: tuple[str, float] | None = None
        """The digest of a reload that would lift a guard, and since when it has waited for the folder to be still."""
        self._device = _device(settings.policies)
        self.problems: tuple[Problem, ...] = ()
        """Why the files on disk are not in force."""
        self.controller_file = None if settings.controller in (*FIXED, AUTO) else Path(settings.controller)
        self.controller = _controller(settings.controller)
        self.controller_problem = ""
        stale = metrics.gauge("reload_failing", "1 while the files on disk are broken, and older ones are in force.")
        stale.set_function(lambda: bool(self.all_problems()))
        waiting = metrics.gauge("restart_needed", "1 while a change to the config waits for a restart.")
        waiting.set_function(lambda: bool(self.needs_restart))
        metrics.info("policy", "The policies and skills in force.", lambda: {"revision": self.snapshot.revision})
        self._start_series(self.snapshot)

    def all_problems(self) -> list[str]:
        return [str(each) for each in (*self.config_problems, *self.problems, self.controller_problem) if each]

    def warnings(self) -> list[Problem]:
        return [*self.snapshot.unknown_clients(self._settings.access.names), *self.snapshot.warnings]

    def reload_config(self) -> None:
        assert self.config
        try:
            routes, access = self.config.read()
            if not routes.upstreams:
                raise UserError("The config has no upstream.")
            access, needs_restart = access.after(self._settings.access)
            access.check_bind(self._settings.host)
            embeddings, changed = self._embeddings_after(self.config.path)
            needs_restart += ("skill_embeddings",) if changed else ()
            settings = replace(self._settings, routes=routes, access=access, skill_embeddings=embeddings)
            self._reconfigure(settings)
        except Exception as error:
            self.config_problems = _config_problems(error, str(self.config.path))
            self._metrics.reloads("config", "failed").inc()
            for problem in self.config_problems:
                log.error("reload failed, so the last good config stays", problem=str(problem))
            return
        self._settings, self.config_problems, self.needs_restart = settings, (), needs_restart
        self._start_series(self.snapshot)
        self._metrics.reloads("config", "ok").inc()
        log.info("reloaded", clients=len(access.clients), upstreams=len(routes.upstreams))
        if needs_restart:
            log.warning("a change to the config needs a restart", settings=", ".join(needs_restart))
        for warning in self.snapshot.unknown_clients(access.names):
            log.warning(str(warning))

    def _embeddings_after(self, config: Path | None) -> tuple[EmbeddingSource | None, bool]:
        """The source to go on with, and whether the config wants another model. A new key needs no restart."""
        running = self._settings.skill_embeddings
        if running and not running.upstream:  # the flag outranks the file
            return running, False
        wanted = embedding_source("", config)
        changed = (wanted and wanted.name) != (running and running.name)
        return running if changed else wanted, changed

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
            self._start_series(snapshot)
            self.snapshot, self.problems, self.loaded_at = snapshot, (), time.time()
            self.on_reload(snapshot)
            self._metrics.reloads("policies", "ok").inc()
            counts = {"policies": len(snapshot.policies), "skills": len(snapshot.library.skills)}
            log.info("reloaded", revision=snapshot.revision, **counts)
            for warning in self.warnings():
                log.warning(str(warning))

    def _start_series(self, snapshot: Snapshot) -> None:
        settings = self._settings
        shadow = settings.mode != "on" or settings.holdout > 0
        self._metrics.start_series(snapshot, settings.access.names, shadow=shadow)

    def _read(self) -> Snapshot:
        folder = self._settings.policies
        try:
            snapshot, device = load(folder, self._settings.skills, self.snapshot), _device(folder)
        except PolicyError:
            raise
        except Exception as error:  # the files are not in force all the same, and that must show
            raise PolicyError([Problem(str(folder), 0, f"Loading raised {type(error).__name__}.")]) from None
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


def _config_problems(error: Exception, file: str) -> tuple[Problem, ...]:
    if isinstance(error, PolicyError):
        return tuple(error.problems)
    # Another error's message may quote a key.
    return (
        Problem(file, 0, str(error) if isinstance(error, UserError) else f"Loading raised {type(error).__name__}."),
    )


def _device(folder: Path) -> int | None:
    try:
        return folder.stat().st_dev
    except OSError:
        return None


def _controller(name: str) -> Controller:
    if name in (*FIXED, AUTO):
        return FIXED.get(name, RULES)  # `auto` has its own, from the store
    from terret.control.learned import load_controller

    return load_controller(Path(name))


class Watcher:
    """Polls the files in a thread, and reloads those that have changed."""

    def __init__(self, loaded: LoadedFiles, policies: Path, skills: Path) -> None:
        self._loaded, self._policies, self._skills = loaded, policies, skills
        self._stamps: Stamps = {}
        """Empty at first, since whatever was saved before the watch began has to be read too."""
        self._changed_at: float | None = None
        """When the folders last changed, unless they have been read again since they became still."""
        self._controller_files = [loaded.controller_file] if loaded.controller_file else []
        self._controller_stamps = stamps_of(self._controller_files)
        self._pause = _POLL_SECONDS
        self._stopped = Event()
        self.thread = Thread(target=self._run, name="watcher", daemon=True)

    def start(self) -> None:
        self.thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self.thread.join(2)

    def _run(self) -> None:
        while not self._stopped.wait(self._pause):
            try:
                self._poll_config()
                self._poll_folders()
                self._poll_controller()
            except Exception as error:
                log.error("reload failed, so the last good version stays", **described(error))

    def _poll_config(self) -> None:
        if self._loaded.config and self._loaded.config.has_changed():
            self._stopped.wait(_SAVE_SECONDS)
            self._loaded.reload_config()

    def _poll_folders(self) -> None:
        began, stamps = time.thread_time(), self._folder_stamps()
        self._pause = max(_POLL_SECONDS, (time.thread_time() - began) / _CPU_SHARE)
        if stamps != self._stamps:
            self._stopped.wait(_SAVE_SECONDS)
            self._stamps, self._changed_at = self._folder_stamps(), time.monotonic()
            self._loaded.reload_policies(still=False)
        elif self._changed_at is not None and time.monotonic() - self._changed_at >= _STILL_SECONDS:
            # This also finds a second save that a file system with coarse times gave the stamp of the first.
            self._changed_at = None
            self._loaded.reload_policies(still=True)
            if self._loaded.waiting:
                self._changed_at = time.monotonic()

    def _folder_stamps(self) -> Stamps:
        return stamps_of([self._policies]) | skill_stamps(self._skills)

    def _poll_controller(self) -> None:
        if (stamps := stamps_of(self._controller_files)) != self._controller_stamps:
            self._controller_stamps = stamps
            self._loaded.reload_controller()
