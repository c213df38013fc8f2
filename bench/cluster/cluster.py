"""Starting the cluster. It needs nginx and PostgreSQL's server, as Debian installs them."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from bench.cluster.desk import POLICY, SKILL, Model
from bench.processes import ROOT, Program, free_port, terret
from bench.scripted import application
from terret.cli.demonstration.launch import listening


class Postgres:
    def __init__(self, folder: Path) -> None:
        self._folder, self._port = folder, free_port()
        self.url = f"postgresql://terret@127.0.0.1:{self._port}/postgres"
        self._user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        folder.mkdir()
        if self._user:
            shutil.chown(folder, self._user)

    async def create(self) -> None:
        await self._run("initdb", "--username=terret", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        await self.start()

    async def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
        await self._run("pg_ctl", "start", "--wait", "--log", str(self._folder / "log"), "-o", options)

    async def crash(self) -> None:
        await self._run("pg_ctl", "stop", "--mode=immediate", check=False)

    async def _run(self, program: str, *arguments: str, check: bool = True) -> None:
        command = [max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}")), "-D", self._folder / "data", *arguments]
        await asyncio.to_thread(
            subprocess.run, command, check=check, user=self._user, cwd=self._folder, stdout=subprocess.DEVNULL
        )


@dataclass
class Cluster:
    folder: Path
    model: Model
    database: Postgres
    replicas: list[Program]
    nginx: Program
    http: aiohttp.ClientSession
    """Its base URL is nginx's."""

    def save_policy(self, note: str) -> None:
        (self.folder / "policies" / "desk.yaml").write_text(POLICY.replace("NOTE", note))


@asynccontextmanager
async def cluster() -> AsyncIterator[Cluster]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        for name, text in (("policies/desk.yaml", POLICY), ("skills/refunds.md", SKILL)):
            (folder / name).parent.mkdir()
            (folder / name).write_text(text)
        model, database = Model(), Postgres(folder / "postgres")
        upstream = await stack.enter_async_context(listening(application(model.answer)))
        stack.push_async_callback(database.crash)
        await database.create()
        replicas = [
            await stack.enter_async_context(terret(upstream, folder, "--store", database.url)) for _ in range(2)
        ]
        nginx = await stack.enter_async_context(_nginx(folder, replicas))
        http = await stack.enter_async_context(
            aiohttp.ClientSession(nginx.url, timeout=aiohttp.ClientTimeout(total=20))
        )
        yield Cluster(folder, model, database, replicas, nginx, http)


def local_copy(name: str, folder: Path, replicas: list[Program], changes: dict[str, str]) -> Path:
    """A file from deploy/, with loopback addresses in place of the containers' names."""
    text = (ROOT / "deploy" / name).read_text()
    addresses = {f"terret-{number}:8484": f"127.0.0.1:{each.port}" for number, each in enumerate(replicas, 1)}
    for old, new in (addresses | changes).items():
        assert old in text, f"deploy/{name} no longer has {old!r}"
        text = text.replace(old, new)
    (path := folder / Path(name).name).write_text(text)
    return path


def _nginx(folder: Path, replicas: list[Program]) -> Program:
    port = free_port()
    changes = {"listen 8080": f"listen 127.0.0.1:{port}", "/dev/stdout": str(folder / "access.log")}
    config = local_copy("nginx.conf", folder, replicas, changes)
    return Program(["nginx", "-c", config, "-g", f"daemon off; pid {folder}/nginx.pid;"], port, folder)
