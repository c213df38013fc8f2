"""A stand-in for the model that picks any of the commands that the grammar allows. It shows what a pack does alone."""

import json
from collections.abc import Iterator
from random import Random
from typing import Any

from aiohttp import web

from bench.scripted import application, plain


def random_chooser() -> web.Application:
    async def choose(request: web.Request) -> web.Response:
        body = await request.json()
        # Seeded by the conversation, so that the order in which games run does not matter.
        command = Random(json.dumps(body["messages"])).choice(list(_commands(body["response_format"])))
        return plain({"role": "assistant", "content": json.dumps({"name": "act", "arguments": {"command": command}})})

    return application(choose)


def _commands(schema: Any) -> Iterator[str]:
    match schema:
        case {"command": {"enum": commands}}:
            yield from commands
        case dict() | list():
            for part in schema.values() if isinstance(schema, dict) else schema:
                yield from _commands(part)
