"""Compactions, subagents and side requests are told apart, on any replica."""

import asyncio
from itertools import count, cycle

import pytest
from msgspec.structs import replace

from terret.core.messages import Call, Draft
from terret.policy.snapshot import Snapshot
from terret.server.conversations import Conversations
from terret.server.episode_names import naming_of
from terret.server.metrics import Metrics
from terret.server.pins import Pins
from terret.store.write_queue import FoundPin
from tests.support.chat import assistant, reply, request_of, step, tool, user
from tests.support.shop import note

NAMED = {"x-terret-episode": "job"}
TOOLS = [tool("count", {})]
SUMMARY = "Bins one to five are counted and recorded, and bins six to nine are still open."
LIVE = Snapshot()


class Shelf:
    """The store's pins: the first for a key stays."""

    readable = opened = True

    def __init__(self):
        self.pins, self.reads = {}, 0

    def put_pin(self, key, episode, pin, snapshot, prompt):
        self.pins.setdefault(key, FoundPin(key, episode, pin))

    def find_pin(self, keys):
        self.reads += 1
        return next((self.pins[key] for key in keys if key in self.pins), None)


def replica(shelf=None, holdout=0.0):
    return Conversations(Pins(shelf), Metrics(), holdout)


def fleet(kind):
    shelf = Shelf()
    if kind == "restarts":
        return (replica(shelf) for _ in count())
    return cycle({"no store": [replica()], "one": [replica(shelf)], "two": [replica(shelf), replica(shelf)]}[kind])


def asking(*messages, system="You audit stock.", tools=TOOLS):
    return {"messages": [{"role": "system", "content": system}, *messages]} | ({"tools": tools} if tools else {})


def steps(start, stop):
    return [each for at in range(start, stop) for each in step("count", {"bin": at}, f"{at} units", f"call_{at}")]


def work(*opening, turns=6, start=0, **agent):
    return [asking(*opening, *steps(start, start + done), **agent) for done in range(turns)]


async def placed(conversations, body, headers=NAMED, live=LIVE, released=None):
    request = request_of(body)
    naming = naming_of("default", "", headers, offers_tools=bool(request.tools))
    place = await conversations.place(naming, request, live)
    conversations.leave(place, request.transcript, released)
    return place.standing


async def segments(replicas, bodies):
    episodes = [(await placed(next(replicas), body)).episode for body in bodies]
    return [(episode.segment, episode.segment_kind) for episode in episodes]


@pytest.mark.parametrize("kind", ["no store", "one", "two", "restarts"])
@pytest.mark.parametrize(
    "resumed",
    [
        lambda at: [user(f"Audit. So far: part {at}.")],
        lambda at: [user("What did we do so far?"), assistant(f"Part {at}."), user("Go on.")],
        lambda at: [user("Audit."), user(f"So far: part {at}."), *steps(4, 6)],
    ],
)
async def test_each_compaction_opens_a_segment(kind, resumed):
    bodies = [*work(user("Audit.")), *work(*resumed(1), start=10), *work(*resumed(2), start=20)]
    assert await segments(fleet(kind), bodies) == [(0, "work")] * 6 + [(1, "compacted")] * 6 + [(2, "compacted")] * 6


@pytest.mark.parametrize("kind", ["no store", "one", "two"])
async def test_a_compaction_that_keeps_the_opening_opens_a_segment(kind):
    bodies = [*work(user("Audit."), turns=12), *work(user("Audit."), *steps(0, 1), user(SUMMARY), start=20)]
    assert await segments(fleet(kind), bodies) == [(0, "work")] * 12 + [(1, "compacted")] * 6


@pytest.mark.parametrize("kind", ["no store", "one", "two", "restarts"])
async def test_a_subagent_and_a_title_do_not_end_the_main_segment(kind):
    main, inner = work(user("Audit.")), work(user("Find bin 4."), turns=2, system="You search.")
    title = asking(user("Name this."), system="You write titles.", tools=None)
    told = await segments(fleet(kind), [main[0], title, *inner, *main[1:3]])
    assert told == [(0, "work"), (0, "side"), (1, "subagent"), (1, "subagent"), (0, "work"), (0, "work")]


@pytest.mark.parametrize(
    "bodies",
    [
        [asking(user("Audit."), *steps(0, at), system=f"It is 10:{at}.") for at in range(9)],
        [asking(*[each for n in range(max(0, at - 5), at) for each in (user(f"Q{n}"), assistant("A"))], user(f"Q{at}"))
         for at in range(12)],
        [asking(user(f"Question {at}")) for at in range(3)],
        [*work(user("Audit.")), *work(user("Audit."))[-2:]],
    ],
    ids=["a clock", "a sliding window", "single questions", "a turn taken back"],
)  # fmt: skip
async def test_what_is_no_compaction_stays_one_segment(bodies):
    assert set(await segments(fleet("one"), bodies)) == {(0, "work")}


async def test_an_ordinary_turn_neither_reads_nor_writes_the_store():
    shelf, bodies = Shelf(), work(user("Audit."))
    replicas = cycle([replica(shelf)])
    await segments(replicas, bodies[:2])
    before = shelf.reads, len(shelf.pins)
    await segments(replicas, bodies[2:])
    assert (shelf.reads, len(shelf.pins)) == before


async def test_subagents_that_start_together_get_a_segment_each():
    conversations = replica(Shelf())
    await placed(conversations, asking(user("Audit.")))
    bodies = [asking(user(f"Find bin {at}."), system="You search.") for at in range(4)]
    standings = await asyncio.gather(*(placed(conversations, body) for body in bodies))
    assert sorted(standing.episode.segment for standing in standings) == [1, 2, 3, 4]


async def test_a_title_that_comes_first_does_not_set_the_pin():
    conversations, later = replica(), Snapshot.of({"shop": note("In won.")})
    headers = {"x-session-id": "ses_1", "user-agent": "opencode/1.19"}
    title = await placed(conversations, asking(user("Name this."), tools=None), headers)
    main = await placed(conversations, asking(user("Audit.")), headers, later)
    assert (title.episode.name, title.episode.segment_kind) == ("ses_1", "side")
    assert (main.episode.segment, main.episode.segment_kind, main.pin.snapshot) == (0, "work", later.digest)


async def test_a_side_request_leaves_the_place_where_terret_joined():
    conversations, bodies = replica(), work(user("Audit."))
    joined = (await placed(conversations, bodies[4])).pin.joined
    await placed(conversations, asking(user("Name this."), system="You write titles.", tools=None))
    assert (await placed(conversations, bodies[5])).pin.joined == joined > 0


@pytest.mark.parametrize(
    ("main", "inner", "name"),
    [
        ({"session-id": "s", "thread-id": "s"}, {"thread-id": "t", "x-codex-parent-thread-id": "s"}, "t"),
        ({"x-session-id": "s"}, {"x-session-id": "t", "x-parent-session-id": "s"}, "t"),
        ({"x-claude-code-session-id": "s"}, {"x-claude-code-session-id": "s", "x-claude-code-agent-id": "a"}, "s.a"),
    ],
)
async def test_a_clients_own_headers_name_episodes_and_subagents(main, inner, name):
    conversations = replica(holdout=0.5)
    above = (await placed(conversations, asking(user("Audit.")), main | {"x-terret-task": "audit"})).episode
    below = (await placed(conversations, asking(user("Find.")), inner)).episode
    assert (above.name, below.name, below.parent, below.segment_kind) == ("s", name, "s", "subagent")
    assert (below.task, below.held_out) == ("audit", above.held_out)
    await placed(conversations, asking(user("Audit.")), main | NAMED)
    within = (await placed(conversations, asking(user("Find.")), inner | NAMED)).episode
    assert (within.name, within.parent, within.segment, within.segment_kind) == ("job", "", 1, "subagent")


async def test_a_clients_header_that_is_no_name_is_passed_over(rig):
    rig.upstream.script(reply("Hello."))
    told = await rig.ask(asking(user("Hi")), headers={"x-session-id": "s" * 300})
    assert told.headers["x-terret-episode"].startswith("ep-")


async def test_an_unnamed_history_that_opens_with_anothers_summary_is_its_child():
    conversations, resumed = replica(), asking(user(f"Audit.\n\nSo far: {SUMMARY}\nGo on."))
    history = asking(user("Audit."), *steps(0, 5), user("Summarize the work."))
    earlier = (await placed(conversations, history, {}, released=Draft(SUMMARY))).episode
    later, again = [(await placed(conversations, resumed, {}, released=Draft("On."))).episode for _ in range(2)]
    assert (later.parent, later.segment_kind) == (earlier.name, "compacted")
    assert (again.parent, again.segment_kind) == ("", "work")


async def test_an_agent_that_flattens_or_drops_turns_has_one_episode():
    conversations, messages, names = replica(), [user("Audit.")], set()
    for at in range(6):
        released = Draft(calls=(Call(f"call_{at}", "count", "{}"),))
        names.add((await placed(conversations, asking(*messages), {}, released=released)).episode.name)
        flattened = [assistant(f"Calling tools:\n[{{'id': 'call_{at}'}}]"), user(f"Observation:\n{at} units")]
        messages += [user("Format error: no action.")] if at == 3 else flattened
    assert len(names) == 1


async def test_a_thread_keeps_its_episode_and_pin_across_a_restart():
    shelf, naming = Shelf(), naming_of("default", "", {}, offers_tools=True)
    first, opening = replica(shelf), request_of(asking(user("Audit.")))
    place = await first.place(naming, opening, LIVE)
    first.leave(place, opening.transcript, Draft("Which bin?"), ["msg_1"])
    later = replace(request_of({"messages": [user("Four.")]}), remote_history=True)
    assert (await replica(shelf).place(naming, later, LIVE, "msg_1")).standing == place.standing
    stranger = await replica(shelf).place(replace(naming, owner="other"), later, LIVE, "msg_1")
    assert stranger.standing.episode.name != place.standing.episode.name
