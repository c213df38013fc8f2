"""The review queue: decisions that were put to an expert, and what the expert said."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from sqlalchemy import ColumnElement, Connection, delete, literal, select, tuple_, update

from terret.core.errors import UserError
from terret.core.jsontext import dumps, loads
from terret.store import bulk
from terret.store.tables import episodes, marks, questions

LONGEST_RULE = 600
Kind = Literal["gap", "slip", "shared"]
"""Missing knowledge, a lapse that a second try mends, or a mistake that every run made."""

_MARK = "question:"


class Option(Struct, frozen=True, kw_only=True):
    """One thing that runs did at a decision."""

    action: str
    """Such as `refund_order(amount=12)`, or `no further call`."""
    said: str = ""
    """The prose that went with it, in one of them."""
    runs: int
    successes: int
    outcomes: tuple[str, ...] = ()
    episode: str
    """With `owner` and `turn` (an index), where to see one of them."""
    owner: str
    turn: int


class ContextLine(Struct, frozen=True):
    role: str
    text: str


class ExpertAnswer(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    right: Annotated[int, Meta(ge=0)] | None = None
    """The index of the right option, or None if none is right."""
    rule: Annotated[str, Meta(max_length=LONGEST_RULE)] = ""
    """What the model should have known, in words that hold for other tasks. Empty dismisses the question."""
    when: Annotated[str, Meta(max_length=LONGEST_RULE)] = ""
    """A guard's condition that is true of the wrong call. Without it, the rule is only a note."""
    by: Annotated[str, Meta(max_length=200)] = ""
    """The model that answered, or empty for a person."""


class ReviewQuestion(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    id: str
    """The same for the same decision, in every review."""
    task: str
    kind: Kind
    bits: float
    p_value: float
    context: tuple[ContextLine, ...]
    """What led up to it, shortened."""
    options: tuple[Option, ...]
    answer: ExpertAnswer | None = None


def read_answer(value: Any) -> ExpertAnswer:
    try:
        return msgspec.convert(value, ExpertAnswer)
    except msgspec.ValidationError as error:
        raise UserError(f"The answer cannot be read: {error}.") from None


def read_questions(connection: Connection, *conditions: ColumnElement[bool]) -> list[ReviewQuestion]:
    query = select(questions).where(*conditions)
    rows = connection.execute(query.order_by(questions.c.answer.is_not(None), questions.c.place))
    return [
        msgspec.convert({**loads(row.detail), "answer": row.answer and loads(row.answer)}, ReviewQuestion)
        for row in rows
    ]


def write_questions(connection: Connection, asked: Sequence[ReviewQuestion]) -> None:
    """Replace the open questions. Answered ones stay as they were asked."""
    connection.execute(delete(questions).where(questions.c.answer.is_(None)))
    rows = [(question.id, place, dumps(question), None) for place, question in enumerate(asked)]
    bulk.insert(connection, questions, rows, bulk.SKIP)
    for question in asked:
        quoted = [(option.episode, option.owner) for option in question.options]
        ids = connection.scalars(select(episodes.c.id).where(tuple_(episodes.c.name, episodes.c.owner).in_(quoted)))
        bulk.insert(connection, marks, [(_MARK + question.id, episode) for episode in ids], bulk.SKIP)


def write_answer(connection: Connection, question_id: str, answer: ExpertAnswer | None) -> bool:
    named = questions.c.id == question_id
    if (detail := connection.scalar(select(questions.c.detail).where(named))) is None:
        return False
    if answer and answer.right is not None and answer.right >= (count := len(loads(detail)["options"])):
        raise UserError(f"`right` must be below {count}, the number of options, or null.")
    connection.execute(update(questions).where(named).values(answer=answer and dumps(answer)))
    return True


def delete_questions(connection: Connection, episode_ids: Sequence[int]) -> None:
    """Delete the questions that quote these episodes."""
    connection.execute(delete(questions).where(_quotes(episode_ids)))


def questions_quoting(connection: Connection, episode_ids: Sequence[int]) -> list[ReviewQuestion]:
    return read_questions(connection, _quotes(episode_ids))


def _quotes(episode_ids: Sequence[int]) -> ColumnElement[bool]:
    return (literal(_MARK) + questions.c.id).in_(select(marks.c.mark).where(marks.c.episode.in_(episode_ids)))
