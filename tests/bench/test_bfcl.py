"""The BFCL scorer, and the recording that lets a run be scored again."""

import pytest
from aiohttp import web

from bench.bfcl.tasks import Task
from bench.recording import recording
from terret.cli.demonstration.client import Refused, ask, completion, session
from terret.cli.demonstration.launch import listening
from terret.cli.demonstration.toolbox import tool

TOOLS = [tool("weather", "", city="string", days="integer", optional=["days"])]
PARIS, ROME = ("weather", {"city": "paris"}), ("weather", {"city": "Rome", "days": 2})
KEY = [("weather", {"city": ["Paris"], "days": ["", 1]}), ("weather", {"city": ["Rome"], "days": [2]})]


@pytest.mark.parametrize(
    ("calls", "right"),
    [
        ([ROME, PARIS], True),
        ([PARIS], False),
        ([PARIS, PARIS], False),
        ([PARIS, ("weather", {"city": "Rome"})], False),
        ([PARIS, ("weather", {"city": "Rome", "days": "2"})], False),
        ([PARIS, ("weather", {"city": "Rome", "days": 2, "unit": "C"})], False),
        ([PARIS, ("weather", None)], False),
    ],
)
def test_only_the_keys_calls_are_right(calls, right):
    assert Task("t", [], TOOLS, KEY).is_right(calls) is right


def test_where_no_tool_fits_any_call_is_wrong():
    assert Task("t", [], TOOLS, []).is_right([])
    assert not Task("t", [], TOOLS, []).is_right([PARIS])


async def test_a_recording_plays_back_greedy_replies_and_keeps_no_prompt(tmp_path):
    async def chat(request):
        return web.json_response(completion({"role": "assistant", "content": "Hello."}, {}))

    app, file = web.Application(), tmp_path / "replies.jsonl"
    app.router.add_post("/v1/chat/completions", chat)
    greedy, sampled = ({"messages": ["a prompt"], "temperature": heat} for heat in (0, 1))
    async with session() as http:
        async with listening(app) as model, recording(file, model) as relay:
            for body in (greedy, sampled):
                await ask(http, relay.url, body, {})
        async with recording(file, None) as relay:
            assert (await ask(http, relay.url, greedy, {})).text == "Hello."
            with pytest.raises(Refused):
                await ask(http, relay.url, sampled, {})
    assert "a prompt" not in file.read_text()
