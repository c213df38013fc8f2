"""The forward pass of a BERT or RoBERTa encoder, in numpy. It reads the weights that such a model is published with.

PyTorch is too large to install for this, and ONNX Runtime needs an export that many models lack.
"""

from pathlib import Path
from typing import Literal

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16, in which many models are saved)
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from safetensors import safe_open

Floats = NDArray[np.float32]

_WORDS = "embeddings.word_embeddings.weight"


class BertConfig(Struct):
    """What is needed of a model's `config.json`."""

    model_type: Literal["bert", "roberta", "xlm-roberta"]
    num_hidden_layers: int
    num_attention_heads: int
    hidden_act: Literal["gelu", "gelu_new"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    layer_norm_eps: float = 1e-12
    pad_token_id: int = 0


class Bert:
    def __init__(self, config: BertConfig, weights: Path) -> None:
        self._config = config
        with safe_open(weights, "numpy") as file:
            names = file.keys()
            stored = {name.removeprefix("bert.").removeprefix("roberta."): file.get_tensor(name) for name in names}
        self._words = stored.pop(_WORDS)  # most of the model, so it keeps the width that it was saved in
        # Matrices are turned once, since a few rows times a transposed matrix is the slower product.
        self._weights: dict[str, Floats] = {
            name: np.ascontiguousarray(each.T if name.startswith("encoder.") else each, np.float32)
            for name, each in stored.items()
        }
        first = 0 if config.model_type == "bert" else config.pad_token_id + 1
        self._positions = self._weights["embeddings.position_embeddings.weight"][first:]

    def __call__(self, tokens: list[int], *, first_only: bool) -> Floats:
        """A row for each token, or for the first alone, which spares most of the last layer."""
        kind = self._weights["embeddings.token_type_embeddings.weight"][0]
        x = self._norm("embeddings", self._words[tokens].astype(np.float32) + self._positions[: len(tokens)] + kind)
        last = self._config.num_hidden_layers - 1
        for number in range(last + 1):
            layer, rows = f"encoder.layer.{number}", x[:1] if first_only and number == last else x
            mixed = self._attention(f"{layer}.attention.self", rows, x)
            x = self._norm(f"{layer}.attention.output", rows + self._linear(f"{layer}.attention.output.dense", mixed))
            wide = _gelu(self._linear(f"{layer}.intermediate.dense", x))
            x = self._norm(f"{layer}.output", x + self._linear(f"{layer}.output.dense", wide))
        return x

    def _attention(self, name: str, rows: Floats, every: Floats) -> Floats:
        query, key, value = (
            self._linear(f"{name}.{part}", x).reshape(len(x), self._config.num_attention_heads, -1).swapaxes(0, 1)
            for part, x in (("query", rows), ("key", every), ("value", every))
        )
        scores = query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: Floats = shares @ value / shares.sum(-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(rows.shape)

    def _linear(self, name: str, x: Floats) -> Floats:
        return x @ self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]

    def _norm(self, name: str, x: Floats) -> Floats:
        centred = x - x.mean(-1, keepdims=True)
        scaled: Floats = centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + self._config.layer_norm_eps)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Floats) -> Floats:
    """The usual approximation, since numpy has no error function. It is within 0.001."""
    curve: Floats = 0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x)))
    return curve
