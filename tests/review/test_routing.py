import json

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from terret.control.routing import Budget, Moment, RoutingFile, load_routing, rank_of
from terret.core.errors import UserError
from terret.offline.review.decisions import rank, repeated_runs
from terret.offline.review.routing import routing_of
from terret.offline.trajectories import trajectories_of
from terret.policy.snapshot import Snapshot
from terret.upstreams.routes import Route, Routes
from terret.upstreams.upstream import plain_upstream
from tests.support.chat import completion, reply, request_of, step, user
from tests.support.rig import running
from tests.support.runs import TOOLS, shop

FINAL = Moment(after="tool:get_order", cues=("result.final_sale=true",), tool="refund_order")
START = Moment(after="start")


def looked(final, tools=TOOLS):
    return {"messages": [user("Money back!"), *step("get_order", {"id": "Z9"}, {"final_sale": final})], "tools": tools}


def serving(folder, *moments, budget=1.0, **settings):
    path = folder / "routing.json"
    path.write_bytes(RoutingFile(version=1, budget=budget, moments=moments).dump())
    return running(folder, **{"routing": path, "expert": "big", **settings})


def elsewhere(url):
    return Routes((Route("big", plain_upstream(url)),), plain_upstream(url))


def models(rig):
    return [body["model"] for body in rig.upstream.seen]


def test_review_learns_the_cause_and_not_the_tasks():
    episodes = list(shop())
    file = routing_of(rank(repeated_runs(trajectories_of(episodes, Snapshot()))), 0.1)
    assert [(each.after, each.cues, each.tool) for each in file.moments] == [(FINAL.after, FINAL.cues, FINAL.tool)]
    unseen = looked(True), looked(False), looked(True, TOOLS[:1])
    assert [rank_of(request_of(body), file.moments) for body in unseen] == [0, None, None]


def test_the_budget_holds_at_every_turn_and_goes_to_the_first_moment():
    budget, routed = Budget(0.1, ranks=2), []
    final, start = request_of(looked(True)), request_of({"messages": [user("Hello")]})
    for turn in range(1, 1001):
        budget.earn()
        if budget.has_room(found := rank_of(final if turn % 20 == 0 else start, (FINAL, START))):
            budget.spend()
            routed.append(found)
        assert len(routed) <= 1 + 0.1 * turn + 1e-9
    assert routed.count(0) == 50 and routed.count(1) > 45


@pytest.mark.parametrize("stream", [False, True])
async def test_only_critical_turns_go_to_the_expert(tmp_path, stream):
    async with serving(tmp_path, FINAL) as rig:
        rig.upstream.script(reply("No."))
        await rig.ask(looked(False), stream)
        await rig.ask(looked(True), stream)
        await rig.ask(looked(True), stream, headers={"x-terret-mode": "shadow"})
        assert models(rig) == ["m", "big", "m"]
        assert await rig.metric("routed_turns_total", result="answered") == 1


async def test_the_usual_model_answers_when_the_expert_fails(tmp_path):
    async with serving(tmp_path, FINAL, budget=0.01) as rig:
        rig.upstream.script({"error": {"message": "busy"}, "status": 529}, reply("No."))
        async with rig.post(looked(True)) as response:
            assert (await response.json())["choices"][0]["message"]["content"] == "No."
        await rig.ask(looked(True))
        assert models(rig) == ["big", "m", "m"]
        assert [await rig.metric("routed_turns_total", result=each) for each in ("failed", "over-budget")] == [1, 1]


async def test_the_operator_is_told_each_time_that_the_expert_starts_to_fail(tmp_path):
    missing, answer = {"error": {"message": "no such model"}, "status": 404}, reply("No.")
    async with serving(tmp_path, FINAL, budget=1) as rig:
        warnings = []
        for replies in [missing, answer], [missing, answer], [answer], [missing, answer]:
            rig.upstream.script(*replies)
            with capture_logs() as logged:
                await rig.ask(looked(True))
            warnings.append(sum("The expert gave no reply" in entry["event"] for entry in logged))
    assert warnings == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("route", "body", "same_server", "other_server"),
    [
        ("responses", {"input": "Hi", "store": False}, "big", "big"),
        ("responses", {"input": "Hi"}, "big", "m"),
        ("responses", {"input": "Hi", "store": False, "include": ["reasoning.encrypted_content"]}, "big", "m"),
        ("responses", {"input": "Hi", "store": False, "previous_response_id": "resp_1"}, "m", "m"),
        ("responses", {"input": "Hi", "conversation": "conv_1"}, "m", "m"),
        ("messages", {"messages": [user("Hi")]}, "big", "big"),
        ("messages", {"messages": [user("Hi")], "thinking": {"type": "adaptive"}}, "big", "m"),
    ],
)
async def test_no_turn_goes_where_its_conversation_could_not_go_on(tmp_path, route, body, same_server, other_server):
    async def handler(_):
        return web.json_response(completion(reply("Hello.")))

    for settings, expected in ({}, same_server), ({"routes": elsewhere}, other_server):
        async with serving(tmp_path, START, **settings) as rig:
            rig.upstream.script(handler=handler)
            async with rig.post(body, f"/v1/{route}"):
                assert models(rig)[0] == expected


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"expert": ""}, "needs --expert"),
        ({"routes": Routes((Route("m", plain_upstream("http://127.0.0.1:9")),))}, "No route"),
    ],
)
async def test_routing_that_cannot_work_stops_the_start(tmp_path, settings, said):
    with pytest.raises(UserError, match=said):
        async with serving(tmp_path, START, **settings):
            pass


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"version": 2}, "`version` is not 1"),
        ({"moments": [{"after": "User"}]}, "after"),
        ({"budget": 15}, "budget"),
        ({"bugdet": 1}, "bugdet"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, change, said):
    good, path = {"version": 1, "budget": 0.1, "moments": [{"after": "start"}]}, tmp_path / "routing.json"
    path.write_text(json.dumps(good, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert load_routing(path).moments == (START,)
    path.write_text(json.dumps(good | change))
    with pytest.raises(UserError, match=said):
        load_routing(path)
