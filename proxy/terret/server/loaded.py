"""The policies, skills and controller in force, and their reloading. A broken save leaves the last good ones."""

import time
from pathlib import Path

from terret.control.controllers import FIXED, Controller
from terret.core.errors import UserError
from terret.policy.loading import load
from terret.policy.problems import PolicyError, Problem
from terret.policy.snapshot import Snapshot
from terret.server.logs import log
from terret.server.metrics import Metrics
from terret.server.settings import Settings


class Loaded:
    """Reloads run in the watcher's thread. Each ends in one assignment, so a turn sees the old or the new, whole."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self.snapshot: Snapshot = load(settings.policies, settings.skills)
        self.loaded_at = time.time()
        self.problems: tuple[Problem, ...] = ()
        """Why the files on disk are not in force."""
        self.controller_file = None if settings.controller in FIXED else Path(settings.controller)
        self.controller = _controller(settings.controller)
        self.controller_problem = ""
        stale = metrics.gauge("reload_failing", "1 while the files on disk are broken, and older ones are in force.")
        stale.set_function(lambda: bool(self.problems or self.controller_problem))

    def reload_policies(self) -> None:
        try:
            snapshot = load(self._settings.policies, self._settings.skills, self.snapshot)
        except PolicyError as error:
            if tuple(error.problems) != self.problems:
                self.problems = tuple(error.problems)
                self._metrics.reloads("policies", "failed").inc()
                for problem in self.problems:
                    log.error("reload failed, so the last good version stays", problem=str(problem))
            return
        if snapshot.digest != self.snapshot.digest or self.problems:
            self.snapshot, self.problems, self.loaded_at = snapshot, (), time.time()
            self._metrics.reloads("policies", "ok").inc()
            log.info("reloaded", policies=len(snapshot.policies), skills=len(snapshot.library.skills))
            for warning in snapshot.warnings:
                log.warning(str(warning))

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


def _controller(name: str) -> Controller:
    if name in FIXED:
        return FIXED[name]
    from terret.control.learned import load_controller

    return load_controller(Path(name))
