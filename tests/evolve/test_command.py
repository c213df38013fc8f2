import asyncio
import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
from aiohttp import web

from terret.offline.evolve import out_folder
from terret.offline.evolve.proposals import RunRecord
from terret.offline.opening import open_store
from terret.policy.loading import load
from tests.evolve import worlds
from tests.support.chat import completion, reply
from tests.support.rig import serving

EPISODES = worlds.episodes(worlds.prerequisite_error, count=24)
UNEXPLAINED = worlds.episodes(worlds.forbidden_tool, count=9)
MINE = "version: 1\ncontract: {system: Be kind.}\n"


def files(root):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


@pytest.fixture
def mine(terret):
    terret.fill(EPISODES)
    Path("policies").mkdir()
    Path("policies/mine.yaml").write_text(MINE)
    return files("policies")


def test_nothing_goes_live_until_approved_and_one_step_undoes_it(terret, mine):
    assert "Call sign_in first" in terret("evolve", "--out", "out").output
    assert len(load(Path("out/policies"), Path("out/skills")).policies) == 2
    assert terret("test", "--policies", "out/policies").exit_code == 0
    refused = terret("evolve", "--out", "out", "--apply", input="n\n")
    assert ("+guards:" in refused.output, refused.exit_code, files("policies")) == (True, 1, mine)

    assert terret("evolve", "--out", "out", "--apply", input="y\n").exit_code == 0
    assert "retry send" in terret("replay").output
    assert "already applied" in terret("evolve", "--out", "out", "--apply", "--yes").output
    assert "No edit passed" in terret("evolve", "--out", "again").output, "what is live is not proposed again"

    assert terret("evolve", "--out", "out", "--undo").exit_code == 0
    assert (files("policies"), "nothing to undo" in terret("evolve", "--out", "out", "--undo").output) == (mine, True)


def test_the_console_gets_the_run_and_an_interrupted_one_changes_nothing(terret, mine, monkeypatch):
    terret("evolve", "--out", "out")
    with open_store("sqlite:///store.db") as store:
        (run,) = (msgspec.json.decode(raw, type=RunRecord) for raw in store.runs())
    assert run.groups[0].edits == (run.proposals[0].edit.name,)
    written = files("out")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(out_folder, "diff", interrupt)
    assert terret("evolve", "--out", "out").exit_code == 1
    assert (files("out"), files("policies")) == (written, mine)


@pytest.mark.parametrize("name", ["policies/evolved-1/*.yaml", "policies/mine.yaml", "skills/.notes", "changes.diff"])
def test_a_persons_changes_to_a_run_outlive_the_next_one(terret, mine, name):
    assert "moved" not in terret("evolve", "--out", "out").output + terret("evolve", "--out", "out").output
    assert not list(Path("out").glob("edited-*"))
    changed = next(Path("out").glob(name), Path("out", name))
    changed.write_text("# mine")
    output = terret("evolve", "--out", "out").output
    (kept,) = Path("out").glob("edited-*")
    assert kept.name in output and (kept / changed.relative_to("out")).read_text() == "# mine"
    assert terret("test", "out").exit_code == 0


def test_the_command_that_it_suggests_applies_the_run(terret):
    terret.fill(EPISODES)
    suggested = terret("evolve", "--out", "out").output.partition("Apply them:  terret")[2]
    assert terret(*shlex.split(suggested), "--yes").exit_code == 0 and files("policies")


def test_folders_that_are_not_its_own_are_refused(terret, mine):
    assert "may be live" in terret("evolve", "--out", ".").output
    Path("a").mkdir()
    assert "did not write" in terret("evolve", "--out", ".", "--policies", "a", "--skills", "a").output
    assert files("policies") == mine


@pytest.mark.parametrize(
    ("episodes", "missing"),
    [
        (EPISODES[:4], "Too few episodes"),
        ([replace(episode, reward=None) for episode in UNEXPLAINED], "No episode has a reward"),
        ([replace(episode, reward=0.0) for episode in EPISODES[:9]], "No episode succeeded"),
        (EPISODES[:9], "single run"),
    ],
)
def test_what_is_missing_is_named(terret, episodes, missing):
    terret.fill(episodes)
    assert missing in terret("evolve", "--out", "out").output


def scoring(code):
    """A benchmark that sees the trial's policies as `text`."""
    read = "import os, pathlib; folder = pathlib.Path(os.environ['TERRET_POLICIES']); "
    read += "text = ''.join(file.read_text() for file in folder.rglob('*.yaml'))"
    return shlex.join([sys.executable, "-S", "-c", f"{read}; print('log'); print({code})"])


@pytest.mark.parametrize(("code", "verdict"), [("int('Copy' in text)", "kept"), ("0.5", "rejected")])
def test_the_benchmark_decides_on_prompt_only_edits(terret, code, verdict):
    terret.fill(worlds.episodes(worlds.unlisted_name, count=24))
    terret("evolve", "--out", "out", "--evaluate", scoring(code))
    assert [p.verdict for p in out_folder.read_run(Path("out")).proposals if p.edit.kind == "note"] == [verdict]
    assert bool(files("out/policies")) == (verdict == "kept")


@pytest.mark.parametrize(("command", "said"), [("exit 3", "status 3"), ("echo nan", "must print its score")])
def test_a_benchmark_without_a_score_writes_nothing(terret, mine, command, said):
    assert said in terret("evolve", "--out", "out", "--evaluate", command).output
    assert not files("out")


async def propose(terret, *answers):
    asked = []

    async def model(request):
        asked.append((await request.json())["messages"])
        answer = answers[min(len(asked), len(answers)) - 1]
        return web.json_response(completion(reply(answer if isinstance(answer, str) else json.dumps(answer))))

    async with serving(model) as url:
        words = ("evolve", "--out", "out", "--proposer", "m", "--upstream", url, "--max-calls", "2")
        output = (await asyncio.to_thread(terret, *words)).output
    return output, asked, [p for p in out_folder.read_run(Path("out")).proposals if p.edit.source == "proposer"]


async def test_a_proposer_gets_the_checkers_errors_and_its_edit_is_replayed(terret):
    def palindromes(draw, broken):
        word = "".join(draw.sample("abcdefghijklmnopqrstuvwxyz", 4))
        return "Name it.", [("name", {"word": word + (word if broken else word[::-1])}, worlds.DONE)]

    terret.fill(worlds.episodes(palindromes, count=45))
    rule = {"tool": "name", "note": "Names are palindromes."}
    answers = ({**rule, "require": f"args.word == args.word.{function}()"} for function in ("revers", "reverse"))
    _, asked, (proposal,) = await propose(terret, *answers)
    assert "Did you mean `reverse`?" in asked[1][-1]["content"]
    assert proposal.verdict == "kept"


@pytest.mark.parametrize(
    "answer", ["Lovely weather.", {"tool": "send", "note": "Switch it off.", "layers": {"guards": "off"}}]
)
async def test_a_proposer_that_answers_nonsense_is_named_and_capped(terret, mine, answer):
    output, asked, proposals = await propose(terret, answer)
    assert ("Usable answers: 0," in output, len(asked), proposals) == (True, 2, [])
