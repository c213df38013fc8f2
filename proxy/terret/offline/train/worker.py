"""The process in which `--controller auto` learns, so that training never holds the server's interpreter lock.

The server sends its `Orders` as one line of standard input, and then a byte whenever there are new rewards. Results
go to the store alone. The process ends when its input does.
"""

import os
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from terret.control.auto import AutoState, Orders
from terret.offline.train.auto import WINDOW, advance
from terret.offline.train.rollouts import Rollout, rollout_of
from terret.store import auto_state
from terret.store.address import Address
from terret.store.database import Database
from terret.store.errors import StoreUnavailable

_READ_TOGETHER = 50
_REST = 3
"""After a round it rests for so many times the CPU that the round took."""
_LONGEST_REST_SECONDS = 30


class Learner:
    def __init__(self, database: Database, reward_value: float | None) -> None:
        self._database, self._value = database, reward_value
        self._read: dict[auto_state.Rewarded, Rollout | None] = {}

    def round(self) -> None:
        """If another replica or the console writes meanwhile, that stands, and the round is run on top of it."""
        while True:
            revision, stored = self._database.read(auto_state.read_state)
            state, runs = AutoState.read(stored), self._rollouts()
            moved = advance(state, runs, price=1 / self._value if self._value else 0, now=time.time())
            if self._read and not runs:
                lack = "ran in shadow or off" + ", or has calls with no price" * bool(self._value)
                moved = replace(moved, status=f"Nothing can be learned yet: every rewarded episode {lack}.")
            if moved == state:
                return
            with self._database.writing(durable=True) as connection:
                if auto_state.write_state(connection, moved.dump(), revision):
                    return

    def _rollouts(self) -> list[Rollout]:
        newest = self._database.read(auto_state.newest_rewarded, WINDOW)
        self._read = {each: self._read[each] for each in newest if each in self._read}
        unread = [each for each in newest if each not in self._read]
        for at in range(0, len(unread), _READ_TOGETHER):
            some = unread[at : at + _READ_TOGETHER]
            episodes = self._database.read(auto_state.without_requests, [each.id for each in some])
            for each in (each for each in some if each.id in episodes):
                episode = episodes[each.id]
                run = rollout_of(episode, money=self._value is not None)
                self._read[each] = run and replace(run, task=episode.task or each.title or run.task)
        return [run for run in self._read.values() if run]


def main() -> None:
    if sys.platform != "win32":
        os.nice(5)
    orders = msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders)
    with closing(Database(Address(orders.store, Path(orders.path) if orders.path else None, orders.url))) as database:
        learner = Learner(database, orders.reward_value)
        while True:
            began = time.process_time()
            with suppress(StoreUnavailable):  # the server reports that, and the next reward brings another round
                database.recover()
                learner.round()
            time.sleep(min(_REST * (time.process_time() - began), _LONGEST_REST_SECONDS))
            if not sys.stdin.buffer.read1():  # type: ignore[union-attr]
                return


if __name__ == "__main__":
    main()
