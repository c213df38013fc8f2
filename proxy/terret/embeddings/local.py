"""A sentence-transformers model, from the hub or a folder, run in this process without PyTorch."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from huggingface_hub import snapshot_download, try_to_load_from_cache
from tokenizers import Tokenizer

from terret.embeddings.bert import Bert, BertConfig, Floats

T = TypeVar("T")

MESSAGE_TOKENS, SKILL_TOKENS = 40, 64
"""Of a longer text, the start and the end are read. Time grows with length, and a user waits for a message's."""

_WEIGHTS, _POOLING = "model.safetensors", "1_Pooling/config.json"
_FILES = ("config.json", "tokenizer.json", "modules.json", _POOLING, _WEIGHTS)


class _Pooling(msgspec.Struct):
    pooling_mode_cls_token: bool = False
    pooling_mode: str = ""


class _Module(msgspec.Struct):
    type: str


class LocalModel:
    parallel = 1

    def __init__(self, name: str) -> None:
        self.name = name
        folder = _folder_of(name)
        if missing := [file for file in _FILES if not (folder / file).is_file()]:
            raise ValueError(f"it has no {', '.join(missing)}")
        for module in _read(folder / "modules.json", list[_Module]):
            if not module.type.endswith(("Transformer", "Pooling", "Normalize")):
                raise ValueError(f"Terret cannot run its module {module.type}")
        pooling = _read(folder / _POOLING, _Pooling)
        self._first_token = pooling.pooling_mode_cls_token or pooling.pooling_mode == "cls"
        self._bert = Bert(_read(folder / "config.json", BertConfig), folder / _WEIGHTS)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()

    def embed(self, texts: Sequence[str], *, hurried: bool = False) -> Floats:
        return np.stack([self._embed(text, MESSAGE_TOKENS if hurried else SKILL_TOKENS) for text in texts])

    def close(self) -> None:
        """It holds no connection."""

    def _embed(self, text: str, most: int) -> Floats:
        tokens, end = self._tokenizer.encode(text).ids, most // 3
        if len(tokens) > most:
            tokens = tokens[: most - end] + tokens[-end:]
        pooled: Floats = self._bert(tokens, first_only=self._first_token).mean(0)
        return pooled


def _folder_of(name: str) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if name.startswith((".", "/", "~")):
        raise ValueError("there is no such folder")
    # A start must not wait for the hub once the model is here.
    cached = [try_to_load_from_cache(name, file) for file in _FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    return Path(snapshot_download(name, allow_patterns=list(_FILES)))


def _read(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=kind)
    except msgspec.ValidationError as error:
        raise ValueError(
            f"only BERT and RoBERTa models run in Terret, and {path.name} says otherwise ({error})"
        ) from None
