"""`--controller auto` in the server: it follows the state in the store, and keeps a process that learns."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from threading import Event, Lock, Thread
from typing import NamedTuple

import msgspec

from terret.control.auto import EXPLORE, AutoState, Orders
from terret.control.controllers import RULES, Controller
from terret.control.exploration import Draws
from terret.core.errors import UserError
from terret.server.logs import described, log
from terret.server.settings import Settings
from terret.store.errors import StoreUnavailable
from terret.store.recorder import Recorder

_LOOK_SECONDS = 1.0
_RESTART_SECONDS = 60.0
_NO_STORE = "There is no store to keep rewards in, so the rules stay. Start Terret without `--store none`."


class Assignment(NamedTuple):
    controller: Controller
    explore: float
    trial: int = 0


class _Serving(NamedTuple):
    """Replaced whole, so that a turn sees one state."""

    revision: int
    state: AutoState
    controllers: dict[str, Controller]


class AutoController:
    def __init__(self, settings: Settings, recorder: Recorder | None) -> None:
        import_module("numpy")  # now, or loading it for the first learned controller would stall the streams
        self._settings, self._recorder = settings, recorder
        self._serving = _Serving(0, AutoState() if recorder else AutoState(status=_NO_STORE), {RULES.name: RULES})
        self._worker: subprocess.Popen[bytes] | None = None
        self._restart_at = 0.0
        self._stopped, self._refreshing = Event(), Lock()
        self.rewarded = Event()
        """Set it when a reward has been stored."""
        self.problem = ""
        self.thread = Thread(target=self._run, name="auto-controller", daemon=True)

    @property
    def state(self) -> AutoState:
        return self._serving.state

    @property
    def explore(self) -> float:
        return self._explore_in(self.state)

    def assign(self, draws: Draws) -> Assignment:
        _, state, controllers = self._serving
        trial = state.trial.number if state.trial else 0
        return Assignment(controllers[state.contender_for(draws).name], self._explore_in(state), trial)

    def start(self) -> None:
        if self._recorder:
            self.rewarded.set()
            self.thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self.thread.is_alive():
            self.thread.join(2)
        if self._worker:
            self._worker.kill()  # it writes in one transaction, so nothing is left half done
            self._worker.communicate()

    def refresh(self) -> None:
        """Take up what the store has. It blocks."""
        assert self._recorder
        with self._refreshing:
            before = self._serving
            revision, stored = self._recorder.auto_state(before.revision)
            if revision == before.revision:
                return
            state = AutoState.read(stored)
            contenders = [state.champion, *([state.trial.challenger] if state.trial else [])]
            controllers = {each.name: before.controllers.get(each.name) or each.controller() for each in contenders}
            self._serving = _Serving(revision, state, controllers)
        for event in state.history if before.revision else state.history[-1:]:
            if event not in before.state.history:
                log.info("auto", what=event.kind, controller=event.controller, reason=event.reason)
        if state.status != before.state.status:
            log.info("auto", controller=state.champion.name, status=state.status)

    def freeze(self, frozen: bool) -> None:
        """For every replica. It blocks."""
        assert self._recorder
        while True:
            revision, stored = self._recorder.auto_state()
            state = AutoState.read(stored)
            if self._recorder.put_auto_state(state.with_frozen(frozen, time.time()).dump(), revision):
                break
        self.refresh()
        self.rewarded.set()

    def _explore_in(self, state: AutoState) -> float:
        if (given := self._settings.explore) is None:
            return EXPLORE * state.explores(time.time())
        return 0.0 if state.frozen else given

    def _run(self) -> None:
        while True:
            try:
                self.refresh()
                self._learn()
            except StoreUnavailable:
                pass  # the recorder says so, and the controllers in force stay
            except Exception as error:
                problem = str(error) if isinstance(error, UserError) else f"Learning raised {type(error).__name__}."
                if problem != self.problem:
                    log.error("auto is not learning, and its controller stays", problem=problem, **described(error))
                self.problem = problem
            if self._stopped.wait(_LOOK_SECONDS):
                return

    def _learn(self) -> None:
        assert self._recorder
        if self._worker and (status := self._worker.poll()) is not None:
            self._worker.communicate()
            self._worker, self._restart_at = None, time.monotonic() + _RESTART_SECONDS
            self.rewarded.set()
            raise UserError(f"The process that learns ended with status {status}. It is started again in a minute.")
        if not self.rewarded.is_set() or self.state.frozen or time.monotonic() < self._restart_at:
            return
        self.rewarded.clear()
        self._recorder.flush()  # an episode's last turns may come after its reward
        word = b"\n"
        if self._worker is None:
            address, self._worker, self.problem = self._recorder.address, _start_worker(), ""
            orders = Orders(address.shown, str(address.path or ""), address.url, self._settings.reward_value)
            word = msgspec.json.encode(orders) + b"\n"  # not on the command line, where a password would be public
        assert self._worker.stdin
        with suppress(BrokenPipeError):
            self._worker.stdin.write(word)


def _start_worker() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "terret.offline.train.worker"],
        bufsize=0,
        stdin=subprocess.PIPE,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # so that Ctrl-C reaches the server alone
    )
