"""A real Prometheus scrapes the replicas, and answers every query of the dashboard and the alerts."""

import asyncio
import json
import re
import shutil

import aiohttp
import yaml

from bench.cluster.cluster import Cluster, local_copy
from bench.cluster.desk import ask, following, opening
from bench.processes import ROOT, Program, free_port

_THRESHOLD = re.compile(r" (?:==|>) [\d.]+$")
_NEEDS_A_BUG = "terret_layer_faults_total"


async def monitoring(cluster: Cluster) -> dict[str, bool]:
    folder, port = cluster.folder, free_port()
    shutil.copy(ROOT / "deploy/prometheus/alerts.yaml", folder)
    config = local_copy("prometheus/prometheus.yml", folder, cluster.replicas, {"15s": "1s"})
    flags = [f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}", f"--storage.tsdb.path={folder}/tsdb"]
    panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    rules = yaml.safe_load((folder / "alerts.yaml").read_text())
    # Without its threshold, an alert's query must have a value, or it could never fire.
    queries += [_THRESHOLD.sub("", rule["expr"]) for rule in rules["groups"][0]["rules"]]
    async with (
        Program(["prometheus", *flags], port, folder) as prometheus,
        aiohttp.ClientSession(prometheus.url) as http,
    ):
        await _traffic(cluster)
        checks = {query: await _answers(http, query) for query in queries}
        async with http.get("/api/v1/rules") as reply:
            loaded = (await reply.json())["data"]["groups"][0]["rules"]
    return checks | {f"{rule['name']} evaluates": rule["health"] == "ok" for rule in loaded}


async def _traffic(cluster: Cluster) -> None:
    for number in range(20):
        cluster.model.mistakes, cluster.model.fault_rate = number % 2 == 0, 0.0
        name = f"monitored-{number}"
        messages = opening(name) + following({"role": "assistant", "content": "Hello."}) * (number % 4 == 0)
        for _ in range(7):
            if message := await ask(cluster.http, name, messages, stream=False):
                messages += following(message)
        async with cluster.http.post("/v1/chat/completions", json={"model": "m", "messages": []}):
            pass  # the scripted server fails on this one
        await asyncio.sleep(1)


async def _answers(http: aiohttp.ClientSession, query: str) -> bool:
    async with http.get("/api/v1/query", params={"query": query}) as reply:
        body = await reply.json()
    return body["status"] == "success" and (bool(body["data"]["result"]) or _NEEDS_A_BUG in query)
