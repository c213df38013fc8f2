"""What successes do that failures of the same kind of request do not: steps, procedures, and tools left alone."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence, Set
from itertools import groupby

from terret.offline.evolve.judge import FEWEST_TASKS, LEVEL
from terret.offline.evolve.policy_text import as_template, note_policy, skill_text
from terret.offline.evolve.proposals import Edit, name_of
from terret.offline.evolve.significance import p_value
from terret.offline.trajectories import Case
from terret.policy.library.stopwords import COMMON_WORDS

_MOST_WORDS, _LONGEST_PROCEDURE, _SAMPLE = 60, 8, 30
_ALIKE, _MOST = 0.5, 0.7


def steps_of(case: Case) -> tuple[str, ...]:
    """Its tools, in the order of their first use."""
    return tuple(dict.fromkeys(site.tool for site in case.sites if site.tool and not site.erred))


def _words(case: Case) -> set[str]:
    return set(re.findall(r"\b[^\W\d_]{3,}\b", case.request[:1000].lower()))


def asked_alike(like: Sequence[Case], cases: Sequence[Case]) -> list[Case]:
    asked, others = [_words(case) for case in like[:_SAMPLE]], ((case, _words(case)) for case in cases)
    return [case for case, words in others if any(len(words & w) > _ALIKE * len(words | w) for w in asked)]


def alternative(tool: str, breaches: Sequence[Case], others: Sequence[Case], cases: Sequence[Case]) -> str:
    """The tool that is called in its place, if any, by `others`: successes that managed without it."""
    usual = Counter(
        step for case in cases if case.failed is False and tool in steps_of(case) for step in steps_of(case)
    )
    for step, count in Counter(step for case in others for step in steps_of(case)).most_common():
        rare = sum(step in steps_of(case) for case in breaches) < len(breaches) / 2 and usual[step] <= usual[tool] / 2
        if count >= max(2, _MOST * len(others)) and rare:
            return step
    return ""


def bans(cases: Sequence[Case], tasks: Set[str]) -> Iterator[Edit]:
    """Against a tool that no success uses, where successes show that such requests can be met without it."""
    known = [case for case in cases if case.task in tasks and case.failed is not None]
    tools = Counter(step for case in known for step in steps_of(case))
    for tool in tools:
        users = [case for case in known if tool in steps_of(case)]
        if not all(case.failed for case in users):
            continue
        others = asked_alike(users, [case for case in known if not case.failed])
        if len(others) >= FEWEST_TASKS and (other := alternative(tool, users, others, known)):
            name, note = name_of(tool, "ban"), f"Do not call {tool}. Call {other} instead."
            guard = {"name": name, "tool": tool, "effect": "retry", "say": as_template(note)}
            yield Edit(
                name=name,
                layer="guards",
                kind="ban",
                summary=note,
                policy={**note_policy(tool, note), "guards": [guard]},
                mined_from=tuple(sorted(tasks)),
                tried=len(tools),
            )


def precautions(cases: Sequence[Case]) -> Iterator[Edit]:
    """Steps that some successes do without, so that no guard may ask for them, and yet help beyond chance."""
    steps = {case: steps_of(case) for case in cases}
    pairs = sorted({(a, b) for done in steps.values() for at, b in enumerate(done) for a in done[:at]})
    for first, tool in pairs:
        users = [case for case in cases if tool in steps[case]]
        careless = {case for case in users if first not in steps[case][: steps[case].index(tool)]}
        if p_value(careless, users) * len(pairs) <= LEVEL / 2:
            note = f"Call {first} first, before you call {tool}, and check its result."
            yield Edit(
                name=name_of(tool, first, "note"),
                layer="contract",
                kind="precaution",
                summary=f"{tool}: {note}",
                tool=tool,
                policy=note_policy(tool, note),
                seen=tuple(case.place(0) for case in users if case in careless and case.failed),
            )


def procedures(cases: Sequence[Case]) -> Iterator[Edit]:
    """For requests with some word: the steps that their successes share, if runs that stray from them fail."""
    steps, words = ({case: read(case) for case in cases} for read in (steps_of, _words))
    counts = Counter(word for case in cases for word in sorted(words[case]) if word not in COMMON_WORDS)
    found = []
    for word, _ in counts.most_common(_MOST_WORDS):
        asked = [case for case in cases if word in words[case]]
        ways = Counter(tuple(steps[case]) for case in asked if not case.failed)
        way, count = ways.most_common(1)[0] if ways else ((), 0)
        if 2 <= len(way) <= _LONGEST_PROCEDURE and count >= _MOST * ways.total():
            strays = [case for case in asked if tuple(step for step in steps[case] if step in way) != way]
            found.append((way, p_value(set(strays), asked), word, [case for case in strays if case.failed]))
    for way, alike in groupby(sorted(found, key=lambda entry: entry[:3]), key=lambda entry: entry[0]):
        _, chance, word, strays = next(alike)
        if chance * _MOST_WORDS <= LEVEL / 2:
            yield _skill(word, way, strays)


def _skill(word: str, way: Sequence[str], strays: Collection[Case]) -> Edit:
    name, description = name_of(word, "procedure", unique=way), f'The steps for a request that speaks of "{word}".'
    body = "\n".join(["Take every step, in this order:", *(f"{at}. Call {tool}." for at, tool in enumerate(way, 1))])
    asked = min((case.request for case in strays), key=len)[:300]
    lookup = {"requires": [word], "tools": [way[-1]], "examples": {"finds": [asked]}}
    return Edit(
        name=name,
        layer="skills",
        kind="procedure",
        summary=f'For "{word}": {", then ".join(way)}.',
        skill=skill_text(name, f"{description} Such as: {' '.join(asked.split())}", body, lookup),
        seen=tuple(case.place(0) for case in strays),
    )
