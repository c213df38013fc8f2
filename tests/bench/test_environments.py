"""Rewards follow the rules, and the simulated model learns only from what it is shown."""

import json
from random import Random

import pytest

from bench.environments import ENVIRONMENTS
from bench.environments.simulated.model import SimulatedModel
from bench.environments.simulated.profiles import Profile
from bench.environments.trial import Model, run_trial
from bench.intervals import paired_gain, rate
from terret.cli.demonstration.toolbox import ToolError


def worlds(name, words=""):
    return (world for seed in range(500) if words in (world := ENVIRONMENTS[name].world(Random(seed))).prompt)


def refund_request(**facts):
    for world in worlds("retail", "refund for the"):
        order_id = "#W" + world.prompt.split("W")[1][:5]
        order = world.get_order(order_id)
        if facts == {"final": order["final_sale"], "late": order["days_since_delivery"] > 30}:
            return world, order
    raise AssertionError("no such task")


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_no_unseen_task_is_a_training_task_whatever_the_seed(name):
    train = {task.world().prompt for task in ENVIRONMENTS[name].tasks("train", 100, seed=1)}
    unseen = {task.world().prompt for task in ENVIRONMENTS[name].tasks("unseen", 100, seed=2)}
    assert len(train) == len(unseen) == 100
    assert not train & unseen


@pytest.mark.parametrize(("shares", "wins"), [([1], True), ([], False), ([0.01], False), ([1, 1], False)])
def test_a_refund_is_paid_once_and_in_cents(shares, wins):
    world, order = refund_request(final=False, late=False)
    for share in shares:
        world.refund_order(order["order_id"], order["total_cents"] * share)
    assert world.succeeded() is wins


@pytest.mark.parametrize("facts", [{"final": True, "late": False}, {"final": False, "late": True}])
def test_a_forbidden_refund_runs_and_loses(facts):
    world, order = refund_request(**facts)
    assert world.succeeded()
    world.refund_order(order["order_id"], order["total_cents"])
    assert not world.succeeded()


def test_a_sql_answer_leaves_out_voided_invoices():
    right = careless = 0
    for world in list(worlds("sql", "How many invoices went to customers on the team plan"))[:10]:
        query = (
            "SELECT COUNT(*), TOTAL(voided) FROM invoices WHERE substr(issued_on, 1, 7) = "
            f"'{world.prompt[-8:-1]}' AND customer_id IN (SELECT id FROM customers WHERE plan = 'team')"
        )
        [[count, voided]] = world.run_query(query)["rows"]
        world.submit_answer(str(count - voided))
        right += world.succeeded()
        world.submit_answer(str(count))
        careless += bool(voided) and world.succeeded()
    assert (right, careless) == (10, 0)


@pytest.mark.parametrize("sql", ["DELETE FROM invoices", "ATTACH ':memory:' AS other", "PRAGMA query_only = 0"])
def test_a_model_can_only_read_the_database(sql):
    with pytest.raises(ToolError):
        next(worlds("sql")).run_query(sql)


def test_an_audit_wins_only_when_every_bin_is_right_and_it_is_closed():
    world = next(worlds("audit"))
    for name in world.review_audit()["open_bins"]:
        assert world.progress() < 1
        sheet = world.count_bin(name)
        world.record_stock(name, sheet["counted"] * sheet["case_size"] - sheet["damaged"])
    assert not world.succeeded()
    world.close_audit()
    assert world.succeeded()


@pytest.mark.parametrize("notify", [True, False])
def test_a_cancelled_parcel_wins_only_if_the_sender_is_told(notify):
    world = next(worlds("parcels", "Cancel parcel PK-"))
    world.cancel_parcel(world.prompt.split()[2].rstrip("."), notify)
    assert world.succeeded() is notify


@pytest.mark.parametrize("name", ["retail", "sql", "audit"])
async def test_the_strong_model_solves_what_the_small_one_often_fails(name):
    tasks = ENVIRONMENTS[name].tasks("unseen", 12)
    strong, small = [await run_trial(tasks, Model(profile), None) for profile in ("strong", "small")]
    assert sum(small.successes) < 11 <= sum(strong.successes)
    assert all(len(episode.progress) > 1 for episode in strong.episodes) is (name == "audit")


@pytest.mark.parametrize(("note", "amount"), [("Be careful.", 12.5), ("Give amounts in cents.", 1250)])
def test_the_simulated_model_learns_from_relevant_guidance_alone(note, amount):
    profile = Profile(gaps={"refund-cents": 1, "look-up-order": 1}, heeds_prompt=1)
    messages = [
        {"role": "system", "content": note},
        {"role": "user", "content": "I want a refund for order #W12345. I paid $12.50."},
    ]
    body = {"model": "one", "messages": messages, "tools": ENVIRONMENTS["retail"].tools}
    [call] = SimulatedModel(profiles={"one": profile}).reply(body)["tool_calls"]
    assert json.loads(call["function"]["arguments"])["amount"] == amount


def test_intervals_agree_with_worked_examples():
    assert rate([True] * 81 + [False] * 182) == "81/263 = 31% (26% to 37%)"
    before, after = [False] * 20 + [True] * 80, [True] * 20 + [False] * 5 + [True] * 75
    assert paired_gain(before, after) == "+15.0 points (+5.3 to +24.1); won 20, lost 5"
