"""Steady load with upstream resets, stalls and garbage, policy reloads, and database crashes."""

import asyncio
import json
import random
import re
import time
from collections import Counter
from contextlib import suppress
from statistics import mean

import aiohttp

from bench.cluster.cluster import Cluster
from bench.cluster.desk import HELD, LIMIT, MORE_POLICIES, TEXT_PROMPT, ask, following, opening
from bench.processes import ADMIN
from bench.scripted import Json

_AGENTS = 48
_MANUAL = "".join(f"Rule {number}: be fair to the customer, and quick about it. " for number in range(600))
"""A long system prompt fills the caches early. Until then memory grows, and a leak could not be told."""
_KINDS = (
    ("", ""),
    ("", " It is disputed."),
    ("", " Go carefully."),
    (TEXT_PROMPT, ""),
    (TEXT_PROMPT, " It is disputed."),
)
"""What each kind of agent adds to its system prompt and its task: for approvals, steering and text actions."""
_ACTION = re.compile(r"^REFUND \S+ (\d+)", re.MULTILINE)
_NAME = re.compile(r"agent-\d+-\d+x")
_GROWTH = 1.03
"""Memory in the last quarter of the run, over that in the quarter before."""


class Soak:
    def __init__(self, cluster: Cluster, minutes: float, rate: float) -> None:
        """`rate` is the most turns in a second."""
        self._pause = _AGENTS / rate
        self._approved, self._released = Counter[str](), Counter[str]()
        """Calls that need approval, by order."""
        self._cluster, self._until = cluster, time.monotonic() + 60 * minutes
        self._counts = Counter[str]()
        self._rewards: dict[str, float] = {}
        self._memory: list[float] = []

    async def run(self) -> dict[str, bool]:
        await self._add_policies()
        self._cluster.model.fault_rate = 0.03
        agents = asyncio.gather(*map(self._agent, range(_AGENTS)))
        await asyncio.gather(agents, self._person(agents), self._upsets(), self._watch_memory())
        await asyncio.sleep(3)
        kept = [await self._stored_reward(name) == reward for name, reward in self._rewards.items()]
        counts, quarter = self._counts, len(self._memory) // 4
        quarters = [mean(self._memory[at * quarter : (at + 1) * quarter]) for at in range(4)]
        logs = "".join(replica.log.read_text() for replica in self._cluster.replicas)
        print(", ".join(f"{number:,} {what}" for what, number in counts.items()))
        return {
            "no reply reached the wrong client": counts["replies"] > 0 and not counts["misdelivered"],
            "no denied call was released": counts["denials"] > 0 and not counts["denied calls released"],
            f"each of {self._released.total():,} held calls that were released had its own approval": (
                counts["approvals refused"] > 0 and Counter() < self._released <= self._approved
            ),
            f"turns were steered ({self._cluster.model.steered:,}), rewritten, and written as text": bool(
                self._cluster.model.steered and counts["rewritten calls"] and counts["text actions"]
            ),
            f"all {len(kept):,} acknowledged rewards are stored": bool(kept) and all(kept),
            "no layer or request raised": "a layer failed" not in logs and "a request failed" not in logs,
            f"memory is flat ({', '.join(f'{each:.0f}' for each in quarters)} MB a replica, by quarter)": (
                quarters[3] < quarters[2] * _GROWTH
            ),
        }

    async def _add_policies(self) -> None:
        for name, text in MORE_POLICIES.items():
            (self._cluster.folder / "policies" / f"{name}.yaml").write_text(f"version: 1\n{text}")
        loaded = f'"policies":{len(MORE_POLICIES) + 1}'
        async with asyncio.timeout(60):
            while not all(loaded in replica.log.read_text() for replica in self._cluster.replicas):  # noqa: ASYNC110
                await asyncio.sleep(0.5)

    async def _person(self, agents: asyncio.Future[list[None]]) -> None:
        chance = random.Random(0)
        while not agents.done():
            await asyncio.sleep(1)
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._cluster.http.get("/terret/api/approvals", headers=ADMIN) as reply:
                    waiting = (await reply.json())["approvals"] if reply.ok else []
                for approval in waiting:
                    await self._decide(approval, approved=chance.random() < 0.7)

    async def _decide(self, approval: Json, *, approved: bool) -> None:
        # Counted first, since a decision may be stored though its answer is lost.
        self._approved[approval["args"]["order"]] += approved
        path, body = f"/terret/api/approvals/{approval['id']}", {"approved": approved}
        async with self._cluster.http.post(path, json=body, headers=ADMIN) as reply:
            self._counts["approvals given" if approved else "approvals refused"] += reply.ok

    async def _agent(self, number: int) -> None:
        chance, episode = random.Random(number), 0
        while time.monotonic() < self._until:
            name, named = f"agent-{number}-{(episode := episode + 1)}x", chance.random() < 0.7
            (prompt, task), [asked] = _KINDS[number % len(_KINDS)], opening(name)
            messages = [{"role": "system", "content": _MANUAL + prompt}, {**asked, "content": asked["content"] + task}]
            for _ in range(chance.randint(2, 12)):
                await asyncio.sleep(chance.uniform(0, 2 * self._pause))
                if time.monotonic() > self._until:
                    break
                if message := await self._turn(name, messages, stream=chance.random() < 0.5, named=named):
                    messages += following(message)
            if named:
                await self._reward(name, chance.random())

    async def _turn(self, name: str, messages: list[Json], *, stream: bool, named: bool) -> Json:
        try:
            message = await ask(self._cluster.http, name, messages, stream=stream, named=named)
        except (aiohttp.ClientError, TimeoutError):
            self._counts["turns given up on"] += 1
            return {}
        text = json.dumps(message)
        self._counts["replies" if message else "errors"] += 1
        self._counts["misdelivered"] += bool(set(_NAME.findall(text)) - {name})
        self._counts["denials"] += "needs a manager" in text
        calls = " ".join(call["function"]["arguments"] for call in message.get("tool_calls", ()))
        actions = _ACTION.findall(message.get("content") or "")
        amounts = [int(amount) for amount in (*re.findall(r'"amount": ?"?(\d+)', calls), *actions)]
        self._counts["denied calls released"] += LIMIT + 1 in amounts
        self._counts["rewritten calls"] += 6 in amounts
        self._counts["text actions"] += len(actions)
        self._released.update([name] * amounts.count(HELD))
        return message

    async def _reward(self, name: str, reward: float) -> None:
        with suppress(aiohttp.ClientError, TimeoutError):
            body = {"episode": name, "reward": reward}
            async with self._cluster.http.post("/terret/api/feedback", json=body, headers=ADMIN) as reply:
                if reply.ok:
                    self._rewards[name] = reward
                else:
                    self._counts["rewards refused"] += 1

    async def _stored_reward(self, name: str) -> object:
        async with self._cluster.http.get(f"/terret/api/episodes/{name}", headers=ADMIN) as reply:
            return (await reply.json()).get("reward")

    async def _upsets(self) -> None:
        saves = 0
        while time.monotonic() < self._until:
            await asyncio.sleep(10)
            self._cluster.save_policy("[" if (saves := saves + 1) % 4 == 0 else f"Version {saves}.")
            self._counts["policy saves"] += 1
            if saves % 6 == 3:
                await self._cluster.database.crash()
                await asyncio.sleep(8)
                await self._cluster.database.start()
                self._counts["database crashes"] += 1

    async def _watch_memory(self) -> None:
        while time.monotonic() < self._until:
            self._memory.append(max(replica.megabytes() for replica in self._cluster.replicas))
            await asyncio.sleep(2)
