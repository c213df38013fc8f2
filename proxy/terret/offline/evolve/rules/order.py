"""Conditions on what has been called before."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from terret.layers.guards.consent import says_yes
from terret.offline.evolve.rules.columns import FEWEST_ROWS, Condition, mask
from terret.offline.evolve.rules.terms import keys_of, literal, member
from terret.offline.trajectories import ANSWER, Site

_MOST_TOOLS, _MOST_CALLS = 20, 5


def order_conditions(tool: str, sites: Sequence[Site]) -> Iterator[Condition]:
    earlier = Counter(name for site in sites for name in dict.fromkeys(done.tool for done in site.before if done.ok))
    others = [name for name, _ in earlier.most_common(_MOST_TOOLS) if name]
    act, everywhere = _act(tool), np.ones(len(sites), dtype=np.bool_)
    if tool != ANSWER:
        yield from _on_the_same_thing(tool, sites)
        yield from _on_repeats(tool, sites)
        demand = f"Before {act}, tell the user what you are about to do, and get their explicit confirmation (yes)."
        yield Condition("order", "confirmed()", mask(map(_confirmed, sites)), everywhere, demand)
    good = {name: np.array([_last(site, name, ok=True) for site in sites]) for name in others}
    for name in (name for name in others if name != tool):
        yield (first := called_first(name, tool, sites))
        if tool != ANSWER:
            demand = f"Do not call {tool} after {name}: {tool} must come first."
            yield Condition("sequence", f"!{first.cel}", ~first.holds, everywhere, demand, tools=(name,))
    ran = {name: np.array([_last(site, name, ok=False) for site in sites]) for name in others}
    for name, since in permutations(others, 2):
        cel, fresh = f"called_since({literal(name)}, {literal(since)})", (good[since] < 0) | (ran[name] > good[since])
        if since == tool:
            cel, fresh = f"called({literal(name)}) && {cel}", fresh & (good[name] >= 0)
            yield Condition(
                "order", cel, fresh, everywhere, f"Call {name} afresh each time before {act}.", tools=(name,)
            )
        elif name != tool:
            demand = f"After {since}, call {name} before {act}."
            yield Condition(
                "sequence", cel, fresh, everywhere, demand, tools=(name, since), witness=fresh & (good[since] >= 0)
            )


def called_first(name: str, tool: str, sites: Sequence[Site]) -> Condition:
    called = mask(_last(site, name, ok=True) >= 0 for site in sites)
    demand, says = f"Call {name} first, before {_act(tool)}.", f"you have called {name}"
    return Condition("order", f"called({literal(name)})", called, np.ones_like(called), demand, says, tools=(name,))


def _act(tool: str) -> str:
    return "you answer" if tool == ANSWER else f"you call {tool}"


def _on_the_same_thing(tool: str, sites: Sequence[Site]) -> Iterator[Condition]:
    links = [_links(site) for site in sites]
    for (name, theirs, ours), count in Counter(link for found in links for link in found).most_common(_MOST_TOOLS):
        if count < FEWEST_ROWS:
            break
        same = literal(ours) if theirs == ours else f"{{{literal(theirs)}: {member('args', ours)}}}"
        cel, called = f"called({literal(name)}, {same})", mask((name, theirs, ours) in found for found in links)
        known = mask(ours in site.args for site in sites)
        if name == tool:
            demand = f"Call {tool} only once for the same `{ours}`. It is already done: do not repeat it."
            yield Condition("repeat", f"!{cel}", known & ~called, known, demand)
            continue
        hint = f"Here that is {name} with `{theirs}` {{{{ {member('args', ours)} }}}}."
        demand = f"Call {name} first, for the same `{ours}`, before you call {tool}."
        yield Condition("order", cel, called, known, demand, tools=(name,), hint=hint)
        demand = f"Do not call {tool} after {name} for the same `{ours}`: {tool} must come first."
        yield Condition("sequence", f"!{cel}", known & ~called, known, demand, tools=(name,))


def _links(site: Site) -> dict[tuple[str, str, str], None]:
    """Each earlier tool that was given a value of this call's, with its name for that argument, and this call's."""
    keys = keys_of(site.args).items()
    earlier = ((done.tool, *pair) for done in site.before if done.ok for pair in keys_of(done.args).items())
    return {(name, theirs, ours): None for name, theirs, given in earlier for ours, value in keys if value == given}


def _on_repeats(tool: str, sites: Sequence[Site]) -> Iterator[Condition]:
    everywhere = np.ones(len(sites), dtype=np.bool_)
    demand = f"Do not repeat a {tool} call that has just failed. Read the error, and change the call."
    yield Condition("repeat", "!just_failed()", ~mask(map(_just_failed, sites)), everywhere, demand)
    counts = np.array([sum(done.ok and done.tool == tool for done in site.before) + 1 for site in sites])
    for most in range(1, min(counts.max(), _MOST_CALLS + 1)):
        demand = f"Call {tool} {'only once' if most == 1 else f'at most {most} times'}. Do not repeat it."
        yield Condition("repeat", f"count() <= {most}", counts <= most, everywhere, demand)


def _last(site: Site, tool: str, *, ok: bool) -> int:
    return max((at for at, done in enumerate(site.before) if done.tool == tool and (done.ok or not ok)), default=-1)


def _just_failed(site: Site) -> bool:
    if not site.history or not site.history[-1].results:
        return False
    for done in reversed(site.before):
        if done.ok or (done.tool, done.args) == (site.tool, site.args):
            return not done.ok
    return False


def _confirmed(site: Site) -> bool:
    spoken = [message for message in site.history if message.text and message.role != "system"]
    asked = max((at for at, message in enumerate(spoken) if message.role != "assistant"), default=0)
    return any(message.role == "assistant" for message in spoken[:asked]) and says_yes(spoken[asked].text)
