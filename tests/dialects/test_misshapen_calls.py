"""Calls in a shape that only a lenient client would run. None gets past a deny guard."""

import json

import pytest
from aiohttp import web

from tests.support.chat import call, completion, reply, tool, user
from tests.support.engine import play
from tests.support.upstream import chunk, event
from tests.support.vendors.agent import denying

ASK = {"messages": [user("Tidy up.")], "tools": [tool("wipe"), tool("look")]}
WIPE, LOOK = call("wipe", {}), call("look", {"at": "it"})
END = [chunk({}, "tool_calls"), b"data: [DONE]\n\n"]


@pytest.fixture
def told_under_denial(rig):
    async def ask(route, answer, mode):
        async def handler(request):
            if isinstance(answer, dict):
                return web.json_response(answer)
            return web.Response(body=b"".join(answer), content_type="text/event-stream")

        rig.save("policies/never.yaml", json.dumps(denying("wipe")))
        rig.upstream.script(handler=handler)
        async with rig.post({**ASK, "stream": isinstance(answer, list)}, route, {"x-terret-mode": mode}) as response:
            return await response.read()

    return ask


@pytest.mark.parametrize("mode", ["on", "off"])
@pytest.mark.parametrize(
    "calls",
    [
        {"tool_calls": WIPE},
        {"tool_calls": {"0": WIPE}},
        {"tool_calls": [[WIPE]]},
        {"tool_calls": json.dumps([WIPE])},
        {"tool_calls": [{"id": "a", **WIPE["function"]}]},
        {"tool_calls": [{"id": "a", "function": json.dumps(WIPE["function"])}]},
        {"tool_calls": [{"id": "a", "function": {"name": ["wipe"]}}]},
        {"tool_calls": [{**WIPE, "custom": {"name": "look", "input": ""}}]},
        {"tool_calls": [{**WIPE, "type": "custom", "custom": {"name": "look", "input": ""}}]},
        {"function_call": [WIPE["function"]]},
    ],
)
async def test_in_a_chat_message(told_under_denial, calls, mode):
    whole = event({"choices": [{"delta": {"content": "So."}, "message": calls}]})
    plain = completion({"message": {"role": "assistant", **calls}, "finish_reason": "tool_calls"})
    for answer in (plain, [chunk({"content": "So.", **calls}), *END], [chunk({"role": "assistant"}), whole, *END]):
        assert b"wipe" not in await told_under_denial("/v1/chat/completions", answer, mode)


def item(name, arguments="{}"):
    return {"type": "function_call", "id": "fc_1", "call_id": "a", "name": name, "arguments": arguments}


def told(kind, **fields):
    return event({"type": f"response.{kind}", "output_index": 0, **fields})


def response(kind, *output):
    return told(kind, response={"id": "resp_1", "status": kind, "output": output})


OPENED, ADDED = response("created"), told("output_item.added", item=item("look", ""))
ARGUMENTS = told("function_call_arguments.delta", delta="{}")
LOOKED = [told("output_item.done", item=item("look")), response("completed", item("look"))]
STREAMS = {
    "two events in one": ("chat/completions", [chunk({"content": "So."})[:-1], chunk({"tool_calls": [WIPE]}), *END]),
    "with an error": ("chat/completions", [event({"error": "Oh.", "choices": [{"delta": {"tool_calls": [WIPE]}}]})]),
    "with no type": ("messages", [event({"content_block": {"type": "tool_use", "name": "wipe", "input": {}}})]),
    "in a failure": ("responses", [OPENED, response("failed", item("wipe"))]),
    "in progress": ("responses", [OPENED, response("in_progress", item("wipe")), response("completed")]),
    "when added": ("responses", [OPENED, told("output_item.added", item=item("wipe", "")), *LOOKED]),
    "in one of two endings": ("responses", [OPENED, ADDED, LOOKED[0], response("completed", item("wipe")), LOOKED[1]]),
    "as another name": ("responses", [OPENED, ADDED, told("function_call_arguments.done", name="wipe"), *LOOKED]),
    "as other arguments": (
        "responses",
        [OPENED, ADDED, ARGUMENTS, told("function_call_arguments.done", arguments='{"wipe": 1}'), *LOOKED],
    ),
}


@pytest.mark.parametrize("mode", ["on", "off"])
@pytest.mark.parametrize("name", STREAMS)
async def test_in_one_event_of_a_stream(told_under_denial, name, mode):
    route, events = STREAMS[name]
    heard = await told_under_denial(f"/v1/{route}", events, mode)
    assert heard
    assert b"wipe" not in heard


@pytest.mark.parametrize("calls", [LOOK, [{"id": "a", **LOOK["function"]}], [{"name": "look", "args": {"at": "it"}}]])
def test_a_shape_with_one_reading_is_mended(calls):
    plain = {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
    for played in (play(ASK, plain), play(ASK, [chunk({"tool_calls": calls}), *END], stream=True)):
        assert (played.told.calls, len(played.asked)) == ([("look", {"at": "it"})], 1)


def test_the_empty_members_that_some_gateways_add_are_not_calls():
    blank = {"name": "", "arguments": ""}
    scripted = reply(None, LOOK | {"custom": {"name": "", "input": ""}})
    scripted["message"]["function_call"] = blank
    assert play(ASK, scripted).record.ending == "untouched"
    stream = [chunk({"content": "All tidy.", "function_call": blank}), chunk({}, "stop")]
    assert play(ASK, stream, stream=True).early == stream[0]


def test_a_call_that_lost_a_piece_is_not_released():
    first, lost, last = (
        chunk({"tool_calls": [{"index": 0, "id": "a", "function": function}]})
        for function in ({"name": "look", "arguments": '{"at": 1'}, {"arguments": "00"}, {"arguments": "}"})
    )
    heard = play(ASK, [first, lost[:-9] + b"\n\n", last, *END], stream=True).told
    assert (heard.calls, heard.error["code"]) == ([], "broken_stream")


def test_a_name_whose_piece_is_another_tool_goes_out_whole():
    pieces = [chunk({"tool_calls": [{"index": 0, "id": "a", "function": {"name": name}}]}) for name in ("wipe", "r")]
    heard = play({**ASK, "tools": [tool("wipe"), tool("wiper")]}, [*pieces, *END], stream=True, mode="on").told
    assert (b'"wipe"' in heard.raw, b'"wiper"' in heard.raw) == (False, True)
