"""The model-labelled cases, through the whole engine."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.chat import cases, reply
from tests.support.engine import play
from tests.support.upstream import chunks

REPORTS = cases("reports")
CALLS = cases("calls") + [case for case in REPORTS if "replies" in case]
LOOPS = cases("loops") + [case for case in REPORTS if "replies" not in case]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("case", CALLS, ids=lambda case: case["id"])
def test_the_client_gets_the_calls_that_the_model_meant(case, stream):
    played, expect = play(case["request"], *case["replies"], stream=stream), case["expect"]
    assert played.told.calls == [(call["name"], call["arguments"]) for call in expect.get("calls", [])]
    assert len(played.asked) == len(case["replies"])
    assert expect.get("content_has", "") in played.told.text
    assert expect.get("content_lacks", "\0") not in played.told.text
    assert (played.record.ending == "untouched") == (expect["outcome"] == "unchanged")


@pytest.mark.parametrize("width", [1, 5, 1000])
def test_a_healthy_stream_passes_byte_for_byte(width):
    for case in (case for case in CALLS if case["expect"]["outcome"] == "unchanged"):
        played = play(case["request"], *case["replies"], stream=True, width=width)
        assert played.told.raw == b"".join(chunks(case["replies"][0], width, usage=True)), case["id"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(CALLS), st.integers(1, 80))
def test_any_split_of_a_stream_reads_as_the_plain_reply(case, width):
    plain = play(case["request"], *case["replies"]).told
    streamed = play(case["request"], *case["replies"], stream=True, width=width).told
    assert (streamed.text, streamed.finish) == (plain.text, plain.finish)
    assert streamed.calls == plain.calls
    assert streamed.message["role"] == "assistant"


@pytest.mark.parametrize("case", LOOPS, ids=lambda case: case["id"])
def test_loops_are_noticed_and_progress_is_left_alone(case):
    played = play(case["request"], reply("I will take another route."))
    hinted = played.asked[0]["messages"][-1] != case["request"]["messages"][-1]
    assert hinted == (case["expect"]["outcome"] == "intervene")
