"""A hold: one reply that waits for a person, with an approval for each of its calls that needs one.

    waiting ── all approved, one refused, or time is up ──► settled ── a request takes it ──► closed

Two rules hold here.
1. A hold changes only through `Holds.change`, which is atomic across processes.
2. Only one request ever takes a hold, and only that request may release the reply.
"""

import time
from collections.abc import Callable, Collection
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from terret.core.approvals import Approval, HeldCall, Status
from terret.core.errors import UserError
from terret.core.record import Episode

MOST_OPEN = 1000
"""For each owner."""
JOIN_SECONDS = 600
"""How long after its deadline a hold waits for a client that asks again."""
NOBODY = "-"
"""Takes a hold that is to close with no release."""


class TooManyHoldsError(UserError):
    def __init__(self) -> None:
        super().__init__(f"{MOST_OPEN:,} replies are waiting already")


class Content(Struct, frozen=True):
    """What a person is shown. It is dropped when the hold closes."""

    calls: tuple[HeldCall, ...]
    context: tuple[tuple[str, str], ...]
    """The end of the conversation, each part with its role."""


class Hold(Struct, frozen=True):
    id: str
    episode: Episode
    created: float
    expires: float
    approvals: tuple[Approval, ...]
    subjects: tuple[tuple[str, tuple[str, ...]], ...]
    """Each approval's tool and guards."""
    waiter: str
    """The latest request to wait for it. An earlier one's client has probably given up."""
    taken_by: str = ""
    content: Content | None = None

    def at(self, now: float) -> "Hold":
        """As it stands at this time."""
        return self._ending("expired") if now >= self.expires else self

    @property
    def settled(self) -> bool:
        return all(approval.status != "pending" for approval in self.approvals)

    @property
    def approved(self) -> bool:
        return all(approval.status == "approved" for approval in self.approvals)

    def is_open(self, now: float) -> bool:
        return not self.taken_by and now < self.expires + JOIN_SECONDS

    def decided(self, decision: Approval) -> "Hold":
        """The first decision stands."""
        hold = self.at(time.time())
        if not any(each.id == decision.id and each.status == "pending" for each in hold.approvals):
            return hold
        hold = replace(hold, approvals=tuple(decision if each.id == decision.id else each for each in hold.approvals))
        return hold._ending("withdrawn") if decision.status == "refused" else hold

    def joined(self, waiter: str) -> "Hold":
        return replace(self, waiter=waiter)

    def taken(self, waiter: str) -> "Hold":
        """Closed, in this request's name unless another was first. What nobody has decided is withdrawn."""
        now = time.time()
        return replace(self.at(now)._ending("withdrawn"), taken_by=waiter) if self.is_open(now) else self

    def _ending(self, status: Status) -> "Hold":
        ended = (replace(each, status=status) if each.status == "pending" else each for each in self.approvals)
        return replace(self, approvals=tuple(ended))


class Holds(Protocol):
    """Every method blocks, and may raise StoreUnavailable. Only `waiting` gives holds with their content."""

    def add(self, hold: Hold, request: bytes, calls: bytes, turn: bytes) -> Hold:
        """`request` and `calls` are digests. If an open hold has the same two, that is given and nothing is added."""

    def find(self, request: bytes) -> tuple[Hold, bytes, bytes] | None:
        """The request's latest open hold, with the digest of its calls and its turn."""

    def any_open(self) -> bool:
        """If not, `find` gives none for any request."""

    def change(self, hold_id: str, change: Callable[[Hold], Hold]) -> Hold | None:
        """The hold after the change, or None if there is none. Closing it drops its content and its turn."""

    def read(self, ids: Collection[str]) -> list[Hold]: ...

    def waiting(self) -> list[Hold]:
        """The open holds whose time is not up, oldest first."""

    def latest(self, most: int) -> list[Hold]:
        """Newest first."""


class _Kept(Struct, frozen=True):
    request: bytes
    calls: bytes
    turn: bytes
    content: Content | None


class MemoryHolds:
    """For a server with no store. It is for one thread."""

    def __init__(self) -> None:
        self._holds: dict[str, Hold] = {}
        self._kept: dict[str, _Kept] = {}

    def add(self, hold: Hold, request: bytes, calls: bytes, turn: bytes) -> Hold:
        still_open = self._open()
        if same := next((each for each, kept in still_open if (kept.request, kept.calls) == (request, calls)), None):
            return same
        if sum(each.episode.owner == hold.episode.owner for each, _ in still_open) >= MOST_OPEN:
            raise TooManyHoldsError
        for closed in [each for each in self._holds if each not in self._kept][:-MOST_OPEN]:
            del self._holds[closed]
        self._holds[hold.id] = replace(hold, content=None)
        self._kept[hold.id] = _Kept(request, calls, turn, hold.content)
        return hold

    def find(self, request: bytes) -> tuple[Hold, bytes, bytes] | None:
        found = ((hold, kept.calls, kept.turn) for hold, kept in reversed(self._open()) if kept.request == request)
        return next(found, None)

    def any_open(self) -> bool:
        return bool(self._open())

    def change(self, hold_id: str, change: Callable[[Hold], Hold]) -> Hold | None:
        if hold_id in self._holds:
            self._holds[hold_id] = change(self._holds[hold_id])
        return self._holds.get(hold_id)

    def read(self, ids: Collection[str]) -> list[Hold]:
        return [self._holds[each] for each in ids if each in self._holds]

    def waiting(self) -> list[Hold]:
        return [replace(hold, content=kept.content) for hold, kept in self._open() if time.time() < hold.expires]

    def latest(self, most: int) -> list[Hold]:
        return list(reversed(self._holds.values()))[:most]

    def _open(self) -> list[tuple[Hold, _Kept]]:
        now = time.time()
        self._kept = {each: kept for each, kept in self._kept.items() if self._holds[each].is_open(now)}
        return [(self._holds[each], kept) for each, kept in self._kept.items()]
