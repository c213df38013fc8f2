"""The console's queries, each with its handler and the type of its parameters."""

from collections.abc import Callable
from typing import Any

import msgspec

from terret.core.errors import UserError
from terret.server.console import (
    controller,
    decisions,
    overview,
    policies,
    policy_tests,
    review,
    runs,
    timeline,
    verdicts,
)
from terret.server.console.scope import Scope
from terret.server.errors import RefusedError
from terret.server.proxy import Proxy

_QUERIES: dict[str, tuple[Callable[[Proxy, Any], object], type]] = {
    "GET status": (policies.status, dict),
    "GET overview": (overview.overview, Scope),
    "GET episodes": (overview.episodes, overview.EpisodesQuery),
    "GET timeline": (timeline.timeline, timeline.TimelineQuery),
    "POST reward": (verdicts.reward, verdicts.RewardQuery),
    "GET deletion": (verdicts.deletion, verdicts.EpisodeQuery),
    "GET policies": (policies.policies, Scope),
    "GET skills": (policies.skills, policies.SkillSearch),
    "POST test": (policy_tests.make_test, policy_tests.PolicyTestQuery),
    "GET failures": (runs.failures, runs.RunQuery),
    "GET proposals": (runs.proposals, runs.RunQuery),
    "POST decision": (decisions.decide, decisions.DecisionQuery),
    "GET controller": (controller.controller, dict),
    "POST freeze": (controller.freeze, controller.FreezeQuery),
    "GET questions": (review.questions, dict),
    "POST answer": (review.answer, review.AnswerQuery),
}


def answer(proxy: Proxy, route: str, given: object) -> object:
    if route not in _QUERIES:
        raise RefusedError(404, "unknown_route", "The console has no such query. Reload the page.")
    query, takes = _QUERIES[route]
    try:
        return query(proxy, msgspec.convert(given, takes, strict=False))
    except msgspec.ValidationError as error:
        raise UserError(f"The query is malformed: {error}") from None
