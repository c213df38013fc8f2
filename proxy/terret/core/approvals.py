"""A call that waits for a person, and what they decided. To the engine, an approval is one more consult."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, convert

from terret.core.consults import Consulted, Question
from terret.core.jsontext import dumps_text, loads

APPROVAL = "person.approval"
"""The consult's function. No plug-in can have a name with a dot."""

Status = Literal["pending", "approved", "refused", "expired", "withdrawn"]
"""A call is `withdrawn` when nobody need decide any more, such as after another call of its reply was refused."""


class HeldCall(Struct, frozen=True):
    tool: str
    arguments: str
    """A JSON object, with the very values that would be released."""
    guards: tuple[str, ...]
    say: str


class Approval(Struct, frozen=True):
    id: str
    status: Status = "pending"
    by: str = ""
    reason: str = ""
    decided: float | None = None
    """In Unix seconds."""


def approval_question(calls: Sequence[HeldCall]) -> Question:
    """One question covers all the calls of a reply, since they are released together or not at all."""
    return Question(APPROVAL, dumps_text(calls))


def calls_in(question: Question) -> tuple[HeldCall, ...]:
    return convert(loads(question.arguments), tuple[HeldCall, ...])


def approval_answer(question: Question, approvals: Sequence[Approval]) -> Consulted:
    """There is one approval for each of the question's calls."""
    return Consulted(question, dumps_text(approvals))


def approvals_in(answer: Consulted) -> tuple[Approval, ...]:
    return () if answer.error else convert(loads(answer.value), tuple[Approval, ...])
