"""Waiting: for the first token, behind another client's large request, and for the server to start."""

import asyncio
import base64
import json
import random
import time
from contextlib import AsyncExitStack
from io import BytesIO
from itertools import pairwise
from statistics import median

from bench.load.stand import PROSE, SHIPPED, Stand
from bench.processes import Program


async def first_token(stand: Stand) -> None:
    stand.model.message = {"role": "assistant", "content": "Sure. One moment."}
    async with AsyncExitStack() as stack:
        proxies = {name: await stack.enter_async_context(each) for name, each in stand.contenders().items()}
        await asyncio.sleep(2)
        waits: dict[str, list[float]] = {name: [] for name in proxies}
        for history in stand.episodes[::4]:
            for at in (at for at, message in enumerate(history) if message["role"] == "assistant"):
                for name, proxy in proxies.items():
                    began = time.perf_counter()
                    async with stand.post(proxy, history[:at], stream=True) as reply:
                        while b"Sure" not in await reply.content.readline():
                            pass
                        waits[name].append(1000 * (time.perf_counter() - began))
                        await reply.read()
    for name, each in waits.items():
        print(f"{name}: median {median(each):.2f} ms, {median(each) - median(waits['relay']):+.2f} ms beside the relay")


async def stall(stand: Stand) -> None:
    """The longest gap in a stream of a chunk every 4 ms, while another client sends 20 MB."""
    stand.model.message = PROSE
    image = "data:image/png;base64," + base64.b64encode(random.Random(0).randbytes(15_000_000)).decode()
    spoken = [message for episode in stand.episodes for message in episode[1:]]
    large = {
        "an image": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": image}}]}],
        "50,000 messages": spoken * 21,
    }
    for name, program in (("relay", stand.relay()), ("Terret, shipped packs", stand.terret(*SHIPPED))):
        async with program as proxy:
            await _longest_gap(stand, proxy, b"{}")
            for what, messages in large.items():
                gaps = []
                for run in range(5):
                    opening = {"role": "system", "content": f"Run {run}."}
                    body = json.dumps({"model": "m", "messages": [opening, *messages], "tools": stand.tools}).encode()
                    gaps.append(await _longest_gap(stand, proxy, body))
                print(f"{name}, {len(body) / 1e6:.0f} MB as {what}: {median(gaps):.0f} ms, at worst {max(gaps):.0f}")


async def _longest_gap(stand: Stand, proxy: Program, body: bytes) -> float:
    async def intrude() -> None:
        await asyncio.sleep(0.1)
        headers = {"content-type": "application/json"}
        async with stand.http.post(f"{proxy.url}/v1/chat/completions", data=BytesIO(body), headers=headers) as reply:
            await reply.read()
        await asyncio.sleep(1.5)  # the store writes it too

    intruder, gaps = asyncio.create_task(intrude()), []
    while not intruder.done():
        times = [time.perf_counter()]
        async with stand.post(proxy, stand.episodes[0][:2], stream=True) as reply:
            times += [time.perf_counter() async for _ in reply.content.iter_any()]
        gaps += [later - earlier for earlier, later in pairwise(times)]
    await intruder
    return 1000 * max(gaps)


async def start(stand: Stand) -> None:
    for name, program in stand.contenders().items():
        seconds = []
        for _ in range(5):
            began = time.perf_counter()
            async with program:
                seconds.append(time.perf_counter() - began)
        print(f"{name}: listening after {median(seconds):.2f} s")
