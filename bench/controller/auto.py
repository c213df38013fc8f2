"""`--controller auto` on simulated worlds: its own rounds, with the episodes held in memory and not in a store."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from bench.controller.rollouts import draws_of, episode, live
from bench.controller.worlds import HELPS, HURTS, World, by_tool
from terret.control.auto import EXPLORE, AutoState, Contender
from terret.control.controllers import RULES
from terret.control.learned import ControllerFile, Learned
from terret.offline.train.auto import advance, with_trial
from terret.offline.train.rollouts import Rollout

_ROUND = 20
_BARELY_HURTS = World("abc", lambda state: (0.8, 0.79), steps=(1, 1))
_BEFORE = World("abc", by_tool(a=HELPS, b=HURTS), scripted=True)
_AFTER = World("abc", by_tool(a=(0.97, 0.45), b=HELPS), scripted=True)
_CHECKS = ControllerFile(
    departures=["check"],
    inputs=[],
    hidden_weights=[],
    hidden_bias=[0],
    output_weights=[[0] * 4],
    output_bias=[0, 0, 1, 0],
)


class _Service:
    def __init__(self, seed: str) -> None:
        self.state, self.runs, self._seed = AutoState(), list[Rollout](), seed
        self._controller = cache(lambda name: self._contenders()[name].controller())

    def _contenders(self) -> dict[str, Contender]:
        trial = self.state.trial
        return {each.name: each for each in (self.state.champion, *([trial.challenger] if trial else []))}

    def serve(self, world: World, episodes: int) -> None:
        for now in range(len(self.runs) + 1, len(self.runs) + episodes + 1):
            state, name = self.state, f"{self._seed}.{now}"
            controller = self._controller(state.contender_for(draws_of(name)).name)
            task, trial = f"task {self._seed}.{now // world.runs_per_task}", state.trial.number if state.trial else 0
            run, _ = episode(world, task, name, controller, EXPLORE * state.explores(now), trial)
            self.runs.append(replace(run, time=now))
            if now % _ROUND == 0:
                self.state = advance(state, self.runs, price=0, now=now)

    def times_of(self, kind: str) -> list[int]:
        return [int(event.time) for event in self.state.history if event.kind == kind]


def promotions(names: Sequence[str], seeds: range) -> bool:
    """The hardest case: whenever a trial ends, a challenger that is only just worse is put up again."""
    promoted = trials = 0
    challenger = Contender(Learned(_CHECKS).name, _CHECKS)
    for seed in seeds:
        service = _Service(f"worse {seed}")
        service.serve(_BARELY_HURTS, _ROUND)
        while len(service.runs) < 2000 and not service.times_of("promoted"):
            if not service.state.trial:
                service.state = with_trial(service.state, challenger, service.runs, 0, len(service.runs))
            service.state = replace(service.state, trained_to=float("inf"))  # it never trains one of its own
            service.serve(_BARELY_HURTS, _ROUND)
        promoted, trials = promoted + bool(service.times_of("promoted")), trials + service.state.trials
    print(f"A worse controller was promoted in {promoted} of {len(seeds)} seeds, in {trials} trials")
    return promoted <= len(seeds) / 20


def recovery(names: Sequence[str], seeds: range) -> bool:
    """After 1,500 episodes, the tool that a check helped is hurt by it, and the reverse."""
    print(
        f"The rules get {live(_BEFORE, RULES).reward:.2f} before the change, and {live(_AFTER, RULES).reward:.2f} after"
    )
    print("| Seed | Promoted at | Before | Just after | Stepped back at | At 3,000 |")
    ends = []
    for seed in seeds:
        service = _Service(f"change {seed}")
        service.serve(_BEFORE, 1500)
        before, after = (live(world, service.state.champion.controller()).reward for world in (_BEFORE, _AFTER))
        service.serve(_AFTER, 1500)
        ends.append(live(_AFTER, service.state.champion.controller()).reward)
        promoted, back = service.times_of("promoted"), service.times_of("stepped-back")
        print(f"| {seed} | {promoted} | {before:.2f} | {after:.2f} | {back} | {ends[-1]:.2f} |", flush=True)
    return min(ends) > live(_AFTER, RULES).reward + 0.1
