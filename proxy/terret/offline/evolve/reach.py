"""How quiet a guard must be, and which of two guards for the same failures is the better."""

from collections.abc import Mapping
from typing import NamedTuple

from terret.offline.trajectories import Case

NOISE = 0.15
"""The share of an edit's firings that may be false alarms, since rewards and tools are themselves noisy."""
LEEWAY = 0.1
"""How much larger that share may be in a part of the episodes."""
MOST_SUCCESSES = 0.5
"""The share of the successes that it may fire in. Where few succeed, even stopping every call is within `NOISE`."""
MENDING = ("order", "value", "choice", "copy", "format")
"""Kinds of rule that say how to make the call right, and that seldom fit by accident."""


def tolerance(kind: str) -> float:
    """A false alarm costs less when the model is asked for a better call than when it is told to make none."""
    return NOISE + 0.05 * (kind in MENDING)


def forbids(kind: str) -> bool:
    """A rule of this kind rests on facts alone, so no better call could meet it."""
    return kind.startswith("fact")


class Reach(NamedTuple):
    tool: str
    kind: str
    turns: Mapping[Case, int]
    """The episodes that the guard fires in, each with the first such turn."""

    @property
    def alarms(self) -> int:
        return sum(case.failed is False for case in self.turns)

    @property
    def is_loud(self) -> bool:
        """With one to spare, since it may have few episodes."""
        return self.alarms > 1 + (tolerance(self.kind) + LEEWAY) * len(self.turns)

    def improves(self, on: "Reach") -> bool:
        """For much the same failures, whichever has the smaller p-value.

        An earlier guard leaves time to mend. And where a forbidden call sometimes succeeds, what those episodes did
        differently is the real rule.
        """
        failures = [case for case in on.turns if case.failed]
        shared = [case for case in failures if case in self.turns]
        if len(shared) <= (1 - NOISE) * len(failures):
            return False
        mends = self.kind in MENDING
        if forbids(on.kind):
            return mends and bool(self.tool) and on.alarms > 2 * self.alarms
        earlier = all(self.turns[case] < on.turns[case] for case in shared)
        return earlier and self.alarms <= on.alarms and (mends or (forbids(self.kind) and not on.tool))
