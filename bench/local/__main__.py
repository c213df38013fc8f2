"""Score a local model with and without Terret.

`dbbench` and `alfworld` run an agent on a file of tasks. `declines` counts how often the model makes no call on BFCL's
tasks that no tool fits. With no --gguf or --upstream, the recorded replies are scored again.
"""

import argparse
import asyncio
import hashlib
import json
import lzma
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.bfcl.tasks import Task, draw
from bench.intervals import paired_gain, rate
from bench.local.episodes import Ask, Episode
from bench.local.servers import SERVERS
from bench.local.study import ARMS, Study
from bench.recording import recording
from terret.cli.demonstration.client import Refused, session
from terret.core.jsontext import JsonObject

DECLINE_TOKENS = 96


async def dbbench(study: Study) -> None:
    from bench.local.dbbench import mariadb, play  # only this part needs a database driver

    with mariadb() as socket:
        await _compare(study, partial(play, socket), ("doctor", "pack"))


async def alfworld(study: Study) -> None:
    from bench.local.alfworld import play  # only this part needs the game's engine

    await _compare(study, play, ("bare", "commands", "random", "pack"))


async def _compare(study: Study, play: Callable[[JsonObject, Ask], Awaitable[Episode]], arms: tuple[str, ...]) -> None:
    options, scores = study.options, {}
    if not options.tasks:
        sys.exit(f"{options.part} needs --tasks FILE.")
    with (lzma.open if options.tasks.suffix == ".xz" else open)(options.tasks, "rt", encoding="utf-8") as lines:
        tasks = [json.loads(line) for line in lines][: options.count]

    async def run(arm: str, url: str, task: JsonObject) -> Episode:
        # A task's id can give away its kind and its target, so the episode's name does not carry it.
        name = f"{arm}-{hashlib.sha256(task['id'].encode()).hexdigest()[:8]}"
        episode = await play(task, partial(study.ask, url, name))
        if options.transcripts:
            with options.transcripts.open("a", encoding="utf-8") as out:
                print(json.dumps(episode.transcript(name, task["id"])), file=out)
        return episode

    for arm in options.arms or arms:
        async with study.arm(arm) as url:
            episodes = await study.each([partial(run, arm, url, task) for task in tasks])
        valid, turns = sum(each.valid_turns for each in episodes), sum(each.turns for each in episodes)
        scores[arm] = [episode.right for episode in episodes]
        _report(study, scores, f"right, with a valid call in {valid} of {turns} turns")


async def declines(study: Study) -> None:
    tasks, scores = draw(study.options.count or 30, seed=0, deal=("irrelevance",)), {}

    async def declined(arm: str, url: str, task: Task) -> bool:
        body = {"messages": task.messages, "tools": task.tools, "max_tokens": DECLINE_TOKENS}
        answer = await study.ask(url, f"{arm}-{task.id}", body)
        if answer is None or answer.calls:
            return False
        # A call that the model wrote into its prose is no refusal, though the client never gets it.
        return not any(f'"name": "{tool["function"]["name"]}"' in answer.text for tool in task.tools)

    for arm in study.options.arms or ("unconstrained", "doctor"):
        async with study.arm(arm) as url:
            scores[arm] = await study.each([partial(declined, arm, url, task) for task in tasks])
        _report(study, scores, "declined")


def _report(study: Study, scores: dict[str, list[bool]], what: str) -> None:
    """Prints the latest arm, paired with each one before it."""
    *earlier, (arm, outcomes) = scores.items()
    print(f"\n{arm}: {rate(outcomes)} {what}; {study.cost(arm, len(outcomes))}", flush=True)
    for other, theirs in earlier:
        print(f"  against {other}: {paired_gain(theirs, outcomes)}", flush=True)


PARTS = {"dbbench": dbbench, "alfworld": alfworld, "declines": declines}


async def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("part", choices=PARTS)
    cli.add_argument("--tasks", type=Path, help="tasks, in the form that bench/README.md gives")
    cli.add_argument("--count", type=int, help="only the first tasks")
    cli.add_argument("--arms", nargs="+", choices=ARMS, help="; ".join(map(": ".join, ARMS.items())))
    cli.add_argument("--harness", type=Path, help="a folder that holds policies/, and maybe skills/ and plugins/")
    cli.add_argument("--transcripts", type=Path, help="add each episode to this file, for `terret import`")
    cli.add_argument("--model", default="smollm3", help="its name, which with --server picks the recording")
    cli.add_argument("--server", choices=SERVERS, default="llama.cpp")
    cli.add_argument("--replies", type=Path, help="use this recording, and not the one in bench/local/replies")
    cli.add_argument("--gguf", type=Path, help="start the server with this model")
    cli.add_argument("--upstream", help="use a server that is running already")
    cli.add_argument("--parallel", type=int, default=4)
    cli.add_argument("--threads", type=int, default=2)
    options = cli.parse_args()
    if "harness" in (options.arms or ()) and not options.harness:
        cli.error("the arm `harness` needs --harness FOLDER")
    replies = options.replies or Path(__file__).with_name("replies") / f"{options.model}-{options.server}.jsonl"
    async with AsyncExitStack() as stack:
        folder, upstream = Path(stack.enter_context(TemporaryDirectory())), options.upstream
        if options.gguf:
            server = SERVERS[options.server](options.gguf, options.model, folder, options.parallel, options.threads)
            upstream = await stack.enter_async_context(server)
        relay = await stack.enter_async_context(recording(replies, upstream))
        try:
            await PARTS[options.part](Study(options, relay, await stack.enter_async_context(session()), folder))
        except Refused as refusal:
            sys.exit(str(refusal))


asyncio.run(main())
