"""Errors that recur, and the calls that then worked."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from terret.core.printable import printable
from terret.layers.history.intents import purpose_of
from terret.offline.evolve.privacy import GAP, PrivateWords
from terret.offline.trajectories import Move, Trajectory
from terret.policy.cel.values import as_text
from terret.policy.parsers.results import json_or_text

MOST = 0.6
"""The share of the fixes that must do a thing for it to be the way to fix an error."""

_LONGEST_MESSAGE, _LONGEST_LESSON, _SOON = 300, 200, 5
_COMMON, _MOST_KINDS = 3, 50
_MESSAGE_KEYS = ("error", "errors", "code", "message", "detail", "reason", "hint")
_COMPLAINT = re.compile(
    rf"(?i)^(?:error: )?(?:invalid|unknown|malformed|bad)(?: \w+){{1,3}}(?:[.:]| {GAP}) (?=\w+ \w+ )"
)
_EXAMPLE = re.compile(r",? (?:such as|e\.g\.|for example|like) ['\"]?([\w#-]+)['\"]?")
_ADVICE = re.compile(r"(?i)\b(?:must|should|use|expected|(?:starts?|begins?) with|one of)\b")
_DEBRIS = re.compile(r"^[\w.]*(?:Error|Exception): | ?\[\w+=.*| ?(?:For|See) [\w ]+ https?://.*| at \S+:\d+.*")
"""What a library puts round a message: the exception's class, its fields, a link, or a place in the code."""
_FIGURES = re.compile(r"\S*\d\S*")


class Fix(NamedTuple):
    """A call that failed, the next of its tool that worked, and the tools that were called in between."""

    broken: Move
    fixed: Move
    between: tuple[str, ...]

    def changes(self) -> dict[str, tuple[Any, Any]]:
        old, new = self.broken.args, self.fixed.args
        return {key: (old.get(key), new.get(key)) for key in {**old, **new} if old.get(key) != new.get(key)}


@dataclass(frozen=True, eq=False)
class ErrorCluster:
    """Calls of one tool that got the same error, apart from the values in it."""

    tool: str
    moves: Sequence[Move]

    @cached_property
    def message(self) -> str:
        """The words that most tasks' messages share. Words that differ, or are a customer's, become gaps."""
        firsts = {move.trajectory.task: move for move in reversed(self.moves)}.values()
        first, *rest = (_DEBRIS.sub("", message_of(move)).split() for move in firsts)
        counts = Counter(word for words in (first, *rest) for word in set(words))
        shared = (word if counts[word] > 0.8 * (1 + len(rest)) else GAP for word in first)
        return PrivateWords(self.moves).removed_from(" ".join(shared))

    @cached_property
    def lesson(self) -> str:
        """The message as advice, without any example value that failing episodes copied from it."""
        pasted = Counter(
            value
            for move in self.moves
            if move.trajectory.failed
            for value in {
                as_text(v) for later in move.trajectory.moves if later.turn > move.turn for v in later.args.values()
            }
        )
        lesson = _COMPLAINT.sub("", self.message)
        return _EXAMPLE.sub(lambda example: "" if pasted[example[1]] > 1 else example[0], lesson)

    @property
    def advises(self) -> bool:
        return GAP not in self.lesson and len(self.lesson) <= _LONGEST_LESSON and bool(_ADVICE.search(self.lesson))

    @property
    def is_transient(self) -> bool:
        """The very same call works a moment later."""
        return sum(not (fix.changes() or fix.between) for fix in self.fixes) > MOST * len(self.fixes)

    @cached_property
    def pattern(self) -> str:
        """An RE2 pattern for the longest phrase of the message that every result holds word for word.

        An argument that the error repeats is left out, since the next task's will be another.
        """
        message = _without_arguments(self.message, self.moves[0])
        pieces = map(str.split, message.replace('"', GAP).replace("\\", GAP).split(GAP))
        phrases = [" ".join(words[a:b]) for words in pieces for b in range(len(words) + 1) for a in range(b)]
        longest = sorted((phrase for phrase in phrases if len(phrase) > 5), key=len, reverse=True)
        found = next((phrase for phrase in longest if all(phrase in move.result for move in self.moves)), "")
        # RE2 refuses some of the escapes that `re.escape` writes.
        return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", found)

    @cached_property
    def other_tool(self) -> str:
        """The one other tool on offer that it names, if it names one as a tool and not as a plain word."""
        names = [name for name in self.moves[0].offered if name != self.tool]
        calling = r"(?i)\b(?:call|run|use|try|with|via|by)\w* (?:the )?['\"`]?"
        named = [n for n in names if re.search(rf"{calling if n.isalpha() else ''}\b{re.escape(n)}\b", self.message)]
        return named[0] if len(named) == 1 else ""

    @property
    def tasks(self) -> int:
        return len({move.trajectory.task for move in self.moves})

    @property
    def title(self) -> str:
        return f"{self.tool}: {self.message}"

    @cached_property
    def arguments(self) -> list[str]:
        """The arguments that the error is about: it names them, or echoes their values, or changing them fixes it."""
        keys = list(dict.fromkeys(key for move in self.moves for key in move.args))
        words = re.findall(r"[a-z0-9]+", self.message.replace(f"{self.tool}(", "").lower())
        named = [
            key for key in keys if " ".join(re.findall(r"[a-z0-9]+", key.lower())) in " ".join(words) and len(key) > 2
        ]
        echoes = Counter(
            key for move in self.moves for key, value in move.args.items() if _echo(value).search(message_of(move))
        )
        changed = Counter(key for fix in self.fixes for key in fix.changes())
        echoed = [key for key, count in echoes.items() if count > 0.8 * len(self.moves)]
        fixed = [key for key, count in changed.items() if count > 0.8 * len(self.fixes)]
        return [key for key in fixed if key in named + echoed] or named or echoed or fixed

    @cached_property
    def fixes(self) -> list[Fix]:
        found = {fix.fixed: fix for move in reversed(self.moves) if (fix := _fix(move))}
        return list(found.values())[::-1]

    @cached_property
    def called_before_fixes(self) -> list[str]:
        """The tools that most fixes called before they tried again."""
        counts = Counter(tool for fix in self.fixes for tool in fix.between)
        return [tool for tool, count in counts.items() if count > MOST * len(self.fixes)]


def recurring_errors(runs: Sequence[Trajectory]) -> list[ErrorCluster]:
    """The clusters that span two tasks or more, the largest first."""
    clusters = cluster_errors([move for run in runs for move in run.moves if move.erred])
    return [cluster for cluster in clusters if cluster.tasks > 1]


def cluster_errors(moves: Sequence[Move]) -> list[ErrorCluster]:
    """Groups by message, ignoring values. Rare messages that differ in a word or two, such as a status, merge."""
    exact = defaultdict[tuple[str, str], list[Move]](list)
    for move in moves:
        exact[move.tool, _signature(move)].append(move)
    groups: dict[tuple[str, str], list[Move]] = {}
    for key, members in sorted(exact.items(), key=lambda entry: -len(entry[1])):
        rare = len({move.trajectory.task for move in members}) < _COMMON
        similar = (
            other for other in islice(groups, _MOST_KINDS) if rare and other[0] == key[0] and _similar(other[1], key[1])
        )
        groups.setdefault(next(similar, key), []).extend(members)
    return sorted(
        (ErrorCluster(tool, members) for (tool, _), members in groups.items()), key=lambda each: -len(each.moves)
    )


def _similar(one: str, other: str) -> bool:
    return SequenceMatcher(None, one.split(), other.split()).ratio() >= 0.75


def message_of(move: Move) -> str:
    """The error's words, on one line and with no control characters."""
    assert move.step
    result = json_or_text(move.step.result.text)
    text = " ".join(_said(result)) if isinstance(result, dict) else ""
    lines = (text or (result if isinstance(result, str) else move.result)).strip().splitlines() or [""]
    # A traceback's message is its last line. A validator indents its own, under the name of the field.
    indented = [line for line in lines if line.startswith(" ") and _ADVICE.search(line)] if len(lines) < 9 else []
    said = lines[-1] if lines[0].startswith("Traceback") else " ".join(indented[:1] or lines)
    return printable(" ".join(said[:_LONGEST_MESSAGE].split()))


def _said(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict) and depth < 3:
        for key, inner in value.items():
            if isinstance(inner, list) and inner and all(isinstance(entry, str) for entry in inner):
                yield f"{key}: {', '.join(inner)}"
            elif key in _MESSAGE_KEYS or (isinstance(inner, str) and " " in inner):
                yield from _said(inner[0] if isinstance(inner, list) and inner else inner, depth + 1)


def _signature(move: Move) -> str:
    return re.sub(rf"\S*{GAP}\S*", GAP, _FIGURES.sub(GAP, _without_arguments(message_of(move), move)))


def _without_arguments(text: str, move: Move) -> str:
    for value in sorted(move.args.values(), key=lambda value: -len(as_text(value))):
        text = _echo(value).sub(GAP, text, count=1)
    return text


def _echo(value: Any) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(as_text(value)[:_LONGEST_MESSAGE] or GAP)}(?!\w)")


def _acts(move: Move) -> bool:
    purpose = purpose_of(move.call) if move.call else None
    return purpose is not None and (purpose.changes or purpose.intent not in ("think", "other"))


def _fix(broken: Move) -> Fix | None:
    moves = broken.trajectory.moves
    later = moves[moves.index(broken) + 1 :][:_SOON]
    for at, move in enumerate(later):
        if move.tool == broken.tool and move.worked and move.turn > broken.turn:
            # A tool that had been called already, or that only thinks or computes, was not what the call lacked.
            before = {broken.tool, *(step.call.name for step in broken.earlier_steps if step.appearance != "error")}
            between = (each.tool for each in later[:at] if each.tool not in before and each.worked and _acts(each))
            return Fix(broken, move, tuple(dict.fromkeys(between)))
    return None
