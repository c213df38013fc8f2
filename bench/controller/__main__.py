"""The learned controller on simulated worlds. Each part prints a table, and the exit status is 1 if one falls short."""

import argparse
import os
import sys
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from bench.controller import auto, figures, long_tasks, proxied, segments, stall
from bench.controller.worlds import WORLDS

PARTS = {
    "gap": figures.gap,
    "baselines": partial(figures.gap, baselines=True),
    "audit": long_tasks.audit,
    "long": long_tasks.worlds,
    "promotions": auto.promotions,
    "recovery": auto.recovery,
    "useless": figures.useless,
    "shuffled": figures.shuffled,
    "coverage": figures.coverage,
    "speed": figures.speed,
    "stall": stall.stall,
    "proxy": proxied.gap,
    "segments": segments.ablation,
}

cli = argparse.ArgumentParser(description=__doc__)
cli.add_argument("part", choices=PARTS)
cli.add_argument("--world", action="append", choices=WORLDS, help="may be repeated; each part has a default")
cli.add_argument("--seeds", type=int, default=3)
options = cli.parse_args()
sys.exit(not PARTS[options.part](options.world or [], range(options.seeds)))
