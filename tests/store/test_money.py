"""Prices, and what the report and the metrics make of them."""

import json

import pytest
from msgspec.structs import replace

from terret.core.consults import Consulted, Question
from terret.core.decisions import Decision
from terret.core.errors import UserError
from terret.core.messages import Draft, Usage
from terret.core.prices import Price
from terret.core.record import Attempt
from terret.dialects.registry import DIALECTS
from terret.server.config import configured
from terret.store.episodes import StoredEpisode, StoredTurn
from terret.upstreams.upstream import plain_upstream
from tests.support.rig import ADMIN_TOKEN, running
from tests.support.shop import ASK, GOOD, INCOMPLETE

SMALL = 'version: 1\nprices:\n  "m*": {input: 1, output: 10}\n'
BOTH = SMALL + "  big: {input: 100, output: 1000}\n"


def routes_of(folder, text, url="http://127.0.0.1:9"):
    (folder / "terret.yaml").write_text(text)
    return configured(folder / "terret.yaml", plain_upstream(url))[0]


async def served(folder, recorder, config):
    """A success that took the expert, and a failure that took one call. Each call has 100 tokens in and 10 out."""
    async with running(
        folder, recorder=recorder, expert="big", routes=lambda url: routes_of(folder, config, url)
    ) as rig:
        for name, replies, reward in ("hard", [INCOMPLETE, INCOMPLETE, GOOD], 1), ("easy", [GOOD], 0):
            rig.upstream.script(*replies)
            await rig.ask(ASK, headers={"x-terret-episode": name})
            admin = {"authorization": f"Bearer {ADMIN_TOKEN}"}
            async with rig.post(
                json.dumps({"episode": name, "reward": reward}).encode(), "/terret/api/feedback", admin
            ):
                pass
        metrics = [
            await rig.metric(name, client="default", **labels)
            for name, labels in (
                ("cost_total", {"model": "big", "attempt": "extra"}),
                ("unpriced_calls_total", {"model": "big"}),
                ("second_looks_total", {"model": "big", "result": "changed"}),
                ("rewards_total", {"result": "success"}),
            )
        ]
    recorder.close()
    return metrics


async def test_each_attempt_is_booked_to_its_own_model_at_its_own_price(replica, terret, tmp_path):
    assert await served(tmp_path, replica(), BOTH) == [pytest.approx(0.02), 0, 1, 1]
    found = json.loads(terret("report", "--json").output)
    assert {name: each["prompt_tokens"] for name, each in found["overview"]["models"].items()} == {"m": 300, "big": 100}
    costs = found["costs"]
    assert {name: each["cost"] for name, each in costs["models"].items()} == pytest.approx({"m": 0.0006, "big": 0.02})
    assert (costs["extra"]["cost"], costs["per_success"]["cost"]) == pytest.approx((0.0202, 0.0206))
    assert "In all: 0.0206. For each success: 0.0206 (1 in 2 episodes)." in terret("report").output


@pytest.mark.parametrize(
    ("config", "said"),
    [("version: 1", "The cost is unknown."), (SMALL, "at least 0.000600. For each success: unknown")],
)
async def test_with_no_price_a_cost_is_unknown_and_never_zero(replica, terret, tmp_path, config, said):
    assert await served(tmp_path, replica(), config) == [0, 1, 1, 1]
    costs = json.loads(terret("report", "--json").output)["costs"]
    assert [costs[name]["cost"] for name in ("total", "extra", "per_success")] == [None] * 3
    assert said in terret("report").output


def turn(cost, upstream="", **more):
    attempt = Attempt(Draft(), Draft(), (), (), Decision("call", ("call",)), Usage(5, 1, cost=cost), upstream)
    return StoredTurn(model="m", attempts=(attempt,), **more)


def test_a_success_bears_its_subagents_and_its_guards_questions(store):
    verdict = Consulted(Question("ask", "[]"), "true", model="judge", usage=Usage(7, 1, cost=8.0))
    inner = StoredEpisode("inner", parent="child", turns=(turn(4.0),))
    child = StoredEpisode("child", parent="run", turns=(turn(2.0, "big"),), subagents=(inner,))
    run = StoredEpisode("run", reward=1, turns=(turn(1.0, answers=(verdict,)),), subagents=(child,))
    store.save([run, StoredEpisode("unrewarded", turns=(turn(16.0),))])
    costs, models = store.costs(), store.overview().models
    assert (costs.total.cost, costs.extra.cost, costs.per_success.cost) == (31, 8, 15)
    assert {name: (each.turns, each.prompt_tokens) for name, each in models.items()} == {
        "m": (3, 15),
        "big": (1, 5),
        "judge": (0, 7),
    }


def test_cached_tokens_have_their_own_prices(tmp_path):
    counts = {
        "input_tokens": 1,
        "output_tokens": 10,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 1000,
    }
    usage = DIALECTS["messages"].read_reply({"usage": counts}).usage
    text = "version: 1\nprices:\n  a: {input: 4, output: 20, cached_input: 0.4, cache_write: 5}\n"
    text += "  b: {input: 4, output: 20}"
    assert [price.of(usage) * 1e6 for price in routes_of(tmp_path, text).prices.values()] == pytest.approx([5244, 4604])
    assert Price(4, 20, 4, 4).of(replace(usage, prompt=0, completion=0)) is None


@pytest.mark.parametrize(
    "price", ["{input: 1}", "{input: -1, output: 1}", "{input: $1, output: 1}", "{input: .nan, output: 1}", "3"]
)
def test_a_price_that_is_no_price_is_refused_with_its_line(tmp_path, price):
    with pytest.raises(UserError, match=r"terret\.yaml:3"):
        routes_of(tmp_path, f"version: 1\nprices:\n  m: {price}\n")
