"""The guide for a local model, followed from top to bottom against a server that drops tools."""

import asyncio
import json
import shlex
import shutil
from contextlib import AsyncExitStack

import pytest

from tests.docs.test_first_guard import curl, serve
from tests.doctor.test_doctor import LocalServer
from tests.support.chat import reply
from tests.support.manual import blocks_of
from tests.support.project import ROOT, Project
from tests.support.rig import serving


class Forecaster(LocalServer):
    """It calls the guide's tool only if its prompt shows it."""

    def answer(self, body, prompt):
        if "get_weather" in prompt:
            return reply(json.dumps({"name": "get_weather", "arguments": {"city": "Vigo"}}))
        return super().answer(body, prompt)


@pytest.mark.skipif(not shutil.which("curl"), reason="the page uses curl")
async def test_the_page_works_as_written(tmp_path):
    doctor, start, ask = (shlex.split(block.text) for block in blocks_of(ROOT / "docs" / "local-models.md"))
    async with asyncio.timeout(60), serving(Forecaster(tools="dropped").handle) as upstream, AsyncExitStack() as stack:
        doctor[doctor.index("--upstream") + 1] = upstream
        await asyncio.to_thread(Project(tmp_path).run, *doctor[1:])
        url = await serve(tmp_path, start, upstream, stack)
        answer = json.loads(await curl(tmp_path, ask, url))
    (made,) = answer["choices"][0]["message"]["tool_calls"]
    assert made["function"]["name"] == "get_weather"
