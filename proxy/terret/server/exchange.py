"""Driving the engine through one turn: the sockets and timers that it does without."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, nullcontext
from functools import partial
from typing import ParamSpec, TypeVar

from aiohttp import web
from multidict import CIMultiDict

from terret.core.approvals import APPROVAL
from terret.engine.commands import Ask, Command, Consult, Send
from terret.engine.held_turn import HeldTurn
from terret.engine.turn import Turn
from terret.layers.guards.verdicts import VERDICT
from terret.policy.plugins.asking import ask_plugin
from terret.server.approvals.waiter import DrainingError, Waiter
from terret.server.client_stream import ClientStream
from terret.server.inbound import Inbound
from terret.server.proxy import Proxy
from terret.server.verdicts import ask_guard_model
from terret.server.workers import COSTLY_CHUNK, COSTLY_TEXT, SLOW_SECONDS, in_worker, timed
from terret.upstreams.headers import crossing
from terret.upstreams.healing.healer import Healer
from terret.upstreams.healing.void_thinking import VoidThinking
from terret.upstreams.transport import (
    MAX_REPLY,
    Outgoing,
    UnreachableError,
    UpstreamResponse,
    refuse_redirect,
    too_large,
)

P = ParamSpec("P")
T = TypeVar("T")

_MOST_COVERED_SECONDS = 300.0
"""How long heartbeats stand in for a silent model, if the client has not said how long it would wait."""

_TRAILER_SECONDS = 3.0
"""How long a stream may stay open and silent after its reply has finished."""


class Exchange:
    def __init__(
        self,
        proxy: Proxy,
        inbound: Inbound,
        turn: Turn,
        own_headers: dict[str, str],
        healer: Healer | None,
        waiter: Waiter,
    ) -> None:
        self.costly = False
        """The turn's work is done in a thread, so that other clients' streams keep flowing."""
        self.void_thinking: VoidThinking | None = None
        self._asking: Ask | None = None
        self.own_seconds = 0.0
        self.extra_seconds = 0.0
        self._proxy, self._inbound, self._turn = proxy, inbound, turn
        self._routes = proxy.settings.routes  # a reload must not move a turn that is under way
        self._own_headers, self._healer, self._waiter = own_headers, healer, waiter
        self._headers: CIMultiDict[str] = CIMultiDict()
        self._stream: ClientStream | None = None
        self._received, self._asked_again, self._in_thread = 0, False, False
        self._heard_at = 0.0
        self._listening: asyncio.Timeout | None = None
        """Set while a client that streams waits for the model. It can end that wait."""
        tracing, route = proxy.tracing, inbound.target.destination.route
        self.trace = tracing.begin(inbound.request.headers, route) if tracing else None

    async def run(self, held: HeldTurn | None = None) -> Send:
        """Obey the engine until it is done. Prose may have been streamed by then."""
        if held:
            command = await self._work(self._turn.resume, held)
        else:
            command = await self._ask(await self._work(self._turn.begin))
        while not isinstance(command, Send):
            if isinstance(command, Consult):
                command = await self._consult(command)
                continue
            self._asked_again, asked = True, time.perf_counter()
            command = await self._ask(command)
            self.extra_seconds += time.perf_counter() - asked
        await self._waiter.give_up()
        if self._healer and self._healer.remembers:
            self._healer.remember(self._turn.outcome().given)
        return command

    async def respond(self, send: Send, actions: list[str]) -> web.StreamResponse:
        if send.streamed:
            stream = await self._open(sse=self._stream is None)
            await stream.end(send.body)
            return stream.response
        headers = self._headers
        headers.update(self._own_headers)
        if actions:
            headers["x-terret-actions"] = ", ".join(actions)
        if not send.verbatim or self._asked_again:  # the headers may be a later response's, which was no JSON
            headers["content-type"] = "application/json"
        if send.final:
            headers["x-should-retry"] = "false"
        return web.Response(status=send.status, headers=headers, body=send.body)

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    async def _consult(self, consult: Consult) -> Command:
        turn, question = self._turn, consult.question
        if turn.client.gate:  # a resumed turn has not opened its stream yet, and the client needs heartbeats
            await self._open(sse=True)
        if question.function == APPROVAL:
            try:
                answer = await self._waiter.ask(consult, turn)
            except DrainingError:
                return turn.abandon(503, "draining", "Terret is stopping while a call waits for approval. Ask again.")
        elif question.function == VERDICT:
            answer = await ask_guard_model(self._proxy, self._inbound, turn, question)
        else:
            answer = await ask_plugin(question)
        return await self._work(turn.consulted, answer)

    async def _ask(self, ask: Ask) -> Command:
        request, routes = self._turn.request, self._routes
        outgoing = self._inbound.outgoing(routes, ask.upstream or request.model, ask.body, rename=bool(ask.upstream))
        healer, layers = self._healer if outgoing.upstream.demands else None, self._turn.layers
        if healer:
            heal = partial(layers.shielded, "healing", outgoing, healer.heal, outgoing, layers.context.rules.wording)
            kinds, outgoing = dict(healer.kinds), await self._work(heal)
            if healer.missed and await self._proxy.handover.recall_reasoning(healer.missed):
                healer.kinds = kinds
                outgoing = await self._work(heal)
        if self.void_thinking:
            self.void_thinking.edited |= bool(healer and healer.kinds)
            self._asking, outgoing = ask, self.void_thinking.removed_from(outgoing)
        try:
            with self.trace.ask(outgoing, ask.upstream) if self.trace else nullcontext(outgoing) as traced:
                call = self._call(traced, healer)
                return await (self._while_client_waits(call) if request.stream else call)
        except UnreachableError as error:
            return await self._work(self._turn.failed, error.status, "upstream_unreachable", str(error))

    async def _call(self, outgoing: Outgoing, healer: Healer | None) -> Command:
        with closing(await self._proxy.send(outgoing)) as response:
            return await self._receive(healer.restored(response) if healer else response)

    async def _while_client_waits(self, call: Awaitable[Command]) -> Command:
        self._heard_at = time.perf_counter()
        try:
            async with asyncio.timeout(None) as self._listening:
                return await call
        except TimeoutError:
            raise UnreachableError("The model server said nothing for as long as the client's timeout.", 504) from None
        finally:
            self._listening = None

    def _heartbeat(self) -> bytes:
        """Each one starts the client's read timeout afresh, so they must not hide a model that has stalled."""
        if self._in_thread:  # the turn is being changed
            return b""
        if self._listening:
            silence, timeout = time.perf_counter() - self._heard_at, _read_timeout(self._inbound.request)
            if timeout and silence >= timeout and not self._listening.expired():
                self._listening.reschedule(0)
            if silence >= (timeout or _MOST_COVERED_SECONDS):
                return b""
        return self._turn.heartbeat()

    async def _receive(self, response: UpstreamResponse) -> Command:
        if self._healer or self._proxy.settings.mode == "on":  # a server that only watches changes nothing
            refuse_redirect(response)
        if response.status == 200 or not self._turn.has_draft:
            self._headers = crossing(response.headers)
        unlabelled = self._turn.request.stream and response.content_type != "application/json"
        if not 200 <= response.status < 300 or not (response.content_type == "text/event-stream" or unlabelled):
            body = await response.read()
            self.costly |= len(body) > COSTLY_TEXT
            if self._asking and self.void_thinking and self.void_thinking.answers(response.status, body):
                return self._asking
            self._proxy.advice.on_error(response.status, body, self._turn.request.model)
            return await self._work(self._turn.answered, response.status, body)
        gate = self._turn.opened()
        stream = await self._open() if self._turn.client.gate else None
        slow, unfinished = False, gate.events.pending
        while not gate.over and (
            chunk := await (_trailer(response) if gate.stream.finished else response.next_chunk())
        ):
            self._heard_at = began = time.perf_counter()
            self._received += len(chunk)
            if slow or len(chunk) + len(unfinished) > COSTLY_CHUNK:
                leaving, seconds = await self._in_worker(timed, gate.feed, chunk)
            else:
                leaving = gate.feed(chunk)
                seconds = time.perf_counter() - began
            self.own_seconds += seconds
            slow = seconds > SLOW_SECONDS
            if self._received > MAX_REPLY:
                raise too_large()
            if leaving and stream:
                await stream.write(leaving)
        self.costly |= self._received > COSTLY_TEXT
        return await self._work(self._turn.closed)

    async def _open(self, *, sse: bool = False) -> ClientStream:
        if self._stream is None:
            self._headers.update(self._own_headers)
            if sse:
                self._headers["content-type"] = "text/event-stream"
            self._stream = ClientStream(self._inbound.request, 200, self._headers)
            await self._stream.open(self._heartbeat, self._proxy.settings.heartbeat_seconds)
        return self._stream

    async def _work(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        began = time.perf_counter()
        done = await self._in_worker(work, *args, **kwargs) if self.costly else work(*args, **kwargs)
        self.own_seconds += time.perf_counter() - began
        return done

    async def _in_worker(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        self._in_thread = True
        try:
            return await in_worker(work, *args, **kwargs)
        finally:
            self._in_thread = False


def _read_timeout(request: web.Request) -> float | None:
    """The official SDKs for Python say how long they would wait for the next byte."""
    try:
        seconds = float(request.headers.get("x-stainless-read-timeout", ""))
    except ValueError:
        return None
    return seconds if seconds > 0 else None


async def _trailer(response: UpstreamResponse) -> bytes:
    """What follows a finished reply, such as its usage. A fault here loses nothing that the client needs."""
    try:
        async with asyncio.timeout(_TRAILER_SECONDS):
            return await response.next_chunk()
    except (TimeoutError, UnreachableError):
        return b""
