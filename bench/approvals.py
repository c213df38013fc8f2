"""Approvals across two replicas on PostgreSQL, with the vendors' SDKs, a person in Chromium, and a replica killed.

In each round every client, streamed and plain, has three calls held: one to approve, one to refuse and one to leave.
Each request is then repeated on the other replica, the first is killed, and the person decides in the console of the
one that is left. A last round has both replicas alive, and many repetitions of each request race for one approval.
"""

import argparse
import asyncio
import json
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from itertools import product
from pathlib import Path
from typing import NamedTuple

import aiohttp
import anthropic
import openai
from aiohttp import web
from playwright.async_api import Browser, Page, async_playwright

from bench.cluster.cluster import Postgres
from bench.processes import ADMIN, Program, terret
from bench.scripted import Json, events, plain
from tests.support.chat import call, reply
from tests.support.rig import serving
from tests.support.vendors import VENDORS

POLICY = """version: 1
guards:
  - {name: large-refunds, tool: refund, when: args.amount > 100, effect: approve, say: A manager decides.}
"""
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}}
CLIENTS = list(product(("chat", "messages", "responses"), (False, True)))
REASON = "The order was refunded last week."
EXPECTED = {"Approve": "released", "Refuse": f"refused: {REASON}", "leave": "did not answer in time"}


class Case(NamedTuple):
    dialect: str
    stream: bool
    fate: str
    round: int

    @property
    def order(self) -> str:
        return "-".join(map(str, self))


class Model:
    """Calls `refund` on the order that the user names. Told that the call was not run, it repeats what it was told."""

    def __init__(self) -> None:
        self.first_asks: Counter[str] = Counter()
        self._vendors = {f"/v1/{route}": vendor(thinks=True) for route, vendor in VENDORS.items()}

    async def handle(self, request: web.Request) -> web.Response:
        body = await request.json()
        first, *later = body.get("messages") or body["input"]
        self.first_asks[first["content"]] += not later
        refund = call("refund", {"order": first["content"], "amount": 500})
        scripted = reply(json.dumps(later[-1])) if later else reply("One moment.", refund)
        if vendor := self._vendors.get(request.path):
            vendor.script(scripted)
            return await vendor.handle(request)
        if body.get("stream"):
            return web.Response(body=b"".join(events(scripted["message"])), content_type="text/event-stream")
        return plain(scripted["message"])


class Agent:
    def __init__(self, replica: Program) -> None:
        self.openai = openai.AsyncOpenAI(base_url=f"{replica.url}/v1", api_key="key", max_retries=0)
        self.anthropic = anthropic.AsyncAnthropic(base_url=replica.url, api_key="key", max_retries=0)

    async def ask(self, case: Case) -> str:
        """`released`, `broken`, or the reply's text."""
        try:
            text, orders = await getattr(self, case.dialect)([{"role": "user", "content": case.order}], case.stream)
        except Exception as error:  # each SDK has errors of its own for a connection that breaks
            if not isinstance(error, openai.APIError | anthropic.APIError) and "Protocol" not in type(error).__name__:
                raise
            return "broken"
        assert orders in ([], [case.order])
        return "released" if orders else text

    async def chat(self, messages: list[Json], stream: bool) -> tuple[str, list[str]]:
        tools = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]
        asked, api = {"model": "m", "messages": messages, "tools": tools}, self.openai.chat.completions
        if stream:
            async with api.stream(**asked) as streamed:
                message = (await streamed.get_final_completion()).choices[0].message
        else:
            message = (await api.create(**asked)).choices[0].message
        return message.content, [json.loads(each.function.arguments)["order"] for each in message.tool_calls or ()]

    async def messages(self, messages: list[Json], stream: bool) -> tuple[str, list[str]]:
        tools = [{"name": "refund", "input_schema": SCHEMA}]
        asked, api = {"model": "m", "max_tokens": 99, "messages": messages, "tools": tools}, self.anthropic.messages
        if stream:
            async with api.stream(**asked) as streamed:
                blocks = (await streamed.get_final_message()).content
        else:
            blocks = (await api.create(**asked)).content
        text = "".join(block.text for block in blocks if block.type == "text")
        return text, [block.input["order"] for block in blocks if block.type == "tool_use"]

    async def responses(self, messages: list[Json], stream: bool) -> tuple[str, list[str]]:
        tools = [{"type": "function", "name": "refund", "parameters": SCHEMA}]
        asked, api = {"model": "m", "input": messages, "tools": tools}, self.openai.responses
        if stream:
            async with api.stream(**asked) as streamed:
                response = await streamed.get_final_response()
        else:
            response = await api.create(**asked)
        calls = [item for item in response.output if item.type == "function_call"]
        return response.output_text, [json.loads(item.arguments)["order"] for item in calls]


class Trial:
    def __init__(self, model: Model, http: aiohttp.ClientSession, browser: Browser) -> None:
        self._model, self._http, self._browser = model, http, browser
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []

    async def with_a_kill(self, number: int, doomed: Program, survivor: Program) -> None:
        cases = [Case(*client, fate, number) for client in CLIENTS for fate in EXPECTED]
        page = await self._console(survivor)
        before = await self._held(cases, doomed)
        after = await self._held(cases, survivor)
        if number % 2:  # half of the latest requests are then on the replica that dies
            before += await self._held(cases[::2], doomed, already=len(cases))
        await doomed.stop(kill=True)
        await self._decide(page, survivor, cases)
        self._check(cases, await asyncio.gather(*before, *after))
        await doomed.start()

    async def with_a_race(self, number: int, replicas: list[Program], repetitions: int) -> None:
        cases = [Case(*client, "Approve", number) for client in CLIENTS]
        page, requests = await self._console(replicas[0]), []
        for earlier, replica in product(range(repetitions), replicas):
            requests += await self._held(cases, replica, already=earlier * len(cases))
        await self._decide(page, replicas[0], cases)
        self._check(cases, await asyncio.gather(*requests))

    async def _held(self, cases: list[Case], replica: Program, already: int = 0) -> list[asyncio.Task]:
        async def ask(case: Case) -> tuple[Case, str]:
            return case, await agent.ask(case)

        async def all_wait() -> bool:
            async with self._http.get(f"{replica.url}/metrics") as response:
                return f"terret_approvals_waiting {already + len(cases)}.0" in await response.text()

        agent = Agent(replica)
        requests = [asyncio.create_task(ask(case)) for case in cases]
        await _until(all_wait)
        return requests

    async def _console(self, replica: Program) -> Page:
        page = await self._browser.new_page()
        page.on("pageerror", lambda error: self.faults.append(f"the console: {error}"))
        await page.goto(f"{replica.url}/terret/#token={ADMIN['authorization'].removeprefix('Bearer ')}")
        await page.get_by_role("link", name="Approvals").click()
        return page

    async def _decide(self, page: Page, replica: Program, cases: list[Case]) -> None:
        async with self._http.get(f"{replica.url}/terret/api/approvals", headers=ADMIN) as response:
            pending = (await response.json())["approvals"]
        if len(pending) != len(cases):
            self.faults.append(f"{len(pending)} approvals are listed for {len(cases)} calls")
        ids = {approval["args"]["order"]: approval["id"] for approval in pending}
        for case in (case for case in cases if case.fate != "leave"):
            await page.click(f'a[data-key="{ids[case.order]}"]')
            await page.wait_for_selector(f'.approval .arguments:has-text("{case.order}")')
            await page.get_by_label("Your name").fill("The manager")
            await page.get_by_label("Reason").fill(REASON)
            await page.get_by_role("button", name=case.fate).click()
            await page.wait_for_selector(".deciding", state="detached")
        await page.close()

    def _check(self, cases: list[Case], results: list[tuple[Case, str]]) -> None:
        self.counts["requests"] += len(results)
        self.counts["requests broken by a kill"] += sum(result == "broken" for _, result in results)
        for case in cases:
            got = [result for each, result in results if each == case]
            self.counts[f"calls to {case.fate.lower()}"] += 1
            self.counts["releases"] += got.count("released")
            if got.count("released") != (case.fate == "Approve") or not any(
                EXPECTED[case.fate] in each for each in got
            ):
                self.faults.append(f"{case.order}: {got}")
            if case.fate != "Approve" and not any("This call was not run" in each for each in got):
                self.faults.append(f"{case.order}: the model was not told")
            if (asks := self._model.first_asks[case.order]) != 1:
                self.faults.append(f"{case.order}: the model wrote the reply {asks} times")


async def _until(holds: Callable[[], Awaitable[bool]]) -> None:
    deadline = time.monotonic() + 120
    while not await holds():
        if time.monotonic() > deadline:
            raise SystemExit("The calls were not held.")
        await asyncio.sleep(0.1)


async def main(rounds: int, seconds: int, repetitions: int) -> None:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "policies").mkdir()
        (folder / "policies" / "shop.yaml").write_text(POLICY)
        database, model = Postgres(folder / "postgres"), Model()
        stack.push_async_callback(database.crash)
        await database.create()
        upstream = await stack.enter_async_context(serving(model.handle))
        flags = "--store", database.url, "--approval-timeout", str(seconds)
        replicas = [await stack.enter_async_context(terret(upstream, folder, *flags)) for _ in range(2)]
        playwright = await stack.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        trial = Trial(model, await stack.enter_async_context(aiohttp.ClientSession()), browser)
        for number in range(rounds):
            await trial.with_a_kill(number, replicas[number % 2], replicas[1 - number % 2])
        await trial.with_a_race(rounds, replicas, repetitions)
    print(*(f"{count:5} {name}" for name, count in trial.counts.items()), *trial.faults, sep="\n")
    raise SystemExit(f"{len(trial.faults)} faults" if trial.faults else 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="Each kills a replica.")
    parser.add_argument("--seconds", type=int, default=60, help="Until a call times out. 12 decisions must fit.")
    parser.add_argument("--repetitions", type=int, default=4, help="Of each request on each replica, in the race.")
    asyncio.run(main(**vars(parser.parse_args())))
