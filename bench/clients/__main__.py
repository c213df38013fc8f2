"""Run real clients against a scripted model that makes one mistake, directly and through Terret.

The exit status is 1 if a client fails through Terret.
"""

import argparse
import asyncio
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, CalledProcessError

from bench.clients.installing import FOLDERS, install, version
from bench.clients.model import DONE, FAULTS, Model
from bench.clients.roster import AGENTS, CLIENTS, DOCUMENTED_URL, TEXT_CLIENTS, Client
from bench.clients.text_model import TEXT_FAULTS, TextModel
from terret.cli.demonstration.launch import listening, serving
from terret.offline.authoring.init import init_project

SECONDS = 240
FINISHED = "finishes"
ALL = CLIENTS | TEXT_CLIENTS


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.clients", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CLIENT", help=f"{', '.join(ALL)}; all by default")
    parser.add_argument("--scratch", type=Path, help="keep the installed clients here (default: a temporary folder)")
    parser.add_argument("--store", default="none", help="keep Terret's episodes at this URL")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in ALL]:
        parser.error(f"no client is named {unknown[0]}; choose from {', '.join(ALL)}")
    return given


def furnish(client: Client, home: Path, url: str) -> dict[str, str]:
    """Write the client's files. Its environment has no key, proxy or setting of the user's."""
    for path, source in client.files.items():
        (home / path).parent.mkdir(exist_ok=True)
        text = (AGENTS / source).read_text(encoding="utf-8")
        (home / path).write_text(text.replace(DOCUMENTED_URL, url), encoding="utf-8")
    own = {name: value.replace(DOCUMENTED_URL, url) for name, value in client.environment.items()}
    return {"PATH": os.environ["PATH"], "HOME": str(home), "OPENAI_API_KEY": "x", "ANTHROPIC_API_KEY": "x", **own}


async def run(client: Client, scratch: Path, url: str, model: Model) -> tuple[str, str]:
    """How the run ended, and what the client printed."""
    with tempfile.TemporaryDirectory(dir=scratch) as home:
        process = await asyncio.create_subprocess_exec(
            *client.command(scratch / FOLDERS[client.registry], url),
            cwd=home,
            env=furnish(client, Path(home), url),
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            process_group=0,
        )
        try:
            said, logged = await asyncio.wait_for(process.communicate(), SECONDS)
        except TimeoutError:
            return "hangs", ""
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    refusals = [refusal for vendor in model.vendors.values() for refusal in vendor.refusals]
    output = "\n".join([(logged + said).decode(errors="replace")[-2000:], *refusals])
    if process.returncode or refusals:
        return "crashes", output
    if model.did_harm:
        return "runs it", output
    return FINISHED if model.saw_proof and DONE.encode() in said else "stops short", output


async def table(names: list[str], scratch: Path, model: Model, faults: Collection[str], *flags: str) -> bool:
    sound = True
    async with listening(model.app()) as direct, serving(direct, *flags) as proxy:
        print("| Client |", " | ".join(f"{fault.capitalize()}: alone | with Terret" for fault in faults), "|")
        print("|---" * (1 + 2 * len(faults)) + "|")
        for name in names:
            client = ALL[name]
            cells = [f"{name} {version(client.registry, client.packages[0], scratch)}"]
            for fault, url in ((fault, url) for fault in faults for url in (direct, proxy.url)):
                model.start(fault, client.moves)
                ending, output = await run(client, scratch, url, model)
                cells.append(ending)
                if url != direct and ending != FINISHED:
                    sound = False
                    print(f"{name}, {fault}, through Terret:\n{output}", file=sys.stderr)
            print("|", " | ".join(cells), "|", flush=True)
    return sound


async def tables(names: list[str], scratch: Path, store: str) -> bool:
    sound = True
    if native := [name for name in names if name in CLIENTS]:
        sound &= await table(native, scratch, Model(), FAULTS, "--store", store)
    if textual := [name for name in names if name in TEXT_CLIENTS]:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            policies = shutil.copytree(AGENTS.with_name("policies"), Path(folder, "policies"))
            list(init_project(policies, Path(folder, "skills"), ["coding", "smolagents"]))
            flags = "--store", store, "--policies", str(policies)
            sound &= await table(textual, scratch, TextModel(), TEXT_FAULTS, *flags)
    return sound


def main() -> None:
    given = arguments()
    names = given.names or list(ALL)
    with tempfile.TemporaryDirectory(prefix="terret-clients-") as temporary:
        scratch = (given.scratch or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        try:
            install([ALL[name] for name in names], scratch)
        except (CalledProcessError, FileNotFoundError) as error:
            sys.exit(f"The clients could not be installed: {error}")
        sys.exit(0 if asyncio.run(tables(names, scratch, given.store)) else 1)


if __name__ == "__main__":
    main()
