"""`llama-server` and Ollama, each started on loopback for one GGUF file. Both programs are found on the PATH."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

from bench.processes import Program, free_port

CONTEXT = 4096


@asynccontextmanager
async def llama_server(gguf: Path, model: str, folder: Path, slots: int, threads: int) -> AsyncIterator[str]:
    port = free_port()
    flags = f"--host 127.0.0.1 --port {port} -t {threads} -c {CONTEXT * slots} -np {slots} -fa off --jinja"
    command = [_found("llama-server"), "-m", gguf.resolve(), "--alias", model, *flags.split(), "--reasoning", "off"]
    async with Program(command, port, folder) as server, aiohttp.ClientSession() as http:
        await _loaded(http, server)
        yield f"{server.url}/v1"


@asynccontextmanager
async def ollama(gguf: Path, model: str, folder: Path, slots: int, threads: int) -> AsyncIterator[str]:
    """Ollama cannot run the chat template in a GGUF file, so `MODEL.Modelfile` in this folder may give it one."""
    port = free_port()
    variables = {
        "HOME": str(folder),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
        "OLLAMA_NUM_PARALLEL": str(slots),
        "OLLAMA_KEEP_ALIVE": "-1",
        "OLLAMA_NO_CLOUD": "1",
    }
    given = Path(__file__).with_name(f"{model}.Modelfile")
    template = given.read_text() if given.exists() else ""
    (folder / "Modelfile").write_text(f"FROM {gguf.resolve()}\nPARAMETER num_thread {threads}\n{template}")
    async with Program([_found("ollama"), "serve"], port, folder, **variables) as server:
        create = await asyncio.create_subprocess_exec("ollama", "create", model, cwd=folder, env=os.environ | variables)
        if await create.wait():
            raise SystemExit(f"Ollama could not import {gguf}.")
        yield f"{server.url}/v1"


SERVERS = {"llama.cpp": llama_server, "ollama": ollama}


def _found(program: str) -> str:
    if path := shutil.which(program):
        return path
    raise SystemExit(f"{program} is not on the PATH. conda-forge has llama.cpp and ollama.")


async def _loaded(http: aiohttp.ClientSession, server: Program) -> None:
    """llama-server listens at once, and answers 503 until it has the model."""
    try:
        while True:
            async with http.get(f"{server.url}/health") as response:
                if response.ok:
                    return
            await asyncio.sleep(0.2)
    except aiohttp.ClientError:
        raise SystemExit(f"llama-server stopped:\n{server.log.read_text()[-2000:]}") from None
