"""`terret evolve`."""

import shlex
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from textwrap import shorten

import click
from msgspec.structs import replace

from terret.cli.model_options import model_options, models_of
from terret.cli.options import FOLDER, option, policies_option, skills_option, store_option
from terret.cli.output import echo_moved, progress
from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.printable import printable
from terret.offline.evolve.apply import apply, pending, undo
from terret.offline.evolve.benchmark import Benchmark, benchmarked
from terret.offline.evolve.out_folder import DIFF, RECORD, Folders, check_out, write_out
from terret.offline.evolve.pipeline import NO_REWARDS, evolve
from terret.offline.evolve.policy_text import evidence_line
from terret.offline.evolve.proposals import RunRecord
from terret.offline.evolve.proposer import Proposer
from terret.offline.opening import open_store
from terret.offline.tables import table
from terret.offline.trajectories import NEWEST, trajectories_of
from terret.policy.loading import load

_GROUPS, _WIDTH = 12, 200


@click.command("evolve")
@store_option
@option("--out", required=True, type=FOLDER, help="The folder to write, with policies/ and skills/ ready to serve.")
@policies_option
@skills_option
@option("--proposer", metavar="MODEL", help="A model that reads episodes and drafts more edits.")
@option("--evaluate", metavar="COMMAND", help="A benchmark that prints a score last. It judges prompt-only edits.")
@model_options(cap=20)
@click.option("--apply", "action", flag_value="apply", help="Show the run in --out, and if you agree, make it live.")
@click.option("--undo", "action", flag_value="undo", help="Take back what --apply added.")
@click.option("--yes", is_flag=True, help="Approve --apply without being asked.")
def command(
    store: str | None,
    out: Path,
    policies: Path,
    skills: Path,
    proposer: str | None,
    evaluate: str | None,
    upstream: str | None,
    config: Path | None,
    max_calls: int,
    action: str | None,
    yes: bool,
) -> None:
    """Propose policies and skills from failed episodes, test each by replay, and write those that pass.

    They are added to a copy of --policies and --skills. Nothing goes live until you run it again with --apply.
    """
    base = Folders(policies, skills)
    if action == "apply":
        return _apply(out, base, yes)
    if action == "undo":
        return click.echo(f"Undone. The files that were live are in {undo(out)}.")
    asked = Proposer(models_of(upstream, config, max_calls, proposer), proposer) if proposer else None
    check_out(out, base)
    began = time.time()
    record = _evolved(store, base, asked)
    if evaluate:
        with progress("Evaluating", max_calls) as advance:
            record = benchmarked(record, Benchmark(evaluate, base, max_calls, lambda: advance(1)))
    echo_moved(write_out(record, out, *base))
    record = _shown_in_console(record, store, began)
    return click.echo("\n".join(map(printable, _lines(record, out, base))))


def _evolved(store: str | None, base: Folders, proposer: Proposer | None) -> RunRecord:
    snapshot = load(*base)
    with open_store(store) as opened:
        # Rewards are what it learns most from, so unrewarded traffic must not crowd them out.
        episodes = list(islice(opened.episodes(rewarded=True, newest=True), NEWEST))
        others = (episode for episode in opened.episodes(newest=True) if episode.reward is None)
        episodes += islice(others, NEWEST - len(episodes))
    with progress("Evolving") as advance:
        record = evolve(trajectories_of(reversed(episodes), snapshot), snapshot, proposer, advance)
    if NO_REWARDS in record.remarks and all(proposal.verdict == "rejected" for proposal in record.proposals):
        raise UserError(f"{NO_REWARDS} No error recurs either, so nothing was written.")
    cut_short = [f"Only the newest {NEWEST:,} episodes were read."] * (len(episodes) == NEWEST)
    return replace(record, remarks=(*record.remarks, *cut_short))


def _shown_in_console(record: RunRecord, store: str | None, began: float) -> RunRecord:
    try:
        with open_store(store) as opened:
            if not opened.add_run(dumps(record), began):
                raise UserError("It may quote an episode that was deleted meanwhile.")
    except UserError as error:
        return replace(record, remarks=(*record.remarks, f"The console will not show this run. {error}"))
    return record


def _apply(out: Path, live: Folders, approved: bool) -> None:
    click.echo("\n".join(map(printable, pending(out).split("\n"))))
    if not approved:
        click.confirm(f"Add these files to {live.policies} and {live.skills}?", abort=True)
    added = " and ".join(map(str, apply(out, live)))
    click.echo(f"Added {added}. Take it back with: terret evolve --out {shlex.quote(str(out))} --undo")


def _lines(record: RunRecord, out: Path, base: Folders) -> Iterator[str]:
    results = f"{record.successes:,} succeeded, {record.failures:,} failed"
    yield f"Read {record.episodes:,} episodes of {record.tasks:,} tasks: {results}."
    if record.groups:
        rows = [
            (f"{group.episodes:,}", f"{group.tasks:,}", group.layer or "-", shorten(group.title, 110, placeholder=" …"))
            for group in record.groups[:_GROUPS]
        ]
        yield from ("", "Recurring failures", *table(("episodes", "tasks", "layer", "what"), rows, ">><<"))
    titles = {"kept": "Kept", "untested": "Untested: these only change the prompt, which --evaluate can judge"}
    for verdict, title in titles.items():
        if proposals := [proposal for proposal in record.proposals if proposal.verdict == verdict]:
            yield from ("", title)
        for proposal in proposals:
            yield f"  {shorten(proposal.edit.summary, _WIDTH, placeholder=' …')}"
            yield f"      {proposal.edit.name} ({proposal.edit.layer}): {evidence_line(proposal)}"
    rejected = sum(proposal.verdict == "rejected" for proposal in record.proposals)
    yield from ("", *record.remarks, f"Rejected: {rejected}. The reasons are in {out / RECORD}.")
    if rejected == len(record.proposals):
        yield f"No edit passed, so {out} holds only what you had. More tasks would give more to go on."
        return
    yield f"Read them:   {out / DIFF}"
    yield f"Try them:    terret serve {_flags(Folders.inside(out))}"
    yield f"Apply them:  terret evolve --out {shlex.quote(str(out))} --apply {_flags(base)}".rstrip()


def _flags(folders: Folders) -> str:
    """A default folder is left out: it need not exist, but a folder that is named must."""
    named = ((name, str(folder)) for name, folder in folders._asdict().items() if folder != Path(name))
    return " ".join(f"--{name} {shlex.quote(folder)}" for name, folder in named)
