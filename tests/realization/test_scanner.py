import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.layers.realization.scanner import Scanner
from tests.support.written import CONTEXT, ENVELOPE, HERMES, MARKED, UNMARKED, context, rescued

FORMS = [*MARKED.values(), *UNMARKED.values()]
SCRAPS = [
    *("\n", "\n\n", " ", "    ", "\r\n", "`", "```", "```json\n", "~~~\n", "> ", '"', "<", "[", "{", "}", ";", "f"),
    *("<think>", "</think>", "<tool_call>", "</tool_call>", "Saving.", "For example:", "Action: ", "save", "Let me"),
]
PART = st.one_of(
    st.sampled_from(SCRAPS),
    st.sampled_from(FORMS),
    st.builds(lambda text, end: text[:end], st.sampled_from(FORMS), st.integers(1, 90)),
)
TEXTS = st.lists(PART, min_size=1, max_size=6).map("".join)


def cleared(text, size=1, within=CONTEXT):
    scanner = Scanner(within)
    return [scanner.feed(text[at : at + size]) for at in range(0, len(text), size)]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(TEXTS, st.integers(1, 9), st.sampled_from(["stop", "length"]))
def test_any_split_streams_only_what_the_plain_reply_begins_with(text, size, finish):
    counts = cleared(text, size)
    assert counts == sorted(counts) and counts[-1] <= cleared(text, len(text))[-1]
    assert rescued(text, finish).draft.text.startswith(text[: cleared(text, len(text))[-1]])


@pytest.mark.parametrize("form", MARKED)
def test_prose_is_cleared_up_to_the_call_and_no_further(form):
    assert cleared(f"Saving.\n{MARKED[form]}")[-1] == len("Saving.\n")


def test_a_reply_that_is_only_a_call_clears_nothing():
    assert {cleared(f"\n{text}")[-1] for text in FORMS} == {0}


@pytest.mark.parametrize(
    "text",
    [
        "Plain words,\n\n  with space at the end. \n",
        "```python\ndef save(text):\n    return {'a': [1]}\n",
        '```json\n{\n  "name": "save",\n  "version": "1',
        '{"name": "Ada", "parameters": {"long": "and unfinished',
        "[1, 2, 3",
        "If a < b and <b>c</b> then [see](x) {y}.",
        "The <tool_call> tag opens a call.",
        f"It would be `{HERMES}` or so.",
        f"Like so:\n```\n{HERMES}\n",
        f"<think>\n{HERMES}",
        f"```json\n{ENVELOPE}\n```\nThat is the call, and here is a good deal more that has to be said about it all.",
        "Action: review the plan.",
    ],
)
def test_what_cannot_be_a_call_is_not_held(text):
    assert cleared(text)[-1] == len(text)


def test_ordinary_words_pass_as_they_come():
    scanner, total = Scanner(CONTEXT), 0
    for piece in ("Here", " is", " a", " plan", " to", " follow", ":\n", "\n", "1", ". ", "`ls", "`", " "):
        total += len(piece)
        assert scanner.feed(piece) == total


def test_nothing_is_held_when_no_call_may_be_made():
    assert cleared(HERMES, within=context(tool_choice="none")) == list(range(1, len(HERMES) + 1))
