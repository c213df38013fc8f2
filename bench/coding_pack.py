"""How often the coding pack objects to recorded runs of mini-swe-agent, with their actions given as native calls."""

import argparse
import gzip
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

from terret.core.findings import Finding
from terret.core.messages import Call, Draft, Message, Result
from terret.core.request import Request
from terret.core.tools import Tool, Toolset
from terret.core.transcript import Transcript
from terret.layers.context import LayerContext
from terret.layers.guards import guard_findings
from terret.policy.snapshot import Snapshot

PACK = Path(__file__).parents[1] / "policies" / "coding.yaml"
MOST_REFUSED = 1
"""Successful runs in which a call may be refused for good."""

_ACTION = re.compile(r"```bash\s*\n(.*?)\n```", re.DOTALL)


def judged(messages: list[dict[str, str]], snapshot: Snapshot) -> list[list[Finding]]:
    """The findings on each of a run's calls. As in the agent, a reply is a call if it has exactly one action."""
    request = Request(transcript=Transcript(), tools=Toolset([Tool("bash")]))
    rules = snapshot.select(request, {})
    context, call, found = LayerContext(request, rules, rules, request.tools), None, []
    for at, message in enumerate(messages):
        role, text = message["role"], message["content"]
        if call:
            entry, call = Message("tool", results=(Result(call.id, text),)), None
        elif role == "assistant" and len(actions := _ACTION.findall(text)) == 1:
            call = Call(f"call_{at}", "bash", json.dumps({"command": actions[0]}))
            entry = Message("assistant", _ACTION.sub("", text), calls=(call,))
            found.append(guard_findings(Draft(entry.text, (call,), "calls"), context))
        else:
            entry = Message(role, text)
        request.transcript.extend([entry])
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="gzipped JSON lines, each with a run's `id`, `reward` and `messages`")
    with gzip.open(parser.parse_args().runs, "rt", encoding="utf-8") as lines:
        runs = [json.loads(line) for line in lines]
    snapshot, counts, started = Snapshot.of({"coding": PACK.read_text()}), Counter[str](), time.process_time()
    for run in runs:
        calls = judged(run["messages"], snapshot)
        findings = [finding for call in calls for finding in call]
        for finding in findings:
            print(f"{run['id']} (reward {run['reward']}): {finding.rule}, {finding.effect}, {finding.kind}")
        counts["calls"] += len(calls)
        if run["reward"]:
            counts.update(successes=1, challenged=int(bool(findings)), refused=int(any(f.blocks for f in findings)))
    each = (time.process_time() - started) / counts["calls"] * 1e3
    print(f"{counts['calls']:,} calls in {len(runs)} runs, at {each:.2f} ms of CPU each")
    print(
        "Of {successes} successes, {challenged} are challenged, and {refused} have a call refused.".format_map(counts)
    )
    return int(counts["refused"] > MOST_REFUSED)


if __name__ == "__main__":
    sys.exit(main())
