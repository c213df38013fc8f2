"""The settings, policies and skills in force, with how often each rule has fired."""

from dataclasses import asdict, dataclass

from terret import __version__
from terret.core.jsontext import JsonObject
from terret.policy.library import Skill
from terret.server.console.commands import commands_for
from terret.server.console.hits import Hits
from terret.server.console.rule_sources import sources_of
from terret.server.console.scope import Scope
from terret.server.proxy import Proxy
from terret.store.search_terms import terms

SKILLS_A_PAGE = 100


@dataclass(frozen=True, kw_only=True)
class SkillSearch(Scope):
    text: str = ""
    offset: int = 0


def status(proxy: Proxy, given: JsonObject) -> JsonObject:
    settings, loaded, recorder = proxy.settings, proxy.loaded, proxy.recorder
    return {
        "version": __version__,
        "mode": settings.mode,
        "controller": f"auto, {proxy.auto.state.champion.name}" if proxy.auto else loaded.controller.name,
        "explore": proxy.auto.explore if proxy.auto else settings.explore or 0.0,
        "holdout": settings.holdout,
        "revision": loaded.snapshot.revision,
        "clients": list(settings.access.clients),
        "reload_failing": bool(loaded.all_problems()),
        "needs_restart": bool(loaded.needs_restart),
        "broken_guards": len(proxy.guard_health.problems()),
        "store": recorder and {"healthy": recorder.healthy, "dropped": recorder.dropped},
    }


def policies(proxy: Proxy, scope: Scope) -> JsonObject:
    snapshot, hits = proxy.loaded.snapshot, Hits(proxy, scope)
    listed = [
        {
            "name": policy.name,
            "file": policy.file,
            "text": policy.text,
            "general": policy.sections.match.general,
            "clients": policy.sections.match.clients,
            "rules": [{**asdict(source), "hits": hits.of(source.layer, source.name)} for source in sources_of(policy)],
        }
        for policy in snapshot.policies
    ]
    folder, broken = str(proxy.settings.policies), proxy.guard_health.problems()
    return {**_loading(proxy), "folder": folder, "policies": listed, "broken_guards": broken}


def skills(proxy: Proxy, search: SkillSearch) -> JsonObject:
    """The most used first."""
    library, hits, words = proxy.loaded.snapshot.library, Hits(proxy, search), terms(search.text)

    def matches(skill: Skill) -> bool:
        own = " ".join(terms(f"{skill.name} {skill.description}"))
        return all(word in own for word in words)

    found = list(filter(matches, library.skills) if words else library.skills)
    found.sort(key=lambda skill: (-hits.acted["skills", skill.name], skill.name))
    offset = max(0, min(search.offset, (len(found) - 1) // SKILLS_A_PAGE * SKILLS_A_PAGE))
    listed = [{"skill": skill, "hits": hits.of("skills", skill.name)} for skill in found[offset:][:SKILLS_A_PAGE]]
    counts = {"loaded": len(library.skills), "total": len(found), "offset": offset, "size": SKILLS_A_PAGE}
    return {**_loading(proxy), **counts, "folder": str(proxy.settings.skills), "skills": listed}


def _loading(proxy: Proxy) -> JsonObject:
    loaded = proxy.loaded
    return {
        "digest": loaded.snapshot.digest,
        "loaded_at": loaded.loaded_at,
        "commands": commands_for(proxy),
        "problems": loaded.problems,
        "warnings": loaded.warnings()[:50],
        "config_problems": loaded.config_problems,
        "needs_restart": loaded.needs_restart,
        "controller_problem": loaded.controller_problem,
    }
