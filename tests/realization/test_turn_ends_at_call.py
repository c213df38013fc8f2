"""A model that runs on past its call. The first three replies have the shape of SmolLM3-3B's on DBBench."""

import pytest

from tests.support.chat import call, reply, user
from tests.support.engine import play
from tests.support.upstream import chunks
from tests.support.written import ARGUMENTS, HERMES, MARKED, TOOLS, calls_in, rescued

SAVE = ("save", ARGUMENTS)
NEXT = '<tool_call>{"name": "save", "arguments": {"text": "P1001"}}</tool_call>'
REQUEST = {"messages": [user("Save it.")], "tools": TOOLS}
INVENTIONS = [
    "\n</think>\n\nThe team that won is P1001.",
    '\n\nThe raw result is:\n[("P1001", 40)]',
    "\n</think>\n\nThe raw result is:\n```\nP1001\n```",
    '\nResult: [{"id": "P1001"}]',
    '\n{"id": "P1001"}',
    '\nVastaus: {"id": "P1001"}',
    "\n结果：P1001",
    "\n| id |\n|---|\n| P1001 |",
    "\n<tool_response>P1001</tool_response>",
    "\nThe tool returned no rows but P1001.",
    "\nsave returned: P1001",
]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("rest", ["", f"\n{NEXT}"])
@pytest.mark.parametrize("invention", INVENTIONS)
def test_the_call_is_released_and_nothing_after_its_invented_result(invention, rest, stream):
    played = play(REQUEST, reply(HERMES + invention + rest), stream=stream)
    assert (played.told.calls, played.told.text, played.told.finish) == ([SAVE], "", "tool_calls")
    assert len(played.asked) == 1


@pytest.mark.parametrize("form", MARKED)
def test_any_format_ends_at_its_call(form):
    realized = rescued(f"Saving.\n{MARKED[form]}\nOutput: P1001\n{NEXT}")
    assert (calls_in(realized), realized.draft.text, realized.draft.finish) == ([SAVE], "Saving.\n", "stop")


@pytest.mark.parametrize("earlier", [[], [reply("")]], ids=["first attempt", "retry"])
@pytest.mark.parametrize("invention", ["\nResult: ", "\n</think>\nIt is done. ", " "])
def test_a_stream_is_abandoned_once_the_invention_is_plain(invention, earlier):
    scripted = reply(f"Saving.\n{HERMES}{invention}" + "".join(f"Row {n} returned: {n}. " for n in range(500)))
    unfinished = list(chunks(scripted, 5))[:100]  # a gate that read all of these would find the stream broken
    played = play(REQUEST, *earlier, unfinished, stream=True)
    assert (played.told.calls, played.told.finish, len(played.asked)) == ([SAVE], "tool_calls", len(earlier) + 1)
    assert "Row" not in played.told.text


def test_a_cut_inside_the_invention_does_not_cost_the_call():
    assert play(REQUEST, reply(f"{HERMES}\nResult: [1, 2", finish="length")).told.finish == "tool_calls"


def test_a_result_with_no_label_shows_in_the_call_that_uses_it():
    realized = rescued(f"{HERMES}\nViimeisin maksu on P1001.\n{NEXT}")
    assert (calls_in(realized), realized.draft.text) == ([SAVE], "")


@pytest.mark.parametrize(
    "between", ["It worked, so let me save more.", "The customer is new. Let me save that.", "=> ok"]
)
def test_prose_between_calls_that_does_more_than_lead_on_ends_the_turn(between):
    assert calls_in(rescued(f"Saving.\n{HERMES}\n{between}\n{NEXT}")) == [SAVE]


def test_figures_that_the_model_cannot_know_are_dropped():
    realized = rescued(f"Let me check.\n{HERMES}\nIt is 18 degrees in Oban.")
    assert (calls_in(realized), realized.draft.text) == ([SAVE], "Let me check.\n")


def test_a_call_that_the_server_parsed_out_of_the_invention_is_dropped():
    played = play(REQUEST, reply(f"{HERMES}\nResult: P1001", call("save", {"text": "P1001"})))
    assert played.told.calls == [SAVE]


def test_an_invention_that_repeats_itself_does_not_cost_the_call():
    played = play(REQUEST, reply(f"{HERMES}\nResult: " + "and then again " * 2000, finish="length"))
    assert (played.told.calls, len(played.asked)) == ([SAVE], 1)


def test_prose_that_only_leads_to_the_next_call_ends_nothing():
    assert len(calls_in(rescued(f"{HERMES}\nAnd now the second one.\n{NEXT}"))) == 2


def test_a_call_in_thinking_gives_way_to_the_one_that_follows():
    assert calls_in(rescued(f"{NEXT}\n</think>\n{HERMES}")) == [SAVE]
