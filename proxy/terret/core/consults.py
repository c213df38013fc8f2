"""Questions that only something outside the engine can answer, such as an async plug-in function, a model or a person.

Evaluation is synchronous. It stops with `Unanswered` at a question whose answer it lacks. The turn then has its driver
fetch the answer, and evaluates again from the start.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from msgspec import Struct

from terret.core.messages import Usage

P = ParamSpec("P")
T = TypeVar("T")

MAX_QUESTIONS = 100
"""In one turn."""


class Question(Struct, frozen=True):
    function: str
    arguments: str
    """A JSON list with sorted keys, so that equal arguments make the same question."""


class Consulted(Struct, frozen=True):
    """A question with its answer."""

    question: Question
    value: str = "null"
    """As JSON."""
    error: str = ""
    """Why there is no value."""
    model: str = ""
    """The model that was asked, if one was."""
    reason: str = ""
    """That model's own account of its answer."""
    usage: Usage | None = None


Recorded = Callable[[Question], Consulted | None]
"""Looks an answer up in a stored turn or a policy's test."""


class Unanswered(BaseException):
    """It is no fault, so the `except Exception` that shields a layer must let it through."""

    def __init__(self, question: Question) -> None:
        self.question = question


class Consults:
    """One turn's answers. Each question is asked once in a turn, however many attempts it takes."""

    def __init__(self, recorded: Recorded | None = None) -> None:
        """Given `recorded` answers, it asks nothing new."""
        self._recorded = recorded
        self.answers: dict[Question, Consulted] = {}

    def allowed_in(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run something whose expressions may consult. Nothing that shapes the prompt may be run so."""
        token = _CURRENT.set(self)
        try:
            return work(*args, **kwargs)
        finally:
            _CURRENT.reset(token)

    def without_asking(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run something that cannot wait, with the answers that are already known."""
        recorded, self._recorded = self._recorded, self._recorded or self.answers.get
        try:
            return work(*args, **kwargs)
        finally:
            self._recorded = recorded

    def answer(self, question: Question) -> Consulted:
        if question in self.answers:
            return self.answers[question]
        if self._recorded:
            return self._recorded(question) or Consulted(question, error="has no recorded answer for these arguments")
        if len(self.answers) >= MAX_QUESTIONS:
            return Consulted(question, error=f"was not asked: a turn may ask {MAX_QUESTIONS} questions")
        raise Unanswered(question)


_CURRENT: ContextVar[Consults | None] = ContextVar("consults", default=None)


def consult(question: Question) -> Consulted:
    consults = _CURRENT.get()
    return consults.answer(question) if consults else Consulted(question, error="can only be asked about a draft")
