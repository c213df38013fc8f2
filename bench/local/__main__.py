"""Score a local model with and without Terret.

`dbbench` runs an agent on a file of DBBench tasks. `declines` counts how often the model makes no call on BFCL's tasks
that no tool fits. With no --gguf or --upstream, the recorded replies are scored again.
"""

import argparse
import asyncio
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import aiohttp

from bench.bfcl.tasks import Task, draw
from bench.intervals import paired_gain, rate
from bench.local.servers import SERVERS
from bench.recording import ACCOUNT, Recording, recording
from terret.cli.demonstration.client import ChatResponse, Refused, ask, session
from terret.cli.demonstration.launch import serving
from terret.core.jsontext import JsonObject

T = TypeVar("T")

ARMS = ("bare", "unconstrained", "doctor")
DECLINE_TOKENS = 96


@dataclass
class Study:
    options: argparse.Namespace
    relay: Recording
    http: aiohttp.ClientSession
    folder: Path

    @asynccontextmanager
    async def arm(self, name: str) -> AsyncIterator[str]:
        """The URL that the agent is given."""
        if name == "bare":
            yield self.relay.url
            return
        flags = ["--policies", str(await self._prescribe())] if name == "doctor" else ["--emulate-tools"]
        async with serving(self.relay.url, "--store", "none", *flags) as proxy:
            yield proxy.url
        if self.relay.unanswered:
            sys.exit(f"{name}: {self.relay.unanswered} requests got no reply. Name the model's file with --gguf.")

    async def ask(self, url: str, account: str, body: JsonObject) -> ChatResponse | None:
        try:
            body = {"model": self.options.model, "temperature": 0, **body}
            return await ask(self.http, url, body, {ACCOUNT: account, "x-terret-episode": account})
        except Refused as refusal:
            if refusal.status in (404, 502, 503):  # the recording or the server is at fault, and not the model
                raise
            return None

    async def each(self, jobs: list[Callable[[], Awaitable[T]]]) -> list[T]:
        slots = asyncio.Semaphore(self.options.parallel)

        async def run(job: Callable[[], Awaitable[T]]) -> T:
            async with slots:
                done = await job()
            print(".", end="", file=sys.stderr, flush=True)
            return done

        return await asyncio.gather(*map(run, jobs))

    def cost(self, arm: str, tasks: int) -> str:
        bills = [bill for account, bill in self.relay.bills.items() if account.startswith(f"{arm}-")]
        calls, written = (sum(bill[kind] for bill in bills) / tasks for kind in ("calls", "completion_tokens"))
        return f"{calls:.1f} model calls and {written:.0f} tokens written a task"

    async def _prescribe(self) -> Path:
        out = self.folder / "policies"
        words = ["doctor", "--upstream", self.relay.url, "--model", self.options.model, "--out", str(out)]
        doctor = await asyncio.create_subprocess_exec(sys.executable, "-m", "terret", *words)
        if await doctor.wait():
            sys.exit("`terret doctor` failed.")
        return out


async def dbbench(study: Study) -> None:
    from bench.local.dbbench import mariadb, play  # only this part needs a database driver

    if not study.options.tasks:
        sys.exit("dbbench needs --tasks FILE.")
    with study.options.tasks.open(encoding="utf-8") as lines:
        tasks = [json.loads(line) for line in lines][: study.options.count]
    earlier: list[bool] = []
    with mariadb() as socket:
        for arm in study.options.arms or ("bare", "doctor"):
            async with study.arm(arm) as url:
                jobs = [partial(play, task, socket, partial(study.ask, url, f"{arm}-{task['id']}")) for task in tasks]
                outcomes = await study.each(jobs)
            right = [outcome.right for outcome in outcomes]
            valid, turns = sum(each.valid_turns for each in outcomes), sum(each.turns for each in outcomes)
            print(
                f"\n{arm}: right {rate(right)}; a valid call in {valid} of {turns} turns; {study.cost(arm, len(tasks))}"
            )
            if earlier:
                print(f"  against the arm before: {paired_gain(earlier, right)}")
            earlier = right


async def declines(study: Study) -> None:
    tasks = draw(study.options.count or 30, seed=0, deal=("irrelevance",))

    async def declined(arm: str, url: str, task: Task) -> bool:
        body = {"messages": task.messages, "tools": task.tools, "max_tokens": DECLINE_TOKENS}
        answer = await study.ask(url, f"{arm}-{task.id}", body)
        return answer is not None and not answer.calls

    earlier: list[bool] = []
    for arm in study.options.arms or ("unconstrained", "doctor"):
        async with study.arm(arm) as url:
            outcomes = await study.each([partial(declined, arm, url, task) for task in tasks])
        print(f"\n{arm}: declined {rate(outcomes)}; {study.cost(arm, len(tasks))}")
        if earlier:
            print(f"  against the arm before: {paired_gain(earlier, outcomes)}")
        earlier = outcomes


PARTS = {"dbbench": dbbench, "declines": declines}


async def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("part", choices=PARTS)
    cli.add_argument("--tasks", type=Path, help="DBBench tasks, in the form that bench/README.md gives")
    cli.add_argument("--count", type=int, help="only the first tasks")
    cli.add_argument("--arms", nargs="+", choices=ARMS)
    cli.add_argument("--model", default="smollm3", help="its name, which with --server picks the recording")
    cli.add_argument("--server", choices=SERVERS, default="llama.cpp")
    cli.add_argument("--gguf", type=Path, help="start the server with this model")
    cli.add_argument("--upstream", help="use a server that is running already")
    cli.add_argument("--parallel", type=int, default=4)
    cli.add_argument("--threads", type=int, default=2)
    options = cli.parse_args()
    replies = Path(__file__).with_name("replies") / f"{options.model}-{options.server}.jsonl"
    async with AsyncExitStack() as stack:
        folder, upstream = Path(stack.enter_context(TemporaryDirectory())), options.upstream
        if options.gguf:
            server = SERVERS[options.server](options.gguf, options.model, folder, options.parallel, options.threads)
            upstream = await stack.enter_async_context(server)
        relay = await stack.enter_async_context(recording(replies, upstream))
        try:
            await PARTS[options.part](Study(options, relay, await stack.enter_async_context(session()), folder))
        except Refused as refusal:
            sys.exit(str(refusal))


asyncio.run(main())
