"""`terret review`: rank the decisions that matter, ask an expert about a few, and test what the expert says."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from terret.cli.evolve_summary import apply_command
from terret.cli.model_options import model_options, models_of
from terret.cli.options import FOLDER, option, policies_option, skills_option, store_option
from terret.cli.output import counted, echo_moved, progress
from terret.control.routing import RoutingFile
from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.printable import printable
from terret.offline.evolve.out_folder import ROUTING, Folders, check_out, write_out
from terret.offline.evolve.pipeline import record_of
from terret.offline.evolve.policy_text import evidence_line
from terret.offline.evolve.proposals import RunRecord
from terret.offline.models import Models, OutOfCallsError
from terret.offline.opening import open_store
from terret.offline.review.corrections import correction_of, corrections_of, fault_in, proposals_of
from terret.offline.review.decisions import DecisionPoint, Ranking, rank, repeated_runs
from terret.offline.review.expert import UnusableAnswerError, ask_expert
from terret.offline.review.questions import question_of, top
from terret.offline.review.report import moment_text, question_text, report
from terret.offline.review.routing import routing_of
from terret.offline.trajectories import Trajectory, newest_rewarded, trajectories_of
from terret.policy.loading import load
from terret.policy.snapshot import Snapshot
from terret.store.questions import ReviewQuestion, read_answer
from terret.store.store import Store

Asked = Sequence[tuple[DecisionPoint, ReviewQuestion]]


@click.command("review")
@store_option
@policies_option
@skills_option
@option("--top", "count", type=click.IntRange(1, 100), default=5, help="How many decisions to put to the expert.")
@option("--ask", is_flag=True, help="Be the expert, here in the terminal.")
@option("--expert", envvar="TERRET_REVIEW_EXPERT", metavar="MODEL", help="A stronger model to be the expert.")
@model_options(cap=30)
@option("--out", type=FOLDER, help=f"Write your files with the corrections added, and {ROUTING}, to this folder.")
@option("--budget", type=float, default=0.1, help="The share of turns that the routing file may send on.")
def command(
    store: str | None,
    policies: Path,
    skills: Path,
    count: int,
    ask: bool,
    expert: str | None,
    upstream: str | None,
    config: Path | None,
    max_calls: int,
    out: Path | None,
    budget: float,
) -> None:
    """Find the decisions on which repeated runs of a task turn, and put the top few to an expert.

    With neither --ask nor --expert, the questions wait in the console. Answers are kept in the store, and every review
    turns them into proposals.
    """
    if not 0 < budget <= 1:
        raise UserError("--budget is a share of turns: above 0, and at most 1.")
    if ask and expert:
        raise UserError("Give --ask or --expert, not both.")
    models = models_of(upstream, config, max_calls, expert) if expert else None
    base = load(policies, skills)
    if out:
        check_out(out, Folders(policies, skills))
    with open_store(store) as opened:
        runs, ranking = _ranked(opened, base)
        click.echo(report(ranking, count))
        answered = {question.id for question in opened.questions() if question.answer}
        asked = [(decision, question_of(decision)) for decision in top(ranking, count, answered)]
        opened.ask([question for _, question in asked])
        if models and expert:
            _ask_model(opened, asked, models, expert)
        elif ask:
            _interview(opened, asked)
        record = _corrected(opened, ranking, runs, base, out)
    if out:
        routing = routing_of(ranking, budget)
        echo_moved(write_out(record, out, policies, skills, routing.dump() if routing.moments else b""))
        if any(proposal.verdict != "rejected" for proposal in record.proposals):
            applying = apply_command(out, Folders(policies, skills), store)
            click.echo(f"\nRead {out}, then put it in force with: {applying}")
        _echo_routing(routing, out / ROUTING)
    elif record.proposals:
        click.echo("\nTo write them as files, give --out DIR.")


def _ranked(store: Store, base: Snapshot) -> tuple[list[Trajectory], Ranking]:
    episodes = newest_rewarded(store)
    runs = trajectories_of(episodes, base)
    return runs, rank(repeated_runs(runs))


def _ask_model(store: Store, asked: Asked, models: Models, model: str) -> None:
    click.echo(f"\nAsking {printable(model)} {len(asked)} questions, in at most {models.cap} calls.")
    faults = []
    for number, (decision, question) in enumerate(asked, 1):
        try:
            answer = ask_expert(models, model, decision, question)
        except UnusableAnswerError as error:
            faults.append(error)
            click.echo(printable(f"  {number}/{len(asked)} {error}"))
        except OutOfCallsError as error:
            click.echo(f"  {error}")
            return
        else:
            store.answer(question.id, answer)
            click.echo(printable(f"  {number}/{len(asked)} task {question.task}: {answer.rule or 'no rule'}"))
    if asked and len(faults) == len(asked):
        raise UserError("No answer could be used, so the questions stay open. Try a stronger --expert, or --ask.")


def _interview(store: Store, asked: Asked) -> None:
    """Each answer is stored as it is given, so stopping halfway loses none."""
    for number, (decision, question) in enumerate(asked, 1):
        click.echo(f"\nQuestion {number} of {len(asked)}. {question_text(question)}")
        choices = [*map(str, range(1, len(question.options) + 1)), "none", "skip", "dismiss"]
        right = click.prompt("Which is right?", type=click.Choice(choices, case_sensitive=False), default="skip")
        if right == "dismiss":
            store.answer(question.id, read_answer({}))
        elif right != "skip":
            _take_rule(store, decision, question, None if right == "none" else int(right) - 1)


def _take_rule(store: Store, decision: DecisionPoint, question: ReviewQuestion, right: int | None) -> None:
    rule = ""
    while True:
        rule = click.prompt("What should the model know, in words that hold for other tasks?", default=rule or None)
        when = click.prompt(
            "A CEL condition that is true of the wrong call (Enter for none: the rule is then only a note)",
            default="",
            show_default=False,
        )
        try:
            answer = read_answer({"right": right, "rule": rule, "when": when})
            fault = fault_in(correction_of(decision, question, answer))
        except UserError as error:
            fault = str(error)
        if not fault:
            store.answer(question.id, answer)
            return
        click.echo(printable(fault))


def _corrected(
    store: Store, ranking: Ranking, runs: Sequence[Trajectory], base: Snapshot, out: Path | None
) -> RunRecord:
    questions = store.questions()
    corrections = corrections_of(ranking, questions)
    with progress("Replaying") as advance:
        proposals = proposals_of(corrections, runs, base, advance)
    record = record_of("review", runs, proposals)
    if record.proposals:
        if not store.add_run(dumps(replace(record, out=str(out.absolute()) if out else ""))):
            click.echo("The console will not show this run. It may quote an episode that was deleted meanwhile.")
        click.echo(f"\nProposals from {counted(len(corrections), 'answer')}")
    for proposal in record.proposals:
        click.echo(printable(f"  {proposal.verdict}: {proposal.edit.name}: {proposal.edit.summary}"))
        click.echo(printable(f"      {proposal.reason} Evidence: {evidence_line(proposal)}."))
    if waiting := sum(question.answer is None for question in questions):
        click.echo(f"\nOpen questions: {waiting}. Answer them in the console, with --ask, or with --expert MODEL.")
    return record


def _echo_routing(file: RoutingFile, path: Path) -> None:
    if not file.moments:
        click.echo("\nNo kind of turn is critical in three tasks or more, so there is no routing file.")
        return
    click.echo("\n".join(["", "Turns worth a stronger model", *map(moment_text, file.moments)]))
    click.echo(f"Route them with: terret serve --routing {shlex.quote(str(path))} --expert MODEL")
