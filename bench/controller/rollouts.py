"""Episodes of a simulated world, played in process through the proxy's own `decide`."""

from dataclasses import dataclass
from functools import partial
from random import Random
from statistics import fmean

from bench.controller.worlds import Play, State, World
from terret.control.controllers import RULES, Controller
from terret.control.decide import decide
from terret.control.exploration import Draws, explorer
from terret.control.situation import Situation
from terret.core.findings import Finding, Signs
from terret.core.messages import Call, Draft, Message, Result, Usage
from terret.core.record import Attempt, Episode
from terret.core.request import Request
from terret.core.transcript import Transcript
from terret.offline.train.rollouts import LoggedDecision, Rollout
from terret.server.conversations import share_of

TOKENS = 500
_INVALID = (Finding("realization", "schema", "retry", "A field is missing."),)


@dataclass(frozen=True)
class Best:
    """The best possible controller, which reads the world's own chances."""

    world: World
    name: str = "best"

    def choose(self, features, allowed):
        tool = next((name[5:] for name in features if name.startswith("tool:")), "")
        plain, checked = self.world.chances(State(tool, int(features.get("turn", 0)), "error_streak" in features))
        return "check" if checked > plain and "checks" not in features else RULES.choose(features, allowed)


def draws_of(episode: str) -> Draws:
    return partial(share_of, Episode(episode))


def episode(
    world: World, task: str, seed: str, controller: Controller, explore: float, trial: int = 0
) -> tuple[Rollout, float]:
    """What is logged, and the chance that its reward had of being 1."""
    play, dice = Play(world, task, seed), Random(f"dice {seed}")
    request, turns = Request("simulated", transcript=Transcript([Message("user", task)])), []
    controller, explore = explorer(controller, explore, draws_of(seed), expert=False)
    errors = streak = 0
    while state := play.state:
        call = Call(f"call-{play.turn}", state.tool, f'{{"step":{play.turn}}}')
        draft, signs, attempts = Draft(calls=(call,)), Signs(play.turn, errors, streak), ()
        while not attempts or attempts[-1].decision.action != "call":
            findings = _INVALID if dice.random() < world.invalid else ()
            situation = Situation(request, draft, findings, attempts, signs=signs)
            decision = decide(situation, controller, explore=explore, draw=dice.random(), trial=trial)
            attempts += (Attempt(draft, draft, (), findings, decision, Usage(TOKENS)),)
        turns.append(tuple(LoggedDecision(attempt.decision, TOKENS) for attempt in attempts))
        result = play.act(state, any(attempt.decision.action == "check" for attempt in attempts))
        errors, streak = errors + play.after_error, (streak + 1) * play.after_error
        request.transcript.extend(
            [Message("assistant", calls=(call,)), Message("tool", results=(Result(call.id, result),))]
        )
    return Rollout(task, play.reward(), tuple(turns)), play.worth


def explored(world: World, seed: str, episodes: int = 1600) -> list[Rollout]:
    return [
        episode(world, f"task {seed}.{n // world.runs_per_task}", f"{seed}.{n}", RULES, 0.25)[0]
        for n in range(episodes)
    ]


@dataclass(frozen=True)
class Live:
    reward: float
    checks: float
    """The share of turns with a CHECK."""


def live(world: World, controller: Controller, episodes: int = 1000) -> Live:
    """On tasks that no training has seen."""
    played = [episode(world, f"unseen {n}", f"live {n}", controller, 0) for n in range(episodes)]
    turns = [turn for run, _ in played for turn in run.turns]
    return Live(
        fmean(worth for _, worth in played), fmean(any(m.decision.action == "check" for m in turn) for turn in turns)
    )
