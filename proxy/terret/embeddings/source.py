"""The embedding model that the operator has named. This module is light, so that naming none costs nothing."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from terret.policy.library import Library
from terret.store.address import data_folder
from terret.upstreams.upstream import Upstream

if TYPE_CHECKING:
    from terret.embeddings.meanings import Meanings, Model

RECOMMENDED = "ibm-granite/granite-embedding-107m-multilingual"


class EmbeddingSource(Struct, frozen=True):
    model: str
    upstream: Upstream | None = None
    """None for a hub name or a folder, which runs in this process."""

    @property
    def name(self) -> str:
        """Vectors can be compared only if this is the same."""
        return f"{self.model} at {self.upstream.shown}" if self.upstream else self.model

    def load(self, library: Library, cache_folder: Path | None = None) -> "Meanings":
        """Raises `UserError`, with the cause."""
        from terret.embeddings.meanings import load_meanings

        return load_meanings(self._model, self.model, library, cache_folder or data_folder() / "embeddings")

    def _model(self) -> "Model":
        if self.upstream:
            from terret.embeddings.remote import RemoteModel

            return RemoteModel(self.name, self.upstream, self.model)
        from terret.embeddings.local import LocalModel

        return LocalModel(self.model)
