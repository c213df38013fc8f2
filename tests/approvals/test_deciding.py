"""What a person's decision does to a turn, in one process with no store."""

import json

import pytest
from aiohttp import web

from terret.store import holds
from tests.support.approving import ASK, POLICY, asking, decide, leave, pending, refund, waiting
from tests.support.chat import call, completion, reply, step, system, user
from tests.support.desk import api
from tests.support.rig import running

LARGE = [("refund", {"amount": 500})]


async def test_an_approved_reply_passes_byte_for_byte_and_only_once(rig):
    rig.upstream.script(refund(500))
    request = asking(rig)
    (approval,) = await pending(rig)
    assert (approval["guard"], approval["tool"], approval["args"]) == ("large", *LARGE[0])
    assert not request.done()
    assert (await decide(rig, approval, True, by="Ann"))[0] == 200
    told = await request
    assert told.raw == json.dumps(completion(refund(500))).encode()
    assert (told.headers["x-terret-episode"], told.headers["x-terret-actions"]) == (approval["episode"], "approval")
    status, refusal = await decide(rig, approval, False)
    assert (status, refusal["error"]["message"]) == (409, "This approval was already approved by Ann.")

    again = asking(rig)
    (second,) = await pending(rig)
    assert second["id"] != approval["id"]
    await decide(rig, second, False)
    assert not (await again).calls
    assert [
        await rig.metric("approvals_total", client="default", result=result) for result in ("approved", "refused")
    ] == [1, 1]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_refusals_reason_reaches_the_model_whose_next_call_needs_its_own_approval(rig, stream):
    rig.upstream.script(refund(500), refund(200))
    request = asking(rig, stream=stream)
    await decide(rig, *await pending(rig), False, reason="Offer 200.")
    (second,) = await pending(rig)
    assert "refused: Offer 200." in rig.upstream.seen[1]["messages"][-1]["content"]
    await decide(rig, second, True)
    assert (await request).calls == [("refund", {"amount": 200})]


async def test_nobody_is_asked_twice_about_a_call_that_the_model_repeats(rig):
    rig.upstream.script(refund(500), reply(None, call("refund", '{ "amount":500 }')))
    request = asking(rig)
    await decide(rig, *await pending(rig), False, reason="Too much.")
    told = await request
    assert (told.calls, told.text) == ([], "A manager decides. A person was asked, and refused: Too much.")
    assert len((await api(rig, "GET approvals", status="ended"))[1]["approvals"]) == 1


async def test_no_answer_in_time_is_a_refusal_that_a_late_yes_does_not_undo(tmp_path):
    async with running(tmp_path, approval_timeout=0.05) as rig:
        rig.save("policies/shop.yaml", POLICY)
        rig.upstream.script(refund(500))
        told = await rig.ask(ASK)
        assert not told.calls
        assert "did not answer in time" in told.text
        (ended,) = (await api(rig, "GET approvals", status="ended"))[1]["approvals"]
        assert (ended["status"], (await decide(rig, ended, True))[0]) == ("expired", 409)


async def test_calls_of_one_reply_go_together_or_not_at_all(rig):
    rig.upstream.script(refund(500, 5, 500))
    request = asking(rig)
    first, second = await pending(rig, 2)
    await decide(rig, first, True)
    assert await pending(rig) == [second]
    assert not request.done()
    await decide(rig, second, True)
    assert [args["amount"] for _, args in (await request).calls] == [500, 5, 500]

    rig.upstream.script(refund(500, 600, 700), reply("I cannot."))
    request = asking(rig)
    first, second, third = await pending(rig, 3)
    await decide(rig, first, True)
    await decide(rig, second, False)
    assert not (await request).calls
    assert (await api(rig, f"GET approvals/{third['id']}"))[1]["status"] == "withdrawn"


async def test_every_choice_of_a_reply_needs_its_own_approval(rig):
    choices = [{"index": at, **refund(amount)} for at, amount in enumerate((500, 600))]
    body = json.dumps({**completion(refund(1)), "choices": choices})

    async def two_choices(request):
        return web.json_response(text=body)

    rig.upstream.script(handler=two_choices)
    request = asking(rig, {**ASK, "n": 2})
    await decide(rig, (await pending(rig, 2))[1], False)
    await decide(rig, *await pending(rig), True)
    given = json.loads((await request).raw)["choices"]
    assert [bool(choice["message"].get("tool_calls")) for choice in given] == [True, False]


async def test_a_person_is_asked_last_and_about_the_call_as_it_would_be_released(rig):
    rig.save(
        "policies/more.yaml",
        """version: 1
rewrites: [{name: sign, tool: refund, set: {note: "args.note.orValue('') + '!'"}}]
guards: [{name: cap, tool: refund, when: args.amount > 1000, effect: deny, say: Never.}]
""",
    )
    rig.upstream.script(refund(5000))
    assert (await rig.ask(ASK)).text == "Never."
    rig.upstream.script(refund(5000), refund("500"))
    request = asking(rig)
    (approval,) = await pending(rig)
    assert approval["args"] == {"amount": 500, "note": "!"}
    await leave(rig, request)
    await decide(rig, approval, True)
    assert (await rig.ask(ASK)).calls == [("refund", approval["args"])], "a joined reply is not rewritten again"


async def test_an_invalid_draft_that_would_go_out_as_written_waits_too(rig):
    rig.upstream.script(reply(None, call("refund", {"amount": "plenty"})))
    request = asking(rig)
    (approval,) = await pending(rig)
    assert "could not be checked" in approval["say"]
    await decide(rig, approval, False)
    assert not (await request).calls


async def test_arguments_with_two_readings_are_refused_without_asking(rig):
    rig.upstream.script(reply(None, call("refund", '{"amount": 900, "amount": 101}')))
    told = await rig.ask(ASK, headers={"x-terret-mode": "off"})
    assert not told.calls
    assert "same key twice" in told.text


@pytest.mark.parametrize(
    ("more", "headers", "name"),
    [
        ("", {"x-terret-mode": "off"}, "refund"),
        ("", {"x-terret-mode": "shadow"}, "refund"),
        ("match: {model: [other]}", {}, "refund"),
        ("layers: {guards: 'off', realization: 'off'}", {}, "mcp__shop__Refund"),
    ],
)
async def test_what_cannot_lift_deny_cannot_lift_approve(rig, more, headers, name):
    rig.save("policies/shop.yaml", POLICY + more)
    rig.upstream.script(reply(None, call(name, {"amount": 500})))
    for approved in (False, True):
        request = asking(rig, headers=headers, stream=True)
        await decide(rig, *await pending(rig), approved)
        assert bool((await request).calls) is approved
    async with rig.post({}, "/v1/completions") as unjudged:
        assert unjudged.status == 403


async def test_a_guard_in_shadow_asks_nobody(rig):
    rig.save("policies/shop.yaml", POLICY.replace("effect:", "shadow: true, effect:"))
    rig.upstream.script(refund(500))
    assert (await rig.ask(ASK)).calls == LARGE


async def test_an_action_written_as_text_waits_and_is_joined(rig):
    rig.save("policies/shop.yaml", POLICY + "actions:\n  - {name: react, forms: [{format: react}]}\n")
    text = 'Thought: yes.\nAction: refund\nAction Input: {"amount": 500}'
    body = {"messages": [system("Write Action: and Action Input:."), user("Refund it.")]}
    rig.upstream.script(reply(text))
    request = asking(rig, body, stream=True)
    (approval,) = await pending(rig)
    await leave(rig, request)
    await decide(rig, approval, True)
    assert ((await rig.ask(body, stream=True)).text, len(rig.upstream.seen)) == (text, 1)


async def test_the_person_sees_what_led_to_the_call(rig):
    lookups = [message for at in range(9) for message in step("look_up", {"at": at}, f"Row {at}.", f"c{at}")]
    rig.upstream.script(refund(500, text="Refunding."))
    request = asking(rig, {**ASK, "messages": [user("Refund it. password: hunter2hunter2"), *lookups]})
    context = [(part["role"], part["text"]) for part in (await pending(rig))[0]["context"]]
    assert context[0] == ("user", "Refund it. password: [redacted]")
    assert context[-3:] == [("result", "Row 8."), ("assistant", "Refunding."), ("held", 'refund {"amount": 500}')]
    await leave(rig, request)


@pytest.mark.parametrize("body", [{}, {"approved": "false"}, {"approved": 1}, {"approved": True, "args": {}}, [], b"y"])
async def test_only_a_plain_decision_from_the_admin_counts(rig, body):
    rig.upstream.script(refund(500))
    request = asking(rig)
    (approval,) = await pending(rig)
    route = f"POST approvals/{approval['id']}"
    assert (await api(rig, route, body))[0] == 400
    assert (await api(rig, route, {"approved": True}, token="other"))[0] == 401
    assert (await api(rig, "GET approvals", token=""))[0] == 401
    assert (await api(rig, f"{route}0", {"approved": True}))[0] == 404
    assert await pending(rig) == [approval]
    await leave(rig, request)


async def test_past_the_limit_of_waiting_replies_a_call_is_refused(rig, monkeypatch):
    monkeypatch.setattr(holds, "MOST_OPEN", 1)
    rig.upstream.script(refund(500))
    request = asking(rig)
    await pending(rig)
    told = await rig.ask({**ASK, "messages": [user("Another.")]})
    assert not told.calls
    assert "waiting already" in told.text
    await waiting(rig)
    await leave(rig, request)
