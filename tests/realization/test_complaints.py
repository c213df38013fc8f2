import json

import pytest

from terret.core.messages import Call, Draft
from terret.layers.realization.rescue import rescue
from terret.layers.realization.server_errors import Overflow, complaint_in, overflow_in, refuses_tools
from tests.support.written import ARGUMENTS, ENVELOPE, HERMES, PAIRS, A, calls_in, context, faults_in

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
    (error("The output ended inside a block", type="incomplete_tool_call"), ""),
    (error("Malformed Qwen tool call: a parameter is not closed"), ""),
    (error("invalid character '}' after array element", type="api_error"), ""),
    ({"error": "tool 'serch' not found"}, ""),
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


OVERFLOWS = {
    "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.": 8192,
    "prompt is too long: 9000 tokens > 8192 maximum": 8192,
    "input length and `max_tokens` exceed context limit: 9000 + 512 > 8192, decrease input length": 8192,
    "The input token count (9000) exceeds the maximum number of tokens allowed (8192).": 8192,
    "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it": 8192,
    "The input (9000 tokens) is longer than the model's context length (8192 tokens).": 8192,
    "Prompt contains 9000 tokens, too large for model with 8192 maximum context length": 8192,
    "This model's maximum prompt length is 8,192 but the request contains 9,000 tokens.": 8192,
    "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192": 8192,
    "Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in 9000 tokens.": 8192,
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens": 8192,
    "Your input exceeds the context window of this model.": 0,
    "Input is too long for requested model.": 0,
    "the input length exceeds the context length": 0,
    "The number of tokens to keep from the initial prompt is greater than the context length.": 0,
}


@pytest.mark.parametrize("wrap", GATEWAYS)
@pytest.mark.parametrize(("message", "context"), OVERFLOWS.items())
def test_an_overflow_is_known_in_each_servers_words(message, context, wrap):
    overflow = overflow_in(wrap(error(message)))
    assert (overflow.context, 9000 in overflow.counts) == (context, bool(context))


def test_an_overflow_is_told_from_a_rate_limit():
    assert overflow_in(error("Too big", type="exceed_context_size_error", n_ctx=9, n_prompt_tokens=12)) == Overflow(
        9, (12,)
    )
    assert overflow_in(error("Request too large on tokens per min (TPM): Limit 30000, Requested 45000.")) is None
    assert overflow_in(error("Request exceeds the maximum size", type="request_too_large")) == Overflow()
    assert overflow_in(error("when context the overflows. It has a context length of only 4096 tokens")).context == 4096
    assert overflow_in(error("Too many tokens, please wait before trying again.")) is None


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
        error("invalid character '}' after array element", type="invalid_request_error"),
        error("invalid character '<' looking for beginning of value"),
        error("model 'qwen' not found"),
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
    realized = rescue(Draft("Saving.", complaint=quoted), context())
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
    realized = rescue(draft, context())
    assert (calls_in(realized), faults_in(realized), realized.draft.text) == ([], ["complaint"], "")
