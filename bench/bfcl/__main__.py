"""Score a model on BFCL tasks: direct, with its card's prompt and parser, and through Terret.

With no --upstream, the recorded replies are scored again.
"""

import argparse
import asyncio
import os
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import smollm2
from bench.bfcl.tasks import NamedCall, Task, draw
from bench.intervals import paired_gain, rate
from bench.recording import ACCOUNT, Recording, recording
from terret.cli.demonstration.client import Refused, ask, session
from terret.cli.demonstration.launch import serving
from terret.core.jsontext import loads_object
from terret.offline.opening import open_store

FLAGS = {
    "direct": None,
    "baseline": None,
    "terret": ("--emulate-tools", "--policies", str(smollm2.FOLDER)),
    "terret-built-in": ("--emulate-tools",),
    "terret-native": (),
}
MAX_TOKENS = 256
# A rescued call also needs an id and a finish reason.
RESCUE = {"rescue", "id", "finish"}


@dataclass(frozen=True, slots=True)
class Outcome:
    task: Task
    calls: list[NamedCall]
    bill: Counter[str]
    first_request: list[str]
    repairs: frozenset[str] = frozenset()

    @property
    def right(self) -> bool:
        return self.task.is_right(self.calls)

    @property
    def verdict(self) -> str:
        if self.right:
            return "right"
        if not self.calls:
            return "no call"
        return "valid but wrong" if all(map(self.task.accepts, self.calls)) else "invalid"

    @property
    def needed(self) -> str:
        """The last of Terret's means that the task took."""
        if self.bill["calls"] > 1:
            return "retry"
        if self.repairs - RESCUE:
            return "repair"
        return "rescue" if self.repairs else "nothing"


async def run_arm(arm: str, tasks: list[Task], relay: Recording, options: argparse.Namespace) -> list[Outcome]:
    slots = asyncio.Semaphore(options.parallel)
    limit = options.direct_tokens if arm == "direct" else MAX_TOKENS

    async def attempt(task: Task, url: str) -> Outcome:
        body = {"model": options.model, "temperature": 0, "max_tokens": limit}
        if arm == "baseline":
            body["messages"] = [smollm2.system_message(task.tools), *task.messages]
        else:
            body |= {"messages": task.messages, "tools": task.tools}
        account = f"{arm} {task.id}"
        try:
            async with slots:
                answer = await ask(http, url, body, {ACCOUNT: account, "x-terret-episode": task.id})
        except Refused as refusal:
            if refusal.status != 422:  # Terret's answer to a call that stays cut off
                raise
            return Outcome(task, [], relay.bills[account], relay.requests[account][:1])
        native = [(call["function"]["name"], loads_object(call["function"]["arguments"])) for call in answer.calls]
        calls = smollm2.parse(answer.text) if arm == "baseline" else native
        return Outcome(task, calls, relay.bills[account], relay.requests[account][:1])

    async with session(os.environ.get("OPENAI_API_KEY")) as http:
        if (flags := FLAGS[arm]) is None:
            return await asyncio.gather(*(attempt(task, relay.url) for task in tasks))
        with TemporaryDirectory() as folder:
            store = f"sqlite:///{folder}/episodes.db"
            async with serving(relay.url, "--store", store, *flags) as proxy:
                outcomes = await asyncio.gather(*(attempt(task, proxy.url) for task in tasks))
            repairs = repair_kinds(store)
    return [replace(outcome, repairs=repairs[outcome.task.id]) for outcome in outcomes]


def repair_kinds(url: str) -> dict[str, frozenset[str]]:
    with open_store(url) as store:
        return {
            episode.name: frozenset(repair.kind for repair in episode.turns[0].attempts[0].repairs)
            for episode in store.episodes()
        }


def verdicts(outcomes: list[Outcome]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(one.verdict for one in outcomes).most_common())


def report(arm: str, outcomes: list[Outcome], earlier: dict[str, list[Outcome]]) -> None:
    bill = sum((one.bill for one in outcomes), Counter[str]())
    print(f"\n{arm}: {rate([one.right for one in outcomes])}\n  {verdicts(outcomes)}")
    for label, wanted in (("a call is right", True), ("no call is right", False)):
        if part := [one.right for one in outcomes if bool(one.task.answer) == wanted]:
            print(f"  where {label}: {rate(part)}")
    extra = bill["calls"] - len(outcomes)
    print(f"  {extra} extra calls; {bill['prompt_tokens']} tokens in, {bill['completion_tokens']} out")
    for name, others in earlier.items():
        shared = sum(a.first_request == b.first_request for a, b in zip(outcomes, others, strict=True))
        gain = paired_gain([one.right for one in others], [one.right for one in outcomes])
        print(f"  against {name}: {gain}; {shared} first replies shared, the requests being the same")
    if FLAGS[arm] is None:
        return
    baseline = {one.task.id: one for one in earlier.get("baseline", ())}
    for means in ("nothing", "rescue", "repair", "retry"):
        if part := [one for one in outcomes if one.needed == means]:
            beside = f"; baseline: {verdicts([baseline[one.task.id] for one in part])}" if baseline else ""
            print(f"  took {means}, {len(part)} tasks: {verdicts(part)}{beside}")


async def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--upstream", help="an OpenAI-compatible base URL; its key is read from OPENAI_API_KEY")
    cli.add_argument("--model", default="smollm2")
    cli.add_argument("--arms", nargs="+", choices=FLAGS, default=["direct", "baseline", "terret"])
    cli.add_argument("--tasks", type=int, default=100)
    cli.add_argument("--seed", type=int, default=0)
    cli.add_argument("--parallel", type=int, default=4)
    cli.add_argument("--direct-tokens", type=int, default=MAX_TOKENS, help="a lower token limit for the direct arm")
    cli.add_argument("--replies", type=Path, default=Path(__file__).with_name("replies.jsonl"))
    options = cli.parse_args()
    tasks, results = draw(options.tasks, options.seed), dict[str, list[Outcome]]()
    async with recording(options.replies, options.upstream) as relay:
        for arm in options.arms:
            try:
                outcomes = await run_arm(arm, tasks, relay, options)
            except Refused as refusal:
                sys.exit(f"{arm}: {refusal}")
            if relay.unanswered:
                sys.exit(f"{arm}: {relay.unanswered} extra calls got no reply. Name a working model with --upstream.")
            report(arm, outcomes, results)
            results[arm] = outcomes


asyncio.run(main())
