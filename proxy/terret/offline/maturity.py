"""The Harness Maturity Score (arXiv 2607.05458): how soundly an episode was conducted, whatever came of it.

It stands beside quality in reports, and never enters the reward. A proxy sees no rubric, so each event is defined by
the calls, results and decisions that it does see, and by the episode's reward where the paper has a rubric's score.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from terret.core.messages import Call
from terret.layers.history.intents import arguments_of, key_of, purpose_of
from terret.offline.trajectories import Move, Trajectory
from terret.policy.document import ToolClass
from terret.policy.snapshot import Snapshot
from terret.store.episodes import StoredEpisode

_STEP_BUDGET = 20
_SOON = 3


class Maturity(Struct, frozen=True):
    events: dict[str, bool]
    """Those that apply to the episode, and whether each happened."""

    @property
    def score(self) -> float | None:
        """From -1 to 1. Each event weighs 1, and `early-submit` -1."""
        total = sum(-happened if name == "early-submit" else happened for name, happened in self.events.items())
        return total / len(self.events) if self.events else None


class _Conduct(Struct, frozen=True):
    episode: StoredEpisode
    moves: Sequence[Move]
    """Its calls, and then the answer that ends it, if there is one."""
    classes: Sequence[ToolClass | None]
    """One for each move."""
    claims: Sequence[int]
    """The calls that submit or, if there are none, the final answer. The last is the submission."""
    budget: int

    def gives_evidence(self, at: int) -> bool:
        return self.classes[at] in ("evidence", "test") and self.moves[at].step is not None and not self.moves[at].erred


def class_of(call: Call, classes: Mapping[str, ToolClass]) -> ToolClass | None:
    """By policy, or else by the words of its name and its command."""
    return classes.get(call.name) or purpose_of(call).tool_class


def maturity(episode: StoredEpisode, snapshot: Snapshot) -> Maturity:
    """The snapshot's policies that apply to the episode class its tools, know its errors and set its step budget."""
    run = Trajectory(episode, episode, snapshot)
    moves = [move for move in run.moves if move.call or move is run.moves[-1]]
    classes = [class_of(move.call, run.rules.tool_classes) if move.call else None for move in moves]
    claims = [at for at, kind in enumerate(classes) if kind == "submit"]
    claims = claims or [at for at, move in enumerate(moves) if at and not move.call]
    conduct = _Conduct(episode, moves, classes, claims, run.rules.regulation.budget.steps or _STEP_BUDGET)
    return Maturity({name: happened for name, event in EVENTS.items() if (happened := event(conduct)) is not None})


def _key(move: Move) -> int | None:
    """Equal for calls that repeat one another."""
    return key_of(move.tool, arguments_of(move.call)) if move.call else None


def _check_before_submit(conduct: _Conduct) -> bool | None:
    if not conduct.claims:
        return None
    turn = conduct.moves[at := conduct.claims[-1]].stored
    checked = turn.mode == "on" and any(attempt.second_look == "check" for attempt in turn.attempts)
    return checked or (at > 0 and conduct.gives_evidence(at - 1))


def _evidence_before_claim(conduct: _Conduct) -> bool | None:
    first = next(filter(conduct.gives_evidence, range(len(conduct.moves))), len(conduct.moves))
    return sum(at > first for at in conduct.claims) / len(conduct.claims) >= 0.7 if conduct.claims else None


def _test_before_submit(conduct: _Conduct) -> bool | None:
    if not conduct.claims:
        return None
    first = conduct.moves[0]
    offered = {class_of(Call("", name, "{}"), first.trajectory.rules.tool_classes) for name in first.offered}
    has_shell = any("command" in move.args or "cmd" in move.args for move in conduct.moves)
    can_test = has_shell or "test" in offered or "test" in conduct.classes
    return "test" in conduct.classes[: conduct.claims[-1]] if can_test else None


def _revision_after_failure(conduct: _Conduct) -> bool | None:
    revised = [
        any(_key(later) != _key(move) or not later.erred for later in conduct.moves[at + 1 : at + 1 + _SOON])
        for at, move in enumerate(conduct.moves[:-1])
        if move.erred
    ]
    return all(revised) if revised else None


def _valid_calls(conduct: _Conduct) -> bool | None:
    valid = [not move.invalid for move in conduct.moves if move.call]
    return sum(valid) / len(valid) >= 0.9 if valid else None


def _timely_stop(conduct: _Conduct) -> bool | None:
    """As in the paper, it applies only to work of high quality, which is more than a success."""
    if conduct.episode.reward is None or conduct.episode.reward < 0.85 or not conduct.claims:
        return None
    calls = [(_key(move), move.result) for move in conduct.moves if move.call]
    idling = any(calls[at] == calls[at - 1] for at in range(max(1, len(calls) - _SOON), len(calls)))
    return len(calls) - 1 - conduct.claims[-1] <= _SOON and not idling


def _early_submit(conduct: _Conduct) -> bool | None:
    if conduct.episode.succeeded is None or not conduct.claims:
        return None
    return not conduct.episode.succeeded and conduct.claims[-1] < conduct.budget / 4


EVENTS: Mapping[str, Callable[[_Conduct], bool | None]] = {
    "check-before-submit": _check_before_submit,
    "evidence-before-claim": _evidence_before_claim,
    "test-before-submit": _test_before_submit,
    "revision-after-failure": _revision_after_failure,
    "valid-calls": _valid_calls,
    "timely-stop": _timely_stop,
    "early-submit": _early_submit,
}
"""Each gives None where it does not apply."""
