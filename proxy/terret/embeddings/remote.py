"""An embedding model behind an upstream's `/v1/embeddings`."""

import asyncio
from collections.abc import Sequence
from threading import Thread

import msgspec
import numpy as np
from multidict import CIMultiDict
from numpy.typing import NDArray

from terret.core.jsontext import dumps
from terret.upstreams.http import Http
from terret.upstreams.transport import Outgoing
from terret.upstreams.upstream import Destination, Upstream

_SECONDS, _HURRIED_SECONDS = 120, 5


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]


class RemoteModel:
    """It has an event loop of its own, so that any thread can ask it and connections are kept."""

    parallel = 16

    def __init__(self, name: str, upstream: Upstream, model: str) -> None:
        self.name, self.upstream, self._model = name, upstream, model
        self._http: Http | None = None
        self._loop = asyncio.new_event_loop()
        Thread(target=self._loop.run_forever, name="terret-embeddings", daemon=True).start()

    def embed(self, texts: Sequence[str], *, hurried: bool = False) -> NDArray[np.float32]:
        asking = asyncio.wait_for(self._ask(texts), _HURRIED_SECONDS if hurried else _SECONDS)
        body = asyncio.run_coroutine_threadsafe(asking, self._loop).result()
        data = sorted(msgspec.json.decode(body, type=_Embeddings).data, key=lambda each: each.index)
        if len(data) != len(texts):
            raise ValueError(f"it gave {len(data)} vectors for {len(texts)} texts")
        return np.array([each.embedding for each in data], np.float32)

    def close(self) -> None:
        if self._http:
            asyncio.run_coroutine_threadsafe(self._http.close(), self._loop).result()

    async def _ask(self, texts: Sequence[str]) -> bytes:
        self._http = self._http or Http()
        headers, body = CIMultiDict({"content-type": "application/json"}), dumps({"model": self._model, "input": texts})
        response = await self._http.send(Outgoing(self.upstream, Destination("embeddings"), headers, body, self._model))
        try:
            if response.status != 200:  # its body may quote the text or the key
                raise ValueError(f"the server answered {response.status}")
            return await response.read()
        finally:
            response.close()
