"""Conversations are found again, and keep their prompt."""

import json

import pytest

from terret.dialects.chat import CHAT
from terret.dialects.parsing import Histories
from tests.support.chat import assistant, reply, result, step, user
from tests.support.rig import running
from tests.support.shop import ASK, GOOD, TOO_LARGE, guard, note

NEXT = {**ASK, "messages": [*ASK["messages"], GOOD["message"], result("Refunded.")]}


async def episode_of(rig, body, **options):
    return (await rig.ask(body, **options)).headers["x-terret-episode"]


@pytest.mark.parametrize("stream", [False, True])
async def test_an_unnamed_conversation_is_one_episode(rig, stream):
    rig.upstream.script(GOOD)
    respelt = json.loads(json.dumps(NEXT).replace('\\"amount\\": ', '\\"amount\\":'))
    assert respelt != NEXT
    assert await episode_of(rig, ASK, stream=stream) == await episode_of(rig, respelt, stream=stream)


async def test_runs_of_one_task_side_by_side_stay_apart(rig):
    rig.upstream.script(GOOD)
    begun = {await episode_of(rig, ASK) for _ in range(3)}
    assert len(begun) == 3
    assert {await episode_of(rig, NEXT) for _ in range(3)} == begun


async def test_a_greeting_does_not_join_two_conversations(rig):
    rig.upstream.script(reply("Hello!"))
    greeted = {"messages": [assistant("Hello!"), user("Hi")]}
    assert len({await episode_of(rig, body) for body in ({"messages": []}, greeted, greeted)}) == 3


async def test_a_request_that_failed_is_tried_again_in_its_episode(rig):
    rig.upstream.script(GOOD, {"status": 429, "error": {"message": "later"}}, GOOD)
    assert len({await episode_of(rig, body) for body in (ASK, NEXT, NEXT)}) == 1


@pytest.mark.parametrize("body", [ASK, NEXT], ids=["first", "met midway"])
async def test_so_is_one_that_began_the_episode(rig, body):
    rig.upstream.script(*[{"status": 429, "error": {"message": "later"}}] * 2, GOOD)
    tried = {await episode_of(rig, body) for _ in range(3)}
    assert len(tried) == 1
    assert await episode_of(rig, body) not in tried


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
async def test_runs_with_one_opening_and_one_call_id_keep_their_own_episodes(rig, order):
    steps = [step("look", {"order": number}, "Found.") for number in range(3)]
    rig.upstream.script(*({"message": made, "finish_reason": "tool_calls"} for made, _ in steps), reply("Done."))
    begun = [await episode_of(rig, {"messages": [user("Go.")]}) for _ in steps]
    for at in order:
        assert await episode_of(rig, {"messages": [user("Go."), *steps[at]]}) == begun[at]


async def test_a_fork_is_a_new_episode_with_the_old_prompt(rig):
    rig.save("policies/shop.yaml", note("In yen."))
    rig.upstream.script(GOOD)
    first = await episode_of(rig, ASK)
    await rig.ask(NEXT)
    rig.save("policies/shop.yaml", note("In won."))
    assert await episode_of(rig, {**NEXT, "messages": [*NEXT["messages"][:-1], result("Declined.")]}) != first
    assert rig.upstream.seen[-1]["tools"] == rig.upstream.seen[0]["tools"]


@pytest.mark.parametrize("headers", [{}, {"x-terret-episode": "named"}])
async def test_a_reload_spares_the_prompt_and_brings_guards_at_once(rig, headers):
    rig.save("policies/shop.yaml", note("In yen."))
    rig.upstream.script(GOOD, TOO_LARGE)
    await rig.ask(ASK, headers=headers)
    rig.save("policies/shop.yaml", note("In won.") + guard().partition("\n")[2])
    assert (await rig.ask(NEXT, headers=headers)).calls == []
    assert rig.upstream.seen[1]["tools"] == rig.upstream.seen[0]["tools"]
    await rig.ask(ASK)
    assert "In won." in json.dumps(rig.upstream.seen[-1]["tools"])


async def test_the_models_transcript_only_grows_through_a_loop(rig):
    messages, before = [user("Find the file.")], []
    for turn in range(9):
        looking, found = step("list_dir", {"path": "."}, "a.txt", f"call_{turn}")
        rig.upstream.script({"message": looking, "finish_reason": "tool_calls"})
        await rig.ask({"messages": messages})
        sent = rig.upstream.seen[0]["messages"]
        assert sent[: len(before)] == before
        messages, before = [*messages, looking, found], sent
    assert sum(new != old for new, old in zip(before, messages, strict=False)) >= 2


async def test_a_conversation_joined_midway_is_edited_only_at_its_end(rig):
    messages = [user("Find it."), *(each for turn in range(8) for each in step("list_dir", {}, "a.txt", f"c{turn}"))]
    rig.upstream.script(reply("Done."))
    await rig.ask({"messages": messages})
    sent = rig.upstream.seen[0]["messages"]
    assert sent[:-1] == messages[:-1]
    assert sent[-1] != messages[-1]
    assert await rig.metric("prefix_breaks_total", reason="no-pin") == 1


async def test_a_held_out_episode_is_in_shadow_but_for_deny_guards(tmp_path):
    async with running(tmp_path, holdout=1.0) as rig:
        rig.save("policies/shop.yaml", note("In yen.") + guard().partition("\n")[2])
        rig.upstream.script(TOO_LARGE)
        assert (await rig.ask(ASK)).calls == []
        assert rig.upstream.seen == [{"model": "m", **ASK}]


def test_only_new_messages_are_read_and_moved_breakpoints_are_kept():
    def body(*messages):
        return json.dumps({"messages": messages}).encode()

    def asked(text, **more):
        return {"role": "user", "content": [{"type": "text", "text": text, **more}]}

    histories = Histories()
    histories.keep(first := histories.read(CHAT, body(asked("a", cache_control={}))))
    second = histories.read(CHAT, body(asked("a"), assistant("b"), asked("c")))
    assert second.request.transcript is first.request.transcript
    assert json.loads(bytes(second.document.parts[0])) == asked("a")
    histories.keep(second)
    other = histories.read(CHAT, body(asked("z"), assistant("b"), asked("c"), assistant("d"), asked("e")))
    assert [entry.message.text for entry in other.request.transcript.entries] == list("zbcde")
