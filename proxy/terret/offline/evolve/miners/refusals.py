"""Errors that do not look like errors, such as "Nothing happens." or `{"result": "Unlock it first"}`."""

import re
from collections.abc import Iterator, Sequence

from terret.offline.actions import call_at, changes
from terret.offline.evolve.error_clusters import cluster_errors, message_of
from terret.offline.evolve.judge import FEWEST_TASKS
from terret.offline.evolve.proposals import Edit, Evidence, Proposal, name_of
from terret.offline.evolve.reach import NOISE
from terret.offline.trajectories import Case, Site

_LONGEST = 400
_DENIAL = re.compile(
    r"(?i)n't\b|\b(?:not|cannot|nothing|unknown|invalid|wrong|missing|fault|too|must|needs?|requires?|expected|try"
    r"|first|instead|rejected|refused|declined|blocked|unsupported|unavailable|insufficient|exceeds?)\b"
)
_ASSENT = re.compile(r"(?i)^\W*(?:ok|done|success)|successfully|\"(?:ok|success|done)\": ?true")


def refusals(cases: Sequence[Case]) -> Iterator[Proposal]:
    """Short denials from a tool that changes things, which successes never leave as its last word.

    A tool that only reads is left out: its bad news is a fact, and the guards on facts need it.
    """
    passed = [site for case in cases for site in case.sites if site.done and site.done.ok]
    for cluster in cluster_errors(list(filter(_sounds_refused, passed))):
        if not cluster.pattern:
            continue
        own = (site for site in passed if site.tool == cluster.tool)
        met = [site for site in own if site.done and re.search(cluster.pattern, site.done.text)]
        served = [site for site in met if not (site.case.failed or _tried_again(site))]
        tasks, episodes = len({site.case.task for site in met}), len({site.case for site in met})
        if tasks < FEWEST_TASKS or len(served) > NOISE * episodes:
            continue
        outcome = {"tool": cluster.tool, "pattern": cluster.pattern, "counts_as": "error"}
        edit = Edit(
            name=name_of(cluster.tool, "refusal", unique=cluster.pattern),
            layer="regulation",
            kind="outcome",
            summary=f'{cluster.tool}: "{cluster.message}" counts as an error.',
            tool=cluster.tool,
            policy={"regulation": {"outcomes": [outcome]}},
        )
        evidence = Evidence(
            failures=episodes - len(served),
            tasks=tasks,
            false_alarms=len(served),
            fires_at=tuple(site.place for site in met),
        )
        yield Proposal(edit, "kept", "Episodes that get this result make the call again, or fail.", evidence)


def _tried_again(site: Site) -> bool:
    return any(later.tool == site.tool and later.turn > site.turn for later in site.case.sites)


def _sounds_refused(site: Site) -> bool:
    assert site.done
    if len(site.done.text) > _LONGEST or _ASSENT.search(site.done.text) or not _DENIAL.search(message_of(site)):
        return False
    return (call := call_at(site)) is not None and changes(call)
