"""The episodes that review and compare work from."""

from itertools import islice

from terret.core.errors import UserError
from terret.store.episodes import StoredEpisode
from terret.store.store import Store

NEWEST = 3000


def newest_rewarded(store: Store) -> list[StoredEpisode]:
    """Oldest first."""
    if not (episodes := list(islice(store.episodes(rewarded=True, newest=True), NEWEST))):
        raise UserError(
            "The store has no episode with a reward. Post each run's reward and task to /terret/api/feedback, or add "
            "transcripts with `terret import`."
        )
    return episodes[::-1]
