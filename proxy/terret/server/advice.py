"""Tells the operator, once each, what the traffic shows to be wrong with the set-up. It never probes."""

from collections import Counter

from terret.core.jsontext import loads_object
from terret.core.record import TurnRecord
from terret.engine.rejections import RAISE_CONTEXT
from terret.layers.context import LayerContext
from terret.layers.realization.server_errors import refuses_tools
from terret.server.logs import log

_RUN_DOCTOR = "Run `terret doctor --upstream URL --model NAME`, which tests it and writes a policy for it."
_TURNS_TO_BE_SURE = 3
"""Any model slips now and then, so one turn proves nothing."""


class Advice:
    def __init__(self) -> None:
        self._signs = Counter[str]()
        self._named_doctor = self._named_context = False
        self._misnaming: set[str] = set()

    def on_error(self, status: int, body: bytes, model: str) -> None:
        if status >= 400 and not self._named_doctor and refuses_tools(loads_object(body) or {}):
            self._name_doctor("The model server refuses `tools` for this model.", model)

    def on_turn(self, record: TurnRecord, context: LayerContext) -> None:
        if self._named_doctor or not (record.attempts and context.request.tools) or context.emulating:
            return
        if sign := _sign_in(record, context):
            self._signs[sign] += 1
            if self._signs[sign] == _TURNS_TO_BE_SURE:
                self._name_doctor(sign, record.model)

    def on_cut_prompt(self, model: str, counted: int) -> None:
        if not self._named_context:
            self._named_context = True
            log.warning(f"The model server cuts prompts short. {RAISE_CONTEXT}", model=model[:100], counted=counted)

    def on_unknown_policy(self, name: str, client: str) -> None:
        if client not in self._misnaming:
            self._misnaming.add(client)
            log.warning("x-terret-policy names a policy that is not loaded", client=client, policy=name)

    def _name_doctor(self, sign: str, model: str) -> None:
        self._named_doctor = True
        log.warning(f"{sign} {_RUN_DOCTOR}", model=model[:100])


def _sign_in(record: TurnRecord, context: LayerContext) -> str | None:
    first = record.attempts[0]
    if first.written.calls:
        return None
    if first.draft.calls or first.written.complaint is not None:
        return "The model server does not parse this model's tool calls."
    if context.request.tool_choice.mode == "required" or context.history.demands_call:
        return "This model answers in prose where its agent demands a tool call."
    return None
