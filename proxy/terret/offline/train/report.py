"""The report that `terret train` prints."""

from collections.abc import Sequence

import numpy as np

from terret.control.controllers import ALWAYS_CHECK, RULES
from terret.offline.tables import table
from terret.offline.train.experience import Experience
from terret.offline.train.explain import Region
from terret.offline.train.plot import decimals, signed
from terret.offline.train.verdict import ControllerScore, Verdict

_ENOUGH = 30


def data_lines(experience: Experience, rewarded: int) -> list[str]:
    runs, departed = np.bincount(experience.task), np.count_nonzero(experience.taken != experience.usual)
    tasks = f"{len(runs):,} tasks" if len(runs) > 1 else "one task"
    lines = [
        f"{len(experience.runs):,} rewarded episodes of {tasks}, with a mean reward of "
        f"{np.mean([run.reward for run in experience.runs]):{decimals(experience.unit / 20)}}. "
        f"Of {len(experience.run):,} decisions with a choice, {departed:,} departed from the rules."
    ]
    if whole := experience.whole.sum():
        lines.append(f"Episodes that explored a whole policy ({whole:,}) are compared with the rest as wholes.")
    if unexplored := rewarded - len(experience.runs):
        lines.append(f"Episodes served without exploration ({unexplored:,}) are left out.")
    if once := np.count_nonzero(runs == 1):
        lines.append(f"Tasks that ran once ({once:,}) are measured against episodes in a like state.")
    if spanning := sum(len(run.segments) > 1 for run in experience.runs):
        lines.append(f"Episodes that span compactions or subagents ({spanning:,}) get credit by length and by segment.")
    return lines


def habit_lines(regions: Sequence[Region]) -> list[str]:
    habits = [f"It {region.words}." for region in regions if region.is_habit]
    if any(region.share for region in regions if not region.is_habit):
        return [*habits, "Elsewhere it mostly follows the rules; the plot shows how often it departs."]
    return [*habits, "Elsewhere it follows the rules."] if habits else ["It follows the rules."]


def table_lines(verdict: Verdict) -> list[str]:
    heads = ("", "reward (95% interval)", "effective episodes", "extra calls", "learned gains, per differing decision")
    held_out = "tasks" if verdict.by_task else "episodes, since there are too few tasks"
    lines = [
        f"Estimated for each episode, on held-out {held_out}",
        *table(heads, map(_cells, verdict.scores.values()), "<<<<<"),
    ]
    if any(score.effective < _ENOUGH for score in verdict.scores.values()):
        lines.append("Few episodes do all that a controller would. The last column draws on single decisions.")
    return lines


def _cells(score: ControllerScore) -> tuple[str, ...]:
    return (
        score.name,
        signed(score.reward, "") if score.reward else "too few did this",
        f"{score.effective:,.0f}",
        f"{score.extra_calls:.2f}" + f" ({score.escalations:.2f} to the expert)" * bool(score.escalations),
        f"{signed(score.learned_gain)}, at {score.differences:.2f} an episode" if score.differences else "",
    )


def verdict_line(verdict: Verdict, experience: Experience, *, departs: bool) -> str:
    """`departs` says whether the controller that was fitted to every episode ever does."""
    if (kind := verdict.gains_by_episode) and not verdict.gains_by_decision:
        did = "checked every draft" if kind == "check" else "sent every draft to the expert"
        return (
            f"Verdict: better than the rules. An episode that {did} gained {signed(verdict.everywhere[kind])}. "
            "That is spread over too many decisions to show in the plot or the table."
        )
    if verdict.claims_gain:
        learned_gain = signed(verdict.scores[RULES.name].learned_gain)
        return f"Verdict: better than the rules. On held-out episodes, each departure from them gained {learned_gain}."
    return f"Verdict: no gain over the rules is shown, so keep them. {_why_not(verdict, experience, departs)}"


def _why_not(verdict: Verdict, experience: Experience, departs: bool) -> str:
    task, reward, loss = experience.task, experience.reward, verdict.scores[ALWAYS_CHECK.name].learned_gain
    runs, squares = np.bincount(task), np.sort((reward - reward.mean()) ** 2)
    if (runs[task] > 1).mean() > 0.5 and np.allclose(reward, (np.bincount(task, reward) / runs)[task], 0, 1e-12):
        return (
            "There is no spread in the rewards of any one task. Collect tasks at which the model fails only at times."
        )
    if len(set(reward)) > 2 and (few := len(reward) // 200) and squares[-few:].sum() > squares.sum() / 2:
        return "A few extreme rewards drown the rest. Unless they are meant, post those again within the usual range."
    more = "four times as many episodes, with `--explore 0.25`, would halve the intervals."
    if departs:
        return f"What the controller learned may be chance: {more}"
    if loss and loss.low > 0:
        return f"A check loses {signed(loss, '')} on average, any price included, and none was found that pays."
    return f"If a second look matters here, it matters too little to tell: {more}"
