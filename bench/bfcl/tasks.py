"""Tasks and answer keys of the Berkeley Function Calling Leaderboard (the Gorilla team, Apache 2.0)."""

import json
import os
import random
import re
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import jsonschema_rs

from terret.core.jsontext import JsonObject

RELEASE = "2026.3.23"
# Tasks are dealt in this order, so a shorter run is the start of a longer one and has the same mix.
DEAL = ("simple_python", "multiple", "irrelevance", "simple_python", "parallel")
TYPES = {"dict": "object", "float": "number", "tuple": "array"}

NamedCall = tuple[str, Any]


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    messages: list[JsonObject]
    tools: list[JsonObject]
    answer: list[NamedCall]
    """Each argument lists the values that are right, and "" if it may be left out. Empty when no call is right."""

    def accepts(self, call: NamedCall) -> bool:
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in self.tools}
        name, arguments = call
        return isinstance(name, str) and name in schemas and jsonschema_rs.is_valid(schemas[name], arguments)

    def is_right(self, calls: Sequence[NamedCall]) -> bool:
        """The key's calls in any order, each valid by its tool's schema."""
        if len(calls) != len(self.answer) or not all(map(self.accepts, calls)):
            return False
        return any(
            all(call[0] == key[0] and _matches(call[1], key[1]) for call, key in zip(order, self.answer, strict=True))
            for order in permutations(calls)
        )


def _matches(value: Any, wanted: Any) -> bool:
    match value, wanted:
        case dict(), dict():
            needed = {key for key, allowed in wanted.items() if "" not in allowed}
            return needed <= value.keys() <= wanted.keys() and all(
                any(_matches(given, one) for one in wanted[key]) for key, given in value.items()
            )
        case list(), list():
            return len(value) == len(wanted) and all(map(_matches, value, wanted))
        case str(), str():
            return _loosely(value) == _loosely(wanted)
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def _loosely(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower()


def draw(count: int, seed: int, deal: Sequence[str] = DEAL) -> list[Task]:
    with zipfile.ZipFile(_wheel()) as wheel:
        piles = {category: _category(wheel, category) for category in deal}
    for category, pile in piles.items():
        random.Random(f"{seed} {category}").shuffle(pile)
    return [piles[deal[index % len(deal)]].pop() for index in range(count)]


def _wheel() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "terret-bench")
    wheel = folder / f"bfcl_eval-{RELEASE}-py3-none-any.whl"
    if not wheel.exists():
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", f"bfcl-eval=={RELEASE}"]
        subprocess.run([sys.executable, "-m", "pip", *download, "--dest", str(folder)], check=True)
    return wheel


def _category(wheel: zipfile.ZipFile, category: str) -> list[Task]:
    def rows(folder: str) -> list[JsonObject]:
        return [json.loads(line) for line in wheel.read(f"bfcl_eval/{folder}/BFCL_v4_{category}.json").splitlines()]

    keys = {} if category == "irrelevance" else {row["id"]: row["ground_truth"] for row in rows("data/possible_answer")}
    return [
        Task(
            row["id"],
            row["question"][0],
            [_tool(function) for function in row["function"]],
            [(_name(name), arguments) for call in keys.get(row["id"], ()) for name, arguments in call.items()],
        )
        for row in rows("data")
    ]


def _name(name: str) -> str:
    """OpenAI's API allows no dot in a tool's name."""
    return name.replace(".", "_")


def _tool(function: JsonObject) -> JsonObject:
    described = {"name": _name(function["name"]), "description": function["description"]}
    return {"type": "function", "function": described | {"parameters": _schema(function["parameters"])}}


def _schema(node: JsonObject) -> JsonObject:
    """BFCL writes Python's names for types."""
    schema = dict(node)
    if schema.get("type") == "any":
        del schema["type"]
    elif "type" in schema:
        schema["type"] = TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        schema["properties"] = {key: _schema(child) for key, child in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _schema(schema["items"])
    return schema
