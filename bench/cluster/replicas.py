"""Behind nginx, prose streams, and an episode outlives the replicas that serve it."""

import asyncio
from itertools import pairwise

from bench.cluster.cluster import Cluster
from bench.cluster.desk import TOOLS, ask, following, opening
from bench.processes import ADMIN

TURNS = 12


async def replicas(cluster: Cluster) -> dict[str, bool]:
    cluster.model.mistakes = False
    return {"prose arrives while the model is still writing": await _streams(cluster), **await _episode(cluster)}


async def _streams(cluster: Cluster) -> bool:
    cluster.model.pause = pause = asyncio.Event()
    body = {"model": "m", "user": "streamer", "messages": opening("streamer"), "tools": TOOLS, "stream": True}
    try:
        async with asyncio.timeout(10), cluster.http.post("/v1/chat/completions", json=body) as reply:
            return b"Working" in await reply.content.readline()
    except TimeoutError:
        return False
    finally:
        pause.set()


async def _episode(cluster: Cluster) -> dict[str, bool]:
    cluster.model.seen = seen = []
    messages, name = opening("wanderer"), "wanderer"
    for turn in range(TURNS):
        if turn == 1:
            cluster.save_policy("Changed.")  # the other replica has not met the episode yet
            await asyncio.sleep(3)
        if turn == 5:
            await asyncio.sleep(2)  # younger turns may be lost to a kill
            await cluster.replicas[0].stop(kill=True)
        if turn == 7:
            await cluster.replicas[0].start()
            await asyncio.sleep(3)  # nginx rests a replica that has failed
        messages += following(await ask(cluster.http, name, messages, stream=turn % 3 == 0))
    await asyncio.sleep(2)
    async with cluster.http.get(f"/terret/api/episodes/{name}", headers=ADMIN) as reply:
        stored = await reply.json()
    firsts = [body for body in seen if body["messages"][-1].get("content", "").startswith(("Please", "Busy"))]
    served = [replica.log.read_text().rpartition("is listening")[2].count(f'"{name}"') for replica in cluster.replicas]
    return {
        f"both replicas served it, the killed one after its restart ({served})": all(served),
        "loop hints were added along the way": any(
            len(each.get("content") or "") > 60 for each in firsts[-1]["messages"][2:]
        ),
        "every prompt extends the one before": len(firsts) == TURNS
        and all(
            later["tools"] == earlier["tools"] and later["messages"][: len(earlier["messages"])] == earlier["messages"]
            for earlier, later in pairwise(firsts)
        ),
        f"it is one episode of {TURNS} turns in the store": len(stored.get("turns", ())) == TURNS,
    }
