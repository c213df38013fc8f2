"""Which attempts of a turn are decoded under a constraint.

    FREE ── a retry of an invalid draft ──► CONSTRAINED ── the server refuses the schema ──► REFUSED

With emulated tools a turn begins constrained. After a refusal the prompt still asks for the same JSON, so that the
transcript only grows, and the reply is read in the same way. A text agent's turn begins so if steering narrows it. Its
prompt never asks for JSON, so it goes on freely after a refusal, or after a reply that could not be written back.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from msgspec.structs import replace

from terret.core.edits import Branch, Constraint
from terret.core.findings import Finding
from terret.core.jsontext import JsonObject
from terret.core.messages import Draft
from terret.dialects.dialect import Dialect, Reply
from terret.engine.gate import Gate
from terret.engine.layers import Layers
from terret.engine.reply_tool import StreamUnwrapper, unwrapped
from terret.layers.actions.constrained import ActionFormat
from terret.layers.constraints import call_schema, refuses_constraint, reply_name, retry_instruction


class DecodingPlan:
    def __init__(self, layers: Layers, dialect: Dialect) -> None:
        self._layers, self._context, self._dialect = layers, layers.context, dialect
        self._asks_for_json = self._context.constraining and self._context.emulating
        self._actions: ActionFormat | None = None
        if self._context.constraining and (syntax := self._context.syntax):
            self._actions = layers.shielded("steering", None, ActionFormat, self._context, syntax)
        self._unwrapper: StreamUnwrapper | None = None
        self.constraint: Literal["", "sent", "refused"] = ""
        """What became of the constraint on the latest ask."""

    def edits(self) -> list[Constraint]:
        """For the next ask."""
        schema = None
        if self._asks_for_json and self.constraint != "refused":
            schema = self._layers.shielded("realization", None, partial(call_schema, self._context))
            self.constraint = "sent" if schema else ""
        elif self.constraint != "refused":
            schema = self._actions.schema if self._actions else None
            self.constraint = "sent" if schema else ""
        return [Constraint(schema)] if schema else []

    def after(self, findings: Sequence[Finding], branch: Branch) -> Branch:
        """Plan the attempt that follows these findings, and give the branch with whatever the model must be told."""
        context = self._context
        strayed = any(finding.layer in ("realization", "steering") for finding in findings)
        if self._asks_for_json or context.syntax or not (context.constraining and strayed):
            return branch
        self._asks_for_json = True
        *others, last = branch.answers
        return replace(branch, answers=(*others, f"{last}\n{retry_instruction(context)}"))

    def refused(self, status: int, error: JsonObject) -> bool:
        """Whether this error refuses the constraint, which later asks then go without."""
        if self.constraint != "sent" or not refuses_constraint(status, error):
            return False
        self.constraint = "refused"
        return True

    def unwrapped(self, body: JsonObject) -> JsonObject:
        return unwrapped(body, self._dialect, reply_name(self._context.tools)) if self._asks_for_json else body

    def unwrap_in(self, gate: Gate) -> None:
        if self._asks_for_json:
            self._unwrapper = StreamUnwrapper(self._dialect, reply_name(self._context.tools))
            gate.rewrite(self._unwrapper)

    def in_syntax(self, reply: Reply) -> Reply:
        """A text agent's constrained reply, as if the model had written it in the agent's syntax."""
        if not (self._actions and self.constraint == "sent"):
            return reply
        drafts, write = [], self._actions.in_syntax
        for draft in reply.drafts:
            if (text := self._layers.shielded("steering", None, write, draft.text)) is not None:
                finish = "stop" if draft.finish == "length" else draft.finish  # the JSON is whole
                draft = replace(draft, text=text, finish=finish, irregular=(*draft.irregular, "constrained-json"))
            else:  # the client's stop sequence or its limit on tokens may have cut the JSON, and would again
                self._actions = None
            drafts.append(draft)
        return replace(reply, drafts=tuple(drafts))

    def completed(self, draft: Draft, choice: int) -> Draft:
        """A streamed draft, with any text that the unwrapper was still holding back when the stream ended."""
        held = self._unwrapper.undecided(choice) if self._unwrapper else ""
        return replace(draft, text=draft.text + held, irregular=(*draft.irregular, "held-text")) if held else draft
