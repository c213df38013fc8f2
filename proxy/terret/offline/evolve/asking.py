"""A model behind an OpenAI-compatible server, asked one question at a time and at most so often."""

import asyncio
import os
from collections.abc import Sequence

from multidict import CIMultiDict

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.dialects.chat import CHAT
from terret.upstreams.answer import Outgoing, UnreachableError
from terret.upstreams.http import Http
from terret.upstreams.upstream import Destination, plain_upstream

KEY_VARIABLE = "OPENAI_API_KEY"
_PATIENCE = 900


class Model:
    def __init__(self, name: str, upstream: str, cap: int) -> None:
        self.name, self.calls, self._cap, self._upstream = name, 0, cap, plain_upstream(upstream)

    @property
    def spent(self) -> bool:
        return self.calls >= self._cap

    def ask(self, messages: Sequence[JsonObject]) -> str:
        """Raises `UserError` if no reply comes, or the cap is reached."""
        if self.spent:
            raise UserError(f"The cap of {self._cap} model calls is reached. Raise --max-calls.")
        self.calls += 1
        try:
            status, body = asyncio.run(self._post(dumps({"model": self.name, "messages": messages})))
        except UnreachableError as error:
            raise UserError(str(error)) from None
        except TimeoutError:
            raise UserError(f"The model server at {self._upstream.shown} gave no reply in {_PATIENCE} s.") from None
        drafts = CHAT.read_reply(loads_object(body) or {}).drafts
        if status != 200 or not drafts:
            # Its own words are left out, since some servers quote the key.
            fix = f"Set {KEY_VARIABLE}." if status in (401, 403) else "Check the model's name and --upstream."
            raise UserError(f"The model server at {self._upstream.shown} answered {status}, with no reply. {fix}")
        return drafts[0].text

    async def _post(self, body: bytes) -> tuple[int, bytes]:
        headers, http = CIMultiDict({"content-type": "application/json"}), Http()
        if key := os.environ.get(KEY_VARIABLE, "").strip():
            headers["authorization"] = f"Bearer {key}"
        try:
            async with asyncio.timeout(_PATIENCE):
                answer = await http.send(Outgoing(self._upstream, Destination(CHAT.route), headers, body, self.name))
                return answer.status, await answer.read()
        finally:
            await http.close()
