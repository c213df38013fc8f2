"""Whether retraining delays a stream: the gaps between its events while `--controller auto` trains, and afterwards.

A busy machine delays a stream by itself. So the most CPU that the server used within one gap is given too, which
bounds the delay that its own work caused.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from bench import scripted
from bench.controller.rollouts import TOKENS, explored
from bench.controller.worlds import WORLDS
from bench.processes import ADMIN, terret
from terret.cli.demonstration.client import session
from terret.cli.demonstration.launch import listening
from terret.core.messages import Draft, Usage
from terret.core.record import Attempt
from terret.offline.opening import open_store
from terret.offline.train.rollouts import Rollout
from terret.store.episodes import StoredEpisode, StoredTurn

_PAUSE = 0.02


def _stored(number: int, run: Rollout) -> StoredEpisode:
    attempts = ([Attempt(Draft(), Draft(), (), (), m.decision, Usage(TOKENS)) for m in turn] for turn in run.turns)
    turns = tuple(StoredTurn(time=time.time(), attempts=tuple(each)) for each in attempts)
    return StoredEpisode(str(number), task=run.task, reward=run.reward, turns=turns)


async def _endless(request: web.Request) -> web.StreamResponse:
    response = await scripted.open_stream(request)
    with suppress(ConnectionResetError):
        for event in scripted.events({"content": " ".join(map(str, range(50_000)))}):
            await response.write(event)
            await asyncio.sleep(_PAUSE)
    return response


async def _longest_delays(folder: Path) -> tuple[float, float, float]:
    """The store is empty at the start, so training begins only when the episodes and one more reward have come."""
    url, arrivals = f"sqlite:///{folder}/store.db", list[tuple[float, float]]()
    with open_store(url, create=True) as store:
        async with (
            listening(scripted.application(_endless)) as upstream,
            terret(upstream, folder, "--store", url, "--controller", "auto") as proxy,
            session() as http,
        ):

            async def read() -> None:
                body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Count."}]}
                async with http.post(f"{proxy.url}/v1/chat/completions", json=body) as response:
                    async for _ in response.content.iter_any():
                        arrivals.append((time.monotonic(), proxy.cpu_seconds()))

            async def on_trial() -> bool:
                async with http.get(f"{proxy.url}/terret/api/console/controller", headers=ADMIN) as response:
                    return bool((await response.json())["trial"])

            await on_trial()
            store.save(_stored(*each) for each in enumerate(explored(WORLDS["six tools"], "stall")))
            reading = asyncio.create_task(read())
            await asyncio.sleep(1)
            began = time.monotonic()
            await http.post(f"{proxy.url}/terret/api/feedback", json={"episode": "0", "reward": 1}, headers=ADMIN)
            while not await on_trial():  # noqa: ASYNC110
                await asyncio.sleep(0.5)
            ended = time.monotonic()
            await asyncio.sleep(min(ended - began, 20))
            reading.cancel()
    gaps = [(at, at - last - _PAUSE, cpu - last_cpu) for (last, last_cpu), (at, cpu) in pairwise(arrivals)]
    _, delays, work = zip(*(gap for gap in gaps if began < gap[0] <= ended), strict=True)
    return max(delays), max(delay for at, delay, _ in gaps if at > ended), max(work)


def stall(names: Sequence[str], seeds: range) -> bool:
    with TemporaryDirectory() as folder:
        during, after, work = asyncio.run(_longest_delays(Path(folder)))
    print(f"The longest delay was {during * 1000:.0f} ms while it trained, and {after * 1000:.0f} ms afterwards")
    print(f"The server used at most {work * 1000:.0f} ms of CPU between two events while it trained")
    return during < 0.05
