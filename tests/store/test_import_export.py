import io
import json
import stat
from dataclasses import replace

import pytest
from msgspec import structs

from terret.core.edits import Note
from terret.core.findings import Finding
from terret.core.record import Episode
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.offline.importing.importer import Importer
from terret.offline.opening import open_store
from terret.store.feedback import Feedback
from tests.support.chat import assistant, call, result, step, system, tool, user
from tests.support.records import attempt, draft_from, record, records


def talk(order=7):
    return [
        system("Be brief."),
        user("Refund me."),
        *step("refund", {"order": order}, "ok"),
        assistant("Done."),
        user("Bye."),
    ]


RUNS = [{"task": "t", "reward": n, "messages": talk(n)} for n in (0, 1)]
LINES = "".join(json.dumps(run) + "\n" for run in RUNS)


@pytest.fixture
def load(terret, tmp_path):
    def run(content, *options):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (path := tmp_path / "runs.json").write_bytes(text if isinstance(text, bytes) else text.encode())
        return terret("import", path, *options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n").rstrip(),
        json.dumps(RUNS),
        "\ufeff" + json.dumps(RUNS, indent=2, sort_keys=True),
        "\n".join(json.dumps(run, indent=1) for run in RUNS),
        json.dumps([{**run, "reward": str(run["reward"]), "messages": json.dumps(run["messages"])} for run in RUNS]),
    ],
    ids=["lines", "windows", "list", "indented", "one after another", "quoted columns"],
)
def test_any_layout_gives_the_same_episodes_and_a_second_import_adds_nothing(load, store, text):
    assert load(text).exit_code == 0
    assert "Already in the store: 2" in load(LINES).output
    first, second = store.episodes()
    assert [(e.task, e.reward, e.imported) for e in (first, second)] == [("t", 0, True), ("t", 1, True)]
    assert [turn.position for turn in second.turns] == [2, 4]
    assert second.turns[0].released.calls[0].parsed() == {"order": 1}
    assert json.loads(second.turns[1].body()) == {"messages": talk(1)[:4]}
    assert second.messages[-1].text == "Bye."


def test_each_bad_line_is_named_and_the_good_ones_are_kept(load, store):
    bad = [
        b'{"messages": [',
        b"42",
        json.dumps({"messages": talk(), "reward": float("nan")}).encode(),
        json.dumps({"messages": [{"from": "\x1b[2J"}]}).encode(),
        json.dumps({"messages": [user("Hello?")]}).encode(),
        '{"messages": "é"}'.encode("cp1252"),
        b'{"a":' * 5000 + b"1" + b"}" * 5000,
        b'{"terret_export": 2}',
        b'{"terret_export": 1}',
    ]
    outcome = load(b"\n".join([*bad, LINES.encode()]))
    causes = ["not JSON", "expected", "finite", "`role`", "no assistant", "UTF-8", "nested", "Upgrade", "damaged"]
    for number, (problem, cause) in enumerate(zip(outcome.stderr.splitlines(), causes, strict=True), 1):
        assert f"runs.json, line {number}: " in problem and cause in problem
    assert (outcome.exit_code, len(list(store.episodes()))) == (1, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no transcript"), (LINES.encode("utf-16"), "UTF-8"), (json.dumps(RUNS, indent=1)[:200], "not JSON")],
    ids=["empty", "utf-16", "cut off"],
)
def test_a_file_that_cannot_be_read_gets_one_message(load, content, cause):
    (problem,) = load(content).stderr.splitlines()
    assert cause in problem


@pytest.mark.parametrize("bad", ['[{"role": "user"', '{"messages": [\0\0', "{}{"])
def test_a_bad_first_line_costs_no_later_one(load, store, bad):
    assert "line 1: " in load("\n".join([bad, json.dumps(talk(1)), json.dumps(talk(2))])).stderr
    assert len(list(store.episodes())) == 2


@pytest.mark.parametrize("key", ["function", "parameters", "input_schema", "inputSchema"])
@pytest.mark.parametrize("dialect", ["chat", "messages"])
def test_a_system_prompt_and_tools_in_any_form_reach_the_request(load, store, dialect, key):
    defined = tool("refund", {"order": {"type": "integer"}})
    schema = defined["function"]["parameters"]
    said = "Done." if dialect == "chat" else [{"type": "tool_use", "id": "a", "name": "refund", "input": {}}]
    tools = [defined if key == "function" else {"name": "refund", key: schema}]
    load({"system": "Be brief.", "tools": tools, "messages": [user("Go."), assistant(said)]})
    (episode,) = store.episodes()
    request = read(DIALECTS[dialect], episode.turns[0].body()).request
    assert (request.system, request.tools["refund"].schema) == ("Be brief.", schema)


def test_runs_that_went_alike_are_each_kept(load, store):
    for _ in range(2):
        load([{"id": 1, "messages": talk(), "reward": 1}] * 3)
    assert len(list(store.episodes())) == 3


def test_tau_bench_keeps_its_answer_key_and_takes_tools_from_a_file(load, store, tmp_path):
    key = {"actions": [{"name": "refund", "kwargs": {"order": 7}}], "outputs": []}
    (tools := tmp_path / "tools.json").write_text(json.dumps([tool("refund")]))
    load([{"task_id": 0, "reward": 1.0, "info": {"task": key}, "traj": talk(), "trial": 0}], "--tools", tools)
    (episode,) = store.episodes()
    assert (episode.task, episode.answer_key) == ("0", key)
    assert json.loads(episode.turns[0].body())["tools"] == [tool("refund")]


def test_tools_and_grades_that_come_later_go_to_the_episode_already_imported(load, store, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps({"tools": [tool("refund")]}))
    assert "see --tools" in load(talk()).output
    load({"messages": talk(), "task": "t", "reward": 1})
    load(talk(), "--tools", tools)
    (episode,) = store.episodes()
    assert (episode.task, episode.reward, "tools" in episode.turns[0].fields) == ("t", 1, True)


def test_a_transcript_in_anthropics_form_keeps_its_calls(load, store):
    use = {"type": "tool_use", "id": "a", "name": "refund", "input": {"order": 7}}
    answer = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
    load({"system": "Be brief.", "messages": [user("Go."), assistant([use]), user([answer]), assistant("Done.")]})
    (episode,) = store.episodes()
    assert (episode.messages[1].calls[0].parsed(), episode.messages[2].results[0].text) == ({"order": 7}, "ok")


def test_tau2_bench_becomes_what_the_agent_saw(load, store):
    messages = [
        {"role": "user", "content": "No signal.", "tool_calls": None},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "name": "line", "arguments": {"n": 1}}]},
        {"role": "tool", "tool_messages": [{"id": "a", "role": "tool", "content": "up", "requestor": "assistant"}]},
        {"role": "assistant", "content": "Restart it."},
        {"role": "user", "content": None, "tool_calls": [{"id": "u", "name": "reboot", "arguments": {}}]},
        {"id": "u", "role": "tool", "content": "rebooted", "requestor": "user"},
        {"role": "user", "content": "Works."},
    ]
    info = {"agent_info": {"llm": "big"}, "environment_info": {"policy": "Help."}}
    run = {"id": "s1", "task_id": "9", "reward_info": {"reward": 1.0}, "messages": messages}
    load({"info": info, "tasks": [{"id": "9", "evaluation_criteria": {"actions": []}}], "simulations": [run]})
    episode = store.episode("s1")
    assert (episode.task, episode.reward, episode.answer_key, episode.turns[0].model) == (
        "9",
        1,
        {"actions": []},
        "big",
    )
    assert [message.text for message in episode.messages] == ["Help.", "No signal.", "", "", "Restart it.", "Works."]
    assert (episode.messages[2].calls[0].parsed(), episode.messages[3].results[0].call_id) == ({"n": 1}, "a")


def test_a_transcript_rewards_the_served_episode_that_it_matches(serve, load, store):
    serve([sent for name, order in (("right", 1), ("wrong", 0), ("twin", 1)) for sent in records(name, talk(order))])
    respelled = [user("Refund me.\n"), assistant(None, call("refund", '{ "order":1 }', "x")), result("ok", "x")]
    runs = [*RUNS, {"task": "u", "reward": 0.5, "messages": [*respelled, assistant("Done.")]}]
    assert "given their task and reward: 3" in load(runs).output
    assert "Already in the store: 3" in load(runs).output
    found = {episode.name: (episode.task, episode.reward, episode.imported) for episode in store.episodes()}
    assert found == {"right": ("t", 1, False), "wrong": ("t", 0, False), "twin": ("u", 0.5, False)}
    assert store.episode("right").messages[-1].text == "Bye."


def comparable(episode):
    turns = [(structs.replace(turn, fields={}, parts=()), json.loads(turn.body())) for turn in episode.turns]
    return replace(episode, turns=(), subagents=()), turns


def by_name(export):
    return {line["id"]: line for line in map(json.loads, export.splitlines())}


def test_an_export_round_trips_whole(serve, load, store, terret, tmp_path):
    answer = assistant("Sorry \ud83d\u2028.")
    tried = attempt(draft_from(answer), "retry", [Finding("guards", "guard", "deny", "No.")])
    serve(
        [
            *records(Episode("main", "ann", "t", held_out=True), talk(), {"tools": [tool("refund")], "seed": 2**70}),
            record(Episode("main", "ann"), [system("Be brief."), user("Summary.")], answer, attempts=(tried, tried)),
            record(Episode("main", "ann"), talk(), answer, edits=(Note(1, "Hint.", "skills", "skill"),), released=None),
            record(Episode("helper", "ann", parent="main", segment_kind="subagent"), [user("Find.")], answer),
        ]
    )
    store.feedback(Feedback("main", 0.5, "ann", outcome="half", progress=(0.25,)))
    load(LINES)
    out, copy = tmp_path / "out.jsonl", f"sqlite:///{tmp_path}/copy.db"
    assert "exported: 4" in terret("export", "--out", out).output
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert terret("import", out, store=copy).exit_code == 0
    with open_store(copy) as other:
        for name, owner in [(member.name, member.owner) for e in store.episodes() for member in e.family()]:
            ours, theirs = store.episode(name, owner), other.episode(name, owner)
            assert comparable(replace(ours, imported=True)) == comparable(theirs)
            assert len(ours.subagents) == len(theirs.subagents)
    again = terret("export", store=copy).stdout_bytes
    assert by_name(again) == by_name(out.read_bytes())
    assert "Already in the store: 4" in terret("import", out).output
    assert talk(0) in [json.loads(line)["messages"] for line in out.read_bytes().splitlines()]


def test_export_names_what_is_wrong(terret, store, tmp_path):
    assert "no episode 'x'" in terret("export", "x").output
    assert "cannot be written" in terret("export", "--out", tmp_path / "missing" / "out.jsonl").output


def test_export_replaces_only_an_export_and_keeps_what_the_new_one_lacks(terret, load, tmp_path):
    load(LINES)
    out, config = tmp_path / "backup.jsonl", tmp_path / "terret.yaml"
    config.write_text("version: 1\n")
    assert "is no export" in terret("export", "--out", config).output
    assert config.read_text() == "version: 1\n"
    terret("export", "--out", out)
    load(talk(2))
    terret("export", "--out", out)
    whole = out.read_bytes()
    assert (len(whole.splitlines()), list(tmp_path.glob("*~"))) == (3, [])
    assert "kept as" in terret("export", "--out", out, "--rewarded").output
    terret("export", "--out", out, "--owner", "nobody")
    assert (tmp_path / "backup.jsonl.~1~").read_bytes() == whole
    assert (len((tmp_path / "backup.jsonl.~2~").read_bytes().splitlines()), out.read_bytes()) == (2, b"")


@pytest.mark.parametrize("interrupted", [True, False])
def test_giving_tools_costs_an_episode_nothing_that_it_had(serve, load, store, tmp_path, monkeypatch, interrupted):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tools := tmp_path / "tools.json").write_text(json.dumps([tool("refund")]))
    load({"id": "run", "messages": talk()})
    serve([record(Episode("helper", parent="run", segment_kind="subagent"), [user("Find.")], assistant("Found."))])
    store.feedback(Feedback("run", 1, task="t", outcome="won", progress=(0.5,)))
    before = store.episode("run")
    if interrupted:
        monkeypatch.setattr("terret.store.writing._write_turns", interrupt)
    assert load({"id": "run", "messages": talk()}, "--tools", tools).exit_code == interrupted
    after = store.episode("run")
    assert replace(after, turns=()) == replace(before, turns=()) and after.subagents
    assert [(turn.time, turn.history) for turn in after.turns] == [(turn.time, turn.history) for turn in before.turns]
    assert ("tools" in after.turns[0].fields) != interrupted


@pytest.mark.parametrize("kind", ["transcripts", "export"])
def test_imports_that_overlap_double_nothing_and_lose_nothing(url, store, terret, load, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("terret.offline.importing.importer._TURNS_A_BATCH", 2)
    lines = [json.dumps({"id": f"run-{n}", "messages": talk(n)}).encode() + b"\n" for n in range(4)]
    if kind == "export":
        (path := tmp_path / "log.jsonl").write_bytes(b"".join(lines))
        terret("import", path, store=(other := f"sqlite:///{tmp_path}/other.db"))
        lines = terret("export", store=other).stdout_bytes.splitlines(keepends=True)
    slow = Importer(store, None, pytest.fail)
    assert load(b"".join(lines[:3])).exit_code == 0
    slow.read("log", io.BytesIO(b"".join(lines[1:])))
    assert (slow.counts.added, slow.counts.repeated) == (1, 2)
    assert sorted((e.name, len(e.turns)) for e in store.episodes()) == [(f"run-{n}", 2) for n in range(4)]
