"""What a call is for, as far as its name or its command tells, and when two calls are the same."""

import re
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from terret.core.jsontext import JsonObject, dumps
from terret.core.messages import Call
from terret.policy.document import ToolClass

Intent = Literal["search", "read", "draw", "wait", "think", "change", "other"]
"""To `draw` is to take the next of something: an item from a queue, a random number, the time."""


class Purpose(Struct, frozen=True):
    intent: Intent
    tool_class: ToolClass | None
    """Its part in the maturity score, unless a policy's `tool_classes` says otherwise."""
    changes: bool
    """It may change the world."""


COMMAND_KEYS = ("command", "cmd", "code", "script", "sql", "statement", "input")
LONGEST_PARSED = 20_000
STATEMENT = re.compile(
    r"(?:select|insert into|update \S+ set|delete from|(?:create|alter|drop) (?:table|index|view)|mutation)\s",
    re.IGNORECASE,
)

_VERBS: dict[Intent, str] = {
    "search": "search find grep glob lookup recall query retrieve rg locate websearch buscar suche rechercher",
    "read": "get read list ls cat view show fetch describe inspect stat check status head tail diff log pwd select",
    "change": "write edit create update delete remove set move rename patch apply insert replace add send save install"
    " alter drop merge mutation",
}
_INTENTS = {verb: intent for intent, verbs in _VERBS.items() for verb in verbs.split()}
_TESTS = re.compile(r"tests?|pytest|verify|validate|lint|typecheck|review")
_SUBMITS = re.compile(
    r"submit|finish|finalize|complete|answer|close|commit|push|publish|deploy|send|book|cancel|refund|exchange|return"
    r"|pay|purchase|place|transfer"
)
_COMPUTES = re.compile(r"calc|comput|convert|estimat|validat", re.IGNORECASE)
_TEST_COMMAND = re.compile(
    r"\b(?:pytest|unittest|tox|jest|vitest|rspec|ctest|(?:npm|yarn|pnpm|go|cargo|make|mvn) test)\b"
)
_SUBMIT_COMMAND = re.compile(r"\b(?:git (?:commit|push)|gh pr create)\b")
_WAITS = re.compile(r"(?:.*[_.])?(?:wait|sleep|pause|delay)(?:_?(?:for|seconds|ms))?", re.IGNORECASE)
_THINKS = re.compile(r".*(?:think(?:ing)?|reflect|scratchpad|todo_?write|write_todos|update_plan)", re.IGNORECASE)
_DRAWS = re.compile(r"(?:^|_)(?:next|pop|dequeue|receive|random|roll|uuid|claim|now|clock|time)(?:_|$)")
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SHELL_PREFIX = re.compile(
    r"\s*(?:(?:ba|z)?sh -l?c ['\"]?|cd \S+ *(?:&&|;) *|sleep [\d.]+[sm]? *(?:&&|;) *|sudo |git )*"
)
# In a script, writing nothing to a running process is the way to wait for its output.
_SLEEP = re.compile(
    r"""\bsleep[ (]\d|\bsetTimeout\(|\btools\.(?:wait|poll)\w*\("""
    r"""|\bwrite_stdin\((?![^)]*chars["']?: ?["'][^"'])"""
)
_NO_OP = re.compile(
    r"(?:true|:|pass|exit 0|#[^\n]*|(?:echo|printf|Write-(?:Output|Host))(?: [^$`<>|;&*\n]*)?"
    r"|(?:print|console\.log)\((?:'[^']*'|\"[^\"]*\")?\));?"
)
_ONLY_SLEEP = re.compile(r"(?:time\.)?sleep[ (][\d.]+[sm)]?['\"]?\s*")
_SHELL_WRITES = re.compile(r"(?<![\d>=-])> ?(?!/dev/null)[\w./~]|<<|\b(?:sed -i|perl -p?i|tee|patch|apply_patch)\b")
# Models reword these freely while the call stays the same.
_ASIDES = frozenset({"explanation", "justification", "thought", "reasoning", "rationale", "idempotency_key", "nonce"})
_COMMAND_ASIDES = _ASIDES | {"description", "reason", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens"}


def arguments_of(call: Call) -> JsonObject:
    """The arguments that decide what a call does."""
    parsed = call.parsed() if len(call.arguments) <= LONGEST_PARSED else None
    if parsed is None:
        return {"": call.arguments} if call.arguments.strip() else {}
    asides = _ASIDES if parsed.keys().isdisjoint(COMMAND_KEYS) else _COMMAND_ASIDES
    given = {key: _plain(value) for key, value in parsed.items() if value is not None}
    return given if asides.isdisjoint(given) else {key: given[key] for key in given.keys() - asides} or given


def _plain(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.strip() if isinstance(value, str) else value


def key_of(name: str, arguments: JsonObject) -> int:
    return hash((name, dumps(arguments, sort=True)))


def command_of(arguments: JsonObject) -> str:
    """The start of a call's shell command, program or SQL, if it has one."""
    for key in COMMAND_KEYS:
        if isinstance(command := arguments.get(key), list):
            command = " ".join(map(str, command))
        if isinstance(command, str):
            return command[:400]
    query = arguments.get("query")
    return query[:400] if isinstance(query, str) and STATEMENT.match(query) else ""


def bare(command: str) -> str:
    """A shell command from its program on."""
    return _SHELL_PREFIX.sub("", command, count=1)


def sleeps(command: str) -> bool:
    return bool(_SLEEP.search(command))


def does_nothing(command: str) -> bool:
    """Such as `true`, or an `echo` of fixed words."""
    return bool(_NO_OP.fullmatch(bare(command).strip()))


def purpose_of(call: Call) -> Purpose:
    return classify(call.name[:100], command_of(arguments_of(call)))


@lru_cache(maxsize=1024)
def classify(name: str, command: str) -> Purpose:
    intent, words = _intent(name, command), _words(name)
    looks = intent in ("search", "read")
    tool_class: ToolClass | None = None
    if _TEST_COMMAND.search(command) and not looks:
        tool_class = "test"
    elif _SUBMIT_COMMAND.search(command):
        tool_class = "submit"
    elif looks:
        tool_class = "evidence"
    elif intent != "change" and any(map(_TESTS.fullmatch, words)):
        tool_class = "test"
    elif any(map(_SUBMITS.fullmatch, words)):
        tool_class = "submit"
    return Purpose(intent, tool_class, intent == "change" or (intent == "other" and not _COMPUTES.search(name)))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORD.findall(name)]


def _intent(name: str, command: str) -> Intent:
    named = _named_intent(name)
    if not command or named in ("change", "think", "wait"):
        return named
    command = bare(command)
    if _ONLY_SLEEP.fullmatch(command):
        return "wait"
    program = command.partition(" ")[0].lower()
    if program != "select" and _SHELL_WRITES.search(command):
        return "change"
    if program == "select" or "search(" in command:
        return "search"
    return "read" if command.startswith("sed -n") else _INTENTS.get(program, named)


@lru_cache(maxsize=1024)
def _named_intent(name: str) -> Intent:
    if _WAITS.fullmatch(name):
        return "wait"
    if _THINKS.fullmatch(name):
        return "think"
    if _DRAWS.search(name):
        return "draw"
    return next((_INTENTS[word] for word in _words(name) if word in _INTENTS), "other")
