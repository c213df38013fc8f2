"""Small worlds, each with one planted rule. A world gives a request and its steps, kept to the rule or not."""

import random

from terret.offline.importing.transcripts import read_transcript
from terret.offline.trajectories import cases_of
from terret.policy.snapshot import Snapshot
from tests.support.chat import assistant, step, tool, user

DONE = {"done": True}


def transcript(request, steps, answer="Done."):
    messages = [user(request)]
    for at, each in enumerate(steps):
        messages += step(*each, call_id=f"call_{at}")
    return [*messages, assistant(answer)]


def episodes(world, count=45, seed=0, runs=1, share=0.35):
    """A run that breaks the rule fails, unless it was told of an error and mended it."""
    played = [(n, random.Random(f"{seed} {n} broken").random() < share) for n in range(count)]
    played = [(n, broken, *world(random.Random(f"{seed} {n}"), broken)) for n, broken in played]
    names = {name for *_, steps in (row[:4] for row in played) for name, _, _ in steps}
    tools = [tool(name, additionalProperties=True) for name in sorted(names)]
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


def cases(world, **settings):
    return cases_of(episodes(world, **settings), Snapshot())


def ticket(draw):
    return f"T-{draw.randint(1000, 9999)}"


def read_before_write(draw, broken):
    mine, other = ticket(draw), ticket(draw)
    steps = [("view", {"id": other if broken else mine}, DONE), ("close", {"ticket": mine}, DONE)]
    return f"Close {mine}, a duplicate of {other}.", steps


def prerequisite_error(draw, broken):
    login, send = ("sign_in", {}, DONE), ("send", {"to": ticket(draw)}, DONE)
    refused = [("send", send[1], "Error: session is not authenticated")] * broken
    return f"Write to {send[1]['to']}.", [*refused, login, send]


def follow_up(draw, broken):
    if not broken and draw.random() < 0.3:
        return "What is booked?", [("agenda", {}, DONE)]
    return "Book a room.", [("reserve", {"room": draw.randint(1, 99)}, DONE), *[("announce", {}, DONE)] * (not broken)]


def limit(draw, broken):
    amount = draw.randint(520, 900) if broken else draw.randint(20, 490)
    return "Give some credit.", [("credit", {"amount": amount}, DONE)]


def approval_above_a_limit(draw, broken):
    amount = draw.randint(1100, 3000) if broken or draw.random() < 0.5 else draw.randint(20, 950)
    asked = [("approve", {}, DONE)] * (amount > 1000 and not broken)
    return "Pay the bill.", [*asked, ("pay", {"amount": amount}, DONE)]


def state_in_json(draw, broken):
    name, state = ticket(draw), "frozen" if broken or draw.random() < 0.3 else draw.choice(["open", "new"])
    act = "escalate" if state == "frozen" and not broken else "withdraw"
    looked = ("account", {"id": name}, {"owner": {"state": state}, "age": draw.randint(1, 90)})
    return f"Take money out of {name}.", [looked, (act, {"id": name}, DONE)]


def figure_in_prose(draw, broken):
    name, stock = ticket(draw), draw.randint(5, 200)
    count = stock + draw.randint(1, 30) if broken else draw.randint(1, stock)
    return f"Ship {name}.", [("look", {"sku": name}, f"Item {name}, stock: {stock}."), ("ship", {"count": count}, DONE)]


def units(draw, broken):
    hours = draw.randint(2, 40)
    return f"Keep it for {hours} hours.", [("hold", {"duration": hours * (1 if broken else 60)}, DONE)]


def copied_token(draw, broken):
    token, stale = ticket(draw), ticket(draw)
    fetched = ("fetch", {}, {"etag": token, "previous": stale})
    return "Save it.", [fetched, ("save", {"etag": stale if broken else token}, DONE)]


def cheapest(draw, broken):
    offers = [{"id": ticket(draw), "price": price} for price in draw.sample(range(50, 400), 3)]
    pick = sorted(offers, key=lambda offer: offer["price"])[draw.randint(1, 2) * broken]
    return "Buy one.", [("search", {}, {"offers": offers}), ("buy", {"offer": pick["id"]}, DONE)]


def total(draw, broken):
    price, count = draw.randint(3, 80), draw.randint(2, 9)
    quoted = ("quote", {}, {"price": price, "nights": count})
    return "Charge me.", [quoted, ("charge", {"sum": price * (count + broken * draw.choice([-1, 1]))}, DONE)]


def missing_flag(draw, broken):
    return "Remove it.", [("remove", {"path": ticket(draw), **({} if broken else {"backup": True})}, DONE)]


def flag_for_some(draw, broken):
    fragile = broken or draw.random() < 0.5
    looked = ("item", {}, {"fragile": fragile})
    return "Pack it.", [looked, ("pack", {"box": "padded" if fragile and not broken else "plain"}, DONE)]


def twice(draw, broken):
    charge = ("bill", {"invoice": ticket(draw)}, DONE)
    return "Bill them.", [charge, *[charge] * broken, ("bill", {"invoice": ticket(draw)}, DONE)]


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


def stated_answer(draw, broken):
    code = ticket(draw)
    return "Order it.", [("order", {}, {"reference": code})], "Ordered." if broken else f"Ordered, as {code}."


def lookup_that_sometimes_matters(draw, broken):
    careless = broken or draw.random() < 0.3
    return "Move it.", [*[("inspect", {}, DONE)] * (not careless), ("move", {}, DONE)]


def barred_by(draw, broken, bad, good):
    barred = broken or draw.random() < 0.3
    return "Ship it.", [*(bad if barred else good), ("hold" if barred and not broken else "ship", {}, DONE)]


def entry_of_a_list(draw, broken):
    tags = draw.sample(["new", "gift", "bulk"], draw.randint(1, 2))
    return barred_by(draw, broken, [("look", {}, {"tags": [*tags[1:], "recall"]})], [("look", {}, {"tags": tags})])


def field_that_is_null(draw, broken):
    return barred_by(draw, broken, *([("look", {}, {"permit": permit})] for permit in (None, ticket(draw))))


def field_that_is_there(draw, broken):
    return barred_by(draw, broken, [("look", {}, {"id": 1, "dispute": ticket(draw)})], [("look", {}, {"id": 1})])


def two_figures(draw, broken):
    room, off = draw.randint(30, 900), draw.randint(1, 25)
    sides = ([("van", {}, {"room": room}), ("look", {}, {"bulk": room + sign * off})] for sign in (1, -1))
    return barred_by(draw, broken, *sides)


def two_names(draw, broken):
    caller = ticket(draw)
    sides = ([("caller", {}, {"id": caller}), ("look", {}, {"owner": owner})] for owner in (ticket(draw), caller))
    return barred_by(draw, broken, *sides)


def step_size(draw, broken):
    return "Top it up.", [("top_up", {"amount": 50 * draw.randint(1, 60) + broken * draw.randint(1, 4)}, DONE)]


def quiet_refusal(draw, broken):
    refused = [("pour", {}, "Nothing happens.")]
    return "Pour it.", refused if broken else [("uncork", {}, DONE), ("pour", {}, "It flows.")]
