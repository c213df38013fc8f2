"""What `terret evolve` and `terret review` left in the store, and a person's answers to the review's questions."""

from dataclasses import dataclass

import msgspec

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject
from terret.offline.evolve.policy_text import policy_text
from terret.offline.evolve.proposals import Proposal, RunRecord
from terret.server.api.storage import store_of
from terret.server.console.commands import commands_for
from terret.server.errors import RefusedError
from terret.server.proxy import Proxy


@dataclass(frozen=True, slots=True)
class RunQuery:
    run: float | None = None
    """The time of the run to show. If none has it, the newest is shown."""
    command: str = ""


@dataclass(frozen=True, slots=True)
class AnswerQuery:
    question: str
    answer: JsonObject | None
    """None opens the question again."""


def runs(proxy: Proxy, choice: RunQuery) -> JsonObject:
    try:
        kept = [msgspec.json.decode(record, type=RunRecord) for record in store_of(proxy).runs()]
    except msgspec.DecodeError:
        raise UserError("The store holds a run of `terret evolve` from a newer version. Upgrade this server.") from None
    kept = [run for run in kept if choice.command in ("", run.command)]
    if not kept:
        return {"runs": [], "run": None}
    run = next((run for run in kept if run.time == choice.run), kept[0])
    snapshot = proxy.loaded.snapshot
    loaded = {policy.name.rpartition("/")[2] for policy in snapshot.policies}
    loaded |= {skill.name for skill in snapshot.library.skills}
    return {
        "runs": [{"time": each.time, "command": each.command} for each in kept],
        "run": {**msgspec.structs.asdict(run), "proposals": [_shown(proposal, loaded) for proposal in run.proposals]},
    }


def _shown(proposal: Proposal, loaded: set[str]) -> JsonObject:
    edit = proposal.edit
    files = {f"{edit.name}.yaml": edit.policy and policy_text(edit.policy), f"{edit.name}.md": edit.skill}
    listed = [{"name": name, "text": text} for name, text in files.items() if text]
    return {**msgspec.structs.asdict(proposal), "files": listed, "in_force": edit.name in loaded}


def questions(proxy: Proxy, given: JsonObject) -> JsonObject:
    return {"questions": store_of(proxy).questions(), "commands": commands_for(proxy)}


def answer(proxy: Proxy, reply: AnswerQuery) -> JsonObject:
    store = store_of(proxy)
    # Once the store is open, which imports SQLAlchemy under its lock.
    from terret.offline.review.corrections import fault_in_condition
    from terret.store.questions import read_answer

    given = None if reply.answer is None else read_answer(reply.answer)
    question = next((each for each in store.questions() if each.id == reply.question), None)
    if question and given and (problem := fault_in_condition(question, given)):
        return {"problem": problem}
    if question is None or not store.answer(question.id, given):
        raise RefusedError(404, "unknown_question", "This question was replaced by a later review, or deleted.")
    return {"replaced": question.answer}
