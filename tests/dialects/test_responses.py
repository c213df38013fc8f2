"""What is particular to OpenAI's Responses."""

import json

import pytest

from terret.core.edits import Note, Retool, SystemNote
from terret.core.tools import Tool, ToolChoice, Toolset
from terret.dialects.parsing import read
from terret.dialects.responses import RESPONSES
from tests.support.chat import call, reply
from tests.support.vendors.agent import denying

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
COUNT = {"type": "function", "name": "count", "description": "Counts.", "parameters": SCHEMA}
PATCH = {"type": "custom", "name": "patch"}
GO = {"role": "user", "content": "Go."}
BODY = {"model": "m", "input": "Go.", "tools": [COUNT, PATCH, {"type": "web_search"}]}
CITED = {"type": "output_text", "text": "It is so.", "annotations": [{"type": "url_citation", "end_index": 9}]}
NATIVE = [
    {"id": "ws_1", "type": "web_search_call", "status": "completed", "action": {"query": "q"}},
    {"id": "msg_c", "type": "message", "role": "assistant", "phase": "commentary", "content": [CITED]},
    {"id": "h_1", "type": "hologram", "size": 2**70},
]


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": "", "tools": list(tools)}


def request_of(**fields):
    return read(RESPONSES, json.dumps({**BODY, **fields}).encode()).request


def edited(*edits, **fields):
    return json.loads(RESPONSES.write_request(read(RESPONSES, json.dumps({**BODY, **fields}).encode()).document, edits))


def natively(*items, finish="stop"):
    return {**reply(finish=finish), "native": list(items)}


def test_items_that_terret_does_not_model_survive_a_retry(responses):
    first = {**reply(None, call("count", {})), "native": NATIVE}
    heard = responses.ask(BODY, first, reply(None, call("count", {"n": 2**70}, "call_2")))
    assert heard.parts[1:-1] == NATIVE == responses.vendor.seen[1]["input"][2:-2]
    assert heard.calls == [{"name": "count", "arguments": {"n": 2**70}}]


def test_items_held_behind_a_call_survive_its_repair(responses):
    held = {"id": "fc_1", "type": "function_call", "call_id": "c", "name": "count", "arguments": '{"n":"1"}', "x": 1}
    assert responses.ask(BODY, natively(held, *NATIVE)).parts[1:] == [{**held, "arguments": '{"n":1}'}, *NATIVE]


@pytest.mark.parametrize(
    "replies",
    [
        pytest.param([reply(None, call("count", {})), reply(None, call("count", {"n": 1}, "call_2"))], id="retry"),
        pytest.param([reply("So.", call("count", {})), reply("Which?")], id="retry-to-prose"),
        pytest.param([reply('<tool_call>{"name": "count", "arguments": {"n": 1}}</tool_call>')], id="rescue"),
        pytest.param([reply(None, call("count", {"n": 13}))], id="denial"),
    ],
)
def test_stored_reasoning_never_goes_back_without_its_following_item(responses, replies):
    responses.under(denying("count", "has(args.n) && args.n == 13"))
    heard = responses.ask(BODY, *replies)
    assert responses.ask(responses.vendor.following(BODY, heard), reply("Done.")).text == "Done."


def test_reasoning_that_the_server_cannot_read_is_not_sent_back(responses):
    responses.ask({**BODY, "store": False}, reply("So.", call("count", {})), reply(None, call("count", {"n": 1})))
    assert [item.get("type") for item in responses.vendor.seen[1]["input"][1:]] == [
        "message",
        "function_call",
        "function_call_output",
    ]


def test_a_refusal_in_a_later_attempt_reaches_the_client(responses):
    refusal = {"message": {"refusal": "I cannot."}, "finish_reason": "stop"}
    heard = responses.ask(BODY, reply(None, call("count", {})), refusal)
    assert heard.parts[-1]["content"] == [{"type": "refusal", "refusal": "I cannot."}]


@pytest.mark.parametrize(
    ("tool", "item", "when"),
    [
        ("local_shell", {"action": {"type": "exec", "command": ["@"], "env": {}}}, "args.command[0] == 'rm'"),
        ("shell", {"action": {"commands": ["@"]}}, "args.commands[0] == 'rm'"),
        ("apply_patch", {"operation": {"type": "delete_file", "path": "@"}}, "args.path == 'rm'"),
        ("computer", {"action": {"type": "type", "text": "@"}}, "args.actions[0].text == 'rm'"),
        ("computer", {"actions": [{"type": "type", "text": "@"}]}, "args.actions[0].text == 'rm'"),
    ],
)
def test_a_built_in_call_is_known_and_guarded(responses, tool, item, when):
    def calling(word):
        return natively({"type": f"{tool}_call", "call_id": "c", **json.loads(json.dumps(item).replace("@", word))})

    responses.under(denying(tool, when))
    body = {**BODY, "tools": [COUNT, {"type": tool}]}
    allowed = responses.ask(body, calling("ls")).parts[-1]
    assert [responses.raw] == [raw for _, _, raw in responses.vendor.sent]
    assert {**responses.ask(body, calling("rm"), calling("ls")).parts[-1], "id": allowed["id"]} == allowed
    assert responses.ask(body, calling("rm")).text == "That is not allowed."
    assert b"_call" not in responses.raw


def test_a_request_to_approve_a_remote_tool_is_guarded(responses):
    responses.under(denying("drop"))
    asking = {"type": "mcp_approval_request", "server_label": "db", "name": "drop", "arguments": "{}"}
    responses.ask({**BODY, "tools": [COUNT, {"type": "mcp"}]}, natively(asking))
    assert b"mcp_approval_request" not in responses.raw


def test_free_text_is_guarded_and_never_released_in_part(responses):
    responses.under(denying("patch", "args.input.contains('Delete')"))
    item = {"type": "custom_tool_call", "call_id": "c", "name": "patch", "status": "completed"}
    assert responses.ask(BODY, natively(item | {"input": "Add {"})).calls == [{"name": "patch", "arguments": "Add {"}]
    assert responses.ask(BODY, natively(item | {"input": "Delete"})).calls == []
    assert responses.ask(BODY, natively(item | {"input": "Add"}, finish="length")).error["code"] == "tool_call_cut_off"


def test_a_rescued_call_finds_its_namespace(responses):
    added = {"type": "additional_tools", "role": "developer", "tools": [namespace("maths", COUNT)]}
    leak = reply('<tool_call>{"name": "count", "arguments": {"n": 1}}</tool_call>')
    item = responses.ask({"model": "m", "input": [added, GO]}, leak).parts[-1]
    assert (item["type"], item["namespace"], item["name"]) == ("function_call", "maths", "count")


def test_tools_are_read_and_revised_wherever_they_stand():
    added = {"type": "additional_tools", "role": "developer", "tools": [namespace("maths", COUNT), PATCH]}
    fields = {"input": [added, GO], "tools": [{"type": "web_search"}, {"type": "computer_use_preview"}]}
    tools = request_of(**fields).tools
    assert (list(tools), tools.partial, tools["patch"].freeform) == (["computer", "count", "patch"], False, True)
    body = edited(Retool(Toolset([Tool("count", "Noted.", SCHEMA)]), "contract"), **fields)
    assert body["tools"] == [{"type": "web_search"}]
    assert body["input"][0]["tools"] == [namespace("maths", {**COUNT, "description": "Noted."})]


def test_a_name_in_two_namespaces_is_held_to_neither_schema_and_keeps_both():
    listed = [namespace("a", COUNT), namespace("b", {**COUNT, "parameters": {"type": "object"}})]
    tools = request_of(tools=listed).tools
    assert tools["count"].schema is None
    assert edited(Retool(tools, "contract"), tools=listed)["tools"] == listed


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "resp_1"},
        {"conversation": {"id": "conv_1"}},
        {"input": [GO, {"type": "item_reference", "id": "fc_1"}]},
        {"input": [GO, {"id": "fc_1"}]},
    ],
)
def test_history_on_the_server_is_known_for_what_it_is(fields):
    assert request_of(**fields).remote_history
    assert not request_of(**fields).tools.partial
    assert request_of(**fields, tools=[]).tools.partial
    assert not request_of(previous_response_id=None).remote_history


@pytest.mark.parametrize(
    ("fields", "choice"),
    [
        ({"tool_choice": "required", "parallel_tool_calls": False}, ToolChoice("required", parallel=False)),
        ({"tool_choice": {"type": "custom", "name": "patch"}}, ToolChoice("required", frozenset(["patch"]))),
        ({"tool_choice": {"type": "shell"}}, ToolChoice("required", frozenset(["shell"]))),
        ({"tool_choice": {"type": "file_search"}}, ToolChoice()),
        (
            {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [COUNT]}},
            ToolChoice(names=frozenset(["count"])),
        ),
    ],
)
def test_tool_choice_is_read(fields, choice):
    assert request_of(**fields).tool_choice == choice


def test_a_system_note_makes_no_second_system_message():
    note, rules = SystemNote("Note.", "contract"), {"role": "developer", "content": "Rules."}
    assert edited(note)["instructions"] == "Note."
    assert edited(note, instructions="Rules.")["instructions"] == "Rules.\n\nNote."
    assert edited(note, input=[rules, GO]) == {**BODY, "input": [{**rules, "content": "Rules.\n\nNote."}, GO]}


def test_a_note_on_a_screenshot_follows_it():
    shot = {"type": "computer_call_output", "call_id": "c", "output": {"type": "computer_screenshot", "file_id": "f"}}
    body = edited(Note(0, "Hint.", "regulation", "loop-hint", result=0), input=[shot, GO])
    assert body["input"] == [shot, {"role": "user", "content": "Hint."}, GO]


def test_a_background_response_has_no_draft_yet():
    assert RESPONSES.read_reply({"id": "resp_1", "status": "queued", "output": []}).drafts == ()
