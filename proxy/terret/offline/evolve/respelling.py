"""Copies of episodes in which the names and ids are changed throughout.

A success is still right after that, so a rule that fires only on the copy has memorised an instance.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace as copied
from string import ascii_lowercase, ascii_uppercase, digits

from msgspec import Raw
from msgspec.structs import replace

from terret.core.jsontext import dumps_text
from terret.core.messages import Draft
from terret.layers.history.intents import command_of
from terret.offline.evolve.privacy import COMMON, public_tokens
from terret.offline.trajectories import Trajectory
from terret.store.episodes import StoredEpisode, StoredTurn

_WORD = re.compile(r"\\+(?:u[0-9a-fA-F]{4}|[bfnrt])|(?<![0-9])([A-Za-z][A-Za-z0-9]{3,})")
"""A word, or one of JSON's escapes, which must not be taken for a word's first letter."""
_WIRE = "role content type text user assistant system developer tool function name arguments call calls input output"
_FIXED = COMMON | {*_WIRE.split(), "result", "message", "reasoning", "error", "true", "false", "null", "http", "https"}
_LETTERS = str.maketrans(
    ascii_lowercase + ascii_uppercase, "".join(each[7:] + each[:7] for each in (ascii_lowercase, ascii_uppercase))
)
_DIGITS = str.maketrans(digits, digits[3:] + digits[:3])
_WIDESPREAD = 3


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text)) - {""}


class DataWords:
    """The words that calls copy from a user or a result, less those that belong to the environment.

    The environment's are in its tools, system prompts and errors, in most requests, or in several tasks' commands.
    """

    def __init__(self, runs: Sequence[Trajectory], fixed: str = "") -> None:
        copies, commands, asked = (defaultdict[str, set[str]](set) for _ in range(3))
        by_episode = defaultdict[tuple[str, str], set[str]](set)
        own = {*_FIXED, *words_in(fixed.lower())}
        for run in (run for run in runs if run.moves):
            own |= public_tokens(run.last_call)
            known = words_in(" ".join(event.said for event in run.moves[-1].entries))
            for word in words_in(run.request.lower()):
                asked[word].add(run.task)
            for move in run.moves:
                used = words_in(dumps_text(move.args))
                for word in used & known:
                    copies[word].add(run.task)
                    by_episode[run.episode.name, run.episode.owner].add(word.lower())
                for word in used if command_of(move.args) or run.rules.syntax else ():
                    commands[word.lower()].add(run.task)
                if move.erred:
                    own.update(map(str.lower, words_in(move.result) - used))
                else:
                    known |= words_in(move.result) - used
        for prompt in {run.moves[0].system_prompt for run in runs if run.moves}:
            own |= words_in(prompt.lower())
        most = max(_WIDESPREAD, len({run.task for run in runs}) / 2)
        own.update(word for word, tasks in asked.items() if len(tasks) > most)
        own.update(word for word, tasks in commands.items() if len(tasks) >= _WIDESPREAD)
        self.tasks = Counter({word: len(tasks) for word, tasks in copies.items() if word.lower() not in own})
        """In how many tasks each is copied."""
        self._by_episode = {key: words - own for key, words in by_episode.items()}

    def respelt(self, episode: StoredEpisode) -> StoredEpisode:
        """Only what a replay reads is changed: the requests and the drafts."""
        parts, words = dict[int, Raw](), self._by_episode.get((episode.name, episode.owner), set())

        def word_of(found: re.Match[str]) -> str:
            """An id keeps its letters, which may be its format."""
            word = found[0]
            return word.translate(_LETTERS if word.isalpha() else _DIGITS) if word.lower() in words else word

        def draft_of(draft: Draft) -> Draft:
            calls = tuple(replace(call, arguments=_WORD.sub(word_of, call.arguments)) for call in draft.calls)
            return replace(draft, text=_WORD.sub(word_of, draft.text), calls=calls)

        def turn_of(turn: StoredTurn) -> StoredTurn:
            for part in (part for part in turn.parts if id(part) not in parts):
                parts[id(part)] = Raw(_WORD.sub(word_of, bytes(part).decode("latin-1")).encode("latin-1"))
            return replace(
                turn,
                parts=tuple(parts[id(part)] for part in turn.parts),
                released=turn.released and draft_of(turn.released),
                attempts=tuple(replace(each, written=draft_of(each.written)) for each in turn.attempts),
            )

        return copied(episode, turns=tuple(map(turn_of, episode.turns)))
