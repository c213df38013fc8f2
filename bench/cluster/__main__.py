"""Check the shipped deployment files with the real nginx, PostgreSQL and Prometheus."""

import argparse
import asyncio
import sys

from bench.cluster.cluster import cluster
from bench.cluster.monitoring import monitoring
from bench.cluster.replicas import replicas
from bench.cluster.soak import Soak


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("replicas", "monitoring", "soak"))
    parser.add_argument("--minutes", type=float, default=20, help="how long the soak lasts (default: 20)")
    parser.add_argument("--rate", type=float, default=960, help="the soak's most turns in a second (default: 960)")
    options = parser.parse_args()
    if options.part == "monitoring":
        checks = await monitoring()
    else:
        async with cluster() as started:
            soaks = options.part == "soak"
            checks = await (Soak(started, options.minutes, options.rate).run() if soaks else replicas(started))
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    return int(not all(checks.values()))


sys.exit(asyncio.run(main()))
