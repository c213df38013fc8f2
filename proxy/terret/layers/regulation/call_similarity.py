"""Whether calls that differ ask about different things, or about one thing in different words.

The best sign is where the words come from. Items on a checklist were given by the user or by an earlier result, or
are numbered. Rewordings are the model's own, and overlap.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct

from terret.layers.history.intents import COMMAND_KEYS, STATEMENT, bare
from terret.layers.regulation.result_similarity import alike, same_error
from terret.layers.regulation.window import RecentStep, Window
from terret.policy.library.stopwords import STOP_WORDS
from terret.policy.library.words import ENGLISH, words_of

COMPARED = 8
"""The latest calls of a run that are compared."""
LONGEST_VALUE = 300
LONGEST_SOURCE = 20_000
LONGEST_MASKED = 2000
ROOT = 5
"""Words that begin with the same five letters are taken for one."""

_OPTIONS = re.compile(r"limit|top_?[kn]|k|n|max_?\w+|num_\w+|\w*size|timeout\w*|threshold|sort\w*")
_QUERY_KEYS = frozenset({"query", "q", "topic", "search", "search_term", "term", "keyword", "keywords", "question"})
_HOST_KEYS = ("host", "hostname", "server", "domain", "ip", "port")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_QUOTED = re.compile(r"'([^']+)'|\"([^\"]+)\"")
_DIGIT = re.compile(r"\d")
_BETWEEN_ITEMS = re.compile(r"[,;|\n、，]| (?:and|or|und|oder|y|et|ou|и) ")


class _Subject(Struct, frozen=True):
    """What sets one call apart from the others of its run."""

    values: frozenset[str]
    words: dict[str, str]
    """By root."""


def values_of(arguments: dict[str, Any]) -> set[str]:
    return {value for key, item in arguments.items() if not _OPTIONS.fullmatch(key) for value in _texts(key, item, 3)}


def _texts(key: str, value: Any, depth: int) -> Iterator[str]:
    if key in COMMAND_KEYS and isinstance(value, list):
        value = " ".join(map(str, value))
    if isinstance(value, dict | list):
        for item in list(value.values() if isinstance(value, dict) else value)[: 20 if depth else 0]:
            yield from _texts("", item, depth - 1)
    elif isinstance(value, str) and (key in COMMAND_KEYS or STATEMENT.match(value)):
        yield from _operands(bare(value[:LONGEST_VALUE]))
    elif value != "" and not isinstance(value, bool):
        yield str(value)[:LONGEST_VALUE]


def _operands(command: str) -> list[str]:
    quoted = [single or double for single, double in _QUOTED.findall(command)]
    return quoted or [word for word in command.split()[1:] if not word.startswith("-")]


def _subjects(steps: Sequence[RecentStep]) -> list[_Subject]:
    calls = [values_of(step.arguments) for step in list({step.key: step for step in steps}.values())[:COMPARED]]
    shared = set.intersection(*calls)
    return [_Subject(frozenset(map(str.lower, values - shared)), _words(values - shared)) for values in calls]


def _words(values: set[str]) -> dict[str, str]:
    words = words_of(_HUMP.sub(" ", " ".join(sorted(map(_telling_part, values)))))
    return {word if _DIGIT.search(word) else word[:ROOT]: word for word in words if word not in STOP_WORDS[ENGLISH]}


def _telling_part(value: str) -> str:
    """A query string that only defeats a cache says nothing of the subject."""
    return re.sub(r"[?&](?:v|t|_|cb|nocache|retry|attempt)=\w*", "", value)


def is_checklist(steps: Sequence[RecentStep], window: Window, *, numbered: bool = True) -> bool:
    """At least half of the calls ask about an item of their own: one that was given or, if allowed, a number."""
    subjects = _subjects(steps)
    answers = {step.text for step in steps}
    sources = [*window.asked, *(text for text in window.sources if text not in answers)]
    given = "\n".join(text[:LONGEST_SOURCE] for text in sources).casefold()
    spread = Counter(root for subject in subjects for root in subject.words)
    counted, places = 0, []
    for subject in subjects:
        own = [word for root, word in subject.words.items() if spread[root] == 1]
        apart = not any(subject.words.keys() <= other.words.keys() for other in subjects if other is not subject)
        if numbered and own and all(map(_DIGIT.search, own)):
            counted += 1
        elif own and all(word in given or (numbered and _DIGIT.search(word)) for word in own):
            places.append(max(map(given.find, own)))
        elif apart and subject.values and all(value in given for value in subject.values):
            places.append(max(map(given.find, subject.values)))
    # Queries may each take other words from one long question. Items stand apart in it, as in a list.
    joined = sum(not _BETWEEN_ITEMS.search(given, *pair) for pair in pairwise(sorted(places)))
    return 2 * (counted + len(places) - joined * is_free_text(steps[0])) >= len(subjects) > 1


def overlap(steps: Sequence[RecentStep]) -> bool:
    """Most of the calls say in other words what another says, or differ only in their options."""
    subjects = _subjects(steps)
    return 2 * sum(any(_reworded(one, other) for other in subjects if other is not one) for one in subjects) > len(
        subjects
    )


def asks_one_thing(steps: Sequence[RecentStep]) -> bool:
    """The calls are requests in sentences, about one subject, and not one sentence with another item each time."""
    requests = [max(values_of(step.arguments), key=len, default="") for step in steps[:COMPARED]]
    if any(len(request.split()) < 3 for request in requests):
        return False
    roots = [_words({request}).keys() for request in requests]
    spread = Counter(root for each in roots for root in each)
    shared = {root for root, count in spread.items() if 3 * count >= 2 * len(roots)}
    openings = {tuple(request.lower().split()[:2]) for request in requests}
    return len(shared) >= 2 and 2 * len(openings) > len(requests)


def _reworded(one: _Subject, other: _Subject) -> bool:
    ours, theirs = (
        _words({_last_part(value) for value in a.values - b.values}) for a, b in ((one, other), (other, one))
    )
    return one.words.keys() == other.words.keys() or any(root.isalpha() for root in ours.keys() & theirs.keys())


def _last_part(value: str) -> str:
    """Files in one folder and addresses at one domain are not rewordings of each other."""
    if " " in value:
        return value
    name = value.partition("@")[0].rstrip("/").rpartition("/")[2]
    return name.rpartition(".")[0] or name


def is_free_text(step: RecentStep) -> bool:
    return any(isinstance(query := step.arguments.get(key), str) and not STATEMENT.match(query) for key in _QUERY_KEYS)


def resembles(arguments: dict[str, Any], step: RecentStep) -> bool:
    ours, theirs = (_words(values_of(each)).keys() for each in (arguments, step.arguments))
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def same_answer(one: RecentStep, other: RecentStep) -> bool:
    """The results are the same but for noise, and for what they quote of their own calls."""
    if one.distinct.result.media != other.distinct.result.media:
        return False
    if one.text == other.text or max(len(one.text), len(other.text)) > LONGEST_MASKED:
        return alike(one.text, other.text)
    ours, theirs = values_of(one.arguments), values_of(other.arguments)
    same = same_error if one.appearance == other.appearance == "error" else alike
    return same(_masked(one.text, ours - theirs), _masked(other.text, theirs - ours))


def is_about_its_subject(step: RecentStep, other: RecentStep) -> bool:
    """The result quotes what sets this call apart from the other, or comes from a host of its own."""
    if any(step.arguments.get(key) != other.arguments.get(key) for key in _HOST_KEYS) or _host(step) != _host(other):
        return True
    return any(
        len(value) > 2 and value in step.text for value in values_of(step.arguments) - values_of(other.arguments)
    )


def _host(step: RecentStep) -> list[str]:
    return str(step.arguments.get("url", "")).split("/", 3)[2:3]


def _masked(text: str, values: set[str]) -> str:
    for value in sorted(values, key=lambda value: (-len(value), value)):
        text = text.replace(value, "\0") if len(value) > 2 else text
    return text
