import pytest

from tests.support.written import (
    ARGUMENTS,
    ENVELOPE,
    FUNCTION,
    HERMES,
    MARKED,
    PAIRS,
    PYTHON,
    UNMARKED,
    A,
    calls_in,
    faults_in,
    rescued,
)

SAVE = ("save", ARGUMENTS)
EVERY = MARKED | UNMARKED


@pytest.mark.parametrize("form", EVERY)
def test_a_reply_that_is_only_a_call_leaves_no_text(form):
    for text in (EVERY[form], f"\n\n{EVERY[form]}\n"):
        realized = rescued(text)
        assert (calls_in(realized), realized.draft.text, realized.findings) == ([SAVE], "", ())


@pytest.mark.parametrize("form", MARKED)
def test_prose_around_several_calls_is_kept(form):
    realized = rescued(f"Saving twice.\n{MARKED[form]}\n{MARKED[form]}\nThat is all.")
    assert (calls_in(realized), realized.draft.text) == ([SAVE, SAVE], "Saving twice.\nThat is all.")


@pytest.mark.parametrize("form", EVERY)
def test_no_cut_off_prefix_gives_a_wrong_call(form):
    text = EVERY[form]
    for end in range(1, len(text)):
        at_limit = rescued(text[:end], "length")
        assert not at_limit.draft.calls or (calls_in(at_limit) == [SAVE] and text[:end].rstrip()[-1] in ">`"), end
        if end > text.index("a {b]") and not at_limit.draft.calls:
            assert (faults_in(at_limit), at_limit.draft.text) == (["cut-off"], ""), end
        # A server may report a cut as a normal finish. Only GLM has no closing tag of its own to show it.
        if "arg_key>" not in text:
            assert calls_in(rescued(text[:end])) in ([], [SAVE]), end


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{ENVELOPE}",
        f"<tool_call>\n{ENVELOPE}\n<tool_call>",
        f"<tool_call>\n{ENVELOPE}\n</tool_ca",
        f"<tool_call>\n{FUNCTION}",
        f"<tool_call>save{PAIRS}",
        f"<function=save>{A}",
        f"<|channel|>commentary to=functions.save<|message|>{A}",
        f"assistantcommentary to=functions.save json{A}",
    ],
)
def test_a_missing_closer_is_a_slip_only_after_a_normal_finish(text):
    assert (calls_in(rescued(text)), rescued(text).draft.text) == ([SAVE], "")
    assert (calls_in(rescued(text, "length")), faults_in(rescued(text, "length"))) == ([], ["cut-off"])


@pytest.mark.parametrize("text", [f"{ENVELOPE}\n</tool_call>", f"save\n{PAIRS}</tool_call>", f"save{A}</function>"])
def test_a_missing_opener_is_a_slip(text):
    assert (calls_in(rescued(text)), rescued(text).draft.text) == ([SAVE], "")


def test_a_closer_marks_json_that_follows_prose():
    realized = rescued(f"Saving.\n{ENVELOPE}\n</tool_call>")
    assert (calls_in(realized), realized.draft.text) == ([SAVE], "Saving.\n")


@pytest.mark.parametrize(
    "text",
    [
        f"{ENVELOPE}; {ENVELOPE}",
        f"{ENVELOPE}\n{ENVELOPE}",
        f"<|python_tag|>{ENVELOPE}; {ENVELOPE}",
        f"```json\n{ENVELOPE}\n```\n```json\n{ENVELOPE}\n```",
        f"<tool_call>{ENVELOPE}<tool_call>{ENVELOPE}",
        f"<tool_calls>\n{ENVELOPE}\n{ENVELOPE}\n</tool_calls>",
        f"<tool_call>{FUNCTION}{FUNCTION}</tool_call>",
        f"<function_calls>{PYTHON}\n{PYTHON}</function_calls>",
        f">>>save\n{A}>>>save\n{A}",
    ],
)
def test_calls_in_a_row_are_all_taken(text):
    assert (calls_in(rescued(text)), rescued(text).draft.text) == ([SAVE, SAVE], "")


@pytest.mark.parametrize("cut", ["<tool_c", "<tool_call>", '<tool_call>\n{"name": "sa'])
def test_a_whole_call_waits_for_its_cut_off_companion(cut):
    realized = rescued(f"Saving.\n{HERMES}\n{cut}", "length")
    assert (calls_in(realized), faults_in(realized), realized.draft.text) == ([], ["cut-off"], "Saving.\n")


def test_a_whole_call_survives_a_cut_in_the_prose_after_it():
    assert calls_in(rescued(f"{HERMES}\nNow we wait for the", "length")) == [SAVE]


@pytest.mark.parametrize(
    "value",
    [
        "    indented\n\tline\n",
        "\nblank lines\n\n",
        "42",
        '{"a": 1}',
        "a &amp; b < c",
        "close with </parameter> and </arg_value>, then </function> and </tool_call> too",
        "x\n</function>\n</tool_call>\ny",
        '<parameter name="other">1</parameter>',
        f"<tool_call>\n{FUNCTION}\n</tool_call>",
        f"<tool_call>save{PAIRS}</tool_call>",
        HERMES,
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "<tool_call>\n<function=save>\n<parameter=text>\n{}\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>save<arg_key>text</arg_key><arg_value>{}</arg_value></tool_call>",
        '<|tool_call>call:save{{text:<|"|>{}<|"|>}}<tool_call|>',
    ],
)
def test_a_text_value_survives_whatever_it_holds(form, value):
    realized = rescued(form.format(value))
    assert (calls_in(realized), realized.draft.text) == ([("save", {"text": value})], "")


def test_a_closer_inside_a_json_string_ends_nothing():
    text = '<tool_call>{"name": "save", "arguments": {"text": "</tool_call> <tool_call>"}}</tool_call>'
    assert calls_in(rescued(text)) == [("save", {"text": "</tool_call> <tool_call>"})]


def test_dsml_says_for_itself_what_is_a_string():
    values = '<parameter name="x" string="true">12</parameter><parameter name="y">12</parameter>'
    assert calls_in(rescued(f'<invoke name="save">{values}</invoke>')) == [("save", {"x": "12", "y": 12})]


def test_long_numbers_keep_their_digits():
    arguments = '{"count":123456789012345678901234567890,"x":0.1000000000000000000001}'
    assert rescued(f"[TOOL_CALLS]save[ARGS]{arguments}").draft.calls[0].arguments == arguments


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "save", "arguments": {"text": a b}}</tool_call>',
        '<tool_call>{"name": "save", "arguments": {"text": "a"}</tool_call>',
        '<tool_call>{"name": "save", "arguments": {"text": "a"}}, "count": 2}</tool_call>',
        '<tool_call>{"text": "a"}</tool_call>',
        "<tool_call>\nplease save it\n</tool_call>",
        "<function=save><parameter=text>a</parameter><parameter=text>b</parameter></function>",
        "<function=save>\n<parameter=text>\na\n</parameter>\n</parameter>\n</function>",
        "[save(text=some_variable)]",
        "[save('a', 2)]",
        f"<function=save [{A}, {A}]</function>",
        f"{HERMES}\n" * 300,
    ],
    ids=range(11),
)
def test_a_marked_call_that_cannot_be_read_is_retried(text):
    realized = rescued(text)
    assert (calls_in(realized), faults_in(realized), realized.draft.text) == ([], ["malformed"], "")


def test_an_unknown_tool_is_passed_on_only_when_marked():
    assert calls_in(rescued(HERMES.replace("save", "store"))) == [("store", ARGUMENTS)]
    for text in (*(text for form, text in UNMARKED.items() if form != "marked-fenced"), MARKED["react"]):
        assert not rescued(text.replace("save", "store")).draft.calls


@pytest.mark.parametrize("made_up", ["Observation: saved\nFinal Answer: Done.", "<tool_response>ok</tool_response>"])
def test_a_result_that_the_model_made_up_is_dropped(made_up):
    realized = rescued(f"Action: save\nAction Input: two words\n{made_up}".replace("two words", A))
    assert (calls_in(realized), realized.draft.text) == ([SAVE], "")


def test_a_lone_value_goes_to_the_only_parameter_it_can_be_for():
    for text in ("Action: save\nAction Input: two words", "[save('two words')]"):
        assert calls_in(rescued(text)) == [("save", {"text": "two words"})]


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "status"}</tool_call>',
        "<tool_call>\nstatus\n</tool_call>",
        "<function=status></function>",
        '<invoke name="status">\n</invoke>',
        "<|tool_call>call:status{}<tool_call|>",
        "[status()]",
        "Action: status\nAction Input: None",
    ],
)
def test_a_call_may_have_no_arguments(text):
    assert calls_in(rescued(text)) == [("status", {})]


def test_harmony_keeps_what_was_for_the_user():
    realized = rescued(f"<|channel|>commentary<|message|>Saving.<|end|>{MARKED['harmony-role']}")
    assert (calls_in(realized), realized.draft.text) == ([SAVE], "Saving.")
