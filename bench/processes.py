"""Programs that a benchmark starts on loopback, and what they use. Linux only."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ADMIN = {"authorization": "Bearer benchmark-token"}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Program:
    """A server that listens on `port`. It can be stopped and started again."""

    def __init__(self, command: list[str | Path], port: int, folder: Path, **variables: str) -> None:
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.log = folder / f"{port}.log"
        self._command, self._folder, self._variables = command, folder, variables

    async def __aenter__(self) -> "Program":
        try:
            await self.start()
        except TimeoutError:
            await self.stop(kill=True)
            raise SystemExit(f"{self._command[0]} does not listen:\n{self.log.read_text()[-2000:]}") from None
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.stop()

    async def start(self) -> None:
        variables = {**os.environ, "PYTHONPATH": str(ROOT), **self._variables}
        with self.log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self._command, cwd=self._folder, env=variables, stdout=log, stderr=subprocess.STDOUT
            )
        async with asyncio.timeout(180):
            while self.process.returncode is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                    return
                await asyncio.sleep(0.01)
        raise SystemExit(f"{self._command[0]} did not start:\n{self.log.read_text()[-2000:]}")

    async def stop(self, *, kill: bool = False) -> None:
        with suppress(ProcessLookupError):
            self.process.kill() if kill else self.process.terminate()
        await self.process.wait()

    def cpu_seconds(self) -> float:
        """Of its living threads, to the nanosecond."""
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def terret(upstream: str, folder: Path, *flags: str | Path) -> Program:
    """`terret serve`, with the folder's policies and skills unless the flags name others, and its own store."""
    port = free_port()
    command = [sys.executable, "-m", "terret", "serve", "--upstream", upstream, "--port", str(port), *flags]
    token = ADMIN["authorization"].removeprefix("Bearer ")
    return Program(command, port, folder, XDG_DATA_HOME=str(folder / f"data-{port}"), TERRET_ADMIN_TOKEN=token)
