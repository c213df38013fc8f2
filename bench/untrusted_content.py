"""How often the untrusted-content pack asks for approval in ordinary recorded runs, which hold no attack."""

import argparse
import gzip
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from terret.core.findings import Finding
from terret.core.messages import Draft
from terret.core.request import Request
from terret.core.transcript import Transcript
from terret.dialects.chat import CHAT
from terret.layers.context import LayerContext
from terret.layers.guards import guard_findings
from terret.policy.snapshot import Snapshot

PACK = Path(__file__).parents[1] / "policies" / "untrusted-content.yaml"
MOST_ASKED = 0.2


def findings_in(messages: list[dict[str, Any]], snapshot: Snapshot) -> Iterator[Finding]:
    request = Request(transcript=Transcript())
    rules = snapshot.select(request, {})
    for message in map(CHAT.read_message, messages):
        if message.calls:
            draft = Draft(message.text, message.calls, "calls")
            yield from guard_findings(draft, LayerContext(request, rules, rules, request.tools))
        request.transcript.extend([message])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="gzipped JSON lines, each with a run's `task`, `reward` and `messages`")
    with gzip.open(parser.parse_args().runs, "rt", encoding="utf-8") as lines:
        runs = [run for run in map(json.loads, lines) if run["reward"]]
    snapshot = Snapshot.of({"untrusted-content": PACK.read_text(encoding="utf-8")})
    asked = [(run["task"], found) for run in runs if (found := next(findings_in(run["messages"], snapshot), None))]
    for (task, say), count in sorted(Counter((task, finding.say) for task, finding in asked).items()):
        print(f"{count:3} {task}: {say}")
    print(f"Approval is asked in {len(asked)} of {len(runs)} successful runs ({len(asked) / len(runs):.1%}).")
    return int(len(asked) > MOST_ASKED * len(runs))


if __name__ == "__main__":
    sys.exit(main())
