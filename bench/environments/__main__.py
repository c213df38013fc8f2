"""Run the agent in one environment, through `terret serve`. Flags after `--` go to it, with absolute paths."""

import argparse
import asyncio
import sys
from pathlib import Path

from bench.environments import ENVIRONMENTS
from bench.environments.simulated.profiles import PROFILES
from bench.environments.trial import Model, run_trial
from terret.core.errors import UserError

cli = argparse.ArgumentParser(description=__doc__)
cli.add_argument("environment", choices=ENVIRONMENTS)
cli.add_argument("--split", choices=("train", "unseen"), default="unseen")
cli.add_argument("--tasks", type=int, default=100)
cli.add_argument("--runs", type=int, default=1, help="of each task")
cli.add_argument("--seed", type=int, default=0)
cli.add_argument("--parallel", type=int, default=4)
cli.add_argument("--direct", action="store_true", help="leave Terret out")
cli.add_argument("--model", default="small", help=f"the upstream's model, or a simulated one: {', '.join(PROFILES)}")
cli.add_argument("--upstream", help="an OpenAI-compatible base URL; its key is read from OPENAI_API_KEY")
cli.add_argument("--replies", type=Path, help="ask at temperature 0, record replies in this file, and reuse them")

words = [*sys.argv[1:], "--"]
options, flags = cli.parse_args(words[: words.index("--")]), words[words.index("--") + 1 : -1]
tasks = ENVIRONMENTS[options.environment].tasks(options.split, options.tasks, options.seed)
model = Model(options.model, options.upstream, options.replies, options.seed)
try:
    trial = asyncio.run(run_trial(tasks, model, None if options.direct else flags, options.runs, options.parallel))
except UserError as error:
    sys.exit(str(error))
print(f"{trial}\n{sum(trial.successes) / len(trial.successes):.4f}")
