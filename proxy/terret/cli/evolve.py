"""`terret evolve`."""

import os
import shlex
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from terret.cli.model_options import model_options, models_of
from terret.cli.options import FOLDER, option, policies_option, skills_option, store_option
from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.printable import printable
from terret.offline.evolve.apply import apply, pending, undo
from terret.offline.evolve.benchmark import Benchmark, benchmarked
from terret.offline.evolve.out_folder import DIFF, RECORD, Folders, check_out, write_out
from terret.offline.evolve.policy_text import evidence_line
from terret.offline.evolve.proposals import RunRecord
from terret.offline.evolve.proposer import Proposer
from terret.offline.opening import open_store
from terret.offline.trajectories import cases_of
from terret.policy.loading import load

if TYPE_CHECKING:
    from click._termui_impl import ProgressBar

NEWEST = 3000
_GROUPS, _WIDTH, _STEPS = 12, 200, 1000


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
    run = _evolved(store, base, asked)
    if evaluate:
        with _bar("Evaluating", max_calls) as bar:
            run = benchmarked(run, Benchmark(evaluate, base, max_calls, lambda: bar.update(1)))
    write_out(run, out, *base)
    run = _shown_in_console(run, store)
    return click.echo("\n".join(map(printable, _lines(run, out, base))))


def _bar(label: str, length: int) -> "ProgressBar[int]":
    return click.progressbar(length=length, label=label, file=sys.stderr, hidden=not sys.stderr.isatty())


def _evolved(store: str | None, base: Folders, proposer: Proposer | None) -> RunRecord:
    # The matrices are small, so more threads only contend.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from terret.offline.evolve.pipeline import NO_REWARDS, evolve

    snapshot = load(*base)
    with open_store(store) as opened:
        # Rewards are what it learns most from, so unrewarded traffic must not crowd them out.
        episodes = list(islice(opened.episodes(rewarded=True, newest=True), NEWEST))
        others = (episode for episode in opened.episodes(newest=True) if episode.reward is None)
        episodes += islice(others, NEWEST - len(episodes))
    with _bar("Evolving", _STEPS) as bar:
        done = 0.0

        def advance(share: float) -> None:
            nonlocal done
            done += share
            bar.update(int(done * _STEPS) - bar.pos)

        run = evolve(cases_of(reversed(episodes), snapshot), snapshot, proposer, advance)
    if NO_REWARDS in run.remarks and all(proposal.verdict == "rejected" for proposal in run.proposals):
        raise UserError(f"{NO_REWARDS} No error recurs either, so nothing was written.")
    return (
        replace(run, remarks=(*run.remarks, f"Only the newest {NEWEST:,} episodes were read."))
        if len(episodes) == NEWEST
        else run
    )


def _shown_in_console(run: RunRecord, store: str | None) -> RunRecord:
    try:
        with open_store(store) as opened:
            opened.add_run(dumps(run))
    except UserError as error:
        return replace(run, remarks=(*run.remarks, f"The console will not show this run. {error}"))
    return run


def _apply(out: Path, live: Folders, approved: bool) -> None:
    click.echo("\n".join(map(printable, pending(out).split("\n"))))
    if not approved:
        click.confirm(f"Add these files to {live.policies} and {live.skills}?", abort=True)
    added = " and ".join(map(str, apply(out, live)))
    click.echo(f"Added {added}. Take it back with: terret evolve --out {shlex.quote(str(out))} --undo")


def _lines(run: RunRecord, out: Path, base: Folders) -> Iterator[str]:
    results = f"{run.successes:,} succeeded, {run.failures:,} failed"
    yield f"Read {run.episodes:,} episodes of {run.tasks:,} tasks: {results}."
    if run.groups:
        yield from ("", "Recurring failures", f"  episodes  tasks  {'layer':<12} what")
    for group in run.groups[:_GROUPS]:
        title = shorten(group.title, 110, placeholder=" …")
        yield f"  {group.episodes:>8,}  {group.tasks:>5,}  {group.layer or '-':<12} {title}"
    titles = {"kept": "Kept", "untested": "Untested: these only change the prompt, which --evaluate can judge"}
    for verdict, title in titles.items():
        if proposals := [proposal for proposal in run.proposals if proposal.verdict == verdict]:
            yield from ("", title)
        for proposal in proposals:
            yield f"  {shorten(proposal.edit.summary, _WIDTH, placeholder=' …')}"
            yield f"      {proposal.edit.name} ({proposal.edit.layer}): {evidence_line(proposal)}"
    rejected = sum(proposal.verdict == "rejected" for proposal in run.proposals)
    yield from ("", *run.remarks, f"Rejected: {rejected}. The reasons are in {out / RECORD}.")
    if rejected == len(run.proposals):
        yield f"No edit passed, so {out} holds only what you had. More tasks would give more to go on."
        return
    yield f"Read them:   {out / DIFF}"
    yield f"Try them:    terret serve {_flags(Folders.inside(out))}"
    yield f"Apply them:  terret evolve --out {shlex.quote(str(out))} --apply {_flags(base)}"


def _flags(folders: Folders) -> str:
    return shlex.join(["--policies", str(folders.policies), "--skills", str(folders.skills)])
