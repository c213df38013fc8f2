"""The agent's side of the wire: chat requests, and feedback for Terret."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import aiohttp

from terret.cli.demonstration.launch import RunningProxy
from terret.core import jsontext
from terret.core.errors import UserError
from terret.core.jsontext import JsonObject
from terret.upstreams.upstream import Destination, plain_upstream

ACTIONS = "x-terret-actions"


class Refused(UserError):  # noqa: N818
    """The server answered a chat request with an error."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"The model server answered {status}: {body[:300]}")
        self.status = status


@dataclass(frozen=True, slots=True)
class ChatResponse:
    message: JsonObject
    actions: tuple[str, ...]
    """What Terret did on this turn, if it stood in between."""

    @property
    def text(self) -> str:
        return self.message.get("content") or ""

    @property
    def calls(self) -> Sequence[JsonObject]:
        return self.message.get("tool_calls") or ()


def session(key: str | None = None) -> aiohttp.ClientSession:
    """A session with no time limit on a reply, because a local model can take minutes."""
    return aiohttp.ClientSession(
        headers={"authorization": f"Bearer {key}"} if key else None,
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
    )


@lru_cache(maxsize=8)
def chat_url(base: str) -> str:
    """A base URL means here what it means to `terret serve`."""
    return str(plain_upstream(base).url_for(Destination("chat/completions"), ""))


async def ask(http: aiohttp.ClientSession, base: str, body: JsonObject, headers: Mapping[str, str]) -> ChatResponse:
    try:
        async with http.post(chat_url(base), json=body, headers=headers) as response:
            text = await response.text(errors="replace")
    except aiohttp.ClientError as error:
        # The error's own text may quote the URL, password included.
        raise UserError(
            f"The model server did not answer ({type(error).__name__}). "
            "Check that it is running, and that its URL looks like http://localhost:11434/v1."
        ) from None
    reply = jsontext.loads_object(text) or {}
    match reply.get("choices"):
        case [{"message": dict(message)}, *_] if response.ok:
            actions = response.headers.get(ACTIONS, "").replace(",", " ").split()
            return ChatResponse(message, tuple(actions))
    raise Refused(response.status, text)


async def send_feedback(http: aiohttp.ClientSession, proxy: RunningProxy, feedback: JsonObject) -> None:
    headers = {"authorization": f"Bearer {proxy.token}"}
    async with http.post(f"{proxy.url}/terret/api/feedback", json=feedback, headers=headers) as response:
        if not response.ok:
            raise UserError(f"Terret refused the feedback with {response.status}: {await response.text()}")


def completion(message: JsonObject, usage: JsonObject, finish_reason: str | None = None) -> JsonObject:
    """The body with which a stand-in for a model answers."""
    finish_reason = finish_reason or ("tool_calls" if message.get("tool_calls") else "stop")
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "choices": [choice], "usage": usage}
