"""Long tasks with few episodes. The audit runs through the engine in this process, with its simulated model."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from statistics import fmean

from bench.controller.rollouts import Best, draws_of, explored, live
from bench.controller.worlds import LONG_WORLDS
from bench.environments.agent import Agent, Episode
from bench.environments.audit import AUDIT
from bench.environments.simulated.model import SimulatedModel
from bench.environments.world import Task
from terret.cli.demonstration.client import ChatResponse, completion
from terret.control.controllers import ALWAYS_CHECK, RULES, Controller
from terret.control.exploration import explorer
from terret.control.learned import Learned
from terret.core import record
from terret.dialects.chat import CHAT
from terret.dialects.parsing import Histories
from terret.engine.commands import Ask, TurnConfig
from terret.engine.turn import Turn
from terret.offline.train import recipes
from terret.offline.train.experience import experience_of
from terret.offline.train.rollouts import LoggedDecision, Rollout
from terret.policy.snapshot import Snapshot

EPISODES, _RUNS, _UNSEEN = 400, 4, 150
_NO_POLICIES = Snapshot()


@dataclass(frozen=True, kw_only=True)
class _Harnessed(Agent):
    """The agent, with the engine in place of the network. Without the server, a compaction starts no new segment."""

    mind: SimulatedModel
    controller: Controller
    explore: float
    dice: Random
    histories: Histories = field(default_factory=Histories)
    turns: list[tuple[LoggedDecision, ...]] = field(default_factory=list)

    async def _ask(self, episode: Episode, **body: object) -> ChatResponse:
        episode.turns += 1
        parsed = self.histories.read(CHAT, json.dumps({"model": self.model, **body}).encode(), "")
        choices = {"controller": self.controller, "explore": self.explore, "draw": self.dice.random}
        turn = Turn(parsed, TurnConfig(record.Episode(episode.name), _NO_POLICIES, _NO_POLICIES, **choices))
        step = turn.begin()
        while isinstance(step, Ask):
            step = turn.answered(200, json.dumps(completion(self.mind.reply(json.loads(step.body)), {})).encode())
        self.turns.append(tuple(LoggedDecision(attempt.decision) for attempt in turn.record().attempts))
        return ChatResponse(json.loads(step.body)["choices"][0]["message"], ())


def _audited(tasks: Sequence[Task], controller: Controller, explore: float = 0, seed: int = 0) -> list[Rollout]:
    mind, runs = SimulatedModel(seed), []
    with asyncio.Runner() as runner:
        for number, task in enumerate(tasks):
            name = f"audit {seed}.{number}"
            deciding, chance = explorer(controller, explore, draws_of(name), expert=False)
            agent = _Harnessed(None, "", "careless", mind=mind, controller=deciding, explore=chance, dice=Random(name))
            runs.append(Rollout(task.name, float(runner.run(agent.run(task)).success), tuple(agent.turns)))
    return runs


def audit(names: Sequence[str], seeds: range) -> bool:
    unseen = AUDIT.tasks("unseen", _UNSEEN)
    by_fixed = {fixed: _audited(unseen, fixed) for fixed in (RULES, ALWAYS_CHECK)}
    rules, always = (fmean(run.reward for run in runs) for runs in by_fixed.values())
    print(f"Rules {rules:.0%}, always-check {always:.0%}", flush=True)
    results = []
    for seed in seeds:
        tasks = AUDIT.tasks("train", EPISODES // _RUNS, seed) * _RUNS
        learned = Learned(recipes.learned(experience_of(_audited(tasks, RULES, 0.25, seed))))
        # The model is seeded, so a controller that makes all of a fixed one's choices gets its result.
        alike = (runs for runs in by_fixed.values() if _makes_all(learned, runs))
        results.append(fmean(run.reward for run in next(alike, None) or _audited(unseen, learned)))
        print(f"Seed {seed}: learned {results[-1]:.0%}", flush=True)
    return min(results) >= always - 0.05


def _makes_all(controller: Controller, runs: Sequence[Rollout]) -> bool:
    return all(controller.choose(d.features, d.allowed) == d.action for run in runs for d in run.choices)


def worlds(names: Sequence[str], seeds: range) -> bool:
    print("| World | Rules | Always-check | Best possible | Learned, by seed |")
    shortfalls = []
    for name, world in LONG_WORLDS.items():
        rules, always, best = (live(world, each, 200).reward for each in (RULES, ALWAYS_CHECK, Best(world)))
        files = (recipes.learned(experience_of(explored(world, f"{name} {seed}", EPISODES))) for seed in seeds)
        rewards = [live(world, Learned(file), 200).reward if file.departures else rules for file in files]
        print(
            f"| {name} | {rules:.2f} | {always:.2f} | {best:.2f} | {', '.join(f'{r:.2f}' for r in rewards)} |",
            flush=True,
        )
        shortfalls += [max(rules, always) - reward for reward in rewards]
    print(
        f"Within 5 points of the better fixed controller in {sum(s <= 0.05 for s in shortfalls)} of {len(shortfalls)}"
    )
    return fmean(shortfalls) <= 0.05
