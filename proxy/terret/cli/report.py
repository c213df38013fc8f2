"""`terret report`."""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from terret.cli.options import option, policies_option, skills_option, store_option
from terret.core.jsontext import dumps
from terret.core.record import DEFAULT_OWNER
from terret.offline.holdout import FEWEST, Arm, Trial
from terret.offline.opening import open_store
from terret.offline.report import MaturitySummary, Report, report
from terret.offline.tables import table
from terret.policy.loading import load
from terret.store.aggregates import Tally
from terret.store.costs import Costs, PerSuccess, Spend
from terret.store.turn_totals import DAY, Totals

_ROWS, _WIDEST = 12, 48


@click.command("report")
@store_option
@policies_option
@skills_option
@option("--days", type=click.FloatRange(0, 36500, min_open=True), help="Only the last so many days.")
@option("--client", metavar="NAME", default="", help="Only this client's episodes.")
@option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
def command(store: str | None, policies: Path, skills: Path, days: float | None, client: str, as_json: bool) -> None:
    """Say what Terret did, what that cost, and whether it helped.

    The policies say which tools are evidence, tests and submissions, for the maturity score.
    """
    if days and math.isnan(days):
        raise click.BadParameter("give a number of days.", param_hint="--days")
    snapshot = load(policies, skills)
    with open_store(store) as opened:
        found = report(opened, time.time() - days * DAY if days else None, snapshot, client)
    click.echo(dumps(found) if as_json else "\n".join(_lines(found)))


def _lines(found: Report) -> Iterator[str]:
    overview = found.overview
    if not overview.turns and not overview.served.turns:
        period = " in that period" if found.since else ""
        whose = f" of the client {found.client}" if found.client else ""
        yield f"The store has no turns{whose}{period}. Send an agent through `terret serve`, or run `terret import`."
        return
    yield f"Episodes: {overview.episodes:,}, with {overview.turns:,} turns. Rewarded: {overview.rewarded:,}."
    yield from _section("Is it helping?", _verdict(found.trial))
    yield from _section("What Terret did", _work(overview.served))
    has_clients = bool(overview.clients.keys() - {"", DEFAULT_OWNER})
    if has_clients:
        yield from _section("Clients", _clients(overview.clients))
    for name, tallies in found.interventions.items():
        if name != "client" or has_clients:
            yield from _section(f"Interventions by {name}", _tallies(name, tallies))
    yield from _section("What it cost", _cost(overview.served))
    yield from _section("In money", _money(found.costs, overview.served))
    yield from _section("Outcomes", _outcomes(found))
    yield from _section("Maturity", _maturity(found.maturity))


def _section(title: str, lines: Iterator[str]) -> Iterator[str]:
    if body := [f"  {line}" for line in lines]:
        yield from ("", click.style(title, bold=True), *body)


def _verdict(trial: Trial | None) -> Iterator[str]:
    if trial is None:
        yield "Only a comparison can say. Serve with --holdout 0.1, and post each episode's reward."
        return
    arms = [_arm("with Terret", trial.harnessed), _arm("held out", trial.held_out)]
    yield from _table(("", "episodes", "rewarded", "mean reward"), arms)
    if trial.lift is None or trial.interval is None:
        yield f"Too early to say: each side needs {FEWEST} rewarded episodes at the least."
        return
    low, high = trial.interval
    reading = "Terret helps." if low > 0 else "Terret does harm." if high < 0 else "That could be chance."
    yield f"Lift in mean reward: {trial.lift:+.3f} (95% interval {low:+.3f} to {high:+.3f}). {reading}"
    if trial.uneven:
        yield "One side reports rewards more often than the other, which can bias this. Reward failed runs too."


def _arm(name: str, arm: Arm) -> tuple[str, ...]:
    return name, f"{arm.episodes:,}", f"{arm.rewarded:,}", "-" if arm.mean_reward is None else f"{arm.mean_reward:.3f}"


def _work(served: Totals) -> Iterator[str]:
    if not served.turns:
        yield "It served none of these turns. `terret replay` shows where it would have stepped in."
        return
    yield f"Turns served: {served.turns:,}. It stepped in on {_share(served.changed, served.turns)}."
    if served.retried:
        valid = _share(served.retried_valid, served.retried)
        yield f"Turns retried: {served.retried:,}, of which {valid} ended in a valid call. Valid is not proof of right."
    if served.checked:
        changed = _share(served.checked_changed, served.checked)
        yield f"Turns checked: {served.checked:,}, of which the model then changed {changed}."
    yield f"Denied in the end: {served.denied:,}. Ended in an error: {served.errors:,}."


def _clients(clients: dict[str, Totals]) -> Iterator[str]:
    rows = [
        (name or "(not recorded)", *(f"{count:,}" for count in (t.turns, t.changed, t.denied, t.errors, t.extra_calls)))
        for name, t in clients.items()
    ]
    return _table(("", "turns", "stepped in", "denied", "errors", "extra calls"), rows)


def _tallies(name: str, tallies: Sequence[Tally]) -> Iterator[str]:
    rows = [
        (
            " ".join(filter(None, [t.layer, t.kind, t.rule, t.tool, t.model, t.client])),
            f"{t.acted:,}",
            f"{t.shadowed:,}",
        )
        for t in tallies
        if getattr(t, name)
    ]
    return _table(("", "acted", "in shadow"), rows)


def _cost(served: Totals) -> Iterator[str]:
    if served.turns:
        tokens = served.prompt_tokens + served.completion_tokens
        yield f"Extra model calls: {served.extra_calls:,}, or {served.extra_calls / served.turns:.2f} a turn."
        spent = f"{_share(served.extra_tokens, tokens)} of {tokens:,}" if tokens else "unknown, as no server gave usage"
        yield f"Tokens spent on them: {spent}."
        yield f"Time spent on them: {served.extra_seconds:,.1f} s of {served.seconds:,.1f} s."
        yield f"Time in Terret's own code: {1000 * served.own_seconds / served.turns:.2f} ms a turn."


def _money(costs: Costs, served: Totals) -> Iterator[str]:
    if costs.total.cost is None and not costs.total.at_least:
        yield "The cost is unknown. Give each model a price under `prices` in the --config file."
        return
    yield from _table(("", "calls", "cost"), [(m, f"{each.calls:,}", _spent(each)) for m, each in costs.models.items()])
    if costs.total.calls:
        yield f"In all: {_spent(costs.total)}. For each success: {_for_each(costs.per_success)}."
    if costs.held_out.episodes:
        yield f"For each success with Terret: {_for_each(costs.harnessed)}. Held out: {_for_each(costs.held_out)}."
    if costs.extra.calls:
        gained = f"Retries made valid: {served.retried_valid:,}. Drafts changed by checks: {served.checked_changed:,}."
        yield f"Terret's extra calls: {_spent(costs.extra)}. {gained}"
    if unpriced := costs.total.unpriced_calls:
        yield f"Calls with no price, or no usage from their server: {unpriced:,}."


def _spent(spend: Spend) -> str:
    return f"at least {_amount(spend.at_least)}" if spend.cost is None and spend.at_least else _amount(spend.cost)


def _for_each(found: PerSuccess) -> str:
    return _amount(found.cost) + f" ({found.successes:,} in {found.episodes:,} episodes)" * bool(found.episodes)


def _amount(cost: float | None) -> str:
    """With three significant digits at the least, so that a small cost is never shown as 0."""
    return "unknown" if cost is None else f"{cost:,.{max(2, 2 - math.floor(math.log10(cost or 1)))}f}"


def _outcomes(found: Report) -> Iterator[str]:
    if not found.quality:
        yield "No episode has a reward. Post them to /terret/api/feedback, or import a benchmark's results."
    rows = [
        (
            row.model or "(no model named)",
            f"{row.rewarded:,}",
            _share(row.successes, row.rewarded),
            f"{row.mean_reward:.3f}",
        )
        for row in found.quality
    ]
    yield from _table(("", "rewarded", "succeeded", "mean reward"), rows)


def _maturity(found: MaturitySummary | None) -> Iterator[str]:
    if found:
        yield f"Score: {found.score:.2f}, over the newest {found.episodes:,} episodes. It rates conduct, not results."
        rows = [(name, f"{applied:,}", _share(seen, applied)) for name, (seen, applied) in found.events.items()]
        yield from _table(("", "applies to", "seen in"), rows)


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})" if whole else f"{part:,}"


def _table(heads: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    shown = [(name[:_WIDEST], *figures) for name, *figures in rows[:_ROWS]]
    lines = table(heads, shown, "<".ljust(len(heads), ">")) if rows else []
    yield from (line.removeprefix("  ") for line in lines)  # the section indents them
    if len(rows) > _ROWS:
        yield f"and {len(rows) - _ROWS:,} more, which --json lists"
