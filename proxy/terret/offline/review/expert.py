"""A stronger model as the expert. What it writes is data, checked like a person's answer."""

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, dumps_text
from terret.core.wording.review import AGAIN, BRIEF, RECORD
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.offline.evolve.privacy import require_no_copied_values
from terret.offline.models import Models, object_in
from terret.offline.review.corrections import correction_of, fault_in
from terret.offline.review.decisions import DecisionPoint
from terret.offline.review.questions import clipped
from terret.offline.review.report import question_text
from terret.store.questions import ExpertAnswer, ReviewQuestion, read_answer

_TRIES = 3
_LONGEST_SYSTEM, _LONGEST_TOOL = 12_000, 1_500


class UnusableAnswerError(UserError):
    """The model gave nothing that could be used."""


def ask_expert(models: Models, model: str, decision: DecisionPoint, question: ReviewQuestion) -> ExpertAnswer:
    """The model is told what was wrong, and tries again. If only its condition stays wrong, its rule is kept."""
    messages: list[JsonObject] = [
        {"role": "system", "content": BRIEF},
        {"role": "user", "content": _record(decision, question)},
    ]
    usable, fault = None, ""
    for _ in range(_TRIES):
        text = models.chat(model, messages)
        try:
            answer = replace(_answer(text, question), by=model)
            require_no_copied_values(answer.rule, [choice.runs[0] for choice in decision.choices])
        except UserError as error:
            fault = str(error)
        else:
            if not (fault := answer.rule and fault_in(correction_of(decision, question, answer))):
                return answer
            usable, fault = replace(answer, when=""), f"In `when`: {fault}"
        messages += (
            {"role": "assistant", "content": text or "…"},
            {"role": "user", "content": AGAIN.format(fault=fault)},
        )
    if usable:
        return usable
    raise UnusableAnswerError(f"{model} gave no usable answer on task {question.task} in {_TRIES} tries. {fault}")


def _answer(text: str, question: ReviewQuestion) -> ExpertAnswer:
    if (given := object_in(text)) is None or "rule" not in given:
        raise UserError("The reply holds no JSON object with a `rule`.")
    right = str(given.get("right") or "")
    numbers = {str(at + 1): at for at in range(len(question.options))}
    if right and right not in numbers:
        raise UserError(f"`right` must be null, or from 1 to {len(numbers)}.")
    return read_answer({"right": numbers.get(right), "rule": given["rule"] or "", "when": given.get("when") or ""})


def _record(decision: DecisionPoint, question: ReviewQuestion) -> str:
    move = decision.wrong[0].moves[0]
    turn = move.stored
    request = read(DIALECTS[turn.dialect], turn.body()).request
    used = {move.tool for choice in decision.choices for run in choice.runs for move in run.moves}
    tools = (
        clipped(
            f"{tool.name}: {tool.description} {dumps_text(tool.schema)}", _LONGEST_TOOL if tool.name in used else 120
        )
        for tool in request.tools.values()
    )
    return RECORD.format(
        system=clipped(request.system, _LONGEST_SYSTEM), tools="\n".join(tools), question=question_text(question)
    )
