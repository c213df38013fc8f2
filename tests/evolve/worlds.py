"""Small worlds, each with one planted rule. A world gives a request and its steps, kept to the rule or not."""

import random

from terret.offline.importing.transcripts import read_transcript
from terret.offline.trajectories import trajectories_of
from terret.policy.snapshot import Snapshot
from tests.support.chat import assistant, step, tool, user

DONE = {"done": True}
OPEN = {"additionalProperties": True}


def transcript(request, steps, answer="Done."):
    messages = [user(request)]
    for at, each in enumerate(steps):
        messages += step(*each, call_id=f"call_{at}")
    return [*messages, assistant(answer)]


def episodes(world, count=45, seed=0, runs=1, share=0.35, schema=OPEN):
    """A run that breaks the rule fails, unless it was told of an error and mended it."""
    played = [(n, random.Random(f"{seed} {n} broken").random() < share) for n in range(count)]
    played = [(n, broken, *world(random.Random(f"{seed} {n}"), broken)) for n, broken in played]
    names = {name for *_, steps in (row[:4] for row in played) for name, _, _ in steps}
    tools = [tool(name, **schema) for name in sorted(names)]
    records = (
        {
            "episode": f"{seed}-{n}-{run}",
            "task": f"task-{seed}-{n}",
            "reward": float(not broken or any("rror" in str(result) for *_, result in rest[1][:-1])),
            "outcome": "broken" if broken else "",
            "messages": transcript(*rest),
        }
        for n, broken, *rest in played
        for run in range(runs)
    )
    return [read_transcript(record, tools, 1e9).episode for record in records]


def trajectories(world, **settings):
    return trajectories_of(episodes(world, **settings), Snapshot())


def ticket(draw):
    return f"T-{draw.randint(1000, 9999)}"


def prerequisite_error(draw, broken):
    login, send = ("sign_in", {}, DONE), ("send", {"to": ticket(draw)}, DONE)
    refused = [("send", send[1], "Error: session is not authenticated")] * broken
    return f"Write to {send[1]['to']}.", [*refused, login, send]


def limit(draw, broken):
    amount = draw.randint(520, 900) if broken else draw.randint(20, 490)
    return "Give some credit.", [("credit", {"amount": amount}, DONE)]


def forbidden_tool(draw, broken):
    return f"Get rid of {ticket(draw)}.", [("purge" if broken else "archive", {}, DONE)]


def date_format(draw, broken):
    month, day = draw.randint(10, 12), draw.randint(10, 28)
    refused = [("plan", {"day": f"{month}/{day}/2031"}, {"error": f"cannot read {month}/{day}/2031"})] * broken
    return "Plan it.", [*refused, ("plan", {"day": f"2031-{month}-{day}"}, DONE)]


def listed_values(draw, broken):
    said, meant = draw.choice([("urgent", "P1"), ("whenever", "P3")])
    error = f"Error: unknown priority '{said}'. Must be one of: P1, P2, P3."
    return f"File it as {said}.", [*[("file", {"priority": said}, error)] * broken, ("file", {"priority": meant}, DONE)]


def unlisted_name(draw, broken):
    name, guessed = draw.choice(["general", "random"]), [("post", {"channel": ticket(draw)}, "Error: no such channel")]
    listed = [("channels", {}, ["general", "random"]), ("post", {"channel": name}, DONE)]
    return "Post it.", [listed[0], *guessed] if broken else listed


def quiet_refusal(draw, broken):
    refused = [("pour", {}, "Nothing happens.")]
    return "Pour it.", refused if broken else [("uncork", {}, DONE), ("pour", {}, "It flows.")]
