"""What an expression that shapes the prompt sees: a guard's variables, as they stood at one point of the history."""

from terret.core.transcript import Log
from terret.layers.context import LayerContext
from terret.layers.guards.variables import GuardVariables
from terret.layers.history import Event
from terret.policy.rules import PolicyScope


class PastVariables(GuardVariables):
    def __init__(self, context: LayerContext, scope: PolicyScope, past: Log[Event]) -> None:
        super().__init__(context, scope, "", [], None)
        vars(self)["_history"] = past
