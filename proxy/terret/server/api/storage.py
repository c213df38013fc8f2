"""The server's store, as the API sees it. All but `recorder_of` block."""

from typing import TYPE_CHECKING

from terret.core.record import DEFAULT_OWNER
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


def owner_of(proxy: Proxy, name: str) -> str:
    """Whose episode a name stands for, when the request does not say."""
    owners = store_of(proxy, fresh=True).owners(name)
    if not owners:
        raise RefusedError(404, "unknown_episode", f"No client has an episode {name[:200]!r}.")
    if DEFAULT_OWNER in owners:
        return DEFAULT_OWNER
    if len(owners) > 1:
        message = f"Several clients have an episode {name[:200]!r}: {', '.join(owners[:20])}. Add ?client=NAME."
        raise RefusedError(409, "ambiguous_episode", message)
    return owners[0]


def no_episode(name: str, owner: str) -> RefusedError:
    return RefusedError(404, "unknown_episode", f"The client {owner[:200]!r} has no episode {name[:200]!r}.")
