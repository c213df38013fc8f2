import re

import pytest
from msgspec.structs import replace

from terret.core.findings import CUT_OFF, Repair
from terret.core.messages import Call, Draft
from terret.core.tools import Tool, Toolset
from terret.layers.realization.realize import realize
from terret.layers.realization.tool_names import resolve
from terret.policy.rules import Rules
from terret.policy.sections.realization import Realization
from tests.support.chat import assistant, call, context_of, draft_of, reply, tool, user
from tests.support.realizing import kinds

NAMES = ("read_file", "search", "Search", "mcp__wiki__find", "mcp__mail__find", "mcp__mail__send", "lock_door")
TOOLS = Toolset(map(Tool, NAMES))
NAMED = {"type": "function", "function": {"name": "a"}}


def context(rules=None, **request):
    return context_of({"messages": [user("Go.")], "tools": [tool("a"), tool("b")], **request}, rules)


@pytest.mark.parametrize(
    "name",
    [
        *("functions.read_file", "functions.read_file:0", "default_api:read_file", "tools/read_file", " read_file\n"),
        *("readFile", "Read-File", "READ_FILE", "read_file<|channel|>commentary", "read_file()", "read_fileread_file"),
        *("<tool_call>read_file", "to=functions.read_file json", '"read_file"', "[TOOL_CALLS]read_file"),
    ],
)
def test_a_name_is_known_under_its_wrapping(name):
    assert resolve(name, TOOLS) == "read_file"


@pytest.mark.parametrize(
    "name", ["read_files", "unlock_door", "door", "SEARCH", "find", "mcp__chat__send", "x.search", ""]
)
def test_no_tool_is_picked_by_resemblance(name):
    assert resolve(name, TOOLS) is None


@pytest.mark.parametrize("rest", ['<|message|>{"a": 1}', "<arg_key>a</arg_key><arg_value>1", '("a")', "\nsearch"])
def test_a_name_that_holds_more_is_not_trimmed(rest):
    assert resolve("read_file" + rest, TOOLS) is None


def test_a_server_name_that_was_left_out_is_put_back_if_only_one_fits():
    assert resolve("send", TOOLS) == "mcp__mail__send"


def test_an_unknown_name_is_a_fault_only_if_every_tool_is_listed():
    draft = draft_of(reply(None, call("c", {})))
    assert realize(draft, context()).findings[0].say == 'There is no tool named "c". The tools are: a, b.'
    for unlisted in (context(tools=[]), replace(context(), tools=Toolset([Tool("C")], partial=True))):
        result = realize(draft, unlisted)
        assert result.draft is draft and not result.findings


def test_missing_and_repeated_ids_get_derived_ones():
    draft = draft_of(reply(None, *(call("a", {}, given) for given in ("x", "x", "", ""))))
    ids = [one.id for one in realize(draft, context()).draft.calls]
    assert ids[0] == "x" and len(set(ids)) == 4
    assert all(re.fullmatch("[A-Za-z0-9]{9}", made) for made in ids[1:])
    assert ids == [one.id for one in realize(draft, context()).draft.calls]
    assert ids != [one.id for one in realize(draft, context(messages=[user("Other.")])).draft.calls]


@pytest.mark.parametrize(
    ("scripted", "request_", "finish"),
    [
        (reply(None, call("a", {}), finish="stop"), {}, "calls"),
        (reply(None, call("a", {}), finish="stop"), {"tool_choice": NAMED}, "stop"),
        (reply(None, call("a", {}), finish="unheard-of"), {}, "unknown"),
        (reply(None, call("a", {}), finish="tool_call"), {}, "calls"),
        (reply("Done.", finish="tool_calls"), {}, "stop"),
    ],
)
def test_the_finish_reason_goes_with_the_reply(scripted, request_, finish):
    assert realize(draft_of(scripted), context(**request_)).draft.finish == finish


@pytest.mark.parametrize(
    ("scripted", "request_"),
    [
        (reply("No."), {"tool_choice": "required"}),
        (reply(None, call("a", {})), {"tool_choice": "none"}),
        (reply(None, call("b", {})), {"tool_choice": NAMED}),
        (reply(None, call("a", {}), call("b", {}, "2")), {"parallel_tool_calls": False}),
    ],
)
def test_a_choice_that_the_server_ignored_is_retried(scripted, request_):
    assert kinds(realize(draft_of(scripted), context(**request_))) == ["tool-choice"]


def test_a_call_that_the_server_announces_and_does_not_send_is_asked_for_once():
    (lost,) = realize(draft_of(reply("First, the file.", finish="tool_calls")), context()).findings
    assert (lost.kind, lost.once) == ("unclear", True)


def test_an_empty_reply_is_a_fault_unless_it_has_a_reason():
    assert kinds(realize(Draft(" \n"), context())) == ["empty"]
    for draft in (Draft(foreign=True), Draft(finish="filter"), Draft(finish="length", reasoning="Hm")):
        assert kinds(realize(draft, context(tool_choice="required"))) == []
    assert kinds(realize(Draft(), context(messages=[user("Go."), assistant("Done.")]))) == []


@pytest.mark.parametrize(
    ("text", "announces"),
    [
        ("The test fails. Let me read the file:", True),
        ("Now I'll run the tests.", True),
        ("Done. Let me know if you need more.", False),
        ("I'll book it once you confirm.", False),
        ("I'll check. It is 5 degrees.", False),
        ("I will not do that.", False),
        ("Understood. Opening the plan now.", True),
        ("Opening hours are nine to five.", False),
        ("Katsotaan ensin tiedosto:", True),
        ("Je vais lire le fichier.", True),
        ("Ich werde das nicht tun.", False),
        ("好的。我来看一下文件。", True),
        ("文件没有问题。", False),
        ("では、計画を読みます。", True),
        ("Сейчас открою план.", True),
        ("One moment while I open the plan.", True),
        ("Running total: 42.", False),
        ("Looking good!", False),
    ],
)
def test_an_announced_action_is_retried_once_if_the_policy_asks(text, announces):
    rules = Rules(realization=Realization(retry_announcements=True))
    assert [finding.once for finding in realize(Draft(text), context(rules)).findings] == [True] * announces
    assert realize(Draft(text), context()).findings == ()


def test_a_runaway_is_cut_where_a_stream_would_have_stopped():
    endless = "and then again " * 2000
    prose = realize(Draft(endless), context())
    assert kinds(prose) == ["runaway"] and 0 < len(prose.draft.text) < len(endless)
    assert realize(Draft(prose.draft.text, finish="length"), context()) == prose
    cut = reply(None, call("a", '{"x": "' + endless), finish="length")
    assert kinds(realize(draft_of(cut), context())) == ["runaway", CUT_OFF]


def test_a_call_behind_runaway_prose_is_never_released():
    assert CUT_OFF in kinds(realize(draft_of(reply("and then again " * 2000, call("a", '{"x": "b'))), context()))


def test_free_text_is_kept_as_it_is_and_taken_out_of_json():
    custom = context(tools=[{"type": "custom", "custom": {"name": "patch"}}])
    draft = Draft(calls=(Call("1", "patch", '{"a": ', freeform=True, origin=0),), finish="calls")
    assert realize(draft, custom).draft is draft
    assert kinds(realize(replace(draft, finish="length"), custom)) == [CUT_OFF]
    assert realize(draft_of(reply(None, call("patch", {"input": '{"a": '}, "1"))), custom).draft == draft


def test_the_policy_adjusts_a_call_under_its_real_name_before_types_are_repaired():
    def adjust(given):
        renamed = replace(given, arguments=given.arguments.replace("qty", "n"))
        return (renamed, [Repair("alias")]) if given.name == "a" and renamed != given else (given, [])

    typed = context(tools=[tool("a", {"n": {"type": "integer"}})])
    result = realize(draft_of(reply(None, call("functions.a", "{'qty': '2'}"))), typed, adjust)
    assert result.draft.calls[0].arguments == '{"n":2}'
    assert [(repair.kind, repair.call) for repair in result.repairs] == [
        ("json", 0),
        ("name", 0),
        ("alias", 0),
        ("type", 0),
    ]


def test_with_several_choices_text_is_rescued_only_under_emulation():
    draft = Draft('<tool_call>{"name": "a", "arguments": {}}</tool_call>')
    assert realize(draft, context(n=2)).draft is draft
    assert realize(draft, replace(context(n=2), emulating=True)).draft.calls[0].name == "a"
