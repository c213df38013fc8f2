"""A relay that records a model's replies, so that a run resumes, and is scored again, with no model.

A reply is filed under the hash of its request. Prompts are not kept. A request that samples (a temperature above 0
and no seed) is relayed every time. `python -m bench.recording FILE --upstream URL --port P` serves one by itself.
"""

import argparse
import asyncio
import hashlib
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web

from terret.cli.demonstration.client import chat_url, completion, session
from terret.cli.demonstration.launch import listening
from terret.core import jsontext
from terret.core.jsontext import JsonObject

VERSION = 1
ACCOUNT = "x-bench-account"
"""A request header. Terret passes it on, so the bill of an account includes Terret's extra calls."""


class Recording:
    def __init__(self, path: Path | None, upstream: str | None, http: aiohttp.ClientSession) -> None:
        self._path, self._upstream, self._http = path, upstream, http
        lines = path.read_bytes().splitlines() if path and path.exists() else []
        self._replies = {entry["request"]: entry for entry in map(jsontext.loads, lines)}
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.url = ""
        self.bills: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.requests: defaultdict[str, list[str]] = defaultdict(list)
        self.unanswered = 0
        """Terret fails open when an extra call fails, so a gap in the recording would otherwise go unseen."""

    async def chat(self, request: web.Request) -> web.Response:
        body = jsontext.loads(await request.read())
        digest = hashlib.sha256(jsontext.dumps(body, sort=True)).hexdigest()[:24]
        async with self._asking[digest]:
            entry = self._replies.get(digest) or await self._fetch(digest, body, request.headers.get("authorization"))
        if "error" in entry:
            return web.json_response(entry["error"], status=entry["status"])
        account = request.headers.get(ACCOUNT, "")
        self.bills[account].update(calls=1, **entry["usage"])
        self.requests[account].append(digest)
        usage = entry["usage"] | {"total_tokens": sum(entry["usage"].values())}
        return web.json_response(completion(entry["message"], usage, entry["finish_reason"]))

    async def _fetch(self, digest: str, body: JsonObject, authorization: str | None) -> JsonObject:
        if body.get("stream"):
            raise web.HTTPBadRequest(text="The recording relay takes plain requests only.")
        self.unanswered += 1
        if self._upstream is None:
            raise web.HTTPNotFound(text="No reply to this request is recorded. Name a model with --upstream.")
        headers = {"authorization": authorization} if authorization else {}
        try:
            async with self._http.post(chat_url(self._upstream), json=body, headers=headers) as response:
                if response.status not in (200, 400, 500):  # these errors depend on the request, as a reply does
                    raise web.HTTPBadGateway(text=f"The model answered {response.status}: {await response.text()}")
                reply = await response.json()
        except aiohttp.ClientConnectionError:
            raise web.HTTPBadGateway(text="The model at --upstream does not answer.") from None
        self.unanswered -= 1
        answer = _kept(reply) if response.ok else {"status": response.status, "error": reply}
        entry = {"version": VERSION, "request": digest, **answer}
        if self._path and (body.get("temperature") == 0 or "seed" in body):
            self._replies[digest] = entry
            with self._path.open("ab") as file:
                file.write(jsontext.dumps(entry) + b"\n")
        return entry


def _kept(reply: JsonObject) -> JsonObject:
    choice, usage = reply["choices"][0], reply.get("usage") or {}
    counts = {kind: usage.get(kind, 0) for kind in ("prompt_tokens", "completion_tokens")}
    return {"message": choice["message"], "finish_reason": choice["finish_reason"], "usage": counts}


@asynccontextmanager
async def recording(path: Path | None, upstream: str | None, port: int = 0) -> AsyncIterator[Recording]:
    """With no path the relay only keeps the bills. With no upstream it only plays what was recorded."""
    async with session() as http:
        relay = Recording(path, upstream, http)
        app = web.Application()
        app.router.add_post("/v1/chat/completions", relay.chat)
        async with listening(app, port) as relay.url:
            yield relay


async def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("file", type=Path)
    cli.add_argument("--upstream")
    cli.add_argument("--port", type=int, default=0)
    options = cli.parse_args()
    async with recording(options.file, options.upstream, options.port) as relay:
        print(f"{relay.url}/v1", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
