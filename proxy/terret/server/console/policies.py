"""The settings, policies and skills in force, with how often each rule has fired."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass

from terret import __version__
from terret.core.jsontext import JsonObject
from terret.policy.sections.match import Match
from terret.server.api.storage import store_of
from terret.server.console.overview import Period
from terret.server.console.rule_sources import sources_of
from terret.server.proxy import Proxy
from terret.store.errors import StoreUnavailable

_MOST_SKILLS = 100


@dataclass(frozen=True, slots=True)
class SkillSearch(Period):
    text: str = ""


class _Hits:
    """How often each rule fired. Without a store there are no counts, and the rules are shown all the same."""

    def __init__(self, proxy: Proxy, period: Period) -> None:
        self.known = False
        self.acted: Counter[tuple[str, str]] = Counter()
        self.shadowed: Counter[tuple[str, str]] = Counter()
        with suppress(StoreUnavailable):
            if proxy.recorder:
                for tally in store_of(proxy, fresh=True).interventions(("layer", "rule"), period.since()):
                    self.acted[tally.layer, tally.rule] = tally.acted
                    self.shadowed[tally.layer, tally.rule] = tally.shadowed
                self.known = True

    def of(self, layer: str, rule: str) -> JsonObject | None:
        if not self.known or layer == "contract":  # a contract is in every turn's prompt, and not counted by tool
            return None
        return {"acted": self.acted[layer, rule], "shadowed": self.shadowed[layer, rule]}


def status(proxy: Proxy, given: JsonObject) -> JsonObject:
    settings, loaded, recorder = proxy.settings, proxy.loaded, proxy.recorder
    return {
        "version": __version__,
        "mode": settings.mode,
        "controller": loaded.controller.name,
        "explore": settings.explore,
        "holdout": settings.holdout,
        "problems": loaded.problems,
        "controller_problem": loaded.controller_problem,
        "store": recorder and {"healthy": recorder.healthy, "dropped": recorder.dropped},
    }


def policies(proxy: Proxy, period: Period) -> JsonObject:
    snapshot, hits = proxy.loaded.snapshot, _Hits(proxy, period)
    listed = [
        {
            "name": policy.name,
            "file": policy.file,
            "text": policy.text,
            "general": policy.sections.match == Match(),
            "rules": [{**asdict(source), "hits": hits.of(source.layer, source.name)} for source in sources_of(policy)],
        }
        for policy in snapshot.policies
    ]
    return {**_loading(proxy), "folder": str(proxy.settings.policies), "policies": listed}


def skills(proxy: Proxy, search: SkillSearch) -> JsonObject:
    """The most used first."""
    library, hits, text = proxy.loaded.snapshot.library, _Hits(proxy, search), search.text.strip().casefold()
    found = [skill for skill in library.skills if text in f"{skill.name} {skill.description}".casefold()]
    found.sort(key=lambda skill: (-hits.acted["skills", skill.name], skill.name))
    listed = [{"skill": skill, "hits": hits.of("skills", skill.name)} for skill in found[:_MOST_SKILLS]]
    counts = {"loaded": len(library.skills), "found": len(found)}
    return {**_loading(proxy), **counts, "folder": str(proxy.settings.skills), "skills": listed}


def _loading(proxy: Proxy) -> JsonObject:
    loaded = proxy.loaded
    return {
        "digest": loaded.snapshot.digest,
        "loaded_at": loaded.loaded_at,
        "problems": loaded.problems,
        "warnings": loaded.snapshot.warnings[:50],
        "controller_problem": loaded.controller_problem,
    }
