"""Putting a reply's calls to a person, as the last step before its release.

A refusal becomes a `deny` finding, and from there the turn goes on as after any other.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from terret.core.approvals import Approval, HeldCall, approval_question, approvals_in
from terret.core.consults import Unanswered
from terret.core.findings import Finding
from terret.core.jsontext import dumps_text, loads
from terret.core.messages import Call
from terret.engine.client_response import CheckedReply
from terret.engine.layers import CheckedDraft, Layers
from terret.engine.release import Release
from terret.layers.guards.call_parsing import arguments_of
from terret.policy.expressions import EvaluationError

_WHOLE_REPLY = "(reply)"
"""Shown as the tool, when what waits is the reply's text."""


class _Waiting(Struct, frozen=True):
    choice: int
    findings: list[Finding]
    call: Call


class Refusal(Struct, frozen=True):
    reply: CheckedReply
    """With a `deny` finding on each call that was refused."""
    final: bool
    """It is not a person's decision or silence, so another attempt would fare no better."""


class Approvals:
    def __init__(self, layers: Layers) -> None:
        self._layers, self._say = layers, layers.context.live.wording.say
        self._refused: dict[tuple[str, str], str] = {}
        """Why each call was refused. If the model makes it again in this turn, nobody is asked twice."""

    def refusal(self, settled: CheckedReply, releases: Sequence[Release]) -> Refusal | None:
        """None if the releases may go ahead. Raises `Unanswered` until a person has decided."""
        if not any(each.approvals for each in releases) or any(each.draft is None for each in releases):
            return None
        waiting, final = list(self._waiting(releases)), False
        causes = [self._known_cause(each.call) for each in waiting]
        if not any(causes):
            question = approval_question([_shown(each) for each in waiting])
            if (answer := self._layers.context.consults.answers.get(question)) is None:
                raise Unanswered(question)
            approvals = approvals_in(answer)
            if [each.status for each in approvals] == ["approved"] * len(waiting):
                return None
            causes = list(map(self._cause, approvals))
            if final := not any(causes):
                causes = [self._say("approval.unasked", cause=answer.error or "it was withdrawn")] * len(waiting)
        checked = list(settled.checked)
        for each, cause in zip(waiting, causes, strict=True):
            if cause:
                self._refused[_identity(each.call)] = cause
                checked[each.choice] = with_findings(checked[each.choice], [_denial(each.findings[0], cause)])
        return Refusal(replace(settled, checked=tuple(checked)), final)

    def _waiting(self, releases: Sequence[Release]) -> Iterator[_Waiting]:
        """Guards that fire on the same call share one approval."""
        for choice, release in enumerate(releases):
            by_call: dict[int | None, _Waiting] = {}
            for finding, call in release.approvals:
                shown = call or Call("", _WHOLE_REPLY, dumps_text({"text": release.draft and release.draft.text}))
                by_call.setdefault(finding.call, _Waiting(choice, [], shown)).findings.append(finding)
            yield from by_call.values()

    def _known_cause(self, call: Call) -> str:
        try:
            arguments_of(call)
        except EvaluationError as error:  # the person might be shown one reading, and the client run another
            return self._say("approval.unasked", cause=error)
        return self._refused.get(_identity(call), "")

    def _cause(self, approval: Approval) -> str:
        """A call that was withdrawn has none, since the reply falls with the call that was refused."""
        if approval.status in ("approved", "withdrawn"):
            return ""
        if approval.status != "refused":
            return self._say("approval.expired")
        return self._say("approval.reason" if approval.reason else "approval.refused", reason=approval.reason)


def with_findings(checked: CheckedDraft, findings: Sequence[Finding]) -> CheckedDraft:
    return replace(checked, realized=replace(checked.realized, findings=(*checked.realized.findings, *findings)))


def _shown(waiting: _Waiting) -> HeldCall:
    guards = tuple(dict.fromkeys(finding.rule for finding in waiting.findings))
    say = " ".join(dict.fromkeys(finding.say for finding in waiting.findings))
    return HeldCall(waiting.call.name, _arguments(waiting.call), guards, say)


def _arguments(call: Call) -> str:
    return dumps_text({"input": call.arguments}) if call.freeform else call.arguments.strip() or "{}"


def _identity(call: Call) -> tuple[str, str]:
    arguments = _arguments(call)
    return call.name, dumps_text(loads(arguments, exact=True), sort=True) if call.parsed() else arguments


def _denial(finding: Finding, cause: str) -> Finding:
    """The cause is in the reply too, so that it reaches the model even when no attempt is left."""
    say, reply = f"{finding.say} {cause}", f"{finding.reply or finding.say} {cause}"
    return replace(finding, kind="not-approved", effect="deny", say=say, reply=reply)
