"""What was spent in a period: by model, on Terret's extra calls, and for each success."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, case, func, select

from terret.store import bulk
from terret.store.aggregates import of_client, period_of
from terret.store.column_text import label
from terret.store.episodes import SUCCESS, StoredTurn
from terret.store.tables import costs, episodes
from terret.store.turn_totals import SPANS


class Spend(Struct, frozen=True):
    calls: int
    cost: float | None
    """None unless every call had a price, and its server gave its usage."""
    unpriced_calls: int
    at_least: float | None
    """The cost of the other calls, if it is above 0."""


class PerSuccess(Struct, frozen=True):
    """Over the rewarded episodes that were served with prices, their subagents included."""

    episodes: int = 0
    successes: int = 0
    cost: float | None = None
    """All that they cost, the failures too, for each success."""


class Costs(Struct, frozen=True):
    total: Spend
    extra: Spend
    """The calls that Terret added: attempts after a turn's first, and guards' questions."""
    models: dict[str, Spend]
    per_success: PerSuccess
    harnessed: PerSuccess
    held_out: PerSuccess
    """These two are the sides of `--holdout`."""


def write_costs(connection: Connection, turns: Iterable[tuple[str, StoredTurn]]) -> None:
    """Each turn comes with its client."""
    sums: dict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for client, turn in turns:
        for model, usage, purpose in turn.model_calls() if turn.status else ():  # an imported turn was never served
            for span in SPANS:
                figures = sums[span, int(turn.time) // span * span, label(model), client, int(purpose != "first")]
                figures[0] += 1
                figures[1] += usage.cost is None
                figures[2] += usage.cost or 0
    bulk.insert(connection, costs, [(*key, *sums[key]) for key in sorted(sums)], bulk.adding(costs))


def read_costs(connection: Connection, since: float | None, client: str = "") -> Costs:
    row = period_of(costs, since, client).c
    sums = (func.sum(row[name]).label(name) for name in ("calls", "unpriced_calls", "cost"))
    rows = connection.execute(select(row.model, row.extra, *sums).group_by(row.model, row.extra)).all()
    models = {model: _spend([each for each in rows if each.model == model]) for model in {each.model for each in rows}}
    total = _spend(rows)
    sides = _by_side(connection, since, client) if total.at_least or not total.unpriced_calls else []
    return Costs(
        total,
        _spend([each for each in rows if each.extra]),
        dict(sorted(models.items(), key=lambda pair: (-(pair[1].at_least or 0), -pair[1].calls, pair[0]))),
        _per_success(sides),
        *(_per_success([side for side in sides if side.held_out is held_out]) for held_out in (False, True)),
    )


def _spend(rows: Sequence[Any]) -> Spend:
    calls, unpriced = int(sum(row.calls for row in rows)), int(sum(row.unpriced_calls for row in rows))
    known = float(sum(row.cost for row in rows))
    return Spend(calls, None if unpriced else known, unpriced, known or None)


def _by_side(connection: Connection, since: float | None, client: str) -> Sequence[Any]:
    """Sums for the rewarded episodes, and then for their subagents, each by the side of `--holdout`."""
    root, child = episodes.c, episodes.alias().c
    chosen = root.reward.is_not(None), root.priced_calls > 0, ~root.subagent, root.updated >= (since or 0)
    roots = select(episodes).where(*chosen, *of_client(root.owner, client)).subquery().c

    def children_of(parent: Any) -> Any:
        columns = child.name, child.owner, child.cost, child.unpriced_calls, parent.held_out
        return select(*columns).where(child.subagent, child.parent == parent.name, child.owner == parent.owner)

    first = children_of(roots).cte(recursive=True)
    subagents = first.union(children_of(first.c)).c

    def sums(of: Any, episodes: Any, successes: Any) -> Sequence[Any]:
        spent = func.sum(of.cost).label("cost"), func.sum(of.unpriced_calls).label("unpriced_calls")
        query = select(of.held_out, *spent, episodes.label("episodes"), successes.label("successes"))
        return connection.execute(query.group_by(of.held_out)).all()

    none = 0 * func.count()
    return [*sums(roots, func.count(), func.count(case((roots.reward >= SUCCESS, 1)))), *sums(subagents, none, none)]


def _per_success(rows: Sequence[Any]) -> PerSuccess:
    successes = sum(row.successes for row in rows)
    known = successes and not any(row.unpriced_calls for row in rows)
    return PerSuccess(
        sum(row.episodes for row in rows), successes, sum(row.cost for row in rows) / successes if known else None
    )
