"""Runs the layers of `layers/stack.py` for one turn. Modes, shielding and recording are here, and nowhere else.

Three rules hold.
1. What a layer in shadow proposes is recorded, and not applied.
2. A layer that raises is passed over, and the turn goes on.
3. But a layer that can stop a call for good is obeyed in every mode, and if it raises the call is stopped.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from inspect import isfunction
from sys import maxsize
from typing import TypeVar, TypeVarTuple

from msgspec import Struct
from msgspec.structs import replace

from terret.core.consults import Consults, Unanswered
from terret.core.decisions import Mode
from terret.core.edits import WITHHELD, Branch, Edit, Narrowing, Note
from terret.core.findings import CUT_OFF, GUARD_ERROR, Finding, Realized
from terret.core.messages import Draft
from terret.core.record import Attempt
from terret.core.request import Request
from terret.engine import late_tools
from terret.engine.commands import TurnConfig
from terret.layers.actions.realize import cut_off_findings
from terret.layers.actions.syntax import with_actions
from terret.layers.constraints import can_constrain
from terret.layers.context import LayerContext
from terret.layers.interface import Clearance, Layer
from terret.layers.realization.invented_values import invention_findings
from terret.layers.stack import STACK
from terret.policy.sections.headers import header_answers

T = TypeVar("T")
U = TypeVar("U")
Args = TypeVarTuple("Args")

_BY_STRENGTH: tuple[Mode, ...] = ("off", "shadow", "on")
_HOOKED = {
    name: [layer for layer in STACK if getattr(type(layer), name) is not hook]
    for name, hook in vars(Layer).items()
    if isfunction(hook)
}
"""For each hook, the layers that override it. Calling the others would only slow every turn."""


class CheckedDraft(Struct, frozen=True):
    """A draft as it was written, and what the layers made of it."""

    written: Draft
    realized: Realized
    """With every repair and finding, those in shadow included."""
    applied: Draft
    """With the repairs and rewrites of the layers that are on."""
    meant: Draft
    """The same without the rewrites. Shown a rewritten call, a model would copy it, and it would be rewritten twice."""

    def enforced(self) -> list[Finding]:
        findings = self.realized.findings
        return [finding for finding in findings if finding.objects] if findings else []

    def faults(self) -> list[Finding]:
        """What makes it invalid, as opposed to valid but flagged."""
        return [finding for finding in self.enforced() if finding.layer == "realization" and not finding.once]

    def has(self, kind: str) -> bool:
        return bool(self.realized.findings) and any(finding.kind == kind for finding in self.enforced())


class Layers:
    def __init__(self, request: Request, config: TurnConfig) -> None:
        self.faults: list[tuple[str, Exception]] = []
        self.proposed: list[Edit] = []
        """The edits that are new in this turn, those of layers in shadow included."""
        self.applied: list[Edit] = []
        self.modes: dict[str, Mode] = {}
        self._turn_acts = config.mode == "on"
        live, *alternatives = config.live.select_all(request, config.headers)
        context = LayerContext(
            request=request,
            rules=live if config.pinned is config.live else config.pinned.select(request, config.headers),
            live=live,
            tools=live.syntax.toolset if live.syntax else request.tools,
            client=config.episode.owner,
            now=config.now,
            emulating=config.emulate_tools and self._turn_acts and live.layers.realization == "on",
            library=config.pinned.library,
            joined=config.joined,
            arrivals=config.arrivals,
            modes=self.modes,
            enforces_deny=config.live.denies and not config.denials_lifted,
            consults=Consults(config.answers),
            alternatives=tuple(alternatives),
        )
        if config.answers is None and (listed := config.live.headers + config.pinned.headers):
            context.consults.answers |= header_answers(listed, config.headers)
        for layer in STACK:
            wanted = layer.mode(context)
            self.modes[layer.name] = wanted if self._turn_acts else mode_in_turn(wanted, config, layer.universal)
        self._running, self._acting = _by_hook(tuple(self.modes.values()))
        for layer in self._running["extend"]:
            context = self.shielded(layer.name, context, layer.extend, context)
        self.context = self._own_context = self._encoding = context
        self._config = config
        self._blocking = [layer for layer in _HOOKED["blocks"] if layer.blocks(context)]
        self._judging = [
            each for each in _HOOKED["findings"] if self.modes[each.name] != "off" or each in self._blocking
        ]
        self.denies = bool(self._blocking)
        """Something can stop a call for good in this turn, so nothing unjudged may reach the client."""
        self.holds_prose = live.hold_prose or (live.expert.answers and bool(config.expert and not config.expert.routed))
        self.denies_text = any(self.shielded(each.name, True, each.blocks_text, context) for each in self._blocking)
        """Something can stop the model's words too, so not even its reasoning may stream."""
        self.holds_whole = (
            self.denies_text
            or (self._turn_acts and self.holds_prose)
            or (live.syntax is not None and (self._turn_acts or self.denies))
            or any(
                self.shielded(layer.name, False, layer.holds_reply, context) for layer in self._acting["holds_reply"]
            )
        )

    def acts(self, layer: str) -> bool:
        return self.modes[layer] == "on"

    def write_for(self, expert: str) -> None:
        """Put later asks in the form that this model needs or, with no name, that the request's own does.

        Only the form changes: the contract, skills and guards stay the request's. Emulated tools and constraints make
        up for one model's failings, so the expert gets them only from a policy that matches on its name.
        """
        self.context = self._encoding = own = self._own_context
        if not expert:
            return
        snapshot, request = self._config.live, replace(own.request, model=expert)
        policies = (scope.policy for scope in snapshot.select(request, self._config.headers).scopes)
        rules = snapshot.rules_of(tuple(policy.name for policy in policies if policy.sections.match.model))
        form, acts = rules.realization, self.acts("realization")
        emulating = acts and form.emulate_tools and not own.syntax
        possible = own.constraining if own.syntax else acts and can_constrain(request, emulating=emulating)
        self.context = replace(own, emulating=emulating, constraining=form.constrain and possible)
        self._encoding = replace(self.context, rules=rules)

    def shielded(self, layer: str, otherwise: U, work: Callable[[*Args], T], *args: *Args) -> T | U:
        """The result of the work or, if it raises, `otherwise`. The fault is recorded against the layer."""
        try:
            return work(*args)
        except Exception as error:
            self.faults.append((layer, error))
            return otherwise

    def prepare(self) -> None:
        context, tail, joined = self.context, self.context.request.transcript.tail, self.context.joined
        for layer in self._running["edits"]:
            if edits := self.shielded(layer.name, None, layer.edits, context):
                first, new = bisect_left(edits, joined, key=_place), bisect_left(edits, tail, key=_place)
                self.proposed += edits[new:]
                if self.acts(layer.name):
                    self.applied += edits[first:new]
                    self.applied += filter(_is_written, edits[max(first, new) :])
        if context.arrivals and self._turn_acts:
            self.shielded("contract", None, self._keep_earlier_prompt)

    def _keep_earlier_prompt(self) -> None:
        context, request = self.context, self.context.request

        def earlier() -> late_tools.EarlierPrompt:
            before, arrivals = late_tools.without_latest(request, context.arrivals)
            layers = Layers(before, replace(self._config, arrivals=arrivals))
            layers.context.skill_choices.update(context.skill_choices)
            layers.prepare()
            return late_tools.EarlierPrompt(layers.applied, layers.context.rules.contract.system)

        version = context.rules, context.library.digest, request.tools.digest, context.joined, context.arrivals
        self.applied = late_tools.after(
            request.transcript.follow("late-tools", version, earlier), self.applied, context
        )
        told = (edit for edit in self.applied if isinstance(edit, Note) and edit.kind == late_tools.LATE_POLICY)
        self.proposed += (note for note in told if note.at >= request.transcript.tail)

    def edits(self, branches: Sequence[Branch]) -> Sequence[Edit]:
        edits: Sequence[Edit] = [*self.applied, *branches]
        for layer in self._acting["encode"]:
            edits = self.shielded(layer.name, edits, layer.encode, edits, self._encoding)
        return edits

    def clearance(self) -> Clearance | None:
        """What decides how much of the first attempt's text may stream: the least that any layer allows."""
        if self.holds_whole:
            return _nothing
        each = [clear for layer in self._acting["clearance"] if (clear := self._clearance_by(layer))]
        if len(each) > 1:
            return lambda piece: min(clear(piece) for clear in each)
        return each[0] if each else None

    def check(self, written: Draft, earlier: Sequence[Attempt] = ()) -> CheckedDraft:
        """Every layer's repairs, and then every layer's findings. Raises `Unanswered` if a layer must consult."""
        return self.context.consults.allowed_in(self._check, written, earlier)

    def _check(self, written: Draft, earlier: Sequence[Attempt]) -> CheckedDraft:
        context, applied = self.context, self.as_read(written)
        realized = Realized(applied)
        if context.request.prewarms and not (written.text or written.calls):
            return CheckedDraft(written, realized, applied, applied)
        judged, repaired = applied, False
        for layer in self._running["repair"]:
            if made := self.shielded(layer.name, None, layer.repair, judged, context):
                found = made.findings if self.acts(layer.name) else _in_shadow(made.findings)
                realized = Realized(made.draft, realized.repairs + made.repairs, realized.findings + found)
                if self.acts(layer.name):
                    applied = judged = made.draft
                    repaired |= layer.name == "realization"
                elif not self._turn_acts:  # a turn in shadow shows what would have followed from the repair
                    judged = made.draft
        meant, own = applied, judged
        for layer in self._running["rewrite"]:
            realized, judged = self._rewritten_by(layer, realized, judged)
            applied = judged if self.acts(layer.name) else applied
        findings = [*realized.findings, *(self._cut_off(written) if self._turn_acts and not repaired else ())]
        if earlier and judged.calls:
            given = own, written, earlier, self.applied, context
            findings += self.shielded("realization", list[Finding](), invention_findings, *given)
        if judged is not own:
            context = replace(context, before_rewrites=own)
        for layer in self._judging:
            findings += self._findings_of(layer, judged, applied, context)
        return CheckedDraft(written, Realized(realized.draft, realized.repairs, tuple(findings)), applied, meant)

    def _rewritten_by(self, layer: Layer, realized: Realized, judged: Draft) -> tuple[Realized, Draft]:
        """What is to be recorded, and the draft that is to be judged."""
        made = self.shielded(layer.name, None, layer.rewrite, replace(realized, draft=judged), self.context)
        if made is None or made.draft is judged:
            return replace(made or realized, draft=realized.draft), judged
        if self.acts(layer.name) or not self._turn_acts:
            return made, made.draft
        # In shadow, a fault that the rewrite would have mended still stands.
        return replace(made, findings=tuple(dict.fromkeys(realized.findings + made.findings))), judged

    def as_read(self, draft: Draft) -> Draft:
        """The draft with the calls that its client would read in its text, whatever mode the layers are in."""
        return with_actions(draft, self.context.syntax) if self.context.syntax else draft

    def denials(self, draft: Draft) -> list[Finding]:
        """What stops a draft for good."""
        draft, allowed_in = self.as_read(draft), self.context.consults.allowed_in
        return [finding for layer in self._blocking for finding in allowed_in(self._denials_of, layer, draft)]

    def blind(self, *, unanswered: bool) -> list[str]:
        """The layers that could not see enough: of the history, of the tools, or of a reply that comes later."""
        return [
            layer.name for layer in self._running["is_blind"] if layer.is_blind(self.context, unanswered=unanswered)
        ]

    def _clearance_by(self, layer: Layer) -> Clearance | None:
        """If the layer raises or must consult, the rest of the text waits for the reply's end."""
        if (made := self.shielded(layer.name, _nothing, layer.clearance, self.context)) is None:
            return None
        current: Clearance = made

        def clear(piece: str) -> int:
            nonlocal current
            try:
                return current(piece)
            except Unanswered:
                pass
            except Exception as error:
                self.faults.append((layer.name, error))
            current = _nothing
            return 0

        return clear

    def _findings_of(self, layer: Layer, judged: Draft, applied: Draft, context: LayerContext) -> Sequence[Finding]:
        running = self.modes[layer.name] != "off"
        found = self.shielded(layer.name, None, layer.findings, judged, context) if running else None
        if found is not None and self.acts(layer.name):
            return found
        denied = self._denials_of(layer, applied) if layer in self._blocking else ()
        rules = {finding.rule for finding in denied}
        return [*denied, *_in_shadow([finding for finding in found or () if finding.rule not in rules])]

    def _denials_of(self, layer: Layer, draft: Draft) -> Sequence[Finding]:
        found = self.shielded(layer.name, None, layer.denials, draft, self.context)
        if found is None and (draft.calls or self.denies_text):
            return [Finding(layer.name, GUARD_ERROR, "deny", self.context.live.wording.say("guards.failed"))]
        return found or ()

    def _cut_off(self, written: Draft) -> list[Finding]:
        """A rough test for when realization is not at work, since no path may release a call that ends early."""
        if self.context.syntax:
            return list(cut_off_findings(written, self.context.syntax, self.context))
        return [
            Finding("realization", CUT_OFF, "retry", self.context.live.wording.say("fault.cut-off"), at)
            for at, call in enumerate(written.calls)
            if call.parsed() is None
            and (written.finish == "length" or call.arguments.count("{") > call.arguments.count("}"))
        ]


def mode_in_turn(wanted: Mode, config: TurnConfig, universal: bool) -> Mode:
    """A layer's mode, from what the policies want."""
    if universal and wanted == "on" and not config.denials_lifted:
        return wanted
    return min(wanted, config.mode, key=_BY_STRENGTH.index)


@cache
def _by_hook(modes: tuple[Mode, ...]) -> list[dict[str, list[Layer]]]:
    """Of those, the layers that are not off, and the layers that are on."""
    return [
        {name: [layer for layer in layers if modes[STACK.index(layer)] in wanted] for name, layers in _HOOKED.items()}
        for wanted in (("on", "shadow"), ("on",))
    ]


def _is_written(edit: Edit) -> bool:
    """The others are only recorded."""
    return edit.kind != WITHHELD if isinstance(edit, Note) else not isinstance(edit, Narrowing)


def _place(edit: Edit) -> int:
    return edit.at if isinstance(edit, Note) else maxsize


def _in_shadow(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(replace(finding, shadow=True) for finding in findings)


def _nothing(piece: str) -> int:
    return 0
