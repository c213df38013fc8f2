"""How near in meaning a message is to each skill, on a scale that does not depend on the model.

Models differ in how alike they find texts that have nothing in common. So the mean of some unrelated texts is taken off
every vector, and a cosine is counted in standard deviations of the cosines between those texts.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from terret.core.errors import UserError
from terret.embeddings import background
from terret.embeddings.vector_cache import VectorCache
from terret.policy.library import Library

Floats = NDArray[np.float32]

_BATCH, _LONGEST_TEXT = 16, 1_000


class Model(Protocol):
    name: str
    parallel: int
    """How many messages are worth embedding at once."""

    def embed(self, texts: Sequence[str], *, hurried: bool = False) -> Floats:
        """A row for each text. It is `hurried` when a user waits."""

    def close(self) -> None: ...


class Meanings:
    def __init__(self, model: Model, cache_folder: Path) -> None:
        self.model, self.embedded, self._closed = model, 0, False
        self._cache = VectorCache(cache_folder, model.name, self._embed([background.SKILLS[0]])[0])
        skills, messages = self._vectors(background.SKILLS), self._vectors(background.MESSAGES)
        self._centre = np.vstack([skills, messages]).mean(0)
        self._spread = float((self._centred(messages) @ self._centred(skills).T).std())
        if not self._spread > 1e-6:
            raise ValueError("it gives every text the same vector")
        self._indexing = ThreadPoolExecutor(1, "terret-skill-index")
        self._indexes: WeakKeyDictionary[Library, Future[Floats]] = WeakKeyDictionary()

    def index(self, library: Library) -> Future[Floats]:
        """Have the library's new skills embedded in the background. After a failure, this tries again."""
        known = self._indexes.get(library)
        if known is None or (known.done() and known.exception()):
            texts = [f"{skill.name.replace('-', ' ')}: {skill.description}" for skill in library.skills]
            known = self._indexes[library] = self._indexing.submit(self._matrix, texts)
        return known

    def nearness(self, text: str, library: Library, seconds: float | None = None) -> Floats:
        """For each skill. It waits up to `seconds` for the library's index."""
        matrix = self.index(library).result(seconds)
        near: Floats = matrix @ self._centred(self._embed([text], hurried=True))[0] / np.float32(self._spread)
        return near

    def close(self) -> None:
        self._closed = True
        self._indexing.shutdown(wait=False, cancel_futures=True)
        self.model.close()

    def _matrix(self, texts: Sequence[str]) -> Floats:
        return self._centred(self._vectors(texts)) if texts else np.zeros((0, len(self._centre)), np.float32)

    def _vectors(self, texts: Sequence[str]) -> Floats:
        missing = [text for text in dict.fromkeys(texts) if self._cache.get(text) is None]
        for start in range(0, len(missing), _BATCH):
            if self._closed:
                raise RuntimeError("the server is stopping")
            batch = missing[start : start + _BATCH]
            self._cache.add(dict(zip(batch, self._embed([text[:_LONGEST_TEXT] for text in batch]), strict=True)))
            self.embedded += len(batch)
        return np.array([self._cache.get(text) for text in texts])

    def _embed(self, texts: Sequence[str], *, hurried: bool = False) -> Floats:
        # Tokenizers and servers refuse a lone surrogate.
        vectors = self.model.embed([text.encode(errors="replace").decode() for text in texts], hurried=hurried)
        if not (vectors.size and np.isfinite(vectors).all()):
            raise ValueError("it gave a vector that is empty or not a number")
        return _unit(vectors)

    def _centred(self, vectors: Floats) -> Floats:
        return _unit(vectors - self._centre)


def load_meanings(make: Callable[[], Model], name: str, library: Library, cache_folder: Path) -> Meanings:
    """With the library embedded. Raises `UserError`, with the cause."""
    model = None
    try:
        meanings = Meanings(model := make(), cache_folder)
        meanings.index(library).result()
    except ImportError:
        raise UserError(
            '--skill-embeddings needs an extra. In a clone of Terret: pip install ".[embeddings]"'
        ) from None
    except Exception as error:  # the hub's client, the tokenizer and the weights' reader each have errors of their own
        if model:
            model.close()
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UserError(f"The embedding model {name} cannot be loaded: {cause}.") from None
    return meanings


def _unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled
