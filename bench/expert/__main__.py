"""Success against cost on BFCL tasks: SmolLM2-1.7B, SmolLM3-3B, and ways to share the turns between them.

The small model's replies are those that `bench.bfcl` recorded. The large one is asked once for each task, and with no
--upstream its recorded replies are scored again. Only the small model's tools are emulated.
Terret's engine and trainer run in this process, from fixed seeds.
"""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from statistics import fmean

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import aiohttp

from bench import bfcl, smollm2
from bench.bfcl.tasks import Task, draw
from bench.controller.rollouts import draws_of
from bench.intervals import paired_gain, rate
from bench.recording import Recording, recording
from terret.cli.demonstration.client import chat_url, session
from terret.control.controllers import ALWAYS_CHECK, RULES, Controller
from terret.control.exploration import explorer
from terret.control.learned import Learned
from terret.control.routing import Budget
from terret.core.prices import Price, priced
from terret.core.record import Attempt, Episode
from terret.dialects.chat import CHAT
from terret.dialects.parsing import read
from terret.engine.commands import Ask, TurnConfig
from terret.engine.escalation import ExpertOffer
from terret.engine.turn import Turn
from terret.offline.train import recipes
from terret.offline.train.experience import experience_of
from terret.offline.train.explain import regions_of
from terret.offline.train.report import habit_lines
from terret.offline.train.rollouts import LoggedDecision, Rollout
from terret.policy.snapshot import Snapshot

SMALL, LARGE = "smollm2", "smollm3"
MAX_TOKENS = 256
PRICES = {SMALL: Price(*[1.7] * 4), LARGE: Price(*[3.0] * 4)}
"""A token costs in proportion to its model's parameters."""
FOLDS, RUNS, EXPLORE = 5, 8, 0.25
LEAST_GAIN = 0.1
"""What a call of the expert must add to the chance of success, on average, to earn its price."""

HERE = Path(__file__).parent
_CARD = (smollm2.FOLDER / "smollm2.yaml").read_text()
POLICIES = {
    # With one extra call, the only second look is the expert's.
    SMALL: Snapshot.of({"card": _CARD, "turn": "{version: 1, extra_calls: 1, hold_prose: true}"}),
    LARGE: Snapshot.of({"turn": "{version: 1, extra_calls: 0}"}),
}


@dataclass(frozen=True)
class Outcome:
    task: Task
    right: bool
    attempts: tuple[Attempt, ...]
    to_large: bool

    @property
    def cost(self) -> float:
        return sum(attempt.usage.cost or 0 for attempt in self.attempts)


@dataclass
class Models:
    http: aiohttp.ClientSession
    relays: dict[str, Recording]
    heard: dict[tuple[str, str], tuple[int, bytes]] = field(default_factory=dict)
    asked_large: dict[str, str] = field(default_factory=dict)

    async def ask(self, task: Task, model: str, body: bytes) -> tuple[int, bytes]:
        request = json.dumps(json.loads(body) | {"model": model})
        if model == LARGE and self.asked_large.setdefault(task.id, request) != request:
            sys.exit(f"{task.id} would need a second call of {LARGE}.")
        if (model, request) not in self.heard:
            async with self.http.post(chat_url(self.relays[model].url), data=request) as response:
                if self.relays[model].unanswered:
                    sys.exit(f"{model}, on {task.id}: {await response.text()}")
                self.heard[model, request] = response.status, await response.read()
        return self.heard[model, request]

    async def play(self, task: Task, model: str, controller: Controller | None = None, **more: object) -> Outcome:
        """With a controller, the large model is the expert."""
        body = {"model": model, "temperature": 0, "max_tokens": MAX_TOKENS}
        parsed = read(CHAT, json.dumps(body | {"messages": task.messages, "tools": task.tools}).encode())
        if controller:
            more = {"controller": controller, "expert": ExpertOffer(LARGE, Budget()), **more}
        policies = POLICIES[model]
        turn = Turn(parsed, TurnConfig(Episode(task.id), policies, policies, emulate_tools=model == SMALL, **more))
        step = turn.begin()
        while isinstance(step, Ask):
            step = turn.answered(*await self.ask(task, step.upstream or model, step.body))
        record = priced(turn.record(), PRICES)
        calls = [(call.name, call.parsed()) for call in record.released.calls] if record.released else []
        return Outcome(task, task.is_right(calls), record.attempts, model == LARGE or bool(turn.expert.result))

    async def explored(self, task: Task, run: int) -> Rollout:
        name = f"{task.id} {run}"
        controller, explore = explorer(RULES, EXPLORE, draws_of(name), expert=True)
        outcome = await self.play(task, SMALL, controller, explore=explore, draw=Random(name).random)
        turn = tuple(LoggedDecision(attempt.decision, attempt.usage.cost or 0) for attempt in outcome.attempts)
        return Rollout(task.id, float(outcome.right), (turn,))


async def learned(models: Models, tasks: Sequence[Task], price: float) -> dict[str, Controller]:
    """For each task, a controller that was trained without it."""
    runs = [await models.explored(task, run) for task in tasks for run in range(RUNS)]
    shuffled = Random(0).sample([task.id for task in tasks], len(tasks))
    controllers: dict[str, Controller] = {}
    for fold in range(FOLDS):
        unseen = set(shuffled[fold::FOLDS])
        experience = experience_of([run for run in runs if run.task not in unseen])
        controller = Learned(recipes.learned(experience, price=price))
        print(f"Fold {fold + 1}: {' '.join(habit_lines(regions_of(experience, controller)))}")
        controllers |= dict.fromkeys(unseen, controller)
    return controllers


def figures(outcomes: Sequence[Outcome]) -> list[float]:
    """Success, success where the key has at most one call, the share sent to the large model, and cost."""
    single = [each.right for each in outcomes if len(each.task.answer) < 2]
    return [
        fmean(each.right for each in outcomes),
        fmean(single),
        fmean(each.to_large for each in outcomes),
        fmean(each.cost for each in outcomes),
    ]


def print_table(arms: dict[str, list[Outcome]]) -> None:
    small, large, every = (figures(arms[name]) for name in ("small", "large", "every"))

    def row(name: str, values: Sequence[float], right: str = "") -> None:
        success, single, share, cost = values
        print(f"| {name} | {right or f'{success:.0%}'} | {single:.0%} | {share:.0%} | {cost / small[3]:.2f} |")

    print("\n| Who answers | Right | Right, of tasks with one call or none | Turns to the large model | Cost |")
    print("|---|---|---|---|---|")
    for arm, name in (
        ("small", "The small model"),
        ("large", "The large model"),
        ("rules", "The rules, with `--expert`"),
        ("learned", "The learned controller"),
        ("budgeted", "The same, with `--expert-budget 0.5`"),
        ("every", "Escalation of every draft"),
    ):
        row(name, figures(arms[arm]), rate([each.right for each in arms[arm]]))
    for share in dict.fromkeys(figures(arms[arm])[2] for arm in ("learned", "budgeted")):
        row("Random escalation, in expectation", [s + share * (e - s) for s, e in zip(small, every, strict=True)])
    for arm in ("learned", "budgeted"):
        success, _, share, _ = figures(arms[arm])
        print(f"\n{arm}: {success / (large[0] or 1):.0%} of the large model's success, with {share:.0%} of the turns.")
        print(f"  against the small model: {paired_gain(*([each.right for each in arms[a]] for a in ('small', arm)))}")


async def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--upstream", help="the large model's server")
    cli.add_argument("--tasks", type=int, choices=range(FOLDS * 2, 101), default=47, metavar="10..100")
    cli.add_argument("--replies", type=Path, default=HERE / "replies.jsonl", help="the large model's recording")
    options = cli.parse_args()
    tasks = draw(options.tasks, seed=0)
    async with (
        recording(Path(bfcl.__file__).with_name("replies.jsonl"), None) as small,
        recording(options.replies, options.upstream) as large,
        session() as http,
    ):
        models, arms = Models(http, {SMALL: small, LARGE: large}), {"large": []}
        arms["small"] = [await models.play(task, SMALL) for task in tasks]
        for task in tasks:
            arms["large"].append(await models.play(task, LARGE))
            print(".", end="", file=sys.stderr, flush=True)
        print(file=sys.stderr)
        for arm, controller in ("rules", RULES), ("every", ALWAYS_CHECK):
            arms[arm] = [await models.play(task, SMALL, controller) for task in tasks]
        controllers = await learned(models, tasks, LEAST_GAIN / figures(arms["large"])[3])
        for arm, budget in ("learned", Budget()), ("budgeted", Budget(0.5)):
            arms[arm] = []
            for task in tasks:
                budget.earn()
                offer = ExpertOffer(LARGE, budget)
                arms[arm].append(await models.play(task, SMALL, controllers[task.id], expert=offer))
    print_table(arms)


asyncio.run(main())
