"""How often the coding pack objects to recorded runs of mini-swe-agent, replayed with their actions as text."""

import argparse
import gzip
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from terret.core.client_text import is_rejection
from terret.core.messages import Draft
from terret.core.record import Attempt, Episode
from terret.dialects.chat import CHAT
from terret.dialects.parsing import Histories
from terret.engine.commands import TurnConfig
from terret.engine.turn import Turn
from terret.policy.snapshot import Snapshot

PACK = Path(__file__).parents[1] / "policies" / "coding.yaml"
MOST_REFUSED, MOST_CHALLENGED = 1, 2
"""Successful runs in which a reply may be refused for good, or held back at all."""


def judged(messages: list[dict[str, str]], snapshot: Snapshot) -> Iterator[tuple[Attempt, bool]]:
    """What the layers make of each of a run's replies, and whether the agent itself refused it."""
    histories, config = Histories(), TurnConfig(Episode("run"), snapshot, snapshot)
    for at, message in enumerate(messages):
        if message["role"] == "assistant":
            parsed = histories.read(CHAT, json.dumps({"model": "m", "messages": messages[:at]}).encode())
            (attempt,) = Turn(parsed, config).judge(Draft(message["content"])).attempts
            yield attempt, any(is_rejection(answer["content"]) for answer in messages[at + 1 : at + 2])
            histories.keep(parsed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="gzipped JSON lines, each with a run's `id`, `reward` and `messages`")
    with gzip.open(parser.parse_args().runs, "rt", encoding="utf-8") as lines:
        runs = [json.loads(line) for line in lines]
    snapshot, counts, started = Snapshot.of({"coding": PACK.read_text()}), Counter[str](), time.process_time()
    for run in runs:
        replies = list(judged(run["messages"], snapshot))
        attempts = [attempt for attempt, unusable in replies if not unusable]
        findings = [finding for attempt in attempts for finding in attempt.findings]
        counts.update(unusable=len(replies) - len(attempts))
        counts.update(caught=sum(bool(attempt.findings) for attempt, unusable in replies if unusable))
        for finding in findings:
            print(f"{run['id']} (reward {run['reward']}): {finding.rule}, {finding.effect}, {finding.kind}")
        counts.update(replies=len(replies), actions=sum(len(each.draft.calls) == 1 for each in attempts))
        counts.update(repaired=sum(bool(each.repairs) for each in attempts))
        if run["reward"]:
            counts.update(successes=1, challenged=int(bool(findings)), refused=int(any(f.blocks for f in findings)))
    each = (time.process_time() - started) / counts["replies"] * 1e3
    print(f"{counts['replies']:,} replies in {len(runs)} runs, at {each:.2f} ms of CPU each")
    print("{actions:,} hold one action, and {repaired} are repaired.".format_map(counts))
    print("The agent itself refused {unusable}, of which Terret would retry {caught}.".format_map(counts))
    print(
        "Those aside, {challenged} of {successes} successes are challenged, and {refused} refused.".format_map(counts)
    )
    return int(counts["refused"] > MOST_REFUSED or counts["challenged"] > MOST_CHALLENGED)


if __name__ == "__main__":
    sys.exit(main())
