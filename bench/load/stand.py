"""The test stand: a scripted model server, the proxies before it, and recorded conversations to play."""

import asyncio
import json
import re
import secrets
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiohttp import web

from bench.processes import ROOT, Program, free_port, terret
from bench.scripted import Json, events, open_stream, plain

_STREAM = re.compile(rb'"stream": ?true')
_KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM does not start without one
SHIPPED = ("--policies", ROOT / "policies", "--skills", ROOT / "skills")
PROSE = {"role": "assistant", "content": "The seat is booked, and the receipt is on its way to you. " * 17}


class Model:
    def reset(self) -> None:
        self.message: Json = PROSE
        self.between_chunks: Callable[[], Awaitable[object]] = lambda: asyncio.sleep(0.004)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if (request.content_length or 0) > 2**20:
            await request.release()  # keeping a large body would stall this process, which also holds the clock
            return plain(self.message)
        if not _STREAM.search(await request.read()):
            return plain(self.message)
        response = await open_stream(request)
        for chunk in events(self.message):
            await response.write(chunk)
            await self.between_chunks()
        return response


@dataclass
class Stand:
    model: Model
    upstream: str
    folder: Path
    http: aiohttp.ClientSession
    recorded: Path
    litellm: Path | None

    def __post_init__(self) -> None:
        lines = (self.recorded / "episodes.jsonl").read_text(encoding="utf-8").split("\n")
        self.episodes: list[list[Json]] = [json.loads(line)["traj"] for line in lines if line]
        self.tools: list[Json] = json.loads((self.recorded / "tools.json").read_text(encoding="utf-8"))

    def relay(self) -> Program:
        port = free_port()
        return Program([sys.executable, "-m", "bench.load.relay", self.upstream, str(port)], port, self.folder)

    def terret(self, *flags: str | Path) -> Program:
        return terret(self.upstream, self.folder, *flags)

    def contenders(self) -> dict[str, Program]:
        found = {"relay": self.relay(), "Terret": self.terret(), "Terret, shipped packs": self.terret(*SHIPPED)}
        return found | ({"LiteLLM": self._litellm(self.litellm)} if self.litellm else {})

    def post(
        self, proxy: Program, messages: list[Json], **fields: object
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        body = {"model": "m", "messages": messages, "tools": self.tools, **fields}
        return self.http.post(
            f"{proxy.url}/v1/chat/completions", json=body, headers={"authorization": f"Bearer {_KEY}"}
        )

    async def ask(self, proxy: Program, messages: list[Json], **fields: object) -> None:
        async with self.post(proxy, messages, **fields) as reply:
            await reply.read()

    def _litellm(self, program: Path) -> Program:
        port, config = free_port(), self.folder / "litellm.yaml"
        route = {"model": "openai/m", "api_base": f"{self.upstream}/v1", "api_key": "none"}
        config.write_text(json.dumps({"model_list": [{"model_name": "m", "litellm_params": route}]}))
        command = [program, "--config", config, "--host", "127.0.0.1", "--port", str(port)]
        quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
        offline = {"LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True", "LITELLM_LOCAL_BLOG_POSTS": "True"}
        return Program(command, port, self.folder, LITELLM_MASTER_KEY=_KEY, **quiet, **offline)
