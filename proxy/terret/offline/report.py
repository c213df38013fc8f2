"""What Terret did, and whether it helped."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from statistics import fmean

from msgspec import Struct

from terret.offline.holdout import Trial, trial_of
from terret.offline.maturity import maturity
from terret.policy.snapshot import Snapshot
from terret.store.aggregates import Dimension, Overview, Tally
from terret.store.costs import Costs
from terret.store.episodes import SUCCESS, StoredEpisode
from terret.store.store import Score, Store

VERSION = 1
MATURITY_SAMPLE = 1000

_GROUPINGS: dict[str, tuple[Dimension, ...]] = {
    "layer": ("layer", "kind"),
    "rule": ("layer", "rule"),
    "tool": ("tool",),
    "model": ("model",),
    "client": ("client",),
}


class Quality(Struct, frozen=True):
    model: str
    rewarded: int
    successes: int
    mean_reward: float


class MaturitySummary(Struct, frozen=True):
    """The Harness Maturity Score of the newest episodes. It describes conduct, and is no part of any reward."""

    episodes: int
    score: float
    events: dict[str, tuple[int, int]]
    """In how many episodes each was seen, and to how many it applied."""


class Report(Struct, frozen=True):
    version: int
    since: float | None
    overview: Overview
    interventions: dict[str, list[Tally]]
    quality: list[Quality]
    maturity: MaturitySummary | None
    trial: Trial | None
    client: str
    """The one client that it covers, or empty for all."""
    costs: Costs


def report(store: Store, since: float | None, snapshot: Snapshot, client: str = "") -> Report:
    scores = store.scores(since, client)
    newest = islice(store.episodes(owner=client or None, since=since, newest=True), MATURITY_SAMPLE)
    return Report(
        version=VERSION,
        since=since,
        overview=store.overview(since, client),
        interventions={name: store.interventions(by, since, client) for name, by in _GROUPINGS.items()},
        quality=_quality(scores),
        maturity=_maturity_summary(newest, snapshot),
        trial=trial_of(scores),
        client=client,
        costs=store.costs(since, client),
    )


def _quality(scores: Iterable[Score]) -> list[Quality]:
    rewards = defaultdict(list)
    for score in scores:
        if score.reward is not None:
            rewards[score.model].append(score.reward)
    rows = [Quality(model, len(some), sum(r >= SUCCESS for r in some), fmean(some)) for model, some in rewards.items()]
    return sorted(rows, key=lambda row: -row.rewarded)


def _maturity_summary(episodes: Iterable[StoredEpisode], snapshot: Snapshot) -> MaturitySummary | None:
    scores, events = [], defaultdict(list)
    for found in (maturity(episode, snapshot) for episode in episodes):
        if found.score is not None:
            scores.append(found.score)
            for name, seen in found.events.items():
                events[name].append(seen)
    counted = {name: (sum(seen), len(seen)) for name, seen in events.items()}
    return MaturitySummary(len(scores), fmean(scores), counted) if scores else None
