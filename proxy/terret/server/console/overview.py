"""The overview, and the lists of episodes that its figures open."""

import time
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import asdict, replace

from terret.core.jsontext import JsonObject
from terret.server.api.storage import store_of
from terret.server.console.scope import Scope
from terret.server.proxy import Proxy
from terret.store.turn_totals import Figure

_MOST_ROWS, _FEWEST_DAYS = 500, 30
_LAST_SECOND = 2**40


@dataclass(frozen=True, kw_only=True)
class EpisodesQuery(Scope):
    """The fields are those of the store's `Filter`."""

    since: int = 0
    until: int = 0
    """One column of a chart, in place of the scope's period."""
    text: str = ""
    task: str = ""
    result: Literal["", "success", "failure", "rewarded", "unrewarded"] = ""
    figure: Figure | None = None
    model: str | None = None
    unnamed: bool = False
    """Stands for the empty `model`, which an address cannot tell from none."""
    ending: str = ""
    layer: str = ""
    kind: str = ""
    rule: str | None = None
    """With a `kind`, none means the hits that have no rule, as a row of the overview does."""
    tool: str = ""
    offset: int = 0


def overview(proxy: Proxy, scope: Scope) -> JsonObject:
    store, since, step, client = store_of(proxy, fresh=True), scope.start(), scope.step, scope.client
    series, now = store.series(since, step, client), int(time.time()) // step * step
    first = since or min([now - (_FEWEST_DAYS - 1) * step, *(start for start, _ in series[:1])])
    return {
        "overview": store.overview(since, client),
        "costs": store.costs(since, client),
        "since": first,
        "step": step,
        "steps": (now - first) // step + 1,
        "series": series,
        "rules": store.interventions(("layer", "kind", "rule"), since, client)[:_MOST_ROWS],
        "tools": [tally for tally in store.interventions(("tool",), since, client) if tally.tool][:_MOST_ROWS],
        "cut": _MOST_ROWS,
    }


def episodes(proxy: Proxy, query: EpisodesQuery) -> JsonObject:
    store = store_of(proxy, fresh=True)
    from terret.store.listing import Filter  # once the store is open, which imports SQLAlchemy under its lock

    wanted = replace(
        Filter(**{name: getattr(query, name) for name in Filter.__struct_fields__}),
        since=min(max(query.since, 0), _LAST_SECOND) or query.start(),
        until=min(max(query.until, 0), _LAST_SECOND),
        model="" if query.unnamed else query.model,
        rule=query.rule or ("" if query.kind else None),
    )
    page = store.listing(wanted, query.offset)
    # Someone who searches, or finds nothing, should learn that there is more outside the period.
    wider = wanted.since and (wanted.text or not page.total)
    ever = store.listing(replace(wanted, since=0, until=0), size=1).total if wider else page.total
    return {**asdict(page), "elsewhere": ever - page.total}
