"""The server's store, as the API sees it. All but `recorder_of` block."""

from typing import TYPE_CHECKING

from terret.dialects.registry import DIALECTS
from terret.server.errors import RefusedError
from terret.server.proxy import Proxy
from terret.store.episodes import StoredEpisode
from terret.store.recorder import Recorder

if TYPE_CHECKING:
    from terret.store.store import Store


def recorder_of(proxy: Proxy) -> Recorder:
    if proxy.recorder is None:
        raise RefusedError(503, "no_store", "Nothing is stored. Start Terret without `--store none`.")
    return proxy.recorder


def store_of(proxy: Proxy, *, fresh: bool = False) -> "Store":
    """With `fresh`, turns that are still queued are written first."""
    recorder = recorder_of(proxy)
    if fresh and recorder.queued:
        recorder.flush()
    return recorder.reader(lambda dialect, entry: DIALECTS[dialect].read_message(entry))


def episode_of(proxy: Proxy, name: str, owner: str) -> StoredEpisode:
    if (episode := store_of(proxy, fresh=True).episode(name, owner)) is None:
        raise no_episode(name, owner)
    return episode


def no_episode(name: str, owner: str) -> RefusedError:
    return RefusedError(404, "unknown_episode", f"The owner {owner[:200]!r} has no episode {name[:200]!r}.")
