"""What the store costs a turn, and how quickly it answers the console with many turns stored.

python -m bench.store [--turns 1000000] [--store URL]
"""

import argparse
import json
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from msgspec.structs import replace
from sqlalchemy import func, select

from terret.core.decisions import Decision
from terret.core.findings import Finding
from terret.core.messages import Draft, Usage
from terret.core.record import Attempt, Episode, Pin, TurnRecord
from terret.dialects.chat import CHAT
from terret.dialects.parsing import Histories
from terret.offline.opening import open_store
from terret.store import tables
from terret.store.address import address_of
from terret.store.database import Database
from terret.store.listing import Filter
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from terret.store.turn_totals import DAY, HOUR, MINUTE

CHANCE = random.Random(0)
WORDS = [f"{CHANCE.getrandbits(28):x}" for _ in range(5000)]
TOOLS = [
    {"type": "function", "function": {"name": f"tool_{n}", "description": "Does a thing. " * 40}} for n in range(14)
]
SYSTEM = {"role": "system", "content": "Follow the desk's rules. " * 240}
SEED_TURNS, EPISODE_TURNS = 10_000, 10


def prose(words: int) -> str:
    return "the order " + " ".join(CHANCE.choices(WORDS, k=words))


def conversation(name: str, turns: int, start: int = 0, at: float | None = None) -> Iterator[TurnRecord]:
    """Requests of about 21 KB at 15 turns. One turn in ten is retried."""
    histories, messages = Histories(), [SYSTEM, {"role": "user", "content": prose(20)}]
    model = f"model-{CHANCE.randrange(4)}"
    for turn in range(turns):
        function = {"name": f"tool_{CHANCE.randrange(14)}", "arguments": json.dumps({"id": prose(3)})}
        answer = {"role": "assistant", "tool_calls": [{"id": f"call_{CHANCE.getrandbits(96):x}", "function": function}]}
        if turn >= start:
            reading = histories.read(CHAT, json.dumps({"model": model, "messages": messages, "tools": TOOLS}).encode())
            histories.keep(reading)
            draft = Draft("", CHAT.read_message(answer).calls, "calls")
            attempts = (Attempt(draft, draft, (), (), Decision("call", ("call", "check")), Usage(5000, 50)),)
            if CHANCE.random() < 0.1:
                finding = Finding("guards", "guard", "retry", "Look first.", 0, f"rule-{CHANCE.randrange(10)}")
                attempts = (replace(attempts[0], findings=(finding,), decision=Decision("retry", ())), *attempts)
            entries = reading.request.transcript.entries
            facts = ("chat", model, "on", "snapshot", (), reading.document, entries, (), attempts, draft)
            yield TurnRecord(Episode(name), at or time.time(), *facts, "untouched", 200)
        messages += [answer, {"role": "tool", "tool_call_id": answer["tool_calls"][0]["id"], "content": prose(90)}]


def cpu_per_turn(url: str, records: list[TurnRecord], batch: int) -> float:
    """In ms, with a pin for each turn, as an unnamed episode has. The first turn opens the store, and is left out."""
    recorder = Recorder(address_of(url), StorageOptions(days=0, size=0), print)
    recorder.start()
    for at, record in enumerate(records):
        recorder.put_pin(f"{record.episode.name} {at}", record.episode, Pin("snapshot"), bytes, prompt=False)
        recorder.add(record)
        if at % batch == 0:
            recorder.flush(600)
        if at == 0:
            began = time.process_time()
    recorder.close(600)
    assert recorder.written == len(records)
    return 1000 * (time.process_time() - began) / (len(records) - 1)


def longest_stall(url: str, record: TurnRecord) -> float:
    """The most CPU, in ms, that the writer used between two turns of another thread that keeps waking."""
    recorder = Recorder(address_of(url), StorageOptions(days=0, size=0), print)
    recorder.start()
    recorder.flush()
    while not recorder.opened:
        time.sleep(0.01)
    writer = next(thread for thread in threading.enumerate() if thread.name == "store writer")
    clock = time.pthread_getcpuclockid(writer.ident)
    recorder.add(record)
    longest, last = 0.0, time.clock_gettime(clock)
    while not recorder.written:
        time.sleep(0.0005)
        longest, last = max(longest, (now := time.clock_gettime(clock)) - last), now
    recorder.close()
    return 1000 * longest


def writing(url: str) -> None:
    ordinary = [record for n in range(100) for record in conversation(f"ordinary-{n}", 15)]
    print(f"CPU a turn, 21 KB requests: {cpu_per_turn(url, ordinary, 100):.3f} ms")
    long = list(conversation("long", 1100, start=1000))
    print(f"CPU a turn, {len(long[-1].document.body) / 1e6:.1f} MB requests: {cpu_per_turn(url, long, 10):.3f} ms")
    reading = Histories().read(CHAT, json.dumps({"messages": [{"role": "user", "content": prose(2_500_000)}]}).encode())
    huge = replace(
        long[0], episode=Episode("huge"), document=reading.document, entries=reading.request.transcript.entries
    )
    print(f"Longest stall from a 20 MB request: {longest_stall(url, huge):.0f} ms")


def fill(url: str, turns: int) -> None:
    """Some turns go through the writer, spread over 14 days. SQL then copies their episodes.

    The copies share their messages. Counts by period are not copied: they already have a row for most periods.
    """
    count, now = SEED_TURNS // EPISODE_TURNS, time.time()
    times = [now - 14 * DAY * (1 - n / count) for n in range(count)]
    cpu_per_turn(url, [r for n, at in enumerate(times) for r in conversation(f"e{n}", EPISODE_TURNS, at=at)], 500)
    database = Database(address_of(url))
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE episodes SET reward = id & 1, task = 'task-' || (id & 63) WHERE id & 6 = 0")
        last = connection.scalar(select(func.max(tables.episodes.c.id)))
    for copy in range(1, turns // SEED_TURNS):
        with database.writing() as connection:
            for table in (tables.episodes, tables.turns, tables.uses, tables.episode_totals, tables.episode_tallies):
                key = table.c.id if table is tables.episodes else table.c.episode
                columns = {column.name: column for column in table.c if column is not tables.turns.c.id}
                columns[key.name] = key + copy * last
                if table is tables.episodes:
                    columns["name"] = table.c.name + f"-{copy}"
                connection.execute(table.insert().from_select(columns, select(*columns.values()).where(key <= last)))
    if not database.sqlite:
        with database.writing() as connection:
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have
    database.close()


def reading(url: str) -> None:
    with open_store(url) as store:
        fortnight = time.time() - 14 * DAY
        pages: dict[str, Callable[[], object]] = {
            "overview, all time": lambda: (store.overview(), store.series(None, DAY)),
            "overview, 14 days": lambda: (store.overview(fortnight), store.series(fortnight, HOUR)),
            "overview, an hour": lambda: (store.overview(time.time() - HOUR), store.series(time.time() - HOUR, MINUTE)),
            "interventions": lambda: store.interventions(("layer", "kind", "rule", "tool", "model"), fortnight),
            "episodes": lambda: store.listing(Filter()),
            "episodes, a late page": lambda: store.listing(Filter(), offset=500),
            "filter, common": lambda: store.listing(Filter(layer="guards", result="failure")),
            "filter, no match": lambda: store.listing(Filter(model="model-1", layer="guards", client="nobody")),
            "search, a word in every turn": lambda: store.listing(Filter(text="order")),
            "search, a rare word": lambda: store.listing(Filter(text=f"the {WORDS[7]}")),
            "search, no match": lambda: store.listing(Filter(text="zebra")),
            "one episode": lambda: store.episode("e500"),
        }
        print(f"With {store.overview().turns:,} turns stored, the median of three, in ms (wall clock, CPU):")
        for name, page in pages.items():
            walls, cpus = zip(*(timed(page) for _ in range(3)), strict=True)
            print(f"  {name:36} {median(walls):7.1f} {median(cpus):7.1f}")
        print("  {:36} {:7.1f} {:7.1f}".format("deleting one, once", *timed(lambda: store.delete("e501"))))


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--turns", type=int, default=1_000_000, help="how many to store; 0 measures the cost of writing instead"
    )
    parser.add_argument("--store", help="an empty store to fill, in place of a temporary SQLite file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = options.store or f"sqlite:///{Path(folder) / 'bench.db'}"
        with open_store(url, create=True) as store:
            if store.overview().episodes:
                parser.error("that store is not empty")
        if options.turns:
            fill(url, options.turns)
            reading(url)
        else:
            writing(url)


if __name__ == "__main__":
    main()
