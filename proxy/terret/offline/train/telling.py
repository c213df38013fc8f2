"""The report that `terret train` prints."""

from collections.abc import Sequence

import numpy as np

from terret.control.controllers import RULES
from terret.offline.train.experience import Experience
from terret.offline.train.habits import Place
from terret.offline.train.plot import signed
from terret.offline.train.verdict import Standing, Verdict

_ENOUGH = 30


def data_lines(experience: Experience, rewarded: int) -> list[str]:
    runs = np.bincount(experience.task)
    tasks = f"{len(runs):,} tasks" if len(runs) > 1 else "one task"
    lines = [
        f"{len(experience.runs):,} rewarded episodes of {tasks}, with a mean reward of "
        f"{np.mean([run.reward for run in experience.runs]):.2f}. Of {len(experience.run):,} decisions with a choice, "
        f"{experience.departed.sum():,} departed from the rules."
    ]
    if unexplored := rewarded - len(experience.runs):
        lines.append(f"Episodes served without exploration ({unexplored:,}) are left out.")
    if once := np.count_nonzero(runs == 1):
        lines.append(f"Tasks that ran once ({once:,}) are measured against episodes in a like state.")
    if spanning := sum(len(run.segments) > 1 for run in experience.runs):
        lines.append(f"Episodes that span compactions or subagents ({spanning:,}) get credit by length and by segment.")
    return lines


def habit_lines(places: Sequence[Place]) -> list[str]:
    habits = [f"It {place.words}." for place in places if place.is_habit]
    if any(place.share for place in places if not place.is_habit):
        return [*habits, "Elsewhere it mostly follows the rules; the plot shows how often it departs."]
    return [*habits, "Elsewhere it follows the rules."] if habits else ["It follows the rules."]


def table_lines(verdict: Verdict) -> list[str]:
    heads = ("", "reward (95% interval)", "effective episodes", "extra calls", "learned gains, per differing decision")
    rows = [heads, *map(_cells, verdict.standings.values())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    held_out = "tasks" if verdict.by_task else "episodes, since there are too few tasks"
    lines = [
        f"Estimated for each episode, on held-out {held_out}",
        *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
    ]
    if any(standing.effective < _ENOUGH for standing in verdict.standings.values()):
        lines.append("Few episodes do all that a controller would. The last column draws on every episode.")
    return lines


def _cells(standing: Standing) -> tuple[str, ...]:
    reward = standing.reward
    return (
        standing.name,
        f"{reward.value:.2f} ({reward.low:.2f} to {reward.high:.2f})" if reward else "too few did this",
        f"{standing.effective:,.0f}",
        f"{standing.extra_calls:.2f}",
        f"{signed(standing.edge)}, at {standing.differences:.2f} an episode" if standing.differences else "",
    )


def verdict_line(verdict: Verdict) -> str:
    if verdict.claims_gain:
        edge = signed(verdict.standings[RULES.name].edge)
        return f"Verdict: better than the rules. On held-out episodes, each departure from them gained {edge}."
    return (
        "Verdict: no gain over the rules is shown, so keep them. If a second look matters here, it matters too little "
        "for this many episodes to tell: four times as many, with `--explore 0.25`, would halve the intervals."
    )
