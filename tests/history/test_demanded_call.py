import pytest

from terret.core.messages import Message, Result
from terret.core.transcript import Transcript
from terret.layers.history import History

TASK, PROSE = Message("user", "Count the rows."), Message("assistant", "I will count them.")
COMPLAINT = Message("user", "No tool was called. Use one of the tools.")


def demands_call(transcript):
    return History.of(transcript).demands_call


def after_prose(text):
    return demands_call(Transcript([TASK, PROSE, Message("user", text)]))


@pytest.mark.parametrize(
    "text",
    [
        COMPLAINT.text,
        "[ERROR] You did not use a tool in your previous response! Please retry with a tool use.\n\n# Reminder",
        "Tool call error:\n\n<error>\nNo tool calls found in the response. Every response MUST include one.\n</error>",
        "Error:\nError while parsing tool call from model output: The model output does not contain any JSON blob.",
        "Your last response did not include a function call or a message. Please use a tool to proceed.",
        "Please continue working on the task on whatever approach you think is suitable.\nUse the finish tool.",
        "Validation feedback:\nPlain text responses are not permitted, please call one of the functions instead.",
        "Your last output did not use any tool calls!",
        "Please always provide EXACTLY ONE action in triple backticks, found 0 actions.",
        "You must call a tool.",
        "没有检测到工具调用，请重试。",
    ],
)
def test_a_client_that_found_no_call_is_noticed(text):
    assert after_prose(text)


@pytest.mark.parametrize(
    "text",
    [
        "Thanks. Now count the columns.",
        "continue",
        "No tools, please: just tell me.",
        "No tool call is needed here.",
        "No tool was called for that, right?",
        "Why did you not use a tool?",
        "You did not use a function for the repeated part. Refactor it.",
        "Please use a function.",
        "No action was made necessary by that.",
        "My agent logs 'No tool calls found in the response'. Explain it.",
    ],
)
def test_a_persons_next_message_is_not_taken_for_it(text):
    assert not after_prose(text)


def test_the_client_may_have_dropped_the_reply():
    assert demands_call(Transcript([TASK, COMPLAINT]))


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [COMPLAINT],
        [TASK, PROSE, COMPLAINT, PROSE, Message("user", "Thanks.")],
        [TASK, PROSE, Message("tool", results=(Result("c1", COMPLAINT.text),))],
    ],
)
def test_a_task_an_old_complaint_and_a_result_do_not_count(messages):
    assert not demands_call(Transcript(messages))
