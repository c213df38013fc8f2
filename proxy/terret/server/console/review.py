"""The questions that `terret review` left in the store, and a person's answers to them."""

from dataclasses import dataclass

from terret.core.jsontext import JsonObject
from terret.server.api.storage import store_of
from terret.server.console.commands import commands_for
from terret.server.errors import RefusedError
from terret.server.proxy import Proxy


@dataclass(frozen=True, slots=True)
class AnswerQuery:
    question: str
    answer: JsonObject | None
    """None opens the question again."""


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
