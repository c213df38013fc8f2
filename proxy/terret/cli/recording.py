"""The recorder of `terret serve`: what it must never store, and what the log says of it."""

from dataclasses import replace

from terret.core.errors import UserError
from terret.dialects.registry import DIALECTS
from terret.server.logs import log
from terret.server.settings import Settings
from terret.store.address import Address, data_folder
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder, Spooling


def recorder_for(address: Address, storage: StorageOptions, settings: Settings) -> Recorder:
    storage = replace(storage, secrets=(*storage.secrets, *address.passwords, *settings.secrets()))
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


def _log_trouble(error: UserError | None) -> None:
    if error:
        log.error("the store is failing, and requests go on without it", problem=str(error))
    else:
        log.info("the store works again")
