"""A profile mends what its server would refuse, and nothing else."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from multidict import CIMultiDict

from terret.core.jsontext import loads
from terret.core.wording import Wording
from terret.dialects.chat.reasoning import signature_of, signed
from terret.dialects.healing import ReasoningCache
from terret.dialects.registry import DIALECTS
from terret.upstreams.healing.healer import Healer
from terret.upstreams.healing.profiles import NOTHING, PROFILES
from terret.upstreams.routes import Routes
from terret.upstreams.transport import Outgoing
from terret.upstreams.upstream import Destination, plain_upstream
from tests.support.chat import assistant, call, reply, result, step, system, user
from tests.support.rig import running, serving
from tests.support.shop import ASK, GOOD, INCOMPLETE, REFUNDED, refund
from tests.support.speakers import CODEX, PATCH, Chat, ask
from tests.support.strict import RULES, Strict
from tests.support.vendors import VENDORS, OpenAI
from tests.support.vendors.vendor import RefusedError, demand

HI, ID = user("Hi."), "abcdefgh1"


def under(profile, url="http://127.0.0.1:1"):
    return replace(plain_upstream(url), demands=PROFILES[profile])


@asynccontextmanager
async def before(tmp_path, server, profile):
    async with serving(server.handle) as url, running(tmp_path, routes=Routes(default=under(profile, url))) as rig:
        yield rig


def healed(profile, body, dialect="chat", owner=""):
    outgoing = Outgoing(under(profile), Destination(""), CIMultiDict(), json.dumps(body).encode(), owner=owner)
    return json.loads(Healer(DIALECTS[dialect], ReasoningCache()).heal(outgoing, Wording()).body)


@pytest.mark.parametrize(
    ("profile", "kind", "messages"),
    [
        ("llamacpp", "arguments", [HI, *step("f", '{"a": ', "Error.")]),
        ("llamacpp", "arguments", [HI, *step("f", "", "Done.")]),
        ("openai", "missing-result", [HI, assistant(None, call("f", {})), user("Stop.")]),
        ("openai", "stray-result", [HI, result("42")]),
        ("openai", "order", [HI, assistant(None, call("f", {})), user("Hurry."), result("42")]),
        ("openai", "order", [HI, assistant(None, call("f", {})), assistant("Wait."), result("42")]),
        ("openai", "id", [HI, *step("f", {}, "42", "x" * 41)]),
        ("mistral", "id", [HI, *step("f", {}, "42")]),
        (
            "mistral",
            "id",
            [HI, assistant(None, call("f", {}, ID), call("g", {}, ID)), result("1", ID), result("2", ID)],
        ),
        ("mistral", "order", [HI, *step("f", {}, "42", ID), user("And?")]),
        ("mistral", "system", [HI, assistant("Hello."), system("Be brief."), HI]),
        ("mistral", "empty-reply", [HI, assistant(""), HI]),
        ("qwen", "system", [system("One."), system("Two."), HI]),
        ("qwen", "system", [{"role": "developer", "content": "One."}, HI, system("Late.")]),
        ("gemma", "order", [assistant("Welcome."), HI, user([{"type": "text", "text": "Anyone?"}])]),
        ("gemini", "signature-placeholder", [HI, *step("f", {}, "42")]),
        ("deepseek", "reasoning-placeholder", [HI, *step("f", {}, "42")]),
        ("deepseek", "reasoning", [HI, assistant(None, call("f", {})) | {"reasoning": "Hm."}, result("42")]),
    ],
)
async def test_a_history_that_is_refused_without_the_profile_is_taken_with_it(tmp_path, profile, kind, messages):
    server = Strict(RULES[profile])
    server.script(reply("Fine."))
    async with before(tmp_path, server, "none") as rig:
        assert (await rig.ask({"messages": messages})).status == 400
    async with before(tmp_path, server, profile) as rig:
        told = await rig.ask({"messages": messages})
        assert (told.text, "heal" in told.headers["x-terret-actions"]) == ("Fine.", True)
        assert await rig.metric("healings_total", kind=kind) == 1
        assert (await rig.ask({"messages": messages}, headers={"x-terret-mode": "shadow"})).status == 400


@pytest.mark.parametrize("profile", RULES)
async def test_a_healthy_request_passes_byte_for_byte(tmp_path, profile):
    spoken = assistant(None, signed(call("f", {}, ID), "sig")) | {"reasoning_content": "Hm."}
    body = json.dumps(
        {"model": "m", "messages": [system("Be brief."), HI, spoken, result("42", ID)]}, indent=3
    ).encode()
    server = Strict(RULES[profile])
    server.script(reply("Fine."))
    async with before(tmp_path, server, profile) as rig, rig.post(body) as response:
        assert (server.bodies, response.headers.get("x-terret-actions")) == ([body], None)


def test_entries_that_are_left_alone_keep_their_bytes():
    kept = b'{"role" : "user", "content": "\\u00e9", "n": 1.10}'
    body = b'{"seed": 123456789012345678901234567890, "messages": [%b, %b]}' % (kept, json.dumps(result("42")).encode())
    outgoing = Outgoing(under("openai"), Destination(""), CIMultiDict(), body)
    sent = Healer(DIALECTS["chat"], ReasoningCache()).heal(outgoing, Wording()).body
    assert sent.startswith(b'{"seed":123456789012345678901234567890,"messages":[%b,{"role":"user"' % kept)


IDS = st.sampled_from(["a", "b", ID, "", "x" * 70, "fn.f:0"])
CALLS = st.lists(st.builds(call, st.just("f"), st.sampled_from(["{}", "{", "[]"]), IDS), max_size=3)
HEARD = st.lists(
    st.sampled_from([HI, system("Rule.")]) | st.builds(result, st.just("Found."), IDS), min_size=1, max_size=4
)
SPOKEN = st.builds(lambda text, calls: assistant(text, *calls), st.sampled_from([None, "Hello."]), CALLS)


@pytest.mark.parametrize("profile", RULES)
@settings(derandomize=True, max_examples=20, deadline=None)
@given(HEARD, st.lists(st.tuples(SPOKEN, HEARD), max_size=3))
def test_any_history_is_made_acceptable_loses_no_result_and_only_grows(profile, history, turns):
    earlier = []
    for spoken, heard in [(None, []), *turns]:
        history = history + [spoken] * bool(spoken) + heard
        sent = healed(profile, {"messages": history})["messages"]
        RULES[profile](sent)
        assert sent[: len(earlier)] == earlier
        assert json.dumps(sent).count("Found.") == json.dumps(history).count("Found.")
        earlier = sent


@pytest.mark.parametrize(("dialect", "profile"), [("messages", "anthropic"), ("responses", "openai")])
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(CALLS, st.lists(IDS, max_size=3)), min_size=1, max_size=3))
def test_the_other_dialects_are_healed_too(dialect, profile, turns):
    vendor, history, earlier = VENDORS[dialect], [HI], []
    for calls, answered in turns:
        calls = [each for each in calls if each["id"]]
        history = [*history, assistant("Hello.", *calls), *(result("Found.", name) for name in answered if name), HI]
        body = healed(profile, vendor.request({"messages": history}), dialect)
        vendor().check(body)
        sent = body[DIALECTS[dialect].history_key]
        assert sent[: len(earlier)] == earlier
        assert json.dumps(sent).count("Found.") == json.dumps(history).count("Found.")
        earlier = sent


def in_dialect(dialect, history):
    """With every fault kept."""
    if dialect == "chat":
        return {"messages": history}
    entries = []
    for message in history:
        name, text, calls = message.get("tool_call_id"), message["content"], message.get("tool_calls", ())
        if dialect == "messages" and name is not None:
            entries.append(user([{"type": "tool_result", "tool_use_id": name, "content": text}]))
        elif dialect == "messages":
            blocks = [{"type": "tool_use", "id": each["id"], "name": "f", "input": {}} for each in calls]
            entries.append({"role": message["role"], "content": blocks or text})
        elif name is not None:
            entries.append({"type": "function_call_output", "call_id": name, "output": text})
        else:
            entries += [{"type": "function_call", "call_id": each["id"], **each["function"]} for each in calls] or [
                message
            ]
    return {DIALECTS[dialect].history_key: entries}


STRANGERS = map(str, count())
SOUND_TURN = st.just(None)
ODD_TURN = st.tuples(SPOKEN, HEARD).map(lambda turn: [turn[0], *turn[1]])
REUSED_ID = st.just(step("f", {}, "Found.", "abcdefg00"))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("profile", ["openai", "anthropic", "mistral", "gemma", "ollama"])
@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(SOUND_TURN | ODD_TURN | REUSED_ID, max_size=3))
def test_remembering_a_sound_start_changes_no_result(dialect, profile, turns):
    history = [HI]
    for at, turn in enumerate([None] * 4 + turns):
        history = history + (turn or step("f", {}, "Found.", f"abcdefg{at:02}"))
        body = in_dialect(dialect, history)
        assert healed(profile, body, dialect, owner="known") == healed(profile, body, dialect, owner=next(STRANGERS))


def test_a_sound_start_is_not_parsed_again_unless_it_has_changed(monkeypatch):
    history = [HI, *(each for at in range(30) for each in step("f", {}, "Found.", f"call_{at}"))]
    healed("openai", {"messages": history[:-2]})
    parsed = []
    monkeypatch.setattr("terret.upstreams.healing.healer.loads", lambda part, **how: parsed.append(part) or loads(part))
    assert (healed("openai", {"messages": history})["messages"], len(parsed)) == (history, 6)
    history[2] = result("Found.", "another")
    assert healed("openai", {"messages": history})["messages"] != history


def test_the_servers_own_tool_between_two_calls_parts_neither_from_its_result():
    calls = [{"type": "function_call", "call_id": name, "name": "f", "arguments": "{}"} for name in "ab"]
    search = [{"type": f"tool_search_{kind}", "execution": "server"} for kind in ("call", "output")]
    results = [{"type": "function_call_output", "call_id": name, "output": "42"} for name in "ab"]
    body = {"input": [HI, calls[0], *search, calls[1], *results]}
    assert healed("openai", body, "responses") == body


def test_a_result_for_a_call_that_the_server_keeps_is_left_alone():
    output = {"type": "function_call_output", "call_id": "a", "output": "42"}
    thread = [user([{"type": "tool_result", "tool_use_id": "a", "content": "42"}])]
    for dialect, profile, body in [
        ("responses", "openai", {"previous_response_id": "resp_1", "input": [output]}),
        ("responses", "openai", {"input": [{"type": "item_reference", "id": "fc_1"}, output]}),
        ("responses", "openai", {"input": [{"type": "function_call", "call_id": "a", "async": True}, HI]}),
        ("messages", "anthropic", {"thread": {"type": "continue"}, "messages": thread}),
    ]:
        assert healed(profile, body, dialect) == body
    with pytest.raises(RefusedError):
        OpenAI().check({"input": [output]})


def test_codexs_developer_messages_join_its_instructions_or_become_the_users():
    developer = {"role": "developer", "content": [{"type": "input_text", "text": "Sandbox."}]}
    sent = healed("qwen", {"instructions": "Code.", "input": [developer, HI, developer]}, "responses")
    assert sent == {"instructions": "Code.\n\nSandbox.", "input": [HI, developer | {"role": "user"}]}


def thinking(scripted, thought):
    calls = [signed(each, thought) for each in scripted["message"]["tool_calls"]]
    return {**scripted, "message": scripted["message"] | {"reasoning_content": thought, "tool_calls": calls}}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("profile", ["gemini", "deepseek"])
async def test_what_a_client_dropped_is_put_back_turn_after_turn(tmp_path, profile, stream):
    server, body = Strict(RULES[profile]), ASK
    async with before(tmp_path, server, profile) as rig:
        for number in range(3):
            server.script(thinking(refund(number), f"Thought {number}."))
            _, heard = await ask(rig, "chat", body, stream)
            body = Chat.following(body, heard)
    spoken = server.seen[0]["messages"][1::2]
    back = [
        signature_of(each["tool_calls"][0]) if profile == "gemini" else each["reasoning_content"] for each in spoken
    ]
    assert back == ["Thought 0.", "Thought 1."]


@pytest.mark.parametrize(
    ("profile", "fields"), [("deepseek", {"thinking": {"type": "disabled"}}), ("gemini", {"model": "gemini-2.5-pro"})]
)
def test_a_model_that_demands_no_thoughts_gets_no_placeholder(profile, fields):
    body = {**fields, "messages": [HI, *step("f", {}, "42")]}
    assert healed(profile, body) == body


@pytest.mark.parametrize("profile", ["mistral", "gemini", "deepseek"])
async def test_terrets_own_retry_is_healed_too(tmp_path, profile):
    server = Strict(RULES[profile])
    server.script(INCOMPLETE, GOOD)
    async with before(tmp_path, server, profile) as rig:
        assert (await rig.ask(ASK)).calls == REFUNDED


class FunctionsOnly(OpenAI):
    def check(self, body):
        demand(all(tool["type"] == "function" for tool in body["tools"]), "'type' of tool must be 'function'")
        demand(
            not any("custom" in item.get("type", "") or "namespace" in item for item in body["input"]), "unknown item"
        )
        return super().check(body)


@pytest.mark.parametrize("stream", [False, True])
async def test_codexs_tools_go_up_as_functions_and_come_back_as_they_were(tmp_path, stream):
    server = FunctionsOnly(
        reply("On it.", call("apply_patch", {"input": PATCH}), call("lookup", {"id": "1"}, "call_2"))
    )
    async with before(tmp_path, server, "none") as rig:
        assert (await ask(rig, "responses", CODEX, stream))[0] == 400
    async with before(tmp_path, server, "llamacpp") as rig:
        _, heard = await ask(rig, "responses", CODEX, stream)
        assert heard.calls == [{"name": "apply_patch", "arguments": PATCH}, {"name": "lookup", "arguments": {"id": 1}}]
        assert [(item["type"], item.get("namespace")) for item in heard.parts[1:]] == [
            ("custom_tool_call", None),
            ("function_call", "crm"),
        ]
        server.script(reply("Done."))
        assert (await ask(rig, "responses", OpenAI.following(CODEX, heard), stream))[1].text == "Done."
        assert json.loads(server.seen[0]["input"][2]["arguments"]) == {"input": PATCH}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "first",
    [
        reply(None, call("apply_patch", '{"input": "*** Begin'), finish="length"),
        reply(None, call("apply_patch", '{"input": "*** Begin')),
        reply(None, call("apply_patch", {"input": "rm -rf"})),
    ],
)
async def test_a_restored_call_that_is_cut_off_or_denied_is_asked_for_again(tmp_path, stream, first):
    server = FunctionsOnly(first, reply(None, call("apply_patch", {"input": PATCH}, "call_2")))
    async with before(tmp_path, server, "llamacpp") as rig:
        guard = {
            "name": "safe",
            "tool": "apply_patch",
            "when": "'rm -rf' == args.input",
            "effect": "deny",
            "say": "No.",
        }
        rig.save("policies/safe.yaml", json.dumps({"version": 1, "guards": [guard]}))
        _, heard = await ask(rig, "responses", CODEX, stream)
        assert heard.calls == [{"name": "apply_patch", "arguments": PATCH}]


async def test_a_name_that_two_namespaces_share_finds_its_own(tmp_path):
    tools = [{**CODEX["tools"][1], "name": name} for name in ("crm", "mcp__billing__")]
    server = FunctionsOnly(reply(None, call("mcp__billing__lookup", {"id": 1})))
    async with before(tmp_path, server, "plain-tools") as rig:
        _, heard = await ask(rig, "responses", {**CODEX, "tools": tools})
    assert [tool["name"] for tool in server.seen[0]["tools"]] == ["crm__lookup", "mcp__billing__lookup"]
    assert (heard.parts[0]["namespace"], heard.parts[0]["name"]) == ("mcp__billing__", "lookup")


@pytest.mark.parametrize(
    ("url", "profile"),
    [
        ("https://api.mistral.ai/v1", "mistral"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini"),
        ("https://API.deepseek.com", "deepseek"),
        ("http://localhost:11434/v1", "ollama"),
        ("https://api.mistral.ai.example.com/v1", "none"),
    ],
)
def test_a_well_known_address_brings_its_profile(url, profile):
    assert plain_upstream(url).demands == PROFILES[profile]


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(data=st.data())
def test_a_history_of_any_shape_is_the_servers_to_refuse(dialect, data):
    keys = st.sampled_from(["role", "type", "content", "tool_calls", "id", "call_id", "function", "name", "tools"])
    words = st.sampled_from(["assistant", "tool", "system", "tool_use", "tool_result", "function_call", "namespace"])
    values = st.recursive(
        st.none() | st.integers() | words, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8
    )
    entries = data.draw(st.lists(st.dictionaries(keys, values), max_size=4))
    body = json.dumps({DIALECTS[dialect].history_key: entries, "tools": entries}).encode()
    outgoing = Outgoing(replace(under("none"), demands=~NOTHING), Destination(""), CIMultiDict(), body)
    assert isinstance(json.loads(Healer(DIALECTS[dialect], ReasoningCache()).heal(outgoing, Wording()).body), dict)
