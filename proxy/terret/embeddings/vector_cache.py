"""Skills' vectors by their text, kept on disk so that a restart embeds only what has changed."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from terret.core.jsontext import utf8

Vector = NDArray[np.float32]

_VERSION = 1


class VectorCache:
    """A file that cannot be read or written costs only time."""

    def __init__(self, folder: Path, model: str, probe: Vector) -> None:
        """`probe` is the vector of a fixed text. If it has moved, the name now stands for another model."""
        self._path = folder / f"v{_VERSION}-{sha256(utf8(model)).hexdigest()[:16]}.db"
        self._vectors: dict[bytes, Vector] = {}
        with suppress(OSError, ValueError, sqlite3.Error), self._opened() as file:
            kept = {key: np.frombuffer(data, np.float32) for key, data in file.execute("SELECT * FROM vectors")}
            if (old := kept.get(_key(""))) is not None and old.shape == probe.shape and old @ probe > 0.999:
                self._vectors = kept
            else:
                file.execute("DELETE FROM vectors")
        if not self._vectors:
            self.add({"": probe})

    def get(self, text: str) -> Vector | None:
        return self._vectors.get(_key(text))

    def add(self, vectors: dict[str, Vector]) -> None:
        keyed = {_key(text): vector for text, vector in vectors.items()}
        self._vectors |= keyed
        with suppress(OSError, sqlite3.Error), self._opened() as file:
            file.executemany("REPLACE INTO vectors VALUES (?, ?)", [(key, v.tobytes()) for key, v in keyed.items()])

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with closing(sqlite3.connect(self._path)) as file, file:
            file.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            yield file


def _key(text: str) -> bytes:
    return sha256(utf8(text)).digest()[:16]
