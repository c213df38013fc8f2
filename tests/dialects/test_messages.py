"""What is particular to Anthropic's Messages."""

import json

import pytest

from terret.core.edits import Note, ReplaceEntry, Retool, SystemNote
from terret.core.tools import Tool, ToolChoice, Toolset
from terret.dialects.messages import MESSAGES
from terret.dialects.parsing import read
from tests.support.chat import call, reply
from tests.support.vendors.agent import denying

CACHED = {"cache_control": {"type": "ephemeral"}}
COUNT = {
    "name": "count",
    "input_schema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
}
BASH = {"type": "bash_20250124", "name": "bash"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
BODY = {"model": "m", "messages": [{"role": "user", "content": "Go."}], "tools": [COUNT, BASH, SEARCH]}
NATIVE = [
    {"type": "redacted_thinking", "data": "opaque"},
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}},
    {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [{"encrypted_content": "e"}]},
    {"type": "text", "text": "It is so.", "citations": [{"type": "web_search_result_location", "cited_text": "so"}]},
    {"type": "hologram", "size": 2**70},
]


def request_of(**fields):
    return read(MESSAGES, json.dumps({**BODY, **fields}).encode()).request


def edited(*edits, **fields):
    return json.loads(MESSAGES.write_request(read(MESSAGES, json.dumps({**BODY, **fields}).encode()).document, edits))


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def test_blocks_that_terret_does_not_model_survive_a_retry(messages):
    first = {**reply(" Counting.", call("count", {})), "native": NATIVE}
    heard = messages.ask(BODY, first, reply(None, call("count", {"n": 2**70}, "call_2")))
    assert heard.parts[1:-2] == NATIVE == messages.vendor.seen[1]["messages"][1]["content"][1:-2]
    assert heard.calls == [{"name": "count", "arguments": {"n": 2**70}}]


def test_blocks_held_behind_a_call_survive_its_repair_but_for_signed_ones(messages):
    held = [
        {"type": "tool_use", "id": "t1", "name": "count", "input": {"n": "1"}, "caller": {"type": "direct"}},
        *NATIVE,
    ]
    heard = messages.ask(BODY, {**reply(finish="tool_calls"), "native": held})
    assert heard.parts[1:] == [{**held[0], "input": {"n": 1}}, *NATIVE[1:]]


def test_a_denial_comes_after_everything_that_stays(messages):
    messages.under(denying("count"))
    heard = messages.ask(BODY, {**reply(None, call("count", {"n": 1})), "native": NATIVE})
    assert heard.parts[1:] == [*NATIVE, text("\n\nThat is not allowed.")]


@pytest.mark.parametrize("reason", ["pause_turn", "refusal", "compaction"])
def test_a_turn_that_owes_no_answer_is_not_taken_for_empty(messages, reason):
    messages.ask(BODY, reply(finish=reason))
    assert [messages.raw] == [raw for _, _, raw in messages.vendor.sent]


@pytest.mark.parametrize(("tools", "name"), [([BASH], "bash"), ([{"type": "browser_toolset_20260801"}], "navigate")])
def test_a_vendor_tool_that_the_client_runs_is_known_and_guarded(messages, tools, name):
    messages.under(denying(name, "args.command == 'rm'"))
    body = {**BODY, "tools": [COUNT, *tools]}
    messages.ask(body, reply(None, call(name, {"command": "ls"})))
    assert [messages.raw] == [raw for _, _, raw in messages.vendor.sent]
    assert messages.ask(body, reply(None, call(name, {"command": "rm"}))).calls == []


def test_only_tools_that_the_client_runs_are_listed():
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {**COUNT, "name": "later"}}}
    tools = request_of(messages=[*BODY["messages"], {"role": "system", "content": [added]}]).tools
    assert (list(tools), tools.partial) == (["count", "bash", "later"], False)


def test_a_continued_thread_has_remote_history_and_keeps_its_system_prompt():
    thread = {"type": "continue", "previous_message_id": "msg_1"}
    request = request_of(thread=thread, tools=[])
    assert request.remote_history
    assert request.tools.partial
    assert "system" not in edited(SystemNote("Note.", "contract"), thread=thread)
    assert not request_of(thread={"type": "create"}).remote_history


@pytest.mark.parametrize(
    ("given", "choice"),
    [
        ({"type": "auto", "disable_parallel_tool_use": True}, ToolChoice(parallel=False)),
        ({"type": "any"}, ToolChoice("required")),
        ({"type": "none"}, ToolChoice("none")),
        ({"type": "tool", "name": "count"}, ToolChoice("required", frozenset(["count"]))),
    ],
)
def test_tool_choice_is_read(given, choice):
    assert request_of(tool_choice=given).tool_choice == choice


def test_a_note_reads_the_same_wherever_the_breakpoint_is():
    note = Note(0, "Hint.", "skills", "skill")
    assert edited(note)["messages"][0]["content"] == [text("Go."), text("\n\nHint.")]
    cached = [{"role": "user", "content": [text("Go.", **CACHED)]}]
    assert edited(note, messages=cached)["messages"][0]["content"] == [text("Go.", **CACHED), text("\n\nHint.")]


def test_results_stay_first_and_the_first_system_block_too():
    results = [{"type": "tool_result", "tool_use_id": name, "content": "x", **CACHED} for name in "ab"]
    body = edited(
        Note(0, "After.", "skills", "skill"),
        Note(0, "Inside.", "regulation", "remedy", result=1),
        SystemNote("Note.", "contract"),
        messages=[{"role": "user", "content": results}],
        system=[text("You are.", **CACHED)],
    )
    assert body["messages"][0]["content"] == [results[0], {**results[1], "content": "x\n\nInside."}, text("\n\nAfter.")]
    assert body["system"] == [text("You are.", **CACHED), text("Note.")]


def test_a_hidden_tool_leaves_its_breakpoint_and_vendor_tools_get_no_description():
    body = edited(Retool(Toolset([Tool("bash", "Careful.")]), "contract"), tools=[SEARCH, BASH, COUNT | CACHED])
    assert body["tools"] == [SEARCH, BASH | CACHED]


def test_a_result_turned_into_text_keeps_its_image_and_breakpoint():
    image = {"type": "image", "source": {"type": "base64", "data": "AA=="}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [text("x"), image], **CACHED}
    body = edited(ReplaceEntry(0, "user", "It said x."), messages=[{"role": "user", "content": [result]}])
    assert body["messages"] == [{"role": "user", "content": [text("It said x."), image | CACHED]}]


def test_cached_tokens_count_as_prompt():
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 2, "cache_read_input_tokens": 4, "output_tokens": 8}
    counted = MESSAGES.read_reply({"usage": usage}).usage
    assert (counted.prompt, counted.cached, counted.completion) == (7, 4, 8)
