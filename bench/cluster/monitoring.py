"""A real Prometheus watches three replicas and three clients. Each planted fault must raise its own alert and no other.

The shipped rules run with each of their minutes as a second. Afterwards, every query of the dashboard must have data.
"""

import asyncio
import json
import re
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import aiohttp
import yaml
from aiohttp import web

from bench.cluster.cluster import local_copy
from bench.cluster.desk import LIMIT, POLICY, SKILL, Model, ask, following, opening
from bench.processes import ROOT, Program, free_port, terret
from bench.scripted import Json, application, calling, plain
from terret.cli.demonstration.launch import listening

CLIENTS = ("shop-bot", "docs-bot", "ops-bot")
CONFIG = "version: 1\nclients:\n" + "".join(f"  {name}: {{key_file: ../{name}.key}}\n" for name in CLIENTS)

_QUIET_SECONDS, _LONGEST_WAIT = 16, 60
_THRESHOLD = re.compile(r" (?:==|>) [\d.]+$")

Alert = tuple[str, str]
"""Its name, and the client or replica that it is about."""


class _Desk(Model):
    async def answer(self, request: web.Request) -> web.StreamResponse:
        if (name := (await request.json()).get("user", "")).startswith("greedy"):
            return plain(calling("refund", {"order": name, "amount": LIMIT + 1}, "call_1"))
        return await super().answer(request)


@dataclass
class _Trial:
    model: Model
    folders: list[Path]
    replicas: list[Program]
    sessions: dict[str, list[aiohttp.ClientSession]]
    """By client, one for each replica."""
    prometheus: aiohttp.ClientSession
    numbers: "count[int]" = field(default_factory=count)

    async def run(self) -> dict[str, bool]:
        config, policy = self.folders[1] / "terret.yaml", self.folders[2] / "policies/desk.yaml"
        second, third = (f"127.0.0.1:{replica.port}" for replica in self.replicas[1:])
        checks = {"no alert fires under healthy traffic": not await self._watch(lambda _: False, _QUIET_SECONDS)}
        if not all(checks.values()):
            return checks
        checks |= await self._planted(("TerretAgentLooping", "docs-bot"), self._episode("docs-bot", turns=12))
        greedy = [self._episode("ops-bot", "greedy") for _ in range(8)]
        checks |= await self._planted(("TerretDenialBurst", "ops-bot"), asyncio.gather(*greedy))
        checks |= await self._saved(("TerretReloadFailing", second), config, "  new-bot: {key_file: missing.key}\n")
        checks |= await self._saved(("TerretPolicyDrift", third), policy, "extra_calls: 1\n")
        return checks | await self._queries()

    async def _saved(self, alert: Alert, file: Path, addition: str) -> dict[str, bool]:
        text = await asyncio.to_thread(file.read_text)
        return await self._planted(
            alert, asyncio.to_thread(file.write_text, text + addition), lambda: file.write_text(text)
        )

    async def _planted(
        self, alert: Alert, fault: Awaitable[object], mend: Callable[[], object] = str
    ) -> dict[str, bool]:
        await fault
        seen = await self._watch(lambda firing: alert in firing)
        mend()
        seen |= await self._watch(lambda firing: not firing)
        claim = f"{alert[0]} fires for {alert[1]} alone, and ends" + (f" (fired: {seen})" if seen != {alert} else "")
        return {claim: seen == {alert} and not await self._firing()}

    async def _watch(self, until: Callable[[set[Alert]], bool], seconds: float = _LONGEST_WAIT) -> set[Alert]:
        """All that fires meanwhile, while every client sends healthy traffic."""
        seen: set[Alert] = set()
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            await asyncio.gather(*map(self._episode, CLIENTS), asyncio.sleep(0.5))
            seen |= (firing := await self._firing())
            if until(firing):
                break
        return seen

    async def _episode(self, client: str, kind: str = "order", turns: int = 1, *, midway: bool = False) -> None:
        name = f"{kind}-{next(self.numbers)}"
        messages = opening(name) + following({"role": "assistant", "content": "Hello."}) * midway
        for _ in range(turns):
            http = self.sessions[client][next(self.numbers) % len(self.replicas)]
            if message := await ask(http, name, messages, stream=False):
                messages += following(message)

    async def _firing(self) -> set[Alert]:
        """But for TerretSlow, which times the wall clock, and so rightly fires on a machine that is busy."""
        labels = [each["metric"] for each in await self._query('ALERTS{alertstate="firing", alertname!="TerretSlow"}')]
        return {(each["alertname"], each.get("client") or each.get("instance", "")) for each in labels}

    async def _queries(self) -> dict[str, bool]:
        self.model.mistakes, self.model.fault_rate = True, 0.0
        for _ in range(4):
            await asyncio.gather(*(self._episode(name, turns=4, midway=True) for name in CLIENTS), asyncio.sleep(1))
            async with self.sessions[CLIENTS[0]][0].post("/v1/chat/completions", json={"model": "m", "messages": []}):
                pass  # the scripted server fails on this one
        await asyncio.sleep(2)
        panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
        shown = [target["expr"] for panel in panels for target in panel["targets"]]
        queries = [query.replace("$__rate_interval", "1m").replace("$client", CLIENTS[0]) for query in shown]
        # Without its threshold, an alert's query must have a value, or it could never fire.
        rules = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yaml").read_text())["groups"][0]["rules"]
        queries += [_THRESHOLD.sub("", rule["expr"]) for rule in rules if _THRESHOLD.search(rule["expr"])]
        empty = [query for query in queries if not await self._query(query)]
        return {f"all {len(queries)} queries of the dashboard and the alerts have data {empty or ''}": not empty}

    async def _query(self, query: str) -> list[Json]:
        async with self.prometheus.get("/api/v1/query", params={"query": query}) as reply:
            return list((await reply.json())["data"]["result"]) if reply.ok else []


async def monitoring() -> dict[str, bool]:
    async with AsyncExitStack() as stack:
        root, model = Path(stack.enter_context(tempfile.TemporaryDirectory())), _Desk(mistakes=False)
        upstream = await stack.enter_async_context(listening(application(model.answer)))
        folders = _replica_folders(root)
        replicas = [await stack.enter_async_context(terret(upstream, at, "--config", "terret.yaml")) for at in folders]
        prometheus = await stack.enter_async_context(_prometheus(root, replicas))

        async def session(url: str, **headers: str) -> aiohttp.ClientSession:
            return await stack.enter_async_context(aiohttp.ClientSession(url, headers=headers))

        sessions = {
            name: [await session(replica.url, authorization=f"Bearer key-of-{name}") for replica in replicas]
            for name in CLIENTS
        }
        return await _Trial(model, folders, replicas, sessions, await session(prometheus.url)).run()


def _replica_folders(root: Path) -> list[Path]:
    folders = [root / f"replica-{number}" for number in range(3)]
    files = {root / f"{name}.key": f"key-of-{name}" for name in CLIENTS}
    for folder in folders:
        own = {"terret.yaml": CONFIG, "policies/desk.yaml": POLICY, "skills/refunds.md": SKILL}
        files |= {folder / name: text for name, text in own.items()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folders


def _prometheus(root: Path, replicas: list[Program]) -> Program:
    rules = (ROOT / "deploy/prometheus/alerts.yaml").read_text()
    (root / "alerts.yaml").write_text(re.sub(r"(?<=[\[ ])(\d+)m\b", r"\1s", rules))
    changes = {"15s": "1s", '"]': f'", "127.0.0.1:{replicas[2].port}"]'}
    config, port = local_copy("prometheus/prometheus.yml", root, replicas[:2], changes), free_port()
    flags = [f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}", f"--storage.tsdb.path={root}/tsdb"]
    return Program(["prometheus", *flags], port, root)
