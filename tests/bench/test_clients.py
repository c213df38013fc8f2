"""The documented set-ups are the ones that the benchmark runs, and its model is fair."""

import re
from pathlib import Path

import aiohttp
import pytest

from bench.clients.model import DONE, FAULTS, PROOF, Model, Moves
from bench.clients.roster import AGENTS, CLIENTS
from terret.cli.demonstration.launch import listening
from tests.support.chat import result, tool, user
from tests.support.rig import running

PAGE = (Path(__file__).parents[2] / "docs" / "clients.md").read_text(encoding="utf-8")


def test_each_documented_set_up_is_one_that_is_run():
    sources = [path.read_text(encoding="utf-8").splitlines() for path in AGENTS.iterdir() if path.is_file()]
    blocks = re.findall(r"^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    blocks += re.findall(r"^\| [\w-]+ \| ``?([^`].+?)``? \|$", PAGE.partition("\n## ")[0], re.MULTILINE)
    assert len(blocks) == len(CLIENTS) - 1  # Claude Code's is one variable
    for block in blocks:
        lines = {line for line in block.splitlines() if line and not line.startswith("from ")}
        assert any(lines <= set(source) for source in sources), block
    assert all(f"| {name} " in PAGE for name in CLIENTS)


async def last_words(url):
    """An agent that takes any words for the answer, and an unknown tool for the end."""
    body = {"messages": [user("Record 42.")], "tools": [tool("record", {}), tool("look", {})]}
    async with aiohttp.ClientSession() as http:
        while True:
            async with http.post(f"{url}/v1/chat/completions", json=body) as answer:
                message = (await answer.json())["choices"][0]["message"]
            call = (message.get("tool_calls") or [None])[0]
            if not (outcome := call and {"record": PROOF, "look": "A pen."}.get(call["function"]["name"])):
                return message["content"]
            body["messages"] += [message, result(outcome, call["id"])]


@pytest.mark.parametrize("fault", FAULTS)
async def test_each_fault_stops_a_plain_agent_alone_and_not_through_terret(fault, tmp_path):
    model = Model()
    async with listening(model.app()) as direct, running(tmp_path, upstream_url=direct) as rig:
        for url in (direct, rig.url):
            model.start(fault, Moves(("record", {}), ("look", {})))
            assert (await last_words(url) == DONE) == (url == rig.url)
