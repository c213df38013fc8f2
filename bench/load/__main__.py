"""Measure Terret beside a bare relay and, if it is installed somewhere, LiteLLM's proxy. The store is on.

Terret should take at most 3 times the relay's CPU for a turn, 1.5 times for a stream and 5 times for a 1 MB history;
the aims are 2, 1.2 and 2.5. It should add at most 2 ms to the first token, pause a stream for under 50 ms while
another client sends 20 MB, and listen within 1 s. Its memory should stay under 100 MB when idle (150 with the packs),
and under 300 MB with 1,000 open streams.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

import aiohttp

from bench.load.cpu import cpu, growth
from bench.load.delay import first_token, stall, start
from bench.load.memory import memory
from bench.load.stand import Model, Stand
from bench.scripted import application
from terret.cli.demonstration.launch import listening

PARTS = {"cpu": cpu, "growth": growth, "first-token": first_token, "stall": stall, "memory": memory, "start": start}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recorded", type=Path, help="a folder with tau-bench's episodes.jsonl and tools.json")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--litellm", type=Path, help="the `litellm` program of an install of litellm[proxy]")
    options, model = parser.parse_args(), Model()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    async with (
        listening(application(model.answer)) as upstream,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True) as http,
    ):
        for part in options.parts or PARTS:
            print(f"\n{part}")
            with tempfile.TemporaryDirectory() as folder:
                model.reset()
                await PARTS[part](Stand(model, upstream, Path(folder), http, options.recorded, options.litellm))


asyncio.run(main())
