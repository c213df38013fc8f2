"""The metrics name the client, start at zero, and count each thing once."""

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter

from terret.server.access import Access
from terret.server.metric_labels import Labelled
from tests.support.chat import call, reply, step, tool, user
from tests.support.rig import running
from tests.support.shop import ASK, TOO_LARGE, guard

CLIENTS = Access({"ann": "key-of-ann", "bob": "key-of-bob"})
AS_BOB = {"authorization": "Bearer key-of-bob"}


def series(rig, name, *labels):
    samples = (sample for family in rig.proxy.metrics.registry.collect() for sample in family.samples)
    return {tuple(s.labels[label] for label in labels): s.value for s in samples if s.name == f"terret_{name}"}


async def test_a_guard_starts_at_zero_for_its_clients_and_a_repeated_call_counts_once(tmp_path):
    async with running(tmp_path, access=CLIENTS) as rig:
        rig.save("policies/cap.yaml", guard("block", "match: {clients: [bob]}\n"))
        labels = "client", "guard", "effect", "mode"
        assert series(rig, "guard_hits_total", *labels) == {("bob", "refund-limit", "deny", "on"): 0}
        assert series(rig, "policy_info", "revision") == {(rig.proxy.loaded.snapshot.revision,): 1}
        rig.upstream.script(TOO_LARGE)
        await rig.ask(ASK, headers=AS_BOB)
        assert (len(rig.upstream.seen), await rig.metric("findings_total", client="bob")) == (3, 1)
        assert series(rig, "guard_hits_total", *labels) == {("bob", "refund-limit", "deny", "on"): 1}
        large = [call("refund_order", {"order_id": order, "amount": 20000}, order) for order in "AB"]
        rig.upstream.script(reply(None, *large))
        await rig.ask(ASK, headers=AS_BOB)
        assert await rig.metric("guard_hits_total") == 3
        await rig.ask(ASK)
        assert [await rig.metric("requests_total", client=name) for name in ("ann", "bob", "")] == [0, 2, 1]


async def test_a_loop_is_mended_only_if_the_model_leaves_it(rig):
    again, looped = reply(None, call("find", {"q": "x"})), [user("Find x.")]
    for number in range(8):
        looped += step("find", {"q": "x"}, "[]", f"c{number}")
    for second, ending in ((again, "unmended"), (reply("There is none."), "mended")):
        rig.upstream.script(again, second)
        await rig.ask({"messages": looped, "tools": [tool("find", {"q": {"type": "string"}})]})
        assert await rig.metric("turns_total", ending=ending) == 1
    assert await rig.metric("loops_total", client="default", kind="loop-directive") == 2


async def test_usage_that_the_server_left_out_is_unknown(rig, capsys):
    async def without_usage(request):
        return web.json_response({"choices": [{"index": 0, **reply("Hi.")}]})

    rig.upstream.script(handler=without_usage)
    await rig.ask(ASK)
    assert (await rig.metric("unknown_usage_total"), series(rig, "tokens_total")) == (1, {})
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "ending=" in line]
    assert "client=default" in line and "tokens=" not in line


def test_clients_are_bounded_and_rules_that_are_loaded_do_not_crowd_out_others():
    registry, labels = CollectorRegistry(), ("client", "rule")
    hits = Labelled(Counter("hits", "", labels, registry=registry), labels, set())
    hits.start((f"client-{number}", f"rule-{number}") for number in range(300))
    hits("client-0", "new").inc()
    found = [sample.labels for family in registry.collect() for sample in family.samples]
    assert len({each["client"] for each in found}) == 100
    assert {"client": "client-0", "rule": "new"} in found
