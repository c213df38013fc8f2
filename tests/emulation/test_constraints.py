import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from terret.engine.reply_tool import ReplyText
from terret.layers.grammar_schema import grammar_schema
from terret.server.turn_summary import actions
from tests.support.chat import assistant, call, reply, step, tool, user
from tests.support.engine import play
from tests.support.upstream import told
from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent

NATIVE = json.dumps({"version": 1, "realization": {"constrain": True}})
EMULATED = json.dumps({"version": 1, "realization": {"constrain": True, "emulate_tools": True}})
COUNT = tool("count", {"to": {"type": "integer", "maximum": 100}}, ["to"])
BODY = {"messages": [user("Count to three.")], "tools": [COUNT, tool("rest")]}
PROSE = 'It is "three" — 三 😀.\nC:\\new'

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def written(name, **arguments):
    return reply(json.dumps({"name": name, "arguments": arguments}))


def allowed(asked):
    branches = asked["response_format"]["json_schema"]["schema"]["anyOf"]
    return [name for branch in branches for name in branch["properties"]["name"]["enum"]]


@both_ways
def test_an_emulated_call_is_held_to_the_tools_and_arrives_as_a_native_one(stream):
    played = play(BODY, written("count", to=3), policy=EMULATED, stream=stream)
    (asked,) = played.asked
    assert (played.told.calls, played.told.text) == ([("count", {"to": 3})], "")
    assert allowed(asked) == ["count", "rest", "reply"] and "tools" not in asked
    assert '"name": "reply"' in asked["messages"][0]["content"]
    assert "constrain" in actions(played.record)


@pytest.mark.parametrize("width", [1, 3, 1000])
def test_a_plain_reply_streams_as_prose(width):
    played = play(BODY, written("reply", text=PROSE), policy=EMULATED, stream=True, width=width)
    assert (played.told.text, played.told.calls, played.told.finish) == (PROSE, [], "stop")
    assert told(200, played.early).text == PROSE


@both_ways
@pytest.mark.parametrize("vendor", VENDORS)
def test_no_dialect_shows_the_client_the_reply_tool(vendor, stream, tmp_path):
    agent = Agent(VENDORS[vendor](), stream, tmp_path)
    agent.under(json.loads(EMULATED))
    schema = COUNT["function"]["parameters"]
    body = {
        "messages": {"max_tokens": 9, "messages": [user("Hi.")], "tools": [{"name": "count", "input_schema": schema}]},
        "responses": {"input": [user("Hi.")], "tools": [{"type": "function", "name": "count", "parameters": schema}]},
    }[vendor] | {"model": "m"}
    assert agent.ask(body, written("reply", text=PROSE)).text == PROSE
    assert b"arguments" not in agent.raw
    asked = agent.vendor.seen[0]
    assert (asked.get("text") or asked["output_config"])["format"]["schema"]["anyOf"]
    assert agent.ask(body, written("count", to=3)).calls == [{"name": "count", "arguments": {"to": 3}}]


@given(st.text(), st.booleans(), st.integers(1, 9), st.sampled_from([None, 2]))
def test_any_text_is_unwrapped_whole_however_it_is_split(text, escaped, width, indent):
    wire = json.dumps({"name": "reply", "arguments": {"text": text}}, ensure_ascii=escaped, indent=indent)
    decoder = ReplyText("reply")
    assert "".join(decoder.feed(wire[at : at + width]) for at in range(0, len(wire), width)) == text


@both_ways
@pytest.mark.parametrize("text", ["Three.", '{"name": "Ada"}', "```python\nprint(3)\n```", "{", "`"])
def test_prose_from_a_server_that_ignores_the_constraint_is_kept(text, stream):
    assert play(BODY, reply(text), policy=EMULATED, stream=stream).told.text == text


@both_ways
@pytest.mark.parametrize("policy", [EMULATED, NATIVE], ids=["emulated", "native"])
def test_a_call_of_the_reply_tool_in_another_form_is_prose_too(policy, stream):
    first = reply(None, call("count", {}))
    played = play(BODY, first, reply(None, call("reply", {"text": "To what?"})), policy=policy, stream=stream)
    assert (played.told.text, played.told.calls, played.told.finish) == ("To what?", [], "stop")


def test_the_reply_tool_never_takes_the_name_of_the_clients_own():
    body = {**BODY, "tools": [tool("reply", {"text": {"type": "string"}})]}
    played = play(body, written("reply", text="Thanks."), policy=EMULATED)
    assert played.told.calls == [("reply", {"text": "Thanks."})]
    assert allowed(played.asked[0]) == ["reply", "reply_in_words"]


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"tool_choice": "required"}, ["count", "rest"]),
        ({"tool_choice": {"type": "function", "function": {"name": "rest"}}}, ["rest"]),
        ({"tool_choice": "none"}, ["reply"]),
        ({"messages": [*BODY["messages"], assistant("3."), user("No tool was called.")]}, ["count", "rest"]),
        ({"messages": [*BODY["messages"], assistant("3."), user("Thanks. And now?")]}, ["count", "rest", "reply"]),
    ],
)
def test_the_constraint_follows_the_client_and_the_prompt_does_not(change, names):
    asked = play(BODY | change, written(names[0]), policy=EMULATED).asked[0]
    assert allowed(asked) == names
    assert asked["messages"][:2] == play(BODY, written("rest"), policy=EMULATED).asked[0]["messages"]


def test_earlier_calls_are_shown_in_the_form_that_is_allowed():
    body = BODY | {"messages": [*BODY["messages"], *step("count", {"to": 3}, "1 2 3")]}
    shown = play(body, written("rest"), policy=EMULATED).asked[0]["messages"][2]
    assert shown == assistant('{"name": "count", "arguments": {"to": 3}}')


def test_the_clients_own_format_is_not_replaced():
    wanted = {"response_format": {"type": "json_object"}}
    assert wanted.items() <= play(BODY | wanted, reply("{}"), policy=EMULATED).asked[0].items()


@both_ways
def test_with_native_tools_only_the_retry_of_an_invalid_call_is_constrained(stream):
    played = play(BODY, reply(None, call("count", {})), written("count", to=3), policy=NATIVE, stream=stream)
    first, retry = played.asked
    assert played.told.calls == [("count", {"to": 3})]
    assert "response_format" not in first and retry["tools"] == first["tools"]
    assert allowed(retry) == ["count", "rest", "reply"] and '"reply"' in retry["messages"][-1]["content"]


@both_ways
@pytest.mark.parametrize(
    "refusal",
    [
        {"status": 400, "error": {"message": "JSON schema conversion failed:\nUnrecognized schema"}},
        {"status": 500, "error": {"message": "failed to load model vocabulary required for format"}},
        {"status": 400, "error": {"message": "This response_format type is unavailable now"}},
    ],
)
def test_a_refused_constraint_is_dropped_and_the_turn_goes_on(refusal, stream):
    played = play(BODY, refusal, written("reply", text="Three."), policy=EMULATED, stream=stream)
    first, second = played.asked
    assert played.told.text == "Three." and "constraint-refused" in actions(played.record)
    assert second == {key: value for key, value in first.items() if key != "response_format"}


@pytest.mark.parametrize(("status", "message", "asks"), [(429, "Slow down.", 1), (400, "Bad grammar.", 2)])
def test_other_errors_and_a_second_refusal_pass_through(status, message, asks):
    played = play(BODY, {"status": status, "error": {"message": message}}, policy=EMULATED)
    assert (played.record.status, len(played.asked)) == (status, asks)


def test_a_bound_is_left_to_validation_so_that_no_value_is_bent_to_fit():
    played = play(BODY, written("count", to=500), written("reply", text="I cannot."), policy=EMULATED)
    schema = played.asked[0]["response_format"]["json_schema"]["schema"]
    jsonschema.validate({"name": "count", "arguments": {"to": 500}}, schema)
    assert (played.told.calls, played.told.text) == ([], "I cannot.")


TREE = {"properties": {"twigs": {"type": "array", "items": {"$ref": "#"}}, "leaf": {"$ref": "#/$defs/leaf"}}}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (TREE | {"$defs": {"leaf": {"enum": [1]}}}, {"twigs": [{"twigs": [{"leaf": 1}]}]}, {"twigs": [{"leaf": 2}]}),
        ({"type": ["string", "null"], "pattern": "(?<=a)b"}, None, 3),
        ({"type": "integer", "nullable": True}, None, "3"),
        ({"oneOf": [{"const": "a"}, {"type": "array", "prefixItems": [{}]}]}, [1, "b"], "b"),
        ({"properties": {"a": {}}, "required": ["b"], "anyOf": [{"required": ["c"]}]}, {"b": 1, "c": 2}, {"a": 1}),
        ({"type": "object", "additionalProperties": {"type": "string"}}, {"any": "key"}, []),
        ({"properties": {"a": {"$ref": "https://example.org/a"}, "b": {"type": "text"}}}, {"a": 1, "b": 2}, {"c": 3}),
    ],
)
def test_a_grammars_schema_keeps_the_shape_and_nothing_that_servers_refuse(schema, valid, invalid):
    simple = grammar_schema(schema)
    validator = jsonschema.Draft202012Validator(simple)
    assert validator.is_valid(valid) and not validator.is_valid(invalid)
    assert not any(word in json.dumps(simple) for word in ("$ref", "pattern", "oneOf", "prefixItems"))


@pytest.mark.parametrize(("stream", "width"), [(False, 1), (True, 1), (True, 6), (True, 1000)])
def test_a_reply_is_unwrapped_after_thinking_that_the_server_left_in_the_text(stream, width):
    thinking = "<think>\nA greeting.\n</think>"
    text = thinking + "\n" + written("reply", text=PROSE)["message"]["content"]
    assert play(BODY, reply(text), policy=EMULATED, stream=stream, width=width).told.text == thinking + PROSE
    text = thinking + "\n" + written("count", to=3)["message"]["content"]
    assert play(BODY, reply(text), policy=EMULATED, stream=stream, width=width).told.calls == [("count", {"to": 3})]


@both_ways
def test_a_reply_is_unwrapped_whatever_the_order_of_its_keys(stream):
    text = json.dumps({"arguments": {"text": PROSE}, "name": "reply"})
    assert play(BODY, reply(text), policy=EMULATED, stream=stream).told.text == PROSE
