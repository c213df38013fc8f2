"""Errors that recur, and the calls that then worked."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from terret.core.jsontext import dumps_text
from terret.core.printable import printable
from terret.offline.evolve.rules.shapes import escaped
from terret.offline.trajectories import Case, Site
from terret.policy.cel.values import as_text

GAP = "…"
_LONGEST_MESSAGE, _SOON, _EXAMPLES, _LONGEST_VALUE = 300, 5, 3, 60
_COMMON, _MOST_KINDS = 3, 50
_MESSAGE_KEYS = ("error", "errors", "code", "message", "detail", "reason", "hint")
_COMPLAINT = re.compile(
    rf"(?i)^(?:error: )?(?:invalid|unknown|malformed|bad)(?: \w+){{1,3}}(?:[.:]| {GAP}) (?=\w+ \w+ )"
)
_EXAMPLE = re.compile(r",? (?:such as|e\.g\.|for example|like) ['\"]?([\w#-]+)['\"]?")
_ADVICE = re.compile(r"(?i)\b(?:must|should|use|expected|(?:starts?|begins?) with|one of)\b")
_FIGURES = re.compile(r"\S*\d\S*")


class Fix(NamedTuple):
    """A call that failed, the next of its tool that worked, and the tools that were called in between."""

    broken: Site
    fixed: Site
    between: tuple[str, ...]

    def changes(self) -> dict[str, tuple[Any, Any]]:
        old, new = self.broken.args, self.fixed.args
        return {key: (old.get(key), new.get(key)) for key in {**old, **new} if old.get(key) != new.get(key)}


@dataclass(frozen=True, eq=False)
class ErrorCluster:
    """One tool's error, in whatever values it was met."""

    tool: str
    sites: Sequence[Site]

    @cached_property
    def message(self) -> str:
        """The words that most of its messages share, with a gap for each run of those that differ."""
        first, *rest = (message_of(site).split() for site in self.sites)
        counts = Counter(word for words in (first, *rest) for word in set(words))
        shared = {word for word in first if counts[word] > 0.8 * len(self.sites)}
        return re.sub(f"{GAP}( {GAP})+", GAP, " ".join(word if word in shared else GAP for word in first))

    @cached_property
    def lesson(self) -> str:
        """The message as advice. A weak model pastes what it reads, so what it was seen to paste is left out."""
        pasted = Counter(
            value
            for site in self.sites
            if site.case.failed
            for value in {
                as_text(v) for later in site.case.sites if later.turn > site.turn for v in later.args.values()
            }
        )
        lesson = _COMPLAINT.sub("", self.message)
        return _EXAMPLE.sub(lambda example: "" if pasted[example[1]] > 1 else example[0], lesson)

    @property
    def advises(self) -> bool:
        return GAP not in self.lesson and bool(_ADVICE.search(self.lesson))

    @property
    def is_transient(self) -> bool:
        """The very same call works a moment later."""
        return sum(not (fix.changes() or fix.between) for fix in self.fixes) > 0.6 * len(self.fixes)

    @cached_property
    def pattern(self) -> str:
        """The longest run of its words that every result holds as it is, whatever JSON escapes."""
        pieces = map(str.split, self.message.replace('"', GAP).replace("\\", GAP).split(GAP))
        texts = [site.done.text for site in self.sites if site.done]
        runs = [" ".join(words[a:b]) for words in pieces for b in range(len(words) + 1) for a in range(b)]
        longest = sorted((run for run in runs if len(run) > 5), key=len, reverse=True)
        return escaped(next((run for run in longest if all(run in text for text in texts)), ""))

    @cached_property
    def other_tool(self) -> str:
        """The one other tool on offer that it names, if it names one as a tool and not as a plain word."""
        names = [name for name in self.sites[0].offered if name != self.tool]
        calling = r"(?i)\b(?:call|run|use|try|with|via|by)\w* (?:the )?['\"`]?"
        named = [n for n in names if re.search(rf"{calling if n.isalpha() else ''}\b{re.escape(n)}\b", self.message)]
        return named[0] if len(named) == 1 else ""

    @property
    def title(self) -> str:
        return f"{self.tool}: {self.message}"

    @cached_property
    def arguments(self) -> list[str]:
        """Those that it is about: it names them, or else echoes their values, or else a change to them mends it."""
        keys = list(dict.fromkeys(key for site in self.sites for key in site.args))
        words = re.findall(r"[a-z0-9]+", self.message.lower())
        named = [
            key for key in keys if " ".join(re.findall(r"[a-z0-9]+", key.lower())) in " ".join(words) and len(key) > 2
        ]
        echoes = Counter(
            key for site in self.sites for key, value in site.args.items() if _echo(value).search(message_of(site))
        )
        changed = Counter(key for fix in self.fixes for key in fix.changes())
        echoed = [key for key, count in echoes.items() if count > 0.8 * len(self.sites)]
        fixed = [key for key, count in changed.items() if count > 0.8 * len(self.fixes)]
        return [key for key in fixed if key in named + echoed] or named or echoed or fixed

    @property
    def about(self) -> str:
        return " ".join([self.message, *self.arguments])

    @cached_property
    def fixes(self) -> list[Fix]:
        found = {fix.fixed: fix for site in reversed(self.sites) if (fix := _fix(site))}
        return list(found.values())[::-1]

    def examples(self, key: str) -> str:
        """From episodes that did not fail, since a call that merely runs may be a wrong one."""
        changes = (fix.changes().get(key) for fix in self.fixes if not fix.broken.case.failed)
        pairs = Counter(
            (dumps_text(old), dumps_text(new)) for old, new in filter(None, changes) if _instructs(old, new)
        )
        short = [f"{new}, not {old}" for (old, new), _ in pairs.most_common() if len(old + new) <= 2 * _LONGEST_VALUE]
        return f"For example: {'; '.join(short[:_EXAMPLES])}." if short else ""


def recurring_errors(cases: Sequence[Case]) -> list[ErrorCluster]:
    """Those of two tasks or more, the commonest first."""
    clusters = cluster_errors([site for case in cases for site in case.sites if site.erred])
    return [cluster for cluster in clusters if len({site.case.task for site in cluster.sites}) > 1]


def cluster_errors(sites: Sequence[Site]) -> list[ErrorCluster]:
    """By message, less the values in it. Rare ones that differ in a word or two, such as a status, are one."""
    exact = defaultdict[tuple[str, str], list[Site]](list)
    for site in sites:
        exact[site.tool, _signature(site)].append(site)
    groups: dict[tuple[str, str], list[Site]] = {}
    for key, members in sorted(exact.items(), key=lambda entry: -len(entry[1])):
        rare = len({site.case.task for site in members}) < _COMMON
        similar = (
            other for other in islice(groups, _MOST_KINDS) if rare and other[0] == key[0] and _similar(other[1], key[1])
        )
        groups.setdefault(next(similar, key), []).extend(members)
    return sorted(
        (ErrorCluster(tool, members) for (tool, _), members in groups.items()), key=lambda each: -len(each.sites)
    )


def _similar(one: str, other: str) -> bool:
    return SequenceMatcher(None, one.split(), other.split()).ratio() >= 0.75


def message_of(site: Site) -> str:
    """On one line, and with nothing in it that a file could not hold."""
    assert site.done
    result = site.done.result
    text = " ".join(_said(result)) if isinstance(result, dict) else ""
    lines = (text or (result if isinstance(result, str) else site.done.text)).strip().splitlines() or [""]
    # A traceback ends with its point.
    said = lines[-1] if lines[0].startswith("Traceback") else " ".join(lines)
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


def _signature(site: Site) -> str:
    text = message_of(site)
    for value in sorted(site.args.values(), key=lambda value: -len(as_text(value))):
        text = _echo(value).sub(GAP, text, count=1)
    return re.sub(rf"\S*{GAP}\S*", GAP, _FIGURES.sub(GAP, text))


def _echo(value: Any) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(as_text(value)[:_LONGEST_MESSAGE] or GAP)}(?!\w)")


def _instructs(old: Any, new: Any) -> bool:
    """A mistyped digit says nothing about the next call."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return old is not None and new is not None
    before, after = (sorted(re.findall(r"\d+", text)) for text in (old, new))
    mistyped = before != after and sorted(map(len, before)) == sorted(map(len, after))
    return not mistyped and re.sub(r"\d", "0", old) != re.sub(r"\d", "0", new)


def _fix(broken: Site) -> Fix | None:
    sites = broken.case.sites
    later = sites[sites.index(broken) + 1 :][:_SOON]
    for at, site in enumerate(later):
        if site.tool == broken.tool and site.worked and site.turn > broken.turn:
            between = (other.tool for other in later[:at] if other.tool not in ("", broken.tool) and other.worked)
            return Fix(broken, site, tuple(dict.fromkeys(between)))
    return None
