"""What `--controller auto` knows. It lives in the store, so that every replica serves the same controllers.

The *champion* serves. A newly trained *challenger* takes half of the episodes for the length of a *trial*, and replaces
the champion only if it wins. `offline/train/auto.py` moves this state on.
"""

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from terret.control.controllers import RULES, Controller
from terret.control.exploration import Draws
from terret.control.learned import ControllerFile, Learned
from terret.core.errors import UserError

AUTO = "auto"
EXPLORE = 0.1
NO_REWARDS = "No episode has a reward yet, so the rules stay and nothing is explored. Post to /terret/api/feedback."

_MOST_EVENTS = 200
_PATIENCE_SECONDS = 7 * 86400
"""Exploring costs calls, so it stops when no reward has come for this long."""

EventKind = Literal["trial", "promoted", "dropped", "stepped-back", "forgot", "frozen", "resumed"]


class Orders(Struct, frozen=True):
    """What the server tells the process that learns."""

    store: str
    path: str
    url: str
    """These three are the store's address."""
    reward_value: float | None


class Contender(Struct, frozen=True):
    name: str = RULES.name
    file: ControllerFile | None = None
    """None for the rules."""

    def controller(self) -> Controller:
        return Learned(self.file) if self.file else RULES


class Side(Struct, frozen=True):
    episodes: int = 0
    mean_reward: float | None = None


class Trial(Struct, frozen=True):
    number: int
    challenger: Contender
    bounds: tuple[float, float]
    """The worst and the best score, fixed beforehand. Any beyond them counts as the bound."""
    needed: float
    evidence: float = 1.0
    """An e-value: if the challenger is no better, the chance that it ever reaches x is at most 1 / x."""
    sides: tuple[Side, Side] = (Side(), Side())
    """The champion's and the challenger's."""


class Event(Struct, frozen=True):
    time: float
    kind: EventKind
    controller: str
    reason: str = ""


class AutoState(Struct, frozen=True):
    version: Literal[1] = 1
    champion: Contender = Contender()
    trial: Trial | None = None
    frozen: bool = False
    status: str = NO_REWARDS
    """For people: what it is waiting for."""
    episodes: int = 0
    """The rewarded episodes that it learns from."""
    since: float = 0.0
    """Episodes that began earlier are forgotten, because rewards fell then."""
    trained_to: float = 0.0
    """When the newest episode of the last training began."""
    rewarded_at: float = 0.0
    trials: int = 0
    trials_forgotten: int = 0
    history: tuple[Event, ...] = ()

    def explores(self, now: float) -> bool:
        return not self.frozen and self.episodes > 0 and now - self.rewarded_at < _PATIENCE_SECONDS

    def contender_for(self, draws: Draws) -> Contender:
        trial = self.trial
        return trial.challenger if trial and draws(f"trial {trial.number}") < 0.5 else self.champion

    def noting(self, now: float, kind: EventKind, controller: str, reason: str = "") -> "AutoState":
        return replace(self, history=(*self.history[1 - _MOST_EVENTS :], Event(now, kind, controller, reason)))

    def with_frozen(self, frozen: bool, now: float) -> "AutoState":
        """While frozen, the champion serves every episode and nothing changes. A trial under way is over."""
        if frozen == self.frozen:
            return self
        changed = replace(self, frozen=frozen, trial=None, trained_to=0.0 if self.trial else self.trained_to)
        return changed.noting(now, "frozen" if frozen else "resumed", self.champion.name)

    def dump(self) -> bytes:
        return msgspec.json.encode(self)

    @staticmethod
    def read(stored: bytes | None) -> "AutoState":
        try:
            return msgspec.json.decode(stored, type=AutoState) if stored else AutoState()
        except msgspec.DecodeError:
            raise UserError("What `--controller auto` learned is damaged, or is from a newer Terret.") from None
