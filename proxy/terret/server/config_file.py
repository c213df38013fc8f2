"""The config file of a running server, which is read again when it or a file that it names changes."""

from collections.abc import Sequence
from pathlib import Path

from terret.server.access import Access
from terret.server.config import configured, files_named
from terret.server.file_stamps import Stamps, stamps_of
from terret.upstreams.routes import Routes
from terret.upstreams.upstream import Upstream


class ConfigFile:
    def __init__(self, path: Path | None, default: Upstream | None, allowed_hosts: Sequence[str] = ()) -> None:
        """`default` and `allowed_hosts` are from the flags, which add to the file."""
        self.path, self._default, self._allowed_hosts = path, default, allowed_hosts
        self._watched = path if path and path.is_file() else None  # a pipe can be read only once
        self._stamps: Stamps = {}

    def read(self) -> tuple[Routes, Access]:
        """Raises `UserError`."""
        if self._watched:  # stamps are taken first, so that a save during the reading is noticed
            self._stamps = stamps_of([self._watched])
            self._stamps |= stamps_of(files_named(self._watched))
        routes, access = configured(self.path, self._default)
        return routes, access.allowing(self._allowed_hosts)

    def has_changed(self) -> bool:
        return stamps_of(self._stamps) != self._stamps
