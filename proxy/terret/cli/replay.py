"""`terret replay`."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten

import click

from terret.cli.options import option, policies_option, skills_option, store_option
from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.printable import printable
from terret.offline.opening import open_store
from terret.offline.replay.summary import RESULTS, EpisodeStepIn, ReplaySummary, by_rule, challenged, replay_all
from terret.offline.tables import table
from terret.offline.unlisted_tools import with_tools_offered
from terret.policy.loading import load

_EXISTING = click.Path(exists=True, file_okay=False, path_type=Path)
_SHARE = click.FloatRange(0, 1)
_PLACES = 10


@click.command("replay")
@store_option
@policies_option
@skills_option
@option("--against", type=_EXISTING, help="Another folder of policies. Show only what differs from it.")
@option("--max-successes", type=_SHARE, help="Exit with 1 if a larger share of successes is challenged.")
@option("--min-failures", type=_SHARE, help="Exit with 1 if a smaller share of failures is challenged.")
@option("--all", "everything", is_flag=True, help="List every step-in, and not only the first few.")
@option("--json", "as_json", is_flag=True, help="Print every step-in as JSON.")
def command(
    store: str | None,
    policies: Path,
    skills: Path,
    against: Path | None,
    max_successes: float | None,
    min_failures: float | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Run policies over stored episodes, with no model, and show where they would step in.

    An episode is challenged if one of its drafts would get a retry, a check or a denial.
    """
    if any(limit and math.isnan(limit) for limit in (max_successes, min_failures)):
        raise click.UsageError("A share is a number from 0 to 1.")
    snapshot, other = load(policies, skills), load(against, skills) if against else None
    with open_store(store) as opened:
        stored, count = with_tools_offered(opened.episodes), opened.overview().episodes
        with click.progressbar(stored, count, "Replaying", file=sys.stderr, hidden=not sys.stderr.isatty()) as episodes:
            replayed = replay_all(episodes, snapshot, other)
    if not any(replayed.episodes.values()):
        cause = "keeps no content" if replayed.without_content else "has no episodes"
        raise UserError(f"The store {cause}, so there is nothing to replay. Fill it with `terret serve` or `import`.")
    click.echo(dumps(replayed) if as_json else "\n".join(map(printable, _lines(replayed, against, everything))))
    if broken := list(_broken_limits(replayed, max_successes, min_failures)):
        raise UserError(" ".join(broken))


def _lines(replayed: ReplaySummary, against: Path | None, everything: bool) -> Iterator[str]:
    succeeded, failed, unrewarded = (replayed.episodes[result] for result in RESULTS)
    results = f"{succeeded:,} succeeded, {failed:,} failed and {unrewarded:,} have no reward"
    yield f"Replayed {replayed.turns:,} turns. Of their episodes, {results}."
    if replayed.without_content:
        yield f"Left out: {replayed.without_content:,} episodes that were stored without content."
    if not replayed.added and not replayed.removed:
        yield "The two step in at the same places." if against else "Nothing would step in."
    sections = {
        f"New since {against}" if against else "Step-ins": replayed.added,
        f"Only in {against}": replayed.removed,
    }
    for title, found in sections.items():
        if found:
            yield from ("", f"{title}, by the episodes that they touch", *_table(found, replayed), "")
            yield from _places(found, everything)


def _table(found: list[EpisodeStepIn], replayed: ReplaySummary) -> list[str]:
    rows = [(*key, *(f"{counts[result]:,}" for result in RESULTS)) for key, counts in by_rule(found).items()]
    rows.append(("", "", "challenged", *(f"{challenged(found, r):,} of {replayed.episodes[r]:,}" for r in RESULTS)))
    return table(("layer", "action", "rule", *RESULTS), rows, "<<<>>>")


def _places(found: list[EpisodeStepIn], everything: bool) -> Iterator[str]:
    """A challenge to a success is what a policy's author must look at first."""
    ranked = sorted(found, key=lambda each: (not each.challenges, RESULTS.index(each.result)))
    for each in found if everything else ranked[:_PLACES]:
        step = each.step_in
        what = " ".join(filter(None, (step.action, step.tool, f"({step.rule or step.kind})")))
        yield f"  {each.episode} ({each.result}), turn {step.turn + 1}: {what}"
        yield f"      {shorten(step.text[:1000], 160, placeholder=' …')}"
    if not everything and len(found) > _PLACES:
        yield f"  … and {len(found) - _PLACES:,} more, which --all lists."


def _broken_limits(replayed: ReplaySummary, most: float | None, least: float | None) -> Iterator[str]:
    """A gate with nothing to measure must not pass."""
    successes, failures = replayed.episodes["success"], replayed.episodes["failure"]
    if most is not None and not successes:
        yield "--max-successes needs episodes that succeeded, and the store has none."
    elif most is not None and (count := challenged(replayed.added, "success")) / successes > most:
        yield f"{count:,} of {successes:,} successes are challenged, which is over --max-successes {most:g}."
    if least is not None and not failures:
        yield "--min-failures needs episodes that failed, and the store has none."
    elif least is not None and (count := challenged(replayed.added, "failure")) / failures < least:
        yield f"{count:,} of {failures:,} failures are challenged, which is under --min-failures {least:g}."
