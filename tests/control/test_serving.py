"""A learned controller in the real proxy."""

import json

import pytest

from tests.support.rig import running
from tests.support.shop import ASK, GOOD, REFUNDED, TOO_LARGE, guard


def controller(tmp_path, **scores):
    """A file that makes every choice, by these scores."""
    fields = {
        "format": "terret-controller",
        "version": 1,
        "feature_version": 1,
        "departures": ["check", "check-again", "check-for-retry", "retry-for-check"],
        "inputs": [],
        "hidden_weights": [],
        "hidden_bias": [0],
        "output_weights": [[0, 0, 0]],
        "output_bias": [scores.get(action, 0) for action in ("call", "retry", "check")],
    }
    (tmp_path / "controller.json").write_text(json.dumps(fields))
    return str(tmp_path / "controller.json")


async def model_calls(rig, episode="one"):
    rig.upstream.script(GOOD)
    assert (await rig.ask(ASK, headers={"x-terret-episode": episode})).calls == REFUNDED
    return len(rig.upstream.seen)


async def test_a_reload_takes_effect_and_a_broken_one_leaves_the_previous_controller(tmp_path):
    async with running(tmp_path, controller=controller(tmp_path, call=1)) as rig:
        assert await model_calls(rig) == 1
        controller(tmp_path, check=1)
        rig.proxy.loaded.reload_controller()
        assert await model_calls(rig) == 3
        (tmp_path / "controller.json").write_text('{"format": "terret-con')
        rig.proxy.loaded.reload_controller()
        assert await model_calls(rig) == 3
        assert "cut short" in rig.proxy.loaded.controller_problem
        assert await rig.metric("reload_failing") == 1
        assert await rig.metric("decisions_total", controller=rig.proxy.loaded.controller.name, action="check") == 4


async def test_a_share_keeps_to_its_episodes_and_the_rest_get_advice(tmp_path):
    async with running(tmp_path, controller=controller(tmp_path, check=1), controller_share=0.5) as rig:
        first, second = [[await model_calls(rig, f"run-{n}") for n in range(16)] for _ in range(2)]
        assert first == second
        assert set(first) == {1, 3}
        assert await rig.metric("advice_total", action="call", advice="check") == 2 * first.count(1)


async def test_metrics_give_the_chance_that_each_choice_had(tmp_path):
    async with running(tmp_path, explore=1) as rig:
        await model_calls(rig)
        for total, expected in (("sum", 0.5), ("count", 1)):
            values = [await rig.metric(f"decision_probability_{total}", action=action) for action in ("call", "check")]
            assert sum(values) == expected * min(len(rig.upstream.seen), 2)


@pytest.mark.parametrize("explore", [0, 1])
@pytest.mark.parametrize("favourite", ["call", "retry", "check"])
async def test_no_file_releases_a_denied_call_or_passes_the_budget(tmp_path, favourite, explore):
    async with running(tmp_path, controller=controller(tmp_path, **{favourite: 1e9}), explore=explore) as rig:
        rig.save("policies/shop.yaml", guard())
        rig.upstream.script(TOO_LARGE)
        told = await rig.ask(ASK)
        assert (told.calls, told.text, len(rig.upstream.seen)) == ([], "Refunds above 100.00 need a manager.", 3)
