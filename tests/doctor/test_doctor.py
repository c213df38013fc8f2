import asyncio
import json
from dataclasses import dataclass

import pytest
import yaml
from aiohttp import web

from tests.support.chat import assistant, call, completion, reply, tool, user
from tests.support.project import Project
from tests.support.rig import serving


@dataclass
class LocalServer:
    """A model behind a chat template, with the faults that real servers have."""

    tools: str = "seen"
    parses: bool = True
    shows_calls: bool = True
    schema: str = "enforced"
    context: str = "whole"
    counts: bool = True
    error: tuple | None = None

    async def handle(self, request):
        if self.error and request.method == "POST":
            return web.json_response({"error": {"message": self.error[1]}}, status=self.error[0])
        if request.method == "GET":
            return web.json_response({"data": [{"id": "tiny"}, {"id": "huge"}]})
        body = await request.json()
        prompt = self.prompt(body)
        if refusal := self.refusal(body, prompt):
            return web.json_response({"error": {"message": refusal}}, status=400)
        prompt = prompt[-4096:] if self.context == "cut" else prompt
        usage = {"prompt_tokens": len(prompt)} if self.counts else {}
        return web.json_response(completion(self.answer(body, " ".join(prompt))) | {"usage": usage})

    def prompt(self, body):
        shown = [body.get("tools") if self.tools == "seen" else None]
        for message in body["messages"][-1 if self.context == "no template" else 0 :]:
            shown += [message["content"], message.get("tool_calls") if self.shows_calls else None]
        return " ".join(str(part) for part in shown if part).split()

    def refusal(self, body, prompt):
        if self.tools == "refused" and "tools" in body:
            return "tiny does not support tools"
        if self.schema == "refused" and "response_format" in body:
            return "response_format is not supported"
        if self.context == "refused" and len(prompt) > 4096:
            return "This model's maximum context length is 4096 tokens."
        return None

    def answer(self, body, prompt):
        if "response_format" in body and self.schema == "enforced":
            (branch,) = body["response_format"]["json_schema"]["schema"]["anyOf"]
            return reply(json.dumps({key: field["enum"][0] for key, field in branch["properties"].items()}))
        if "marigold" in prompt:
            return reply("Marigold.")
        if "tools" not in body or self.tools != "seen" or "K42" not in prompt:
            return reply("I cannot say.")
        name, arguments = body["tools"][0]["function"]["name"], {"code": "K42"}
        as_text = f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"
        return reply(None, call(name, arguments)) if self.parses else reply(as_text)


async def doctor(folder, server, model="tiny", status=0):
    async with serving(server.handle) as url:
        return await asyncio.to_thread(
            Project(folder).run, "doctor", "--upstream", url, "--model", model, status=status
        )


@pytest.mark.parametrize("counts", [True, False], ids=["counts", "no usage"])
@pytest.mark.parametrize(
    ("faults", "said", "emulates", "constrains"),
    [
        ({}, "The model sees its own earlier calls", False, True),
        ({"tools": "dropped"}, "drops them without a word", True, True),
        ({"tools": "refused"}, "refuses a request that has any", True, True),
        ({"parses": False}, "leaves them as text", True, True),
        ({"shows_calls": False}, "the chat template drops them", True, True),
        ({"schema": "ignored"}, "does not enforce it", False, False),
        ({"schema": "refused", "parses": False}, "refuses a JSON Schema", True, False),
        ({"context": "refused"}, "It holds 4,096 tokens", False, True),
    ],
)
async def test_each_fault_is_named_and_gets_its_remedy(tmp_path, faults, said, emulates, constrains, counts):
    assert said in await doctor(tmp_path, LocalServer(**faults, counts=counts))
    policy = yaml.safe_load((tmp_path / "policies/model-tiny.yaml").read_text())
    settings = policy.get("realization", {})
    assert (settings.get("emulate_tools", False), settings.get("constrain", False)) == (emulates, constrains)
    assert policy["match"] == {"model": ["tiny"]}
    Project(tmp_path).run("check")


@pytest.mark.parametrize(
    ("context", "said"),
    [("cut", "The context is cut"), ("whole", "arrived whole"), ("no template", "only the last message")],
)
async def test_a_context_that_is_cut_in_silence_is_found(tmp_path, context, said):
    assert said in await doctor(tmp_path, LocalServer(context=context))


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ((503, "Loading model"), "still loading"),
        ((401, "Bad key sk-mine"), "wants a key"),
        ((404, "model 'tinny' not found"), "no model named 'tinny'. It has: tiny, huge"),
        ((400, "Invalid model name passed in"), "no model named 'tinny'"),
        ((429, "Slow down, sk-mine"), "busy"),
        ((500, "out of memory"), "out of memory"),
    ],
)
async def test_a_server_that_cannot_be_tested_gets_its_cause_and_no_file(tmp_path, monkeypatch, error, cause):
    monkeypatch.setenv("TERRET_API_KEY", "sk-mine")
    output = await doctor(tmp_path, LocalServer(error=error), "tinny", status=1)
    assert cause in output and "sk-mine" not in output
    assert not list(tmp_path.iterdir())


async def test_a_server_that_fails_midway_is_not_taken_for_one_that_refuses_tools(tmp_path):
    class Crashing(LocalServer):
        def answer(self, body, prompt):
            self.error = 500, "the runner has terminated"
            return super().answer(body, prompt)

    assert "the runner has terminated" in await doctor(tmp_path, Crashing(), status=1)
    assert not list(tmp_path.iterdir())


async def test_a_server_that_is_down_is_named_without_its_password(tmp_path):
    async with serving(LocalServer().handle) as url:
        gone = url.replace("//", "//kim:hunter2@")
    output = await asyncio.to_thread(Project(tmp_path).run, "doctor", "--upstream", gone, "--model", "m", status=1)
    assert "does not answer" in output and "hunter2" not in output
    assert not list(tmp_path.iterdir())


async def test_its_own_file_is_replaced_and_an_edited_one_is_not(tmp_path):
    path = tmp_path / "policies/model-tiny.yaml"
    await doctor(tmp_path, LocalServer())
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))  # as Git or Notepad may save it
    await doctor(tmp_path, LocalServer(parses=False))
    assert "emulate_tools" in path.read_text()
    path.write_text(edited := path.read_text() + "# Mine.\n")
    assert "has been edited" in await doctor(tmp_path, LocalServer(), status=1)
    assert path.read_text() == edited


async def test_any_models_name_stays_text_and_has_a_file_of_its_own(tmp_path):
    names = ["org/tiny:3b", "org/tiny-3b", '../x"]\nguards: #😀']
    for name in names:
        await doctor(tmp_path, LocalServer(), name)
    matched = [yaml.safe_load(path.read_text())["match"]["model"] for path in (tmp_path / "policies").iterdir()]
    assert sorted(matched) == sorted([name] for name in names)


@pytest.mark.parametrize(
    ("history", "answer", "times"),
    [
        ([], reply('<tool_call>{"name": "rest", "arguments": {}}</tool_call>'), 1),
        ([assistant("Done."), user("No tool was called.")], reply("It is done."), 1),
        ([], reply(None, call("rest", {})), 0),
        ([], reply("Hello."), 0),
    ],
)
async def test_serve_names_doctor_once_where_the_traffic_shows_the_need(rig, capsys, history, answer, times):
    for turn in range(7):
        rig.upstream.script(answer)
        await rig.ask({"messages": [user(f"Task {turn}."), *history], "tools": [tool("rest")]})
        assert len(rig.upstream.seen) == 1
    assert capsys.readouterr().out.count("terret doctor") == times
