import json

import pytest

from terret.core.messages import Call, Draft
from terret.layers.realization.complaints import complaint_in, refuses_tools
from terret.layers.realization.rescue import rescue
from tests.support.written import ARGUMENTS, ENVELOPE, HERMES, PAIRS, A, calls_in, faults_in, scene

QUOTED = '<function=save>{"text": "it\'s é\\n"}</function>'


def error(message, **fields):
    return {"error": {"message": message, **fields}}


COMPLAINTS = [
    (error("Failed to call a function.", code="tool_use_failed", failed_generation=QUOTED), QUOTED),
    (error("tool call validation failed: parameters did not match schema", code="tool_use_failed"), ""),
    (error(f"error parsing tool call: raw='{QUOTED}', err=invalid character ']'"), QUOTED),
    ({"error": "error parsing tool call: invalid character ']' after object key:value pair"}, ""),
    ({"error": "XML syntax error on line 8: element <function> closed by </parameter>"}, ""),
    (error(f"Failed to parse input at pos 31: {QUOTED}", code=500), QUOTED),
    (error("The model produced output that does not match the expected peg-native format"), ""),
]
GATEWAYS = [
    lambda body: body,
    lambda body: error(f"litellm.BadRequestError: GroqException - {json.dumps(body)}\n. Received Model Group=m"),
    lambda body: error(f"litellm.APIError: OpenAIException - Error code: 500 - {body!r}"),
    lambda body: error(f"litellm.APIConnectionError: Ollama_chatException - {json.dumps(body).encode()!r}"),
]


@pytest.mark.parametrize("wrap", GATEWAYS)
@pytest.mark.parametrize(("body", "quoted"), COMPLAINTS)
def test_a_complaint_is_known_through_a_gateway(body, quoted, wrap):
    assert complaint_in(wrap(body)) == quoted


def test_a_gateways_own_words_are_not_taken_for_the_models():
    message = f"OpenAIException - Failed to parse input at pos 0: {HERMES}. Received Model Group=m\nFallbacks=None"
    assert complaint_in(error(message)) == HERMES


@pytest.mark.parametrize("wrap", GATEWAYS)
@pytest.mark.parametrize(
    "body",
    [
        error("Failed to parse tool call arguments as JSON: parse error; last read: 'error parsing tool call'"),
        error("Failed to parse messages: Missing 'role'"),
        error("Failed to generate JSON.", code="json_validate_failed", failed_generation="{"),
        error("Rate limit reached"),
        error(["odd"]),
        {"error": None},
        {},
    ],
)
def test_any_other_error_is_no_complaint(body, wrap):
    assert complaint_in(wrap(body)) is None and not refuses_tools(wrap(body))


@pytest.mark.parametrize("wrap", GATEWAYS)
@pytest.mark.parametrize(
    "message",
    [
        "registry.ollama.ai/library/gemma2:2b does not support tools",
        "tools param requires --jinja flag",
        '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
    ],
)
def test_a_refusal_of_tools_is_known(message, wrap):
    assert refuses_tools(wrap(error(message)))


@pytest.mark.parametrize(
    "quoted",
    [
        HERMES,
        ENVELOPE,
        f"{ENVELOPE}]",
        f"save{A}</function>",
        f'<tool-use>{{"tool_calls": [{{"id": "p", "function": {{"name": "save"}}, "parameters": {A}}}]}}</tool-use>',
    ],
)
def test_a_whole_named_call_is_rescued_from_a_complaint(quoted):
    realized = rescue(Draft("Saving.", complaint=quoted), scene())
    assert (calls_in(realized), realized.draft.text, realized.findings) == ([("save", ARGUMENTS)], "Saving.", ())


@pytest.mark.parametrize(
    "draft",
    [
        Draft(complaint=""),
        Draft(complaint=A),
        Draft(complaint=HERMES[:40]),
        Draft(complaint=HERMES + HERMES[:40]),
        Draft(complaint=f"<tool_call>save{PAIRS}"),
        Draft(HERMES, complaint=HERMES),
        Draft(calls=(Call("1", "status", "{"),), complaint=HERMES),
    ],
)
def test_anything_less_is_retried(draft):
    realized = rescue(draft, scene())
    assert (calls_in(realized), faults_in(realized), realized.draft.text) == ([], ["complaint"], "")
