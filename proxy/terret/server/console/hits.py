"""Counts of rules' hits, for the pages that list rules."""

from collections import Counter
from contextlib import suppress

from terret.core.jsontext import JsonObject
from terret.server.api.storage import store_of
from terret.server.console.scope import Scope
from terret.server.proxy import Proxy
from terret.store.errors import StoreUnavailable


class Hits:
    """How often each rule fired. Without a store there are no counts, and the rules are shown all the same."""

    def __init__(self, proxy: Proxy, scope: Scope) -> None:
        self.known = False
        self.acted: Counter[tuple[str, str]] = Counter()
        self.shadowed: Counter[tuple[str, str]] = Counter()
        self._steered: dict[str, JsonObject] = {}
        with suppress(StoreUnavailable):
            if proxy.recorder:
                store = store_of(proxy, fresh=True)
                for tally in store.interventions(("layer", "kind", "rule"), scope.start(), scope.client):
                    self.acted[tally.layer, tally.rule] += tally.acted
                    self.shadowed[tally.layer, tally.rule] += tally.shadowed
                    # One firing of a steering rule may both say and narrow, so only the commoner of those is counted.
                    if tally.layer == "steering" and tally.kind in ("steer", "narrow"):
                        fired = {"acted": tally.acted, "shadowed": tally.shadowed, "kind": tally.kind}
                        self._steered.setdefault(tally.rule, fired)
                self.known = True

    def of(self, layer: str, rule: str) -> JsonObject | None:
        if not self.known or layer == "contract":  # a contract is in every turn's prompt, and not counted by tool
            return None
        if layer == "steering" and rule in self._steered:
            return self._steered[rule]
        return {"acted": self.acted[layer, rule], "shadowed": self.shadowed[layer, rule]}
