"""Whatever a vendor accepts directly, it accepts through Terret, with every pack on. The conversations are seeded."""

import json
import random
import shutil
from dataclasses import replace
from itertools import count

import pytest

from terret.dialects.chat.reasoning import signed
from terret.policy.plugins.loading import load_plugins
from terret.server.conversations import Conversations
from terret.server.pins import Pins
from terret.upstreams.healing.profiles import PROFILES
from terret.upstreams.routes import Routes
from terret.upstreams.upstream import plain_upstream
from tests.support.chat import call, reply, result, system, tool, user
from tests.support.project import ROOT
from tests.support.rig import running
from tests.support.speakers import Chat
from tests.support.strict import RULES, Strict, deepseek_with_tools
from tests.support.vendors import Anthropic, OpenAI

POLICY = {
    "version": 1,
    "contract": {
        "system": "Pay in euros.",
        "hide": "admin",
        "tools": {"refund": {"parameters": {"sum": {"maximum": 90}}}},
    },
    "guards": [{"name": "limit", "tool": "refund", "when": "args.sum > 50", "effect": "deny", "say": "Too much."}],
    "steering": [{"name": "hurry", "when": "called('refund')", "say": "Finish soon."}],
}
TOOLS = [tool("refund", {"sum": {"type": "integer"}}, ["sum"]), tool("look"), tool("admin")]
LATE = [tool("execute_sql", {"sql": {"type": "string"}}), tool("bash", {"command": {"type": "string"}})]
SAID = ["Speed up my slow SQL query.", "Fix the failing test.", "Refund it.", "Go on."]
FOUND = [
    [{"type": "tool_reference", "tool_name": "admin"}],
    [{"type": "tool_reference", "tool_name": "refund"}],
    [{"type": "search_result", "source": "kb", "title": "Refunds", "content": [{"type": "text", "text": "Ask."}]}],
]


class Model:
    """Mixed into a vendor: it makes up each reply, sound or not, in a way that fits the request."""

    def __init__(self, seed, rule=None):
        super().__init__(rule or reply("Unused."))
        self.draw, self.ids = random.Random(seed), (f"id{number:07}" for number in count())

    def calls(self):
        wanted = [("look", {})] * 3 + [("refund", {"sum": each}) for each in (5, "7", 60, 99, None)] + [("admin", {})]
        return [(next(self.ids), *self.draw.choice(wanted)) for _ in range(self.draw.choice([0, 1, 1, 1, 2]))]

    def text(self):
        return self.draw.choice(["On it.", "On it.", 'So.\n<tool_call>{"name": "look", "arguments": {}}</tool_call>'])


class Claude(Model, Anthropic):
    unfinished = ""
    """A call that the client has reported as running."""

    def write(self, body, _reply, context):
        spoken = [block for each in context[1] if each["role"] == "assistant" for block in each["content"]]
        done = [block.get("tool_use_id") for block in spoken]
        waiting = [block["id"] for block in spoken if block["type"] == "server_tool_use" and block["id"] not in done]
        blocks = [{"type": "code_execution_tool_result", "tool_use_id": name, "content": {}} for name in waiting]
        blocks += [self.thinking(), {"type": "text", "text": self.text()}]
        calls, caller = self.calls(), {}
        if calls and self.draw.random() < 0.25:
            blocks.append(
                {"type": "server_tool_use", "id": next(self.ids), "name": "code_execution", "input": {"a": 1}}
            )
            caller = {"caller": {"type": "code_execution_20260120", "tool_id": blocks[-1]["id"]}}
        for call_id, name, given in calls:
            blocks += [self.thinking()] * self.draw.randrange(2)
            blocks.append({"type": "tool_use", "id": call_id, "name": name, "input": given, **caller})
        members = {"container": {"id": "box"}} if caller else {}
        scripted = reply(finish="tool_calls" if calls else "stop") | {"native": blocks, "members": members}
        return super().write(body, scripted, context)

    def thinking(self):
        return {"type": "thinking", "thinking": f"Thought {next(self.ids)}."}

    def opening(self):
        body = self.request({"messages": [user(self.draw.choice(SAID))], "tools": TOOLS})
        body["tools"][0]["input_examples"] = [{"sum": 5}, {"sum": 500}]
        body["tools"] += [{"type": "wait_20261101", "name": "wait"}] * self.draw.randrange(2)
        return body

    def next_request(self, body, heard, draw):
        body = self.following(body, heard, draw.choice(["Nothing.", *FOUND]) if heard.ids else draw.choice(SAID))
        body.pop("container", None)
        if heard.body.get("container"):
            return body | {"container": heard.body["container"]["id"]}
        if heard.ids and '"wait"' in json.dumps(body["tools"]):
            self.report_slow_call(body["messages"][-1]["content"], draw)
        late = self.request({"messages": [], "tools": [draw.choice(LATE)]})["tools"][0]
        if draw.random() < 0.4 and json.dumps(late["name"]) not in json.dumps(body):
            if draw.random() < 0.5:
                return body | {"tools": [*body["tools"], late | {"defer_loading": True}]}
            added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": late}}
            body["messages"].append({"role": "system", "content": [added]})
        return body

    def report_slow_call(self, results, draw):
        if self.unfinished:
            results.append({"type": "tool_result", "tool_use_id": self.unfinished, "content": "Built."})
            self.unfinished = ""
        elif draw.random() < 0.3:
            results[0]["status"], self.unfinished = "running", results[0]["tool_use_id"]


class Gpt(Model, OpenAI):
    def write(self, body, _reply, context):
        self.thinks = True
        calls = (call(name, given, call_id) for call_id, name, given in self.calls())
        return super().write(body, reply(self.text(), *calls), context)

    def opening(self):
        body = self.request({"messages": [user(self.draw.choice(SAID))], "tools": TOOLS})
        return body if self.draw.random() < 0.5 else {key: body[key] for key in ("model", "input", "tools")}

    def next_request(self, body, heard, draw):
        whole = self.following(body, heard, "Nothing." if heard.ids else draw.choice(SAID))
        if "store" in body:
            return whole
        new = whole["input"][len(body["input"]) + len(heard.parts) :]
        return body | {"input": new, "previous_response_id": heard.body["id"]}


class ChatServer(Model, Strict):
    """Its client sends every reply back whole, as the strictest of these servers need."""

    route, hear = "chat/completions", staticmethod(Chat.hear)

    def __init__(self, seed, rule):
        super().__init__(seed, rule)
        self.refusals = []

    async def handle(self, request):
        calls = [signed(call(name, given, call_id), "sealed") for call_id, name, given in self.calls()]
        self.replies = [scripted := reply(self.text(), *calls)]
        scripted["message"]["reasoning_content"] = f"Thought {next(self.ids)}."
        if (response := await super().handle(request)).status == 400:
            self.refusals.append(response.text)
        return response

    def opening(self):
        return {"model": "m", "messages": [system("Help."), user(self.draw.choice(SAID))], "tools": TOOLS + LATE}

    def next_request(self, body, heard, draw):
        answers = [result("Nothing.", name) for name in heard.ids] or [user(draw.choice(SAID))]
        return body | {"messages": [*body["messages"], heard.body, *answers]}


def use_profile(rig, name):
    routes = Routes(default=replace(plain_upstream(rig.upstream.url), demands=PROFILES[name]))
    rig.proxy.settings = replace(rig.proxy.settings, routes=routes)


async def converse(rig, vendor, seed, url, *, loses_pin_at=None):
    rig.upstream.script(handler=vendor.handle)
    body, draw, stream = vendor.opening(), random.Random(seed), bool(seed % 2)
    for turn in range(9):
        if turn == loses_pin_at:
            rig.proxy.conversations = Conversations(Pins(None), rig.proxy.metrics, 0)
        if vendor.route == "messages" and draw.random() < 0.2:
            async with rig.http.post(f"{url}/v1/messages/count_tokens", json=body) as answer:
                assert await answer.json() == {"input_tokens": 100}, (seed, turn, vendor.refusals)
        async with rig.http.post(f"{url}/v1/{vendor.route}", json=body | {"stream": stream}) as answer:
            heard = vendor.hear(await answer.read(), stream and answer.status == 200)
        assert not heard.error, (seed, turn, heard.error)
        body = vendor.next_request(body, heard, draw)


@pytest.fixture
async def packed(tmp_path):
    for name in ("policies", "skills"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "policies/shop.yaml").write_text(json.dumps(POLICY))
    load_plugins(ROOT / "plugins")
    async with running(tmp_path) as rig:
        yield rig
    load_plugins(None)


SEEDS = range(8)


@pytest.mark.parametrize(("kind", "profile"), [(Claude, "anthropic"), (Gpt, "openai")])
async def test_no_request_is_refused(packed, kind, profile):
    for seed in SEEDS:
        use_profile(packed, profile if seed % 4 < 2 else "none")
        for url in (packed.upstream.url, packed.url):
            await converse(packed, vendor := kind(seed), seed, url)
            assert not vendor.refusals, (seed, url)


async def test_no_chat_request_is_refused_under_its_servers_profile(packed):
    for first, (profile, rule) in enumerate((RULES | {"deepseek": deepseek_with_tools}).items()):
        use_profile(packed, profile)
        for seed in (100 * first + each for each in SEEDS[::3]):
            for url in (packed.upstream.url, packed.url):
                await converse(packed, vendor := ChatServer(seed, rule), seed, url)
                assert not vendor.refusals, (profile, seed, url)


async def test_a_lost_pin_costs_the_earlier_thinking_and_never_the_conversation(packed):
    refused = 0
    for seed in SEEDS[:4]:
        await converse(packed, vendor := Claude(seed), seed, packed.url, loses_pin_at=5)
        assert set(vendor.refusals) <= {"The block is bound to a different conversation."}
        assert len(vendor.refusals) <= 2  # a count of tokens may find it out before the turn does
        refused += bool(vendor.refusals)
    assert refused and await packed.metric("healings_total", kind="void-thinking") == 4 * refused
