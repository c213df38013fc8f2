"""Episodes for training, logged by the proxy's own exploration."""

from functools import partial
from random import Random

from terret.control.controllers import RULES
from terret.control.decide import decide
from terret.control.exploration import explorer
from terret.control.learned import ControllerFile
from terret.control.situation import Situation
from terret.core.messages import Call, Draft, Usage
from terret.core.record import Attempt, Episode
from terret.core.request import Request
from terret.offline.train.rollouts import LoggedDecision, Rollout
from terret.server.conversations import share_of
from terret.store.episodes import StoredEpisode, StoredTurn

EXPERT_COSTS = 20
CHECKS_EVERY_DRAFT = ControllerFile(
    departures=["check"],
    inputs=[],
    hidden_weights=[],
    hidden_bias=[0],
    output_weights=[[0] * 4],
    output_bias=[0, 0, 1, 0],
)


def draws_of(number):
    return partial(share_of, Episode(f"run {number}"))


def rollout(number, tools, chance, controller=RULES, explore=0.25, expert=False, trial=0):
    """An episode succeeds if every step does. `chance(tool, action)` is a step's, given its first decision."""
    dice, turns, success = Random(number), [], 1.0
    controller, explore = explorer(controller, explore, draws_of(number), expert=expert)
    for tool in tools:
        situation = Situation(Request(), Draft(calls=(Call("1", tool, "{}"),)), expert="optional" * expert)
        first = decide(situation, controller, explore=explore, draw=dice.random(), trial=trial)
        last = decide(Situation(situation.request, situation.draft, extra_calls=0), controller, explore=0, draw=0)
        again = [LoggedDecision(last, EXPERT_COSTS if first.action == "escalate" else 1)] * (first.action != "call")
        turns.append((LoggedDecision(first, 1), *again))
        success *= chance(tool, first.action)
    return Rollout(f"task {number}", float(dice.random() < success), tuple(turns), time=number + 1)


def as_stored(run):
    def attempt(logged):
        return Attempt(Draft(), Draft(), (), (), logged.decision, Usage(logged.spent))

    turns = tuple(StoredTurn(time=run.time, attempts=tuple(map(attempt, turn))) for turn in run.turns)
    return StoredEpisode(run.task, task=run.task, reward=run.reward, turns=turns)
