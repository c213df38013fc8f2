"""The guide to guarding a strong model, followed from top to bottom, with a scripted model that keeps to its call."""

import asyncio
import re
import shlex
import shutil
import sys
from contextlib import AsyncExitStack
from subprocess import PIPE, STDOUT

import aiohttp
import pytest

from tests.support.approving import until
from tests.support.chat import call, reply
from tests.support.manual import blocks_of
from tests.support.project import ROOT, Project
from tests.support.rig import serving
from tests.support.upstream import Upstream

TOKEN = "the-guide-s-admin-token"


async def serve(folder, words, upstream, stack):
    words[words.index("--upstream") + 1] = upstream
    command = (sys.executable, "-m", *words, "--port", "0")
    server = await asyncio.create_subprocess_exec(*command, cwd=folder, stdout=PIPE, stderr=STDOUT)
    stack.push_async_callback(server.wait)
    stack.callback(server.kill)
    banner = await server.stdout.readuntil(b"ANTHROPIC_BASE_URL")
    return re.search(r"listening on (http://[\d.:]+)", banner.decode())[1]


async def curl(folder, words, url):
    (at,) = (at for at, word in enumerate(words) if "://" in word)
    assert words[at].startswith("http://127.0.0.1:8484/")
    words[at] = words[at].replace("http://127.0.0.1:8484", url)
    process = await asyncio.create_subprocess_exec(*words, "--noproxy", "*", cwd=folder, stdout=PIPE)
    return (await process.communicate())[0].decode()


async def approve(url):
    """Stands in for the person at the console."""
    async with aiohttp.ClientSession(url, headers={"authorization": f"Bearer {TOKEN}"}) as http:

        async def listed():
            return (await (await http.get("/terret/api/approvals")).json())["approvals"]

        waiting = await until(listed)
        await http.post(f"/terret/api/approvals/{waiting[0]['id']}", json={"approved": True})
    return waiting[0]["guard"]


@pytest.mark.skipif(not shutil.which("curl"), reason="the page uses curl")
async def test_the_page_works_as_written(tmp_path, monkeypatch):
    monkeypatch.setenv("TERRET_ADMIN_TOKEN", TOKEN)
    project, held_by, output = Project(tmp_path), None, ""
    model = Upstream([reply(None, call("refund_order", {"id": "A1", "amount": 250}))])
    async with asyncio.timeout(60), serving(model.handle) as upstream, AsyncExitStack() as stack:
        for block in blocks_of(ROOT / "docs" / "first-guard.md"):
            if block.saved_as:
                project.save(block.saved_as, block.text)
            elif block.language == "text":
                assert block.text.strip() in output, block
            elif (words := shlex.split(block.text))[:2] == ["terret", "serve"]:
                url = await serve(tmp_path, words, upstream, stack)
            elif words[0] == "curl":
                output, held_by = await asyncio.gather(curl(tmp_path, words, url), approve(url))
            else:
                output = project.run(*words[1:])
    assert held_by == "large-refunds"
    assert (tmp_path / "policies" / "untrusted-content.yaml").exists()
