"""The rules behind a turn's interventions, each as it stood on that turn."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import cache

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject
from terret.policy.snapshot import Snapshot
from terret.server.api.storage import store_of
from terret.server.console.rule_sources import RuleSource, all_sources
from terret.server.proxy import Proxy
from terret.store.episodes import StoredTurn

_FOLLOW_A_RELOAD = ("guards", "rewrites")
"""The other layers keep to the policies that the episode is pinned to."""

_Rule = tuple[str, str]
"""A layer and a name."""


class CitedRules:
    """For one query. Each snapshot is read once."""

    def __init__(self, proxy: Proxy) -> None:
        self._proxy, self._loaded = proxy, proxy.loaded.snapshot
        self._snapshot, self._sources = cache(self._read), cache(_by_rule)

    def of(self, turn: StoredTurn, rules: Iterable[_Rule]) -> list[JsonObject]:
        named = (rule for rule in dict.fromkeys(rules) if rule[1] or rule[0] == "contract")
        return [cited for rule in named if (cited := self._cited(turn, rule))]

    def _cited(self, turn: StoredTurn, rule: _Rule) -> JsonObject | None:
        follows = rule[0] in _FOLLOW_A_RELOAD
        snapshot = self._snapshot(turn.revision or turn.snapshot)
        if not follows:
            live, pinned = snapshot, self._snapshot(turn.snapshot)
            snapshot = live.withdrawn_from(pinned) if live and pinned else pinned
        if snapshot is None:
            return {"layer": rule[0], "name": rule[1], "text": None} if follows else None
        if not (sources := self._sources(snapshot).get(rule)):
            return None  # a built-in rule, which no policy holds
        source = max(sources, key=lambda each: each.policy in turn.policies)
        changed = all(now.text != source.text for now in self._sources(self._loaded).get(rule, ()))
        # Turns from before revisions were recorded tell only which policies their episode began under.
        return {**asdict(source), "changed": changed, "certain": bool(turn.revision) or not follows}

    def _read(self, revision: str) -> Snapshot | None:
        """The snapshot whose digest begins so, if the store has it."""
        if revision and self._loaded.digest.startswith(revision):
            return self._loaded
        if dumped := revision and store_of(self._proxy).revision(revision):
            with suppress(UserError):
                return Snapshot.restore(dumped)
        return None


def _by_rule(snapshot: Snapshot) -> dict[_Rule, list[RuleSource]]:
    sources: dict[_Rule, list[RuleSource]] = {}
    for source in all_sources(snapshot):
        sources.setdefault((source.layer, source.name), []).append(source)
    return sources
