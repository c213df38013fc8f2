"""What 100 guards on one tool add to a turn, early and late in a conversation, and what loading them takes."""

import json
import sys
import time
from statistics import mean

from terret.core.messages import Call, Draft, Message, Result
from terret.core.request import Request
from terret.core.transcript import Transcript
from terret.layers.context import LayerContext
from terret.layers.guards import guard_findings
from terret.policy.snapshot import Snapshot

GUARDS = 100
TURNS = 1000
LIMIT_SECONDS = 1e-3

CONDITIONS = (
    "when: args.amount > 1000 + {n}",
    "when: args.amount > facts.order[args.id].total + {n}",
    "when: args.reason.matches(r'(?i)fraud|code {n}')",
    "when: facts.order[args.id].lines.exists(line, line.price > 500 + {n})",
    "when: calls.map(c, c.args.amount).sum() > 2000 + {n}",
    "require: called('get_order', 'id')",
    "require: seen(args.id)",
    "require: confirmed()",
    "require: count() <= 1 + {n}",
    "when: just_failed() && client != 'client-{n}'",
)


def policy() -> str:
    head = "version: 1\nfacts:\n  order: {from: get_order, key: args.id}\nguards:\n"
    return head + "".join(
        f"  - name: guard-{n}\n    tool: refund\n    {CONDITIONS[n % len(CONDITIONS)].format(n=n)}\n"
        f"    effect: {'deny' if n % 3 else 'retry'}\n    say: Not allowed.\n"
        for n in range(GUARDS)
    )


def lookup(number: int) -> list[Message]:
    call = Call(f"call_{number}", "get_order", json.dumps({"id": f"A{number}"}))
    order = {"id": f"A{number}", "total": 90, "lines": [{"price": 30, "name": "A thing " * 20}] * 3}
    return [Message("assistant", calls=(call,)), Message("tool", results=(Result(call.id, json.dumps(order)),))]


def seconds_a_turn(snapshot: Snapshot, steps: int) -> list[float]:
    """Each turn brings a new result and drafts a call that passes, so every guard is evaluated."""
    transcript = Transcript([Message("assistant", "Refund them all?"), Message("user", "Yes, please.")])
    transcript.extend(message for number in range(steps) for message in lookup(number))
    request, spent = Request(transcript=transcript), []
    for number in range(steps, steps + TURNS + 1):
        transcript.extend(lookup(number))
        arguments = json.dumps({"id": f"A{number}", "amount": 45.5, "reason": "It arrived broken."})
        started = time.process_time()
        rules = snapshot.select(request, {})
        draft = Draft(calls=(Call("call_0", "refund", arguments),))
        findings = guard_findings(draft, LayerContext(request, rules, rules, request.tools))
        spent.append(time.process_time() - started)
        assert not findings, findings
    # The first turn catches up with the history that was there before.
    return spent[1:]


def main() -> int:
    started = time.process_time()
    snapshot = Snapshot.of({"shop": policy()})
    print(f"loading {GUARDS} guards: {(time.process_time() - started) * 1e3:.0f} ms")
    costs = {steps: seconds_a_turn(snapshot, steps) for steps in (10, 5000)}
    for steps, seconds in costs.items():
        print(f"from step {steps:,}: {mean(seconds) * 1e3:.2f} ms of CPU a turn, {min(seconds) * 1e3:.2f} at best")
    return int(max(map(mean, costs.values())) >= LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
