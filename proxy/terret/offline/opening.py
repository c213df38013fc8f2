"""Opening the store, with the dialects that it needs to read histories."""

import sys
from typing import Any

from terret.core.errors import UserError
from terret.core.messages import Message
from terret.dialects.registry import DIALECTS
from terret.store.address import address_of
from terret.store.database import Database
from terret.store.options import StorageOptions
from terret.store.store import Store


def read_message(dialect: str, entry: Any) -> Message:
    return DIALECTS[dialect].read_message(entry)


def open_store(url: str | None, *, create: bool = False, storage: StorageOptions | None = None) -> Store:
    """Use it in a `with`. `storage` governs what is written through it."""
    address = address_of(url)
    if not create and address.path and not address.path.exists():
        raise UserError(f"There is no store at {address}. Check --store, or fill one with `terret serve` or `import`.")
    return Store(Database(address), read_message, storage or StorageOptions(), _warn)


def _warn(damage: str) -> None:
    print(damage, file=sys.stderr)
