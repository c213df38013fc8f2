"""Logs as other tools write them.

The two in `data/logs` were written by Claude Code 2.1.358 and Codex 0.177.3, against a scripted model. Their long
strings, and the lines that hold no message, are cut short.
"""

import json

import pytest
from click.testing import CliRunner

from terret.cli.main import main
from terret.offline.opening import open_store
from terret.offline.replay.step_ins import replay
from terret.offline.trajectories import trajectories_of
from terret.policy.snapshot import Snapshot
from tests.support.chat import assistant, step, user
from tests.support.project import ROOT

LOGS = ROOT / "tests" / "data" / "logs"


@pytest.fixture
def load(tmp_path):
    def run(records, *flags):
        text = records if isinstance(records, str) else "\n".join(map(json.dumps, records))
        (tmp_path / "log").write_text(text, encoding="utf-8")
        store = f"sqlite:///{tmp_path}/store.db"
        done = CliRunner().invoke(
            main, ["import", str(tmp_path / "log"), "--store", store, *flags], catch_exceptions=False
        )
        with open_store(store) as opened:
            return trajectories_of(opened.episodes(), Snapshot()), done.stderr

    return run


def steps(run):
    return [(move.turn, move.tool, move.erred) for move in run.moves]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "claude-code",
            [(0, "Bash", True), (0, "Read", False), (1, "Write", False), (2, "Bash", False), (3, "", False)],
        ),
        ("codex", [(0, "exec_command", True), (0, "exec_command", False), (1, "exec_command", False), (2, "", False)]),
    ],
)
def test_a_clients_session_is_one_episode_or_is_refused_whole(load, name, expected):
    log = (LOGS / f"{name}.jsonl").read_text(encoding="utf-8")
    runs, said = load(log.replace('"call_3"', '"call_3', 1))
    assert (runs, "may hold a call" in said) == ([], True)
    load(log)
    (run,), said = load(log)
    assert (steps(run), said, run.moves[0].text) == (expected, "", "Looking first.")
    assert "Write a harness." in run.request and "1 of 1 files pass" in run.moves[-2].result
    guard = "version: 1\nguards: {name: all, tool: '*', effect: check, say: Sure?}"
    assert [each.turn for each in replay(run.episode, Snapshot.of({"all": guard}))] == [
        t for t, tool, _ in expected if tool
    ]


def test_a_rewind_in_claude_code_starts_another_history(load):
    said = [
        (None, "user", "Hi."),
        (0, "assistant", "Yes?"),
        (1, "user", "A."),
        (2, "assistant", "a"),
        (1, "user", "B."),
    ]
    lines = [
        {
            "sessionId": "s",
            "uuid": str(at),
            "parentUuid": None if parent is None else str(parent),
            "type": role,
            "message": {"content": text},
        }
        for at, (parent, role, text) in enumerate([*said, (4, "assistant", "b")])
    ]
    histories = ["".join(message.text for message in run.episode.messages) for run in load(lines)[0]]
    assert histories == ["Hi.Yes?A.a", "Hi.Yes?B.b"]


def parts(role, **part):
    return {"role": role, "parts": [part]}


OTEL = [
    parts("user", type="text", content="Ship it."),
    parts("assistant", type="tool_call", id="c", name="ship", arguments={"box": 7}),
    parts("tool", type="tool_call_response", id="c", response="Error: closed"),
    parts("assistant", type="text", content="No luck."),
]


def span(length):
    given = {
        "gen_ai.input.messages": OTEL[:length],
        "gen_ai.output.messages": [{**OTEL[length], "finish_reason": "stop"}],
    }
    return {
        "traceId": "t",
        "attributes": [{"key": key, "value": {"stringValue": json.dumps(given[key])}} for key in given],
    }


def dojo(role, text, **more):
    return {"role": role, "content": text and [{"type": "text", "content": text}], **more}


CHAT = [user("Ship it."), *step("ship", {"box": 7}, "Error: closed"), assistant("No luck.")]
DOJO_CALL = {"function": "ship", "args": {"box": 7}, "id": None}
ITEMS = [
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "c", "name": "ship", "arguments": '{"box": 7}'},
    {"type": "function_call_output", "call_id": "c", "output": "Error: closed"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "No luck."}]},
]
FORMATS = {
    "otel": {"messages": OTEL},
    "otlp": {"resourceSpans": [{"scopeSpans": [{"spans": [span(3), {"name": "execute_tool"}, span(1)]}]}]},
    "responses": {"input": [CHAT[0], *ITEMS[:3]], "output": ITEMS[3:]},
    "agentdojo": {
        "suite_name": "post",
        "user_task_id": "user_task_1",
        "messages": [
            dojo("user", "Ship it."),
            dojo("assistant", None, tool_calls=[DOJO_CALL]),
            dojo("tool", "", tool_call_id=None, tool_call=DOJO_CALL, error="Error: closed"),
            dojo("assistant", "No luck.", tool_calls=None),
        ],
    },
    "swe-agent": {
        "trajectory": [],
        "history": [
            {**assistant("A demonstration."), "is_demo": True},
            *CHAT[:2],
            {"role": "tool", "content": "Error: closed", "tool_call_ids": [CHAT[2]["tool_call_id"]]},
            CHAT[3],
        ],
    },
    "mini-swe-agent": {"trajectory_format": "mini-swe-agent-1.1", "messages": [*CHAT, {"role": "exit", "content": ""}]},
    "mini-swe-agent-responses": {
        "trajectory_format": "mini-swe-agent-1.1",
        "messages": [CHAT[0], {"object": "response", "output": ITEMS[:2]}, *ITEMS[2:]],
    },
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_episode(load, name):
    (run,), _ = load([FORMATS[name]])
    moves = [(move.tool, move.args, move.result, move.text) for move in run.moves]
    assert (run.request, moves) == ("Ship it.", [("ship", {"box": 7}, "Error: closed", ""), ("", {}, "", "No luck.")])


@pytest.mark.parametrize(
    "reply",
    [
        {"content": [{"toolUse": {"name": "ship"}}]},
        {"content": [{"type": "tool-call", "toolName": "ship"}]},
        {"parts": [{"functionCall": {"name": "ship"}}]},
        {"content": "", "toolCalls": [{"name": "ship"}]},
        {"content": "", "tool_calls": [{"tool": "ship"}]},
        {"content": "", "tool_calls": ["ship"]},
    ],
)
def test_a_record_is_never_added_without_its_calls(load, reply):
    runs, said = load([{"messages": [CHAT[0], {"role": "assistant", **reply}]}])
    assert (runs, "message 2 has a call in a form that cannot be read" in said) == ([], True)


def test_options_say_where_the_messages_task_and_reward_are(load):
    records = [{"run": {"log": CHAT}, "meta": {"case.id": 5, "scores": [True]}}, {"run": {"log": CHAT}, "meta": {}}]
    flags = "--messages-field", "run.log", "--task-field", "meta.case.id", "--reward-field", "meta.scores.0"
    (run,), said = load(records, *flags)
    assert (run.task, run.succeeded, "line 2: it has no `meta.case.id`" in said) == ("5", True, True)


@pytest.mark.parametrize("at", [0, 1], ids=["input", "output"])
def test_a_span_that_was_cut_short_costs_its_conversation_and_no_other(load, at):
    cut = span(3)
    attribute = cut["attributes"][at]
    attribute["value"]["stringValue"] = attribute["value"]["stringValue"][:-9]
    (run,), said = load([span(1), cut, cut, {**span(3), "traceId": "whole"}])
    assert (run.episode.name, run.request) == ("whole", "Ship it.")
    assert said.count(f"in a span of 't', `{attribute['key']}` is not a JSON list") == 1
