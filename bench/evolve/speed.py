"""The CPU time and memory of `terret evolve`, on copies of recorded tau-bench episodes."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

TERRET = [sys.executable, "-m", "terret"]

_ID = re.compile(r"\b(?:[a-z_]+_\d{4,}|(?=\d*[A-Z])[A-Z0-9]{6})\b")


def copies(episodes: Path) -> Iterator[str]:
    """Each copy has tasks and ids of its own, since the store keeps a repeated message only once."""
    records = [json.loads(line) for line in episodes.read_text(encoding="utf-8").splitlines()]
    for copy in count():
        for record in records:
            transcript = {"task": f"{record['task_id']}-{copy}", "reward": record["reward"], "messages": record["traj"]}
            yield _ID.sub(rf"\g<0>{copy}", json.dumps(transcript))


def cost(folder: str, *words: str) -> str:
    with subprocess.Popen([*TERRET, *words], cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`terret {words[0]}` failed.")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU and {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("episodes", type=Path, help="tau-bench's results, as JSON Lines")
    cli.add_argument("tools", type=Path, help="their tools, as a JSON list")
    cli.add_argument("--sizes", type=int, nargs="+", default=[250, 500, 1000], help="numbers of episodes")
    options, store = cli.parse_args(), "--store=sqlite:///store.db"
    for size in options.sizes:
        with TemporaryDirectory() as scratch:
            Path(scratch, "log.jsonl").write_text("\n".join(islice(copies(options.episodes), size)), encoding="utf-8")
            print(
                f"{size} episodes: import",
                cost(scratch, "import", store, f"--tools={options.tools.resolve()}", "log.jsonl"),
            )
            print("  the miners", cost(scratch, "evolve", store, "--out=out"))
            print("  a workspace", cost(scratch, "evolve", store, "--workspace=workspace"), flush=True)
