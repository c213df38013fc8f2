"""Edits from the tools that successes and failures call: a tool to avoid, a step to add, a procedure."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence, Set
from itertools import groupby

from terret.offline.evolve.judge import FEWEST_TASKS, LEVEL
from terret.offline.evolve.policy_text import as_template, note_policy, skill_text
from terret.offline.evolve.privacy import public_tokens
from terret.offline.evolve.proposals import Edit, name_of
from terret.offline.evolve.significance import p_value
from terret.offline.trajectories import Trajectory
from terret.policy.library.stopwords import COMMON_WORDS

_MOST_WORDS, _LONGEST_PROCEDURE, _SAMPLE = 60, 8, 30
_ALIKE, _MOST = 0.5, 0.7


def _tools_used(run: Trajectory) -> tuple[str, ...]:
    """Its tools, in the order of their first use."""
    return tuple(dict.fromkeys(move.tool for move in run.moves if move.tool and not move.erred))


def _words(run: Trajectory) -> set[str]:
    return set(re.findall(r"\b[^\W\d_]{3,}\b", run.request[:1000].lower()))


def _with_similar_request(like: Sequence[Trajectory], runs: Sequence[Trajectory]) -> list[Trajectory]:
    asked, others = ([_words(run) for run in like[:_SAMPLE]], ((run, _words(run)) for run in runs))
    return [run for run, words in others if any(len(words & w) > _ALIKE * len(words | w) for w in asked)]


def _alternative(
    tool: str, breaches: Sequence[Trajectory], others: Sequence[Trajectory], runs: Sequence[Trajectory]
) -> str:
    """The tool that is called in its place, if any, by `others`: successes that managed without it."""
    usual = Counter(
        step for run in runs if run.failed is False and tool in _tools_used(run) for step in _tools_used(run)
    )
    for step, count in Counter(step for run in others for step in _tools_used(run)).most_common():
        rare = sum(step in _tools_used(run) for run in breaches) < len(breaches) / 2 and usual[step] <= usual[tool] / 2
        if count >= max(2, _MOST * len(others)) and rare:
            return step
    return ""


def bans(runs: Sequence[Trajectory], tasks: Set[str]) -> Iterator[Edit]:
    """Guards against a tool that no success uses, where successes show that such requests can be met without it."""
    known = [run for run in runs if run.task in tasks and run.failed is not None]
    tools = Counter(step for run in known for step in _tools_used(run))
    for tool in tools:
        users = [run for run in known if tool in _tools_used(run)]
        if not all(run.failed for run in users):
            continue
        others = _with_similar_request(users, [run for run in known if not run.failed])
        if len(others) >= FEWEST_TASKS and (other := _alternative(tool, users, others, known)):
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


def precautions(runs: Sequence[Trajectory]) -> Iterator[Edit]:
    """Notes that advise one call before another, where the runs that leave it out fail more than by chance."""
    steps = {run: _tools_used(run) for run in runs}
    pairs = sorted({(a, b) for done in steps.values() for at, b in enumerate(done) for a in done[:at]})
    for first, tool in pairs:
        users = [run for run in runs if tool in steps[run]]
        careless = {run for run in users if first not in steps[run][: steps[run].index(tool)]}
        if p_value(careless, users) * len(pairs) <= LEVEL / 2:
            note = f"Call {first} first, before you call {tool}, and check its result."
            yield Edit(
                name=name_of(tool, first, "note"),
                layer="contract",
                kind="precaution",
                summary=f"{tool}: {note}",
                tool=tool,
                policy=note_policy(tool, note),
                seen=tuple(run.place(0) for run in users if run in careless and run.failed),
            )


def procedures(runs: Sequence[Trajectory]) -> Iterator[Edit]:
    """Skills for requests that hold some word: the steps that successes share, if runs that deviate fail."""
    steps, words = {run: _tools_used(run) for run in runs}, {run: _words(run) for run in runs}
    # The word names the skill, so it must be one of the tools' own, and not a customer's name.
    topics = ((words[run] & public_tokens(run.last_call)).difference(COMMON_WORDS) for run in runs if run.moves)
    counts = Counter(word for some in topics for word in sorted(some))
    found = []
    for word, _ in counts.most_common(_MOST_WORDS):
        asked = [run for run in runs if word in words[run]]
        orders = Counter(tuple(steps[run]) for run in asked if not run.failed)
        order, count = orders.most_common(1)[0] if orders else ((), 0)
        if 2 <= len(order) <= _LONGEST_PROCEDURE and count >= _MOST * orders.total():
            deviating = [run for run in asked if tuple(step for step in steps[run] if step in order) != order]
            found.append((order, p_value(set(deviating), asked), word, [run for run in deviating if run.failed]))
    for order, alike in groupby(sorted(found, key=lambda entry: entry[:3]), key=lambda entry: entry[0]):
        _, chance, word, deviating = next(alike)
        if chance * _MOST_WORDS <= LEVEL / 2:
            yield _skill(word, order, deviating)


def _skill(word: str, order: Sequence[str], deviating: Collection[Trajectory]) -> Edit:
    name, description = name_of(word, "procedure", unique=order), f'The steps for a request that speaks of "{word}".'
    body = "\n".join(["Take every step, in this order:", *(f"{at}. Call {tool}." for at, tool in enumerate(order, 1))])
    lookup = {"requires": [word], "tools": [order[-1]]}
    return Edit(
        name=name,
        layer="skills",
        kind="procedure",
        summary=f'For "{word}": {", then ".join(order)}.',
        skill=skill_text(name, description, body, lookup),
        seen=tuple(run.place(0) for run in deviating),
    )
