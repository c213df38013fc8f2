"""The layers in their order, each in its mode. One that raises is passed over, and the turn goes on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from terret.core.decisions import Mode
from terret.core.edits import Branch, Edit, Note
from terret.core.findings import CUT_OFF, Finding, Realized, Signs
from terret.core.jsontext import JsonObject
from terret.core.messages import Draft
from terret.core.record import Attempt
from terret.core.request import Request
from terret.engine.commands import TurnConfig
from terret.engine.gate import Clearance
from terret.layers.constraints import can_constrain
from terret.layers.context import LayerContext
from terret.layers.contract import adjust_call, contract_edits, contract_findings, contracted
from terret.layers.emulation import emulate
from terret.layers.guards import denials, guard_findings
from terret.layers.guards.streaming import AnswerWatch, may_reject_answer
from terret.layers.realization.complaints import complaint_in
from terret.layers.realization.invention import invention_findings
from terret.layers.realization.realize import realize
from terret.layers.realization.scanner import Scanner
from terret.layers.realization.wanted_repetition import wanted_length
from terret.layers.regulation import regulation_findings, regulation_notes, signs
from terret.layers.skills import skill_notes

T = TypeVar("T")
U = TypeVar("U")

_BY_STRENGTH: tuple[Mode, ...] = ("off", "shadow", "on")


class Layers:
    def __init__(self, request: Request, conditions: TurnConfig) -> None:
        self.faults: list[tuple[str, Exception]] = []
        self._conditions = conditions
        live = conditions.live.select(request, conditions.headers)
        rules = live if conditions.pinned is conditions.live else conditions.pinned.select(request, conditions.headers)
        wanted = {
            "contract": rules.layers.contract,
            "skills": rules.layers.skills,
            "realization": live.layers.realization,
            "guards": live.layers.guards,
            "regulation": rules.layers.regulation,
        }
        self.modes = {layer: min(mode, conditions.mode, key=_BY_STRENGTH.index) for layer, mode in wanted.items()}
        # A contract that the model is not told must not be enforced, but a turn in shadow shows what it would do.
        self._contracted = wanted["contract"] == "on"
        self._tools = request.tools
        if self.modes["contract"] != "off":
            self._tools = self.shielded(
                "contract", self._tools, partial(contracted, self._tools, rules, request.tool_choice.names)
            )
        tools = self._tools if self._contracted else request.tools
        emulating = self.acts("realization") and (conditions.emulate_tools or rules.realization.emulate_tools)
        constraining = self.acts("realization") and rules.realization.constrain
        constraining = constraining and can_constrain(request, emulating=emulating)
        owner = conditions.episode.owner
        self.context = LayerContext(request, rules, live, tools, owner, conditions.now, emulating, constraining)
        self._guards_block = (conditions.live.denies and not conditions.denials_lifted) or (
            self.acts("guards") and live.blocks
        )
        self.denies = self._guards_block or (self.acts("contract") and rules.contract.blocks)
        """Something can stop a call for good in this turn, so nothing unjudged may reach the client."""
        self.watches_text = self.acts("realization") and request.choices == 1
        self.wanted_repetition = partial(wanted_length, request) if self.watches_text else None
        unseen = (self.acts("realization") and request.output is not None) or (emulating and request.choices > 1)
        self.holds_whole = conditions.mode == "on" and (live.hold_prose or unseen)
        self.proposed: list[Edit] = []
        """The edits that are new in this turn, those of layers in shadow included."""
        self.applied: list[Edit] = []

    def acts(self, layer: str) -> bool:
        return self.modes[layer] == "on"

    def standing_down(self, *, unanswered: bool) -> list[str]:
        """The layers that could not see enough: of the history, of the tools, or of a reply that comes later."""
        request, guarded = self.context.request, bool(self.context.live.guards)
        toolless = request.remote_history and request.tools.partial and not request.tools
        blind = {
            "contract": toolless,
            "realization": toolless or unanswered,
            "guards": guarded and (request.remote_history or unanswered),
            "regulation": request.remote_history or unanswered,
        }
        return [layer for layer, stands_down in blind.items() if stands_down and self.modes[layer] != "off"]

    def prepare(self) -> None:
        context, conditions = self.context, self._conditions
        sources: dict[str, Callable[[], Sequence[Edit]]] = {
            "contract": lambda: contract_edits(replace(context, tools=self._tools)),
            "skills": lambda: skill_notes(context, conditions.pinned.library, conditions.joined),
            "regulation": lambda: regulation_notes(context),
        }
        tail = context.request.transcript.tail
        for layer, source in sources.items():
            if self.modes[layer] == "off" or not (edits := self.shielded(layer, None, source)):
                continue
            self.proposed += (edit for edit in edits if not isinstance(edit, Note) or edit.at >= tail)
            if self.acts(layer):
                self.applied += (edit for edit in edits if not isinstance(edit, Note) or edit.at >= conditions.joined)

    def edits(self, branches: Sequence[Branch]) -> Sequence[Edit]:
        edits = [*self.applied, *branches]
        return (
            self.shielded("realization", edits, lambda: emulate(self.context, edits))
            if self.context.emulating
            else edits
        )

    def clearance(self) -> Clearance | None:
        """What decides how much of the first attempt's text may stream. If it fails, the rest waits for the end."""
        if self.holds_whole:
            return lambda piece: 0
        calls = self._clearance_by("realization", Scanner) if self.watches_text else None
        guarded = self.acts("guards") and self.context.request.choices == 1
        if not (guarded and self.shielded("guards", False, partial(may_reject_answer, self.context))):
            return calls
        answer = self._clearance_by("guards", AnswerWatch)
        return (lambda piece: min(calls(piece), answer(piece))) if calls else answer

    def _clearance_by(self, layer: str, make: Callable[[LayerContext], Scanner | AnswerWatch]) -> Clearance:
        scanner: Scanner | AnswerWatch | None = self.shielded(layer, None, partial(make, self.context))

        def clear(piece: str) -> int:
            nonlocal scanner
            try:
                return scanner.feed(piece) if scanner else 0
            except Exception as error:
                self.faults.append((layer, error))
                scanner = None
                return 0

        return clear

    def complaint_in(self, error: JsonObject) -> str | None:
        if self.modes["realization"] == "off":
            return None
        return self.shielded("realization", None, partial(complaint_in, error))

    def examine(self, written: Draft, earlier: Sequence[Attempt] = ()) -> Realized:
        """The draft as realization would have it, with every layer's findings. Those not acted on are `shadow`."""
        context, realized = self.context, None
        if context.request.prewarms and not (written.text or written.calls):
            return Realized(written)
        if self.modes["realization"] != "off":
            adjust = partial(adjust_call, context=context) if self._contracted else None
            realized = self.shielded("realization", None, lambda: realize(written, context, adjust))
        findings = self._marked("realization", realized.findings if realized else ())
        if self._conditions.mode == "on" and not (realized and self.acts("realization")):
            findings += self._cut_off(written)
        realized = realized or Realized(written)
        judged = written if self._conditions.mode == "on" and not self.acts("realization") else realized.draft
        if earlier and judged.calls:
            invented = partial(invention_findings, judged, written, earlier, self.applied, context)
            findings += self.shielded("realization", list[Finding](), invented)
        findings += self._guarded(judged, written)
        if self.modes["contract"] != "off":
            findings += self._marked("contract", self._breaches(judged))
        if self.modes["regulation"] != "off":
            found = self.shielded("regulation", None, partial(regulation_findings, judged, context))
            findings += self._marked("regulation", found or ())
        return Realized(realized.draft, realized.repairs, tuple(findings))

    def denials(self, draft: Draft) -> Sequence[Finding]:
        """What stops a draft for good: the blocking guards and the contract."""
        return [*self._blocked_by_guards(draft), *(self._breaches(draft) if self.acts("contract") else ())]

    def _blocked_by_guards(self, draft: Draft) -> Sequence[Finding]:
        if not self._guards_block:
            return ()
        return self._failing_closed("guards", draft, partial(denials, layer_acts=self.acts("guards")))

    def _breaches(self, draft: Draft) -> Sequence[Finding]:
        return self._failing_closed("contract", draft, contract_findings) if self.context.rules.contract.blocks else ()

    def _failing_closed(
        self, layer: str, draft: Draft, find: Callable[[Draft, LayerContext], Sequence[Finding]]
    ) -> Sequence[Finding]:
        found = self.shielded(layer, None, partial(find, draft, self.context))
        if found is None and draft.calls:
            return [Finding(layer, "guard-error", "deny", self.context.live.wording.say("guards.failed"))]
        return found or ()

    def signs(self) -> Signs:
        return (
            Signs()
            if self._conditions.mode == "off"
            else self.shielded("regulation", Signs(), lambda: signs(self.context))
        )

    def _guarded(self, judged: Draft, written: Draft) -> list[Finding]:
        found = None
        if self.modes["guards"] != "off":
            found = self.shielded("guards", None, lambda: guard_findings(judged, self.context))
        if found is not None and self.acts("guards"):
            return list(found)
        denied = self._blocked_by_guards(judged if self.acts("realization") else written)
        rules = {finding.rule for finding in denied}
        return [*denied, *(replace(finding, shadow=True) for finding in found or () if finding.rule not in rules)]

    def _cut_off(self, written: Draft) -> list[Finding]:
        """A rough test for when realization is not at work, since no path may release a call that ends early."""
        return [
            Finding("realization", CUT_OFF, "retry", self.context.live.wording.say("fault.cut-off"), at)
            for at, call in enumerate(written.calls)
            if call.parsed() is None
            and (written.finish == "length" or call.arguments.count("{") > call.arguments.count("}"))
        ]

    def _marked(self, layer: str, findings: Sequence[Finding]) -> list[Finding]:
        return list(findings) if self.acts(layer) else [replace(finding, shadow=True) for finding in findings]

    def shielded(self, layer: str, otherwise: U, work: Callable[[], T]) -> T | U:
        try:
            return work()
        except Exception as error:
            self.faults.append((layer, error))
            return otherwise
