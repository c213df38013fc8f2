"""`terret evolve`."""

import sys
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from shlex import quote

import click
from msgspec.structs import replace

from terret.cli.evolve_summary import findings_of, summary_of
from terret.cli.model_options import model_options, models_of
from terret.cli.options import FOLDER, option, policies_option, skills_option, store_option
from terret.cli.output import echo_moved, progress
from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.printable import printable
from terret.offline.authoring.saved_requests import read_tools
from terret.offline.evolve.apply import ACCEPTED, apply, pending, undo
from terret.offline.evolve.benchmark import Benchmark, benchmarked
from terret.offline.evolve.out_folder import PLUGINS, RECORD, Folders, check_out, plugins_of, read_run, write_out
from terret.offline.evolve.pipeline import NO_REWARDS, evolve, require_enough
from terret.offline.evolve.proposals import RunRecord
from terret.offline.evolve.proposer import Proposer
from terret.offline.evolve.workspace.checking import check_workspace
from terret.offline.evolve.workspace.layout import BRIEF, RULES, Material, lay_out_workspace
from terret.offline.evolve.workspace.rounds import Rounds
from terret.offline.evolve.workspace.rule_book import RuleBook
from terret.offline.opening import open_store
from terret.offline.review.corrections import is_withdrawn
from terret.offline.trajectories import NEWEST, Trajectory, trajectories_of
from terret.offline.unlisted_tools import with_tools_offered
from terret.policy.loading import load
from terret.policy.plugins.loading import loaded_folder
from terret.store.episodes import StoredEpisode

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("evolve")
@store_option
@option("--out", type=FOLDER, help="The folder to write, with policies/ and skills/ ready to serve.")
@policies_option
@skills_option
@click.option("--agent", metavar="COMMAND", help="A coding agent that writes the edits, in a workspace.")
@click.option("--workspace", type=FOLDER, help="Lay out a workspace here for a writer. With --agent, keep its rounds.")
@click.option("--judge", type=FOLDER, metavar="WORKSPACE", help="Judge the draft that a writer left there.")
@click.option("--check", type=FOLDER, hidden=True, help="What a workspace's ./check runs.")
@click.option("--rules", type=_FILE, help="A rule book in prose, for the writer to enforce. It needs no episodes.")
@click.option("--tools", type=_FILE, help="The agent's tools, where no episode shows them: a JSON list, or a request.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="The most runs of --agent.")
@click.option("--timeout", type=click.IntRange(1), default=1800, show_default=True, help="Seconds for each round.")
@click.option("--run-code", is_flag=True, help="Let the writer hand in plug-ins, and run them.")
@option("--proposer", metavar="MODEL", help="A model that reads episodes and drafts more edits.")
@option("--evaluate", metavar="COMMAND", help="A benchmark that prints its scores last. It judges what replay cannot.")
@model_options(cap=20)
@click.option("--apply", "action", flag_value="apply", help="Show the run in --out, and if you agree, make it live.")
@click.option("--undo", "action", flag_value="undo", help="Take back what --apply added.")
@click.option("--yes", is_flag=True, help="Approve --apply without being asked.")
def command(
    store: str | None,
    out: Path | None,
    policies: Path,
    skills: Path,
    agent: str | None,
    workspace: Path | None,
    judge: Path | None,
    check: Path | None,
    rules: Path | None,
    tools: Path | None,
    rounds: int,
    timeout: int,
    run_code: bool,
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
    base, began = Folders(policies, skills), time.time()
    _check_flags(agent, workspace, judge, rules, proposer)
    if check:
        lines, passed = check_workspace(check, run_code)
        _echo(lines)
        sys.exit(0 if passed else 1)
    if workspace and not agent:
        return _leave_workspace(workspace, _material(store, base, rules, tools, run_code))
    if out is None:
        raise click.UsageError("Missing option '--out'.")
    if action == "apply":
        return _apply(out, base, store, yes)
    if action == "undo":
        return _echo([f"Undone. The files that were live are in {undo(out)}."])
    check_out(out, base)
    benchmark = Benchmark(evaluate, base, max_calls) if evaluate else None
    if agent or judge:
        earlier = read_run(out).proposals if (out / RECORD).exists() else ()
        lost = [each for each in earlier if each.verdict == "rejected" and each.edit.source == "writer"]
        material = _material(store, base, rules, tools, run_code)
        played = Rounds(material, benchmark, timeout, progress, lambda said: _echo([said], err=True), lost)
        record = played.run(agent, rounds, workspace) if agent else played.judge(judge or Path())
        if not played.best and (not record.proposals or any(each.verdict != "rejected" for each in earlier)):
            _echo(findings_of(record))
            raise UserError(f"No draft passed, so {out} is left as it was.")
    else:
        asked = Proposer(models_of(upstream, config, max_calls, proposer), proposer) if proposer else None
        record = _mined(store, base, asked, benchmark)
    echo_moved(write_out(record, out, *base))
    shown = _shown_in_console(record, store, began, out) if record.episodes else record
    return _echo(summary_of(shown, out, base, store))


def _check_flags(
    agent: str | None, workspace: Path | None, judge: Path | None, rules: Path | None, proposer: str | None
) -> None:
    if judge and (agent or workspace):
        raise click.UsageError("--judge takes a finished draft, so leave out --agent and --workspace.")
    if rules and not (agent or workspace or judge):
        raise click.UsageError("A rule book needs a writer. Add --agent COMMAND, or --workspace FOLDER for a person.")
    if proposer and (agent or workspace or judge):
        raise click.UsageError("--proposer works beside the miners, which do not run when a writer does.")
    if judge and not rules and (judge / RULES).exists():
        raise click.UsageError(f"{judge} was made from a rule book. Name it again with --rules.")


def _echo(lines: Iterable[str], err: bool = False) -> None:
    click.echo("\n".join(map(printable, lines)), err=err)


def _runs(store: str | None, base: Folders, tools: Iterable[str] = ()) -> list[Trajectory]:
    snapshot, episodes = load(*base), list[StoredEpisode]()
    with open_store(store) as opened, progress("Reading", min(NEWEST, opened.overview().episodes)) as advance:
        # Rewards are what it learns most from, so unrewarded traffic must not crowd them out.
        others = (episode for episode in opened.episodes(newest=True) if episode.reward is None)
        for some in (opened.episodes(rewarded=True, newest=True), others):
            for episode in islice(some, NEWEST - len(episodes)):
                episodes.append(episode)
                advance(1)
    if len(episodes) == NEWEST:
        _echo([f"Only the newest {NEWEST:,} episodes are read."], err=True)
    return trajectories_of(with_tools_offered(lambda: reversed(episodes), tools), snapshot)


def _material(store: str | None, base: Folders, rules: Path | None, tools: Path | None, run_code: bool) -> Material:
    """The default store may be another agent's, so a rule book comes with episodes only if a store is named."""
    book, listed = RuleBook.read(rules) if rules else None, read_tools(tools) if tools else None
    runs = [] if book and not store else _runs(store, base, listed or ())
    material = Material(runs, base, book, listed, run_code)
    if not book:
        require_enough(runs)
    elif not (material.tools or material.shown):
        raise UserError("A guard needs the names of the agent's tools. Give them with --tools FILE, or name a --store.")
    return material


def _leave_workspace(folder: Path, material: Material) -> None:
    lay_out_workspace(folder, material)
    shown, tasks = (len({run.task for run in runs}) for runs in (material.shown, material.runs))
    held = f" It shows {shown:,} tasks, and {tasks - shown:,} are set aside." * bool(tasks)
    _echo([f"The workspace is ready: begin with {folder / BRIEF}.{held}"])
    _echo([f"Then run this command again, with `--judge {quote(str(folder))} --out FOLDER` in place of --workspace."])


def _mined(store: str | None, base: Folders, proposer: Proposer | None, benchmark: Benchmark | None) -> RunRecord:
    runs = _runs(store, base)
    with progress("Evolving") as advance:
        record = evolve(runs, load(*base), proposer, advance)
    if NO_REWARDS in record.remarks and all(proposal.verdict == "rejected" for proposal in record.proposals):
        raise UserError(f"{NO_REWARDS} No error recurs either, so nothing was written.")
    if not benchmark:
        return record
    with progress("Evaluating", benchmark.cap) as advance:
        benchmark.on_score = lambda: advance(1)
        return benchmarked(record, benchmark)


def _shown_in_console(record: RunRecord, store: str | None, began: float, out: Path) -> RunRecord:
    try:
        with open_store(store) as opened:
            if not opened.add_run(dumps(replace(record, out=str(out.absolute()))), began):
                raise UserError("It may quote an episode that was deleted meanwhile.")
    except UserError as error:
        return replace(record, remarks=(*record.remarks, f"The console will not show this run. {error}"))
    return record


def _settled(run: RunRecord, live: Folders, store: str | None) -> dict[str, str]:
    """The run's edits that the console has settled since, each with the reason."""
    try:
        with open_store(store) as opened:
            rejected, answers = opened.rejections(), [each.answer for each in opened.questions() if each.answer]
    except UserError:
        if store:
            raise
        rejected, answers = set(), []
    placed = {file.stem for folder in live for file in (folder / ACCEPTED).glob("*")}
    settled = {}
    for edit in (proposal.edit for proposal in run.proposals if proposal.verdict != "rejected"):
        if edit.name in placed:
            settled[edit.name] = "it was accepted in the console"
        elif edit.name in rejected:
            settled[edit.name] = "it was rejected in the console"
        # The default store may not be the run's, and then would lack every answer.
        elif store and is_withdrawn(edit, answers):
            settled[edit.name] = "its answer was withdrawn"
    return settled


def _apply(out: Path, live: Folders, store: str | None, approved: bool) -> None:
    own = loaded_folder()
    if code := [name for name in plugins_of(read_run(out).proposals) if not (own and Path(own, name).exists())]:
        raise UserError(
            f"Terret does not install code. Read {', '.join(code)} in {out / PLUGINS}, copy it into your own plug-ins "
            "folder, and restart the server. Then name that folder here with --plugins."
        )
    if left_out := _settled(read_run(out), live, store):
        _echo(f"Left out, since {why}: {name}" for name, why in left_out.items())
    _echo(pending(out, left_out).split("\n"))
    if not approved:
        click.confirm(f"Add these files to {live.policies} and {live.skills}?", abort=True)
    added = " and ".join(map(str, apply(out, live, left_out)))
    _echo([f"Added {added}. Take it back with: terret evolve --out {quote(str(out))} --undo"])
