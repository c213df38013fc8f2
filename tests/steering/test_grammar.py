import json
import re

import jsonschema
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from terret.layers.grammar_pattern import grammar_pattern
from terret.policy.patterns import Pattern
from tests.support.chat import assistant, call, reply, system, tool, user
from tests.support.engine import play
from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent

GO = tool("go", {"to": {"type": "string"}, "via": {"type": "array", "items": {"type": "string"}}})
BODY = {"messages": [user("Find the key.")], "tools": [tool("look"), GO]}
EMULATED = {"constrain": True, "emulate_tools": True}
GAME = {"name": "game", "forms": {"line": "ACTION:", "tool": "act", "parameter": "command"}}
PLAYED = {"messages": [system("Play."), user("Begin."), assistant("ACTION: look"), user("COMMANDS: open; take key")]}
COMMANDS = {"act": {"command": {"values": "history.last().text.capture('COMMANDS: (.*)').split('; ')"}}}
PATTERNS = [
    r"(?i)^select\b",
    r"^(?i:up|é)date `a\.+` .*$",
    r"^\d{1,2}-[^a\s]+?$|^\"\\(x|\n)*\z",
    r"(?s)\A(?P<word>[[:alpha:]\]]{2}).",
]

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def policy(realization, rule, **sections):
    return json.dumps({"version": 1, "realization": realization, "steering": [{"name": "s", **rule}], **sections})


def game(rule=None, syntax=GAME, **sections):
    return policy({"constrain": True}, rule or {"only": ["act"], "narrow": COMMANDS}, actions=[syntax], **sections)


def allows(asked, value):
    return jsonschema.Draft7Validator(asked["response_format"]["json_schema"]["schema"]).is_valid(value)


def as_json(name, **arguments):
    return {"name": name, "arguments": arguments}


def test_the_grammar_holds_what_steering_allows_and_the_prompt_does_not_change():
    narrow = {"go": {"to": {"values": ["hall"]}, "via": {"pattern": "^s"}}}
    draft = reply(json.dumps(as_json("go", to="hall", via=["stairs"])))
    (asked,) = play(BODY, draft, policy=policy(EMULATED, {"only": ["go"], "narrow": narrow})).asked
    (free,) = play(BODY, draft, policy=policy(EMULATED, {})).asked
    strays = [as_json("go", to="attic", via=[]), as_json("go", to="hall", via=["lift"]), as_json("go", via=[])]
    strays += as_json("look"), as_json("reply", text="No.")
    assert allows(asked, as_json("go", to="hall", via=["stairs"])) and asked["messages"] == free["messages"]
    assert not any(allows(asked, stray) for stray in strays) and all(allows(free, stray) for stray in strays)


def test_the_grammar_holds_a_pattern_on_listed_values_and_requires_the_whole_of_a_path():
    stop = {"type": ["object", "null"], "properties": {"at": {"enum": ["stairs", "lift"]}}}
    body, rule = {**BODY, "tools": [tool("go", {"stop": stop})]}, {"narrow": {"go": {"stop.at": {"pattern": "air"}}}}
    allowed = as_json("go", stop={"at": "stairs"})
    (asked,) = play(body, reply(json.dumps(allowed)), policy=policy(EMULATED, rule)).asked
    strays = as_json("go", stop={"at": "lift"}), as_json("go", stop=None), as_json("go")
    assert allows(asked, allowed) and not any(allows(asked, stray) for stray in strays)


def test_without_only_the_grammar_leaves_room_for_a_plain_reply():
    rule = {"narrow": {"go": {"to": {"values": ["hall"]}}}}
    (asked,) = play(BODY, reply(json.dumps(as_json("look"))), policy=policy(EMULATED, rule)).asked
    assert allows(asked, as_json("reply", text="No.")) and not allows(asked, as_json("go", to="attic"))


def test_with_native_tools_the_retry_of_a_stray_call_is_constrained():
    drafts = reply(None, call("go", {})), reply(json.dumps(as_json("look")))
    played = play(BODY, *drafts, policy=policy({"constrain": True}, {"only": ["look"]}))
    assert "response_format" not in played.asked[0] and not allows(played.asked[1], as_json("go"))
    assert played.told.calls == [("look", {})]


@pytest.mark.parametrize("source", PATTERNS)
@settings(derandomize=True, max_examples=30)
@given(st.text('selctSLup"\\\n`aÉ. 1-x]', max_size=6), st.sampled_from(["", "SeLect ", "Édate `a..` ", "12-", '"\\']))
@example("", "select")
def test_the_grammar_matches_the_json_text_of_every_value_that_the_pattern_does(source, tail, head):
    matched = re.fullmatch(grammar_pattern(source), json.dumps(head + tail, ensure_ascii=False)[1:-1])
    assert bool(matched) == Pattern(source.replace(r"\b", "")).search(head + tail)


@pytest.mark.parametrize("text", ['select "a"', "select \\", "select\na"])
def test_the_grammar_lets_nothing_break_the_json_string(text):
    assert not re.fullmatch(grammar_pattern(PATTERNS[0]), text)


@pytest.mark.parametrize(
    "source", ["select", "^a|b", "^(a$|b)", "(?m)^a", r"^\Qa\E", r"^a\B", r"^\x01", r"^a\b*", "^$"]
)
def test_a_pattern_that_a_grammar_cannot_take_is_left_to_validation(source):
    assert grammar_pattern(source) is None


@both_ways
@pytest.mark.parametrize("thought", ["", "<think>The key.</think>\n"])
def test_a_text_agent_is_held_to_json_and_gets_its_own_syntax(thought, stream):
    played = play(PLAYED, reply(thought + '{\n "command": "take key"}'), policy=game(), stream=stream)
    (asked,) = played.asked
    assert (played.told.text, played.told.calls, played.told.finish) == (f"{thought}ACTION: take key", [], "stop")
    assert allows(asked, {"command": "open"}) and not allows(asked, {"command": "fly"})
    assert asked["messages"] == PLAYED["messages"]


@both_ways
@pytest.mark.parametrize("vendor", VENDORS)
def test_no_dialect_shows_a_text_agent_the_json(vendor, stream, tmp_path):
    agent = Agent(VENDORS[vendor](), stream, tmp_path)
    agent.under(json.loads(game()))
    history = {
        "messages": {"max_tokens": 9, "messages": PLAYED["messages"][1:]},
        "responses": {"input": PLAYED["messages"]},
    }
    assert agent.ask({"model": "m", **history[vendor]}, reply('{"command": "open"}')).text == "ACTION: open"
    assert b"command" not in agent.raw


def test_a_text_agent_that_may_answer_keeps_that_way_out():
    played = play(
        PLAYED,
        reply(json.dumps(as_json("reply", text="Done."))),
        policy=game({"narrow": COMMANDS}, GAME | {"answer": "ANSWER:"}),
    )
    assert played.told.text == "ANSWER: Done." and allows(played.asked[0], as_json("act", command="open"))


@pytest.mark.parametrize(
    "first",
    [reply("ACTION: fly"), reply("{"), {"status": 400, "error": {"message": "failed to parse grammar"}}],
    ids=["ignored", "cut by a stop sequence", "refused"],
)
def test_a_text_agent_goes_on_freely_where_the_grammar_fails(first):
    played = play(PLAYED, first, reply("ACTION: open"), policy=game())
    assert played.told.text == "ACTION: open" and "response_format" not in played.asked[1]


def test_guards_judge_the_action_that_the_json_becomes():
    guards = [{"name": "g", "tool": "act", "when": "args.command == 'open'", "effect": "deny", "say": "No."}]
    assert play(PLAYED, reply('{"command": "open"}'), policy=game(guards=guards)).told.text == "No."


def test_a_text_agent_is_free_on_a_turn_that_nothing_narrows():
    assert "response_format" not in play(PLAYED, reply("ACTION: open"), policy=game({"say": "Go on."})).asked[0]


@pytest.mark.parametrize("count", ["007", "9" * 30, "²"])
def test_braces_that_are_text_to_the_policy_are_text_to_the_grammar(count):
    assert re.fullmatch(grammar_pattern(f"^a{{{count}}}$") or ".*", f"a{{{count}}}")
