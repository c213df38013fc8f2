"""What a person does to an episode: marks it good or bad, or asks what deleting it would cost."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from terret.core.jsontext import JsonObject
from terret.core.record import DEFAULT_OWNER
from terret.server.api.storage import no_episode, store_of
from terret.server.proxy import Proxy
from terret.store.feedback import LARGEST_REWARD


@dataclass(frozen=True, kw_only=True)
class EpisodeQuery:
    episode: str
    owner: str = DEFAULT_OWNER


@dataclass(frozen=True, kw_only=True)
class RewardQuery(EpisodeQuery):
    reward: Annotated[float, Meta(ge=-LARGEST_REWARD, le=LARGEST_REWARD)] | None


def reward(proxy: Proxy, query: RewardQuery) -> JsonObject:
    """Unlike feedback, which may come before an episode's turns, this never begins an episode."""
    if not (earlier := store_of(proxy, fresh=True).replace_reward(query.episode, query.owner, query.reward)):
        raise no_episode(query.episode, query.owner)
    if proxy.auto:
        proxy.auto.rewarded.set()
    return {"replaced": earlier[0]}


def deletion(proxy: Proxy, query: EpisodeQuery) -> object:
    if (losses := store_of(proxy, fresh=True).deleted_with(query.episode, query.owner)) is None:
        raise no_episode(query.episode, query.owner)
    return losses
