"""What a server could not write before it stopped. It waits in a small SQLite store, until the next start."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from sqlalchemy import select

from terret.core.record import Episode
from terret.store import bulk, tables
from terret.store.address import Address, file_address
from terret.store.database import Database
from terret.store.episodes import StoredEpisode, StoredTurn
from terret.store.errors import StaleImportError
from terret.store.options import StorageOptions
from terret.store.pins import write_pins
from terret.store.reading import MessageReader
from terret.store.store import Store
from terret.store.write_queue import NewPin
from terret.store.writing import Writer


def spool(
    folder: Path,
    address: Address,
    storage: StorageOptions,
    turns: Sequence[tuple[Episode, StoredTurn]],
    pins: Sequence[NewPin],
) -> Path:
    """Write a new spool for the store at this address. It gets its name only once it is whole."""
    path = folder / f"{_stem(address)}-{secrets.token_hex(4)}.db"
    draft = path.with_suffix(".part")
    try:
        with closing(Database(file_address(draft))) as database:
            writer = Writer(database, storage)
            writer.write(turns, lambda connection: write_pins(connection, pins, writer.packer.redactor))
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def spools(folder: Path, address: Address) -> list[Path]:
    return sorted(folder.glob(f"{_stem(address)}-*.db"))


def unspool(source: Database, database: Database, read_message: MessageReader, storage: StorageOptions) -> None:
    """Copy a spool into its store. Turns that the store has are passed over, so doing it twice adds nothing."""
    with source.reading() as reading, database.writing() as writing:
        for table in (tables.snapshot_pieces, tables.snapshots, tables.pins):
            rows = reading.execute(select(table).order_by(*table.primary_key)).all()
            bulk.insert(writing, table, rows, bulk.SKIP)
    store = Store(database, read_message, storage)
    spooled = [member for episode in Store(source, read_message, storage).episodes() for member in episode.family()]
    while True:
        imports = store.imports()
        try:
            return store.save(list(_unwritten(spooled, store)), imports=imports)
        except StaleImportError:
            continue


def _unwritten(spooled: Sequence[StoredEpisode], store: Store) -> Iterator[StoredEpisode]:
    for episode in spooled:
        there = store.episode(episode.name, episode.owner) or StoredEpisode(episode.name)
        times = {turn.time for turn in there.turns}
        turns = tuple(turn for turn in episode.turns if turn.time not in times)
        yield replace(episode, turns=turns, task=there.task or episode.task, subagents=())


def _stem(address: Address) -> str:
    """Several stores may share a data folder."""
    return f"unwritten-{sha256(address.identity.encode(errors='replace')).hexdigest()[:12]}"
