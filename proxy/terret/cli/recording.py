"""The recorder of `terret serve`: what it must never store, and what the log says of it."""

from dataclasses import replace

from terret.core.errors import UserError
from terret.dialects.registry import DIALECTS
from terret.server.logs import log
from terret.server.settings import Settings
from terret.store.address import Address, data_folder
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder, Spooling

_KEY_HEADER_WORDS = ("auth", "key", "token", "secret")


def recorder_for(address: Address, storage: StorageOptions, settings: Settings) -> Recorder:
    storage = replace(storage, secrets=(*storage.secrets, *address.passwords, *_own_secrets(settings)))
    spooling = Spooling(data_folder(), lambda dialect, entry: DIALECTS[dialect].read_message(entry))
    return Recorder(address, storage, _log_trouble, spooling)


def close_recorder(recorder: Recorder) -> None:
    match recorder.close():
        case None:
            pass
        case count, None:
            log.error("the store did not take the last turns, and they are lost", turns=count)
        case count, path:
            log.error(
                "the store did not take the last turns, so they wait for the next start", turns=count, file=str(path)
            )


def _own_secrets(settings: Settings) -> list[str]:
    secrets = [settings.admin_token, *settings.access.clients.values()]
    for upstream in settings.routes.upstreams:
        secrets += [upstream.key, *(url.password or "" for url in (upstream.url, upstream.proxy) if url)]
        for name, value in upstream.headers.items():
            if any(word in name.lower() for word in _KEY_HEADER_WORDS):
                secrets.append(value.rpartition(" ")[2])  # without a scheme such as Bearer
    return secrets


def _log_trouble(error: UserError | None) -> None:
    if error:
        log.error("the store is failing, and requests go on without it", problem=str(error))
    else:
        log.info("the store works again")
