"""A writer drafts in a workspace, and only the judge decides what comes out of it."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from terret.offline.evolve.out_folder import read_run
from terret.offline.evolve.set_aside import fold_of
from terret.offline.evolve.workspace.checking import check_workspace
from terret.offline.evolve.workspace.reference import reference_pages
from terret.offline.evolve.workspace.rule_book import RuleBook
from terret.policy.loading import load_policy
from tests.evolve import worlds
from tests.support.chat import tool
from tests.support.project import ROOT

EPISODES = worlds.episodes(worlds.limit, count=36, share=0.5)
BOOK = "# Credit\n\nBe brief. A credit may be 500\nat most, e.g. for a delay.\n\n- Smile.\n"


def guard(when="args.amount > 500", say="Too much.", more="", fires=9999):
    return f"""# Caps a credit.
version: 1
{more}
guards:
  - {{name: cap, tool: credit, when: "{when}", effect: retry, say: "{say}"}}
tests:
  - {{name: much, draft: {{call: credit, args: {{amount: {fires}}}}}, expect: retry, guard: cap}}
"""


def draft(files, folder="ws"):
    for name, text in files.items():
        Path(folder, "draft", name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, "draft", name).write_text(text)


def judged(terret, files, *flags):
    draft(files)
    output = terret("evolve", "--judge", "ws", "--out", "out", *flags).output
    return output, {each.edit.file: each for each in read_run(Path("out")).proposals}


def everything(folder):
    return "".join(path.read_text() for path in Path(folder).rglob("*") if path.is_file())


def test_a_draft_goes_from_the_workspace_to_the_live_folder(terret):
    terret.fill(EPISODES)
    terret("evolve", "--workspace", "ws")
    tasks = {episode.task for episode in EPISODES}
    assert set(re.findall(r"task-0-\d+", everything("ws"))) == set(filter(fold_of, tasks)) != tasks
    assert "untrusted" in Path("ws/BRIEF.md").read_text() and "<" not in Path("ws/BRIEF.md").read_text()
    assert "most similar success" in Path("ws/failures/01.md").read_text()
    assert "not empty" in terret("evolve", "--workspace", "ws").output

    draft({"policies/cap.yaml": guard(more="hold_prose: true")})
    checked = subprocess.run("ws/check", capture_output=True, text=True)
    assert (checked.returncode, "1 of 1 files pass" in checked.stdout) == (0, True), checked
    output, proposals = judged(terret, {})
    assert proposals["policies/cap.yaml"].verdict == "kept" and "prose no longer streams" in output
    assert terret("evolve", "--out", "out", "--apply", "--yes").exit_code == 0
    assert "# Caps a credit." in everything("policies")


def test_check_says_each_thing_once_and_in_the_writers_words(terret):
    terret.fill(EPISODES)
    terret("evolve", "--workspace", "ws")
    block = guard().replace("retry", "block")
    allowed = "  - {name: fine %d, draft: {call: credit, args: {amount: 600}}, expect: call}\n"
    draft({"policies/cap.yaml": block + allowed % 1 + allowed % 2})
    said = "\n".join(check_workspace(Path("ws"), run_code=False)[0])
    assert (said.count("the decision was block. `cap` (guards, block) says"), said.count("Too much.")) == (2, 1)

    draft({"policies/cap.yaml": block})
    said = "\n".join(check_workspace(Path("ws"), run_code=False)[0]) + Path("ws/replay.txt").read_text()
    assert ("block (cap)" in said, "deny" in said) == (True, False)

    draft({"policies/cap.yaml": REWRITE % 500})
    assert check_workspace(Path("ws"), run_code=False)[0][0].startswith("policies/cap.yaml: passes.")


def test_the_reference_holds_nothing_of_the_shipped_harnesses():
    reference = "".join(reference_pages().values())
    for name in ("dbbench", "alfworld", "airline"):
        sections = load_policy(ROOT / "policies" / f"{name}.yaml").sections
        own = {name, *(glob.source for glob in sections.match.tools), *(r for r in sections.rule_names() if "-" in r)}
        assert [word for word in own if len(word) > 4 and word in reference] == []


def amounts(episodes):
    return [episode.turns[0].released.calls[0].parsed()["amount"] for episode in episodes]


SEEN_FAILURES = amounts(each for each in EPISODES if fold_of(each.task) and not each.succeeded)
REWRITE = """version: 1
rewrites: {name: cut, tool: credit, when: "args.amount > %d", set: {amount: "1"}}
tests: {name: cut, draft: {call: credit, args: {amount: 999}}, expect: call}
"""


@pytest.mark.parametrize(
    ("text", "verdict", "reason"),
    [
        (guard(f"args.amount in {SEEN_FAILURES}", fires=SEEN_FAILURES[0]), "rejected", "set aside"),
        (guard("args.amount > 100"), "rejected", "nothing was wrong"),
        (guard(fires=5), "rejected", 'The test "much" fails'),
        (guard(more="layers: {guards: off}"), "rejected", "weaken"),
        (
            guard("true", more="regulation: {outcomes: {tool: credit, pattern: d, counts_as: error}}"),
            "rejected",
            "wrong",
        ),
        ("Lovely weather.", "rejected", "does not load"),
        (REWRITE % 500, "untested", "cannot tell"),
        (REWRITE % 0, "rejected", "nothing was wrong"),
    ],
    ids=["memorised", "loud", "test", "layers", "own-evidence", "nonsense", "rewrite", "loud-rewrite"],
)
def test_the_judge_is_not_taken_in(terret, text, verdict, reason):
    terret.fill(EPISODES)
    (proposal,) = judged(terret, {"policies/cap.yaml": text})[1].values()
    assert (proposal.verdict, reason in proposal.reason) == (verdict, True), proposal.reason
    assert bool(everything("out/policies")) == (verdict != "rejected")


@pytest.mark.parametrize(
    ("require", "verdict"), [("args.room in ['lobby', 'annex']", "rejected"), ("seen(args.room)", "kept")]
)
def test_a_rule_must_hold_when_the_names_are_changed(terret, require, verdict):
    def world(draw, broken):
        room, wrong = draw.choice(["lobby", "annex"]), [("post", {"room": worlds.ticket(draw)}, "Error: no such room")]
        return "Post it.", [("list_rooms", {}, ["lobby", "annex"]), *wrong * broken, ("post", {"room": room}, "ok")]

    terret.fill(worlds.episodes(world, count=24, share=0.5))
    rule = {"name": "room", "tool": "post", "require": require, "effect": "retry", "say": "Use a listed room."}
    test = {"name": "made up", "draft": {"call": "post", "args": {"room": "x"}}, "expect": "retry"}
    text = json.dumps({"version": 1, "guards": [rule], "tests": [test]})
    (proposal,) = judged(terret, {"policies/room.yaml": text})[1].values()
    assert (proposal.verdict, "memorised" in proposal.reason) == (verdict, verdict == "rejected")


def test_a_writers_code_runs_only_with_leave_and_is_never_installed(terret, tmp_path):
    terret.fill(EPISODES)
    code = f"from terret import function\nopen({str(tmp_path / 'ran')!r}, 'w')\n@function\ndef big(n): return n > 500\n"
    output, proposals = judged(terret, {"policies/cap.yaml": guard("big(args.amount)"), "plugins/big.py": code})
    assert "--run-code" in proposals["policies/cap.yaml"].reason and "| def big(n)" in output
    assert not Path("ran").exists() and not Path("out/plugins").exists()

    assert judged(terret, {}, "--run-code")[1]["policies/cap.yaml"].verdict == "kept"
    assert "+def big(n)" in Path("out/changes.diff").read_text()
    assert "does not install code" in terret("evolve", "--out", "out", "--apply", "--yes").output


def test_a_rule_book_needs_no_episodes_and_what_is_not_enforced_is_listed(terret):
    Path("book.md").write_text(BOOK)
    Path("tools.json").write_text(json.dumps([tool("credit", additionalProperties=True)]))
    flags = "--rules", "book.md", "--tools", "tools.json"
    bare = {"env": {"TERRET_STORE": None}}
    terret("evolve", "--workspace", "ws", *flags, **bare)
    assert "[1] Be brief. [2] A credit may be 500 at most, e.g. for a delay.\n\n- [3] Smile." in everything("ws")
    quoting = guard(say="A credit may be 500 at most, e.g. for a delay.")
    quiet = "  - {name: little, draft: {call: credit, args: {amount: 5}}, expect: call, guard: cap}\n"
    for text, said in ((guard() + quiet, "must quote"), (quoting, "needs a test"), (quoting + quiet, "1 of 1 files")):
        draft({"policies/cap.yaml": text, "unenforced.txt": "1: No call shows it."})
        output = terret("evolve", "--judge", "ws", "--out", "out", *flags, **bare).output
        assert said in output
    assert [(rule.number, rule.reason) for rule in read_run(Path("out")).unenforced] == [
        (1, "No call shows it."),
        (3, ""),
    ]
    assert "[3] Smile." in output and "no episodes to replay" in output


def test_a_rule_book_reads_the_same_however_it_was_saved(tmp_path):
    (tmp_path / "book").write_bytes(b"\xef\xbb\xbf" + BOOK.replace("\n", "\r\n").replace(" ", "\xa0").encode())
    assert RuleBook.read(tmp_path / "book").sentences == RuleBook(BOOK).sentences


def agent(*rounds):
    """It runs one shell command in each round, which it knows by its folder's name."""
    return "case $PWD in " + " ".join(f"*-{at}) {each};;" for at, each in enumerate(rounds, 1)) + " esac"


def writes(text):
    return f"printf %s {shlex.quote(text)} > draft/policies/cap.yaml"


def test_an_agent_that_goes_wrong_loses_one_round(terret):
    terret.fill(EPISODES[:24])
    good = writes(guard())
    rounds = (f"{good}; exit 3", "sleep 60", f"{good}; echo > check", "ln -s ../BRIEF.md draft/skills/a.md")
    rounds += (writes("Lovely weather."), f'grep -q Lovely tried.md && test -z "$TERRET_STORE" && {good}', "exit 9")
    terret("evolve", "--out", "out", "--agent", agent(*rounds), "--rounds", "7", "--timeout", "2")
    causes = ("status 3", "stopped after 2", "changed check", "no links", "0 of 1", "1 of 1")
    assert all(cause in said for cause, said in zip(causes, read_run(Path("out")).remarks, strict=True))
    kept = everything("out")
    assert terret("evolve", "--out", "out", "--agent", writes("Nonsense."), "--rounds", "1").exit_code == 1
    assert everything("out") == kept


def test_a_draft_is_kept_only_if_it_wins_on_paired_tasks(terret):
    terret.fill(EPISODES[:24])
    code = """import glob, json, os, re
text = "".join(open(name).read() for name in glob.glob(os.environ["TERRET_POLICIES"] + "/*/*"))
right = int(max(re.findall(r"Wins (\\d+)", text), default=0))
print(json.dumps({f"new-{n}": n < right for n in range(20)}))"""
    rounds = (writes(guard(say=f"Wins {count}.")) for count in (2, 9, 10))
    flags = "--agent", agent(*rounds), "--evaluate", shlex.join([sys.executable, "-S", "-c", code])
    terret("evolve", "--out", "out", *flags)
    assert re.findall(r"Wins \d+", everything("out/policies")) == ["Wins 9"]
    assert "won 1 and lost 0 of 20" in read_run(Path("out")).remarks[-1]
    assert "each task's score" in terret("evolve", "--out", "out", "--agent", "true", "--evaluate", "echo 1").output
