"""Plug-ins add functions to expressions, and a function that fails never lets a forbidden call through."""

import asyncio
import json
import subprocess
import sys
from textwrap import dedent

import pytest

from terret.core.consults import MAX_QUESTIONS
from terret.core.jsontext import dumps, loads
from terret.core.messages import Call, Draft
from terret.core.record import Episode
from terret.dialects.chat import CHAT
from terret.dialects.parsing import read
from terret.engine.commands import TurnConfig
from terret.engine.turn import Turn
from terret.offline.authoring import init
from terret.offline.replay.step_ins import replay
from terret.policy.expressions import EvaluationError, Expression
from terret.policy.plugins import asking, functions
from terret.policy.plugins.loading import load_plugins
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot
from terret.store.episodes import StoredEpisode
from terret.store.turn_conversion import stored
from terret.store.turn_json import detail_of, reworded, turn_of
from tests.support.chat import call, reply, step, tool, user
from tests.support.engine import play
from tests.support.project import Project
from tests.support.rig import running
from tests.support.shop import ASK, GOOD, REFUNDED

ALLOWED = """
asked = []

@function
async def allowed(value):
    asked.append(value)
    return ANSWER
"""
FAILURES = {
    "raise KeyError('sk-secret')": "raised KeyError at mine.py:6",
    "raise SystemExit": "raised SystemExit at mine.py:6",
    "raise asyncio.CancelledError": "raised CancelledError at mine.py:6",
    "return {1, 2}": "not JSON",
    "return float('nan')": "not JSON",
    "await asyncio.Event().wait()": "took more than",
}


@pytest.fixture
def plug(tmp_path):
    """Loads a plug-in whose own text begins at line 4, and gives its module."""

    def loaded(source):
        Project(tmp_path).save(
            "plugins/mine.py", f"import asyncio\nfrom terret import function\n\n{dedent(source).strip()}"
        )
        load_plugins(tmp_path / "plugins")
        return sys.modules["terret_plugins.mine"]

    yield loaded
    load_plugins(None)


def guarded(require, effect="deny", **more):
    guard = {"name": "mine", "tool": "*", "require": require, "effect": effect, "say": "No."}
    return json.dumps({"version": 1, "guards": [guard], **more})


def recording(rig, monkeypatch):
    records = []
    monkeypatch.setattr(rig.proxy.advice, "on_turn", lambda record, context: records.append(record))
    return records


def test_importing_terret_imports_nothing_else_of_it():
    script = (
        "import sys; from terret import function; print([m for m in sys.modules if m.startswith(('terret.', 'msg'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_function_is_called_either_way_and_stays_an_ordinary_function(plug):
    module = plug("@function\ndef wrap(text: str, mark: str = '`') -> str:\n    return mark + text + mark")
    assert Expression("wrap(x) + x.wrap('*')").evaluate({"x": "a"}) == "`a`*a*"
    assert module.wrap("b") == "`b`"
    with pytest.raises(EvaluationError, match="cannot take this `text`"):
        Expression("wrap(x)").evaluate({"x": 1})


def test_a_function_cannot_alter_what_other_expressions_see(plug):
    plug("@function\ndef emptied(args: dict) -> dict:\n    args['ids'].clear()\n    return args")
    scope = {"args": {"ids": [1]}}
    assert Expression("emptied(args)").evaluate(scope) == {"ids": []}
    assert scope == {"args": {"ids": [1]}}


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("x = 1\nimport no_such_library", "mine.py:5: .*no_such_library"),
        ("def broken(:", "mine.py:4: .*SyntaxError"),
        ("raise SystemExit(0)", "mine.py:4: "),
        ("@function\ndef size(x): ...", "mine.py:4: `size` is one of Terret's own"),
        ("@function\ndef called(x): ...", "mine.py:4: `called` is one of Terret's own"),
        ("@function\ndef many(*x): ...", "mine.py:4: .*by position"),
        (
            "@function\ndef one(): ...\nfirst_one = one\n@function\ndef one(): ...",
            "mine.py:4: .*also defined at mine.py:7",
        ),
    ],
)
def test_a_faulty_plugin_is_reported_with_its_file_and_line(plug, source, said):
    with pytest.raises(PolicyError, match=said):
        plug(source)


def test_a_function_is_given_the_whole_of_calls_and_facts(plug):
    module = plug("given = []\n@function\ndef note(calls, facts):\n    given.append((calls, facts))\n    return True")
    policy = guarded("note(calls, facts)", facts={"order": {"from": "get_order"}, "never": {"from": "other"}})
    messages = [user("Refund it."), *step("get_order", {}, '{"total": 5}')]
    play({"messages": messages, "tools": [tool("refund")]}, reply(None, call("refund", {"id": 7})), policy=policy)
    calls, facts = module.given[0]
    assert ([each["args"] for each in calls], facts) == ([{"id": 7}], {"order": {"total": 5}})


def test_files_share_code_and_hide_no_library(plug, tmp_path):
    Project(tmp_path).save("plugins/_shared.py", "N = 2")
    Project(tmp_path).save("plugins/json.py", "import json\nfrom .mine import two\nassert json.loads('2') == two()")
    plug("from . import _shared\n@function\ndef two():\n    return _shared.N")
    assert Expression("two()").evaluate({}) == 2


def test_a_slow_function_is_named_in_the_log_once(plug, monkeypatch, caplog):
    plug("@function\ndef sluggish(): ...")
    with monkeypatch.context() as patch:
        patch.setattr(functions.time, "perf_counter", iter(range(4)).__next__)
        Expression("[sluggish(), sluggish()]").evaluate({})
    assert ["sluggish took 1000 ms" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    "section",
    [
        {"regulation": {"notes": [{"tool": "*", "say": "{{ allowed(text) }}"}]}},
        {"facts": {"seen": [{"tool": "*", "value": "allowed(text)"}]}},
    ],
)
def test_an_async_function_cannot_shape_the_prompt(plug, section):
    plug(ALLOWED)
    with pytest.raises(PolicyError, match="`allowed` is async"):
        Snapshot.of({"p": json.dumps({"version": 1, **section})})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", ["on", "shadow", "off"])
@pytest.mark.parametrize("answer", [True, False])
async def test_a_deny_guard_obeys_an_answer_that_is_fetched_once(plug, rig, answer, mode, stream):
    module = plug(ALLOWED.replace("ANSWER", str(answer)))
    rig.save("policies/p.yaml", guarded("allowed(tool)"))
    rig.upstream.script(GOOD)
    told = await rig.ask(ASK, stream, headers={"x-terret-mode": mode})
    assert (told.calls, module.asked) == (REFUNDED if answer else [], ["refund_order"])


async def test_nothing_is_asked_once_a_cheap_condition_has_settled_it(plug, rig):
    module = plug(ALLOWED)
    rig.save("policies/p.yaml", guarded("tool == 'refund_order' || allowed(tool)"))
    rig.upstream.script(GOOD)
    assert ((await rig.ask(ASK)).calls, module.asked) == (REFUNDED, [])


@pytest.mark.parametrize("effect", ["deny", "retry"])
@pytest.mark.parametrize(
    ("kind", "body"),
    [(kind, body) for kind in ("async def", "def") for body in FAILURES if kind != "def" or "asyncio" not in body],
)
async def test_a_failing_function_closes_a_deny_guard_and_no_other(plug, rig, monkeypatch, kind, body, effect):
    monkeypatch.setattr(asking, "TIME_LIMIT", 0.01 if "await" in body else 30)
    plug(f"@function\n{kind} allowed(value):\n    {body}")
    rig.save("policies/p.yaml", guarded("allowed(tool)", effect))
    rig.upstream.script(GOOD)
    records = recording(rig, monkeypatch)
    assert (await rig.ask(ASK)).calls == ([] if effect == "deny" else REFUNDED)
    [finding] = records[0].attempts[0].findings
    assert finding.kind == "guard-error" and FAILURES[body] in finding.say and "sk-secret" not in finding.say


async def test_questions_are_bounded(plug, rig):
    module = plug(ALLOWED.replace("ANSWER", "True"))
    rig.save("policies/p.yaml", guarded(f"{list(range(MAX_QUESTIONS + 1))}.all(n, allowed(n))"))
    rig.upstream.script(GOOD)
    assert ((await rig.ask(ASK)).calls, len(module.asked)) == ([], MAX_QUESTIONS)


async def test_heartbeats_go_on_while_a_function_waits(plug, tmp_path):
    module = plug(
        """
        began, go = asyncio.Event(), asyncio.Event()

        @function
        async def allowed():
            began.set()
            return await go.wait()
        """
    )
    async with running(tmp_path, heartbeat_seconds=0.01) as rig:
        rig.save("policies/p.yaml", guarded("allowed()"))
        rig.upstream.script(GOOD)
        async with rig.post({**ASK, "stream": True}) as response:
            await module.began.wait()
            early = b"".join([await response.content.readany() for _ in range(5)])
            module.go.set()
            assert b"refund_order" not in early and b"refund_order" in await asyncio.wait_for(response.read(), 30)


async def test_prose_waits_for_a_guard_on_the_answer_that_must_consult(plug, rig):
    module = plug(ALLOWED.replace("ANSWER", "'secret' not in value"))
    guard = {"name": "mine", "before": "answer", "require": "allowed(text)", "effect": "retry", "say": "No."}
    rig.save("policies/p.yaml", json.dumps({"version": 1, "guards": [guard]}))
    said = ["Here is the secret. It is long. Keep it.", "I cannot say."]
    rig.upstream.script(*({"message": {"content": text}, "finish_reason": "stop"} for text in said))
    told = await rig.ask({"messages": [user("Tell me.")], "tools": [tool("look")]}, stream=True)
    assert (told.text, module.asked) == (said[1], said)


@pytest.mark.parametrize("answer", [True, False])
async def test_replay_agrees_without_asking_again(plug, rig, monkeypatch, answer):
    module = plug(ALLOWED.replace("ANSWER", str(answer)))
    rig.save("policies/p.yaml", guarded("allowed(args)"))
    rig.upstream.script(GOOD)
    records = recording(rig, monkeypatch)
    await rig.ask(ASK)
    turn = stored(records[0])
    request = {name: getattr(turn, name) for name in ("fields", "parts", "history")}
    episode = StoredEpisode("e", turns=(turn_of(loads(dumps(detail_of(turn))), **request),))
    assert [each.kind for each in replay(episode, rig.proxy.loaded.snapshot)] == ([] if answer else ["guard"])
    assert [each.kind for each in replay(episode, Snapshot.of({"p": guarded("allowed(1)")}))] == ["guard-error"]
    assert len(module.asked) == 1
    [blank] = reworded(turn, lambda _: "").answers
    assert (blank.question.arguments, blank.value) == ("", ""), "a store that keeps no content keeps none of this"


def test_check_knows_each_function_and_its_arguments(plug, tmp_path):
    plug("@function\ndef short(text: str, most: int = 3) -> bool: ...")
    project = Project(tmp_path)
    for require, said in {
        "short()": "wrong number of arguments. It is short(text: str, most: int = 3).",
        "short(tool, 'x')": "cannot take this `most`",
        "shorts(tool)": "Did you mean `short`?",
    }.items():
        project.save("policies/p.yaml", guarded(require))
        assert said in project.run("check", "--plugins", "plugins", status=1)
    project.save("policies/p.yaml", guarded("short(tool)"))
    assert "mine.py:4: short(text: str, most: int = 3)" in project.run("check", "--plugins", "plugins")
    assert "name the folder with --plugins" in project.run("check", status=1), "no code runs unless it is named"
    assert "There is no folder" in project.run("check", "--plugins", "plugin", status=1)


@pytest.mark.parametrize(
    ("answers", "expect", "status"),
    [
        ([{"result": True}], "call", 0),
        ([{"args": ["other"], "result": True}, {"args": ["refund_order"], "result": False}], "deny", 0),
        ([{"error": "is down"}], "deny", 0),
        ([{"result": False}], "call", 1),
        ([], "deny", 1),
    ],
)
def test_a_policys_test_gives_the_answer(plug, tmp_path, answers, expect, status):
    plug(ALLOWED)
    answers = [{"function": "allowed", **each} for each in answers]
    test = {"name": "one", "draft": {"call": "refund_order"}, "answers": answers, "expect": expect}
    Project(tmp_path).save("policies/p.yaml", guarded("allowed(tool)", tests=[test]))
    Project(tmp_path).run("test", "--plugins", "plugins", status=status)


def test_init_copies_a_packs_plugins_and_makes_no_folder_for_others(tmp_path, monkeypatch):
    packs, project = Project(tmp_path / "packs"), Project(tmp_path)
    for name in ("bare.yaml", "bare.test.yaml", "coded.yaml", "coded.test.yaml"):
        packs.save(f"policies/{name}", "version: 1")
    packs.save("plugins/coded/sql.py", "# ours")
    monkeypatch.setattr(init, "packs_folder", lambda: packs.folder)
    assert "--plugins" not in project.run("init", "--pack", "bare") and not (tmp_path / "plugins").exists()
    assert "--plugins plugins" in project.run("init", "--pack", "coded")
    assert (tmp_path / "plugins" / "sql.py").read_text() == "# ours"


@pytest.mark.parametrize("when", ["closed(tool)", "shut", "has(args.amount)", "known(text)", "!called('look_up')"])
def test_a_guard_is_passed_over_for_a_tool_only_if_the_name_alone_settles_it(plug, when):
    plug("@function\ndef closed(tool):\n    return next(answers)\n\nanswers = iter([False, True])")
    guard = {"name": "mine", "tool": "*", "when": f"refunds && {when}", "effect": "deny", "say": "No."}
    let = {"refunds": "tool.startsWith('refund')", "shut": "closed(tool)"}
    snapshot = Snapshot.of({"p": json.dumps({"version": 1, "let": let, "guards": [guard]})})
    draft = Draft("", (Call("1", "refund_order", '{"amount": 5}'),), finish="calls")

    def fired():
        turn = Turn(read(CHAT, dumps(ASK)), TurnConfig(Episode("e"), snapshot, snapshot))
        return [finding.rule for finding in turn.judge(draft).attempts[0].findings if finding.layer == "guards"]

    assert [fired(), fired()] == [[] if when in ("closed(tool)", "shut") else ["mine"], ["mine"]]
