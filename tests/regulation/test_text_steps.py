import pytest

from terret.core.messages import Call, Draft
from terret.layers.regulation import regulation_findings
from tests.regulation.histories import new_notes, notes_on, talk
from tests.support.chat import context_of, user

THOUGHTS = ["First look.", "Odd.", "Another angle.", "Once more.", "Hmm, well.", "Why?"]


def smolagents(name, arguments, n):
    return "Calling tools:\n" + str(
        [{"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": arguments}}]
    )


FORMS = {
    "smolagents": lambda path, n: (smolagents("read", {"path": path}, n), "Observation:\nx = 1"),
    "smolagents, failing": lambda path, n: (
        smolagents("read", {"path": path}, n),
        f"Call id: call_{n}\nError:\n{path} not found\nNow let's retry: take care not to repeat previous errors!",
    ),
    "smolagents, code": lambda path, n: (
        f"<code>\nprint(read({path!r}))\n</code>\n" + smolagents("python_interpreter", f"print(read({path!r}))", n),
        "Observation:\nExecution logs:\nx = 1\nLast output from code snippet:\nNone",
    ),
    "mini-swe-agent": lambda path, _: (
        f"```mswea_bash_command\ncat {path}\n```",
        "<returncode>0</returncode>\n<output>\nx = 1\n</output>",
    ),
    "react": lambda path, _: (f'Action: read\nAction Input: {{"path": "{path}"}}', "Observation: x = 1"),
    "hermes": lambda path, _: (
        f'<tool_call>\n{{"name": "read", "arguments": {{"path": "{path}"}}}}\n</tool_call>',
        "<tool_response>\nx = 1\n</tool_response>",
    ),
    "xml": lambda path, n: (
        f"<read_file>\n<path>{path}</path>\n</read_file>",
        f"[read_file for '{path}'] Result:\nx = 1\n<environment_details>{n} tokens</environment_details>",
    ),
}


def flattened(form, paths):
    turns = (FORMS[form](path, n) for n, path in enumerate(paths))
    lines = (
        line for thought, (act, seen) in zip(THOUGHTS, turns, strict=False) for line in (f"{thought}\n{act}", seen)
    )
    return talk("Read alpha, bravo, cargo, delta and eagle.", *lines)


@pytest.mark.parametrize("form", FORMS)
def test_a_loop_is_noticed_whatever_the_narration(form):
    assert [(note.at, note.result, note.rule) for note in notes_on(flattened(form, ["alpha"] * 4))] == [
        (8, None, "repeat")
    ]


@pytest.mark.parametrize("form", FORMS)
def test_distinct_steps_with_one_result_are_left_alone(form):
    assert notes_on(flattened(form, ["alpha", "bravo", "cargo", "delta", "eagle"])) == ()


def test_a_real_call_goes_on_with_a_flattened_loop():
    context = context_of({"messages": flattened("smolagents", ["alpha"] * 6)})
    assert regulation_findings(Draft(calls=(Call("c", "read", '{"path": "alpha"}'),)), context)


def test_replies_that_the_client_drops_are_a_loop():
    messages = [user("Fix it."), *[user("Tool call error:\n\n<error>\nNo tool calls found\n</error>")] * 3]
    assert [(note.at, note.rule) for note in notes_on(messages)] == [(3, "rejected")]


def test_a_person_who_pastes_output_is_not_a_tool():
    assert not new_notes(talk("Help.", *["Try:\n```\nmake\n```", "Here: it broke", "Hm.", "What now?"] * 4))


@pytest.mark.parametrize(
    "reply", ["{action}", "THOUGHT: Try number {n}.\nACTION: {action}", "{n}.\n```\n{action}\n```"]
)
def test_a_cycle_is_noticed_though_nothing_marks_its_results(reply):
    def visits(places):
        turns = ((reply.format(action=f"go to {place}", n=n), f"You see {place}.") for n, place in enumerate(places))
        return talk("Find the mug.", *(line for turn in turns for line in turn))

    notes = notes_on(visits(["the shelf", "the desk"] * 4))
    assert [(note.at, note.kind) for note in notes] == [(12, "loop-hint"), (14, "loop-hint"), (16, "loop-directive")]
    assert "go to the shelf" in notes[0].text
    assert notes_on(visits([f"shelf {n}" for n in range(12)])) == ()
