"""The layers, each behind the interface of `interface.py`, and their order."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from terret.core.decisions import Mode
from terret.core.edits import WITHHELD, Edit
from terret.core.findings import Finding, Realized
from terret.core.messages import Draft
from terret.core.request import Request
from terret.layers.actions.realize import realize_actions
from terret.layers.constraints import can_constrain, constrains_actions
from terret.layers.context import LayerContext
from terret.layers.contract import adjust_call, contract_edits, contract_findings, contracted
from terret.layers.emulation import emulate
from terret.layers.guards import denials, guard_findings
from terret.layers.guards.streaming import AnswerWatch, may_deny_text, may_reject_answer
from terret.layers.guards.unread_actions import unread_denials
from terret.layers.history.text_calls import guess_calls, has_action_line
from terret.layers.interface import Clearance, Layer
from terret.layers.masking import Masks, mask_findings
from terret.layers.realization.realize import realize
from terret.layers.realization.scanner import Scanner
from terret.layers.regulation import regulation_findings, regulation_notes, signs
from terret.layers.rewrites import rewritten
from terret.layers.skills import skill_notes
from terret.layers.steering import steering_edits, steering_findings, steering_for


class RealizationLayer(Layer):
    name = "realization"

    def mode(self, context: LayerContext) -> Mode:
        return context.live.layers.realization

    def extend(self, context: LayerContext) -> LayerContext:
        if context.syntax:  # the agent's own prompt has told the model how to write its calls
            return replace(context, emulating=False)
        if not context.acts(self.name):
            return context
        wanted = context.rules.realization
        emulating = context.emulating or wanted.emulate_tools
        constraining = wanted.constrain and can_constrain(context.request, emulating=emulating)
        return replace(context, emulating=emulating, constraining=constraining)

    def holds_reply(self, context: LayerContext) -> bool:
        unseen = context.request.output is not None or (context.emulating and context.request.choices > 1)
        return unseen or _acts_in_text(context)

    def encode(self, edits: Sequence[Edit], context: LayerContext) -> Sequence[Edit]:
        return emulate(context, edits) if context.emulating else edits

    def clearance(self, context: LayerContext) -> Clearance | None:
        return Scanner(context).feed if context.request.choices == 1 else None

    def repair(self, draft: Draft, context: LayerContext) -> Realized:
        adjust = partial(adjust_call, context=context) if context.rules.layers.contract == "on" else None
        if context.syntax:
            return realize_actions(draft, context.syntax, context, adjust)
        return realize(draft, context, adjust)

    def is_blind(self, context: LayerContext, *, unanswered: bool) -> bool:
        return unanswered or _tools_unknown(context.request)


class GuardsLayer(Layer):
    name = "guards"

    def mode(self, context: LayerContext) -> Mode:
        return context.live.layers.guards

    def blocks(self, context: LayerContext) -> bool:
        blocks = context.live.blocks or any(rules.blocks for rules in context.alternatives)
        return context.enforces_deny or (context.acts(self.name) and blocks)

    def blocks_text(self, context: LayerContext) -> bool:
        return may_deny_text(context, layer_acts=context.acts(self.name))

    def holds_reply(self, context: LayerContext) -> bool:
        if context.tools or not may_reject_answer(context):
            return False
        # A retry's action must take the place of the first, so even a weak sign of a text agent is enough.
        texts = context.request.system, context.history.last_reply
        return any(has_action_line(text) or guess_calls(text)[1] for text in texts)

    def clearance(self, context: LayerContext) -> Clearance | None:
        if context.request.choices == 1 and may_reject_answer(context):
            watch = AnswerWatch(context)
            return lambda piece: context.consults.allowed_in(watch.feed, piece)
        return None

    def findings(self, draft: Draft, context: LayerContext) -> Sequence[Finding]:
        return [*guard_findings(draft, context), *unread_denials(draft, context, layer_acts=True)]

    def denials(self, draft: Draft, context: LayerContext) -> Sequence[Finding]:
        acts = context.acts(self.name)
        return [*denials(draft, context, layer_acts=acts), *unread_denials(draft, context, layer_acts=acts)]

    def is_blind(self, context: LayerContext, *, unanswered: bool) -> bool:
        return bool(context.live.guards) and (unanswered or context.request.remote_history)


class ContractLayer(Layer):
    name = "contract"

    def mode(self, context: LayerContext) -> Mode:
        return context.rules.layers.contract

    def extend(self, context: LayerContext) -> LayerContext:
        # A contract that the model is not told must not be enforced, but a turn in shadow shows what it would do.
        return self._under_contract(context) if self.mode(context) == "on" else context

    def blocks(self, context: LayerContext) -> bool:
        return context.acts(self.name) and context.rules.contract.blocks

    def edits(self, context: LayerContext) -> Sequence[Edit]:
        return contract_edits(context if self.mode(context) == "on" else self._under_contract(context))

    def findings(self, draft: Draft, context: LayerContext) -> Sequence[Finding]:
        return contract_findings(draft, context) if context.rules.contract.blocks else ()

    def is_blind(self, context: LayerContext, *, unanswered: bool) -> bool:
        return _tools_unknown(context.request)

    def _under_contract(self, context: LayerContext) -> LayerContext:
        return replace(context, tools=contracted(context.tools, context.rules, context.request.tool_choice.names))


class SkillsLayer(Layer):
    name = "skills"

    def mode(self, context: LayerContext) -> Mode:
        return context.rules.layers.skills

    def edits(self, context: LayerContext) -> Sequence[Edit]:
        if (pinned := context.rules.syntax) is not context.syntax:  # a reload must not change which skills were given
            tools = pinned.toolset if pinned else context.request.tools
            on = context.rules.layers.contract == "on"
            context = replace(context, tools=contracted(tools, context.rules) if on else tools)
        notes, tail = skill_notes(context, context.library, context.joined), context.request.transcript.tail
        return [note for note in notes if note.kind != WITHHELD or note.at >= tail]


class RegulationLayer(Layer):
    name = "regulation"

    def mode(self, context: LayerContext) -> Mode:
        return context.rules.layers.regulation

    def holds_reply(self, context: LayerContext) -> bool:
        # With no tools the reply may itself be the action, and a retry's must take its place, not follow it.
        return not context.tools and signs(context).loop > 1

    def edits(self, context: LayerContext) -> Sequence[Edit]:
        return regulation_notes(context)

    def findings(self, draft: Draft, context: LayerContext) -> Sequence[Finding]:
        return regulation_findings(draft, context)

    def is_blind(self, context: LayerContext, *, unanswered: bool) -> bool:
        return unanswered or context.request.remote_history


class RewritesLayer(Layer):
    name = "rewrites"

    def mode(self, context: LayerContext) -> Mode:
        return context.live.layers.rewrites if context.live.rewrites else "off"

    def rewrite(self, realized: Realized, context: LayerContext) -> Realized:
        return rewritten(realized, context)

    def is_blind(self, context: LayerContext, *, unanswered: bool) -> bool:
        return unanswered


class SteeringLayer(Layer):
    name = "steering"

    def mode(self, context: LayerContext) -> Mode:
        return context.rules.layers.steering if context.rules.steers else "off"

    def extend(self, context: LayerContext) -> LayerContext:
        context = replace(context, steering=steering_for(context))
        return replace(context, constraining=True) if constrains_actions(context) else context

    def edits(self, context: LayerContext) -> Sequence[Edit]:
        return steering_edits(context)

    def findings(self, draft: Draft, context: LayerContext) -> Sequence[Finding]:
        return steering_findings(draft, context)

    def is_blind(self, context: LayerContext, *, unanswered: bool) -> bool:
        return unanswered or context.request.remote_history


class MaskingLayer(Layer):
    name = "masking"
    universal = True

    def mode(self, context: LayerContext) -> Mode:
        return context.rules.layers.masking

    def blocks(self, context: LayerContext) -> bool:
        return context.acts(self.name)

    def holds_reply(self, context: LayerContext) -> bool:
        return not context.tools and Masks.of(context).seen  # the reply may itself be the action

    def edits(self, context: LayerContext) -> Sequence[Edit]:
        return tuple(Masks.of(context).notes)

    def findings(self, draft: Draft, context: LayerContext) -> Sequence[Finding]:
        return mask_findings(draft, context)


def _acts_in_text(context: LayerContext) -> bool:
    """The agent offers no tools, and the model's last reply was plainly an action. No policy need have declared it."""
    if context.request.tools or not context.request.transcript.begun:
        return False
    history = context.history
    if any(step.source == "guessed" for step in history.entries[-1].steps):
        return True
    return has_action_line(history.last_reply) and has_action_line(context.request.system)


def _tools_unknown(request: Request) -> bool:
    return request.remote_history and request.tools.partial and not request.tools


STACK: tuple[Layer, ...] = (
    RealizationLayer(),
    RewritesLayer(),
    GuardsLayer(),
    MaskingLayer(),
    ContractLayer(),
    SkillsLayer(),
    RegulationLayer(),
    SteeringLayer(),
)
"""Edits, repairs and findings come in this order."""
