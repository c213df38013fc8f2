"""A controller's behaviour in a few sentences, each with the gain that exploration measured for it."""

from dataclasses import dataclass

import numpy as np

from terret.control.controllers import Controller
from terret.control.learned import Condition, Departure
from terret.offline.stats import Estimate
from terret.offline.train.baseline import expected_reward
from terret.offline.train.conditions import Bools, names_draft, prior_weight
from terret.offline.train.experience import Experience
from terret.offline.train.off_policy import estimate_gain

_MOST_HABITS = 8
_MOST_DRAFTS = 12

_VERBS: dict[Departure, str] = {
    "check": "checks {}",
    "check-again": "checks {} a second time",
    "check-for-retry": "checks {}, where the rules would retry,",
    "retry-for-check": "retries {}, where the rules would check,",
    "escalate": "sends {} to the expert",
    "escalate-again": "sends {} to the expert after a check",
    "escalate-instead": "sends {} to the expert, where the rules would ask the same model,",
}

# For a feature, or for its name up to the colon: the words for when it holds, and for when it does not.
_FLAGS = {
    "error_streak": ("after an error", "unless the last step failed"),
    "errors": ("once a step has failed", "while no step has failed"),
    "empty_streak": ("after an empty result", "unless the last result was empty"),
    "repeats": ("after a repeated step", "unless the last step was a repeat"),
    "loop": ("in a loop", "outside a loop"),
    "after_user": ("right after the user spoke", "after a tool result"),
    "after_client": ("after a result kept as text, or a reminder", "after the user's own words or a tool result"),
    "parallel": ("among parallel calls", "when it is the only call"),
    "same_call": ("when it repeats the last call", "unless it repeats the last call"),
    "tool_uses": ("when the tool was used before", "at a tool's first use"),
    "changed": ("when the last look changed it", "unless the last look changed it"),
    "by_expert": ("when the expert wrote it", "unless the expert wrote it"),
    "retries": ("after a retry", "before any retry"),
    "final": ("on a final answer", "except on a final answer"),
    "tool": ("on `{}`", "except `{}`"),
    "after": ("after `{}`", "except after `{}`"),
    "model": ("from `{}`", "except from `{}`"),
    "segment": ("in a {} segment", "outside a {} segment"),
    "finding": ("with a `{}` finding", "with no `{}` finding"),
    "rule": ("when `{}` fires", "unless `{}` fires"),
}


@dataclass(frozen=True)
class Region:
    """A set of decisions that one sentence describes."""

    words: str
    is_habit: bool
    decisions: int
    share: float
    """Of those decisions, how many the controller departs at."""
    gain: Estimate | None
    """Of one departure, as exploration measured it."""


def regions_of(experience: Experience, controller: Controller) -> list[Region]:
    """The regions in which the controller departs from the rules, then one for each tool's other drafts."""
    actions, usual = experience.actions_of(controller), experience.usual
    advantage = experience.reward[experience.run] - expected_reward(experience)

    # What is left over is described by the plainest second look that was open.
    plainest: Departure = "check" if "check" in experience.kinds else "escalate"
    sound = experience.kinds.get(plainest, np.zeros(len(usual), dtype=bool))

    def region(words: str, is_habit: bool, rows: Bools, kind: Departure = plainest) -> Region:
        action = experience.action_of[kind]
        gain = estimate_gain(experience, advantage, np.where(rows, action, usual), theirs=usual)
        return Region(_printable(words), is_habit, int(rows.sum()), float((actions[rows] == action).mean()), gain)

    regions, rest = [], sound.copy()
    for kind, rows in experience.kinds.items():
        for words, covered in _cover(experience, kind, rows, actions == experience.action_of[kind]):
            regions.append(region(words, True, covered, kind))
            rest &= ~covered
    drafts = [at for at, condition in enumerate(experience.conditions) if names_draft(condition)][:_MOST_DRAFTS]
    for at in sorted(drafts, key=lambda at: experience.conditions[at].feature):
        rows, whole = rest & experience.holds[:, at], sound & experience.holds[:, at]
        if rows.any():
            regions.append(
                region(_subject(experience.conditions[at]) + " otherwise" * bool(whole.sum() > rows.sum()), False, rows)
            )
    rest &= ~experience.holds[:, drafts].any(axis=1)
    return [*regions, region("any other draft" if regions else "any draft", False, rest)] if rest.any() else regions


def _cover(experience: Experience, kind: Departure, open_rows: Bools, departs: Bools) -> list[tuple[str, Bools]]:
    """Greedily, the pairs of conditions that best account for the departures. Plainer ones win a near tie."""
    tests = np.hstack([np.ones((len(departs), 1), dtype=bool), experience.holds, ~experience.holds])
    meanings = [None, *((c, True) for c in experience.conditions), *((c, False) for c in experience.conditions)]
    ease = np.array([1 if m is None else 0.96 + 0.01 * m[1] + 0.01 * prior_weight(m[0]) for m in meanings])
    least, habits, left = max(5, 0.03 * (departs & open_rows).sum()), list[tuple[str, Bools]](), open_rows.copy()
    while len(habits) < _MOST_HABITS:
        here = tests[left].astype(np.float32)
        fit = np.triu((here.T * np.where(departs[left], 1, -2).astype(np.float32)) @ here) * np.outer(ease, ease)
        pair = np.unravel_index(fit.argmax(), fit.shape)
        if fit[pair] < least:
            break
        covered = left & tests[:, pair[0]] & tests[:, pair[1]]
        habits.append((_sentence(kind, [meaning for at in pair if (meaning := meanings[at])]), covered))
        left &= ~covered
    return habits


def _sentence(kind: Departure, clauses: list[tuple[Condition, bool]]) -> str:
    draft = next((condition for condition, holds in clauses if holds and names_draft(condition)), None)
    rest = " and ".join(_clause(condition, holds) for condition, holds in clauses if condition != draft)
    return f"{_VERBS[kind].format(_subject(draft) if draft else 'any draft')} {rest}".rstrip(", ")


def _subject(condition: Condition) -> str:
    return "a final answer" if condition.feature == "final" else f"`{condition.feature.removeprefix('tool:')}`"


def _clause(condition: Condition, holds: bool) -> str:
    family, _, member = condition.feature.partition(":")
    if family == "turn":
        return f"{'from' if holds else 'before'} turn {condition.at_least + 1:g}"
    if family in _FLAGS and condition.at_least == 1:
        return _FLAGS[family][not holds].format(member)
    return f"when {condition.feature} is {'at least' if holds else 'under'} {condition.at_least:g}"


def _printable(words: str) -> str:
    """Clients and models choose tool names, and these words go to a terminal and into XML."""
    return "".join(character if character.isprintable() else "?" for character in words)
