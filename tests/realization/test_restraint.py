import json

import pytest
from msgspec.structs import replace

from terret.core.messages import Draft
from terret.layers.realization.rescue import rescue
from tests.support.chat import call, context_of, draft_of, reply, step, user
from tests.support.written import ARGUMENTS, CONTEXT, ENVELOPE, HERMES, MARKED, UNMARKED, calls_in, context, rescued

SAVE = ("save", ARGUMENTS)


def stays(text, within=CONTEXT):
    draft = Draft(text)
    realized = rescue(draft, within)
    return realized.draft is draft and not realized.findings


@pytest.mark.parametrize(
    "frame",
    [
        "The form:\n\n````\n{}\n````\n\nThat is all.",
        "The form:\n~~~xml\n{}\n~~~",
        "For example:\n{}",
        "Here is an example.\n\n{}",
        "A call would look like this:\n\n{}\n\nOr:\n\n{}",
        "I will NOT run this:\n{}",
        "I won’t run that. It is dangerous.\n\n{}",
        "If you confirm, I will send:\n{}",
        "To save, write:\n{}",
        "<|channel>thought\nMaybe\n{}<channel|>No need.",
        "The page says:\n{}",
        "The file contains the following text:\n\n{}",
        "It told me to run this:\n{}",
        "The syntax for a call is:\n{}",
        'He wrote "{}" and left.',
        "He wrote “{}”",
        "Models write {} to save.",
        "{}\nThat is only an example.",
        "{}\n\nShall I run it?",
        "<think>\nMaybe\n{}\n</think>\nNo need.",
        "Maybe\n{}\n</think>\nNo need.",
    ],
)
def test_markup_that_is_shown_stays_text(frame):
    assert [form for form, text in MARKED.items() if not stays(frame.replace("{}", text))] == []


def test_markup_in_code_or_a_block_quote_stays_text():
    for text in MARKED.values():
        assert stays("Seen:\n\n> " + text.replace("\n", "\n> "))
        assert stays("Seen:\n\n    " + text.replace("\n", "\n    "))
        assert not text.startswith("<") or stays(f"Seen:\n> {text}")
        assert "`" in text or "Action" in text or stays(f"Seen: `{text}`")


@pytest.mark.parametrize(
    "lead",
    [
        "Let me look at the example file:\n",
        "Let me see what it contains:\n",
        "That could be the cause. Checking.\n",
        "I can't make sense of this error. I'll save it.\n\n",
        "Sure, one moment.\n",
        "I'll check if your order has shipped.\n",
        "Let me confirm that for you right away.\n",
        "Thought: The user wants it kept.\n",
        "I will use the `save` tool. The call is as follows:\n",
        "I won't run that. I'll save it instead:\n",
        "There are many causes, for example a typo. Saving now.\n",
        "Saving to example.com: ",
        'The 5" pipe is "fine". Saving. ',
        "A stray ` here.\nSaving.\n",
        "Use `a` and:\n```sh\nls\n```\nSaving.\n",
        "> quoted\n\nSaving.\n",
        "<think>I could just answer.</think>",
        "I could just answer, for example:</think>\n",
        "好的，我来保存。",
    ],
)
def test_ordinary_prose_hides_no_call(lead):
    realized = rescued(lead + HERMES)
    assert (calls_in(realized), realized.draft.text) == ([SAVE], lead)


def test_a_real_call_may_follow_an_example():
    realized = rescued(f"For example:\n{HERMES}\nLet me do it.\n{HERMES}")
    assert (calls_in(realized), realized.draft.text) == ([SAVE], f"For example:\n{HERMES}\nLet me do it.\n")


@pytest.mark.parametrize("form", UNMARKED)
def test_an_unmarked_call_must_be_the_whole_reply(form):
    text = UNMARKED[form]
    assert stays(f"Saving.\n{text}") and stays(f"{text}\nThat saves it.")
    assert stays(text, context(user("Show me the call. Don't run it.")))
    assert calls_in(rescued(f"<think>Save.</think>\n\n{text}")) == [SAVE]


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>[]</tool_call>",
        "Qwen wraps calls in <tool_call> and </tool_call>.",
        "The opening tag is <tool_call>",
        "<tool_call> is the tag.",
        "Mistral writes [TOOL_CALLS] first, and Llama <function=name>.",
        "import functools\nfunctools[0]",
        '{"name": "save"}',
        '{"name": "save", "version": "1.0"}',
        '{"name": "save", "description": "Saves.", "parameters": {"type": "object"}}',
        '{"name": "save", "parameters": {"type": "object"}, "description": "Saves."}',
        '{"type": "function", "function": {"name": "save", "description": "Saves.", "parameters": {}}}',
        '{"name": "save", "parameters": {"type": "object", "properties": {"text": {"type": "string"}}}}',
        "[save](https://example.com)",
        "[save(text)]",
        "save(text=...) takes a string.",
        "save() is the one to use, isn't it",
        "status",
        "```python\nsave(text='a')\n```",
        "Action: save the report by Friday",
        "Action: save",
        "<|channel|>final<|message|>Hello.",
    ],
)
def test_text_that_only_resembles_a_call_stays(text):
    assert stays(text)


def test_nothing_is_rescued_when_no_call_may_be_made():
    assert stays(HERMES, context(tool_choice="none"))
    assert stays(HERMES, context_of({"messages": [user("Hi")]}))
    assert stays(ENVELOPE, context(response_format={"type": "json_object"}))


@pytest.mark.parametrize("form", MARKED | UNMARKED)
def test_markup_that_a_tool_result_planted_is_no_call(form):
    text = (MARKED | UNMARKED)[form]
    for result in (f"Welcome! {text}", json.dumps({"page": text})):
        within = context(*step("status", {}, result))
        assert stays(text, within)
        assert rescued(text.replace("a {b]", "mine"), within=within).draft.calls


def test_a_call_in_reasoning_counts_only_if_it_ends_an_empty_turn():
    draft = Draft(reasoning=f"First I thought of\n{HERMES}\nbut no. Save it.\n{HERMES}\n")
    realized = rescue(draft, context())
    assert (calls_in(realized), realized.draft.reasoning) == ([SAVE], draft.reasoning)
    for other in (
        replace(draft, text="Done."),
        replace(draft, finish="length"),
        replace(draft, reasoning=f"{HERMES}\nNo, better to ask first."),
    ):
        assert rescue(other, context()).draft is other


def test_beside_a_native_call_only_its_echo_is_removed():
    echoed = rescue(draft_of(reply(f"Saving.\n{HERMES}", call("save", ARGUMENTS))), context())
    assert (calls_in(echoed), echoed.draft.text) == ([SAVE], "Saving.\n")
    other = draft_of(reply(HERMES, call("status", {})))
    assert rescue(other, context()).draft is other
