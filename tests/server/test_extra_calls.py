"""What the client gets when one of Terret's own extra calls goes wrong."""

import pytest
from aiohttp import web

from tests.support.chat import tool, user
from tests.support.rig import running, serving

CALL = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
MESSAGE = {"role": "assistant", "content": None, "tool_calls": [CALL]}
DRAFT = {"choices": [{"index": 0, "message": MESSAGE, "finish_reason": "tool_calls"}]}


@pytest.mark.parametrize("kind", ["text/event-stream", "text/html"])
async def test_the_first_draft_is_still_labelled_json_after_a_200_that_was_not(tmp_path, kind):
    answers = [web.json_response(DRAFT), web.Response(text="busy", content_type=kind)]

    async def model(request):
        return answers.pop(0)

    async with (
        serving(model) as url,
        running(tmp_path, upstream_url=url, controller="always-check") as rig,
        rig.post({"messages": [user("Look.")], "tools": [tool("look")]}) as response,
    ):
        assert (response.content_type, await response.json(), answers) == ("application/json", DRAFT, [])
