"""The arms of a study: what stands between the agent and the model, and what each costs."""

import argparse
import asyncio
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import aiohttp

from bench.local.random_chooser import random_chooser
from bench.recording import ACCOUNT, Recording
from terret.cli.demonstration.client import ChatResponse, Refused, ask
from terret.cli.demonstration.launch import listening, serving
from terret.core.jsontext import JsonObject

T = TypeVar("T")

ARMS = {
    "bare": "no Terret",
    "unconstrained": "--emulate-tools alone",
    "doctor": "the policy that `terret doctor` writes",
    "commands": "that, held to ALFWorld's possible commands",
    "pack": "that, and the benchmark's pack",
    "random": "the same, with a random chooser for a model",
    "harness": "doctor's policy, and the folder that --harness names",
}


@dataclass
class Study:
    options: argparse.Namespace
    relay: Recording
    http: aiohttp.ClientSession
    folder: Path

    @asynccontextmanager
    async def arm(self, name: str) -> AsyncIterator[str]:
        """The URL that the agent is given."""
        async with AsyncExitStack() as stack:
            url = await stack.enter_async_context(listening(random_chooser())) if name == "random" else self.relay.url
            if name != "bare":
                flags = ["--emulate-tools"] if name == "unconstrained" else await self._harness(name)
                url = (await stack.enter_async_context(serving(url, "--store", "none", *flags))).url
            yield url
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
        calls, read, written = (
            sum(bill[kind] for bill in bills) / tasks for kind in ("calls", "prompt_tokens", "completion_tokens")
        )
        return f"{calls:.1f} model calls, {read:.0f} tokens read and {written:.0f} written a task"

    async def _harness(self, arm: str) -> list[str]:
        """Lays out the arm's folders as a user would, and gives the flags that name them."""
        home = self.folder / arm
        home.mkdir()
        await _terret(home, "doctor", "--upstream", self.relay.url, "--model", self.options.model)
        if arm in ("pack", "random"):
            await _terret(home, "init", "--pack", self.options.part)
        elif arm == "commands":
            shutil.copy(Path(__file__).with_name("commands.yaml"), home / "policies")
        elif arm == "harness":
            shutil.copytree(self.options.harness, home, dirs_exist_ok=True)
        return [f"--{kind}={home / kind}" for kind in ("policies", "skills", "plugins") if (home / kind).is_dir()]


async def _terret(home: Path, *words: str) -> None:
    command = await asyncio.create_subprocess_exec(sys.executable, "-m", "terret", *words, cwd=home, stdout=sys.stderr)
    if await command.wait():
        sys.exit(f"`terret {words[0]}` failed.")
