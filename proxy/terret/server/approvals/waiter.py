"""One request's wait for a person: joining a hold or making one, and taking it once it is settled."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from itertools import islice

from msgspec.structs import replace

from terret.core.approvals import Approval, HeldCall, approval_answer, approvals_in, calls_in
from terret.core.consults import Consulted, Question
from terret.core.decisions import Mode
from terret.core.jsontext import dumps
from terret.core.request import Document
from terret.engine.commands import Consult
from terret.engine.held_turn import HeldTurn
from terret.engine.turn import Turn
from terret.layers.guards.excerpt import Part, call_part, parts_backwards
from terret.server.approvals.queue import POLL_SECONDS
from terret.server.inbound import Inbound
from terret.server.logs import log
from terret.server.proxy import Proxy
from terret.store.errors import StoreUnavailable
from terret.store.holds import NOBODY, Content, Hold, TooManyHoldsError
from terret.upstreams.headers import KEY_HEADERS

_FIND_SECONDS = 2.0
_ADD_SECONDS = 5.0
_YIELD_SECONDS = 2.0
"""How long a request leaves a settled hold to a later one, which may be on a replica that has died."""
_CONTEXT_PARTS, _PART_LENGTH = 12, 2000
_OF_DELIVERY = ("stream", "stream_options")
"""Some clients ask again without a stream when one has timed out."""


class DrainingError(Exception):
    """The process is stopping. The hold stays in the store, for the client's next try."""


class Waiter:
    def __init__(self, proxy: Proxy, inbound: Inbound, document: Document, episode_name: str) -> None:
        self._proxy, self._queue, self._inbound = proxy, proxy.approvals, inbound
        self._document, self._episode_name = document, episode_name
        self.joined: Hold | None = None
        """The hold that an earlier request left, until this one waits for it or gives it up."""
        self._joined_calls = b""

    async def join(self, mode: Mode) -> HeldTurn | None:
        """The turn that this request repeats, if one is waiting. If the store cannot tell, the model is asked anew."""
        client = self._inbound.owner
        if not (self._proxy.loaded.snapshot.for_client(client).asks_people and self._proxy.denies(client, mode)):
            return None
        with suppress(StoreUnavailable):
            found = await self._queue.find(lambda: self._request, _FIND_SECONDS)
            if found and (turn := HeldTurn.load(found[2])):
                self.joined, self._joined_calls, _ = found
                return turn
        return None

    async def give_up(self) -> None:
        """Withdraw the joined hold, since the turn has gone another way under the policies that are loaded now."""
        if hold := self.joined:
            self.joined = None
            with suppress(StoreUnavailable):
                await self._queue.run(lambda holds: holds.change(hold.id, lambda old: old.taken(NOBODY)))

    async def ask(self, consult: Consult, turn: Turn) -> Consulted:
        """Raises `DrainingError`."""
        question = consult.question
        try:
            hold = await self._hold(consult, turn)
            with self._queue.waiters.track_inprogress():
                answer = self._answer(question, await self._settled(hold))
        except TooManyHoldsError as error:
            answer = Consulted(question, error=str(error))
        except StoreUnavailable as error:
            log.error("a call that needs approval was refused, since the store is failing", problem=str(error))
            answer = Consulted(question, error="Terret's store is not available")
        for result in [str(approval.status) for approval in approvals_in(answer)] or ["failed"]:
            self._proxy.metrics.approvals(self._inbound.owner, result).inc()
        return answer

    @cached_property
    def _name(self) -> str:
        return secrets.token_hex(8)

    @cached_property
    def _request(self) -> bytes:
        """Equal for a request and its repetition. Another caller's key or another role makes it another request."""
        headers, document = self._inbound.request.headers, self._document
        names = (*KEY_HEADERS, "x-terret-mode", "x-terret-policy", *self._proxy.loaded.snapshot.headers)
        sent = {name: values for name in names if (values := headers.getall(name, None))}
        digest = sha256(dumps([self._inbound.owner, self._episode_name, self._inbound.request.raw_path, sent]))
        left_out = (*_OF_DELIVERY, document.history_key) if document.parts else _OF_DELIVERY
        digest.update(dumps({name: raw for name, raw in document.fields.items() if name not in left_out}, sort=True))
        for part in document.parts:
            digest.update(part)
        return digest.digest()

    async def _hold(self, consult: Consult, turn: Turn) -> Hold | None:
        calls = calls_in(consult.question)
        digest = sha256(dumps([replace(call, say="") for call in calls])).digest()
        if self._joined_calls != digest:
            await self.give_up()
        hold, self.joined = self.joined, None
        if hold is None:
            new = self._new_hold(calls, turn)
            if (hold := await self._added(new, digest, consult.held)).id == new.id:
                log.info("a call waits for approval", id=new.approvals[0].id, episode=new.episode.name)
                self._queue.notifier.notify(new, self._queue.redactor)
                return hold
        hold_id = hold.id
        with suppress(StoreUnavailable):
            return await self._queue.run(lambda holds: holds.change(hold_id, lambda old: old.joined(self._name)))
        return hold

    async def _added(self, hold: Hold, calls: bytes, turn: bytes) -> Hold:
        """A store that is busy or restarting gets a few seconds."""
        last_try = time.monotonic() + _ADD_SECONDS
        while True:
            try:
                return await self._queue.add(hold, self._request, calls, turn)
            except StoreUnavailable:
                if time.monotonic() > last_try:
                    raise
            await asyncio.sleep(POLL_SECONDS)

    async def _settled(self, hold: Hold | None) -> Hold | None:
        """The hold once it is closed, or None if it was deleted. A store that fails has until the deadline."""
        settled_at = 0.0
        while hold and hold.is_open(now := time.time()):
            if self._proxy.draining:
                raise DrainingError
            settled_at = settled_at or (now if hold.at(now).settled else 0.0)
            try:
                if settled_at and (hold.waiter == self._name or now > settled_at + _YIELD_SECONDS):
                    return await self._take(hold.id)
                hold = await self._queue.next_state(hold.id)
            except StoreUnavailable:
                if hold and now > hold.expires:
                    raise
                await asyncio.sleep(POLL_SECONDS)
        return hold

    async def _take(self, hold_id: str) -> Hold | None:
        return await self._queue.run(lambda holds: holds.change(hold_id, lambda old: old.taken(self._name)))

    def _answer(self, question: Question, hold: Hold | None) -> Consulted:
        if hold is None:
            return Consulted(question, error="its episode was deleted")
        if hold.approved and hold.taken_by != self._name:
            return Consulted(question, error="the approval went to a repetition of this request")
        return approval_answer(question, hold.at(time.time()).approvals)

    def _new_hold(self, calls: Sequence[HeldCall], turn: Turn) -> Hold:
        hold_id, now = f"ap-{secrets.token_hex(10)}", time.time()
        return Hold(
            id=hold_id,
            episode=replace(turn.episode, task=self._queue.redactor.text(turn.episode.task)),
            created=now,
            expires=now + self._proxy.settings.approval_timeout,
            approvals=tuple(Approval(f"{hold_id}-{number}") for number in range(1, len(calls) + 1)),
            subjects=tuple((call.tool[:200], call.guards) for call in calls),
            waiter=self._name,
            content=Content(tuple(calls), self._context(turn) if self._queue.keeps_context else ()),
        )

    def _context(self, turn: Turn) -> tuple[tuple[str, str], ...]:
        """The end of the conversation, the user's last words wherever they stand, and the whole of the held reply."""
        earlier, draft = parts_backwards(turn.layers.context.history), turn.draft
        parts = list(islice(earlier, _CONTEXT_PARTS))
        if not any(part.role == "user" for part in parts):
            parts += islice((part for part in earlier if part.role == "user"), 1)
        held = [Part("assistant", draft.text)] * bool(draft.text) + list(map(call_part, draft.calls))
        shown = [*reversed(parts), *(("held" if role == "call" else role, text) for role, text in held)]
        return tuple((role, self._excerpt(text)) for role, text in shown)

    def _excerpt(self, text: str) -> str:
        redactor = self._queue.redactor
        return redactor.text(redactor.opening(text, _PART_LENGTH)) + "…" * (len(text) > _PART_LENGTH)
