"""How well an embedding model finds skills, and what it costs in CPU time. A model from the hub is downloaded.

    python -m bench.skill_search [--model NAME] [--skills 2000]

The requests in skill_requests.yaml are model-labelled, and the search's constants were chosen on them.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

import yaml

from bench.skills import context_of, timed
from terret.core.messages import Call, Message, Result
from terret.core.transcript import Transcript
from terret.embeddings.source import RECOMMENDED, EmbeddingSource
from terret.layers.skills import explain_lookup, skill_notes, user_queries
from terret.policy.library import Library, Skill
from terret.policy.rules import Rules

KINDS = ("same words", "other words", "other words", "another language", "another language")
LIMIT_MS = 30


def given(text, library, meanings):
    near = meanings.nearness(text, library) if meanings else None
    return {match.skill.name for match in explain_lookup(text, library, Rules(), near=near) if not match.refusal}


def measure_quality(cases, meanings):
    library = Library(Skill(name, texts[0], "Steps.") for name, texts in cases["skills"].items())
    for label, searching in (("words alone", None), ("with meaning", meanings)):
        marks = defaultdict(list)
        for name, (_, *requests) in cases["skills"].items():
            for kind, text in zip(KINDS, requests, strict=True):
                marks[kind].append(name in given(text, library, searching))
        marks["quiet"] = [not given(text, library, searching) for text in cases["none"]]
        print(f"{label}: {', '.join(f'{kind} {sum(each)}/{len(each)}' for kind, each in marks.items())}")


def measure_cost(cases, meanings, count):
    requests = [text for texts in cases["skills"].values() for text in texts[1:]]
    words, draw = " ".join(text for text in requests if text.isascii()).split(), random.Random(0)
    skills = [Skill(f"skill-{number}", " ".join(draw.sample(words, 6)), "Steps.") for number in range(count)]
    library, began = Library(skills), time.process_time()
    meanings.index(library).result()
    print(f"{count:,} skills of six words: first index {time.process_time() - began:.0f} s")
    before, reloaded = meanings.embedded, Library([*skills[1:], Skill("changed", "Something new.", "Steps.")])
    cost = timed(lambda: meanings.index(reloaded).result())
    print(f"after one save: {(embedded := meanings.embedded - before)} embedded, in {cost:.0f} ms")
    medians = []
    for label, texts in (("a request", requests), ("250 words", [" ".join(draw.choices(words, k=250))] * 20)):
        medians.append(median(timed(given, text, library, meanings) for text in texts))
        print(f"a search for {label}: median {medians[-1]:.1f} ms")
    context, times = context_of(Transcript([Message("user", requests[0])])), []
    for turn in range(200):
        call = Call("c", "read", f'{{"page": {turn}}}')
        context.request.transcript.extend(
            [Message("assistant", calls=(call,)), Message("tool", results=(Result("c", ""),))]
        )
        skill_notes(context, library)
        times.append(timed(user_queries, context))
    print(f"a turn with no new message: {median(times) * 1000:.0f} µs")
    return embedded == 1 and max(medians) < LIMIT_MS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=RECOMMENDED)
    parser.add_argument("--skills", type=int, default=2_000, help="0 measures no cost")
    options = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the server does
    cases = yaml.safe_load(Path(__file__).with_name("skill_requests.yaml").read_text(encoding="utf-8"))
    source = EmbeddingSource(options.model)
    with tempfile.TemporaryDirectory() as folder, closing(source.load(Library(), Path(folder))) as meanings:
        measure_quality(cases, meanings)
        return int(options.skills and not measure_cost(cases, meanings, options.skills))


if __name__ == "__main__":
    sys.exit(main())
