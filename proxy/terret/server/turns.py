"""A harnessed request, from its bytes to its record."""

import random
import time
from contextlib import closing
from functools import partial
from typing import cast, get_args

from aiohttp import web
from msgspec.structs import replace

from terret.control.controllers import RULES
from terret.control.exploration import explorer
from terret.core.decisions import Mode
from terret.core.edits import Note
from terret.core.jsontext import JsonError, TooLargeError
from terret.core.prices import priced
from terret.core.record import TurnRecord
from terret.dialects.dialect import Dialect
from terret.dialects.parsing import ParsedRequest
from terret.engine.commands import TurnConfig
from terret.engine.token_count import TokenCount
from terret.engine.turn import Turn
from terret.policy.problems import suggestion
from terret.policy.snapshot import POLICY_HEADER, named_in
from terret.server.approvals.waiter import Waiter
from terret.server.conversations import Placement, rewarded_as, share_of
from terret.server.episode_names import naming_of
from terret.server.errors import RefusedError
from terret.server.exchange import Exchange
from terret.server.inbound import Inbound
from terret.server.proxy import Proxy
from terret.server.turn_summary import actions
from terret.server.workers import COSTLY_HISTORY, LARGE_BODY, LARGE_NEW_BODY, in_worker
from terret.store.holds import Hold
from terret.upstreams.healing.healer import Healer
from terret.upstreams.healing.void_thinking import VOID_THINKING, VoidThinking

_MODES = get_args(Mode)


def mode_of(proxy: Proxy, request: web.Request) -> Mode:
    mode = request.headers.get("x-terret-mode", "").strip().lower() or proxy.settings.mode
    if mode not in _MODES:
        raise RefusedError(400, "invalid_header", "x-terret-mode must be on, shadow or off.")
    return cast(Mode, mode)


async def harness(proxy: Proxy, inbound: Inbound, dialect: Dialect, mode: Mode) -> web.StreamResponse:
    began = time.perf_counter()
    parsed = await _read(proxy, inbound, dialect)
    await proxy.handover.recall_mismatch(proxy.server_histories, parsed, inbound.owner)
    expanded = proxy.server_histories.expand(parsed, inbound.owner)
    request, links = expanded.parsed.request, list[str]()
    naming = naming_of(inbound.owner, inbound.target.episode, inbound.request.headers, offers_tools=bool(request.tools))
    place = await proxy.conversations.place(naming, request, proxy.loaded.snapshot, expanded.link.follows)
    waiter = Waiter(proxy, inbound, parsed.document, naming.name)
    held = await waiter.join(mode)
    place = _with_episode_of(waiter.joined, place)
    config = _config(proxy, inbound, place, mode)
    if POLICY_HEADER in inbound.request.headers:
        _check_named_policies(proxy, config, mode)
    if config.pinned is not config.live and config.scoped().pinned is not config.pinned.for_client(inbound.owner):
        proxy.metrics.withdrawals(inbound.owner).inc()
    config = _exploring(config, expert=proxy.routing is not None)
    if proxy.routing and not held and (expert := proxy.routing.offer_for(inbound, expanded, config)):
        config = replace(config, expert=expert)
    costly = _is_costly(inbound, expanded.parsed)
    turn = await _turn(proxy, expanded.parsed, config, place, costly=costly)
    healer = Healer(dialect, proxy.reasoning_cache, naming.name) if config.mode == "on" else None
    exchange = Exchange(proxy, inbound, turn, {"x-terret-episode": place.standing.episode.name}, healer, waiter)
    exchange.costly = costly
    exchange.void_thinking = thinking = _void_thinking(proxy, parsed, config, place)
    exchange.own_seconds = time.perf_counter() - began
    try:
        try:
            send = await exchange.run(held)
            links = turn.layers.shielded(
                "dialect", [], lambda: proxy.server_histories.keep(expanded, turn.outcome(), inbound.owner)
            )
        finally:
            # Before the reply's last bytes, since the client's next request may follow them at once.
            record = turn.record(time.perf_counter() - began, exchange.own_seconds, exchange.extra_seconds)
            if prices := proxy.settings.routes.prices:
                record = priced(record, prices)
            if healer and thinking and thinking.void:
                proxy.void_thinking.put(place.memo_key(), thinking.void)
                healer.kinds[VOID_THINKING] = None
            if healer and healer.kinds:
                record = replace(record, healed=tuple(healer.kinds))
            proxy.conversations.leave(place, request.transcript, record.released, links)
            if config.mode == "on":
                proxy.result_limits.keep(place, request, turn.window.limits if record.released else None)
            if exchange.trace:
                exchange.trace.end(record)
            if proxy.recorder and config.live is not config.pinned and _cites_a_rule(record):
                proxy.recorder.put_snapshot(config.live.digest, config.live.dump)
            _account(proxy, turn, record)
            if proxy.routing:
                proxy.routing.count(inbound.owner, turn.expert)
        if proxy.recorder and turn.layers.shielded("dialect", False, _hand_over, proxy, place, record, links, healer):
            await proxy.handover.written()
        return await exchange.respond(send, actions(record))
    finally:
        exchange.close()


async def count_tokens(proxy: Proxy, inbound: Inbound) -> web.StreamResponse:
    """The server is given the prompt that a turn would send, since it checks signed thinking here too."""
    dialect = inbound.target.dialect
    parsed = await _read(proxy, inbound, dialect)
    request = parsed.request
    naming = naming_of(inbound.owner, inbound.target.episode, inbound.request.headers, offers_tools=bool(request.tools))
    place = await proxy.conversations.peek(naming, request, proxy.loaded.snapshot)
    config = _config(proxy, inbound, place, "on")
    costly = _is_costly(inbound, parsed)
    turn = await _turn(proxy, parsed, config, place, costly=costly, counting=True)
    healer = Healer(dialect, proxy.reasoning_cache) if config.mode == "on" else None
    exchange = Exchange(proxy, inbound, turn, {}, healer, Waiter(proxy, inbound, parsed.document, naming.name))
    exchange.costly = costly
    exchange.void_thinking, exchange.trace = _void_thinking(proxy, parsed, config, place), None
    with closing(exchange):
        return await exchange.respond(await exchange.run(None), [])


def _is_costly(inbound: Inbound, parsed: ParsedRequest) -> bool:
    return len(inbound.body) > LARGE_BODY or parsed.new_bytes > COSTLY_HISTORY


async def _turn(
    proxy: Proxy, parsed: ParsedRequest, config: TurnConfig, place: Placement, *, costly: bool, counting: bool = False
) -> Turn:
    """With all that the conversation's earlier turns have decided about its prompt. A count decides nothing."""
    request, kind = parsed.request, TokenCount if counting else Turn
    if limits := await proxy.result_limits.find(config.episode.owner, request):
        config = replace(config, result_limits=limits)
    if request.tools.late:
        config = replace(config, arrivals=await proxy.tool_arrivals.find(place, request, recall_only=counting))
    turn = await in_worker(kind, parsed, config) if costly else kind(parsed, config)
    if proxy.skill_search:
        await proxy.skill_search.choose_for(turn.layers.context, place, recall_only=counting)
    return turn


def _void_thinking(proxy: Proxy, parsed: ParsedRequest, config: TurnConfig, place: Placement) -> VoidThinking | None:
    if config.mode != "on":
        return None
    ruled = config.pinned.policies or config.pinned.library.skills or config.emulate_tools
    known = proxy.void_thinking.get(place.memo_key()) if len(proxy.void_thinking) else 0
    return VoidThinking(parsed.dialect, known or 0, edited=bool(ruled or config.joined))


def _hand_over(proxy: Proxy, place: Placement, record: TurnRecord, links: list[str], healer: Healer | None) -> bool:
    """Store what the next turn cannot do without. If there is any, the reply's end waits until it is written."""
    needed = bool(links) and proxy.handover.keep_mismatches(proxy.server_histories, place, links)
    if healer and healer.remembered:
        proxy.handover.keep_reasoning(place, healer.remembered)
        needed = True
    if record.released and any(isinstance(edit, Note) for edit in record.edits):
        needed |= proxy.conversations.is_first_note(place)
    return needed


def _with_episode_of(joined: Hold | None, place: Placement) -> Placement:
    """A repeated first request would otherwise begin an episode of its own."""
    if joined is None or place.named:
        return place
    return replace(place, standing=replace(place.standing, episode=joined.episode))


async def _read(proxy: Proxy, inbound: Inbound, dialect: Dialect) -> ParsedRequest:
    read, given = proxy.histories.read, (dialect, inbound.body, inbound.owner)
    size = len(inbound.body)
    costly = size > LARGE_BODY or (size > LARGE_NEW_BODY and proxy.histories.unseen(*given) > LARGE_NEW_BODY)
    try:
        reading = await in_worker(read, *given) if costly else read(*given)
    except TooLargeError as error:
        raise RefusedError(413, "request_too_large", f"The request is too large: {error}.") from None
    except JsonError as error:
        raise RefusedError(400, "invalid_json", f"The request's body cannot be read: {error}.") from None
    if inbound.target.deployment:
        reading = replace(reading, request=replace(reading.request, model=inbound.target.deployment))
    inbound.route(proxy.settings.routes, reading.request.model)
    return reading


def _check_named_policies(proxy: Proxy, config: TurnConfig, mode: Mode) -> None:
    """A misspelt name would leave the agent without that policy's guards. A conversation may keep a name it had."""
    if not (unknown := named_in(config.headers) - config.live.texts.keys() - config.pinned.texts.keys()):
        return
    name, client = min(unknown)[:100], config.episode.owner
    proxy.advice.on_unknown_policy(name, client)
    if mode == "on":
        fix = suggestion(name, config.live.for_client(client).texts)
        raise RefusedError(400, "unknown_policy", f"{POLICY_HEADER} names `{name}`, which is not loaded. {fix}".strip())


def _config(proxy: Proxy, inbound: Inbound, place: Placement, mode: Mode) -> TurnConfig:
    settings, episode = proxy.settings, place.standing.episode
    controller, explore, trial = proxy.loaded.controller, settings.explore or 0.0, 0
    if proxy.auto:
        controller, explore, trial = proxy.auto.assign(partial(share_of, rewarded_as(episode)))
    in_share = settings.controller_share == 1 or share_of(episode, "controller") < settings.controller_share
    return TurnConfig(
        episode=episode,
        pinned=place.snapshot,
        live=proxy.loaded.snapshot,
        joined=place.standing.pin.joined,
        headers=inbound.request.headers,
        now=time.time(),
        mode="shadow" if episode.held_out and mode == "on" else mode,
        denials_lifted=not proxy.denies(inbound.owner, mode),
        emulate_tools=settings.emulate_tools,
        controller=controller if in_share else RULES,
        advisor=None if in_share else controller,
        explore=explore,
        trial=trial if in_share else 0,
        draw=random.random,
    )


def _exploring(config: TurnConfig, *, expert: bool) -> TurnConfig:
    if not config.explore or config.mode != "on":
        return config
    draws = partial(share_of, rewarded_as(config.episode))
    controller, explore = explorer(config.controller, config.explore, draws, expert=expert)
    return replace(config, controller=controller, explore=explore)


def _cites_a_rule(record: TurnRecord) -> bool:
    judged = (found.rule for attempt in record.attempts for found in attempt.findings)
    rewritten = (repair.rule for attempt in record.attempts for repair in attempt.repairs)
    return any(judged) or any(rewritten) or any(isinstance(edit, Note) for edit in record.edits)


def _account(proxy: Proxy, turn: Turn, record: TurnRecord) -> None:
    if proxy.recorder:
        proxy.recorder.add(record)
    if turn.window.cut_to:
        proxy.advice.on_cut_prompt(record.model, turn.window.cut_to)
    proxy.advice.on_turn(record, turn.layers.context)
    proxy.guard_health.on_turn(record, turn.layers.context.tools)
    proxy.telemetry.turn(record, turn.layers.faults)
    for layer in turn.layers.blind(unanswered=record.ending == "untouched" and not record.attempts):
        proxy.metrics.stand_downs(record.episode.owner, layer).inc()
