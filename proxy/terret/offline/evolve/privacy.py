"""Keeping one customer's values out of the edits that every customer's prompt will get.

A word belongs to a conversation if its user wrote it, or a call's arguments or a good result held it. Common words and
those of the tools' definitions belong to no one. Email addresses and long numbers are always private.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from terret.core.errors import UserError
from terret.core.tools import Toolset
from terret.core.wording.review import COPIED
from terret.offline.trajectories import Move, Trajectory
from terret.policy.library.stopwords import COMMON_WORDS, STOP_WORDS
from terret.policy.parsers.results import json_or_text

GAP = "…"
"""It stands for words that were left out."""

_MOST_TASKS, _USUALLY = 30, 0.6
COMMON = frozenset(COMMON_WORDS).union(*STOP_WORDS.values())
_TOKEN = re.compile(r"\w+")
_ALWAYS_PRIVATE = re.compile(r"\w@\w|\d{7}|\d{3}[-.]\d{3,4}[-.]\d{4}")
NAME_OR_ID = re.compile(r"(?<=[\w,:] )[A-Z]\w+|\b(?=\w*\d)\w{4,}")


class PrivateWords:
    """Tells which words are private, in a text that was met at each of these moves."""

    def __init__(self, moves: Sequence[Move], *, own_arguments: bool = True) -> None:
        """To learn where a move's own argument came from, leave out `own_arguments`."""
        one_per_task = list({move.trajectory.task: move for move in moves}.values())
        sample = one_per_task[:: 1 + len(one_per_task) // _MOST_TASKS]
        self._conversations = [_tokens_known_at(move, own_arguments) for move in sample]
        self._public = {token for move in sample for token in public_tokens(move)}

    def __contains__(self, word: str) -> bool:
        """If a tool says a word in conversations that never held it, the word is the tool's own."""
        return bool(_ALWAYS_PRIVATE.search(word)) or any(
            sum(_holds(known, token) for known in self._conversations) >= _USUALLY * len(self._conversations)
            for token in _tokens(word) - self._public - COMMON
        )

    def occur_in(self, value: Any) -> bool:
        return any(word in self for text in _texts(value) for word in text.split())

    def removed_from(self, text: str) -> str:
        return re.sub(f"{GAP}( {GAP})+", GAP, " ".join(GAP if word in self else word for word in text.split()))


def require_no_copied_values(note: str, shown: Iterable[Trajectory], allowed: str = "") -> None:
    """Raises `UserError` if a model's note holds names, ids or argument values from the episodes that it was shown."""
    suspects, copied = _tokens(NAME_OR_ID.findall(note)), set[str]()
    for run in shown:
        values = [text for move in run.moves for text in _texts(move.args, keys=False) if len(text.split()) < 3]
        known = {token for move in run.moves[-1:] for token in _tokens_known_at(move)}
        copied |= ((suspects & known) | _tokens(values)) - public_tokens(run.last_call)
    copied = {token for token in copied - COMMON - _tokens(allowed) if len(token) > 2 or not token.isascii()}
    words = [w for w in note.split() if _ALWAYS_PRIVATE.search(w) or any(_holds(copied, each) for each in _tokens(w))]
    if words:
        raise UserError(COPIED.format(words=" ".join(words)))


def public_tokens(move: Move) -> set[str]:
    """Those of the tools' names and definitions. An imported episode may have only the names that it used."""
    return _defined_in(move.offered) | _with_parts([[each.tool, *each.args] for each in move.trajectory.moves])


@lru_cache(maxsize=32)
def _defined_in(tools: Toolset) -> set[str]:
    return _with_parts([[tool.name, tool.description, tool.schema] for tool in tools.values()])


def _with_parts(value: Any) -> set[str]:
    return {part for token in _tokens(value) for part in (token, *token.split("_"))}


def _tokens_known_at(move: Move, own_arguments: bool = True) -> set[str]:
    """A system prompt is mostly the operator's words, so only its names and ids count."""
    steps, history = move.earlier_steps, move.history
    values: list[Any] = [step.call.parsed() for step in steps]
    if own_arguments:
        drafts = (call for attempt in move.stored.attempts for call in attempt.written.calls)
        values += [move.args, *(call.parsed() or call.arguments for call in drafts)]
    values += (json_or_text(step.result.text) for step in steps if step.appearance != "error")
    values += (message.text for message in history if message.role not in ("system", "assistant"))
    return _tokens([values, NAME_OR_ID.findall(move.system_prompt)])


def _holds(known: set[str], token: str) -> bool:
    """Some scripts put no spaces between words, so there a value may be only part of a token."""
    return token in known or (
        not token.isascii() and any(len(each) > 1 and not each.isascii() and each in token for each in known)
    )


def _tokens(value: Any) -> set[str]:
    return {token for text in _texts(value) for token in _TOKEN.findall(text.lower())}


def _texts(value: Any, *, keys: bool = True) -> Iterator[str]:
    """The strings and numbers in a JSON value."""
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), dict):
            pending += [*value.values(), *(value if keys else ())]
        elif isinstance(value, list):
            pending += value
        elif value is not None and not isinstance(value, bool):
            yield str(value)
