"""What the dialects share for healing: rewriting a history that a server would refuse.

A pass takes the history's entries and returns them, with new objects for those that it changed. What it does to an
entry depends on nothing past the next assistant message, so the model's transcript still only grows.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from enum import Flag, auto
from hashlib import sha256
from typing import Any

from msgspec import Struct, field

from terret.core.jsontext import JsonObject, loads_object, utf8
from terret.core.lru import Lru
from terret.core.wording import Wording
from terret.dialects.content import parts_of, text_of
from terret.dialects.sse import SseEvent
from terret.dialects.untyped_json import mappings, string

Entries = list[JsonObject]

SYSTEM_ROLES = ("system", "developer")
_BYTES_PER_THOUGHT = 250
PLAIN_ID = re.compile(r"[A-Za-z0-9_-]+")


class Demand(Flag):
    ARGUMENTS = auto()
    """Arguments in history are a JSON object."""
    PAIRS = auto()
    """Each call is followed by its result, and each result follows its call."""
    NINE_CHARACTER_IDS = auto()
    SHORT_IDS = auto()
    PLAIN_IDS = auto()
    NO_DEVELOPER = auto()
    ONE_SYSTEM = auto()
    MISTRAL_ORDER = auto()
    """No system message after a reply, no user message after a result, and no empty reply."""
    ALTERNATION = auto()
    REASONING = auto()
    SIGNATURES = auto()
    THINKING_BLOCKS = auto()
    PLAIN_TOOLS = auto()
    OBJECT_SCHEMA = auto()
    """A tool's schema is one object, with no alternatives at its top."""
    CURRENT_SCHEMA = auto()
    """No form that only old drafts of JSON Schema allow."""
    ARRAY_ITEMS = auto()
    """Every array has `items`, and the top has `properties`."""
    NO_BOOLEAN_SCHEMA = auto()
    OPENAPI_SCHEMA = auto()
    """Only Gemini's part of OpenAPI 3.0."""
    GRAMMAR_SCHEMA = auto()
    """Only what llama.cpp can turn into a grammar."""


class HealingContext(Struct, frozen=True):
    demands: Demand
    wording: Wording
    kinds: dict[str, None] = field(default_factory=dict)
    """The kinds of change made so far, in order."""
    missed: list[bytes] = field(default_factory=list)
    """The digests whose reasoning was wanted, and that the cache does not know."""

    def record(self, kind: str) -> None:
        self.kinds[kind] = None

    def missing_result(self) -> str:
        self.record("missing-result")
        return self.wording.say("healing.no-result")

    def stray_result(self, content: Any, part_type: str = "text") -> Any:
        """A result that answers no call, as a user message's content."""
        self.record("stray-result")
        lead = self.wording.say("healing.stray-result")
        if isinstance(content, list):
            return parts_of(lead, part_type) + mappings(content)
        return "\n\n".join(filter(None, (lead, string(content))))

    def with_valid_arguments(self, function: JsonObject) -> JsonObject:
        """Broken arguments are emptied, never guessed at. The call's result says how it went."""
        arguments = function.get("arguments")
        if isinstance(arguments, dict) or loads_object(string(arguments)) is not None:
            return function
        self.record("arguments")
        return {**function, "arguments": "{}"}


class ReasoningCache:
    """Reasoning that clients drop, by a digest of the conversation up to its reply, or else by the reply's call ids."""

    def __init__(self, capacity: int = 32_000_000) -> None:
        self.by_history: Lru[bytes, bytes] = Lru(capacity)
        self.by_id: Lru[bytes, bytes] = Lru(capacity // 1000)
        """Keys into `by_history`. Empty for an id that two conversations have had."""

    def keep(self, digest: bytes, thought: bytes) -> None:
        """The first is kept, since it may already stand in a prompt."""
        if not self.by_history.get(digest):
            self.by_history.put(digest, thought, len(thought) + _BYTES_PER_THOUGHT)


class ReplyRewriter(Struct, frozen=True):
    """Undoes in a reply what was done to its request: in a plain body, or in each event of a stream."""

    body: Callable[[bytes], bytes]
    event: Callable[[SseEvent], bytes]


Remember = Callable[[JsonObject], bytes]
RestoreReasoning = Callable[[ReasoningCache, bytes, Entries, JsonObject, HealingContext], tuple[Entries, Remember]]
"""Puts cached reasoning back in the history of the conversation that a digest names.

`Remember` takes the reply, and gives the digest under which its reasoning is kept, or nothing if it has none.
"""
FlattenTools = Callable[[Entries, JsonObject, HealingContext], tuple[Entries, ReplyRewriter | None]]
"""Turns every tool, and every call in the history, into a plain function's."""


class IdRewriter:
    """Gives calls ids of the demanded form, and their results the same."""

    def __init__(self, form: re.Pattern[str], healing: HealingContext) -> None:
        self._form, self._mending = form, healing
        self._taken: dict[str, int] = {}
        self._latest: dict[str, str] = {}
        self._waiting: defaultdict[str, deque[str]] = defaultdict(deque)

    def call(self, call: JsonObject, key: str) -> JsonObject:
        old = new = string(call.get(key))
        uses = self._taken[old] = self._taken.get(old, 0) + 1
        if uses > 1 or not self._form.fullmatch(old):
            self._mending.record("id")
            new = sha256(utf8(f"{uses} {old}")).hexdigest()[:9]
        self._waiting[old].append(new)
        self._latest[old] = new
        return call if new == old else {**call, key: new}

    def result(self, result: JsonObject, key: str) -> JsonObject:
        old = string(result.get(key))
        new = self._waiting[old].popleft() if self._waiting[old] else self._latest.get(old, old)
        return result if new == old else {**result, key: new}


def rounds(entries: Entries, from_model: Callable[[JsonObject], bool | None]) -> Iterator[tuple[Entries, Entries]]:
    """Each run of the model's entries, with the client's that follow it. `from_model` is None for either side."""
    spoken: Entries = []
    answers: Entries = []
    for entry in entries:
        if (models := from_model(entry)) is False or (models is None and answers):
            answers.append(entry)
            continue
        if answers:
            yield spoken, answers
            spoken, answers = [], []
        spoken.append(entry)
    yield spoken, answers


def with_one_system(entries: Entries, healing: HealingContext) -> Entries:
    """Leading system messages become one. A later one stays in its place, as the user's, so no prefix moves."""
    lead = next((at for at, entry in enumerate(entries) if entry.get("role") not in SYSTEM_ROLES), len(entries))
    head = entries[:lead]
    if lead > 1:
        healing.record("system")
        head = [{"role": "system", "content": "\n\n".join(text_of(entry.get("content")) for entry in head)}]
    return head + system_as_user(entries[lead:], healing)


def system_as_user(entries: Entries, healing: HealingContext) -> Entries:
    if any(entry.get("role") in SYSTEM_ROLES for entry in entries):
        healing.record("system")
    return [{**entry, "role": "user"} if entry.get("role") in SYSTEM_ROLES else entry for entry in entries]


def without_developer(entries: Entries, healing: HealingContext) -> Entries:
    if any(entry.get("role") == "developer" for entry in entries):
        healing.record("system")
    return [{**entry, "role": "system"} if entry.get("role") == "developer" else entry for entry in entries]
