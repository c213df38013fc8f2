"""How quickly the server answers each page of the console, over HTTP, with many turns stored.

python -m bench.console [--turns 1000000]
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

import aiohttp

from bench.store import conversation, cpu_per_turn, fill
from terret.server.lifecycle import listening
from terret.server.proxy import Proxy
from terret.server.settings import Settings
from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from terret.upstreams.routes import Routes

ROOT = Path(__file__).resolve().parent.parent
LONG_EPISODE = 500
QUERIES = (
    *(f"overview?period={period}" for period in ("hour", "day", "week", "month")),
    *(
        f"episodes?period={period}{more}"
        for period in ("day", "all")
        for more in ("", "&figure=turns", "&layer=guards")
    ),
    *("episodes?text=order", "episodes?text=orde"),
    *("timeline?episode=e500", f"timeline?episode=long&turn={LONG_EPISODE}"),
    *("policies?period=month", "skills?period=month", "proposals", "questions"),
)


async def timed(http: aiohttp.ClientSession, url: str) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    async with http.get(url, raise_for_status=True) as response:
        await response.read()
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


async def measure(url: str) -> None:
    recorder = Recorder(address_of(url), StorageOptions(days=0, size=0), print)
    recorder.start()
    settings = Settings(Routes(), ROOT / "policies", ROOT / "skills", port=0, admin_token="bench")
    session = aiohttp.ClientSession(headers={"authorization": "Bearer bench"})
    async with listening(Proxy(settings, recorder)) as port, session as http:
        print("The median of five, in ms (wall clock, CPU):")
        for query in QUERIES:
            runs = [await timed(http, f"http://127.0.0.1:{port}/terret/api/console/{query}") for _ in range(5)]
            walls, cpus = zip(*runs, strict=True)
            print(f"  {query:40} {median(walls):7.1f} {median(cpus):7.1f}")
    recorder.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000, help="how many to store")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{Path(folder) / 'bench.db'}"
        fill(url, options.turns)
        cpu_per_turn(url, list(conversation("long", LONG_EPISODE)), 100)
        asyncio.run(measure(url))


if __name__ == "__main__":
    main()
