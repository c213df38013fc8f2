"""Asking models from a command, under a cap on calls."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field

from multidict import CIMultiDict

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.core.printable import printable
from terret.dialects.dialect import Dialect
from terret.dialects.registry import DIALECTS
from terret.layers.realization.lenient_json import UnreadableError, read_value
from terret.upstreams.http import Http
from terret.upstreams.providers.client import Providers
from terret.upstreams.routes import Route, Routes, with_model
from terret.upstreams.transport import Outgoing, UnreachableError
from terret.upstreams.upstream import Destination

KEY_VARIABLE = "TERRET_API_KEY"

_PASSING = frozenset({408, 429, 502, 503, 504, 529})
_PAUSES = (1, 4, 15)
_OPENINGS_TRIED = 20


class OutOfCallsError(UserError):
    """The cap on model calls is reached."""


@dataclass
class Models:
    routes: Routes
    cap: int
    key: str = field(default="", repr=False)
    """It goes where a client's key would."""
    calls: int = 0

    def route(self, model: str) -> Route:
        if route := self.routes.find(model):
            return route
        raise UserError(f"No route serves the model {model!r}. Give its server's URL as --upstream, or a --config.")

    def chat(self, model: str, messages: Sequence[JsonObject]) -> str:
        """The text of one reply. It blocks, and raises `UserError` if there is none."""

        async def ask() -> tuple[int, bytes]:
            async with connected() as http:
                return await self.post(http, model, DIALECTS["chat"], dumps({"model": model, "messages": messages}))

        status, body = asyncio.run(ask())
        drafts = DIALECTS["chat"].read_reply(loads_object(body) or {}).drafts
        if status != 200 or not drafts:
            raise refusal(model, status, body)
        return drafts[0].text

    async def post(self, http: Http, model: str, dialect: Dialect, body: bytes) -> tuple[int, bytes]:
        """The status and the body of the answer. A busy server is asked again, and each try counts as a call."""
        for pause in _PAUSES:
            status, answer = await self.post_once(http, model, dialect, body)
            if status not in _PASSING:
                return status, answer
            await asyncio.sleep(pause)
        return await self.post_once(http, model, dialect, body)

    async def post_once(self, http: Http, model: str, dialect: Dialect, body: bytes) -> tuple[int, bytes]:
        if self.calls >= self.cap:
            raise OutOfCallsError(f"The cap of {self.cap:,} model calls is reached. Raise --max-calls to go on.")
        self.calls += 1
        route = self.route(model)
        name, destination = route.alias or model, Destination(dialect.route)
        outgoing = Outgoing(route.upstream, destination, self._headers(dialect), with_model(body, name), name)
        return await self._send(http, outgoing)

    async def listing(self, http: Http, model: str) -> JsonObject:
        """What the server of this model answers on its `models` route."""
        headers = self._headers(DIALECTS["chat"])
        outgoing = Outgoing(self.route(model).upstream, Destination("models"), headers, b"", "", method="GET")
        return loads_object((await self._send(http, outgoing))[1]) or {}

    async def _send(self, http: Http, outgoing: Outgoing) -> tuple[int, bytes]:
        try:
            with closing(await Providers(http, self.routes).send(outgoing)) as answer:
                return answer.status, await answer.read()
        except UnreachableError as error:
            raise UserError(str(error)) from None

    def _headers(self, dialect: Dialect) -> CIMultiDict[str]:
        headers = CIMultiDict({"content-type": "application/json"})
        if dialect.name == "messages":
            headers["anthropic-version"] = "2023-06-01"
        if self.key:
            headers.update(
                {"x-api-key": self.key} if dialect.name == "messages" else {"authorization": f"Bearer {self.key}"}
            )
        return headers


@asynccontextmanager
async def connected() -> AsyncIterator[Http]:
    http = Http()
    try:
        yield http
    finally:
        await http.close()


def refusal(model: str, status: int, body: bytes) -> UserError:
    if status in (401, 403):  # such a body may quote the key
        return UserError(f"The server of {model!r} answered {status}. Set {KEY_VARIABLE}, or the key in --config.")
    said = printable(body[:300].decode(errors="replace"))
    return UserError(f"The server of {model!r} answered {status}, and gave no reply: {said}")


def object_in(text: str) -> JsonObject | None:
    """The first JSON object in a reply, past any thinking, prose or code fence."""
    text, at = text.rpartition("</think>")[2], -1
    for _ in range(_OPENINGS_TRIED):
        if (at := text.find("{", at + 1)) < 0:
            break
        try:
            value, _ = read_value(text, at)
        except UnreadableError:
            continue
        if isinstance(value, dict):
            return value
    return None
