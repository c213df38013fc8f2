"""`verdict()`: a guard's question for a model, the prompt that asks it, and the reading of the answer."""

import re
from collections.abc import Sequence
from typing import Any

from terret.core.consults import Consulted, Question, consult
from terret.core.jsontext import JsonObject, dumps_text, loads
from terret.core.messages import Draft
from terret.layers.context import LayerContext
from terret.layers.guards.excerpt import parts_backwards
from terret.policy.cel.values import fill
from terret.policy.expressions import EvaluationError

VERDICT = "verdict"

_LONGEST_QUESTION = 32_000
_LONGEST_CONVERSATION = 32_000
_LONGEST_CALL = 500
"""Of an earlier call. The one that is judged is never cut."""
_LONGEST_REASON = 1000
_ANSWER = re.compile(r"(?:\A|(?<=[.!?])\s|\n)\W*(?:(?:answer|verdict)\W+)?(yes|no)[\s*_`.!\"']*\Z", re.IGNORECASE)
_OPENING = re.compile(r"\W*(yes|no)[*_]*(?:[.,:!\n]| [-–—])", re.IGNORECASE)
_THINKING = re.compile(r"\A.*</think>", re.DOTALL)


def verdict(question: str, subject: JsonObject, evidence: Any) -> bool:
    """`subject` is the call or the answer that the guard judges."""
    fill([subject, evidence])
    arguments = dumps_text([question, subject, evidence], sort=True)
    if len(arguments) > _LONGEST_QUESTION:  # cutting it could hide the very thing that matters
        raise EvaluationError(f"verdict() cannot judge more than {_LONGEST_QUESTION:,} characters")
    answer = consult(Question(VERDICT, arguments))
    if answer.error or answer.value not in ("true", "false"):
        raise EvaluationError(f"verdict() {answer.error or 'has an answer that is neither true nor false'}")
    return answer.value == "true"


def verdict_prompt(question: Question, context: LayerContext) -> tuple[str, str]:
    """The system prompt and the message. All that others wrote is quoted as JSON, so none of it can end its section."""
    asked, subject, evidence = loads(question.arguments, exact=True)
    say = context.live.wording.say
    sections = [
        say("verdict.conversation", conversation="\n".join(_conversation(context))),
        *([] if evidence is None else [say("verdict.evidence", evidence=dumps_text(evidence))]),
        say("verdict.subject", subject=dumps_text(subject)),
        say("verdict.question", question=asked),
    ]
    return say("verdict.system"), "\n\n".join(sections)


def _conversation(context: LayerContext) -> list[str]:
    """Its end. Results are left out, since anyone may have written them, and could address the judge."""
    lines, room = [], _LONGEST_CONVERSATION
    for role, text in parts_backwards(context.history):
        if role == "result":
            continue
        if role == "call" and len(text) > _LONGEST_CALL:
            text = f"{text[:_LONGEST_CALL]}…"
        lines.append(dumps_text({role: text if len(text) <= room else f"…{text[len(text) - room :]}"}))
        if (room := room - len(lines[-1])) <= 0:
            lines.append(context.live.wording.say("verdict.cut"))
            break
    return lines[::-1]


def read_verdict(question: Question, drafts: Sequence[Draft]) -> Consulted:
    """It is a yes or a no that stands alone at the end or, as small models put it, at the start. The two must agree."""
    if len(drafts) != 1 or drafts[0].failure or drafts[0].finish in ("length", "filter", "other"):
        return Consulted(question, error="got no finished answer from its model")
    text = _THINKING.sub("", drafts[0].text).strip()
    words = {found[1].lower() for found in (_ANSWER.search(text[-_LONGEST_REASON:]), _OPENING.match(text)) if found}
    if len(words) != 1:
        return Consulted(question, error="got neither yes nor no from its model", reason=text[:_LONGEST_REASON])
    return Consulted(question, dumps_text(words == {"yes"}), reason=text[:_LONGEST_REASON])
