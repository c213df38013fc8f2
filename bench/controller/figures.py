"""The figures that need no server. Each function says whether its figure meets the aim."""

import time
from collections.abc import Sequence
from functools import partial
from random import Random
from statistics import fmean

from msgspec.structs import replace

from bench.controller.rollouts import TOKENS, Best, explored, live
from bench.controller.worlds import USELESS, WORLDS, World
from terret.control.auto import AutoState, Contender
from terret.control.controllers import ALWAYS_CHECK, RULES
from terret.control.decide import decide
from terret.control.learned import Learned
from terret.control.situation import Situation
from terret.core.findings import Signs
from terret.core.messages import Call, Draft, Message, Result
from terret.core.request import Request
from terret.core.transcript import Transcript
from terret.offline.train import recipes
from terret.offline.train.experience import experience_of
from terret.offline.train.verdict import LEARNED, judge

BASELINES = {"published": recipes.published, "corrected": partial(recipes.published, corrected=True)}
MIXED = ("one tool", "one call", "run once", "tool after an error")


def bounds(world: World) -> tuple[float, float]:
    """The reward of the better fixed controller, and of the best possible one."""
    return max(live(world, fixed).reward for fixed in (RULES, ALWAYS_CHECK)), live(world, Best(world)).reward


def gap(names: Sequence[str], seeds: range, *, baselines: bool = False) -> bool:
    fits = (BASELINES if baselines else {}) | {LEARNED: recipes.learned}
    print(f"| World | Better fixed | Best | {' | '.join(fits)} | by seed |")
    closed = []
    for name in names or WORLDS:
        world = WORLDS[name]
        fixed, best = bounds(world)
        shares: dict[str, list[float]] = {recipe: [] for recipe in fits}
        for seed in seeds:
            experience = experience_of(explored(world, f"{name} {seed}"))
            for recipe, fit in fits.items():
                shares[recipe].append((live(world, Learned(fit(experience))).reward - fixed) / (best - fixed))
        means = " | ".join(f"{fmean(values):.0%}" for values in shares.values())
        by_seed = ", ".join(f"{share:.0%}" for share in shares[LEARNED])
        print(f"| {name} | {fixed:.2f} | {best:.2f} | {means} | {by_seed} |", flush=True)
        closed.append(fmean(shares[LEARNED]))
    print(
        f"At least 80% of the gap in {sum(share >= 0.8 for share in closed)} of {len(closed)}; mean {fmean(closed):.0%}"
    )
    return min(closed) >= 0.8


def useless(names: Sequence[str], seeds: range) -> bool:
    experiences = [experience_of(explored(USELESS, f"useless {seed}")) for seed in seeds]
    for price in (0, 0.02):
        learned = (Learned(recipes.learned(experience, price=price / TOKENS)) for experience in experiences)
        rates = [live(USELESS, controller, 300).checks for controller in learned]
        by_seed = ", ".join(f"{rate:.0%}" for rate in rates)
        print(f"A check costs {price}: {fmean(rates):.1%} of turns are checked ({by_seed})", flush=True)
    return fmean(rates) < 0.1


def shuffled(names: Sequence[str], seeds: range) -> bool:
    claims = []
    for name in names or MIXED:
        runs = explored(WORLDS[name], name)
        for seed in seeds:
            rewards = Random(f"{name} {seed}").sample([run.reward for run in runs], len(runs))
            mixed = [replace(run, reward=reward) for run, reward in zip(runs, rewards, strict=True)]
            claims.append(judge(experience_of(mixed), {LEARNED: recipes.learned}).claims_gain)
    print(f"With shuffled rewards, a gain was claimed in {sum(claims)} of {len(claims)}")
    return not any(claims)


def coverage(names: Sequence[str], seeds: range) -> bool:
    """The live result is that of the file that `train` writes, which is fitted to every episode."""
    print("| World | Controller | Covered | No estimate | Mean width | Gain claimed |")
    rates = []
    for name in names or MIXED:
        world, claims = WORLDS[name], 0
        truth = {fixed.name: live(world, fixed, 5000).reward for fixed in (RULES, ALWAYS_CHECK)}
        results: dict[str, list[tuple[bool, float]]] = {controller: [] for controller in (LEARNED, *truth)}
        for seed in seeds:
            experience = experience_of(explored(world, f"{name} {seed}"))
            verdict = judge(experience, {LEARNED: recipes.learned})
            truth[LEARNED] = live(world, Learned(recipes.learned(experience))).reward
            claims += verdict.claims_gain
            for controller, found in results.items():
                if estimate := verdict.scores[controller].reward:
                    found.append((estimate.low <= truth[controller] <= estimate.high, estimate.high - estimate.low))
        for controller, found in results.items():
            covered, width = sum(hit for hit, _ in found), f"{fmean(w for _, w in found):.2f}" if found else ""
            counts = f"{covered} of {len(found)} | {len(seeds) - len(found)} | {width}"
            print(f"| {name} | {controller} | {counts} | {claims if controller == LEARNED else ''} |", flush=True)
        rates.append(sum(hit for hit, _ in results[LEARNED]) / len(seeds))
    return min(rates) >= 0.9


def speed(names: Sequence[str], seeds: range) -> bool:
    """CPU time for one decision, features included, 200 steps into an episode."""
    learned = Learned(file := recipes.learned(experience_of(explored(WORLDS["twelve tools"], "speed"))))
    call = Call("1", "a", '{"order": 1}')
    step = [Message("assistant", calls=(call,)), Message("tool", results=(Result("1", "done"),))]
    request = Request("simulated", transcript=Transcript([Message("user", "Go."), *step * 200]))
    situation, count = Situation(request, Draft(calls=(call,)), signs=Signs(200, 3, 1)), 20_000
    for controller in (RULES, learned):
        start = time.process_time()
        for _ in range(count):
            decide(situation, controller, explore=0.25, draw=0.5)
        micros = (time.process_time() - start) / count * 1e6
        print(f"{controller.name}: {micros:.0f} µs")
    stored, start = AutoState(champion=Contender(learned.name, file)).dump(), time.process_time()
    AutoState.read(stored).champion.controller()
    print(f"Taking up a new controller from the store: {(time.process_time() - start) * 1000:.0f} ms")
    return micros < 50
