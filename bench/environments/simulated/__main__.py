"""Serve the simulated models on loopback. A request's `model` picks the profile."""

import argparse

from aiohttp import web

from bench.environments.simulated.model import SimulatedModel

cli = argparse.ArgumentParser(description=__doc__)
cli.add_argument("--port", type=int, default=8098)
cli.add_argument("--seed", type=int, default=0)
options = cli.parse_args()
web.run_app(SimulatedModel(options.seed).app(), host="127.0.0.1", port=options.port, access_log=None)
