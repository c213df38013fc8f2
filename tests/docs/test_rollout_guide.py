"""The roll-out page, followed from top to bottom in a shell, with a scripted model that keeps to its call."""

import asyncio
import os
import re
import shutil
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

from tests.support.chat import call, reply
from tests.support.manual import blocks_of
from tests.support.project import ROOT, Project
from tests.support.rig import serving
from tests.support.upstream import Upstream

# The page sleeps while a save loads. Here the test waits for the log, however busy the machine is.
SLEEP, MODEL, PROXY = "sleep 5\n", "http://localhost:11434/v1", "http://127.0.0.1:8484"


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("openssl")), reason="the page uses curl and openssl")
async def test_the_page_works_as_written(tmp_path):
    variables = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
    project, output, url, server, shown = Project(tmp_path), "", "", None, 0

    def shell(command):
        return asyncio.create_subprocess_shell(command, cwd=tmp_path, env=variables, stdout=PIPE, stderr=STDOUT)

    async def run(command):
        return (await (await shell(command.replace(PROXY, url))).communicate())[0].decode()

    model = Upstream([reply(None, call("refund_order", {"id": "A1", "amount": 250}))])
    async with asyncio.timeout(120), serving(model.handle) as upstream, AsyncExitStack() as stack:
        for block in blocks_of(ROOT / "docs" / "rollout.md"):
            if block.saved_as:
                project.save(block.saved_as, block.text.replace(SLEEP, "").replace(PROXY, url))
            elif block.language == "text":
                assert block.text.strip() in output, block
                shown += 1
            elif "terret serve" in block.text:
                server = await shell(f"exec env {block.text.strip().replace(MODEL, upstream)} --port 0")
                stack.push_async_callback(server.wait)
                stack.callback(server.kill)
                banner = await server.stdout.readuntil(b"ANTHROPIC_BASE_URL")
                url = re.search(r"listening on (http://[\d.:]+)", banner.decode())[1]
            elif block.language == "sh":
                before, tries, after = block.text.partition("sh try.sh")
                output = await run(before.rstrip("&; "))
                if tries:
                    await server.stdout.readuntil(b'"reloaded"')
                    output += await run(tries + after)
    assert shown == 4
