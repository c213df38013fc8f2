"""A result that does not fit is shortened before the model sees it, and stays so."""

import json

import pytest
from aiohttp import web

from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from tests.support.chat import assistant, call, completion, reply, result, step, tool, user
from tests.support.engine import play
from tests.support.rig import running
from tests.support.speakers import SPEAKERS, ask
from tests.support.vendors import VENDORS

LOG = "".join(f"line {at} of the log\n" for at in range(10_000))
OPENING = {"messages": [user("Read the log.")], "tools": [tool("read"), tool("tidy")]}
READ, TIDY = reply(None, call("read", {})), reply("Tidying.", call("tidy", {}, "call_2"))
WITH_LOG = OPENING | {"messages": [*OPENING["messages"], *step("read", {}, LOG)]}


def overflow(message="prompt is too long: 50000 tokens > 8000 maximum", late=False):
    return {"status": 400, "error": {"type": "invalid_request_error", "message": message}, "late": late}


def results_in(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


@pytest.mark.parametrize("dialect", SPEAKERS)
@pytest.mark.parametrize(("stream", "late"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("emulate_tools", [False, True])
async def test_the_turn_goes_on_and_the_next_begins_with_the_same_prompt(
    tmp_path, dialect, stream, late, emulate_tools
):
    speaker, history = SPEAKERS[dialect], "input" if dialect == "responses" else "messages"
    async with running(tmp_path, emulate_tools=emulate_tools) as rig:
        server = VENDORS[dialect]() if dialect in VENDORS else rig.upstream
        if server is not rig.upstream:
            rig.upstream.script(handler=server.handle)
        server.script(READ)
        body = speaker.following(body := speaker.request(OPENING), (await ask(rig, dialect, body))[1], LOG)
        server.script(overflow(late=late), TIDY)
        status, heard = await ask(rig, dialect, body, stream)
        assert (status, heard.error, len(heard.calls)) == (200, None, 1)
        assert heard.text == ("" if late else "Tidying.")  # once a stream has begun, a later attempt gives only calls
        (_, fitted), sent = server.seen, json.dumps(server.seen[1])
        assert 8000 < len(sent) < 24_000 and all(part in sent for part in ("line 0 ", "left out here", "line 9999 "))
        server.script(reply("Done."))
        await ask(rig, dialect, speaker.following(body, heard), stream)
        (later,) = server.seen
        assert later[history][: len(fitted[history])] == fitted[history]


@pytest.mark.parametrize("headers", [{}, {"x-terret-episode": "named"}])
async def test_a_result_stays_shortened_after_a_restart(tmp_path, headers):
    later = WITH_LOG | {"messages": [*WITH_LOG["messages"], assistant("Long."), user("Go on.")]}
    shown = []
    for body, replies in ((WITH_LOG, [overflow(), reply("Long.")]), (later, [reply("Done.")])):
        recorder = Recorder(address_of(f"sqlite:///{tmp_path}/terret.db"), StorageOptions(), lambda _: None)
        recorder.start()
        async with running(tmp_path, recorder=recorder) as rig:
            rig.upstream.script(*replies)
            await rig.ask(body, headers=headers)
            shown += results_in(rig.upstream.seen[-1])
        recorder.close()
    assert shown[0] == shown[1] != LOG


def test_only_the_largest_of_the_results_that_the_model_has_not_seen_are_shortened():
    seen, small = LOG[:9000], LOG[:2000]
    calls = assistant(None, call("read", {}, "a"), call("read", {}, "b"))
    messages = [user("Read."), *step("read", {}, seen), calls, result(small, "a"), result(LOG, "b")]
    played = play(OPENING | {"messages": messages}, overflow(), TIDY)
    *whole, shortened = results_in(played.asked[1])
    assert whole == [seen, small] and len(shortened) < 16_000
    assert [attempt.decision.action for attempt in played.record.attempts] == ["retry", "call"]


def test_a_result_whose_limit_was_lost_is_shortened_again():
    later = WITH_LOG | {"messages": [*WITH_LOG["messages"], assistant("Long."), user("Go on.")]}
    assert play(later, overflow(), TIDY).told.calls == [("tidy", {})]


def test_a_server_that_gives_no_numbers_gets_a_modest_result():
    played = play(WITH_LOG, overflow("Your input exceeds the context window of this model."), TIDY)
    assert 1000 < len(results_in(played.asked[1])[0]) < 10_000


@pytest.mark.parametrize(
    ("body", "settings", "asks"),
    [
        pytest.param(WITH_LOG, {}, 2, id="still-too-long"),
        pytest.param(WITH_LOG, {"mode": "shadow"}, 1, id="shadow"),
        pytest.param(OPENING | {"messages": [user(LOG), *step("read", {}, LOG[:5000])]}, {}, 1, id="hopeless"),
    ],
)
@pytest.mark.parametrize("late", [False, True])
def test_an_overflow_that_shortening_cannot_mend_reaches_the_client(body, settings, asks, late):
    played = play(body, overflow(late=late), stream=late, **settings)
    assert (played.told.error, len(played.asked)) == (overflow()["error"], asks)


@pytest.mark.parametrize("mode", ["on", "shadow"])
def test_a_policy_caps_the_results_of_one_tool(mode):
    policy = {"version": 1, "contract": {"tools": {"read": {"max_result_length": 300}}}}
    messages = [user("Go."), *step("read", {}, LOG), *step("tidy", {}, LOG[:5000]), *step("read", {}, "Short.")]
    (asked,) = play(OPENING | {"messages": messages}, reply("Done."), policy=json.dumps(policy), mode=mode).asked
    capped, *whole = results_in(asked)
    assert whole == [LOG[:5000], "Short."]
    assert capped.startswith(LOG[:200]) and capped.endswith(LOG[-100:]) and (len(capped) < 500) == (mode == "on")


async def cut_to_2000_tokens(rig, body, scripted):
    async def handler(_):
        counted = min(2000, len(json.dumps(rig.upstream.seen[-1])) // 4)
        return web.json_response(completion(scripted) | {"usage": {"prompt_tokens": counted}})

    rig.upstream.script(handler=handler)
    return await rig.ask(body)


async def test_a_call_from_a_cut_prompt_is_asked_for_again_with_a_prompt_that_fits(tmp_path):
    async with running(tmp_path) as rig:
        assert (await cut_to_2000_tokens(rig, WITH_LOG, TIDY)).calls == [("tidy", {})]
        assert len(json.dumps(rig.upstream.seen[1])) < 8000


@pytest.mark.parametrize("text", [LOG, "日志里的一行。" * 5000], ids=["english", "chinese"])
@pytest.mark.parametrize("scripted", [TIDY, reply('<tool_call>{"name": "tidy", "arguments": {}}</tool_call>')])
async def test_a_call_from_a_cut_prompt_is_never_released(tmp_path, text, scripted):
    async with running(tmp_path) as rig:
        answer = await cut_to_2000_tokens(rig, OPENING | {"messages": [user(text)]}, scripted)
        assert (answer.status, answer.error["code"], answer.calls) == (400, "context_length_exceeded", [])


@pytest.mark.parametrize(
    "body",
    [
        {"messages": [user(LOG)], "truncate_prompt_tokens": 2000},
        {"messages": [user("Go."), assistant(f"<think>{LOG}</think>Ready."), user("Go on.")]},
    ],
    ids=["asked-for", "thinking-dropped"],
)
async def test_a_prompt_that_is_shorter_on_purpose_is_no_cut(tmp_path, body):
    async with running(tmp_path) as rig:
        assert (await cut_to_2000_tokens(rig, OPENING | body, TIDY)).calls == [("tidy", {})]
