"""A guard that protects nothing says so."""

import asyncio

from terret.server.console.hits import Hits
from terret.server.console.policies import status
from terret.server.console.scope import Scope
from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from tests.support.chat import call, reply
from tests.support.rig import running
from tests.support.shop import ASK, GOOD, guard


async def test_a_guard_that_cannot_be_evaluated_is_counted_apart_from_those_in_shadow(tmp_path):
    async with running(tmp_path) as rig:
        rig.save("policies/cap.yaml", guard("retry").replace("args.amount", "args.amuont"))
        rig.upstream.script(GOOD)
        await rig.ask(ASK)
        assert await rig.metric("guard_errors_total", guard="refund-limit") == 1
        assert await rig.metric("guard_hits_total") == await rig.metric("shadow_total") == 0
        (problem,) = rig.proxy.guard_health.problems()
        assert (problem.line, "amuont" in problem.fix, status(rig.proxy, {})["broken_guards"]) == (3, True, 1)
        rig.save("policies/cap.yaml", guard("retry"))
        assert rig.proxy.guard_health.problems() == []


async def test_the_console_does_not_count_it_as_a_hit_in_shadow(tmp_path):
    recorder = Recorder(address_of(f"sqlite:///{tmp_path}/terret.db"), StorageOptions(), lambda _: None)
    recorder.start()
    async with running(tmp_path, recorder=recorder) as rig:
        rig.save("policies/cap.yaml", guard("retry").replace("args.amount", "args.amuont"))
        rig.upstream.script(GOOD)
        await rig.ask(ASK)
        hits = await asyncio.to_thread(Hits, rig.proxy, Scope())
        assert hits.of("guards", "refund-limit") == {"acted": 0, "shadowed": 0}


async def test_a_malformed_call_is_no_fault_of_the_guards(tmp_path):
    async with running(tmp_path) as rig:
        rig.save("policies/cap.yaml", guard())
        rig.upstream.script(reply(None, call("refund_order", {"order_id": "A1"})), GOOD)
        await rig.ask(ASK)
        assert (await rig.metric("guard_errors_total"), rig.proxy.guard_health.problems()) == (0, [])


async def test_a_guard_whose_tool_nobody_offers_is_named_once_tools_have_been_seen(tmp_path):
    async with running(tmp_path) as rig:
        rig.save("policies/cap.yaml", guard())
        rig.save("policies/old.yaml", guard().replace("refund-limit", "stale").replace("refund_order", "pay_back"))
        assert await rig.metric("guard_tool_missing") == 0
        rig.upstream.script(GOOD)
        await rig.ask(ASK)
        assert [await rig.metric("guard_tool_missing", guard=name) for name in ("refund-limit", "stale")] == [0, 1]
        assert [each.fix for each in rig.proxy.guard_health.problems()] == ["Check `pay_back`."]
