"""Evolve on tau-bench's recorded airline episodes, cross-validated by task, and again with shuffled rewards.

A write is right if its tool and arguments are in the task's answer key, which `evolve` never reads.
"""

import argparse
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from terret.offline.evolve.backtest import with_edits
from terret.offline.evolve.pipeline import evolve
from terret.offline.opening import open_store
from terret.offline.replay.step_ins import replay
from terret.offline.replay.summary import CHALLENGES
from terret.offline.trajectories import Case, Site, cases_of
from terret.policy.snapshot import Snapshot

WRITES = ("book_", "cancel_", "update_", "send_")
FOLDS = 5


def writes_of(cases: Sequence[Case]) -> list[Site]:
    return [site for case in cases for site in case.sites if site.tool.startswith(WRITES)]


def agrees(wanted: Any, given: Any) -> bool:
    """The tools ignore extra fields."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(agrees(value, given.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(agrees, wanted, given))
    return bool(wanted == given)


def is_right(site: Site) -> bool:
    actions = site.case.episode.answer_key["actions"]
    return any(action["name"] == site.tool and agrees(action["kwargs"], site.args) for action in actions)


def challenged_by_evolve(train: Sequence[Case], test: Sequence[Case]) -> set[Site]:
    kept = [proposal.edit for proposal in evolve(train, Snapshot()).proposals if proposal.verdict == "kept"]
    snapshot = with_edits(Snapshot(), kept)
    steps = ((case, step) for case in test for step in replay(case.episode, snapshot) if step.layer == "guards")
    held = {(case, step.turn, step.call) for case, step in steps if step.action in CHALLENGES and not step.shadow}
    return {site for site in writes_of(test) if (site.case, site.turn, site.call) in held}


def worst_tool(train: Sequence[Case]) -> str:
    """The one with the most wrong writes. This baseline gets to see the answer keys."""
    return Counter(site.tool for site in writes_of(train) if not is_right(site)).most_common(1)[0][0]


def row(name: str, challenged: set[Site], writes: Sequence[Site]) -> str:
    wrong, right = ([site for site in writes if is_right(site) is flag] for flag in (False, True))
    caught, bothered = (challenged.intersection(sites) for sites in (wrong, right))
    ratio = f"{len(caught) / len(wrong) / (len(bothered) / len(right)):.1f}" if bothered else "no right write"
    unseen = sum(not site.erred for site in caught)
    counts = f"wrong {len(caught)}/{len(wrong)} ({unseen} that ran without error), right {len(bothered)}/{len(right)}"
    return f"{name}: {counts}; ratio of rates: {ratio}; on {len({site.case.task for site in caught})} held-out tasks"


def main(data: Path, shuffles: int) -> None:
    with TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/store.db"
        files = ["--tools", str(data / "tools.json"), str(data / "episodes.jsonl")]
        subprocess.run([sys.executable, "-m", "terret", "import", "--store", url, *files], check=True)
        with open_store(url) as store:
            episodes = list(store.episodes())
    cases = cases_of(episodes, Snapshot())
    tasks, writes = sorted({case.task for case in cases}), writes_of(cases)
    evolved, worst = set[Site](), set[Site]()
    for fold in range(FOLDS):
        test = [case for case in cases if case.task in tasks[fold::FOLDS]]
        train = [case for case in cases if case not in test]
        evolved |= challenged_by_evolve(train, test)
        worst |= {site for site in writes_of(test) if site.tool == worst_tool(train)}
    for name, challenged in {"evolve": evolved, "every write": set(writes), "the worst tool": worst}.items():
        print(row(name, challenged, writes), flush=True)
    resting = 0
    for seed in range(shuffles):
        rewards = random.Random(seed).sample([episode.reward for episode in episodes], len(episodes))
        shuffled = [replace(episode, reward=reward) for episode, reward in zip(episodes, rewards, strict=True)]
        proposals = evolve(cases_of(shuffled, Snapshot()), Snapshot()).proposals
        accepted = [proposal for proposal in proposals if proposal.verdict != "rejected"]
        resting += sum(p.evidence.basis == "rewards" or p.edit.kind in ("precaution", "procedure") for p in accepted)
    print(f"{shuffles} shuffles of the rewards: {resting} edits that rest on rewards")


if __name__ == "__main__":
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("data", type=Path, help="a folder with episodes.jsonl and tools.json")
    cli.add_argument("--shuffles", type=int, default=10)
    given = cli.parse_args()
    main(given.data, given.shuffles)
