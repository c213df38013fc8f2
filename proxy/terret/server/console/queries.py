"""What the page may ask, each with the type of what it must give."""

from collections.abc import Callable
from typing import Any

import msgspec

from terret.core.errors import UserError
from terret.server.console import examples, figures, harness, learning, timeline
from terret.server.proxy import Proxy
from terret.server.refusals import RefusedError

_QUERIES: dict[str, tuple[Callable[[Proxy, Any], object], type]] = {
    "GET status": (harness.status, dict),
    "GET overview": (figures.overview, figures.Period),
    "GET episodes": (figures.episodes, dict),
    "GET timeline": (timeline.timeline, timeline.Place),
    "GET policies": (harness.policies, figures.Period),
    "GET skills": (harness.skills, harness.SkillSearch),
    "POST test": (examples.make_test, examples.Wanted),
    "GET runs": (learning.runs, learning.RunChoice),
    "GET questions": (learning.questions, dict),
    "POST answer": (learning.answer, learning.Reply),
}


def answer(proxy: Proxy, route: str, given: object) -> object:
    if route not in _QUERIES:
        raise RefusedError(404, "unknown_route", "The console has no such query. Reload the page.")
    query, takes = _QUERIES[route]
    try:
        return query(proxy, msgspec.convert(given, takes, strict=False))
    except msgspec.ValidationError as error:
        raise UserError(f"The query is malformed: {error}") from None
