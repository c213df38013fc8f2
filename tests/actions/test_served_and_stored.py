"""Text actions in every dialect, and as offline commands read them."""

import json

import pytest

from terret.offline.opening import open_store
from terret.offline.replay.summary import by_rule, challenged, replay_all
from terret.offline.trajectories import trajectories_of
from terret.policy.snapshot import Snapshot
from tests.actions.agents import GAME, MINI, fenced, forbidding, pack
from tests.support.chat import assistant, call, reply, system, user
from tests.support.project import Project
from tests.support.speakers import SPEAKERS, ask
from tests.support.vendors import VENDORS

CODING = Snapshot.of({"coding": pack("coding")})
DONE = "<returncode>0</returncode>\n<output>\na.py\n</output>"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", VENDORS)
async def test_a_retried_and_written_back_action_is_text_alone(rig, dialect, stream):
    rig.save("policies/game.yaml", GAME + forbidding("act", "args.command == 'jump'"))
    vendor = VENDORS[dialect]()
    vendor.script(reply("ACTION: jump"), reply("Fine.", call("act", {"command": "look"})))
    rig.upstream.script(handler=vendor.handle)
    status, heard = await ask(rig, dialect, SPEAKERS[dialect].request({"messages": [user("Play.")]}), stream)
    assert (status, heard.text, heard.calls, vendor.refusals) == (200, "Fine.\n\nACTION: look", [], [])


def imported(folder, *messages):
    project = Project(folder)
    run = {"id": "run", "reward": 1, "messages": [system(MINI), user("Fix it."), *messages]}
    project.save("runs.jsonl", json.dumps(run))
    url = f"sqlite:///{project.folder}/runs.db"
    project.run("import", "runs.jsonl", "--store", url)
    with open_store(url) as store:
        return list(store.episodes())


def test_recorded_actions_are_moves_with_their_results(tmp_path):
    episodes = imported(tmp_path, assistant(fenced("ls")), user(DONE), assistant(fenced("exit")))
    (run,) = trajectories_of(episodes, CODING)
    assert [(move.tool, move.args, move.result) for move in run.moves] == [
        ("bash", {"command": "ls"}, DONE),
        ("bash", {"command": "exit"}, ""),
    ]
    assert list(run.moves[0].offered) == ["bash"]


@pytest.mark.parametrize(
    ("said", "heard", "challenges"),
    [
        (fenced("git reset --hard"), DONE, 1),
        (fenced("ls") + fenced("pwd"), DONE, 1),
        (fenced("ls") + fenced("pwd"), "Please always provide EXACTLY ONE action in triple backticks.", 0),
    ],
    ids=["guard", "two actions that ran", "two actions that the agent refused"],
)
def test_replay_challenges_only_a_reply_that_the_agent_accepted(tmp_path, said, heard, challenges):
    found = replay_all(imported(tmp_path, assistant(said), user(heard), assistant(fenced("exit"))), CODING).added
    assert (len(by_rule(found)), challenged(found, "success")) == (1, challenges)
