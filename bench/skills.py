"""What the skill library and regulation cost, in CPU time. The skills are synthetic.

    python -m bench.skills [--skills 10000] [--episodes EPISODES.jsonl]

`--episodes` takes tau-bench's recorded episodes, and counts those in which regulation says anything.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from statistics import quantiles

from terret.core.messages import Call, Message, Result
from terret.core.request import Request
from terret.core.tools import Toolset
from terret.core.transcript import Transcript
from terret.dialects.chat import CHAT
from terret.dialects.parsing import read
from terret.layers.context import LayerContext
from terret.layers.regulation import regulation_notes
from terret.layers.skills import skill_notes
from terret.policy.library import Library, load_library
from terret.policy.rules import Rules

RULES = Rules()
LOOKUP_LIMIT_MS, RELOAD_LIMIT_MS = 2, 2000


class Prose:
    """Made-up words, as unevenly common as real ones (Zipf's law)."""

    def __init__(self) -> None:
        self.random = random.Random(0)
        self._words = ["".join(self.random.choices("bcdfgklmnprtaeiou", k=7)) for _ in range(20_000)]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def words(self, count: int) -> list[str]:
        return self.random.choices(self._words, cum_weights=self._weights, k=count)


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return (time.process_time() - start) * 1000


def context_of(transcript: Transcript) -> LayerContext:
    return LayerContext(Request(transcript=transcript), RULES, RULES, Toolset())


def measure_library(count: int) -> bool:
    prose = Prose()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(count):
            (folder / str(number)).mkdir()
            head = f"name: {'-'.join(prose.words(2))}-{number}\ndescription: {' '.join(prose.words(30))}"
            (folder / str(number) / "SKILL.md").write_text(f"---\n{head}\n---\n" + "A step.\n" * 250)
        start = time.process_time()
        library = load_library(folder)
        print(f"{count:,} skills: first load {time.process_time() - start:.2f} s")
        (folder / "0" / "SKILL.md").write_text("Changed.")
        reload = timed(load_library, folder, library)
        print(f"reload after one save: {reload / 1000:.2f} s")
    return (
        max(measure_lookups(library, prose, length) for length in (20, 250)) < LOOKUP_LIMIT_MS
        and reload < RELOAD_LIMIT_MS
    )


def measure_lookups(library: Library, prose: Prose, length: int) -> float:
    times, found = [], 0
    for _ in range(500):
        skill = prose.random.choice(library.skills)
        words = prose.random.sample(skill.description.split(), 12) + prose.words(length - 12)
        context = context_of(Transcript([Message("user", " ".join(words))]))
        times.append(timed(skill_notes, context, library))
        found += any(note.rule == skill.name for note in skill_notes(context, library))
    cuts = quantiles(times, n=20)
    print(f"lookup of {length} words: median {cuts[9]:.2f} ms, 95% under {cuts[18]:.2f} ms; found {found}/500")
    return cuts[9]


def measure_huge_results() -> None:
    log = "".join(f"line {number}: compiled a unit\n" for number in range(40_000))
    for label, path in (("new", "{}.log"), ("repeated", "build.log")):
        messages = [Message("user", "Read the logs.")]
        for turn in range(50):
            call = Call("c", "read_file", json.dumps({"path": path.format(turn)}))
            messages += (
                Message("assistant", calls=(call,)),
                Message("tool", results=(Result("c", f"{log}took {turn} ms"),)),
            )
        cost = timed(regulation_notes, context_of(Transcript(messages))) / 50
        print(f"regulation, {label} results of {len(log) / 1e6:.1f} MB: {cost * 1000:.0f} µs a turn")


def measure_episodes(path: Path) -> None:
    episodes, touched, turns, cost = Counter[bool](), Counter[bool](), 0, 0.0
    for episode in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        body = json.dumps({"model": "m", "messages": episode["traj"]}).encode()
        context = context_of(read(CHAT, body).request.transcript)
        cost += timed(regulation_notes, context)
        turns += context.request.transcript.turns
        episodes[episode["reward"] == 1] += 1
        touched[episode["reward"] == 1] += bool(regulation_notes(context))
    print(
        f"regulation, recorded episodes: {cost / turns * 1000:.0f} µs a turn; notes in {touched[True]}/{episodes[True]}"
        f" successful and {touched[False]}/{episodes[False]} failed episodes"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skills", type=int, default=10_000)
    parser.add_argument("--episodes", type=Path)
    options = parser.parse_args()
    if options.episodes:
        measure_episodes(options.episodes)
    measure_huge_results()
    return int(not measure_library(options.skills))


if __name__ == "__main__":
    sys.exit(main())
