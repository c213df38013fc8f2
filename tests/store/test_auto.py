"""`--controller auto`: its rounds, and replicas that share a store."""

import asyncio
import json
import time

import numpy as np
import pytest
from msgspec.structs import replace

from terret.control.auto import AutoState, Contender
from terret.control.learned import Learned
from terret.offline.train.auto import advance, with_trial
from terret.offline.train.sequential import e_value, fall_in
from terret.offline.train.worker import Learner
from tests.support.rig import ADMIN_TOKEN, running
from tests.support.rollouts import CHECKS_EVERY_DRAFT, as_stored, draws_of, rollout
from tests.support.shop import ASK, GOOD

CHECKS = Contender(Learned(CHECKS_EVERY_DRAFT).name, CHECKS_EVERY_DRAFT)
ADMIN = {"authorization": f"Bearer {ADMIN_TOKEN}"}


def helps(tool, action):
    return 0.9 if action == "check" else 0.3


def hurts(tool, action):
    return 0.3 if action == "check" else 0.9


def serve_for(episodes, chance, state, runs, price=0):
    for _ in range(episodes // 25):
        for n in range(len(runs), len(runs) + 25):
            controller, trial = state.contender_for(draws_of(n)).controller(), state.trial.number if state.trial else 0
            runs.append(rollout(n, "a", chance, controller, 0.25 * state.explores(n), trial=trial))
        state = advance(state, runs, price=price, now=len(runs))
    return state


def events(state):
    return [event.kind for event in state.history]


def test_it_promotes_what_wins_a_trial_and_steps_back_when_rewards_fall():
    runs = []
    state = serve_for(600, helps, AutoState(), runs)
    assert (events(state), state.champion.file.notes[0]) == (["trial", "promoted"], "It checks any draft.")
    assert serve_for(200, hurts, state.with_frozen(True, 0), list(runs)).champion == state.champion
    state = serve_for(300, hurts, state, runs)
    assert (events(state)[2:], state.champion) == (["stepped-back", "trial", "dropped"], Contender())
    assert state.since == pytest.approx(600, abs=50)


@pytest.mark.parametrize(("price", "result"), [(0.1, "promoted"), (1.2, "dropped")])
def test_a_challenger_must_earn_its_price(price, result):
    runs = [rollout(n, "a", helps) for n in range(50)]
    state = replace(with_trial(AutoState(), CHECKS, runs, price, 0), trained_to=1e9)
    assert events(serve_for(250, helps, state, runs, price)) == ["trial", result]


def test_looking_after_every_episode_seldom_finds_evidence_or_a_fall_where_there_is_none():
    rng, crossed, falls = np.random.default_rng(0), 0, 0
    for _ in range(40):
        scores, treated = (rng.random(300) < 0.7).astype(float), rng.random(300) < 0.5
        crossed += any(e_value(scores[:n], treated[:n]) >= 20 for n in range(1, 300, 3))
        falls += any(fall_in(scores[:n], np.arange(n)) for n in range(100, 300, 40))
    assert (crossed <= 2, falls) == (True, 0)
    assert fall_in(np.array([1.0] * 200 + [-1e6] + [1.0] * 49), np.arange(250)) is None


async def page(rig):
    async with rig.http.get(f"{rig.url}/terret/api/console/controller", headers=ADMIN) as response:
        return await response.json()


async def model_calls(rig):
    rig.upstream.script(GOOD)
    for n in range(24):
        await rig.ask(ASK, headers={"x-terret-episode": f"new {n}"})
    return len(rig.upstream.seen)


@pytest.mark.parametrize("stored", [True, False])
async def test_with_no_rewards_the_rules_stay_and_it_says_why(replica, tmp_path, stored):
    async with running(tmp_path, recorder=replica() if stored else None, controller="auto") as rig:
        assert await model_calls(rig) == 24
        assert "reward" in (await page(rig))["status"]


@pytest.mark.parametrize(("given", "used"), [(None, 0.1), (0.0, 0), (0.3, 0.3)])
async def test_a_rate_of_exploration_that_is_given_holds_even_if_it_is_zero(replica, tmp_path, given, used):
    recorder = replica()
    recorder.put_auto_state(AutoState(episodes=1, rewarded_at=time.time()).dump(), 0)
    async with running(tmp_path, recorder=recorder, controller="auto", explore=given) as rig:
        await asyncio.to_thread(rig.proxy.auto.refresh)
        assert (await page(rig))["explore"] == used


async def test_what_one_replicas_process_learns_the_other_serves_and_can_freeze(replica, store, tmp_path):
    store.save(as_stored(rollout(n, "a", helps, explore=0.5)) for n in range(150))
    async with (
        running(tmp_path, recorder=replica(), controller="auto") as learning,
        running(tmp_path, recorder=replica(), controller="auto") as other,
    ):
        learning.proxy.auto.start()
        async with asyncio.timeout(120):
            while not learning.proxy.auto.state.trial:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        await asyncio.to_thread(other.proxy.auto.refresh)
        assert (await page(other))["trial"] == (await page(learning))["trial"]
        assert 28 < await model_calls(other) < 68
        async with other.post(json.dumps({"frozen": True}).encode(), "/terret/api/console/freeze", ADMIN) as response:
            assert response.status == 200
        await asyncio.to_thread(learning.proxy.auto.refresh)
        assert await model_calls(learning) == 24


def test_a_round_does_not_undo_what_was_written_while_it_ran(replica, store, database, monkeypatch):
    store.save(as_stored(rollout(n, "a", helps)) for n in range(5))
    recorder, learner = replica(), Learner(database, None)

    def frozen_meanwhile(read=learner._rollouts):
        recorder.put_auto_state(AutoState(frozen=True).dump(), 0)
        return read()

    monkeypatch.setattr(learner, "_rollouts", frozen_meanwhile)
    learner.round()
    assert recorder.auto_state() == (1, AutoState(frozen=True).dump())
