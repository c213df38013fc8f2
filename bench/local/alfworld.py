"""A plain text agent on ALFWorld's household games (Shridhar and others, MIT). It knows nothing of Terret.

As in AgentBench, each result ends with the possible commands, and a reply given three times running ends the game. The
prompt is ours and has no worked example, and a game has 25 steps, so scores compare with one another and not with
published ones. Needs `alfworld==0.4.2`.
"""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import textworld
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler

from bench.local.episodes import Ask, Episode
from terret.core.jsontext import JsonObject

STEPS, MAX_TOKENS = 25, 48
PROMPT = (
    "You do a task in a household, one command at a time. You can always `go to` a place in the room, such as "
    "`go to shelf 1`. Each message lists the other commands that you can give now. "
    "Reply with one line:\nACTION: command"
)

_ENGINE = ThreadPoolExecutor(1)
"""The engine takes seconds to load a game, and its parser is not thread-safe."""


async def play(task: JsonObject, ask: Ask) -> Episode:
    episode, replies = Episode([{"role": "system", "content": PROMPT}]), []
    engine = partial(asyncio.get_running_loop().run_in_executor, _ENGINE)
    with closing(await engine(_world, task)) as world:
        state = await engine(world.reset)
        while episode.turns < STEPS:
            episode.turns += 1
            episode.messages.append({"role": "user", "content": _observation(state)})
            if not (answer := await ask({"messages": episode.messages, "max_tokens": MAX_TOKENS})):
                break
            replies.append(answer.text)
            episode.messages.append({"role": "assistant", "content": answer.text})
            action = re.search("ACTION:(.*)", answer.text)
            command = action[1].strip().lower() if action else "wait"
            episode.valid_turns += command in state["admissible_commands"]
            state, _, _ = await engine(world.step, command)
            episode.right = bool(state["won"])
            if episode.right or replies[-3:] == [answer.text] * 3:
                break
    return episode


def _world(task: JsonObject) -> textworld.Environment:
    with TemporaryDirectory() as folder:
        game = Path(folder, "game.tw-pddl")
        game.write_text(json.dumps(task["game"]), encoding="utf-8")
        wanted = textworld.EnvInfos(won=True, admissible_commands=True)
        return textworld.start(str(game), wanted, wrappers=[AlfredDemangler()])


def _observation(state: textworld.GameState) -> str:
    text = state.feedback.split("=-\n\n")[-1].strip()  # without the game's banner
    commands = [command for command in state["admissible_commands"] if not command.startswith("go to ")]
    return f"{text}\nCOMMANDS: {'; '.join(commands)}"
