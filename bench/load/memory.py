"""Resident memory: idle, and with many streams open."""

import asyncio
import resource

from bench.load.stand import PROSE, Stand

STREAMS = 1000


async def memory(stand: Stand) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for name, program in stand.contenders().items():
        async with program as proxy:
            stand.model.message, stand.model.between_chunks = PROSE, lambda: asyncio.sleep(0)
            await stand.ask(proxy, stand.episodes[0][:2])
            await asyncio.sleep(3)
            idle = proxy.megabytes()
            stand.model.message = {"role": "assistant", "content": "One moment."}
            stand.model.between_chunks = (going_on := asyncio.Event()).wait
            histories = [stand.episodes[at % len(stand.episodes)][:14] for at in range(STREAMS)]
            replies = [await stand.post(proxy, history, stream=True).__aenter__() for history in histories]
            busy = proxy.megabytes()
            going_on.set()
            await asyncio.gather(*(reply.read() for reply in replies))
            print(f"{name}: {idle:.0f} MB idle, {busy:.0f} MB with {STREAMS:,} open streams")
