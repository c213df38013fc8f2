"""Simulated worlds in which a CHECK helps some calls and hurts others. Their rewards are 0 or 1."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random
from string import ascii_lowercase


@dataclass(frozen=True)
class State:
    tool: str
    turn: int
    after_error: bool


Chances = tuple[float, float]
"""That a call is right as first drafted, and after a CHECK."""

HELPS: Chances = (0.35, 0.9)
HURTS: Chances = (0.97, 0.7)
NEITHER: Chances = (0.95, 0.95)


@dataclass(frozen=True)
class World:
    tools: str
    """One letter for each tool. A task's calls are drawn from these, so a letter that is repeated is commoner."""
    chances: Callable[[State], Chances]
    steps: tuple[int, int] = (3, 3)
    scripted: bool = False
    """Every task calls the tools in the order given."""
    flaky: float = 0.0
    """The chance that a call's result is an error, through no fault of the call."""
    loud: float = 0.0
    """The chance that a wrong call gets an error and is made again, and so does no harm but the lost turn."""
    invalid: float = 0.0
    """The chance that a draft breaks its schema."""
    slack: int = 0
    """How many wrong calls an episode survives."""
    flips: float = 0.0
    """The chance that the reward is reported the wrong way round."""
    hardest: float = 0.7
    """Each task has a chance, between this and 1, that right calls are enough."""
    runs_per_task: int = 8


def by_tool(**chances: Chances) -> Callable[[State], Chances]:
    return lambda state: chances.get(state.tool, NEITHER)


WORLDS: Mapping[str, World] = {
    "one tool": World("abc", by_tool(a=HELPS, b=HURTS), scripted=True),
    "one call": World("abcd", by_tool(a=HELPS, b=(0.9, 0.5), c=(0.5, 0.8), d=(0.85, 0.6)), steps=(1, 1)),
    "six tools": World("abcdef", by_tool(a=HELPS, b=(0.5, 0.9), c=HURTS, d=HURTS, e=(0.95, 0.6)), steps=(2, 5)),
    "run once": World("abcd", by_tool(a=HELPS, b=HURTS, c=HURTS), steps=(2, 5), runs_per_task=1, flips=0.05),
    "after an error": World("abc", lambda s: HELPS if s.after_error else (0.96, 0.8), steps=(3, 6), flaky=0.25),
    "late": World("abcd", lambda s: (0.55, 0.92) if s.turn >= 4 else (0.98, 0.8), steps=(4, 7)),
    "tool after an error": World(
        "aabc", lambda s: (0.3, 0.92) if s.tool == "a" and s.after_error else (0.97, 0.8), steps=(3, 6), flaky=0.35
    ),
    "tool or error": World(
        "abcd", lambda s: (0.5, 0.92) if s.tool == "a" or s.after_error else (0.97, 0.75), steps=(3, 5), flaky=0.2
    ),
    "crossed": World(
        "ab", lambda s: (0.5, 0.92) if (s.tool == "a") == s.after_error else (0.95, 0.65), steps=(2, 4), flaky=0.4
    ),
    "mostly helps": World("abcd", by_tool(a=(0.6, 0.95), b=(0.6, 0.95), c=(0.65, 0.95), d=(0.97, 0.5)), steps=(2, 4)),
    "loud errors": World("abcd", by_tool(a=(0.3, 0.9), b=HURTS, c=HURTS), steps=(3, 5), loud=0.4, invalid=0.1),
    "forgiving": World("abc", by_tool(a=(0.3, 0.9), b=(0.9, 0.45)), steps=(4, 6), slack=1),
    "long": World("abbccddee", by_tool(a=HELPS, b=(0.99, 0.85), c=(0.99, 0.9), d=(1, 1), e=(1, 1)), steps=(8, 12)),
    "faint": World("abcd", by_tool(a=(0.7, 0.9), b=(0.95, 0.8), c=(0.95, 0.8)), steps=(3, 5), flips=0.05),
    "twelve tools": World(
        "abcdefghijkl", lambda s: (0.45, 0.92) if s.tool in "abcd" else (0.96, 0.7), steps=(2, 5), flips=0.05
    ),
    "24 tools": World(ascii_lowercase[:24], lambda s: (0.2, 0.9) if s.tool < "m" else (0.92, 0.3), steps=(1, 1)),
    "six tools, crossed": World(
        "abcdef", lambda s: HELPS if s.tool in ("cde" if s.after_error else "ac") else HURTS, steps=(2, 3), flaky=0.7
    ),
}

LONG_WORLDS: Mapping[str, World] = {
    "helps everywhere": World("abcd", lambda s: (0.975, 0.996), steps=(24, 32), hardest=0.9),
    "helps one tool": World(
        "abcd", lambda s: (0.88, 0.99) if s.tool == "a" else (1, 0.998), steps=(16, 24), hardest=0.9
    ),
    "helps one, hurts one": World("abc", by_tool(a=(0.88, 0.995), b=(1, 0.9), c=(1, 1)), steps=(16, 24), hardest=0.9),
    "hurts everywhere": World("abcd", lambda s: (0.99, 0.965), steps=(16, 24), hardest=0.9),
}

USELESS = World("abcd", lambda state: (0.88, 0.88), steps=(3, 5), flaky=0.2)


@dataclass
class Play:
    """One episode's hidden state. Its luck is drawn by step, so two controllers meet the same luck."""

    world: World
    task: str
    seed: str
    turn: int = 0
    done: int = 0
    wrong: int = 0
    after_error: bool = False
    plan: list[str] = field(init=False)
    ease: float = field(init=False)
    _luck: Random = field(init=False)

    def __post_init__(self) -> None:
        world, maker = self.world, Random(self.task)
        steps = maker.randint(*world.steps)
        self.plan = list(world.tools[:steps]) if world.scripted else maker.choices(world.tools, k=steps)
        self.ease, self._luck = maker.uniform(world.hardest, 1), Random(self.seed)

    @property
    def state(self) -> State | None:
        """None once the work is done, or the turns have run out."""
        over = self.done == len(self.plan) or self.turn >= len(self.plan) + 3
        return None if over else State(self.plan[self.done], self.turn, self.after_error)

    def act(self, state: State, checked: bool) -> str:
        """Run the call, and give its result."""
        skill, loudness, flake = (self._luck.random() for _ in range(3))
        right = skill < self.world.chances(state)[checked]
        refused = not right and loudness < self.world.loud
        self.turn += 1
        self.done += not refused
        self.wrong += not right and not refused
        self.after_error = refused or flake < self.world.flaky
        return f"Error: step {self.turn} failed" if self.after_error else f"Step {self.turn} is done."

    @property
    def worth(self) -> float:
        """The chance of a reward of 1."""
        chance = self.ease * (self.done == len(self.plan) and self.wrong <= self.world.slack)
        return chance * (1 - self.world.flips) + (1 - chance) * self.world.flips

    def reward(self) -> float:
        return float(self._luck.random() < self.worth)
