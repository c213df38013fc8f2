"""CPU for each request. The proxies take turns request by request, so a busy machine slows them alike."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from bench.load.stand import PROSE, SHIPPED, Stand
from bench.processes import Program
from bench.scripted import Json

Workload = Callable[[Stand, Sequence[Program]], Awaitable[int]]


async def cpu(stand: Stand) -> None:
    async with AsyncExitStack() as stack:
        proxies = {name: await stack.enter_async_context(each) for name, each in stand.contenders().items()}
        await _warm(stand, list(proxies.values()))
        for title, workload in (("real turns", _turns), ("streams", _streams), ("1 MB history", _long_history)):
            spent = await _measured(stand, list(proxies.values()), workload)
            figures = (f"{name} {ms:.2f} ms ({ms / spent[0]:.1f}x)" for name, ms in zip(proxies, spent, strict=True))
            print(f"{title}: {', '.join(figures)}")


async def growth(stand: Stand) -> None:
    """The same work, with one thing ten times as large."""
    sizes: dict[str, Callable[[int], Workload]] = {
        "history of 25 messages": lambda times: partial(_long_history, length=25 * times),
        "14 tools": lambda times: partial(_turns, every=10, copies=times),
        "100 skills": lambda times: partial(_turns, every=10),
        "10 streams at once": lambda times: partial(_streams, together=10 * times, rounds=20 // times),
    }
    for title, workload in sizes.items():
        figures = []
        for times in (1, 10):
            flags = (*SHIPPED[:2], "--skills", _skills(stand, 100 * times)) if "skills" in title else SHIPPED
            async with stand.relay() as relay, stand.terret(*flags) as proxy:
                await _warm(stand, [relay, proxy])
                floor, spent = await _measured(stand, [relay, proxy], workload(times))
            figures.append(f"{spent:.2f} ms (relay {floor:.2f})")
        print(f"{title}: {figures[0]}; ten times that: {figures[1]}")


async def _warm(stand: Stand, proxies: Sequence[Program]) -> None:
    await _play(stand, proxies, stand.episodes[-1])
    await asyncio.sleep(2)


async def _measured(stand: Stand, proxies: Sequence[Program], workload: Workload) -> list[float]:
    before = [proxy.cpu_seconds() for proxy in proxies]
    requests = await workload(stand, proxies)
    await asyncio.sleep(1)  # the store writes in batches
    return [1000 * (proxy.cpu_seconds() - then) / requests for proxy, then in zip(proxies, before, strict=True)]


async def _play(stand: Stand, proxies: Sequence[Program], history: list[Json], start: int = 0, **fields: object) -> int:
    turns = [at for at in range(start, len(history)) if history[at]["role"] == "assistant"]
    for at in turns:
        stand.model.message = history[at]
        for proxy in proxies:
            await stand.ask(proxy, history[:at], **fields)
    return len(turns)


async def _turns(stand: Stand, proxies: Sequence[Program], every: int = 1, copies: int = 1) -> int:
    tools = [
        {**tool, "function": {**tool["function"], "name": tool["function"]["name"] + "x" * copy}}
        for copy in range(copies)
        for tool in stand.tools
    ]
    return sum([await _play(stand, proxies, history, tools=tools) for history in stand.episodes[::every]])


async def _streams(stand: Stand, proxies: Sequence[Program], together: int = 10, rounds: int = 6) -> int:
    stand.model.message = PROSE
    for number in range(rounds):
        openings = [stand.episodes[(number * together + at) % len(stand.episodes)][:2] for at in range(together)]
        for proxy in proxies:
            await asyncio.gather(*(stand.ask(proxy, messages, stream=True) for messages in openings))
    return together * rounds


async def _long_history(stand: Stand, proxies: Sequence[Program], length: int = 0) -> int:
    """All episodes as one conversation, played near its end; or stretches of that, played near a given length."""
    system, spoken = stand.episodes[0][:1], [message for episode in stand.episodes for message in episode[1:]]
    if not length:
        return await _play(stand, proxies, system + spoken, len(spoken) - 300)
    starts = [sum(len(episode) - 1 for episode in stand.episodes[:number]) for number in range(0, 80, 4)]
    return sum([await _play(stand, proxies, system + spoken[at : at + length + 10], length - 10) for at in starts])


def _skills(stand: Stand, number: int) -> str:
    """Skills made of the recorded users' own words, so that lookups have many candidates."""
    said = [message["content"] for episode in stand.episodes for message in episode if message["role"] == "user"]
    (folder := stand.folder / f"skills-{number}").mkdir()
    for at in range(number):
        words = " ".join(word for word in said[at % len(said)].split() if word.isalpha())[:200]
        (folder / f"skill-{at}.md").write_text(f"---\ndescription: Help with {words}\n---\nDo it with care.\n")
    return str(folder)
