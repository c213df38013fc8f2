"""Whole policies on long tasks, and the choice between one's own model and the expert."""

from collections import Counter

import pytest

from terret.control.controllers import RULES
from terret.control.exploration import explorer
from terret.control.learned import Learned
from terret.offline.train import recipes
from terret.offline.train.experience import experience_of
from terret.offline.train.report import verdict_line
from terret.offline.train.verdict import LEARNED, judge
from terret.offline.train.whole_policies import whole_gain
from tests.support.rig import running
from tests.support.rollouts import draws_of, rollout
from tests.support.shop import ASK, GOOD


def choices(file, tools, allowed=("call", "check")):
    return [Learned(file).choose({f"tool:{tool}": 1}, allowed) for tool in tools]


def test_a_share_of_episodes_follow_a_whole_policy_and_single_decisions_are_always_explored():
    names = Counter(explorer(RULES, 0.25, draws_of(n), expert=False)[0].name for n in range(2000))
    assert names == pytest.approx({"rules": 1500, "explore-check-all": 250, "explore-check-some": 250}, abs=50)
    assert {explorer(RULES, 1, draws_of(n), expert=True) for n in range(50)} == {(RULES, 1)}


async def test_an_episode_keeps_its_whole_policy_unless_it_is_in_shadow(tmp_path):
    name = next(f"run {n}" for n in range(99) if "all" in explorer(RULES, 0.1, draws_of(n), expert=False)[0].name)
    async with running(tmp_path, explore=0.1) as rig:
        rig.upstream.script(GOOD)
        for mode in ["on"] * 4 + ["shadow"]:
            await rig.ask(ASK, headers={"x-terret-episode": name, "x-terret-mode": mode})
        assert len(rig.upstream.seen) == 9


def test_on_a_long_task_it_learns_from_whole_policies():
    runs = [rollout(n, "ab" * 10, lambda _, action: 0.965 if action == "call" else 0.995) for n in range(300)]
    experience = experience_of(runs)
    file = recipes.learned(experience)
    assert choices(file, "ab") == ["check", "check"]

    assert not recipes.learned(experience, price=0.05).departures
    gain = whole_gain(experience, "check", 0)
    assert 0 < gain.low < 0.995**20 - 0.965**20 < gain.high
    said = verdict_line(judge(experience, {LEARNED: lambda _: file}), experience, departs=True)
    assert "better than the rules" in said


def test_a_policy_that_only_changes_how_long_episodes_are_is_no_gain():
    runs = [rollout(n, "ab" * (2, 10)[n % 2], lambda *_, n=n: n % 2) for n in range(300)]
    runs = [
        rollout(n, "ab" * 20, lambda *_, n=n: n % 2) if "all" in run.controller else run for n, run in enumerate(runs)
    ]
    assert whole_gain(experience_of(runs), "check", 0).sign == 0


def test_who_takes_the_second_look_is_learned_at_its_price():
    chances = {
        "slip": {"call": 0.2, "check": 0.9, "escalate": 0.9},
        "gap": {"call": 0.1, "check": 0.1, "escalate": 0.95},
        "easy": {"call": 0.95, "check": 0.75, "escalate": 0.95},
    }
    tools = list(chances)
    runs = [rollout(n, [tools[n % 3]], lambda t, a: chances[t][a], explore=0.75, expert=True) for n in range(900)]
    experience, allowed = experience_of(runs), ("call", "check", "escalate")
    assert choices(recipes.learned(experience, price=0.015), tools, allowed) == ["check", "escalate", "call"]
    assert choices(recipes.learned(experience, price=0.08), tools, allowed) == ["check", "call", "call"]
