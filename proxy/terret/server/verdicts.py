"""Putting a guard's question to the model that `--guard-model` names."""

import asyncio
from contextlib import closing

from msgspec.structs import replace
from multidict import CIMultiDict

from terret.core.consults import Consulted, Question
from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.dialects.chat import CHAT
from terret.dialects.dialect import Dialect
from terret.engine.turn import Turn
from terret.layers.guards.verdicts import read_verdict, verdict_prompt
from terret.server.inbound import Inbound
from terret.server.proxy import Proxy
from terret.upstreams.transport import Outgoing, UnreachableError
from terret.upstreams.upstream import Destination

TIME_LIMIT = 60.0
_MOST_TOKENS = 1024
_OF_THE_TURN = ("idempotency-key", "anthropic-beta")
"""Headers that are right for the client's own request alone."""


async def ask_guard_model(proxy: Proxy, inbound: Inbound, turn: Turn, question: Question) -> Consulted:
    routes, model = proxy.settings.routes, proxy.settings.guard_model
    if not (model and routes.find(model)):
        return Consulted(question, error="has no model to ask: start Terret with --guard-model")
    outgoing, dialect = _request(proxy, inbound, turn, *verdict_prompt(question, turn.layers.context))
    try:
        async with asyncio.timeout(TIME_LIMIT):
            with closing(await proxy.send(outgoing)) as response:
                body = loads_object(await response.read(), exact=True)
    except TimeoutError:
        return Consulted(question, error=f"got no answer in {TIME_LIMIT:g} seconds", model=model)
    except UnreachableError:
        return Consulted(question, error="could not reach its model", model=model)
    if not 200 <= response.status < 300 or body is None:
        return Consulted(question, error=f"got status {response.status} and no answer from its model", model=model)
    reply = dialect.read_reply(body)
    return replace(read_verdict(question, reply.drafts), model=model, usage=reply.usage)


def _request(proxy: Proxy, inbound: Inbound, turn: Turn, system: str, prompt: str) -> tuple[Outgoing, Dialect]:
    """The client's own server is asked in the client's dialect, which it is known to speak. Any other, in chat."""
    routes, model, target = proxy.settings.routes, proxy.settings.guard_model, inbound.target
    own = routes.find(turn.request.model)
    same = own is not None and own.upstream is inbound.route(routes, model).upstream
    dialect = target.dialect if same else CHAT
    user: JsonObject = {"role": "user", "content": prompt}
    bodies: dict[str, JsonObject] = {
        "chat": {"messages": [{"role": "system", "content": system}, user]},
        "messages": {"system": system, "messages": [user], "max_tokens": _MOST_TOKENS},
        "responses": {"instructions": system, "input": [user], "store": False},
    }
    outgoing = inbound.outgoing(routes, model, dumps({"model": model, **bodies[dialect.name]}))
    if not same:
        headers = CIMultiDict({"content-type": "application/json"})
        return replace(outgoing, destination=Destination(CHAT.route), headers=headers), dialect
    destination = target.destination
    if target.deployment:  # the path names the model
        destination = replace(destination, azure_prefix=f"/openai/deployments/{outgoing.model}")
    headers = CIMultiDict(pair for pair in outgoing.headers.items() if pair[0].lower() not in _OF_THE_TURN)
    return replace(outgoing, destination=destination, headers=headers), dialect
